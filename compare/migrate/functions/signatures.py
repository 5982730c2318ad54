"""Makes the casts that a feed made: by an input signature, or else inside the function."""

import libcst as cst

from ..tree import syntax
from ..tree.facts import spec
from ..tree.program import Statement
from ..tree.syntax import Node
from .bodies import is_method
from .graph import Graph, Value
from .placing import anchor_of
from .planning import Function


def is_flag(graph: Graph, value: Value) -> bool:
    return any(sample.get("id") in graph.program.flags for sample in graph.fact(value).samples)


def has_signature(graph: Graph, function: Function) -> bool:
    plain = all(_is_tensor(graph, value) for value in function.parameters)
    return plain and not function.optional and not is_method(function)


def decorator(graph: Graph, function: Function) -> str | None:
    if not function.sites or _is_throwaway(graph, function):
        return None
    if not function.parameters or not has_signature(graph, function):
        return "tf.function"
    specs = ", ".join(_spec(graph, function, value) for value in function.parameters)
    return f"tf.function(input_signature=[{specs}])"


def casts(graph: Graph, function: Function, names: dict[Value, str]) -> list[Statement]:
    if not function.sites or has_signature(graph, function):
        return []
    lines = []
    for value in (each for each in function.parameters if each not in function.optional):
        name, items = names[value], graph.fact(value).first.get("items", [])
        if _is_tensor(graph, value):
            lines.append(f"{name} = tf.cast({name}, tf.{_dtype(graph, value)})")
        elif {each["kind"] for each in items} == {"placeholder"}:
            lines.append(f"{name} = [tf.cast(each, tf.{items[0]['dtype']}) for each in {name}]")
    return [graph.program.statement(line) for line in lines]


def as_argument(graph: Graph, value: Value, given: Node, signature: bool) -> Node:
    """What was fed, as an array where the function could not take it as it is."""
    program, dtype = graph.program, _dtype(graph, value)
    fact = program.fact(given)
    if any(sample.get("objects") for sample in fact.samples) and dtype != "string":
        return program.fill(f'{{given}}.astype("{dtype}")', given=given)
    if dtype == "bool" and (isinstance(given, cst.Integer) or fact.first.get("type") == "int"):
        return syntax.call("bool", [given])
    others = [sample for sample in fact.samples if sample.get("type") != "ndarray"]
    if signature:  # it refuses only to round a list of floats
        needed = "int" in dtype and any(sample.get("floats") for sample in others)
    else:  # each new list or number would be traced again
        constant = isinstance(given, cst.BaseNumber) or (fact.literal and len(fact.samples) > 1)
        needed = bool(others or isinstance(given, cst.List)) and not constant
    if not needed or not _is_tensor(graph, value):
        return given
    program.imports.add("import numpy as np")
    return syntax.call("np.asarray", [given])


def _is_tensor(graph: Graph, value: Value) -> bool:
    special = is_flag(graph, value) or graph.is_iterator(value)
    return not special and "items" not in graph.fact(value).first


def _dtype(graph: Graph, value: Value) -> str:
    return str(graph.fact(value).first.get("dtype", "float32"))


def _is_throwaway(graph: Graph, function: Function) -> bool:
    """Whether a function is defined anew in each turn of a loop, so that tracing gains nothing."""
    if function.parameters or is_method(function):
        return False
    nodes = (node for step in function.steps for node in step.statement.nodes())
    plain = not any("gradient" in syntax.called(node) for node in nodes)
    return plain and any(block.is_loop for block in anchor_of(graph, function).blocks())


def _spec(graph: Graph, function: Function, value: Value) -> str:
    """The placeholder's own name where it still means that, or else its shape and dtype."""
    definitions, anchor = graph.definitions, anchor_of(graph, function)
    every = definitions.every(definitions.key(anchor, cst.Name(value.name)))
    since = range(graph.position(value.step) + 1, definitions.order[anchor] + 1)
    rebound = any(not each.deferred and definitions.order[each] in since for each in every)
    visible = graph.is_input(value) and not value.is_attribute and value.statement in every
    return value.name if visible and not rebound else spec(graph.fact(value).first)
