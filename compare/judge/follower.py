"""One pass: listens to the rewrite, answers it from the legacy trace, and keeps the ledger."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..agent.messages import End, Guide, Job, Ready, Reset, Start, Updates, Weight
from .alignment import Alignment
from .ledger import VALUE_ROUNDINGS, Ledger
from .legacy import Legacy, Side
from .starts import Choices, Jitter, Starter

SMALL_MODEL = 100  # values; a larger one has no coefficients listed
_GRACE_UPDATES, _GRACE_SECONDS, _LONGEST_GRACE_SECONDS = 300, 1.0, 8.0
_DIVERGED = 1e15  # squares overflow float32 soon after, at a moment that depends on the formula


class Enough(Exception):
    """The rest of the rewrite's run would not change the verdict."""


@dataclass
class Moment:
    """One update that was looked into, in aligned order."""

    update: int
    alignment: Alignment
    weights: np.ndarray  # the legacy values before it
    legacy_step: np.ndarray
    eager_step: np.ndarray


class Follower:
    def __init__(
        self,
        legacy: Legacy,
        job: Job,
        choices: Choices,
        impatient: bool = False,
        progress: Callable[[int], None] = lambda count: None,
    ) -> None:
        self.legacy, self.eager, self.job = legacy, Side(), job
        self.ledger = Ledger()
        self.alignments: dict[int, Alignment] = {}  # by their first update
        self.moments: dict[int, Moment] = {}
        self.samples: list[tuple[int, np.ndarray, np.ndarray]] = []
        self.out_of_step = False  # one side's run ended before the other's
        self.not_finite: set[str] = set()  # the sides on which the next update is NaN or infinite
        self._jitter = Jitter(job.jitter)
        self.starter = Starter(legacy, choices, self._jitter)
        self._impatient, self._progress = impatient, progress
        self._followed: list[Weight] = []
        self._row = np.empty(0)
        self._parted_at: float | None = None

    @property
    def comparing(self) -> bool:
        return not (self.out_of_step or self.not_finite)

    @property
    def alignment(self) -> Alignment:
        return next(reversed(self.alignments.values()))

    @property
    def is_aligned(self) -> bool:
        """Whether the rewrite's latest rows are those that `alignment` describes."""
        return self._followed is self.alignment.followed

    def run_start(self, update: int) -> int:
        """The first update since the variables in training last changed."""
        return max((first for first in self.alignments if first <= update), default=1)

    def listen(self, message: Any) -> Any:
        self.eager.note(message, legacy=False)
        match message:
            case Ready():
                return self.starter.give(message) if self.comparing else {}
            case Start():
                return self._start(message)
            case Updates():
                self._compare(message)
                self._progress(self.eager.count)
                if self._has_seen_enough():
                    raise Enough
            case Guide():
                return self._guide()
            case Reset():
                return self._is_new_run(message)
            case End(stopped=False, error=None) if self.comparing:
                self.out_of_step = self.legacy.enter() or len(self.legacy.peek()) > 0
        return None

    def count_legacy(self) -> None:
        """Reads the rest of the legacy trace, though only for a moment if the verdict is in."""
        hurry = self.eager.end is None or self.eager.end.error
        deadline = time.monotonic() + (2 * _GRACE_SECONDS if hurry else np.inf)
        while self.legacy.skip() and time.monotonic() < deadline:
            pass

    def _start(self, start: Start) -> list[str]:
        gap = self._gap(self.alignment) if self.alignments else 0.0
        ends = np.cumsum([weight.size for weight in self._followed], dtype=int)
        # This may come in the middle of an update, so the last row is the better word.
        known = dict(zip([weight.id for weight in self._followed], np.split(self._row, ends)))
        if self.comparing:
            self.legacy.enter()
            self.out_of_step = not len(self.legacy.peek())
        self._followed = [weight for weight in start.weights if weight.trained and weight.used]
        if self.comparing:
            self._followed = self.starter.settle(start)
            values = {**start.values, **known}
            self._row = np.concatenate([values[w.id].ravel() for w in self._followed])
            self._align(np.inf if self.job.lockstep else gap)
        ids = [weight.id for weight in self._followed]
        self.eager.begin(start, ids)
        return ids

    def _align(self, earlier_gap: float = np.inf) -> None:
        """Other variables train from here. They have to go on from where the legacy ones are."""
        assert self.legacy.layout
        alignment = Alignment(self.legacy.layout, self._followed, self.starter.pairs)
        if self.ledger.count:
            rounding = VALUE_ROUNDINGS * alignment.epsilon * np.abs(self.legacy.row).max()
            jumped = self._gap(alignment) > earlier_gap + rounding
            self.out_of_step = jumped or not alignment.paired.any()
        if not self.out_of_step:
            self.alignments[self.ledger.count + 1] = alignment
            self.ledger.restart(alignment)
            if not self.ledger.count:
                self._sample(0, self.legacy.row, self._row)

    def _gap(self, alignment: Alignment) -> float:
        if not self.comparing or alignment.layout is not self.legacy.layout:
            return 0.0
        gaps = alignment.legacy(self.legacy.row) - alignment.eager(self._row)
        return float(np.abs(gaps[alignment.paired]).max(initial=0))

    def _next_rows(self) -> np.ndarray:
        if self.comparing and self.legacy.enter():
            self._align()
        return self.legacy.peek() if self.comparing else np.empty((0, 0))

    def _compare(self, updates: Updates) -> None:
        done = 0
        while done < len(updates.after) and self.comparing:
            if not len(self._next_rows()):
                self.out_of_step = True
                return
            previous = self.legacy.row
            old = self.legacy.take(len(updates.after) - done)
            rows = slice(done, done + len(old))
            new = updates.after[rows]
            before = (
                _rows_before(self._row, new) if updates.before is None else updates.before[rows]
            )
            with np.errstate(all="ignore"):
                self._account(_rows_before(previous, old), old, before, new)
            self._row, done = new[-1], rows.stop

    def _account(
        self, old_before: np.ndarray, old: np.ndarray, new_before: np.ndarray, new: np.ndarray
    ) -> None:
        alignment, first = self.alignment, self.ledger.count + 1
        old_step, new_step = alignment.legacy(old - old_before), alignment.eager(new - new_before)
        finite = {"legacy": np.isfinite(old_step).all(1), "eager": np.isfinite(new_step).all(1)}
        good = int(np.argmin(np.append(finite["legacy"] & finite["eager"], False)))
        if good < len(old):
            diverged = np.abs(old_before[good]).max() > _DIVERGED
            self.not_finite = {side for side in finite if diverged or not finite[side][good]}
        for update in self.job.evidence:
            if 0 <= (row := update - first) < min(good + 1, len(old)):
                weights = alignment.legacy(old_before[row])
                self.moments[update] = Moment(
                    update, alignment, weights, old_step[row], new_step[row]
                )
        if good:
            self.ledger.add(alignment.legacy(old[:good]), old_step[:good], new_step[:good])
        if alignment.layout.numbers.keys() == self.alignments[1].layout.numbers.keys():
            while first <= (update := _after(self.samples[-1][0])) <= self.ledger.count:
                self._sample(update, old[update - first], new[update - first])

    def _sample(self, update: int, old: np.ndarray, new: np.ndarray) -> None:
        """Keeps a thinning sample of the first values' paths, for the report."""
        kept = slice(min(SMALL_MODEL, self.alignment.legacy_width))
        self.samples.append((update, old[kept].copy(), self.alignment.eager(new)[kept].copy()))

    def _guide(self) -> np.ndarray:
        rows = self._next_rows()
        if not len(rows):
            return rows
        alignment = self.alignment
        return alignment.for_eager(self._jitter(alignment.layout, rows, rows, alignment.epsilon))

    def _is_new_run(self, reset: Reset) -> bool:
        """It is if the legacy update ended nearer to the values before the assignments."""
        rows = self._next_rows()
        if not len(rows):
            return True
        wanted = self.alignment.for_eager(rows[:1])[0]
        return bool(np.nansum(abs(reset.before - wanted)) < np.nansum(abs(reset.after - wanted)))

    def _has_seen_enough(self) -> bool:
        """A plain difference needs no more, but a short run may as well finish."""
        failed = self.legacy.end is not None and self.legacy.end.error and not self.comparing
        if failed or (not self.comparing and (self.job.lockstep or self.job.evidence)):
            return True
        parted = self.ledger.gross_at or (self.not_finite and self.ledger.count + 1)
        if not (parted and self._impatient):
            return False
        self._parted_at = self._parted_at or time.monotonic()
        waited = time.monotonic() - self._parted_at
        past = self.eager.count - parted > _GRACE_UPDATES
        return waited > (_GRACE_SECONDS if past else _LONGEST_GRACE_SECONDS)


def _rows_before(first: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.vstack([first, rows[:-1]])


def _after(update: int) -> int:
    return update + 1 + update // 100
