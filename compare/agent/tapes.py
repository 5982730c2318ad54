"""Watches a program that trains eagerly or in tf.function."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
import weakref
from typing import Any, Callable, Iterator

import numpy as np
import tensorflow as tf

from . import frames, private
from .clues import Clues, optimizer_settings
from .patches import Patches
from .recorder import Recorder, Write
from .relay import Relay
from .shake import Shaker
from .watched import Watched

_WRITES = [
    *("assign", "assign_add", "assign_sub"),
    *("scatter_add", "scatter_sub", "scatter_update", "scatter_mul", "scatter_div"),
    *("scatter_min", "scatter_max", "scatter_nd_add", "scatter_nd_sub", "scatter_nd_update"),
    private.SLICE_ASSIGN,
]


class MadeEarlier(Exception):
    """A variable that was made before the check began cannot be started or restored."""


class Tapes:
    def __init__(self, patches: Patches, recorder: Recorder) -> None:
        self.draws = 0  # from TensorFlow's generators, less those that started a variable
        self.assigned_without_gradient = False
        self._recorder = recorder
        self._relay = Relay(recorder)
        self._clues = Clues(patches, recorder, self._relay, self._find)
        self._shaker = Shaker(recorder.job.jitter, self._relay)
        self._watched: dict[int, Watched] = {}
        self._turns: dict[int, tuple[Any, Iterator[bool]]] = {}
        self._token = object()
        self._depth = 0  # of our own work, or of an optimizer's: writes there are not news
        self._new_tape = self._opens = False
        self._traced_writes: dict[Any, int] = {}
        self._trained: list[Any] = []  # kept alive, to be read once more at the end

        patches.wrap(*private.hook("new_variable"), self._create)
        for kind, method in itertools.product(private.variable_classes(), _WRITES):
            patches.wrap(kind, method, functools.partial(self._write, method))
        patches.wrap(tf.random.experimental, "stateless_shuffle", self._draw)  # as `fit` shuffles
        patches.wrap(tf.GradientTape, "__enter__", self._enter_tape)
        patches.wrap(tf.GradientTape, "gradient", self._gradient)
        patches.wrap(*private.hook("graph_gradients"), self._graph_gradient)
        patches.wrap(*private.hook("function_call"), self._call_function)
        patches.wrap(*private.hook("function_variables"), self._unwatched)
        patches.wrap(*private.hook("function_context"), self._function_context)
        if not recorder.job.xla:
            patches.wrap(*private.hook("function_init"), _without_xla)
        for name, around in [
            ("keras_apply", self._keras_apply),
            ("v1_apply", self._apply_pairs),
            ("tf_keras_apply", self._apply_pairs),
            ("tf_keras_old_apply", self._apply_pairs),
            ("keras_draw", self._draw),
            ("generator_draw", self._draw),
        ]:
            wrap = functools.partial(_wrap_hook, patches, name, around)
            patches.when_imported(private.module_of(name), wrap)

    def saw_draw(self) -> None:
        if not self._depth and not private.in_v1_graph():
            self.draws += 1
            if self._recorder.count or self._new_tape:
                self._recorder.saw_randomness("tensorflow")

    def _draw(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self.saw_draw()
        return self._unwatched(original, *args, **kwargs)

    @contextlib.contextmanager
    def _ours(self) -> Iterator[None]:
        self._depth += 1
        try:
            with private.off_tape():
                yield
        finally:
            self._depth -= 1

    def _unwatched(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._depth += 1
        try:
            return original(*args, **kwargs)
        finally:
            self._depth -= 1

    def _find(self, variable: Any) -> Watched | None:
        return self._watched.get(id(_backing(variable)))

    def _create(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        variable = self._unwatched(original, *args, **kwargs)
        if self._depth or private.in_v1_graph() or not variable.dtype.is_floating:
            return variable
        if not variable.shape.num_elements():  # unknown, or none
            return variable
        alive = weakref.ref(variable, functools.partial(self._forget, id(variable)))
        watched = Watched(variable, lambda: self._read(alive()), lambda v: self._load(alive(), v))
        watched.trained = self._recorder.job.tapeless and watched.trainable
        self._watched[id(variable)] = watched
        self._recorder.add(watched)
        if tf.executing_eagerly() and watched.refresh():
            self.draws -= bool(self.draws and _looks_drawn(watched.value))
            if self._new_tape or watched.trained:
                self._ready()  # built late: the forward pass is under way
        return variable

    def _forget(self, key: int, _: Any) -> None:
        self._watched.pop(key, None)

    def _read(self, variable: Any) -> Any:
        if variable is None:
            return None
        try:
            with tf.init_scope(), private.off_tape():
                return np.array(variable.numpy())
        except tf.errors.OpError:  # made in a tf.function that has not run yet
            return None

    def _load(self, variable: Any, value: np.ndarray) -> None:
        with tf.init_scope(), self._ours():
            variable.assign(value)

    def _ready(self) -> None:
        if self._recorder.needs_start and not self._depth:
            self._name_variables()
            self._recorder.ready()

    def _name_variables(self) -> None:
        for key, name in frames.python_names().items():
            if key in self._watched:
                self._watched[key].call_it(name)

    def _enter_tape(self, original: Callable[..., Any], tape: Any) -> Any:
        if tf.executing_eagerly():
            self._ready()
        self._new_tape = True
        self._clues.begin_forward_pass()
        return original(tape)

    def _gradient(
        self, original: Any, tape: Any, target: Any, sources: Any, *a: Any, **k: Any
    ) -> Any:
        if private.in_v1_graph():
            return original(tape, target, sources, *a, **k)
        self._clues.end_forward_pass()
        used = tape.watched_variables()
        gradients = self._unwatched(original, tape, target, sources, *a, **k)
        self._took_gradient(target, sources, gradients, used)
        if not self._recorder.job.jitter:
            return gradients
        pairs = zip(tf.nest.flatten(sources), tf.nest.flatten(gradients))
        return tf.nest.pack_sequence_as(gradients, [self._shaken(*pair) for pair in pairs])

    def _shaken(self, source: Any, gradient: Any) -> Any:
        watched = self._find(source)
        if watched is None or not isinstance(gradient, tf.Tensor) or private.is_saving():
            return gradient
        with self._ours():
            noise = self._shaker.noise_for(watched, gradient)
        return gradient + noise

    def _graph_gradient(self, original: Any, ys: Any, xs: Any, *args: Any, **kwargs: Any) -> Any:
        gradients = self._unwatched(original, ys, xs, *args, **kwargs)
        if not self._depth and not private.in_v1_graph():
            self._new_tape = True
            self._took_gradient(ys, xs, gradients, tf.compat.v1.get_default_graph().variables)
        return gradients

    def _took_gradient(self, target: Any, sources: Any, gradients: Any, used: Any) -> None:
        pairs = [
            (source, gradient)
            for source, gradient in zip(tf.nest.flatten(sources), tf.nest.flatten(gradients))
            if gradient is not None and isinstance(_backing(source), tf.Variable)
        ]
        trained = [self._train(source) for source, _ in pairs]
        if trained and not private.is_saving():
            self._recorder.used = [*trained, *filter(None, map(self._find, used))]
            self._opens, self._new_tape = self._opens or self._new_tape, False
            self._traced_writes = {}
            with self._ours():
                self._clues.gradient(target, pairs)

    def _train(self, variable: Any) -> Watched:
        watched = self._find(variable)
        if watched is None:
            raise MadeEarlier(f"{variable.name} was not created by the function being checked")
        if not watched.trained:
            watched.trained = True
            self._trained.append(variable)
            self._name_variables()
        return watched

    def _write(self, method: str, original: Any, variable: Any, *args: Any, **kwargs: Any) -> Any:
        watched = None if self._depth else self._watched.get(id(variable))
        if watched is None or not (watched.trained or watched.trainable) or private.is_saving():
            return original(variable, *args, **kwargs)
        result = self._unwatched(original, variable, *args, **kwargs)
        is_tensor = bool(args) and tf.is_tensor(args[0])
        self.assigned_without_gradient |= is_tensor and not watched.trained
        if tf.executing_eagerly():
            caller = next(frames.user_frames(), sys._getframe())
            site: Any = (caller.f_code, caller.f_lasti)
        else:  # the branches of an `if` are traced one after the other, and are the same write
            key = tf.compat.v1.get_default_graph(), watched
            self._traced_writes[key] = self._traced_writes.get(key, 0) + 1
            site = method, self._traced_writes[key]
        plain = method == "assign" and not (self._recorder.job.tapeless and is_tensor)
        self._report([variable], Write([watched], site, False, plain))
        return result

    def _keras_apply(
        self, original: Any, optimizer: Any, grads: Any, trainable_variables: Any = None
    ) -> Any:
        variables = None if trainable_variables is None else list(trainable_variables)
        given = private.optimized_variables(optimizer) if variables is None else variables
        pairs = list(zip(grads, given))
        return self._optimize(optimizer, pairs, lambda: original(optimizer, grads, variables))

    def _apply_pairs(
        self, original: Any, optimizer: Any, grads_and_vars: Any, *a: Any, **k: Any
    ) -> Any:
        pairs = list(grads_and_vars)
        return self._optimize(optimizer, pairs, lambda: original(optimizer, pairs, *a, **k))

    def _optimize(self, optimizer: Any, pairs: list[Any], apply: Callable[[], Any]) -> Any:
        pairs = [(variable, gradient) for gradient, variable in pairs if gradient is not None]
        if self._depth or private.in_v1_graph() or private.is_saving() or not pairs:
            return apply()
        watched = [self._train(variable) for variable, _ in pairs]
        with self._ours():
            self._clues.optimizer(optimizer, pairs)
        result = self._unwatched(apply)
        write = Write(watched, "optimizer", False, False)
        if not watched[0].followed:
            write.settings = optimizer_settings(optimizer)
        # Such an optimizer only adds up gradients, but for every so many calls.
        period = getattr(optimizer, "gradient_accumulation_steps", None)
        if period:
            turns = itertools.cycle([False] * (period - 1) + [True])
            write.counts = self._turns.setdefault(id(optimizer), (optimizer, turns))[1]
        self._report([_backing(variable) for variable, _ in pairs], write)
        return result

    def _report(self, variables: list[Any], write: Write) -> None:
        recorder = self._recorder
        if write.variables[0].trained:
            write.opens, self._opens = self._opens, False
            if self.draws and not write.plain:
                recorder.saw_randomness("tensorflow")
        if not (write.variables[0].followed and tf.executing_eagerly()) or recorder.job.evidence:
            write.location = frames.location()
        with self._ours():
            values = [variable.read_value() for variable in variables]
            receive = functools.partial(recorder.write, write)
            kept = self._relay.send(receive, values, answer=recorder.job.lockstep)
            if recorder.job.lockstep:
                for variable, value in zip(variables, kept):
                    variable.assign(value)

    def _call_function(self, original: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        if self._depth or not tf.executing_eagerly():
            return original(function, *args, **kwargs)
        self._ready()
        try:
            return original(function, *args, **kwargs)
        finally:
            self._unwatched(self._relay.play)

    def _function_context(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        """Keeps watched traces apart from those made before and after, which share a cache."""
        context = original(*args, **kwargs)
        return context._replace(context=(context.context, self._token))


def _wrap_hook(patches: Patches, name: str, around: Any, _: Any) -> None:
    patches.wrap(*private.hook(name), around)


def _without_xla(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    original(*args, **{**kwargs, "jit_compile": False} if kwargs.get("jit_compile") else kwargs)


def _backing(variable: Any) -> Any:
    """A Keras variable keeps its TensorFlow variable in `value`."""
    return variable if isinstance(variable, tf.Variable) else getattr(variable, "value", variable)


def _looks_drawn(value: np.ndarray) -> bool:
    first = float(value.flat[0]) if value.size else 0.0
    return abs(first - float(f"{first:.4g}")) > 1e-7 * abs(first)
