"""Causes that lie between the batch and the gradient."""

from collections.abc import Callable, Iterator

import numpy as np

from ..result import Cause
from ..trace.jobs import Comparison
from .batches import batch
from .window import CLOSE, Window, alike, close, fit, times

_PENALTIES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], ...]] = {
    "sum of squares": (lambda w: w**2, lambda w: 2 * w),
    "sum of magnitudes": (np.abs, np.sign),
}


def gradient_factor(window: Window) -> float | None:
    """The rewrite's gradient over the legacy one, if that is one number."""
    pairs = [pair for update in window.onward if (pair := update.gradients())]
    if not window.now.gradients():
        return None
    # One value is always in proportion, so then the following updates have to bear it out.
    if np.count_nonzero(pairs[0][0]) > 1 or alike(*pairs[0]):
        pairs = pairs[:1]
    factor, left = fit(*(np.concatenate(side) for side in zip(*pairs)))
    return factor if left < CLOSE else None


def broadcast_cause(window: Window) -> Cause | None:
    old, new = window.now.old.evidence.broadcast, window.now.new.evidence.broadcast
    if bool(old) == bool(new):
        return None
    side, n = ("legacy program", old) if old else ("rewrite", new)
    return Cause(
        "broadcast",
        f"the {side} combines a column of {n} values with a row of {n}, which makes a {n} by {n} "
        "table: every prediction is compared with every target",
        f"Give the predictions and the targets the same shape, ({n},) or ({n}, 1).",
    )


def reduction_cause(window: Window) -> Cause | None:
    """For use when the batches differ, and so the gradients cannot be compared."""
    old, new = window.now.old.evidence.reduction, window.now.new.evidence.reduction
    if old and new and old != new:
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
    if alike(old, new, 1e-6):
        if not alike(before.new.step, now.new.step - now.old.step, 1e-3):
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


def loss_causes(window: Window) -> Iterator[Cause]:
    """For equal batches."""
    now, factor = window.now, gradient_factor(window)
    if not now.gradients() or (factor and close(factor, 1)):
        return
    if factor and _is_a_scale(window, factor):
        yield scale_cause(window, factor)
    elif penalised := _penalty(window) or _partial_penalty(now) or _other_penalty(now):
        yield from penalised
    else:
        yield _other_loss(now)


def _is_a_scale(window: Window, factor: float) -> bool:
    """One row's gradient is always in proportion, so the loss or later updates have to agree."""
    old, new = window.now.old.evidence.loss, window.now.new.evidence.loss
    if old and new and close(new / old, factor, 1e-3):
        return True
    later = [fit(*pair)[0] for update in window.onward if (pair := update.gradients())]
    return factor > 0 and all(close(each, factor, 1e-3) for each in later)


def scale_cause(window: Window, factor: float) -> Cause:
    old, new = window.now.old.evidence, window.now.new.evidence
    detail = f"the gradient is {times(factor)} the legacy one"
    if old.loss and new.loss and close(new.loss / old.loss, factor, 1e-3):
        detail += ", and so is the loss"
    rows = getattr(batch(window, legacy=True), "rows", 1)
    if old.reduction == new.reduction:
        rows = 1
    if rows > 1 and close(factor, rows, 1e-3):
        detail += f": a sum over the batch of {rows:,} where the original takes the mean"
    elif rows > 1 and close(factor, 1 / rows, 1e-3):
        detail += f": a mean over the batch of {rows:,} where the original takes the sum"
    fix = (
        f"Divide the loss by {factor:.4g}."
        if factor > 1
        else f"Multiply the loss by {1 / factor:.4g}."
    )
    return Cause("loss-scale", detail, fix)


def _other_loss(now: Comparison) -> Cause:
    old, new = now.old.evidence.loss, now.new.evidence.loss
    if old is not None and new is not None and not close(old, new, 1e-5):
        return Cause(
            "loss",
            f"from the same weights and batch the loss is {old:.6g} in the legacy program and "
            f"{new:.6g} in the rewrite, and the gradients point different ways",
            "Compare the two models and losses: activations, from_logits, weights, training=True.",
        )
    return Cause(
        "loss",
        "the two losses are equal, and their gradients are not",
        "Look for a stop_gradient, or for work done in NumPy or outside the tape.",
    )


def _penalty(window: Window) -> list[Cause]:
    """Fits the rewrite's loss and gradient as a multiple of the legacy ones plus a penalty."""
    clues = [update for update in window.onward if update.gradients()]
    spans = [segment.span for segment in window.now.segments if segment.only != "eager"]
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
            if left < 2e-3 * effects.max() + 5e-7 * np.abs(target).max() < 0.2 * effects.max():
                kept = effects > 0.02 * effects.max()
                named = {segment.first: segment.name for segment in window.now.segments}
                charges = [
                    _charge(amount, name, named[span.start])
                    for (name, span), amount, keep in zip(terms, amounts, kept)
                    if keep
                ]
                penalty = _regularization(charges)
                return [scale_cause(window, factor), penalty] if scaled else [penalty]
    return []


def _partial_penalty(now: Comparison) -> list[Cause]:
    """A sum of squares over only some of a variable, such as the rows that a batch looks up."""
    old, new = now.gradients() or (np.empty(0), np.empty(0))
    for weight, span in ((segment, segment.span) for segment in now.segments):
        with np.errstate(all="ignore"):
            ratios = (new - old)[span] / now.weights[span]
        ratios = ratios[np.abs((new - old)[span]) > CLOSE * np.abs(old).max()]
        ratios = np.sort(ratios[np.isfinite(ratios)])
        run = max(4, len(ratios) // 4)
        equal = np.flatnonzero(np.isclose(ratios[run:], ratios[:-run], rtol=1e-3, atol=0))
        if len(equal) and np.ptp(now.weights[span]):
            amount = ratios[equal[0]] / 2
            return [_regularization([_charge(amount, "sum of squares", f"part of {weight.name}")])]
    return []


def _other_penalty(now: Comparison) -> list[Cause]:
    """The losses are sums that share their largest term, and differ in the rest."""
    old, new = now.old.evidence, now.new.evidence
    if not (old.terms and new.terms and old.loss and new.loss):
        return []
    main = max(old.terms, key=abs)
    if close(old.loss, new.loss, 1e-5) or not any(close(main, term, 1e-5) for term in new.terms):
        return []
    return [
        _regularization([f"{new.loss - main:.4g} where the original has {old.loss - main:.4g}"])
    ]


def _charge(amount: float, penalty: str, name: str) -> str:
    return (
        f"{abs(amount):.3g} {'more' if amount > 0 else 'less'} per unit of the {penalty} of {name}"
    )


def _regularization(charges: list[str]) -> Cause:
    return Cause(
        "regularization",
        f"the losses differ by a penalty: the rewrite charges {', and '.join(charges[:3])}",
        "Match the penalty. tf.nn.l2_loss halves the sum of squares and "
        "keras.regularizers.L2 does not; a custom loop has to add model.losses itself.",
    )


def _equations(update: Comparison, terms: list[tuple[str, slice]]) -> np.ndarray:
    """Columns: the legacy value, each penalty's, the rewrite's. Rows: gradients, then the loss."""
    old, new = update.gradients() or (np.empty(0), np.empty(0))
    rows = np.flatnonzero((old != 0) | (new != 0))
    rows = rows[:: max(1, len(rows) // 5000)]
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
