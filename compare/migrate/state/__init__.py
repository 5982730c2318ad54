"""Passes that separate what is made once from what each run computes."""
