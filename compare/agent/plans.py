"""What one execution of a graph does: a Session.run, or a stage of a tf.function."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

from ..trace.arrays import plain
from ..trace.events import EVALUATING, OUTSIDE, STARTING, TRAINING, Training
from . import frames
from .evidence import Dissection, Gradient, Slices, dense, edges_of, precision
from .flow import Edge, Node, upstream, variables_in
from .outputs import find_outputs
from .tracked import Tracked
from .tracker import Tracker
from .writes import Write, classify

# Executes the graph. Returns what the program asked for, and the values of the further edges.
Execute = Callable[["Sequence[Edge]"], "tuple[Any, Sequence[Any]]"]


class Step(NamedTuple):
    """What an optimizer is given."""

    applied: dict[Tracked, Edge | Slices]
    settings: dict[str, Any]  # numbers, edges to fetch, or variables to read afterwards
    location: str | None = None


class Plan:
    def __init__(
        self,
        tracker: Tracker,
        nodes: list[Node],
        results: list[Edge],
        gradients: list[Gradient],
        steps: list[Step],
        can_fetch: Callable[[Edge], bool] = lambda edge: True,
        initializers: Sequence[Node] = (),
    ) -> None:
        self._tracker, self._gradients, self._steps = tracker, gradients, steps
        self._can_fetch = can_fetch
        written = [node for node in nodes if node.is_write]
        self.writes = [classify(n)._replace(initializes=n in initializers) for n in written]
        self._reads = variables_in(e.node for n in nodes for e in n.operands[n.is_write :])
        self._reads += variables_in(edge.node for edge in results)
        self._losses = [loss for gradient in gradients for loss in gradient.losses]
        self._trained = [v for gradient in gradients for v in gradient.of]
        self._trained += [v for step in steps for v in step.applied]
        self._roots = self._losses
        if not gradients and not tracker.has_gradients:  # then the step is all that there is to see
            by_hand = [n for n, w in zip(written, self.writes) if _is_step(w, steps)]
            self._roots = [node.operands[-1] for node in by_hand]
            self._trained += variables_in(by_hand)
        self.forward = upstream(edge.node for edge in self._roots)
        self.trains = bool(self._roots)
        self.graph: list[dict[str, Any]] | None = None
        self._outputs = None
        if not self.trains and not steps:
            # Keras hands an evaluation's results to its metrics.
            metrics = [
                e for n in nodes if "Assign" in n.kind and not n.weights for e in n.inputs[1:]
            ]
            self._outputs = find_outputs([*results, *metrics], can_fetch)
        self._draws = bool(self._outputs and self._outputs.has_draw)
        starts = any(write.origin for write in self.writes) and not self._outputs
        self._phase = TRAINING if self.trains else STARTING if starts else OUTSIDE
        self._phase = EVALUATING if self._outputs else self._phase
        self.location = next((step.location for step in steps if step.location), None)
        self._used = list(dict.fromkeys([*self._trained, *variables_in(self.forward)]))
        self._state = [w.variable for w in self.writes if w.origin is None and not w.from_gradient]
        self._has_slots = True
        self._dissection: Dissection | None = None

    def run(self, execute: Execute) -> Any:
        tracker = self._tracker
        if self.trains:
            tracker.before_forward()
            tracker.prepare(self._used, self._trained, self.forward, False, self._state)
        tracker.before_reading(self._reads)
        tracker.before_writing(self.writes, self.trains)
        wanted: Sequence[Edge] = self._outputs.edges if self._outputs else ()
        looks = bool(self.trains or self._steps) and tracker.wants_evidence()
        if looks:
            wanted = self._evidence_edges()
        earlier = tracker.draws.begin(self._phase)
        try:
            result, values = execute(wanted)
        finally:
            keys = tracker.draws.finish(earlier)
        if looks:
            self._take_evidence(dict(zip(wanted, values)))
        if self.trains:
            tracker.took_gradient(new_forward_pass=True)
        if self.writes:
            tracker.wrote(self.writes, self._training, self.location)
            if self._has_slots:  # which are known as such only once they have been written
                self.writes = [write for write in self.writes if not write.variable.auxiliary]
                self._reads = [variable for variable in self._reads if not variable.auxiliary]
                self._has_slots = False
        if self._outputs:
            tracker.evaluated(self._outputs, values, frames.location(), keys * self._draws)
        return result

    def _training(self) -> Training:
        known = self._steps[0].settings if self._steps else {}
        settings = {k: v for k, v in known.items() if not isinstance(v, (Edge, Tracked))}
        return Training(None, settings, precision(self.forward), self.graph)

    def _evidence_edges(self) -> list[Edge]:
        if self.trains and not self._dissection:
            operations = self._tracker.job.operations
            self._dissection = Dissection(
                self._roots[0], bool(self._losses), operations, self._can_fetch
            )
        edges = list(self._dissection.edges) if self._dissection else []
        for gradients in [g.of for g in self._gradients] + [s.applied for s in self._steps]:
            edges += edges_of(gradients)
        for step in self._steps[:1]:
            edges += [value for value in step.settings.values() if isinstance(value, Edge)]
        return list(filter(self._can_fetch, dict.fromkeys(edges)))

    def _take_evidence(self, values: dict[Edge, Any]) -> None:
        tracker = self._tracker
        if self._dissection:
            tracker.note_evidence(self._dissection.evidence(values))
        for gradient in self._gradients:
            note_gradients(tracker, "gradients", gradient.of, values)
        for step in self._steps:
            note_step(tracker, step._replace(settings=self._steps[0].settings), values)


def _is_step(write: Write, steps: list[Step]) -> bool:
    return any(write.variable in step.applied for step in steps) or Tracker.is_hand_made(write)


def note_gradients(
    tracker: Tracker, name: str, gradients: dict[Tracked, Edge | Slices], values: dict[Edge, Any]
) -> None:
    known = {v: g for v, g in gradients.items() if all(e in values for e in edges_of({v: g}))}
    tracker.note_evidence({name: {v.id: dense(g, values, v) for v, g in known.items()}})
    if any(isinstance(gradient, Slices) for gradient in known.values()) and name == "applied":
        tracker.note_evidence({"sparse": True})


def note_step(tracker: Tracker, step: Step, values: dict[Edge, Any]) -> None:
    note_gradients(tracker, "applied", step.applied, values)
    settings = {
        name: float(values[value]) if isinstance(value, Edge) else value
        for name, value in step.settings.items()
        if not isinstance(value, Edge) or value in values
    }
    read = {k: float(plain(v.read())) for k, v in settings.items() if isinstance(v, Tracked)}
    tracker.note_evidence({"settings": {**settings, **read}})
