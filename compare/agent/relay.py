"""Brings values from wherever they are computed to a Python function.

Eagerly that is a call, and in a graph an operation that calls back. XLA cannot call back, so there
the values are appended to a buffer that is played once the compiled function returns.
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import tensorflow as tf

from . import private
from .recorder import Recorder

_BUFFER_VALUES = 4_000_000


class Relay:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._turn: Any = None
        self._buffer: Any = None
        self._filled: Any = None
        self._queued: list[tuple[Callable[..., Any], list[Any]]] = []

    def send(self, receive: Callable[..., Any], tensors: list[Any], answer: bool = False) -> Any:
        """Has `receive` called with the values. With `answer`, returns its result as tensors."""
        if tf.executing_eagerly():
            return receive([np.asarray(tensor) for tensor in tensors])
        tensors = [tf.convert_to_tensor(tensor) for tensor in tensors]
        if private.in_xla():
            self._queue(receive, tensors)
            return tensors

        def call(*values: np.ndarray) -> Any:
            # The arrays borrow the tensors' memory, which the next update would reuse.
            result = receive([value.copy() for value in values])
            return list(result) if answer else []

        if self._turn is None:
            self._turn = _own_variable([], tf.int64)
        # TensorFlow orders a loop or a nested function only against users of the same variables.
        with tf.control_dependencies([self._turn.read_value()]):
            op = private.python_op(call, tensors, [t.dtype for t in tensors] if answer else [])
        with tf.control_dependencies([op]):
            self._turn.assign(0, read_value=False)
        return [tf.reshape(result, t.shape) for result, t in zip(op.outputs, tensors)]

    def play(self) -> None:
        """Delivers what compiled functions have queued."""
        filled = int(self._filled.numpy()) if self._queued else 0
        if filled > _BUFFER_VALUES:
            self._recorder.redo(xla=False)
        if filled:
            values, position = np.array(self._buffer.value()[:filled]), 0
            self._filled.assign(0)
            while position < filled:
                receive, specs = self._queued[int(values[position])]
                position, arrays = position + 1, []
                for shape, size, dtype in specs:
                    arrays.append(values[position : position + size].astype(dtype).reshape(shape))
                    position += size
                receive(arrays)

    def _queue(self, receive: Callable[..., Any], tensors: list[Any]) -> None:
        if self._recorder.job.lockstep:
            self._recorder.unseen = "trains in an XLA function that was made before the check began"
        if not all(tensor.shape.is_fully_defined() for tensor in tensors):
            return  # only evidence can be of unknown shape
        specs = [(tuple(t.shape), t.shape.num_elements(), t.dtype.as_numpy_dtype) for t in tensors]
        size = 1 + sum(spec[1] for spec in specs)
        if size > _BUFFER_VALUES:
            self._recorder.redo(xla=False)
        if self._buffer is None:
            self._buffer = _own_variable([_BUFFER_VALUES], tf.float64)
            self._filled = _own_variable([], tf.int64)
        parts = [tf.reshape(tf.cast(tensor, tf.float64), [-1]) for tensor in tensors]
        row = tf.concat([tf.constant([len(self._queued)], tf.float64), *parts], 0)
        self._buffer.assign(private.xla_update_slice(self._buffer, row, self._filled[None]))
        self._filled.assign_add(size)
        self._queued.append((receive, specs))


def _own_variable(shape: list[int], dtype: Any) -> Any:
    """Made behind tf.function's back, which would count it among the program's."""
    with tf.init_scope():
        return private.variable_classes()[0](tf.zeros(shape, dtype), trainable=False)
