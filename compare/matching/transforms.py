"""How a variable of the rewrite is made from legacy variables."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Mapping, Union

import numpy as np

from ..trace.codec import message

Values = Mapping[str, np.ndarray]  # of the legacy variables, by id


@message
@dataclass(frozen=True)
class Whole:
    """A legacy variable, reshaped."""

    id: str
    name: str
    shape: list[int]

    def apply(self, values: Values) -> np.ndarray:
        return np.reshape(values[self.id], self.shape)

    def __str__(self) -> str:
        return self.name


@message
@dataclass(frozen=True)
class Transpose:
    of: Transform

    def apply(self, values: Values) -> np.ndarray:
        return self.of.apply(values).T

    def __str__(self) -> str:
        return f"{self.of}.T"


@message
@dataclass(frozen=True)
class Slice:
    of: Transform
    axis: int
    first: int
    last: int  # not included

    def apply(self, values: Values) -> np.ndarray:
        return np.take(self.of.apply(values), np.arange(self.first, self.last), self.axis)

    def __str__(self) -> str:
        return f"{self.of}[{':, ' * self.axis}{self.first}:{self.last}]"


@message
@dataclass(frozen=True)
class Join:
    parts: list[Transform]
    axis: int | None = 0  # None joins them flat

    def apply(self, values: Values) -> np.ndarray:
        return np.concatenate([part.apply(values) for part in self.parts], self.axis)

    def __str__(self) -> str:
        return "+".join(map(str, self.parts))


@message
@dataclass(frozen=True)
class Reorder:
    """Equal blocks along an axis, in another order: gates, or the rows of features."""

    of: Transform
    axis: int
    order: list[int]
    what: str = "gates"

    def apply(self, values: Values) -> np.ndarray:
        blocks = np.split(self.of.apply(values), len(self.order), self.axis)
        return np.concatenate([blocks[index] for index in self.order], self.axis)

    def __str__(self) -> str:
        return f"{self.of} ({self.what} reordered)"


@message
@dataclass(frozen=True)
class Offset:
    """A constant added to part of a vector, as the forget bias is."""

    of: Transform
    first: int
    last: int
    amount: float

    def apply(self, values: Values) -> np.ndarray:
        result = np.array(self.of.apply(values))
        if result.dtype.kind == "f":  # whole numbers are positions, which have no offset
            result[self.first : self.last] += self.amount
        return result

    def __str__(self) -> str:
        return f"{self.of} (forget gate {self.amount:+g})"


Transform = Union[Whole, Transpose, Slice, Join, Reorder, Offset]


def steps(transform: Transform) -> list[Transform]:
    """The transform and all those inside it."""
    if isinstance(transform, Whole):
        return [transform]
    inner = transform.parts if isinstance(transform, Join) else [transform.of]
    return [transform, *(step for part in inner for step in steps(part))]


def applied_to(transform: Transform, key: str, name: str) -> Transform:
    """The same transform of another variable."""
    if isinstance(transform, Whole):
        return replace(transform, id=key, name=name)
    if isinstance(transform, Join):
        return replace(transform, parts=[applied_to(part, key, name) for part in transform.parts])
    return replace(transform, of=applied_to(transform.of, key, name))


@message
@dataclass(frozen=True)
class Link:
    """The rewrite's variable `id` holds the values of `source`, in that order."""

    id: str
    name: str
    source: Transform
    guessed: bool = False  # the programs' structure allows another partner
    update: int = 0  # how many had been made when the two were paired
    started_at: str | None = None  # the line that gave it a start other than its partner's

    @property
    def partners(self) -> list[str]:
        ids = [step.id for step in steps(self.source) if isinstance(step, Whole)]
        return list(dict.fromkeys(ids))

    @property
    def reorders_features(self) -> bool:
        return any(getattr(step, "what", None) == "features" for step in steps(self.source))


@message
@dataclass(frozen=True)
class Correspondence:
    links: list[Link] = field(default_factory=list)
    options: list[int] = field(default_factory=list)  # how many there were at each choice
    complete: bool = True  # those options are all that the shapes allow
