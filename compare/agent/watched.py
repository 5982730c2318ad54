"""One variable of the watched program."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from .messages import Weight


class Watched:
    def __init__(
        self, variable: Any, read: Callable[[], Any], load: Callable[[np.ndarray], Any]
    ) -> None:
        self.id = ""
        self.names = [variable.name.rpartition(":")[0] or variable.name]
        self.shape = [int(size) for size in variable.shape]
        self.dtype = variable.dtype.base_dtype
        self.trainable = bool(variable.trainable)
        self.trained = False
        self.random = False
        self.value: Any = None
        self.before: Any = None
        self.followed = False
        self.has_trained = False
        self.overridden = False
        self._own: Any = None
        self._shift: Any = 0  # what lockstep has added during this update
        self._read, self._load = read, load

    def renew(self, new_id: str) -> None:
        self.id = new_id
        self.has_trained = self.overridden = False

    def call_it(self, python_name: str | None) -> None:
        """Adds the name that the source uses, first if TensorFlow's own is only a default."""
        if python_name and python_name not in self.names:
            is_default = self.names[0].lower().rstrip("_0123456789") == "variable"
            self.names.insert(0 if is_default else len(self.names), python_name)

    def refresh(self) -> bool:
        """Reads the value. False if there is none, yet or any more."""
        self.value = self._read()
        return self.value is not None

    def is_current(self) -> bool:
        now = self._read()
        return now is None or np.asarray(now).tobytes() == np.asarray(self.value).tobytes()

    def start_from(self, value: np.ndarray) -> None:
        if np.isnan(value).all():
            return
        if not self.overridden:
            self._own, self.overridden = self.value, True
        self.value = self._filled(value.reshape(self.shape))
        self._load(self.value)

    def own_start(self) -> np.ndarray:
        return plain(self._own if self.overridden else self.value)

    def put_back(self, guide: np.ndarray) -> None:
        value = self._filled(guide)
        self._shift = self._shift + (value.astype(float) - self.value)
        self.value = value

    def finish_step(self) -> np.ndarray:
        """Where the update alone took the variable from `before`."""
        after = np.asarray(self.value - self._shift, self.value.dtype)
        self.before, self._shift = self.value, 0
        return after

    def describe(self, used: bool) -> Weight:
        flags = self.trainable, self.trained, used, self.random
        return Weight(self.id, list(self.names), self.shape, self.dtype.name, *flags)

    def _filled(self, value: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(value), self.value, value).astype(self.dtype.as_numpy_dtype)


def plain(value: Any) -> np.ndarray:
    """An array in a dtype that any NumPy can read: half precision is widened."""
    array = np.asarray(value)
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)


def join(rows: list[list[Any]]) -> np.ndarray:
    """[update][variable] values as one [update, value] table."""
    return np.hstack([plain(column).reshape(len(rows), -1) for column in zip(*rows)])


def split(row: np.ndarray, variables: list[Watched]) -> list[np.ndarray]:
    parts, start = [], 0
    for variable in variables:
        parts.append(row[start : start + variable.value.size].reshape(variable.shape))
        start += variable.value.size
    return parts


def probe_values(shape: list[int], kind: str) -> np.ndarray:
    """A start that is the same however the variables are paired.

    "flat" is one value throughout. "pattern" also varies within each matrix, so that hidden units
    differ; it depends only on the shape, and is the same for a transposed one.
    """
    sides = [size for size in shape if size > 1]
    if kind == "flat" or len(sides) != 2:
        return np.full(shape, 0.07)
    i, j = np.indices(sides) + 1
    return (np.sin(1.7 * i * j + i + j) / np.sqrt(max(sides))).reshape(shape)
