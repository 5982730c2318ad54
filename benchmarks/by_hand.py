"""Check the nine pairs as one would without tfparity: the baseline for its speed.

Each model trains twice from its recorded start, once with a Session.run per update and once with a
tf.function per update (or, with --plain, a bare tape loop). Only the final values are compared.

    time python benchmarks/by_hand.py [--plain]
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from legacy_graph import datasets

v1 = tf.compat.v1
RECORDED = Path(__file__).parents[1] / "tests" / "data" / "recorded"
TOLERANCE = 1e-5  # of the largest coefficient

Batch = list[np.ndarray]


class Pair(NamedTuple):
    batches: Callable[[], list[Batch]]  # used in turn, over and over
    shapes: list[list[int]]
    loss: Callable[..., tf.Tensor]  # takes a batch, then the variables
    rate: float
    adam: bool = False


def single_points() -> list[Batch]:
    return [list(point) for point in zip(*datasets.seventeen_points())]


def columns(x: np.ndarray, y: np.ndarray) -> list[Batch]:
    return [[x.reshape(len(y), -1), y.reshape(-1, 1)]]


def iris_batches() -> list[Batch]:
    x, y = datasets.iris()
    return [[x[rows, None], y[rows, None]] for rows in np.random.choice(150, size=[100, 25])]


def exam_columns() -> list[Batch]:
    x, y = datasets.exam_scores()
    return [[*x.T, y]]


def quartic_powers() -> list[Batch]:
    x, y = datasets.noisy_quartic()
    return columns(np.vander(x, 5, increasing=True), y)


def point_cost(x: tf.Tensor, y: tf.Tensor, w: tf.Variable, b: tf.Variable) -> tf.Tensor:
    return tf.reduce_sum(tf.pow(x * w + b - y, 2)) / 34


def line_loss(x: tf.Tensor, y: tf.Tensor, w: tf.Variable, b: tf.Variable) -> tf.Tensor:
    return tf.reduce_mean(tf.square(w * x + b - y))


def matrix_loss(x: tf.Tensor, y: tf.Tensor, w: tf.Variable, b: tf.Variable) -> tf.Tensor:
    return tf.reduce_mean(tf.square(tf.matmul(x, w) + b - y))


def scalars_loss(*tensors: tf.Tensor) -> tf.Tensor:
    x1, x2, x3, y, w1, w2, w3, b = tensors
    return tf.reduce_mean(tf.square(x1 * w1 + x2 * w2 + x3 * w3 + b - y))


def summed_loss(x: tf.Tensor, y: tf.Tensor, w: tf.Variable) -> tf.Tensor:
    return tf.reduce_sum(tf.square(tf.matmul(x, w) - y))


PAIRS = {
    "per_sample_sgd": Pair(single_points, [[], []], point_cost, 0.01),
    "per_sample_sgd_r": Pair(single_points, [[], []], point_cost, 0.01),
    "six_points_scalar": Pair(lambda: columns(*datasets.six_points()), [[], []], line_loss, 0.1),
    "six_points_matmul": Pair(
        lambda: columns(*datasets.six_points()), [[1, 1], [1, 1]], matrix_loss, 0.01
    ),
    "iris_minibatch": Pair(iris_batches, [[1, 1], [1, 1]], matrix_loss, 0.05),
    "exam_scalars": Pair(exam_columns, [[1]] * 4, scalars_loss, 1e-5),
    "exam_matrix": Pair(lambda: columns(*datasets.exam_scores()), [[3, 1], [1]], matrix_loss, 1e-5),
    "noisy_line": Pair(lambda: [list(datasets.noisy_line())], [[1], [1]], line_loss, 0.5),
    "quartic_adam": Pair(quartic_powers, [[5, 1]], summed_loss, 0.001, adam=True),
}


def train_in_session(pair: Pair, start: Batch, batches: list[Batch], updates: int) -> np.ndarray:
    with tf.Graph().as_default(), v1.Session() as sess:
        variables = [v1.Variable(value) for value in start]
        inputs = [v1.placeholder(tf.float32, array.shape) for array in batches[0]]
        optimizer = v1.train.AdamOptimizer if pair.adam else v1.train.GradientDescentOptimizer
        update = optimizer(pair.rate).minimize(pair.loss(*inputs, *variables))
        feeds = [dict(zip(inputs, batch)) for batch in batches]
        sess.run(v1.global_variables_initializer())
        for step in range(updates):
            sess.run(update, feeds[step % len(feeds)])
        return np.concatenate(sess.run(variables), axis=None)


def train_on_tape(
    pair: Pair, start: Batch, batches: list[Batch], updates: int, plain: bool
) -> np.ndarray:
    variables = [tf.Variable(value) for value in start]
    if pair.adam:
        optimizer = keras.optimizers.Adam(pair.rate, epsilon=1e-8)
    else:
        optimizer = keras.optimizers.SGD(pair.rate)
    optimizer.build(variables)

    def update(*batch: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = pair.loss(*batch, *variables)
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))

    run_update = update if plain else tf.function(update)
    tensors = [[tf.constant(array) for array in batch] for batch in batches]
    for step in range(updates):
        run_update(*tensors[step % len(tensors)])
    return np.concatenate([variable.numpy() for variable in variables], axis=None)


def check(name: str, pair: Pair, plain: bool) -> bool:
    recorded = json.loads((RECORDED / f"{name}.json").read_text())
    values, updates = iter(recorded["start"]), recorded["updates"]
    start = [
        np.fromiter(values, np.float32, np.prod(shape, dtype=int)).reshape(shape)
        for shape in pair.shapes
    ]
    np.random.seed(recorded.get("numpy_seed"))
    batches = [[np.asarray(array, np.float32) for array in batch] for batch in pair.batches()]

    began = time.perf_counter()
    legacy = train_in_session(pair, start, batches, updates)
    eager = train_on_tape(pair, start, batches, updates, plain)
    seconds = time.perf_counter() - began

    # The recorded end shows that this table describes the same training as the programs.
    finals = [legacy, eager, recorded["after_update"][-1]["values"]]
    difference = np.ptp(finals, axis=0).max() / np.abs(legacy).max()
    agree = bool(difference <= TOLERANCE)
    verdict = "agree" if agree else "DIFFER"
    print(f"{name:18} {updates:6} updates {seconds:6.1f} s  {difference:.1e}  {verdict}")
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description="Check the nine pairs without tfparity.")
    parser.add_argument("--plain", action="store_true", help="run the tape op by op")
    plain = parser.parse_args().plain
    agreed = [check(name, pair, plain) for name, pair in PAIRS.items()]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
