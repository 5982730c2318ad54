"""Shared memory, through which a large model's rows pass from one process to the other.

The writer fills a slot and sends only its place. The reader clears the slot's flag once it has let
go of the rows, and the writer then uses the slot again.
"""

from __future__ import annotations

import mmap
import os
import time
import weakref
from dataclasses import dataclass

import numpy as np

from .codec import message

_FLAGS = mmap.ALLOCATIONGRANULARITY  # bytes: one for each slot, and the last for a waiting reader
_SLOTS = 4  # the reader holds three rows: before an update, after it, and the next
_POLL_SECONDS = 0.0005
_STARVED_SECONDS = 0.2  # a reader that has waited this long holds every slot, and needs one more


@message
@dataclass(frozen=True)
class Slot:
    number: int
    offset: int
    capacity: int  # bytes
    shape: list[int]
    dtype: str


class Ring:
    def __init__(self, descriptor: int, writes: bool) -> None:
        self._descriptor = descriptor
        self._flags = mmap.mmap(descriptor, _FLAGS)
        self._maps: dict[int, mmap.mmap] = {}
        self._slots: list[Slot] = []
        if writes:
            self._flags[:-1] = bytes(_FLAGS - 1)

    @staticmethod
    def create() -> int:
        """A descriptor for both processes to open. Linux only."""
        descriptor = os.memfd_create("tfparity")  # type: ignore[attr-defined,unused-ignore]
        os.ftruncate(descriptor, _FLAGS)
        return descriptor

    def claim(self, shape: list[int], dtype: np.dtype) -> tuple[Slot, np.ndarray]:
        """Waits for a free slot, and gives it with its memory."""
        size = shape[0] * shape[1] * dtype.itemsize
        starved_since = time.monotonic()
        while True:
            fitting = [slot for slot in self._slots if slot.capacity >= size]
            free = [slot for slot in fitting if not self._flags[slot.number]]
            starved_since = starved_since if self._flags[-1] else time.monotonic()
            if free or len(fitting) < _SLOTS or time.monotonic() - starved_since > _STARVED_SECONDS:
                break
            time.sleep(_POLL_SECONDS)
        place = free[0] if free else self._grow(size)
        slot = Slot(place.number, place.offset, place.capacity, shape, dtype.str)
        self._flags[slot.number] = 1
        return slot, self._array(slot).reshape(shape)

    def take(self, slot: Slot) -> np.ndarray:
        """The rows in a slot, which is freed along with the last view of them."""
        flat = self._array(slot)
        weakref.finalize(flat, self._flags.__setitem__, slot.number, 0)
        return flat.reshape(slot.shape)

    def say_waiting(self, is_waiting: bool) -> None:
        self._flags[-1] = is_waiting

    def _grow(self, size: int) -> Slot:
        offset = _FLAGS + sum(slot.capacity for slot in self._slots)
        capacity = -(-size // _FLAGS) * _FLAGS
        if os.fstat(self._descriptor).st_size < offset + capacity:
            os.ftruncate(self._descriptor, offset + capacity)
        self._slots.append(Slot(len(self._slots), offset, capacity, [], ""))
        return self._slots[-1]

    def _array(self, slot: Slot) -> np.ndarray:
        if slot.number not in self._maps:
            self._maps[slot.number] = mmap.mmap(self._descriptor, slot.capacity, offset=slot.offset)
        return np.frombuffer(self._maps[slot.number], slot.dtype, slot.shape[0] * slot.shape[1])
