"""Reads the legacy trace, as far ahead as the rewrite needs it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..agent.messages import End, Evidence, Randomness, Redo, Start, Updates, Weight


class Again(Exception):
    """The pass has to be run again, with these changes to one side's job."""

    def __init__(self, legacy: bool, changes: dict[str, Any]) -> None:
        self.legacy, self.changes = legacy, changes


@dataclass
class Layout:
    """The legacy variables that train together. Each value has a number that it keeps for good."""

    start: Start
    numbers: dict[str, np.ndarray]
    values: np.ndarray

    @property
    def weights(self) -> list[Weight]:
        return self.start.weights

    def columns(self, numbers: np.ndarray) -> np.ndarray:
        """Where these values stand in a row, or -1."""
        own = np.concatenate(list(self.numbers.values()))
        table = np.full(max(own.max(initial=0), numbers.max(initial=0)) + 2, -1)
        table[own] = np.arange(len(own))
        return table[numbers]

    def largest(self, rows: np.ndarray) -> np.ndarray:
        """In place of each value, the largest magnitude in its variable."""
        sizes = [weight.size for weight in self.weights]
        bounds = np.cumsum([0, *sizes[:-1]])
        return np.repeat(np.maximum.reduceat(np.abs(rows), bounds, axis=-1), sizes, axis=-1)


class Side:
    """What a trace says beside its values."""

    def __init__(self) -> None:
        self.runs: list[int] = []  # the updates in each training run so far
        self.starts: list[Start] = []
        self.evidence: dict[int, Evidence] = {}
        self.randomness: set[str] = set()
        self.end: End | None = None
        self.last_row: np.ndarray | None = None
        self._trained: set[str] = set()

    @property
    def count(self) -> int:
        return sum(self.runs)

    @property
    def finished(self) -> bool:
        return self.end is not None and not self.end.stopped and not self.end.error

    def begin(self, start: Start, ids: list[str]) -> None:
        if self._trained.isdisjoint(ids):
            self.runs.append(0)
        self._trained.update(ids)
        self.starts.append(start)

    def note(self, message: Any, legacy: bool) -> None:
        if isinstance(message, Updates):
            self.runs[-1] += len(message.after)
            self.last_row = message.after[-1]
        elif isinstance(message, Evidence):
            self.evidence[message.update] = message
        elif isinstance(message, Randomness):
            self.randomness.add(message.source)
        elif isinstance(message, End):
            self.end = message
        elif isinstance(message, Redo):
            raise Again(legacy, message.changes)


class Legacy(Side):
    def __init__(self, messages: Iterator[Any]) -> None:
        super().__init__()
        self.layout: Layout | None = None  # of the rows that were last taken
        self.row = np.empty(0)
        self._messages = messages
        self._ahead: deque[Layout | np.ndarray] = deque()
        self._numbers: dict[str, np.ndarray] = {}
        self._first_ids: dict[str, str] = {}

    def enter(self) -> bool:
        """Moves on to the next layout, if that is what comes next."""
        item = self._item(0)
        if isinstance(item, Layout):
            self._ahead.popleft()
            self.layout, self.row = item, item.values
        return isinstance(item, Layout)

    def peek(self) -> np.ndarray:
        """The next rows of this layout. None at its end."""
        item = self._item(0)
        return item if isinstance(item, np.ndarray) else np.empty((0, len(self.row)))

    def take(self, most: int) -> np.ndarray:
        rows = self.peek()
        if len(rows):
            self._ahead.popleft()
            if len(rows) > most:
                self._ahead.appendleft(rows[most:])
            self.row = rows[:most][-1]
        return rows[:most]

    def upcoming(self, updates: int) -> tuple[Layout, np.ndarray] | None:
        """The layout that begins after so many updates, if one does, and its first row."""
        index = 0
        while (item := self._item(index)) is not None and updates >= 0:
            index += 1
            if isinstance(item, np.ndarray):
                updates -= len(item)
            elif updates == 0:
                rows = self._item(index)
                return item, rows[0] if isinstance(rows, np.ndarray) else item.values
        return None

    def skip(self) -> bool:
        """Reads on, only to count. False at the end."""
        self._ahead.clear()
        return self._item(0) is not None

    def _item(self, index: int) -> Layout | np.ndarray | None:
        while len(self._ahead) <= index and self.end is None:
            message = next(self._messages)
            if isinstance(message, Evidence):
                gradients, applied = map(self._by_first_id, (message.gradients, message.applied))
                message = replace(message, gradients=gradients, applied=applied)
            if isinstance(message, Start) and not self._resumes(message):
                self.begin(message, [weight.id for weight in message.weights])
                self._ahead.append(self._lay_out(message))
            elif isinstance(message, Updates):
                self._ahead.append(message.after)
            self.note(message, legacy=True)
        return self._ahead[index] if index < len(self._ahead) else None

    def _resumes(self, start: Start) -> bool:
        """A checkpoint restored into a new session is the same run going on."""
        if self.last_row is None or any(weight.id in self._numbers for weight in start.weights):
            return False
        resumes = np.array_equal(flat_values(start), self.last_row)
        if resumes:
            pairs = zip(start.weights, self.starts[-1].weights)
            self._first_ids.update((again.id, first.id) for again, first in pairs)
        return resumes

    def _by_first_id(self, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {self._first_ids.get(key, key): array for key, array in arrays.items()}

    def _lay_out(self, start: Start) -> Layout:
        for weight in start.weights:
            first = sum(map(len, self._numbers.values()))
            self._numbers.setdefault(weight.id, first + np.arange(weight.size))
        numbers = {weight.id: self._numbers[weight.id] for weight in start.weights}
        return Layout(start, numbers, flat_values(start))


def flat_values(start: Start) -> np.ndarray:
    return np.concatenate([start.values[weight.id].ravel() for weight in start.weights])
