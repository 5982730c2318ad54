"""Gives both programs the same unseeded draws from NumPy and `random`.

Both start from one seed. A draw that only one side makes would shift the rest, so draws that
become starting weights, and those that Keras makes for itself, come from a stream apart.
Once a program sets a seed of its own, nothing is diverted.
"""

from __future__ import annotations

import functools
import itertools
import random
import sys
from typing import Any, Callable

import numpy as np

from . import frames
from .patches import Patches

SEED = 20151109  # unlike any that a script would choose. Recordings depend on it.
_KEPT_VALUES = 20_000_000
_NOT_DRAWS = {"seed", "get_state", "set_state", "getstate", "setstate", "spawn"}


def _methods(generator: type) -> list[str]:
    public = [name for name in dir(generator) if name[0].islower() and name not in _NOT_DRAWS]
    return [name for name in public if callable(getattr(generator, name))]


class Draws:
    def __init__(self, patches: Patches, start_draws: list[str]) -> None:
        self.count = 0  # of the program's own unseeded draws
        self._diverted = set(start_draws)
        self._recent: list[tuple[str, np.ndarray]] = []
        self._room = _KEPT_VALUES
        self._entropy = itertools.count(SEED)
        patches.callback(np.random.set_state, np.random.get_state())
        patches.callback(random.setstate, random.getstate())
        self._watch_module(patches, np.random, np.random.RandomState(SEED + 1))
        self._watch_module(patches, random, random.Random(SEED + 1))
        # Generators made without a seed take their entropy from here.
        entropy = sys.modules[np.random.SeedSequence.__module__]
        patches.set(entropy, "randbits", lambda bits: next(self._entropy))
        patches.wrap(np.random, "default_rng", self._default_rng)
        patches.wrap(random.Random, "seed", self._seed_instance)

    def that_gave(self, starts: list[np.ndarray]) -> list[str]:
        """The places, not yet diverted, whose draws became these starting values."""
        found = {place for place, drawn in self._recent if any(_gave(drawn, s) for s in starts)}
        self._recent, self._room = [], _KEPT_VALUES
        return sorted(found)

    def _watch_module(self, patches: Patches, module: Any, apart: Any) -> None:
        module.seed(SEED)
        seeded = []

        def seed(original: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
            if any(value is not None for value in [*args, *kwargs.values()]):
                seeded.append(True)
                original(*args, **kwargs)

        def draw(name: str, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            if seeded:
                return original(*args, **kwargs)
            return self._draw(original, getattr(apart, name), sys._getframe(2), args, kwargs)

        patches.wrap(module, "seed", seed)
        for name in _methods(type(apart)):
            if hasattr(module, name):
                patches.wrap(module, name, functools.partial(draw, name))

    def _default_rng(self, original: Callable[..., Any], seed: Any = None) -> Any:
        if seed is not None:
            return original(seed)
        shared, apart = original(next(self._entropy)), original([SEED, 1])

        def method(name: str) -> Callable[..., Any]:
            return lambda _, *args, **kwargs: self._draw(
                getattr(shared, name), getattr(apart, name), sys._getframe(1), args, kwargs
            )

        methods = {name: method(name) for name in _methods(np.random.Generator)}
        return type("Generator", (np.random.Generator,), methods)(shared.bit_generator)

    def _seed_instance(
        self, original: Callable[..., Any], rng: Any, a: Any = None, **k: Any
    ) -> None:
        # Only the user's: tempfile, for one, needs names that differ between processes.
        caller = sys._getframe(3).f_globals.get("__name__")
        original(rng, SEED if a is None and caller == "__main__" else a, **k)

    def _draw(self, shared: Any, apart: Any, caller: Any, args: Any, kwargs: Any) -> Any:
        while ".autograph." in str(caller.f_globals.get("__name__")):  # it calls for the user
            caller = caller.f_back
        if frames.is_library(caller):
            return apart(*args, **kwargs)
        outer = caller.f_back or caller
        place = f"{caller.f_code.co_name}:{caller.f_lineno}:{caller.f_lasti}:{outer.f_lineno}"
        if place in self._diverted:
            return apart(*args, **kwargs)
        self.count += 1
        value = shared(*args, **kwargs)
        is_float = isinstance(value, float) or getattr(value, "dtype", np.dtype(int)).kind == "f"
        if is_float and self._room > 0:
            self._recent.append((place, np.array(value).ravel()))
            self._room -= np.size(value) + 1000  # so that many small draws fill it too
        return value


def _gave(drawn: np.ndarray, start: np.ndarray) -> bool:
    """Whether `start` is `drawn`, scaled or shifted."""
    start = start.ravel()
    if drawn.size != start.size or not start.any() or not drawn.all():
        return False
    if drawn.size > 3:
        return bool(np.ptp(start) > 0 and abs(np.corrcoef(drawn, start)[0, 1]) > 1 - 1e-9)
    # A few values fit any line, so only a factor that someone would type counts.
    for shift in (0, 0.5):
        factors = start / (drawn - shift)
        if np.allclose(factors, float(f"{factors[0]:.2g}"), rtol=3e-7, atol=0):
            return True
    return False
