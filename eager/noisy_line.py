"""Recover a line from ten noisy points, with the data built into the model as constants.

Quirk: the log is written before the update, and `predict` and the plot use the last logged values,
so they are one update behind the variables.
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
    learning_rate: float = 0.5,
    steps: int = 201,
    log_every: int = 10,
    start: Sequence[float] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return W and b as last logged, each [1]. `start` holds the same two."""
    x, y = np.ravel(x).astype(np.float32), np.ravel(y).astype(np.float32)

    first_weight, first_bias = np.zeros([2, 1]) if start is None else np.reshape(start, [2, 1])
    weight = tf.Variable(first_weight, dtype=tf.float32, name="W")
    bias = tf.Variable(first_bias, dtype=tf.float32, name="b")
    variables = [weight, bias]
    optimizer = keras.optimizers.SGD(learning_rate)
    optimizer.build(variables)

    def loss() -> tf.Tensor:
        prediction = weight * x + bias
        return tf.reduce_mean(tf.square(prediction - y))

    @tf.function
    def update() -> None:
        with tf.GradientTape() as tape:
            current_loss = loss()
        optimizer.apply_gradients(zip(tape.gradient(current_loss, variables), variables))

    w, b = weight.numpy(), bias.numpy()
    for step in range(steps):
        if step % log_every == 0:
            loss_before, w, b = loss().numpy(), weight.numpy(), bias.numpy()
            print(f"Step: {step:03d},   Loss: {loss_before:.4f},   W: {w[0]:f},   b: {b[0]:f}")
        update()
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
