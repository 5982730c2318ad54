"""Reads each run: what it fetches, what it feeds, and which steps lie between."""

import dataclasses
from dataclasses import dataclass, field

import libcst as cst

from ..state.staging import is_spec
from ..tree import syntax
from ..tree.definitions import Definitions, binds, is_reference, outside_loops, references
from ..tree.facts import Fact, leaves
from ..tree.program import NEXT, RUN, TAPE, Program, Statement
from ..tree.syntax import Node
from .graph import Graph, Step, Value, writes


@dataclass
class Entry:
    """One `placeholder: value` of a feed, wherever the script builds it."""

    statement: Statement
    key: Node
    value: Node


@dataclass
class Site:
    statement: Statement
    call: Node
    fetched: dict[Node, Value] = field(default_factory=dict)  # the graph's names in the fetches
    fed: dict[Value, Node] = field(default_factory=dict)
    optional: set[Value] = field(default_factory=set)  # fed only some of the time
    steps: set[Step] = field(default_factory=set)
    iterators: list[Value] = field(default_factory=list)
    receiver: str = ""  # the instance whose method the run becomes
    is_discarded: bool = False  # it is made only for what it changes

    @property
    def fetches(self) -> Node:
        return self.call.args[0].value

    @property
    def feed(self) -> Node:
        return self.call.args[1].value if len(self.call.args) > 1 else None

    @property
    def feeds_in_place(self) -> bool:
        return self.feed is None or _is_display(self.feed)


def _is_display(feed: Node) -> bool:
    return isinstance(feed, cst.Dict) and all(isinstance(e, cst.DictElement) for e in feed.elements)


def _runs(program: Program) -> list[tuple[Statement, Node]]:
    every = ((s, call) for s in program.statements() for call in syntax.calls(s.node))
    return [(statement, call) for statement, call in every if syntax.called(call) == RUN]


def fetched_parts(fetches: Node) -> list[Node]:
    nested = isinstance(fetches, (*syntax.SEQUENCES, cst.Dict)) and all(
        isinstance(each, cst.Element | cst.DictElement) for each in fetches.elements
    )
    return (
        [part for e in fetches.elements for part in fetched_parts(e.value)] if nested else [fetches]
    )


def _outside_runs(program: Program, node: Node) -> list[Node]:
    runs = (call for call in syntax.calls(node) if syntax.called(call) == RUN)
    inner = {each for run in runs for each in syntax.descendants(run)}
    return [use for use in references(program, node) if use not in inner]


def in_graph(definitions: Definitions, statement: Statement, node: Node) -> list[Node]:
    """The names in an expression whose values exist only in a function."""
    program = definitions.program
    uses = ((use, definitions.reaching(statement, use)) for use in _outside_runs(program, node))
    return [
        use
        for use, source in uses
        if source
        and (
            source.deferred
            or is_spec(program, source)
            or (source.is_function and program.is_deferred(use))
        )
    ]


def name_fetches(program: Program) -> None:
    """Operations built inside a run move out of it: after it if they can, or else before."""
    definitions = Definitions(program)
    named: dict[tuple[object, ...], Node] = {}
    for statement, old in _runs(program):
        call = next(c for c in syntax.calls(statement.node) if program.fact(c) is program.fact(old))
        fetches = call.args[0].value
        uses = in_graph(definitions, statement, fetches)
        parts = fetched_parts(fetches)
        built = [p for p in parts if not is_reference(program, p) and program.is_deferred(p)]
        if not uses or not built:
            continue
        for part in built:
            if isinstance(part, cst.Subscript) and "op" in program.kinds(part.value):
                program.refuse(
                    statement, f"Give `{syntax.code(part)}` a name of its own, to run it alone."
                )
        special = any(
            writes(program, n) or "gradient" in syntax.called(n) or syntax.dotted(n) in (TAPE, NEXT)
            for n in syntax.descendants(fetches)
        )
        if len(uses) == 1 and parts == [fetches] and not special and not _is_fed(call, uses[0]):
            raw = _raw(program, uses[0])
            inner = program.like(
                syntax.call(RUN, [raw, *(arg.value for arg in call.args[1:])]), call
            )
            whole = program.rewrite(fetches, {uses[0]: inner}.get)
            outer = syntax.call(RUN, [program.mark(whole, "constant", **_shape(program, fetches))])
            program.facts[outer] = dataclasses.replace(program.fact(call))
            program.edit(statement, {call: outer}.get)
            continue
        for part in built:
            sources = [definitions.reaching(statement, use) for use in references(program, part)]
            top = outside_loops(program, statement, part)
            key = (syntax.code(part), top.parent, *sources)
            if key not in named:
                named[key] = program.hoist(top, _label(program, part), part, deferred=True)
            program.edit(statement, {part: program.like(named[key].with_changes(), part)}.get)
        definitions = Definitions(program)


def _label(program: Program, node: Node) -> str:
    if any(writes(program, each) for each in syntax.descendants(node)):
        return "update"
    if isinstance(node, cst.Subscript):
        return f"{_label(program, node.value)}_part"
    return syntax.last_name(getattr(node, "func", node)) or "result"


def _raw(program: Program, use: Node) -> Node:
    """A fetch that stays a tensor, since more operations follow."""
    twin, fact = use.with_changes(), program.fact(use)
    program.facts[twin] = Fact(fact.line, fact.path, [{**fact.first, "raw": True}])
    return twin


def _shape(program: Program, node: Node) -> dict[str, object]:
    first = program.fact(node).first
    return {"items": first["items"]} if "items" in first else {}


def _is_fed(call: Node, use: Node) -> bool:
    keys = [
        getattr(e, "key", None) for arg in call.args[1:] for e in getattr(arg.value, "elements", [])
    ]
    return syntax.code(use) in [syntax.code(key) for key in keys if key]


def feed_entries(program: Program) -> list[Entry]:
    """Those of the feeds that are built apart from their runs."""
    in_place = {call.args[1].value for _, call in _runs(program) if len(call.args) > 1}
    found = []
    for statement in program.statements():
        for node in syntax.descendants(statement.node):
            if isinstance(node, cst.Dict) and not (node in in_place and _is_display(node)):
                found += [
                    Entry(statement, e.key, e.value)
                    for e in node.elements
                    if isinstance(e, cst.DictElement)
                ]
        if isinstance(statement.target, cst.Subscript) and not statement.deferred:
            key = getattr(statement.target.slice[0].slice, "value", None)
            found += [Entry(statement, key, statement.value)] if key else []
    return [each for each in found if program.is_deferred(each.key) and not each.statement.deferred]


def read_sites(graph: Graph, entries: list[Entry]) -> list[Site]:
    sites = []
    for statement, call in _runs(graph.program):
        site = _read(graph, entries, statement, call, "")
        instances = {step.instance for step in site.steps} | {v.step.instance for v in site.fed}
        local = any(
            not s.instance and s.statement.scope is not graph.program.root for s in site.steps
        )
        inside = {each for each in instances if each}
        if len(inside) == 1 and not local and not any(each.startswith("self") for each in inside):
            method = _read(graph, entries, statement, call, *inside)
            # A step outside the class may read the instance by its own name.
            site = site if inside & {step.instance for step in method.steps} else method
        alone = isinstance(statement.node, cst.Expr) and statement.value is call
        changes = any(map(graph.has_effect, site.steps)) or any(
            writes(graph.program, node) for node in syntax.descendants(site.fetches)
        )
        site.is_discarded = alone and changes and not statement.is_shown
        sites.append(site)
    return sites


def _read(
    graph: Graph, entries: list[Entry], statement: Statement, call: Node, receiver: str
) -> Site:
    site, program = Site(statement, call, receiver=receiver), graph.program

    def resolve(at: Statement, node: Node) -> Value | None:
        return graph.resolve(at, node, "self" if at.scope.owner else "", receiver)

    for use in in_graph(graph.definitions, statement, site.fetches):
        if value := resolve(statement, use):
            site.fetched[use] = value
    for use in _outside_runs(program, site.fetches):
        source = graph.definitions.reaching(statement, use)
        if program.is_deferred(use) and use not in site.fetched and not (source and source.target):
            program.refuse(
                statement,
                f"Cannot tell what `{syntax.code(use)}` is. Run each tensor by its own name.",
            )
    if not site.fetched:
        return site
    for entry, always in _entries_of(program, site, entries):
        value = resolve(entry.statement, entry.key) if is_reference(program, entry.key) else None
        if value is None:
            program.refuse(
                entry.statement,
                f"Give `{syntax.code(entry.key)}` a name of its own, to feed it by.",
            )
        elif site.feeds_in_place or value.name not in (each.name for each in site.fed):
            site.fed[value] = entry.value
            site.optional |= set() if always else {value}
    waiting = list(site.fetched.values())
    while waiting:
        value = waiting.pop()
        if graph.is_iterator(value) and value not in site.iterators:
            site.iterators.append(value)
        fed = value in site.fed and value not in site.optional
        if value.statement.deferred and not fed and value.step not in site.steps:
            site.steps.add(value.step)
            waiting += graph.inputs(value.step)
    return site


def _entries_of(program: Program, site: Site, entries: list[Entry]) -> list[tuple[Entry, bool]]:
    """What a run feeds, and whether it always does."""
    if site.feeds_in_place:
        return [
            (Entry(site.statement, e.key, e.value), True)
            for e in getattr(site.feed, "elements", [])
        ]
    seen = [
        set(e["fed"]) for group in program.run.during(program.fact(site.call), "run") for e in group
    ]
    names = {syntax.last_name(node) for node in syntax.descendants(site.feed)}
    named = [
        e for e in entries if names & {syntax.last_name(t) for t in binds(program, e.statement)}
    ]
    if not seen:
        earlier = [each for each in named if each.statement.line <= site.statement.line]
        return [
            (each, True)
            for each in named
            if earlier and each.statement is earlier[-1].statement or not earlier
        ]

    def ids(entry: Entry) -> set[int]:
        return {
            leaf.get("id", -1) for s in program.fact(entry.key).samples for _, leaf in leaves(s)
        }

    found = [each for each in named + entries if any(ids(each) & fed for fed in seen)]
    if any(fed - {number for each in found for number in ids(each)} for fed in seen):
        program.refuse(site.statement, "Write this feed as {placeholder: value, ...} first.")
    return [(each, all(ids(each) & fed for fed in seen)) for each in found]
