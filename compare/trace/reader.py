"""Reads a trace one update at a time."""

from __future__ import annotations

from collections import defaultdict, deque
from typing import Iterator, Mapping, NamedTuple

import numpy as np

from .events import (
    Assignment,
    Declaration,
    Draw,
    End,
    Evaluation,
    Event,
    Events,
    Evidence,
    Happening,
    SharedUpdates,
    Training,
    Unshared,
    Updates,
    Variable,
)
from .ring import Ring


class State(NamedTuple):
    """The values of the variables that change, at one moment."""

    ids: list[str]
    row: np.ndarray
    locations: Mapping[str, str | None] = {}  # of the assignments that led to it, by id


class Reader:
    """Stands after `count` updates, and knows all that happens up to the next one."""

    def __init__(self, events: Iterator[Event], ring: Ring | None = None) -> None:
        self.count = 0
        self.states: list[State] = []  # after this update, then after each assignment
        self.draws: list[Draw] = []
        self.evaluations: list[Evaluation] = []
        self.variables: dict[str, Variable] = {}
        self.used: list[str] = []
        self.has_news = False  # of variables. Whoever acts on it clears it.
        self.evidence: dict[int, Evidence] = {}
        self.training = Training()
        self.unshared: list[Unshared] = []
        self.first_draws: dict[tuple[object, ...], Draw] = {}
        self.evaluation_count = 0
        self.end: End | None = None
        self._events, self._ring = events, ring
        self._rows: deque[State] = deque()
        self._waiting: dict[int, list[Happening]] = defaultdict(list)
        self._values: dict[str, np.ndarray] = {}  # before this update, but for those in `_last`
        self._last = State([], np.empty(0))
        self._take_in()

    @property
    def has_next(self) -> bool:
        return bool(self._rows)

    def advance(self) -> None:
        """Moves on by one update. There has to be one."""
        for state in self.states:
            if state.ids != self._last.ids:
                self._values.update(self.split(self._last._replace(row=self._last.row.copy())))
            self._last = state
        self.count += 1
        self.states, self.draws, self.evaluations = [self._rows.popleft()], [], []
        self._take_in()

    def split(self, state: State) -> dict[str, np.ndarray]:
        ends = np.cumsum([self.variables[key].size for key in state.ids], dtype=int)
        return dict(zip(state.ids, np.split(state.row, ends)))

    def values(self, states: int | None = None) -> dict[str, np.ndarray]:
        """All variables, flat, after so many of `states`. By default, after the last."""
        values = dict(self._values)
        for state in [self._last, *self.states[:states]]:
            values.update(self.split(state))
        return values

    def upcoming(self) -> dict[str, np.ndarray]:
        """The variables that change, after the next update."""
        return self.split(self._rows[0]) if self._rows else {}

    def _take_in(self) -> None:
        while not self._rows and self.end is None:
            self._read(self._next())
        for event in self._waiting.pop(self.count, ()):
            if isinstance(event, Draw):
                self.draws.append(event)
                self.first_draws.setdefault(kind_of(event), event)
            elif isinstance(event, Evaluation):
                self.evaluations.append(event)
                self.evaluation_count += 1
            elif isinstance(event, Assignment):
                self.states.append(State(event.ids, event.after, event.locations))
            elif isinstance(event, Unshared):
                self.unshared.append(event)
            elif isinstance(event, Declaration):
                self.variables.update((variable.id, variable) for variable in event.variables)
                self._values.update((key, np.ravel(each)) for key, each in event.values.items())
                self.used, self.has_news = event.used, True

    def _next(self) -> Event:
        if self._ring is None:
            return next(self._events)
        self._ring.say_waiting(True)
        event = next(self._events)
        self._ring.say_waiting(False)
        if isinstance(event, SharedUpdates):
            return Updates(event.ids, self._ring.take(event.slot))
        return event

    def _read(self, event: Event | Happening) -> None:
        if isinstance(event, Updates):
            self._rows.extend(State(event.ids, row) for row in event.after)
        elif isinstance(event, Events):
            for each in event.events:
                self._read(each)
        elif isinstance(event, End):
            self.end = event
        elif isinstance(event, Training):
            self.training = event
        elif isinstance(event, Evidence):
            self.evidence[event.update] = event
        elif not isinstance(event, SharedUpdates):
            self._waiting[event.update].append(event)


def kind_of(draw: Draw) -> tuple[object, ...]:
    return draw.family, draw.library, draw.what, draw.seeded, draw.phase, draw.location
