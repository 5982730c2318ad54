"""Gathers, on the eager side, what went into the updates that a job asks about."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from . import forward, private
from .patches import Patches
from .recorder import Recorder
from .relay import Relay
from .watched import Watched, plain

_SQUARED_GRADIENT_SLOTS = ("velocity", "accumulator", "accumulated_grad")


class Clues:
    def __init__(
        self,
        patches: Patches,
        recorder: Recorder,
        relay: Relay,
        find: Callable[[Any], Watched | None],
    ) -> None:
        self._recorder, self._relay, self._find = recorder, relay, find
        self._eager_ops: dict[int, tuple[str, list[Any], Any]] = {}
        self._logging = False
        patches.callback(self.end_forward_pass)

    def begin_forward_pass(self) -> None:
        if self._wanted() and tf.executing_eagerly() and not self._logging:
            private.op_callbacks().add_op_callback(self._log_op)
            self._logging, self._eager_ops = True, {}

    def end_forward_pass(self) -> None:
        if self._logging:
            private.op_callbacks().remove_op_callback(self._log_op)
            self._logging = False

    def gradient(self, target: Any, pairs: list[tuple[Any, Any]]) -> None:
        if not self._wanted():
            return
        loss = tf.nest.flatten(target)[0]
        producer = self._eager_producer if tf.executing_eagerly() else forward.graph_producer
        data, meetings, terms, facts = forward.dissect(loss, producer)
        self._send_gradients("gradients", pairs)
        self._send(
            [tf.reduce_sum(each) for each in [loss, *terms]],
            lambda sums: {"loss": float(sums[0]), "terms": list(map(float, sums[1:])), **facts},
        )
        self._send(
            [*data, *map(tf.shape, meetings)],
            lambda values: forward.data_clues(values[: len(data)], values[len(data) :]),
        )

    def optimizer(self, optimizer: Any, pairs: list[tuple[Any, Any]]) -> None:
        """Call before the update, while the rate and the slots are those that it will use."""
        if not self._wanted():
            return
        self._send_gradients("applied", pairs)
        fetched = {}
        if hasattr(optimizer, "learning_rate"):
            fetched["learning_rate"] = optimizer.learning_rate
        slots = getattr(optimizer, "variables", ())
        for slot in () if callable(slots) else slots:
            if slot.name.endswith(_SQUARED_GRADIENT_SLOTS):
                fetched.setdefault("accumulator", tf.reshape(slot, [-1])[0])
        fetched = {name: value for name, value in fetched.items() if not callable(value)}
        settings = optimizer_settings(optimizer)
        self._send(
            [tf.convert_to_tensor(value) for value in fetched.values()],
            lambda values: {"settings": {**settings, **dict(zip(fetched, map(float, values)))}},
        )

    def _wanted(self) -> bool:
        """A graph is traced once for all updates, so it has to offer its clues at every one."""
        job = self._recorder.job
        return self._recorder.wants_evidence() if tf.executing_eagerly() else bool(job.evidence)

    def _send(self, tensors: list[Any], read: Callable[[list[Any]], dict[str, Any]]) -> None:
        def receive(values: list[np.ndarray]) -> None:
            if self._recorder.wants_evidence():
                self._recorder.clues.update(read(values))

        self._relay.send(receive, tensors)

    def _send_gradients(self, name: str, pairs: list[tuple[Any, Any]]) -> None:
        watched: list[Any] = [self._find(variable) for variable, _ in pairs]

        def read(values: list[np.ndarray]) -> dict[str, Any]:
            earlier = self._recorder.clues.get(name, {})
            return {name: {**earlier, **{w.id: plain(v) for w, v in zip(watched, values)}}}

        self._send([tf.convert_to_tensor(gradient) for _, gradient in pairs], read)

    def _log_op(self, kind: Any, inputs: Any, _: Any, outputs: Any, *__: Any, **___: Any) -> None:
        for output in outputs or ():
            flat = [part for each in inputs for part in _tensors(each)]
            self._eager_ops[id(output)] = tf.compat.as_str(kind), flat, output

    def _eager_producer(self, value: Any) -> tuple[str, list[Any]]:
        if id(value) in self._eager_ops:
            return self._eager_ops[id(value)][:2]
        if self._find(value) or getattr(value, "dtype", None) is tf.resource:
            return "ReadVariableOp", []
        # An operation that is handed a variable reads it in C++, unseen, so only the value tells.
        weights = (variable.value for variable in self._recorder.used)
        is_read = tf.is_tensor(value) and any(np.array_equal(value, each) for each in weights)
        return ("ReadVariableOp" if is_read else "Const"), []


def _tensors(value: Any) -> list[Any]:
    """An eager operation gets its inputs as the program passed them, a list of tensors included."""
    is_list = isinstance(value, (list, tuple)) and any(map(tf.is_tensor, value))
    return list(value) if is_list else [value]


def optimizer_settings(optimizer: Any) -> dict[str, Any]:
    config = {}
    with tf.init_scope(), contextlib.suppress(Exception):  # a schedule need not have a config
        config = optimizer.get_config()
    config = config or vars(optimizer)
    simple = {k: v for k, v in config.items() if isinstance(v, (bool, int, float, np.generic))}
    return {**simple, "class": type(optimizer).__name__}
