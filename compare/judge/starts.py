"""Gives the rewrite the legacy start, and settles which variable is which on the way.

The start has to be given before the first forward pass, when it is not yet known which variables
will train. So it is given on a guess. If the first update shows that the guess was wrong, the right
values are remembered and the rewrite is run again.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ..agent.messages import Ready, Start, Weight
from .alignment import epsilon
from .decided import Decided
from .legacy import Again, Layout, Legacy
from .pairing import NONE, Pairs, mapped, pair

JITTER_ROUNDINGS = 4
_FIRST_STEPS = 100  # a start of zero has no size, so the size that it will soon have stands in


@dataclass
class Choices:
    """What earlier passes have settled."""

    mapping: dict[str, str] = field(default_factory=dict)
    pairs: Pairs = field(default_factory=dict)
    starts: dict[str, np.ndarray] = field(default_factory=dict)


class Jitter:
    """Moves values by a few roundings. Odd and even trials move them in opposite ways."""

    def __init__(self, trial: int) -> None:
        self.trial = trial

    def __call__(
        self, layout: Layout, rows: np.ndarray, sizes: np.ndarray, eps: float
    ) -> np.ndarray:
        if not self.trial:
            return rows
        # Signs follow from the values, so that they do not depend on how the rows were batched.
        signs = np.random.default_rng((self.trial + 1) // 2).choice([-1.0, 1.0], rows.shape[-1])
        turn = 1 - 2 * (rows.astype(np.float32).view(np.int32) & 1)
        return rows + (-1) ** self.trial * signs * turn * JITTER_ROUNDINGS * eps * layout.largest(
            sizes
        )


class Starter:
    def __init__(self, legacy: Legacy, choices: Choices, jitter: Jitter) -> None:
        self.pairs: Pairs = {}
        self.overridden: list[tuple[Weight, np.ndarray, np.ndarray]] = []  # own, and legacy start
        self._legacy, self._choices, self._jitter = legacy, choices, jitter
        self._claimed = np.empty(0, int)

    def give(self, ready: Ready) -> dict[str, np.ndarray]:
        starts = {}
        if upcoming := self._legacy.upcoming(ready.ahead):
            layout, first = upcoming
            weights = ready.weights
            if not any(weight.trained for weight in weights):
                weights = [replace(weight, trained=weight.trainable) for weight in weights]
            soon = np.maximum(abs(layout.values), _FIRST_STEPS * abs(first - layout.values))
            values = self._jitter(layout, layout.values, soon, epsilon([*weights, *layout.weights]))
            for key, numbers in self._pair(layout, weights, self._claimed).items():
                starts[key] = self._unclaimed(layout, values, numbers)
        known = {
            w.id: self._choices.starts[w.id] for w in ready.weights if w.id in self._choices.starts
        }
        return {**starts, **known}

    def settle(self, start: Start) -> list[Weight]:
        """Pairs the variables that now train, and returns those to follow."""
        layout = self._legacy.layout
        assert layout
        kept = [self.pairs[weight.id] for weight in start.weights if weight.id in self.pairs]
        waiting = [weight for weight in start.weights if weight.id not in self.pairs]
        pairs = self._pair(layout, waiting, np.concatenate([np.empty(0, int), *kept]))
        wrong = {}
        for weight in waiting:
            numbers = pairs.get(weight.id, np.full(weight.size, NONE))
            wanted = self._unclaimed(layout, self._legacy.row, numbers)
            if not self._holds(start, weight, wanted):
                wrong[weight.id] = wanted
                if np.array_equal(self._choices.starts.get(weight.id, []), wanted, equal_nan=True):
                    raise Decided(
                        "undecided",
                        f"The rewrite sets {weight.name} inside the tf.function that trains it, so "
                        "it cannot be given the legacy start. Set it before the call.",
                    )
            elif weight.id in start.own_values:
                self.overridden.append((weight, start.own_values[weight.id].ravel(), wanted))
        self._choices.pairs.update(pairs)
        if wrong:
            self._choices.starts.update(wrong)
            raise Again(False, {})
        self.pairs.update(pairs)
        self._claimed = np.concatenate([self._claimed, *pairs.values()])
        return [w for w in start.weights if w.id in self.pairs or (w.trained and w.used)]

    def _pair(self, layout: Layout, weights: list[Weight], taken: np.ndarray) -> Pairs:
        chosen = {w.id: self._choices.pairs[w.id] for w in weights if w.id in self._choices.pairs}
        chosen = {
            key: numbers for key, numbers in chosen.items() if layout.columns(numbers).max() > NONE
        }
        chosen.update(mapped(layout, weights, self._choices.mapping))
        taken = np.concatenate([taken, *chosen.values()])
        free = [w for w in layout.weights if not np.isin(layout.numbers[w.id][:1], taken).any()]
        return {**pair(layout, free, [w for w in weights if w.id not in chosen]), **chosen}

    def _unclaimed(self, layout: Layout, values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """The partners' values, or NaN for one that has already trained against the rewrite."""
        columns = np.where(np.isin(numbers, self._claimed), NONE, layout.columns(numbers))
        return np.append(values, np.nan)[columns]

    def _holds(self, start: Start, weight: Weight, wanted: np.ndarray) -> bool:
        actual = start.values[weight.id].ravel()
        own = start.own_values.get(weight.id, actual).ravel()
        if self._jitter.trial:  # the pass without jitter has checked
            return True
        expected = np.where(np.isnan(wanted), own, wanted)
        return np.allclose(
            actual,
            expected,
            rtol=epsilon([weight]),
            atol=1e-7 * (weight.dtype == "float16"),
            equal_nan=True,
        )
