"""A program as the passes edit it: a mutable tree of statements around LibCST's expressions."""

import builtins
import functools
import itertools
import keyword
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import libcst as cst

from . import syntax
from .facts import DEFERRED, Fact, Run, Sample
from .syntax import Node

RUN = "__run__"  # stands for every way to run: `__run__(fetches)` or `__run__(fetches, feed)`
TAPE = "__tape__"  # the GradientTape of whichever function the statement ends up in
# An iterator's next batch. It is taken before the call, so that no update is left half done.
NEXT = "__next_batch__"
CELL = "__cell__"  # a statement `__cell__(n)` begins a notebook's cell


@dataclass(eq=False)
class Statement:
    """A simple statement, or the header of a compound one with the statements inside it."""

    node: Node
    line: int = 0
    above: list[Node] = field(default_factory=list)  # blank lines and comments
    below: list[Node] = field(default_factory=list)  # those that end its block
    trailing: Node = cst.TrailingWhitespace()
    body: list["Statement"] = field(default_factory=list)
    clauses: list["Statement"] = field(default_factory=list)  # elif, else, except, finally
    parent: "Statement | None" = field(default=None, repr=False)
    after: list[Node] = field(default_factory=list)  # its control dependencies
    deferred: bool = False  # it belongs in a function, since TF1 computed it only when run
    kept: dict[str, str] = field(default_factory=dict)  # in a loop: the list that keeps each name

    @property
    def value(self) -> Node:
        return getattr(self.node, "value", None)

    @property
    def target(self) -> Node:
        return self.node.targets[0].target if isinstance(self.node, cst.Assign) else None

    @property
    def remarks(self) -> list[Node]:
        """The lines above, if there is a comment among them."""
        return list(self.above) if any(line.comment for line in self.above) else []

    @property
    def name(self) -> str:
        return self.node.name.value if self.is_scope and self.parent else ""

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, cst.FunctionDef)

    @property
    def is_scope(self) -> bool:
        return isinstance(self.node, cst.FunctionDef | cst.ClassDef | cst.Module)

    @property
    def is_docstring(self) -> bool:
        return isinstance(self.node, cst.Expr) and isinstance(self.value, cst.SimpleString)

    @property
    def is_shown(self) -> bool:
        """Whether it ends a notebook's cell, which then shows its value."""
        body = self.parent.body if self.parent else []
        starts = [syntax.called(each.value) == CELL for each in body]
        return any(starts) and [*starts, True][body.index(self) + 1]

    @property
    def is_loop(self) -> bool:
        return isinstance(self.node, cst.For | cst.While)

    @property
    def scope(self) -> "Statement":
        return next(each for each in self.ancestors() if each.is_scope)

    @property
    def owner(self) -> "Statement | None":
        """The class of which this is a method."""
        in_class = self.parent and isinstance(self.parent.node, cst.ClassDef)
        return self.parent if in_class and self.is_function else None

    def ancestors(self) -> Iterator["Statement"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()

    def blocks(self) -> list["Statement"]:
        """The compound statements around this one in its own scope, innermost first."""
        around = list(self.ancestors())
        return around[: around.index(self.scope)]

    def walk(self, scopes: bool = True) -> list["Statement"]:
        """The statements inside, in order. Without `scopes`, not those of nested definitions."""
        found = []
        for child in self.body + self.clauses:
            child.parent = self
            found += [child, *(child.walk(scopes) if scopes or not child.is_scope else [])]
        return found

    def nodes(self) -> Iterator[Node]:
        """Every node of this statement and of those inside it."""
        for statement in [self, *self.walk()]:
            yield from syntax.descendants(statement.node)

    def replace(self, new: list["Statement"]) -> None:
        assert self.parent
        index = self.parent.body.index(self)
        self.parent.body[index : index + 1] = new
        for each in new:
            each.parent, each.line = self.parent, each.line or self.line

    def precede(self, *new: "Statement") -> None:
        """Puts statements before this one. Both follow the same blank line."""
        if self.parent and self in self.parent.clauses:
            return self.parent.precede(*new)
        if new and self.above and not self.above[0].comment:
            new[0].above = [self.above[0], *new[0].above]
        self.replace([*new, self])

    def follow(self, *new: "Statement") -> None:
        self.replace([self, *new])

    def dissolve(self, new: list["Statement"]) -> None:
        """Replaces this statement, and hands its comments to whatever now comes next."""
        assert self.parent
        index = self.parent.body.index(self)
        self.replace(new)
        following = self.parent.body[index + len(new) :]
        (following[0].above if following else self.parent.below)[:0] = self.below
        for heir in self.parent.body[index : index + 1]:
            spaced = heir.above and not heir.above[0].comment
            said = any(line.comment for line in self.above)
            heir.above = heir.above if spaced and not said else self.above + heir.above


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    message: str


class Program:
    def __init__(self, root: Statement) -> None:
        self.root = root
        self.original = ""  # the source text before any pass
        self.facts: dict[Node, Fact] = {}
        self.run = Run()
        self.problems: set[Problem] = set()
        self.dropped: list[int] = []  # lines that built what no run needs
        self.imports: set[str] = set()  # lines that the rewrite needs
        self.helpers: set[str] = set()  # keys of `helpers.SOURCES` that it needs
        self.coined: dict[str, str] = {}  # names that a pass made up, and what it would have liked
        self.flags: set[int] = set()  # placeholders that Keras needs as Python booleans
        self.answers: set[Fact] = set()  # of the runs whose results are used
        self._taken: set[str] = set()

    def statements(self) -> list[Statement]:
        return self.root.walk()

    def functions(self) -> list[Statement]:
        return [each for each in self.statements() if each.is_function]

    def refuse(self, statement: Statement, message: str) -> None:
        self.problems.add(Problem(statement.line, message))

    def fact(self, node: Node) -> Fact:
        return self.facts.get(node) or Fact()

    def kinds(self, node: Node) -> set[str]:
        return self.fact(node).kinds

    def mark(self, node: Node, kind: str, **details: object) -> Node:
        """Says what kind of value a new expression has."""
        sample: Sample = {"kind": kind, **details}
        self.facts[node] = Fact(self.fact(node).line, self.fact(node).path, [sample])
        return node

    def like(self, node: Node, model: Node) -> Node:
        """Says that a new expression has the value of an old one."""
        if model in self.facts:
            self.facts[node] = self.facts[model]
        return node

    def is_deferred(self, node: Node) -> bool:
        """Whether TF1 gave the expression a value only in a run."""
        if kinds := self.kinds(node):
            return bool(kinds & DEFERRED)
        if syntax.called(node) == RUN:
            return False
        computes = syntax.called(node).startswith("tf.") and syntax.called(node) != "tf.Variable"
        if computes and any("variable" in self.kinds(arg.value) for arg in node.args):
            return True
        if isinstance(node, cst.Dict):
            return any(self.is_deferred(element.value) for element in node.elements)
        return any(map(self.is_deferred, syntax.children(node)))

    def rewrite(self, node: Node, change: Callable[[Node], Node]) -> Node:
        """Applies `change` from the leaves up. It returns a replacement, or None for no change."""
        changes = {}
        for name in syntax.fields(node):
            old = getattr(node, name)
            if isinstance(old, cst.CSTNode):
                if (new := self.rewrite(old, change)) is not old:
                    changes[name] = new
            elif isinstance(old, list | tuple):
                every = [self.rewrite(each, change) for each in old]
                if any(a is not b for a, b in zip(old, every)):
                    changes[name] = every
        if changes:
            node = self.like(node.with_changes(**changes), node)
        replacement = change(node)
        if replacement is None:
            return node
        return replacement if replacement in self.facts else self.like(replacement, node)

    def edit(self, statement: Statement, change: Callable[[Node], Node]) -> None:
        """Rewrites one statement's own expressions, and not those of the statements inside."""
        statement.node = self.rewrite(statement.node, change)
        statement.after = [self.rewrite(each, change) for each in statement.after]

    def edit_all(self, change: Callable[[Statement, Node], Node]) -> None:
        for statement in self.statements():
            self.edit(statement, functools.partial(change, statement))

    def hoist(self, statement: Statement, name: str, value: Node, deferred: bool = False) -> Node:
        """Gives `value` a name of its own just before `statement`, and returns a use of it."""
        wanted, name = name, self.fresh(name)
        self.coined[name] = wanted
        new = self.assign(name, value)
        new.deferred = deferred
        statement.precede(new)
        return self.like(cst.Name(name), value)

    def named(self, statement: Statement, name: str, value: Node) -> Node:
        """The same, unless it is a name already."""
        return value if syntax.dotted(value) else self.hoist(statement, name, value)

    def made(self, node: Node) -> list[list[int]]:
        """The variables that a call created, each time that it created any."""
        return self.run.variables_of(self.fact(node), "made")

    def fill(self, template: str, **parts: Node) -> Node:
        """The expression `template`, with nodes or source text in place of each {name}."""
        return self._filled(syntax.parse, template, parts)

    def statement(self, template: str, **parts: Node) -> Statement:
        """The same for one simple statement, or for the header of a compound one."""
        if template.endswith(":"):
            node = self._filled(cst.parse_statement, template + " pass", parts)
            return Statement(node.with_changes(body=cst.IndentedBlock([])))
        return Statement(self._filled(cst.parse_statement, template, parts).body[0])

    def assign(self, target: Node | str, value: Node) -> Statement:
        """`target = value`. The target then stands for that value."""
        target = self.like(syntax.parse(target), value) if isinstance(target, str) else target
        return Statement(cst.Assign([cst.AssignTarget(target)], value))

    def fresh(self, wanted: str, numbered: bool = False) -> str:
        """A name that the program does not use yet."""
        if wanted == "_":
            return wanted
        if not self._taken:
            self._taken = {*keyword.kwlist, *dir(builtins), "keras", "np", "tf"}
            for statement in self.statements():
                self._taken |= {statement.name, *self._names_in(statement)}
        wanted = re.sub(r"\W+", "_", wanted).strip("_")
        wanted = wanted if wanted.isidentifier() else f"v{wanted}"
        choices = (f"{wanted}_{n}" if n > 1 or numbered else wanted for n in itertools.count(1))
        name = next(each for each in choices if each not in self._taken)
        self._taken.add(name)
        return name

    def release(self) -> None:
        """Makes the names that have gone from the program free again."""
        self._taken = set()

    def _names_in(self, statement: Statement) -> Iterator[str]:
        for node in syntax.descendants(statement.node):
            if isinstance(node, cst.Param | cst.AsName):
                yield syntax.dotted(node.name)
            elif isinstance(node, cst.Name) or syntax.dotted(node).startswith("self."):
                yield syntax.last_name(node)
        if isinstance(statement.node, cst.Import | cst.ImportFrom):
            yield from re.findall(r"\w+", syntax.code(statement.node))

    def _filled(self, parse: Callable[[str], Node], template: str, parts: dict[str, Node]) -> Node:
        texts = {key: part if isinstance(part, str) else f"__{key}" for key, part in parts.items()}
        nodes = {f"__{key}": part for key, part in parts.items()}
        return self.rewrite(
            parse(template.format(**texts)),
            lambda node: nodes.get(node.value) if isinstance(node, cst.Name) else None,
        )


def has_run(statement: Statement) -> bool:
    return any(syntax.called(node) == RUN for node in statement.nodes())


def comment(text: str) -> Node:
    return cst.EmptyLine(comment=cst.Comment(f"# {text}"))
