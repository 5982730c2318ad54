"""The evidence at the first divergence and just around it."""

from dataclasses import dataclass, replace

import numpy as np

from ..trace.jobs import Comparison, Pass, Segment, Side
from .thresholds import CLOSE


@dataclass(frozen=True)
class Window:
    comparisons: dict[int, Comparison]
    update: int
    first: int  # of its training run
    legacy: Side = Side()
    eager: Side = Side()

    @property
    def is_first(self) -> bool:
        return self.update == self.first

    @property
    def is_second(self) -> bool:
        return self.update == self.first + 1

    @property
    def now(self) -> Comparison:
        return self.comparisons[self.update]

    @property
    def before(self) -> Comparison | None:
        return next((each for each in self.all if each.update == self.update - 1), None)

    @property
    def onward(self) -> list[Comparison]:
        return [each for each in self.all if each.update >= self.update]

    @property
    def all(self) -> list[Comparison]:
        """Those that are about the same variables, in the same training run."""
        run = [each for each in self.comparisons.values() if each.update >= self.first]
        return [each for each in run if each.segments == self.now.segments]

    @property
    def gradient_factor(self) -> float | None:
        """The rewrite's gradient over the legacy one, if that is one number."""
        pairs = [pair for update in self.onward if (pair := update.gradients())]
        if not self.now.gradients():
            return None
        # One value is always in proportion, so then the following updates have to bear it out.
        if np.count_nonzero(pairs[0][0]) > 1 or alike(*pairs[0]):
            pairs = pairs[:1]
        factor, left = fit(*(np.concatenate(side) for side in zip(*pairs)))
        return factor if left < CLOSE else None

    @property
    def trained(self) -> list[Segment]:
        """The variables that steps move, in the order in which the legacy data meet them."""
        order = {v.name: v.place.order for v in self.legacy.variables if v.place}
        segments = [segment for segment in self.now.segments if segment.trained]
        return sorted(segments, key=lambda segment: order.get(segment.name, len(order)))

    def without_state(self) -> "Window":
        """A moving average changes at an update too, but that is no step."""

        def stepped(update: Comparison) -> Comparison:
            trained = np.repeat(
                [each.trained for each in update.segments], [each.size for each in update.segments]
            )
            old, new = (
                replace(s, step=np.where(trained, s.step, 0)) for s in (update.old, update.new)
            )
            return replace(update, old=old, new=new)

        return replace(self, comparisons={k: stepped(v) for k, v in self.comparisons.items()})


def window_at(examined: Pass, update: int) -> Window | None:
    comparisons = {each.update: each for each in examined.comparisons}
    if update not in comparisons:
        return None
    fresh = [s.update for s in examined.starts if s.old.fresh and s.update < update]
    return Window(comparisons, update, max(fresh, default=0) + 1, examined.legacy, examined.eager)


def fit(old: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """The factor that best takes `old` to `new`, and what it leaves, relative to `new`."""
    if not (old.any() and new.any() and np.isfinite(old).all() and np.isfinite(new).all()):
        return (1.0, 0.0) if np.array_equal(old, new) else (0.0, 1.0)
    scale = np.abs(old).max()
    factor = float((old / scale) @ (new / scale) / ((old / scale) @ (old / scale)))
    return factor, float(np.abs(new - factor * old).max() / np.abs(new).max())


def mismatch(update: Comparison) -> float:
    """How far the gradients, or failing them the steps, are from pointing the same way."""
    return fit(*(update.gradients() or (update.old.step, update.new.step)))[1]


def close(a: float, b: float, within: float = CLOSE) -> bool:
    return abs(a - b) <= within * max(abs(a), abs(b))


def alike(a: np.ndarray, b: np.ndarray, within: float = CLOSE) -> bool:
    return a.shape == b.shape and bool(np.abs(a - b).max() <= within * np.abs(a).max())


def times(factor: float) -> str:
    """A factor with enough digits to be seen to differ from 1."""
    digits = 5 if f"{factor:.2f}" == "1.00" else 3
    return f"{factor:#.{digits}g} times".replace(". ", " ")
