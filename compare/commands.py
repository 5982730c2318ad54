"""What each command does. Each returns its exit status, and imports only what it needs."""

import contextlib
import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .files import refuse_unwritable
from .report.terminal import printable, progress_line, show

if TYPE_CHECKING:
    from .result import Result

EXIT_STATUS = {"equivalent": 0, "different": 1, "error": 2, "undecided": 3}
_WORST_FIRST = ["error", "different", "undecided", "equivalent"]


def check(options: Namespace) -> int:
    from .check import check_references
    from .report.text import describe_check

    _prepare_report(options, [])
    with progress_line() as progress:
        programs, datasets = check_references(options.names, progress)
    verdict = min((result.verdict for result in [*programs, *datasets]), key=_WORST_FIRST.index)
    everything = {"verdict": verdict, "programs": programs, "datasets": datasets}
    text = describe_check(programs, datasets, verdict)
    return _deliver(options, verdict, everything, text, programs, datasets)


def scripts(options: Namespace) -> int:
    from .programs import check_programs
    from .report.text import describe

    _prepare_report(options, [options.old, options.new])
    with progress_line(quiet=options.show_output) as progress:
        result = check_programs(options.old, options.new, progress=progress, **_checking(options))
    return _deliver(options, result.verdict, result, describe(result), [result], [])


def migrate(options: Namespace) -> int:
    from .migrate.migration import migrate_program
    from .report.text import describe

    _prepare_report(options, [options.old, options.output])
    with progress_line(quiet=options.show_output) as progress:
        how = {"force": options.force, "progress": progress, **_checking(options)}
        result = migrate_program(options.old, options.output, **how)
    return _deliver(options, result.verdict, result, describe(result), [result], [])


def _checking(options: Namespace) -> dict[str, Any]:
    """The command line's options, as check_programs takes them."""
    same = "updates", "allow", "legacy_python", "eager_python", "timeout", "show_output"
    return {
        **{name: getattr(options, name) for name in same},
        "mapping": dict(options.map),
        "legacy_args": options.script_args + options.legacy_args,
        "eager_args": options.script_args + options.eager_args,
        "with_losses": bool(options.report),
    }


def explain(options: Namespace) -> int:
    from .migrate.explain.explanation import explain_program
    from .migrate.explain.text import describe
    from .report.json import dumps

    _prepare_report(options, [options.old])
    with progress_line(quiet=options.show_output) as progress:
        progress("running the script")
        found = explain_program(
            options.old,
            args=options.script_args + options.legacy_args,
            python=options.legacy_python,
            updates=options.updates,
            timeout=options.timeout,
            show_output=options.show_output,
        )
    if options.report:
        from .migrate.explain.page import write_page

        write_page(options.report, found)
    show(dumps(found) if options.json else describe(found))
    return 0


def weights(options: Namespace) -> int:
    from .migrate.weights.text import describe, wrap
    from .migrate.weights.transfer import Mismatch, move_weights
    from .run.script import Script
    from .trace.recording import is_recording

    if is_recording(options.old):
        raise InputError(f"{options.old} is a recording. Moving weights needs the script itself.")
    with contextlib.ExitStack() as stack:
        sides = []
        for path, legacy, args, python in [
            (options.old, True, options.legacy_args, options.legacy_python),
            (options.new, False, options.eager_args, options.eager_python),
        ]:
            how = options.script_args + args, python, options.timeout, options.show_output
            sides.append(stack.enter_context(contextlib.closing(Script(path, legacy, *how))))
        try:
            with progress_line(quiet=options.show_output) as progress:
                moved = move_weights(
                    sides[0],
                    sides[1],
                    options.checkpoint,
                    options.output,
                    model=options.model,
                    mapping=dict(options.map),
                    updates=options.updates,
                    progress=progress,
                )
        except Mismatch as mismatch:
            show(printable(wrap(f"Nothing was written. {mismatch}")))
            return EXIT_STATUS["different"]
    show(describe(moved, options.output))
    return 0


def data(options: Namespace) -> int:
    from .workers import tensorflow_workers

    _prepare_report(options, [options.file])
    with tensorflow_workers(1) as worker, progress_line() as progress:
        from .data import check_file  # after the worker has set off
        from .report.text import describe

        result = check_file(
            options.file,
            target=options.target,
            features=options.features and ",".join(options.features).split(","),
            degree=options.degree,
            intercept=not options.no_intercept,
            max_updates=options.max_updates,
            worker=worker,
            progress=progress,
        )
    return _deliver(options, result.verdict, result, describe(result), [], [result])


def run(options: Namespace) -> int:
    from .run.source_files import WORKER, read_source

    read_source(options.old)
    command = [sys.executable, str(WORKER), "run", "legacy", str(options.old), *options.args]
    if os.name == "posix":  # the script then gets signals, and ends, as if it were run directly
        os.execv(sys.executable, command)
    return subprocess.call(command)


def record(options: Namespace) -> int:
    from .run.record import record as save
    from .run.script import Script

    refuse_unwritable(options.output, [options.old])
    args = options.script_args + options.legacy_args
    script = Script(
        options.old, True, args, options.legacy_python, options.timeout, options.show_output
    )
    with contextlib.closing(script), progress_line(quiet=options.show_output) as progress:
        count = save(script, options.output, options.updates, options.max_size * 10**6, progress)
    show(printable(f"Recorded {count:,} updates of {options.old} in {options.output}."))
    return 0


def _prepare_report(options: Namespace, inputs: list[Path]) -> None:
    if options.report:
        refuse_unwritable(options.report, inputs)


def _deliver(
    options: Namespace,
    verdict: str,
    as_json: object,
    as_text: str,
    programs: Sequence["Result"],
    datasets: Sequence["Result"],
) -> int:
    from .report.json import dumps

    # JSON waits for the report, since a failed write has to be the one object that is printed.
    if not options.json:
        show(as_text)
    if options.report:
        from .report.html import write_report

        with progress_line() as progress:
            progress("drawing the report")
            write_report(options.report, verdict, programs, datasets)
    if options.json:
        show(dumps(as_json))
    return EXIT_STATUS[verdict]
