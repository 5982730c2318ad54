"""The last touches: what could not be translated, imports, helpers, spacing and long lines."""

import itertools
import re

import libcst as cst

from . import names
from .api.datasets import UNOPENED
from .functions.calling import drop_placeholder_parameters
from .helpers import SOURCES
from .normalize.spelling import NATIVE, whole_names
from .tree import source, syntax
from .tree.definitions import Definitions, is_reference
from .tree.facts import SPECS
from .tree.program import CELL, TAPE, Program, Statement, comment
from .tree.syntax import Node

WIDTH = 100
MARK = "TODO(tfparity)"
_BLANK = cst.EmptyLine(indent=False)


def find_untranslated(program: Program) -> None:
    for statement in program.statements():
        for node in syntax.descendants(statement.node):
            if syntax.dotted(node) == TAPE:
                program.refuse(
                    statement,
                    "Cannot tell which run this update is for. Build it in `__init__`.",
                )
            if program.kinds(node) == {"session"} and syntax.dotted(node):
                program.refuse(
                    statement,
                    f"`{syntax.dotted(node)}` is part of a session or graph, which TF2 lacks.",
                )
                break
        for name in set(map(syntax.dotted, whole_names(statement.node))) & set(program.run.missing):
            if getattr(names.lookup(name), "kind", None) != "manual":
                program.refuse(statement, f"{name} is gone from TensorFlow 2. Rewrite it by hand.")
    find_manual(program)


def find_manual(program: Program) -> None:
    """The names for which the table has advice, and no translation."""
    for statement in program.statements():
        for name in map(syntax.dotted, whole_names(statement.node)):
            if (entry := names.lookup(name)) and entry.kind == "manual":
                program.refuse(statement, f"{name}: {entry.trap}")


def finish(program: Program) -> None:
    _drop_unused(program)
    program.edit_all(lambda _, node: cst.Name("tf") if syntax.dotted(node) == NATIVE else None)
    _shorten_attributes(program)
    _add_preamble(program)
    _mark_problems(program)
    for block in [program.root, *program.statements()]:
        _space(block)
    for statement in program.statements():
        _wrap(program, statement)


def _drop_unused(program: Program) -> None:
    """Placeholders that no signature names, and lists that only TF1 needed."""
    while True:
        for function in program.functions():
            if function.name == "__init__":
                drop_placeholder_parameters(program, function)
            elif not function.body:
                _drop_function(program, function)
        definitions = Definitions(program)
        unused = [each for each in program.statements() if _is_unused(definitions, each)]
        if not unused:
            break
        for statement in unused:
            statement.dissolve([])
    for statement in program.statements():
        if isinstance(statement.node, cst.Global):
            inside = statement.scope.walk()
            used = {syntax.dotted(node) for node in statement.scope.nodes()} | {
                s.name for s in inside
            }
            unwanted = [each for each in statement.node.names if each.name.value not in used]
            kept = syntax.without(statement.node.names, unwanted)
            statement.node = statement.node.with_changes(names=kept) if kept else statement.node
            if not kept:
                statement.dissolve([])


def _drop_function(program: Program, function: Statement) -> None:
    """One that only built graph, which is now elsewhere, goes with its calls."""
    callers = Definitions(program).callers(function)
    plain = (isinstance(s.node, cst.Expr) and len([*syntax.calls(s.node)]) == 1 for s, _ in callers)
    if callers and all(plain):
        for statement in [function, *(each for each, _ in callers)]:
            statement.replace([])


def _is_unused(definitions: Definitions, statement: Statement) -> bool:
    program, value = definitions.program, statement.value
    if statement.target is None or not is_reference(program, statement.target):
        return False
    if syntax.code(value) == f"iter({UNOPENED})":
        return True
    alias = syntax.dotted(value) and program.kinds(value) == {"placeholder"}
    ours = syntax.called(value) in (*SPECS, "tf.train.Checkpoint") or alias
    ours = ours or (syntax.code(value) == "[]" and "op" in program.kinds(statement.target))
    name = syntax.last_name(statement.target)
    if isinstance(statement.target, cst.Attribute):
        nodes = (node for each in program.statements() for node in syntax.descendants(each.node))
        return (
            ours and sum(isinstance(n, cst.Attribute) and n.attr.value == name for n in nodes) == 1
        )
    return ours and not definitions.users(statement, statement.target)


def _shorten_attributes(program: Program) -> None:
    """A made-up name is unique in the program. Its number only has to be unique in its class."""
    renamed = {}
    for owner in Definitions(program).classes.values():
        own = [
            node.attr.value
            for node in owner.nodes()
            if syntax.dotted(getattr(node, "value", None)) == "self"
            and isinstance(node, cst.Attribute)
        ]
        taken = {*own, *(each.name for each in owner.body)} - set(program.coined)
        for name in (each for each in dict.fromkeys(own) if each in program.coined):
            wanted = re.sub(r"_\d+$", "", name)
            choices = (f"{wanted}_{n}" if n > 1 else wanted for n in itertools.count(1))
            renamed[name] = next(each for each in choices if each not in taken)
            taken.add(renamed[name])

    def rename(_: Statement, node: Node) -> Node:
        is_ours = isinstance(node, cst.Attribute) and node.attr.value in renamed
        if is_ours and not syntax.dotted(node).startswith(("tf.", "keras.")):
            return node.with_changes(attr=cst.Name(renamed[node.attr.value]))
        return None

    program.edit_all(rename)


def _add_preamble(program: Program) -> None:
    body, imports = program.root.body, set(program.imports)
    helpers = [
        each
        for name, text in SOURCES.items()
        if name in program.helpers
        for each in source.parse(text).root.body
    ]
    every = [*program.statements(), *(inner for each in helpers for inner in [each, *each.walk()])]
    used = {syntax.dotted(node) for each in every for node in syntax.descendants(each.node)}
    imports |= {
        line
        for name, line in [("keras", "import keras"), ("tf", "import tensorflow as tf")]
        if name in used
    }
    present = [syntax.code(each.node) for each in body]
    missing = [
        line
        for line in sorted(imports, key=lambda line: (line.startswith("from"), line))
        if line not in present
    ]
    indices = [
        n for n, each in enumerate(body) if isinstance(each.node, cst.Import | cst.ImportFrom)
    ]
    at = (
        present.index("import tensorflow as tf")
        if "import tensorflow as tf" in present
        else max(indices[:1], default=0)
    )
    while at + 1 < len(body) and "__future__" in present[at] + present[at + 1]:
        at += 1
    body[at + 1 : at + 1] = [source.parse(line).root.body[0] for line in missing]
    end = at + 1 + len(missing)
    for index, statement in list(enumerate(body))[end:]:
        if isinstance(statement.node, cst.Import | cst.ImportFrom):
            end = index + 1
        elif statement.is_scope or {"tf", "keras", CELL} & set(
            map(syntax.dotted, statement.nodes())
        ):
            break
    for helper in helpers:
        helper.above = [_BLANK, _BLANK]
    body[end:end] = helpers


def _mark_problems(program: Program) -> None:
    statements = program.statements()
    for problem in sorted(program.problems):
        near = [each for each in statements if each.line >= problem.line] or statements
        min(near, key=lambda each: each.line).above.append(comment(f"{MARK}: {problem.message}"))


def _space(block: Statement) -> None:
    """At most two blank lines in a row, none to open a block, and enough around a definition."""
    most = 1 if block.parent else 2
    for before, statement in zip([None, *block.body], block.body):
        lines: list[Node] = []
        for blank, run in itertools.groupby(statement.above, key=lambda line: not line.comment):
            found = list(run)
            lines += [_BLANK] * min(len(found), most) if blank else found
        opens = before is None or syntax.called(before.value) == CELL
        if opens or statement.is_scope or (before and before.is_scope):
            lines = list(itertools.dropwhile(lambda line: not line.comment, lines))
            lines[:0] = [] if opens else [_BLANK] * most
        statement.above = lines


def _wrap(program: Program, statement: Statement) -> None:
    """Breaks a long line that a pass wrote, at its outermost call or list."""
    depth = sum(statement not in each.clauses for each in statement.ancestors()) - 1
    simple = isinstance(statement.node, cst.Assign | cst.Expr | cst.Return)
    text = syntax.code(statement.node) if simple else ""
    if 4 * depth + len(text) <= WIDTH or "\n" in text or text in program.original:
        return
    node = statement.value
    while syntax.method(node) == "numpy":
        node = node.func.value
    if isinstance(node, cst.Call | cst.List | cst.Dict) and _parts(node):
        program.edit(statement, {node: _broken(node, WIDTH - 4 * depth - 4)}.get)


def _parts(node: Node) -> list[Node]:
    parts = node.args if isinstance(node, cst.Call) else node.elements
    return [each.with_changes(comma=cst.MaybeSentinel.DEFAULT) for each in parts]


def _broken(node: Node, room: int) -> Node:
    parts = _parts(node)
    inner, outer = (
        cst.ParenthesizedWhitespace(indent=True, last_line=cst.SimpleWhitespace(indent))
        for indent in ("    ", "")
    )
    if len(parts) > 1 and len(", ".join(map(syntax.code, parts))) > room:
        parts = [each.with_changes(comma=cst.Comma(whitespace_after=inner)) for each in parts]
        parts[-1] = parts[-1].with_changes(comma=cst.Comma())
    if isinstance(node, cst.Call):
        parts[-1] = parts[-1].with_changes(whitespace_after_arg=outer)
        return node.with_changes(args=parts, whitespace_before_args=inner)
    if isinstance(node, cst.List):
        return cst.List(parts, cst.LeftSquareBracket(inner), cst.RightSquareBracket(outer))
    return cst.Dict(parts, cst.LeftCurlyBrace(inner), cst.RightCurlyBrace(outer))
