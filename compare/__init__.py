"""Checks that a TensorFlow 2 rewrite trains as its TensorFlow 1 original did."""
