"""Causes that only the steps show: the gradients agree, and so do the settings that are known."""

import numpy as np

from ..result import Cause
from ..trace.events import Evidence
from ..trace.jobs import Comparison, Segment, SideOfUpdate
from . import thresholds as t
from .batches import batch
from .optimizers import other_settings, plain_rate, settings_of
from .settings import Settings, differences, steps_made
from .variables import users
from .window import Window, alike, close, fit, times
from .words import counted, line, listed


def moved_otherwise(window: Window) -> list[Segment]:
    """The variables whose steps differ, the furthest apart first."""
    now = window.now

    def excess(span: slice) -> float:
        rounding = t.STEP_ROUNDINGS * now.epsilon * np.abs(now.weights[span]).max()
        gap = np.nan_to_num(np.abs(now.new.step[span] - now.old.step[span]), nan=np.inf).max()
        return float(gap / (rounding + t.CLOSE * np.abs(now.old.step[span]).max() or 1))

    # A bias before a normalization has a gradient of pure rounding, which Adam scales up.
    old, new = now.gradients() or (now.weights, now.weights)
    found = [
        s
        for s in window.trained
        if excess(s.span) > 1 and alike(old[s.span], new[s.span], t.NOT_ROUNDING)
    ]
    return sorted(found, key=lambda segment: -excess(segment.span))


def constraint_cause(window: Window) -> Cause | None:
    """A layer's constraint is applied by the optimizer, as part of the step."""
    old, new = _constraints(window.now.old.evidence), _constraints(window.now.new.evidence)
    moved = moved_otherwise(window)
    if not (old or new) or not moved or (old and new and len(moved) == len(window.trained)):
        return None
    ours, theirs = (listed(each) or "no constraint" for each in (old, new))
    return Cause(
        "constraint",
        f"from equal gradients, {listed([each.name for each in moved])} moves otherwise. The "
        f"rewrite has {theirs}, and the legacy program's layers have {ours}",
        "Constrain it as the original does." if old else "Take the constraint away.",
    )


def _constraints(evidence: Evidence) -> list[str]:
    return [
        f"{name}={value} at {line(each.location)}"
        for each in evidence.operations
        for name, value in each.layer_settings.items()
        if name.endswith("_constraint") and value
    ]


def clipping_cause(window: Window) -> Cause | None:
    """Adam hides a clip at first, so one at the update before counts too."""
    for update in filter(None, [window.now, window.before]):
        old, new = settings_of(update)
        if update.old.gradient is None or update.new.gradient is None:
            continue
        ours, theirs = (_clipped(window, *each) for each in [(update.old, old), (update.new, new)])
        is_sampled = any(_size(window, each) > each.size for each in window.trained)
        estimated = is_sampled and any(side and side.clips for side in (old, new))
        if not alike(*update.gradients() or (ours, ours)):
            continue
        if alike(ours, theirs, t.SAMPLED_NORM if estimated else t.FITTED):
            continue
        ours_did, argument = _clip(window, update.old.gradient, ours)
        theirs_did, _ = _clip(window, update.new.gradient, theirs)
        if not (ours_did or theirs_did):
            continue
        theirs_did = f"has {new.clips}" if new and new.clips else theirs_did
        plain = "applies them as they are"
        return Cause(
            "optimizer-setting",
            f"the gradients are equal. The legacy program {ours_did or plain}, and the rewrite "
            f"{theirs_did or plain}",
            f"Clip only by {argument}."
            if argument
            else "Do to them what the original does."
            if ours_did
            else "Apply them as they are.",
        )
    return None


def _size(window: Window, segment: Segment) -> int:
    sizes = (each.size for each in window.legacy.variables if each.name == segment.name)
    return next(sizes, segment.size)


def _norms(window: Window, gradient: np.ndarray) -> np.ndarray:
    """Of each trained variable, scaled up where the evidence is a sample."""
    return np.sqrt([np.mean(gradient[s.span] ** 2) * _size(window, s) for s in window.trained])


def _clipped(window: Window, side: SideOfUpdate, settings: Settings | None) -> np.ndarray:
    """The gradient that a step is made from. Keras clips it after it has been handed over."""
    values, used = settings.values if settings else {}, side.used.astype(float)
    norms = _norms(window, used)
    if limit := values.get("clipvalue"):
        return np.clip(used, -limit, limit)
    if limit := values.get("global_clipnorm"):
        return used * limit / max(limit, np.linalg.norm(norms))
    if limit := values.get("clipnorm"):
        for segment, norm in zip(window.trained, norms):
            used[segment.span] *= limit / max(limit, norm)
    return used


def _clip(window: Window, gradient: np.ndarray, used: np.ndarray) -> tuple[str, str]:
    """What was done to a gradient, and the Keras argument that does that."""
    gradient = gradient * (used != 0)
    if alike(gradient, used):
        return "", ""
    largest, norms = np.abs(used).max(), _norms(window, used)
    factor, left = fit(gradient, used)
    if left < t.CLOSE and factor < 1:
        norm = np.linalg.norm(norms)
        return f"scales them down to a global norm of {norm:.3g}", f"global_clipnorm={norm:.3g}"
    if alike(np.clip(gradient, -largest, largest), used):
        return f"clips their values to {largest:.4g}", f"clipvalue={largest:.4g}"
    fits = [fit(gradient[each.span], used[each.span]) for each in window.trained]
    if all(left < t.CLOSE and factor < 1 + t.CLOSE for factor, left in fits):
        return f"clips each one's norm to {norms.max():.3g}", f"clipnorm={norms.max():.3g}"
    return "alters them", ""


def epsilon_cause(window: Window) -> Cause | None:
    now = window.now
    old, new = settings_of(now)
    if not (
        old and new and old.family == new.family and "epsilon" in (found := differences(old, new))
    ):
        return None
    large = np.abs(now.old.used) > t.EPSILONS * max(found["epsilon"])
    gaps = np.abs(now.new.step - now.old.step)[large]
    if old.family == "Adam" and (gaps > t.EPSILON_EFFECT * np.abs(now.old.step).max()).any():
        return None  # there is more to it than epsilon could do
    return other_settings({"epsilon": found["epsilon"]}, old, new)


def count_cause(window: Window) -> Cause | None:
    """Adam's bias correction depends on how many steps it has made."""
    old, new = (steps_made(side) if side else None for side in settings_of(window.now))
    if old is None or new is None or old == new:
        return None
    shared = "Give each model, loss or training run an optimizer of its own, as the original does."
    return Cause(
        "optimizer",
        f"the gradients are equal, but Adam has made {counted(old, 'step')} before in the legacy "
        f"program and {new:,} in the rewrite",
        shared if new > old else "Make the optimizer once, and save and restore it with the model.",
    )


def sparse_cause(window: Window) -> Cause | None:
    old, new = settings_of(window.now)
    moved, evidence = moved_otherwise(window), window.now.old.evidence
    if not (old and new and old.family and evidence.sparse and moved) or new.is_port:
        return None
    if not any("Gather" in each.kind for each in users(moved[:1], evidence.operations)):
        return None
    return Cause(
        "optimizer",
        f"the gradients are equal, and the steps of {moved[0].name} are not. Its rows are looked "
        f"up, and Keras's {new} treats repeated or absent rows otherwise than TF1's",
        f"No Keras argument mends this. Use {old.port}.",
    )


def decay_cause(window: Window) -> Cause | None:
    factors = [_decay(update) for update in window.onward]
    decay = factors[0][0]
    is_steady = all(left < t.DECAY and close(each, decay, t.DECAY) for each, left in factors)
    if not (len(factors) > 1 and is_steady and decay):
        return None
    side = "rewrite" if decay < 0 else "legacy program"
    detail = f"the {side} also shrinks the weights by {abs(decay):.3g} of their size each update"
    return Cause("regularization", detail, "Give both sides the same weight decay.")


def _decay(update: Comparison) -> tuple[float, float]:
    """The fit of the difference in steps to the weights, in the variables that have one."""
    gap = update.new.step - update.old.step
    touched = np.zeros(len(gap), bool)
    for span in (segment.span for segment in update.segments):
        touched[span] = np.abs(gap[span]).max() > t.DECAY * np.abs(gap).max()
    return fit(update.weights * touched, gap * touched) if touched.any() else (0.0, 0.0)


def factor_cause(window: Window) -> Cause | None:
    """Every step is one multiple of the legacy one."""
    factors = [fit(update.old.step, update.new.step) for update in window.onward]
    factor = factors[0][0]
    is_steady = all(left < t.FITTED and close(each, factor, t.FITTED) for each, left in factors)
    if not is_steady or factor <= 0 or close(factor, 1, t.STEP_FACTOR):
        return None
    detail = f"from update {window.update:,} every step is {times(factor)} the legacy one"
    if window.is_first and window.now.gradients() is None:
        detail += ". With a gradient worked out by hand, that may be the rate or the loss"
        rows = [found.rows for side in (True, False) if (found := batch(window, side))]
        if any(close(max(factor, 1 / factor), usual, t.FITTED) for usual in [2, *rows]):
            return Cause("loss-scale", detail, f"Divide the loss by {factor:.5g}.")
    kind = "learning-rate" if window.is_first else "schedule"
    return Cause(kind, detail, f"Divide the rate by {factor:.5g}.")


def own_rates_cause(window: Window) -> Cause | None:
    """Each variable's steps are a multiple of the legacy ones, and the multiples differ."""
    if window.now.gradients() is None or len(window.onward) < 2:
        return None
    off = []
    for weight, span in ((segment, segment.span) for segment in window.trained):
        factor = fit(window.now.old.step[span], window.now.new.step[span])[0]
        for update in window.onward:
            old, new = update.old.step[span], update.new.step[span]
            rounding = t.STEP_ROUNDINGS * update.epsilon * np.abs(update.weights[span]).max()
            allowed = t.OWN_RATE * np.abs(new).max() + rounding * max(factor, 1)
            if factor <= 0 or np.abs(new - factor * old).max() > allowed:
                return None
        if not close(factor, 1, t.OWN_RATE):
            off.append(f"{weight.name} moves {times(factor)} as far")
    if not off:
        return None
    return Cause(
        "learning-rate" if window.is_first else "schedule",
        f"from equal gradients, {listed(off)} as in the legacy program",
        "Give each variable the rate that the legacy program gives it.",
    )


def rule_cause(window: Window) -> Cause | None:
    now, moved = window.now, moved_otherwise(window)
    if now.gradients() is None or not moved:
        return None
    old, new = settings_of(now)
    detail = f"the gradients are equal, and the steps are not ({moved[0].name} is furthest off)"
    if len(moved) < len(window.trained):
        names = listed([each.name for each in moved])
        detail = f"the gradients are equal, and the steps of {names} are not"
    port = f"Use {old.port}, which has TF1's arithmetic." if old and old.family else None
    if old and new and (old.name, new.name) == ("TF1KerasRMSprop", "RMSprop"):
        detail += ". TF1's Keras adds RMSprop's epsilon outside the root, and Keras 3 inside"
        return Cause("optimizer", detail, f"No Keras argument mends this. Use {old.port}.")
    if old and new:
        detail += f". Both sides use {old}, and no setting accounts for it"
        if window.update == 1 or (old.family == "SGD" and not old.values.get("momentum")):
            fix = "Look for a constraint on the variable, or for an optimizer of its own."
        else:
            fix = (
                "Its state may differ. Make, share, save and restore the optimizer where the "
                "original does."
            )
        return Cause("optimizer", detail, fix)
    detail += f": {old or 'a hand-written update'} against {new or 'a hand-written update'}"
    fix = port or "Compare the two update rules."
    # Moments and velocities first count in the second update. If both sides have them, and the
    # first update agreed, then the rule is likely the same and its constants are not.
    if window.is_second and not any(plain_rate(side, now) for side in (now.old, now.new)):
        detail = f"the first update agrees; in the second, {detail}"
        return Cause("optimizer-setting", detail, f"Compare the momentum or the betas. {fix}")
    return Cause("optimizer", detail, fix)
