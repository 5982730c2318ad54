"""Compares two forward passes, value by value."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...judge import tolerances as t
from .messages import Forward


class Gap(NamedTuple):
    """The largest difference between two outputs."""

    observed: float
    allowed: float
    values: int  # that were compared

    @property
    def is_rounding(self) -> bool:
        return self.observed <= self.allowed

    @property
    def ratio(self) -> float:
        return self.observed / self.allowed if self.allowed else float(self.observed > 0) * np.inf


def gap(old: Forward, new: Forward) -> Gap | None:
    """The worst gap among the outputs that account for the model. None if none can be compared."""
    dtypes = [variable.dtype for side in (old, new) for variable in side.variables]
    rounding = t.OUTPUT * max(t.EPS32, *(t.EPSILON[dtype] for dtype in dtypes))
    widths = [sorted(_row_size(head) for head in s.outputs[: s.heads]) for s in (old, new)]
    # Where the last layers are arranged differently, what follows from them has to agree.
    olds, news = (list(_candidates(side, widths[0] != widths[1])) for side in (old, new))
    pairs = [
        (found, ours, theirs)
        for (a, ours), (b, theirs) in itertools.product(olds, news)
        for found in _gaps(a, b, rounding)
    ]
    covered = [0, 0]
    for found, ours, theirs in sorted(pairs, key=lambda pair: pair[0].ratio):
        covered = [covered[0] | ours, covered[1] | theirs]
        if covered[0] == 2**old.heads - 1 or covered[1] == 2**new.heads - 1:
            return found
    return None


def have_the_same_batch(old: Forward, new: Forward) -> bool:
    return bool(_rows(old)) and _rows(old) == _rows(new)


def share_an_input(old: Forward, new: Forward) -> bool:
    """Whether some example is in both batches. A constant, like a zero state, says nothing."""
    return not set(_rows(old)).isdisjoint(_rows(new))


def _candidates(side: Forward, later_too: bool) -> Iterator[tuple[np.ndarray, int]]:
    for index, (output, covers) in enumerate(zip(side.outputs, side.covers)):
        if index < side.heads or (later_too and output.size > 1 and np.ptp(output) > 0):
            yield output, covers


def _gaps(old: np.ndarray, new: np.ndarray, rounding: float) -> Iterator[Gap]:
    """Of two batches of different sizes, the rows that both have. Time may come first in either."""
    if old.size != new.size and _row_size(old) != _row_size(new):
        return
    size = min(old.size, new.size)
    for layout in [
        new,
        *[new.swapaxes(0, 1) for _ in range(new.ndim > 1 and old.size == new.size)],
    ]:
        ours, theirs = (each.ravel()[:size].astype(float) for each in (old, layout))
        observed = np.nan_to_num(np.abs(ours - theirs), nan=np.inf).max(initial=0)
        allowed = rounding * np.abs(ours[np.isfinite(ours)]).max(initial=0)
        yield Gap(float(observed), float(allowed), size)


def _row_size(output: np.ndarray) -> int:
    return output.shape[-1] if output.ndim > 1 else 1


def _rows(side: Forward) -> list[bytes]:
    batches = [each.astype(np.float32) for each in side.inputs if each.ndim and each.size]
    return [row.tobytes() for batch in batches if np.ptp(batch) > 0 for row in batch]
