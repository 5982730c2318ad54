"""Finds where each variable sits in a forward pass."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np
import tensorflow as tf

from ..trace.events import Place
from .flow import ADDITIONS, Edge, Node, constant, upstream
from .tracked import Tracked

_NONLINEAR = {
    *("Exp", "Log", "Sigmoid", "Tanh", "Relu", "Softplus", "Softmax", "LogSoftmax", "Square"),
    *("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits", "StopGradient"),
}
_FORGET_GATE = 2  # of the four that a TF1 LSTM cell splits its product into
_BATCH_NORM_OFFSET = 2  # its position among the fused kernel's inputs


def places(nodes: list[Node]) -> dict[Tracked, Place]:
    """`nodes` come after their operands."""
    consumers: dict[Edge, list[Node]] = defaultdict(list)
    reaches: dict[Node, set[str]] = defaultdict(set)
    for node in reversed(nodes):
        for edge in node.operands:
            consumers[edge].append(node)
            reaches[edge.node] |= reaches[node] | ({node.kind} & _NONLINEAR)

    found: dict[Tracked, Place] = {}
    paths: dict[Node, tuple[int, str | None]] = {}  # the depth, and the last variable passed
    backwards: dict[Node, bool] = {}
    for node in nodes:
        before = [paths.get(edge.node, (0, None)) for edge in node.operands]
        depth, after = paths[node] = max(before, key=lambda path: path[0], default=(0, None))
        is_reversed = any(backwards.get(edge.node) for edge in node.operands)
        backwards[node] = is_reversed != node.kind.startswith("Reverse")
        if node.variable:
            found.setdefault(node.variable, Place(0, len(found), reaches=sorted(reaches[node])))
        for position, edge in enumerate(node.operands if node.is_layer else ()):
            for variable in edge.node.weights:
                first = found.get(variable, Place(0, len(found)))
                paths[node] = depth + 1, variable.id
                added = node.kind in ADDITIONS or (
                    "BatchNorm" in node.kind and position == _BATCH_NORM_OFFSET
                )
                if first.depth:
                    added &= first.added
                    found[variable] = replace(first, depth=max(first.depth, depth + 1), added=added)
                    continue
                found[variable] = replace(
                    first,
                    depth=depth + 1,
                    added=added,
                    transposed=_is_transposed(node, position),
                    after=after,
                    reversed=is_reversed,
                    forget_bias=_forget_bias(node, consumers),
                )
    return found


def _is_transposed(layer: Node, position: int) -> bool | None:
    if layer.kind == "SparseTensorDenseMatMul":
        return bool(layer.attribute("adjoint_b"))
    if "MatMul" not in layer.kind:
        return None if layer.kind in ("Einsum", "Function", "Mul") else False
    made_by = upstream([layer.operands[position].node])
    orders = [node.inputs[1].tensor for node in made_by if node.kind == "Transpose"]
    turns = sum(not np.array_equal(tf.get_static_value(order), [0, 1]) for order in orders)
    names = [("transpose_a", "adj_x"), ("transpose_b", "adj_y")][position]
    return bool((turns + (position == 0) + any(layer.attribute(name) for name in names)) % 2)


def _forget_bias(layer: Node, consumers: dict[Edge, list[Node]]) -> float | None:
    for split in consumers[Edge(layer)]:
        for addition in consumers[Edge(split, _FORGET_GATE)] if split.kind == "Split" else ():
            if addition.kind in ADDITIONS:
                return constant(addition.inputs[-1])
    return layer.attribute("forget_bias")
