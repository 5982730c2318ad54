"""A function of no arguments, run in the caller's own process."""

import contextlib
import functools
import inspect
import itertools
import os
import sys
import tempfile
import textwrap
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import InputError
from ..trace.codec import read_message, write_message
from ..trace.events import End, Event
from ..trace.jobs import Job, Pass
from .scratch import scratch

_KEPT_IN_MEMORY_BYTES = 64_000_000
_ONE_AT_A_TIME = threading.RLock()  # watching changes the whole process


class Function:
    shares_memory = False

    def __init__(
        self, function: Callable[[], Any], show_output: bool = False, writes_files: bool = True
    ) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        try:
            inspect.signature(function).bind()
        except TypeError as error:
            raise InputError(
                f"{self.name} has to be callable with no arguments: {error}."
            ) from None
        self._function, self._show_output, self._writes_files = function, show_output, writes_files

    @functools.cached_property
    def source(self) -> bytes | None:
        try:
            return textwrap.dedent(inspect.getsource(self._function)).encode()
        except (OSError, TypeError):
            return None

    def close(self) -> None:
        pass

    def follow(self, job: Job, legacy: Iterator[Event], progress: Callable[[int], None]) -> Pass:
        found: list[Pass] = []
        first = next(legacy)  # a legacy function runs now, and not under this one's hooks
        self._watch(
            job,
            lambda message: (
                found.append(message) if isinstance(message, Pass) else progress(message.updates)
            ),
            itertools.chain([first], legacy),
        )
        return found[0]

    @contextlib.contextmanager
    def trace(self, job: Job) -> Iterator[Iterator[Event]]:
        """Two functions cannot share a process's state, so this one runs to its end first."""

        def events() -> Iterator[Event]:
            event = None
            while not isinstance(event, End):
                event = read_message(spool)
                yield event

        with tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY_BYTES) as spool:
            self._watch(job, functools.partial(write_message, spool))
            spool.seek(0)
            yield events()

    def _watch(
        self, job: Job, send: Callable[[Any], None], legacy: Iterator[Event] | None = None
    ) -> None:
        from ..agent.watch import watch

        with _ONE_AT_A_TIME, self._apart(job):
            watch(self._function, job, send, legacy)

    @contextlib.contextmanager
    def _apart(self, job: Job) -> Iterator[None]:
        import tensorflow as tf

        from ..agent import private, sandbox
        from ..agent.patches import Patches
        from ..agent.plots import never_wait

        with Patches() as patches:
            patches.enter_context(private.modes_restored())
            if job.legacy:
                with private.quiet():
                    tf.compat.v1.disable_eager_execution()
            elif tf.config.list_physical_devices("GPU"):
                patches.enter_context(tf.device("CPU"))
            if self._writes_files:
                sandbox.enter_for_now(patches, patches.enter_context(scratch()))
            never_wait(patches)
            output = sys.stderr
            if not self._show_output:
                output = patches.enter_context(open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
            patches.set(sys, "stdout", output)
            yield
