"""The stages of the diagnosis, on plain arrays. Nothing here needs TensorFlow."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import compare.diagnose
from compare.diagnose.stages import diagnose, unknown
from compare.diagnose.window import Window
from compare.trace.arrays import Fingerprint
from compare.trace.events import OUTSIDE, TRAINING, Draw, Evidence, Operation
from compare.trace.jobs import Comparison, Segment, Side, SideOfUpdate

rng = np.random.RandomState(0)
X, Y = rng.normal(size=(16, 4)), rng.normal(size=(16, 1))
W1, W2 = rng.normal(size=(4, 5)), rng.normal(size=(5, 1))
WEIGHTS = np.concatenate([W1.ravel(), W2.ravel()])
GRADIENT, OTHER = rng.normal(size=(2, 25))
NOISE = rng.normal(size=(16, 5))
SEGMENTS = [Segment("w1", 0, 20), Segment("w2", 20, 5)]
SGD = {"class": "SGD", "learning_rate": 0.1, "momentum": 0.0, "nesterov": False}
ADAM = {"class": "Adam", "learning_rate": 0.1, "beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-8}


class Recorder:
    """Builds a forward pass in NumPy. A value is its index among the operations."""

    def __init__(self, file):
        self.file, self.operations, self.values = file, [], []

    def add(self, kind, role, inputs, value, line, layer=None, layer_settings=(), **settings):
        name, result = (layer, None) if role == "weights" else (None, Fingerprint.of(value))
        about = f"{self.file}:{line}", layer or kind, settings, dict(layer_settings), name
        self.operations.append(Operation(kind, role, inputs, result, *about))
        self.values.append(value)
        return len(self.values) - 1

    def apply(self, kind, function, inputs, line, *about, **settings):
        value = function(*(self.values[each] for each in inputs))
        return self.add(kind, "activation", inputs, value, line, *about, **settings)

    def dense(self, x, name, weights, line):
        kernel = self.add("Variable", "weights", [], weights, line, name)
        return self.apply("MatMul", np.matmul, [x, kernel], line, "Dense")


def leaky(slope, line=2):
    settings = {"negative_slope": slope}
    return lambda r, h: r.apply(
        "LeakyRelu",
        lambda a: np.maximum(a, slope * a),
        [h],
        line,
        "LeakyReLU",
        settings,
        alpha=slope,
    )


def leaky_by_hand(r, h):
    scaled = r.apply("Mul", lambda a: 0.2 * a, [h], 2)
    return r.apply("Maximum", np.maximum, [h, scaled], 2)


def squares(r, error):
    return r.apply("Square", np.square, [error], 5)


def magnitudes(r, error):
    return r.apply("Abs", np.abs, [error], 5)


def noisy(spread):
    def middle(r, h):
        drawn = r.add("Draw", "noise", [], NOISE, 2)
        scaled = r.add("Mul", "noise", [drawn], spread * NOISE, 2)
        return r.apply("AddV2", np.add, [h, scaled], 2)

    return middle


def side(
    file,
    gradient=GRADIENT,
    middle=None,
    loss=squares,
    x=X,
    w2=W2,
    settings=SGD,
    step=None,
    applied=None,
    draws=(),
):
    r = Recorder(file)
    hidden = r.dense(r.add("Input", "data", [], x, 1), "w1", W1, 1)
    output = r.dense((middle or leaky(0.2))(r, hidden), "w2", w2, 3)
    error = r.apply("Sub", np.subtract, [output, r.add("Input", "data", [], Y, 4)], 4)
    value = float(r.values[r.apply("Mean", np.mean, [loss(r, error)], 6)])
    evidence = Evidence(1, value, data=[x, Y], settings=settings, operations=r.operations)
    applied = gradient if applied is None else applied
    step = -settings["learning_rate"] * applied if step is None else step
    draws = [replace(draw, location=f"{file}:2") for draw in draws]
    return SideOfUpdate(evidence, step, gradient, np.ones(len(step), bool), applied, draws)


def window(old=(), new=(), segments=SEGMENTS):
    """Three updates that are all alike, and diverge at the first."""
    sides = side("old.py", **dict(old)), side("new.py", **dict(new))
    weights = np.resize(WEIGHTS, len(sides[0].step))
    return Window({n: Comparison(n, segments, 2.0**-23, weights, *sides) for n in (1, 2, 3)}, 1, 1)


def causes(old=(), **new):
    return diagnose(window(old, new))


def dropout(rate, shape=(16, 5), key=1):
    return Draw(0, "uniform", list(shape), [key], TRAINING, what="dropout", settings={"rate": rate})


def test_it_runs_without_tensorflow():
    code = "import sys, compare.diagnose.stages; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_equal_updates_have_no_cause():
    assert causes() == []


def test_the_first_operation_that_differs_is_named_with_its_setting():
    (cause,) = causes(gradient=OTHER, middle=leaky(0.3, line=14))
    assert cause.detail.startswith("new.py:14, LeakyReLU: slope 0.3, where old.py:2 has 0.2")
    assert (cause.kind, cause.fix) == ("loss", "Pass negative_slope=0.2.")


def test_another_route_to_the_same_value_is_passed_over():
    (cause,) = causes(gradient=OTHER, middle=leaky_by_hand, loss=magnitudes)
    assert cause.detail.startswith("new.py:5 has Abs, where old.py:5 has Square")


def test_a_layer_that_is_called_on_each_half_of_the_batch_is_passed_over():
    def in_halves(r, h):
        halves = [r.apply("Split", lambda a, n=n: a[n : n + 8], [h], 8) for n in (0, 8)]
        made = [leaky(0.2)(r, half) for half in halves]
        pooled = [r.apply("Tanh", np.tanh, [half], 9) for half in made]
        return r.apply("ConcatV2", lambda *parts: np.vstack(parts), pooled, 10)

    def whole(r, h):
        return r.apply("Elu", np.expm1, [leaky(0.2)(r, h)], 9)

    (cause,) = causes({"middle": in_halves}, gradient=OTHER, middle=whole)
    assert cause.detail.startswith("new.py:9 has Elu, where old.py:9 has Tanh")


def test_a_layer_is_named_although_the_losses_agree_to_rounding():
    faint = {"w2": 1e-5 * W2}
    old, new = side("old.py", **faint), side("new.py", middle=leaky(0.3), **faint)
    assert new.evidence.loss == pytest.approx(old.evidence.loss, rel=1e-5)
    (cause,) = causes(faint, gradient=OTHER, middle=leaky(0.3), **faint)
    assert "slope 0.3" in cause.detail


def test_equal_losses_name_the_variable_whose_gradient_differs():
    (cause,) = causes(gradient=np.concatenate([OTHER[:20], GRADIENT[20:]]))
    assert "first that of w1" in cause.detail and "w2" not in cause.detail


def test_a_stopped_gradient_is_found():
    def stopped(r, h):
        return r.apply("StopGradient", lambda a: a, [leaky(0.2)(r, h)], 9)

    (cause,) = causes({"middle": stopped}, gradient=OTHER)
    assert "Only the legacy program stops a gradient at old.py:9" in cause.detail


def test_what_follows_a_difference_is_no_further_cause():
    assert [cause.kind for cause in causes(gradient=OTHER, x=2 * X)] == ["data"]


def test_independent_mistakes_give_a_cause_each():
    found = causes(gradient=OTHER, middle=leaky(0.3), settings=SGD | {"learning_rate": 0.001})
    assert [cause.kind for cause in found] == ["learning-rate", "loss"]


def test_a_rate_that_makes_up_for_the_loss_is_no_cause():
    assert causes(gradient=4 * GRADIENT, settings=SGD | {"learning_rate": 0.025}) == []


def test_a_rate_that_no_step_bears_out_belongs_to_another_optimizer():
    assert causes(settings=SGD | {"learning_rate": 0.2}, step=-0.1 * GRADIENT) == []


def test_other_gradients_are_never_blamed_on_the_optimizer():
    """The judge trusts those kinds even where chance may be all that differs."""
    found = causes({"settings": ADAM}, gradient=OTHER, settings=ADAM | {"epsilon": 1e-7})
    assert [cause.kind for cause in found] == ["loss"]


def test_epsilon_is_not_blamed_for_more_than_it_could_do():
    step = -0.1 * np.concatenate([GRADIENT[:20], OTHER[20:]])
    (cause,) = causes({"settings": ADAM}, settings=ADAM | {"epsilon": 1e-7}, step=step)
    assert (cause.kind, "the steps of w2 are not" in cause.detail) == ("optimizer", True)


def test_state_says_nothing_about_steps():
    segments = [*SEGMENTS, Segment("moving_mean", 25, 2, trained=False)]
    gradient = np.append(GRADIENT, [0, 0])
    old = {"gradient": gradient, "step": np.append(-0.1 * GRADIENT, [1, 1])}
    found = window(old, {"gradient": gradient}, segments)
    assert diagnose(found) == []
    assert "moving_mean" not in unknown(found).detail


def test_a_gradient_that_happens_to_be_zero_is_not_a_frozen_variable():
    (cause,) = causes(gradient=np.append(np.zeros(20), OTHER[20:]), middle=leaky(0.0))
    assert "slope 0, where" in cause.detail


@pytest.mark.parametrize(
    ("applied", "fix"),
    [
        (0.5 * GRADIENT / np.linalg.norm(GRADIENT), "Clip only by global_clipnorm=0.5."),
        (np.clip(GRADIENT, -0.25, 0.25), "Clip only by clipvalue=0.25."),
    ],
)
def test_the_legacy_clip_is_measured(applied, fix):
    assert [cause.fix for cause in causes({"applied": applied})] == [fix]


def test_a_clip_that_both_sides_make_is_no_cause():
    clipped = 0.5 * GRADIENT / np.linalg.norm(GRADIENT)
    settings = SGD | {"global_clipnorm": 0.5}
    assert causes({"applied": clipped}, settings=settings, step=-0.1 * clipped) == []


@pytest.mark.parametrize(
    ("draws", "words"),
    [
        ([dropout(0.8)], "new.py:2, dropout: rate 0.8, where old.py:2 has 0.2. TF1's keep_prob"),
        ([], "only the legacy program draws a dropout mask of shape (16, 5) with rate 0.2"),
        ([dropout(0.2, (1, 5), key=2)], "shape (1, 5) with rate 0.2, where old.py:2 draws"),
        ([dropout(0.2), dropout(0.2, key=2)], "only the rewrite draws a dropout mask"),
    ],
)
def test_another_dropout(draws, words):
    (cause,) = causes({"draws": [dropout(0.2)]}, gradient=OTHER, middle=leaky(0.3), draws=draws)
    assert (cause.kind, words in f"{cause.detail}. {cause.fix}") == ("randomness", True)


def test_a_draw_that_only_builds_the_model_is_no_cause():
    built = replace(dropout(0.2, (1, 5)), phase=OUTSIDE)
    assert [c.kind for c in causes(gradient=OTHER, middle=leaky(0.3), draws=[built])] == ["loss"]


def test_another_spread_is_measured_exactly():
    draws = [Draw(0, "normal", [16, 5], [1], TRAINING, what="noise")]
    old = {"middle": noisy(0.1), "draws": draws}
    (cause,) = causes(old, gradient=OTHER, middle=noisy(0.3), draws=draws)
    assert cause.detail == "new.py:2, noise: spread 0.3, where old.py:2 has 0.1"


def shuffled(old, new):
    """Update 2 takes other rows. Each side's shuffles are (family, size, key), one an update."""

    def sides(file, shuffles, tables):
        draws = [
            Draw(n, family, [size], [key], location=f"{file}:2")
            for n, (family, size, key) in enumerate(shuffles)
        ]
        made = [side(file, g, x=x, draws=draws[n : n + 1]) for n, (g, x) in enumerate(tables)]
        targets = [replace(s.evidence, data=s.evidence.data[:1]) for s in made]
        return Side(draws=draws[:1]), [replace(s, evidence=e) for s, e in zip(made, targets)]

    legacy, ours = sides("old.py", old, [(GRADIENT, X), (GRADIENT, NOISE[:, :4])])
    eager, theirs = sides("new.py", new, [(GRADIENT, X), (OTHER, NOISE[::-1, 1:])])
    updates = [Comparison(n + 1, SEGMENTS, 2.0**-23, WEIGHTS, ours[n], theirs[n]) for n in (0, 1)]
    return diagnose(Window({each.update: each for each in updates}, 2, 1, legacy, eager))


@pytest.mark.parametrize(
    ("new", "kind", "words"),
    [
        ([("buffer", 8, 3)], "randomness", "a buffer of 8, where old.py:2 shuffles all of 64"),
        ([("permutation", 64, 1)] * 2, "randomness", "the rewrite repeats one order"),
        ([], "batch-order", "only the legacy program shuffles"),
    ],
)
def test_another_shuffle(new, kind, words):
    (cause,) = shuffled([("permutation", 64, 1), ("permutation", 64, 2)], new)
    assert (cause.kind, words in cause.detail) == (kind, True)


def test_every_kind_of_cause_is_in_the_manual():
    folder = Path(compare.diagnose.__file__).parent
    source = "".join(path.read_text() for path in folder.glob("*.py"))
    kinds = set(re.findall(r'Cause\(\s*"([a-z-]+)"', source))
    page = (Path(__file__).parents[1] / "docs/causes.md").read_text()
    assert len(kinds) > 15
    assert {kind for kind in kinds if f"`{kind}`" not in page} == set()
