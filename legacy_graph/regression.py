"""Linear regression on any table, by gradient descent from zero until only rounding is left.

Near the end an update is smaller than the last digit of a weight, and would be lost. So each
stretch of updates trains a change to the weights, on what the weights so far leave unexplained.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import tensorflow.compat.v1 as tf

from legacy_graph import datasets, scaling


def descend(problem: scaling.Problem, checkpoints: list[int]) -> Iterator[np.ndarray]:
    """Yield the standardised weights after each of these numbers of updates."""
    weights = np.zeros((problem.x.shape[1], 1))
    worth_compiling = checkpoints[-1] > 5000

    graph = tf.Graph()
    with graph.as_default():
        change = tf.Variable(weights, use_resource=True, name="change")
        optimizer = tf.train.GradientDescentOptimizer(problem.rate)
        inputs = tf.placeholder(tf.float64, problem.x.shape, name="inputs")
        targets = tf.placeholder(tf.float64, problem.y.shape, name="targets")
        times = tf.placeholder(tf.int64, [], name="times")

        def update(left: tf.Tensor) -> list[tf.Tensor]:
            loss = tf.reduce_mean(tf.square(tf.matmul(inputs, change) - targets))
            with tf.control_dependencies([optimizer.minimize(loss, var_list=[change])]):
                return [left - 1]

        @tf.function(jit_compile=worth_compiling, autograph=False)
        def run_updates() -> list[tf.Tensor]:
            return tf.while_loop(lambda left: left > 0, update, [times])

        stretch = run_updates()

    with closing(tf.Session(graph=graph)) as sess:
        for count in np.diff([0, *checkpoints]):
            unexplained = problem.y - problem.x @ weights
            sess.run(change.initializer)
            sess.run(stretch, {inputs: problem.x, targets: unexplained, times: count})
            weights = weights + sess.run(change)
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
