"""Works out the kinds of value in code that the watched run did not reach."""

from .. import names
from ..tree import syntax
from ..tree.definitions import Definitions, assigned, is_reference
from ..tree.program import Program
from ..tree.syntax import Node

# By a call's kind in the table.
_RESULTS = {
    "placeholder": "placeholder",
    "session": "session",
    "initialization": "init",
    "variable": "variable",
    "optimizer": "optimizer",
    "saver": "saver",
}


def infer_unreached(program: Program) -> None:
    definitions = Definitions(program)
    for statement in program.statements():
        for call in reversed(list(syntax.calls(statement.node))):
            if not program.kinds(call) and (kind := _result(program, call)):
                program.mark(call, kind)
        items = getattr(statement.node, "items", [])
        value = items[0].item if len(items) == 1 else statement.target and statement.value
        targets = assigned(statement)
        if not value or len(targets) != 1 or program.fact(value).first.get("stack") is not None:
            continue
        computed = syntax.called(value).startswith("tf.") and program.is_deferred(value)
        kinds = program.kinds(value) or ({"tensor"} if computed else set())
        if len(kinds) == 1 and is_reference(program, targets[0]):
            uses = [use for _, use in definitions.users(statement, targets[0])]
            for node in [targets[0], *uses]:
                if not program.kinds(node):
                    program.mark(node, *kinds)


def _result(program: Program, call: Node) -> str | None:
    name = syntax.called(call)
    if syntax.method(call) in ("minimize", "apply_gradients"):
        return "op" if program.kinds(call.func.value) == {"optimizer"} else None
    if name in ("tf.Variable", "tf.summary.FileWriter"):
        return "variable" if name == "tf.Variable" else "writer"
    return _RESULTS.get(names.NAMES[name].kind) if name in names.NAMES else None
