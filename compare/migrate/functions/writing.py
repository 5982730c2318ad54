"""Puts functions in place of the graph's statements, and calls in place of its runs."""

import libcst as cst

from ..state import staging
from ..tree import syntax
from ..tree.definitions import assigned
from ..tree.program import Program, Statement
from . import signatures
from .bodies import Body, is_method
from .calling import drop_placeholder_parameters, name_keys, replace_runs
from .graph import Graph, Value, unit_of
from .naming import name_functions
from .placing import keep_values, place
from .planning import plan
from .runs import feed_entries, name_fetches, read_sites


def write_functions(program: Program) -> None:
    name_fetches(program)
    graph, entries = Graph(program), feed_entries(program)
    sites = read_sites(graph, entries)
    functions = plan(graph, sites)
    functions.sort(key=lambda f: (max(map(graph.position, f.steps), default=0), bool(f.sites)))
    commented: set[Statement] = set()
    bodies = {function: Body(graph, function, commented) for function in functions}
    name_functions(graph, bodies)
    kept = keep_values(graph, functions)
    definitions = [_define(body, kept) for body in bodies.values()]

    name_keys(graph, entries, bodies)
    replace_runs(graph, sites, bodies)
    for function, definition in reversed(list(zip(functions, definitions))):
        place(graph, function, definition)
    used = {step.statement for function in functions for step in function.steps}
    _remove_graph(program, used | set(filter(graph.is_alias, graph.definitions.order)))
    feeders = {entry.statement.scope for entry in entries}
    for scope in program.functions():
        if scope in feeders or scope.name == "__init__":
            drop_placeholder_parameters(program, scope)
    for statement in program.statements():
        if statement in graph.definitions.order and program.kinds(statement.value) == {"instance"}:
            staging.freeze(graph.definitions, statement)


def _define(body: Body, kept: dict[Value, str]) -> Statement:
    graph, function = body.graph, body.function
    names = [body.names[v] + "=None" * (v in function.optional) for v in function.parameters]
    parameters = ", ".join(["self"] * is_method(function) + names)
    definition = graph.program.statement(f"def {function.name}({parameters}):")
    statements = body.write(kept)
    for first in statements[:1]:  # its comment now speaks of the function
        first = first.body[0] if isinstance(first.node, cst.With) and first.body else first
        definition.above, first.above = first.above, []
    definition.body = signatures.casts(graph, function, body.names) + statements
    if decorator := signatures.decorator(graph, function):
        decorators = [cst.Decorator(syntax.parse(decorator))]
        definition.node = definition.node.with_changes(decorators=decorators)
    return definition


def _remove_graph(program: Program, used: set[Statement]) -> None:
    for statement in program.statements():
        if statement.deferred and unit_of(statement) is statement:
            coined = any(syntax.last_name(each) in program.coined for each in assigned(statement))
            if statement in used or not coined:
                statement.above = [line for line in statement.above if not line.comment]
                program.dropped += [statement.line] * (statement not in used)
            statement.dissolve([])
    program.dropped = sorted(set(program.dropped))
