"""Pairs variables that no loss depends on: moving statistics, weight averages and the like."""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np

from ..trace.events import Variable
from .structure import role, same_name
from .transforms import Link, Whole

_CLOSE = 1e-4  # of the largest value: far above rounding, and far below two variables' difference


class Candidate(NamedTuple):
    variable: Variable
    start: np.ndarray
    now: np.ndarray
    anchor: str | None  # the legacy id of the trained variable that was made just before it


def pair_state(old: list[Candidate], new: list[Candidate]) -> Iterator[Link]:
    """The pairs with the most evidence first. Shape alone is not enough."""
    scored = [
        (evidence, ours.variable, theirs.variable)
        for ours in old
        for theirs in new
        if ours.variable.sides == theirs.variable.sides
        for evidence in [_evidence(ours, theirs)]
        if evidence
    ]
    taken: set[tuple[str, str]] = set()
    for _, legacy, eager in sorted(scored, key=lambda each: each[0], reverse=True):
        if taken.isdisjoint([("old", legacy.id), ("new", eager.id)]):
            taken.update([("old", legacy.id), ("new", eager.id)])
            yield Link(eager.id, eager.name, Whole(legacy.id, legacy.name, legacy.sides))


def _evidence(old: Candidate, new: Candidate) -> tuple[bool, ...] | None:
    both_change = old.variable.accumulates and new.variable.accumulates
    same_start, named = _close(old.start, new.start), same_name(old.variable, new.variable)
    same_now = both_change and _close(old.now - old.start, new.now - new.start)
    same_layer = old.anchor is not None and old.anchor == new.anchor
    if old.variable.size == 1 and not (
        role(old.variable) and role(new.variable)
    ):  # counters and running sums are many, and look alike
        enough = named or same_now or (both_change and same_start and same_layer)
    else:
        enough = both_change or (same_start and same_layer)
    changes = old.variable.accumulates or new.variable.accumulates
    return (same_now and same_start, named, same_start, same_layer) if enough and changes else None


def _close(old: np.ndarray, new: np.ndarray) -> bool:
    return bool(np.abs(old - new).max() <= _CLOSE * np.abs(old).max())
