"""Reads a traced function as nodes, and cuts it into stages that make at most one update each.

Nested functions are inlined. A loop or a branch that trains is a stage of its own, whose functions
are read in turn. While a function is traced, tapes.py leaves notes on its graph.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, Callable, NamedTuple, Union

import tensorflow as tf

from . import private
from .evidence import Gradient, Slices
from .flow import INPUT, VARIABLE, WRITE, Edge, Node
from .graphs import node_for
from .plans import Step
from .tracked import Tracked

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_FUNCTIONS = {
    "While": ("cond", "body"),
    "If": ("then_branch", "else_branch"),
    "PartitionedCall": ("f",),
}


class TapeNote(NamedTuple):
    pass


class GradientNote(NamedTuple):
    losses: list[Any]
    pairs: list[tuple[Any, Any]]  # a variable's handle, and its gradient


class StepNote(NamedTuple):
    pairs: list[tuple[Any, Any]]
    settings: dict[str, Any]
    location: str | None


Note = Union[TapeNote, GradientNote, StepNote]


def add_note(note: Note) -> None:
    """Notes what has just been traced."""
    graph = tf.compat.v1.get_default_graph()
    if graph.building_function:
        notes = graph.tfparity_notes = getattr(graph, "tfparity_notes", {})
        notes.setdefault(private.graph_size(graph), []).append(note)


@dataclass
class Stage:
    nodes: list[Node] = field(default_factory=list)
    gradients: list[Gradient] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    inner: list[Node] = field(default_factory=list)  # the writes inside its loops and branches
    control: Node | None = None  # the loop or branch that it is


class FunctionNodes:
    def __init__(
        self, graph: Any, variables: list[Tracked | None], find: Callable[[Any], Tracked | None]
    ) -> None:
        """`variables` are those that the graph's inputs are the handles of."""
        self.inputs = [
            Edge(Node(VARIABLE if variable else INPUT, [], [tensor], tensor.op, variable))
            for tensor, variable in zip(graph.inputs, variables)
        ]
        self.stages = [Stage()]
        self.after: dict[Node, list[Node]] = {}  # control dependencies
        self.calls_python = False
        self._find = find
        self._stepped_at = 0  # the size of the last stage just after its last step
        self._trained: set[Tracked] = set()
        self.outputs, _ = self._read(graph, self.inputs, [])

    def _read(
        self, graph: Any, inputs: list[Edge], after: list[Node]
    ) -> tuple[list[Edge], list[Node]]:
        """Returns the graph's outputs, and the nodes that have to run before it is done."""
        edges = {tensor.ref(): edge for tensor, edge in zip(graph.inputs, inputs)}
        done: dict[Any, list[Node]] = {}
        notes = getattr(graph, "tfparity_notes", {})
        self._take_notes(notes.get(0, ()), edges)

        def visit(op: Any) -> None:
            if op in done or (op.outputs and op.outputs[0].ref() in edges):
                return
            for tensor in op.inputs:  # a loop's gradient gives it inputs that were made after it
                visit(tensor.op)
            taken = [edges[tensor.ref()] for tensor in op.inputs]
            before = after + [node for each in op.control_inputs for node in done.get(each, ())]
            if op.type in _CALLS:
                results, done[op] = self._read(private.function_graph(op, "f"), taken, before)
                done[op] = done[op] or before
            else:
                node = self._add(op, taken, before)
                results, done[op] = [Edge(node, i) for i in range(len(op.outputs))], [node]
            edges.update((tensor.ref(), edge) for tensor, edge in zip(op.outputs, results))

        for size, op in enumerate(graph.get_operations(), 1):
            visit(op)
            self._take_notes(notes.get(size, ()), edges)
        stateful = [n for op, nodes in done.items() for n in nodes if private.is_stateful(op)]
        return [edges[tensor.ref()] for tensor in graph.outputs], list(dict.fromkeys(stateful))

    def _add(self, op: Any, inputs: list[Edge], after: list[Node]) -> Node:
        written = _variable(inputs[0]) if inputs and WRITE.match(op.type) else None
        node = node_for(op, inputs, written)
        self.after[node] = after
        self.calls_python |= op.type.startswith("PyFunc")
        graphs = [private.function_graph(op, name) for name in functions_of(op)]
        self.calls_python |= any(_contains(graph, "PyFunc") for graph in graphs)
        inner = [self._inner(graph, inputs) for graph in graphs if _contains(graph, WRITE.pattern)]
        stages = [stage for each in inner for stage in each.stages]
        writes = [each for stage in stages for each in stage.nodes + stage.inner if each.is_write]
        if any(stage.gradients or stage.steps or stage.control for stage in stages) or any(
            self._is_weight(each.variable) for each in writes
        ):
            self.stages += [Stage([node], control=node), Stage()]
            self._stepped_at = 0
        else:
            self.stages[-1].nodes.append(node)
            self.stages[-1].inner.extend(writes)
            if self._is_weight(written):
                self._stepped_at = len(self.stages[-1].nodes)
        return node

    def _is_weight(self, variable: Tracked | None) -> bool:
        return variable is not None and (variable.trained or variable in self._trained)

    def _inner(self, graph: Any, inputs: list[Edge]) -> FunctionNodes:
        """Whatever else an operation passes its function, the captured variables come last."""
        given = [None] * len(graph.inputs) + [_variable(edge) for edge in inputs]
        return FunctionNodes(graph, given[len(inputs) :], self._find)

    def _take_notes(self, notes: list[Note], edges: dict[Any, Edge]) -> None:
        def edge(tensor: Any) -> Edge:
            known = edges.get(tensor.ref()) if hasattr(tensor, "op") else None
            return known or Edge(Node(INPUT, [], [tensor]))

        def gradients(pairs: list[tuple[Any, Any]]) -> dict[Tracked, Edge | Slices]:
            found: dict[Tracked, Edge | Slices] = {}
            for handle, gradient in pairs:
                variable = self._find(handle) or _variable(edge(handle))
                is_sparse = isinstance(gradient, tf.IndexedSlices)
                if variable is None:
                    raise MadeEarlier("a variable was not created by the function being checked")
                found[variable] = (
                    Slices(edge(gradient.values), edge(gradient.indices))
                    if is_sparse
                    else edge(gradient)
                )
            self._trained.update(found)
            return found

        for note in notes:
            if isinstance(note, StepNote):
                settings = {k: edge(v) if tf.is_tensor(v) else v for k, v in note.settings.items()}
                self.stages[-1].steps.append(Step(gradients(note.pairs), settings, note.location))
                continue
            if isinstance(note, TapeNote):
                self._cut(len(self.stages[-1].nodes))
                continue
            losses = [edge(loss) for loss in note.losses]
            if all(loss.node in self.stages[-1].nodes[self._stepped_at :] for loss in losses):
                self._cut(self._stepped_at)
            found = gradients(note.pairs)
            for gradient in found.values():
                (
                    gradient if isinstance(gradient, Edge) else gradient.values
                ).node.is_gradient = True
            self.stages[-1].gradients.append(Gradient(losses, found))

    def _cut(self, size: int) -> None:
        """A new forward pass has begun at this node. A stage that has made a step ends there."""
        if self._stepped_at:
            nodes = self.stages[-1].nodes
            self.stages.append(Stage(nodes[size:]))
            del nodes[size:]
            self._stepped_at = 0


class MadeEarlier(Exception):
    """A variable that was made before the check began cannot be started or restored."""


def _variable(edge: Edge) -> Tracked | None:
    """The variable whose handle this is. A loop passes its handles on."""
    node = edge.node
    if node.kind in ("While", "Identity") and edge.tensor.dtype == tf.resource:
        return _variable(node.inputs[edge.slot])
    return node.variable if node.kind == VARIABLE else None


def functions_of(op: Any) -> tuple[str, ...]:
    return _FUNCTIONS.get(op.type.replace("Stateless", "").replace("Stateful", ""), ())


def _contains(graph: Any, kinds: str) -> bool:
    return any(
        re.match(kinds, op.type)
        or any(_contains(private.function_graph(op, name), kinds) for name in functions_of(op))
        for op in graph.get_operations()
    )
