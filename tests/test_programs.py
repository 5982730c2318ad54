"""The nine pairs as a user meets them: other data and settings, predict, plots and python -m."""

import inspect
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import keras
import matplotlib.pyplot as plt
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from program_runs import NAMES, SIDES, flat, full_run, program, recording, train

from legacy_graph import datasets, plots

each_side = pytest.mark.parametrize("side", SIDES)
each_program = pytest.mark.parametrize("name", NAMES)


def no_updates(name):
    return {"epochs": 0} if name.startswith("per_sample") else {"steps": 0}


def other_data(*columns):
    random = np.random.default_rng(1)
    return random.uniform(-1, 1, [7, *columns]), random.uniform(-1, 1, 7)


def descend(x, y, start, rate, batches):
    """Gradient descent on the mean squared error of each batch, in NumPy."""
    design, coefficients = np.column_stack([x, np.ones(len(y))]), np.array(start)
    for rows in batches:
        error = design[rows] @ coefficients - y[rows]
        coefficients -= rate * 2 * design[rows].T @ error / len(error)
    return coefficients


@each_side
@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("six_points_scalar", 1),
        ("six_points_matmul", 1),
        ("exam_scalars", 3),
        ("exam_matrix", 2),
    ],
)
def test_full_batch_programs_take_other_data_and_settings(side, name, columns):
    x, y = other_data(columns)
    start = np.linspace(-1, 2, columns + 1)
    run = train(side, name, x.tolist(), y.tolist(), learning_rate=0.03, steps=13, start=start)
    assert_allclose(run.coefficients, descend(x, y, start, 0.03, [slice(None)] * 13), atol=1e-6)


@each_side
@pytest.mark.parametrize("name", ["per_sample_sgd", "per_sample_sgd_r"])
def test_per_sample_programs_take_other_data_and_settings(side, name):
    x, y = other_data()
    run = train(side, name, x, y, learning_rate=0.3, epochs=7, log_every=3, start=[1.0, -1.0])
    points = [[row] for row in range(7)] * 7
    assert_allclose(run.coefficients, descend(x, y, [1.0, -1.0], 0.3 / 14, points), atol=1e-6)
    assert re.findall(r"Epoch: (\d+)", run.log) == ["0003", "0006"]
    assert "Testing" not in run.log


@each_side
def test_iris_minibatch_measures_each_loss_after_its_update(side):
    x, y = other_data()
    np.random.seed(0)
    batches = [np.random.choice(7, size=4) for _ in range(6)]
    settings = {"learning_rate": 0.2, "steps": 6, "batch_size": 4, "start": [1.0, -1.0]}
    run = train(side, "iris_minibatch", x, y, **settings)

    fits = [descend(x, y, [1.0, -1.0], 0.2, batches[:step]) for step in range(1, 7)]
    losses = [np.mean((a * x[rows] + b - y[rows]) ** 2) for (a, b), rows in zip(fits, batches)]
    assert_allclose(run.coefficients, fits[-1], atol=1e-6)
    assert_allclose(run.returned[2], losses, atol=1e-6)


@each_side
def test_noisy_line_returns_and_predicts_from_the_last_logged_values(side):
    x, y = other_data()
    settings = {"learning_rate": 0.1, "steps": 8, "log_every": 3, "start": [1.0, -1.0]}
    run = train(side, "noisy_line", x, y, **settings)
    w, b = descend(x, y, [1.0, -1.0], 0.1, [slice(None)] * 6)
    assert_allclose(run.coefficients, [w, b], atol=1e-6)
    predicted = program(side, "noisy_line").predict([0.0, 2.0], *run.returned)
    assert_allclose(predicted, [b, 2 * w + b], atol=1e-6)


@each_side
def test_quartic_adam_returns_and_predicts_from_the_last_logged_values(side):
    x, y = other_data()
    start = [0.5, -0.4, 0.3, -0.2, 0.1]
    run = train(side, "quartic_adam", x, y, learning_rate=0.02, steps=8, log_every=3, start=start)

    design, w, mean, square = np.vander(x, 5, increasing=True), np.array(start), 0, 0
    for step in range(1, 7):
        gradient = 2 * design.T @ (design @ w - y)
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        rate = 0.02 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        w -= rate * mean / (np.sqrt(square) + 1e-8)
    assert_allclose(run.coefficients, w, atol=1e-6)
    predicted = program(side, "quartic_adam").predict(x, run.returned)
    assert_allclose(predicted, design @ w, atol=1e-6)


@each_side
@pytest.mark.parametrize("name", ["noisy_line", "quartic_adam"])
def test_as_written_the_returned_values_are_one_update_behind(side, name):
    run = full_run(side, name)
    assert_array_equal(flat(run.returned), run.after_update[run.updates - 1])
    assert run.after_update[run.updates] != run.after_update[run.updates - 1]


@each_side
@pytest.mark.parametrize(
    ("name", "is_random"),
    [
        ("per_sample_sgd_r", [True, True]),
        ("six_points_scalar", [False, False]),
        ("six_points_matmul", [True, False]),
        ("iris_minibatch", [True, True]),
        ("exam_scalars", [True] * 4),
        ("exam_matrix", [True] * 4),
        ("noisy_line", [False, False]),
        ("quartic_adam", [False] * 5),
    ],
)
def test_without_a_start_each_coefficient_is_random_or_zero(side, name, is_random):
    first, second = (train(side, name, **no_updates(name)).coefficients for _ in range(2))
    assert_array_equal(first != second, is_random)
    assert_array_equal(first != 0, is_random)


@each_side
def test_per_sample_sgd_draws_its_start_from_numpy(side):
    drawn = np.random.RandomState(0).randn(2).astype(np.float32)
    assert_array_equal(train(side, "per_sample_sgd", epochs=0).coefficients, drawn)


@each_side
@each_program
def test_a_start_of_the_wrong_length_is_refused(side, name):
    with pytest.raises(ValueError, match="unpack|reshape"):
        train(side, name, start=[*recording(name)["start"], 0.0])


@each_program
def test_twins_have_the_same_signature_and_return_the_same_arrays(name):
    legacy, eager = (program(side, name) for side in SIDES)
    assert inspect.signature(eager.train) == inspect.signature(legacy.train)
    assert inspect.getsource(eager.main) == inspect.getsource(legacy.main)
    assert "compat" not in inspect.getsource(eager)
    for old, new in zip(*(full_run(side, name).returned for side in SIDES), strict=True):
        assert (type(new), new.shape, new.dtype) == (type(old), old.shape, np.float32)


@each_program
def test_legacy_programs_leave_the_global_state_alone(name):
    before = tf.compat.v1.get_default_graph().version
    train("legacy_graph", name, **no_updates(name))
    assert tf.executing_eagerly()
    assert tf.compat.v1.get_default_graph().version == before


def assert_draws(axes, points, curve_x=None, coefficients=None):
    """The axes hold the points and, if given, the polynomial with these falling coefficients."""
    assert len(axes.lines) == (1 if curve_x is None else 2)
    assert axes.lines[0].get_linestyle() == "None"
    assert_array_equal(axes.lines[0].get_data(), points)
    if curve_x is not None:
        curve = curve_x, np.polyval(coefficients, curve_x)
        assert_allclose(axes.lines[1].get_data(), curve, rtol=1e-6)


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


@each_side
@pytest.mark.parametrize(
    ("name", "titled"), [("per_sample_sgd", False), ("per_sample_sgd_r", True)]
)
def test_per_sample_plots(side, name, titled):
    run = full_run(side, name)
    training, testing = run.plots
    assert_draws(training, run.data, run.data[0], run.returned)
    assert_draws(testing, datasets.seventeen_points_test(), run.data[0], run.returned)
    assert [axes.lines[0].get_color() for axes in run.plots] == ["r", "b"]
    assert legend(training) == ["Original data", "Fitted line"]
    assert legend(testing) == ["Testing data", "Fitted line"]
    assert [bool(axes.get_title()) for axes in run.plots] == [titled, titled]


@each_side
@pytest.mark.parametrize("name", ["six_points_scalar", "six_points_matmul"])
def test_six_points_plot(side, name):
    run = full_run(side, name)
    (axes,) = run.plots
    assert_draws(axes, run.data, run.data[0], flat(run.returned))
    assert [(line.get_color(), line.get_marker()) for line in axes.lines] == [
        ("r", "o"),
        ("k", "x"),
    ]
    assert axes.get_title() and axes.get_xlabel() and axes.get_ylabel()


@each_side
def test_iris_plots(side):
    run = full_run(side, "iris_minibatch")
    fit, losses = run.plots
    assert_draws(fit, run.data, run.data[0], flat(run.returned[:2]))
    assert_array_equal(losses.lines[0].get_data(), [range(1, 101), run.returned[2]])


@each_side
@pytest.mark.parametrize(("name", "points"), [("noisy_line", 2), ("quartic_adam", 100)])
def test_noisy_plots(side, name, points):
    run = full_run(side, name)
    falling = flat(run.returned) if name == "noisy_line" else flat(run.returned)[::-1]
    alone, fitted = run.plots
    assert_draws(alone, run.data)
    assert_draws(fitted, run.data, np.linspace(0, 1, points), falling)


@each_side
@pytest.mark.parametrize("name", ["exam_scalars", "exam_matrix"])
def test_exam_programs_draw_nothing(side, name):
    assert full_run(side, name).plots == []


@pytest.mark.filterwarnings("error")
def test_a_backend_that_cannot_show_gives_no_warning_and_keeps_no_figure(monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")  # With none, Matplotlib is silent by itself.
    open_before = plt.get_fignums()
    plots.show_losses(np.array([2.0, 1.0]))
    assert plt.get_fignums() == open_before


@each_side
@each_program
def test_trains_as_a_script_but_not_on_import(side, name, monkeypatch):
    class TrainingBegan(BaseException):  # AutoGraph would rewrap an Exception.
        pass

    def stop(*args, **kwargs):
        raise TrainingBegan

    monkeypatch.setattr(tf.compat.v1.Session, "run", stop)
    monkeypatch.setattr(keras.optimizers.Optimizer, "apply_gradients", stop)
    path = program(side, name).__file__
    runpy.run_path(path)
    with pytest.raises(TrainingBegan):
        runpy.run_path(path, run_name="__main__")


def test_both_sides_finish_quietly_with_no_display():
    # This is what python -m calls. One process for both loads TensorFlow once.
    code = "import runpy, sys\nfor m in sys.argv[1:]: runpy.run_module(m, run_name='__main__')"
    unset = {"DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND"}
    environment = {key: value for key, value in os.environ.items() if key not in unset}
    if sys.platform != "linux":  # Elsewhere a window needs no variable, and would block.
        environment["MPLBACKEND"] = "agg"
    finished = subprocess.run(
        [sys.executable, "-c", code, *(f"{side}.iris_minibatch" for side in SIDES)],
        cwd=Path(datasets.__file__).parents[1],
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert finished.returncode == 0, finished.stderr
    assert re.fullmatch(
        r"(Step 20\nA=\[\[.*?\nintercept: \[\S+\]\n){2}", finished.stdout, re.DOTALL
    )
    assert "Warning" not in finished.stderr
    assert "deprecated" not in finished.stderr
