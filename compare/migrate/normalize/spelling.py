"""Spells every TensorFlow name as `tf.x`, whatever the script imported it as."""

import re

import libcst as cst

from .. import names
from ..tree import syntax
from ..tree.definitions import Definitions
from ..tree.program import Program, Statement
from ..tree.syntax import Node

NATIVE = "__tf2__"  # in place of `tf`, where the script already meant TensorFlow 2's function


def respell(program: Program) -> None:
    text = "\n".join(syntax.code(each.node) for each in program.statements())
    mixed = "compat.v1.disable_" in text  # then a plain `tf.x` is TF2's
    aliases: dict[str, str] = {}
    for statement in program.statements():
        _take_aliases(program, statement, aliases)
    definitions = Definitions(program)

    def expand(statement: Statement, node: Node) -> Node:
        if isinstance(node, cst.Name) and aliases.get(node.value, node.value) != node.value:
            shadowed = definitions.reaching(statement, node)
            return None if shadowed else syntax.parse(aliases[node.value])
        return None

    program.edit_all(expand)
    for statement in program.statements():
        wholes = {node: _usual(syntax.dotted(node), mixed) for node in whole_names(statement.node)}
        changed = {n: syntax.parse(name) for n, name in wholes.items() if name != syntax.dotted(n)}
        program.edit(statement, changed.get)


def whole_names(node: Node) -> list[Node]:
    """The longest dotted names in an expression that start with `tf.`."""
    if syntax.dotted(node).startswith("tf."):
        return [node]
    return [each for child in syntax.children(node) for each in whole_names(child)]


def _usual(name: str, mixed: bool) -> str:
    entry = names.lookup(name)
    if mixed and ".compat.v1" not in name and entry and entry.kind in ("function", "initializer"):
        return name if name == "tf.Variable" else NATIVE + name.removeprefix("tf")
    return names.canonical(name)


def _take_aliases(program: Program, statement: Statement, aliases: dict[str, str]) -> None:
    """Removes an import of TensorFlow, or a line such as `slim = tf.contrib.slim`."""
    node = statement.node
    if isinstance(statement.target, cst.Name) and program.fact(node.value).first.get("module"):
        root, dot, rest = syntax.dotted(node.value).partition(".")
        if root in aliases:
            aliases[statement.target.value] = aliases[root] + dot + rest
            statement.dissolve([])
    if not isinstance(node, cst.Import | cst.ImportFrom) or "tensorflow" not in syntax.code(node):
        return
    text = syntax.code(node)
    if re.match(r"from tensorflow(\.python)?\.keras", text):
        text = re.sub(r"tensorflow(\.python)?\.", "", text, count=1)
        statement.node = program.statement(text).node
        return
    if isinstance(node.names, cst.ImportStar):
        return program.refuse(
            statement, "`import *` hides which names are TensorFlow's. List them."
        )
    package = f"{syntax.dotted(node.module)}." if isinstance(node, cst.ImportFrom) else ""
    ours = [a for a in node.names if (package + a.evaluated_name).split(".")[0] == "tensorflow"]
    first = not aliases
    for alias in ours:
        full = "tf" + (package + alias.evaluated_name).removeprefix("tensorflow")
        bound = alias.evaluated_alias or (alias.evaluated_name if package else None)
        aliases[bound or "tensorflow"] = full if bound else "tf"
    others = syntax.without(node.names, ours)
    new = [Statement(node.with_changes(names=others))] if others else []
    if ours and (first or statement.parent is not program.root):
        new.append(program.statement("import tensorflow as tf"))
    if ours:
        statement.dissolve(new)
