"""The events of a watched program. A trace is a series of them, and ends with End.

An event's `update` is the number of updates made before it. These classes are recording format 2.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Union

import numpy as np

from .arrays import Fingerprint
from .codec import message
from .ring import Slot

DRAWN = "drawn"  # at random
FIXED = "fixed"  # a constant, or computed from other variables
RESTORED = "restored"  # from a checkpoint
UNSURE = "unsure"  # handed over from NumPy, which had just drawn as many numbers
UNKNOWN = "unknown"  # a format 1 recording does not say

# What a program is doing when it draws.
STARTING, TRAINING, EVALUATING, OUTSIDE = "starting", "training", "evaluating", "outside"


@message
@dataclass(frozen=True)
class Origin:
    """Where a variable's start came from. A draw has its distribution, where that is known."""

    kind: str = FIXED
    mean: float | None = None
    spread: float | None = None
    location: str | None = None


@message
@dataclass(frozen=True)
class Place:
    """Where a variable sits in the forward pass."""

    depth: int  # the variables that the data pass on their way to it, itself included
    order: int  # of first use
    added: bool = False  # like a bias, where a kernel multiplies
    transposed: bool | None = None  # a matrix acts as [outputs, inputs]. None if that is not seen
    after: str | None = None  # the variable that the data pass just before it
    reaches: list[str] = field(default_factory=list)  # the nonlinear operations downstream
    reversed: bool = False  # it sees a sequence backwards
    forget_bias: float | None = None  # what an LSTM cell adds to its forget gate at run time


@message
@dataclass(frozen=True)
class Variable:
    """A floating-point variable. Initializing it again gives it a new id."""

    id: str  # a number, which rises in order of creation
    names: list[str]
    shape: list[int]
    dtype: str
    origin: Origin = Origin()
    place: Place | None = None
    trained: bool = False  # a gradient was taken with respect to it
    used: bool = False  # a loss depends on it
    accumulates: bool = False  # it is state: training changes it, but not by a gradient
    evaluated: bool = False  # an evaluation reads it
    auxiliary: bool = False  # it has turned out to be a rate or the like, which shows in the steps

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def size(self) -> int:
        return int(np.prod(self.shape, dtype=int))

    @property
    def sides(self) -> list[int]:
        """The shape without its ones, which people write every way."""
        return [side for side in self.shape if side != 1]


@message
@dataclass(frozen=True)
class Declaration:
    """Variables that are new or have a new role, with the values of those that are new."""

    update: int
    variables: list[Variable]
    values: dict[str, np.ndarray]
    used: list[str]  # by the forward pass of the next update


@message
@dataclass(frozen=True)
class Updates:
    """The variables that change, flattened and joined: a row after each update."""

    ids: list[str]
    after: np.ndarray


@message
@dataclass(frozen=True)
class SharedUpdates:
    """The same in shared memory. It can be read once, and is never in a recording."""

    ids: list[str]
    slot: Slot


@message
@dataclass(frozen=True)
class Assignment:
    """The same row, after the program changed variables between two updates."""

    update: int
    ids: list[str]
    after: np.ndarray
    locations: dict[str, str | None] = field(default_factory=dict)  # of the assignments, by id


@message
@dataclass(frozen=True)
class Draw:
    """Random numbers that the program took. `key` is enough to make them again."""

    update: int
    family: str  # "normal", "uniform", "permutation" and so on
    shape: list[int]
    key: list[int]
    phase: str = OUTSIDE
    library: str = "tensorflow"
    what: str = ""  # in the user's words: "dropout", "shuffle", "noise"
    settings: dict[str, float] = field(default_factory=dict)
    location: str | None = None
    site: int = 0  # the same for each draw by one operation
    loop: int = 0  # inside a TF1 loop, the first site that draws in it
    seeded: bool = False  # the program's own NumPy seed made it, so the key says nothing
    values: np.ndarray | None = None  # of a seeded draw, if there was room

    @property
    def size(self) -> int:
        return int(np.prod(self.shape, dtype=int))


@message
@dataclass(frozen=True)
class Evaluation:
    """One call that read weights and trained nothing.

    Its heads are the outputs of the model's last layers. `outputs` are the heads and what is
    computed from them, and `covers` has, for each of those, a bit for each head behind it.
    """

    update: int
    heads: int  # the first so many outputs
    outputs: list[Fingerprint]
    covers: list[int]
    inputs: list[Fingerprint]
    location: str | None = None
    # For each output that the program takes, the kinds of arithmetic since the last layers.
    routes: list[str | None] = field(default_factory=list)
    draws: list[list[int]] = field(default_factory=list)  # the keys of those that it used


@message
@dataclass(frozen=True)
class Operation:
    """One result in a forward pass."""

    kind: str  # TensorFlow's name for the operation
    role: str  # "data", "noise", "weights" (made of variables alone) or "activation"
    inputs: list[int]  # the earlier operations that it takes
    result: Fingerprint | None  # None where the value cannot be fetched
    location: str | None = None  # the user's line: for a Keras layer, the one that made it
    layer: str | None = None  # the library layer or function that the user called there
    settings: dict[str, Any] = field(default_factory=dict)  # the operation's own, and its scalars
    layer_settings: dict[str, Any] = field(default_factory=dict)
    variable: str | None = None  # the name of the variable that it reads


@message
@dataclass(frozen=True)
class Evidence:
    """What went into one update. Here `update` is its own number."""

    update: int
    loss: float | None = None
    gradients: dict[str, np.ndarray] = field(default_factory=dict)  # by id
    applied: dict[str, np.ndarray] = field(default_factory=dict)  # as the optimizer got them
    data: list[np.ndarray] = field(default_factory=list)  # what the weights were combined with
    broadcast: int | None = None  # n, where n values became an n by n table
    terms: list[float] = field(default_factory=list)  # that the loss is the sum of
    dtype: str | None = None  # the shortest float that the weights pass through
    reduction: str | None = None  # "mean" or "sum"
    settings: dict[str, Any] = field(default_factory=dict)  # of the optimizer
    location: str | None = None
    operations: list[Operation] = field(default_factory=list)
    sparse: bool = False  # a gradient has only the rows that were looked up


@message
@dataclass(frozen=True)
class Training:
    """How a program makes its first update."""

    location: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    dtype: str | None = None  # the shortest float that the weights pass through
    graph: list[dict[str, Any]] | None = None


@message
@dataclass(frozen=True)
class End:
    stopped: bool = False  # it would have gone on
    error: str | None = None
    traceback: str | None = None
    obstacle: str | None = None  # a sentence on why the trace is not the whole story
    runs: list[int] = field(default_factory=list)  # the updates in each training run
    files: dict[str, str] = field(default_factory=dict)  # the digests of data files that it read


@message
@dataclass(frozen=True)
class Unshared:
    """The program draws in a way that the other cannot be given."""

    update: int
    operation: str
    location: str | None = None


Happening = Union[Declaration, Assignment, Draw, Evaluation, Evidence, Training, Unshared]


@message
@dataclass(frozen=True)
class Events:
    """All that happened up to the next rows. Small events travel together."""

    events: list[Happening]


Event = Union[Events, Updates, SharedUpdates, End]


def weight(event: object) -> int:
    """About how many bytes it takes."""
    if isinstance(event, Events):
        return sum(map(weight, event.events))
    arrays = [getattr(event, name, None) for name in ("after", "values", "gradients", "applied")]
    arrays = [a for each in arrays for a in (each.values() if isinstance(each, dict) else [each])]
    return 300 + sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
