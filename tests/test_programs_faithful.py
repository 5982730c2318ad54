"""Both twins reproduce what the original programs printed and computed."""

import json
import re

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from on_tf1 import measured
from program_runs import (
    DATA,
    DATASETS,
    NAMES,
    SHORTENED,
    SIDES,
    full_run,
    recording,
    run_main,
    train,
    without_dispatch,
)

from legacy_graph import datasets

NUMBER = re.compile(r"-?\d+\.\d*(?:e[-+]\d+)?")
RECORDED_LOGS = sorted(path.stem for path in (DATA / "recorded").glob("*.log"))
# Their data are constants, which a Session folds into the arithmetic, changing its rounding.
FOLDED = ["six_points_scalar", "noisy_line"]

each_side = pytest.mark.parametrize("side", SIDES)
each_program = pytest.mark.parametrize("name", NAMES)


def published(name):
    return json.loads((DATA / "published" / f"{name}.json").read_text())


def decimals(text):
    return [float(number) for number in NUMBER.findall(text)]


def assert_matches_checkpoints(name, run):
    """The run's coefficients are the recorded ones, at every checkpoint that it reached."""
    for row in recording(name)["after_update"]:
        if row["update"] <= run.updates:
            allowed = 1e-5 * np.abs(row["values"]).max()
            where = f"{name}, update {row['update']}"
            assert_allclose(
                run.after_update[row["update"]], row["values"], 0, allowed, err_msg=where
            )


def assert_same_log(log, expected):
    """The text is the same, and each figure is within 5e-5 relative plus its last printed place."""

    def wording(text):
        # NumPy pads the elements of an array to the width of the longest.
        return re.sub(r"# *(?=[#\]])", "#", NUMBER.sub("#", text))

    assert wording(log) == wording(expected)
    for figure, wanted in zip(NUMBER.findall(log), NUMBER.findall(expected)):
        places = max(len(number.partition(".")[2]) for number in (figure, wanted))
        assert abs(float(figure) - float(wanted)) <= 5e-5 * abs(float(wanted)) + 10.0**-places


@each_side
@each_program
def test_matches_every_recorded_checkpoint(side, name):
    run = full_run(side, name)
    assert run.updates == recording(name)["updates"]
    assert_matches_checkpoints(name, run)


@each_side
@pytest.mark.parametrize("name", RECORDED_LOGS)
def test_prints_the_recorded_log(side, name):
    assert_same_log(full_run(side, name).log, (DATA / "recorded" / f"{name}.log").read_text())


@each_side
@pytest.mark.parametrize(
    "source", ["per_sample_sgd", "per_sample_sgd_r.first", "per_sample_sgd_r.second"]
)
def test_replays_the_published_per_sample_logs(side, source):
    name, figures = source.partition(".")[0], published(source)
    if figures["start"] == recording(name)["start"]:
        log = full_run(side, name).log
    else:
        with without_dispatch():
            log = train(side, name, start=figures["start"]).log
    rows, _, summary = log.partition("Optimization Finished!")

    assert re.findall(r"Epoch: (\d+)", rows) == [f"{row['epoch']:04d}" for row in figures["log"]]
    expected = [row[column] for row in figures["log"] for column in ("cost", "W", "b")]
    assert_allclose(decimals(rows), expected, rtol=0, atol=4e-6)
    assert_allclose(decimals(summary), list(figures["final"].values()), rtol=0, atol=4e-6)


@each_side
@pytest.mark.parametrize("name", ["exam_scalars", "exam_matrix"])
def test_replays_the_published_exam_logs(side, name):
    figures, log = published(name), full_run(side, name).log
    assert figures["start"] == recording(name)["start"]
    rows = np.reshape(decimals(log), [-1, 6])

    assert re.findall(r"(\d+) Cost", log) == [str(row["step"]) for row in figures["log"]]
    assert_allclose(rows[:, 0], [row["cost"] for row in figures["log"]], rtol=5e-5)
    assert_allclose(rows[:, 1:], [row["prediction"] for row in figures["log"]], rtol=0, atol=1e-4)


@each_side
def test_the_r_port_keeps_its_log_format(side):
    lines = full_run(side, "per_sample_sgd_r").log.splitlines()
    for line in lines[:20]:
        assert re.fullmatch(r"Epoch: \d{4} , cost = 0\.\d{9} , W = 0\.\d{6}, b = -?0\.\d{6}", line)
    assert [re.sub(r"0\.\d{6}", "#", line) for line in lines[20:]] == [
        "Optimization Finished!",
        "Training cost = #, W = #, b = #",
        "Testing cost = #",
        "Absolute mean square loss difference: #",
    ]


@each_side
def test_the_six_point_tutorial_shows_the_result_of_other_data(side):
    x = np.array([1.0, 2.0, 3.0, 4.0])
    own_data = train(side, "six_points_scalar").log
    other_data = train(side, "six_points_scalar", x, 2 * x).log
    assert_same_log(own_data, "w: 8.8682785 b: 1.3238893\n")
    assert_same_log(other_data, "w: 1.9900767 b: 0.029176058\n")
    if side == "eager":  # The tutorial is eager too, so nothing rounds differently.
        assert own_data == "w: 8.8682785 b: 1.3238893\n"
        assert other_data == "w: 1.9900767 b: 0.029176058\n"


@each_program
def test_twins_print_the_same_log(name):
    legacy, eager = (full_run(side, name).log for side in SIDES)
    if name in [*FOLDED, "quartic_adam"]:  # The two Adams order their arithmetic differently.
        assert_same_log(eager, legacy)
    else:
        assert eager == legacy


@pytest.mark.parametrize("name", FOLDED)
def test_constant_folding_is_all_that_separates_these_twins(name):
    tf.config.optimizer.set_experimental_options({"constant_folding": False})
    try:
        legacy, eager = (train(side, name) for side in SIDES)
    finally:
        tf.config.optimizer.set_experimental_options({"constant_folding": True})
    assert_array_equal(eager.coefficients, legacy.coefficients)
    assert eager.log == legacy.log


@each_program
def test_eager_twin_gives_the_same_result_op_by_op(name):
    settings = {"epochs": 2} if name.startswith("per_sample") else {"steps": 12}
    if not name.startswith("six_points"):
        settings["log_every"] = 2 if name.startswith("per_sample") else 5
    settings["start"] = recording(name)["start"]
    traced = train("eager", name, **settings)
    tf.config.run_functions_eagerly(True)
    try:
        op_by_op = train("eager", name, **settings)
    finally:
        tf.config.run_functions_eagerly(False)
    # A graph divides by a constant by multiplying, which can move the last bit.
    assert_allclose(op_by_op.coefficients, traced.coefficients, rtol=3e-7)
    assert_same_log(op_by_op.log, traced.log)


@each_program
def test_eager_twin_is_traced_once(name):
    length = {"epochs": 3} if name.startswith("per_sample") else {"steps": 50}
    assert run_main("eager", name, **length).python_calls == 1


@pytest.mark.parametrize("name", ["noisy_line", "quartic_adam"])
def test_noisy_datasets_draw_the_recorded_points(name):
    recorded = recording(name)
    np.random.seed(recorded["numpy_seed"])
    x, y = DATASETS[name]()
    assert_array_equal(x, np.float32(recorded["x"]), strict=True)
    assert_allclose(y, recorded["y"], rtol=2e-7)  # float32 powers vary with the processor.


@pytest.mark.parametrize(
    ("dataset", "rows", "least_squares"),
    [
        (datasets.seventeen_points, 17, [0.25163494, 0.79880123]),
        (datasets.six_points, 6, [8.91428571, 1.2]),
        (datasets.iris, 150, [0.88858025, 4.77762942]),
        (datasets.exam_scores, 5, [0.7954753, 0.40837914, 0.75458773, 4.40210954]),
    ],
)
def test_fixed_datasets_have_the_known_least_squares_fit(dataset, rows, least_squares):
    x, y = dataset()
    fit = np.linalg.lstsq(np.column_stack([x, np.ones(rows)]), y, rcond=None)[0]
    assert_allclose(fit, least_squares, rtol=0, atol=1e-8)


@each_program
def test_legacy_programs_run_on_real_tensorflow_1(name):
    run, recorded = measured("programs")[name], recording(name)
    length = SHORTENED.get(name, {})
    assert run.updates == length.get("steps", 17 * length.get("epochs", 0) or recorded["updates"])
    assert_matches_checkpoints(name, run)
    assert run.plots == len(full_run("eager", name).plots)
    if name in RECORDED_LOGS:
        log, expected = run.log, (DATA / "recorded" / f"{name}.log").read_text()
        if length:  # Its summary is of another update, so compare the rows above that.
            log = re.split(r"Optimization Finished!|\S+x\*\*4", log)[0]
            expected = "".join(expected.splitlines(keepends=True)[: log.count("\n")])
            assert log.count("\n") >= 2
        assert_same_log(log, expected)
