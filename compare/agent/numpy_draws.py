"""Shares the unseeded draws of NumPy and `random`, and so those of SciPy and scikit-learn.

Arrays and shuffles go through Draws. Single numbers and the rarer distributions come from streams
that start alike on both sides. A generator that the program has seeded is left as it is.
"""

from __future__ import annotations

import functools
import itertools
import random
import sys
import threading
from typing import Any, Callable

import numpy as np

from . import frames
from .draws import SEED, Draws, Site
from .patches import Patches

_RandomState = np.random.RandomState
_NOT_DRAWS = {"seed", "get_state", "set_state", "getstate", "setstate", "spawn"}
_KEPT_FLOATS = 65_536  # of one seeded draw, for the other side's TensorFlow
_KEPT_IN_ALL = 4_000_000
_LARGEST_POPULATION = 10_000  # that random.sample permutes whole
_SAMPLE = 4000  # values, from which a distribution's mean and spread are estimated


def _methods(generator: type) -> list[str]:
    public = [name for name in dir(generator) if name[0].islower() and name not in _NOT_DRAWS]
    return [name for name in public if callable(getattr(generator, name))]


def _shape(size: Any, *parameters: Any) -> list[int]:
    shape = np.broadcast(*parameters, 0, 0).shape if size is None else size
    return [int(side) for side in np.atleast_1d(shape)]


class NumPyDraws:
    def __init__(self, patches: Patches, draws: Draws) -> None:
        self._draws, self._job = draws, draws.job
        self._thread = threading.get_ident()
        self._sites: dict[object, Site] = {}
        self._room = _KEPT_IN_ALL
        self._depth = self._taken = 0
        self._entropy = itertools.count(SEED)
        self._apart = {"numpy": _RandomState(SEED + 1), "random": random.Random(SEED + 1)}
        self._signs = _RandomState(SEED + 2)
        state = self._random_state_class()
        self._unseeded = state(SEED)
        self._unseeded.is_seeded = False
        self._watch_numpy(patches, state)
        self._watch_random(patches)

    def _random_state_class(self) -> type:
        class Likeness(type):
            def __instancecheck__(cls, instance: object) -> bool:
                return isinstance(instance, _RandomState)

        def __init__(rng: Any, seed: Any = None) -> None:
            _RandomState.__init__(rng, seed)
            rng.is_seeded = seed is not None

        def seed(rng: Any, seed: Any = None) -> None:
            if seed is not None:
                rng.is_seeded = True
                _RandomState.seed(rng, seed)

        def set_state(rng: Any, state: Any) -> None:
            rng.is_seeded = True
            _RandomState.set_state(rng, state)

        def get_state(rng: Any, *args: Any, **kwargs: Any) -> Any:
            # A program saves and restores the state to shuffle two arrays alike.
            rng.is_seeded = rng.is_seeded or not frames.is_library(sys._getframe(1))
            return _RandomState.get_state(rng, *args, **kwargs)

        methods = {name: self._method(_RandomState, name) for name in _methods(_RandomState)}
        special = {each.__name__: each for each in (__init__, seed, set_state, get_state)}
        return Likeness("RandomState", (_RandomState,), {**methods, **special, "is_seeded": True})

    def _watch_numpy(self, patches: Patches, state: type) -> None:
        shared, native = self._unseeded, np.random.mtrand._rand
        patches.callback(native.set_state, native.get_state())
        native.seed(SEED + 3)  # for whoever took hold of its methods earlier
        patches.when_imported("scipy.stats", lambda stats: _lend(patches, stats, native, shared))
        patches.set(np.random, "RandomState", state)
        patches.set(np.random.mtrand, "_rand", shared)  # which SciPy and scikit-learn draw from
        for name in [*_methods(_RandomState), "seed", "get_state", "set_state"]:
            if hasattr(np.random, name):
                patches.set(np.random, name, getattr(shared, name))
        patches.set(np.random, "ranf", shared.random_sample)
        patches.set(np.random, "sample", shared.random_sample)
        # Generators made without a seed take their entropy from here.
        entropy = sys.modules[np.random.SeedSequence.__module__]
        patches.set(entropy, "randbits", lambda bits: next(self._entropy))
        names = _methods(np.random.Generator)
        methods = {name: self._method(np.random.Generator, name) for name in names}
        generator = type("Generator", (np.random.Generator,), {**methods, "is_seeded": True})

        def default_rng(original: Callable[..., Any], seed: Any = None) -> Any:
            if isinstance(seed, np.random.Generator):
                return seed
            rng = generator(original(next(self._entropy) if seed is None else seed).bit_generator)
            rng.is_seeded = seed is not None
            return rng

        patches.wrap(np.random, "default_rng", default_rng)

    def _method(self, base: type, name: str) -> Callable[..., Any]:
        native = getattr(base, name)
        shared = getattr(self, f"_shared_{name}", None)

        def method(rng: Any, *args: Any, **kwargs: Any) -> Any:
            is_outermost = not self._depth
            if is_outermost and not rng.is_seeded and self._is_a_librarys_own(name, args, kwargs):
                return getattr(self._apart["numpy"], name)(*args, **kwargs)
            self._depth += 1
            try:
                value = NotImplemented
                if shared and not self._job.sharing.one_stream:
                    value = shared(rng, *args, **kwargs)
                if value is NotImplemented:
                    taken = self._taken
                    value = native(rng, *args, **kwargs)
                    if is_outermost and not rng.is_seeded and taken == self._taken:
                        self._draws.saw_stream("numpy.random")
            finally:
                self._depth -= 1
            if not is_outermost or not (isinstance(value, float) or _is_floats(value)):
                return value
            return self._floats(
                value, lambda: native(base(np.random.PCG64(next(self._entropy))), *args, **kwargs)
            )

        method.__name__, method.__doc__ = name, native.__doc__
        return method

    def _is_a_librarys_own(self, name: str, args: Any, kwargs: Any) -> bool:
        """Keras draws seeds for itself. With one stream, so does whatever becomes a start."""
        caller = sys._getframe(2)
        while ".autograph." in str(caller.f_globals.get("__name__")):  # it calls for the user
            caller = caller.f_back  # type: ignore[assignment]
        if not self._job.sharing.one_stream:
            return name == "randint" and frames.is_library(caller)
        if frames.is_library(caller) or not self._job.sharing.apart:
            return frames.is_library(caller)
        trial = getattr(_RandomState(0), name, lambda *a, **k: None)
        return name != "shuffle" and _is_floats(trial(*args, **kwargs), self._job.sharing.apart)

    def _floats(self, value: Any, again: Callable[[], Any]) -> Any:
        """Notes a draw that may become a start. To find out, a job has it redrawn."""
        size = np.size(value)
        self._draws.numpy_sizes.add(size)
        if size not in self._job.redrawn and not any(n < size <= 8 for n in self._job.redrawn):
            return value
        samples = np.array([again() for _ in range(_SAMPLE // max(size, 1) + 1)])
        signs = self._signs.choice([-1, 1], np.shape(value)) * self._job.redraw
        redrawn = samples.mean() + samples.std() * signs
        return redrawn.astype(value.dtype) if np.ndim(value) else float(redrawn)

    def _site(self, what: str) -> Site:
        self._taken += 1
        frame = next(frames.user_frames(), None)
        ahead = threading.get_ident() != self._thread
        key = what, ahead, frame and (frame.f_code, frame.f_lineno)
        if key not in self._sites:
            self._sites[key] = self._draws.site(what, library="numpy", ahead=ahead)
        return self._sites[key]

    def _standard(self, rng: Any, family: str, shape: list[int], **settings: Any) -> Any:
        """Standard numbers, or NotImplemented for a single one."""
        if not shape or 0 in shape:
            return NotImplemented
        site = self._site("noise")
        if not rng.is_seeded:
            shown = {name: float(each) for name, each in settings.items() if np.ndim(each) == 0}
            return self._draws.take(site, family, shape, shown)
        base = _RandomState if isinstance(rng, _RandomState) else np.random.Generator
        draw = base.standard_normal if family == "normal" else base.uniform
        values = draw(rng, size=shape)
        self._draws.saw_seeded(site, family, shape, self._kept(values, _KEPT_FLOATS))
        return values

    def _kept(self, values: np.ndarray, most: int) -> np.ndarray | None:
        if values.size > min(most, self._room):
            return None
        self._room -= values.size
        return values.copy()

    def _shared_standard_normal(self, rng: Any, size: Any = None, *other: Any, **more: Any) -> Any:
        return NotImplemented if other or more else self._standard(rng, "normal", _shape(size))

    def _shared_normal(self, rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if np.any(np.less(scale, 0)):
            return NotImplemented  # NumPy will complain
        values = self._standard(rng, "normal", _shape(size, loc, scale), mean=loc, spread=scale)
        return values if values is NotImplemented else loc + np.multiply(scale, values)

    def _shared_random_sample(self, rng: Any, size: Any = None, *other: Any, **more: Any) -> Any:
        return NotImplemented if other or more else self._standard(rng, "uniform", _shape(size))

    _shared_random = _shared_random_sample

    def _shared_uniform(self, rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        values = self._standard(rng, "uniform", _shape(size, low, high), low=low, high=high)
        return values if values is NotImplemented else low + np.subtract(high, low) * values

    def _shared_randint(
        self, rng: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int, **more: Any
    ) -> Any:
        low, high = (0, low) if high is None else (low, high)
        shape = _shape(size, low, high)
        if rng.is_seeded or more or not shape or 0 in shape or np.any(np.less_equal(high, low)):
            return NotImplemented
        fractions = self._draws.take(self._site("sample"), "integers", shape)
        return (low + np.floor(np.subtract(high, low) * fractions).astype(np.int64)).astype(dtype)

    _shared_integers = _shared_randint

    def _shared_choice(self, rng: Any, *args: Any, **kwargs: Any) -> Any:
        """RandomState's is made of its other methods, and Generator's is not."""
        if rng.is_seeded or isinstance(rng, _RandomState) or {"axis", "shuffle"} & set(kwargs):
            return NotImplemented
        return (
            _RandomState.choice(self._unseeded, *args, **kwargs)
            if np.ndim(args[0]) < 2
            else NotImplemented
        )

    def _shared_permutation(self, rng: Any, x: Any, *other: Any, **more: Any) -> Any:
        if other or more:
            return NotImplemented
        items = np.arange(x) if isinstance(x, (int, np.integer)) else np.asarray(x)
        return items[self._permutation(rng, len(items))] if items.ndim else NotImplemented

    def _shared_shuffle(self, rng: Any, x: Any, *other: Any, **more: Any) -> Any:
        if other or more or type(x) not in (list, np.ndarray):
            return NotImplemented
        order = self._permutation(rng, len(x))
        x[:] = x[order] if isinstance(x, np.ndarray) else [x[index] for index in order]
        return None

    def _permutation(self, rng: Any, size: int) -> np.ndarray:
        site = self._site("shuffle")
        if not rng.is_seeded:
            return self._draws.take(site, "permutation", [size])
        order = np.arange(size)
        (_RandomState if isinstance(rng, _RandomState) else np.random.Generator).shuffle(rng, order)
        is_own = self._depth == 1  # and not on the way to `choice`
        self._draws.saw_seeded(site, "permutation", [size], self._kept(order, size * is_own))
        return order

    def _watch_random(self, patches: Patches) -> None:
        patches.callback(random.setstate, random.getstate())
        random.seed(SEED)
        seeded = []

        def seed(original: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
            if any(value is not None for value in [*args, *kwargs.values()]):
                seeded.append(True)
                original(*args, **kwargs)

        def draw(name: str, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            if (
                not seeded
                and frames.is_library(sys._getframe(2))
                and ".autograph." not in sys._getframe(2).f_globals.get("__name__", "")
            ):
                return getattr(self._apart["random"], name)(*args, **kwargs)
            shares = not (seeded or kwargs or self._job.sharing.one_stream)
            if shares and name == "shuffle" and len(args) == 1 and type(args[0]) is list:
                return self._shared_shuffle(self._never_seeded, args[0])
            if shares and name == "sample" and len(args) == 2 and _can_permute(*args):
                return [
                    args[0][i]
                    for i in self._permutation(self._never_seeded, len(args[0]))[: args[1]]
                ]
            if not seeded:
                self._draws.saw_stream("random")
            value = original(*args, **kwargs)
            return (
                self._floats(value, lambda: original(*args, **kwargs))
                if type(value) is float
                else value
            )

        def seed_instance(original: Callable[..., Any], rng: Any, a: Any = None, **k: Any) -> None:
            # Only the user's: tempfile, for one, needs names that differ between processes.
            caller = sys._getframe(3).f_globals.get("__name__")
            original(rng, SEED if a is None and caller == "__main__" else a, **k)

        self._never_seeded = type("Unseeded", (), {"is_seeded": False})
        patches.wrap(random, "seed", seed)
        patches.wrap(random.Random, "seed", seed_instance)
        for name in _methods(random.Random):
            if hasattr(random, name):
                patches.wrap(random, name, functools.partial(draw, name))


def _lend(patches: Patches, stats: Any, native: Any, shared: Any) -> None:
    """Each of SciPy's distributions keeps the generator that NumPy had when it was imported."""
    for distribution in list(vars(stats).values()):
        if getattr(distribution, "__dict__", {}).get("_random_state") in (native, shared):
            distribution._random_state = shared
            patches.callback(setattr, distribution, "_random_state", native)


def _is_floats(value: Any, sizes: list[int] | None = None) -> bool:
    is_float = isinstance(value, float) or getattr(value, "dtype", np.dtype(int)).kind == "f"
    return is_float and (sizes is None or np.size(value) in sizes)


def _can_permute(population: Any, count: Any) -> bool:
    return (
        type(population) in (list, range, tuple)
        and 0 < count <= len(population) <= _LARGEST_POPULATION
    )
