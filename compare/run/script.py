"""A user's .py file or notebook, run in a process of its own."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..trace.events import End, Event, Events
from ..trace.jobs import Job, Pass, Side
from .process import Interpreter, Line
from .scratch import scratch, unmask
from .source_files import notebook_cells, read_source


class Script:
    shares_memory = sys.platform == "linux"

    def __init__(
        self,
        path: Path,
        legacy: bool,
        args: Sequence[str] = (),
        python: str | None = None,
        timeout: float | None = None,
        show_output: bool = False,
        interpreter: Interpreter | None = None,
    ) -> None:
        """An `interpreter` that is given has been started for this side, and is left running."""
        self.name = str(path)
        self.source = read_source(path)
        self._cells = notebook_cells(path)
        self._path, self._args, self._timeout = path.resolve(), list(args), timeout
        side = "legacy" if legacy else "eager"
        self._interpreter = interpreter or Interpreter(python, side, self._path, show_output)
        self._is_borrowed = interpreter is not None

    def close(self) -> None:
        if not self._is_borrowed:
            self._interpreter.close()

    @contextlib.contextmanager
    def trace(self, job: Job) -> Iterator[Iterator[Any]]:
        """What the job's observer sends, up to its End."""

        def messages() -> Iterator[Any]:
            # It may be waiting for shared memory that a rewrite which has ended will never free.
            message, nothing = None, Events([]) if job.ring else None
            while not isinstance(message, End):
                message = self._guarded(lambda: line.receive(nothing))
                yield _unmasked(message, place) if isinstance(message, End) else message

        with self._execution(job) as (line, place):
            yield messages()

    def follow(self, job: Job, legacy: Iterator[Event], progress: Callable[[int], None]) -> Pass:
        """Hands the script's process the legacy trace, and waits for what it makes of it."""

        def answer() -> Pass:
            event = next(legacy, None)
            while True:
                if event is not None and not line.has_message:
                    event = next(legacy, None) if line.send(event) else event
                elif isinstance(message := line.receive(), Pass):
                    return message
                else:
                    progress(message.updates)

        with self._execution(job) as (line, place):
            found = self._guarded(answer)
            if isinstance(found, End):
                return Pass(eager=Side(end=found), compared=-1)
            return replace(found, eager=replace(found.eager, end=_unmasked(found.eager.end, place)))

    def _guarded(self, receive: Callable[[], Any]) -> Any:
        try:
            return receive()
        except TimeoutError as late:
            return End(error=str(late))
        except EOFError:
            return End(error=self._interpreter.explain_death())

    @contextlib.contextmanager
    def _execution(self, job: Job) -> Iterator[tuple[Line, Path]]:
        with scratch() as place:
            order = {
                "job": job,
                "script": str(self._path),
                "cells": self._cells,
                "args": self._args,
                "scratch": str(place),
                "folder": str(Path.cwd()),
            }
            with self._interpreter.execute(order, self._timeout) as line:
                yield line, place


def _unmasked(end: End, place: Path) -> End:
    error, traceback = (text and unmask(text, place) for text in (end.error, end.traceback))
    return replace(end, error=error, traceback=traceback)
