"""Watches a program that trains through Session.run."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from . import forward, frames, private
from .calls import Call, Runner
from .patches import Patches
from .picture import picture
from .plans import Gradient, Plan
from .recorder import Recorder, Write
from .watched import Watched, plain


class Sessions:
    def __init__(self, patches: Patches, recorder: Recorder) -> None:
        self._recorder = recorder
        self._runner = Runner(patches, self._run)
        self._gradients: list[Gradient] = []
        self._watched: dict[tuple[Any, Any], Watched] = {}
        self._new_forward_pass = False
        patches.wrap(*private.hook("graph_gradients"), self._take_gradients)
        patches.wrap(*private.hook("session_close"), self._close)
        patches.wrap(*private.hook("session_callable"), _make_callable)
        patches.wrap(*private.hook("keras_callable"), _make_keras_callable)

    def _take_gradients(self, original: Any, ys: Any, xs: Any, *args: Any, **kwargs: Any) -> Any:
        results = original(ys, xs, *args, **kwargs)
        if not tf.compat.v1.get_default_graph().building_function:
            losses = [y for y in tf.nest.flatten(ys) if hasattr(y, "op")]
            self._gradients.append(Gradient(losses, tf.nest.flatten(xs), results))
        return results

    def _close(self, close: Callable[[Any], None], session: Any) -> None:
        self._recorder.verify([v for (s, _), v in list(self._watched.items()) if s is session])
        close(session)

    def _run(self, call: Call, proceed: Callable[[], Any], fetches: Any, feed_dict: Any) -> Any:
        if call.notes is None:
            call.notes = self._study(call)
        plan, used, write, read = call.notes
        recorder = self._recorder
        if plan.initializes:
            result = proceed()
            recorder.renew(write.variables)
            return result
        if plan.sources:
            recorder.used, self._new_forward_pass = used, True
            if not all(variable.has_trained for variable in used):
                recorder.ready()
        if plan.sources and recorder.wants_evidence():
            result = self._run_for_evidence(call, fetches, feed_dict)
        else:
            result = proceed()
        if write.variables and write.variables[0].trained:
            # Fetching a variable in the same run as its update is a race, so this is a second run.
            values = read()
            write.opens, self._new_forward_pass = self._new_forward_pass, False
            kept = recorder.write(write, values)
            if kept is not values:
                for op, value in zip(plan.written_weights, kept):
                    self._load(call.session, plan.variables[op], value)
        return result

    def _study(self, call: Call) -> tuple[Plan, list[Watched], Write, Callable[[], Any]]:
        session, recorder = call.session, self._recorder
        known = [g for g in self._gradients if g.losses and g.losses[0].graph is session.graph]
        plan = Plan(session.graph, call.fetches, call.feeds, known)
        watched = {op: self._watch(session, plan, op) for op in plan.variables}
        if plan.is_random():
            recorder.saw_randomness("tensorflow")
        if plan.in_loop():
            recorder.unseen = "trains inside a tf.while_loop, where updates cannot be watched"
        for op in plan.sources & set(watched):
            watched[op].trained = True
        written = plan.written()
        plan.written_weights = [op for op in written if watched[op].trained or plan.initializes]
        used = [
            variable
            for op, variable in watched.items()
            if variable.trained or (op not in written and (variable.trainable or variable.random))
        ]
        variables = [watched[op] for op in plan.written_weights]
        write = Write(variables, call, False, plan.plain, frames.location())
        if plan.sources:
            recorder.state.update(plan.state())
            write.settings = {name: _static(value) for name, value in plan.settings().items()}
            names = frames.python_names()
            for op, variable in plan.variables.items():
                watched[op].call_it(names.get(id(variable)))
            taken = {op.name for op in plan.ops}
            called = {op: v.names[0] for op, v in watched.items() if v.names[0] not in taken}
            recorder.graph = recorder.graph or picture(plan, called)
        tensors = [
            session.graph.as_graph_element(plan.variables[op]) for op in plan.written_weights
        ]
        prepare = functools.lru_cache(None)(
            lambda: self._runner.prepare(session, [], tensors, True)
        )
        return plan, used, write, lambda: prepare()()

    def _watch(self, session: Any, plan: Plan, op: Any) -> Watched:
        if (session, op) not in self._watched:
            variable = plan.variables[op]
            read = functools.partial(self._read, session, variable)
            watched = Watched(variable, read, functools.partial(self._load, session, variable))
            watched.random = plan.has_random_start(op)
            self._watched[session, op] = watched
            self._recorder.add(watched)
        return self._watched[session, op]

    def _read(self, session: Any, variable: Any) -> Any:
        try:
            return np.asarray(self._runner.ordinary_run(session, variable))
        except (RuntimeError, tf.errors.OpError):  # closed, or not initialized
            return None

    def _load(self, session: Any, variable: Any, value: np.ndarray) -> None:
        assign = variable.initializer
        self._runner.ordinary_run(session, assign, {assign.inputs[1]: value})

    def _run_for_evidence(self, call: Call, fetches: Any, feed_dict: Any) -> Any:
        plan, session = call.notes[0], call.session
        losses = [loss for gradient in plan.gradients for loss in gradient.losses]
        # Where the gradient is worked out by hand, the data are found on the way to the step.
        root = [*losses, *(write.inputs[-1] for write in plan.writes)][0]
        data, meetings, terms, facts = forward.dissect(root, forward.graph_producer)
        settings = plan.settings()
        wanted = {
            "losses": losses,
            "terms": terms if losses else [],
            "gradients": {op: g for each in plan.gradients for op, g in each.of.items()},
            "applied": plan.applied(),
            "data": list(filter(session.graph.is_fetchable, data)),
            "meetings": list(filter(session.graph.is_fetchable, meetings)),
            "settings": {name: value for name, value in settings.items() if tf.is_tensor(value)},
        }
        if plan.accumulator() is not None:
            settings["accumulator"] = self._read(session, plan.accumulator()).flat[0]
        result, found = self._runner.ordinary_run(session, (fetches, wanted), feed_dict)

        def by_id(name: str) -> dict[str, np.ndarray]:
            pairs = ((self._watched.get((session, op)), value) for op, value in found[name].items())
            return {each.id: _dense(value, each.shape) for each, value in pairs if each}

        clues: dict[str, Any] = {
            "applied": by_id("applied"),
            "settings": {**settings, **found["settings"]},
        }
        if losses or not plan.applies:
            clues.update(forward.data_clues(found["data"], [m.shape for m in found["meetings"]]))
        if losses:
            loss, *parts = (float(np.sum(each)) for each in found["losses"][:1] + found["terms"])
            clues.update(facts, loss=loss, terms=parts, gradients=by_id("gradients"))
        self._recorder.clues.update(clues)
        return result


def _static(value: Any) -> Any:
    if not tf.is_tensor(value):
        return value
    known = tf.get_static_value(value)
    return None if known is None else float(known)


def _dense(gradient: Any, shape: list[int]) -> np.ndarray:
    if not hasattr(gradient, "indices"):
        return plain(gradient)
    dense = np.zeros(shape)
    np.add.at(dense, gradient.indices, gradient.values)
    return dense


def _make_callable(_: Any, session: Any, fetches: Any, feed_list: Any = None, **__: Any) -> Any:
    """Session.make_callable, by way of Session.run so that it is watched."""
    return lambda *values, **options: session.run(
        fetches, dict(zip(feed_list or (), values)), **options
    )


def _make_keras_callable(_: Any, session: Any, options: Any) -> Any:
    """The same for the callable that TF1's Keras trains through."""
    fetches, feeds = [list(options.fetch), list(options.target)], list(options.feed)
    return lambda *values, **_: session.run(fetches, dict(zip(feeds, values)))[0]
