"""Predict a final mark from three earlier ones, with a variable for each.

Quirks: the cost and the predictions are fetched with the update, so the log holds their values
from before it. The marks are not scaled, which forces a rate so small that the bias barely moves.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from legacy_graph import datasets


def train(
    x: np.ndarray,
    y: np.ndarray,
    learning_rate: float = 1e-5,
    steps: int = 20001,
    log_every: int = 1000,
    start: Sequence[float] | None = None,
) -> tuple[np.ndarray, ...]:
    """Return the three weights and the bias, each [1]. `start` holds the same four."""
    x1, x2, x3 = np.transpose(x).astype(np.float32)
    y = np.ravel(y).astype(np.float32)

    graph = tf.Graph()
    with graph.as_default():
        if start is None:
            first = [tf.random_normal([1]) for _ in range(4)]
        else:
            first = list(np.reshape(start, [4, 1]))
        weight1 = tf.Variable(first[0], dtype=tf.float32, name="weight1")
        weight2 = tf.Variable(first[1], dtype=tf.float32, name="weight2")
        weight3 = tf.Variable(first[2], dtype=tf.float32, name="weight3")
        bias = tf.Variable(first[3], dtype=tf.float32, name="bias")
        quiz1 = tf.placeholder(tf.float32, name="quiz1")
        midterm = tf.placeholder(tf.float32, name="midterm")
        quiz2 = tf.placeholder(tf.float32, name="quiz2")
        targets = tf.placeholder(tf.float32, name="targets")
        prediction = quiz1 * weight1 + midterm * weight2 + quiz2 * weight3 + bias
        cost = tf.reduce_mean(tf.square(prediction - targets))
        update = tf.train.GradientDescentOptimizer(learning_rate).minimize(cost)
        initialize = tf.global_variables_initializer()

    with tf.Session(graph=graph) as sess:
        sess.run(initialize)
        feed = {quiz1: x1, midterm: x2, quiz2: x3, targets: y}
        for step in range(steps):
            cost_before, prediction_before, _ = sess.run([cost, prediction, update], feed)
            if step % log_every == 0:
                print(step, "Cost :", cost_before, "Prediction :", prediction_before)
        return tuple(sess.run([weight1, weight2, weight3, bias]))


def main() -> None:
    train(*datasets.exam_scores())


if __name__ == "__main__":
    main()
