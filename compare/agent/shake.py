"""Adds rounding noise to the rewrite's gradients, to see how much its optimizer makes of that.

A gradient that has shrunk by cancellation, such as sigmoid(z) - y for a confident model, keeps the
rounding of the size that it once had. Moving the weights a little does not redraw that error.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from .relay import Relay
from .watched import Watched


class Shaker:
    def __init__(self, trial: int, relay: Relay) -> None:
        # Odd and even trials get opposite noise.
        self._random, self._sign = np.random.RandomState((trial + 1) // 2), (-1) ** trial
        self._relay = relay
        self._largest: dict[Watched, float] = {}

    def noise_for(self, variable: Watched, gradient: Any) -> Any:
        receive = functools.partial(self._noise, variable)
        return tf.stop_gradient(self._relay.send(receive, [gradient], answer=True)[0])

    def _noise(self, variable: Watched, values: list[np.ndarray]) -> list[np.ndarray]:
        (gradient,) = values
        largest = max(self._largest.get(variable, 0.0), float(np.abs(gradient).max()))
        self._largest[variable] = largest
        size = self._sign * largest * 2.0 ** (-52 if gradient.itemsize == 8 else -23)
        # A gradient of exactly zero is not the result of rounding.
        signs = self._random.choice([-1, 1], gradient.shape) * (gradient != 0)
        return [np.asarray(size * signs, gradient.dtype)]
