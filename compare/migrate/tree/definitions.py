"""Which statement gave each name its value. A snapshot: make a new one after editing."""

import collections
from collections.abc import Iterator
from typing import TypeAlias

import libcst as cst

from . import syntax
from .program import Program, Statement
from .syntax import Node

Key: TypeAlias = tuple[Statement, str]  # a name, and the function, class or module that holds it
MUTATORS = ("append", "extend", "insert", "update", "add")


def is_reference(program: Program, node: Node) -> bool:
    """Whether this is a name, or an attribute of an instance of the script's own classes."""
    if isinstance(node, cst.Attribute):
        return syntax.dotted(node.value) == "self" or program.kinds(node.value) == {"instance"}
    return isinstance(node, cst.Name) and node.value not in ("True", "False", "None")


def references(
    program: Program, node: Node, hidden: frozenset[str] = frozenset()
) -> Iterator[Node]:
    if is_reference(program, node) and syntax.dotted(node) not in hidden:
        yield node
    hidden |= syntax.local_names(node)
    for child in syntax.children(node):
        yield from references(program, child, hidden)


def assigned(statement: Statement) -> list[Node]:
    """The targets of a statement's own line."""
    node = statement.node
    if isinstance(node, cst.Assign):
        wholes = [each.target for each in node.targets]
    elif isinstance(node, cst.With):
        wholes = [item.asname.name for item in node.items if item.asname]
    elif statement.is_scope:
        wholes = [node.name]
    else:
        wholes = [node.target] if isinstance(node, cst.For | cst.AugAssign | cst.AnnAssign) else []
    return [target for whole in wholes for target in syntax.targets(whole)]


def mutated(program: Program, statement: Statement) -> list[Node]:
    """The containers that a statement changes in place."""
    found: list[Node] = [each for each in assigned(statement) if isinstance(each, cst.Subscript)]
    if isinstance(statement.node, cst.Expr) and syntax.method(statement.value) in MUTATORS:
        found.append(statement.value.func.value)
    for call in syntax.calls(statement.node):
        found += [arg.value for arg in call.args if program.fact(arg.value).first.get("collects")]
    for index in range(len(found)):
        while isinstance(found[index], cst.Subscript):
            found[index] = found[index].value
    return [each for each in found if is_reference(program, each)]


def binds(program: Program, statement: Statement) -> list[Node]:
    plain = [each for each in assigned(statement) if is_reference(program, each)]
    return plain + mutated(program, statement)


def reads(program: Program, statement: Statement) -> list[Node]:
    written = [] if isinstance(statement.node, cst.AugAssign) else assigned(statement)
    found = (r for node in [statement.node, *statement.after] for r in references(program, node))
    return [each for each in found if each not in written]


def outside_loops(program: Program, statement: Statement, node: Node) -> Statement:
    """The outermost statement before which an expression already has its value."""
    names = {syntax.dotted(use) for use in references(program, node)}
    top = statement
    for block in statement.blocks():
        if any(
            syntax.dotted(t) in names
            for each in [block, *block.walk()]
            for t in binds(program, each)
        ):
            break
        top = block if block.is_loop else top
    while top.parent and top in top.parent.clauses:
        top = top.parent
    return top


class Definitions:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.order = {statement: n for n, statement in enumerate(program.statements())}
        self.classes = {s.name: s for s in self.order if isinstance(s.node, cst.ClassDef)}
        self._locals: dict[Statement, set[str]] = collections.defaultdict(set)
        self._all: dict[Key, list[tuple[Statement, Node]]] = collections.defaultdict(list)
        for statement in self.order:
            self._locals[statement.scope] |= {syntax.dotted(each) for each in assigned(statement)}
            if statement.is_function:
                self._locals[statement] |= set(syntax.parameter_names(statement.node))
                for each in syntax.parameters(statement.node):
                    self._all[statement, each.name.value].append((statement, each.name))
        for statement in self.order:
            if isinstance(statement.node, cst.Global | cst.Nonlocal):
                self._locals[statement.scope] -= {each.name.value for each in statement.node.names}
        for statement in self.order:
            for target in binds(program, statement):
                self._all[self.key(statement, target)].append((statement, target))

    def key(self, statement: Statement, reference: Node) -> Key:
        name = syntax.last_name(reference)
        if isinstance(reference, cst.Attribute):
            return self._family(self.class_of(statement, reference.value)), name
        scopes = (
            each for each in statement.ancestors() if each.is_function or each is statement.parent
        )
        holder = next(
            (s for s in scopes if s.is_scope and name in self._locals[s]), self.program.root
        )
        return (self._family(holder) if holder.name in self.classes else holder), name

    def class_of(self, statement: Statement, instance: Node) -> Statement:
        """The class of an instance. The module stands in for an imported one."""
        methods = (each.owner for each in statement.ancestors() if each.owner)
        lexical = next(methods, None) if syntax.dotted(instance) == "self" else None
        seen = self.classes.get(self.program.fact(instance).first.get("class", ""))
        return lexical or seen or self.program.root

    def every(self, key: Key) -> list[Statement]:
        return [statement for statement, _ in self._all[key]]

    def reaching(self, statement: Statement, reference: Node) -> Statement | None:
        """The definition that a use sees. A parameter's is its function."""
        every = self._all[self.key(statement, reference)]
        around = list(statement.ancestors())
        earlier = [
            each
            for each, _ in every
            if self.order[each] < self.order[statement]
            and (each.scope is statement.scope or each is statement.scope)
            and not _is_other_branch(each, around)
        ]
        if earlier:
            return earlier[-1]
        ids = self.program.fact(reference).ids
        others = [(each, target) for each, target in every if each is not statement]
        same = [each for each, target in others if ids and self.program.fact(target).ids == ids]
        built = [each for each, target in others if self.program.fact(target).ids or each.deferred]
        return next(reversed(same or built or [each for each, _ in others]), None)

    def callee(self, statement: Statement, call: Node) -> Statement | None:
        """The script's own function that a call runs. For a class, that is its `__init__`."""
        function = call.func
        if not is_reference(self.program, function):
            return None
        found = self.reaching(statement, function)
        if found and isinstance(found.node, cst.ClassDef):
            return next((each for each in found.body if each.name == "__init__"), None)
        return found if found and found.name == syntax.last_name(function) else None

    def callers(self, function: Statement) -> list[tuple[Statement, Node]]:
        name = (
            function.owner.name if function.owner and function.name == "__init__" else function.name
        )
        return [
            (statement, call)
            for statement in self.order
            for call in syntax.calls(statement.node)
            if syntax.last_name(call.func) == name and self.callee(statement, call) is function
        ]

    def given(self, function: Statement, call: Node) -> dict[str, Node]:
        """A call's arguments, by the names of the function's parameters."""
        names = syntax.parameter_names(function.node)
        return syntax.arguments(call, names[1:] if names[:1] == ["self"] else names)

    def users(self, definition: Statement, target: Node) -> list[tuple[Statement, Node]]:
        key = self.key(definition, target)
        return [
            (statement, use)
            for statement in self.order
            for use in reads(self.program, statement)
            if syntax.last_name(use) == key[1]
            and self.key(statement, use) == key
            and self.reaching(statement, use) is definition
        ]

    def rename(self, definition: Statement, target: Node, name: str) -> None:
        """Renames one definition, and the uses that it reaches."""
        for statement, node in [*self.users(definition, target), (definition, target)]:
            field = "attr" if isinstance(node, cst.Attribute) else "value"
            renamed = node.with_changes(**{field: cst.Name(name) if field == "attr" else name})
            self.program.edit(statement, {node: renamed}.get)

    def _family(self, owner: Statement) -> Statement:
        """A class shares its attributes with its bases."""
        bases = (self.classes.get(syntax.dotted(b.value)) for b in getattr(owner.node, "bases", []))
        base = next((each for each in bases if each and each is not owner), None)
        return self._family(base) if base else owner


def _is_other_branch(definition: Statement, around: list[Statement]) -> bool:
    """Whether the definition is in the body of an `if` whose `else` holds the use."""
    child = definition
    for block in definition.blocks():
        in_else = any(clause in around for clause in block.clauses)
        if isinstance(block.node, cst.If) and child in block.body and in_else:
            return True
        child = block
    return False
