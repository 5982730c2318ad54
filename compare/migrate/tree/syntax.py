"""Questions about LibCST nodes, and small ways to make them."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import libcst as cst

Node: TypeAlias = Any  # any LibCST node: the passes tell them apart by pattern matching

SEQUENCES = (cst.List, cst.Tuple)
COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
_LAYOUT = ("whitespace", "lpar", "rpar", "lbra", "rbra", "comma", "equal", "dot", "operator")
_LABELS = ("attr", "keyword", "name", "names", "module")  # these hold a Name that is not read
_REMEMBERED = 2**16  # answers of one kind: nodes never change, and every pass asks again
_EMPTY_MODULE = cst.Module([])


@functools.lru_cache(_REMEMBERED)
def code(node: Node) -> str:
    return _EMPTY_MODULE.code_for_node(node)


def fields(node: Node) -> list[str]:
    """The fields of a node that can hold expressions."""
    return _fields(node.__class__)


@functools.cache
def _fields(kind: type) -> list[str]:
    names = (field.name for field in dataclasses.fields(kind))
    return [name for name in names if name not in _LABELS and not name.startswith(_LAYOUT)]


@functools.lru_cache(_REMEMBERED)
def children(node: Node) -> tuple[Node, ...]:
    values = (getattr(node, name) for name in fields(node))
    every = (each for v in values for each in (v if isinstance(v, list | tuple) else [v]))
    return tuple(each for each in every if isinstance(each, cst.CSTNode))


@functools.lru_cache(_REMEMBERED)
def descendants(node: Node) -> tuple[Node, ...]:
    """The node and all below it, parents first."""
    return (node, *(each for child in children(node) for each in descendants(child)))


def calls(node: Node) -> Iterator[Node]:
    return (each for each in descendants(node) if isinstance(each, cst.Call))


@functools.lru_cache(_REMEMBERED)
def dotted(node: Node) -> str:
    """`a.b.c` as text, or "" for any other expression."""
    if isinstance(node, cst.Attribute):
        base = dotted(node.value)
        return base and f"{base}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


def called(node: Node) -> str:
    """The dotted name that a call calls, or ""."""
    return dotted(node.func) if isinstance(node, cst.Call) else ""


def method(node: Node) -> str:
    """`m` for a call `anything.m(...)`, or ""."""
    is_method = isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute)
    return node.func.attr.value if is_method else ""


def last_name(node: Node) -> str:
    return node.attr.value if isinstance(node, cst.Attribute) else dotted(node)


def items(node: Node) -> list[Node]:
    """The elements of a list or tuple display. Any other expression is its own only element."""
    plain = isinstance(node, SEQUENCES) and all(isinstance(e, cst.Element) for e in node.elements)
    return [element.value for element in node.elements] if plain else [node]


def arguments(call: Node, parameters: str | list[str]) -> dict[str, Node]:
    """A call's arguments by parameter, in the order given. `parameters` is as in `names.Name`."""
    words = parameters.replace("|", "").split() if isinstance(parameters, str) else parameters
    names = iter(word.partition("=")[0] for word in words)
    return {
        arg.star or (arg.keyword.value if arg.keyword else next(names, f"#{index}")): arg.value
        for index, arg in enumerate(call.args)
    }


def argument(value: Node, keyword: str | None = None) -> Node:
    if keyword is None or keyword.startswith(("#", "*")):
        return cst.Arg(value, star=keyword if keyword in ("*", "**") else "")  # type: ignore[arg-type]
    tight = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
    return cst.Arg(value, keyword=cst.Name(keyword), equal=tight)


def call(
    function: Node | str, positional: list[Node], named: Mapping[Any, Node] | None = None
) -> Node:
    given = [argument(value) for value in positional]
    given += [argument(value, keyword) for keyword, value in (named or {}).items()]
    return cst.Call(parse(function) if isinstance(function, str) else function, given)


def parse(source: str) -> Node:
    return cst.parse_expression(source)


def listed(values: list[Node]) -> Node:
    return cst.List([v if isinstance(v, cst.StarredElement) else cst.Element(v) for v in values])


def joined(values: list[Node]) -> Node:
    """One value as it is, and several as a tuple without brackets."""
    several = cst.Tuple([cst.Element(v) for v in values], lpar=[], rpar=[]) if values else None
    return values[0] if len(values) == 1 else several


def without(sequence: Sequence[Node], unwanted: list[Node]) -> list[Node]:
    """Arguments, parameters or elements less the unwanted ones, and with no comma left over."""
    kept = [each for each in sequence if each not in unwanted]
    if kept and kept[-1] is not sequence[-1]:
        kept[-1] = kept[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
    return kept


def parameters(function: Node) -> list[Node]:
    given = function.params
    every = [*given.posonly_params, *given.params, given.star_arg, *given.kwonly_params]
    return [each for each in [*every, given.star_kwarg] if isinstance(each, cst.Param)]


def parameter_names(function: Node) -> list[str]:
    return [each.name.value for each in parameters(function)]


def targets(node: Node) -> Iterator[Node]:
    """The names, attributes and subscripts that an assignment's target unpacks into."""
    if isinstance(node, SEQUENCES):
        for element in node.elements:
            yield from targets(element.value)
    else:
        yield node


@functools.lru_cache(_REMEMBERED)
def local_names(node: Node) -> frozenset[str]:
    """The names that a lambda or a comprehension binds for itself."""
    if isinstance(node, cst.Lambda):
        return frozenset(parameter_names(node))
    names, loop = set(), node.for_in if isinstance(node, COMPREHENSIONS) else None
    while loop:
        names |= {dotted(target) for target in targets(loop.target)}
        loop = loop.inner_for_in
    return frozenset(names)
