"""A function of no arguments, run in the caller's own process."""

import contextlib
import functools
import inspect
import os
import sys
import tempfile
import textwrap
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ..agent.messages import End, Job, Redo, read_message, write_message
from ..errors import InputError
from .scratch import scratch

_KEPT_IN_MEMORY_BYTES = 64_000_000
_ONE_AT_A_TIME = threading.RLock()  # watching changes the whole process


class Function:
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

    def play(self, job: Job, listen: Callable[[Any], Any]) -> None:
        from ..agent.recorder import Stop
        from ..agent.watch import watch

        raised: list[BaseException] = []

        def send(message: Any) -> Any:
            # TensorFlow and the program stand between here and the caller, and would mangle it.
            try:
                if not raised:
                    return listen(message)
            except BaseException as error:
                raised.append(error)
            raise Stop

        with _ONE_AT_A_TIME, self._apart(job):
            watch(self._function, job, send)
        if raised:
            raise raised[0]

    @contextlib.contextmanager
    def trace(self, job: Job) -> Iterator[Iterator[Any]]:
        """Two functions cannot share a process's state, so this one runs to its end first."""

        def messages() -> Iterator[Any]:
            message = None
            while not isinstance(message, End | Redo):
                message = read_message(spool)
                yield message

        with tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY_BYTES) as spool:
            self.play(job, functools.partial(write_message, spool))
            spool.seek(0)
            yield messages()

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
