"""Names each function after the tensors or the operation that it stands for."""

import builtins
import itertools
import re
from collections.abc import Iterator

import libcst as cst

from ..tree import syntax
from ..tree.definitions import assigned
from ..tree.program import Program, Statement, has_run
from .bodies import Body
from .graph import Graph, Value
from .placing import class_of
from .planning import Function

_MOST_NAMED_RESULTS = 2  # `loss_and_accuracy` reads well, and a longer name does not


def name_functions(graph: Graph, bodies: dict[Function, Body]) -> None:
    taken = _bound_names(graph.program)
    for function in sorted(bodies, key=lambda each: not each.sites):
        home = class_of(graph, function)
        callers = (body for other, body in bodies.items() if function in other.callees)
        hidden = set() if home else {name for body in callers for name in body.names.values()}
        free = (c for c in _choices(graph, function) if (home, c) not in taken and c not in hidden)
        function.name = next(free)
        taken.add((home, function.name))


def _choices(graph: Graph, function: Function) -> Iterator[str]:
    """From the best on."""
    values = list(function.sites[0].fetched.values()) if function.sites else function.results
    names = {graph.program.coined.get(v.name, v.name): _is_update(graph, v) for v in values}
    updates = [name for name, is_update in names.items() if is_update]
    if updates:
        name = updates[0] if len(updates) == 1 else "train_step"
        yield from [name, f"run_{name}" if "step" in name else f"{name}_step"]
        yield from (f"{name}_with_{each}" for each in reversed(names) if each not in updates)
    elif len(names) > _MOST_NAMED_RESULTS:
        yield (name := "evaluate" if function.sites else "forward")
    else:
        name = "_and_".join(names)
        computes = re.sub("_+", "_", f"compute_{name}")
        yield from [name, computes] if function.sites else [computes]
    yield from (f"{name}_{n}" for n in itertools.count(2))


def _is_update(graph: Graph, value: Value) -> bool:
    changes = graph.has_effect(value.step) or graph.fact(value).kinds == {"op"}
    return value.statement.deferred and changes


def _bound_names(program: Program) -> set[tuple[Statement | None, str]]:
    """The names that stay in use: attributes under their class, and all others under None."""
    found: set[tuple[Statement | None, str]] = {(None, name) for name in dir(builtins)}
    for statement in (each for each in program.statements() if not each.deferred):
        classes = (each for each in statement.ancestors() if isinstance(each.node, cst.ClassDef))
        owner, node = next(classes, None), statement.node
        for target in assigned(statement):
            if isinstance(target, cst.Attribute) or statement.owner:
                found.add((owner, syntax.last_name(target)))
            elif _uses_graph(statement.scope):
                found.add((None, syntax.last_name(target)))
        if statement.is_function and _uses_graph(statement):
            found |= {(None, name) for name in syntax.parameter_names(node)}
        imports = isinstance(node, cst.Import | cst.ImportFrom)
        if imports and not isinstance(node.names, cst.ImportStar):
            found |= {(None, each.evaluated_alias or each.evaluated_name) for each in node.names}
    return found


def _uses_graph(scope: Statement) -> bool:
    """Whether a scope's own names could hide one of the new functions where it is needed."""
    return not scope.is_function or has_run(scope) or any(s.deferred for s in scope.walk())
