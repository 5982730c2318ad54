"""The numbers of a result: counts, final coefficients, the largest residual, and what to draw."""

import numpy as np

from ..matching.transforms import Link, Whole
from ..result import (
    Coefficients,
    Difference,
    Exhibits,
    Gaps,
    Node,
    Outcome,
    Partners,
    Result,
    Series,
    Updates,
)
from ..trace.jobs import DRIFT, EVALUATION, Doubt, Pass, Side
from . import starts
from . import tolerances as t
from .paired import PairedRun


def figures(run: PairedRun, name: str, outcome: Outcome) -> Result:
    own = run.free or run.first
    whole = run.judged if outcome.verdict == "equivalent" else run.first
    stopped_early = whole.impatient or whole.repeat

    def count(side: Side) -> int | None:
        return (
            None
            if side.end.stopped and (stopped_early or side.count != whole.compared)
            else side.count
        )

    result = Result(name, outcome.verdict, outcome.summary, traceback=outcome.traceback)
    result.first_difference, result.causes = outcome.first_difference, outcome.causes
    result.updates = Updates(
        legacy=count(whole.legacy), eager=count(whole.eager) if whole.compared >= 0 else None
    )
    result.runs = whole.legacy.end.runs if result.updates["legacy"] is not None else None
    result.locations = _locations(run, outcome)
    result.coefficients = _coefficients(run, own, result.updates)
    result.pairing = _pairing(run.judged)
    failing = [d for d in run.doubts if d.update == outcome.first_difference]
    failing = failing or [
        d for d in [run.judged.drift] if d and d.update == outcome.first_difference
    ]
    gaps = _gaps(
        run.first if outcome.verdict == "different" and run.first.lockstep else run.judged,
        run,
        failing,
    )
    result.difference = _difference(gaps, failing)
    graph = own.legacy.training.graph
    result.exhibits = Exhibits(
        paths=own.paths
        and len(own.paths.updates) > 1
        and Series(own.paths.updates, *own.paths.values.transpose(1, 0, 2))
        or None,
        path_names=own.path_names or None,
        losses=_losses(run.losses) if run.losses else None,
        gaps=gaps,
        graph=[Node(**node) for node in graph] if graph else None,
    )
    return result


def _locations(run: PairedRun, outcome: Outcome) -> dict[str, str | None]:
    found = [run.first.legacy.training.location, run.first.eager.training.location]
    for each in run.examined.comparisons if run.examined else ():
        if each.update == outcome.first_difference:
            found = [a.evidence.location or b for a, b in zip((each.old, each.new), found)]
    return dict(zip(["legacy", "eager"], found))


def _coefficients(run: PairedRun, own: Pass, updates: Updates) -> Coefficients:
    """Only values that a program really held: not those from a start that it would not have had."""
    old, new = own.legacy.final, own.eager.final
    if updates["legacy"] is None:
        old = None
    if any(map(starts.differs, run.starts)):
        new = None
    size = sum(variable.size for variable in own.legacy.variables if variable.trained)
    is_small = own.names and (len(own.names) < t.SMALL_MODEL or size == t.SMALL_MODEL)
    return Coefficients(
        names=own.names if is_small else None,
        legacy=old.tolist() if is_small and old is not None else None,
        eager=new.tolist() if is_small and new is not None else None,
        least_squares=None,
    )


def _pairing(run: Pass) -> list[Partners] | None:
    """None where it is obvious: whole variables, in the order in which they were made."""
    links = sorted(run.paired, key=lambda link: int(link.id))
    trained = {variable.id for variable in run.eager.variables if variable.trained}
    order = [int(link.partners[0]) for link in links if link.id in trained]
    if order == sorted(order) and all(map(_is_plain, links)):
        return None
    return [Partners(legacy=str(link.source), eager=link.name) for link in links]


def _is_plain(link: Link) -> bool:
    return isinstance(link.source, Whole)


def _gaps(shown: Pass, run: PairedRun, failing: list[Doubt]) -> Gaps | None:
    """The worst residual of each stretch of updates, less those that were excused."""
    if shown.residuals is None:
        return None
    points = dict(zip(shown.residuals.updates.tolist(), shown.residuals.values.tolist()))
    since = failing[0].update if failing else np.inf
    for doubt in [*(d for d in shown.doubts if d.update > since), *failing]:
        residual, tolerance = _worst(doubt)
        known = points.get(doubt.update)
        if doubt.stage != EVALUATION and (not known or residual * known[1] > known[0] * tolerance):
            points[doubt.update] = [residual, tolerance]
    updates = np.array(sorted(points))
    return Gaps(updates, *np.array([points[update] for update in updates]).T)


def _worst(doubt: Doubt) -> tuple[float, float]:
    index = (
        int(np.argmax(np.abs(doubt.residuals) / doubt.tolerances))
        if doubt.stage in (DRIFT, EVALUATION)
        else 0
    )
    return abs(float(doubt.residuals[index])), float(doubt.tolerances[index])


def _difference(gaps: Gaps | None, failing: list[Doubt]) -> Difference | None:
    """At the first divergence, or else where the two came nearest to one."""
    if failing:
        observed, allowed = max(
            map(_worst, failing), key=lambda each: each[0] / (each[1] or 1e-300)
        )
        return Difference(observed=observed, allowed=allowed)
    if gaps is None:
        return None
    at = int(np.argmax(gaps.observed / gaps.allowed))
    return Difference(observed=float(gaps.observed[at]), allowed=float(gaps.allowed[at]))


def _losses(run: Pass) -> Series | None:
    losses = [(c.update - 1, c.old.evidence.loss, c.new.evidence.loss) for c in run.comparisons]
    points = [point for point in losses if None not in point]
    return Series(*map(np.array, zip(*points))) if len(points) > 1 else None
