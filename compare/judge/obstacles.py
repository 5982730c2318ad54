"""What keeps a check from a verdict of equivalent or different."""

from ..agent.remedies import remedy
from ..diagnose.words import SIDES, counted, line
from ..result import Outcome
from ..trace.jobs import Pass, Side


def _sides(run: Pass) -> list[tuple[str, Side]]:
    return [("legacy", run.legacy), ("eager", run.eager)]


def failure(run: Pass, how: str = "") -> Outcome | None:
    for key, side in _sides(run):
        if side.end.error:
            agreed = min([run.compared, *(doubt.update - 1 for doubt in run.doubts[:1])])
            after = f"after {counted(max(agreed, 0))} agreed" if run.compared >= 0 else ""
            lines = side.end.error.strip().splitlines()
            error = lines[-1 if lines[0].endswith("in user code:") else 0].strip(" .")
            advice = remedy(side.end.traceback or side.end.error, key == "legacy") or ""
            summary = f"The {SIDES[key]} failed {how}{after}".strip() + f": {error}. {advice}"
            return Outcome("error", summary.strip(), traceback=side.end.traceback)
    return None


def blindness(run: Pass) -> Outcome | None:
    if obstacle := run.legacy.end.obstacle or run.eager.end.obstacle:
        return Outcome("undecided", obstacle)
    if run.repeat:
        return Outcome(
            "undecided",
            "The rewrite uses a variable in the same call that gives it its value, so it cannot be "
            "given the legacy start. Set it before the call.",
        )
    return None


def idleness(run: Pass) -> Outcome | None:
    for key, side in _sides(run):
        if not side.count and not side.end.stopped:
            return Outcome(
                "undecided",
                f"The {SIDES[key]} makes no updates, so there is nothing to compare. It has to "
                "train tf.Variables when it is run: see that its training code is called.",
            )
    return None


def unrepeatable(side: str) -> Outcome:
    return Outcome(
        "undecided",
        f"The {SIDES[side]} does something else each time that it runs, so nothing can be proved. "
        "Look for a seed taken from the clock, or for threads that feed it.",
    )


def unshared_draws(run: Pass, update: int) -> Outcome | None:
    """Each side draws in a way that the other was not given, so chance may be all that differs."""
    kinds = [{draw.family for draw in side.draws} for _, side in _sides(run)]
    own = [
        [(each.operation, each.location) for each in side.unshared]
        + [(d.what, d.location) for d in side.draws if d.family not in other and not d.key]
        for (_, side), other in zip(_sides(run), reversed(kinds))
    ]
    draws_more = [bool(own[index] or kinds[index] - kinds[1 - index]) for index in (0, 1)]
    if not (any(own) and all(draws_more)):
        return None
    operation, location = (own[0] or own[1])[0]
    return Outcome(
        "undecided",
        f"The programs diverge at update {update:,}, but both draw at random there, and "
        f"{operation}{f' ({line(location)})' if location else ''} cannot be given the same numbers "
        "as the other side. Draw in the same way on both sides, or turn that off for the check.",
    )


def guessed(run: Pass, update: int) -> Outcome:
    old, new = (
        ", ".join([f"{v.name} {v.shape}" for v in side.variables if v.trained][:20])
        for _, side in _sides(run)
    )
    return Outcome(
        "undecided",
        f"The programs diverge at update {update:,}, but which variable is which is only a guess. "
        f"Say so with --map OLD=NEW. Legacy: {old}. Rewrite: {new}.",
    )


def cut_short(run: Pass) -> Outcome | None:
    if run.impatient and not run.not_finite:
        return Outcome(
            "undecided",
            f"Only the first {counted(run.compared)} could be told from rounding, and they agree. "
            f"Pass --updates {run.compared} for a verdict on those.",
        )
    return None


def not_finite(run: Pass) -> Outcome | None:
    if not run.not_finite:
        return None
    rest = f", or pass --updates {run.compared} to check the updates before" * bool(run.compared)
    return Outcome(
        "undecided",
        f"Training reaches NaN or infinity at update {run.compared + 1:,}, which proves nothing. "
        f"Lower the rate on both sides{rest}.",
    )


def stillness(run: Pass) -> Outcome | None:
    if run.moved:
        return None
    return Outcome(
        "undecided",
        f"The weights never move by more than rounding in {counted(run.compared)}, so any rewrite "
        "would pass. Raise the rate, or start away from the optimum.",
    )


def unexplained_gap(name: str, gap: float) -> Outcome:
    return Outcome(
        "undecided",
        f"Each update agrees to rounding, but running free {name} ends {gap:.2g} apart, which is "
        "far more than noise of that size produces.",
    )
