"""Predict a final mark from three earlier ones, with a variable for each.

Quirks: the cost and the predictions are fetched with the update, so the log holds their values
from before it. The marks are not scaled, which forces a rate so small that the bias barely moves.
"""

from __future__ import annotations

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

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

    if start is None:
        first = [tf.random.normal([1]) for _ in range(4)]
    else:
        first = list(np.reshape(start, [4, 1]))
    weight1 = tf.Variable(first[0], dtype=tf.float32, name="weight1")
    weight2 = tf.Variable(first[1], dtype=tf.float32, name="weight2")
    weight3 = tf.Variable(first[2], dtype=tf.float32, name="weight3")
    bias = tf.Variable(first[3], dtype=tf.float32, name="bias")
    variables = [weight1, weight2, weight3, bias]
    optimizer = keras.optimizers.SGD(learning_rate)
    optimizer.build(variables)

    @tf.function
    def update(
        quiz1: tf.Tensor, midterm: tf.Tensor, quiz2: tf.Tensor, targets: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            prediction = quiz1 * weight1 + midterm * weight2 + quiz2 * weight3 + bias
            cost = tf.reduce_mean(tf.square(prediction - targets))
        optimizer.apply_gradients(zip(tape.gradient(cost, variables), variables))
        return cost, prediction

    for step in range(steps):
        cost_before, prediction_before = update(x1, x2, x3, y)
        if step % log_every == 0:
            print(step, "Cost :", cost_before.numpy(), "Prediction :", prediction_before.numpy())
    return tuple(variable.numpy() for variable in variables)


def main() -> None:
    train(*datasets.exam_scores())


if __name__ == "__main__":
    main()
