"""`tfparity weights`: moves a TF1 checkpoint into the rewrite. Start at transfer.py."""
