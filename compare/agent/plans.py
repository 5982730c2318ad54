"""Reads from a TF1 graph what one Session.run will do."""

from __future__ import annotations

import re
from typing import Any

import tensorflow as tf

from .forward import VARIABLE_OPS, ancestors

v1 = tf.compat.v1

_WRITE = re.compile(r"(Resource)?(Sparse)?Apply|Assign|(Resource)?Scatter|.*SliceAssign")
_PASS_THROUGH = {"Identity", "Switch", "RefSwitch", "Enter", "RefEnter"}
_RANDOM = re.compile(r".*(Random|Shuffle|TruncatedNormal|Multinomial)")
_OPTIMIZER_INPUTS = {
    *("alpha", "lr", "momentum", "beta1", "beta2", "epsilon", "rho"),
    *("l1", "l2", "l2_shrinkage", "lr_power"),
}


class Gradient:
    """One call of tf.gradients."""

    def __init__(self, losses: list[Any], sources: list[Any], results: list[Any]) -> None:
        self.losses = losses
        self.of = {
            variable_op(source): result
            for source, result in zip(sources, results)
            if result is not None and variable_op(source)
        }

    def ops(self) -> set[Any]:
        return {getattr(result, "values", result).op for result in self.of.values()}


def variable_op(source: Any) -> Any:
    """The variable behind a variable, or behind a tensor that reads or writes one."""
    op = source.op
    while op.type in _PASS_THROUGH or op.type == "ReadVariableOp" or _WRITE.match(op.type):
        if not op.inputs:
            return None
        op = op.inputs[0].op
    return op if op.type in VARIABLE_OPS else None


def is_random(op: Any) -> bool:
    return bool(_RANDOM.match(op.type)) and not op.type.startswith("Stateless")


class Plan:
    """The variables that a run initializes, trains and otherwise writes."""

    def __init__(self, graph: Any, fetches: list[Any], feeds: list[Any], known: list[Gradient]):
        fed = {tensor.name for tensor in feeds}
        roots = [getattr(each, "op", each) for each in fetches if each.name not in fed]
        self.graph, self.feeds = graph, feeds
        self.ops = ancestors(roots, feeds)
        collections = v1.GraphKeys.GLOBAL_VARIABLES, v1.GraphKeys.TRAINABLE_VARIABLES
        self.variables = {
            variable.op: variable
            for key in collections
            for variable in graph.get_collection(key)
            if variable.op in self.ops and variable.dtype.is_floating
        }
        writes = sorted((op for op in self.ops if _WRITE.match(op.type)), key=lambda op: op.name)
        self.writes = [op for op in writes if op.inputs and self.target(op) in self.variables]
        self.applies = [op for op in self.writes if "Apply" in op.type]
        self.gradients = [gradient for gradient in known if gradient.ops() & self.ops]
        self.sources = {self.target(op) for op in self.applies}
        self.sources.update(op for gradient in self.gradients for op in gradient.of)
        self.written_weights: list[Any] = []
        self.plain = all(self._is_plain(op) for op in self.writes)
        self.initializes = self.plain and any(self._initializes(op) for op in self.writes)
        if not known and not self.applies and not self.plain:  # gradients worked out by hand
            self.sources = {op for op in self.written() if self.variables[op].trainable}

    @staticmethod
    def target(write: Any) -> Any:
        return variable_op(write.inputs[0])

    def written(self) -> list[Any]:
        targets = {self.target(op) for op in self.writes}
        return [op for op in self.variables if op in targets]

    def in_loop(self) -> bool:
        """Whether one run makes many updates."""
        entered = (op.inputs[0].op.type.endswith("Enter") for op in self.writes)
        return any(entered)

    def has_random_start(self, op: Any) -> bool:
        return any(map(is_random, ancestors([self.variables[op].initializer])))

    def is_random(self) -> bool:
        """Whether the run draws at random, itself or through a queue or an iterator."""
        if self.initializes:
            return False
        reads_input = any("Iterator" in op.type or "Dequeue" in op.type for op in self.ops)
        if reads_input:
            definition = self.graph.as_graph_def()
            nodes = [
                *definition.node,
                *(n for f in definition.library.function for n in f.node_def),
            ]
            if any("Shuffle" in node.op for node in nodes):
                return True
        return any(map(is_random, self.ops))

    def state(self) -> list[str]:
        """Variables that the run changes, other than weights and the optimizer's own."""
        slots = {variable_op(tensor) for op in self.applies for tensor in op.inputs}
        others = [op for op in self.written() if op not in self.sources and op not in slots]
        return [op.name for op in others if self.variables[op].shape.num_elements() > 1]

    def settings(self) -> dict[str, Any]:
        """The optimizer's settings, as tensors where they have to be fetched."""
        if not self.applies:
            return {}
        op = self.applies[0]
        inputs = {arg.name: tensor for arg, tensor in zip(op.op_def.input_arg, op.inputs)}
        settings = {name: inputs[name] for name in _OPTIMIZER_INPUTS & set(inputs)}
        if "use_nesterov" in op.node_def.attr:
            settings["use_nesterov"] = op.get_attr("use_nesterov")
        return {**settings, "class": op.type.partition("Apply")[2]}

    def accumulator(self) -> Any:
        """The variable that holds the first weight's squared gradients, if there is one."""
        for op in self.applies[:1]:
            for arg, tensor in zip(op.op_def.input_arg, op.inputs):
                if arg.name == "ms" or (arg.name == "accum" and "Momentum" not in op.type):
                    return self.variables.get(variable_op(tensor))
        return None

    def applied(self) -> dict[Any, Any]:
        return {
            self.target(op): tensor
            for op in self.applies
            for arg, tensor in zip(op.op_def.input_arg, op.inputs)
            if arg.name in ("grad", "delta") and "Sparse" not in op.type
        }

    def _is_plain(self, write: Any) -> bool:
        if write.type not in ("Assign", "AssignVariableOp"):
            return False
        sources = ancestors([write.inputs[1].op], self.feeds)
        return self._initializes(write) or not any(op.type in VARIABLE_OPS for op in sources)

    def _initializes(self, write: Any) -> bool:
        value = write.inputs[-1]
        if write is self.variables[self.target(write)].initializer:
            return all(value is not tensor for tensor in self.feeds)
        return any(op.type.startswith("Restore") for op in ancestors([value.op], self.feeds))
