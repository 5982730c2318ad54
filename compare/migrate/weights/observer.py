"""Runs either program with given values in its variables, and sends its forward passes.

The agent watches the program as it does for a check. Its tracker knows when a variable is about to
be read, which is when the given value is put there.
"""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any, Callable, Iterable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from ...agent import eager, frames, plans, private
from ...agent import watch as agent
from ...agent.evidence import Dissection
from ...agent.flow import Edge, Node, dtype_name, rank, upstream
from ...agent.outputs import Outputs, find_outputs
from ...agent.patches import Patches
from ...agent.places import places
from ...agent.tracked import Tracked
from ...agent.tracker import Tracker
from ...agent.writes import Write
from ...trace.arrays import plain
from ...trace.events import End
from ...trace.jobs import Job
from .export import export
from .messages import Exported, Forward, Request

_LAYERS = ("keras_layer", "tf_keras_layer", "tf_keras_v1_layer") if private.TF2 else ("tf1_layer",)
_SOURCES = ("Placeholder", "Input", "Const", "IteratorGetNext", "QueueDequeue")


def watch(program: Callable[[], Any], job: Job, send: Callable[[Any], None]) -> None:
    request = Request.of(job)
    with Patches() as patches:
        observer = Observer(patches, request, send)

        def prepared() -> None:
            observer.install(patches)  # over the agent's own hooks
            try:
                program()
            finally:
                observer.finish()

        def pass_on_the_end(event: Any) -> None:
            if isinstance(event, End):
                observer.end(event)

        agent.watch(prepared, replace(job, mapping={}), pass_on_the_end)


class Observer:
    def __init__(self, patches: Patches, request: Request, send: Callable[[Any], None]) -> None:
        self._request, self._send = request, send
        self._values = dict(np.load(request.values)) if request.values else {}
        self._batch = list(np.load(request.batch).values()) if request.batch else []
        self._variables: dict[Tracked, bool] = {}  # whether each holds its given value
        self._losses: dict[Dissection, Outputs | None] = {}
        self._run = getattr(*private.hook("session_run"))
        self._session: Any = None  # of the latest run, and what it was fed
        self._feeds: dict[Any, Any] = {}
        self._names: dict[int, str] = {}
        self._named: set[Tracked] = set()  # that those have been looked up for
        self._exported: list[Exported] = []

    def install(self, patches: Patches) -> None:
        patches.wrap(Tracker, "add", self._add)
        patches.wrap(Tracker, "before_reading", self._before_reading)
        patches.wrap(Tracker, "wrote", self._wrote)
        patches.wrap(Tracker, "evaluated", self._evaluated)
        for module in (plans, eager):
            patches.wrap(module, "find_outputs", _find_outputs)
        patches.wrap(Dissection, "__init__", self._dissect)
        patches.wrap(Dissection, "evidence", self._dissected)
        patches.wrap(*private.hook("session_run"), self._session_run)
        patches.set(*private.hook("dropout"), lambda x, *_, **__: tf.convert_to_tensor(x))
        for name in _LAYERS if self._request.inference else ():
            patches.when_imported(
                private.HOOKS[name][0],
                lambda _, name=name: patches.wrap(private.hook(name)[0], "__call__", _infer),  # type: ignore[misc]
            )

    def finish(self) -> None:
        """Called while the program's objects are still alive."""
        # The script's frames are gone, so its global names are looked up from a new one.
        scope = vars(sys.modules["__main__"])
        self._names.update(eval("names()", scope, {"names": frames.python_names}))
        for variable in self._variables:
            variable.call_it(self._names.get(variable.python_id))
        if self._request.export:
            given = [variable for variable in self._variables if variable.id in self._values]
            self._load(given)
            self._exported = [export(self._request, given, list(self._variables), self._names)]

    def end(self, end: End) -> None:
        for each in [*self._exported, end]:
            self._send(each)

    def _add(self, add: Any, tracker: Tracker, variable: Tracked, *args: Any) -> None:
        self._variables[variable] = False
        add(tracker, variable, *args)

    def _before_reading(self, before: Any, tracker: Tracker, variables: Iterable[Tracked]) -> None:
        variables = list(variables)
        before(tracker, variables)
        if not self._named.issuperset(variables):
            self._named.update(variables)
            self._names = {**frames.python_names(), **self._names}
        self._load(variable for variable in variables if not self._variables[variable])

    def _wrote(self, wrote: Any, tracker: Tracker, writes: Sequence[Write], *args: Any) -> None:
        self._variables.update((write.variable, False) for write in writes)
        wrote(tracker, writes, *args)

    def _load(self, variables: Iterable[Tracked]) -> None:
        for variable in variables:
            if variable.id in self._values:
                variable.load(self._values[variable.id].reshape(variable.shape))
                self._variables[variable] = True

    def _session_run(
        self, run: Any, session: Any, fetches: Any, feed_dict: Any = None, *a: Any, **k: Any
    ) -> Any:
        """A graph's switch is a fed boolean."""
        if self._request.inference and isinstance(feed_dict, dict):
            feed_dict = {
                key: False if _is_switch(session, key, value) else value
                for key, value in feed_dict.items()
            }
        self._session, self._feeds = session, feed_dict or {}
        return run(session, fetches, feed_dict, *a, **k)

    def _dissect(self, init: Any, parts: Dissection, loss: Edge, *args: Any) -> None:
        init(parts, loss, *args)
        outputs = self._losses[parts] = _find_outputs(find_outputs, [loss], args[-1])
        parts.edges += outputs.edges if outputs else []

    def _dissected(self, evidence: Any, parts: Dissection, values: Mapping[Edge, Any]) -> Any:
        outputs = self._losses[parts]
        if outputs:
            self._report(outputs, [values[edge] for edge in outputs.edges], trains=True)
        return evidence(parts, values)

    def _evaluated(
        self, evaluated: Any, tracker: Tracker, outputs: Outputs, values: Sequence[Any], *args: Any
    ) -> None:
        evaluated(tracker, outputs, values, *args)
        self._report(outputs, values, trains=False)

    def _report(self, outputs: Outputs, values: Sequence[Any], trains: bool) -> None:
        count = len(outputs.results)
        results, inputs = values[:count], [np.asarray(value) for value in values[count:]]
        if self._batch:
            results = self._with_other_batch(outputs, inputs)
        found = places(_behind(outputs))
        variables = [
            replace(v.describe(), place=found.get(v), trained=v.trainable, used=True)
            for v in outputs.variables
        ]
        arrays = [np.array(plain(each)) for each in results]
        self._send(Forward(trains, inputs, outputs.heads, arrays, outputs.covers, variables))

    def _with_other_batch(self, outputs: Outputs, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """Each input becomes one of the batch with rows as long, repeated or cut to fit."""
        graph, free = self._session.graph, list(self._batch)
        feeds = {graph.as_graph_element(key).name: value for key, value in self._feeds.items()}
        for edge, own in zip(outputs.inputs, inputs):
            fits = [i for i, other in enumerate(free) if other[0].size == own[0].size]
            if fits:
                feeds[edge.tensor.name] = np.resize(free.pop(fits[0]), own.shape)
        self._load(outputs.variables)
        return self._run(self._session, [edge.tensor for edge in outputs.results], feeds)


def _infer(call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    """Goes around a call of a Keras or tf.layers layer."""
    if "training" in kwargs:
        kwargs["training"] = False
    return call(layer, *[False if each is True else each for each in args], **kwargs)


def _is_switch(session: Any, key: Any, value: Any) -> bool:
    return np.isscalar(value) and session.graph.as_graph_element(key).dtype == tf.bool


def _behind(outputs: Outputs) -> list[Node]:
    return upstream(edge.node for edge in outputs.results[: outputs.heads])


def _find_outputs(
    find: Any, roots: list[Edge], can_fetch: Callable[[Edge], bool] = lambda edge: True
) -> Outputs | None:
    """Has the inputs be the arrays that come from outside the model, before it reshapes them."""
    outputs = find(roots, can_fetch)
    if outputs is None:
        return None
    taken = dict.fromkeys(edge for node in _behind(outputs) for edge in node.operands)
    return outputs._replace(inputs=[edge for edge in taken if _is_input(edge) and can_fetch(edge)])


def _is_input(edge: Edge) -> bool:
    kind, dtype = edge.node.kind, dtype_name(edge.tensor)
    if not kind.startswith(_SOURCES) or rank(edge.tensor) == 0:
        return False
    is_axes = kind in ("Const", "Input") and rank(edge.tensor) == 1  # or a shape, if of integers
    return dtype.startswith("float") or (dtype.startswith(("int", "uint")) and not is_axes)
