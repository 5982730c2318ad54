"""Takes a forward pass apart, for the updates that a job looks into."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Mapping, NamedTuple

import numpy as np

from ..trace.arrays import Fingerprint, plain
from ..trace.events import Operation
from .flow import Edge, Node, constant, dtype_name, is_float, upstream
from .tracked import Tracked

_ELEMENTWISE = {"Sub", "Add", "AddV2", "SquaredDifference", "Mul"}
_MEANS = {"Mean", "RealDiv", "DivNoNan"}
_LINEAR = {"Sum", "Mul", "Add", "AddV2", "AddN", "Neg", "Identity", "Cast", "Reshape"}
_PRECISIONS = ["bfloat16", "float16", "float32", "float64"]
_DULL_ATTRIBUTES = (
    "T",
    "_",
    "dtype",
    "grad_",
    "use_cudnn",
    "explicit_",
    "token",
    "value",
    "N",
    "keep_dims",
)
_KEPT_VALUES = 200_000  # of each array of data
_KEPT_ROWS = 1024  # however wide they are
_MOST_OPERATIONS = 5000


class Slices(NamedTuple):
    """A gradient that has only some rows."""

    values: Edge
    indices: Edge


class Gradient(NamedTuple):
    losses: list[Edge]
    of: dict[Tracked, Edge | Slices]


class Dissection:
    """What to fetch of a forward pass, and the evidence to be made of it."""

    def __init__(
        self, loss: Edge, is_loss: bool, operations: bool, can_fetch: Callable[[Edge], bool]
    ) -> None:
        """Where the gradient is worked out by hand, `loss` is the step."""
        nodes = upstream([loss.node])
        meetings = [(n, e) for n in nodes if n.is_active for e in _data(n) if can_fetch(e)]
        self._data = list(dict.fromkeys(edge for _, edge in meetings))
        self._tables = [
            [Edge(node), *node.operands]
            for node in dict.fromkeys(node for node, _ in meetings)
            if node.kind in _ELEMENTWISE and not any(edge.node.weights for edge in node.operands)
            if all(map(can_fetch, [Edge(node), *node.operands]))
        ]
        self._sums = list(filter(can_fetch, [loss, *_terms(loss)])) if is_loss else []
        taken = dict.fromkeys([*(edge for node in nodes for edge in node.operands), loss])
        self._nodes = nodes[:_MOST_OPERATIONS] if operations else []
        chosen = set(self._nodes)
        self._results = [e for e in taken if e.node in chosen and _is_shown(e) and can_fetch(e)]
        self._facts = {"dtype": precision(nodes), "reduction": _reduction(loss)} if is_loss else {}
        tables = [edge for table in self._tables for edge in table]
        self.edges = [*self._data, *tables, *self._sums, *self._results]

    def evidence(self, values: Mapping[Edge, Any]) -> dict[str, Any]:
        data = [np.asarray(values[edge]) for edge in self._data]
        sizes = [[np.size(values[edge]) for edge in table] for table in self._tables]
        tables = [n for whole, n, m in sizes if n == m > 1 and whole == n * n]
        sums = [float(np.sum(plain(values[edge]))) for edge in self._sums]
        return {
            "data": [plain(array[: _rows_kept(array)] if array.ndim else array) for array in data],
            "broadcast": int(tables[0]) if tables else None,
            "operations": self._operations(values),
            **({"loss": sums[0], "terms": sums[1:]} if sums else {}),
            **self._facts,
        }

    def _operations(self, values: Mapping[Edge, Any]) -> list[Operation]:
        slots: dict[Node, list[Edge]] = {}
        for edge in self._results:
            slots.setdefault(edge.node, []).append(edge)
        operations: list[Operation] = []
        made: dict[Edge, list[int]] = {}  # what stands for a result: itself, or else its inputs
        for node in self._nodes:
            inputs = list(dict.fromkeys(i for e in node.operands for i in made.get(e, ())))
            edges = slots.get(node, [Edge(node)] if node.is_layer or node.variable else [])
            made.update((Edge(node, slot), inputs) for slot in range(len(node.outputs)))
            for edge in edges:
                made[edge] = [len(operations)]
                result = Fingerprint.of(values[edge]) if node in slots else None
                location, layer, layer_settings = node.caller or (None, None, {})
                name = node.variable.names[0] if node.variable else None
                about = location, layer, _settings(node), layer_settings, name
                operations.append(Operation(node.kind, _role(node), inputs, result, *about))
        return operations if any(n.is_active for n in self._nodes) else _pointwise(operations)


def _pointwise(operations: list[Operation]) -> list[Operation]:
    """Where no array meets the weights, the single numbers that do are the data."""
    found: list[Operation] = []
    for each in operations:
        roles = {found[index].role for index in each.inputs}
        is_active = "activation" in roles or {"weights", "data"} <= roles
        found.append(replace(each, role="activation") if is_active else each)
    return found


def _data(node: Node) -> list[Edge]:
    """Here a single number counts too: a program may train on one point at a time."""
    scalars = [
        edge
        for edge in node.operands
        if is_float(edge.tensor) and not (edge.node.weights or edge.node.is_active)
    ]
    edges = dict.fromkeys([*node.data(), *scalars])
    return [
        edge
        for edge in edges
        if not (edge.node.is_noise or dtype_name(edge.tensor) == "variant")
        and not any(each.variable for each in upstream([edge.node]))
    ]


def _is_shown(edge: Edge) -> bool:
    """Variables are known to be equal, and constants are settings of what takes them."""
    node = edge.node
    is_read = node.variable or (node.weights and node.kind in ("ReadVariableOp", "Identity"))
    is_constant = (
        not node.is_active and node.kind in ("Const", "Input") and constant(edge) is not None
    )
    return is_float(edge.tensor) and not is_read and not is_constant


def _role(node: Node) -> str:
    roles = {"activation": node.is_active, "weights": node.weights, "noise": node.is_noise}
    return next((role for role, applies in roles.items() if applies), "data")


def _settings(node: Node) -> dict[str, Any]:
    names = node.op if isinstance(node.op, dict) else node.op.node_def.attr if node.op else ()
    settings = {}
    for name in [name for name in names if not name.startswith(_DULL_ATTRIBUTES)]:
        value = node.attribute(name)
        value = value.decode(errors="replace") if isinstance(value, bytes) else value
        parts = value if isinstance(value, (list, tuple)) else [value]
        if all(isinstance(part, (bool, int, float, str)) for part in parts):
            settings[name] = value
    scalars = [None if e.node.is_active else constant(e) for e in node.operands]
    if any(scalar is not None for scalar in scalars):
        settings["constants"] = [scalar for scalar in scalars if scalar is not None]
    return settings


def precision(nodes: list[Node]) -> str | None:
    """The shortest float that the weights pass through."""
    names = {
        dtype_name(edge.tensor)
        for node in nodes
        for edge in node.operands
        if edge.node.weights or edge.node.is_active
        if not _is_bookkeeping(edge.node, node)
    }
    return next((name for name in _PRECISIONS if name in names), None)


def _is_bookkeeping(*nodes: Node) -> bool:
    """A TF1 loop passes a float32 around whatever its data are, and a mask may be of any float."""
    loop = ("TensorArray", "Exit", "Enter", "Merge", "Switch", "NextIteration")
    is_mask = nodes[0].kind == "Cast" and not is_float(nodes[0].inputs[0].tensor)
    return is_mask or any(node.kind.startswith(loop) for node in nodes)


def dense(gradient: Edge | Slices, values: Mapping[Edge, Any], variable: Tracked) -> np.ndarray:
    if isinstance(gradient, Edge):
        return plain(values[gradient])
    rows = plain(values[gradient.values])
    whole = np.zeros(variable.shape, rows.dtype)
    np.add.at(whole, np.asarray(values[gradient.indices]), rows)
    return whole


def edges_of(gradients: Mapping[Tracked, Edge | Slices]) -> list[Edge]:
    return [e for g in gradients.values() for e in ([g] if isinstance(g, Edge) else list(g))]


def _terms(loss: Edge) -> list[Edge]:
    terms, waiting = [], [loss]
    while waiting:
        term = waiting.pop()
        kind, inputs = term.node.kind, term.node.operands
        if kind == "Sum" and inputs[0].node.kind == "Pack":
            waiting += inputs[0].node.operands
        elif kind in ("Add", "AddV2", "AddN", "Identity", "Cast"):
            waiting += inputs
        elif inputs:
            terms.append(term)
    return terms


def _reduction(loss: Edge) -> str | None:
    """Whether the last steps to the loss take a "mean" or a "sum"."""
    if loss.tensor.shape.ndims:
        return "sum"  # as a gradient does of a loss that is not a scalar
    kinds, node = [], loss.node
    while node.operands and (node.kind in _MEANS or node.kind in _LINEAR):
        kinds.append(node.kind)
        node = max((e.node for e in node.operands), key=lambda n: (n.is_active, bool(n.operands)))
    if _MEANS.intersection(kinds):
        return "mean"
    return "sum" if "Sum" in kinds or node.kind == "L2Loss" else None


def _rows_kept(array: np.ndarray) -> int:
    return max(_KEPT_ROWS, _KEPT_VALUES * len(array) // max(array.size, 1))
