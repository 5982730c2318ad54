"""The evidence at the first difference and just around it."""

from dataclasses import dataclass

import numpy as np

from ..clue import Clue, clues_of
from ..follower import Follower

CLOSE = 2e-4  # two float32 gradients that are meant to be equal are well within this


@dataclass
class Window:
    clues: dict[int, Clue]
    update: int
    first: int  # of its training run

    @property
    def is_first(self) -> bool:
        return self.update == self.first

    @property
    def is_second(self) -> bool:
        return self.update == self.first + 1

    @property
    def now(self) -> Clue:
        return self.clues[self.update]

    @property
    def before(self) -> Clue | None:
        return None if self.is_first else self.clues.get(self.update - 1)

    @property
    def onward(self) -> list[Clue]:
        return [clue for clue in self.all if clue.update >= self.update]

    @property
    def all(self) -> list[Clue]:
        return [clue for clue in self.clues.values() if clue.alignment is self.now.alignment]


def window_at(examined: Follower, update: int) -> Window | None:
    clues = clues_of(examined)
    return Window(clues, update, examined.run_start(update)) if update in clues else None


def close(a: float, b: float, within: float = CLOSE) -> bool:
    return abs(a - b) <= within * max(abs(a), abs(b))


def alike(a: np.ndarray, b: np.ndarray, within: float = CLOSE) -> bool:
    return a.shape == b.shape and bool(np.abs(a - b).max() <= within * np.abs(a).max())


def times(factor: float) -> str:
    """A factor with enough digits to be seen to differ from 1."""
    digits = 3 if abs(factor - 1) > 0.005 else 5
    return f"{factor:#.{digits}g} times".replace(". ", " ")
