"""Runs a program under the recorder."""

from __future__ import annotations

import itertools
import os
import sys
from typing import Any, Callable

from . import private
from .crashes import describe
from .draws import Draws
from .messages import End, Job
from .patches import Patches
from .recorder import Recorder, Stop
from .sessions import Sessions
from .tapes import Tapes


def watch(program: Callable[[], Any], job: Job, send: Callable[[Any], Any]) -> None:
    """Sends the program's trace. It ends with End, or with Redo."""
    with Patches() as patches:
        recorder = Recorder(job, send, Draws(patches, job.start_draws))
        Sessions(patches, recorder)
        tapes = Tapes(patches, recorder) if private.TF2 else None
        _fix_tensorflow_seeds(patches, job, tapes)
        pid = os.getpid()
        patches.wrap(os, "_exit", lambda end, code: (sys.exit if os.getpid() == pid else end)(code))
        try:
            end = call_program(program)
            if recorder.ended:
                return
            if end.error and job.xla and "PyFunc" in end.error and "XLA" in end.error:
                recorder.redo(xla=False)
            by_hand = tapes and tapes.assigned_without_gradient and not job.tapeless
            if by_hand and not recorder.count and not end.error:
                recorder.redo(tapeless=True)
            recorder.verify(recorder.variables)
            recorder.end(end)
        except Stop:
            pass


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


def _fix_tensorflow_seeds(patches: Patches, job: Job, tapes: Tapes | None) -> None:
    """Makes unseeded draws the same each time that one side runs."""
    counter = itertools.count(1)

    def get_seed(original: Callable[..., Any], op_seed: Any) -> Any:
        if tapes:
            tapes.saw_draw()
        seeds = original(op_seed)
        return (1 if job.legacy else 2, next(counter)) if seeds[0] is None else seeds

    patches.wrap(*private.hook("op_seed"), get_seed)
