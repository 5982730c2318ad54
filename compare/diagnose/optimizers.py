"""Causes that the two optimizers' own settings show, whatever the gradients are."""

import numpy as np
from numpy.linalg import norm

from ..result import Cause
from ..trace.jobs import Comparison, SideOfUpdate
from . import thresholds as t
from .settings import Settings, differences, read_settings, shown
from .window import Window, close, fit


def settings_of(update: Comparison) -> tuple[Settings | None, Settings | None]:
    return read_settings(update.old.evidence.settings), read_settings(update.new.evidence.settings)


def plain_rate(half: SideOfUpdate, update: Comparison) -> float | None:
    """The rate, if the step is plain gradient descent."""
    if not (half.used.any() and half.step.any()):
        return None
    factor, left = fit(-half.used * (half.step != 0), half.step)
    rounding = (
        t.STEP_ROUNDINGS * update.epsilon * np.abs(update.weights).max() / np.abs(half.step).max()
    )
    return factor if left < t.FITTED + rounding and factor > 0 else None


def rates(update: Comparison) -> tuple[float, float] | None:
    """As the optimizers give them, or else as a hand-written update shows them."""
    old, new = (
        settings.rate if settings and settings.rate is not None else plain_rate(half, update)
        for settings, half in zip(settings_of(update), (update.old, update.new))
    )
    return None if old is None or new is None else (old, new)


def _rates_are_comparable(window: Window) -> bool:
    """A hand-written step that happens to follow the gradient says nothing of, say, Adam's rate."""
    old, new = settings_of(window.now)
    if old and new:
        return old.rate is not None and new.rate is not None
    known = old or new
    return not known or (known.family == "SGD" and not known.values.get("momentum"))


def rate_cause(window: Window) -> Cause | None:
    known = {update.update: pair for update in window.all if (pair := rates(update))}
    if window.update not in known or not _rates_are_comparable(window):
        return None
    if rate_makes_up_for_loss(window):
        return None
    old, new = known[window.update]
    exact = all(settings_of(window.now))
    if close(old, new, t.SCALAR if exact else t.FITTED):
        return None
    if exact and not _shows_in_steps(window, old, new):
        return None
    if not exact and any(
        rates(update) is None
        for update in window.onward
        if update.old.step.any() and update.new.step.any()
    ):
        return None  # not plain gradient descent after all
    detail = f"is {old:.4g} in the legacy program and {new:.4g} in the rewrite"
    if f"{old:.4g}" == f"{new:.4g}":
        detail = f"is {old:.7g} in the legacy program and {new:.7g} in the rewrite"
    steady = all(close(a * new, b * old, 2 * t.FITTED) for a, b in known.values())
    varies = [
        not close(min(side), max(side), t.SCALAR if exact else t.FITTED)
        for side in zip(*known.values())
    ]
    if (
        window.is_first
        and steady
        and varies[0] == varies[1]
        and not (all(varies) and close(old, new, t.SAME_SCHEDULE))
    ):
        return Cause("learning-rate", f"the learning rate {detail}", f"Set the rate to {old:.6g}.")
    fix = (
        "Use the legacy schedule: its decay steps, its staircase, and the step that it counts from."
    )
    if not varies[1]:
        fix = (
            "Change the rewrite's rate too. Inside tf.function it has to be a tf.Variable or a "
            "schedule, since a Python number is read once, at tracing."
        )
    agreed = "" if window.is_first else "the rates agree until then; "
    return Cause("schedule", f"{agreed}at update {window.update:,} the rate {detail}", fix)


def _shows_in_steps(window: Window, old: float, new: float) -> bool:
    """An update may have several optimizers, and the two sides need not have shown the same one."""
    update = window.now if window.is_first else window.before
    then = rates(update) if update else None
    if not (update and then and close(then[0], old, t.SETTING) and close(then[1], new, t.SETTING)):
        return True  # a new rate may take some updates to show, through a velocity
    halfway = abs(new - old) / max(abs(new), abs(old)) / 2
    return not all(
        close(float(norm(update.old.step[span])), float(norm(update.new.step[span])), halfway)
        for span in (each.span for each in window.trained)
    )


def rate_makes_up_for_loss(window: Window) -> bool:
    factor, both = window.gradient_factor, rates(window.now)
    return bool(factor and both and close(factor * both[1], both[0], t.FITTED))


def optimizer_cause(window: Window) -> Cause | None:
    old, new = settings_of(window.now)
    if not (old and new) or old.family == new.family or _is_adam_with_decay(old, new):
        return None
    fix = f"Use {old.port}, with the original's arguments." if old.family else f"Port {old.name}."
    return Cause("optimizer", f"the legacy program uses {old} and the rewrite {new}", fix)


def _is_adam_with_decay(old: Settings, new: Settings) -> bool:
    return (old.family, new.name) == ("Adam", "AdamW")


def weight_decay_cause(window: Window) -> Cause | None:
    old, new = settings_of(window.now)
    if not (old and new and new.values.get("weight_decay")) or old.values.get("weight_decay"):
        return None
    return Cause(
        "regularization",
        f"the rewrite's {new.name} has weight_decay={new.values['weight_decay']:g}, and the legacy "
        "optimizer has none",
        "Use Adam, without weight_decay." if _is_adam_with_decay(old, new) else "Remove it.",
    )


def setting_cause(window: Window) -> Cause | None:
    """Nearly every rewrite has Keras's epsilon, and it seldom shows. That is left to the steps."""
    old, new = settings_of(window.now)
    if not (old and new and old.family == new.family):
        return None
    differing = differences(old, new)
    starts = [side.values["accumulator"] for side in (old, new) if "accumulator" in side.values]
    if window.is_first and len(starts) == 2 and not close(*starts):
        differing["initial_accumulator_value"] = starts[0], starts[1]
    if not differing or (list(differing) == ["epsilon"] and old.family != "Adadelta"):
        return None
    return other_settings(differing, old, new)


def other_settings(
    differing: dict[str, tuple[float, float]], old: Settings, new: Settings
) -> Cause:
    words = {"initial_accumulator_value": "first running square of the gradient"}
    detail = "; ".join(
        f"{old}'s {words.get(name) or new.argument(name)} is {shown(ours)} in the legacy program "
        f"and {shown(theirs)} in the rewrite"
        for name, (ours, theirs) in differing.items()
    )
    fix = ", ".join(f"{new.argument(name)}={shown(ours)}" for name, (ours, _) in differing.items())
    fix = f"Pass {fix}."
    if old.family == "RMSprop" and not new.is_port and old.values.get("accumulator"):
        fix = f"No Keras argument starts it as TF1 does. Use {old.port}."
    return Cause("optimizer-setting", detail, fix)


def velocity_cause(window: Window) -> Cause | None:
    old, new = settings_of(window.now)
    now, before = rates(window.now), rates(window.before) if window.before else None
    if not (old and new and old.family == new.family == "SGD" and old.values.get("momentum")):
        return None
    if old.is_keras or new.is_port:
        return None
    if not (now and before and close(*now) and not close(now[0], before[0], t.SETTING)):
        return None
    return Cause(
        "optimizer",
        f"the rate changes from {before[0]:.4g} to {now[0]:.4g} at update {window.update:,}. TF1 "
        "applies the new rate to the whole velocity; Keras's SGD keeps the old rate inside it",
        f"No Keras argument mends this. Use {old.port}.",
    )
