"""Causes that lie between the batch and the gradient."""

from collections.abc import Callable

import numpy as np

from ..judge.tolerances import EPSILON
from ..result import Cause
from ..trace.jobs import Comparison
from . import events
from . import thresholds as t
from .batches import batch, batch_cause
from .forward import Forward, forward_passes
from .optimizers import rate_makes_up_for_loss
from .window import Window, alike, close, fit, times
from .words import line, listed

_PENALTIES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], ...]] = {
    "sum of squares": (lambda w: w**2, lambda w: 2 * w),
    "sum of magnitudes": (np.abs, np.sign),
}


def broadcast_cause(window: Window) -> Cause | None:
    old, new = window.now.old.evidence.broadcast, window.now.new.evidence.broadcast
    if bool(old) == bool(new) or close(window.gradient_factor or 0, 1):
        return None
    side, n = ("legacy program", old) if old else ("rewrite", new)
    return Cause(
        "broadcast",
        f"the {side} combines a column of {n} values with a row of {n}, which makes a table "
        f"of {n} by {n}: every prediction is compared with every target",
        f"Give the predictions and the targets the same shape, ({n},) or ({n}, 1).",
    )


def reduction_cause(window: Window) -> Cause | None:
    """Where the batches differ, the gradients cannot show a factor, but the operations may."""
    old, new = window.now.old.evidence.reduction, window.now.new.evidence.reduction
    if old and new and old != new and batch_cause(window):
        detail = f"the rewrite's loss is a {new} over the batch where the original's is a {old}"
        return Cause("loss-scale", detail, f"Take the {old}.")
    return None


def stale_cause(window: Window) -> Cause | None:
    now, before = window.now, window.before
    if not before or before.new.gradient is None:
        return None
    fix = "Run the forward pass inside a new GradientTape at every update."
    if now.new.gradient is None:
        detail = f"the rewrite takes no new gradient for update {now.update:,}"
        return Cause("stale-gradient", detail, fix)
    if now.old.gradient is None:
        return None
    old, new, earlier = now.old.used, now.new.used, before.new.used
    if alike(old, new, t.SETTING):
        if not alike(before.new.step, now.new.step - now.old.step, t.FITTED):
            return None
    elif np.array_equal(earlier, new):
        detail = (
            f"the rewrite's gradient at update {now.update:,} is the one of the update before, "
            "although the weights have moved"
        )
        return Cause("stale-gradient", detail, fix)
    elif not alike(earlier, new - old):
        return None
    detail = f"update {now.update:,} of the rewrite applies the last gradient again, beside the new"
    return Cause("stale-gradient", detail, "Set the summed gradients back to zero each update.")


def dtype_cause(window: Window) -> Cause | None:
    """One side computes in a shorter float, and the steps differ by no more than that explains."""
    now = window.now
    old, new = now.old.evidence.dtype, now.new.evidence.dtype
    if not (old and new) or old == new:
        return None
    # Numbers far from zero and close together, such as timestamps, lose the most.
    spreads = [np.abs(a).max() / np.ptp(a) for a in now.old.evidence.data if np.ptp(a)]
    rounding = t.DTYPE_ROUNDINGS * max(EPSILON[old], EPSILON[new]) * max(spreads, default=1)
    is_explained = alike(now.old.step, now.new.step, t.FITTED + rounding)
    return events.dtype_cause(old, new) if is_explained else None


def scale_cause(window: Window) -> Cause | None:
    factor = window.gradient_factor
    if not factor or close(factor, 1) or rate_makes_up_for_loss(window):
        return None
    return _scale(window, factor) if _is_a_scale(window, factor) else None


def penalty_cause(window: Window) -> Cause | None:
    if _is_settled(window):
        return _other_penalty(window.now)  # a small one may be lost beside a large gradient
    return _penalty(window) or _partial_penalty(window.now) or _other_penalty(window.now)


def _is_settled(window: Window) -> bool:
    """The gradients are equal, or differ by a factor that the rate takes back."""
    old, new = window.now.gradients() or (np.zeros(1), np.zeros(1))
    is_scaled = not close(window.gradient_factor or 1, 1)
    return alike(old, new, t.SCALAR) or (is_scaled and rate_makes_up_for_loss(window))


def _is_a_scale(window: Window, factor: float) -> bool:
    """One row's gradient is always in proportion, so the loss or later updates have to agree."""
    old, new = window.now.old.evidence.loss, window.now.new.evidence.loss
    if old and new and close(new / old, factor, t.FITTED):
        return True
    later = [fit(*pair)[0] for update in window.onward if (pair := update.gradients())]
    return factor > 0 and all(close(each, factor, t.FITTED) for each in later)


def _scale(window: Window, factor: float) -> Cause:
    old, new = window.now.old.evidence, window.now.new.evidence
    detail = f"the gradient is {times(factor)} the legacy one"
    if old.loss and new.loss and close(new.loss / old.loss, factor, t.FITTED):
        detail += ", and so is the loss"
    rows = getattr(batch(window, legacy=True), "rows", 1)
    if old.reduction == new.reduction:
        rows = 1
    if rows > 1 and close(factor, rows, t.FITTED):
        detail += f": a sum over the batch of {rows:,} where the original takes the mean"
    elif rows > 1 and close(factor, 1 / rows, t.FITTED):
        detail += f": a mean over the batch of {rows:,} where the original takes the sum"
    fix = (
        f"Divide the loss by {factor:.5g}."
        if factor > 1
        else f"Multiply the loss by {1 / factor:.5g}."
    )
    return Cause("loss-scale", detail, "Change the sign of the loss." if close(factor, -1) else fix)


def gradient_cause(window: Window) -> Cause | None:
    """No operation can be named, so this names the variable that the difference reaches first."""
    gradients = window.now.gradients()
    if not gradients or _is_settled(window):
        return None
    old, new = window.now.old.evidence.loss, window.now.new.evidence.loss
    if old is not None and new is not None and not close(old, new, t.SCALAR):
        return Cause(
            "loss",
            f"from the same weights and batch the loss is {old:.6g} in the legacy program and "
            f"{new:.6g} in the rewrite",
            "Compare the two models and losses.",
        )
    gaps, floor = np.abs(gradients[1] - gradients[0]), np.abs(gradients[0]).max() * t.SCALAR
    names = [
        each.name
        for each in reversed(window.trained)
        if gaps[each.span].max() > floor + t.CLOSE * np.abs(gradients[0][each.span]).max()
    ]
    if not names:
        return None
    detail = (
        "the losses are equal, and" if old is not None and new is not None else "from one batch,"
    )
    detail += f" the gradients differ: first that of {names[0]}, going back from the loss"
    detail += f", then {listed(names[1:])}" if names[1:] else ""
    legacy, eager = forward_passes(window.now)
    for own, other, side, fix in [
        (legacy, eager, "legacy program", "Put that value through tf.stop_gradient."),
        (eager, legacy, "rewrite", "Take that stop_gradient away."),
    ]:
        if location := _lone_stop(own, other):
            return Cause(
                "loss", f"{detail}. Only the {side} stops a gradient at {line(location)}", fix
            )
    return Cause(
        "loss", detail, "Look for a stop_gradient, or for work in NumPy or outside the tape."
    )


def _lone_stop(own: Forward, other: Forward) -> str | None:
    """Where a gradient is stopped at a value that the other side lets it through."""
    for index, each in enumerate(own.operations):
        # A normalization stops a gradient that is zero in any case.
        is_idle = "norm" in str(each.layer).lower() or each.layer == "moments"
        if each.kind == "StopGradient" and each.role == "activation" and not is_idle:
            kinds = [other.operations[equal].kind for equal in own.equals[index]]
            if kinds and "StopGradient" not in kinds:
                return each.location
    return None


def _penalty(window: Window) -> Cause | None:
    """Fits the rewrite's loss and gradient as a multiple of the legacy ones plus a penalty."""
    if all(side.operations and not side.penalties() for side in forward_passes(window.now)):
        return None  # a fit with enough terms would find one anyway
    clues = [update for update in window.onward if update.gradients()]
    spans = [segment.span for segment in window.trained if segment.only != "eager"]
    shapes = [(name, span) for name in _PENALTIES for span in spans]
    for names in (["sum of squares"], ["sum of magnitudes"], list(_PENALTIES)):
        terms = [(name, span) for name, span in shapes if name in names]
        equations = np.vstack([_equations(update, terms) for update in clues])
        design, target = equations[:, :-1], equations[:, -1]
        for scaled in (False, True):
            columns = design if scaled else design[:, 1:]
            # Updates nearly repeat each other, so one's equations must outnumber the unknowns.
            if len(target) <= columns.shape[1] * len(clues) or not np.isfinite(equations).all():
                continue
            wanted = target if scaled else target - design[:, 0]
            solution = np.linalg.lstsq(columns, wanted, rcond=None)[0]
            factor, amounts = (solution[0], solution[1:]) if scaled else (1.0, solution)
            effects = np.abs(design[:, 1:] * amounts).max(axis=0)
            left = np.abs(columns @ solution - wanted).max()
            room = t.PENALTY_LEFT * effects.max() + t.PENALTY_ROUNDING * np.abs(target).max()
            if left < room < t.PENALTY_CLEAR * effects.max():
                kept = effects > t.PENALTY_TERM * effects.max()
                named = {segment.first: segment.name for segment in window.now.segments}
                charges = [
                    _charge(amount, name, named[span.start])
                    for (name, span), amount, keep in zip(terms, amounts, kept)
                    if keep
                ]
                if not scaled:
                    return _regularization(window.now, charges)
                scale = _scale(window, factor)
                return Cause(
                    scale.kind,
                    f"but for a penalty, {scale.detail}; "
                    f"the rewrite also charges {listed(charges, 3)}",
                    f"Leaving the penalty aside: {scale.fix} Then match the penalty.",
                )
    return None


def _partial_penalty(now: Comparison) -> Cause | None:
    """A sum of squares over only some of a variable, such as the rows that a batch looks up."""
    old, new = now.gradients() or (np.empty(0), np.empty(0))
    for weight, span in ((segment, segment.span) for segment in now.segments):
        with np.errstate(all="ignore"):
            ratios = (new - old)[span] / now.weights[span]
        ratios = ratios[np.abs((new - old)[span]) > t.CLOSE * np.abs(old).max()]
        ratios = np.sort(ratios[np.isfinite(ratios)])
        run = max(t.PENALTY_PART, len(ratios) // t.PENALTY_PART)
        equal = np.flatnonzero(np.isclose(ratios[run:], ratios[:-run], rtol=t.FITTED, atol=0))
        if len(equal) and np.ptp(now.weights[span]):
            amount = ratios[equal[0]] / 2
            return _regularization(
                now, [_charge(amount, "sum of squares", f"part of {weight.name}")]
            )
    return None


def _other_penalty(now: Comparison) -> Cause | None:
    """The terms that are made of weights alone differ, and the largest term does not."""
    old, new = now.old.evidence, now.new.evidence
    ours, theirs = _penalties(now)
    if not (old.terms and new.terms and old.operations and new.operations) or close(ours, theirs):
        return None
    main = max(old.terms, key=abs)
    if not any(close(main, term, t.SCALAR) for term in new.terms):
        return None
    old_gradient, new_gradient = now.gradients() or (now.old.step, now.new.step)
    names = [s.name for s in now.segments if not alike(old_gradient[s.span], new_gradient[s.span])]
    weights = listed(names or [segment.name for segment in now.segments], 3)
    return _regularization(now, [f"{theirs:.4g} on {weights} where the original has {ours:.4g}"])


def _penalties(now: Comparison) -> list[float]:
    return [
        sum(each.result.total for each in side.penalties() if each.result)
        for side in forward_passes(now)
    ]


def _charge(amount: float, penalty: str, name: str) -> str:
    return (
        f"{abs(amount):.3g} {'more' if amount > 0 else 'less'} per unit of the {penalty} of {name}"
    )


def _regularization(now: Comparison, charges: list[str]) -> Cause:
    ours, theirs = _penalties(now)
    fix = "Put the original's penalty on the same weights, at the same strength."
    if ours and not theirs:
        fix = "Add the penalty on the weights. A custom loop has to add model.losses itself."
    elif theirs and not ours:
        fix = "Take the penalty out of the loss."
    elif ours and close(theirs, 2 * ours):
        fix = "Halve it: tf.nn.l2_loss halves the sum of squares, and Keras's L2 does not."
    detail = f"the losses differ by a penalty: the rewrite charges {', and '.join(charges[:3])}"
    return Cause("regularization", detail, fix)


def _equations(update: Comparison, terms: list[tuple[str, slice]]) -> np.ndarray:
    """Columns: the legacy value, each penalty's, the rewrite's. Rows: gradients, then the loss."""
    old, new = update.gradients() or (np.empty(0), np.empty(0))
    rows = np.flatnonzero((old != 0) | (new != 0))
    rows = rows[:: max(1, len(rows) // t.PENALTY_ROWS)]
    table = np.zeros((len(rows) + 1, len(terms) + 2))
    table[:-1, 0], table[:-1, -1] = old[rows], new[rows]
    table[-1, 0], table[-1, -1] = update.old.evidence.loss or 0, update.new.evidence.loss or 0
    for column, (name, span) in enumerate(terms, 1):
        value, slope = _PENALTIES[name]
        inside = (span.start <= rows) & (rows < span.stop)
        table[:-1, column] = slope(update.weights[rows]) * inside
        table[-1, column] = value(update.weights[span]).sum()
    # The loss is in other units, and is weighted to count as much as one gradient.
    table[-1] *= np.abs(table[:-1]).max(initial=0) / (np.abs(table[-1]).max() or 1)
    return table
