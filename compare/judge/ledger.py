"""How far each update of the rewrite is from the legacy one, and how far rounding allows.

Steps are compared, not values, so that an update is judged on what it did and not on what earlier
ones left. For each variable, the difference between the two steps may be

    4 eps * its largest value + 512 eps32 * its recent step + 4 eps32 * the model's largest step.

The first term is the rounding of the stored value. The second is that of the step. It is in
float32 whatever the dtype, since TF1 rounds rates and betas to float32, and Adam's 1 - beta_2
magnifies that some hundred times. The third covers a gradient that cancels to nearly nothing.

A difference too small to see in one update may still add up, so its sum is held to an allowance
too. Rounding adds up like a random walk, and only the second term can do so steadily.
"""

from dataclasses import dataclass

import numpy as np

from .alignment import Alignment

EPS32 = 2.0**-23
VALUE_ROUNDINGS = 4
STEP_ROUNDINGS = 512
_STEP_MEMORY = 0.9  # a velocity carries the rounding of earlier steps


@dataclass
class Accounts:
    """Each array is [update, variable]. Row 0 is update 1."""

    step: np.ndarray  # the legacy step
    observed: np.ndarray
    allowed: np.ndarray
    drift: np.ndarray  # the differences summed: in a free run, the gap between the values
    drift_allowed: np.ndarray

    def __len__(self) -> int:
        return len(self.observed)


def first_update(exceeded: np.ndarray) -> int | None:
    rows = np.flatnonzero(exceeded.any(axis=1))
    return int(rows[0]) + 1 if len(rows) else None


def fading_max(values: np.ndarray, memory: float) -> np.ndarray:
    """Down each column, the largest value so far, each discounted by `memory` per row."""
    fade = np.arange(len(values))[:, None] * np.log(memory)
    with np.errstate(divide="ignore"):
        return np.exp(np.maximum.accumulate(np.log(values.astype(float)) - fade) + fade)


class Ledger:
    def __init__(self) -> None:
        self.count = 0
        self.first_excess: int | None = None
        self.gross_at: int | None = None  # where the difference is far past what is allowed
        self.moved = False
        self._blocks: list[list[np.ndarray]] = []

    def restart(self, alignment: Alignment) -> None:
        groups = len(alignment.groups)
        self._alignment = alignment
        self._recent, self._largest_step = np.zeros((1, groups)), 0.0
        self._drift = np.zeros(alignment.width)
        self._walk, self._path = np.zeros(groups), np.zeros(groups)

    def add(self, legacy: np.ndarray, legacy_step: np.ndarray, eager_step: np.ndarray) -> None:
        """Aligned, finite rows: the legacy values after each update, and both sides' steps."""
        largest, eps = self._alignment.largest, self._alignment.epsilon
        difference = eager_step - legacy_step
        observed, step = largest(difference), largest(legacy_step).astype(float)
        recent = fading_max(np.vstack([self._recent, step]), _STEP_MEMORY)[1:]
        model = np.maximum(np.maximum.accumulate(step.max(axis=1)), self._largest_step)[:, None]
        of_value = VALUE_ROUNDINGS * (eps * (largest(legacy) + step) + EPS32 * model)
        of_step = max(STEP_ROUNDINGS * EPS32, VALUE_ROUNDINGS * eps) * recent
        allowed = of_value + of_step
        difference[0] += self._drift
        drift = np.cumsum(difference, axis=0) if len(difference) > 8 else _add_down(difference)
        with np.errstate(over="ignore"):
            walk = self._walk + np.cumsum(of_value**2, axis=0)
        path = self._path + np.cumsum(of_step, axis=0)
        drift_allowed = np.sqrt(walk) + path
        self._blocks.append([step, observed, allowed, largest(drift), drift_allowed])

        self._recent, self._largest_step = recent[-1:], model[-1, 0]
        self._drift, self._walk, self._path = drift[-1], walk[-1], path[-1]
        # Movement that rounding could account for would let any rewrite pass.
        self.moved = self.moved or bool((step > 2 * allowed).any())
        if self.first_excess is None and (row := first_update(observed > allowed)):
            self.first_excess = self.count + row
        if self.gross_at is None and (row := first_update(observed > 10 * allowed)):
            self.gross_at = self.count + row
        self.count += len(legacy)

    def accounts(self) -> Accounts:
        width = max((block[0].shape[1] for block in self._blocks), default=1)

        def stacked(index: int) -> np.ndarray:
            parts = [block[index] for block in self._blocks] or [np.zeros((0, width))]
            padded = [
                p if p.shape[1] == width else np.pad(p, [(0, 0), (0, width - p.shape[1])])
                for p in parts
            ]
            return np.vstack(padded)

        return Accounts(*map(stacked, range(5)))


def _add_down(rows: np.ndarray) -> np.ndarray:
    """np.cumsum along the first axis, which NumPy does slowly for a few long rows."""
    for index in range(1, len(rows)):
        rows[index] += rows[index - 1]
    return rows
