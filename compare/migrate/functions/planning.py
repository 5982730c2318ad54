"""Decides which functions to write, and which of them call which."""

import collections
from dataclasses import dataclass, field

import libcst as cst

from ..tree import syntax
from ..tree.program import Program
from ..tree.syntax import Node
from .graph import Graph, Step, Value
from .runs import Site, fetched_parts

_LEAST_SHARED = 120  # characters: less than this is clearer repeated than called


@dataclass(eq=False)
class Function:
    steps: set[Step]
    parameters: list[Value]
    results: list[Value]  # of a shared part; or those that a site's `returned` reads
    returned: list[Node] = field(default_factory=list)  # a site's expressions
    sites: list[Site] = field(default_factory=list)
    callees: list["Function"] = field(default_factory=list)
    name: str = ""

    @property
    def own_steps(self) -> set[Step]:
        return self.steps - {step for callee in self.callees for step in callee.steps}

    @property
    def optional(self) -> set[Value]:
        return self.sites[0].optional if self.sites else set()


def is_op(program: Program, node: Node) -> bool:
    return program.kinds(node) == {"op"} or syntax.code(node) == "[]"


def returned_by(program: Program, site: Site) -> list[Node]:
    """What the function for a run returns. Operations are left out, or else are None."""
    if site.is_discarded:
        return []
    parts, target = syntax.items(site.fetches), site.statement.target
    unpacked = site.statement.value is site.call and isinstance(target, syntax.SEQUENCES)
    if unpacked and len(syntax.items(target)) == len(parts) > 1:
        return [each for each in parts if not is_op(program, each)]
    if is_op(program, site.fetches):
        return []
    ops = {each: cst.Name("None") for each in fetched_parts(site.fetches) if is_op(program, each)}
    whole = program.rewrite(site.fetches, ops.get)
    return syntax.items(whole) if len(parts) > 1 else [whole]


def plan(graph: Graph, sites: list[Site]) -> list[Function]:
    functions: list[Function] = []
    for site in sorted(sites, key=lambda each: each.is_discarded):
        if site.fetched:
            _add(graph, functions, site)
    functions += _shared_parts(graph, functions)
    while True:
        for function in functions:
            function.callees = _callees(graph, function, functions)
        callers = collections.Counter(c for function in functions for c in function.callees)
        spare = [each for each in functions if not each.sites and callers[each] < 2]
        if not spare:
            return functions
        functions.remove(spare[0])


def _add(graph: Graph, functions: list[Function], site: Site) -> None:
    returned = returned_by(graph.program, site)
    results = [
        site.fetched[n] for each in returned for n in syntax.descendants(each) if n in site.fetched
    ]
    needed = {v for step in site.steps for v in graph.inputs(step)} | set(site.fetched.values())
    takes_feed = not needed.isdisjoint(site.fed) or any(syntax.calls(site.feed or site.fetches))
    parameters = [
        value
        for value, given in site.fed.items()
        if value in needed or (any(syntax.calls(given)) if site.feeds_in_place else takes_feed)
    ]
    parameters = sorted(site.iterators + parameters, key=site.optional.__contains__)
    new = Function(site.steps, parameters, results, returned, [site])
    for old in functions:
        alike = (old.steps, set(old.parameters), old.optional) == (
            new.steps,
            set(parameters),
            new.optional,
        )
        if alike and (site.is_discarded or _result_key(old) == _result_key(new)):
            return old.sites.append(site)
    functions.append(new)


def _result_key(function: Function) -> tuple[object, ...]:
    site = function.sites[0]
    shapes = [site.fetched.get(each) or syntax.code(each) for each in function.returned]
    return (*shapes, *function.results)


def _unshared(graph: Graph, steps: set[Step]) -> set[Step]:
    """The steps that have to stay in the function that a run calls: updates and gradients."""
    program, found = graph.program, set()
    differentiated = set()  # tf.gradients cannot see through a function's boundary
    for step in steps:
        for call in step.statement.nodes():
            if syntax.called(call) == "tf.gradients":
                sources = syntax.descendants(syntax.arguments(call, "ys xs")["xs"])
                differentiated |= {graph.uses(step).get(each) for each in sources}
    for step in sorted(steps, key=graph.position):
        inputs = graph.inputs(step)
        lists = any(program.fact(each).first.get("lists") for each in graph.outputs(step))
        tied = any(
            value.step in found or (value in differentiated and value.statement.deferred)
            for value in inputs
        )
        if graph.has_effect(step) or step.uses_tape or lists or step.statement.is_scope or tied:
            found.add(step)
    return found


def _shared_parts(graph: Graph, functions: list[Function]) -> list[Function]:
    """Steps that the same runs need form one part, so that a run computes each step once."""
    every = {step for function in functions for step in function.steps}
    optional = {value.step for function in functions for value in function.optional}
    fed = {value for function in functions for value in function.parameters}
    groups = collections.defaultdict(set)
    for step in every - _unshared(graph, every) - optional:
        users = frozenset(each for each in functions if step in each.steps)
        groups[users, step.statement.scope.owner or step.statement.scope, step.instance].add(step)
    parts = []
    for (users, _, instance), steps in groups.items():
        size = sum(
            len(syntax.code(each.node))
            for s in steps
            for each in [s.statement, *s.statement.walk()]
        )
        saved = size * (len(users) - 1) if len(steps) > 1 else size
        if len(users) < 2 or saved < _LEAST_SHARED or instance not in ("", "self"):
            continue
        inputs = (
            v
            for step in sorted(steps, key=graph.position)
            for v in graph.inputs(step)
            if v.step not in steps
        )
        parameters = [v for v in dict.fromkeys(inputs) if v.statement.deferred or v in fed]
        wanted = {v for user in users for v in _wanted(graph, user, steps)}
        results = sorted(wanted, key=lambda value: (graph.position(value.step), value.name))
        parts.append(Function(steps, parameters, results))
    return sorted(parts, key=lambda part: min(map(graph.position, part.steps)))


def _wanted(graph: Graph, function: Function, part: set[Step]) -> set[Value]:
    """What a function needs from some of its steps."""
    used = [value for step in function.steps - part for value in graph.inputs(step)]
    return {value for value in used + function.results if value.step in part}


def _callees(graph: Graph, function: Function, functions: list[Function]) -> list[Function]:
    chosen: list[Function] = []
    left, pure = set(function.steps), function.steps - _unshared(graph, function.steps)
    pure -= {value.step for value in function.optional}
    for other in sorted(functions, key=lambda each: (-len(each.steps), not each.sites)):
        earlier = functions.index(other) < functions.index(function)
        smaller = other.steps < function.steps or (
            other.steps == function.steps and function.sites and _serves(other, function, earlier)
        )
        if not (smaller and other.steps and other.steps <= left & pure) or other.optional:
            continue
        if other.sites and not _can_call(graph, function, other):
            continue
        if _wanted(graph, function, other.steps) <= set(other.results):
            chosen.append(other)
            left -= other.steps
    return chosen


def _serves(other: Function, function: Function, earlier: bool) -> bool:
    """Of two functions with the same steps, whether `other` is the one that holds them."""
    if not other.sites:
        return len(other.results) > len(set(function.results))
    return len(other.results) > len(function.results) or (
        len(other.results) == len(function.results) and earlier
    )


def _can_call(graph: Graph, function: Function, other: Function) -> bool:
    """Whether the function written for a run can also serve as a part of another."""
    site = other.sites[0]
    if not other.returned or any(each not in site.fetched for each in other.returned):
        return False
    read = {value for step in other.steps for value in graph.inputs(step)}
    available = set(function.parameters) | {
        v for s in function.steps - other.steps for v in graph.outputs(s).values()
    }
    return set(other.parameters) <= available and read & set(function.parameters) <= set(
        other.parameters
    )
