"""One variable of the watched program."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..trace.events import Origin, Place, Variable


class Tracked:
    def __init__(
        self,
        name: str,
        shape: list[int],
        dtype: str,
        read: Callable[[], np.ndarray | None],
        load: Callable[[np.ndarray], None],
        trainable: bool = True,
        auxiliary: bool = False,
    ) -> None:
        """`read` gives None while there is no value. What it gives may not be written to."""
        self.names, self.shape, self.dtype = [name], shape, dtype
        self.size = int(np.prod(shape, dtype=int))
        self.read, self.load = read, load
        self.trainable = trainable
        self.made_after = 0  # updates
        self.python_id = 0  # of the object that the program holds
        self.made_at: str | None = None
        self.auxiliary = auxiliary  # an optimizer's or a metric's own, which shows in its effects
        self.origin = Origin()
        self.place: Place | None = None
        self.trained = self.accumulates = self.evaluated = False
        # Under an adaptive optimizer: its mean squared gradient, and the epsilon beside the root.
        self.squared_gradient: Callable[[], tuple[np.ndarray, float] | None] = lambda: None
        self.renew("")

    def renew(self, new_id: str) -> None:
        self.id = new_id
        self.used = False
        self.is_reset = False  # its last write owed nothing to its training
        self.was_read = False  # by the program, since it was last given a value
        self.baseline: np.ndarray | None = None  # its value before training first changed it

    @property
    def has_started(self) -> bool:
        """Until then, whatever is written to it is its start."""
        return self.used or self.accumulates

    def call_it(self, python_name: str | None) -> None:
        """Adds the name that the source uses, first if TensorFlow's own is only a default."""
        if python_name and python_name not in self.names:
            is_default = self.names[0].lower().rstrip("_0123456789") == "variable"
            self.names.insert(0 if is_default else len(self.names), python_name)

    def describe(self) -> Variable:
        roles = self.trained, self.used, self.accumulates, self.evaluated, self.auxiliary
        return Variable(
            self.id, list(self.names), self.shape, self.dtype, self.origin, self.place, *roles
        )
