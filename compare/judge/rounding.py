"""Tells amplified rounding from a real difference.

In lockstep every update starts from the legacy values, which leaves one update's worth of residual.
Even that can be large: a ReLU input may round to the other side of zero. So what is outside its
tolerance is measured again with jitter, from values a few roundings off and with a rounding added
to each gradient. A value whose own residual changes as much is excused.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ..diagnose.window import Window, close, mismatch
from ..trace.jobs import EVALUATION, Comparison, Doubt
from . import tolerances as t

Measured = Mapping[str, np.ndarray]  # residuals, by the key of their doubt


def unexcused(doubts: Sequence[Doubt], trials: Sequence[Measured]) -> list[Doubt]:
    return [doubt for doubt in doubts if not _is_excused(doubt, trials)]


def _is_excused(doubt: Doubt, trials: Sequence[Measured]) -> bool:
    spread = _spread(doubt, trials)
    excess = np.abs(doubt.residuals) - doubt.tolerances
    # Among many values, jitter leaves a few nearly where they were by chance.
    own = excess <= t.JITTER_SPREADS * spread
    return own.mean() >= t.JITTER_SHARE and excess.max() <= t.JITTER_SPREADS * spread.max()


def _spread(doubt: Doubt, trials: Sequence[Measured]) -> np.ndarray:
    """An evaluation that a trial does not list has agreed there."""
    absent = 0 * doubt.residuals if doubt.stage == EVALUATION else doubt.residuals
    changes = [np.abs(trial.get(doubt.key, absent) - doubt.residuals) for trial in trials]
    return np.nan_to_num(np.max([0 * doubt.residuals, *changes], axis=0), posinf=0)


def is_no_flip(window: Window, is_broad: bool) -> bool:
    """Whether the evidence rules out rounding to the other side of a kink."""
    now, before = window.now, window.before
    if _losses_differ(now) and not (before and _losses_differ(before)) and mismatch(now) > t.LOSS:
        return True
    gradients = now.gradients()
    if gradients and np.array_equal(*gradients) and is_broad:
        return True
    moved = np.abs(now.old.step) > t.PROPORTION * np.abs(now.old.step).max()
    factors = now.new.step[moved] / now.old.step[moved]
    if len(factors) <= t.SMALL_MODEL:
        return False
    low, high = np.quantile(factors, [0.25, 0.75])
    return bool(high - low < t.PROPORTION * abs(low - 1) and abs(low - 1) > t.LOSS * t.GROSS)


def _losses_differ(update: Comparison) -> bool:
    old, new = update.old.evidence.loss, update.new.evidence.loss
    return old is not None and new is not None and not close(old, new, t.LOSS)


def repeats(doubts: Sequence[Doubt], again: Measured) -> bool:
    """Jitter proves nothing about a rewrite whose updates change without it."""
    return all(
        (
            _spread(doubt, [again]) <= doubt.tolerances + t.REPEATS * np.abs(doubt.residuals).max()
        ).all()
        for doubt in doubts
    )


def wide_gaps(
    gaps: Sequence[Doubt], noisy: Sequence[Sequence[Doubt]], drift: Doubt | None
) -> list[Doubt]:
    """The variables that end a free run much further apart than noise takes them.

    A gap's `legacy` is the variable's recent step. A variable that has drifted gets no room for it.
    """
    wide = []
    for index, gap in enumerate(gaps):
        others = [run[index].residuals for run in noisy if len(run) == len(gaps)]
        noise = np.max(
            [np.abs(other - gap.residuals) for other in [gap.residuals, *others]], axis=0
        )
        steps = 0 if drift and drift.subject == gap.subject else t.GAP_STEPS * gap.legacy
        beyond = np.abs(gap.residuals) > gap.tolerances + steps + t.GAP_NOISES * noise
        if beyond.sum() > (t.DRIFT_SHARE * len(beyond) if len(beyond) > t.SMALL_MODEL else 0):
            wide.append(gap)
    return wide
