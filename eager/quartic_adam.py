"""Fit a quartic with Adam, as a linear regression on the powers of x.

Quirks: the loss is a sum, not a mean. The log is written before the update, and the printed
polynomial, `predict` and the plot use the last logged values, one update behind the variable.
"""

from __future__ import annotations

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from legacy_graph import datasets, plots


def powers(x: np.ndarray) -> np.ndarray:
    """Return the columns x**0 to x**4. The column of ones stands in for a bias."""
    return np.stack([np.ravel(x) ** power for power in range(5)], axis=1)


def train(
    x: np.ndarray,
    y: np.ndarray,
    learning_rate: float = 0.001,
    steps: int = 12001,
    log_every: int = 1000,
    start: Sequence[float] | None = None,
) -> np.ndarray:
    """Return w as last logged, [5, 1], powers rising. `start` holds the same five."""
    x, y = powers(x).astype(np.float32), np.reshape(y, [-1, 1]).astype(np.float32)

    first_weight = np.zeros([5, 1]) if start is None else np.reshape(start, [5, 1])
    weight = tf.Variable(first_weight, dtype=tf.float32, name="w")
    variables = [weight]
    # AdamOptimizer rounds its betas to float32, and its epsilon is a tenth of the Keras default.
    beta_1, beta_2 = float(np.float32(0.9)), float(np.float32(0.999))
    optimizer = keras.optimizers.Adam(learning_rate, beta_1, beta_2, epsilon=1e-8)
    optimizer.build(variables)

    def loss(inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.square(tf.matmul(inputs, weight) - targets))

    @tf.function
    def update(inputs: tf.Tensor, targets: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            current_loss = loss(inputs, targets)
        optimizer.apply_gradients(zip(tape.gradient(current_loss, variables), variables))

    w = weight.numpy()
    for step in range(steps):
        if step % log_every == 0:
            loss_before, w = loss(x, y).numpy(), weight.numpy()
            print(f"Step: {step:03d},   Loss: {loss_before:.4f}")
        update(x, y)
    print("{4:f}x**4 + {3:f}x**3 + {2:f}x**2 + {1:f}x + {0:f}".format(*w[:, 0]))
    return w


def predict(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    """Evaluate at x the polynomial that `train` returned."""
    return powers(x) @ w[:, 0]


def main() -> None:
    x, y = datasets.noisy_quartic()
    plots.show_fit((x, y))
    w = train(x, y)
    grid = np.linspace(0, 1, 100)
    plots.show_fit((x, y), (grid, predict(grid, w)))


if __name__ == "__main__":
    main()
