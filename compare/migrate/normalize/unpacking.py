"""Gives tensors names of their own, where the script reached them through something else."""

import itertools
import re

import libcst as cst

from ..functions.runs import fetched_parts
from ..tree import syntax
from ..tree.definitions import Definitions, assigned, binds, is_reference, references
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
        _feed_whole_states(program, statement)
        _rebind(program, statement)
    for statement in program.statements():
        _choose_operation(program, statement)
    _see_through_containers(program)
    _see_through_fetches(program)


def expand_partials(program: Program) -> None:
    """After `dense = partial(tf.layers.dense, ...)`, each call of `dense` is spelled out."""
    for statement in program.statements():
        value = statement.value
        if not statement.target or syntax.called(value) not in ("partial", "functools.partial"):
            continue
        users = Definitions(program).users(statement, statement.target)
        calls = [(s, c) for s, use in users for c in syntax.calls(s.node) if c.func is use]
        if not syntax.dotted(value.args[0].value).startswith("tf.") or len(calls) < len(users):
            continue
        for user, old in reversed(calls):  # inner calls first
            call = next(c for c in syntax.calls(user.node) if program.fact(c) is program.fact(old))
            function, *preset = copy_of(program, statement, ()).value.args
            given = syntax.arguments(call, "")
            named = [a for a in preset if a.keyword and a.keyword.value not in given]
            args = [*(a for a in preset if not a.keyword), *call.args, *named]
            args = [
                syntax.argument(a.value, a.keyword.value if a.keyword else a.star or None)
                for a in args
            ]
            program.edit(user, {call: cst.Call(function.value, args)}.get)
        statement.dissolve([])


def see_through_properties(program: Program) -> None:
    """A property that gives a tensor becomes an attribute. What it builds moves to `__init__`."""
    definitions, hidden, builders = Definitions(program), {}, []
    for function in (each for each in program.functions() if each.owner and each.body):
        last, decorators = function.body[-1], function.node.decorators
        gives = isinstance(last.node, cst.Return) and last.value and program.is_deferred(last.value)
        if not (gives and decorators) or definitions.callers(function):
            continue
        if syntax.dotted(last.value) and all(each.is_docstring for each in function.body[:-1]):
            hidden[function.name] = syntax.last_name(last.value)
            function.replace([])
        elif syntax.parameter_names(function.node) == ["self"]:
            builders.append(function)
    for function in sorted(builders, key=lambda each: program.fact(each.body[-1].value).ids):
        _build_at_once(program, function)

    def reveal(_: Statement, node: Node) -> Node:
        known = isinstance(node, cst.Attribute) and node.attr.value in hidden
        if known and is_reference(program, node):
            return node.with_changes(attr=cst.Name(hidden[node.attr.value]))
        return None

    program.edit_all(reveal)
    _drop_decorators(program, builders)


def _build_at_once(program: Program, function: Statement) -> None:
    assert function.owner
    init = next((each for each in function.owner.body if each.name == "__init__"), None)
    if not init:
        return
    attribute, last = f"self.{function.name}", function.body[-1]
    last.node = program.assign(attribute, last.value).node
    for statement in function.walk():
        guard = syntax.code(statement.node.test) if isinstance(statement.node, cst.If) else ""
        if re.fullmatch(r"self\.\w+ is None|not (self\.\w+|hasattr\(self, .*)", guard):
            statement.dissolve(statement.body)
    function.replace([])
    init.body = [each for each in init.body if syntax.code(each.node) != attribute]
    init.body += [each for each in function.body if not each.is_docstring]


def _drop_decorators(program: Program, functions: list[Statement]) -> None:
    """Those of the script's own that cached these properties."""

    def named(statements: list[Statement]) -> set[str]:
        return {syntax.dotted(node) for s in statements for node in syntax.descendants(s.node)}

    spare = named(functions) - named(program.statements())
    for function in (each for each in program.functions() if each.name in spare):
        function.replace([])


def _rebind(program: Program, statement: Statement) -> None:
    """`variable += x` and `tensor.set_shape(s)` only gave the name another tensor."""
    node, value = statement.node, statement.value
    if syntax.method(value) == "set_shape" and program.kinds(value.func.value) == {"tensor"}:
        old, shape = value.func.value, value.args[0].value
        new = program.fill("tf.ensure_shape({old}, {shape})", old=old, shape=shape)
    elif isinstance(node, cst.AugAssign) and "variable" in program.kinds(node.target):
        old, sign = node.target, syntax.code(node.operator).strip(" =")
        new = program.fill(f"{{old}} {sign} {{value}}", old=old, value=value)
    else:
        return
    statement.node = program.assign(syntax.code(old), program.mark(new, "tensor")).node


def _choose_operation(program: Program, statement: Statement) -> None:
    """A run of `steps[k]` becomes an `if`, since each operation is a function of its own."""
    runs = (call for call in syntax.calls(statement.node) if syntax.called(call) == RUN)
    parts = (part for run in runs for part in fetched_parts(run.args[0].value))
    pick: Node = next(
        (p for p in parts if isinstance(p, cst.Subscript) and "op" in program.kinds(p)), None
    )
    if not pick or statement.body or not is_reference(program, pick.value):
        return
    source = Definitions(program).reaching(statement, pick.value)
    if not source or not isinstance(source.value, (*syntax.SEQUENCES, cst.Dict)):
        return
    branches = []
    keys = [getattr(e, "key", cst.Integer(str(n))) for n, e in enumerate(source.value.elements)]
    for index, element in enumerate(source.value.elements):
        name = program.named(source, f"{syntax.last_name(pick.value)}_{index}", element.value)
        program.edit(source, {element.value: name}.get)
        run = copy_of(program, statement, ())
        twin = next(n for n in run.nodes() if n.deep_equals(pick))
        program.edit(run, {twin: program.like(name.with_changes(), name)}.get)
        key = keys[index]
        branches.append(program.statement("if {k} == {key}:", k=pick.slice[0].slice.value, key=key))
        branches[-1].body, run.above = [run], []
    for loop in statement.blocks() if isinstance(source.value, cst.Dict) else []:
        if syntax.dotted(getattr(loop.node, "iter", None)) == syntax.dotted(pick.value):
            loop.node = loop.node.with_changes(iter=syntax.listed(keys))
    for branch, following in itertools.pairwise(branches):
        branch.clauses = [following]
    statement.dissolve(branches[:1])


def _see_through_fetches(program: Program) -> None:
    """After `ops = [train, cost]`, a run of `ops` is a run of `[train, cost]`."""
    definitions = Definitions(program)
    for statement in program.statements():
        target, value = statement.target, statement.value
        if not isinstance(target, cst.Name) or not program.is_deferred(value) or statement.after:
            continue
        parts = fetched_parts(value)
        renames = all(is_reference(program, each) for each in parts) and (
            parts != [value] or statement.scope.is_function
        )
        in_passing = "assign" in syntax.last_name(getattr(value, "func", None)) and any(
            block.is_loop and has_run(block) for block in statement.blocks()
        )
        users = definitions.users(statement, target) if renames or in_passing else []
        if users and all(_can_fetch(definitions, statement, *user) for user in users):
            for user, use in users:
                program.edit(user, {use: copy_of(program, statement, ()).value}.get)
            statement.dissolve([])
            definitions = Definitions(program)


def _can_fetch(definitions: Definitions, source: Statement, user: Statement, use: Node) -> bool:
    """Whether a use is a run's fetch, where the names in its source still mean the same."""
    runs = (call for call in syntax.calls(user.node) if syntax.called(call) == RUN)
    return any(use in syntax.items(run.args[0].value) for run in runs) and all(
        definitions.reaching(user, each) is definitions.reaching(source, each)
        for each in references(definitions.program, source.value)
    )


def _feed_whole_states(program: Program, statement: Statement) -> None:
    """`feed[c] = state.c` and `feed[h] = state.h` feed the state that `c, h` came from."""
    key = statement.target.slice[0].slice if isinstance(statement.target, cst.Subscript) else None
    key, value = getattr(key, "value", None), statement.value
    if not isinstance(key, cst.Name) or syntax.last_name(value) != "c" or not statement.parent:
        return
    source = Definitions(program).reaching(statement, key)
    others = (s for s in statement.parent.body if s.target and syntax.last_name(s.value) == "h")
    other = next(others, None)
    if not (source and other and program.is_deferred(key)):
        return
    if source is statement.parent and syntax.called(source.node.iter) == "enumerate":
        whole, state, gone = source.node.iter.args[0].value, value.value.value, []
    elif isinstance(source.target, syntax.SEQUENCES):
        whole, state, gone = source.value, value.value, [source, other]
    else:
        return
    feed = statement.target.value
    new = program.statement("{feed}[{whole}] = {state}", feed=feed, whole=whole, state=state)
    (statement if gone else source).dissolve([new])
    for each in gone:
        each.dissolve([])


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
