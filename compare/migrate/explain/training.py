"""The facts of an update: optimizers, their rates, clipping, and other changes to variables."""

from __future__ import annotations

from typing import Any, Iterator

import tensorflow as tf

from ...agent.flow import WRITE, Node, variables_in
from ...agent.graphs import VARIABLE_OPS, ancestors, variable_op
from .calls import Call, call_of, config, location_of
from .facts import Fact
from .formulas import Formulas, is_tensor
from .runs import Runs

_MOST_NAMES = 6


def optimizers(runs: Runs, formulas: Formulas) -> Iterator[Fact]:
    trained = {v for run in runs.made for gradient in run.gradients for v in gradient.of}
    told_lines = set()
    for call, writes in _writes_by_call(runs).items():
        changed = [v for v in variables_in(writes) if not v.auxiliary and not _is_layer(call)]
        stepped = [v for v in changed if v in trained or (not trained and v.trainable)]
        if not (stepped and _is_optimizer(call)):
            if changed and call.location not in told_lines:  # a loop assigns each variable alike
                told_lines.add(call.location)
                yield _assignment(call, [n for n in writes if n.variable in changed], formulas)
            continue
        given, location = runs.optimizers.get(call.owner) or (config(call.owner), call.location)
        settings = {k: _plain(v, formulas) for k, v in given.items()}
        name = type(call.owner).__name__
        told = ", ".join(f"{k}={formulas.of_value(v)}" for k, v in settings.items())
        names = [variable.names[0] for variable in stepped]
        is_sparse = any(n.kind.count("Sparse") or "Scatter" in n.kind for n in writes)
        details = {"class": name, "settings": settings, "variables": names, "sparse": is_sparse}
        details["keras"] = call.owner not in runs.optimizers
        yield Fact("optimizer", f"{name}({told})", location, details)
        yield Fact(
            "optimizer", _work(call, names, len(trained), is_sparse, formulas), call.location
        )
        yield from _schedule(given.get("learning_rate"), location, formulas)
    for call in _gradient_clips(runs):
        text = f"gradients are clipped: {formulas.of_call(call, tensors=False)}"
        yield Fact("optimizer", text, call.location)


def _writes_by_call(runs: Runs) -> dict[Call, list[Node]]:
    """Initializing and restoring are a variable's start, and are told with it."""
    found: dict[Call, list[Node]] = {}
    for run in runs.made:
        for node in run.nodes:
            call = call_of(node.op)
            if call and node.is_write and not _is_start(node.op):
                found.setdefault(call, []).append(node)
    return found


def _is_layer(call: Call) -> bool:
    """What a layer writes is state, and is told with the variables."""
    return "inputs" in call.arguments


def _is_optimizer(call: Call) -> bool:
    return hasattr(call.owner, "apply_gradients") or hasattr(call.owner, "get_updates")


def _assignment(call: Call, writes: list[Node], formulas: Formulas) -> Fact:
    if isinstance(call.owner, tf.train.ExponentialMovingAverage):
        decay = formulas.of_value(vars(call.owner).get("_decay"))
        text = f"ExponentialMovingAverage(decay={decay}) keeps averages of {len(writes)} variables"
        return Fact("optimizer", text, call.location)
    write = writes[0]
    sign = "-=" if "Sub" in write.kind else "+=" if "Add" in write.kind else "="
    value = formulas.of_value(write.op.inputs[-1])
    name = formulas.variable(variable_op(write.op.inputs[0]))
    return Fact("optimizer", f"by hand: {name} {sign} {value}", call.location)


def _plain(value: Any, formulas: Formulas) -> Any:
    if is_tensor(value):
        return formulas.own_name(value) or "rate"
    return value if isinstance(value, (bool, int, float, type(None))) else formulas.of_value(value)


def _work(call: Call, names: list[str], trained: int, is_sparse: bool, formulas: Formulas) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
    whom = "all that is trained" if len(names) == trained else ", ".join(names[:_MOST_NAMES]) + more
    loss, step = call.arguments.get("loss"), call.arguments.get("global_step")
    loss_name = formulas.own_name(loss) if is_tensor(loss) else None
    parts = [f"updates {whom}" + (f" to minimize {loss_name}" if loss_name else "")]
    parts += ["from sparse gradients"] * is_sparse
    parts += [f"and advances {formulas.of_value(step)}"] if step is not None else []
    return ", ".join(parts)


def _schedule(rate: Any, location: str | None, formulas: Formulas) -> Iterator[Fact]:
    if not is_tensor(rate) or rate.op.type == "Const":
        return
    name = formulas.own_name(rate) or "rate"
    if rate.op.type.startswith("Placeholder"):
        yield Fact("schedule", f"{name} is fed, so the script's loop sets it", location)
    elif rate.op.type in VARIABLE_OPS:
        changes = writers(rate.op)
        start = formulas.of(rate.initial_value)
        how = "which is assigned here" if changes else "which no operation changes"
        where = location_of(changes[0] if changes else rate.op)
        yield Fact("schedule", f"{name} is a variable, made with {start}, {how}", where)
    else:
        yield Fact("schedule", f"{name} = {formulas.of(rate)}", location_of(rate.op))


def _gradient_clips(runs: Runs) -> list[Call]:
    """One for each line, since a loop clips every gradient alike."""
    calls = [call_of(node.op) for run in runs.main for node in run.nodes if node.is_gradient]
    clips = [call for call in calls if call and call.name.startswith("clip_by")]
    return list({call.location: call for call in clips}.values())


def writers(variable: Any) -> list[Any]:
    """The operations in its graph that change it, whether they have been run or not."""
    writes = [op for op in variable.graph.get_operations() if op.inputs and WRITE.match(op.type)]
    return [op for op in writes if variable_op(op.inputs[0]) is variable and not _is_start(op)]


def _is_start(write: Any) -> bool:
    variable = variable_op(write.inputs[0])
    if variable is None or write.name == f"{variable.name}/Assign":
        return True
    value = write.inputs[-1].op
    sources = ancestors([value]) if value.type in ("Identity", "RestoreV2") else []
    return any(op.type.startswith("Restore") for op in sources)
