"""A computation as nodes, whether it is a TF1 graph, a tf.function or a series of eager operations.

Each node knows what it is made of: variables alone, data that has met variables, or random noise.
"""

from __future__ import annotations

import re
from typing import Any, Callable, Iterable, NamedTuple, Sequence

import tensorflow as tf

from .frames import Caller
from .tracked import Tracked

VARIABLE, DRAW, INPUT = "Variable", "Draw", "Input"
WRITE = re.compile(
    r"(Resource)?(Sparse)?Apply|Assign|Resource(Scatter)|Scatter(?!Nd$)|.*SliceAssign"
)
ADDITIONS = {"Add", "AddV2", "AddN", "BiasAdd", "Sub"}
_OF_SHAPE_ONLY = {"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike", "VariableShape"}
_OF_SHAPE_ONLY |= {"VarIsInitializedOp", "IsVariableInitialized", DRAW}
_REDUCTIONS = {"Sum", "Mean", "L2Loss", "Max", "Min"}
_TAKES_INTEGER_DATA = {"ResourceGather", "GatherV2", "SparseSoftmaxCrossEntropyWithLogits"}


class Edge(NamedTuple):
    node: Node
    slot: int = 0

    @property
    def tensor(self) -> Any:
        return self.node.outputs[self.slot]


class Node:
    def __init__(
        self,
        kind: str,
        inputs: Sequence[Edge],
        outputs: Sequence[Any],
        op: Any = None,
        variable: Tracked | None = None,
    ) -> None:
        """`op` is the graph's operation, or the attributes of an eager one."""
        self.kind, self.inputs, self.outputs, self.op = kind, inputs, outputs, op
        self.operands = () if kind in _OF_SHAPE_ONLY else inputs  # those whose values count
        self.variable = variable  # that it is, or for a write, that it writes
        self.is_write = variable is not None and kind != VARIABLE
        self.caller: Caller | None = None
        self.family: str | None = None  # of a draw
        self.is_gradient = False
        self.weights: tuple[Tracked, ...] = ()  # if it is made of variables alone
        self.is_active = False  # data have met variables on the way to it
        self.is_layer = False  # they meet here
        self.is_noise = kind == DRAW  # made of draws alone
        if variable:
            self.weights = () if variable.auxiliary else (variable,)
        elif self.operands:
            self._inherit()

    def _inherit(self) -> None:
        nodes = [edge.node for edge in self.operands]
        weights = tuple(variable for node in nodes for variable in node.weights)
        self.is_gradient = any(node.is_gradient for node in nodes)
        self.is_active = any(node.is_active for node in nodes)
        if weights or any(node.is_noise for node in nodes):
            data = self.data()
            self.is_layer = bool(weights and (self.is_active or data)) and not self.is_gradient
            self.is_active |= self.is_layer
            self.is_noise = not (weights or self.is_active) and all(e.node.is_noise for e in data)
        # A penalty is made of variables too, but adding it to a loss is not a layer.
        if not (self.is_active or self.is_gradient or self.kind in _REDUCTIONS):
            self.weights = tuple(dict.fromkeys(weights))

    def data(self) -> list[Edge]:
        """The operands that owe nothing to variables, and are more than a constant factor."""
        return [
            edge
            for edge in self.operands
            if not (edge.node.weights or edge.node.is_active) and self._is_data(edge)
        ]

    def _is_data(self, edge: Edge) -> bool:
        name = dtype_name(edge.tensor)
        if name.startswith("int"):
            return self.kind in _TAKES_INTEGER_DATA and edge in self.operands[:2]
        is_float = "float" in name or name == "variant"
        return is_float and rank(edge.tensor) != 0

    def attribute(self, name: str) -> Any:
        if isinstance(self.op, dict):
            return self.op.get(name)
        return (
            self.op.get_attr(name)
            if self.op is not None and name in self.op.node_def.attr
            else None
        )


def dtype_name(value: Any) -> str:
    """Of a tensor, or of whatever an eager operation was given in place of one."""
    if isinstance(value, (list, tuple)):
        return dtype_name(value[0]) if value else ""
    dtype = getattr(value, "dtype", type(value))
    dtype = getattr(dtype, "base_dtype", dtype)
    return str(getattr(dtype, "name", getattr(dtype, "__name__", dtype)))


def rank(value: Any) -> int | None:
    if isinstance(value, (list, tuple)):
        return 1 + (rank(value[0]) or 0) if value else 1
    shape = getattr(value, "shape", ())
    return shape.ndims if isinstance(shape, tf.TensorShape) else len(shape)


def is_float(value: Any) -> bool:
    return "float" in dtype_name(value)


def upstream(
    roots: Iterable[Node], enters: Callable[[Node], bool] = lambda node: True
) -> list[Node]:
    """The nodes whose values the roots depend on, each after those that it takes."""
    found: dict[Node, None] = {}
    seen: set[Node] = set()
    waiting = [(root, False) for root in reversed(list(roots))]
    while waiting:
        node, inputs_done = waiting.pop()
        if inputs_done:
            found[node] = None
        elif node not in seen:
            seen.add(node)
            waiting.append((node, True))
            if enters(node) and not node.is_write:
                waiting += [(edge.node, False) for edge in reversed(node.operands)]
    return list(found)


def variables_in(nodes: Iterable[Node]) -> list[Tracked]:
    return list(dict.fromkeys(node.variable for node in nodes if node.variable))


def constant(edge: Edge) -> float | None:
    """Its value, if that is one number which is known without running anything."""
    node = edge.node
    if node.is_noise or node.weights:
        return None
    if node.kind in ("Enter", "Identity", "Cast", "Fill"):
        return constant(node.inputs[-1])
    value = edge.tensor
    if node.op is not None and not isinstance(node.op, dict):
        value = tf.get_static_value(value) if node.kind == "Const" else None
    is_number = value is not None and dtype_name(value).startswith(("float", "bfloat", "int"))
    return float(value) if is_number and not node.variable and rank(value) == 0 else None
