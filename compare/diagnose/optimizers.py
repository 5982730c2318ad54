"""Causes that lie between the gradient and the step."""

from collections.abc import Iterator

import numpy as np

from ..result import Cause
from ..trace.jobs import Comparison, SideOfUpdate
from .batches import batch
from .settings import Settings, differences, read_settings, shown
from .window import Window, alike, close, fit, mismatch, times


def _settings(update: Comparison) -> tuple[Settings | None, Settings | None]:
    return read_settings(update.old.evidence.settings), read_settings(update.new.evidence.settings)


def _plain_rate(half: SideOfUpdate, update: Comparison) -> float | None:
    """The rate, if the step is plain gradient descent."""
    if not (half.used.any() and half.step.any()):
        return None
    factor, left = fit(-half.used * (half.step != 0), half.step)
    rounding = 4 * update.epsilon * np.abs(update.weights).max() / np.abs(half.step).max()
    return factor if left < 1e-3 + rounding and factor > 0 else None


def rates(update: Comparison) -> tuple[float, float] | None:
    """As the optimizers give them, or else as a hand-written update shows them."""
    old, new = (
        settings.rate if settings and settings.rate is not None else _plain_rate(half, update)
        for settings, half in zip(_settings(update), (update.old, update.new))
    )
    return None if old is None or new is None else (old, new)


def _rates_are_comparable(window: Window) -> bool:
    """A hand-written step that happens to follow the gradient says nothing of, say, Adam's rate."""
    old, new = _settings(window.now)
    if old and new:
        return old.rate is not None and new.rate is not None
    known = old or new
    return not known or (known.family == "SGD" and not known.values.get("momentum"))


def rate_cause(window: Window) -> Cause | None:
    known = {update.update: pair for update in window.all if (pair := rates(update))}
    if window.update not in known or not _rates_are_comparable(window):
        return None
    old, new = known[window.update]
    exact = all(_settings(window.now))
    if close(old, new, 1e-5 if exact else 1e-3):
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
    steady = all(close(a * new, b * old, 2e-3) for a, b in known.values())
    varies = [
        not close(min(side), max(side), 1e-5 if exact else 1e-3) for side in zip(*known.values())
    ]
    if (
        window.is_first
        and steady
        and varies[0] == varies[1]
        and not (all(varies) and close(old, new, 0.1))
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


def setting_causes(window: Window) -> Iterator[Cause]:
    old, new = _settings(window.now)
    if cause := _clipping(window.now, new):
        yield cause
    if not (old and new):
        return
    if new.values.get("weight_decay"):
        detail = f"the rewrite's {new.name} has weight_decay={new.values['weight_decay']:g}"
        yield Cause("regularization", f"{detail}, and the legacy optimizer has none", "Remove it.")
        if new.name == "AdamW":
            return
    if old.family != new.family:
        fix = f"Use {old.port}, or keras.optimizers.{old}." if old.family else f"Port {old.name}."
        yield Cause("optimizer", f"the legacy program uses {old} and the rewrite {new}", fix)
        return
    differing = differences(old, new)
    if old.family != "Adadelta":
        differing.pop("epsilon", None)
    if differing:
        yield _setting(differing, old)
    starts = [side.values["accumulator"] for side in (old, new) if "accumulator" in side.values]
    if window.is_first and len(starts) == 2 and not close(*starts):
        yield Cause(
            "optimizer-setting",
            f"{old}'s running square of the gradient starts at {starts[0]:.4g} in the legacy "
            f"program and at {starts[1]:.4g} in the rewrite",
            f"Use {old.port}, which starts it as TF1 does."
            if old.family == "RMSprop"
            else f"Pass initial_accumulator_value={starts[0]:.4g}, or use {old.port}.",
        )
    if cause := _velocity(window, old, new):
        yield cause


def epsilon_cause(window: Window) -> Cause | None:
    """Nearly every port has Keras's epsilon, so this is a cause only when nothing else is."""
    old, new = _settings(window.now)
    if old and new and old.family == new.family and "epsilon" in (found := differences(old, new)):
        return _setting({"epsilon": found["epsilon"]}, old)
    return None


def step_cause(window: Window) -> Cause | None:
    """For equal gradients and no known difference in settings."""
    now = window.now
    old, new = _settings(now)
    if (decay := _decay(window)) is not None:
        side = "rewrite" if decay < 0 else "legacy program"
        detail = (
            f"the {side} also shrinks the weights by {abs(decay):.3g} of their size each update"
        )
        return Cause("regularization", detail, "Give both sides the same weight decay.")
    factors = [fit(update.old.step, update.new.step) for update in window.onward]
    factor = factors[0][0]
    in_proportion = all(left < 1e-3 and close(each, factor, 1e-3) for each, left in factors)
    if in_proportion and close(factor, 1, 5e-5):
        return None
    if in_proportion and factor > 0:
        kind = "learning-rate" if window.is_first else "schedule"
        detail = f"from update {now.update:,} every step is {times(factor)} the legacy one"
        if window.is_first and now.gradients() is None:
            detail += ". With a gradient worked out by hand, that may be the rate or the loss"
            rows = [found.rows for side in (True, False) if (found := batch(window, side))]
            if any(close(max(factor, 1 / factor), usual, 1e-3) for usual in [2, *rows]):
                return Cause("loss-scale", detail, f"Divide the loss by {factor:.4g}.")
        return Cause(kind, detail, f"Divide the rate by {factor:.4g}.")
    if now.gradients() is None:
        return None
    if cause := _rates_by_variable(window):
        return cause
    fix = (
        f"Use {old.port}, which has TF1's arithmetic."
        if old and old.family
        else "Compare the two update rules."
    )
    detail = "the gradients are equal, and the steps made from them are not"
    if not (old and new):
        detail += f": {old or 'a hand-written update'} against {new or 'a hand-written update'}"
    # Moments and velocities first count in the second update. If both sides have them, and the
    # first update agreed, then the rule is likely the same and its constants are not.
    has_memory = not any(_plain_rate(half, now) for half in (now.old, now.new))
    if window.is_second and has_memory and not (old and new):
        detail = f"the first update agrees; in the second, {detail}"
        return Cause("optimizer-setting", detail, f"Compare the momentum or the betas. {fix}")
    return Cause("optimizer", detail, fix)


def _rates_by_variable(window: Window) -> Cause | None:
    off = []
    for weight, span in ((segment, segment.span) for segment in window.now.segments):
        factor = fit(window.now.old.step[span], window.now.new.step[span])[0]
        for update in window.onward:
            old, new = update.old.step[span], update.new.step[span]
            rounding = 4 * update.epsilon * np.abs(update.weights[span]).max() * max(factor, 1)
            if (
                factor <= 0
                or np.abs(new - factor * old).max() > 5e-3 * np.abs(new).max() + rounding
            ):
                return None
        if not close(factor, 1, 5e-3):
            off.append(f"{weight.name} moves {times(factor)} as far")
    if not off or len(window.onward) < 2:
        return None
    return Cause(
        "learning-rate" if window.is_first else "schedule",
        f"from equal gradients, {', '.join(off[:4])} as in the legacy program",
        "Give each variable the rate that the legacy program gives it.",
    )


def _decay(window: Window) -> float | None:
    factors = []
    for update in window.onward:
        gap = update.new.step - update.old.step
        touched = np.zeros(len(gap), bool)
        for span in (segment.span for segment in update.segments):
            touched[span] = np.abs(gap[span]).max() > 0.01 * np.abs(gap).max()
        factors.append(fit(update.weights * touched, gap * touched))
    steady = all(left < 0.02 and close(factor, factors[0][0], 0.02) for factor, left in factors)
    return factors[0][0] if len(factors) > 1 and steady and factors[0][0] else None


def _setting(differing: dict[str, tuple[float, float]], old: Settings) -> Cause:
    detail = "; ".join(
        f"{old}'s {name} is {shown(ours)} in the legacy program and {shown(theirs)} in the rewrite"
        for name, (ours, theirs) in differing.items()
    )
    arguments = ", ".join(f"{name}={shown(ours)}" for name, (ours, _) in differing.items())
    return Cause("optimizer-setting", detail, f"Pass {arguments}, or use {old.port}.")


def _clipping(now: Comparison, new: Settings | None) -> Cause | None:
    old_clips, new_clips = (
        half.gradient is not None and not alike(half.gradient * (half.used != 0), half.used)
        for half in (now.old, now.new)
    )
    clips = new.clips if new else ""
    if now.old.gradient is None or not (old_clips or new_clips or clips):
        return None
    # If the two steps are made from one gradient, whatever was done to it is not the cause.
    if not clips and (alike(now.old.used, now.new.used) or mismatch(now) > 1e-3):
        return None
    known = rates(now) or (1, 1)
    if clips and alike(now.old.step * known[1], now.new.step * known[0], 1e-3):
        return None
    ours = "clips or alters its gradients" if old_clips else "applies its gradients as they are"
    theirs = f"has {clips}" if clips else "alters them otherwise" if new_clips else "does not"
    return Cause(
        "optimizer-setting",
        f"the legacy program {ours}, and the rewrite {theirs}",
        "Clip alike. clip_by_global_norm is global_clipnorm; clipnorm clips each variable apart.",
    )


def _velocity(window: Window, old: Settings, new: Settings) -> Cause | None:
    now, before = rates(window.now), rates(window.before) if window.before else None
    if not (old.family == "SGD" and old.values.get("momentum") and not new.is_port):
        return None
    if not (now and before and close(*now) and not close(now[0], before[0], 1e-6)):
        return None
    return Cause(
        "optimizer",
        f"the rate changes from {before[0]:.4g} to {now[0]:.4g} at update {window.update:,}. TF1 "
        "applies the new rate to the whole velocity; Keras's SGD keeps the old rate inside it",
        f"No Keras argument mends this. Use {old.port}.",
    )
