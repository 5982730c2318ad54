"""What a watched program and the judge say to each other, and its form in bytes.

A frame is a 4-byte length, that much JSON, then the bytes of each array that the JSON names.
Pickle would not cross from NumPy 1 to NumPy 2, and is not safe in a file.
"""

from __future__ import annotations

import json
import struct
from dataclasses import dataclass, field, is_dataclass
from typing import IO, Any

import numpy as np


@dataclass
class Job:
    """How to watch one execution of a program."""

    legacy: bool
    limit: int | None = None  # stop after this many updates
    evidence: list[int] = field(default_factory=list)  # the updates to look into
    lockstep: bool = False  # put the legacy values back after each update
    jitter: int = 0  # which trial of rounding noise this is, if any
    irregular: list[int] = field(default_factory=list)  # updates with more writes than the last
    probe: str | None = None  # start from values that look alike under any pairing
    start_draws: list[str] = field(default_factory=list)  # lines that draw a start from NumPy
    tapeless: bool = False  # the gradients are worked out by hand
    xla: bool = True
    observer: str = "agent.watch"  # the module whose `watch(program, job, send)` runs it


@dataclass
class Weight:
    """A variable. Initializing it again gives it a new id."""

    id: str
    names: list[str]
    shape: list[int]
    dtype: str
    trainable: bool
    trained: bool  # a gradient was taken with respect to it
    used: bool  # the loss depends on it
    random: bool = False  # TensorFlow drew its start

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def size(self) -> int:
        return int(np.prod(self.shape, dtype=int))


@dataclass
class Ready:
    """These variables are about to be used. The answer is their start, by id."""

    weights: list[Weight]
    ahead: int  # updates made and not yet sent


@dataclass
class Start:
    """Other variables train from here on. The answer is the ids to follow."""

    weights: list[Weight]
    values: dict[str, np.ndarray]
    own_values: dict[str, np.ndarray]  # those that were overridden
    location: str | None
    settings: dict[str, Any]
    graph: list[dict[str, Any]] | None = None


@dataclass
class Updates:
    """The followed variables, flattened and joined: a row after each update."""

    after: np.ndarray
    before: np.ndarray | None = None  # in lockstep, where an update does not start from the last


@dataclass
class Guide:
    """Asks for the legacy values after the coming updates. NaN leaves a value alone."""


@dataclass
class Reset:
    """Every weight was assigned. The answer says whether that ends the training run."""

    before: np.ndarray
    after: np.ndarray


@dataclass
class Evidence:
    """What went into one update."""

    update: int
    loss: float | None = None
    gradients: dict[str, np.ndarray] = field(default_factory=dict)
    applied: dict[str, np.ndarray] = field(default_factory=dict)  # as the optimizer got them
    data: list[np.ndarray] = field(default_factory=list)  # what the weights were combined with
    broadcast: int | None = None  # n, where n values became an n by n table
    terms: list[float] = field(default_factory=list)  # that the loss is the sum of
    dtype: str | None = None  # the shortest float that the weights pass through
    reduction: str | None = None  # "mean" or "sum"
    settings: dict[str, Any] = field(default_factory=dict)
    location: str | None = None


@dataclass
class Randomness:
    """Training depends on draws from this source: "tensorflow", or "numpy" between updates."""

    source: str


@dataclass
class Redo:
    """The program has to be run again, with these changes to its job."""

    changes: dict[str, Any]


@dataclass
class End:
    stopped: bool = False  # it would have gone on past the job's limit
    error: str | None = None
    traceback: str | None = None
    unseen: str | None = None  # why the trace is not the whole story
    state: list[str] = field(default_factory=list)  # variables that change and are not compared


KINDS = {
    kind.__name__: kind
    for kind in (Job, Weight, Ready, Start, Updates, Guide, Reset, Evidence, Randomness, Redo, End)
}
QUESTIONS = (Ready, Start, Guide, Reset)
_LENGTH = struct.Struct("<I")


def write_message(file: IO[bytes], message: Any) -> None:
    arrays = []

    def encode(value: Any) -> Any:
        if is_dataclass(value):
            return {"$": type(value).__name__, **vars(value)}
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"$": "array", "dtype": value.dtype.str, "shape": value.shape}
        return value.item()

    header = json.dumps(message, default=encode).encode()
    file.write(b"".join([_LENGTH.pack(len(header)), header, *(a.tobytes() for a in arrays)]))
    file.flush()


def read_message(file: IO[bytes]) -> Any:
    def take(count: int) -> bytes:
        data = file.read(count)
        if len(data) != count:
            raise EOFError
        return data

    def decode(fields: dict[str, Any]) -> Any:
        kind = fields.pop("$", None)
        if kind == "array":
            dtype, shape = np.dtype(fields["dtype"]), fields["shape"]
            data = take(int(np.prod(shape, dtype=int)) * dtype.itemsize)
            return np.frombuffer(data, dtype).reshape(shape)
        return fields if kind is None else KINDS[kind](**fields)

    (length,) = _LENGTH.unpack(take(_LENGTH.size))
    return json.loads(take(length), object_hook=decode)
