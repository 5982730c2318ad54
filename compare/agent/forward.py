"""Takes a forward pass apart, whether it is a graph or a list of eager operations."""

from __future__ import annotations

from typing import Any, Callable, Iterable, NamedTuple

import numpy as np

from .watched import plain

VARIABLE_OPS = {"Variable", "VariableV2", "VarHandleOp"}
_READS = {*VARIABLE_OPS, "ReadVariableOp", "ResourceGather"}
_SHAPE_OPS = {"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"}
_TAKES_INTEGER_DATA = {"ResourceGather", "GatherV2", "SparseSoftmaxCrossEntropyWithLogits"}
_ELEMENTWISE = {"Sub", "Add", "AddV2", "SquaredDifference", "Mul"}
_MEANS = {"Mean", "RealDiv", "DivNoNan"}
_LINEAR = {"Sum", "Mul", "Add", "AddV2", "AddN", "Neg", "Identity", "Cast", "Reshape"}
_KEPT_VALUES = 200_000


def ancestors(ops: Iterable[Any], fed: Iterable[Any] = ()) -> set[Any]:
    """The graph operations that run when these do."""
    fed_names = {tensor.name for tensor in fed}
    found, waiting = set(), list(ops)
    while waiting:
        op = waiting.pop()
        if op not in found:
            found.add(op)
            waiting += [tensor.op for tensor in op.inputs if tensor.name not in fed_names]
            waiting += op.control_inputs
    return found


def graph_producer(tensor: Any) -> tuple[str, list[Any]]:
    return tensor.op.type, list(tensor.op.inputs)


class Pass(NamedTuple):
    data: list[Any]  # what the weights are combined with
    meetings: list[Any]  # the results of doing so elementwise, which may have broadcast
    terms: list[Any]  # that the loss is the sum of
    facts: dict[str, Any]  # evidence that needs no values


def dissect(loss: Any, producer: Callable[[Any], tuple[str, list[Any]]]) -> Pass:
    """Finds where weights meet data on the way to the loss."""
    has_weights: dict[int, bool] = {}
    data: dict[int, Any] = {}
    meetings, alive = [], []
    waiting = [(loss, False)]
    while waiting:
        tensor, inputs_done = waiting.pop()
        kind, inputs = producer(tensor)
        if not inputs_done:
            if id(tensor) not in has_weights:
                has_weights[id(tensor)] = False
                alive.append(tensor)
                waiting.append((tensor, True))
                waiting += [(each, False) for each in reversed(inputs) if kind not in _SHAPE_OPS]
            continue
        if kind not in _READS and not any(has_weights.get(id(each)) for each in inputs):
            continue
        has_weights[id(tensor)] = kind not in _SHAPE_OPS
        met = [each for each in inputs if not has_weights.get(id(each)) and _is_data(each, kind)]
        if kind not in _SHAPE_OPS:
            data.update((id(each), each) for each in met)
        if met and kind in _ELEMENTWISE:
            meetings.append(tensor)
    floats = [
        t.dtype for t in alive if has_weights[id(t)] and getattr(t.dtype, "is_floating", False)
    ]
    facts = {
        "dtype": min(floats, key=lambda dtype: dtype.size).base_dtype.name if floats else None,
        # A gradient sums a loss that is not a scalar.
        "reduction": "sum" if loss.shape.ndims else _reduction(loss, producer),
    }
    return Pass(list(data.values()), meetings, _terms(loss, producer), facts)


def _terms(loss: Any, producer: Callable[[Any], tuple[str, list[Any]]]) -> list[Any]:
    terms, waiting = [], [loss]
    while waiting:
        term = waiting.pop()
        kind, inputs = producer(term)
        if kind == "Sum" and producer(inputs[0])[0] == "Pack":
            waiting += producer(inputs[0])[1]
        elif kind in ("Add", "AddV2", "AddN", "Identity", "Cast"):
            waiting += inputs
        elif inputs:
            terms.append(term)
    return terms


def _reduction(loss: Any, producer: Callable[[Any], tuple[str, list[Any]]]) -> str | None:
    """Whether the last steps to the loss take a "mean" or a "sum"."""
    kinds = []
    kind, inputs = producer(loss)
    while inputs and (kind in _MEANS or kind in _LINEAR):
        kinds.append(kind)
        kind, inputs = max(map(producer, inputs), key=lambda made: bool(made[1]))
    if _MEANS.intersection(kinds):
        return "mean"
    return "sum" if "Sum" in kinds or kind == "L2Loss" else None


def _is_data(value: Any, consumer: str) -> bool:
    dtype = getattr(value, "dtype", type(value))
    name = str(getattr(dtype, "name", getattr(dtype, "__name__", "")))
    return name.startswith("float") or (name.startswith("int") and consumer in _TAKES_INTEGER_DATA)


def data_clues(data: list[Any], meeting_shapes: list[Any]) -> dict[str, Any]:
    arrays = [np.asarray(each) for each in data]
    sizes = {array.size for array in arrays}
    shapes = [[int(size) for size in shape] for shape in meeting_shapes]
    tables = [s[0] for s in shapes if len(s) == 2 and s[0] == s[1] > 1 and s[0] in sizes]
    return {
        "data": [plain(array[: _rows_kept(array)] if array.ndim else array) for array in arrays],
        "broadcast": tables[0] if tables else None,
    }


def _rows_kept(array: np.ndarray) -> int:
    return max(1024, _KEPT_VALUES * len(array) // max(array.size, 1))
