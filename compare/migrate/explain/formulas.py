"""Writes a tensor as the formula that made it, in the library calls and names of the script."""

from __future__ import annotations

import re
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from ...agent.graphs import VARIABLE_OPS, variable_op
from .calls import Call, call_of, settings
from .facts import shape_text
from .runs import Runs

# Each operator with its precedence.
_INFIX = {"Add": ("+", 1), "AddV2": ("+", 1), "Sub": ("-", 1), "Mul": ("*", 2)}
_INFIX.update({"RealDiv": ("/", 2), "Div": ("/", 2), "Pow": ("**", 4)})
_ARITHMETIC = re.compile(
    r"(add(_v2)?|sub(tract)?|mul(tiply)?|(true|real_)?div(ide)?|pow|neg(ative)?)$"
)
_SOURCES = ("Placeholder", "IteratorGetNext", "QueueDequeue")
_DEEPEST = 7  # calls within calls
_MOST_ITEMS = 4  # of a list


class Formulas:
    def __init__(self, runs: Runs, variables: dict[Any, Any]) -> None:
        """`variables` are by their operation."""
        self._names, self._arrays, self._variables = runs.names, runs.arrays, variables

    def own_name(self, value: Any) -> str | None:
        return self._names.get(id(value))

    def name(self, tensor: Any) -> str:
        return self.own_name(tensor) or tensor.op.name

    def constant(self, tensor: Any) -> str | None:
        """An array that is used in a graph is copied into it, so it is known by its values."""
        value = np.asarray(tf.get_static_value(tensor))
        same = (
            name
            for name, array in self._arrays.items()
            if array.size == value.size
            and (array.astype(value.dtype).ravel() == value.ravel()).all()
        )
        return self.own_name(tensor) or next(same, None)

    def variable(self, op: Any) -> str:
        """TensorFlow's name, unless that is only a default."""
        is_default = re.fullmatch(r"Variable[_\d]*", op.name)
        return (is_default and self.own_name(self._variables.get(op))) or op.name

    def of(self, tensor: Any, cut: Callable[[Any], str | None] = lambda tensor: None) -> str:
        """`cut` gives the name of a tensor that is not to be spelled out."""
        return _Writer(self, lambda each: None if each is tensor else cut(each)).value(tensor, 0)

    def of_call(self, call: Call, tensors: bool = True) -> str:
        return _Writer(self, self.own_name).call(call, 0, tensors)

    def of_value(self, value: Any) -> str:
        return _Writer(self, self.own_name).value(value, 0)


class _Writer:
    def __init__(self, formulas: Formulas, cut: Callable[[Any], str | None]) -> None:
        self._formulas, self._cut = formulas, cut

    def value(self, value: Any, depth: int, precedence: int = 0) -> str:
        if is_tensor(value):
            return self._tensor(value, depth, precedence)
        if isinstance(value, np.ndarray) and value.size > _MOST_ITEMS:
            return self._formulas.own_name(value) or f"array{shape_text(value.shape)}"
        if isinstance(value, (np.ndarray, np.generic)):
            value = value.tolist()
        if isinstance(value, (list, tuple)):
            items = [self.value(each, depth + 1) for each in value[:_MOST_ITEMS]]
            if len(value) > 1 and len(set(items)) == 1 and is_tensor(value[0]):
                return items[0]  # the results of one call
            return f"[{', '.join(items + ['...'] * (len(value) > _MOST_ITEMS))}]"
        if isinstance(value, float):
            return f"{value:.6g}"
        if value is None or isinstance(value, (bool, int, str)):
            return str(value)
        if hasattr(value, "state_size"):  # a recurrent cell
            held = [part for each in vars(value).values() for part in tf.nest.flatten(each)]
            inner = {id(each): each for each in held if hasattr(each, "state_size")}
            told = {"cells": list(inner.values())} if inner else settings(value)
            return f"{type(value).__name__}({self._arguments(told, depth)})"
        return getattr(value, "__name__", None) or getattr(value, "name", type(value).__name__)

    def call(self, call: Call, depth: int, tensors: bool = True) -> str:
        given = {k: v for k, v in call.given().items() if tensors or not _has_tensor(v)}
        given.pop("fn", None)
        name = getattr(call.owner, "fn", call.name)  # Keras wraps a loss function in an object
        return f"{getattr(name, '__name__', name)}({self._arguments(given, depth)})"

    def _arguments(self, given: dict[str, Any], depth: int) -> str:
        return ", ".join(
            f"{'' if _is_operand(name, value) else name + '='}{self.value(value, depth + 1)}"
            for name, value in given.items()
            if not name.endswith("_initializer")  # the variables say how they start
        )

    def _tensor(self, tensor: Any, depth: int, precedence: int) -> str:
        op, call = tensor.op, call_of(tensor.op)
        is_read = op.type in {*VARIABLE_OPS, "Identity", "ReadVariableOp"}
        if is_read and variable_op(tensor) is not None:
            return self._formulas.variable(variable_op(tensor))
        if op.type.startswith(_SOURCES):
            return self._formulas.name(tensor)
        if op.type == "Const":
            value = tf.get_static_value(tensor)
            named = (
                np.size(value) > 1 and tensor.dtype != tf.string and self._formulas.constant(tensor)
            )
            return named or self.value(value, depth)
        name = self._cut(tensor)
        if name or depth > _DEEPEST:
            return name or "..."
        is_inside = "egularizer" in op.name  # made inside a layer, whose call would say nothing
        if (
            call is None
            or is_inside
            or call.name == "get_total_loss"
            or _ARITHMETIC.match(call.name)
        ):
            return self._operation(op, depth, precedence)
        if call.name == "strided_slice":
            return f"{self.value(op.inputs[0], depth + 1, 5)}[...]"
        return self.call(call, depth)

    def _operation(self, op: Any, depth: int, precedence: int) -> str:
        if op.type in ("Identity", "Cast"):
            return self.value(op.inputs[0], depth, precedence)
        if getattr(op, "tfparity_in_model", False) and not op.type.startswith("Add"):
            # Keras weights and averages a loss in a dozen steps, of which only a factor matters.
            rest = [each for each in op.inputs if each.op.type != "Const"]
            factors = {_number(each) for each in op.inputs if each.op.type == "Const"}
            if rest and (op.type != "Mul" or factors <= {1}):
                return self.value(rest[0], depth, precedence)
        if op.type == "AddN":
            terms = " + ".join(self.value(each, depth + 1, 1) for each in op.inputs)
            return f"({terms})" if precedence > 1 else terms
        if op.type == "Neg":
            return f"-{self.value(op.inputs[0], depth + 1, 3)}"
        if op.type not in _INFIX:
            operands = [each for each in op.inputs if each.dtype != tf.int32]  # but for axes
            return f"{op.type}({', '.join(self.value(each, depth + 1) for each in operands)})"
        sign, own = _INFIX[op.type]
        left = self.value(op.inputs[0], depth + 1, own + (sign == "**"))
        right = self.value(op.inputs[1], depth + 1, own + (sign in "-/"))
        return f"({left} {sign} {right})" if own < precedence else f"{left} {sign} {right}"


def _number(constant: Any) -> float:
    return float(np.mean(tf.get_static_value(constant)))


def is_tensor(value: Any) -> bool:
    return isinstance(value, (tf.Tensor, tf.Variable)) and hasattr(value, "op")


def _has_tensor(value: Any) -> bool:
    parts = value if isinstance(value, (list, tuple)) else [value]
    return any(is_tensor(part) or isinstance(part, tf.IndexedSlices) for part in parts)


def _is_operand(name: str, value: Any) -> bool:
    """Whether an argument is clear without its name."""
    is_data = _has_tensor(value) or isinstance(value, np.ndarray) or hasattr(value, "state_size")
    return is_data and not re.search("label|logits|target|weights|training|prob|rate|step", name)
