"""Runs a TF1 program under the agent. Sends its trace, and before the end a Study of its graph."""

from __future__ import annotations

import linecache
from dataclasses import replace
from typing import Any, Callable, Iterator

import tensorflow as tf

from ...agent import watch as agent
from ...agent.flow import rank
from ...agent.graphs import ancestors, node_for
from ...agent.patches import Patches
from ...trace.arrays import sampled
from ...trace.events import Declaration, End, Events, Evidence, Happening
from ...trace.jobs import Job
from . import model, training
from .calls import call_of
from .facts import Fact, Study
from .formulas import Formulas, is_tensor
from .runs import Runs
from .slips import Slips


def watch(program: Callable[[], Any], job: Job, send: Callable[[Any], None]) -> None:
    watched: list[Runs] = []
    ends: list[End] = []

    def prepared() -> None:
        with Patches() as patches:  # over the agent's own hooks
            watched.append(Runs(patches))
            program()

    def pass_on(event: Any) -> None:
        if isinstance(event, End):
            ends.append(event)
        elif isinstance(event, Events):
            send(Events([_lightened(each) for each in event.events]))

    agent.watch(prepared, job, pass_on)
    send(study(watched[0]))
    send(ends[0])


def _lightened(event: Happening) -> Happening:
    """A recording keeps these too, so they hold no more values than the facts need."""
    if isinstance(event, Declaration):
        return replace(event, values={k: sampled(v, v.size) for k, v in event.values.items()})
    return replace(event, gradients={}, applied={}) if isinstance(event, Evidence) else event


def study(runs: Runs) -> Study:
    graphs = {run.nodes[0].op.graph for run in runs.made}
    variables = {
        v.op: v for g in graphs for v in g.get_collection(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES)
    }
    formulas = Formulas(runs, variables)
    steps = model.Steps(runs, formulas)
    parts = {
        "inputs": model.inputs(runs, formulas),
        "layers": steps.layers(),
        "loss": steps.losses(),
        "optimizers": training.optimizers(runs, formulas),
        "slips": Slips(runs, formulas).find(),
    }
    facts: list[Fact] = []
    notes = []
    for name, part in parts.items():
        try:
            facts += part
        except Exception as error:  # one odd operation should not cost the other facts
            notes.append(
                f"The {name} could not all be read. This is a fault in tfparity: {error!r}"
            )
    seeds = {graph.seed for graph in graphs} - {None}
    facts += [Fact("random", f"TensorFlow is seeded with {seed}") for seed in seeds]
    families = {
        op.name: family
        for op, variable in variables.items()
        for each in ancestors([variable.initializer])
        for family in [node_for(each, [], None).family]
        if family
    }
    files = {call.location.rpartition(":")[0] for call, _ in runs.calls if call.location}
    sources = {file: "".join(linecache.getlines(file)) for file in sorted(files)}
    return Study(facts, families, sorted(set(_signs(runs))), sources, notes)


def _signs(runs: Runs) -> Iterator[str]:
    """What only a run can tell about whether a trap applies."""
    active = {node.op for node in runs.forward if node.is_active}
    for run in runs.main:
        for op, feeds in run.feeds.items():
            if feeds[0].shape and feeds[0].dtype == "float64" and op.outputs[0].dtype == tf.float32:
                yield "cast feed"
    for node in (node for run in runs.made for node in run.nodes):
        call = call_of(node.op)
        if call and call.name == "div" and node.outputs[0].dtype.is_integer:
            yield "integer division"
        if call and call.name == "where" and node.kind == "Select":
            ranks = [rank(tensor) for tensor in node.op.inputs]
            yield from ["row condition"] * (ranks[0] == 1 and ranks[1] != 1)
        if call and is_tensor(call.arguments.get("labels")):
            yield from ["trained labels"] * (call.arguments["labels"].op in active)
        if node.variable and "lstm" in node.op.name:
            yield "lstm"
        if node.kind.startswith("FusedBatchNorm"):
            yield "fused batch norm"
