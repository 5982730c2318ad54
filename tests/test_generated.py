"""A sample of the random migrations in generated.py."""

from dataclasses import replace

import generated
import pytest

# Their mistakes cover the start, state, assignments, evaluations, dtype, columns and dropout.
SEEDS = range(8, 19)
# The legacy gradient of a bias cancels to noise, and RMSProp scales that up.
CANCELLING = generated.Case(
    seed=1171,
    model="tanh",
    loss="logistic",
    optimizer="rmsprop",
    dtype="float32",
    x_scale=1.0,
    y_scale=1.0,
    zero_start=False,
    batch=48,
    updates=400,
    style="eager",
    swapped=False,
)
CORRECT = [*map(generated.draw, SEEDS)]
MISTAKEN = [*map(generated.with_mistake, CORRECT), replace(CANCELLING, mistake="frozen")]


@pytest.mark.parametrize("case", [*CORRECT, CANCELLING], ids=lambda case: case.seed)
def test_a_correct_rewrite_is_equivalent(case):
    result = generated.check(case)
    assert result.verdict == "equivalent", result
    assert result.checked["updates"] == case.updates
    assert len(result.checked["state"]) == len(case.shapes()) * case.averages
    evaluations = case.updates // generated.EVALUATE_EVERY
    assert result.checked["evaluations"] == evaluations * case.evaluates


@pytest.mark.parametrize("case", MISTAKEN, ids=lambda case: f"{case.seed}-{case.mistake}")
def test_a_planted_mistake_is_found_and_named(case):
    result = generated.check(case)
    assert generated.fault(case, result) is None, result
