"""Gives tensors names of their own, where the script reached them through something else."""

import libcst as cst

from ..tree import syntax
from ..tree.definitions import Definitions, assigned, binds, is_reference
from ..tree.program import RUN, Program, Statement, has_run
from ..tree.syntax import Node
from .inlining import copy_of


def unpack(program: Program) -> None:
    for statement in reversed(program.statements()):
        if isinstance(statement.node, cst.For) and has_run(statement):
            _unroll_runs(program, statement)
    for statement in program.statements():
        _unroll_comprehension(program, statement)
        _split_tuples(program, statement)
    _see_through_containers(program)


def see_through_properties(program: Program) -> None:
    """`model.cost` is `model._cost`, where a property does no more than return that tensor."""
    hidden = {}
    for function in (each for each in program.functions() if each.body):
        result, decorators = function.body[-1].value, function.node.decorators
        alone = len([each for each in function.body if not each.is_docstring]) == 1
        is_property = [syntax.code(each.decorator) for each in decorators] == ["property"]
        if is_property and alone and syntax.dotted(result) and program.is_deferred(result):
            hidden[function.name] = syntax.last_name(result)
            function.replace([])

    def reveal(_: Statement, node: Node) -> Node:
        known = isinstance(node, cst.Attribute) and node.attr.value in hidden
        if known and is_reference(program, node):
            return node.with_changes(attr=cst.Name(hidden[node.attr.value]))
        return None

    program.edit_all(reveal)


def _unroll_runs(program: Program, loop: Statement) -> None:
    """A loop that runs each of a few tensors in turn needs a different function each time."""
    over = loop.node.iter
    if not program.is_deferred(over) or any(
        syntax.called(each) == RUN for each in syntax.calls(over)
    ):
        return
    if isinstance(over, cst.Name):
        over = getattr(Definitions(program).reaching(loop, over), "value", None)
    jumps = any(isinstance(each.node, cst.Break | cst.Continue) for each in loop.walk())
    if not isinstance(over, syntax.SEQUENCES) or jumps or loop.clauses:
        return
    turns = []
    for element in syntax.items(over):
        names = syntax.items(loop.node.target)
        values = dict(
            zip(map(syntax.code, names), syntax.items(element) if len(names) > 1 else [element])
        )
        turn = Statement(loop.node, body=[copy_of(program, each, ()) for each in loop.body])
        for each in turn.walk():
            program.edit(each, lambda node, values=values: values.get(syntax.dotted(node)))  # type: ignore[misc]
        turns += turn.body
    loop.dissolve(turns)


def _unroll_comprehension(program: Program, statement: Statement) -> None:
    """A comprehension that makes variables and uses them too becomes a loop, which can be split."""
    for node in list(syntax.descendants(statement.node)):
        if not isinstance(node, cst.ListComp) or not program.is_deferred(node):
            continue
        inner, loop = list(syntax.calls(node.elt)), node.for_in
        stateful = any(program.made(c) or "state" in program.fact(c).first for c in inner)
        if not stateful or loop.inner_for_in or loop.ifs:
            continue
        name = program.hoist(statement, "parts", program.mark(cst.List([]), "plain"))
        header = program.statement("for {each} in {over}:", each=loop.target, over=loop.iter)
        header.body = [program.statement("{name}.append({item})", name=name, item=node.elt)]
        header.body[0].line = statement.line
        statement.precede(header)
        program.edit(statement, {node: program.like(cst.Name(name.value), node)}.get)


def _split_tuples(program: Program, statement: Statement) -> None:
    """`a, b = x, y` becomes two statements, if it has to do with the graph and is not a swap."""
    if not isinstance(statement.target, syntax.SEQUENCES):
        return
    targets, values = syntax.items(statement.target), syntax.items(statement.value)
    used = {syntax.dotted(node) for node in syntax.descendants(statement.value)} - {""}
    changed = [t for t, v in zip(targets, values) if syntax.code(t) != syntax.code(v)]
    apart = used.isdisjoint(map(syntax.dotted, changed))
    runs = any(syntax.called(each) == RUN for each in values)
    if len(targets) == len(values) and apart and not runs and any(map(program.is_deferred, values)):
        parts = [program.assign(*pair) for pair in zip(targets, values)]
        for part in parts:
            part.after = list(statement.after)
        parts = [part for part in parts if syntax.code(part.target) != syntax.code(part.value)]
        statement.dissolve(parts)
        for part in parts:
            _split_tuples(program, part)


def _see_through_containers(program: Program) -> None:
    """After `net = {"cost": cost}`, `net["cost"]` is `cost`."""
    for statement in program.statements():
        entries = _entries(statement.value) if statement.target else {}
        if not entries or not program.is_deferred(statement.value):
            continue
        definitions = Definitions(program)
        users = definitions.users(statement, statement.target) if binds(program, statement) else []
        lookups = [(s, node) for s, use in users if (node := _lookup(s, use, entries))]
        if not users or len(lookups) < len(users) or isinstance(statement.target, cst.Attribute):
            continue
        names = {key: program.named(statement, key, value) for key, value in entries.items()}
        for user, node in lookups:
            program.edit(
                user, {node: names[node.slice[0].slice.value.raw_value].with_changes()}.get
            )
        statement.dissolve([])


def _entries(node: Node) -> dict[str, Node]:
    if syntax.called(node) == "dict" and all(arg.keyword for arg in node.args):
        return syntax.arguments(node, "")
    keys: list[Node] = (
        [getattr(e, "key", None) for e in node.elements] if isinstance(node, cst.Dict) else []
    )
    if not all(isinstance(key, cst.SimpleString) for key in keys):
        return {}
    return {
        key.raw_value: element.value for key, element in zip(keys, getattr(node, "elements", []))
    }


def _lookup(statement: Statement, use: Node, entries: dict[str, Node]) -> Node:
    for node in syntax.descendants(statement.node):
        if (
            isinstance(node, cst.Subscript)
            and node.value is use
            and node not in assigned(statement)
        ):
            key = getattr(node.slice[0].slice, "value", None)
            return node if getattr(key, "raw_value", None) in entries else None
    return None
