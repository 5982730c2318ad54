"""Pairings that values show, where structure does not.

A probe starts every weight at one value, which is the same start under any pairing. Equal programs
then have the same gradients, in the order that pairs them.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from ..trace.jobs import Comparison, Pass
from .packing import from_positions
from .transforms import Link, Reorder, Whole

_EQUAL = 1e-4  # of the largest gradient
_UNEQUAL = 1e-2
_SAME_COLUMN = 1e-5  # of its largest value


def by_gradients(probed: Pass, guesses: list[Link]) -> list[Link] | None:
    """The links that put equal gradients together, if that is one way only. For vectors."""
    keys = list(dict.fromkeys(key for link in guesses for key in link.partners))
    old = [variable for variable in probed.legacy.variables if variable.id in keys]
    new = [v for v in probed.eager.variables if v.id in {link.id for link in guesses}]
    arrays = probed.probed
    if not old or any(len(v.sides) > 1 for v in old + new) or len(arrays) < 2:
        return None
    if any(v.id not in side for side, vs in zip(arrays, (old, new)) for v in vs):
        return None
    ours, theirs = (
        _scaled(np.hstack([side[v.id] for v in vs])) for side, vs in zip(arrays, (old, new))
    )
    if len(ours) != len(theirs) or (np.diff(np.sort(ours)) < _EQUAL).any():
        return None
    positions = np.argsort(ours)[np.argsort(np.argsort(theirs))]
    if np.abs(ours[positions] - theirs).max() > _EQUAL:
        return None
    parts = np.split(positions, np.cumsum([variable.size for variable in new]))
    update = guesses[0].update
    return [replace(from_positions(v, old, part), update=update) for v, part in zip(new, parts)]


def differs_in_any_order(probed: Pass) -> bool:
    """If the gradients are not the same numbers, no pairing can make the programs equal."""
    names = [name for variable in probed.eager.variables for name in variable.names]
    if len(probed.probed) < 2 or any("recurrent_kernel" in name for name in names):
        return False  # a forget bias that is added at run time makes the probe another start
    ours, theirs = (
        np.sort(np.concatenate([np.empty(0), *side.values()])) for side in probed.probed
    )
    if not len(ours) or len(ours) != len(theirs) or min(map(np.ptp, (ours, theirs))) < _EQUAL:
        return False
    return bool(np.abs(_scaled(ours) - _scaled(theirs)).max() > _UNEQUAL)


def column_order(update: Comparison) -> list[int] | None:
    """The order of the rewrite's columns, if its batch has the legacy ones in another."""
    pairs = itertools.product(
        *(map(np.squeeze, side.evidence.data) for side in (update.old, update.new))
    )
    orders = (_column_order(old, new) for old, new in pairs if old.shape == new.shape and old.ndim)
    return next(filter(None, orders), None)


def reordered(links: list[Link], run: Pass, order: list[int]) -> list[Link]:
    """The links of the first layers, with their rows in this order. A probe knows best."""
    first = {v.id: v for v in run.legacy.variables if v.place and v.place.depth == 1}
    found = []
    for link in links:
        shape = first[link.partners[0]].shape if link.partners[0] in first else []
        axis = max(len(shape) - 2, 0)
        if isinstance(link.source, Whole) and shape and shape[axis] == len(order):
            gradients = [
                side.get(key, np.empty(0))
                for side, key in zip(run.probed, (link.source.id, link.id))
            ]
            rows = [
                np.moveaxis(g.reshape(shape), axis, -1)
                for g in gradients
                if np.size(g) == np.prod(shape)
            ]
            own = (_column_order(*rows) if len(rows) == 2 else None) or order
            source = Reorder(replace(link.source, shape=shape), axis, own, "features")
            found.append(replace(link, source=source, guessed=False))
    return found


def _column_order(old: np.ndarray, new: np.ndarray) -> list[int] | None:
    ours, theirs = (array.reshape(-1, array.shape[-1]).T for array in (old, new))
    weights = np.cos(np.arange(ours.shape[1]))  # so that columns are sorted by one number each
    order = np.argsort(ours @ weights, kind="stable")[
        np.argsort(np.argsort(theirs @ weights, kind="stable"))
    ]
    margin = _SAME_COLUMN * np.abs(theirs).max(axis=1, keepdims=True)
    is_same = (np.abs(ours - theirs) <= margin).all()
    return (
        order.tolist() if not is_same and (np.abs(ours[order] - theirs) <= margin).all() else None
    )


def _scaled(values: np.ndarray) -> np.ndarray:
    return values / (np.abs(values).max() or 1)
