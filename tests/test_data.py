"""Both paths on a table: convergence, verdicts, and what the caller's process keeps."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from compare.data import check_data, check_file
from compare.data.least_squares import least_squares
from compare.errors import InputError
from eager import regression as eager
from legacy_graph import datasets, scaling
from legacy_graph import regression as legacy

NIST = Path(__file__).resolve().parents[2] / "shared" / "data" / "nist"
needs_nist = pytest.mark.skipif(not NIST.is_dir(), reason="the NIST problems are not here")
EXAM = [0.7954753, 0.40837914, 0.75458773, 4.40210954]
SIDES = ("legacy", "eager", "least_squares")


def exact_least_squares(design, y):
    """The normal equations in rational arithmetic, which does not round."""
    table = np.vectorize(Fraction, [object])(np.column_stack([design, y]))
    system = table[:, :-1].T @ table
    for i in range(len(system)):
        system[i] /= system[i, i]
        for j in set(range(len(system))) - {i}:
            system[j] -= system[j, i] * system[i]
    return system[:, -1].astype(float)


def assert_reaches(result, expected, rel):
    assert result.verdict == "equivalent", result.summary
    for side in SIDES:
        assert result.coefficients[side] == pytest.approx(expected, rel=rel, abs=0), side


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    "name, expected",
    [
        ("seventeen_points", [0.25163494, 0.79880123]),
        ("six_points", [8.91428571, 1.2]),
        ("iris", [0.88858025, 4.77762942]),
        ("exam_scores", EXAM),
    ],
)
def test_reference_datasets_reach_least_squares(name, expected):
    assert_reaches(check_data(*getattr(datasets, name)()), expected, rel=2e-8)


def test_quartic_converges_within_the_default_budget():
    np.random.seed(0)
    x, y = datasets.noisy_quartic()
    result = check_data(x, y, degree=4)
    assert result.coefficients["names"] == ["x", "x^2", "x^3", "x^4", "intercept"]
    assert result.verdict == "equivalent"
    # An absolute bound, since the cube's coefficient happens to be near zero.
    expected = exact_least_squares(x.astype(float)[:, None] ** [1, 2, 3, 4, 0], y)
    assert result.coefficients["eager"] == pytest.approx(expected, rel=0, abs=1e-11)


@pytest.mark.parametrize("twin", [legacy, eager])
def test_twins_make_plain_gradient_descent_on_every_row(twin):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 3)) + 2 * rng.normal(size=(5000, 1)) + 7
    y = x @ [1, -2, 3] + rng.normal(size=5000)
    design = np.column_stack([(x - x.mean(0)) / x.std(0), np.ones(5000)])
    rate = scaling.standardise(x, y).rate
    weights = np.zeros(4)
    for _ in range(20):
        weights -= rate * 2 * design.T @ (design @ weights - y) / 5000
    slopes = weights[:3] / x.std(0)
    expected = [*slopes, weights[3] - slopes @ x.mean(0)]
    assert twin.train(x, y, updates=20) == pytest.approx(expected, rel=1e-12)
    assert expected[:3] != pytest.approx([1, -2, 3], rel=0.05)  # Twenty is far from enough.


@pytest.mark.parametrize("twin", [legacy, eager])
def test_twins_print_the_exam_coefficients(twin, capsys):
    twin.main()
    expected = "Weights: 0.79547530 0.40837914 0.75458773\nIntercept: 4.40210954\n"
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize("seed", range(6))
def test_no_tuning_whatever_the_scales(seed):
    rng = np.random.default_rng(seed)
    rows, features = [8, 60, 700][seed % 3], rng.integers(1, 5)
    unit = rng.normal(size=(rows, features)) + 3 * rng.normal(size=(rows, 1))
    offsets, scales = 10.0 ** rng.integers(0, 8, features), 10.0 ** rng.integers(-12, 12, features)
    x = (unit + offsets) * scales
    y = (unit @ rng.normal(size=features) + rng.normal(size=rows)) * 10.0 ** rng.integers(-9, 9)
    expected = exact_least_squares(np.column_stack([x, np.ones(rows)]), y)
    assert_reaches(check_data(x, y), expected, rel=1e-9)


def test_least_squares_keeps_its_digits_beside_a_timestamp():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(30), 1.7e9 + rng.random(30), rng.random(30) * 1e-9])
    y = rng.normal(size=30)
    assert least_squares(design, y) == pytest.approx(exact_least_squares(design, y), rel=1e-13)


def test_without_an_intercept():
    result = check_data([1, 2, 3], [2, 4, 7], intercept=False)
    assert_reaches(result, [31 / 14], rel=1e-14)
    assert result.fit["r_squared"]["eager"] == pytest.approx(31**2 / 14 / 69)


def test_result_holds_the_fit_and_the_exhibits():
    x, y = datasets.six_points()
    statuses = []
    result = check_data(x.tolist(), y.tolist(), name="six", progress=statuses.append)
    loss = np.mean((312 / 35 * x + 1.2 - y) ** 2)
    assert result.fit["loss"] == pytest.approx(dict.fromkeys(SIDES, loss))
    assert result.fit["r_squared"]["legacy"] == pytest.approx(np.corrcoef(x, y)[0, 1] ** 2)
    shown = result.exhibits
    assert shown.paths.updates[[0, -1]].tolist() == [0, result.updates["eager"]]
    assert shown.paths.legacy[0].tolist() == [0, 0]
    assert shown.paths.eager[-1].tolist() == result.coefficients["eager"]
    assert shown.losses.legacy[[0, -1]] == pytest.approx([np.mean(y**2), loss])
    assert [source.path for source in shown.sources] == [
        "legacy_graph/regression.py",
        "eager/regression.py",
    ]
    assert statuses[-1].startswith("Training")


def plant(monkeypatch, twin, mistake):
    descend = twin.descend
    monkeypatch.setattr(twin, "descend", lambda p, checkpoints: descend(mistake(p), checkpoints))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda p: p._replace(rate=p.rate * 0.99),  # It still ends at least squares.
        lambda p: p._replace(rate=p.rate * len(p.x)),  # As if the loss were summed.
        lambda p: p._replace(y=p.y.astype(np.float32).astype(float)),
        lambda p: p._replace(y=p.y * np.nan),
    ],
)
def test_a_wrong_twin_is_different_from_the_first_update(monkeypatch, mistake):
    plant(monkeypatch, eager, mistake)
    result = check_data(*datasets.seventeen_points())
    assert (result.verdict, result.first_difference) == ("different", 1)
    assert result.difference["observed"] > result.difference["allowed"]


@pytest.mark.parametrize(
    "mistake", [lambda p: p._replace(rate=p.rate / 8), lambda p: p._replace(y=p.y * np.nan)]
)
def test_agreeing_without_converging_is_undecided(monkeypatch, mistake):
    plant(monkeypatch, legacy, mistake)
    plant(monkeypatch, eager, mistake)
    result = check_data(*datasets.six_points())
    assert result.verdict == "undecided"
    assert "not converged" in result.summary


def test_a_coefficient_that_rounding_decides_is_undecided():
    x = np.random.default_rng(0).normal(size=(20, 2)) * [1e9, 1e-9]
    result = check_data(x, 3 * x[:, 0])
    assert result.verdict == "undecided"
    assert "rounding" in result.summary


def test_the_budget_named_by_undecided_is_enough():
    short = check_data(*datasets.exam_scores(), max_updates=100)
    assert (short.verdict, short.updates) == ("undecided", {"legacy": 0, "eager": 0})
    assert "condition number" in short.summary
    assert short.coefficients["least_squares"] == pytest.approx(EXAM)
    needed = int(short.summary.split("--max-updates ")[1].split()[0])
    assert_reaches(check_data(*datasets.exam_scores(), max_updates=needed), EXAM, rel=2e-8)


def test_data_frame_gives_names_and_leaves_out_text():
    x, y = datasets.exam_scores()
    frame = pd.DataFrame(x, columns=["quiz", "midterm", "exam"]).astype({"quiz": "Int64"})
    frame = frame.assign(who=list("abcde"), when=pd.date_range("2024-01-01", periods=5))
    result = check_data(frame, pd.Series(y, name="final"))
    assert_reaches(result, EXAM, rel=2e-8)
    assert result.coefficients["names"] == ["quiz", "midterm", "exam", "intercept"]
    assert result.notes == [
        "Target: final. Features: quiz, midterm, exam. Rows: 5.",
        "Not used: who (text), when (text).",
    ]


A, B, C = np.random.default_rng(0).normal(size=(3, 12))


@pytest.mark.parametrize(
    "x, y, options, message",
    [
        ({"a": A, "k": np.full(12, 0.1)}, B, {}, "constant.*: k"),
        ({"a": A, "b": B, "c": C, "d": A - 1e-3 * C}, A * B, {}, "collinear: a, c, d\\."),
        ({"a": A, "yes": B > 0, "no": B <= 0}, C, {}, "collinear: yes, no\\."),
        ({"a": A, "on": B > 0}, C, {"degree": 2}, r"collinear: on, on\^2\. .*--degree"),
        (A, np.ones(12), {}, "target 'y' is constant"),
        ([[1, 2], [3, 5]], [1, 2], {}, r"rows \(2\) than coefficients \(3\)"),
        ([1, 2, 3], [1, 2], {}, "x has 3 rows, but y has 2"),
        ([], [], {}, "no rows"),
        ([[1, 2], [3]], [1, 2], {}, "differ in length"),
        ([[1, 2], [3, None], [4, 9]], [1, 2, 3], {}, "Row 2, column 'x2'"),
        ([1, 2, 3], [1, 2, np.inf], {}, "Row 3, column 'y'"),
        (np.ma.masked_equal([1, 0, 3], 0), [1, 2, 4], {}, "Row 2, column 'x'"),
        (A * 1j, B, {}, "Row 1, column 'x'"),
        (A, np.ones((12, 2)), {}, "y must be one column"),
        (None, B, {}, "x must be a column or a table"),
        (pd.Series(A), pd.Series(B)[::-1], {}, "another order"),
        (A * 1e80, B, {"degree": 2}, r"'x\^2'.*Rescale"),
        (A, B, {"degree": 21}, "from 1 to 20"),
        (A, B, {"max_updates": 0}, "1 or more"),
        (np.ones((12, 1000)), B, {}, "limit is 1,000"),
        (np.broadcast_to(1.0, (10**7, 9)), np.broadcast_to(1.0, 10**7), {}, "50,000,000 cells"),
    ],
)
def test_bad_input_is_named(x, y, options, message):
    with pytest.raises(InputError, match=message):
        check_data(x, y, **options)


def test_refusing_needs_no_slow_import():
    code = """
import sys
from compare.data import check_data
print(check_data([1, 2, 3], [1, 3, 4], max_updates=1).verdict)
print(*{"tensorflow", "pandas", "openpyxl"} & set(sys.modules))
"""
    assert run_python(code) == ["undecided"]


def test_a_caller_in_graph_mode_keeps_its_state():
    code = """
import keras, numpy as np, tensorflow.compat.v1 as tf
from compare.data import check_data
tf.disable_v2_behavior()
np.random.seed(0)
x, y = np.random.RandomState(1).rand(2, 20)
print(check_data(x, y).verdict, check_data(x, y, degree=3).verdict)
with tf.Graph().as_default() as graph, tf.Session() as session:
    print(check_data(x, y).verdict, len(graph.get_operations()))
    print(tf.get_default_session() is session)
print(len(tf.get_default_graph().get_operations()), tf.executing_eagerly(), keras.config.floatx())
print(np.random.rand() == np.random.RandomState(0).rand())
"""
    expected = "equivalent equivalent equivalent 0 True 0 False float32 True"
    assert run_python(code) == expected.split()


def test_check_file(tmp_path):
    path = tmp_path / "curve.csv"
    path.write_text("Height,t,other\n6,1,0\n17,2,5\n57,4,1\n86,5,2\n")
    result = check_file(path, target="height", features=["t"], degree=2)
    assert_reaches(result, [2, 3, 1], rel=1e-12)
    assert (result.name, result.coefficients["names"]) == ("curve.csv", ["t", "t^2", "intercept"])


def check_nist(name, **options):
    problem = json.loads((NIST / "certified.json").read_text())[name]
    intercept = [] if problem["intercept"] is None else [problem["intercept"]]
    path = NIST / f"{name}.csv"
    result = check_file(path, degree=problem["degree"], intercept=bool(intercept), **options)
    return result, problem["weights"] + intercept


@needs_nist
@pytest.mark.parametrize("name", ["norris", "pontius", "noint1", "longley"])
def test_nist_certified_coefficients(name):
    assert_reaches(*check_nist(name), rel=1e-11)


@needs_nist
def test_nist_wampler1_with_a_larger_budget():
    assert_reaches(*check_nist("wampler1", max_updates=80_000_000), rel=1e-8)


@needs_nist
def test_nist_filip_is_undecided_without_training():
    result, _ = check_nist("filip")
    assert (result.verdict, result.updates["legacy"]) == ("undecided", 0)
    assert "condition number of 1.46e+19" in result.summary
