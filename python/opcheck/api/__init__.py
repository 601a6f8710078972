"""What users call from Python. Nothing here loads PyTorch until it is used."""
