"""What the agent is asked to do, and what it answers after following a rewrite."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..matching.transforms import Correspondence, Link
from .codec import message
from .events import Draw, End, Evaluation, Evidence, Origin, Training, Unshared, Variable

UPDATE, ASSIGNMENT, EVALUATION, DRIFT = "update", "assignment", "evaluation", "drift"


@message
@dataclass(frozen=True)
class Sharing:
    """One way to hand a program the shared numbers. Each way leaves their distribution alone."""

    mirrored: bool = False  # 1 - u for u, as a mask made by `u < keep` needs
    order: str = ""  # in which to take an update's draws of one size: see agent/orders.py
    unused: dict[str, int] = field(default_factory=dict)  # by size: first draws that TF1 prunes
    composed: int = 0  # 1: each shuffle builds on the last. -1: each undoes the last first
    skipped: int = 0  # shuffles that only the other side makes before training, or only this one
    given: list[Draw] = field(default_factory=list)  # the other side's seeded shuffles
    buffers: dict[str, int] = field(default_factory=dict)  # sizes to take in place of its own
    one_stream: bool = False  # NumPy is seeded as it was for format 1 recordings
    apart: list[int] = field(default_factory=list)  # with one stream: the sizes of starts


@message
@dataclass(frozen=True)
class Job:
    """How to watch one execution of a program."""

    legacy: bool
    limit: int | None = None  # stop after this many updates
    evidence: list[int] = field(default_factory=list)  # the updates to look into
    operations: bool = True  # evidence includes the whole forward pass
    probe: bool = False  # start from values that look alike under any pairing
    redraw: int = 0  # 1 or -1: put NumPy's draws one standard deviation from their mean
    redrawn: list[int] = field(default_factory=list)  # the sizes of those draws
    sharing: Sharing = Sharing()
    ring: str | None = None  # shared memory for large rows: a path, which the worker opens
    digests: bool = False  # note the data files that the program reads
    observer: str = "agent.watch"  # the module whose `watch(program, job, send)` runs it
    # The rest is for a rewrite that follows a legacy trace.
    follows: bool = False
    lockstep: bool | None = None  # put legacy values back. None: unless the model is small
    patient: bool = False  # compare to the end, however many doubts arise
    jitter: int = 0  # which trial of rounding noise this is, if any
    doubts: list[Doubt] = field(default_factory=list)  # to be measured again
    links: list[Link] = field(default_factory=list)  # found earlier
    choices: list[int] = field(default_factory=list)  # where pairing has several options
    mapping: dict[str, str] = field(default_factory=dict)
    allow: list[str] = field(default_factory=list)


@message
@dataclass(frozen=True)
class Doubt:
    """Values of one variable, or outputs of one evaluation, that are outside the tolerance."""

    update: int
    stage: str
    subject: str  # the variable's id, or the evaluation's number within its update
    name: str
    columns: np.ndarray  # some of the values that are outside, the worst first
    residuals: np.ndarray
    tolerances: np.ndarray
    legacy: float = 0.0  # the worst value, as the legacy program has it
    share: float = 1.0  # of the values that moved, those that are outside
    trained: bool = True
    locations: list[str | None] = field(default_factory=list)  # legacy, then rewrite
    evaluations: list[Evaluation] = field(default_factory=list)  # likewise

    @property
    def key(self) -> str:
        return f"{self.update} {self.stage} {self.subject}"


@message
@dataclass(frozen=True)
class Beginning:
    """One side's start of one variable."""

    id: str
    name: str
    origin: Origin
    size: int
    mean: float
    spread: float
    example: float  # where the two sides are farthest apart
    fresh: bool = True  # it has not trained since it got this value
    repeats: str | None = None  # a variable that got the very same draw, unlike their partners


@message
@dataclass(frozen=True)
class Start:
    """Two paired variables, as they were before `update` + 1."""

    update: int
    old: Beginning
    new: Beginning
    equal: bool


@message
@dataclass(frozen=True)
class Segment:
    """Where a variable lies in the rows of a Comparison."""

    name: str
    first: int
    size: int
    trained: bool = True
    only: str | None = None  # "legacy" or "eager", if the other side lacks it

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.size)


@message
@dataclass(frozen=True)
class SideOfUpdate:
    """One side's part in a Comparison. Rows are in the legacy order, large variables sampled."""

    evidence: Evidence
    step: np.ndarray
    gradient: np.ndarray | None = None
    known: np.ndarray | None = None  # which values have a gradient
    applied: np.ndarray | None = None  # the gradient as the optimizer got it
    draws: list[Draw] = field(default_factory=list)  # since the update before

    @property
    def used(self) -> np.ndarray:
        """The gradient that the step was made from. Zeros if it is not known."""
        known = self.gradient if self.applied is None else self.applied
        return np.zeros_like(self.step) if known is None else known


@message
@dataclass(frozen=True)
class Comparison:
    """Both sides' evidence about one update, made from the same weights."""

    update: int
    segments: list[Segment]
    epsilon: float  # of the coarsest dtype
    weights: np.ndarray
    old: SideOfUpdate
    new: SideOfUpdate

    def gradients(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Of the values that have one on both sides."""
        old, new = self.old, self.new
        if old.gradient is None or new.gradient is None or old.known is None or new.known is None:
            return None
        return old.gradient * (old.known & new.known), new.gradient * (old.known & new.known)


@message
@dataclass(frozen=True)
class Side:
    """What one program did in a pass."""

    count: int = 0
    end: End = End(stopped=True)
    training: Training = Training()
    variables: list[Variable] = field(default_factory=list)
    final: np.ndarray | None = None  # of a small model: the trained values, in the legacy order
    draws: list[Draw] = field(default_factory=list)  # the first of each kind
    unshared: list[Unshared] = field(default_factory=list)
    evaluations: int = 0


@message
@dataclass(frozen=True)
class Curve:
    """A thinned series: `values` has a row for each of `updates`."""

    updates: np.ndarray
    values: np.ndarray


@message
@dataclass(frozen=True)
class Pass:
    """One execution of the rewrite beside the legacy trace."""

    legacy: Side = Side()
    eager: Side = Side()
    lockstep: bool = False
    compared: int = 0  # updates. -1 if the rewrite died before it could say.
    correspondence: Correspondence = Correspondence()
    repeat: bool = False  # a start came too late, so the pass has to be repeated with these links
    starts: list[Start] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    impatient: bool = False  # comparing stopped because of the doubts
    measured: dict[str, np.ndarray] = field(default_factory=dict)  # the job's doubts, by key
    drift: Doubt | None = None  # the first sum of residuals that is outside its tolerance
    gaps: list[Doubt] = field(default_factory=list)  # between the two sides' last values
    not_finite: list[str] = field(default_factory=list)  # the sides, at the next update
    moved: bool = False
    evaluations: int = 0  # that were compared
    random_evaluations: int = 0  # that were not, because their draws could not be shared
    state: list[str] = field(default_factory=list)  # the variables compared beside the weights
    allowed: list[str] = field(default_factory=list)  # the kinds of difference that were let pass
    notes: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # of the first trained values
    path_names: list[str] = field(default_factory=list)  # the same, in the first training run
    paths: Curve | None = None  # those values: [update, side, value]
    residuals: Curve | None = None  # the worst against its tolerance, then that tolerance
    input_error: str | None = None
    probed: list[dict[str, np.ndarray]] = field(default_factory=list)  # each side's gradients
    paired: list[Link] = field(default_factory=list)  # the links in force at the end, state too


@message
@dataclass(frozen=True)
class Progress:
    updates: int
