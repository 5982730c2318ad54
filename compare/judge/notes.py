"""What the user should know beside the verdict: what was checked, and what was not."""

from collections.abc import Iterator

import numpy as np

from ..diagnose.settings import differences, read_settings, shown
from ..diagnose.words import SIDES, counted, listed
from ..result import Checked, Outcome
from ..trace.events import UNKNOWN, Variable
from ..trace.jobs import Pass
from . import starts
from . import tolerances as t
from .paired import PairedRun


def lone_state(run: Pass) -> dict[str, list[Variable]]:
    """By side, the state that has no partner."""
    paired = {"legacy": {key for link in run.paired for key in link.partners}}
    paired["eager"] = {link.id for link in run.paired}
    return {
        key: [v for v in side.variables if v.accumulates and v.id not in paired[key]]
        for key, side in [("legacy", run.legacy), ("eager", run.eager)]
    }


def checked(run: PairedRun, allowed: list[str]) -> Checked:
    judged = run.judged
    left_out = run.unchecked or list(_left_out(judged))
    known = [start for start in run.starts if start.equal or start.old.origin.kind != UNKNOWN]
    return Checked(
        start=len(known) if len(known) == len(run.starts) else 0,
        updates=judged.compared,
        state=judged.state,
        evaluations=judged.evaluations,
        left_out=left_out,
        allowed=allowed,
    )


def _left_out(run: Pass) -> Iterator[str]:
    for key, variables in lone_state(run).items():
        if variables:
            yield f"{listed([v.name for v in variables])}, which only the {SIDES[key]} keeps"
    if run.random_evaluations:
        yield f"{counted(run.random_evaluations, 'evaluation')} whose draws could not be shared"
    for key, side in [("legacy", run.legacy), ("eager", run.eager)]:
        if side.evaluations and not run.evaluations:
            yield (
                f"the {SIDES[key]}'s evaluations, which the other side does not make on as many "
                "rows after the same update"
            )


def notes(run: PairedRun, outcome: Outcome) -> Iterator[str]:
    judged = run.judged
    yield from run.notes
    yield from judged.notes
    if shared := listed([s.new.name for s in run.starts if not (s.equal or starts.differs(s))]):
        if run.unchecked:
            yield f"The rewrite's own start for {shared} was replaced with the legacy values."
        else:
            yield f"Both sides draw {shared} alike, so the rewrite was given the legacy values."
    ours, theirs = (
        {draw.what for draw in side.draws if not draw.seeded}
        for side in (judged.legacy, judged.eager)
    )
    if ours and theirs:
        yield f"Both sides were given the same random draws: {listed(sorted(ours | theirs))}."
    old, new = judged.legacy.training.dtype, judged.eager.training.dtype
    if old and new and t.EPSILON[new] < t.EPSILON[old]:
        yield f"The rewrite computes in {new}. Rounding is that of the original's {old}."
    if outcome.verdict == "equivalent":
        yield from _settings_below_rounding(judged)
        if run.free and judged.lockstep and run.free.gaps:
            gap = max(float(np.abs(each.residuals).max()) for each in run.free.gaps)
            yield (
                f"Running free, rounding grows to a gap of {gap:.2g}. So each update was checked "
                "in lockstep, from the legacy values."
            )
    elif run.first.impatient:
        yield f"The rewrite was stopped after {counted(run.first.eager.count)}."


def _settings_below_rounding(run: Pass) -> Iterator[str]:
    old, new = (read_settings(side.training.settings) for side in (run.legacy, run.eager))
    if old and new and old.family == new.family:
        for name, (ours, theirs) in differences(old, new).items():
            yield (
                f"{old}'s {name} is {shown(ours)} in the legacy program and {shown(theirs)} "
                "in the rewrite. That stays below rounding here, and may not on other data."
            )
