"""The programs of legacy_graph, rewritten for TensorFlow 2 with GradientTape."""
