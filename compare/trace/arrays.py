"""Ways of making large tensors small enough to send and to keep."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .codec import message

EVIDENCE_VALUES = 20_000  # of each variable: enough to fit a penalty or a factor. Part of format 2.


def plain(value: Any) -> np.ndarray:
    """An array in a dtype that any NumPy can read: half precision is widened."""
    array = np.asarray(value)
    return array if array.dtype.char in "fd" else array.astype(np.float32)


@functools.lru_cache(256)
def sample(size: int, most: int = EVIDENCE_VALUES) -> np.ndarray:
    """The positions that stand for a variable of this size. Both sides pick the same."""
    if size <= most:
        return np.arange(size)
    return np.unique(np.random.RandomState(0).randint(0, size, most))


def sampled(values: np.ndarray, size: int) -> np.ndarray:
    """The evidence of a variable with `size` values, which may have been sampled already."""
    flat = np.ravel(values)
    return flat[sample(size)] if len(flat) == size else flat


@message
@dataclass(frozen=True)
class Fingerprint:
    """Sums over a tensor's values. They ignore its layout, and add up over batches."""

    shape: list[int]
    total: float
    magnitude: float  # the sum of absolute values
    squares: float

    @staticmethod
    def of(tensor: Any) -> Fingerprint:
        array = np.asarray(tensor)
        flat = array.ravel().astype(np.float64)
        with np.errstate(all="ignore"):
            sums = flat.sum(), np.abs(flat).sum(), np.square(flat).sum()
        return Fingerprint(list(array.shape), *map(float, sums))

    def __add__(self, other: Fingerprint) -> Fingerprint:
        """As if the two were joined along their rows."""
        rows = sum(each.shape[0] if each.shape else 1 for each in (self, other))
        return Fingerprint(
            [rows, *self.shape[1:]],
            self.total + other.total,
            self.magnitude + other.magnitude,
            self.squares + other.squares,
        )

    @property
    def size(self) -> int:
        size = 1
        for side in self.shape:
            size *= side
        return size

    @property
    def mean(self) -> float:
        return self.total / max(self.size, 1)

    @property
    def rms(self) -> float:
        return float((self.squares / max(self.size, 1)) ** 0.5)

    @property
    def spread(self) -> float:
        return float(max(self.rms * self.rms - self.mean * self.mean, 0) ** 0.5)

    @property
    def moments(self) -> np.ndarray:
        """Three figures in the units of the values: the mean, the mean magnitude and the RMS."""
        return np.array([self.mean, self.magnitude / max(self.size, 1), self.rms])
