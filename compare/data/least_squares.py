"""Solves least squares directly, as the reference that gradient descent has to reach."""

import numpy as np


def least_squares(design: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the coefficients, [columns], that bring `design @ coefficients` closest to `y`."""
    columns = np.array(design, dtype=np.float64, order="F")
    y = np.asarray(y, dtype=np.float64).ravel()

    # A column far from zero, such as a timestamp, is nearly parallel to the intercept's and would
    # cost digits. Move everything to start from zero, and let the intercept make up for it.
    origin, y_origin = np.zeros(columns.shape[1]), 0.0
    ones = np.flatnonzero((columns == 1).all(axis=0))[:1]
    if ones.size:
        origin, y_origin = columns[0].copy(), y[0]
        origin[ones] = 0
    columns -= origin
    sizes = np.maximum(columns.max(axis=0), -columns.min(axis=0))
    sizes[sizes == 0] = 1
    columns /= sizes

    coefficients = np.linalg.lstsq(columns, y - y_origin, rcond=1e-15)[0] / sizes
    coefficients[ones] += y_origin - origin @ coefficients
    return coefficients
