"""What a check returns. The fields are the keys of `--json`."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict

import numpy as np

Verdict = Literal["equivalent", "different", "undecided", "error"]


@dataclass(frozen=True)
class Cause:
    kind: str
    detail: str
    fix: str | None = None


class Updates(TypedDict):
    legacy: int | None
    eager: int | None


class Coefficients(TypedDict):
    names: list[str] | None
    legacy: list[float] | None
    eager: list[float] | None
    least_squares: list[float] | None


class Difference(TypedDict):
    observed: float
    allowed: float


class Checked(TypedDict):
    start: int  # variables whose starts were compared
    updates: int
    state: list[str]  # the variables that were compared beside the trained weights
    evaluations: int
    left_out: list[str]
    allowed: list[str]  # the kinds of difference that were found and let pass


class Partners(TypedDict):
    legacy: str
    eager: str


@dataclass(frozen=True)
class Outcome:
    """A verdict with its reasons, before the figures are added."""

    verdict: Verdict
    summary: str
    first_difference: int | None = None
    causes: list[Cause] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    traceback: str | None = None


@dataclass
class Table:
    """Data, and how to predict it: `design @ coefficients` estimates `y`."""

    x: np.ndarray  # [rows, features], as the user knows them
    y: np.ndarray  # [rows]
    design: np.ndarray  # [rows, coefficients]: powers of x, and ones for an intercept
    x_names: list[str]
    y_name: str


@dataclass
class Series:
    """Values at chosen updates, thinned so that a long run stays small."""

    updates: np.ndarray  # [points]; 0 is the start
    legacy: np.ndarray  # [points] or [points, coefficients]
    eager: np.ndarray


@dataclass
class Gaps:
    """The difference at chosen updates: the worst of those that each point stands for."""

    updates: np.ndarray
    observed: np.ndarray
    allowed: np.ndarray


@dataclass(frozen=True)
class Source:
    path: str
    text: str


@dataclass(frozen=True)
class Node:
    """An operation of the legacy graph, or a folded group of them."""

    name: str
    op: str
    role: Literal["input", "constant", "variable", "op", "loss", "gradients", "update"]
    shape: str
    inputs: list[str]


@dataclass
class Exhibits:
    """What the HTML report draws. A part that does not apply is None."""

    table: Table | None = None
    paths: Series | None = None
    path_names: list[str] | None = None
    losses: Series | None = None
    gaps: Gaps | None = None
    sources: tuple[Source, Source] | None = None
    graph: list[Node] | None = None


@dataclass
class Result:
    name: str
    verdict: Verdict
    summary: str
    updates: Updates = field(default_factory=lambda: Updates(legacy=None, eager=None))
    first_difference: int | None = None
    causes: list[Cause] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    coefficients: Coefficients = field(
        default_factory=lambda: Coefficients(
            names=None, legacy=None, eager=None, least_squares=None
        )
    )
    difference: Difference | None = None
    # The largest gap to least squares on either side, over the largest coefficient.
    from_least_squares: float | None = None
    # For a table: {"loss" | "r_squared": {"legacy" | "eager" | "least_squares": value}}.
    fit: dict[str, dict[str, float]] | None = None
    # For scripts: the updates in each training run, and "file:line" of the update on each side.
    runs: list[int] | None = None
    locations: dict[str, str | None] | None = None
    traceback: str | None = None
    checked: Checked | None = None
    pairing: list[Partners] | None = None  # where it is not obvious
    exhibits: Exhibits = field(default_factory=Exhibits, repr=False, compare=False)
