"""Brings each graph together in one scope, so that it can be cut into functions.

A helper that only computes tensors from tensors stays. One that makes placeholders or training
operations, or runs tensors that it was passed, has no counterpart in TF2 and is written out.
"""

import dataclasses

import libcst as cst

from ..tree import syntax
from ..tree.definitions import Definitions, assigned, binds, reads
from ..tree.program import Program, Statement, comment, has_run
from ..tree.syntax import Node
from .sessions import drop_parameters, settle_branch

_ENDS_OF_GRAPH = {
    *("placeholder", "placeholder_with_default", "get_next", "batch", "shuffle_batch"),
    *("string_input_producer", "slice_input_producer"),
    *("minimize", "compute_gradients", "apply_gradients", "merge_all", "Saver"),
    *("trainable_variables", "global_variables", "get_collection", "get_total_loss"),
}
_MOST_ROUNDS = 200  # recursion would otherwise be written out for ever


def gather(program: Program) -> None:
    for _ in range(_MOST_ROUNDS):
        definitions = Definitions(program)
        if not any(_improve(definitions, function) for function in program.functions()):
            break


def _improve(definitions: Definitions, function: Statement) -> bool:
    program, callers = definitions.program, definitions.callers(function)
    if not callers or function.name == "__init__":
        return False
    given = [definitions.given(function, call) for _, call in callers]
    passed = {key for each in given for key in each if program.is_deferred(each[key])}
    if not has_run(function) and any("feed" in program.kinds(node) for node in function.nodes()):
        return False
    if has_run(function):
        if not passed:
            return False
        return _use_outer_names(definitions, function, passed) or _inline(definitions, function)
    if not any(program.is_deferred(call) for _, call in callers) and not passed:
        listing = all(program.kinds(call) == {"variable"} for _, call in callers)
        finds = not any(program.made(call) for _, call in callers) and any(
            map(_is_layer, function.nodes())
        )
        if listing and finds:
            return _inline(definitions, function)
        if not (listing and _touches_ends(function)):
            return False
    stores = any(key[0] is not function for key in _stored(definitions, function))
    returns = any(isinstance(s.node, cst.Return) and s.value for s in function.walk(scopes=False))
    if stores and not returns:
        return False  # it builds onto `self` or into globals, and its graph is found there
    if stores or _touches_ends(function):
        return _inline(definitions, function)
    return _detach(definitions, function) or _pass_outer_tensors(definitions, function)


def _touches_ends(function: Statement) -> bool:
    names = (
        syntax.method(node) for node in function.nodes() if "dataset" not in syntax.called(node)
    )
    return not _ENDS_OF_GRAPH.isdisjoint(names)


def _stored(definitions: Definitions, function: Statement) -> list[tuple[Statement, str]]:
    """The names to which a function assigns tensors."""
    program = definitions.program
    return [
        definitions.key(statement, target)
        for statement in function.walk(scopes=False)
        for target in binds(program, statement)
        if program.is_deferred(target)
    ]


def _detach(definitions: Definitions, function: Statement) -> bool:
    """Passes in the tensors that a helper reads from `self`.

    One that makes variables will become a class, so it is passed all that it reads from there,
    and stops being a method.
    """
    program, owner = definitions.program, function.owner
    stateful = any(
        program.made(n) or _is_layer(n) for n in function.nodes() if isinstance(n, cst.Call)
    )
    of_self = [
        n
        for n in function.nodes()
        if isinstance(n, cst.Attribute) and syntax.dotted(n.value) == "self"
    ]
    wanted = {n.attr.value: n for n in of_self if stateful or program.is_deferred(n)}
    if not wanted and not (stateful and owner):
        return False
    if any(target in of_self for each in function.walk() for target in assigned(each)):
        return _inline(definitions, function)
    own = {syntax.dotted(node) for node in function.nodes()} | set(
        syntax.parameter_names(function.node)
    )
    names = {key: program.fresh(key) if key in own else key for key in wanted}
    for statement, call in definitions.callers(function):
        instance = call.func.value if owner else cst.Name("self")
        extra = [
            syntax.argument(program.like(n.with_changes(value=instance), n), names[key])
            for key, n in wanted.items()
        ]
        callee = cst.Name(function.name) if stateful and owner else call.func
        program.edit(
            statement, {call: call.with_changes(func=callee, args=[*call.args, *extra])}.get
        )
    for statement in function.walk():
        program.edit(
            statement,
            {n: cst.Name(names[n.attr.value]) for n in of_self if n.attr.value in names}.get,
        )
    add_parameters(function, list(names.values()))
    if stateful and owner:
        params = function.node.params
        rest = [each for each in params.params if each.name.value != "self"]
        function.node = function.node.with_changes(
            params=params.with_changes(params=rest), decorators=[]
        )
        function.replace([])
        owner.replace([function, owner])
    return True


def _is_layer(call: Node) -> bool:
    return syntax.called(call).startswith(("tf.layers.", "tf.get_variable"))


def _pass_outer_tensors(definitions: Definitions, function: Statement) -> bool:
    """Makes parameters of the tensors that a helper reads from outside."""
    program = definitions.program
    outer = {
        use.value: use
        for statement in function.walk()
        for use in reads(program, statement)
        if isinstance(use, cst.Name) and program.is_deferred(use)
        if function not in [(holder := definitions.key(statement, use)[0]), *holder.ancestors()]
    }
    if not outer:
        return False
    for statement, call in definitions.callers(function):
        extra = [syntax.argument(program.like(cst.Name(n), use), n) for n, use in outer.items()]
        program.edit(statement, {call: call.with_changes(args=[*call.args, *extra])}.get)
    add_parameters(function, list(outer))
    return True


def add_parameters(function: Statement, names: list[str]) -> None:
    """Callers have to pass these by keyword."""
    old, new = function.node.params, [cst.Param(cst.Name(name)) for name in names]
    if any(each.default for each in old.params) or isinstance(old.star_arg, cst.Param):
        params = old.with_changes(kwonly_params=[*old.kwonly_params, *new])
    else:
        params = old.with_changes(params=[*old.params, *new])
    function.node = function.node.with_changes(params=params)


def _use_outer_names(definitions: Definitions, function: Statement, passed: set[str]) -> bool:
    """Where a parameter is always the same global tensor, reads the global instead."""
    program, callers = definitions.program, definitions.callers(function)
    own = {syntax.dotted(target) for s in function.walk() for target in assigned(s)}
    outer = {}
    for name in passed:
        values = [(s, definitions.given(function, call).get(name)) for s, call in callers]
        if any(not isinstance(value, cst.Name) for _, value in values):
            return False
        (holder, found), *others = {definitions.key(*each) for each in values}
        hidden = own | set(syntax.parameter_names(function.node)) - passed
        if others or holder not in function.ancestors() or {name, found} & hidden:
            return False
        outer[name] = found
    for statement in function.walk():
        uses = [use for use in reads(program, statement) if syntax.dotted(use) in outer]
        program.edit(statement, {use: cst.Name(outer[use.value]) for use in uses}.get)
    drop_parameters(definitions, function, passed)
    return True


def _inline(definitions: Definitions, function: Statement) -> bool:
    """Writes the body out at one of its calls, and drops the function after the last."""
    program = definitions.program
    (statement, call), *others = definitions.callers(function)
    given = definitions.given(function, call)
    starred = any(each.star for each in syntax.parameters(function.node)) or {"*", "**"} & set(
        given
    )
    if starred or function in statement.ancestors() or not _returns_last(function.body):
        program.refuse(function, f"`{function.name}` is too tangled with the graph to take apart.")
        return False
    if statement.value is not call or not isinstance(statement.node, cst.Assign | cst.Expr):
        program.edit(
            statement, {call: program.hoist(statement, f"{function.name}_result", call)}.get
        )
        return True
    values = {p.name.value: p.default for p in syntax.parameters(function.node)} | given
    if function.owner and isinstance(call.func, cst.Attribute) and "self" in values:
        values["self"] = call.func.value
    body = [copy_of(program, each, program.fact(call).path) for each in function.body]
    block = Statement(function.node, body=[each for each in body if not each.is_docstring])
    for doc in (each for each in body[:1] if each.is_docstring):
        statement.above += [comment(line) for line in doc.value.raw_value.strip().splitlines()[:1]]
    bindings = _bind(definitions, block, statement, values)
    for each in block.walk(scopes=False):
        each.after += statement.after
        if isinstance(each.node, cst.Return):
            _hand_back(program, each, statement.target)
    for each in block.walk():
        program.edit(each, _chosen)
        if isinstance(each.node, cst.If) and each.parent and each in each.parent.body:
            settle_branch(each, syntax.code(each.node.test))
    statement.dissolve(bindings + block.body)
    if not others:
        function.replace([])
    return True


def _chosen(node: Node) -> Node:
    """The branch of `a if True else b`."""
    if not isinstance(node, cst.IfExp):
        return None
    return {"True": node.body, "False": node.orelse}.get(syntax.code(node.test))


def _returns_last(body: list[Statement]) -> bool:
    """Whether every `return` is the last thing that its function would do anyway."""

    def returns(statement: Statement) -> bool:
        inside = [] if statement.is_scope else statement.walk(scopes=False)
        return any(isinstance(each.node, cst.Return) for each in [statement, *inside])

    def branches_end(last: Statement) -> bool:
        return _returns_last(last.body) and all(map(branches_end, last.clauses))

    if not body or any(map(returns, body[:-1])):
        return not body
    return not returns(body[-1]) or (not body[-1].is_loop and branches_end(body[-1]))


def copy_of(program: Program, statement: Statement, context: tuple[int, ...]) -> Statement:
    """A copy whose facts are those seen during the call `context`."""

    def copy(node: Node) -> Node:
        twin = node.with_changes()
        if fact := program.facts.get(node):
            here = [s for s in fact.samples if context and context[-1] in s.get("stack", [])]
            path = context + fact.path if fact.path else ()
            program.facts[twin] = dataclasses.replace(fact, path=path, samples=here or fact.samples)
        return twin

    return dataclasses.replace(
        statement,
        node=program.rewrite(statement.node, copy),
        above=list(statement.above),
        after=[program.rewrite(each, copy) for each in statement.after],
        body=[copy_of(program, each, context) for each in statement.body],
        clauses=[copy_of(program, each, context) for each in statement.clauses],
    )


def _bind(
    definitions: Definitions, block: Statement, at: Statement, values: dict[str, Node]
) -> list[Statement]:
    """Puts arguments in place of parameters, and keeps local names apart from the caller's."""
    program, inside = definitions.program, block.walk()
    declared = [s for s in inside if isinstance(s.node, cst.Global)]
    own = {syntax.dotted(t) for s in inside for t in assigned(s) if isinstance(t, cst.Name)}
    own -= {item.name.value for each in declared for item in each.node.names}
    results = [each.value for each in inside if isinstance(each.node, cst.Return) and each.value]
    wanted = {}  # a local that is returned takes the name that the caller gave it
    if len(results) == 1 and at.target:
        pairs = zip(syntax.items(results[0]), syntax.items(at.target))
        fits = len(syntax.items(results[0])) == len(syntax.items(at.target))
        read = {syntax.dotted(n) for v in values.values() if v for n in syntax.descendants(v)}
        read |= {syntax.dotted(n) for s in inside for n in syntax.descendants(s.node)} - own
        wanted = {
            syntax.dotted(a): b for a, b in pairs if fits and syntax.dotted(b) not in read | {""}
        }
    theirs = {
        syntax.dotted(node)
        for each in at.scope.walk(scopes=False)
        if each is not at
        for node in [*assigned(each), *([] if each.is_scope else syntax.descendants(each.node))]
    }
    theirs |= {syntax.dotted(node) for node in syntax.descendants(at.node)}
    theirs |= set(syntax.parameter_names(at.scope.node)) if at.scope.is_function else set()
    new: dict[str, Node] = {}
    bindings = []
    for name in sorted(own | set(values), key=[*values, *sorted(own)].index):
        value = values.get(name)
        if (
            name not in own
            and value
            and (syntax.dotted(value) or isinstance(value, cst.BaseNumber | cst.SimpleString))
        ):
            new[name] = value
            continue
        new[name] = wanted.get(name) or cst.Name(program.fresh(name) if name in theirs else name)
        bindings += [program.assign(syntax.code(new[name]), value)] if value else []

    def substitute(node: Node) -> Node:
        twin = (
            new[node.value].with_changes()
            if isinstance(node, cst.Name) and node.value in new
            else None
        )
        return (
            twin
            if twin is None or program.fact(node).samples
            else program.like(twin, new[node.value])
        )

    for each in inside:
        program.edit(each, substitute)
    return bindings


def _hand_back(program: Program, statement: Statement, target: Node) -> None:
    value = statement.value or cst.Name("None")
    same = target and [*map(syntax.code, syntax.items(target))] == [
        *map(syntax.code, syntax.items(value))
    ]
    if target and not same:
        statement.node = program.assign(target, value).node
    elif any(syntax.calls(value)):
        statement.node = cst.Expr(value)
    else:
        statement.dissolve([])
