"""Watches gradients being taken and optimizers being applied, eagerly or in a trace."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from ..judge.tolerances import EPSILON
from . import frames, private
from .eager import Eager
from .evidence import edges_of
from .flow import Edge
from .patches import Patches
from .plans import Step, note_step
from .stages import GradientNote, StepNote, TapeNote, add_note
from .tracked import Tracked


class Tapes:
    def __init__(self, patches: Patches, eager: Eager) -> None:
        self._eager, self._tracker = eager, eager.tracker
        self._is_applying = self._is_differentiating = False
        trial = self._tracker.job.jitter
        # Odd and even trials get opposite noise.
        self._random, self._sign = np.random.RandomState((trial + 1) // 2), (-1) ** trial
        self._largest_gradient = 0.0
        self._optimizers: dict[Tracked, Any] = {}
        patches.wrap(tf.GradientTape, "__enter__", self._enter)
        patches.wrap(tf.GradientTape, "__exit__", self._leave)
        patches.wrap(tf.GradientTape, "gradient", self._tape_gradient)
        patches.wrap(*private.hook("graph_gradients"), self._graph_gradient)
        private.wrap_when_imported(patches, "keras_apply", self._keras_apply)
        for name in ("v1_apply", "tf_keras_apply", "tf_keras_old_apply"):
            private.wrap_when_imported(patches, name, self._apply_pairs)

    def _enter(self, original: Callable[..., Any], tape: Any) -> Any:
        if tf.executing_eagerly():
            self._eager.enter_tape()
        elif not self._is_differentiating:
            add_note(TapeNote())
        return original(tape)

    def _leave(self, original: Callable[..., Any], tape: Any, *error: Any) -> Any:
        if tf.executing_eagerly():
            self._eager.leave_tape()
        return original(tape, *error)

    def _tape_gradient(
        self, original: Any, tape: Any, target: Any, sources: Any, *a: Any, **k: Any
    ) -> Any:
        take = functools.partial(original, tape, target, sources, *a, **k)
        return self._gradient(take, target, sources, tape.watched_variables())

    def _graph_gradient(self, original: Any, ys: Any, xs: Any, *args: Any, **kwargs: Any) -> Any:
        return self._gradient(functools.partial(original, ys, xs, *args, **kwargs), ys, xs, ())

    def _gradient(self, take: Callable[[], Any], target: Any, sources: Any, watched: Any) -> Any:
        if private.in_v1_graph() or self._is_differentiating or private.is_saving():
            return take()
        self._is_differentiating = True
        try:
            with self._eager.muted():
                gradients = take()
        finally:
            self._is_differentiating = False
        flat, found = tf.nest.flatten(gradients), {}
        for index, source in enumerate(tf.nest.flatten(sources)):
            if flat[index] is not None and _is_variable(source):
                if self._tracker.job.jitter and isinstance(flat[index], tf.Tensor):
                    flat[index] = flat[index] + self._noise_for(flat[index])
                found[index] = source
        losses = tf.nest.flatten(target)
        if found and tf.executing_eagerly():
            pairs = {self._eager.require(source): flat[index] for index, source in found.items()}
            self._eager.took_gradient(losses, pairs, watched)
        elif found:
            add_note(GradientNote(losses, [(_handle(v), flat[i]) for i, v in found.items()]))
        return tf.nest.pack_sequence_as(gradients, flat) if self._tracker.job.jitter else gradients

    def _noise_for(self, gradient: Any) -> Any:
        """A gradient that has cancelled keeps the rounding of the size that it once had.

        Moving the weights a little does not redraw that error, so jitter adds it.
        """

        def noise(values: np.ndarray) -> np.ndarray:
            self._largest_gradient = max(self._largest_gradient, float(np.abs(values).max()))
            size = self._sign * self._largest_gradient * EPSILON[values.dtype.name]
            # A gradient of exactly zero is not the result of rounding.
            signs = self._random.choice([-1, 1], values.shape) * (values != 0)
            return np.asarray(size * signs, values.dtype)

        if tf.executing_eagerly():
            return noise(np.asarray(gradient))
        (made,) = private.python_op(noise, [gradient], [gradient.dtype])
        return tf.stop_gradient(tf.reshape(made, tf.shape(gradient)))

    def _keras_apply(
        self, original: Any, optimizer: Any, grads: Any, trainable_variables: Any = None
    ) -> Any:
        variables = None if trainable_variables is None else list(trainable_variables)
        given = private.optimized_variables(optimizer) if variables is None else variables
        pairs = list(zip(grads, given))
        return self._apply(optimizer, pairs, lambda: original(optimizer, grads, variables))

    def _apply_pairs(
        self, original: Any, optimizer: Any, grads_and_vars: Any, *a: Any, **k: Any
    ) -> Any:
        pairs = list(grads_and_vars)
        return self._apply(optimizer, pairs, lambda: original(optimizer, pairs, *a, **k))

    def _apply(self, optimizer: Any, pairs: list[Any], apply: Callable[[], Any]) -> Any:
        pairs = [(variable, gradient) for gradient, variable in pairs if gradient is not None]
        if self._is_applying or private.in_v1_graph() or private.is_saving() or not pairs:
            return apply()
        for variable, _ in pairs:
            tracked = self._eager.find(variable)
            if tracked and self._optimizers.get(tracked) is not optimizer:
                self._optimizers[tracked] = optimizer
                tracked.squared_gradient = self._squares(optimizer, variable)
        self._is_applying = True
        try:
            if tf.executing_eagerly():
                return self._apply_eagerly(optimizer, pairs, apply)
            settings = self._settings(optimizer, pairs[0][0], bool(self._tracker.job.evidence))
            handles = [(_handle(variable), gradient) for variable, gradient in pairs]
            result = apply()
            add_note(StepNote(handles, settings, frames.location()))
            return result
        finally:
            self._is_applying = False

    def _apply_eagerly(self, optimizer: Any, pairs: list[Any], apply: Callable[[], Any]) -> Any:
        eager, tracker = self._eager, self._tracker
        variables: list[Tracked] = [eager.require(variable) for variable, _ in pairs]
        if not all(
            variable.trained and variable.used for variable in variables
        ):  # no tape was seen
            tracker.before_forward()
            tracker.prepare(variables, variables, [], late=True)
            tracker.took_gradient(new_forward_pass=True)
        if tracker.wants_evidence():
            with eager.muted():
                applied = {v: eager.gradient_edge(g) for v, (_, g) in zip(variables, pairs)}
                settings = self._settings(optimizer, pairs[0][0], changing=True)
                settings = {k: float(v) if tf.is_tensor(v) else v for k, v in settings.items()}
                values: dict[Edge, Any] = {edge: edge.tensor for edge in edges_of(applied)}
                note_step(tracker, Step(applied, settings), values)
        eager.settings = lambda: self._settings(optimizer, None, changing=False)
        return eager.optimize(apply)

    def _settings(self, optimizer: Any, variable: Any, changing: bool) -> dict[str, Any]:
        """With `changing`, also tensors: the rate, the step count, the first squared gradient."""
        config = {}
        with self._eager.muted(), tf.init_scope(), contextlib.suppress(Exception):
            config = optimizer.get_config()  # a schedule need not have one
        items = (config or vars(optimizer)).items()
        settings = {k: v for k, v in items if isinstance(v, (bool, int, float, np.generic))}
        rate = getattr(optimizer, "learning_rate", None) if changing else None
        if rate is not None and not callable(rate):
            settings["learning_rate"] = tf.convert_to_tensor(rate)
        if changing and hasattr(optimizer, "iterations"):
            settings["iterations"] = tf.cast(optimizer.iterations, tf.float32)
        squares = private.squared_gradient(optimizer, variable) if changing else None
        if squares is not None:
            settings["accumulator"] = tf.reshape(squares, [-1])[0]
        return {**settings, "class": type(optimizer).__name__}

    def _squares(
        self, optimizer: Any, variable: Any
    ) -> Callable[[], tuple[np.ndarray, float] | None]:
        """A function for Tracked.squared_gradient. The slot may not be there until it is called."""

        @functools.lru_cache(None)
        def find() -> Tracked | None:
            slot = private.squared_gradient(optimizer, variable)
            return None if slot is None else self._eager.find(slot)

        def read() -> tuple[np.ndarray, float] | None:
            slot, epsilon = find(), getattr(optimizer, "epsilon", 0.0)
            squares = slot.read() if slot else None
            return (
                None
                if squares is None
                else (squares, epsilon if isinstance(epsilon, float) else 0.0)
            )

        return read


def _backing(variable: Any) -> Any:
    """A Keras variable keeps its TensorFlow variable in `value`."""
    return variable if isinstance(variable, tf.Variable) else getattr(variable, "value", variable)


def _is_variable(source: Any) -> bool:
    return isinstance(_backing(source), tf.Variable)


def _handle(variable: Any) -> Any:
    return _backing(variable).handle
