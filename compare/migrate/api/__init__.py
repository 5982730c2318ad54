"""Passes that translate TF1's API, call by call."""
