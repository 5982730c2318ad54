"""Runs a TF1 script whose expressions report their values, and sends what it saw.

This runs in the watched process, on Python 3.7 too. `watching.py` wrote the instrumented source.
"""

from __future__ import annotations

import builtins
import collections
import contextlib
import functools
import inspect
import itertools
import os
import sys
from typing import Any, Callable, Iterable, Iterator

import tensorflow as tf

from ...agent.patches import Patches
from ...trace.events import End
from ...trace.jobs import Job
from .substitute import FILE, Substitute
from .values import Values, ancestors, is_variable

_SHORT_LIST = 32  # a loop over so few goes through models or settings, and is never cut short
_MOST_SAMPLES = 40  # of one expression: more than the layers that one helper is likely to build
_WRITES = ("Apply", "Assign", "Scatter")  # in the type of any operation that changes a variable
_MODULES = ("math", "linalg", "random", "io", "strings", "sparse", "signal", "debugging", "nn")
v1 = tf.compat.v1


def watch(program: Callable[[], Any], job: Job, send: Callable[[Any], Any]) -> None:
    script, observer = Substitute(program), Observer(job.limit)
    with Patches() as patches:
        observer.install(patches)
        error = script.run()
    names = script.order["names"]
    missing = [name for name in names if _has(v1, name) and not _has(tf.compat.v2, name)]
    send(
        {
            **observer.report(),
            "missing": {name: _moved_to(name) for name in missing},
            "other_files": _other_files(script.namespace),
        }
    )
    # Loops that were cut short may well upset the code after them.
    send(End(error=None if observer.is_late() else error))


def _has(found: Any, name: str) -> bool:
    for part in name.split(".")[1:]:
        found = getattr(found, part, None)
    return found is not None


def _moved_to(name: str) -> str | None:
    """TF2's name for the very same function, if it has only changed module."""
    old = functools.reduce(getattr, name.split(".")[1:], v1)
    for module in _MODULES:
        for key, value in vars(getattr(tf.compat.v2, module)).items():
            if value is old and not key.startswith("_"):
                return f"tf.{module}.{key}"
    return None


def _other_files(namespace: dict[str, Any]) -> list[str]:
    folder = os.path.dirname(namespace["__file__"]) + os.sep
    found = []
    for name, module in list(sys.modules.items()):
        path = str(getattr(module, "__dict__", {}).get("__file__"))
        mine = path.startswith(folder) and name != "__main__" and "site-packages" not in path
        if mine and any(map(_is_tensorflow, vars(module).values())):
            found.append(path[len(folder) :])
    return found


def _is_tensorflow(value: Any) -> bool:
    return inspect.ismodule(value) and value.__name__.startswith("tensorflow")


class Observer:
    def __init__(self, limit: int | None) -> None:
        self._limit, self._updates = limit, 0
        self._values = Values()
        self._samples: dict[int, list[dict[str, Any]]] = collections.defaultdict(list)
        self._late: set[int] = set()  # expressions first reached after the limit
        self._events: dict[str, dict[str, Any]] = {}
        self._calls: dict[int, tuple[int, int]] = {}  # by frame: its call under way, and a serial
        self._serials = itertools.count()
        self._turns: dict[int, int] = {}  # by line: the most that each loop made
        self._cut: set[int] = set()  # the lines of loops that were cut short
        self._upset: set[int] = set()  # and of statements that failed after that
        self._trains: dict[tuple[int, ...], bool] = {}
        self._starts: dict[tuple[int, ...], set[int]] = {}  # the variables that a run initializes
        self._initialized: set[int] = set()  # variables that have been initialized
        self._trained: set[int] = set()  # and that training may have changed since
        self._reads: dict[tuple[int, ...], set[int]] = {}  # and those that it reads
        self._resets: list[tuple[dict[str, Any], set[int]]] = []
        self._named: dict[str, int] = {}  # what was fetched or fed by its name in the graph
        self._saved: set[str] = set()
        self._in_optimizer = False

    def install(self, patches: Patches) -> None:
        for hook in (self.see, self.enter, self.leave, self.loop, self.excuse):
            hook.__func__.autograph_info__ = None  # type: ignore[union-attr]
            patches.set(builtins, f"_tfparity_{hook.__name__}", hook)
        patches.wrap(v1.Session.__mro__[1], "run", self._run)
        patches.wrap(tf.Graph, "device", lambda device, graph, _: device(graph, None))
        patches.wrap(tf.Graph, "add_to_collection", self._collected)
        patches.wrap(v1.VariableScope, "get_variable", self._get_variable)
        patches.wrap(v1.train.Optimizer, "apply_gradients", self._apply_gradients)
        patches.wrap(v1.train.Saver, "save", self._save)
        patches.wrap(v1.train.Saver, "restore", self._restore)

    def report(self) -> dict[str, Any]:
        self._values.settle()
        return {
            "samples": list(self._samples.items()),
            "late": sorted(self._late),
            "named": self._named,
            "updates": self._updates,
            "cuts": [[line, self._turns[line]] for line in self._cut],
            "upset": sorted(self._upset),
            "events": list(self._events.values()),
            "variables": self._values.variables(),
            "moves_statistics": any("AssignMovingAvg" in op.name for op in self._values.fetched),
        }

    def is_late(self) -> bool:
        return self._limit is not None and self._updates >= self._limit

    def see(self, node: int, value: Any) -> Any:
        samples = self._samples[node]
        if len(samples) < _MOST_SAMPLES:
            if not samples and self.is_late():
                self._late.add(node)
            where = {"stack": self._stack()[0], "graph": self._values.id(v1.get_default_graph())}
            samples.append(self._values.describe(value))
            samples[-1].update(where)
        return value

    def enter(self, node: int) -> dict[str, Any]:
        """Unpacked as a call's last argument, so that it runs just before the call does."""
        self._calls[id(sys._getframe(1))] = node, next(self._serials)
        return {}

    def leave(self, node: int, value: Any) -> Any:
        self._calls.pop(id(sys._getframe(1)), None)
        return self.see(node, value)

    def loop(self, line: int, iterable: Iterable[Any]) -> Iterator[Any]:
        """Past the limit a loop that trains is cut short, so that the code after it is seen."""
        before = self._updates
        whole = isinstance(iterable, (list, tuple)) and len(iterable) <= _SHORT_LIST
        for turn, item in enumerate(iterable, 1):
            self._turns[line] = max(turn, self._turns.get(line, 0))
            yield item
            if self.is_late() and self._updates > before and not whole:
                return self._cut.add(line)

    @contextlib.contextmanager
    def excuse(self, line: int) -> Iterator[None]:
        """Goes on past a plot or a print that needed the whole of a loop."""
        try:
            yield
        except (ValueError, LookupError, NameError, ZeroDivisionError):
            if not self._cut:
                raise
            self._upset.add(line)

    def _stack(self) -> tuple[list[int], list[int]]:
        """The script's calls that are under way, outermost first, and their serial numbers."""
        found, frame = [], sys._getframe(1)
        while frame:
            if frame.f_code.co_filename == FILE and id(frame) in self._calls:
                found.append(self._calls[id(frame)])
            frame = frame.f_back  # type: ignore[assignment]
        return [node for node, _ in reversed(found)], [serial for _, serial in reversed(found)]

    def _note(self, what: str, **details: Any) -> dict[str, Any]:
        """Records an event, unless it repeats an earlier one at the same place."""
        stack, serials = self._stack()
        event = {"what": what, "stack": stack, **details}
        return self._events.setdefault(repr(event), {**event, "serials": serials})

    def _run(
        self, run: Any, session: Any, fetches: Any, feed_dict: Any = None, *a: Any, **k: Any
    ) -> Any:
        values, flat = self._values, tf.nest.flatten(fetches)
        key = tuple(map(values.id, flat))
        if key not in self._trains:
            wanted = [session.graph.as_graph_element(each) for each in flat]
            starts = {each: values.initializes(each) for each in wanted}
            needed = ancestors(each for each in wanted if starts[each] is None)
            values.fetched.update(needed)
            self._trains[key] = any(word in op.type for op in needed for word in _WRITES)
            self._reads[key] = values.read_by(needed)
            self._starts[key] = {each for found in starts.values() for each in found or []}
        again = self._starts[key] & self._trained
        if again and len(self._resets) < _MOST_SAMPLES:
            self._resets.append((self._note("reset", ids=[], of=sorted(again)), again))
        for event, pending in self._resets:  # a new start matters only if something reads it
            event["ids"] = sorted({*event["ids"], *(pending & self._reads[key])})
        self._initialized |= self._starts[key]
        if self._trains[key]:
            self._trained |= self._initialized
        fed = [each for name in feed_dict or {} for each in tf.nest.flatten(name)]
        for name in (each for each in flat + fed if isinstance(each, str)):
            self._named[name] = values.id(values.variable_or(session.graph.as_graph_element(name)))
        fed = [session.graph.as_graph_element(e) if isinstance(e, str) else e for e in fed]
        values.fed.update(map(values.id, fed))
        self._note("run", fed=sorted(map(values.id, fed)))
        result = run(session, fetches, feed_dict, *a, **k)
        self._updates += self._trains[key]
        return result

    def _collected(self, add: Any, graph: Any, name: str, value: Any) -> None:
        add(graph, name, value)
        if is_variable(value) and self._values.register(value) and not self._in_optimizer:
            self._note("made", id=self._values.id(value))

    def _get_variable(self, get: Any, *args: Any, **kwargs: Any) -> Any:
        known = self._values.count
        variable = get(*args, **kwargs)
        if self._values.count == known:
            self._note("reused", id=self._values.id(variable))
        return variable

    def _apply_gradients(
        self, apply: Any, optimizer: Any, grads_and_vars: Any, *a: Any, **k: Any
    ) -> Any:
        pairs = list(grads_and_vars)
        trained = [variable for gradient, variable in pairs if gradient is not None]
        gradients = ancestors([g.values if _is_sparse(g) else g for g, _ in pairs if g is not None])
        # A tape watches the weights of a Keras layer even if that is not trainable.
        watched = (v for v in v1.global_variables() if v.trainable or "kernel" in v.name)
        read = [v for v in watched if v.op in gradients]
        self._note(
            "apply",
            optimizer=self._values.id(optimizer),
            ids=[self._values.id(variable) for variable in trained],
            read=[self._values.id(variable) for variable in read],
            counter=self._values.id(next(iter(a), k.get("global_step"))),
            sparse=any(_is_sparse(gradient) for gradient, _ in pairs),
            float64=any(variable.dtype.base_dtype == tf.float64 for variable in trained),
        )
        self._in_optimizer = True
        try:
            return apply(optimizer, pairs, *a, **k)
        finally:
            self._in_optimizer = False

    def _save(self, save: Any, *args: Any, **kwargs: Any) -> Any:
        path = save(*args, **kwargs)
        self._saved.add(os.path.abspath(path))
        return path

    def _restore(self, restore: Any, saver: Any, sess: Any, save_path: Any) -> None:
        restore(saver, sess, save_path)
        self._note("restore", own=os.path.abspath(save_path) in self._saved)


def _is_sparse(gradient: Any) -> bool:
    return isinstance(gradient, tf.IndexedSlices)
