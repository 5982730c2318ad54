"""The two cases in which weights may rightly end an update at other values than the legacy ones."""

from __future__ import annotations

from typing import Iterable

import numpy as np

from ..judge import tolerances as t
from ..trace.reader import Reader
from .layout import Layout
from .pairer import Pairer
from .tracked import Tracked

AVERAGED = (
    "One side ends by loading its averaged weights into the model, and the other evaluates them "
    "where they are. The averages agree."
)


def restarted(layout: Layout, legacy: Reader, pairer: Pairer) -> np.ndarray | None:
    """Marks the weights that the rewrite has set for a training run that the original begins too.

    Those values are compared as that run's start.
    """
    links = pairer.links.values()
    if not legacy.has_news or any(key in legacy.used for link in links for key in link.partners):
        return None
    variables = {key: (link, pairer.tracked[link.id]) for link in links for key in link.partners}
    reset = {key for key, (link, v) in variables.items() if v.is_reset or v.id != link.id}
    return np.array([key in reset for key in layout.keys])


def averaged(layout: Layout, legacy: Reader, variables: list[Tracked]) -> np.ndarray | None:
    """Marks the weights that one side has replaced with averages which the other evaluates."""
    values = legacy.values()
    olds = [values[v.id] for v in legacy.variables.values() if v.accumulates and v.evaluated]
    averages = [variable for variable in variables if variable.accumulates]
    if not olds and not averages:
        return None
    evaluated = [variable for variable in variables if variable.evaluated and not variable.trained]
    ours, theirs = layout.split(layout.legacy(values)), layout.split(layout.read())

    def is_replaced(key: str) -> bool:
        if _is_among(theirs[key], [ours[key]]):
            return False
        return _is_among(theirs[key], olds) or all(
            _is_among(ours[key], (v.read() for v in group)) for group in (averages, evaluated)
        )

    return np.array([s.trained and is_replaced(k) for k, s in zip(layout.keys, layout.segments)])


def _is_among(value: np.ndarray, others: Iterable[np.ndarray | None]) -> bool:
    near = t.AVERAGE * np.abs(value).max()
    flat = (other.ravel() for other in others if other is not None and other.size == value.size)
    return any(np.abs(other - value).max() <= near for other in flat)
