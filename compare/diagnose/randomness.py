"""Causes that lie in what the two sides draw, given that they were handed the same numbers."""

from dataclasses import replace

from ..result import Cause
from ..trace.arrays import Fingerprint
from ..trace.events import EVALUATING, OUTSIDE, TRAINING, Draw
from ..trace.jobs import Comparison, SideOfUpdate
from . import thresholds as t
from .batches import takes_other_rows
from .forward import Forward, first_divergence
from .settings import shown
from .window import Window, close
from .words import line

_SHUFFLES = ("permutation", "buffer")
_NOISES = ("normal", "truncated", "uniform", "sampler")
_SIDES = ("legacy program", "rewrite")


def shuffle_cause(window: Window) -> Cause | None:
    """The batches hold other rows, and the shuffles show why."""
    old, new = (
        [d for d in s.draws if d.family in _SHUFFLES] for s in (window.legacy, window.eager)
    )
    if not (old or new) or not takes_other_rows(window):
        return None
    ours, theirs = (
        [d for d in own if all((d.family, d.size) != (e.family, e.size) for e in other)]
        for own, other in [(old, new), (new, old)]
    )
    if ours and theirs:
        fix = "Shuffle the same elements: the rows before they are batched, or the batches."
        if "buffer" in (ours[-1].family, theirs[-1].family):
            fix = (
                f"Give the shuffle a buffer of {ours[-1].size}, at the same place in the pipeline."
            )
        detail = (
            f"{line(theirs[-1].location)} shuffles {_extent(theirs[-1])}, where "
            f"{line(ours[-1].location)} shuffles {_extent(ours[-1])}"
        )
        return Cause("randomness", detail, fix)
    if ours or theirs:
        draw = (ours or theirs)[-1]
        return Cause(
            "batch-order",
            f"update {window.update:,} takes other rows: only the {_SIDES[not ours]} shuffles "
            f"{_extent(draw)} ({line(draw.location)})",
            "Shuffle as the original does."
            if ours
            else "Keep the rows in order. model.fit shuffles unless it is given shuffle=False.",
        )
    return _repeat_cause(window, _SHUFFLES, "order")


def _extent(draw: Draw) -> str:
    whole = draw.family == "permutation"
    return f"all of {draw.size:,} elements" if whole else f"with a buffer of {draw.size:,}"


def _repeat_cause(window: Window, families: tuple[str, ...], noun: str) -> Cause | None:
    """One side's draw has the key of an earlier one, and the other side's is new."""
    repeated, fresh = [], []
    for legacy, side in [(True, window.legacy), (False, window.eager)]:
        seen = [d for each in window.all for d in _side(each, legacy).draws]
        seen = [d for d in seen if d.family in families and d.key and d.phase != EVALUATING]
        firsts = {tuple(d.key): d.update for d in reversed([*side.draws, *seen])}
        repeated.append([d for d in seen if d.update > firsts[tuple(d.key)]])
        fresh.append([d for d in seen if d.update and d.update == firsts[tuple(d.key)]])
    for index in (1, 0):
        if repeated[index] and fresh[1 - index] and not repeated[1 - index]:
            draw = repeated[index][0]
            other = min(fresh[1 - index], key=lambda each: each.size != draw.size)
            return Cause(
                "randomness",
                f"the {_SIDES[index]} repeats one {noun} ({line(draw.location)}), where the "
                f"{_SIDES[1 - index]} draws a new one each time ({line(other.location)})",
                _REPEAT_FIXES[noun][index],
            )
    return None


_REPEAT_FIXES = {
    "order": (
        "Shuffle once, or pass reshuffle_each_iteration=False.",
        "Draw a new order for each epoch. model.fit on arrays may repeat one: give it a "
        "tf.data.Dataset that is shuffled, with reshuffle_each_iteration left on.",
    ),
    "draw": (
        "Draw once, and use the same values at every update.",
        "Take away the fixed seed, or use a keras.random.SeedGenerator.",
    ),
}


def noise_cause(window: Window) -> Cause | None:
    """Dropout, noise and sampled classes."""
    if window.gradient_factor:
        return None
    old, new = _noises(window, legacy=True), _noises(window, legacy=False)
    return (
        _setting_cause(old, new)
        or _lone_cause(window, old, new)
        or (_repeat_cause(window, _NOISES, "draw") if old and new else None)
        or _spread_cause(window.now, old, new)
    )


def _side(update: Comparison, legacy: bool) -> SideOfUpdate:
    return update.old if legacy else update.new


def _noises(window: Window, legacy: bool) -> list[Draw]:
    """Those behind this update's loss: made on one of its lines, or in NumPy for each update."""
    side = _side(window.now, legacy)
    lines = {each.location for each in side.evidence.operations}
    made = [
        (each.location, each.result.shape)
        for each in side.evidence.operations
        if each.kind == "Draw" and each.result
    ]
    onward = [each for each in window.comparisons.values() if each.update > window.update]
    later = {draw.site for each in onward for draw in _side(each, legacy).draws}

    def counts(draw: Draw) -> bool:
        if draw.library == "numpy":
            return draw.site in later
        if draw.phase == TRAINING:
            return draw.location in lines
        return draw.phase == OUTSIDE and (draw.location, draw.shape) in made

    return [draw for draw in side.draws if draw.family in _NOISES and counts(draw)]


def _setting_cause(old: list[Draw], new: list[Draw]) -> Cause | None:
    """Draws correspond by their key. Two samplers do even if they take different numbers."""
    for theirs in new:
        for ours in old:
            if ours.key != theirs.key and not ours.family == theirs.family == "sampler":
                continue
            keys = [key for key in ours.settings if key in theirs.settings]
            keys = [k for k in keys if not close(ours.settings[k], theirs.settings[k], t.SCALAR)]
            if keys and not any(other.settings == theirs.settings for other in old):
                return _other_settings(ours, theirs, keys)
            if keys and not any(other.settings == ours.settings for other in new):
                return _other_settings(ours, theirs, keys)
    return None


def _other_settings(old: Draw, new: Draw, keys: list[str]) -> Cause:
    theirs = " and ".join(f"{key} {shown(new.settings[key])}" for key in keys)
    ours = " and ".join(shown(old.settings[key]) for key in keys)
    fix = f"Set the {' and '.join(keys)} to {ours}."
    if keys == ["rate"] and close(old.settings["rate"] + new.settings["rate"], 1, t.SCALAR):
        fix = f"TF1's keep_prob is the share to keep, and rate is the share to drop. {fix}"
    detail = f"{line(new.location)}, {new.what}: {theirs}, where {line(old.location)} has {ours}"
    return Cause("randomness", detail, fix)


def _lone_cause(window: Window, old: list[Draw], new: list[Draw]) -> Cause | None:
    """A line draws numbers that the other side has no use for."""
    ours, theirs = _lone(window, old, legacy=True), _lone(window, new, legacy=False)
    if ours and theirs:
        detail = (
            f"{line(theirs[0].location)} draws {_drawn(theirs, new)}, where "
            f"{line(ours[0].location)} draws {_drawn(ours, old)}"
        )
        return Cause("randomness", detail, f"Draw {_drawn(ours, old)}, as the original does.")
    draw = next((each for each in ours or theirs if each.library != "numpy"), None)
    if draw is None:  # what NumPy draws may as well be the data
        return None
    fix = f"Take that {draw.what} away."
    if ours:
        fix = f"Add that {draw.what}. If the layer is there, call the model with training=True."
    detail = (
        f"only the {_SIDES[not ours]} draws {_drawn([draw], old if ours else new)} in "
        f"training ({line(draw.location)})"
    )
    return Cause("randomness", detail, fix)


def _lone(window: Window, draws: list[Draw], legacy: bool) -> list[Draw]:
    """One draw may stand for a series on the other side, one for each time step. So sizes count."""
    others = [d for each in window.comparisons.values() for d in _side(each, not legacy).draws]
    keys = {tuple(d.key) for d in others}
    lone = [d for d in draws if tuple(d.key) not in keys]
    rivals = _noises(window, not legacy)

    def total(some: list[Draw], family: str) -> int:
        return sum(each.size for each in some if each.family == family)

    return [d for d in lone if total(draws, d.family) != total(rivals, d.family)]


def _drawn(lone: list[Draw], draws: list[Draw]) -> str:
    draw = lone[0]
    count = sum((d.location, d.shape) == (draw.location, draw.shape) for d in draws)
    what = {"dropout": "a dropout mask", "noise": f"{draw.family} noise"}.get(draw.what, "a sample")
    rate = f" with rate {shown(draw.settings['rate'])}" if "rate" in draw.settings else ""
    return f"{what} of shape {tuple(draw.shape)}{rate}" + f", {count} times" * (count > 1)


def _spread_cause(update: Comparison, old: list[Draw], new: list[Draw]) -> Cause | None:
    """The forward passes diverge just where they take one draw, which they scale otherwise."""
    found = first_divergence(update)
    for ours, theirs in [(a, b) for a in old for b in new if a.key == b.key] if found else []:
        assert found
        noises = [_noise(*side, draw) for side, draw in zip(found.sides, (ours, theirs))]
        raw = _unscaled(found.legacy, ours) or _unscaled(found.eager, theirs)
        if len(noises) < 2 or not (raw and all(noises)) or "dropout" in (ours.what, theirs.what):
            continue
        was, now = (_scaling(ours.family, raw, noise) for noise in noises if noise)
        keys = [
            key for key in was if abs(was[key] - now[key]) > t.NOISE * max(map(abs, was.values()))
        ]
        if keys:
            return _other_settings(replace(ours, settings=was), replace(theirs, settings=now), keys)
    return None


def _unscaled(forward: Forward, draw: Draw) -> Fingerprint | None:
    made = [e for e in forward.operations if e.kind == "Draw" and e.location == draw.location]
    return next((e.result for e in made if e.result and e.result.size == draw.size), None)


def _noise(forward: Forward, index: int, draw: Draw) -> Fingerprint | None:
    """A draw as an operation takes it, once it has been scaled. NumPy's is fed, like data."""
    taken = [forward.operations[each] for each in reversed(forward.prepared(index))]
    if draw.library == "numpy":
        lone = [forward.operations[i] for i in forward.prepared(index) if not forward.equals[i]]
        taken = [each for each in lone if not each.inputs]
    elif any(each.kind == "Draw" and each.location == draw.location for each in taken):
        taken = [each for each in taken if each.role == "noise"]
    else:
        return None
    return next((e.result for e in taken if e.result and e.result.size == draw.size), None)


def _scaling(family: str, raw: Fingerprint, noise: Fingerprint) -> dict[str, float]:
    """The distribution's settings. They are exact, as noise is a draw scaled and shifted."""
    scale = noise.spread / (raw.spread or 1)
    shift = noise.mean - scale * raw.mean
    shift = shift if abs(shift) > t.SCALAR * scale else 0
    found = (
        {"low": shift, "high": shift + scale}
        if family == "uniform"
        else {"mean": shift, "spread": scale}
    )
    return {name: float(f"{value:.5g}") for name, value in found.items()}
