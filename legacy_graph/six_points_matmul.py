"""Fit a line to six points with a matrix product, the form that grows into a dense layer.

The tutorial that this follows was written for TensorFlow 2, so here the graph is the port.

Quirk: it takes as many updates as six_points_scalar at a tenth of the rate, and stops well short.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from legacy_graph import datasets, plots


def train(
    x: np.ndarray,
    y: np.ndarray,
    learning_rate: float = 0.01,
    steps: int = 100,
    start: Sequence[float] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return w and b, each [1, 1]. `start` holds the same two."""
    x, y = np.reshape(x, [-1, 1]).astype(np.float32), np.reshape(y, [-1, 1]).astype(np.float32)

    graph = tf.Graph()
    with graph.as_default():
        if start is None:
            first_weight, first_bias = tf.random_normal([1, 1]), tf.zeros([1, 1])
        else:
            first_weight, first_bias = np.reshape(start, [2, 1, 1])
        weight = tf.Variable(first_weight, dtype=tf.float32, name="w")
        bias = tf.Variable(first_bias, dtype=tf.float32, name="b")
        prediction = tf.matmul(tf.constant(x), weight) + bias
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
    line = x, w.item() * x + b.item()
    plots.show_fit((x, y), line, "ro", "kx-", title="Matrix fit", axis_labels=("x", "y"))


if __name__ == "__main__":
    main()
