"""Watches calls of tf.function.

A function that makes one update runs as it was compiled. One that makes several, or whose inner
values are wanted, runs as copies of its stages: the same operations, with more of them fetched.
"""

from __future__ import annotations

import functools
import time
from typing import Any, Callable, Sequence

import numpy as np
import tensorflow as tf

from . import private
from .eager import Eager
from .flow import Edge, Node
from .patches import Patches
from .plans import Plan
from .stages import FunctionNodes, Stage
from .tracked import Tracked

_ORDINARY_CALLS = 8  # a function is timed over this many, and then run on one thread if it is brief
_INLINE_SECONDS = 0.001  # briefer ones lose more to a thread pool than they gain


class Functions:
    def __init__(self, patches: Patches, eager: Eager) -> None:
        self.eager = eager
        self._programs: dict[object, Program] = {}
        self._shortcuts: dict[object, tuple[Any, Callable[[Sequence[Any]], Any]]] = {}
        self._called: list[tuple[Any, list[Any], list[Any], Program]] = []
        self._token = object()
        patches.wrap(*private.hook("function"), self._call)
        patches.wrap(*private.hook("function_call"), self._call_concrete)
        patches.wrap(*private.hook("function_context"), self._function_context)
        private.loop_over_iterators(patches)

    def program(self, graph: Any, inputs: Sequence[Any], compiled: Any = None) -> Program:
        handles = [self.eager.find(each) if each.dtype == tf.resource else None for each in inputs]
        key = (graph, *filter(None, handles))
        if key not in self._programs:
            with self.eager.muted():
                self._programs[key] = Program(self, graph, handles, compiled)
        return self._programs[key]

    def _is_watched(self) -> bool:
        return tf.executing_eagerly() and self.eager.is_listening

    def _call(self, original: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        """Finding the trace for a call takes longer than a small step, so a repeat skips that."""
        plain = not kwargs and self._is_watched() and not private.is_recording()
        key = (id(function), *map(_signature, args)) if plain else (None,)
        if key in self._shortcuts and not tf.config.functions_run_eagerly():
            return self._shortcuts[key][1](args)
        self._called = []
        traces = function.experimental_get_tracing_count()
        result = original(function, *args, **kwargs)
        if None not in key and len(self._called) == 1:
            is_settled = traces and traces == function.experimental_get_tracing_count()
            shortcut = _shortcut(args, *self._called[0]) if is_settled else None
            if shortcut:
                self._shortcuts[key] = function, shortcut
        return result

    def _call_concrete(
        self, original: Any, function: Any, tensor_inputs: list[Any], captured_inputs: list[Any]
    ) -> Any:
        if not self._is_watched():
            return original(function, tensor_inputs, captured_inputs)
        inputs = [*tensor_inputs, *captured_inputs]
        program = self.program(function.graph, inputs, private.compiled(function))
        if private.is_recording() and not program.trains:
            return self._call_on_tape(
                lambda: original(function, tensor_inputs, captured_inputs), program, inputs
            )
        self._called.append((function, tensor_inputs, captured_inputs, program))
        return function.function_type.pack_output(program(inputs))

    def _call_on_tape(self, call: Callable[[], Any], program: Program, inputs: list[Any]) -> Any:
        """Part of an eager forward pass. The tape has to record it, so it is called as it is."""
        eager = self.eager
        edges = [eager.edge(each) for each in inputs]
        eager.tracker.before_reading(edge.node.variable for edge in edges if edge.node.variable)
        if program.writes:
            eager.tracker.forward_began()
            eager.tracker.before_writing(program.writes, in_training=True)
        with eager.muted():
            result = call()
        eager.wrote(program.writes)
        outputs = [each for each in tf.nest.flatten(result) if isinstance(each, tf.Tensor)]
        eager.log(Node("Function", edges, outputs, {}))
        return result

    def _function_context(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        """Keeps watched traces apart from those made before and after, which share a cache."""
        context = original(*args, **kwargs)
        return context._replace(context=(context.context, self._token))


def _signature(value: Any) -> object:
    """Equal for arguments that certainly take the same trace. None where that is not certain."""
    if isinstance(value, (np.ndarray, np.generic)):
        return (value.dtype, value.shape) if value.dtype.kind in "fiub" else None
    if private.is_eager_tensor(value):
        return private.signature(value)
    if type(value) is tuple:
        parts = tuple(map(_signature, value))
        return None if None in parts else parts
    return (type(value), value) if type(value) in (bool, int, float, str, type(None)) else None


def _arrays(values: Sequence[Any]) -> list[Any]:
    flat = [part for each in values for part in (_arrays(each) if type(each) is tuple else [each])]
    return [each for each in flat if hasattr(each, "dtype")]


def _shortcut(
    args: Sequence[Any], function: Any, tensors: list[Any], captured: list[Any], program: Program
) -> Callable[[Sequence[Any]], Any] | None:
    """A call that does what this one did, if its tensors were just its arguments, in order."""
    given = _arrays(args)
    same = len(given) == len(tensors) and all(
        each is tensor
        or (
            not tf.is_tensor(each)
            and np.shape(each) == tuple(tensor.shape)
            and np.array_equal(np.asarray(each, tensor.dtype.as_numpy_dtype), tensor)
        )
        for each, tensor in zip(given, tensors)
    )
    if not same or function.graph.deferred_external_captures:
        return None
    dtypes = [tensor.dtype.as_numpy_dtype for tensor in tensors]
    pack, structure = function.function_type.pack_output, function.structured_outputs
    if structure is None or isinstance(structure, tf.Tensor):
        pack = lambda outputs: None if structure is None else outputs[0]  # noqa: E731

    def call(args: Sequence[Any]) -> Any:
        inputs = [
            each if private.is_eager_tensor(each) else private.eager_tensor(np.asarray(each, dtype))
            for each, dtype in zip(_arrays(args), dtypes)
        ]
        return pack(program(inputs + captured))

    return call


class Program:
    """One traced graph, called on flat inputs."""

    def __init__(
        self, functions: Functions, graph: Any, handles: list[Tracked | None], compiled: Any
    ) -> None:
        self._functions, self._eager = functions, functions.eager
        self._nodes = nodes = FunctionNodes(graph, handles, self._eager.find)
        self._stages = [stage for stage in nodes.stages if stage.nodes or stage.gradients]
        self.trains = any(stage.gradients or stage.steps or stage.control for stage in self._stages)
        self._eager.tracker.has_gradients |= any(stage.gradients for stage in self._stages)
        # XLA cannot call back into Python for the shared draws.
        is_whole = len(self._stages) == 1 and not self._stages[0].control and not nodes.calls_python
        self._whole = _Timed(self._eager, compiled, nodes) if compiled and is_whole else None
        self._plans = [None if s.control else self._plan(s) for s in self._stages]
        self.writes = [write for plan in self._plans if plan for write in plan.writes]
        self._copies: dict[object, tuple[list[Edge], list[Edge], _Timed]] = {}

    def __call__(self, inputs: list[Any]) -> list[Any]:
        self._eager.finish_evaluation()
        if self.trains:
            self._eager.forget()
        plan = self._plans[0] if self._whole else None
        if plan:
            return plan.run(functools.partial(self._run_whole, inputs))
        values = dict(zip(self._nodes.inputs, inputs))
        for stage, plan in zip(self._stages, self._plans):
            if stage.control:
                results = self._run_control(
                    stage.control, [values[e] for e in stage.control.inputs]
                )
                values.update(
                    (Edge(stage.control, slot), each) for slot, each in enumerate(results)
                )
            elif plan:
                plan.run(functools.partial(self._run_copy, stage, values))
        return [values[edge] for edge in self._nodes.outputs]

    def _plan(self, stage: Stage) -> Plan:
        def can_fetch(edge: Edge) -> bool:
            return edge.node.op is not None and edge.tensor.dtype not in (tf.resource, tf.variant)

        own = set(stage.nodes)
        results = [edge for edge in self._nodes.outputs if edge.node in own]
        plan = Plan(
            self._eager.tracker,
            stage.nodes + stage.inner,
            results,
            stage.gradients,
            stage.steps,
            can_fetch,
        )
        callers = [
            node.caller for node in stage.nodes if node.caller and node.is_write and node.weights
        ]
        plan.location = plan.location or (callers[-1].location if callers else None)
        return plan

    def _run_whole(self, inputs: list[Any], wanted: Sequence[Edge]) -> tuple[Any, Sequence[Any]]:
        assert self._whole
        if not wanted:
            return self._whole(inputs), ()
        values = dict(zip(self._nodes.inputs, inputs))
        _, found = self._run_copy(self._stages[0], values, wanted)
        return [values[edge] for edge in self._nodes.outputs], found

    def _run_copy(
        self, stage: Stage, values: dict[Edge, Any], wanted: Sequence[Edge]
    ) -> tuple[None, Sequence[Any]]:
        key = id(stage.nodes), bool(wanted)
        if key not in self._copies:
            with self._eager.muted():
                self._copies[key] = self._copy(stage, wanted)
        inputs, outputs, call = self._copies[key]
        values.update(zip(outputs, call([values[edge] for edge in inputs])))
        return None, [values.get(edge, np.nan) for edge in wanted]

    def _copy(self, stage: Stage, wanted: Sequence[Edge]) -> tuple[list[Edge], list[Edge], _Timed]:
        own = set(stage.nodes)
        others = [e for s in self._stages if s is not stage for n in s.nodes for e in n.inputs]
        needed = dict.fromkeys([*self._nodes.outputs, *others, *wanted])
        outputs = [edge for edge in needed if edge.node in own]
        inputs = list(dict.fromkeys(e for n in stage.nodes for e in n.inputs if e.node not in own))
        graph = private.new_function_graph("stage")
        with graph.as_default():
            tensors = {e: tf.compat.v1.placeholder(e.tensor.dtype, e.tensor.shape) for e in inputs}
            graph.inputs = list(tensors.values())
            ops: dict[Node, Any] = {}
            for node in stage.nodes:
                with tf.control_dependencies([ops[n] for n in self._nodes.after[node] if n in ops]):
                    op = private.copy_operation(graph, node.op, [tensors[e] for e in node.inputs])
                ops[node] = op
                tensors.update((Edge(node, slot), each) for slot, each in enumerate(op.outputs))
            graph.outputs = [tf.identity(tensors[edge]) for edge in outputs]
            graph.control_outputs = [op for op in ops.values() if private.is_stateful(op)]
        return inputs, outputs, _Timed(self._eager, private.compile_graph(graph), self._nodes)

    def _run_control(self, node: Node, inputs: list[Any]) -> list[Any]:
        def call(name: str, values: list[Any]) -> list[Any]:
            return self._functions.program(private.function_graph(node.op, name), values)(values)

        if node.kind.endswith("If"):
            return call("then_branch" if inputs[0].numpy() else "else_branch", inputs[1:])
        condition, body = (
            self._functions.program(private.function_graph(node.op, name), inputs)
            for name in ("cond", "body")
        )
        while condition(inputs)[0].numpy():
            inputs = body(inputs)
        return inputs


class _Timed:
    """Executes a compiled function, and moves it to the calling thread once it proves brief."""

    def __init__(self, eager: Eager, compiled: Any, nodes: FunctionNodes) -> None:
        self._prepare = functools.partial(private.direct_call, eager.execute, compiled)
        self._call = self._prepare(inline=False)
        self._calls, self._quickest = 0, float("inf")
        kinds = {node.kind for stage in nodes.stages for node in stage.nodes}
        self._may_inline = not nodes.calls_python and not any(map(_needs_threads, kinds))

    def __call__(self, inputs: list[Any]) -> list[Any]:
        if self._calls >= _ORDINARY_CALLS:
            return self._call(inputs)
        began = time.perf_counter()
        outputs = self._call(inputs)
        self._calls, self._quickest = (
            self._calls + 1,
            min(self._quickest, time.perf_counter() - began),
        )
        if self._calls == _ORDINARY_CALLS and self._may_inline and self._quickest < _INLINE_SECONDS:
            self._call = self._prepare(inline=True)
        return outputs


def _needs_threads(kind: str) -> bool:
    """Control flow is lowered to operations that the single-threaded executor lacks."""
    return any(part in kind for part in ("While", "If", "Case", "Iterator", "Queue", "PyFunc"))
