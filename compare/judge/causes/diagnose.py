"""Follows an update from its variables to its step, and names where the two sides differ."""

import numpy as np

from ...result import Cause
from ..clue import fit
from . import losses, optimizers
from .batches import batch_cause
from .variables import variable_causes
from .window import Window, close, times


def diagnose(window: Window) -> list[Cause]:
    """The likeliest first. Empty if the evidence names nothing."""
    causes = list(variable_causes(window))
    factor = losses.gradient_factor(window)
    same_gradient = factor is not None and close(factor, 1)
    stale = losses.stale_cause(window)
    # Gradients in proportion show that the batches are the same, however they look.
    batch = None if factor else batch_cause(window)
    broadcast = None if same_gradient else losses.broadcast_cause(window)
    if stale:
        causes.append(stale)
    elif batch or broadcast:
        reduction = losses.reduction_cause(window) if batch else None
        causes += filter(None, [batch, broadcast, reduction])
    elif not any(cause.kind == "variables" for cause in causes):
        causes += losses.loss_causes(window)

    rate, rates = optimizers.rate_cause(window), optimizers.rates(window.now)
    if rate and rates and factor and close(factor * rates[1], rates[0], 1e-3):
        # The rate makes up for the scale of the loss.
        causes, rate = [cause for cause in causes if cause.kind != "loss-scale"], None
    settings = [] if stale else list(optimizers.setting_causes(window))
    other_optimizer = any(cause.kind == "optimizer" for cause in settings)
    causes += filter(None, [*settings, rate] if other_optimizer else [rate, *settings])
    if not causes and (same_gradient or not window.now.gradients() or factor):
        last = (
            optimizers.epsilon_cause(window)
            or _dtype_cause(window)
            or optimizers.step_cause(window)
        )
        causes += filter(None, [last])
    elif len(causes) == 1 and causes[0].kind == "loss" and (dtype := _dtype_cause(window)):
        causes = [dtype]
    return causes


def _dtype_cause(window: Window) -> Cause | None:
    """A slight difference where one side computes in a shorter float."""
    now = window.now
    old, new = (
        min(
            [*(w.dtype for w in weights), *(str(a.dtype) for a in half.evidence.data if a.size > 1)]
        )
        for weights, half in [
            (now.alignment.layout.weights, now.old),
            (now.alignment.followed, now.new),
        ]
    )
    gap = np.abs(now.new.step - now.old.step).max()
    if old == new or gap > 0.02 * np.abs(now.old.step).max():
        return None
    detail = (
        f"the legacy program computes in {old} and the rewrite in {new}, and little else differs"
    )
    return Cause("dtype", detail, f"Keep the data, the layers and the loss in {old}.")


def unknown(window: Window | None) -> Cause:
    if window is None:
        return Cause("unknown", "no evidence could be gathered about that update")
    now = window.now
    factor, left = fit(now.old.step, now.new.step)
    worst = int(np.argmax(np.nan_to_num(np.abs(now.new.step - now.old.step), nan=np.inf)))
    name = now.alignment.groups[int(np.searchsorted(now.alignment.bounds, worst, "right")) - 1].name
    detail = (
        f"{name} moves by {now.old.step[worst]:.4g} in the legacy program and by "
        f"{now.new.step[worst]:.4g} in the rewrite"
    )
    if left < 1e-3:
        detail += f"; the whole step is {times(factor)} the legacy one"
    if now.old.gradient is None:
        detail += ". The legacy gradient is not known here: a recording keeps it for 4 updates"
    return Cause("unknown", detail)
