"""Turns TF1's cells and RNN functions into Keras's. States keep TF1's layout outside the layers."""

import dataclasses
from typing import Any

import libcst as cst

from ..names import Name
from ..tree import syntax
from ..tree.definitions import outside_loops, reads
from ..tree.program import Program, Statement
from ..tree.syntax import Node
from .layers import hold
from .operations import entry_for, native_call

# How to turn Keras's state into TF1's, and back.
_LAYOUTS = {
    "one": ("{s}[0]", "[{s}]"),
    "pair": ("tuple({s}[::-1])", "list({s}[::-1])"),
    "keras": ("{s}", "{s}"),
}
_UNSUPPORTED = (
    "use_peepholes",
    "cell_clip",
    "num_proj",
    "state_keep_prob",
    "variational_recurrent",
)


def translate_recurrent(program: Program) -> None:
    program.edit_all(lambda statement, node: _translate(program, statement, node))


def _translate(program: Program, statement: Statement, node: Node) -> Node:
    if isinstance(node, cst.Attribute) and program.fact(node.value).first.get("fields") == [
        "c",
        "h",
    ]:
        index = {"c": "0", "h": "1"}.get(node.attr.value)
        return index and program.fill("{state}[{index}]", state=node.value, index=index)
    if entry := entry_for(node, "cell"):
        return _cell(program, statement, node, entry)
    if entry := entry_for(node, "rnn"):
        return _rnn(program, statement, node, entry)
    if syntax.method(node) == "zero_state" and (layout := _layout(program, node.func.value)):
        size = syntax.arguments(node, "batch_size dtype")["batch_size"]
        zeros = program.fill("{cell}.get_initial_state({size})", cell=node.func.value, size=size)
        program.fact(node).first["keras"] = zeros
        return _as_tf1(program, layout, zeros)
    if isinstance(node, cst.Call) and (layout := _layout(program, node.func)):
        given = syntax.arguments(node, "inputs state")
        step = syntax.call(node.func, [given["inputs"], _as_keras(program, layout, given["state"])])
        output, state = _results(program, statement, "{a}, {b}", step)
        return syntax.joined([output, _tensor(program, _as_tf1(program, layout, state))])
    return None


def _layout(program: Program, cell: Node) -> Any:
    return program.fact(cell).first.get("state")


def _tensor(program: Program, node: Node) -> Node:
    return program.mark(node, "tensor")


def _as_tf1(program: Program, layout: Any, state: Node) -> Node:
    if isinstance(layout, list):
        each = _as_tf1(program, layout[0], cst.Name("each"))
        return program.fill("tuple({each} for each in {state})", each=each, state=state)
    return program.fill(_LAYOUTS[layout][0], s=state)


def _as_keras(program: Program, layout: Any, state: Node) -> Node:
    if isinstance(state, cst.Call) and "keras" in program.fact(state).first:
        return program.fact(state).first["keras"]
    if isinstance(layout, list):
        each = _as_keras(program, layout[0], cst.Name("each"))
        return program.fill("[{each} for each in {state}]", each=each, state=state)
    return program.fill(_LAYOUTS[layout][1], s=state)


def _cell(program: Program, statement: Statement, node: Node, entry: Name) -> Node:
    given = syntax.arguments(node, entry.parameters)
    for key in _UNSUPPORTED:
        if key in given and syntax.code(given[key]) not in ("False", "None"):
            program.refuse(statement, f"Keras's cells have no {key}. Write a cell of your own.")
    if syntax.code(given.get("state_is_tuple", cst.Name("True"))) == "False":
        program.refuse(statement, "Use state_is_tuple=True first.")
    if entry.native is None:
        program.helpers.add("DropoutWrapper")
        return node.with_changes(func=cst.Name("DropoutWrapper"))
    extra = {}
    if (bias := given.get("forget_bias")) and program.fact(bias).literal not in ("1", "1.0"):
        extra = {} if syntax.code(bias) in ("1", "1.", "1.0") else {"forget_bias": bias}
    name = entry.native.rpartition(".")[2]
    if initializer := given.get("initializer"):
        extra |= {"kernel_initializer": initializer, "recurrent_initializer": initializer}
    else:
        program.helpers.add(name)
        entry = dataclasses.replace(entry, native=name)
    drop = ("initializer", *_UNSUPPORTED, *({"forget_bias"} - set(extra)))
    return native_call(node, entry, drop, **extra)


def _rnn(program: Program, statement: Statement, node: Node, entry: Name) -> Node:
    given = syntax.arguments(node, entry.parameters)
    static = "static" in syntax.called(node)
    time_major = syntax.code(given.get("time_major", cst.Name("False"))) != "False"
    inputs = given["inputs"]
    if static or time_major:
        batch_major = "tf.stack({x}, axis=1)" if static else "tf.transpose({x}, [1, 0, 2])"
        inputs = _tensor(program, program.fill(batch_major, x=inputs))
    restore = "tf.unstack({x}, axis=1)" if static else "tf.transpose({x}, [1, 0, 2])"
    restore = restore if static or time_major else "{x}"
    wanted = _uses_state(program, statement, node)
    if "cell" in given:
        outputs, state = _direction(program, statement, node, given, inputs, "", wanted)
        return syntax.joined([_tensor(program, program.fill(restore, x=outputs)), state])
    inputs = program.named(statement, "sequences", inputs)
    passes = [
        _direction(program, statement, node, given, inputs, s, wanted) for s in ("_fw", "_bw")
    ]
    outputs, states = ([each[index] for each in passes] for index in (0, 1))
    if static:
        both = program.fill("tf.concat([{a}, {b}], axis=2)", a=outputs[0], b=outputs[1])
        return syntax.joined([_tensor(program, program.fill(restore, x=both)), *states])
    outputs = [_tensor(program, program.fill(restore, x=each)) for each in outputs]
    return syntax.joined([syntax.joined(outputs), syntax.joined(states) if wanted else states[0]])


def _direction(
    program: Program,
    statement: Statement,
    node: Node,
    given: dict[str, Node],
    inputs: Node,
    suffix: str,
    with_state: bool,
) -> tuple[Node, Node]:
    """One pass over the sequences: its outputs, and its last state."""
    cell, lengths = given[f"cell{suffix}"], given.get("sequence_length")
    layout = _layout(program, cell) or "pair"
    backwards = suffix == "_bw"
    settings = ["return_sequences", *["return_state"] * with_state]
    settings += ["go_backwards"] * backwards + ["zero_output_for_mask"] * bool(lengths)
    named = {"name": syntax.parse(f'"{suffix[1:]}"')} if suffix else {}
    layer = syntax.call(
        "keras.layers.RNN", [cell], dict.fromkeys(settings, cst.Name("True")) | named
    )
    if not program.is_deferred(cell):  # otherwise only the cells inside it outlive a function
        layer = hold(
            program,
            outside_loops(program, statement, cell),
            f"rnn{suffix}",
            layer,
            node,
            cell=program.fact(cell),
            shape=program.fact(inputs).first.get("shape"),
        )
    extra = {}
    if (start := given.get(f"initial_state{suffix}")) and syntax.code(start) != "None":
        extra["initial_state"] = _as_keras(program, layout, start)
    if lengths:
        inputs = program.named(statement, "sequences", inputs)
        extra["mask"] = program.fill("tf.sequence_mask({n}, tf.shape({x})[1])", n=lengths, x=inputs)
    outputs, state = _tensor(program, syntax.call(layer, [inputs], extra)), cst.Name("None")
    if with_state:
        outputs, states = _results(program, statement, "{a}, *{b}", outputs)
        state = program.hoist(
            statement, "state", _tensor(program, _as_tf1(program, layout, states))
        )
        statement.after.append(state.with_changes())  # so that Keras's layout goes no further
    if backwards:
        outputs = _tensor(program, program.fill("tf.reverse({x}, [1])", x=outputs))
    return outputs, state


def _results(program: Program, statement: Statement, pattern: str, call: Node) -> tuple[Node, Node]:
    output, state = (program.fresh(name) for name in ("rnn_outputs", "keras_state"))
    program.coined |= {output: "rnn_outputs", state: "keras_state"}
    a, b = (_tensor(program, cst.Name(name)) for name in (output, state))
    statement.precede(
        program.statement(pattern + " = {call}", a=a, b=b, call=_tensor(program, call))
    )
    return _tensor(program, cst.Name(output)), _tensor(program, cst.Name(state))


def _uses_state(program: Program, statement: Statement, call: Node) -> bool:
    whole = getattr(statement.value, "func", None) is call.func
    if not whole or not isinstance(statement.target, syntax.SEQUENCES):
        return True
    states = {
        syntax.last_name(t) for e in statement.target.elements[1:] for t in syntax.targets(e.value)
    }
    return any(
        syntax.last_name(use) in states for s in program.statements() for use in reads(program, s)
    )
