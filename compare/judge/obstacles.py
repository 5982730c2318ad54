"""What keeps a check from a verdict of equivalent or different."""

import numpy as np

from ..agent.remedies import remedy
from .causes.batches import takes_other_rows
from .causes.diagnose import diagnose
from .causes.window import window_at
from .decided import SIDES, Decided, counted
from .follower import Follower

_SEEN_THROUGH_NOISE = ("learning-rate", "optimizer", "optimizer-setting", "schedule", "variables")


def refuse_failure(run: Follower) -> None:
    for key, side in [("legacy", run.legacy), ("eager", run.eager)]:
        if side.end and side.end.error:
            agreed = (run.ledger.gross_at or run.ledger.count + 1) - 1
            lines = side.end.error.strip().splitlines()
            error = lines[-1 if lines[0].endswith("in user code:") else 0].strip(" .")
            advice = remedy(side.end.traceback or side.end.error, key == "legacy") or ""
            how = "in lockstep " if run.job.lockstep else ""
            summary = f"The {SIDES[key]} failed {how}after {counted(agreed)} agreed: {error}."
            raise Decided("error", f"{summary} {advice}".strip(), traceback=side.end.traceback)
        if side.end and side.end.unseen:
            raise Decided(
                "undecided",
                f"The {SIDES[key]} {side.end.unseen}. Make each update a Session.run, an "
                "optimizer call or an assignment of its own.",
            )


def refuse_idleness(free: Follower) -> None:
    for key, side in [("legacy", free.legacy), ("eager", free.eager)]:
        if side.finished and not side.count:
            raise Decided(
                "undecided",
                f"The {SIDES[key]} makes no updates, so there is nothing to compare. It has to "
                "train tf.Variables when it is run: see that its training code is called."
                + " A loop inside the graph cannot be watched."
                * (key == "legacy"),
            )


def refuse_randomness(free: Follower, examined: Follower, update: int) -> None:
    """A difference at this update says nothing if chance could have made it."""
    old, new = free.legacy.randomness, free.eager.randomness
    once, again = (run.ledger.accounts().step[:update] for run in (free, examined))
    varies = len(once) == len(again) > 0 and not np.allclose(once[-1], again[-1], 0.01, 1e-6)
    if varies and "tensorflow" not in old:
        raise unrepeatable("legacy")
    window = window_at(examined, update)
    if not (old and new and "tensorflow" in old | new and window and window.now.mismatch() > 1e-3):
        return
    if "tensorflow" in old & new or takes_other_rows(window):
        causes = [cause for cause in diagnose(window) if cause.kind in _SEEN_THROUGH_NOISE]
        raise Decided(
            "undecided",
            "Both programs draw at random while they train (dropout, a shuffle, noise), and "
            f"TensorFlow's draws cannot be aligned: they part at update {update:,}. Turn that "
            "off on both sides for the check, or draw with NumPy on both.",
            notes=[f"Apart from that, {cause.detail}." for cause in causes],
        )


def unrepeatable(side: str) -> Decided:
    return Decided(
        "undecided",
        f"The {SIDES[side]} does something else each time that it runs, so nothing can be proved. "
        "Look for a seed taken from the clock, or for threads that feed it.",
    )


def guessed(free: Follower, update: int) -> Decided:
    old, new = (
        ", ".join(f"{weight.name} {weight.shape}" for weight in weights[:20])
        for weights in (free.alignment.layout.weights, free.alignment.followed)
    )
    return Decided(
        "undecided",
        f"The programs part at update {update:,}, but which variable is which is only a guess. "
        f"Say so with --map OLD=NEW. Legacy: {old}. Rewrite: {new}.",
    )


def refuse_cut_short(locked: Follower, free: Follower) -> None:
    if (checked := locked.ledger.count) < free.ledger.count:
        raise Decided(
            "undecided",
            f"Only the first {counted(checked)} could be checked in lockstep, and they agree. "
            f"Pass --updates {checked} for a verdict on those.",
        )


def refuse_nan(free: Follower) -> None:
    if free.not_finite:
        agreed = free.ledger.count
        rest = f", or pass --updates {agreed} to check the updates before" if agreed else ""
        raise Decided(
            "undecided",
            f"Training reaches NaN or infinity at update {agreed + 1:,}, which proves nothing. "
            f"Lower the rate on both sides{rest}.",
        )


def refuse_stillness(free: Follower) -> None:
    if not free.ledger.moved:
        raise Decided(
            "undecided",
            f"The weights never move by more than rounding in {counted(free.ledger.count)}, so "
            "any rewrite would pass. Raise the rate, or start away from the optimum.",
        )
