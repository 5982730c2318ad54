"""A user's .py file or notebook, run in a process of its own."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..agent.messages import QUESTIONS, End, Evidence, Job, Redo, Start
from .process import Interpreter
from .scratch import scratch, unmask
from .source_files import notebook_cells, read_source


class Script:
    def __init__(
        self,
        path: Path,
        legacy: bool,
        args: Sequence[str] = (),
        python: str | None = None,
        timeout: float | None = None,
        show_output: bool = False,
    ) -> None:
        self.name = str(path)
        self.source = read_source(path)
        self._cells = notebook_cells(path)
        self._path, self._args, self._timeout = path.resolve(), list(args), timeout
        side = "legacy" if legacy else "eager"
        self._interpreter = Interpreter(python, side, self._path, show_output)

    def close(self) -> None:
        self._interpreter.close()

    def play(self, job: Job, listen: Callable[[Any], Any]) -> None:
        with self._execution(job) as (messages, answer):
            for message in messages:
                reply = listen(message)
                if isinstance(message, QUESTIONS):
                    answer(reply)

    @contextlib.contextmanager
    def trace(self, job: Job) -> Iterator[Iterator[Any]]:
        with self._execution(job) as (messages, _):
            yield messages

    @contextlib.contextmanager
    def _execution(self, job: Job) -> Iterator[tuple[Iterator[Any], Callable[[Any], None]]]:
        with contextlib.ExitStack() as stack:
            place = stack.enter_context(scratch())
            order = {
                "job": job,
                "script": str(self._path),
                "cells": self._cells,
                "args": self._args,
                "scratch": str(place),
                "folder": str(Path.cwd()),
            }
            line = stack.enter_context(self._interpreter.execute(order, self._timeout))

            def messages() -> Iterator[Any]:
                message = None
                while not isinstance(message, End | Redo):
                    try:
                        message = line.receive()
                    except TimeoutError as late:
                        message = End(error=str(late))
                    except EOFError:
                        message = End(error=self._interpreter.explain_death())
                    for text in ("location", "error", "traceback"):
                        if isinstance(message, Start | Evidence | End) and vars(message).get(text):
                            setattr(message, text, unmask(getattr(message, text), place))
                    yield message

            yield messages(), line.send
