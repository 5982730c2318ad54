"""The data of the nine programs. Each function returns (x, y), one row per example."""

from __future__ import annotations

from pathlib import Path

import numpy as np


def seventeen_points() -> tuple[np.ndarray, np.ndarray]:
    """The training set of the linear regression in Aymeric Damien's TensorFlow-Examples."""
    # fmt: off
    x = [3.3, 4.4, 5.5, 6.71, 6.93, 4.168, 9.779, 6.182, 7.59,
         2.167, 7.042, 10.791, 5.313, 7.997, 5.654, 9.27, 3.1]
    y = [1.7, 2.76, 2.09, 3.19, 1.694, 1.573, 3.366, 2.596, 2.53,
         1.221, 2.827, 3.465, 1.65, 2.904, 2.42, 2.94, 1.3]
    # fmt: on
    return np.array(x), np.array(y)


def seventeen_points_test() -> tuple[np.ndarray, np.ndarray]:
    """The eight points held out from seventeen_points."""
    x = [6.83, 4.668, 8.9, 7.91, 5.7, 8.7, 3.1, 2.1]
    y = [1.84, 2.273, 3.2, 2.831, 2.92, 3.24, 1.35, 1.03]
    return np.array(x), np.array(y)


def six_points() -> tuple[np.ndarray, np.ndarray]:
    """Six points near a line, few enough to fit by hand."""
    return np.array([1.0, 1.5, 2.0, 2.5, 3.0, 4.0]), np.array([10.0, 11.0, 20.0, 27.0, 30.0, 34.0])


def iris() -> tuple[np.ndarray, np.ndarray]:
    """Petal width and sepal length of 150 flowers. iris.csv gives the credit."""
    table = np.loadtxt(Path(__file__).with_name("iris.csv"), delimiter=",")
    return table[:, 0], table[:, 1]


def exam_scores() -> tuple[np.ndarray, np.ndarray]:
    """Five students: their marks in quiz 1, the midterm and quiz 2, and in the final."""
    x = [[73, 80, 75], [93, 88, 93], [89, 91, 90], [96, 98, 100], [73, 66, 70]]
    y = [152, 185, 180, 196, 142]
    return np.array(x, dtype=float), np.array(y, dtype=float)


def noisy_line() -> tuple[np.ndarray, np.ndarray]:
    """Ten points around 3x + 2, drawn from np.random."""
    x = np.random.rand(10).astype(np.float32)
    y = 3 * x + 2
    return x, y + 0.15 * np.random.randn(10)


def noisy_quartic() -> tuple[np.ndarray, np.ndarray]:
    """Fifty points around a quartic, drawn from np.random.

    Quirk: `x * 2` is the original's slip for `x ** 2`, so the curve has no square term.
    """
    x = np.random.rand(50).astype(np.float32)
    y = 0.14 * x**4 - 0.35 * x**3 + 0.2 * x * 2 + 0.01 * x + 2
    return x, y + 0.009 * np.random.randn(50)
