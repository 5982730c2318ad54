"""Predict a final mark from three earlier ones, with one matrix product.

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
    """Return the weights, [columns, 1], and the bias, [1]. `start` holds the same, flat."""
    x, y = np.asarray(x, np.float32), np.reshape(y, [-1, 1]).astype(np.float32)
    columns = x.shape[1]

    if start is None:
        first_weight, first_bias = tf.random.normal([columns, 1]), tf.random.normal([1])
    else:
        first_weight, first_bias = np.reshape(start[:-1], [columns, 1]), [start[-1]]
    weight = tf.Variable(first_weight, dtype=tf.float32, name="weight")
    bias = tf.Variable(first_bias, dtype=tf.float32, name="bias")
    variables = [weight, bias]
    optimizer = keras.optimizers.SGD(learning_rate)
    optimizer.build(variables)

    @tf.function
    def update(inputs: tf.Tensor, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            prediction = tf.matmul(inputs, weight) + bias
            cost = tf.reduce_mean(tf.square(prediction - targets))
        optimizer.apply_gradients(zip(tape.gradient(cost, variables), variables))
        return cost, prediction

    for step in range(steps):
        cost_before, prediction_before = update(x, y)
        if step % log_every == 0:
            print(step, "Cost :", cost_before.numpy(), "Prediction :", prediction_before.numpy())
    return tuple(variable.numpy() for variable in variables)


def main() -> None:
    train(*datasets.exam_scores())


if __name__ == "__main__":
    main()
