"""Passes that leave one way to say each thing, still in TF1's terms."""
