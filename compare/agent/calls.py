"""A faster Session.run for calls that repeat.

Most of the time of a small run goes into parsing its fetches and feeds again. After a few ordinary
runs, a repeated call goes through a prepared callable. Anything out of the ordinary, and so every
complaint about a feed, still takes the ordinary way.
"""

from __future__ import annotations

import contextlib
import copy
import time
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from . import private, private_tf1
from .patches import Patches

_ORDINARY_RUNS = 30  # preparing costs about as much as this many
_INLINE_SECONDS = 0.001  # shorter runs lose more to a thread pool than they gain
_KEPT_CALLS = 256
_NUMBERS = (np.ndarray, np.generic, float, list, tuple)


class Call:
    """One combination of session, fetches and fed tensors."""

    def __init__(self, runner: Runner, session: Any, fetches: Any, feed_keys: list[Any]) -> None:
        self.session = session
        self.notes: Any = None  # for whoever watches this call
        self._runner = runner
        self._keys = _leaves(fetches), feed_keys  # keeps alive the ids that find this call
        self._mapper = private.fetch_mapper(session, fetches)
        self.fetches = list(self._mapper.unique_fetches())
        self.feeds = [tensor for key in feed_keys for tensor in _feed_tensors(session, key)]
        self._is_op = [isinstance(each, tf.Operation) for each in self.fetches]
        self._dtypes = [tensor.dtype.base_dtype.as_numpy_dtype for tensor in self.feeds]
        self._shapes: set[Any] = set()  # that were fed without complaint
        self._prepared: Any = None
        self._runs, self._quickest = 0, float("inf")
        tensors = [each for each in self.fetches if not isinstance(each, tf.Operation)]
        self._can_prepare = (
            bool(self.fetches)
            and not any(isinstance(key, (tuple, tf.SparseTensor)) for key in feed_keys)
            and len(self.feeds) == len(feed_keys)
            and all(_is_numeric(tensor) for tensor in [*self.feeds, *tensors])
            and not {tensor.name for tensor in self.feeds} & {each.name for each in self.fetches}
        )

    def run(self, fetches: Any, feed_dict: Any) -> Any:
        values = self._values(feed_dict) if self._can_prepare else None
        shapes = values and tuple([value.shape for value in values])
        if self._prepared and values is not None and (not values or shapes in self._shapes):
            found = iter(self._prepared(*values))
            return self._mapper.build_results([None if op else next(found) for op in self._is_op])
        began = time.perf_counter()
        result = self._runner.ordinary_run(self.session, fetches, feed_dict)
        if values is not None:
            self._shapes.add(shapes or ())
            self._runs += 1
            self._quickest = min(self._quickest, time.perf_counter() - began)
            if self._runs == _ORDINARY_RUNS:
                inline = self._quickest < _INLINE_SECONDS
                with contextlib.suppress(tf.errors.OpError):  # then it stays an ordinary run
                    self._prepared = self._runner.prepare(
                        self.session, self.feeds, self.fetches, inline
                    )
        return result

    def _values(self, feed_dict: Any) -> list[np.ndarray] | None:
        values = []
        for value, dtype in zip(feed_dict.values() if feed_dict else (), self._dtypes):
            small_integer = type(value) is int and 0 <= value < 128
            if not (isinstance(value, _NUMBERS) or small_integer):
                return None
            try:
                values.append(np.asarray(value, dtype))
            except Exception:
                return None
        return values


class Runner:
    """Takes over Session.run. A `watcher(call, proceed, fetches, feed_dict)` sees each call."""

    def __init__(self, patches: Patches, watcher: Callable[..., Any] | None = None) -> None:
        self.ordinary_run = getattr(*private.hook("session_run"))
        self._make_callable = getattr(*private.hook("keras_callable"))
        self._watcher = watcher
        self._calls: dict[Any, Call] = {}
        patches.wrap(*private.hook("session_run"), self._run)
        patches.wrap(*private.hook("session_close"), self._close)
        patches.wrap(private.hook("session_run")[0], "__init__", _open_on_any_device)

    def prepare(
        self, session: Any, feeds: list[Any], fetches: list[Any], inline: bool, copies: bool = True
    ) -> Any:
        return private.session_callable(
            self._make_callable, session, feeds, fetches, inline, copies
        )

    def call(self, session: Any, fetches: Any, feed_dict: Any) -> Call | None:
        """None for a call that Session.run is going to refuse."""
        key = (id(session), _shape_of(fetches), *map(_identity, feed_dict or ()))
        call = self._calls.get(key)
        if call is None:
            if len(self._calls) >= _KEPT_CALLS:  # a script that builds new operations as it goes
                self._calls.popitem()
            try:
                call = self._calls[key] = Call(self, session, fetches, list(feed_dict or ()))
            except Exception:
                return None
        return call

    def _run(
        self,
        run: Any,
        session: Any,
        fetches: Any = None,  # which Session.run refuses in its own words
        feed_dict: Any = None,
        *more: Any,
        **options: Any,
    ) -> Any:
        options.update(zip(("options", "run_metadata"), more))
        usable = not private.is_closed(session) and isinstance(feed_dict, (dict, type(None)))
        call = self.call(session, fetches, feed_dict) if usable else None
        if call is None:
            return run(session, fetches, feed_dict, **options)

        def proceed() -> Any:
            if options and any(value is not None for value in options.values()):
                return run(session, fetches, feed_dict, **options)
            return call.run(fetches, feed_dict)

        return self._watcher(call, proceed, fetches, feed_dict) if self._watcher else proceed()

    def _close(self, close: Callable[[Any], None], session: Any) -> None:
        self._calls = {
            key: call for key, call in self._calls.copy().items() if call.session is not session
        }
        close(session)


def _open_on_any_device(
    init: Any, session: Any, target: Any = "", graph: Any = None, config: Any = None
) -> None:
    """Lets what a script pins to a missing GPU run on the CPU."""
    config = private_tf1.default_session_config() if config is None else config
    if isinstance(config, tf.compat.v1.ConfigProto):
        config = copy.deepcopy(config)
        config.allow_soft_placement = True
    init(session, target, graph, config)


def _identity(value: Any) -> Any:
    return value if type(value) is str else id(value)


def _shape_of(fetches: Any) -> Any:
    """A key that is the same for the same fetches in the same nesting."""
    if isinstance(fetches, (list, tuple)):
        return (type(fetches), *map(_shape_of, fetches))
    if isinstance(fetches, dict):
        return (type(fetches), *fetches, *map(_shape_of, fetches.values()))
    if hasattr(fetches, "__attrs_attrs__"):  # mutable, so its id says nothing
        return object()
    return _identity(fetches)


def _leaves(fetches: Any) -> list[Any]:
    if isinstance(fetches, (list, tuple, dict)):
        parts = fetches.values() if isinstance(fetches, dict) else fetches
        return [leaf for part in parts for leaf in _leaves(part)]
    return [fetches]


def _feed_tensors(session: Any, key: Any) -> list[Any]:
    parts = tf.nest.flatten(key, expand_composites=not isinstance(key, tf.Variable))
    return [session.graph.as_graph_element(part, allow_operation=False) for part in parts]


def _is_numeric(tensor: Any) -> bool:
    dtype = tensor.dtype.base_dtype
    return bool(dtype.is_floating or dtype.is_integer or dtype.is_bool)
