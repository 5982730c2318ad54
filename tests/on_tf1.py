"""What layers and the legacy programs compute on TensorFlow 1.15, in one process for all tests.

Tests import the inputs and call `measured`. That runs this file on the interpreter that
TFPARITY_TF1_PYTHON names, so it must stay valid Python 3.7.
"""

import functools
import os
import pickle
import subprocess
import sys
from pathlib import Path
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
    finished = subprocess.run(
        [os.environ["TFPARITY_TF1_PYTHON"], __file__],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
    )
    assert finished.returncode == 0, finished.stderr.decode()
    return pickle.loads(finished.stdout)


def normal(*shape, seed=0):
    return np.random.RandomState(seed).normal(size=shape).astype("float32")


# Batch and layer normalization

IMAGES = 2 * normal(10, 2, 2, 2, 3) + 1  # ten batches of two images
ROWS = IMAGES[0].reshape(8, 3)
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
        "frozen": core(rows, {"trainable": False}),
    }


@measurement
def batch_norm_without_update_ops(session):
    outputs = tf.layers.batch_normalization(tf.constant(ROWS), training=True)
    train = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_mean(outputs))
    session.run(tf.global_variables_initializer())
    for _ in range(100):
        session.run(train)
    return session.run(tf.global_variables()[2:])


@measurement
def layer_norm(session):
    inputs = {"sequences": SEQUENCES, "small": ROWS / 100}
    outputs = {name: tf.contrib.layers.layer_norm(tf.constant(x)) for name, x in inputs.items()}
    session.run(tf.global_variables_initializer())
    return session.run(outputs)


def apply(session, build, x):
    """Run `build(x)` with fixed weights. Return its outputs, those weights and their own starts."""
    with tf.variable_scope(None, "case") as scope:
        outputs = build(tf.constant(x))
    variables = tf.global_variables(scope.name + "/")
    session.run(tf.variables_initializer(variables))
    starts = session.run(variables)
    weights = [normal(*start.shape, seed=seed) / 2 for seed, start in enumerate(starts, 1)]
    for variable, value in zip(variables, weights):
        variable.load(value, session)
    return SimpleNamespace(outputs=session.run(outputs), weights=weights, starts=starts)


# Recurrent layers

UNITS = 4
SEQUENCES = normal(3, 6, 2)  # three sequences of six steps
LENGTHS = [6, 4, 2]


@measurement
def recurrent(session):
    cells = tf.nn.rnn_cell

    def unrolled(cell, **options):
        return lambda x: tf.nn.dynamic_rnn(cell, x, dtype=tf.float32, **options)

    def both_ways(x):
        forward, backward = cells.BasicRNNCell(UNITS), cells.BasicRNNCell(UNITS)
        return tf.nn.bidirectional_dynamic_rnn(forward, backward, x, dtype=tf.float32)

    builders = {
        "lstm": unrolled(cells.LSTMCell(UNITS)),
        "basic lstm": unrolled(cells.BasicLSTMCell(UNITS)),
        "gru": unrolled(cells.GRUCell(UNITS)),
        "plain": unrolled(cells.BasicRNNCell(UNITS)),
        "padded": unrolled(cells.BasicRNNCell(UNITS), sequence_length=LENGTHS),
        "both ways": both_ways,
        "repeated": unrolled(cells.MultiRNNCell([cells.BasicRNNCell(2)] * 2)),
    }
    return {name: apply(session, build, SEQUENCES) for name, build in builders.items()}


@measurement
def keras_recurrent(session):
    results = {}
    for name in "LSTM", "GRU":
        layer = getattr(tf.keras.layers, name)(UNITS, return_sequences=True)
        outputs = layer(tf.constant(SEQUENCES))
        weights = [normal(*w.shape, seed=seed) / 2 for seed, w in enumerate(layer.weights, 1)]
        layer.set_weights(weights)
        results[name] = SimpleNamespace(outputs=session.run(outputs), weights=weights)
    return results


# Activations, padding and resizing

GRID = np.linspace(-8, 8, 65, dtype="float32")
PICTURE = normal(1, 6, 6, 2)
SAFE_ACTIVATIONS = ["relu", "relu6", "leaky_relu", "elu", "selu", "softplus", "softsign"]


@measurement
def activations(session):
    x = tf.constant(GRID)
    outputs = {name: getattr(tf.nn, name)(x) for name in SAFE_ACTIVATIONS}
    hard = tf.keras.activations.hard_sigmoid(x)
    return session.run({**outputs, "hard_sigmoid": [hard, *tf.gradients(hard, x)]})


@measurement
def image_layers(session):
    slim, size = tf.contrib.slim, (9, 9)
    builders = {
        "slim dense": lambda x: slim.fully_connected(x, 4),
        "slim convolution": lambda x: slim.conv2d(x, 4, 3, activation_fn=None),
        "slim pooling": lambda x: slim.max_pool2d(x, 3),
        "convolution": lambda x: tf.layers.conv2d(x, 4, 3, 2, "same"),
        "transposed": lambda x: tf.layers.conv2d_transpose(x, 4, 3, 2, "same"),
        "max pooling": lambda x: tf.layers.max_pooling2d(x, 3, 2, "same"),
        "average pooling": lambda x: tf.layers.average_pooling2d(x, 3, 2, "same"),
        "bilinear": lambda x: tf.image.resize_images(x, size),
        "nearest": lambda x: tf.image.resize_nearest_neighbor(x, size),
        "upsampling": tf.keras.layers.UpSampling2D(interpolation="bilinear"),
    }
    return {name: apply(session, build, PICTURE) for name, build in builders.items()}


# Initializers

KERNEL = (200, 200)


@measurement
def initializers(session):
    draws = {
        "normal": tf.random_normal_initializer(),
        "truncated": tf.truncated_normal_initializer(),
        "uniform": tf.random_uniform_initializer(),
        "scaling": tf.contrib.layers.variance_scaling_initializer(),
        "xavier": tf.contrib.layers.xavier_initializer(),
        "he": tf.keras.initializers.he_normal(),
        "default": None,
    }
    variables = {name: tf.get_variable(name, KERNEL, initializer=draws[name]) for name in draws}
    one = tf.glorot_uniform_initializer()
    variables["one for two"] = [tf.get_variable(name, KERNEL, initializer=one) for name in "ab"]
    cell = tf.nn.rnn_cell.LSTMCell(KERNEL[1])
    cell.build(tf.TensorShape([None, 10]))
    variables["lstm"] = cell.weights[0]
    session.run(tf.global_variables_initializer())
    return session.run(variables)


# Selecting, shuffling and reuse

SQUARE = normal(3, 3)
CHOSEN = [True, False, False]
EPOCHS = 3


@measurement
def where(session):
    return session.run(tf.where(CHOSEN, SQUARE, tf.zeros_like(SQUARE)))


@measurement
def orders(session):
    """The order of 20 rows in each epoch, from three kinds of input."""
    seeded = tf.data.Dataset.range(20).shuffle(20, seed=1).batch(20).make_initializable_iterator()
    epoch, restarted = seeded.get_next(), []
    for _ in range(EPOCHS):
        session.run(seeded.initializer)
        restarted.append(session.run(epoch))

    (row,) = tf.train.slice_input_producer([tf.range(20)])
    coordinator = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(session, coordinator)
    queued = [[session.run(row) for _ in range(20)] for _ in range(EPOCHS)]
    coordinator.request_stop()
    coordinator.join(threads)

    return {"restarted": restarted, "queued": queued, "fit": orders_of_fit(tf.keras)}


def orders_of_fit(keras, shuffle=True, calls=1, order=lambda: np.arange(20)):
    """The order in which `fit` passes 20 rows to the loss, in two batches an epoch."""
    seen = []

    def note(rows):
        seen.append(rows.ravel().tolist())
        return np.float32(1)

    def loss(rows, predictions):
        return tf.reshape(tf.numpy_function(note, [rows], tf.float32), []) * predictions

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", loss)
    for _ in range(calls):
        rows = order().astype("float32")[:, None]
        model.fit(rows, rows, 10, epochs=EPOCHS // calls, shuffle=shuffle, verbose=0)
    return np.reshape(seen, [EPOCHS, 20])


@measurement
def reuse(session):
    def towers(x):
        with tf.variable_scope("tower", reuse=tf.AUTO_REUSE):
            return [tf.layers.dense(half, 2, name="dense") for half in tf.split(x, 2)]

    return apply(session, towers, ROWS)


# The legacy programs


@measurement
def programs(session):
    from program_runs import NAMES, SHORTENED, run_main

    runs = {name: run_main("legacy_graph", name, **SHORTENED.get(name, {})) for name in NAMES}
    return {
        name: SimpleNamespace(
            updates=run.updates, after_update=run.after_update, log=run.log, plots=len(run.plots)
        )
        for name, run in runs.items()
    }


if __name__ == "__main__":
    assert tf.__version__.startswith("1.15."), tf.__version__
    results, output, sys.stdout = {}, sys.stdout.buffer, sys.stderr
    for name, function in MEASUREMENTS.items():
        with tf.Graph().as_default(), tf.Session() as session:
            tf.set_random_seed(0)
            results[name] = function(session)
    pickle.dump(results, output)
