"""Decides where each function is defined, and keeps what it reads from changing under it."""

import libcst as cst

from ..tree import syntax
from ..tree.definitions import assigned
from ..tree.program import Statement
from ..tree.syntax import Node
from .bodies import is_method
from .graph import Graph, Step, Value
from .planning import Function


def class_of(graph: Graph, function: Function) -> Statement | None:
    """The class of which a function is a method."""
    if not is_method(function):
        return None
    own = [step for step in function.steps if step.instance == "self"]
    inside = max(own, key=graph.position).statement if own else function.sites[0].statement
    return inside.scope.owner


def anchor_of(graph: Graph, function: Function) -> Statement:
    """The statement that a function follows: the last of its own, in the innermost scope."""
    runs = [site.statement for site in function.sites]
    scopes = {each.scope for each in runs}
    foreign = {s for s in function.steps if runs and s.instance and s.statement.scope not in scopes}
    own = [step.statement for step in function.steps - foreign]
    own += [v.statement for v in function.parameters if graph.is_input(v) and not v.step.instance]
    if foreign:  # it reads instances by the names that they have where it is run
        own = [each for each in own if each.scope is runs[0].scope]
    if not own:
        return [runs[0], *(block for block in runs[0].blocks() if block.is_loop)][-1]
    order = graph.definitions.order
    return max(own, key=lambda each: (sum(a.is_scope for a in each.ancestors()), order[each]))


def place(graph: Graph, function: Function, definition: Statement) -> None:
    if home := class_of(graph, function):
        methods = [step.statement.scope for step in function.steps]
        builders = [each for each in methods if each.parent is home] or home.body[:1]
        return max(builders, key=home.body.index).follow(definition)
    anchor, runs = anchor_of(graph, function), [site.statement for site in function.sites]
    if any(anchor is run or anchor in run.ancestors() for run in runs):
        anchor.replace([definition, anchor])
    else:
        anchor.follow(definition)
    if any(anchor.scope not in run.ancestors() for run in runs):
        anchor.scope.body.insert(0, graph.program.statement(f"global {function.name}"))


def keep_values(graph: Graph, functions: list[Function]) -> dict[Value, str]:
    """New names for values that the graph was built from, and whose own names later change."""
    program, kept = graph.program, {}
    for function in functions:
        runs = [site.statement for site in function.sites]
        for step in sorted(function.steps, key=graph.position):
            for use, value in graph.uses(step).items():
                outer = not value.statement.deferred and value not in function.parameters
                if outer and value not in kept and _changes_before(graph, step, use, runs):
                    kept[value] = program.fresh(f"built_{value.name}")
                    step.statement.precede(program.statement(f"{kept[value]} = {value.name}"))
    return kept


def _changes_before(graph: Graph, step: Step, use: Node, runs: list[Statement]) -> bool:
    """Whether a name that a step reads is assigned again before one of these runs."""
    definitions, scope = graph.definitions, step.statement.scope
    if not isinstance(use, cst.Name):
        return False
    order = definitions.order
    last = max((order[run] if run.scope is scope else len(order) for run in runs), default=0)
    return any(
        use.value in map(syntax.dotted, assigned(each))
        for each in definitions.every(definitions.key(step.statement, use))
        if not each.deferred and each.scope is scope and graph.position(step) < order[each] <= last
    )
