"""Follows an update from its variables to its step, and names where the two sides differ."""

import numpy as np

from ..judge.tolerances import EPSILON
from ..result import Cause
from . import losses, optimizers
from .batches import batch_cause
from .variables import variable_causes
from .window import Window, close, fit, times


def diagnose(window: Window) -> list[Cause]:
    """The likeliest first. Empty if the evidence names nothing."""
    causes = list(variable_causes(window))
    factor = losses.gradient_factor(window)
    same_gradient = factor is not None and close(factor, 1)
    stale = losses.stale_cause(window)
    # Gradients in proportion show that the batches are the same, however they look.
    batch = None if factor else batch_cause(window)
    broadcast = None if same_gradient else losses.broadcast_cause(window)
    if broadcast and batch and batch.kind == "data":
        batch = None  # the data look different because they were broadcast
    if stale:
        causes.append(stale)
    elif batch or broadcast:
        reduction = losses.reduction_cause(window) if batch else None
        causes += filter(None, [broadcast, batch, reduction])
    elif not any(cause.kind == "variables" for cause in causes):
        causes += losses.loss_causes(window)

    rate, rates = optimizers.rate_cause(window), optimizers.rates(window.now)
    if rate and rates and factor and close(factor * rates[1], rates[0], 1e-3):
        # The rate makes up for the scale of the loss.
        causes, rate = [cause for cause in causes if cause.kind != "loss-scale"], None
    settings = [] if stale else list(optimizers.setting_causes(window))
    other_optimizer = any(cause.kind == "optimizer" for cause in settings)
    if rate and rates and not other_optimizer and _is_mostly(window, rates[1] / (rates[0] or 1)):
        causes, rate = [rate, *causes], None
    causes += filter(None, [*settings, rate] if other_optimizer else [rate, *settings])
    if not causes and (same_gradient or not window.now.gradients() or factor):
        last = (
            optimizers.epsilon_cause(window)
            or _dtype_cause(window)
            or optimizers.step_cause(window)
        )
        causes += filter(None, [last])
    elif (
        len(causes) == 1
        and causes[0].kind in ("loss", "loss-scale")
        and (dtype := _dtype_cause(window))
    ):
        causes = [dtype]
    return causes


def _is_mostly(window: Window, factor: float) -> bool:
    """Whether a factor far from 1 is most of what sets the two steps apart."""
    found, left = fit(window.now.old.step, window.now.new.step)
    return not close(factor, 1, 0.3) and close(found, factor, 0.2) and left < 0.3


def _dtype_cause(window: Window) -> Cause | None:
    """One side computes in a shorter float, and the steps differ by no more than that explains."""
    now = window.now
    old, new = now.old.evidence.dtype, now.new.evidence.dtype
    if not (old and new) or old == new:
        return None
    # Numbers far from zero and close together, such as timestamps, lose the most.
    spreads = [np.abs(a).max() / np.ptp(a) for a in now.old.evidence.data if np.ptp(a)]
    explained = 0.02 + 30 * max(EPSILON[old], EPSILON[new]) * max(spreads, default=1)
    if np.abs(now.new.step - now.old.step).max() > explained * np.abs(now.old.step).max():
        return None
    detail = f"the legacy program computes in {old} and the rewrite in {new}"
    return Cause("dtype", detail, f"Keep the data, the layers and the loss in {old}.")


def unknown(window: Window | None) -> Cause:
    if window is None:
        return Cause("unknown", "no evidence could be gathered about that update")
    now = window.now
    factor, left = fit(now.old.step, now.new.step)
    worst = int(np.argmax(np.nan_to_num(np.abs(now.new.step - now.old.step), nan=np.inf)))
    name = [segment for segment in now.segments if segment.first <= worst][-1].name
    detail = (
        f"{name} moves by {now.old.step[worst]:.4g} in the legacy program and by "
        f"{now.new.step[worst]:.4g} in the rewrite"
    )
    if left < 1e-3:
        detail += f"; the whole step is {times(factor)} the legacy one"
    if now.old.gradient is None:
        detail += ". No legacy gradient is known: it is hand-made, or late in a recording"
    return Cause("unknown", detail)
