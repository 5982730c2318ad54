"""Runs a program under the hooks."""

from __future__ import annotations

import functools
import os
import sys
from dataclasses import replace
from typing import Any, Callable, Iterator

from ..trace.events import End, Event
from ..trace.jobs import Job
from ..trace.reader import Reader
from ..trace.ring import Ring
from . import frames, private
from .crashes import describe
from .draws import Draws
from .eager import Eager
from .follower import Follower
from .functions import Functions
from .inputs import watch_inputs
from .numpy_draws import NumPyDraws
from .patches import Patches
from .queues import share_queues
from .sessions import Sessions
from .shuffles import share_shuffles
from .tapes import Tapes
from .tensorflow_draws import TensorFlowDraws
from .tf1 import caveats
from .tracker import Stop, Tracker
from .writer import Writer

_LAYERS = ("keras_layer", "tf_keras_layer", "tf_keras_v1_layer") if private.TF2 else ("tf1_layer",)


def watch(
    program: Callable[[], Any],
    job: Job,
    send: Callable[[Any], None],
    legacy: Iterator[Event] | None = None,
) -> None:
    """Sends the program's trace. Given the legacy trace, follows that and sends a Pass."""
    ring = Ring(int(job.ring), writes=legacy is None) if job.ring else None
    sink = Writer(send, ring) if legacy is None else Follower(job, Reader(legacy, ring), send)
    draws = Draws(job, sink.event)
    tracker = Tracker(job, sink, draws)
    files: dict[str, str] = {}
    if isinstance(sink, Follower):
        draws.offered = sink.offered_draws
    with Patches() as patches:
        sessions = Sessions(patches, tracker)
        eager = Eager(patches, tracker) if private.TF2 else None
        if eager:
            Tapes(patches, eager)
            Functions(patches, eager)
        NumPyDraws(patches, draws)
        hooks = (eager.muted, eager.drew) if eager else ()
        share_shuffles(patches, TensorFlowDraws(patches, draws, *hooks))
        share_queues(patches, draws)
        _note_lines(patches, job)
        if job.digests:
            watch_inputs(patches, files)
        pid = os.getpid()
        patches.wrap(os, "_exit", lambda end, code: (sys.exit if os.getpid() == pid else end)(code))
        tracker.epilogue = lambda end: replace(
            end, files=files, obstacle=sessions.obstacle or " ".join(caveats) or None
        )
        try:
            end = call_program(program)
            if eager and not end.error:
                eager.finish_evaluation()
            tracker.end(end)
        except Stop:
            tracker.end(End(stopped=True))


def call_program(program: Callable[[], Any]) -> End:
    try:
        program()
    except (Stop, KeyboardInterrupt):
        raise
    except SystemExit as exit:
        if exit.code not in (0, None):
            said = f"status {exit.code}" if isinstance(exit.code, int) else f"'{exit.code}'"
            return End(error=f"it exited with {said}")
    except BaseException as error:
        return describe(error)
    return End()


def _note_lines(patches: Patches, job: Job) -> None:
    """Remembers which line made each layer, and for evidence each operation."""
    patches.callback(frames.forget_layers)
    for name in _LAYERS:
        private.wrap_when_imported(patches, name, frames.note_layer)
    if job.evidence:
        patches.wrap(
            *private.hook("new_operation"), functools.partial(_note_operation, job.operations)
        )


def _note_operation(settings: bool, original: Any, graph: Any, op: Any, *a: Any, **k: Any) -> None:
    original(graph, op, *a, **k)
    op.tfparity_caller = frames.caller(settings)
