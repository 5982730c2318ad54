"""Fit a line one point at a time. After Aymeric Damien's TensorFlow-Examples.

Quirk: the cost of a single point is still divided by twice the number of points, so each update
is 17 times smaller than the learning rate suggests.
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
    epochs: int = 1000,
    log_every: int = 50,
    test_set: tuple[np.ndarray, np.ndarray] | None = None,
    start: Sequence[float] | None = None,
) -> tuple[np.float32, np.float32]:
    """Return the weight and the bias. `start` holds the same two; `test_set` is an (x, y) pair."""
    x, y = np.ravel(x).astype(np.float32), np.ravel(y).astype(np.float32)
    first_weight, first_bias = np.random.randn(2) if start is None else start

    graph = tf.Graph()
    with graph.as_default():
        weight = tf.Variable(first_weight, dtype=tf.float32, name="weight")
        bias = tf.Variable(first_bias, dtype=tf.float32, name="bias")
        inputs = tf.placeholder(tf.float32, name="inputs")
        targets = tf.placeholder(tf.float32, name="targets")
        prediction = tf.add(tf.multiply(inputs, weight), bias)
        squared_error = tf.reduce_sum(tf.pow(prediction - targets, 2))
        cost = squared_error / (2 * len(x))
        update = tf.train.GradientDescentOptimizer(learning_rate).minimize(cost)
        initialize = tf.global_variables_initializer()

    with tf.Session(graph=graph) as sess:
        sess.run(initialize)
        for epoch in range(1, epochs + 1):
            for point, target in zip(x, y):
                sess.run(update, {inputs: point, targets: target})
            if epoch % log_every == 0:
                training_cost, w, b = sess.run([cost, weight, bias], {inputs: x, targets: y})
                print(f"Epoch: {epoch:04d} cost= {training_cost:.9f} W=", w, "b=", b)

        print("Optimization Finished!")
        training_cost, w, b = sess.run([cost, weight, bias], {inputs: x, targets: y})
        print("Training cost=", training_cost, "W=", w, "b=", b, "\n")

        if test_set is not None:
            test_x, test_y = (np.ravel(column).astype(np.float32) for column in test_set)
            print("Testing... (Mean square loss Comparison)")
            test_cost = squared_error / (2 * len(test_x))
            testing_cost = sess.run(test_cost, {inputs: test_x, targets: test_y})
            print("Testing cost=", testing_cost)
            print("Absolute mean square loss difference:", abs(training_cost - testing_cost))
    return w, b


def main() -> None:
    x, y = datasets.seventeen_points()
    test_set = datasets.seventeen_points_test()
    w, b = train(x, y, test_set=test_set)
    line = x, w * x + b
    plots.show_fit((x, y), line, "ro", legend=("Original data", "Fitted line"))
    plots.show_fit(test_set, line, "bo", legend=("Testing data", "Fitted line"))


if __name__ == "__main__":
    main()
