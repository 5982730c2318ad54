"""Whether two variables start alike: from equal values, or from draws of one distribution."""

import math
from dataclasses import replace

import numpy as np

from ..trace.events import DRAWN, FIXED, UNKNOWN, UNSURE, Origin
from ..trace.jobs import Beginning, Start
from . import tolerances as t


def differs(start: Start) -> bool:
    kinds = {start.old.origin.kind, start.new.origin.kind}
    if start.equal or (UNKNOWN in kinds and start.old.fresh == start.new.fresh):
        return False
    both_drawn = kinds == {DRAWN} and start.old.fresh and start.new.fresh and not start.new.repeats
    return not (both_drawn and _are_drawn_alike(start.old, start.new))


def _are_drawn_alike(old: Beginning, new: Beginning) -> bool:
    """A side whose distribution is not known is judged by its values, with room for chance."""
    sampled = [side for side in (old, new) if side.origin.spread is None]
    means = [side.mean if side.origin.mean is None else side.origin.mean for side in (old, new)]
    spreads = [
        side.spread if side.origin.spread is None else side.origin.spread for side in (old, new)
    ]
    if sampled and old.size == 1:
        return len(sampled) == 2 or abs(means[0] - means[1]) <= t.CHANCE_SPREADS * max(spreads)
    chance = t.CHANCE_SPREADS * math.sqrt(len(sampled) / old.size)
    ratio = t.SPREAD_RATIO * (1 + t.START) * math.exp(chance / math.sqrt(2))
    apart = abs(means[0] - means[1]) > (t.MEAN_SPREADS + chance) * max(spreads)
    return not apart and max(spreads) <= ratio * min(spreads)


def redrawn_origin(origin: Origin, above: np.ndarray, below: np.ndarray) -> Origin:
    """From a start as it is when NumPy's draws lie one standard deviation to either side."""
    if np.array_equal(above, below):
        return replace(origin, kind=FIXED)
    spread = np.sqrt(np.mean(np.square(above - below))) / 2
    return replace(origin, kind=DRAWN, mean=float(np.mean(above + below) / 2), spread=float(spread))


def is_unsure(start: Start) -> bool:
    return not start.equal and UNSURE in (start.old.origin.kind, start.new.origin.kind)
