"""Takes out sessions, graphs, scopes and initialization, and spells every run as `__run__`."""

import dataclasses
import re

import libcst as cst

from .. import names
from ..state.variables import variable
from ..tree import syntax
from ..tree.definitions import Definitions, assigned
from ..tree.program import RUN, Program, Statement, has_run
from ..tree.syntax import Node

RESET = "__reset__"  # a statement that gave variables a new start, after training had begun
_USUAL_NAMES = ("sess", "session")
# A comment that mentions these is about the line that goes, and not about what follows it.
_ABOUT_SESSIONS = re.compile(r"session|sess\b|initiali[sz]|launch|\binit\b|graph", re.IGNORECASE)


def remove_sessions(program: Program) -> None:
    for statement in program.statements():
        _settle_version_test(program, statement)
        _split_off_session(program, statement)
    program.edit_all(lambda statement, node: _as_run(program, statement, node))
    for statement in reversed(program.statements()):  # an inner scope has the first say
        if isinstance(statement.node, cst.With):
            _open_scopes(program, statement)
    for statement in program.statements():
        _split_off_initializers(program, statement)
        _by_own_names(program, statement)
    definitions = Definitions(program)
    for statement in program.statements():
        if _shows_graph(definitions, statement):
            program.dropped.append(statement.line)
            statement.dissolve([])
        elif _is_plumbing(program, statement):
            _drop(program, statement)
    _drop_parameters(program)
    program.edit_all(lambda _, node: _without_session(program, node))
    for statement in reversed(program.statements()):
        _simplify(program, statement)


def _settle_version_test(program: Program, statement: Statement) -> None:
    """Of an `if` that asks for TensorFlow's version, only the branch that ran is of use."""
    node = statement.node
    asks = isinstance(node, cst.If) and re.search(
        r"tf\.(__version__|VERSION)", syntax.code(node.test)
    )
    if not asks or statement.parent is None or statement in statement.parent.clauses:
        return
    settle_branch(statement, program.fact(node.test).literal)


def settle_branch(statement: Statement, answer: str | None) -> None:
    """Replaces an `if` with the branch that it takes, if `answer` is "True" or "False"."""
    if answer in ("True", "False") and all(isinstance(c.node, cst.Else) for c in statement.clauses):
        otherwise = [each for clause in statement.clauses for each in clause.body]
        statement.dissolve(statement.body if answer == "True" else otherwise)


def _split_off_session(program: Program, statement: Statement) -> None:
    if isinstance(statement.target, syntax.SEQUENCES) and isinstance(statement.value, cst.Tuple):
        pairs = list(zip(syntax.items(statement.target), syntax.items(statement.value)))
        if any(_is_session(program, value) for _, value in pairs):
            statement.dissolve([program.assign(*pair) for pair in pairs])


def _is_session(program: Program, node: Node) -> bool:
    """Whether this is a session, or a graph, scope, coordinator or configuration."""
    entry = names.lookup(syntax.called(node))
    if entry and entry.kind == "session":
        return True
    if kinds := program.kinds(node):
        return kinds == {"session"}
    return syntax.last_name(node) in _USUAL_NAMES


def _is_initialization(program: Program, node: Node) -> bool:
    entry = names.lookup(syntax.called(node))
    if isinstance(node, syntax.SEQUENCES) and node.elements:
        return all(_is_initialization(program, each.value) for each in node.elements)
    return program.kinds(node) == {"init"} or bool(entry and entry.kind == "initialization")


def _as_run(program: Program, statement: Statement, node: Node) -> Node:
    verb = syntax.method(node)
    if verb not in ("run", "eval"):
        return _as_feed(program, node)
    receiver = node.func.value
    if verb == "run" and _is_session(program, receiver):
        given = syntax.arguments(node, "fetches feed_dict")
    elif _is_runnable(program, receiver):
        given = {"fetches": receiver, **syntax.arguments(node, "feed_dict session")}
    else:
        return None
    fetches, feed = given["fetches"], given.get("feed_dict")
    feeds = [feed] if feed and syntax.code(feed) not in ("None", "{}") else []
    if isinstance(fetches, cst.IfExp):
        branches = [syntax.call(RUN, [each, *feeds]) for each in (fetches.body, fetches.orelse)]
        for branch in branches:
            program.facts[branch] = dataclasses.replace(program.fact(node))
        return fetches.with_changes(body=branches[0], orelse=branches[1])
    run = syntax.call(RUN, [fetches, *feeds])
    return program.like(run, node) if node in program.facts else program.mark(run, "plain")


def _as_feed(program: Program, node: Node) -> Node:
    """`dict(zip(placeholders, values))` feeds one list with another."""
    if program.kinds(node) != {"feed"}:
        return None
    pairs: Node = node.args[0].value if syntax.called(node) == "dict" and node.args else None
    if isinstance(node, cst.DictComp):
        plain = [*map(syntax.code, [node.key, node.value])] == [
            *map(syntax.code, syntax.items(node.for_in.target))
        ]
        pairs = node.for_in.iter if plain else None
    if syntax.called(pairs) != "zip":
        return None
    keys, values = (arg.value for arg in pairs.args)
    return cst.Dict([cst.DictElement(keys, values)])


def _is_runnable(program: Program, node: Node) -> bool:
    known = program.kinds(node) & {"variable", "constant"} or _is_initialization(program, node)
    unseen = not program.kinds(node) and syntax.called(node).startswith("tf.")
    return bool(known or unseen and syntax.called(node) != "tf.app" or program.is_deferred(node))


def _open_scopes(program: Program, statement: Statement) -> None:
    gone = []
    for item in statement.node.items:
        entry, manager = names.lookup(syntax.called(item.item)), item.item
        of_session = syntax.method(manager) and _is_session(program, manager.func.value)
        if (entry and entry.kind == "scope") or of_session or _is_session(program, manager):
            gone.append(item)
            _pass_on(program, statement, manager)
    if len(gone) < len(statement.node.items):
        statement.node = statement.node.with_changes(
            items=syntax.without(statement.node.items, gone)
        )
        return
    statement.above = _without_remark(statement.above)
    statement.dissolve(statement.body)


def _pass_on(program: Program, scope: Statement, manager: Node) -> None:
    """Gives the statements inside a `with` what it meant for them."""
    name = syntax.called(manager)
    if name in ("tf.name_scope", "tf.variable_scope") and manager.args:
        _prefix_summaries(program, scope, manager.args[0].value)
    if name == "tf.control_dependencies":
        needs = manager.args[0].value
        if any(
            not syntax.called(call).startswith("tf.get_collection") for call in syntax.calls(needs)
        ):
            needs = program.hoist(scope, "dependencies", needs)
        for statement in scope.walk(scopes=False):
            statement.after.append(needs)
    elif name == "tf.variable_scope":
        given = syntax.arguments(manager, names.NAMES[name].parameters)

        def inherit(node: Node) -> Node:
            if syntax.called(node) != "tf.get_variable":
                return None
            own = syntax.arguments(node, names.NAMES["tf.get_variable"].parameters)
            missing = [key for key in ("initializer", "regularizer") if key in given.keys() - own]
            extra = [syntax.argument(given[key], key) for key in missing]
            return node.with_changes(args=[*node.args, *extra])

        for statement in scope.walk():
            program.edit(statement, inherit)


def _prefix_summaries(program: Program, scope: Statement, label: Node) -> None:
    """TensorBoard goes on grouping summaries by the scopes that they were written in."""

    def prefix(node: Node) -> Node:
        entry = names.NAMES.get(syntax.called(node))
        if not entry or entry.kind != "summary" or not entry.native or node.args[0].keyword:
            return None
        tag = program.fill('{label} + "/" + {tag}', label=label, tag=node.args[0].value)
        if all(isinstance(each, cst.SimpleString) for each in (label, node.args[0].value)):
            tag = syntax.parse(f'"{label.raw_value}/{node.args[0].value.raw_value}"')
        return node.with_changes(args=[node.args[0].with_changes(value=tag), *node.args[1:]])

    if program.fact(label).first.get("type") == "str" or isinstance(label, cst.SimpleString):
        for statement in scope.walk():
            program.edit(statement, prefix)


def _shows_graph(definitions: Definitions, statement: Statement) -> bool:
    """Whether a statement only prints, or asserts, something about the graph itself."""
    program, node = definitions.program, statement.node

    def of_graph(each: Node) -> bool:
        inner = isinstance(each, cst.Attribute) and each.attr.value == "op"
        whole = program.kinds(each) in ({"session"}, {"iterator"})
        return whole or (inner and bool(program.fact(each.value).ids))

    def shows(each: Statement) -> bool:
        bare = isinstance(each.node, cst.Expr) and not isinstance(each.value, cst.Call)
        return bare or isinstance(each.node, cst.Assert) or syntax.called(each.value) == "print"

    if not all(map(shows, statement.body if isinstance(node, cst.For) else [statement])):
        return False
    if has_run(statement) or any(definitions.callee(statement, c) for c in syntax.calls(node)):
        return False
    return any(map(of_graph, syntax.descendants(node)))


def _split_off_initializers(program: Program, statement: Statement) -> None:
    """`run([iterator.initializer, init])` is two runs."""
    run = statement.value
    if not isinstance(statement.node, cst.Expr) or syntax.called(run) != RUN:
        return
    fetches, *feed = (arg.value for arg in run.args)
    parts = syntax.items(fetches)
    starts = [_is_initialization(program, p) or syntax.last_name(p) == "initializer" for p in parts]
    if len(parts) > 1 and any(starts) and not _is_initialization(program, fetches):
        runs = [syntax.call(RUN, [part, *feed]) for part in parts]
        program.facts |= {each: dataclasses.replace(program.fact(run)) for each in runs}
        statement.dissolve([Statement(cst.Expr(each)) for each in runs])


def _by_own_names(program: Program, statement: Statement) -> None:
    """In place of "cost:0", or of a search for it, the name that the script gave that tensor."""
    found = {
        call: program.fact(call).ids
        for call in syntax.calls(statement.node)
        if syntax.method(call) in ("get_tensor_by_name", "get_operation_by_name")
    }
    for run in (each for each in syntax.calls(statement.node) if syntax.called(each) == RUN):
        fetches, *feed = (arg.value for arg in run.args)
        keys = [getattr(e, "key", None) for each in feed for e in getattr(each, "elements", [])]
        for node in [*syntax.items(fetches), *keys]:
            if isinstance(node, cst.SimpleString):
                found[node] = [program.run.named.get(node.raw_value, -1)]
    for node, ids in found.items():
        targets = (t for s in program.statements() if s is not statement for t in assigned(s))
        own = [t for t in targets if syntax.dotted(t) and ids and program.fact(t).ids == ids]
        if own:
            program.edit(statement, {node: program.like(own[0].deep_clone(), own[0])}.get)
        elif ids and ids[0] in program.run.variables:
            program.edit(statement, {node: variable(program, ids[0])}.get)
        else:
            program.refuse(statement, f"Give {syntax.code(node)} a name in Python, and use that.")


def _is_plumbing(program: Program, statement: Statement) -> bool:
    node, value = statement.node, statement.value
    if isinstance(node, cst.Del):
        return any(program.fact(each).ids for each in syntax.descendants(node))
    if not isinstance(node, cst.Assign | cst.Expr):
        return False
    if syntax.called(value) == RUN:
        fetches = value.args[0].value
        empty = isinstance(node, cst.Expr) and program.fact(fetches).literal == "[]"
        return empty or _is_initialization(program, fetches)
    if isinstance(node, cst.Assign):
        bases = [getattr(each, "value", None) for each in syntax.descendants(statement.target)]
        configures = any(isinstance(b, cst.Name) and _is_session(program, b) for b in bases)
        return configures or _is_session(program, value) or _is_initialization(program, value)
    if syntax.method(value) in ("add_graph", "add_run_metadata"):
        return program.kinds(value.func.value) <= {"writer"}
    of_session = syntax.method(value) and _is_session(program, value.func.value)
    entry = names.lookup(syntax.called(value))
    return bool(of_session or entry and entry.kind in ("session", "initialization"))


def _drop(program: Program, statement: Statement) -> None:
    statement.above = _without_remark(statement.above)
    resets = program.run.during(program.fact(statement.value), "reset")
    ids = sorted({each for group in resets for event in group for each in event["ids"]})
    if syntax.called(statement.value) == RUN and ids:
        graph = program.fact(statement.value).first.get("graph")
        reset = program.mark(syntax.call(RESET, []), "plain", ids=ids, graph=graph)
        statement.node = cst.Expr(reset)
        return
    value = statement.value
    if syntax.called(value) == RUN and syntax.dotted(statement.target) not in ("", "_"):
        statement.node = program.assign(statement.target, cst.Name("None")).node
        return
    if syntax.called(value) not in (RUN, "") and Definitions(program).callee(statement, value):
        statement.node = cst.Expr(
            program.mark(value, "plain")
        )  # it may do more than open a session
        return
    statement.dissolve([])


def _without_remark(above: list[Node]) -> list[Node]:
    remark = bool(above and above[-1].comment and _ABOUT_SESSIONS.search(above[-1].comment.value))
    alone = len(above) < 2 or not above[-2].comment
    return above[:-1] if remark and alone else above


def _drop_parameters(program: Program) -> None:
    definitions = Definitions(program)
    for function in program.functions():
        callers = definitions.callers(function)
        given = [definitions.given(function, call) for _, call in callers]
        unwanted = {name for each in given for name in each if _is_session(program, each[name])}
        unwanted |= set(_USUAL_NAMES).difference(*given)
        unwanted |= {
            name for each in given for name in each if program.kinds(each[name]) == {"init"}
        }
        if unwanted & set(syntax.parameter_names(function.node)):
            drop_parameters(definitions, function, unwanted)


def drop_parameters(definitions: Definitions, function: Statement, unwanted: set[str]) -> None:
    """Removes parameters from a function, and their arguments from its calls."""
    for statement, call in definitions.callers(function):
        keys = definitions.given(function, call)
        args = syntax.without(call.args, [a for a, key in zip(call.args, keys) if key in unwanted])
        definitions.program.edit(statement, {call: call.with_changes(args=args)}.get)
    old = function.node.params
    gone = [each for each in old.params if each.name.value in unwanted]
    new = old.with_changes(params=syntax.without(old.params, gone))
    function.node = function.node.with_changes(params=new)


def _without_session(program: Program, node: Node) -> Node:
    if syntax.method(node) == "should_stop" and _is_session(program, node.func.value):
        return cst.Name("False")
    if isinstance(node, cst.Call) and not syntax.called(node).startswith("tf.train.Saver"):
        theirs = [arg for arg in node.args if _is_session(program, arg.value) and not arg.star]
        return node.with_changes(args=syntax.without(node.args, theirs)) if theirs else None
    if isinstance(node, cst.Return) and node.value:
        parts = [each for each in syntax.items(node.value) if _is_session(program, each)]
        return program.rewrite(node, {each: cst.Name("None") for each in parts}.get)
    return None


def _simplify(program: Program, statement: Statement) -> None:
    """Clears away what is left around the statements that went."""
    node = statement.node
    statement.clauses = [
        clause
        for clause in statement.clauses
        if clause.body or clause.clauses or isinstance(clause.node, cst.ExceptHandler)
    ]
    if statement.parent is None or statement in statement.parent.clauses:
        return
    if isinstance(node, cst.Try) and not statement.clauses:
        statement.dissolve(statement.body)
    elif isinstance(node, cst.While) and syntax.code(node.test) == "not False":
        statement.node = node.with_changes(test=cst.Name("True"))
    elif isinstance(node, cst.If | cst.For) and not statement.body and not statement.clauses:
        statement.dissolve([])
    elif isinstance(node, cst.For) and (run := _runs_each(statement)):
        statement.dissolve([Statement(cst.Expr(program.like(syntax.call(RUN, [node.iter]), run)))])


def _runs_each(loop: Statement) -> Node:
    """The run in `for op in ops: sess.run(op)`, which is one run of them all."""
    wanted = f"{RUN}({syntax.code(loop.node.target)})"
    return loop.body[0].value if [syntax.code(s.node) for s in loop.body] == [wanted] else None
