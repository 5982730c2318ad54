"""Decides, from arrays alone, whether two programs agree. Start at decide.py."""
