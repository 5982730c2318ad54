"""All that was learned from running two programs: what `decide` is given."""

from dataclasses import dataclass, field

from ..trace.jobs import Doubt, Pass, Start


@dataclass(frozen=True)
class PairedRun:
    first: Pass  # as far as it went: free for a small model, else in lockstep
    judged: Pass  # the pass whose doubts count
    free: Pass | None = None  # one in which nothing was put back
    doubts: list[Doubt] = field(default_factory=list)  # that rounding does not excuse
    examined: Pass | None = None  # with evidence around the first of them
    starts: list[Start] = field(default_factory=list)  # with their origins settled
    wide_gaps: list[Doubt] = field(default_factory=list)  # at the end of the free run
    pairing_is_certain: bool = True
    unrepeatable: str | None = None  # the side that does something else each time
    failed: Pass | None = None  # a later pass in which a program crashed
    allow: frozenset[str] = frozenset()
    unchecked: list[str] = field(default_factory=list)  # what a recording cannot show
    notes: list[str] = field(default_factory=list)
    losses: Pass | None = None  # with the loss at updates throughout
