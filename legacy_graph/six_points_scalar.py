"""Fit a line to six points with two scalars: the smallest complete training program.

The tutorial that this follows was written for TensorFlow 2, so here the graph is the port.

Quirk: the tutorial shows 1.9900767 and 0.029176058 as its result. That is the fit to y = 2x on
x = 1, 2, 3, 4. Its own six points give 8.8682785 and 1.3238893.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from legacy_graph import datasets, plots


def train(
    x: np.ndarray,
    y: np.ndarray,
    learning_rate: float = 0.1,
    steps: int = 100,
    start: Sequence[float] | None = None,
) -> tuple[np.float32, np.float32]:
    """Return w and b. `start` holds the same two."""
    x, y = np.reshape(x, [-1, 1]).astype(np.float32), np.reshape(y, [-1, 1]).astype(np.float32)

    graph = tf.Graph()
    with graph.as_default():
        first_weight, first_bias = (0.0, 0.0) if start is None else start
        weight = tf.Variable(first_weight, dtype=tf.float32, name="w")
        bias = tf.Variable(first_bias, dtype=tf.float32, name="b")
        prediction = weight * tf.constant(x) + bias
        loss = tf.reduce_mean(tf.square(prediction - tf.constant(y)))
        update = tf.train.GradientDescentOptimizer(learning_rate).minimize(loss)
        initialize = tf.global_variables_initializer()

    with tf.Session(graph=graph) as sess:
        sess.run(initialize)
        for _ in range(steps):
            sess.run(update)
        w, b = weight.eval(), bias.eval()
    print("w:", w, "b:", b)
    return w, b


def main() -> None:
    x, y = datasets.six_points()
    w, b = train(x, y)
    line = x, w * x + b
    plots.show_fit((x, y), line, "ro", "kx-", title="Scalar fit", axis_labels=("x", "y"))


if __name__ == "__main__":
    main()
