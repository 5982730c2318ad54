"""Sends a program's events as a trace."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Callable

import numpy as np

from ..trace.arrays import plain, sample
from ..trace.events import (
    Assignment,
    Declaration,
    End,
    Evaluation,
    Event,
    Events,
    Evidence,
    Happening,
    SharedUpdates,
    Training,
    Updates,
)
from ..trace.ring import Ring, Slot
from .tracked import Tracked

if TYPE_CHECKING:
    from .tracker import Tracker

_BLOCK_VALUES = 1_000_000  # small updates travel together, up to this many values
_BLOCK_ROWS = 2000
_SHARED_VALUES = 20_000  # a smaller trace is sent whole, so that it can be kept for the next pass
_BLOCK_EVENTS = 2000
_BLOCK_SECONDS = 0.05  # or for this long, so that the rewrite is not kept waiting


class Writer:
    def __init__(self, send: Callable[[Event], None], ring: Ring | None = None) -> None:
        self._send, self._ring = send, ring
        self._events: list[Happening] = []
        self._changing: list[Tracked] = []
        self._declared: set[str] = set()
        self._revision = -1
        self._block: np.ndarray | None = None
        self._block_ids: list[str] = []
        self._slot: Slot | None = None
        self._rows = 0  # of the block that are filled
        self._awaits_update = False
        self._sent_at = 0.0

    def started(self, variable: Tracked, in_forward_pass: bool) -> None:
        pass

    def prepare(self, tracker: Tracker, late: bool) -> None:
        self.introduce(tracker)

    def introduce(self, tracker: Tracker) -> None:
        news, tracker.news = tracker.news, {}
        values = {v: v.read() for v, is_new in news.items() if is_new and not v.auxiliary}
        known = [v for v in news if not v.auxiliary and values.get(v, 0) is not None]
        known += [v for v in news if v.auxiliary and v.id in self._declared]
        self._declared.update(variable.id for variable in known)
        self._events.append(
            Declaration(
                tracker.count,
                [variable.describe() for variable in known],
                {v.id: np.array(plain(values[v])) for v in known if v in values},
                [variable.id for variable in tracker.used if not variable.auxiliary],
            )
        )

    def begin(self, tracker: Tracker, training: Training | None) -> None:
        self._awaits_update = True
        self._events += [training] if training else []

    def state(self, tracker: Tracker) -> None:
        if tracker.revision != self._revision:
            self._flush()
            self._revision = tracker.revision
            self._changing = sorted(tracker.changing, key=lambda variable: int(variable.id))
        parts = [variable.read().ravel() for variable in self._changing]  # type: ignore[union-attr]
        if not self._awaits_update:
            row = np.concatenate([plain(part) for part in parts])
            self._events.append(
                Assignment(tracker.count, self._ids(), row, dict(tracker.assigned_at))
            )
            return self._flush()
        if self._block is None:
            self._claim(sum(map(len, parts)), np.result_type(*map(plain, parts)))
        assert self._block is not None
        np.concatenate([plain(part) for part in parts], out=self._block[self._rows])
        self._rows, self._awaits_update = self._rows + 1, False
        is_full = self._rows == len(self._block) or len(self._events) >= _BLOCK_EVENTS
        if is_full or time.monotonic() - self._sent_at > _BLOCK_SECONDS:
            self._flush()

    def close(self, tracker: Tracker) -> None:
        pass

    def event(self, event: Happening) -> None:
        self._events.append(event)

    def evaluation(self, evaluation: Evaluation) -> None:
        self._events.append(evaluation)

    def evidence(self, evidence: Evidence) -> None:
        gradients, applied = (
            {key: np.ravel(each)[sample(each.size)] for key, each in arrays.items()}
            for arrays in (evidence.gradients, evidence.applied)
        )
        self._events.append(replace(evidence, gradients=gradients, applied=applied))

    def end(self, tracker: Tracker, end: End) -> None:
        if not end.stopped:
            self.introduce(tracker)
        self._flush()
        self._send(end)

    def _ids(self) -> list[str]:
        return [variable.id for variable in self._changing]

    def _claim(self, size: int, dtype: np.dtype) -> None:
        shape = [min(max(_BLOCK_VALUES // size, 1), _BLOCK_ROWS), size]
        self._block_ids = self._ids()
        if self._ring and size >= _SHARED_VALUES:
            self._slot, self._block = self._ring.claim(shape, dtype)
        else:
            self._slot, self._block = None, np.empty(shape, dtype)

    def _flush(self) -> None:
        events, self._events = self._events, []
        if events:
            self._send(Events(events))
        if self._block is not None:
            rows, self._block, self._rows = self._block[: self._rows], None, 0
            slot = self._slot and replace(self._slot, shape=list(rows.shape))
            self._send(
                SharedUpdates(self._block_ids, slot) if slot else Updates(self._block_ids, rows)
            )
        self._sent_at = time.monotonic()
