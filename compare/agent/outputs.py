"""Finds the model's outputs in an evaluation: the results of its last layers, and what follows."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

from ..trace.arrays import Fingerprint
from ..trace.events import Evaluation
from .flow import ADDITIONS, DRAW, Edge, Node, is_float, upstream, variables_in
from .tracked import Tracked

_MOST_RESULTS = 12  # beside the heads. Those that only pass a value on are not counted.
_MOST_HEADS = 256
_MOST_INPUTS = 2
_PASSES_ON = {"Identity", "Reshape", "Squeeze", "ExpandDims", "Transpose", "Cast", "StopGradient"}
_REGROUPS = {"StridedSlice", "Slice", "Split", "SplitV", "Unpack", "Pack", "ConcatV2"}


class Outputs(NamedTuple):
    heads: int
    results: list[Edge]  # the heads first
    covers: list[int]
    inputs: list[Edge]
    variables: list[Tracked]
    routes: list[str | None]

    @property
    def edges(self) -> list[Edge]:
        return [*self.results, *self.inputs]

    @property
    def has_draw(self) -> bool:
        return any(node.kind == DRAW for node in upstream(edge.node for edge in self.results))

    def evaluation(self, values: Sequence[Any], **fields: Any) -> Evaluation:
        """`values` are those of `edges`."""
        prints, count = [Fingerprint.of(value) for value in values], len(self.results)
        return Evaluation(
            heads=self.heads,
            outputs=prints[:count],
            covers=self.covers,
            routes=self.routes,
            inputs=prints[count:],
            **fields,
        )


def find_outputs(
    roots: list[Edge], can_fetch: Callable[[Edge], bool] = lambda edge: True
) -> Outputs | None:
    nodes = upstream(edge.node for edge in roots)
    layers = [node for node in nodes if node.is_layer]
    inner = set(upstream(edge.node for layer in layers for edge in layer.operands))
    taken = {*roots, *(edge for node in nodes for edge in node.operands)}
    heads: list[Edge] = []
    later: dict[Edge, int] = {}
    covers: dict[Edge, int] = {}
    for node in nodes:
        if not node.is_active or node in inner:
            continue
        behind = [covers[edge] for edge in node.operands if edge in covers]
        for edge in [Edge(node, slot) for slot in range(len(node.outputs))]:
            carries = is_float(edge.tensor) or "TensorList" in node.kind or "While" in node.kind
            if edge not in taken or not carries or not (behind or node.is_layer):
                continue
            covers[edge] = 0
            for mask in behind:
                covers[edge] |= mask
            if not is_float(edge.tensor) or not can_fetch(edge) or _is_loop_state(edge):
                continue
            if not covers[edge]:
                covers[edge] = 1 << len(heads)
                heads.append(edge)
            elif node.kind not in _PASSES_ON:
                later[edge] = covers[edge]
    if not 0 < len(heads) <= _MOST_HEADS:
        return None
    kept = list(later)
    if len(kept) > _MOST_RESULTS:
        kept = kept[: _MOST_RESULTS // 2] + kept[-_MOST_RESULTS // 2 :]
    data = [e for layer in layers for e in layer.data() if not e.node.is_noise and can_fetch(e)]
    inputs = [edge for edge in dict.fromkeys(data) if is_float(edge.tensor)][:_MOST_INPUTS]
    variables = [variable for variable in variables_in(nodes) if not variable.auxiliary]
    results = heads + kept
    routes = {made: _route(made) for made in map(_made_by, roots)}
    masks = [covers[edge] for edge in results]
    return Outputs(len(heads), results, masks, inputs, variables, list(map(routes.get, results)))


def _made_by(edge: Edge) -> Edge:
    return _made_by(edge.node.operands[0]) if edge.node.kind in _PASSES_ON else edge


def _route(edge: Edge) -> str | None:
    """The kinds of arithmetic between the layers and this result. None if data enter it."""
    nodes = upstream([edge.node], lambda node: node.is_active and not node.is_layer)
    steps = [node for node in nodes if node.is_active and not node.is_layer]
    if any(not each.node.is_noise for node in steps for each in node.data()):
        return None
    kinds = {"Add" if node.kind in ADDITIONS else node.kind for node in steps}
    return " ".join(sorted(kinds - _PASSES_ON - _REGROUPS))


def _is_loop_state(edge: Edge) -> bool:
    """A TF1 TensorArray passes a meaningless float out of its loop."""
    return edge.node.kind == "Exit" and edge.tensor.shape.ndims == 0


def results_of(nodes: list[Node]) -> list[Edge]:
    """What a series of eager operations leaves for the program to use."""
    taken = {edge.node for node in nodes for edge in node.operands}
    return [
        Edge(node) for node in nodes if node not in taken and node.outputs and not node.is_write
    ]
