"""Tells what a write to a variable is, from where its value comes."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..trace.events import DRAWN, FIXED, RESTORED, UNSURE, Origin
from .flow import DRAW, Edge, Node, constant, upstream, variables_in
from .tracked import Tracked

_REPLACES = ("Assign", "AssignVariableOp")
_MOMENTS = {"normal": (0.0, 1.0), "truncated": (0.0, 0.8796), "uniform": (0.5, math.sqrt(1 / 12))}
_KEEPS_MOMENTS = {"Identity", "Cast", "Reshape", "Transpose", "Squeeze", "ExpandDims"}


class Write(NamedTuple):
    variable: Tracked
    origin: Origin | None  # None if the new value builds on the old
    from_gradient: bool = False
    from_data: bool = False  # data went into it, and no gradient: perhaps one worked out by hand
    reads: tuple[Tracked, ...] = ()
    initializes: bool = False
    repeats: bool = False  # an optimizer makes it, and has made it before with no new gradient


def classify(write: Node) -> Write:
    variable = write.variable
    assert variable
    values = [edge.node for edge in write.operands[1:]]
    nodes = upstream(values, lambda node: not node.is_gradient or bool(node.operands))
    reads = tuple(variables_in(nodes))
    if write.kind not in _REPLACES or variable in reads:
        origin = None
    elif any(node.kind.startswith("Restore") for node in nodes):
        origin = Origin(RESTORED)
    else:
        origin = Origin(FIXED) if reads else origin_of(write.operands[-1])
    from_gradient = "Apply" in write.kind or any(node.is_gradient for node in values)
    return Write(variable, origin, from_gradient, any(node.is_active for node in values), reads)


def origin_of(value: Edge) -> Origin:
    """Of a value that no variable went into. Tracker settles whether UNSURE is FIXED."""
    nodes = upstream([value.node])
    if any(node.kind.startswith("Restore") for node in nodes):
        return Origin(RESTORED)
    if any(node.variable for node in nodes):
        return Origin(FIXED)
    if any(node.kind == DRAW or "Random" in node.kind for node in nodes):
        return Origin(DRAWN, *(_moments(value) or (None, None)))
    return Origin(FIXED if value.node.kind in ("Fill", "ZerosLike", "OnesLike") else UNSURE)


def _moments(edge: Edge) -> tuple[float, float] | None:
    """The mean and the spread of a draw that was scaled and shifted, or of a constant."""
    node = edge.node
    if node.kind == DRAW:
        return _MOMENTS.get(str(node.family))
    if node.kind in _KEEPS_MOMENTS:
        return _moments(node.inputs[0])
    value = constant(edge)
    if value is not None:
        return value, 0.0
    known = [_moments(each) for each in node.operands]
    if node.kind == "Sqrt" and known[0] and not known[0][1] and known[0][0] >= 0:
        return math.sqrt(known[0][0]), 0.0
    if len(known) != 2 or known[0] is None or known[1] is None:
        return None
    (a, a_spread), (b, b_spread) = known[0], known[1]
    if node.kind in ("Add", "AddV2", "Sub"):
        return a - b if node.kind == "Sub" else a + b, math.hypot(a_spread, b_spread)
    if node.kind == "Mul" and not (a_spread and b_spread):
        return a * b, abs(a * b_spread + b * a_spread)
    if node.kind == "RealDiv" and b and not b_spread:
        return a / b, abs(a_spread / b)
    return None
