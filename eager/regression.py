"""Linear regression on any table, by gradient descent from zero until only rounding is left.

Near the end an update is smaller than the last digit of a weight, and would be lost. So each
stretch of updates trains a change to the weights, on what the weights so far leave unexplained.
"""

from __future__ import annotations

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from legacy_graph import datasets, scaling


def descend(problem: scaling.Problem, checkpoints: list[int]) -> Iterator[np.ndarray]:
    """Yield the standardised weights after each of these numbers of updates."""
    weights = np.zeros((problem.x.shape[1], 1))
    worth_compiling = checkpoints[-1] > 5000

    change = tf.Variable(weights, name="change")
    optimizer = keras.optimizers.SGD(problem.rate)
    optimizer.build([change])

    @tf.function(jit_compile=worth_compiling, autograph=False)
    def run_updates(inputs: tf.Tensor, targets: tf.Tensor, times: tf.Tensor) -> list[tf.Tensor]:
        def update(left: tf.Tensor) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(tf.matmul(inputs, change) - targets))
            optimizer.apply_gradients(zip(tape.gradient(loss, [change]), [change]))
            return [left - 1]

        return tf.while_loop(lambda left: left > 0, update, [times])

    stretch = run_updates.get_concrete_function(problem.x, problem.y, tf.TensorSpec([], tf.int64))

    for count in np.diff([0, *checkpoints]):
        unexplained = problem.y - problem.x @ weights
        change.assign(tf.zeros_like(change))
        stretch(problem.x, unexplained, tf.constant(count, tf.int64))
        weights = weights + change.numpy()
        yield weights[:, 0]


def train(
    x: np.ndarray, y: np.ndarray, intercept: bool = True, updates: int | None = None
) -> np.ndarray:
    """Return a weight for each column, then the intercept. By default, run until converged."""
    problem = scaling.standardise(x, y, intercept)
    *_, weights = descend(problem, scaling.checkpoints(updates or problem.updates))
    return weights @ problem.to_original_units


def main() -> None:
    *weights, intercept = train(*datasets.exam_scores())
    print("Weights:", *(f"{weight:.8f}" for weight in weights))
    print(f"Intercept: {intercept:.8f}")


if __name__ == "__main__":
    main()
