"""Recover a line from ten noisy points, with the data built into the model as constants.

Quirk: the log is written before the update, and `predict` and the plot use the last logged values,
so they are one update behind the variables.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from legacy_graph import datasets, plots


def train(
    x: np.ndarray,
    y: np.ndarray,
    learning_rate: float = 0.5,
    steps: int = 201,
    log_every: int = 10,
    start: Sequence[float] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return W and b as last logged, each [1]. `start` holds the same two."""
    x, y = np.ravel(x).astype(np.float32), np.ravel(y).astype(np.float32)

    graph = tf.Graph()
    with graph.as_default():
        first_weight, first_bias = np.zeros([2, 1]) if start is None else np.reshape(start, [2, 1])
        weight = tf.Variable(first_weight, dtype=tf.float32, name="W")
        bias = tf.Variable(first_bias, dtype=tf.float32, name="b")
        prediction = weight * x + bias
        loss = tf.reduce_mean(tf.square(prediction - y))
        update = tf.train.GradientDescentOptimizer(learning_rate).minimize(loss)
        initialize = tf.global_variables_initializer()

    with tf.Session(graph=graph) as sess:
        sess.run(initialize)
        w, b = sess.run([weight, bias])
        for step in range(steps):
            if step % log_every == 0:
                loss_before, w, b = sess.run([loss, weight, bias])
                print(f"Step: {step:03d},   Loss: {loss_before:.4f},   W: {w[0]:f},   b: {b[0]:f}")
            sess.run(update)
    return w, b


def predict(x: np.ndarray, w: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Evaluate at x the line that `train` returned."""
    return w * np.ravel(x) + b


def main() -> None:
    x, y = datasets.noisy_line()
    plots.show_fit((x, y))
    w, b = train(x, y)
    ends = np.array([0.0, 1.0])
    plots.show_fit((x, y), (ends, predict(ends, w, b)))


if __name__ == "__main__":
    main()
