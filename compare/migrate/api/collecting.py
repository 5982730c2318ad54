"""Replaces the graph's collections, summaries among them, with lists that are passed by name."""

import re

import libcst as cst

from .. import names
from ..normalize.inlining import add_parameters
from ..state.variables import listing
from ..tree import syntax
from ..tree.definitions import Definitions
from ..tree.program import Program, Statement, has_run
from ..tree.syntax import Node
from .operations import entry_for

_ADD, _GET = "tf.add_to_collection", "tf.get_collection"
_OF_VARIABLES = ("variables", "trainable_variables", "global_variables", "local_variables")
_READERS = {
    "tf.summary.merge_all": '{get}("summaries")',
    "tf.losses.get_losses": '{get}("losses")',
    "tf.losses.get_regularization_losses": '{get}("regularization_losses")',
    "tf.losses.get_regularization_loss": 'sum({get}("regularization_losses"))',
    "tf.losses.get_total_loss": 'tf.add_n({get}("losses") + {get}("regularization_losses"))',
}


def expose_collections(program: Program) -> None:
    """Spells every use of a collection as `get_collection` or `add_to_collection`."""
    program.edit_all(lambda _, node: _reader(program, node))
    keys = {_key(program, call) for _, call in _calls(program, _GET)}
    program.edit_all(lambda statement, node: _writer(program, statement, node, keys))


def pass_collections(program: Program) -> None:
    keys = {_key(program, call) for _, call in _calls(program, _GET)}
    for statement, call in _calls(program, _ADD):
        if _key(program, call) not in keys:
            statement.dissolve([])
    for key in sorted(keys):
        parts = _gather(program, key)
        for statement, call in _calls(program, _GET):
            if _key(program, call) == key:
                order, graph = program.statements(), program.fact(call).first.get("graph")
                before = [
                    spelled
                    for source, item, its_graph in parts
                    if order.index(source) < order.index(statement)
                    or source.scope is not statement.scope
                    if None in (graph, its_graph) or graph == its_graph
                    for spelled in _seen_from(program, statement, source, item)
                ]
                found = program.mark(syntax.listed(before), "tensor" if before else "plain")
                if len(before) == 1 and isinstance(before[0], cst.StarredElement):
                    found = before[0].value.with_changes()
                    program.mark(found, "tensor")
                program.edit(statement, {call: found}.get)


def _seen_from(program: Program, reader: Statement, source: Statement, item: Node) -> list[Node]:
    """Outside a class, what it collected on `self` is read from each of its instances."""
    owner = source.scope.owner
    if not owner or reader.scope.owner:
        return [item]
    made = (s for s in reader.scope.walk(scopes=False) if s.target and s.line < reader.line)
    instances = [s.target for s in made if syntax.called(s.value) == owner.name]

    def of(instance: Node) -> Node:
        own = (node for node in syntax.descendants(item) if syntax.dotted(node) == "self")
        name = program.like(instance.with_changes(), instance)
        return program.rewrite(item, dict.fromkeys(own, name).get)

    return list(map(of, instances))


def _calls(program: Program, name: str) -> list[tuple[Statement, Node]]:
    nodes = (
        (s, call)
        for s in program.statements()
        for n in [s.node, *s.after]
        for call in syntax.calls(n)
    )
    return [(statement, call) for statement, call in nodes if syntax.called(call) == name]


def _key(program: Program, call: Node) -> str:
    key = call.args[0].value
    if syntax.dotted(key).startswith("tf.GraphKeys."):
        return key.attr.value.lower()
    return (program.fact(key).literal or syntax.code(key)).strip("'\"")


def _reader(program: Program, node: Node) -> Node:
    name, fact = syntax.called(node), program.fact(node)
    if name in _READERS:
        new = program.fill(_READERS[name], get=_GET)
        for call in syntax.calls(new):
            program.mark(call, "tensor", graph=fact.first.get("graph"))
        return new
    key = _key(program, node) if name.startswith(_GET) else name.removeprefix("tf.")
    by_name = isinstance(node, cst.ListComp) and ".name" in syntax.code(node.for_in)
    found = (by_name or name.startswith(_GET)) and fact.kinds == {"variable"}
    if found or (key in _OF_VARIABLES and name.startswith("tf.") and fact.samples):
        return listing(program, [each for each in fact.ids if each in program.run.made])
    if name.startswith(_GET) and key == "update_ops":  # Keras's layers update themselves
        return program.mark(cst.List([]), "plain")
    return None


def _writer(program: Program, statement: Statement, node: Node, read: set[str]) -> Node:
    if syntax.method(node) == "add_summary" and program.kinds(node.func.value) <= {"writer"}:
        program.helpers.add("write_summaries")
        given = syntax.arguments(node, "summary global_step")
        return syntax.call("write_summaries", [node.func.value, *given.values()])
    if syntax.called(node) == "tf.summary.merge":
        return node.args[0].value
    if syntax.called(node) == "tf.losses.add_loss":
        return program.fill(f'{_ADD}("losses", {{loss}})', loss=node.args[0].value)
    if entry := entry_for(node, "summary"):
        key, (value, label) = "summaries", _summary(program, statement, node, entry)
    elif entry_for(node, "loss") and "losses" in read:
        key, value, label = "losses", node, "loss"
    else:
        return None
    whole = getattr(statement.value, "func", None) is node.func
    if key not in read:
        if whole and isinstance(statement.node, cst.Expr):
            program.dropped.append(statement.line)
            statement.dissolve([])
        return value
    if whole and statement.target:
        held, result = program.like(statement.target.with_changes(), node), value
    elif whole and isinstance(statement.node, cst.Expr):
        held, result = value, None
    else:
        held = result = program.hoist(statement, label, value)
    added = program.fill(f'{_ADD}("{key}", {{held}})', held=held)
    program.mark(added, "plain", graph=program.fact(node).first.get("graph"), label=label)
    if result is not None:
        (statement.follow if whole else statement.precede)(Statement(cst.Expr(added)))
    return added if result is None else result


def _summary(
    program: Program, statement: Statement, node: Node, entry: names.Name
) -> tuple[Node, str]:
    """A summary becomes `{tag: value}`, which `write_summaries` writes once it is fetched."""
    given = syntax.arguments(node, entry.parameters)
    tag, value = (given[key] for key in entry.parameters.split())
    seen = {sample.get("name") for sample in program.fact(node).samples}
    label = (
        re.sub(r"\W+", "_", getattr(tag, "raw_value", "").rpartition("/")[2]).lower() + "_summary"
    )
    if len(seen) == 1:  # with the name scopes around it
        tag = syntax.parse(f'"{seen.pop()}"')
    if syntax.called(node).endswith("image"):
        tag = program.fill('{tag} + "/image"', tag=tag)
    new = program.fill("{{{tag}: {value}}}", tag=tag, value=value)
    return program.mark(new, "tensor"), label


def _gather(program: Program, key: str) -> list[tuple[Statement, Node, int | None]]:
    """Names what is added to one collection. Returns where, the list's element, and its graph."""
    label = re.sub(r"\W+", "_", key)
    waiting = [(s, call) for s, call in _calls(program, _ADD) if _key(program, call) == key]
    parts, passed = [], set()
    while waiting:
        statement, call = waiting.pop(0)
        scope, definitions = statement.scope, Definitions(program)
        call = next(
            c for c in syntax.calls(statement.node) if program.fact(c) is program.fact(call)
        )
        graph, adds = program.fact(call).first.get("graph"), syntax.called(call) == _ADD
        reads = any(syntax.called(node) == _GET for node in scope.nodes())
        if scope.is_function and not (scope.owner or reads or has_run(scope)):
            if scope not in passed:
                passed.add(scope)
                add_parameters(scope, [f"collected_{label}"])
                waiting += definitions.callers(scope)
            into = f"collected_{label}"
        elif adds and not any(block.is_loop for block in statement.blocks()):
            name = program.fresh(program.fact(call).first.get("label") or f"{label}_term")
            statement.node = program.assign(_visible(statement, name), call.args[1].value).node
            parts.append(
                (statement, program.like(statement.target.with_changes(), statement.value), graph)
            )
            continue
        else:
            top = [statement, *(block for block in statement.blocks() if not has_run(block))][-1]
            owner = (
                syntax.last_name(syntax.items(statement.target)[0])
                if statement.target
                else _subject(call)
            )
            into = _visible(statement, program.fresh(f"{owner}_{label}"))
            top.precede(program.assign(into, program.mark(cst.List([]), "tensor")))
            parts.append(
                (top, cst.StarredElement(program.mark(syntax.parse(into), "tensor")), graph)
            )
        sink = program.mark(syntax.parse(into), "tensor", collects=True)
        if adds:
            new = program.fill("{sink}.append({value})", sink=sink, value=call.args[1].value)
        else:
            new = call.with_changes(args=[*call.args, syntax.argument(sink, f"collected_{label}")])
        program.edit(statement, {call: new}.get)
    return sorted(parts, key=lambda part: program.statements().index(part[0]))


def _subject(call: Node) -> str:
    return (call.args and syntax.last_name(call.args[0].value)) or "more"


def _visible(statement: Statement, name: str) -> str:
    """Within a class, a name that its other methods can read."""
    return f"self.{name}" if statement.scope.owner else name
