"""The judge, on plain arrays."""

from dataclasses import replace

import numpy as np
import pytest

from compare.judge import evaluations, rounding, starts
from compare.judge.decide import decide
from compare.judge.paired import PairedRun
from compare.judge.residuals import History, Ledger, Steps
from compare.judge.tolerances import EPS32
from compare.trace.arrays import Fingerprint
from compare.trace.events import DRAWN, FIXED, RESTORED, End, Evaluation, Origin, Training
from compare.trace.jobs import UPDATE, Beginning, Doubt, Pass, Segment, Side, Start


def ledger(*sizes):
    firsts = np.cumsum([0, *sizes])
    segments = [Segment(f"v{n}", int(firsts[n]), size) for n, size in enumerate(sizes)]
    return Ledger(segments, [History() for _ in sizes], EPS32)


def outside(before, step, other_step, sizes=None):
    rows = [np.array([before]) + each for each in (0, np.array(step), np.array(other_step))]
    measure = ledger(*(sizes or [len(before)])).measure(Steps(*rows))
    return [(each.segment, each.columns.tolist()) for each in measure.outside]


@pytest.mark.parametrize(("factor", "found"), [(1, []), (1.00005, []), (1.001, [(0, [0])])])
def test_a_step_may_be_off_by_rounding_only(factor, found):
    assert outside([1.0], [0.1], [0.1 * factor]) == found


def test_a_large_value_does_not_excuse_a_small_one_beside_it():
    assert outside([3e5, 1.0], [0.1, 0.1], [0.11, 0.11]) == [(0, [1])]


def test_the_variable_that_is_outside_is_told_apart():
    assert outside([1.0] * 3, [0.1] * 3, [0.1, 0.1, 0.2], sizes=[1, 2]) == [(1, [1])]


@pytest.mark.parametrize("wrong", [slice(200_001, 200_002), slice(None)])
def test_a_large_variable_is_sampled_only_where_plenty_is_outside(wrong):
    step = np.full(400_000, 0.1)
    other = step.copy()
    other[wrong], other[200_001] = 0.2, 0.3
    ((_, columns),) = outside(np.ones(400_000), step, other)
    assert 200_001 in columns and len(columns) < 100_000


def test_nan_is_outside():
    assert outside([1.0], [0.1], [np.nan]) == [(0, [0])]


@pytest.mark.parametrize("steady", [True, False])
def test_small_residuals_drift_only_if_they_share_a_sign(steady):
    path = 1 + 1e-5 * np.arange(2001.0)[:, None]
    signs = 1 if steady else np.random.RandomState(0).choice([-1, 1], (2000, 1))
    book = ledger(1)
    measure = book.measure(Steps(path[:-1], path[1:], path[1:] + EPS32 * signs))
    assert not measure.outside
    assert (book.enter(measure, 1)[1] is not None) == steady


def doubt(*residuals, update=3):
    values = np.array(residuals)
    return Doubt(update, UPDATE, "0", "w", np.arange(len(values)), values, 1e-7 + 0 * values)


@pytest.mark.parametrize(
    ("jittered", "excused"), [([0, 0], True), ([1e-3, 1e-3], False), ([0, 1e-3], False)]
)
def test_jitter_excuses_only_the_values_that_it_moves(jittered, excused):
    found = doubt(1e-3, 1e-3)
    left = rounding.unexcused([found], [{found.key: np.array(jittered)}])
    assert len(left) == (not excused)


@pytest.mark.parametrize(("noise", "is_wide"), [(1e-6, True), (0.1, False)])
def test_a_final_gap_is_held_against_noise(noise, is_wide):
    assert bool(rounding.wide_gaps([doubt(0.5)], [[doubt(0.5 + noise)]], None)) == is_wide


def start(old, new):
    sides = [Beginning("0", "w", origin, 3, 0.0, 1.0, 0.5) for origin in (old, new)]
    return Start(0, *sides, equal=False)


@pytest.mark.parametrize(
    ("origin", "differs"),
    [
        (Origin(DRAWN, 0, 2), False),
        (Origin(DRAWN, 0, 2.1), True),
        (Origin(DRAWN, 0.6, 1), True),
        (Origin(FIXED), True),
        (Origin(RESTORED), True),
    ],
)
def test_a_drawn_start_is_judged_by_its_distribution(origin, differs):
    assert starts.differs(start(Origin(DRAWN, 0, 1), origin)) == differs


OUTPUTS = np.random.RandomState(1).normal(size=(12, 3))


def calls(*batches):
    return [Evaluation(5, 1, [Fingerprint.of(batch)], [1], [], "a.py:1") for batch in batches]


@pytest.mark.parametrize(
    ("batches", "agreed", "doubts"),
    [
        ([OUTPUTS[::-1]], 1, 0),
        (np.split(OUTPUTS, [5, 10]), 1, 0),
        ([OUTPUTS * 1.001], 0, 1),
        (np.split(OUTPUTS + 0.01, 4), 0, 1),
        ([OUTPUTS[:7] + 1], 0, 0),
    ],
)
def test_evaluations_of_as_many_rows_are_compared(batches, agreed, doubts):
    outcome = evaluations.compare(calls(OUTPUTS), calls(*batches), EPS32)
    assert (outcome.agreed, len(outcome.doubts)) == (agreed, doubts)


TEN = Side(10, End(runs=[10]), Training(dtype="float32"))
HALF = Training(dtype="float16")
AGREED = Pass(TEN, TEN, compared=10, moved=True)
OTHER_START = [start(Origin(DRAWN, 0, 1), Origin(FIXED))]


@pytest.mark.parametrize(
    ("of_pass", "of_run", "verdict", "first", "kinds"),
    [
        ({}, {}, "equivalent", None, []),
        ({"moved": False}, {}, "undecided", None, []),
        ({"compared": 9}, {}, "undecided", None, []),
        ({"not_finite": ["legacy", "eager"]}, {}, "undecided", None, []),
        ({}, {"unrepeatable": "eager"}, "undecided", None, []),
        ({}, {"wide_gaps": [doubt(0.5)]}, "undecided", None, []),
        ({}, {"doubts": [doubt(0.1)], "pairing_is_certain": False}, "undecided", None, []),
        ({"eager": replace(TEN, end=End(error="ValueError"))}, {}, "error", None, []),
        ({}, {"doubts": [doubt(0.1)]}, "different", 3, ["unknown"]),
        ({}, {"starts": OTHER_START}, "different", 0, ["start"]),
        ({}, {"starts": OTHER_START, "allow": {"start"}}, "equivalent", None, []),
        ({}, {"starts": OTHER_START, "doubts": [doubt(1)]}, "different", 3, ["unknown", "start"]),
        ({"eager": replace(TEN, training=HALF)}, {}, "different", 1, ["dtype"]),
        ({"eager": Side(11, End(runs=[11]))}, {}, "different", 11, ["step-count"]),
    ],
)
def test_decide(of_pass, of_run, verdict, first, kinds):
    judged = replace(AGREED, **of_pass)
    result = decide(PairedRun(judged, judged, **of_run), "a pair")
    assert (result.verdict, result.first_difference) == (verdict, first)
    assert [cause.kind for cause in result.causes] == kinds


@pytest.mark.parametrize(("paired_at", "kind"), [(0, "start"), (3, "state")])
def test_state_that_diverges_is_different_whenever_its_start_was_compared(paired_at, kind):
    state = replace(doubt(0.1), trained=False)
    late = [replace(OTHER_START[0], update=paired_at)]
    result = decide(PairedRun(AGREED, AGREED, doubts=[state], starts=late), "a pair")
    assert (result.verdict, [cause.kind for cause in result.causes]) == ("different", [kind])
