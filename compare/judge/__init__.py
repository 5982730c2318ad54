"""Traces in, verdict and causes out. NumPy only."""
