"""Causes that lie in which variables there are, and which of them train."""

from collections.abc import Iterator

import numpy as np

from ..result import Cause
from .window import Window


def variable_causes(window: Window) -> Iterator[Cause]:
    now = window.now
    found: dict[str, list[str]] = {key: [] for key in _CAUSES}
    for weight, span in ((segment, segment.span) for segment in now.segments):
        old, new = now.old.step[span], now.new.step[span]
        if weight.only == "eager":
            key = "extra" if any(update.new.step[span].any() for update in window.onward) else None
        elif weight.only and any(update.old.step[span].any() for update in window.onward):
            key = "missing"
        elif old.any() and not new.any() and _gets_no_update(window, span, legacy=False):
            moves_later = any(update.new.step[span].any() for update in window.onward)
            key = "in turn" if moves_later else "frozen"
        elif new.any() and not old.any() and _gets_no_update(window, span, legacy=True):
            moves_later = any(update.old.step[span].any() for update in window.onward)
            key = "at once" if moves_later else "thawed"
        else:
            key = None
        if key:
            found[key].append(weight.name)
    for key, names in found.items():
        if names:
            kind, detail, fix = _CAUSES[key]
            yield Cause(kind, detail.format(", ".join(names)), fix)


def _gets_no_update(window: Window, span: slice, legacy: bool) -> bool:
    """As against an update that happens to be zero, or a rate of zero that stops everything."""
    half = window.now.old if legacy else window.now.new
    has_gradient = half.gradient is not None and half.gradient[span].any()
    return bool(half.step.any()) and not (has_gradient and _is_applied(half.applied, span))


def _is_applied(applied: np.ndarray | None, span: slice) -> bool:
    return applied is not None and bool(applied[span].any())


_CAUSES = {
    "extra": (
        "variables",
        "the rewrite trains {}, which has no counterpart in the legacy program",
        "Remove it. Dense adds a bias unless it is given use_bias=False.",
    ),
    "missing": (
        "variables",
        "the legacy program trains {}, which has no counterpart in the rewrite",
        "Add the variable to the rewrite's model, with the same shape.",
    ),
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
