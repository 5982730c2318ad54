"""Runs a TF1 script whose expressions report their values, and sends what it saw.

This runs in the watched process, on Python 3.7 too. Its first argument names a JSON file with the
instrumented source, which `watching.py` wrote.
"""

from __future__ import annotations

import builtins
import collections
import functools
import inspect
import itertools
import json
import linecache
import os
import sys
from typing import Any, Callable, Iterable, Iterator

import tensorflow as tf

from ...agent.patches import Patches
from ...trace.events import End
from ...trace.jobs import Job
from .values import Values, ancestors, is_variable

_FILE = "<watched script>"
_MOST_SAMPLES = 40  # of one expression: more than the layers that one helper is likely to build
_WRITES = ("Apply", "Assign", "Scatter")  # in the type of any operation that changes a variable
_MODULES = ("math", "linalg", "random", "io", "strings", "sparse", "signal", "debugging", "nn")
v1 = tf.compat.v1


class _FirstLine(BaseException):
    """The runner has set up `__main__`, and was about to run the script as it is."""


def watch(program: Callable[[], Any], job: Job, send: Callable[[Any], Any]) -> None:
    namespace = _enter(program)
    with open(sys.argv.pop(1), encoding="utf-8") as file:
        order = json.load(file)
    linecache.cache[_FILE] = (0, None, order["source"].splitlines(True), _FILE)
    observer, error = Observer(job.limit), None
    with Patches() as patches:
        observer.install(patches)
        try:
            exec(compile(order["source"], _FILE, "exec", dont_inherit=True), namespace)
        except SystemExit as exit:
            error = None if exit.code in (0, None) else f"it exited with {exit.code!r}"
        except Exception as raised:
            error = f"{type(raised).__name__}: {raised}".splitlines()[0].rstrip(".:")
    missing = [name for name in order["names"] if _has(v1, name) and not _has(tf.compat.v2, name)]
    send(
        {
            **observer.report(),
            "missing": {name: _moved_to(name) for name in missing},
            "other_files": _other_files(namespace),
        }
    )
    # Loops that were cut short may well upset the code after them.
    send(End(error=None if observer.is_late() else error))


def _enter(program: Callable[[], Any]) -> dict[str, Any]:
    """The script's namespace, with its arguments and import path in place."""

    def stop(frame: Any, event: str, arg: Any) -> None:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__":
            raise _FirstLine

    sys.settrace(stop)
    try:
        program()
    except _FirstLine:
        pass
    finally:
        sys.settrace(None)
    return vars(sys.modules["__main__"])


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
        self._last_tests: dict[int, int] = {}  # the updates made when each `while` last tested
        self._trains: dict[tuple[int, ...], bool] = {}
        self._starts: dict[tuple[int, ...], set[int]] = {}  # the variables that a run initializes
        self._initialized: set[int] = set()  # variables that have been initialized
        self._trained: set[int] = set()  # and that training may have changed since
        self._reads: dict[tuple[int, ...], set[int]] = {}  # and those that it reads
        self._resets: list[tuple[dict[str, Any], set[int]]] = []
        self._saved: set[str] = set()
        self._in_optimizer = False

    def install(self, patches: Patches) -> None:
        for hook in (self.see, self.enter, self.leave, self.loop, self.again):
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

    def loop(self, iterable: Iterable[Any]) -> Iterator[Any]:
        """Past the limit a loop that trains is cut short, so that the code after it is seen."""
        before = self._updates
        for item in iterable:
            yield item
            if self.is_late() and self._updates > before:
                return

    def again(self, node: int) -> bool:
        """The same for `while`."""
        if self.is_late() and self._last_tests.pop(node, self._updates) < self._updates:
            return False
        self._last_tests[node] = self._updates
        return True

    def _stack(self) -> tuple[list[int], list[int]]:
        """The script's calls that are under way, outermost first, and their serial numbers."""
        found, frame = [], sys._getframe(1)
        while frame:
            if frame.f_code.co_filename == _FILE and id(frame) in self._calls:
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
        read = [v for v in v1.trainable_variables() if v.op in gradients]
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
