"""`tfparity migrate`: watches a TF1 program, writes its rewrite, and checks the pair."""

import ast
import dataclasses
import warnings
from pathlib import Path
from typing import Any

import libcst as cst

from ..errors import InputError
from ..files import refuse_unwritable, replacing
from ..programs import check_programs
from ..result import Cause, Result
from . import rewriting
from .finishing import MARK, find_manual
from .normalize.spelling import respell
from .tree import source, syntax
from .tree.documents import Notebook, Script, read_document
from .tree.program import CELL, Program
from .watch.watching import watch

_MOST_PLACES = 12  # in one note


def migrate_program(old: Path, new: Path, force: bool = False, **options: Any) -> Result:
    """Writes `new`, and returns the verdict on it. `options` are those of `check_programs`.

    A rewrite with untranslated places is written as a draft, and is "undecided".
    """
    _refuse_output(old, new, force)
    document = read_document(old)
    program = _parse(old, document)
    options.get("progress", lambda status: None)("watching the original")
    error = watch(
        program,
        rewriting.tensorflow_names(document.source),
        old,
        updates=options.get("updates"),
        args=options.get("legacy_args", ()),
        python=options.get("legacy_python"),
        timeout=options.get("timeout"),
        show_output=options.get("show_output", False),
    )
    if error:
        respell(program)
        find_manual(program)
        summary = (
            f"{old} has to run before it can be migrated, and it failed: {error}. "
            "`tfparity run` shows the traceback."
        )
        return Result(str(old), "error", summary, causes=_causes(program, document))
    unreached = _unreached(program)
    with replacing(new) as file:
        file.write(document.with_source(rewriting.rewrite(program)))
    if program.problems:
        summary = f"{new} is a draft, and was not checked. Its {MARK} lines say what is left."
        result = Result(str(old), "undecided", summary, causes=_causes(program, document))
    else:
        result = _checked(program, old, new, options)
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


def _checked(program: Program, old: Path, new: Path, options: dict[str, Any]) -> Result:
    result = check_programs(old, new, **options)
    if result.verdict == "equivalent" and not program.run.variables:
        summary = "It has no variables, so there was nothing to compare."
        result = dataclasses.replace(result, verdict="undecided", summary=summary)
    if result.verdict == "equivalent":
        result.summary = f"Wrote {new}. {result.summary}"
    else:
        result.summary = f"Wrote {new}, but take it as a draft. {result.summary}"
    return result


def _causes(program: Program, document: Script | Notebook) -> list[Cause]:
    return [
        Cause("untranslated", f"{document.place(problem.line)}: {problem.message.rstrip('.')}")
        for problem in sorted(program.problems)
    ]


def _unreached(program: Program) -> list[int]:
    """The lines that use TensorFlow, and that the checked part of the run never got to."""
    lines = []
    for statement in program.statements():
        calls = [call for call in syntax.calls(statement.node) if syntax.called(call) != CELL]
        ours = any(
            syntax.called(c).startswith("tf.")
            or syntax.method(c) in ("run", "eval", "save", "restore")
            for c in calls
        )
        if ours and not any(program.fact(call).line in program.run.reached for call in calls):
            lines.append(statement.line)
    return lines


def _places(document: Script | Notebook, lines: list[int]) -> str:
    shown = "; ".join(map(document.place, lines[:_MOST_PLACES])).replace("; line", ",")
    return shown + (f" and {len(lines) - _MOST_PLACES} more" if len(lines) > _MOST_PLACES else "")
