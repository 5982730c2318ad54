"""Regressions as TensorFlow 1 wrote them: placeholders, a Session and tf.train."""
