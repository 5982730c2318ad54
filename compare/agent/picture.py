"""The graph that a legacy program built, reduced to what is worth drawing."""

from __future__ import annotations

import re
from typing import Any

from .flow import Node

_MOST_NODES = 400


def picture(
    nodes: list[Node], forward: list[Node], losses: list[Node]
) -> list[dict[str, Any]] | None:
    """The forward pass, with the gradients and the updates folded into a node each."""
    if not losses or len(forward) > _MOST_NODES:
        return None
    drawn = []
    for node in forward:
        if _shown(node) is node:
            shape = node.outputs[0].shape
            text = str(
                node.variable.shape
                if node.variable
                else ""
                if shape.ndims is None
                else shape.as_list()
            )
            inputs = [_name(_shown(edge.node)) for edge in node.operands]
            kind = node.op.type if node.variable else node.kind
            drawn.append(_node(_name(node), kind, _role(node, losses), text, inputs))
    writes = [node for node in nodes if node.is_write and node.weights]
    folded = len(set(nodes) - set(forward)) - len(writes)
    kinds = ", ".join(sorted({node.kind for node in writes}))
    weights = [_name(node) for node in forward if node.variable in {w.variable for w in writes}]
    return [
        *drawn,
        _node("(gradients)", f"{folded} operations", "gradients", "", list(map(_name, losses))),
        _node("(update)", kinds, "update", "", ["(gradients)", *weights]),
    ]


def _name(node: Node) -> str:
    return node.variable.names[0] if node.variable else node.op.name


def _shown(node: Node) -> Node:
    """A read of a variable is drawn as the variable."""
    is_read = node.weights and node.kind in ("Identity", "ReadVariableOp")
    return _shown(node.inputs[0].node) if is_read else node


def _node(name: str, op: str, role: str, shape: str, inputs: list[str]) -> dict[str, Any]:
    return {"name": name, "op": op, "role": role, "shape": shape, "inputs": inputs}


def _role(node: Node, losses: list[Node]) -> str:
    if node in losses:
        return "loss"
    if node.variable:
        return "variable"
    if re.search("Placeholder|GetNext|Dequeue", node.kind):
        return "input"
    return "constant" if node.kind == "Const" else "op"
