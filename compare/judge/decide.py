"""Turns what was learned from running two programs into a verdict."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from ..diagnose import events
from ..diagnose.stages import diagnose, unknown
from ..diagnose.window import window_at
from ..diagnose.words import SIDES, counted, listed
from ..matching.transforms import Reorder, steps
from ..result import Cause, Outcome, Result
from ..trace.jobs import ASSIGNMENT, EVALUATION, Doubt, Pass
from . import obstacles, starts
from . import tolerances as t
from .figures import figures
from .lengths import runs_of, unequal_lengths
from .notes import checked, lone_state, notes
from .paired import PairedRun

_MOST_CAUSES = 3
# What shows in the optimizer's own settings owes nothing to chance, or to how variables are paired.
_CERTAIN_ANYWAY = {"learning-rate", "optimizer", "optimizer-setting", "schedule"}
_CERTAIN_UNPAIRED = _CERTAIN_ANYWAY | {"batch-order", "data", "broadcast", "randomness"}


def decide(run: PairedRun, name: str) -> Result:
    found = list(_beside_the_updates(run))
    allowed = sorted({c.kind for _, c in found if c.kind in run.allow} | set(run.judged.allowed))
    found = [(update, cause) for update, cause in found if cause.kind not in run.allow]
    outcome = (
        obstacles.failure(run.first)
        or (run.failed and obstacles.failure(run.failed, "when it was run again, "))
        or obstacles.blindness(run.first)
        or obstacles.idleness(run.first)
        or (run.unrepeatable and obstacles.unrepeatable(run.unrepeatable))
        or _with_more_causes(_divergence(run) or _lengths(run), found)
        or _other_difference(run, found)
        or obstacles.cut_short(run.judged)
        or obstacles.not_finite(run.judged)
        or _gap(run)
        or obstacles.stillness(run.judged)
        or _agreement(run, allowed)
    )
    result = replace(figures(run, name, outcome), checked=checked(run, allowed))
    if outcome.verdict != "error":
        result.notes = [*notes(run, outcome), *outcome.notes]
    return result


def first_divergence(run: Pass, doubts: list[Doubt]) -> int | None:
    """The first update that leaves a variable outside its tolerance."""
    updates = [doubt.update for doubt in doubts if doubt.stage != EVALUATION]
    return min([*updates, *[run.compared + 1] * (len(run.not_finite) == 1)], default=None)


def _divergence(run: PairedRun) -> Outcome | None:
    update = first_divergence(run.judged, run.doubts)
    summary = f"The programs diverge at update {update or 0:,}"
    if update is None and run.wide_gaps and run.judged.drift:
        update = run.judged.drift.update
        summary = f"By update {update:,}, differences too small to see singly have added up"
    if update is None:
        return None
    if update > run.judged.compared and run.judged.not_finite:
        summary += f", where only the {SIDES[run.judged.not_finite[0]]} reaches NaN or infinity"
    started_otherwise = {s.old.id for s in run.starts if s.update < update and starts.differs(s)}
    doubts = [d for d in run.doubts if d.update == update and d.stage != EVALUATION]
    follows = doubts and all(not d.trained and d.subject in started_otherwise for d in doubts)
    if follows and "start" not in run.allow:
        return None  # state keeps its own start, so this only follows from that
    causes = _causes(run, update)
    doubtful = obstacles.unshared_draws(run.examined or run.judged, update)
    certain = _CERTAIN_ANYWAY | {"variables"}
    if not doubtful and not run.pairing_is_certain:
        doubtful, certain = obstacles.guessed(run.judged, update), _CERTAIN_UNPAIRED
    if doubtful:
        causes = [cause for cause in causes if cause.kind in certain]
        if not causes:
            return doubtful
    if lengths := unequal_lengths(run.first):
        is_last = update == min(run.first.legacy.count, run.first.eager.count)
        if is_last and all(
            doubt.stage == ASSIGNMENT for doubt in run.doubts if doubt.update == update
        ):
            return None  # the shorter side's ending only comes sooner
        ends = [set(itertools.accumulate(side)) for side in runs_of(run.first)]
        is_the_cause = update - 1 in ends[0] ^ ends[1]  # one side has gone on to its next run
        causes = [lengths[1]] if is_the_cause else [*causes[: _MOST_CAUSES - 1], lengths[1]]
    return Outcome("different", summary + ".", update, causes)


def _causes(run: PairedRun, update: int) -> list[Cause]:
    doubts = [d for d in run.doubts if d.update == update and d.stage != EVALUATION]
    doubts = doubts or [drift for drift in [run.judged.drift] if drift and drift.update == update]
    window = window_at(run.examined, update) if run.examined else None
    weights = [doubt for doubt in doubts if doubt.trained]
    if doubts and not weights:
        operations = window.now.old.evidence.operations if window else []
        fused = not operations or any(each.kind.startswith("FusedBatchNorm") for each in operations)
        return [events.state_cause(doubts, run.judged.legacy.variables, fused)]
    if weights and all(doubt.stage == ASSIGNMENT for doubt in weights):
        decay = [c for c in (diagnose(window) if window else []) if c.kind == "regularization"]
        return [*decay, events.assignment_cause(weights)]
    return (diagnose(window) if window else []) or [unknown(window)]


def _lengths(run: PairedRun) -> Outcome | None:
    """Every update that both sides made agreed, and one makes more."""
    lengths = unequal_lengths(run.judged) if not run.judged.not_finite else None
    if not lengths or (run.judged.compared == run.judged.legacy.count == run.judged.eager.count):
        return None
    story = f"agree for {counted(run.judged.compared)}, then {lengths[0]}"
    cause = replace(lengths[1], detail=f"they {story}: {lengths[1].detail}")
    return Outcome("different", f"They {story}.", run.judged.compared + 1, [cause])


def _beside_the_updates(run: PairedRun) -> Iterator[tuple[int, Cause]]:
    """The differences that need no update to diverge, each with the update that it belongs to."""
    old, new = run.judged.legacy.training.dtype, run.judged.eager.training.dtype
    if old and new and t.EPSILON[new] > t.EPSILON[old]:
        yield 1, events.dtype_cause(old, new)
    for link in run.judged.correspondence.links:
        for step in steps(link.source):
            if isinstance(step, Reorder) and step.what == "features":
                yield link.update + 1, events.column_order_cause(link.name, step.order)
    diverged = first_divergence(run.judged, run.doubts)
    differing = [
        start
        for start in run.starts
        if starts.differs(start)
        if not (diverged and start.update >= diverged)  # that may only follow from it
    ]
    if differing:
        update = differing[0].update
        yield (
            update and update + 1,
            events.start_cause([s for s in differing if s.update == update]),
        )
    for doubt in run.doubts:
        # A model that differs evaluates otherwise too, which is no news.
        follows = doubt.update in {s.update for s in differing} or doubt.update + 1 >= (
            diverged or float("inf")
        )
        if doubt.stage == EVALUATION and not follows:
            yield doubt.update, events.evaluation_cause(doubt)
            break
    lone = lone_state(run.judged)
    for side, variables in lone.items():
        reaching = [variable for variable in variables if variable.evaluated]
        if reaching and not all(lone.values()) and not run.judged.evaluations:
            yield run.judged.compared, events.lone_state_cause(reaching, SIDES[side])


def _with_more_causes(outcome: Outcome | None, found: list[tuple[int, Cause]]) -> Outcome | None:
    if not outcome or outcome.verdict != "different":
        return None if found and outcome and any(c.kind == "dtype" for _, c in found) else outcome
    # A shorter float changes every number, so it is the likeliest cause of whatever follows.
    dtype = [cause for _, cause in found if cause.kind == "dtype"]
    own = [
        cause for cause in outcome.causes if not dtype or cause.kind in _CERTAIN_UNPAIRED - {"data"}
    ]
    others = [cause for _, cause in found if cause.kind != "dtype"]
    room = _MOST_CAUSES - len(others[:1])
    causes = [*[*dtype, *own][:room], *others][:_MOST_CAUSES]
    return replace(
        outcome, causes=causes, first_difference=1 if dtype else outcome.first_difference
    )


def _other_difference(run: PairedRun, found: list[tuple[int, Cause]]) -> Outcome | None:
    if not found:
        return None
    found = sorted(found, key=lambda each: each[0])
    update, first = found[0]
    what = {
        "start": "The programs start differently" + f" at update {update:,}" * bool(update),
        "dtype": "The rewrite computes in a shorter float",
        "column-order": "The rewrite has its feature columns in another order",
        "evaluation": f"The models answer differently after update {update:,}",
        "state": "The models that are evaluated differ",
    }[first.kind]
    how = {"start": "From the same start, all", "column-order": "Allowing for that, all"}
    compared = run.judged.compared
    agreed = f" {how.get(first.kind, 'All')} {counted(compared)} agree{'s' * (compared == 1)}."
    is_whole = not run.doubts or first.kind == "evaluation"
    is_whole = is_whole and compared == run.judged.legacy.count and not run.judged.not_finite
    causes = [cause for _, cause in found][:_MOST_CAUSES]
    return Outcome("different", f"{what}.{agreed * is_whole}", update, causes)


def _gap(run: PairedRun) -> Outcome | None:
    for gap in run.wide_gaps:
        return obstacles.unexplained_gap(gap.name, float(abs(gap.residuals).max()))
    return None


def _agreement(run: PairedRun, allowed: list[str]) -> Outcome:
    judged = run.judged
    stopped = judged.legacy.end.stopped or judged.eager.end.stopped
    if not (
        judged.compared == judged.eager.count
        and (stopped or judged.compared == judged.legacy.count)
    ):
        summary = f"Only the first {counted(judged.compared)} could be compared, and they agree."
        return Outcome("undecided", summary)
    count = len(judged.legacy.end.runs)
    runs = f", in {count} training runs," if count > 1 else ""
    summary = f"All {counted(judged.compared)}{runs} agreed to rounding."
    if stopped:
        summary = (
            f"The first {counted(judged.compared)} agreed to rounding. The rest were not checked."
        )
    what = checked(run, allowed)
    also = ["the start"] * (bool(what["start"]) and "start" not in allowed)
    also += [counted(len(what["state"]), "state variable")] * (
        bool(what["state"]) and "state" not in allowed
    )
    also += [counted(what["evaluations"], "evaluation")] * (
        bool(what["evaluations"]) and "evaluation" not in allowed
    )
    if also:
        summary += f" So did {' and '.join(filter(None, [', '.join(also[:-1]), also[-1]]))}."
    if allowed:
        summary += f" A difference of {listed(allowed)} was allowed."
    return Outcome("equivalent", summary)
