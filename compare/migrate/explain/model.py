"""The facts of a forward pass: its inputs, its layers and its loss."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace
from typing import Any, Iterator

from ...agent import private
from ...agent.flow import Edge, Node, rank, upstream, variables_in
from .calls import call_of, location_of
from .facts import Fact, shape_text
from .formulas import Formulas
from .runs import Feed, Runs

_PIPELINE = re.compile(r"(padded_|shuffle_)?batch$|shuffle$|repeat$|.*_producer$")
_MEANS = {"Mean", "DivNoNan", "RealDiv"}
_MOST_REPEATS = 3  # of one step, that are told one by one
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
        if edge.node.kind == "Const" and is_given and rank(edge.tensor):
            how = "a constant, used whole in every update"
            yield _input(edge.tensor, formulas, shape_of(edge.tensor), how)
    for call, _ in runs.calls:
        if _PIPELINE.match(call.name):
            yield Fact(
                "inputs", f"pipeline: {formulas.of_call(call, tensors=False)}", call.location
            )


def _input(tensor: Any, formulas: Formulas, shape: Any, how: str) -> Fact:
    name = (
        formulas.constant(tensor) or "data" if tensor.op.type == "Const" else formulas.name(tensor)
    )
    dtype = tensor.dtype.base_dtype.name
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
        self._numbers = itertools.count(1)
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
        alike: dict[tuple[str | None, ...], list[Fact]] = {}
        facts = []
        for tensor in sorted(self._ends.values(), key=lambda each: private.serial(each.op)):
            formula, label = self._formulas.of(tensor, self._cut), self._label(tensor)
            shape, location = shape_of(tensor), _location(tensor.op)
            text = f"{label} = {formula}{'' if shape is None else ' -> ' + shape_text(shape)}"
            details = {"name": label, "formula": formula, "shape": shape}
            group = alike.setdefault((location, re.sub(r"\b_\d+\b|\[\d+\]", "", text)), [])
            group.append(Fact("model", text, location, details))
            facts.append((group[-1], group))
        for fact, group in facts:
            if len(group) <= _MOST_REPEATS:
                yield fact
            elif fact is group[0]:
                yield replace(fact, text=f"{fact.text}, {len(group)} times")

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
            self._labels[tensor.name] = own or f"_{next(self._numbers)}"
        return self._labels[tensor.name]

    def _cut(self, tensor: Any) -> str | None:
        if tensor.name in self._ends:
            return self._label(tensor)
        return None if tensor.op in self._nodes else self._formulas.own_name(tensor)

    def _cut_in_loss(self, tensor: Any) -> str | None:
        node = self._nodes.get(tensor.op)
        if node and not node.is_active and not rank(tensor) and _variables(Edge(node)):
            return self._formulas.own_name(tensor) or "penalty"
        call = call_of(tensor.op)  # a Keras loss reaches inside the last layer, for its logits
        layer = [end for end in self._ends.values() if call and call_of(end.op) is call]
        return self._cut(tensor) or (self._label(layer[0]) if layer else None)


def shape_of(tensor: Any) -> list[int | None] | None:
    return None if tensor.shape.ndims is None else tensor.shape.as_list()


def _location(op: Any) -> str | None:
    call = call_of(op)
    return call.location if call else location_of(op)


def _variables(term: Edge) -> list[str]:
    return [variable.names[0] for variable in variables_in(upstream([term.node]))]


def _terms(loss: Edge) -> list[Edge]:
    """What the loss is the sum of. A penalty that is written as a sum stays whole."""
    node = loss.node
    is_sum = node.kind in ("AddN", "Identity") or (node.is_active and node.kind.startswith("Add"))
    if is_sum and not rank(loss.tensor):
        return [term for edge in node.operands for term in _terms(edge)]
    if node.is_active and node.kind == "Mean":  # a penalty is often added before the mean is taken
        inner = node.operands[0].node
        if inner.kind.startswith("Add") and not inner.is_layer:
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
