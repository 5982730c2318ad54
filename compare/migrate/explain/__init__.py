"""`tfparity explain`: says what a TF1 program does. Start at explanation.py."""
