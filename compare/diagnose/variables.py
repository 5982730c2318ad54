"""Causes that lie in which variables there are, and which of them train."""

import numpy as np

from ..result import Cause
from ..trace.events import Operation
from ..trace.jobs import Segment
from .window import Window
from .words import line, listed


def lone_variable_cause(window: Window) -> Cause | None:
    """One side trains a variable that the other lacks."""
    extra, missing = (
        [
            segment
            for segment in window.trained
            if segment.only == only
            if any(
                (e.new if only == "eager" else e.old).step[segment.span].any()
                for e in window.onward
            )
        ]
        for only in ("eager", "legacy")
    )
    if not (extra or missing):
        return None
    old, new = window.now.old.evidence.operations, window.now.new.evidence.operations
    details = [
        f"the {side} trains {listed([each.name for each in lone])}{_where(lone, operations)}, "
        f"which {'has' if len(lone) == 1 else 'have'} no counterpart in the {other}"
        for lone, operations, side, other in [
            (extra, new, "rewrite", "legacy program"),
            (missing, old, "legacy program", "rewrite"),
        ]
        if lone
    ]
    detail, fix = _explain_lone(window, extra, missing)
    return Cause("variables", "; ".join([*filter(None, [detail]), *details]), fix)


def _explain_lone(window: Window, extra: list[Segment], missing: list[Segment]) -> tuple[str, str]:
    """What is known of why, and the fix."""
    old, new = window.now.old.evidence.operations, window.now.new.evidence.operations
    layers = _certain_users(extra, new)
    for layer in layers:
        if layer.layer_settings.get("reset_after") and missing:
            return (
                f"{line(layer.location)}, {layer.layer}: reset_after True, so it has two biases",
                "Pass reset_after=False: TF1's GRU resets the state before it multiplies it.",
            )
    if extra and missing:
        return (
            "",
            "Give the layer the original's shape: compare its units, filters and kernel size.",
        )
    if missing:
        return "", "Add it to the rewrite's model, with the same shape."
    sizes = {segment.size for segment in extra}
    shared = [
        s for s in window.trained if not s.only and s.size in sizes and len(users([s], old)) > 1
    ]
    if {segment.size for segment in shared} == sizes:
        return (
            f"the legacy program uses {listed([each.name for each in shared])} more than once",
            "Build the layer once and call it each time, as a reused variable scope does.",
        )
    switches = {"bias": "use_bias", "gamma": "scale", "beta": "center"}
    switch = switches.get(extra[0].name.rpartition("/")[2])
    if switch and layers and switch in layers[0].layer_settings:
        return "", f"Pass {switch}=False to {layers[0].layer} at {line(layers[0].location)}."
    return "", "Remove it from the rewrite's model."


def users(variables: list[Segment], operations: list[Operation]) -> list[Operation]:
    """The operations in which data meet one of the variables."""
    names = {each.name for each in variables}
    held: set[int] = set()
    for index, operation in enumerate(operations):
        if operation.variable in names or (
            operation.role == "weights" and held & set(operation.inputs)
        ):
            held.add(index)
    return [each for each in operations if each.role == "activation" and held & set(each.inputs)]


def _certain_users(variables: list[Segment], operations: list[Operation]) -> list[Operation]:
    """Keras may give several variables one name."""
    names = [each.variable for each in operations]
    return users([each for each in variables if names.count(each.name) == 1], operations)


def _where(variables: list[Segment], operations: list[Operation]) -> str:
    found = [each for each in _certain_users(variables, operations) if each.location]
    return f" ({line(found[0].location)})" if found else ""


def frozen_cause(window: Window) -> Cause | None:
    """A variable that both sides have moves on one side only."""
    now = window.now
    found: dict[str, list[str]] = {}
    for weight, span in ((each, each.span) for each in window.trained if not each.only):
        old, new = now.old.step[span], now.new.step[span]
        if old.any() and not new.any() and _gets_no_update(window, span, legacy=False):
            moves_later = any(update.new.step[span].any() for update in window.onward)
            found.setdefault("in turn" if moves_later else "frozen", []).append(weight.name)
        elif new.any() and not old.any() and _gets_no_update(window, span, legacy=True):
            moves_later = any(update.old.step[span].any() for update in window.onward)
            found.setdefault("at once" if moves_later else "thawed", []).append(weight.name)
    for key, (kind, detail, fix) in _CAUSES.items():
        if key in found:
            return Cause(kind, detail.format(listed(found[key])), fix)
    return None


def _gets_no_update(window: Window, span: slice, legacy: bool) -> bool:
    """As against an update that happens to be zero, or a rate of zero that stops everything."""
    half = window.now.old if legacy else window.now.new
    has_gradient = half.known is not None and half.known[span].any()
    if has_gradient and half.gradient is not None and not half.gradient[span].any():
        return False
    moves = any((each.old if legacy else each.new).step.any() for each in window.onward)
    return moves and not (has_gradient and _is_applied(half.applied, span))


def _is_applied(applied: np.ndarray | None, span: slice) -> bool:
    return applied is not None and bool(applied[span].any())


_CAUSES = {
    "frozen": (
        "frozen-variable",
        "the legacy program moves {}, and the rewrite never does",
        "Include it among the variables that are differentiated and updated. A Keras 3 model "
        "does not track a plain tf.Variable: use add_weight or keras.Variable.",
    ),
    "thawed": (
        "frozen-variable",
        "the legacy program holds {} still, and the rewrite trains it",
        "Leave it out of the update, as the legacy var_list or trainable=False does.",
    ),
    "at once": (
        "stale-gradient",
        "the legacy program updates {} afterwards, from a new gradient, and the rewrite uses "
        "one that was taken before the other variables moved",
        "Take a new gradient for each of the alternating updates.",
    ),
    "in turn": (
        "stale-gradient",
        "the legacy update moves all variables at once, and the rewrite leaves {} to a later one",
        "Take all the gradients from one tape, then apply them together.",
    ),
}
