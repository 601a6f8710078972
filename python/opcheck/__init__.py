"""The part of opcheck that runs in the user's Python. It travels inside the program too, and needs no NumPy.

It takes Python 3.7. The bridge takes PyTorch 1.6, the oracle 1.13, and the hook 2.1. Importing it loads no PyTorch.
"""

from .references import reference

__all__ = ["reference"]
