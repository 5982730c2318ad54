"""Replaces each run with a call, and each feed with arguments."""

import libcst as cst

from ..normalize.sessions import drop_parameters
from ..tree import syntax
from ..tree.definitions import Definitions, reads
from ..tree.facts import Fact, leaves
from ..tree.program import NEXT, RUN, Program, Statement
from ..tree.syntax import Node
from .bodies import Body, is_method
from .graph import Graph
from .planning import Function, is_op
from .runs import Entry, Site
from .signatures import as_argument, has_signature, is_flag


def replace_runs(graph: Graph, sites: list[Site], bodies: dict[Function, Body]) -> None:
    program = graph.program
    by_fact = {program.fact(site.call): site for site in sites}  # a node changes, its fact stays
    for site in sites:
        _drop_targets_of_operations(program, site)

    def replace(statement: Statement, run: Node) -> Node:
        if syntax.called(run) == NEXT and not statement.deferred:
            return program.fill("{iterator}.get_next()", iterator=run.args[0].value)
        if syntax.called(run) != RUN:
            return None
        site, fetches = by_fact[program.fact(run)], run.args[0].value
        raw = site.is_discarded or program.fact(site.fetches).first.get("raw")
        if program.fact(run).path and not raw:
            program.answers.add(program.fact(run))
        function = next((each for each in bodies if site in each.sites), None)
        if function is None:
            return fetches if raw else _on_the_spot(program, fetches)
        receiver = f"{site.receiver or 'self'}." if is_method(function) else ""
        call = cst.Call(
            syntax.parse(receiver + function.name), _arguments(bodies[function], site, run)
        )
        if raw or not function.returned:
            return call
        return _as_numpy(program, call, syntax.joined(function.returned))

    program.edit_all(replace)


def name_keys(graph: Graph, entries: list[Entry], bodies: dict[Function, Body]) -> None:
    """A feed that is built apart from its run becomes a dict of keyword arguments."""
    program = graph.program
    fed = [(f, v) for f in bodies for site in f.sites if not site.feeds_in_place for v in site.fed]
    for entry in entries:
        ids, name = set(program.fact(entry.key).ids), syntax.last_name(entry.key)
        takers = [(f, v) for f, v in fed if ids & set(graph.fact(v).ids) or v.name == name]
        changes = {}
        for function, value in takers[:1]:
            signature = all(has_signature(graph, each) for each, _ in takers)
            changes[entry.value] = as_argument(graph, value, entry.value, signature)
            name = bodies[function].names[value]
        program.edit(entry.statement, {entry.key: syntax.parse(f'"{name}"'), **changes}.get)


def drop_placeholder_parameters(program: Program, function: Statement) -> None:
    """A function that built a feed, or built on tensors, no longer needs to be given them."""
    definitions = Definitions(program)
    read = {syntax.dotted(node) for node in function.nodes()}
    given = [definitions.given(function, call) for _, call in definitions.callers(function)]
    passed = {name for each in given for name in each if program.is_deferred(each[name])}
    drop_parameters(definitions, function, passed - read)


def _arguments(body: Body, site: Site, run: Node) -> list[Node]:
    graph, function, args = body.graph, body.function, []
    for value in (each for each in function.parameters if each in site.iterators):
        holder = (
            graph.spelled(value.step.instance, site.receiver) + "." if value.is_attribute else ""
        )
        args.append(syntax.argument(syntax.parse(f"{holder}{value.name}.get_next()")))
    if not site.feeds_in_place:
        takes_feed = any(value in site.fed for value in function.parameters)
        return args + [syntax.argument(run.args[1].value, "**")] * takes_feed
    by_position = True
    for value, element in zip(site.fed, run.args[1].value.elements if site.fed else []):
        if value in function.parameters:
            # A bare 0.5 or True says more with its name.
            setting = is_flag(graph, value) or (args and isinstance(element.value, cst.BaseNumber))
            by_position = by_position and function.parameters[len(args)] == value and not setting
            given = as_argument(graph, value, element.value, has_signature(graph, function))
            args.append(syntax.argument(given, None if by_position else body.names[value]))
    return args


def _drop_targets_of_operations(program: Program, site: Site) -> None:
    """In `_, loss = run([train, loss])`, the first target goes with the operation."""
    statement, parts = site.statement, syntax.items(site.fetches)
    target, value = statement.target, statement.value
    if not site.fetched or program.fact(value) is not program.fact(site.call):
        return
    if isinstance(target, syntax.SEQUENCES) and len(syntax.items(target)) == len(parts) > 1:
        for each, part in zip(syntax.items(target), parts):
            if is_op(program, part) and _is_read(program, each):
                statement.follow(program.assign(each, cst.Name("None")))
        kept = [each for each, part in zip(syntax.items(target), parts) if not is_op(program, part)]
        statement.node = (
            program.assign(syntax.joined(kept), value).node if kept else cst.Expr(value)
        )
    elif syntax.dotted(target) == "_" and is_op(program, site.fetches):
        statement.node = cst.Expr(value)


def _is_read(program: Program, target: Node) -> bool:
    uses = (
        use for each in program.statements() if not each.deferred for use in reads(program, each)
    )
    name = syntax.dotted(target)
    return name != "_" and any(
        syntax.dotted(u) == name and not program.is_deferred(u) for u in uses
    )


def _on_the_spot(program: Program, fetches: Node) -> Node:
    """A fetch that needs no function: variables, and what follows from them and from constants."""
    if not isinstance(fetches, (*syntax.SEQUENCES, cst.Dict)):
        return _as_numpy(program, fetches, fetches)
    parts = [
        each.with_changes(value=_on_the_spot(program, each.value)) for each in fetches.elements
    ]
    return fetches.with_changes(elements=parts)


def _as_numpy(program: Program, node: Node, fetched: Node) -> Node:
    seen = program.fact(fetched).first
    nested = isinstance(fetched, (*syntax.SEQUENCES, cst.Dict, *syntax.COMPREHENSIONS))
    if nested or _has_summary(program.fact(fetched)) or "items" in seen or is_op(program, fetched):
        program.helpers.add("to_numpy")
        return syntax.call("to_numpy", [node])
    return program.fill("{tensor}.numpy()", tensor=node)


def _has_summary(fact: Fact) -> bool:
    """TF1's summaries were strings, and are dicts now."""
    return any(leaf.get("summary") for _, leaf in leaves(fact.first))
