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
    Training,
    Updates,
)
from .tracked import Tracked

if TYPE_CHECKING:
    from .tracker import Tracker

_BLOCK_VALUES = 250_000  # small updates travel together, up to this many values
_BLOCK_EVENTS = 2000
_BLOCK_SECONDS = 0.05  # or for this long, so that the rewrite is not kept waiting


class Writer:
    def __init__(self, send: Callable[[Event], None]) -> None:
        self._send = send
        self._events: list[Happening] = []
        self._rows: list[np.ndarray] = []
        self._ids: list[str] = []
        self._read: Callable[[], np.ndarray] = lambda: np.empty(0)
        self._changing: list[Tracked] = []
        self._listed: list[str] = []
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

    def state(self, tracker: Tracker, location: str | None) -> None:
        changing = list(tracker.changing)
        if changing != self._changing or [v.id for v in changing] != self._listed:
            self._flush()
            self._changing, self._listed = changing, [variable.id for variable in changing]
            ordered = sorted(changing, key=lambda variable: int(variable.id))
            self._ids, self._read = [variable.id for variable in ordered], row_reader(ordered)
        row = self._read()
        if self._awaits_update:
            self._rows.append(row)
        else:
            self._events.append(Assignment(tracker.count, self._ids, row, location))
        is_full = len(self._rows) * len(row) >= _BLOCK_VALUES or len(self._events) >= _BLOCK_EVENTS
        if is_full or not self._awaits_update or time.monotonic() - self._sent_at > _BLOCK_SECONDS:
            self._flush()
        self._awaits_update = False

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

    def _flush(self) -> None:
        events, rows, self._events, self._rows = self._events, self._rows, [], []
        if events:
            self._send(Events(events))
        if rows:
            self._send(Updates(self._ids, np.stack(rows) if len(rows) > 1 else rows[0][None]))
        self._sent_at = time.monotonic()


def row_reader(variables: list[Tracked]) -> Callable[[], np.ndarray]:
    """A function that gives the variables' values, flattened and joined."""
    return lambda: np.concatenate([plain(variable.read()).ravel() for variable in variables])
