"""Writes the body of one planned function."""

import dataclasses
import re

import libcst as cst

from ..tree import syntax
from ..tree.program import NEXT, TAPE, Program, Statement
from ..tree.syntax import Node
from .graph import Graph, Step, Value
from .planning import Function

Item = Step | Function  # a statement of the function's own, or a call of another function
_FORWARD, _GRADIENTS, _OTHER, _UPDATES = range(4)


class Body:
    def __init__(self, graph: Graph, function: Function, commented: set[Statement]) -> None:
        self.graph, self.program, self.function = graph, graph.program, function
        self.commented = commented  # steps whose comments have been written already
        self.items, self.phases = self._in_order()
        self.names = self._local_names()

    def write(self, outer: dict[Value, str]) -> list[Statement]:
        """`outer` renames values from around the function."""
        function, program = self.function, self.program
        self.outer = outer
        results = [self._spelled(each, function.sites[0].fetched) for each in function.returned]
        results = results if function.sites else [cst.Name(self.names[v]) for v in function.results]
        body = self._with_tape({item: self._statement(item) for item in self.items})
        if results:
            body.append(Statement(cst.Return(syntax.joined(results))))
        return _tidied(program, body)

    def _inputs(self, item: Item) -> list[Value]:
        return self.graph.inputs(item) if isinstance(item, Step) else item.parameters

    def _outputs(self, item: Item) -> list[Value]:
        return list(self.graph.outputs(item).values()) if isinstance(item, Step) else item.results

    def _in_order(self) -> tuple[list[Item], dict[Item, int]]:
        """As in a run: everything is computed from the values before the update."""
        graph, function = self.graph, self.function
        item_of: dict[Step, Item] = {step: step for step in function.own_steps}
        item_of |= {step: callee for callee in function.callees for step in callee.steps}
        items = sorted(set(item_of.values()), key=lambda item: _position(graph, item))
        fed = set(function.parameters) - function.optional
        needs = {
            item: {
                item_of[v.step] for v in self._inputs(item) if v.step in item_of and v not in fed
            }
            - {item}
            for item in items
        }
        phases: dict[Item, int] = {}
        for item in items:
            effect = isinstance(item, Step) and graph.has_effect(item)
            late = effect or any(phases.get(each) == _UPDATES for each in needs[item])
            taped = isinstance(item, Step) and item.uses_tape
            phases[item] = _UPDATES if late else _GRADIENTS if taped else _OTHER
        waiting = [item_of[v.step] for v in self._losses() if v.step in item_of]
        while waiting:
            if phases[item := waiting.pop()] != _FORWARD:
                phases[item] = _FORWARD
                waiting += needs[item]
        ordered: list[Item] = []
        while items:
            ready = [item for item in items if needs[item] <= set(ordered)] or items
            ordered.append(min(ready, key=phases.__getitem__))
            items.remove(ordered[-1])
        return ordered, phases

    def _losses(self) -> list[Value]:
        return [
            self.graph.uses(step)[call.args[0].value]
            for step in self.function.own_steps
            for call in step.statement.nodes()
            if syntax.called(call) == f"{TAPE}.gradient"
            and call.args[0].value in self.graph.uses(step)
        ]

    def _local_names(self) -> dict[Value, str]:
        """Each value keeps the name that it had, unless another would then hide it."""
        values = [
            *self.function.parameters,
            *(v for item in self.items for v in self._outputs(item)),
        ]
        outside = {
            v.name
            for item in self.items
            for v in self._inputs(item)
            if v not in values and not v.is_attribute
        }
        chosen: dict[tuple[object, ...], str] = {}
        for value in values:
            key = _spelling(value)
            if key not in chosen:
                wanted = self.program.coined.get(value.name, value.name)
                if value in self.function.parameters:  # tf.function warns of an underscore first
                    wanted = wanted.lstrip("_") or wanted
                wanted = "batch" if self.graph.is_iterator(value) else wanted
                owner = re.sub(r"\W+", "_", value.step.instance.removeprefix("self")).strip("_")
                taken = {
                    *chosen.values(),
                    *(outside - ({value.name} if not value.is_attribute else set())),
                }
                others = {v.name for v in values if _spelling(v) != key}
                choices = [wanted] * (wanted == value.name or wanted not in others) + [value.name]
                choices += [f"{owner}_{value.name}"] * bool(owner)
                chosen[key] = next(
                    (c for c in choices if c not in taken), ""
                ) or self.program.fresh(value.name)
        names = {value: chosen[_spelling(value)] for value in values}
        current = {names[value]: value for value in self.function.parameters}
        for item in [*self.items, None]:
            for value in self._inputs(item) if item else self.function.results:
                if value in names and current.get(names[value], value) != value:
                    names[value] = self.program.fresh(value.name)
            current |= {names[value]: value for value in self._outputs(item)} if item else {}
        return names

    def _spelled(self, node: Node, values: dict[Node, Value], instance: str = "") -> Node:
        site = self.function.sites[0] if self.function.sites else None

        def local(each: Node) -> Node:
            if syntax.called(each) == NEXT:  # the caller takes the batch
                return each.args[0].value
            name = each in values and (self.names.get(values[each]) or self.outer.get(values[each]))
            return cst.Name(name) if name else None

        def of_instance(each: Node) -> Node:
            name = syntax.dotted(each)
            if name == "self" and instance:
                return syntax.parse(instance)
            if name and not instance and site and name == site.receiver:
                return cst.Name("self")
            return cst.Name("tape") if name == TAPE else None

        return self.program.rewrite(self.program.rewrite(node, local), of_instance)

    def _statement(self, item: Item) -> Statement:
        if isinstance(item, Function):
            given = [cst.Name(self.names.get(value, value.name)) for value in item.parameters]
            receiver = "self." if is_method(item) else ""
            target = syntax.joined([cst.Name(self.names[value]) for value in item.results])
            return self.program.assign(target, syntax.call(receiver + item.name, given))
        values = self.graph.uses(item) | self.graph.outputs(item)
        first = item.statement not in self.commented
        self.commented.add(item.statement)

        def copy(statement: Statement) -> Statement:
            return dataclasses.replace(
                statement,
                node=self._spelled(statement.node, values, item.instance),
                above=statement.remarks if first else [],
                body=[copy(each) for each in statement.body],
                clauses=[copy(each) for each in statement.clauses],
                after=[],
                deferred=False,
            )

        new = copy(item.statement)
        for value in self.function.optional.intersection(self._outputs(item)):
            guard = self.program.statement(f"if {self.names[value]} is None:")
            guard.body, new = [new], guard
        return new

    def _with_tape(self, statements: dict[Item, Statement]) -> list[Statement]:
        forward = [each for item, each in statements.items() if self.phases[item] == _FORWARD]
        rest = [each for each in statements.values() if each not in forward]
        uses = [
            n for s in statements.values() for n in s.nodes() if syntax.called(n) == "tape.gradient"
        ]
        if not uses:
            return forward + rest
        tape = self.program.statement(
            f"with tf.GradientTape({'persistent=True' * (len(uses) > 1)}) as tape:"
        )
        tape.body = forward
        return [tape, *rest]


def is_method(function: Function) -> bool:
    """Whether the function belongs to the class that built its steps."""
    instances = {step.instance for step in function.steps} - {""}
    local = any(
        step.statement.scope is site.statement.scope and step.statement.scope.is_function
        for step in function.steps
        for site in function.sites
    )
    return bool(instances) and all(each.startswith("self") for each in instances) and not local


def _position(graph: Graph, item: Item) -> tuple[int, str]:
    steps = [item] if isinstance(item, Step) else item.steps
    return min((graph.position(step), step.instance) for step in steps)


def _spelling(value: Value) -> tuple[object, ...]:
    """Values that the script spelled alike."""
    scope = value.statement.scope
    holder = None if value.is_attribute else scope
    return value.name, value.step.instance, holder


def _tidied(program: Program, body: list[Statement]) -> list[Statement]:
    """Takes out the names that only TF1 needed, or that only an earlier pass did."""
    root = Statement(cst.Module([]), body=body)
    for statement in reversed(root.walk()):
        if isinstance(statement.target, cst.Name):
            _drop_name(program, root, statement)
    last = root.body[-2:]
    returns = len(last) == 2 and isinstance(last[1].node, cst.Return) and last[0].target
    if returns and syntax.code(last[0].target) == syntax.code(last[1].value):
        last[0].node = cst.Return(last[0].value)
        root.body.pop()
    return root.body


def _mentions(root: Statement, name: str, but: Statement) -> list[Statement]:
    others = (each for each in root.walk() if each is not but)
    return [s for s in others if name in map(syntax.dotted, syntax.descendants(s.node))]


def _drop_name(program: Program, root: Statement, statement: Statement) -> None:
    name, value = statement.target.value, statement.value
    users = _mentions(root, name, statement)
    if syntax.code(value) == "[]" and all(
        syntax.called(s.value) == f"{name}.append" for s in users
    ):
        for user in users:  # a list of operations, which have now run
            user.node = cst.Expr(user.value.args[0].value)
        statement.dissolve([])
    elif (
        syntax.dotted(value) in (*program.coined, *program.coined.values())
        and len(_mentions(root, value.value, statement)) == 1
    ):
        (maker,) = _mentions(root, value.value, statement)
        if (
            maker.target
            and maker.parent is statement.parent
            and name not in map(syntax.dotted, maker.nodes())
        ):
            program.edit(
                maker, lambda node: cst.Name(name) if syntax.dotted(node) == value.value else None
            )
            maker.above += statement.above
            statement.replace([])
    elif not users:
        grouped = syntax.called(value) in ("tf.group", "tf.no_op", "tf.identity")
        parts = [arg.value for arg in value.args if not arg.keyword] if grouped else [value]
        parts = [each for part in parts for each in syntax.items(part) if any(syntax.calls(each))]
        statement.dissolve([_as_loop(program, Statement(cst.Expr(each))) for each in parts])


def _as_loop(program: Program, statement: Statement) -> Statement:
    """A list that is made only for its side effects reads better as a loop."""
    value = statement.value
    if not isinstance(value, cst.ListComp) or value.for_in.inner_for_in or value.for_in.ifs:
        return statement
    loop = program.statement(
        "for {each} in {over}:", each=value.for_in.target, over=value.for_in.iter
    )
    loop.body = [Statement(cst.Expr(value.elt))]
    return loop
