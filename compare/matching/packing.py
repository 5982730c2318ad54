"""Pairs a variable with several that it is made of, such as weights and a bias in one vector."""

from __future__ import annotations

import itertools
from typing import Iterator

import numpy as np

from ..trace.events import Variable
from .choices import Chooser
from .transforms import Join, Link, Reorder, Slice, Transform, Whole

_MOST_PARTS_TO_PERMUTE = 3  # more are told apart by a probe, not by trying each order


def packed(old: list[Variable], new: list[Variable], chooser: Chooser) -> Iterator[Link]:
    old, new = list(old), list(new)
    for whole in sorted([*old, *new], key=lambda variable: -variable.size):
        is_legacy = any(whole is variable for variable in old)
        own, other = (old, new) if is_legacy else (new, old)
        found = _parts(whole, other) if any(whole is each for each in own) else None
        if found is None:
            continue
        shape, axis, parts = found
        own.remove(whole)
        other[:] = [variable for variable in other if variable not in parts]
        chooser.complete &= len(parts) <= _MOST_PARTS_TO_PERMUTE
        rotated = [parts, [parts[-1], *parts[:-1]]]
        few = len(parts) <= _MOST_PARTS_TO_PERMUTE
        parts = chooser.choose(list(map(list, itertools.permutations(parts))) if few else rotated)
        across = shape[1 - axis]
        if is_legacy:
            ends = np.cumsum([0, *(part.size // across for part in parts)]).tolist()
            for part, first, last in zip(parts, ends, ends[1:]):
                source = Slice(Whole(whole.id, whole.name, shape), axis, first, last)
                yield Link(part.id, part.name, source, guessed=True)
        else:
            shaped = [-1, across] if axis == 0 else [across, -1]
            joined = Join([Whole(part.id, part.name, shaped) for part in parts], axis)
            yield Link(whole.id, whole.name, joined, guessed=True)


def _parts(whole: Variable, others: list[Variable]) -> tuple[list[int], int, list[Variable]] | None:
    """`whole` as a matrix, an axis, and the neighbouring variables that fill it along that axis."""
    sides = whole.sides
    shape = [whole.size // sides[-1], sides[-1]] if len(sides) > 1 else [whole.size, 1]
    for axis in (0, 1):
        across = shape[1 - axis]
        fitting = [v for v in sorted(others, key=lambda v: int(v.id)) if _fits(v, axis, across)]
        for first in range(len(fitting)):
            sizes = list(itertools.accumulate(part.size for part in fitting[first:]))
            if whole.size in sizes[1:]:
                return shape, axis, fitting[first : first + sizes.index(whole.size) + 1]
    return None


def _fits(part: Variable, axis: int, across: int) -> bool:
    sides = part.sides or [1]
    if across == 1:
        return len(sides) == 1
    return (
        sides[-1] == across if axis == 0 else part.size == across * (sides[-1] if sides[1:] else 1)
    )


def from_positions(new: Variable, old: list[Variable], positions: np.ndarray) -> Link:
    """The link that takes these positions from the legacy vectors `old`, laid end to end."""
    ends = np.cumsum([variable.size for variable in old])
    parts: list[Transform] = []
    for index, group in itertools.groupby(positions, lambda p: np.searchsorted(ends, p, "right")):
        variable = old[index]
        order = [int(position - ends[index] + variable.size) for position in group]
        whole = Whole(variable.id, variable.name, [variable.size])
        if len(order) < variable.size:
            parts += [Slice(whole, 0, position, position + 1) for position in order]
        else:
            parts.append(whole if order == sorted(order) else Reorder(whole, 0, order, "features"))
    return Link(new.id, new.name, parts[0] if len(parts) == 1 else Join(parts))
