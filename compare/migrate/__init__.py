"""Helps to move a TensorFlow 1 program to TensorFlow 2."""
