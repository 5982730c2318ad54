"""Both sides' evidence about one update, lined up."""

from dataclasses import dataclass

import numpy as np

from ..agent.messages import Evidence
from .alignment import Alignment
from .follower import Follower


@dataclass
class Half:
    evidence: Evidence
    step: np.ndarray
    gradient: np.ndarray | None
    known: np.ndarray  # which values have a gradient
    applied: np.ndarray | None  # the gradient as the optimizer got it

    @property
    def used(self) -> np.ndarray:
        """The gradient that the step was made from. Zeros if it is not known."""
        known = self.gradient if self.applied is None else self.applied
        return np.zeros_like(self.step) if known is None else known


@dataclass
class Clue:
    update: int
    alignment: Alignment
    weights: np.ndarray
    old: Half
    new: Half

    def gradients(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Of the values that have one on both sides."""
        if self.old.gradient is None or self.new.gradient is None:
            return None
        both = self.old.known & self.new.known
        return self.old.gradient * both, self.new.gradient * both

    def mismatch(self) -> float:
        """How far the gradients, or failing them the steps, are from pointing the same way."""
        return fit(*(self.gradients() or (self.old.step, self.new.step)))[1]


def clues_of(examined: Follower) -> dict[int, Clue]:
    clues = {}
    for update, moment in examined.moments.items():
        halves = []
        for side, step in [
            (examined.legacy, moment.legacy_step),
            (examined.eager, moment.eager_step),
        ]:
            evidence = side.evidence.get(update, Evidence(update))
            ones = {key: np.ones_like(array) for key, array in evidence.gradients.items()}
            gradient, known, applied = (
                moment.alignment.by_id(arrays, legacy=side is examined.legacy)
                for arrays in (evidence.gradients, ones, evidence.applied)
            )
            halves.append(
                Half(evidence, step.astype(float), gradient, np.asarray(known) == 1, applied)
            )
        clues[update] = Clue(update, moment.alignment, moment.weights.astype(float), *halves)
    return clues


def fit(old: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """The factor that best takes `old` to `new`, and what it leaves, relative to `new`."""
    if not (old.any() and new.any() and np.isfinite(old).all() and np.isfinite(new).all()):
        return (1.0, 0.0) if np.array_equal(old, new) else (0.0, 1.0)
    scale = np.abs(old).max()
    factor = float((old / scale) @ (new / scale) / ((old / scale) @ (old / scale)))
    return factor, float(np.abs(new - factor * old).max() / np.abs(new).max())
