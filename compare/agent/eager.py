"""Watches eager execution: every operation, the tapes, and the making of variables."""

from __future__ import annotations

import contextlib
import itertools
import threading
from typing import Any, Callable, Iterator, Sequence

import tensorflow as tf

from ..trace.events import OUTSIDE, TRAINING, Training
from . import frames, private
from .evidence import Dissection, Slices, edges_of, precision
from .flow import DRAW, INPUT, VARIABLE, WRITE, Edge, Node, upstream, variables_in
from .outputs import find_outputs, results_of
from .patches import Patches
from .plans import note_gradients
from .stages import MadeEarlier
from .tracked import Tracked
from .tracker import Tracker
from .writes import Write, classify, origin_of

_MOST_LOGGED_BYTES = 50_000_000  # of results that are kept alive while no tape comes to clear them
_NODE_BYTES = 1000
_LATEST = 20  # results that may be on their way into a variable or a loss


class Eager:
    def __init__(self, patches: Patches, tracker: Tracker) -> None:
        self.tracker = tracker
        self.execute = getattr(*private.hook("eager_execute"))
        self.settings: Callable[[], dict[str, Any]] = dict  # of the optimizer that is at work
        self._fast_path = getattr(*private.hook("eager_fast_path"))
        self._thread = threading.get_ident()
        self._muted = 0  # how deep in work that is not the program's own forward pass
        self._optimizing: list[Write] | None = None
        self._tapes = 0
        self._new_tape = False
        self._variables: dict[int, Edge] = {}  # by the ids of each variable and of its handle
        self._log: dict[int, Edge] = {}  # results that owe something to variables or draws, by id
        self._logged_bytes = 0
        self._spent = 0  # how many of those led to the last update
        self._pending: list[Node] = []  # of the evaluation under way
        self._first_layers: set[Tracked] = set()
        self._evaluating_at: str | None = None
        self._initial: Edge | None = None  # the value of the variable being made
        self._making = 0
        self._forward: list[Node] = []
        self._used: dict[object, list[Tracked]] = {}
        patches.set(*private.hook("eager_fast_path"), self._on_fast_path)
        patches.set(*private.hook("eager_execute"), self._on_execute)
        patches.wrap(*private.hook("new_variable"), self._create)

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        self._muted += 1
        try:
            yield
        finally:
            self._muted -= 1

    @property
    def is_listening(self) -> bool:
        return not self._muted and threading.get_ident() == self._thread

    def find(self, variable: Any) -> Tracked | None:
        """From a TensorFlow or Keras variable, or a handle."""
        if not isinstance(variable, (tf.Variable, tf.Tensor)):
            variable = getattr(variable, "value", variable)
        edge = self._variables.get(id(getattr(variable, "handle", variable)))
        return edge.node.variable if edge else None

    def require(self, variable: Any) -> Tracked:
        tracked = self.find(variable)
        if tracked is None:
            raise MadeEarlier(f"{variable.name} was not created by the function being checked")
        return tracked

    def edge(self, value: Any) -> Edge:
        key = id(value.handle if isinstance(value, tf.Variable) else value)
        return self._variables.get(key) or self._log.get(key) or Edge(Node(INPUT, [], [value]))

    def gradient_edge(self, gradient: Any) -> Edge | Slices:
        if isinstance(gradient, tf.IndexedSlices):
            return Slices(self.edge(gradient.values), self.edge(gradient.indices))
        return self.edge(gradient)

    def log(self, node: Node) -> None:
        if node.is_layer and not self._tapes:
            self._evaluate(node)
        elif node.is_active and self._pending:
            self._pending.append(node)
        if self.tracker.job.evidence and self.tracker.job.operations:
            node.caller = frames.caller()
        for slot, output in enumerate(node.outputs):
            self._log[id(output)] = Edge(node, slot)
        if not self._tapes and node.outputs:
            self._logged_bytes += _NODE_BYTES + 4 * private.size(node.outputs[0])
            if not self._pending:
                self._forget_if_large()

    def drew(self, tensor: Any, family: str) -> None:
        node = Node(DRAW, [], [tensor])
        node.family = family
        self.log(node)

    def finish_evaluation(self) -> None:
        """Reports the operations that have met the weights outside a tape."""
        nodes, self._pending, self._first_layers = self._pending, [], set()
        outputs = find_outputs(results_of(nodes)) if nodes else None
        if outputs:
            with self.muted():
                values = [edge.tensor for edge in outputs.edges]
                keys = self.tracker.draws.recent_keys() if outputs.has_draw else []
                self.tracker.evaluated(outputs, values, self._evaluating_at, keys)

    def forget(self, kept: int = 0) -> None:
        """Lets go of all but the latest results."""
        if self._log:
            latest = list(self._log.items())[len(self._log) - min(kept, len(self._log)) :]
            self._log, self._spent, self._logged_bytes = dict(latest), 0, 0

    def _forget_if_large(self) -> None:
        """A long series of evaluations must not keep all their results alive."""
        if self._logged_bytes > _MOST_LOGGED_BYTES and not self._new_tape:
            self.forget(_LATEST)

    def _evaluate(self, layer: Node) -> None:
        weights = {variable for edge in layer.operands for variable in edge.node.weights}
        if not any(edge.node.is_active for edge in layer.operands):
            if not self._first_layers.isdisjoint(weights):  # the model is being called again
                self.finish_evaluation()
                self._forget_if_large()
            self._first_layers |= weights
        if not self._pending:
            self._evaluating_at = frames.location()
        self._pending.append(layer)

    def enter_tape(self) -> None:
        if not self._tapes and self.is_listening:
            self.finish_evaluation()
            self.tracker.before_forward()
            self.tracker.draws.phase = TRAINING
            if not self._new_tape:  # what led up to this tape is kept, and the last update is not
                self._log = dict(itertools.islice(self._log.items(), self._spent, None))
                self._spent = self._logged_bytes = 0
        self._tapes += 1
        self._new_tape = True

    def leave_tape(self) -> None:
        self._tapes -= 1
        if not self._tapes:
            self.tracker.draws.phase = OUTSIDE

    def took_gradient(self, losses: list[Any], gradients: dict[Tracked, Any], watched: Any) -> None:
        tracker = self.tracker
        loss = self.edge(losses[0])
        key = (*map(id, gradients), *map(id, watched))
        if key not in self._used or not all(variable.used for variable in self._used[key]):
            self._forward = upstream(self.edge(each).node for each in losses)
            self._used[key] = list(dict.fromkeys([*gradients, *variables_in(self._forward)]))
        tracker.has_gradients = True
        tracker.prepare(self._used[key], list(gradients), self._forward, late=True)
        tracker.took_gradient(self._new_tape)
        self._new_tape = False
        if tracker.wants_evidence():
            edges = {variable: self.gradient_edge(each) for variable, each in gradients.items()}
            self._note_forward(loss, is_loss=True)
            note_gradients(tracker, "gradients", edges, {e: e.tensor for e in edges_of(edges)})
        for gradient in gradients.values():
            node = Node(INPUT, [], [getattr(gradient, "values", gradient)])
            node.is_gradient = True
            self._log[id(node.outputs[0])] = Edge(node)

    def _note_forward(self, loss: Edge, is_loss: bool) -> None:
        with self.muted():
            parts = Dissection(loss, is_loss, self.tracker.job.operations, lambda edge: True)
            self.tracker.note_evidence(parts.evidence({e: e.tensor for e in parts.edges}))

    def optimize(self, apply: Callable[[], Any]) -> Any:
        """All of an optimizer's writes are one, so nothing is read between them."""
        self.finish_evaluation()
        writes: list[Write] = []
        self._optimizing = writes
        try:
            return apply()
        finally:
            self._optimizing = None
            self.wrote(writes)

    def wrote(self, writes: list[Write]) -> None:
        self.tracker.wrote(
            writes, lambda: Training(None, self.settings(), precision(self._forward))
        )
        if not self._tapes and any(write.variable.trained for write in writes):
            self._spent = len(self._log)

    def _on_fast_path(self, context: Any, kind: str, name: Any, *args: Any) -> Any:
        if self._muted or threading.get_ident() != self._thread:
            return self._fast_path(context, kind, name, *args)
        lists = private.list_inputs(kind)
        inputs = [
            part for each, is_list in zip(args, lists) for part in (each if is_list else [each])
        ]
        run = lambda: self._fast_path(context, kind, name, *args)  # noqa: E731
        return self._observe(kind, inputs, args[len(lists) :], run)

    def _on_execute(self, context: Any, device: Any, kind: Any, inputs: Any, *more: Any) -> Any:
        if self._muted or threading.get_ident() != self._thread:
            return self.execute(context, device, kind, inputs, *more)
        run = lambda: self.execute(context, device, kind, inputs, *more)  # noqa: E731
        return self._observe(tf.compat.as_str(kind), inputs, more[0] or (), run)

    def _observe(
        self, kind: str, inputs: Sequence[Any], attributes: Sequence[Any], run: Callable[[], Any]
    ) -> Any:
        if self._optimizing is not None:
            return self._observe_optimizer(kind, inputs, run)
        is_write = kind.startswith(("Assign", "Resource")) and bool(WRITE.match(kind))
        known = any(id(each) in self._log or id(each) in self._variables for each in inputs)
        if self._making and is_write and not self.find(inputs[0]):
            self._initial = self.edge(inputs[-1])
        # Data that owe nothing to variables are of interest only as evidence.
        if not known and not kind.startswith(("Restore", "Fill")) and not self.tracker.job.evidence:
            return run()
        edges = [self.edge(each) for each in inputs]
        written = edges[0].node.variable if is_write else None
        read = [edge.node.variable for edge in edges[is_write:] if edge.node.kind == VARIABLE]
        if read and kind != "VariableShape":
            self.tracker.before_reading(read)  # type: ignore[arg-type]
        if written:
            return self._write(Node(kind, edges, [], variable=written), run)
        result = run()
        if result is not None and not is_write:
            outputs = tf.nest.flatten(result) if isinstance(result, (list, tuple)) else [result]
            self.log(Node(kind, edges, outputs, dict(zip(attributes[::2], attributes[1::2]))))
        return result

    def _observe_optimizer(self, kind: str, inputs: Sequence[Any], run: Callable[[], Any]) -> Any:
        variable = self.find(inputs[0]) if inputs and WRITE.match(kind) else None
        assert self._optimizing is not None
        if (
            variable
            and variable.trained
            and all(w.variable is not variable for w in self._optimizing)
        ):
            write = Write(variable, None, from_gradient=True, repeats=True)
            self.tracker.before_writing([write], in_training=True)
            result = run()
            self._optimizing.append(write)
            return result
        return run()

    def _write(self, node: Node, run: Callable[[], Any]) -> Any:
        tracker, write = self.tracker, classify(node)
        if write.variable.auxiliary:
            return run()
        if not tracker.has_gradients and tracker.is_hand_made(write):
            self._step_by_hand(node, write)
        elif self._tapes:
            tracker.forward_began()
        elif write.from_data:
            self._pending.append(node)  # so that what it takes is not mistaken for an output
        else:
            self.finish_evaluation()
        tracker.before_writing([write], in_training=bool(self._tapes))
        result = run()
        self.wrote([write])
        return result

    def _step_by_hand(self, node: Node, write: Write) -> None:
        """No gradient is taken, so the way to the step is all that there is of a forward pass."""
        tracker, variable = self.tracker, write.variable
        self._pending, self._first_layers = [], set()
        if not variable.trained or not variable.used:
            self._forward = upstream([node.operands[-1].node])
            used = list(dict.fromkeys([variable, *variables_in(self._forward)]))
            tracker.prepare(used, [variable], self._forward, late=True)
        if tracker.begins_by_hand(variable):
            tracker.before_forward()
            tracker.took_gradient(new_forward_pass=True)
            if tracker.wants_evidence():
                self._note_forward(node.operands[-1], is_loss=False)

    def _create(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if private.is_write_result(args[0]):
            return original(*args, **kwargs)
        if private.in_v1_graph() or self._making or threading.get_ident() != self._thread:
            return original(*args, **kwargs)
        self._making, self._initial = 1, None
        try:
            with self.tracker.draws.starting():
                variable = original(*args, **kwargs)
        finally:
            self._making = 0
        if variable.dtype.is_floating and variable.shape.num_elements():
            self._track(variable)
        return variable

    def _track(self, variable: Any) -> None:
        handle, dtype, shape = variable.handle, variable.dtype, [int(n) for n in variable.shape]
        read, load = private.accessors(self.execute, handle, dtype, shape)
        name = variable.name.rpartition(":")[0] or variable.name
        name = frames.keras_path() or name
        auxiliary = self._optimizing is not None or frames.in_optimizer_or_metric()
        tracked = Tracked(name, shape, dtype.name, read, load, bool(variable.trainable), auxiliary)
        tracked.python_id, tracked.made_at = id(variable), frames.made_at()
        edge = Edge(Node(VARIABLE, [], [handle, variable], variable=tracked))
        self._variables.update({id(handle): edge, id(variable): edge})
        self.tracker.add(tracked, origin_of(self._initial) if self._initial else None)
        self._pending = []  # a call that builds a model evaluates nothing
