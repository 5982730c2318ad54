"""Runs the script once, and records on each expression the values that it had."""

import contextlib
import json
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import libcst as cst

from ...errors import InputError
from ...run.script import Script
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
# Runs the source in an order in place of the script. Returns the observer's report, and the error.
Runner: TypeAlias = Callable[[Job, dict[str, Any]], tuple[dict[str, Any], str | None]]


@contextlib.contextmanager
def open_runner(path: Path, side: str, options: dict[str, Any]) -> Iterator[Runner]:
    """Loads TensorFlow once, for the "legacy" or the "eager" side. `options` are the checker's."""

    def run(job: Job, order: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
        file.write_text(json.dumps(order))
        with script.trace(job) as messages:
            *reports, end = messages
        return next((each for each in reports if isinstance(each, dict)), {}), end.error

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "order.json")
        script = Script(
            path,
            legacy=side == "legacy",
            args=[str(file), *options.get(f"{side}_args", ())],
            python=options.get(f"{side}_python"),
            timeout=options.get("timeout"),
            show_output=options.get("show_output", False),
            interpreter=options.get("interpreters", {}).get(side),
        )
        with contextlib.closing(script):
            yield run


def watch(program: Program, names: list[str], run: Runner, updates: int | None) -> str | None:
    """Fills in the program's facts. `names` are looked for in TF2. Returns the run's error."""
    job = Job(legacy=True, limit=updates, observer="migrate.watch.observer")
    report, error = run(job, {"source": instrumented(program), "names": names})
    if not report:
        raise InputError(f"Cannot migrate the script, since it does not run: {error}.")
    learn(program, report)
    return error


def instrumented(program: Program) -> str:
    """The source, with each expression that is read passed through the observer."""
    return runnable(program, lambda statement: _reporting(program, statement))


def runnable(program: Program, change: Callable[[Statement], Node]) -> str:
    """The source as one module. `change` gives each statement's node, or a block to put it in."""

    def copy(statement: Statement) -> Statement:
        if isinstance(new := change(statement), Statement):
            return new
        return Statement(
            new, body=[*map(copy, statement.body)], clauses=[*map(copy, statement.clauses)]
        )

    # A notebook may import from __future__ in any cell, and one module may not.
    kept = [
        s for s in program.root.body if not re.match(f"from __future__|{CELL}", syntax.code(s.node))
    ]
    return source.render(Program(Statement(program.root.node, body=[*map(copy, kept)])))


def as_for(program: Program, loop: Node, template: str) -> Node:
    """The header of either kind of loop, with its turns passed through `template` as {over}."""
    if isinstance(loop, cst.For):
        return loop.with_changes(iter=program.fill(template, over=loop.iter))
    turns = program.fill("iter(lambda: not {test}, True)", test=loop.test)
    return program.statement(f"for _tfparity_turn in {template}:", over=turns).node


def learn(program: Program, report: dict[str, Any]) -> None:
    samples, late = dict(report["samples"]), set(report["late"])
    variables = {each["id"]: each for each in report["variables"]}
    run = Run(report["events"], variables, report["missing"], report["other_files"])
    program.run, run.moves_statistics = run, bool(report.get("moves_statistics"))
    run.updates, run.named = report["updates"], report["named"]
    run.cuts, run.upset = dict(report["cuts"]), set(report["upset"])
    for fact in program.facts.values():
        fact.samples = samples.get(fact.path[0], [])
        if fact.samples:
            (run.late if fact.path[0] in late else run.reached).add(fact.line)
    _infer(program)


def _reporting(program: Program, statement: Statement) -> Node:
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
        return node
    excused = isinstance(node, cst.Expr) and isinstance(node.value, cst.Call)
    node = program.rewrite(node, report)
    if statement.is_loop:
        return as_for(program, node, f"_tfparity_loop({statement.line}, {{over}})")
    if excused and not any(isinstance(each.node, cst.Try) for each in statement.ancestors()):
        block = program.statement(f"with _tfparity_excuse({statement.line}):")
        block.body = [Statement(node)]
        return block
    return node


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
