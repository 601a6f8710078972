"""Traces of runs, and where one departs from another (docs/traces.md). Only summaries.py loads PyTorch."""
