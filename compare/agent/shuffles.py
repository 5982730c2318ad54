"""Shares Dataset.shuffle, by passing a dataset's elements through a buffer of ours.

A buffer that holds the whole dataset gives a plain permutation, the same as NumPy's would.
"""

from __future__ import annotations

import itertools
from typing import Any, Callable, Sequence

import numpy as np
import tensorflow as tf

from . import private
from .draws import Draws, Site, generator
from .patches import Patches
from .tensorflow_draws import TensorFlowDraws

_CHUNK = 256  # elements that pass through Python at a time
_TOKEN_SIZE = 24  # a shuffle of this many is never the same twice by chance
_UNFINISHED = 16  # iterations whose buffers are kept: a program may abandon any number


class Buffer:
    """One iteration over a shuffled dataset."""

    def __init__(
        self, draws: Draws, site: Site, size: int, token: bytes | None, capacity: int | None = None
    ) -> None:
        """A queue's buffer may be of any size up to its `capacity`."""
        size = draws.job.sharing.buffers.get(str(size), size)
        self._settings: dict[str, float] = {
            "buffer": size,
            **({"capacity": capacity} if capacity else {}),
        }
        self._draws, self._site, self._token = draws, site, token
        self._size = size if size > 0 else np.inf  # TensorFlow's word for the whole dataset
        self._held: list[Any] = []
        self._source: np.random.RandomState | None = None

    def push_columns(self, columns: Sequence[np.ndarray]) -> list[np.ndarray]:
        """`push`, with an array for each part of the elements."""
        leaving = self.push(list(zip(*[column.copy() for column in columns])))
        if not leaving:
            return [column[:0].copy() for column in columns]
        return [np.array(part, column.dtype) for part, column in zip(zip(*leaving), columns)]

    def push(self, elements: list[Any]) -> list[Any]:
        """Takes elements in, and returns those that come out. None going in is the end."""
        if not elements:
            return self._rest()
        room = int(min(self._size - len(self._held), len(elements)))
        self._held += elements[:room]
        if room == len(elements):
            return []
        if self._source is None:
            shape = [len(self._held)]
            (draw,) = self._draws.sources(self._site, "buffer", shape, self._settings, self._token)
            self._source = np.random.mtrand.RandomState(generator(draw.key).randint(2**31))
        leaving = []
        for element, index in zip(
            elements[room:], self._source.randint(0, len(self._held), len(elements) - room)
        ):
            leaving.append(self._held[index])
            self._held[index] = element
        return leaving

    def _rest(self) -> list[Any]:
        count = len(self._held)
        if self._source is not None:
            order = self._source.permutation(count)
        else:
            order = self._draws.take(self._site, "permutation", [count], token=self._token)
        return [self._held[index] for index in order]


def share_shuffles(patches: Patches, shared: TensorFlowDraws) -> None:
    def shuffle(
        original: Callable[..., Any],
        dataset: Any,
        buffer_size: Any,
        seed: Any = None,
        reshuffle_each_iteration: Any = None,
        **more: Any,
    ) -> Any:
        options = {"seed": seed, "reshuffle_each_iteration": reshuffle_each_iteration}
        specs = tf.nest.flatten(dataset.element_spec)
        if private.is_saving() or not all(isinstance(spec, tf.TensorSpec) for spec in specs):
            shared.draws.cannot_share("Dataset.shuffle")
            return original(dataset, buffer_size, **options, **more)
        with shared.muted():
            tokens = original(tf.data.Dataset.range(_TOKEN_SIZE), _TOKEN_SIZE, **options)
            site = shared.draws.site("shuffle", ahead=True)
            return _shuffled(dataset, buffer_size, tokens.batch(_TOKEN_SIZE), shared.draws, site)

    patches.wrap(*private.hook("dataset_shuffle"), shuffle)


def _shuffled(dataset: Any, size: Any, tokens: Any, draws: Draws, site: Site) -> Any:
    specs = tf.nest.flatten(dataset.element_spec)
    # Elements of varying shape cannot be batched, so they travel as strings.
    carried = [s if s.shape.is_fully_defined() else tf.TensorSpec([], tf.string) for s in specs]
    buffers: dict[int, Buffer] = {}
    iterations = itertools.count()
    static_size = tf.get_static_value(tf.convert_to_tensor(size)) if tf.is_tensor(size) else size
    plain = tf.autograph.experimental.do_not_convert()

    def open_buffer(token: np.ndarray, size: np.ndarray) -> list[np.ndarray]:
        number = next(iterations)
        buffers[number] = Buffer(draws, site, int(size), token.tobytes())
        buffers.pop(number - _UNFINISHED, None)
        return [np.array(number, np.int64)]

    def push(number: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
        buffer = buffers[int(number)] if len(columns[0]) else buffers.pop(int(number))
        return buffer.push_columns(columns)

    def opened(token: Any) -> Any:
        given = tf.cast(size if static_size is None else static_size, tf.int64)
        (number,) = private.python_op(open_buffer, [token, given], [tf.int64])
        return tf.reshape(number, [])

    def packed(*element: Any) -> tuple[Any, ...]:
        parts = zip(tf.nest.flatten(element), specs, carried)
        return tuple(p if spec is sent else tf.io.serialize_tensor(p) for p, spec, sent in parts)

    def pushed(number: Any, chunk: tuple[Any, ...]) -> tuple[Any, ...]:
        made = private.python_op(push, [number, *chunk], [spec.dtype for spec in carried])
        for tensor, spec in zip(made, carried):
            tensor.set_shape([None, *spec.shape])
        return tuple(made)

    def unpacked(*element: Any) -> Any:
        parts = [
            p if s is sent else tf.io.parse_tensor(p, s.dtype)
            for p, s, sent in zip(element, specs, carried)
        ]
        for part, spec in zip(parts, specs):
            part.set_shape(spec.shape)
        return tf.nest.pack_sequence_as(dataset.element_spec, parts)

    def no_rows(_: Any) -> tuple[Any, ...]:
        return tuple(tf.zeros([0, *spec.shape], spec.dtype) for spec in carried)

    forever = plain(lambda number: tf.data.Dataset.from_tensors(number).repeat())
    numbers = tokens.map(plain(opened)).flat_map(forever)
    end = tf.data.Dataset.range(1).map(plain(no_rows))
    chunks = dataset.map(plain(packed)).batch(_CHUNK).concatenate(end)
    result = (
        tf.data.Dataset.zip((numbers, chunks)).map(plain(pushed)).unbatch().map(plain(unpacked))
    )
    if (
        private.TF2
        and tf.executing_eagerly()
        and int(dataset.cardinality()) != tf.data.UNKNOWN_CARDINALITY
    ):
        result = result.apply(tf.data.experimental.assert_cardinality(dataset.cardinality()))
    return result
