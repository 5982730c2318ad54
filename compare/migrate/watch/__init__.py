"""Runs the original once, to learn the value of each expression."""
