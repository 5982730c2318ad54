"""The graph that a legacy program built, folded until it can be taken in."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from typing import Any

from . import frames
from .flow import Node, is_float, rank, variables_in

_MOST_BOXES = 40  # of each role: about three screens
_MOST_KINDS = 3  # named in a box. More are counted.
_PASSES_ON = ("Identity", "ReadVariableOp", "Const")


def picture(
    nodes: list[Node], forward: list[Node], losses: list[Node]
) -> list[dict[str, Any]] | None:
    """A box for each layer or name scope of the forward pass, the gradients and the update."""
    if not forward:
        return None
    known = frames.python_names()
    for variable in variables_in(forward):
        variable.call_it(known.get(variable.python_id))
    boxes = _boxes(_worth_drawing(forward, losses))
    names = {node: _name(box) for box in boxes for node in box}
    for node in names:  # `x` says more than `Placeholder_1`
        own = known.get(id(node.outputs[0])) if names[node].startswith("Placeholder") else None
        if own and own not in names.values() and [node] in boxes:
            names[node] = own
    drawn = []
    for box in boxes:
        taken = (names.get(_shown(edge.node)) for node in box for edge in node.operands)
        inputs = [name for name in dict.fromkeys(taken) if name and name != names[box[0]]]
        role = "loss" if set(box) & set(losses) else _role(box[-1])
        drawn.append(_node(names[box[0]], _kinds(box), role, _shapes(box), inputs))
    writes = [node for node in nodes if node.is_write and node.weights]
    written = {node.variable for node in writes}
    folded = len(set(nodes) - set(forward)) - len(writes)
    kinds = ", ".join(sorted({node.kind for node in writes}))
    sources = [names[node] for node in losses if node in names]
    by_hand = [names.get(node.operands[-1].node) for node in writes]
    steps = ["(gradients)"] if losses else list(dict.fromkeys(filter(None, by_hand)))
    weights = dict.fromkeys(name for node, name in names.items() if node.variable in written)
    return [
        *drawn,
        *[_node("(gradients)", f"{folded} operations", "gradients", "", sources)] * bool(losses),
        _node("(update)", kinds, "update", "", [*steps, *weights]),
    ]


def _worth_drawing(forward: list[Node], losses: list[Node]) -> list[Node]:
    """Leaves out rates, axes, shapes and whatever is computed from those alone."""
    kept: dict[Node, None] = {}
    for node in forward:
        is_data = node.kind == "Const" and is_float(node.outputs[0]) and rank(node.outputs[0])
        is_source = is_data or node.is_noise or _role(node) in ("input", "variable")
        follows = any(_shown(edge.node) in kept for edge in node.operands)
        if _shown(node) is node and (is_source or follows or node in losses):
            kept[node] = None
    return list(kept)


def _boxes(nodes: list[Node]) -> list[list[Node]]:
    """Each box comes after those that it takes."""
    layers: dict[str, set[str]] = defaultdict(set)  # by scope: those of the variables used in it
    for node in nodes:
        for edge in node.operands:
            for variable in edge.node.weights:
                for scope in _scopes(node.op.name):
                    layers[scope].add(variable.names[0].rpartition("/")[0])
    loops = {s for n in nodes if n.kind.endswith("Enter") for s in _scopes(n.op.name)[-3:-1]}
    # A scope around several layers is opened, and so is one around the whole model.
    opened = {scope for scope, inside in layers.items() if len(inside) > 1} - loops
    opened |= {s for n in nodes if _role(n) == "input" for s in _scopes(n.op.name) if s in layers}
    groups: dict[tuple[str, str], list[Node]] = {}
    for node in nodes:
        role, name = _role(node), node.op.name
        scope = next((each for each in _scopes(name) if each not in opened), name)
        if role in ("variable", "input"):
            scope = role == "variable" and name.rpartition("/")[0] or name
        key = "op" if role == "constant" else role, scope
        groups[key] = [*groups.pop(key, ()), node]  # so a box stands where its last node does
    boxes = []
    for role in ("input", "variable", "op"):
        alike = [box for (kind, _), box in groups.items() if kind == role]
        size = math.ceil(len(alike) / _MOST_BOXES) or 1
        runs = (alike[first : first + size] for first in range(0, len(alike), size))
        boxes += [[node for box in run for node in box] for run in runs]
    return boxes


def _scopes(name: str) -> list[str]:
    """Outermost first."""
    return [name[: slash.start()] for slash in re.finditer("/", name)]


def _name(box: list[Node]) -> str:
    first, last = (n.variable.names[0] if n.variable else n.op.name for n in (box[0], box[-1]))
    shared = [s for s in _scopes(last) if all(f"{n.op.name}/".startswith(f"{s}/") for n in box)]
    if len(box) == 1:
        return last
    if box[0].variable and shared:
        parts = [node.op.name.rpartition("/")[2] for node in box]
        return f"{shared[-1]}/{', '.join(parts) if len(parts) == 2 else parts[0] + ', ...'}"
    is_scope = all(node.op.name.startswith(f"{last}/") for node in box[:-1])
    return last if is_scope else shared[-1] if shared else f"{first} to {last}"


def _kinds(box: list[Node]) -> str:
    if box[0].variable:
        return box[0].op.type if len(box) == 1 else ""
    kinds = [node.kind for node in box if node.kind not in _PASSES_ON] or [box[-1].kind]
    return " ".join(kinds) if len(kinds) <= _MOST_KINDS else f"{len(box)} operations"


def _shapes(box: list[Node]) -> str:
    if box[0].variable:
        return " ".join(str(node.variable.shape) for node in box if node.variable)
    shape = box[-1].outputs[0].shape
    return "" if shape.ndims is None else str(shape.as_list()).replace("None", "?")


def _shown(node: Node) -> Node:
    """A read of a variable is drawn as the variable."""
    is_read = node.weights and node.kind in ("Identity", "ReadVariableOp")
    return _shown(node.inputs[0].node) if is_read else node


def _node(name: str, op: str, role: str, shape: str, inputs: list[str]) -> dict[str, Any]:
    return {"name": name, "op": op, "role": role, "shape": shape, "inputs": inputs}


def _role(node: Node) -> str:
    if node.variable:
        return "variable"
    if re.search("Placeholder|GetNext|Dequeue", node.kind):
        return "input"
    return "constant" if node.kind == "Const" else "op"
