"""Pairs variables that no loss depends on: moving statistics, weight averages and the like."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, NamedTuple

import numpy as np

from ..trace.events import Variable
from .structure import role, same_name
from .transforms import Link, Slice, Transform, Values, Whole, applied_to, steps

_CLOSE = 1e-4  # of the largest value: far above rounding, and far below two variables' difference


class Candidate(NamedTuple):
    variable: Variable
    start: np.ndarray
    now: np.ndarray
    anchor: str | None  # the legacy id of the trained variable that was made just before it


def pair_state(
    old: list[Candidate], new: list[Candidate], weights: list[Link], starts: Values
) -> Iterator[Link]:
    """The pairs with the most evidence first. Shape alone is not enough.

    `weights` are the links so far, and `starts` the legacy values before this update.
    """
    scored = [
        ((*evidence, not isinstance(source, Whole)), source, ours.variable.id, theirs.variable)
        for legacy in old
        for source, ours in _forms(legacy, weights, starts)
        for theirs in new
        if ours.variable.sides == theirs.variable.sides
        for evidence in [_evidence(ours, theirs)]
        if evidence
    ]
    taken: dict[str, list[Transform]] = {}  # of each legacy variable: the whole, or some parts
    paired: set[str] = set()
    for _, source, key, eager in sorted(scored, key=lambda each: each[0], reverse=True):
        rivals = taken.setdefault(key, [])
        is_free = all(_is_part(e) and _is_part(source) and e != source for e in rivals)
        if is_free and eager.id not in paired:
            rivals.append(source)
            paired.add(eager.id)
            yield Link(eager.id, eager.name, source)


def _forms(
    old: Candidate, weights: list[Link], starts: Values
) -> Iterator[tuple[Transform, Candidate]]:
    """As it is. A copy of a weight, such as its average, may also be laid out as that weight is."""
    variable = old.variable
    yield Whole(variable.id, variable.name, variable.sides), old
    for link in weights:
        is_rearranged = len(link.partners) == 1 and not isinstance(link.source, Whole)
        if is_rearranged and np.array_equal(starts[link.partners[0]], old.start):
            source = applied_to(link.source, variable.id, variable.name)
            start, now = (source.apply({variable.id: each}) for each in (old.start, old.now))
            formed = replace(variable, shape=list(start.shape))
            yield source, Candidate(formed, start.ravel(), now.ravel(), old.anchor)


def _is_part(source: Transform) -> bool:
    return any(isinstance(step, Slice) for step in steps(source))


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
