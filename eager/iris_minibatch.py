"""Fit sepal length to petal width on random minibatches.

After Nick McClure's TensorFlow Machine Learning Cookbook.

Quirks: batches are drawn with replacement, and each loss is measured after the update, on the
batch that the update has just seen.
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
    learning_rate: float = 0.05,
    steps: int = 100,
    batch_size: int = 25,
    log_every: int = 20,
    start: Sequence[float] | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return A and b, each [1, 1], and every step's loss. `start` holds A and b."""
    x, y = np.reshape(x, [-1, 1]).astype(np.float32), np.reshape(y, [-1, 1]).astype(np.float32)

    if start is None:
        first_slope, first_intercept = tf.random.normal([1, 1]), tf.random.normal([1, 1])
    else:
        first_slope, first_intercept = np.reshape(start, [2, 1, 1])
    slope = tf.Variable(first_slope, dtype=tf.float32, name="A")
    intercept = tf.Variable(first_intercept, dtype=tf.float32, name="b")
    variables = [slope, intercept]
    optimizer = keras.optimizers.SGD(learning_rate)
    optimizer.build(variables)

    def loss(inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        prediction = tf.add(tf.matmul(inputs, slope), intercept)
        return tf.reduce_mean(tf.square(targets - prediction))

    @tf.function
    def update(inputs: tf.Tensor, targets: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            batch_loss = loss(inputs, targets)
        optimizer.apply_gradients(zip(tape.gradient(batch_loss, variables), variables))

    losses = []
    for step in range(1, steps + 1):
        rows = np.random.choice(len(x), size=batch_size)
        update(x[rows], y[rows])
        losses.append(loss(x[rows], y[rows]).numpy())
        if step % log_every == 0:
            a, b = slope.numpy(), intercept.numpy()
            print(f"Step {step}\nA={a}, b={b}   Loss={losses[-1]:.5f}")
    a, b = slope.numpy(), intercept.numpy()
    print("slope:", a[0])
    print("intercept:", b[0])
    return a, b, np.array(losses)


def main() -> None:
    x, y = datasets.iris()
    a, b, losses = train(x, y)
    plots.show_fit(
        (x, y),
        (x, a.item() * x + b.item()),
        point_style="o",
        curve_style="r-",
        legend=("Data points", "Fitted line"),
        title="Sepal length against petal width",
        axis_labels=("Petal width (cm)", "Sepal length (cm)"),
    )
    plots.show_losses(losses)


if __name__ == "__main__":
    main()
