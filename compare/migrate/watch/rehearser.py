"""Runs either side of a migration so that its answers can be compared, and sends them.

Both sides get the same draws. Every optimizer takes one small, smooth step in place of its own,
which the checker has compared already, so rounding cannot grow. This runs on Python 3.7 too.
"""

from __future__ import annotations

import builtins
import collections
import dataclasses
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ...agent.draws import Draws, Site
from ...agent.numpy_draws import NumPyDraws
from ...agent.patches import Patches
from ...agent.shuffles import share_shuffles
from ...agent.tensorflow_draws import TensorFlowDraws
from ...trace.events import End, Unshared
from ...trace.jobs import Job
from .substitute import Substitute

_STEP = 1e-3  # at most: enough to move weights off a start of zeros
_MOST_ANSWERS = 30  # of one run
_MOST_VALUES = 2000  # of one array, evenly spread
_CELL, _IN_CELL = "cell", 0.53  # what a cell draws: Keras lays its weights out differently


def watch(program: Callable[[], Any], job: Job, send: Callable[[Any], Any]) -> None:
    script = Substitute(program)
    events: list[Any] = []
    answers = _Answers(job, events.append, script.order["summaries"])
    with Patches() as patches:
        patches.set(builtins, "_tfparity_answer", answers.answer)
        patches.wrap(tf.Graph, "device", lambda device, graph, _: device(graph, None))
        NumPyDraws(patches, answers)
        share_shuffles(patches, _PureDraws(patches, answers))
        if job.legacy:
            patches.wrap(tf.compat.v1.train.Optimizer, "apply_gradients", _apply_gradients)
            patches.wrap(tf.compat.v1.Session.__mro__[1], "run", _run_inline)
        elif script.order["optimizes"]:
            import keras

            patches.wrap(keras.optimizers.Optimizer, "apply", _apply)
        error = script.run()
    by_chance = any(isinstance(each, Unshared) for each in events)
    send({"answers": list(answers.found.items()), "by_chance": by_chance})
    send(End(error=error))


class _PureDraws(TensorFlowDraws):
    def call(self, *args: Any, **kwargs: Any) -> Any:
        with self.draws.starting():  # so that tf.function can lift an initializer out
            return super().call(*args, **kwargs)


class _Answers(Draws):
    """TensorFlow's draws depend only on their size, so their order cannot matter."""

    def __init__(self, job: Job, report: Callable[[Any], None], summaries: bool) -> None:
        super().__init__(job, report)
        self._skipped = (bytes, dict) if summaries else ()  # TF1's summaries, and the rewrite's
        self.found: dict[int, list[Any]] = collections.defaultdict(list)

    def answer(self, site: int, value: Any) -> Any:
        if len(self.found[site]) < _MOST_ANSWERS:
            self.found[site].append([_sampled(np.asarray(each)) for each in self._parts(value)])
        return value

    def _parts(self, value: Any) -> list[Any]:
        if value is None or isinstance(value, self._skipped):
            return []
        if isinstance(value, dict):
            value = [value[key] for key in sorted(value)]
        nested = isinstance(value, (list, tuple))
        return [part for each in value for part in self._parts(each)] if nested else [value]

    def site(self, what: str, **about: Any) -> Site:
        return super().site(_CELL if _is_building_cell() else what, **about)

    def take(self, site: Site, family: str, shape: list[int], *args: Any, **kwargs: Any) -> Any:
        if site.what == _CELL:
            return np.full(shape, _IN_CELL)
        return super().take(site, family, shape, *args, **kwargs)

    def sources(self, site: Site, family: str, shape: list[int], settings: Any, token: Any) -> Any:
        if site.library != "tensorflow" or site.ahead or family == "buffer":
            return super().sources(site, family, shape, settings, token)
        draw = self._blank(site, family, shape, settings)
        return [dataclasses.replace(draw, key=[-1, draw.size])]


def _is_building_cell() -> bool:
    frame: Any = sys._getframe()
    while frame:
        if frame.f_code.co_name == "build" and "Cell" in type(frame.f_locals.get("self")).__name__:
            return True
        frame = frame.f_back
    return False


def _sampled(array: Any) -> list[Any]:
    values = array.ravel()[:: 1 + array.size // _MOST_VALUES]
    is_numeric = array.dtype.kind in "biuf"
    if array.dtype.kind == "c":
        is_numeric, values = True, np.concatenate([values.real, values.imag])
    return [list(array.shape), np.array(values, float) if is_numeric else repr(values.tolist())]


def _run_inline(
    run: Any, session: Any, fetches: Any, feed_dict: Any = None, *a: Any, **k: Any
) -> Any:
    """In one thread, as the checker runs it, so that a race in the graph ends the same way."""
    return run(session, fetches, feed_dict, tf.compat.v1.RunOptions(inter_op_thread_pool=-1))


def _steps(pairs: Any) -> list[Any]:
    dense = [(tf.convert_to_tensor(g), variable) for g, variable in pairs if g is not None]
    with tf.control_dependencies([g for g, _ in dense]):
        return [variable.assign_sub(_STEP * g / (1 + tf.abs(g))) for g, variable in dense]


def _apply_gradients(
    _: Any, optimizer: Any, grads_and_vars: Any, global_step: Any = None, name: Any = None
) -> Any:
    steps = _steps(grads_and_vars)
    with tf.control_dependencies(steps):
        return tf.group(steps if global_step is None else global_step.assign_add(1))


def _apply(_: Any, optimizer: Any, grads: Any, trainable_variables: Any) -> None:
    _steps(zip(grads, trainable_variables))
