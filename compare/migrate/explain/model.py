"""The facts of a forward pass: its inputs, its layers and its loss."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import Any, Iterator

from ...agent.flow import Edge, Node, is_float, rank, upstream, variables_in
from .calls import call_of, location_of
from .facts import Fact, shape_text
from .formulas import Formulas
from .runs import Feed, Runs

_PIPELINE = re.compile(r"(padded_|shuffle_)?batch$|shuffle$|repeat$|.*_producer$")
_MEANS = {"Mean", "DivNoNan", "RealDiv"}
_SUMS = {"Sum", "L2Loss"}


def inputs(runs: Runs, formulas: Formulas) -> Iterator[Fact]:
    fed = {op: feeds for run in runs.main[::-1] for op, feeds in run.feeds.items()}
    for op, feeds in fed.items():
        if op.type != "PlaceholderWithDefault" or "keras" not in op.name:
            yield _input(op.outputs[0], formulas, feeds[0].shape, _how_fed(feeds))
    taken = (edge for node in runs.forward for edge in node.operands if edge.node.op not in fed)
    for edge in {each.tensor.name: each for each in taken}.values():
        if re.search("GetNext|Dequeue", edge.node.kind):
            yield _input(edge.tensor, formulas, shape_of(edge.tensor), "from a pipeline")
    data = {e.tensor.name: e for n in runs.forward if n.is_active for e in n.data()}
    for edge in data.values():
        call = call_of(edge.node.op)
        is_given = not call or call.name != "zeros" and "/" not in edge.node.op.name[:-2]
        if edge.node.kind == "Const" and is_given and is_float(edge.tensor):
            how = "a constant, used whole in every update"
            yield _input(edge.tensor, formulas, shape_of(edge.tensor), how)
    for call, _ in runs.calls:
        if _PIPELINE.match(call.name):
            yield Fact(
                "inputs", f"pipeline: {formulas.of_call(call, tensors=False)}", call.location
            )


def _input(tensor: Any, formulas: Formulas, shape: Any, how: str) -> Fact:
    is_bare = tensor.op.type == "Const" and not formulas.own_name(tensor)
    name, dtype = "data" if is_bare else formulas.name(tensor), tensor.dtype.base_dtype.name
    text = f"{name} {dtype}{shape_text(shape) if shape else ''}, {how}"
    details = {"name": name, "dtype": dtype, "shape": None if shape is None else list(shape)}
    return Fact("inputs", text, location_of(tensor.op), details)


def _how_fed(feeds: list[Feed]) -> str:
    contents = list(dict.fromkeys(feed.content for feed in feeds))
    if not feeds[0].shape:
        values = [f"{each:.4g}" if isinstance(each, float) else str(each) for each in contents]
        return f"fed {', '.join(values[:3] + ['...'] * (len(values) > 3))}"
    if len(contents) == 1:
        return "fed the same values in every update" if len(feeds) > 1 else "fed"
    sizes = [str(size) for size in dict.fromkeys(feed.shape[0] for feed in feeds if feed.shape)]
    return f"fed in batches of {' or '.join(sizes)}"


class Steps:
    """Cuts a forward pass into the model's steps and the loss that follows them."""

    def __init__(self, runs: Runs, formulas: Formulas) -> None:
        self._formulas, self._losses = formulas, runs.losses
        self._nodes = {node.op: node for node in runs.forward}
        layers = [node for node in self._nodes.values() if node.is_layer]
        calls = {call_of(node.op) for node in layers} - {None}
        ends = [n for n in self._nodes.values() if n.is_layer or call_of(n.op) in calls]
        self._model = {node.op for node in upstream(ends)} if self._losses else set(self._nodes)
        self._labels: dict[str, str] = {}  # by tensor name
        self._ends: dict[str, Any] = {}
        for node in self._nodes.values():
            for edge in node.operands:
                if self._ends_a_step(edge.node, node):
                    self._ends[edge.tensor.name] = edge.tensor
        if not self._losses:
            last = [e for run in runs.main for e in run.results if e.node.is_active]
            self._ends.update((edge.tensor.name, edge.tensor) for edge in last)

    def layers(self) -> Iterator[Fact]:
        """A step that a loop repeats is told once."""
        facts: dict[tuple[str | None, str], Fact] = {}
        counts: Counter[tuple[str | None, str]] = Counter()
        order = {op: index for index, op in enumerate(self._nodes)}
        for tensor in sorted(self._ends.values(), key=lambda each: order.get(each.op, 0)):
            if tensor.op not in self._model and self._losses:
                continue
            label, formula = self._label(tensor), self._formulas.of(tensor, self._cut)
            shape, location = shape_of(tensor), _location(tensor.op)
            text = f"{formula}{'' if shape is None else ' -> ' + shape_text(shape)}"
            key = location, re.sub(r"_\d+\b", "", text)
            counts[key] += 1
            details = {"name": label, "formula": formula, "shape": shape}
            facts.setdefault(key, Fact("model", f"{label} = {text}", location, details))
        for key, fact in facts.items():
            yield (
                replace(fact, text=f"{fact.text}, {counts[key]} times") if counts[key] > 1 else fact
            )

    def losses(self) -> Iterator[Fact]:
        for loss in self._losses:
            terms = _terms(loss)
            penalties = [t for t in terms if not t.node.is_active and _variables(t)]
            formula = self._formulas.of(loss.tensor, self._cut_in_loss)
            reduction = _reduction(next((t for t in terms if t.node.is_active), loss))
            said = {"mean": ": a mean", "sum": ": a sum", None: ""}[reduction]
            if rank(loss.tensor):
                reduction, said = "sum", ": not reduced, so the gradient sums it"
            text = f"{self._formulas.own_name(loss.tensor) or 'loss'} = {formula}{said}"
            details = {"formula": formula, "reduction": reduction}
            yield Fact("loss", text, _location(loss.node.op), details)
            for term in penalties:
                formula, names = self._formulas.of(term.tensor), _variables(term)
                text = f"penalty on {', '.join(names)}: {formula}"
                yield Fact("loss", text, _location(term.node.op), {"penalty": names})

    def _ends_a_step(self, node: Node, consumer: Node) -> bool:
        call, after = call_of(node.op), call_of(consumer.op)
        if not node.is_active or node.op not in self._model or (call and call is after):
            return False
        is_repeat = bool(call and after and call.name == after.name and len(call.arguments) > 3)
        is_last = consumer.op not in self._model
        return is_last or is_repeat or _location(node.op) != _location(consumer.op)

    def _label(self, tensor: Any) -> str:
        if tensor.name not in self._labels:
            own = self._formulas.own_name(tensor)
            self._labels[tensor.name] = own or f"_{len(self._labels) + 1}"
        return self._labels[tensor.name]

    def _cut(self, tensor: Any) -> str | None:
        if tensor.name in self._ends:
            return self._label(tensor)
        return None if tensor.op in self._nodes else self._formulas.own_name(tensor)

    def _cut_in_loss(self, tensor: Any) -> str | None:
        node = self._nodes.get(tensor.op)
        if node and not node.is_active and not rank(tensor) and _variables(Edge(node)):
            return self._formulas.own_name(tensor) or "penalty"
        return self._cut(tensor)


def shape_of(tensor: Any) -> list[int | None] | None:
    return None if tensor.shape.ndims is None else tensor.shape.as_list()


def _location(op: Any) -> str | None:
    call = call_of(op)
    return call.location if call else location_of(op)


def _variables(term: Edge) -> list[str]:
    return [variable.names[0] for variable in variables_in(upstream([term.node]))]


def _terms(loss: Edge) -> list[Edge]:
    """What the loss is the sum of. A penalty that is a plain sum stays whole."""
    node = loss.node
    in_collection = node.kind == "AddN" and node.operands
    if in_collection or (node.is_active and node.kind in ("Add", "AddV2", "Identity")):
        return (
            [term for edge in node.operands for term in _terms(edge)]
            if not rank(loss.tensor)
            else [loss]
        )
    if node.is_active and node.kind == "Mean":  # a penalty is often added before the mean is taken
        inner = node.operands[0].node
        if inner.kind in ("Add", "AddV2") and not inner.is_layer:
            return [loss, *(edge for edge in inner.operands if not edge.node.is_active)]
    return [loss]


def _reduction(term: Edge) -> str | None:
    """What is done over the batch: the last reduction, unless a sum is then divided."""
    node, divided = term.node, False
    while node.is_active and node.operands and not node.is_layer:
        if node.kind == "Mean" or node.kind in _SUMS:
            return "mean" if node.kind == "Mean" or divided else "sum"
        divided |= node.kind in _MEANS and _is_count(node.operands[1].node)
        node = max((edge.node for edge in node.operands), key=lambda each: each.is_active)
    return None


def _is_count(divisor: Node) -> bool:
    """The script's own constant may be anything, and the formula shows it."""
    return divisor.kind != "Const"
