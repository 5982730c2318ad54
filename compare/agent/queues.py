"""Shares the queue behind tf.train.shuffle_batch: a plain queue, with a buffer of ours before it.

How full a shuffling queue is depends on its threads' timing. Here it stays as empty as it may be.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from . import private
from .draws import Draws
from .patches import Patches
from .shuffles import Buffer


class _Queue(tf.queue.FIFOQueue):
    def __init__(
        self, draws: Draws, capacity: int, min_after_dequeue: int, seed: Any, **more: Any
    ) -> None:
        super().__init__(capacity, **more)
        site, size = draws.site("shuffle", ahead=True), max(min_after_dequeue, 1)
        self._new_buffer = lambda: Buffer(draws, site, size, None, capacity)
        self._buffer = self._new_buffer()

    def enqueue(self, values: list[Any]) -> Any:
        return self.enqueue_many([tf.expand_dims(value, 0) for value in values])

    def enqueue_many(self, columns: list[Any]) -> Any:
        def push(*columns: np.ndarray) -> list[np.ndarray]:
            return self._buffer.push_columns(columns) if len(columns[0]) else list(columns)

        return self._pass_on(push, columns)

    def close(self, cancel_pending_enqueues: bool = False) -> Any:
        def empty(*columns: np.ndarray) -> list[np.ndarray]:
            buffer, self._buffer = self._buffer, self._new_buffer()
            return buffer.push_columns(columns)

        if cancel_pending_enqueues:
            return super().close(cancel_pending_enqueues)
        no_rows = [tf.zeros([0, *s.as_list()], d) for s, d in zip(self.shapes, self.dtypes)]
        with tf.control_dependencies([self._pass_on(empty, no_rows)]):
            return super().close()

    def _pass_on(self, function: Callable[..., Any], columns: list[Any]) -> Any:
        leaving = private.python_op(function, columns, self.dtypes)
        for column, shape in zip(leaving, self.shapes):
            column.set_shape([None, *shape.as_list()])
        return super().enqueue_many(leaving)


def share_queues(patches: Patches, draws: Draws) -> None:
    def shuffle_batch(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with Patches() as meanwhile:
            meanwhile.set(*private.hook("shuffling_queue"), functools.partial(_Queue, draws))
            return original(*args, **{**kwargs, "num_threads": 1})  # more would race

    patches.wrap(*private.hook("shuffle_batch"), shuffle_batch)
