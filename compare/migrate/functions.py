"""Puts functions in place of the graph's statements, and calls in place of its runs."""

import builtins
import itertools
from collections.abc import Callable

import libcst as cst

from . import staging, syntax
from .bodies import Body, is_method
from .definitions import Definitions, assigned
from .facts import spec
from .graph import Graph, Value, unit_of
from .planning import Function, is_op, plan
from .program import RUN, Program, Statement, has_run
from .runs import Entry, Site, feed_entries, name_fetches, read_sites
from .sessions import drop_parameters
from .syntax import Node

_BLANK = cst.EmptyLine(indent=False)
_MOST_NAMED_RESULTS = 2  # `loss_and_accuracy` reads well, and a longer name does not


def write_functions(program: Program) -> None:
    name_fetches(program)
    graph, entries = Graph(program), feed_entries(program)
    sites = read_sites(graph, entries)
    functions = plan(graph, sites)
    writer = _Writer(graph, functions)
    placed = [(function, writer.define(function)) for function in writer.functions]
    calls = {program.fact(site.call): writer.call(site) for site in sites}
    for entry in entries:
        writer.name_key(entry)
    for site in sites:
        _drop_operations(program, site)
    program.edit_all(
        lambda _, node: calls[program.fact(node)](node) if syntax.called(node) == RUN else None
    )
    for statement in program.statements():
        if not statement.deferred and program.kinds(statement.value) == {"instance"}:
            staging.freeze(graph.definitions, statement)
    for scope in {entry.statement.scope for entry in entries if entry.statement.scope.is_function}:
        _drop_placeholder_parameters(program, scope)
    for function, definition in reversed(placed):
        writer.place(function, definition)
    used = {step.statement for function in functions for step in function.steps}
    _remove_graph(program, used | set(filter(graph.is_alias, graph.definitions.order)))


class _Writer:
    def __init__(self, graph: Graph, functions: list[Function]) -> None:
        self.graph, self.program = graph, graph.program
        self.functions = sorted(
            functions,
            key=lambda f: (
                max(map(graph.position, f.steps), default=0),
                bool(f.sites),
                len(f.steps),
            ),
        )
        commented: set[Statement] = set()
        self.bodies = {function: Body(graph, function, commented) for function in self.functions}
        self.snapshots: dict[Value, str] = {}
        self.taken = _bound_names(self.program)
        for function in sorted(self.functions, key=lambda each: not each.sites):
            function.name = self._name(function)
            self.taken.add((self._home(function), function.name))

    def _home(self, function: Function) -> Statement | None:
        """The class of which a function is a method."""
        if not is_method(function):
            return None
        own = [
            s.statement.scope.owner
            for s in sorted(function.steps, key=self.graph.position)
            if s.instance == "self"
        ]
        return own[-1] if own else function.sites[0].statement.scope.owner

    def _name(self, function: Function) -> str:
        home = self._home(function)
        fetched = [
            v for site in function.sites[:1] for v in site.fetched.values()
        ] or function.results
        changing = [value.name for value in fetched if self._changes(value)]
        results = list(dict.fromkeys(self.program.coined.get(v.name, v.name) for v in fetched))
        if changing:
            name = (
                self.program.coined.get(changing[0], changing[0])
                if len(changing) == 1
                else "train_step"
            )
            choices = [name, f"{name}_step" if "step" not in name else f"run_{name}"]
            choices += [f"{name}_with_{each}" for each in reversed(results) if each not in changing]
        else:
            name = (
                "_and_".join(results)
                if len(results) <= _MOST_NAMED_RESULTS
                else "evaluate"
                if function.sites
                else "forward"
            )
            choices = [name] * (bool(function.sites) or name == "forward") + [f"compute_{name}"]
        hidden = {
            local
            for other, body in self.bodies.items()
            if function in other.callees and not home
            for local in body.names.values()
        }
        numbered = (f"{choices[0]}_{n}" for n in itertools.count(2))
        return next(
            c
            for c in itertools.chain(choices, numbered)
            if (home, c) not in self.taken and c not in hidden
        )

    def _changes(self, value: Value) -> bool:
        return value.statement.deferred and (
            self.graph.has_effect(value.step) or self.graph.fact(value).kinds == {"op"}
        )

    def _is_flag(self, value: Value) -> bool:
        return any(
            sample.get("id") in self.program.flags for sample in self.graph.fact(value).samples
        )

    def _is_tensor(self, value: Value) -> bool:
        special = self._is_flag(value) or self.graph.is_iterator(value)
        return not special and "items" not in self.graph.fact(value).first

    def _has_signature(self, function: Function) -> bool:
        """A signature casts what is fed. Without one, the function has to cast."""
        return (
            not function.optional
            and not is_method(function)
            and all(map(self._is_tensor, function.parameters))
        )

    def define(self, function: Function) -> Statement:
        program, body = self.program, self.bodies[function]
        names = [body.names[v] + "=None" * (v in function.optional) for v in function.parameters]
        definition = program.statement(
            f"def {function.name}({', '.join(['self'] * is_method(function) + names)}):"
        )
        definition.body = body.write(self._snapshots(function))
        first = definition.body[0] if definition.body else definition
        first = first.body[0] if isinstance(first.node, cst.With) and first.body else first
        definition.above, first.above = [line for line in first.above if line.comment], []
        if not function.sites or self._is_throwaway(function):
            return definition
        decorator = "tf.function"
        if function.parameters and self._has_signature(function):
            specs = ", ".join(self._spec(function, value) for value in function.parameters)
            decorator += f"(input_signature=[{specs}])"
        else:
            cast = [
                v for v in function.parameters if self._is_tensor(v) and v not in function.optional
            ]
            dtypes = {body.names[v]: self.graph.fact(v).first.get("dtype", "float32") for v in cast}
            definition.body[:0] = [
                program.statement(f"{n} = tf.cast({n}, tf.{d})") for n, d in dtypes.items()
            ]
            definition.body[:0] = [
                cast for value in function.parameters for cast in self._list_cast(value, body)
            ]
        definition.node = definition.node.with_changes(
            decorators=[cst.Decorator(syntax.parse(decorator))]
        )
        return definition

    def _is_throwaway(self, function: Function) -> bool:
        """Whether a function is defined anew in each turn of a loop, and would gain nothing by tracing."""
        if function.parameters or is_method(function):
            return False
        nodes = (node for step in function.steps for node in step.statement.nodes())
        plain = not any("gradient" in syntax.called(node) for node in nodes)
        return plain and any(block.is_loop for block in self._anchor(function).blocks())

    def _list_cast(self, value: Value, body: Body) -> list[Statement]:
        items, name = self.graph.fact(value).first.get("items", []), body.names[value]
        if {each["kind"] for each in items} != {"placeholder"}:
            return []
        return [
            self.program.statement(
                f"{name} = [tf.cast(each, tf.{items[0]['dtype']}) for each in {name}]"
            )
        ]

    def _spec(self, function: Function, value: Value) -> str:
        """The placeholder's own name where it still means that, or else its shape and dtype."""
        graph, anchor = self.graph, self._anchor(function)
        if (
            graph.is_input(value)
            and not value.is_attribute
            and value.statement.scope in anchor.ancestors()
        ):
            definitions, name = graph.definitions, cst.Name(value.name)
            every = definitions.every(definitions.key(anchor, name))
            span = range(graph.position(value.step) + 1, definitions.order[anchor] + 1)
            if value.statement in every and not any(
                not s.deferred and definitions.order[s] in span for s in every
            ):
                return value.name
        return spec(graph.fact(value).first)

    def _anchor(self, function: Function) -> Statement:
        """The statement that a function follows: the last of its own, in the innermost scope."""
        own = [
            step.statement
            for step in function.steps
            if not step.instance or not self._is_foreign(function, step.statement)
        ]
        own += [
            v.statement
            for v in function.parameters
            if self.graph.is_input(v) and not v.step.instance
        ]
        site = function.sites[0].statement if function.sites else None
        order = self.graph.definitions.order
        if site and any(
            self._is_foreign(function, step.statement) for step in function.steps if step.instance
        ):
            own = [each for each in own if each.scope is site.scope]
            own = own or [[site, *(block for block in site.blocks() if block.is_loop)][-1]]
        return max(
            own or [function.sites[0].statement],
            key=lambda each: (sum(a.is_scope for a in each.ancestors()), order[each]),
        )

    def _is_foreign(self, function: Function, statement: Statement) -> bool:
        return bool(function.sites) and all(
            statement.scope is not s.statement.scope for s in function.sites
        )

    def _snapshots(self, function: Function) -> dict[Value, str]:
        """The graph kept the value that a name had then. A function would see a later one."""
        definitions = self.graph.definitions
        callers = [f for f in self.functions if f is function or function in f.callees]
        sites = [site.statement for caller in callers for site in caller.sites]
        for step in function.own_steps:
            scope, start = step.statement.scope, self.graph.position(step)
            ends = [
                self._last_turn(site) if site.scope is scope else len(definitions.order)
                for site in sites
            ]
            for use, value in self.graph.uses(step).items():
                if (
                    value.statement.deferred
                    or value in function.parameters
                    or value in self.snapshots
                ):
                    continue
                later = [
                    s
                    for s in definitions.every(definitions.key(step.statement, use))
                    if not s.deferred and s.scope is scope
                ]
                rebound = [s for s in later if start < definitions.order[s] <= max(ends, default=0)]
                if isinstance(use, cst.Name) and any(
                    use.value in map(syntax.dotted, assigned(s)) for s in rebound
                ):
                    self.snapshots[value] = self.program.fresh(f"built_{value.name}")
                    step.statement.precede(
                        self.program.statement(f"{self.snapshots[value]} = {value.name}")
                    )
        return self.snapshots

    def _last_turn(self, site: Statement) -> int:
        return self.graph.definitions.order[site]

    def place(self, function: Function, definition: Statement) -> None:
        if home := self._home(function):
            builders = [
                s.statement.scope for s in function.steps if s.statement.scope.parent is home
            ] or home.body[:1]
            definition.above.insert(0, _BLANK)
            max(builders, key=home.body.index).follow(definition)
            return
        anchor = self._anchor(function)
        definition.above[:0] = [_BLANK] * (2 if anchor.parent is self.program.root else 1)
        if any(
            anchor is site.statement or anchor in site.statement.ancestors()
            for site in function.sites
        ):
            anchor.replace([definition, anchor])
        else:
            anchor.follow(definition)
        if any(anchor.scope not in site.statement.ancestors() for site in function.sites):
            anchor.scope.body.insert(0, self.program.statement(f"global {function.name}"))

    def call(self, site: Site) -> Callable[[Node], Node]:
        """What replaces a run. It is given the run again, with the runs inside it replaced."""
        program = self.program
        function = next((each for each in self.functions if site in each.sites), None)
        raw = site.is_discarded or program.fact(site.fetches).first.get("raw")
        if function is None:
            return lambda run: run.args[0].value if raw else _as_numpy(program, run.args[0].value)
        name = (
            f"{site.receiver or 'self'}.{function.name}" if is_method(function) else function.name
        )

        def replacement(run: Node) -> Node:
            new = cst.Call(syntax.parse(name), self._arguments(function, site, run))
            if raw or not function.returned:
                return new
            single = len(function.returned) == 1 and _is_one_tensor(program, function.returned[0])
            return _converted(program, new, single)

        return replacement

    def _arguments(self, function: Function, site: Site, run: Node) -> list[Node]:
        names = self.bodies[function].names
        owner = site.receiver or "self"
        args = [
            syntax.argument(
                syntax.parse(
                    self.graph.spelled(v.step.instance, owner) + f".{v.name}"
                    if v.is_attribute
                    else v.name
                )
            )
            for v in function.parameters
            if v in site.iterators
        ]
        if not site.feeds_in_place:
            return [*args, syntax.argument(run.args[1].value, "**")]
        elements = run.args[1].value.elements if site.fed else []
        in_line = True
        for value, element in zip(site.fed, elements):
            if value in function.parameters:
                in_line = in_line and function.parameters[len(args)] == value
                in_line = in_line and not (
                    len(site.fed) > 1
                    and args
                    and isinstance(element.value, cst.BaseNumber)
                    or self._is_flag(value)
                )
                given = self._fed(value, element.value, self._has_signature(function))
                args.append(syntax.argument(given, None if in_line else names[value]))
        return args

    def _fed(self, value: Value, given: Node, signature: bool) -> Node:
        """Without a signature, a tf.function would trace again for each new list or number."""
        samples = self.program.fact(given).samples
        dtype = self.graph.fact(value).first.get("dtype", "float32")
        if any(sample.get("objects") for sample in samples) and dtype != "string":
            return self.program.fill(f'{{given}}.astype("{dtype}")', given=given)
        loose = isinstance(given, cst.List) or any(s.get("type") != "ndarray" for s in samples)
        if signature:
            whole = "int" in dtype
            loose = whole and any(s.get("floats") and s.get("type") != "ndarray" for s in samples)
        constant = (
            isinstance(given, cst.BaseNumber)
            or self.program.fact(given).literal
            and len(samples) > 1
        )
        if not loose or not self._is_tensor(value) or constant and not signature:
            return given
        self.program.imports.add("import numpy as np")
        return syntax.call("np.asarray", [given])

    def name_key(self, entry: Entry) -> None:
        """A feed that is built apart becomes a dict of keyword arguments."""
        takers = [
            (function, value)
            for function in self.functions
            for site in function.sites
            if not site.feeds_in_place
            for value in site.fed
            if set(self.graph.fact(value).ids) & set(self.program.fact(entry.key).ids)
            or value.name == syntax.last_name(entry.key)
        ]
        name = (
            self.bodies[takers[0][0]].names[takers[0][1]] if takers else syntax.last_name(entry.key)
        )
        changes = {entry.key: syntax.parse(f'"{name}"')}
        if takers:
            signature = all(self._has_signature(function) for function, _ in takers)
            changes[entry.value] = self._fed(takers[0][1], entry.value, signature)
        self.program.edit(entry.statement, changes.get)


def _bound_names(program: Program) -> set[tuple[Statement | None, str]]:
    """The names that stay in use: attributes by their class, and all others under None."""
    found: set[tuple[Statement | None, str]] = set()
    for statement in program.statements():
        if statement.deferred:
            continue
        owner = next(
            (each for each in statement.ancestors() if isinstance(each.node, cst.ClassDef)), None
        )
        for target in assigned(statement):
            held = isinstance(target, cst.Attribute) or statement.owner
            if held or not _is_hidden_local(statement):
                found.add((owner if held else None, syntax.last_name(target)))
        if statement.is_function and not _is_hidden_local(statement, inside=True):
            found |= {(None, name) for name in syntax.parameter_names(statement.node)}
        if isinstance(statement.node, cst.Import | cst.ImportFrom) and not isinstance(
            statement.node.names, cst.ImportStar
        ):
            found |= {(None, a.evaluated_alias or a.evaluated_name) for a in statement.node.names}
    return found | {(None, name) for name in dir(builtins)}


def _is_hidden_local(statement: Statement, inside: bool = False) -> bool:
    """Whether a statement's names are locals of a function that never runs anything."""
    scope = statement if inside else statement.scope
    return (
        scope.is_function and not has_run(scope) and not any(each.deferred for each in scope.walk())
    )


def _drop_placeholder_parameters(program: Program, function: Statement) -> None:
    """A function that builds a feed no longer needs to be given the placeholders."""
    definitions = Definitions(program)
    read = {
        syntax.dotted(node) for each in function.walk() for node in syntax.descendants(each.node)
    }
    given = [
        item
        for _, call in definitions.callers(function)
        for item in definitions.given(function, call).items()
    ]
    drop_parameters(
        definitions, function, {name for name, value in given if program.is_deferred(value)} - read
    )


def _drop_operations(program: Program, site: Site) -> None:
    """In `_, loss = run([train, loss])`, the first target goes with the operation."""
    target, parts = site.statement.target, syntax.items(site.fetches)
    if not site.fetched or program.fact(site.statement.value) is not program.fact(site.call):
        return
    if isinstance(target, syntax.SEQUENCES) and len(syntax.items(target)) == len(parts) > 1:
        kept = [each for each, part in zip(syntax.items(target), parts) if not is_op(program, part)]
    elif target and is_op(program, site.fetches) and syntax.code(target) == "_":
        kept = []
    else:
        return
    value = site.statement.value
    site.statement.node = (
        program.assign(syntax.joined(kept), value).node if kept else cst.Expr(value)
    )


def _is_one_tensor(program: Program, node: Node) -> bool:
    several = isinstance(node, (*syntax.SEQUENCES, cst.Dict, *syntax.COMPREHENSIONS))
    seen = program.fact(node).first  # TF1's summaries were strings, and are dicts now
    return not several and "items" not in seen and seen.get("dtype") != "string"


def _converted(program: Program, node: Node, single: bool) -> Node:
    if single:
        return program.fill("{tensor}.numpy()", tensor=node)
    program.helpers.add("to_numpy")
    return syntax.call("to_numpy", [node])


def _as_numpy(program: Program, fetches: Node) -> Node:
    """A fetch that needs no function: variables, and whatever can be computed on the spot."""
    if isinstance(fetches, (*syntax.SEQUENCES, cst.Dict)):
        return fetches.with_changes(
            elements=[e.with_changes(value=_as_numpy(program, e.value)) for e in fetches.elements]
        )
    return _converted(
        program, fetches, _is_one_tensor(program, fetches) and not is_op(program, fetches)
    )


def _remove_graph(program: Program, used: set[Statement]) -> None:
    unused = []
    for statement in program.statements():
        if statement.deferred and unit_of(statement) is statement:
            if statement in used:
                statement.above = [line for line in statement.above if not line.comment]
            elif not any(syntax.last_name(each) in program.coined for each in assigned(statement)):
                unused.append(statement.line)
                statement.above = [line for line in statement.above if not line.comment]
            statement.dissolve([])
    program.dropped = sorted({*program.dropped, *unused})
