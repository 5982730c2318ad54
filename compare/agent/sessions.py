"""Watches a program that trains through Session.run."""

from __future__ import annotations

import functools
from typing import Any, Callable, Sequence

import numpy as np
import tensorflow as tf

from . import frames, private
from .calls import Call, Runner
from .evidence import Gradient, Slices
from .flow import Edge, Node, upstream, variables_in
from .graphs import GraphNodes, variable_op
from .patches import Patches
from .picture import picture
from .plans import Plan, Step
from .tracked import Tracked
from .tracker import Tracker

v1 = tf.compat.v1

_OPTIMIZER_INPUTS = {
    *("alpha", "lr", "momentum", "beta1", "beta2", "epsilon", "rho"),
    *("l1", "l2", "l2_shrinkage", "lr_power"),
}


class Sessions:
    def __init__(self, patches: Patches, tracker: Tracker) -> None:
        self._tracker = tracker
        self._runner = Runner(patches, self._run)
        self._gradients: list[tuple[list[Any], list[Any], list[Any]]] = []
        self._made: dict[Any, tuple[Any, bool, str | None]] = {}  # variables, by operation
        self._tracked: dict[tuple[Any, Any], Tracked] = {}
        self._last: dict[Tracked, np.ndarray] = {}  # values that outlive their session
        self._batch: dict[Tracked, Any] = {}  # values just read, by a run that is ours
        # Updates in plain arithmetic: what runs one, its variables' gradients, and its settings.
        self._arithmetic: list[tuple[Any, list[tuple[Any, Any]], dict[str, Any]]] = []
        self.obstacle: str | None = None
        patches.wrap(*private.hook("new_variable"), self._create)
        patches.wrap(*private.hook("graph_gradients"), self._take_gradients)
        patches.wrap(*private.hook("v1_sparse_adam"), self._note_sparse_adam)
        keras_apply = "tf_keras_old_apply" if private.TF2 else "tf1_keras_apply"
        private.wrap_when_imported(patches, keras_apply, self._note_keras_rmsprop)
        patches.wrap(*private.hook("session_close"), self._close)
        patches.wrap(*private.hook("session_callable"), _make_callable)
        patches.wrap(*private.hook("keras_callable"), _make_keras_callable)

    def _create(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        variable = original(*args, **kwargs)
        if not private.is_write_result(args[0]) and private.in_v1_graph():
            self._made[variable.op] = variable, frames.in_optimizer_or_metric(), frames.made_at()
        return variable

    def _take_gradients(self, original: Any, ys: Any, xs: Any, *args: Any, **kwargs: Any) -> Any:
        results = original(ys, xs, *args, **kwargs)
        losses = [y for y in tf.nest.flatten(ys) if hasattr(y, "op")]
        if losses and not v1.get_default_graph().building_function:
            self._gradients.append((losses, tf.nest.flatten(xs), results))
        return results

    def _note_sparse_adam(self, original: Any, adam: Any, *args: Any) -> Any:
        """On looked-up rows TF1's Adam is plain arithmetic, with no operation to read it from."""
        done, (values, variable, indices, _) = original(adam, *args), args
        if private.in_v1_graph():
            gradient = tf.IndexedSlices(values, indices)
            settings = {"class": "Adam", **private.adam_settings(adam)}
            self._arithmetic.append((done, [(gradient, variable)], settings))
        return done

    def _note_keras_rmsprop(
        self, original: Any, optimizer: Any, pairs: Any, *a: Any, **k: Any
    ) -> Any:
        """So is the RMSprop of TF1's Keras, without momentum."""
        pairs = [(gradient, variable) for gradient, variable in pairs if gradient is not None]
        done = original(optimizer, pairs, *a, **k)
        if type(optimizer).__name__ == "RMSprop" and private.in_v1_graph():
            settings = {name: getattr(optimizer, name) for name in ("rho", "epsilon", "centered")}
            settings["class"] = "TF1KerasRMSprop"
            settings["learning_rate"] = optimizer.learning_rate
            self._arithmetic.append((getattr(done, "op", done), pairs, settings))
        return done

    def _close(self, close: Callable[[Any], None], session: Any) -> None:
        self._tracker.look()
        for (owner, _), variable in list(self._tracked.items()):
            value = variable.read() if owner is session and not variable.auxiliary else None
            if value is not None:
                self._last[variable] = np.array(value)
        close(session)

    def _run(self, call: Call, proceed: Callable[[], Any], fetches: Any, feed_dict: Any) -> Any:
        if call.notes is None:
            call.notes = self._study(call)
        plan, written = call.notes
        if plan is None:
            return proceed()

        def execute(wanted: Sequence[Edge]) -> tuple[Any, Sequence[Any]]:
            self._batch = {}
            if not wanted:
                return proceed(), ()
            both = fetches, [edge.tensor for edge in wanted]
            wider = self._runner.call(call.session, both, feed_dict)
            assert wider
            return wider.run(both, feed_dict)

        result = plan.run(execute)
        if plan.trains and written:
            # Fetching a variable in the same run as its update is a race, so this is a second run.
            self._batch = written()
            self._tracker.look()
        return result

    def _study(self, call: Call) -> tuple[Plan | None, Callable[[], dict[Tracked, Any]] | None]:
        session, graph = call.session, call.session.graph
        variables = {v.op: v for v in graph.get_collection(v1.GraphKeys.GLOBAL_VARIABLES)}
        local = set(map(id, graph.get_collection(v1.GraphKeys.LOCAL_VARIABLES)))

        def track(op: Any) -> Tracked | None:
            variable = self._made[op][0] if op in self._made else variables.get(op)
            if (
                variable is None
                or not variable.dtype.is_floating
                or not variable.shape.num_elements()
            ):
                return None
            return self._track(session, variable, id(variable) in local and not variable.trainable)

        known = [g for g in self._gradients if g[0][0].graph is graph]
        ends = [
            getattr(r, "values", r) for _, _, results in known for r in results if r is not None
        ]
        built = GraphNodes(call.fetches, call.feeds, track, {tensor.op for tensor in ends})
        if not any(node.variable for node in built.nodes):
            return None, None
        gradients = list(filter(None, (self._gradient(built, *each) for each in known)))
        self._tracker.has_gradients |= bool(gradients)
        writes = [node for node in built.nodes if node.is_write]
        if any(node.op.inputs[0].op.type.endswith("Enter") for node in writes):
            self.obstacle = (
                "A program trains inside a TF1 tf.while_loop, where updates cannot be watched. "
                "Make each update a Session.run of its own."
            )
        ops = {node.op for node in built.nodes}
        steps = [self._step(session, node) for node in writes if "Apply" in node.kind]
        steps += [_plain_step(built, *each[1:]) for each in self._arithmetic if each[0] in ops]
        plan = Plan(
            self._tracker,
            built.nodes,
            [built.edge(each) for each in call.fetches if not isinstance(each, tf.Operation)],
            gradients,
            steps,
            lambda edge: private.is_fetchable(edge.tensor),
            [node for node in writes if self._initializes(node, call)],
        )
        if not plan.trains:
            return plan, None
        if not self._tracker.count:
            plan.graph = picture(built.nodes, plan.forward, [g.losses[0].node for g in gradients])
        changed = {
            node.variable: variable_op(node.op.inputs[0])
            for node in writes
            if node.variable and not node.variable.auxiliary
        }
        tensors = [graph.as_graph_element(self._made[op][0]) for op in changed.values()]
        prepare = functools.lru_cache(None)(
            lambda: self._runner.prepare(session, [], tensors, True, copies=False)
        )
        return plan, (lambda: dict(zip(changed, prepare()()))) if changed else None

    def _initializes(self, write: Node, call: Call) -> bool:
        """`Variable.load` runs the initializer too, and feeds it."""
        variable = self._made[variable_op(write.op.inputs[0])][0]
        return write.op is variable.initializer and all(
            write.op.inputs[1] is not t for t in call.feeds
        )

    @staticmethod
    def _gradient(
        built: GraphNodes, losses: list[Any], sources: list[Any], results: list[Any]
    ) -> Gradient | None:
        of = {}
        for source, result in zip(sources, results):
            if result is not None and built.has(getattr(result, "values", result)):
                variable = built.variable(variable_op(source))
                of.update({variable: built.gradient(result)} if variable else {})
        return Gradient([built.edge(loss) for loss in losses], of) if of else None

    def _step(self, session: Any, apply: Node) -> Step:
        op = apply.op
        inputs = {arg.name: edge for arg, edge in zip(op.op_def.input_arg, apply.inputs)}
        settings: dict[str, Any] = {"class": op.type.partition("Apply")[2]}
        settings.update((name, _known(inputs[name])) for name in _OPTIMIZER_INPUTS & set(inputs))
        if apply.attribute("use_nesterov") is not None:
            settings["use_nesterov"] = apply.attribute("use_nesterov")
        if "beta1_power" in inputs:  # fetching it would race with its update
            powers = variables_in(upstream([inputs["beta1_power"].node]))
            settings["beta1_power"] = powers[0] if len(powers) == 1 else 0
        slot = inputs.get("ms") or ("Momentum" not in op.type and inputs.get("accum"))
        squares = slot.node.variable.read() if slot and slot.node.variable else None
        if squares is not None:
            settings["accumulator"] = float(squares.flat[0])
        gradient: Edge | Slices = inputs.get("grad") or inputs["delta"]
        if "indices" in inputs:
            gradient = Slices(inputs["grad"], inputs["indices"])
        assert apply.variable
        return Step({apply.variable: gradient}, settings)

    def _track(self, session: Any, variable: Any, is_metric: bool) -> Tracked:
        if (session, variable.op) in self._tracked:
            return self._tracked[session, variable.op]
        _, auxiliary, location = self._made.setdefault(variable.op, (variable, False, None))

        def read() -> np.ndarray | None:
            if tracked in self._batch:
                return self._batch[tracked]
            try:
                return np.asarray(self._runner.ordinary_run(session, variable))
            except (RuntimeError, tf.errors.OpError):  # closed, or not initialized
                return self._last.get(tracked)

        def load(value: np.ndarray) -> None:
            self._batch.pop(tracked, None)
            if not private.is_closed(session):
                assign = variable.initializer
                self._runner.ordinary_run(session, assign, {assign.inputs[1]: value})

        shape, dtype = [int(side) for side in variable.shape], variable.dtype.base_dtype.name
        trainable = bool(variable.trainable)
        tracked = Tracked(
            variable.op.name, shape, dtype, read, load, trainable, auxiliary or is_metric
        )
        tracked.python_id, tracked.made_at = id(variable), location
        self._tracked[session, variable.op] = tracked
        self._tracker.add(tracked)
        return tracked


def _known(setting: Edge) -> Edge | float:
    """Its value, if that does not have to be fetched."""
    known = tf.get_static_value(setting.tensor) if setting.node.kind != "Placeholder" else None
    return setting if known is None else float(known)


def _plain_step(built: GraphNodes, pairs: list[tuple[Any, Any]], settings: dict[str, Any]) -> Step:
    def known(value: Any) -> Any:
        if isinstance(value, tf.Variable):
            return built.variable(variable_op(value))
        return _known(built.edge(value)) if tf.is_tensor(value) else value

    applied = {built.variable(variable_op(v)): built.gradient(gradient) for gradient, v in pairs}
    found = {name: known(value) for name, value in settings.items()}
    return Step(
        {variable: gradient for variable, gradient in applied.items() if variable},
        {name: value for name, value in found.items() if value is not None},
    )


def _make_callable(_: Any, session: Any, fetches: Any, feed_list: Any = None, **__: Any) -> Any:
    """Session.make_callable, by way of Session.run so that it is watched."""
    return lambda *values, **options: session.run(
        fetches, dict(zip(feed_list or (), values)), **options
    )


def _make_keras_callable(_: Any, session: Any, options: Any) -> Any:
    """The same for the callable that TF1's Keras trains through."""
    fetches, feeds = [list(options.fetch), list(options.target)], list(options.feed)
    return lambda *values, **_: session.run(fetches, dict(zip(feeds, values)))[0]
