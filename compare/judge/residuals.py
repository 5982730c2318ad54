"""Holds the residuals of updates against their tolerances, which tolerances.py explains.

Arrays are [update, value], with the values of all variables side by side.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable, NamedTuple

import numpy as np

from ..trace.arrays import sample
from ..trace.jobs import DRIFT, Doubt, Segment
from . import tolerances as t

_CHUNK = 65_536  # values at a time, so that the temporaries stay in the processor's cache
_PLENTY = 1000  # values

# For a variable under an adaptive optimizer and some of its values: the root of their mean squared
# gradient plus epsilon, the largest such root in the variable, and the largest in the model.
Scales = Callable[[int, np.ndarray], "tuple[np.ndarray, float, float] | None"]


class Steps(NamedTuple):
    before: np.ndarray  # legacy
    after: np.ndarray  # legacy
    eager: np.ndarray  # after, less any gap that it had before


class Outside(NamedTuple):
    """The values of one variable that one update left outside their tolerance."""

    row: int
    segment: int
    columns: np.ndarray  # within the variable
    tolerances: np.ndarray
    stride: int = 1  # only one value in so many was looked at


class Measure(NamedTuple):
    steps: Steps
    largest: np.ndarray  # [update, variable]: the largest legacy step
    noise: np.ndarray  # [update, variable]
    outside: list[Outside]
    exact: bool  # there is no residual at all


@dataclass
class History:
    """What a variable's tolerance and drift remember of earlier updates."""

    recent: float = 0.0
    sums: np.ndarray = field(default_factory=lambda: np.zeros((4, 0)))  # see Ledger.enter


class Ledger:
    """Measures updates of one set of variables, and keeps what the next ones depend on."""

    def __init__(
        self,
        segments: list[Segment],
        histories: list[History],
        epsilon: float,
        model_step: float = 0.0,
        offset: float = 0.0,
    ) -> None:
        """`offset` is the largest constant that the rewrite adds to a value, and rounds with it."""
        self.segments, self.model_step, self.moved = segments, model_step, False
        self._histories = histories
        self._value = t.VALUE * epsilon
        self._step = self._value + t.STEP * t.EPS32
        self._floor = self._value * offset
        self._firsts = np.array([segment.first for segment in segments])
        self._trained = np.array([segment.trained for segment in segments])
        self._recent = np.array([history.recent for history in histories])
        picked = [sample(segment.size, t.DRIFT_VALUES) for segment in segments]
        self._picked = np.concatenate([s.first + each for s, each in zip(segments, picked)])
        self._owners = np.repeat(np.arange(len(segments)), list(map(len, picked)))
        self._sums = np.hstack(
            [h.sums if h.sums.size else np.zeros((4, len(p))) for h, p in zip(histories, picked)]
        )

    def save(self) -> None:
        """Leaves its memory in the histories, for a ledger of other variables to take up."""
        for index, history in enumerate(self._histories):
            history.recent, history.sums = self._recent[index], self._sums[:, self._owners == index]

    def measure(self, steps: Steps, scales: Scales | None = None) -> Measure:
        """Changes nothing, so that an update can be tried against several legacy states."""
        excess, largest, exact = self._excess(steps)
        recent = _fading_max(largest, self._recent)
        noise = (t.GRADIENT * t.EPS32 + self._value) * recent + t.MODEL * t.EPS32 * self._model(
            largest
        )
        noise += self._floor
        measure = Measure(steps, largest, noise, [], exact)
        worst = noise if exact else np.maximum.reduceat(excess, self._firsts, axis=1)
        for row, index in zip(*np.nonzero(~(worst <= noise) & (not exact))):
            over = excess[row, self.segments[index].span]
            # Where a sample of a large variable has plenty outside, the rest can add nothing.
            for stride in dict.fromkeys([len(over) // _CHUNK | 1, 1]):
                columns = stride * np.flatnonzero(~(over[::stride] <= noise[row, index]))
                columns = np.union1d(columns, over.argmax()) if stride > 1 else columns
                allowed = self._allowed(measure, recent, row, index, columns, scales)
                still = ~(over[columns] <= allowed)
                if still.sum() > _PLENTY:
                    break
            if still.any():
                at = self._firsts[index] + columns[still]
                tolerances = self._own(steps.before[row, at], steps.after[row, at]) + allowed[still]
                measure.outside.append(Outside(row, index, columns[still], tolerances, stride))
        return measure

    def _allowed(
        self,
        measure: Measure,
        recent: np.ndarray,
        row: int,
        index: int,
        columns: np.ndarray,
        scales: Scales | None,
    ) -> np.ndarray:
        """The variable's noise at these values, scaled up as an adaptive optimizer would."""
        allowed = np.full(len(columns), measure.noise[row, index])
        scale = scales(index, columns) if scales else None
        if not scale:
            return allowed
        model = self._model(measure.largest)[row, 0]
        size = t.GRADIENT * recent[row, index] * scale[1] + t.MODEL * model * scale[2]
        scaled = t.EPS32 * size / scale[0]
        return np.maximum(allowed, scaled * (1 + t.ALL_NOISE * scaled / (model or 1)))

    def is_surely_within(self, before: np.ndarray, after: np.ndarray, eager: np.ndarray) -> bool:
        """A quick test of one row, against less than its whole tolerance."""
        with np.errstate(all="ignore"):
            excess = np.abs(eager - after) - self._own(before, after)
        return bool(excess.max() <= t.MODEL * t.EPS32 * self.model_step)

    def enter(self, measure: Measure, first: int) -> tuple[np.ndarray, Doubt | None]:
        """Takes updates into account. `first` is the number of the first.

        Returns each one's worst sampled residual and its tolerance, and any drift.
        """
        before, after, eager = (each[:, self._picked].astype(float) for each in measure.steps)
        residuals, step = eager - after, np.abs(after - before)
        wandering = self._value * np.abs(after) + measure.noise[:, self._owners]
        steady = self._step * step
        allowed = wandering + steady + np.finfo(float).tiny
        ratios = np.abs(residuals) / allowed
        self.moved = self.moved or bool(
            (step > t.MOVEMENT * allowed)[:, self._trained[self._owners]].any()
        )
        self.model_step = float(self._model(measure.largest)[-1, 0])
        self._recent = _fading_max(measure.largest, self._recent)[-1]

        # What is outside is dealt with as a doubt, or was amplified. Either would swamp the sum.
        inside = ratios <= 1
        residuals, ratios = np.where(inside, residuals, 0), np.where(inside, ratios, 0)
        terms = np.stack([residuals, residuals * residuals, wandering * wandering, steady], axis=1)
        sums = self._sums + (np.cumsum(terms, axis=0) if len(terms) > 1 else terms)
        self._sums = sums[-1]
        rows = np.arange(len(ratios))
        worst = np.where(ratios.any(axis=1), ratios.argmax(axis=1), allowed.argmax(axis=1))
        nearest = np.stack([np.abs(residuals[rows, worst]), allowed[rows, worst]], axis=1)
        return nearest, None if measure.exact else self._drift(sums, first)

    def gaps(self, update: int, legacy: np.ndarray, eager: np.ndarray) -> list[Doubt]:
        """How far apart two free runs have ended, at the sampled values of each variable."""
        gaps = (eager[self._picked] - legacy[self._picked]).astype(float)
        allowed = _drift_tolerance(self._sums) + self._value * np.abs(legacy[self._picked])
        return [
            self._doubt(update, index, gaps, allowed, self._recent[index])
            for index in range(len(self.segments))
        ]

    def _drift(self, sums: np.ndarray, first: int) -> Doubt | None:
        allowed = _drift_tolerance(sums)
        beyond = np.abs(sums[:, 0]) > allowed
        for row in np.flatnonzero(beyond.any(axis=1)):
            counts = np.bincount(self._owners[beyond[row]], minlength=len(self.segments))
            for index in np.flatnonzero(counts):
                size = self.segments[index].size
                if size <= t.SMALL_MODEL or counts[index] > t.DRIFT_SHARE * min(
                    size, t.DRIFT_VALUES
                ):
                    return self._doubt(first + int(row), int(index), sums[row, 0], allowed[row])
        return None

    def _doubt(
        self, update: int, index: int, sums: np.ndarray, allowed: np.ndarray, step: float = 0.0
    ) -> Doubt:
        mine, segment = self._owners == index, self.segments[index]
        columns = self._picked[mine] - segment.first
        figures = columns, sums[mine], allowed[mine], float(step)
        return Doubt(update, DRIFT, str(index), segment.name, *figures, trained=segment.trained)

    def _own(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self._value * np.abs(after) + self._step * np.abs(after - before)

    def _model(self, largest: np.ndarray) -> np.ndarray:
        steps = (largest * self._trained).max(axis=1, keepdims=True)
        return np.maximum.accumulate(np.maximum(steps, self.model_step))

    def _excess(self, steps: Steps) -> tuple[np.ndarray, np.ndarray, bool]:
        """Each residual less the part of its tolerance that is its own, and the largest steps."""
        before, after, eager = steps
        excess = np.empty_like(after)
        largest = np.zeros((len(after), len(self.segments)))
        exact = True
        for first in range(0, after.shape[1], _CHUNK):
            chunk = slice(first, first + _CHUNK)
            step = np.abs(after[:, chunk] - before[:, chunk])
            inner = slice(*np.searchsorted(self._firsts, [first + 1, chunk.stop]) - [1, 0])
            bounds = np.maximum(self._firsts[inner] - first, 0)
            largest[:, inner] = np.maximum(largest[:, inner], np.maximum.reduceat(step, bounds, 1))
            over = np.subtract(eager[:, chunk], after[:, chunk], out=excess[:, chunk])
            if over.any():
                exact = False
                np.abs(over, out=over)
                step *= self._step
                over -= step
                np.abs(after[:, chunk], out=step)
                step *= self._value
                over -= step
        return excess, largest, exact


def _drift_tolerance(sums: np.ndarray) -> np.ndarray:
    """Rounding adds up like a random walk. Only that of the rate can do so steadily."""
    return t.DRIFT_SPREADS * np.sqrt(sums[..., 1, :]) + np.sqrt(sums[..., 2, :]) + sums[..., 3, :]


def _fading_max(values: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Down each column, the largest value so far, each discounted by STEP_MEMORY per row."""
    if len(values) == 1:
        return np.maximum(values, t.STEP_MEMORY * earlier)
    fade = np.arange(len(values) + 1)[:, None] * np.log(t.STEP_MEMORY)
    logs = np.log(np.maximum(np.vstack([earlier, values]), np.finfo(float).tiny))
    return np.exp(np.maximum.accumulate(logs - fade) + fade)[1:]


def doubt(measure: Measure, outside: Outside, segment: Segment, **fields: object) -> Doubt:
    """The worst of the values that are outside, and an even sample of the rest."""
    before, after, eager = (each[outside.row, segment.span] for each in measure.steps)
    residuals = eager[outside.columns].astype(float) - after[outside.columns]
    ratios = np.nan_to_num(
        np.abs(residuals) / (outside.tolerances + np.finfo(float).tiny), nan=np.inf
    )
    even = np.linspace(0, len(residuals) - 1, min(len(residuals), t.DOUBT_VALUES)).astype(int)
    kept = np.array(list(dict.fromkeys([int(ratios.argmax()), *even.tolist()])))
    seen = slice(None, None, outside.stride)
    moved = int(np.count_nonzero((after[seen] != before[seen]) | (eager[seen] != before[seen])))
    return Doubt(
        name=segment.name,
        columns=outside.columns[kept],
        residuals=residuals[kept],
        tolerances=outside.tolerances[kept],
        legacy=float(after[outside.columns[kept[0]]]),
        share=len(residuals) / max(moved, 1),
        trained=segment.trained,
        **fields,  # type: ignore[arg-type]
    )
