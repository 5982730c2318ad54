"""Turns `tf.layers`, `get_variable` and metrics into objects that are made once and then used."""

import dataclasses
import re

import libcst as cst

from .. import names
from ..names import Name
from ..state.variables import holder_of, variable
from ..tree import syntax
from ..tree.facts import Fact
from ..tree.program import Program, Statement, comment
from ..tree.syntax import Node
from .operations import entry_for, import_port, native_call

_STATELESS = re.compile("Pooling|Flatten")
_SHORT_NAME = 2  # letters: a layer is better named after its kind than after `h1`
_DRAWS = {
    "tf.zeros_initializer": "tf.zeros",
    "tf.ones_initializer": "tf.ones",
    "tf.random_normal_initializer": "tf.random.normal",
    "tf.truncated_normal_initializer": "tf.random.truncated_normal",
    "tf.random_uniform_initializer": "tf.random.uniform",
}


def translate_layers(program: Program) -> None:
    text = "\n".join(syntax.code(each.node) for each in program.statements())
    penalized = "regularization_losses" in text.lower()

    def translate(statement: Statement, node: Node) -> Node:
        if entry := entry_for(node, "layer"):
            return _layer(program, statement, node, entry, penalized)
        if entry := entry_for(node, "variable"):
            return _variable(program, statement, node, entry, penalized)
        return _metric(program, statement, node) if entry_for(node, "metric") else None

    program.edit_all(translate)


def hold(
    program: Program, statement: Statement, name: str, new: Node, call: Node, **details: object
) -> Node:
    """A use of the object `new`, which takes over the variables of the TF1 `call`.

    The object is made before `statement`, unless the call only reused an earlier one's variables.
    """
    fact = program.fact(call)
    reused = program.run.variables_of(fact, "reused")
    if reused and not program.made(call):
        return holder_of(program, reused[0])
    program.facts[new] = Fact(fact.line, fact.path, [{"kind": "layer", **details}])
    return program.hoist(statement, name, new)


def _name_for(statement: Statement, call: Node, label: str) -> str:
    """After the layer's own name or the tensor that it makes, if either is telling."""
    direct = statement.target is not None and getattr(statement.value, "func", None) is call.func
    result = syntax.last_name(statement.target) if direct else ""
    rebinds = any(syntax.last_name(node) == result for node in syntax.descendants(call))
    name = label or ("" if rebinds else result)
    if len(name) <= _SHORT_NAME:
        return syntax.last_name(call.func)
    return name if "layer" in name else f"{name}_layer"


def _layer(
    program: Program, statement: Statement, node: Node, entry: Name, penalized: bool
) -> Node:
    given = syntax.arguments(node, entry.parameters)
    inputs, extra, drop = given["inputs"], {}, ["inputs", "training", "is_training", "reuse"]
    contrib = ".contrib." in syntax.called(node)
    if contrib and entry.port:
        given["training"] = given.get("is_training", cst.Name("True"))
    if "normalizer_fn" in given or (entry.port and "activation_fn" in given):
        program.refuse(
            statement, "Call the normalization and the activation on lines of their own."
        )
    if program.is_deferred(given.get("rate", cst.Name("None"))):  # a layer's own rate is fixed
        fed = "tf.nn.dropout({inputs}, rate={rate} * tf.cast({training}, tf.float32))"
        return program.fill(fed, **{"training": "False", **given})
    seen = program.fact(inputs).first
    for value in given.values():
        if entry_for(value, "initializer"):
            program.mark(value, "plain", once=True)
    label = given.get("name", given.get("scope"))
    if not isinstance(label, cst.SimpleString) or "/" in label.value:
        drop += ["name", "scope"]
    if syntax.dotted(given.get("biases_initializer")) == "None":
        extra["use_bias"] = cst.Name("False")
        drop.append("biases_initializer")
    if seen.get("dtype") == "float64":
        extra["dtype"] = syntax.parse('"float64"')
    if entry.port:
        entry = _batch_norm(program, entry, given, contrib or len(seen.get("shape") or []) == 4)
        if not program.run.moves_statistics:
            statement.above.append(comment("UPDATE_OPS never ran, so the statistics never moved."))
            extra["momentum"] = syntax.parse("1.0")
    layer = native_call(node, entry, tuple(drop), **extra)
    if not _STATELESS.search(str(entry.native)):
        name = _name_for(statement, node, getattr(label, "raw_value", ""))
        layer = hold(program, statement, name, layer, node, shape=seen.get("shape"))
    if penalized and any(key.endswith("_regularizer") for key in given) and syntax.dotted(layer):
        penalty = program.mark(program.fill("tf.add_n({layer}.losses)", layer=layer), "tensor")
        output = program.hoist(
            statement, "outputs", program.like(syntax.call(layer, [inputs]), node)
        )
        statement.precede(_penalty(program, penalty, node))
        statement.parent.body[statement.parent.body.index(statement) - 1].after.append(output)  # type: ignore[union-attr]
        return output
    mode = {"training": given["training"]} if "training" in given else {}
    program.flags.update(s["id"] for s in program.fact(given.get("training")).samples if "id" in s)
    return syntax.call(layer, [inputs], mode)


def _batch_norm(program: Program, entry: Name, given: dict[str, Node], can_fuse: bool) -> Name:
    if not can_fuse or syntax.code(given.get("fused", cst.Name("True"))) == "False":
        return entry
    name = import_port(program, entry, "Keras's keeps another moving variance")
    return dataclasses.replace(entry, native=name)


def _penalty(program: Program, value: Node, model: Node) -> Statement:
    call = program.fill('tf.add_to_collection("regularization_losses", {value})', value=value)
    return Statement(
        cst.Expr(program.mark(call, "plain", graph=program.fact(model).first.get("graph")))
    )


def _variable(
    program: Program, statement: Statement, node: Node, entry: Name, penalized: bool
) -> Node:
    given = syntax.arguments(node, entry.parameters)
    reused = program.run.variables_of(program.fact(node), "reused")
    if reused and not program.made(node):
        return variable(program, reused[0][0])
    named: dict[str, Node] = {key: given[key] for key in ("name", "trainable") if key in given}
    if "shape" in given and not _is_value(program, given.get("initializer")):
        start = _start(program, given, entry)
    else:
        start, named = given["initializer"], named | {k: given[k] for k in ["dtype"] if k in given}
    new = program.like(syntax.call("tf.Variable", [start], named), node)
    if not penalized or "regularizer" not in given:
        return new
    held = (
        program.hoist(statement, "weights", new)
        if statement.value.func is not node.func
        else statement.target
    )
    penalty = program.mark(
        syntax.call(given["regularizer"], [program.like(held.with_changes(), node)]), "tensor"
    )
    if held is statement.target:
        statement.follow(_penalty(program, penalty, node))
        return new
    statement.precede(_penalty(program, penalty, node))
    return held


def _is_value(program: Program, initializer: Node) -> bool:
    seen = program.fact(initializer).first
    return seen["kind"] in ("constant", "variable") or seen.get("type") == "ndarray"


def _start(program: Program, given: dict[str, Node], entry: Name) -> Node:
    """The draw that an initializer makes for this shape."""
    shape, dtype = given["shape"], {key: given[key] for key in ["dtype"] if key in given}
    if isinstance(shape, cst.Integer) or program.fact(shape).first.get("type") == "int":
        shape = syntax.listed([shape])
    initializer = given.get("initializer")
    if initializer is None or syntax.code(initializer) == "None":
        return syntax.call(entry.defaults["initializer"], [shape], dtype)
    if syntax.dotted(initializer) in names.NAMES:  # the class, where an instance is usual
        initializer = syntax.call(initializer, [])
    if draw := _DRAWS.get(syntax.called(initializer)):
        settings = syntax.arguments(initializer, names.NAMES[syntax.called(initializer)].parameters)
        settings.pop("dtype", None)
        return syntax.call(draw, [shape], settings | dtype)
    if (
        entry_for(initializer, "initializer")
        and syntax.called(initializer) != "tf.constant_initializer"
    ):
        return syntax.call(program.mark(initializer, "plain", once=True), [shape], dtype)
    dtype = dtype or {"dtype": syntax.parse("tf.float32")}
    if syntax.called(initializer) == "tf.constant_initializer" and initializer.args:
        return syntax.call("tf.constant", [initializer.args[0].value], {"shape": shape, **dtype})
    return syntax.call(initializer, [shape], dtype)


def _metric(program: Program, statement: Statement, node: Node) -> Node:
    """TF1 returns the value so far, and the value after counting this batch too."""
    entry = names.NAMES[syntax.called(node)]
    given = syntax.arguments(node, entry.parameters)
    metric = hold(
        program, statement, "metric", syntax.call(str(entry.native), []), node, metric=True
    )
    batch = [given[key] for key in entry.parameters.split() if key in given]
    results = [program.fill("{metric}.result()", metric=metric), syntax.call(metric, batch)]
    return syntax.joined([program.mark(each, "tensor", effect=True) for each in results])


def unpack_results(program: Program) -> None:
    """Splits the tuples that now stand where one call returned several things."""
    program.edit_all(lambda _, node: _element(program, node))
    for statement in program.statements():
        target, value = statement.target, statement.value
        if _is_results(program, value) and isinstance(target, syntax.SEQUENCES):
            pairs = zip(syntax.items(target), syntax.items(value))
            parts = [program.assign(*pair) for pair in pairs if syntax.code(pair[1]) != "None"]
            for part in parts:
                part.after = list(statement.after)
            statement.dissolve(parts)


def _is_results(program: Program, node: Node) -> bool:
    if not isinstance(node, cst.Tuple) or not program.is_deferred(node):
        return False
    return not any(program.fact(each).path for each in syntax.items(node))


def _element(program: Program, node: Node) -> Node:
    if isinstance(node, cst.Subscript) and _is_results(program, node.value):
        index = syntax.code(node.slice[0])
        return syntax.items(node.value)[int(index)] if index.lstrip("-").isdigit() else None
    return None
