"""Gives functions their TF2 names and arguments, mostly straight from the table."""

import re

import libcst as cst

from .. import names
from ..helpers import SOURCES
from ..names import Name
from ..normalize.spelling import whole_names
from ..tree import syntax
from ..tree.definitions import Definitions
from ..tree.program import Program, Statement
from ..tree.syntax import Node

_IMPORTS = {
    "flags": "from absl import flags",
    "logging": "from absl import logging",
    "app": "from absl import app",
}
_REDUCTIONS = {"NONE": "{each}", "SUM": "tf.reduce_sum({each})"}


def translate_operations(program: Program) -> None:
    program.edit_all(lambda statement, node: _translate(program, statement, node))
    for statement in program.statements():
        program.edit(
            statement, {node: _renamed(program, node) for node in whole_names(statement.node)}.get
        )
    _parse_flags(program)


def entry_for(node: Node, *kinds: str) -> Name | None:
    """The table's entry for a call, if it is of one of these kinds."""
    entry = names.NAMES.get(syntax.called(node))
    return entry if entry and entry.kind in kinds else None


def native_call(node: Node, entry: Name, drop: tuple[str, ...] = (), **extra: Node) -> Node:
    """The call under its TF2 name, laid out as it was. `extra` adds or replaces arguments."""
    positional = [word.partition("=")[0] for word in entry.parameters.partition("|")[0].split()]
    args: list[Node] = []
    gone, seen = [], set()
    for key, arg in zip(syntax.arguments(node, entry.parameters), node.args):
        new = entry.renamed.get(key, key)
        seen.add(new)
        if new in extra:
            arg = arg.with_changes(value=extra[new])
        if new is None or key in drop:
            gone.append(arg)
        elif arg.keyword or not (key in positional or key.startswith(("#", "*"))):
            arg = arg.with_changes(
                keyword=cst.Name(new), equal=syntax.argument(arg.value, new).equal
            )
            if arg.equal and node.args[len(args)].keyword:
                arg = arg.with_changes(equal=node.args[len(args)].equal)
        args.append(arg)
    added = {key: syntax.parse(value) for key, value in entry.defaults.items()} | extra
    args = syntax.without(args, gone)
    args += [syntax.argument(value, key) for key, value in added.items() if key not in seen]
    return node.with_changes(func=syntax.parse(str(entry.native)), args=args)


def import_port(program: Program, entry: Name, why: str) -> str:
    """Imports the exact equivalent from `eager`, says why, and returns its name."""
    module, _, name = str(entry.port).rpartition(".")
    if not any(line.startswith(f"from {module} import {name} ") for line in program.imports):
        program.imports.add(f"from {module} import {name}  # {why}")
    return name


def with_defaults(node: Node, entry: Name) -> dict[str, Node]:
    defaults = (word.split("=") for word in entry.parameters.split() if "=" in word)
    given = syntax.arguments(node, entry.parameters)
    return {key: syntax.parse(value) for key, value in defaults} | given


def _translate(program: Program, statement: Statement, node: Node) -> Node:
    if isinstance(node, cst.Attribute) and node.attr.value == "value":
        return node.value if program.fact(node.value).first.get("type") == "Dimension" else None
    if isinstance(node, cst.Attribute) and node.attr.value == "name":  # eager tensors have none
        holder = getattr(node.value, "value", None)
        if syntax.last_name(node.value) == "op" and program.kinds(holder) == {"variable"}:
            return node.with_changes(value=holder)
        literal = program.fact(node).literal
        return (
            syntax.parse(literal) if literal and program.kinds(node.value) == {"constant"} else None
        )
    if syntax.dotted(node) in names.NUMPY:
        return syntax.parse(names.NUMPY[syntax.dotted(node)])
    if syntax.called(node) == "np.reshape" and "newshape" in syntax.arguments(node, ""):
        return syntax.call(node.func, [arg.value for arg in node.args])
    if entry := entry_for(node, "function", "initializer", "loss", "resize", "placeholder"):
        given = with_defaults(node, entry)
        special = _SPECIAL.get(syntax.called(node)) or _SPECIAL.get(entry.kind)
        if special and (new := special(program, statement, node, given)):
            return new
        if entry.template:
            lacks = set(re.findall(r"{(\w+)}", entry.template)) - given.keys()
            extra = given.keys() - re.findall(r"\w+", entry.parameters) - {"name", "scope"}
            if lacks or (extra and ".contrib." in syntax.called(node)):
                program.refuse(statement, f"Rewrite this form of {syntax.called(node)} by hand.")
                return None
            _import_for(program, entry.template)
            program.helpers |= SOURCES.keys() & {entry.native}
            return program.fill(entry.template, **given)
        return native_call(node, entry)
    if isinstance(node, cst.Call) and "keras" in program.original:
        entry = names.KERAS.get(syntax.last_name(node.func))
        if entry:
            return native_call(node, entry).with_changes(func=node.func)
    return _method(program, node) if syntax.method(node) else None


def _method(program: Program, node: Node) -> Node:
    verb, receiver = syntax.method(node), node.func.value
    if verb == "get_shape":
        return program.fill("{tensor}.shape", tensor=receiver)
    if program.kinds(receiver) != {"variable"}:
        return None
    if verb in ("value", "read_value", "initialized_value"):
        return program.fill("tf.identity({variable})", variable=receiver)
    return (
        node.with_changes(func=node.func.with_changes(attr=cst.Name("assign")))
        if verb == "load"
        else None
    )


def _renamed(program: Program, node: Node) -> Node:
    """A name that is not called, as in `activation=tf.log`, or that lies in a moved module."""
    name = syntax.dotted(node)
    entry = names.lookup(name)
    if not entry and name in program.run.missing and (moved := program.run.missing[name]):
        return syntax.parse(moved)
    if name.startswith("tf.GraphKeys."):
        return syntax.parse(f'"{node.attr.value.lower()}"')
    if entry and entry.kind == "optimizer":  # whoever calls it will give TF1's arguments
        return cst.Name(import_port(program, entry, "it takes TF1's arguments"))
    if not entry or not entry.native or entry.template:
        return None
    if entry.kind == "module":
        _import_for(program, entry.native)
        module = next(key for key, each in names.NAMES.items() if each is entry)
        return syntax.parse(entry.native + name.removeprefix(module))
    plain = name in names.NAMES and entry.kind in ("function", "initializer")
    return syntax.parse(entry.native) if plain else None


def _import_for(program: Program, source: str) -> None:
    if line := _IMPORTS.get(source.partition(".")[0]):
        program.imports.add(line)


def _parse_flags(program: Program) -> None:
    """TF1's flags parsed the command line when first read, and absl's have to be told."""
    defined = [s for s in program.root.body if syntax.called(s.value).startswith("flags.DEFINE")]
    if defined:
        program.imports.add("import sys")
        defined[-1].follow(program.statement("flags.FLAGS(sys.argv, known_only=True)"))


def _placeholder(
    program: Program, statement: Statement, node: Node, given: dict[str, Node]
) -> Node:
    fact = program.fact(node)
    if "input" in given:
        flag = not program.flags.isdisjoint(fact.ids)
        return given["input"] if flag else program.fill("tf.convert_to_tensor({input})", **given)
    name = {"name": given["name"]} if "name" in given else {}
    native = str(names.NAMES[syntax.called(node)].native)
    new = syntax.call(native, [given.get("shape", cst.Name("None")), given["dtype"]], name)
    return new if fact.samples else program.mark(new, "placeholder")


def _dropout(program: Program, statement: Statement, node: Node, given: dict[str, Node]) -> Node:
    if "keep_prob" not in given:
        return None
    rate = program.fill("1 - {keep_prob}", **given)
    return native_call(node, names.NAMES["tf.nn.dropout"], ("keep_prob",), rate=rate)


def _divide(program: Program, statement: Statement, node: Node, given: dict[str, Node]) -> Node:
    whole = "int" in program.fact(node).first.get("dtype", "")
    return node.with_changes(func=syntax.parse("tf.math.floordiv")) if whole else None


def _where(program: Program, statement: Statement, node: Node, given: dict[str, Node]) -> Node:
    ranks = [len(program.fact(n).first.get("shape") or []) for n in (given["condition"], node)]
    if "x" not in given or ranks[0] != 1 or ranks[1] < 2:
        return None
    rows = program.fill(f"{{condition}}[:{', None' * (ranks[1] - 1)}]", **given)
    return native_call(node, names.NAMES["tf.where"], condition=rows)


def _cond(program: Program, statement: Statement, node: Node, given: dict[str, Node]) -> Node:
    test = node.args[0].value
    if program.flags.isdisjoint(program.fact(test).ids):
        return None
    first = node.args[0].with_changes(value=program.fill("tf.constant({test})", test=test))
    return native_call(node.with_changes(args=[first, *node.args[1:]]), names.NAMES["tf.cond"])


def _case(program: Program, statement: Statement, node: Node, given: dict[str, Node]) -> Node:
    """A tensor can no longer be a key."""
    cases = node.args[0].value
    if not isinstance(cases, cst.Dict):
        return None
    pairs = [program.fill("({a}, {b})", a=e.key, b=e.value) for e in node.args[0].value.elements]
    return program.rewrite(node, {cases: program.mark(syntax.listed(pairs), "tensor")}.get)


def _cross_entropy(
    program: Program, statement: Statement, node: Node, given: dict[str, Node]
) -> Node:
    if not any(sample.get("learned") for sample in program.fact(given.get("labels")).samples):
        return None
    labels = program.fill("tf.stop_gradient({labels})", labels=given["labels"])
    return native_call(node, names.NAMES[syntax.called(node)], labels=labels)


def _initializer(
    program: Program, statement: Statement, node: Node, given: dict[str, Node]
) -> Node:
    entry = names.NAMES[syntax.called(node)]
    if syntax.code(given.get("uniform", cst.Name("True"))) == "False":
        entry = names.NAMES["tf.glorot_normal_initializer"]
    new = native_call(node, entry, ("uniform",))
    if not str(entry.native).startswith("keras.") or "seed" in given:
        return new
    if program.fact(node).first.get("once") or _is_used_once(program, statement):
        return new
    # One Keras initializer repeats its draw on every call, and TF1's did not.
    return program.fill("lambda shape, dtype=None: {new}(shape, dtype)", new=new)


def _is_used_once(program: Program, statement: Statement) -> bool:
    """Whether the name that a statement assigns is only called, once, in the same block."""
    if not isinstance(statement.target, cst.Name):
        return False
    users = Definitions(program).users(statement, statement.target)
    calls = [c for s, use in users for c in syntax.calls(s.node) if c.func is use]
    return len(users) == len(calls) == 1 and users[0][0].parent is statement.parent


def _resize(program: Program, statement: Statement, node: Node, given: dict[str, Node]) -> Node:
    """TF2's own function samples elsewhere, so this calls the kernel with TF1's setting."""
    how = syntax.called(node) + syntax.code(given.get("method", cst.Name("None")))
    nearest = "nearest" in how.lower() or how.endswith("1")
    kernel = "ResizeNearestNeighbor" if nearest else "ResizeBilinear"
    kept = {key: given[key] for key in ("images", "size", "align_corners") if key in given}
    return syntax.call(f"tf.raw_ops.{kernel}", [], kept)


def _loss(program: Program, statement: Statement, node: Node, given: dict[str, Node]) -> Node:
    entry = names.NAMES[syntax.called(node)]
    if "label_smoothing" in given:
        program.refuse(statement, "Smooth the labels yourself, in place of label_smoothing.")
    key, output = entry.parameters.split()[:2]
    labels, outputs = (program.fact(given[each]).first for each in (key, output))
    if "sparse" in syntax.called(node):
        if labels.get("shape") and len(labels["shape"]) == len(outputs.get("shape") or []):
            given[key] = program.fill("tf.squeeze({labels}, -1)", labels=given[key])
    else:
        for each, sample in ((key, labels), (output, outputs)):
            if sample.get("dtype", "float32" if each == output else None) != "float32":
                given[each] = program.fill("tf.cast({value}, tf.float32)", value=given[each])
    each = program.fill(str(entry.template), **given)
    reduction = _REDUCTIONS.get(syntax.last_name(given.get("reduction")), "tf.reduce_mean({each})")
    if weights := given.get("weights"):
        each = program.fill("{each} * {weights}", each=each, weights=weights)
        if "mean" in reduction and program.fact(weights).first.get("shape"):
            program.helpers.add("mean_where_weighted")
            reduction = "mean_where_weighted({each}, {weights})"
    return program.fill(reduction, each=each, weights=weights)


_SPECIAL = {
    "placeholder": _placeholder,
    "initializer": _initializer,
    "resize": _resize,
    "loss": _loss,
    "tf.nn.dropout": _dropout,
    "tf.div": _divide,
    "tf.where": _where,
    "tf.cond": _cond,
    "tf.case": _case,
    "tf.nn.softmax_cross_entropy_with_logits": _cross_entropy,
}
