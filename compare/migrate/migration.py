"""`tfparity migrate`: watches a TF1 program, writes its rewrite, and checks the pair."""

import ast
import contextlib
import dataclasses
import warnings
from pathlib import Path
from typing import Any

import libcst as cst

from ..errors import InputError
from ..files import refuse_unwritable, replacing
from ..programs import check_programs
from ..result import Cause, Result
from ..run.process import Interpreter
from . import rewriting
from .finishing import MARK, find_manual
from .normalize.spelling import respell
from .rehearsal import Rehearsal, rehearse
from .tree import source, syntax
from .tree.documents import Notebook, Script, read_document
from .tree.program import CELL, Program
from .watch.watching import Runner, open_runner, watch

_MOST_PLACES = 12  # in one note


def migrate_program(old: Path, new: Path, force: bool = False, **options: Any) -> Result:
    """Writes `new`, and returns the verdict on it. `options` are those of `check_programs`.

    A rewrite with untranslated places is written as a draft, and is "undecided".
    """
    _refuse_output(old, new, force)
    document = read_document(old)
    program = _parse(old, document)
    with contextlib.ExitStack() as stack:
        # Both sides load TensorFlow at once, and keep it for every step.
        options["interpreters"] = {}
        for side, imports in [("legacy", []), ("eager", ["keras"])]:
            python, show_output = options.get(f"{side}_python"), options.get("show_output", False)
            started = Interpreter(python, side, old, show_output, *imports)
            options["interpreters"][side] = stack.enter_context(contextlib.closing(started))
        legacy = stack.enter_context(open_runner(old, "legacy", options))
        return _migrate(program, document, old, new, legacy, options)


def _migrate(
    program: Program,
    document: Script | Notebook,
    old: Path,
    new: Path,
    legacy: Runner,
    options: dict[str, Any],
) -> Result:
    options.get("progress", lambda status: None)("watching the original")
    names = rewriting.tensorflow_names(document.source)
    error = watch(program, names, legacy, options.get("updates"))
    if error:
        respell(program)
        find_manual(program)
        summary = (
            f"{old} has to run before it can be migrated, and it failed: {error}. "
            "`tfparity run` shows the traceback."
        )
        return Result(str(old), "error", summary, causes=_causes(program, document))
    uses = _uses_of_tensorflow(program)
    with replacing(new) as file:
        file.write(document.with_source(rewriting.rewrite(program)))
    if program.problems:
        summary = f"{new} is a draft, and was not checked. Its {MARK} lines say what is left."
        result = Result(str(old), "undecided", summary, causes=_causes(program, document))
    else:
        result = _checked(program, document, old, new, legacy, options)
    unreached = [line for line, lines in uses.items() if program.run.reached.isdisjoint(lines)]
    for lines, sentence in [
        (unreached, "Translated but unchecked, since the run did not get there"),
        (program.dropped, "Left out, since no run needs them"),
    ]:
        result.notes += [f"{sentence}: {_places(document, lines)}."] * bool(lines)
    if others := ", ".join(program.run.other_files):
        result.notes.append(
            f"These files use TensorFlow too, and were not rewritten: {others}. "
            "If they build graph, move that code into the script and migrate again."
        )
    return result


def _refuse_output(old: Path, new: Path, force: bool) -> None:
    refuse_unwritable(new, [old])
    if new.exists() and not force:
        raise InputError(f"{new} exists. Give --force to replace it.")
    if (old.suffix.lower() == ".ipynb") != (new.suffix.lower() == ".ipynb"):
        raise InputError(f"A notebook gives a notebook and a script a script, so not {new}.")


def _parse(old: Path, document: Script | Notebook) -> Program:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(document.source)  # for Python's own message
        return source.parse(document.source)
    except (SyntaxError, cst.ParserSyntaxError) as error:
        line = error.lineno if isinstance(error, SyntaxError) else error.raw_line
        why = getattr(error, "msg", "bad syntax").rstrip(".?")
        raise InputError(
            f"{old}, {document.place(line or 1)}, is not Python 3: {why}. "
            "If it is Python 2, convert it with 2to3 first."
        ) from None


def _checked(
    program: Program,
    document: Script | Notebook,
    old: Path,
    new: Path,
    legacy: Runner,
    options: dict[str, Any],
) -> Result:
    result = Result(str(old), "undecided", "It returns nothing, so there was nothing to compare.")
    if program.run.updates or "keras" in program.original:
        result = check_programs(old, new, **options)
    idle = result.verdict == "undecided" and not program.run.optimizes
    if result.verdict == "equivalent" or idle:
        options.get("progress", lambda status: None)("comparing the answers")
        with open_runner(new, "eager", options) as eager:
            result = _with_answers(result, rehearse(program, legacy, eager), program, document)
    but = "." if result.verdict == "equivalent" else ", but take it as a draft."
    result.summary = f"Wrote {new}{but} {result.summary}"
    return result


def _with_answers(
    result: Result, found: Rehearsal, program: Program, document: Script | Notebook
) -> Result:
    if found.crash:
        summary = f"Run to its end, the rewrite failed: {found.crash}."
        return dataclasses.replace(result, verdict="error", summary=summary)
    if found.difference:
        line, how = found.difference
        causes = [Cause("evaluation", f"the run at {document.place(line)} differs: {how}")]
        summary = "A run returns something else in the rewrite."
        return dataclasses.replace(result, verdict="different", summary=summary, causes=causes)
    if found.skipped:
        result.notes.append(f"What the runs return was not compared, since {found.skipped}.")
        return result
    program.run.reached = (program.run.reached | program.run.late) - program.run.upset
    if not found.compared:
        return result
    lead = result.summary if result.verdict == "equivalent" else "It trains nothing."
    how = " with their loops cut short" * bool(program.run.cuts)
    answers = f"{found.compared:,} answer{'s' * (found.compared > 1)}"
    summary = f"{lead} Run to their ends{how}, both programs gave the same {answers}."
    return dataclasses.replace(result, verdict="equivalent", summary=summary)


def _causes(program: Program, document: Script | Notebook) -> list[Cause]:
    return [
        Cause("untranslated", f"{document.place(problem.line)}: {problem.message.rstrip('.')}")
        for problem in sorted(program.problems)
    ]


def _uses_of_tensorflow(program: Program) -> dict[int, set[int]]:
    """By the first line of each statement that uses TensorFlow: the lines of its calls."""
    found = {}
    for statement in program.statements():
        calls = [call for call in syntax.calls(statement.node) if syntax.called(call) != CELL]
        if any(
            syntax.called(c).startswith("tf.")
            or syntax.method(c) in ("run", "eval", "save", "restore")
            for c in calls
        ):
            found[statement.line] = {program.fact(call).line for call in calls}
    return found


def _places(document: Script | Notebook, lines: list[int]) -> str:
    shown = "; ".join(map(document.place, lines[:_MOST_PLACES])).replace("; line", ",")
    return shown + (f" and {len(lines) - _MOST_PLACES} more" if len(lines) > _MOST_PLACES else "")
