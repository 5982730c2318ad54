"""The pass that cuts the graph into functions. Start at `writing.py`."""
