"""Turn any table into a problem that plain gradient descent solves without tuning.

NumPy only, so a migration leaves it alone: both versions of regression.py use it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

MOST_ROWS = 200
CHECKPOINTS = 48


class Problem(NamedTuple):
    """Minimise the mean of (x @ weights - y)², from weights of zero."""

    x: np.ndarray  # [rows, coefficients]: the standardised columns, then ones for an intercept
    y: np.ndarray  # [rows, 1]
    to_original_units: np.ndarray  # [coefficients, coefficients]: weights @ this
    rate: float
    condition: float  # the loss's greatest curvature over its least
    updates: int  # enough to leave only rounding error


def checkpoints(updates: int) -> list[int]:
    """Log-spaced counts from 1 to `updates`."""
    return sorted({round(updates ** (i / CHECKPOINTS)) for i in range(CHECKPOINTS)} | {updates})


def standardise(x: np.ndarray, y: np.ndarray, intercept: bool = True) -> Problem:
    """Give each column a mean square of 1, and a mean of 0 if an intercept can make up for it."""
    x = np.asarray(x, dtype=np.float64).reshape(len(y), -1)
    rows, features = x.shape
    table = np.ones((rows, features + intercept + 1), order="F")
    table[:, -1] = np.ravel(y)
    to_original_units = np.eye(features + intercept)
    for i, column in enumerate(x.T):
        centre = column.mean() if intercept else 0.0
        centred = column - centre
        spread = math.sqrt(centred @ centred / rows) or 1.0
        table[:, i] = centred / spread
        to_original_units[i, i] = 1 / spread
        if intercept:
            to_original_units[i, -1] = -centre / spread
    if rows > MOST_ROWS:
        table = with_fewer_rows(table)
    x, y = np.ascontiguousarray(table[:, :-1]), np.ascontiguousarray(table[:, -1:])

    curvatures = 2 * np.linalg.svd(x, compute_uv=False) ** 2 / len(x)
    steepest = float(curvatures[0])
    epsilon = float(np.finfo(np.float64).eps)
    flattest = max(float(curvatures[-1]), steepest * epsilon**2)
    condition = steepest / flattest
    # 2 / (steepest + flattest) is fastest, but oscillates to the end. Both optimizers keep
    # their rate in float32.
    rate = float(np.float32(1.9 / (steepest + flattest)))
    # Each update leaves 1 - rate * flattest of the error, down to a floor set by rounding.
    floor = min(epsilon * math.sqrt(condition), 1e-12)
    updates = math.ceil(math.log(floor) / math.log1p(-rate * flattest))
    return Problem(x, y, to_original_units, rate, condition, updates)


def with_fewer_rows(table: np.ndarray, block: int = 4096) -> np.ndarray:
    """Rotate the rows into as many as there are columns.

    A rotation keeps the mean squared error of every choice of weights, so it keeps every gradient
    and every update. The descent is as long as before, but an update no longer visits each row.
    """
    blocks = [np.linalg.qr(table[i : i + block], mode="r") for i in range(0, len(table), block)]
    few = np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))
    return few * math.sqrt(len(few) / len(table))
