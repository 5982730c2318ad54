"""What `tfparity data FILE` replaces: pandas, a Session feed loop and a tape loop.

    python benchmarks/data_by_hand.py FILE UPDATES

FILE is a CSV file of numbers with a header, the target last. Take UPDATES from the output of
`tfparity data FILE`: with the same scaling and rate, these are then the same updates.
"""

import argparse

import keras
import numpy as np
import pandas as pd
import tensorflow as tf


def train_graph(x: np.ndarray, y: np.ndarray, rate: float, updates: int) -> np.ndarray:
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        inputs = v1.placeholder(tf.float64, [None, x.shape[1]])
        targets = v1.placeholder(tf.float64, [None, 1])
        weights = v1.Variable(np.zeros((x.shape[1], 1)))
        loss = tf.reduce_mean(tf.square(tf.matmul(inputs, weights) - targets))
        update = v1.train.GradientDescentOptimizer(rate).minimize(loss)
        with v1.Session() as sess:
            sess.run(weights.initializer)
            for _ in range(updates):
                sess.run(update, {inputs: x, targets: y})
            return sess.run(weights)[:, 0]


def train_eager(x: np.ndarray, y: np.ndarray, rate: float, updates: int) -> np.ndarray:
    inputs, targets = tf.constant(x), tf.constant(y)
    weights = tf.Variable(np.zeros((x.shape[1], 1)))
    optimizer = keras.optimizers.SGD(rate)
    for _ in range(updates):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.matmul(inputs, weights) - targets))
        optimizer.apply_gradients(zip(tape.gradient(loss, [weights]), [weights]))
    return weights.numpy()[:, 0]


def train_both(features: np.ndarray, y: np.ndarray, updates: int) -> None:
    centre, spread = features.mean(axis=0), features.std(axis=0)
    x = np.ones((len(features), features.shape[1] + 1))
    x[:, :-1] = (features - centre) / spread
    curvatures = np.linalg.eigvalsh(2 * x.T @ x / len(x))
    rate = float(1.9 / (curvatures[0] + curvatures[-1]))

    for train in (train_graph, train_eager):
        standardised = train(x, y.reshape(-1, 1), rate, updates)
        weights = standardised[:-1] / spread
        print(train.__name__, *weights, standardised[-1] - weights @ centre)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("updates", type=int)
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.file).to_numpy(np.float64)
    train_both(table[:, :-1], table[:, -1], arguments.updates)


if __name__ == "__main__":
    main()
