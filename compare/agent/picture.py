"""The graph that a legacy program built, reduced to what is worth drawing."""

from __future__ import annotations

import re
from typing import Any

from .forward import VARIABLE_OPS, ancestors
from .plans import Plan, variable_op

_MOST_NODES = 400


def picture(plan: Plan, names: dict[Any, str]) -> list[dict[str, Any]] | None:
    """The forward pass, with the gradients and the updates folded into a node each.

    `names` are those of the variables, by operation.
    """

    def name(op: Any) -> str:
        return names.get(op, op.name)

    losses = [loss.op for gradient in plan.gradients for loss in gradient.losses]
    forward = ancestors(losses)
    if not losses or len(forward) > _MOST_NODES:
        return None
    nodes = []
    for op in plan.graph.get_operations():
        if op in forward and op.outputs and _shown(op) is op:
            shape = plan.variables.get(op, op.outputs[0]).shape
            text = "" if shape.ndims is None else str(shape.as_list())
            inputs = [name(_shown(tensor.op)) for tensor in op.inputs]
            nodes.append(_node(name(op), op.type, _role(op, losses), text, inputs))
    folded = len(plan.ops - forward) - len(plan.writes)
    kinds = ", ".join(sorted({op.type for op in plan.applies or plan.writes}))
    weights = [name(op) for op in plan.written() if op in plan.sources]
    return [
        *nodes,
        _node("(gradients)", f"{folded} operations", "gradients", "", [op.name for op in losses]),
        _node("(update)", kinds, "update", "", ["(gradients)", *weights]),
    ]


def _shown(op: Any) -> Any:
    """A read of a variable is drawn as the variable."""
    return variable_op(op.outputs[0]) or op


def _node(name: str, op: str, role: str, shape: str, inputs: list[str]) -> dict[str, Any]:
    return {"name": name, "op": op, "role": role, "shape": shape, "inputs": inputs}


def _role(op: Any, losses: list[Any]) -> str:
    if op in losses:
        return "loss"
    if op.type in VARIABLE_OPS:
        return "variable"
    if re.search("Placeholder|GetNext|Dequeue", op.type):
        return "input"
    return "constant" if op.type == "Const" else "op"
