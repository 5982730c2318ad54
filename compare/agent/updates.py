"""Compares each update of the rewrite with the legacy one, and in lockstep puts legacy values back.

Between two forward passes a side may go through several states: the step, then a clip or a restore.
The step of either side has to be one of the other's states, and the last states have to agree.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Callable, NamedTuple

import numpy as np

from ..judge import tolerances as t
from ..judge.residuals import History, Ledger, Measure, Steps, doubt
from ..trace.jobs import ASSIGNMENT, EVALUATION, UPDATE, Doubt, Job
from .layout import Layout
from .pairer import jitter

_BLOCK_VALUES = 100_000  # small updates are measured together
_BLOCK_UPDATES = 250
_MOST_STATES = 6  # of one update. A program that assigns more often keeps its first and its last.
_QUICK_VALUES = 20_000  # in a smaller model, calling NumPy costs more than its arithmetic


class Judged(NamedTuple):
    """Updates whose residuals are known."""

    first: int
    doubts: list[Doubt]
    nearest: np.ndarray  # [update, 2]: the worst residual within tolerance, and that tolerance
    drift: Doubt | None
    not_finite: list[str]  # the sides, at the update after these
    steps: Steps
    held: np.ndarray  # the rewrite's own rows


class Updates:
    def __init__(
        self,
        job: Job,
        lockstep: bool,
        report: Callable[[Judged], None],
        layout: Layout,
        before: np.ndarray,
    ) -> None:
        self.lockstep = lockstep
        self.measured: dict[str, np.ndarray] = {}
        self._job, self._report = job, report
        self._moved = False
        self._wanted: dict[int, list[Doubt]] = defaultdict(list)
        for each in job.doubts:
            self._wanted[each.update].append(each)
        self._histories: dict[str, History] = defaultdict(History)
        self._legacy: list[np.ndarray] = []
        self._held = np.empty(0)  # the rewrite's last state, as it was read
        self._can_wait = False  # the update can be measured later, along with others
        self._block: list[tuple[np.ndarray, np.ndarray]] = []
        self._block_from: tuple[int, np.ndarray, np.ndarray] | None = None
        self._seen: list[np.ndarray] = []  # the rewrite's states, each less the gap before it
        self._begin(layout, before, layout.read(baseline=True) - before, model_step=0.0)

    def lay_out(self, layout: Layout, before: np.ndarray) -> None:
        """Other variables are compared from here on. `before` is their legacy row."""
        self.flush()
        self.ledger.save()
        self._moved = self.has_moved
        gap = layout.read(baseline=True) - before
        earlier = self.layout.split(self.before * 0 if self._gap is None else self._gap)
        for key, part in layout.split(gap).items():
            if key in earlier and layout.links.get(key) == self.layout.links.get(key):
                part[:] = earlier[key]
        seen = [{**layout.split(before), **self.layout.split(row)} for row in self._seen]
        self._begin(layout, before, gap, self.ledger.model_step)
        self._seen = [np.concatenate([row[key] for key in layout.keys]) for row in seen]

    def _begin(
        self, layout: Layout, before: np.ndarray, gap: np.ndarray, model_step: float
    ) -> None:
        histories = [self._histories[key] for key in layout.keys]
        self.ledger = Ledger(layout.segments, histories, layout.epsilon, model_step, layout.offset)
        self.layout = layout
        self.before = before  # the legacy row before this update
        self._gap = gap if gap.any() else None  # the rewrite's row less that
        self._only: Measure | None = None  # already made, of an update with one state a side

    @property
    def has_moved(self) -> bool:
        return self._moved or self.ledger.moved

    def state(self, update: int, legacy: list[np.ndarray]) -> None:
        """The rewrite has written variables. `legacy` are all the original's states."""
        self._legacy, self._held, self._only = legacy, self.layout.read(), None
        self._seen.append(
            self._held if self._gap is None or not self.lockstep else self._held - self._gap
        )
        if len(self._seen) > _MOST_STATES:
            del self._seen[-2]
        self._can_wait = len(legacy) == len(self._seen) == 1 and update not in self._job.evidence
        if not self.lockstep:
            return
        is_small = self.layout.size < _QUICK_VALUES and self._gap is None and not self._job.doubts
        self._can_wait &= is_small and self.ledger.is_surely_within(
            self.before, legacy[0], self._held
        )
        if self._can_wait:
            return self._put_back(
                update, legacy[0], skip=self._held.tobytes() == legacy[0].tobytes()
            )
        self.flush()
        waiting = np.ones(len(self.layout.segments), bool)
        for row in reversed(legacy):
            measure = self._measure(row, self._seen[-1])
            equal = waiting.copy()
            equal[[outside.segment for outside in measure.outside]] = False
            self._only = measure if len(legacy) == len(self._seen) == 1 else None
            if equal.all():
                self._put_back(update, row, skip=measure.exact and self._gap is None)
                return
            if equal.any():
                self._put_back(update, row, equal)
                waiting &= ~equal

    def close(self, update: int, skip: np.ndarray | None = None) -> list[Steps]:
        """The next forward pass begins. `skip` marks the segments whose last states may differ."""
        legacy, seen, self._seen = self._legacy, self._seen, []
        if self._can_wait:
            self._block_from = self._block_from or (
                update,
                self.before,
                self.before if self._gap is None else self.before + self._gap,
            )
            self._block.append((legacy[0], seen[0]))
            self.before = legacy[0]
            if len(self._block) >= min(_BLOCK_VALUES // len(seen[0]), _BLOCK_UPDATES):
                self.flush()
            return []
        self.flush()
        for wanted in self._wanted.get(update, ()):
            self._measure_again(wanted, legacy, seen)
        measures = [self._only] if self._only else self._measure_states(legacy, seen, skip)
        for stage, measure in zip([UPDATE, ASSIGNMENT], measures):
            self._enter(update, stage, measure, self._held[None])
        if not self.lockstep:
            self._gap = self._held - legacy[-1]
        elif not self._only or self._only.outside:
            self._put_back(update, legacy[-1], None if skip is None or not skip.any() else ~skip)
        self.before, self._only = legacy[-1], None
        return [measure.steps for measure in measures]

    def flush(self) -> None:
        if self._block_from:
            first, *starts = self._block_from
            old, new = (np.stack([start, *rows]) for start, rows in zip(starts, zip(*self._block)))
            self._block, self._block_from = [], None
            self._gap = self._gap if self.lockstep else new[-1] - old[-1]
            with np.errstate(all="ignore"):
                steps = Steps(
                    old[:-1], old[1:], new[1:] - (0 if self.lockstep else new[:-1] - old[:-1])
                )
                self._enter(first, UPDATE, self.ledger.measure(steps), new[1:])

    def gaps(self, update: int) -> list[Doubt]:
        self.flush()
        if self.lockstep:
            return []
        gaps = self.ledger.gaps(
            update, self.before, self.before + (0 if self._gap is None else self._gap)
        )
        return [_named(each, self.layout) for each in gaps]

    def _measure_again(
        self, doubt: Doubt, legacy: list[np.ndarray], seen: list[np.ndarray]
    ) -> None:
        """Between the states that change it least, or a tie among them would pass for noise."""
        if doubt.stage != EVALUATION and doubt.subject in self.layout.keys:
            at = self.layout.segments[self.layout.keys.index(doubt.subject)].first + doubt.columns
            found = [new[at].astype(float) - old[at] for old in legacy for new in seen]
            self.measured[doubt.key] = min(found, key=lambda e: np.abs(e - doubt.residuals).max())

    def _measure(self, legacy: np.ndarray, eager: np.ndarray) -> Measure:
        with np.errstate(all="ignore"):
            steps = Steps(self.before[None], legacy[None], eager[None])
            measure = self.ledger.measure(steps, self.layout.scales)
        self.layout.forget_scales()
        return measure

    def _measure_states(
        self, legacy: list[np.ndarray], seen: list[np.ndarray], skip: np.ndarray | None
    ) -> list[Measure]:
        """For each variable the best account of the step, and then the last states."""
        last = seen[-1]
        if not self.lockstep and self._gap is not None:
            seen = [row - self._gap for row in seen]
            # An assignment may carry the gap along, as a clip does, or replace it.
            last = np.where(
                np.abs(last - legacy[-1]) < np.abs(seen[-1] - legacy[-1]), last, seen[-1]
            )
        if len(legacy) == len(seen) == 1:
            return [self._measure(legacy[0], seen[0])]
        stepped, found, last = np.array(legacy[0]), np.array(seen[0]), np.array(last)
        for index, segment in enumerate(self.layout.segments):
            span = segment.span
            changed = [row for row in seen if not np.array_equal(row[span], self.before[span])]
            first = (changed or seen)[0]
            pairs = [(legacy[0], row) for row in seen] + [(row, first) for row in legacy[1:]]
            gaps = [
                np.nan_to_num(np.abs(new[span] - old[span]).max(), nan=np.inf) for old, new in pairs
            ]
            old, new = pairs[int(np.argmin(gaps))]
            stepped[span], found[span] = old[span], new[span]
            is_same_pair = old is legacy[-1] and new is seen[-1]
            if is_same_pair or (skip is not None and skip[index]):
                last[span] = legacy[-1][span]
        return [self._measure(stepped, found), self._measure(legacy[-1], last)]

    def _put_back(
        self, update: int, row: np.ndarray, segments: np.ndarray | None = None, skip: bool = False
    ) -> None:
        gap = None
        if self._job.jitter:
            sizes = np.abs(row) + np.abs(row - self.before)
            moved = (row + jitter(self._job.jitter, sizes, self.layout.epsilon, update)).astype(
                row.dtype
            )
            gap, row = moved - row, moved
        if not skip or gap is not None:
            self.layout.load(row, segments)
        if segments is not None and (gap is not None or self._gap is not None):
            gap = np.where(
                self.layout.spread(segments),
                0 if gap is None else gap,
                0 if self._gap is None else self._gap,
            )
        self._gap = gap

    def _enter(self, first: int, stage: str, measure: Measure, held: np.ndarray) -> None:
        not_finite: list[str] = []
        steps = measure.steps
        if measure.outside:
            finite = [np.isfinite(rows).all(axis=1) for rows in (steps.after, steps.eager)]
            good = int(np.argmin(np.append(finite[0] & finite[1], False)))
            if good < len(steps.after):
                diverged = np.abs(steps.before[good]).max() > t.DIVERGED
                not_finite = [
                    s for s, ok in zip(["legacy", "eager"], finite) if diverged or not ok[good]
                ]
                steps = Steps(*(rows[:good] for rows in steps))
                if not good:
                    return self._report(
                        Judged(first, [], np.empty((0, 2)), None, not_finite, steps, held)
                    )
                measure = self.ledger.measure(steps)
        doubts = [
            doubt(
                measure,
                each,
                self.layout.segments[each.segment],
                update=first + int(each.row),
                stage=stage,
                subject=self.layout.keys[each.segment],
            )
            for each in measure.outside
        ]
        with np.errstate(all="ignore"):
            nearest, drift = self.ledger.enter(measure, first)
        drift = drift and _named(drift, self.layout)
        self._report(
            Judged(
                first,
                doubts,
                nearest[: len(nearest) * (stage == UPDATE)],
                drift,
                not_finite,
                steps,
                held,
            )
        )


def _named(found: Doubt, layout: Layout) -> Doubt:
    return replace(found, subject=layout.keys[int(found.subject)])
