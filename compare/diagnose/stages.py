"""The stages of an update, in order. The first that is outside rounding is the cause.

What follows a difference differs too, and is no news. So each stage belongs to a part of the
update, and a part gives one cause at most. The parts do not depend on each other, which is how two
independent mistakes come to give two causes.
"""

from collections.abc import Callable

import numpy as np

from ..result import Cause
from . import batches, layers, losses, optimizers, randomness, steps, variables
from . import thresholds as t
from .window import Window, close, fit, times

Stage = Callable[[Window], Cause | None]

# What can be read off comes before what has to be inferred.
STAGES: list[tuple[str, Stage]] = [
    ("gradient", variables.lone_variable_cause),
    ("which variables move", variables.frozen_cause),
    ("rule", optimizers.optimizer_cause),
    ("rate", optimizers.rate_cause),
    ("rule", optimizers.setting_cause),
    ("rule", optimizers.velocity_cause),
    ("decay", optimizers.weight_decay_cause),
    ("gradient", losses.stale_cause),
    ("gradient", randomness.shuffle_cause),
    ("gradient", randomness.noise_cause),
    ("gradient", losses.broadcast_cause),
    ("gradient", batches.batch_cause),
    ("reduction", losses.reduction_cause),
    ("gradient", losses.dtype_cause),
    ("gradient", losses.scale_cause),
    ("gradient", losses.penalty_cause),
    ("gradient", layers.layer_cause),
    ("gradient", losses.gradient_cause),
]
# A step depends on all of those, so these are asked only if none of them has found anything.
STEP_STAGES: list[Stage] = [
    steps.clipping_cause,
    steps.constraint_cause,
    steps.count_cause,
    steps.epsilon_cause,
    steps.sparse_cause,
    steps.decay_cause,
    steps.factor_cause,
    steps.own_rates_cause,
    steps.rule_cause,
]


def diagnose(window: Window) -> list[Cause]:
    """In the order of the stages. Empty if the evidence names nothing."""
    window = window.without_state()
    found: dict[str, Cause] = {}
    for part, stage in STAGES:
        if part not in found and (cause := stage(window)):
            found[part] = cause
    if found or not _gradients_agree(window):
        return list(found.values())
    return next(([cause] for stage in STEP_STAGES if (cause := stage(window))), [])


def _gradients_agree(window: Window) -> bool:
    """Or, where one is worked out by hand, nothing says that they do not."""
    if window.now.gradients() is None:
        return True
    return close(window.gradient_factor or 0, 1) or optimizers.rate_makes_up_for_loss(window)


def unknown(window: Window | None) -> Cause:
    """The largest difference, for when no stage can say more."""
    if window is None:
        return Cause("unknown", "no evidence could be gathered about that update")
    now = window.without_state().now
    factor, left = fit(now.old.step, now.new.step)
    worst = int(np.argmax(np.nan_to_num(np.abs(now.new.step - now.old.step), nan=np.inf)))
    name = [segment for segment in now.segments if segment.first <= worst][-1].name
    detail = (
        f"{name} moves by {now.old.step[worst]:.4g} in the legacy program and by "
        f"{now.new.step[worst]:.4g} in the rewrite"
    )
    if left < t.FITTED:
        detail += f"; the whole step is {times(factor)} the legacy one"
    if now.old.gradient is None:
        detail += ". No legacy gradient is known: it is hand-made, or late in a recording"
    return Cause("unknown", detail)
