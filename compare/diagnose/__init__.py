"""Why two programs diverge. Functions of arrays, which need no TensorFlow. Start at stages.py."""
