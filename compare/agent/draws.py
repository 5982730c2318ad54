"""Gives two programs the same random numbers.

Every draw is made from a key. The legacy program reports its keys, and the rewrite takes the key of
the legacy draw that corresponds to its own: one of the same family and size, before the same
update. Draws that run ahead of training, as a dataset's do, correspond by their count instead.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass, field, replace
from typing import Callable, Iterator

import numpy as np

from ..trace.events import OUTSIDE, STARTING, Draw, Unshared
from ..trace.jobs import Job
from . import frames
from .orders import ORDERS

SEED = 20151109  # unlike any that a script would choose. Recordings depend on it.
FAMILIES = ["normal", "truncated", "uniform", "integers", "permutation", "buffer", "sampler"]
_COUNTED, _BY_SITE, _PRIVATE = range(3)  # the first number of a key
_TRUNCATION = 2  # standard deviations
_REMEMBERED_TOKENS = 4096
_LARGE_START = 100_000  # values: no other side has to repeat it, so a quicker generator will do
_local = threading.local()


@dataclass
class Site:
    """A place in the program that draws."""

    what: str
    library: str = "tensorflow"
    location: str | None = None
    in_graph: bool = False  # its calls come in no fixed order with those of other sites
    ahead: bool = False  # it may run ahead of training, in another thread
    serial: int = 0
    loop: int = 0
    iteration: tuple[int, ...] = ()  # of each TF1 loop around it
    calls: dict[tuple[int, ...], Iterator[int]] = field(
        default_factory=lambda: defaultdict(itertools.count)
    )

    def at(self, iteration: tuple[int, ...]) -> Site:
        return replace(self, iteration=iteration)

    def next_key(self) -> list[int]:
        return [self.serial, next(self.calls[self.iteration]), *self.iteration]


def generator(key: list[int]) -> np.random.RandomState:
    """RandomState, since its streams are the same in every version of NumPy."""
    if not hasattr(_local, "generator"):
        _local.generator = _RandomState()
    _local.generator.seed(np.array([SEED, *key], np.int64).astype(np.uint32))
    return _local.generator


_RandomState = np.random.RandomState


def numbers(draw: Draw) -> np.ndarray:
    if draw.values is not None:
        return draw.values
    source = generator(draw.key)
    if draw.family == "permutation":
        return source.permutation(draw.size)
    is_uniform = draw.family in ("uniform", "integers")
    sample: Callable[[int], np.ndarray] = (
        source.random_sample if is_uniform else source.standard_normal
    )
    if draw.key[0] == _PRIVATE and draw.size > _LARGE_START:
        quick = np.random.Generator(np.random.SFC64(draw.key))
        method = quick.random if is_uniform else quick.standard_normal
        sample = functools.partial(method, dtype=np.float32)  # type: ignore[assignment]
    values = sample(draw.size)
    redo = (
        np.flatnonzero(np.abs(values) > _TRUNCATION) if draw.family == "truncated" else values[:0]
    )
    while len(redo):
        values[redo] = sample(len(redo))
        redo = redo[np.abs(values[redo]) > _TRUNCATION]
    return values.reshape(draw.shape)


class Draws:
    def __init__(self, job: Job, report: Callable[[Draw | Unshared], None]) -> None:
        self.job, self.phase = job, OUTSIDE
        self.offered: Callable[[], list[Draw]] = list  # the legacy draws before the next update
        self.numpy_sizes: set[int] = set()  # of the floats that NumPy has drawn
        self._report = report
        self._update = 0
        self._sites = itertools.count(1)
        self._counts: Counter[tuple[str, str, int]] = Counter()
        self._tokens: OrderedDict[object, list[Draw]] = OrderedDict()
        self._taken: set[tuple[str, str, int]] = set()
        self._exhausted: set[object] = set()  # kinds of draw for which no partner is left
        self._made: Counter[object] = Counter()  # of each kind, since the last update
        self._by_key: dict[tuple[int, ...], Draw] = {}  # those that are offered
        self._held: list[Draw] | None = None  # made during one execution of a graph
        self._recent: list[list[int]] = []
        self._orders: dict[int, tuple[list[int], np.ndarray, np.ndarray]] = {}
        self._unshared: set[str] = set()
        self._lock = threading.RLock()

    def site(self, what: str, **about: object) -> Site:
        return Site(what, location=frames.made_at(), serial=next(self._sites), **about)  # type: ignore[arg-type]

    def next_update(self) -> None:
        self._update += 1
        self._taken, self._recent, self._exhausted, self._by_key = set(), [], set(), {}
        self._made.clear()

    def might_have_made(self, size: int) -> bool:
        """Whether a start of this size, which TensorFlow was handed, could be a NumPy draw."""
        return size in self.numpy_sizes or any(size < each <= 8 for each in self.numpy_sizes)

    def recent_keys(self) -> list[list[int]]:
        keys, self._recent = self._recent, []
        return keys

    def begin(self, phase: str) -> str:
        """A graph is about to run. Returns what `finish` needs."""
        earlier, self.phase, self._held = self.phase, phase, []
        return earlier

    def finish(self, earlier: str) -> list[list[int]]:
        """Reports the graph's draws in the order in which it was built, and returns their keys."""
        held, self._held, self.phase = self._held or [], None, earlier
        if self.job.legacy:
            held.sort(key=lambda draw: (draw.site, draw.key[3:]))  # then by iteration
        for draw in held:
            self._report(draw)
        return [draw.key for draw in held]

    @contextlib.contextmanager
    def starting(self) -> Iterator[None]:
        earlier, self.phase = self.phase, STARTING
        try:
            yield
        finally:
            self.phase = earlier

    def cannot_share(self, operation: str) -> None:
        if operation not in self._unshared and self.phase != STARTING:
            self._unshared.add(operation)
            self._report(Unshared(self._update, operation, frames.location()))

    def saw_stream(self, name: str) -> None:
        """Draws from a stream of their own are shared only with the same call on the other side."""
        if self._update and name not in self._unshared:
            self._unshared.add(name)
            self._report(
                Draw(self._update, name, [], [], OUTSIDE, "numpy", name, {}, frames.location())
            )

    def saw_seeded(
        self, site: Site, family: str, shape: list[int], values: np.ndarray | None
    ) -> None:
        """The program's own seed made these numbers. The other side's TensorFlow may use them."""
        with self._lock:
            draw = self._counted(self._blank(site, family, shape, {}))
            self._note(replace(draw, seeded=True, values=values), site)

    def take(
        self,
        site: Site,
        family: str,
        shape: list[int],
        settings: dict[str, float] | None = None,
        token: object = None,
    ) -> np.ndarray:
        """Standard numbers of a family. Equal tokens mark a draw that the program repeats."""
        sources = self.sources(site, family, shape, settings or {}, token)
        if family == "permutation":
            return self._order(sources[0])
        values = [numbers(source) for source in sources]
        if self.job.sharing.mirrored and (sources[0].what == "dropout") != (site.what == "dropout"):
            values = [1 - each for each in values] if family == "uniform" else values
        if len(values) > 1:
            return np.stack(values, _stacking_axis(shape, sources[0].shape) or 0)
        return np.reshape(np.transpose(values[0], _axes(shape, sources[0].shape)), shape)

    def sources(
        self, site: Site, family: str, shape: list[int], settings: dict[str, float], token: object
    ) -> list[Draw]:
        """The draws whose keys make this one: itself, its legacy partner, or several of those."""
        with self._lock:
            draw = self._blank(site, family, shape, settings)
            token = None if token is None else (token, family, draw.size)
            sources = self._tokens.get(token) or self._choose(draw, site)
            if token is not None:
                self._tokens[token] = sources
                if len(self._tokens) > _REMEMBERED_TOKENS:
                    self._tokens.popitem(last=False)
            if draw.phase != STARTING:  # starts are compared, not shared
                self._note(replace(draw, key=sources[0].key), site)
            return sources

    def _blank(self, site: Site, family: str, shape: list[int], settings: dict[str, float]) -> Draw:
        phase = OUTSIDE if site.ahead else self.phase
        about = site.library, site.what, settings, site.location, site.serial, site.loop
        return Draw(self._update, family, shape, [], phase, *about)

    def _note(self, draw: Draw, site: Site) -> None:
        if self._held is None or site.ahead:
            self._recent = [*self._recent[-100:], draw.key]
            self._report(draw)
        else:
            self._held.append(draw)

    def _choose(self, draw: Draw, site: Site) -> list[Draw]:
        if draw.phase == STARTING:
            return [replace(draw, key=[_PRIVATE, int(self.job.legacy), *site.next_key()])]
        if site.ahead or draw.family in ("permutation", "buffer"):
            return [self._given(self._counted(draw))]
        kind = draw.library, draw.phase, draw.family, *draw.shape
        self._made[kind] += 1
        is_unused = self._made[kind] <= self.job.sharing.unused.get(str(draw.size), 0)
        if self.job.follows and kind not in self._exhausted and not is_unused:
            partners = self._twin(draw) or self._partners(draw)
            for each in partners:
                self._taken.add((draw.phase, draw.library, id(each)))
                if each.key[0] == _COUNTED:
                    self._counts[self._stream(draw)] = each.key[-1] + 1
            if partners:
                return partners
            self._exhausted.add(kind)
        if site.in_graph and self.job.legacy:
            return [replace(draw, key=[_BY_SITE, *site.next_key()])]
        return [self._counted(draw)]

    def _counted(self, draw: Draw) -> Draw:
        stream = self._stream(draw)
        count = self._counts[stream]
        self._counts[stream] += 1
        if draw.family in ("permutation", "buffer") and draw.library == "tensorflow":
            count += self.job.sharing.skipped
        return replace(draw, key=[_COUNTED, FAMILIES.index(draw.family), draw.size, count])

    def _stream(self, draw: Draw) -> tuple[str, str, int]:
        """A rewrite's stray TensorFlow draws must not shift those that it makes with NumPy."""
        apart = self.job.follows and draw.family not in ("permutation", "buffer")
        return draw.library if apart else "", draw.family, draw.size

    def _given(self, draw: Draw) -> Draw:
        given = (each for each in self.job.sharing.given if each.key == draw.key)
        return next(given, draw) if draw.library == "tensorflow" else draw

    def _twin(self, draw: Draw) -> list[Draw]:
        """The very same call on the other side. A program may make a great many, for its data."""
        self._by_key = self._by_key or {tuple(each.key): each for each in self.offered()}
        count = self._counts[self._stream(draw)]
        twin = self._by_key.get((_COUNTED, FAMILIES.index(draw.family), draw.size, count))
        if not twin or twin.seeded or self.job.sharing.order:
            return []
        alike = (twin.library, twin.phase, twin.shape) == (draw.library, draw.phase, draw.shape)
        return [twin] * alike

    def _partners(self, draw: Draw) -> list[Draw]:
        offered = [each for each in self.offered() if self._may_take(draw, each)]
        in_order = ORDERS[self.job.sharing.order]
        same = in_order([each for each in offered if each.size == draw.size])
        same.sort(key=lambda each: (each.phase != draw.phase, each.library != draw.library))
        same.sort(key=lambda each: _sides(each.shape) != _sides(draw.shape))
        free = [each for each in same if self._is_free(draw, each)][:1]
        for first in [] if same else [each for each in offered if self._is_free(draw, each)]:
            if _stacking_axis(draw.shape, first.shape) is not None:  # one for each time step
                series = in_order([each for each in offered if each.shape == first.shape])
                free = [e for e in series if self._is_free(draw, e)][: draw.size // first.size]
                free = free if len(free) * first.size == draw.size else []
                break
        return free

    def _is_free(self, draw: Draw, offered: Draw) -> bool:
        is_early = offered.key[0] == _COUNTED and offered.key[-1] < self._counts[self._stream(draw)]
        if is_early and draw.library == offered.library:
            return False  # the rewrite drew it before an earlier update
        return (draw.phase, draw.library, id(offered)) not in self._taken

    @staticmethod
    def _may_take(draw: Draw, offered: Draw) -> bool:
        in_phase = OUTSIDE in (draw.phase, offered.phase) or draw.phase == offered.phase
        # Between two NumPy programs, a seed stays in force.
        usable = not offered.seeded or (offered.values is not None and draw.library == "tensorflow")
        return offered.family == draw.family and in_phase and usable

    def _order(self, draw: Draw) -> np.ndarray:
        """A program may shuffle its data afresh each time, or shuffle what it shuffled last."""
        order, composed = numbers(draw), self.job.sharing.composed
        result = order
        if composed and draw.size in self._orders:
            key, drawn, last = self._orders[draw.size]
            if key == draw.key:
                return last
            result = last[order] if composed > 0 else np.argsort(drawn)[order]
        self._orders[draw.size] = draw.key, order, result
        return result


def _sides(shape: list[int]) -> list[int]:
    return [side for side in shape if side != 1]


def _stacking_axis(whole: list[int], part: list[int]) -> int | None:
    """The axis along which draws shaped like `part` fill `whole`. Time comes after the batch."""
    axes = [axis for axis in range(len(whole)) if whole[:axis] + whole[axis + 1 :] == part]
    return None if not axes or not part else 1 if 1 in axes else axes[0]


def _axes(wanted: list[int], given: list[int]) -> list[int] | None:
    """How to transpose a draw that the other side makes with its axes in another order."""
    turns = wanted != given and sorted(wanted) == sorted(given) and len(set(given)) == len(given)
    return [given.index(side) for side in wanted] if turns else list(range(len(given)))
