"""Checks a user's migration, given as files or as functions."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.util import decode_source
from pathlib import Path

from .errors import InputError
from .judge.decide import decide
from .report.text import describe
from .result import Result, Source
from .run.function import Function
from .run.pair import run_pair
from .run.passes import Options, Setup
from .run.process import Interpreter
from .run.script import Script
from .trace.recording import Recording, is_recording

Program = str | os.PathLike[str] | Callable[[], object]
ALLOWABLE = ("start", "state", "evaluation", "dtype", "column-order")


def check_programs(
    old: Program,
    new: Program,
    *,
    updates: int | None = None,
    mapping: Mapping[str, str] | None = None,
    allow: str | Iterable[str] = (),
    legacy_args: Sequence[str] = (),
    eager_args: Sequence[str] = (),
    legacy_python: str | None = None,
    eager_python: str | None = None,
    timeout: float | None = None,
    show_output: bool = False,
    with_losses: bool = False,
    progress: Callable[[str], None] = lambda status: None,
    interpreters: Mapping[str, Interpreter] | None = None,
) -> Result:
    """Runs a TF1 program and its rewrite on the same draws, and compares all that they do.

    Each is a script, a notebook or a function of no arguments; `old` may also be a recording.
    A program that crashes gives the verdict "error". Bad input raises InputError.
    `interpreters`, by side, are for a caller that has TensorFlow loaded for them already.
    """
    if updates is not None and updates < 1:
        raise InputError(f"The number of updates to check has to be 1 or more, not {updates}.")
    allowed = _allowed(allow)

    def load(program: Program, legacy: bool) -> Script | Function:
        args, python = (legacy_args, legacy_python) if legacy else (eager_args, eager_python)
        if callable(program):
            if args or python:
                raise InputError("Arguments and interpreters apply to scripts, not to functions.")
            return Function(program, show_output)
        if is_recording(_path(program)):
            raise InputError(f"{program} is a recording, which can only be the first program.")
        started = (interpreters or {}).get("legacy" if legacy else "eager")
        return Script(_path(program), legacy, args, python, timeout, show_output, started)

    with contextlib.ExitStack() as stack:
        recorded = not callable(old) and is_recording(_path(old))
        legacy = Recording(_path(old)) if recorded else load(old, legacy=True)
        stack.callback(legacy.close)
        eager = load(new, legacy=False)
        stack.callback(eager.close)
        if isinstance(legacy, Recording) and legacy.limit:
            updates = min(updates or legacy.limit, legacy.limit)
        options = Options(updates, dict(mapping or {}), allowed, with_losses, progress)
        if isinstance(legacy, Recording):
            run = run_pair(legacy, eager, options, Setup(sharing=legacy.sharing))
            notes = [
                f"{name} has changed since it was recorded." for name in legacy.changed_files()
            ]
            run = replace(run, unchecked=legacy.unchecked, notes=notes)
        else:
            run = run_pair(legacy, eager, options)
    result = decide(run, f"{legacy.name} against {eager.name}")
    for side, program in [("legacy", legacy), ("eager", eager)]:  # as the user spelled it
        if (
            result.locations
            and (place := result.locations[side])
            and not os.path.isabs(program.name)
        ):
            result.locations[side] = place.removeprefix(os.getcwd() + os.sep)
    if legacy.source is not None and eager.source is not None:
        result.exhibits.sources = (
            _source(legacy.name, legacy.source),
            _source(eager.name, eager.source),
        )
    return result


def assert_equivalent(old: Program, new: Program, **options: object) -> Result:
    """check_programs, raising an AssertionError unless the verdict is "equivalent"."""
    __tracebackhide__ = True
    result = check_programs(old, new, **options)  # type: ignore[arg-type]
    if result.verdict != "equivalent":
        raise AssertionError(describe(result))
    return result


def _allowed(allow: str | Iterable[str]) -> frozenset[str]:
    words = [allow] if isinstance(allow, str) else list(allow)
    kinds = frozenset(kind.strip() for word in words for kind in word.split(",")) - {""}
    if unknown := sorted(kinds - set(ALLOWABLE)):
        raise InputError(f"{unknown[0]!r} cannot be allowed. These can: {', '.join(ALLOWABLE)}.")
    return kinds


def _path(program: object) -> Path:
    if not isinstance(program, str | os.PathLike):
        raise InputError(f"A program is a path or a function, not {type(program).__name__}.")
    return Path(program)


def _source(name: str, code: bytes) -> Source:
    try:
        return Source(name, decode_source(code))
    except (SyntaxError, UnicodeDecodeError):  # the verdict is then an error that says so
        return Source(name, code.decode(errors="replace"))
