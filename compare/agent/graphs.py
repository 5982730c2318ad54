"""Reads the part of a TF1 graph that one Session.run executes."""

from __future__ import annotations

from typing import Any, Callable, Iterable

from . import private
from .evidence import Slices
from .flow import DRAW, VARIABLE, WRITE, Edge, Node
from .tracked import Tracked

VARIABLE_OPS = {"Variable", "VariableV2", "VarHandleOp"}
_PASS_THROUGH = {"Identity", "Switch", "RefSwitch", "Enter", "RefEnter", "ReadVariableOp"}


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


def variable_op(source: Any) -> Any:
    """The variable behind a variable, or behind a tensor that reads or writes one."""
    op = source.op
    while op.inputs and (op.type in _PASS_THROUGH or WRITE.match(op.type)):
        op = op.inputs[0].op
    return op if op.type in VARIABLE_OPS else None


def node_for(op: Any, inputs: list[Edge], written: Tracked | None) -> Node:
    """The node for any graph's operation."""
    family = (
        getattr(private.python_function(op), "family", None)
        if op.type.startswith("PyFunc")
        else None
    )
    node = Node(DRAW if family else op.type, inputs, op.outputs, op, written)
    node.family, node.caller = family, getattr(op, "tfparity_caller", None)
    return node


class GraphNodes:
    def __init__(
        self,
        fetches: list[Any],
        feeds: list[Any],
        track: Callable[[Any], Tracked | None],
        gradients: set[Any],
    ) -> None:
        """`gradients` are the operations whose results tf.gradients returned."""
        self.nodes: list[Node] = []
        self._track, self._gradients = track, gradients
        self._nodes: dict[Any, Node] = {}
        self._fed = {t.name: Edge(Node("Placeholder", [], [t], t.op)) for t in feeds}
        roots = [getattr(each, "op", each) for each in fetches if each.name not in self._fed]
        self.nodes = self._add(roots, feeds)
        self._runs, self._feeds = set(self._nodes), feeds

    def has(self, tensor: Any) -> bool:
        return tensor.op in self._runs

    def edge(self, tensor: Any) -> Edge:
        """A loss need not be computed for its gradient to be, so this may read further."""
        if tensor.name in self._fed:
            return self._fed[tensor.name]
        if tensor.op not in self._nodes:
            self._add([tensor.op], self._feeds)
        return Edge(self._nodes[tensor.op], tensor.value_index)

    def gradient(self, result: Any) -> Edge | Slices:
        if hasattr(result, "indices"):
            return Slices(self.edge(result.values), self.edge(result.indices))
        return self.edge(result)

    def variable(self, op: Any) -> Tracked | None:
        return self._track(op) if op is not None else None

    def _add(self, roots: list[Any], feeds: list[Any]) -> list[Node]:
        ops = sorted(ancestors(roots, feeds) - set(self._nodes), key=private.serial)
        for op in ops:
            self._visit(op)
        return [self._nodes[op] for op in ops]

    def _visit(self, root: Any) -> None:
        """Control flow rewires operations, so an input may have been made after its consumer."""
        waiting, entered = [root], set()
        while waiting:
            op = waiting[-1]
            tensors = _inputs(op)
            missing = [t.op for t in tensors if t.name not in self._fed and t.op not in self._nodes]
            if missing and op not in entered:
                entered.add(op)
                waiting += [each for each in missing if each not in entered]
                continue
            waiting.pop()
            if op not in self._nodes:
                known = [t for t in tensors if t.name in self._fed or t.op in self._nodes]
                self._nodes[op] = self._node(op, [self.edge(tensor) for tensor in known])

    def _node(self, op: Any, inputs: list[Edge]) -> Node:
        if op.type in VARIABLE_OPS:
            variable = self._track(op)
            return Node(VARIABLE if variable else "Counter", [], op.outputs, op, variable)
        writes = op.inputs and WRITE.match(op.type)
        node = node_for(op, inputs, self.variable(variable_op(op.inputs[0])) if writes else None)
        node.is_gradient |= op in self._gradients
        return node


def _inputs(op: Any) -> list[Any]:
    """A loop is read as if it ran once: its results come from its body, and nothing goes round."""
    if op.type in ("Exit", "RefExit"):
        merge = op.inputs[0].op.inputs[0].op
        return [merge.inputs[-1]] if merge.type.endswith("Merge") else list(op.inputs)
    if op.type.endswith("Merge"):
        return [tensor for tensor in op.inputs if not tensor.op.type.endswith("NextIteration")]
    return list(op.inputs)
