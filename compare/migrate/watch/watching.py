"""Runs the script once, and records on each expression the values that it had."""

import contextlib
import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import libcst as cst

from ...errors import InputError
from ...run.script import Script
from ...trace.events import End
from ...trace.jobs import Job
from ..tree import source, syntax
from ..tree.facts import Fact, Run
from ..tree.program import CELL, Program, Statement
from ..tree.syntax import Node

_WATCHED = (
    *(cst.Name, cst.Attribute, cst.Subscript, cst.Call, cst.IfExp, cst.Comparison),
    *(cst.BinaryOperation, cst.UnaryOperation, cst.BooleanOperation),
    *(cst.List, cst.Tuple, cst.Dict, cst.ListComp, cst.DictComp),
)
_BRACKETS = {"lpar": [cst.LeftParen()], "rpar": [cst.RightParen()]}


def watch(
    program: Program,
    names: list[str],
    path: Path,
    updates: int | None = None,
    args: Sequence[str] = (),
    **options: Any,
) -> str | None:
    """Fills in the program's facts. `names` are looked for in TF2. Returns the run's error."""
    with tempfile.TemporaryDirectory() as folder:
        order = Path(folder, "order.json")
        order.write_text(json.dumps({"source": instrumented(program), "names": names}))
        script = Script(path, legacy=True, args=[str(order), *args], **options)
        with contextlib.closing(script), script.trace(job(updates)) as messages:
            received = list(messages)
    end: End = received[-1]
    reports = [message for message in received if isinstance(message, dict)]
    if not reports:
        raise InputError(f"Cannot migrate {path}, since it does not run: {end.error}.")
    learn(program, reports[0])
    return end.error


def job(updates: int | None) -> Job:
    return Job(legacy=True, limit=updates, observer="migrate.watch.observer")


def instrumented(program: Program) -> str:
    """The source, with each expression that is read passed through the observer."""
    # A notebook may import from __future__ in any cell, and one module may not.
    kept = [
        s for s in program.root.body if not re.match(f"from __future__|{CELL}", syntax.code(s.node))
    ]
    root = Statement(program.root.node, body=[_copy(program, each) for each in kept])
    return source.render(Program(root))


def learn(program: Program, report: dict[str, Any]) -> None:
    samples, late = dict(report["samples"]), set(report["late"])
    variables = {each["id"]: each for each in report["variables"]}
    run = Run(report["events"], variables, report["missing"], report["other_files"])
    program.run, run.moves_statistics = run, bool(report.get("moves_statistics"))
    for fact in program.facts.values():
        fact.samples = samples.get(fact.path[0], [])
        if fact.samples and fact.path[0] not in late:
            run.reached.add(fact.line)
    _infer(program)


def _copy(program: Program, statement: Statement) -> Statement:
    node = statement.node
    stored = {each for inner in syntax.descendants(node) for each in _stored(inner)}
    number = {each: program.fact(each).path for each in stored}
    skipped = set(number.values())

    def report(each: Node) -> Node:
        path = program.fact(each).path
        if not isinstance(each, _WATCHED) or not path or path in skipped:
            return None
        if isinstance(each, cst.Name) and each.value == "super":
            return None
        if not isinstance(each, cst.Call):
            return program.fill(f"_tfparity_see({path[0]}, {{each}})", each=each)
        given = [_apart(arg) for arg in each.args]
        entered = syntax.argument(syntax.parse(f"_tfparity_enter({path[0]})"), "**")
        whole = each.with_changes(args=[*given, entered])
        return program.fill(f"_tfparity_leave({path[0]}, {{whole}})", whole=whole)

    if isinstance(node, cst.FunctionDef | cst.ClassDef | cst.Match):
        return _with(program, statement, node)
    node = program.rewrite(node, report)
    if isinstance(node, cst.For):
        node = node.with_changes(iter=program.fill("_tfparity_loop({over})", over=node.iter))
    elif isinstance(node, cst.While):
        test = program.fill(f"_tfparity_again({statement.line}) and ({{test}},)[0]", test=node.test)
        node = node.with_changes(test=test, whitespace_after_while=cst.SimpleWhitespace(" "))
    return _with(program, statement, node)


def _with(program: Program, statement: Statement, node: Node) -> Statement:
    body, clauses = ([_copy(program, s) for s in b] for b in (statement.body, statement.clauses))
    return Statement(node, body=body, clauses=clauses)


def _apart(arg: Node) -> Node:
    """A lone generator needs brackets of its own once the call has a second argument."""
    bare = isinstance(arg.value, cst.GeneratorExp) and not arg.value.lpar
    return arg.with_changes(value=arg.value.with_changes(**_BRACKETS)) if bare else arg


def _stored(node: Node) -> list[Node]:
    """The parts of a node that are written to, and so cannot be wrapped in a call."""
    waiting, found = [getattr(node, "target", None)], []
    while waiting:
        target = waiting.pop()
        found.append(target)
        waiting += (
            [e.value for e in target.elements] if isinstance(target, syntax.SEQUENCES) else []
        )
    return [each for each in found if isinstance(each, cst.CSTNode)]


def _infer(program: Program) -> None:
    """Gives a target the value that it received, and a name that was never read its namesake's."""
    known: dict[tuple[Statement, str], Fact] = {}
    statements = program.statements()
    for statement in statements:
        if isinstance(statement.node, cst.Assign):
            for each in statement.node.targets:
                _unpack(program, each.target, program.fact(statement.value).samples)
    for final in (False, True):  # a function may use a name that is defined below it
        for statement in statements:
            scopes = [each for each in statement.ancestors() if each.is_scope]
            for node in syntax.descendants(statement.node):
                if not (name := syntax.dotted(node)):
                    continue
                fact = program.fact(node)
                holders = scopes[1:2] if name.startswith("self.") else scopes
                if fact.samples and holders:
                    known[holders[0], name] = fact
                elif final and node is not statement.target:
                    found = (known[s, name] for s in holders if (s, name) in known)
                    local = scopes[0].is_function and name in syntax.parameter_names(scopes[0].node)
                    fact.samples = [] if local else next(found, fact).samples


def _unpack(program: Program, target: Node, samples: list[dict[str, Any]]) -> None:
    program.fact(target).samples = samples
    if isinstance(target, syntax.SEQUENCES):
        for index, element in enumerate(target.elements):
            fits = [s for s in samples if len(s.get("items", [])) == len(target.elements)]
            parts = [
                {**sample["items"][index], "stack": sample.get("stack", [])} for sample in fits
            ]
            _unpack(program, element.value, parts)
