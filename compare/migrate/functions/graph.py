"""The data flow between deferred statements."""

import functools
from dataclasses import dataclass

import libcst as cst

from ..state.staging import is_spec
from ..tree import syntax
from ..tree.definitions import Definitions, binds, is_reference, reads
from ..tree.facts import Fact
from ..tree.program import TAPE, Program, Statement
from ..tree.syntax import Node

_WRITES = ("assign", "scatter_", "apply")


@dataclass(frozen=True)
class Step:
    """A deferred statement, with those inside it. In a class, that of one instance."""

    statement: Statement
    instance: str = ""  # as the function's own scope would spell it

    @property
    def uses_tape(self) -> bool:
        return any(syntax.dotted(node) == TAPE for node in self.statement.nodes())


@dataclass(frozen=True)
class Value:
    """What one statement gave to one name."""

    step: Step
    name: str
    is_attribute: bool = False

    @property
    def statement(self) -> Statement:
        return self.step.statement


def unit_of(statement: Statement) -> Statement:
    """The outermost deferred statement around this one, or else the statement itself."""
    return [statement, *(each for each in statement.ancestors() if each.deferred)][-1]


def writes(program: Program, node: Node) -> bool:
    """Whether evaluating a node changes a variable."""
    marked = program.fact(node).first.get("effect") or "op" in program.kinds(node)
    return bool(isinstance(node, cst.Call) and marked) or syntax.method(node).startswith(_WRITES)


class Graph:
    def __init__(self, program: Program) -> None:
        self.program, self.definitions = program, Definitions(program)
        self.facts: dict[Value, Fact] = {}
        self.uses = functools.cache(self._uses)

    def resolve(
        self, statement: Statement, reference: Node, instance: str, alias: str = ""
    ) -> Value | None:
        """The value that a name has at a statement. The instance `alias` is taken to be `self`."""
        definition = self.definitions.reaching(statement, reference)
        if definition is None:
            return None
        if isinstance(reference, cst.Attribute):
            instance = self.spelled(syntax.code(reference.value), instance)
            instance = "self" if instance == alias else instance
        elif not definition.scope.owner and not definition.owner:
            instance = ""
        is_parameter = definition.is_function and self.program.is_deferred(reference)
        if is_parameter and (passed := self._argument(definition, reference, instance)):
            return passed
        if self.is_alias(definition):
            return self.resolve(definition, definition.value, instance)
        value = Value(
            Step(unit_of(definition), instance),
            syntax.last_name(reference),
            isinstance(reference, cst.Attribute),
        )
        if self.program.fact(reference).samples:
            self.facts.setdefault(value, self.program.fact(reference))
        return value

    def is_alias(self, statement: Statement) -> bool:
        """Whether a statement only renames a placeholder, or keeps a tensor on `self`."""
        if not statement.target or not is_reference(self.program, statement.value):
            return False
        kept = isinstance(statement.target, cst.Attribute) and unit_of(statement) is statement
        return is_spec(self.program, statement) or (statement.deferred and kept)

    def spelled(self, source: str, instance: str) -> str:
        """Source text with another instance in place of `self`."""
        own = source == "self" or source.startswith("self.")
        return (instance or "self") + source.removeprefix("self") if own else source

    def is_input(self, value: Value) -> bool:
        return is_spec(self.program, value.statement)

    def is_iterator(self, value: Value) -> bool:
        return syntax.called(value.statement.value) == "iter" and self.is_input(value)

    def fact(self, value: Value) -> Fact:
        return self.facts.get(value) or Fact()

    def inputs(self, step: Step) -> list[Value]:
        found = (value for value in self.uses(step).values() if value.step != step)
        return list(dict.fromkeys(found))

    def outputs(self, step: Step) -> dict[Node, Value]:
        inside = [
            step.statement,
            *([] if step.statement.is_scope else step.statement.walk(scopes=False)),
        ]
        return {
            target: Value(step, syntax.last_name(target), isinstance(target, cst.Attribute))
            for statement in inside
            for target in binds(self.program, statement)
        }

    def has_effect(self, step: Step) -> bool:
        return any(writes(self.program, node) for node in step.statement.nodes())

    def position(self, step: Step) -> int:
        return self.definitions.order[step.statement]

    def _uses(self, step: Step) -> dict[Node, Value]:
        unit, found = step.statement, {}
        for statement in [unit, *unit.walk()]:
            for use in reads(self.program, statement):
                if syntax.dotted(use) != "self" and (
                    value := self.resolve(statement, use, step.instance)
                ):
                    found[use] = value
        if isinstance(unit.node, cst.If) and not unit.clauses:  # it may leave a name as it was
            for target in self.outputs(step):
                value = self.resolve(unit, target, step.instance)
                if (
                    value
                    and value.statement.deferred
                    and self.position(value.step) < self.position(step)
                ):
                    found[target.with_changes()] = value
        return found

    def _argument(self, method: Statement, parameter: Node, instance: str) -> Value | None:
        """The tensor that a caller passed, as to a class that builds on it."""
        callers = self.definitions.callers(method) if isinstance(parameter, cst.Name) else []
        callers.sort(
            key=lambda caller: not (caller[0].target and syntax.code(caller[0].target) == instance)
        )
        for statement, call in callers[:1]:
            given = self.definitions.given(method, call).get(parameter.value)
            if given and is_reference(self.program, given):
                own = (
                    instance
                    if syntax.called(call).startswith("self.")
                    else instance.rpartition(".")[0]
                )
                return self.resolve(statement, given, own)
        return None
