"""Describes a watched script's values as plain data. It runs on Python 3.7 too."""

from __future__ import annotations

import collections.abc
import inspect
import itertools
import threading
from typing import Any, Callable, Iterable

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
_MOST_ITEMS = 300  # of a list of tensors
_LONGEST_LITERAL = 8  # items: enough for a shape
_DEEPEST = 4
_KINDS = [
    ("session", (v1.Session.__mro__[1], tf.Graph, v1.train.MonitoredSession, v1.VariableScope)),
    ("session", (v1.ConfigProto, v1.GPUOptions, v1.RunOptions, v1.RunMetadata, v1.GraphDef)),
    ("session", (v1.train.Coordinator,)),
    ("optimizer", (v1.train.Optimizer,)),
    ("saver", (v1.train.Saver,)),
    ("writer", (v1.summary.FileWriter,)),
    ("iterator", (v1.data.Iterator,)),
    ("reader", (v1.ReaderBase,)),
    ("dataset", (tf.compat.v2.data.Dataset,)),
    ("average", (v1.train.ExponentialMovingAverage,)),
]
_PLAIN = (int, float, str, bytes, np.ndarray, np.generic, threading.Thread, type(None))


def is_variable(value: Any) -> bool:
    return isinstance(value, tf.Variable)


def ancestors(elements: Iterable[Any]) -> set[Any]:
    """The operations that running these tensors or operations would run."""
    found: set[Any] = set()
    waiting = [getattr(each, "op", each) for each in elements]
    while waiting:
        op = waiting.pop()
        if op not in found:
            found.add(op)
            waiting += [tensor.op for tensor in op.inputs] + op.control_inputs
    return found


class Values:
    def __init__(self) -> None:
        self.fetched: set[Any] = set()  # operations that some run needed, initializers apart
        self.fed: set[int] = set()
        self._objects: dict[int, tuple[int, Any]] = {}  # kept alive, so that ids stay apart
        self._variables: dict[int, Any] = {}
        self._cells: list[tuple[dict[str, Any], Any]] = []
        self._unsettled: list[tuple[dict[str, Any], Any]] = []

    def id(self, value: Any) -> int:
        return self._objects.setdefault(id(value), (len(self._objects), value))[0]

    def register(self, variable: Any) -> bool:
        """Whether the variable is new."""
        new = id(variable) not in self._variables
        self._variables[id(variable)] = variable
        return new

    @property
    def count(self) -> int:
        return len(self._variables)

    def variables(self) -> list[dict[str, Any]]:
        return [{**self.describe(v), "graph": self.id(v.graph)} for v in self._variables.values()]

    def variable_or(self, value: Any) -> Any:
        """The variable, for the tensor that the graph gives under a variable's name."""
        if not getattr(getattr(value, "op", None), "type", "").startswith(
            ("Variable", "VarHandle")
        ):
            return value
        return next((each for each in self._variables.values() if each.op is value.op), value)

    def read_by(self, operations: set[Any]) -> set[int]:
        return {self.id(each) for each in self._variables.values() if each.op in operations}

    def _initializers(self) -> dict[Any, int]:
        return {variable.initializer: self.id(variable) for variable in self._variables.values()}

    def initializes(self, op: Any) -> list[int] | None:
        """The variables that an operation initializes, or None if it does anything else."""
        if not isinstance(op, tf.Operation):
            return None
        initializers = self._initializers()

        def found(op: Any) -> list[int | None]:
            if op.type == "NoOp" and (op.control_inputs or "init" in op.name):
                return [variable for each in op.control_inputs for variable in found(each)]
            return [initializers.get(op)]

        every = found(op)
        return None if None in every else [each for each in every if each is not None]

    def describe(self, value: Any, depth: int = 0) -> dict[str, Any]:
        if isinstance(value, _PLAIN):
            return _plain(value)
        if isinstance(value, (tf.Tensor, tf.IndexedSlices, tf.SparseTensor)) or is_variable(value):
            return self._tensor(self.variable_or(value))
        if isinstance(value, tf.Operation):
            return {
                "kind": "op" if self.initializes(value) is None else "init",
                "id": self.id(value),
            }
        if isinstance(value, (list, tuple, dict, collections.deque, collections.abc.ValuesView)):
            return self._container(value, depth)
        for kind, types in _KINDS:
            if isinstance(value, types):
                shown = {"literal": repr(str(value))} if kind == "dataset" else {}
                return {"kind": kind, "id": self.id(value), "variables_before": self.count, **shown}
        classes = [each.__name__ for each in type(value).__mro__]
        if "RNNCell" in classes:
            kind = "tensor" if _holds_tensor(value) else "cell"
            sample = {"kind": kind, "id": self.id(value), "state": _state(value.state_size)}
            self._cells.append((sample, value))
            return sample
        if "Layer" in classes and hasattr(value, "variables"):
            sample = {"kind": "cell", "id": self.id(value)}
            if hasattr(value, "state_size"):  # one of Keras's own cells
                sample["state"] = "one" if isinstance(value.state_size, int) else "keras"
            self._cells.append((sample, value))
            return sample
        if "Distribution" in classes:
            return {"kind": "tensor", "id": self.id(value)}
        if type(value).__module__ == "__main__":
            return {"kind": "instance", "class": classes[0]}
        return _plain(value)

    def settle(self) -> None:
        """Tells constants from tensors that need a run, now that every feed and fetch is known."""
        starts = ancestors(self._initializers()) - self.fetched
        fed = {getattr(value, "op", None) for n, value in self._objects.values() if n in self.fed}
        graphs = {op.graph for _, op in self._unsettled}
        live = _downstream(graphs, lambda op: op in fed or _is_source(op))
        learned = _downstream(graphs, lambda op: op.type.startswith("Var"))
        for sample, op in self._unsettled:
            sample["learned"] = op in learned
            if op.type == "Placeholder":
                sample["kind"] = "placeholder"
            elif (op not in live and not op.control_inputs) or op in starts:
                sample["kind"] = "constant"
        for sample, cell in self._cells:
            sample["variables"] = (
                [self.id(v) for v in cell.variables] if cell.built or "state" in sample else []
            )

    def _tensor(self, value: Any) -> dict[str, Any]:
        shape = getattr(value, "shape", tf.TensorShape(None))
        sample = {
            "kind": "tensor",
            "id": self.id(value),
            "dtype": value.dtype.base_dtype.name,
            "shape": None if shape.ndims is None else shape.as_list(),
        }
        if hasattr(value, "numpy") and not hasattr(value, "op"):  # the script enabled eager mode
            return {**sample, "kind": "constant"}
        sample["name"] = value.op.name
        if is_variable(value):
            return {**sample, "kind": "variable", "trainable": bool(value.trainable)}
        sample["sparse"] = isinstance(value, tf.SparseTensor)
        sample["summary"] = value.op.type.endswith("Summary")
        self._unsettled.append((sample, value.op))
        return sample

    def _container(self, value: Any, depth: int) -> dict[str, Any]:
        is_dict = isinstance(value, dict)
        keys = list(itertools.islice(value, _MOST_ITEMS)) if is_dict else []
        if any(isinstance(each, tf.Tensor) or is_variable(each) for each in tf.nest.flatten(keys)):
            return {"kind": "feed"}
        items = list(itertools.islice(value.values() if is_dict else value, _MOST_ITEMS))
        if depth >= _DEEPEST or (len(items) > _LONGEST_LITERAL and _is_data(items)):
            return _plain(value)
        described = [self.describe(item, depth + 1) for item in items]
        fields = getattr(value, "_fields", None)
        if all(each["kind"] == "plain" for each in described):
            return {**_plain(value), "fields": fields}
        return {
            "kind": "nest",
            "items": described,
            "keys": list(map(repr, keys)),
            "type": type(value).__name__,
            "fields": fields,
        }


def _is_data(value: Any) -> bool:
    """Judges a long list by its ends, since data can be large."""
    if isinstance(value, (list, tuple)):
        return not value or (_is_data(value[0]) and _is_data(value[-1]))
    return isinstance(value, _PLAIN)


def _downstream(graphs: set[Any], is_start: Callable[[Any], bool]) -> set[Any]:
    found: set[Any] = set()
    waiting = [op for graph in graphs for op in graph.get_operations() if is_start(op)]
    while waiting:
        op = waiting.pop()
        if op not in found:
            found.add(op)
            waiting += [user for tensor in op.outputs for user in tensor.consumers()]
    return found


def _is_source(op: Any) -> bool:
    """Whether an operation can give another value in each run."""
    stateful = op.op_def.is_stateful and not op.type.endswith("Dataset")
    return bool(stateful or op.type.startswith("Placeholder") or op.type.endswith("Summary"))


def _holds_tensor(cell: Any) -> bool:
    """Whether a wrapper of cells has a setting that is fed, such as a share to keep."""
    held = [getattr(cell, "wrapped_cell", None), *getattr(cell, "_cells", [])]
    settings = [value for name, value in vars(cell).items() if name.endswith("keep_prob")]
    fed = any(isinstance(value, tf.Tensor) for value in settings)
    return fed or any(_holds_tensor(each) for each in held if each is not None)


def _state(size: Any) -> Any:
    """A cell's state: "pair" for an LSTM's, "one" for a tensor, and a list for a stack."""
    if hasattr(size, "h"):
        return "pair"
    return [_state(each) for each in size] if isinstance(size, tuple) else "one"


def _plain(value: Any) -> dict[str, Any]:
    first = value
    while isinstance(first, (list, tuple)) and first:
        first = first[0]
    return {
        "kind": "plain",
        "type": type(value).__name__,
        "literal": _literal(value),
        "objects": isinstance(value, np.ndarray) and value.dtype == object,
        "module": inspect.ismodule(value),
        "floats": isinstance(first, float) or "float" in str(getattr(first, "dtype", "")),
    }


def _literal(value: Any) -> str | None:
    if isinstance(value, tf.TensorShape):
        return f"tf.TensorShape({None if value.ndims is None else value.as_list()})"
    if isinstance(value, tf.DType):
        return f"tf.{value.base_dtype.name}"
    if isinstance(value, v1.Dimension):
        return repr(value.value)
    if isinstance(value, np.generic):
        return repr(value.item())
    if type(value) in (list, tuple) and len(value) <= _LONGEST_LITERAL:
        parts = [_literal(each) for each in value]
        return None if None in parts else f"[{', '.join(map(str, parts))}]"
    short = isinstance(value, str) and len(value) < 200
    return repr(value) if short or isinstance(value, (int, float, type(None))) else None
