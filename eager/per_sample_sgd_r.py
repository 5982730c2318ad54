"""per_sample_sgd as Geol Choi ported it to R, with a uniform start and a log of its own.

Quirks: the log is written after epochs 49, 99 ... 999 but labels them 50, 100 ... 1000, and its
cost column holds W. The cost of a single point is still divided by twice the number of points.
"""

from __future__ import annotations

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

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

    if start is None:
        first_weight, first_bias = tf.random.uniform([], -2, 2), tf.random.uniform([], -2, 2)
    else:
        first_weight, first_bias = start
    weight = tf.Variable(first_weight, dtype=tf.float32, name="weight")
    bias = tf.Variable(first_bias, dtype=tf.float32, name="bias")
    variables = [weight, bias]
    optimizer = keras.optimizers.SGD(learning_rate)
    optimizer.build(variables)

    @tf.function  # Op by op, the logged cost would round differently in its last digits.
    def cost(inputs: tf.Tensor, targets: tf.Tensor, count: int) -> tf.Tensor:
        prediction = tf.add(tf.multiply(inputs, weight), bias)
        squared_error = tf.reduce_sum(tf.pow(prediction - targets, 2))
        return squared_error / (2 * count)

    @tf.function
    def update(inputs: tf.Tensor, targets: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            point_cost = cost(inputs, targets, len(x))
        optimizer.apply_gradients(zip(tape.gradient(point_cost, variables), variables))

    for epoch in range(1, epochs + 1):
        for point, target in zip(x, y):
            update(point, target)
        if (epoch + 1) % log_every == 0:
            w, b = weight.numpy(), bias.numpy()
            print(f"Epoch: {epoch + 1:04d} , cost = {w:.9f} , W = {w:f}, b = {b:f}")

    print("Optimization Finished!")
    training_cost, w, b = cost(x, y, len(x)).numpy(), weight.numpy(), bias.numpy()
    print(f"Training cost = {training_cost:f}, W = {w:f}, b = {b:f}")

    if test_set is not None:
        test_x, test_y = (np.ravel(column).astype(np.float32) for column in test_set)
        testing_cost = cost(test_x, test_y, len(test_x)).numpy()
        print(f"Testing cost = {testing_cost:f}")
        print(f"Absolute mean square loss difference: {abs(training_cost - testing_cost):f}")
    return w, b


def main() -> None:
    x, y = datasets.seventeen_points()
    test_set = datasets.seventeen_points_test()
    w, b = train(x, y, test_set=test_set)
    line = x, w * x + b
    plots.show_fit((x, y), line, "ro", legend=("Original data", "Fitted line"), title="Training")
    plots.show_fit(test_set, line, "bo", legend=("Testing data", "Fitted line"), title="Testing")


if __name__ == "__main__":
    main()
