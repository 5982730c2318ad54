"""What looks like a mistake in the original. A faithful rewrite has to repeat it."""

from __future__ import annotations

import re
from typing import Any, Iterator

import tensorflow as tf

from ...agent.flow import WRITE
from ...agent.graphs import VARIABLE_OPS, ancestors, variable_op
from .calls import call_of, location_of
from .facts import Fact
from .formulas import Formulas, is_tensor
from .runs import Runs
from .training import writers

_KEYS = tf.compat.v1.GraphKeys
_SCHEDULES = re.compile(r".*_decay(_restarts)?$|piecewise_constant")
_PENALTY_NAMES = re.compile(r"(^|_)(reg|penal|l[12]($|_)|weight_decay)", re.IGNORECASE)
_SQUASHED = {"softmax_cross_entropy": "Softmax", "sigmoid_cross_entropy": "Sigmoid"}


class Slips:
    def __init__(self, runs: Runs, formulas: Formulas) -> None:
        self._runs, self._formulas = runs, formulas
        self._ran = {node.op for run in runs.made for node in run.nodes}
        self._in_loss = ancestors(loss.node.op for loss in runs.losses)
        self._graphs = {loss.node.op.graph for loss in runs.losses}

    def find(self) -> Iterator[Fact]:
        kinds = {
            "decay": self._still_decays,
            "update ops": self._idle_update_ops,
            "penalty": self._lost_penalties,
            "clipping": self._lost_clipping,
            "logits": self._squashed_logits,
        }
        for kind, find in kinds.items():
            for text, location in find() if self._runs.losses else ():
                yield Fact("slips", text, location, {"kind": kind})

    def _still_decays(self) -> Iterator[tuple[str, str | None]]:
        for call, operations in self._runs.calls:
            if not _SCHEDULES.match(call.name):
                continue
            step: Any = call.arguments.get("global_step", call.arguments.get("x"))
            sources = ancestors([step.op]) if is_tensor(step) else set()
            moves = [op for op in sources if op.type.startswith("Placeholder")]
            moves += [each for op in sources if op.type in VARIABLE_OPS for each in writers(op)]
            if self._ran.isdisjoint(operations):
                if not any(each.consumers() for each in operations[-1].outputs):
                    yield f"The result of {call.name} is given to no optimizer.", call.location
            elif not is_tensor(step):
                yield f"The rate never decays: its step is the plain number {step}.", call.location
            elif not moves:
                yield (
                    (
                        f"The rate never decays: nothing advances {self._formulas.of_value(step)}. "
                        "`minimize` does that only when it is passed as global_step. A rewrite "
                        "matches with a constant rate."
                    ),
                    call.location,
                )

    def _idle_update_ops(self) -> Iterator[tuple[str, str | None]]:
        written = {variable_op(op.inputs[0]) for op in self._ran if _is_update(op)}
        updates = [
            getattr(e, "op", e) for g in self._graphs for e in g.get_collection(_KEYS.UPDATE_OPS)
        ]
        writes = [op for op in ancestors(updates) if _is_update(op)]
        idle = [op for op in writes if variable_op(op.inputs[0]) not in written]
        if idle:
            yield (
                (
                    "UPDATE_OPS are not run with the updates, so batch norm's moving statistics "
                    "keep their starts, and inference normalizes by those."
                ),
                location_of(min(idle, key=lambda op: op.name)),
            )

    def _lost_penalties(self) -> Iterator[tuple[str, str | None]]:
        listed = [t for g in self._graphs for t in g.get_collection(_KEYS.REGULARIZATION_LOSSES)]
        lost = [tensor for tensor in listed if tensor.op not in self._in_loss]
        if lost:
            yield (
                (
                    f"The penalty on {self._weights(lost)} is never added to the loss: a "
                    "regularizer only puts it in REGULARIZATION_LOSSES."
                ),
                location_of(lost[0].op),
            )
            return
        made = [t for call, ops in self._runs.calls for t in ops[-1].outputs if self._is_penalty(t)]
        lost = [t for t in made if t.graph in self._graphs and t.op not in self._in_loss]
        if lost:
            text = f"The penalty on {self._weights(lost)} is never added to the loss."
            yield text, location_of(lost[0].op)

    def _is_penalty(self, tensor: Any) -> bool:
        """A single number made of weights alone, by l2_loss or under a penalty's name."""
        named = _PENALTY_NAMES.search(self._formulas.own_name(tensor) or "")
        if tensor.shape.ndims != 0 or not (named or tensor.op.type == "L2Loss"):
            return False
        call, kinds = call_of(tensor.op), {op.type for op in ancestors([tensor.op])}
        has_data = any(re.search("Placeholder|GetNext|Dequeue|MatMul|Conv", kind) for kind in kinds)
        is_norm = call is not None and "norm" in call.name
        return bool(kinds & VARIABLE_OPS and kinds & {"L2Loss", "Sum", "Mean"}) and not (
            has_data or is_norm
        )

    def _weights(self, tensors: list[Any]) -> str:
        found = [op for op in ancestors(tensor.op for tensor in tensors) if op.type in VARIABLE_OPS]
        return ", ".join(sorted(map(self._formulas.variable, found)))

    def _lost_clipping(self) -> Iterator[tuple[str, str | None]]:
        gradients = {e.node.op for r in self._runs.made for g in r.gradients for e in _edges(g.of)}
        clips = [each for each in self._runs.calls if each[0].name.startswith("clip_by")]
        for call, operations in {call.location: (call, ops) for call, ops in clips}.values():
            taken = {tensor.op for op in operations for tensor in op.inputs}
            if self._ran.isdisjoint(operations) and not gradients.isdisjoint(taken):
                yield (
                    "The gradients are clipped, but the optimizer is given the unclipped ones.",
                    call.location,
                )

    def _squashed_logits(self) -> Iterator[tuple[str, str | None]]:
        for call, operations in self._runs.calls:
            logits: Any = call.arguments.get("logits")
            for loss, kind in _SQUASHED.items():
                is_squashed = loss in call.name and is_tensor(logits) and logits.op.type == kind
                if is_squashed and not self._in_loss.isdisjoint(operations):
                    text = (
                        f"{call.name} is given probabilities, so {kind.lower()} is applied twice."
                    )
                    yield text, call.location


def _is_update(op: Any) -> bool:
    return bool(op.inputs and WRITE.match(op.type)) and not op.name.endswith("/Assign")


def _edges(gradients: dict[Any, Any]) -> list[Any]:
    return [getattr(gradient, "values", gradient) for gradient in gradients.values()]
