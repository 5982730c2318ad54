"""What TensorFlow 1.15's layers compute, measured in one process for all the tests.

Tests import the inputs and call `measured`. That runs this file on the interpreter that
TFPARITY_TF1_PYTHON names, so it must stay valid Python 3.7.
"""

import functools
import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import tensorflow as tf

MEASUREMENTS = {}


def measurement(function):
    """Register a function that builds a graph, and runs it in the Session that it is given."""
    MEASUREMENTS[function.__name__] = function
    return function


def measured(name):
    """What the function of this name returns on TensorFlow 1.15. Skips the test without one."""
    import pytest

    if not os.environ.get("TFPARITY_TF1_PYTHON"):
        pytest.skip("TFPARITY_TF1_PYTHON does not name an interpreter with TensorFlow 1.15")
    return _all_measured()[name]


@functools.lru_cache(maxsize=None)  # noqa: UP033 (functools.cache needs Python 3.9)
def _all_measured():
    finished = subprocess.run([os.environ["TFPARITY_TF1_PYTHON"], __file__], capture_output=True)
    assert finished.returncode == 0, finished.stderr.decode()
    return pickle.loads(finished.stdout)


def normal(*shape, seed=0):
    return np.random.RandomState(seed).normal(size=shape).astype("float32")


# Batch and layer normalization

IMAGES = 2 * normal(10, 2, 2, 2, 3) + 1  # ten batches of two images
TARGETS = normal(2, 2, 2, 3, seed=1)
# The batches, and the arguments that TF1's layer and ours both get.
FUSED = {
    "defaults": (IMAGES, {}),
    "settings": (IMAGES, {"momentum": 0.5, "epsilon": 0.1}),
    "no gamma or beta": (IMAGES, {"center": False, "scale": False}),
    "tiny epsilon": (IMAGES / 1000, {"epsilon": 1e-8}),
    "one value a channel": (IMAGES[:, :1, :1, :1], {"momentum": 0.5}),
}


def train_normalization(session, layer, batches):
    """Descend once on each batch. Return the last step's tensors, the weights and an inference."""
    with tf.variable_scope(None, "case") as scope:
        inputs = tf.placeholder(tf.float32, batches.shape[1:])
        training = tf.placeholder(tf.bool, [])
        outputs = layer(inputs, training)
    loss = tf.reduce_mean(tf.square(outputs - np.resize(TARGETS, batches.shape[1:])))
    fetches = [outputs, *tf.gradients(loss, inputs)]
    with tf.control_dependencies(fetches):
        steps = tf.get_collection(tf.GraphKeys.UPDATE_OPS, scope.name + "/")
        trained = tf.trainable_variables(scope.name + "/")
        if trained:
            steps.append(tf.train.GradientDescentOptimizer(0.1).minimize(loss, var_list=trained))
    variables = tf.global_variables(scope.name + "/")
    session.run(tf.variables_initializer(variables))
    for batch in batches:
        (last, gradient), _ = session.run([fetches, steps], {inputs: batch, training: True})
    return SimpleNamespace(
        outputs=last,
        gradient=gradient,
        weights=session.run(variables),
        inference=session.run(outputs, {inputs: batches[0], training: False}),
    )


@measurement
def batch_norm(session):
    def core(batches, arguments):
        def layer(x, training):
            return tf.layers.batch_normalization(x, training=training, **arguments)

        return train_normalization(session, layer, batches)

    def contrib(x, training):
        return tf.contrib.layers.batch_norm(x, is_training=training)

    rows = IMAGES.reshape(10, 8, 3)
    return {
        **{name: core(*case) for name, case in FUSED.items()},
        "rows": core(rows, {}),
        "contrib rows": train_normalization(session, contrib, rows),
    }


if __name__ == "__main__":
    assert tf.__version__.startswith("1.15."), tf.__version__
    results, output, sys.stdout = {}, sys.stdout.buffer, sys.stderr
    for name, function in MEASUREMENTS.items():
        with tf.Graph().as_default(), tf.Session() as session:
            tf.set_random_seed(0)
            results[name] = function(session)
    pickle.dump(results, output)
