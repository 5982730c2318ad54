"""Runs a program and yields its trace."""
