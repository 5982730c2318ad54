"""Run the nine programs for the tests, and watch them with no help from `compare`.

on_tf1.py runs the legacy ones on TensorFlow 1.15 with this, so it must stay valid Python 3.7.
"""

import contextlib
import functools
import importlib
import io
import json
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import matplotlib
import numpy as np
import tensorflow
import tensorflow.compat.v1 as tf

from legacy_graph import datasets

matplotlib.use("agg")

DATA = Path(__file__).parent / "data"
SIDES = ["legacy_graph", "eager"]
DATASETS = {
    "per_sample_sgd": datasets.seventeen_points,
    "per_sample_sgd_r": datasets.seventeen_points,
    "six_points_scalar": datasets.six_points,
    "six_points_matmul": datasets.six_points,
    "iris_minibatch": datasets.iris,
    "exam_scalars": datasets.exam_scores,
    "exam_matrix": datasets.exam_scores,
    "noisy_line": datasets.noisy_line,
    "quartic_adam": datasets.noisy_quartic,
}
NAMES = list(DATASETS)
# The long programs, cut to a tenth.
SHORTENED = {
    "per_sample_sgd": {"epochs": 100},
    "per_sample_sgd_r": {"epochs": 100},
    "exam_scalars": {"steps": 2001},
    "exam_matrix": {"steps": 2001},
    "quartic_adam": {"steps": 1201},
}


def program(side, name):
    return importlib.import_module(f"{side}.{name}")


def recording(name):
    return json.loads((DATA / "recorded" / f"{name}.json").read_text())


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


def train(side, name, *data, **settings):
    """Call `train` from NumPy seed 0, on the program's own data unless given other data."""
    np.random.seed(0)
    with contextlib.redirect_stdout(io.StringIO()) as log:
        returned = program(side, name).train(*(data or DATASETS[name]()), **settings)
    coefficients = flat(returned[:2] if name == "iris_minibatch" else returned)
    return SimpleNamespace(returned=returned, coefficients=coefficients, log=log.getvalue())


@functools.lru_cache(maxsize=None)  # noqa: UP033 (functools.cache needs Python 3.9)
def full_run(side, name):
    """The program as it is written. All tests share one such run of each."""
    with without_dispatch():
        return run_main(side, name)


def without_dispatch():
    """Make a twin's `update` call its first trace directly, which halves the time of a long run.

    That is the graph that `tf.function` would pick: test_eager_twin_is_traced_once shows it.
    """
    function = tensorflow.function

    def traced_once(step):
        traces = []

        def call(*arguments):
            if not traces:
                traces.append(function(step).get_concrete_function(*arguments))
            return traces[0](*arguments)

        return call if step.__name__ == "update" else function(step)

    return mock.patch.object(tensorflow, "function", traced_once)


def run_main(side, name, **overrides):
    """Call `main` from the recorded start and seed, with these settings of `train` replaced."""
    import matplotlib.pyplot as plt

    module, recorded = program(side, name), recording(name)
    run = SimpleNamespace(plots=[], after_update={}, updates=0)
    checkpoints = {row["update"] for row in recorded["after_update"]}
    watch = watch_session if side == "legacy_graph" else watch_keras
    original_train = module.train

    def train_from_start(*data, **settings):
        run.data = data
        run.returned = original_train(*data, start=recorded["start"], **settings, **overrides)
        return run.returned

    np.random.seed(recorded.get("numpy_seed"))
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(module, "train", train_from_start))
        stack.enter_context(mock.patch.object(plt, "show", lambda: run.plots.append(plt.gca())))
        stack.enter_context(watch(run, checkpoints, len(recorded["start"])))
        log = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        module.main()
    run.log = log.getvalue()
    return run


def watch_session(run, checkpoints, size):
    """Count the runs that fetch a training operation, and read the variables after checkpoints."""
    session_run = tf.Session.run

    def watched(sess, fetches, *feed):
        fetched = session_run(sess, fetches, *feed)
        wanted = fetches if isinstance(fetches, list) else [fetches]
        if any(op is fetch for op in sess.graph.get_collection("train_op") for fetch in wanted):
            run.updates += 1
            if run.updates in checkpoints:
                values = session_run(sess, sess.graph.get_collection("trainable_variables"))
                run.after_update[run.updates] = flat(values).reshape(size).tolist()
        return fetched

    # Passing such small updates between threads takes longer than making them.
    start = functools.partialmethod(
        tf.Session.__init__, config=tf.ConfigProto(inter_op_parallelism_threads=-1)
    )
    return mock.patch.multiple(tf.Session, __init__=start, run=watched)


@contextlib.contextmanager
def watch_keras(run, checkpoints, size):
    """Copy the variables to a buffer after each update, which also works inside tf.function."""
    import keras

    apply_gradients = keras.optimizers.Optimizer.apply_gradients
    history = tf.Variable(tf.fill([max(checkpoints), size], np.nan))
    updates = tf.Variable(0)
    run.python_calls = 0

    def watched(optimizer, pairs):
        run.python_calls += 1
        pairs = list(pairs)
        apply_gradients(optimizer, pairs)
        values = tf.concat([tf.reshape(variable, [-1]) for _, variable in pairs], axis=0)
        history.scatter_nd_update([[updates.assign_add(1) - 1]], [values])

    with mock.patch.object(keras.optimizers.Optimizer, "apply_gradients", watched):
        yield
    run.updates = int(updates)
    run.after_update = {update: history[update - 1].numpy().tolist() for update in checkpoints}
