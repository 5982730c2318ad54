"""Turns TF1's iterators and input queues into Python iterators."""

import libcst as cst

from ..tree import syntax
from ..tree.definitions import Definitions, reads
from ..tree.program import NEXT, RUN, Program, Statement
from ..tree.syntax import Node
from .operations import entry_for

UNOPENED = "__unopened__"  # in `iter(__unopened__)`: an iterator that a later statement opens
_PRODUCERS = ("tf.train.slice_input_producer", "tf.train.string_input_producer")


def translate_datasets(program: Program) -> None:
    for statement in program.statements():
        if syntax.called(statement.value) in ("tf.train.batch", "tf.train.shuffle_batch"):
            _batch(program, statement)
    definitions = Definitions(program)
    openers = {s: found for s in program.statements() if (found := _opening(definitions, s))}
    for statement, node in openers.items():
        statement.node = node
    for statement in program.statements():
        if statement.target and _iterator_of(statement.value):
            statement.dissolve([])
    program.edit_all(lambda statement, node: _translate(program, statement, node))


def _iterator(program: Program, dataset: Node) -> Node:
    return program.mark(syntax.call("iter", [dataset]), "placeholder", iterator=True)


def _translate(program: Program, statement: Statement, node: Node) -> Node:
    verb = syntax.method(node)
    if verb == "make_one_shot_iterator":
        return _iterator(program, _dataset_of(node))
    if verb == "make_initializable_iterator" or syntax.called(node).endswith(
        "Iterator.from_structure"
    ):
        return _iterator(program, cst.Name(UNOPENED))
    if verb == "get_next":
        return syntax.call(NEXT, [program.named(statement, "iterator", node.func.value)])
    return None


def _dataset_of(maker: Node) -> Node:
    return maker.args[0].value if entry_for(maker, "iterator") else maker.func.value


def _iterator_of(initializer: Node) -> Node:
    if syntax.method(initializer) == "make_initializer":
        return initializer.func.value
    is_attribute = (
        isinstance(initializer, cst.Attribute) and initializer.attr.value == "initializer"
    )
    return (
        initializer.value if is_attribute and "iter" in syntax.code(initializer).lower() else None
    )


def _opening(definitions: Definitions, statement: Statement) -> Node:
    """`iterator = iter(dataset)`, in place of a run of the iterator's initializer."""
    program = definitions.program
    if syntax.called(statement.value) != RUN:
        return None
    fetch, *feed = (arg.value for arg in statement.value.args)
    if syntax.dotted(fetch) and not syntax.dotted(fetch).endswith(".initializer"):
        fetch = getattr(definitions.reaching(statement, fetch), "value", None)
    iterator = (
        fetch.func.value
        if syntax.method(fetch) == "make_initializer"
        else getattr(fetch, "value", None)
    )
    if not isinstance(iterator, cst.CSTNode) or program.kinds(iterator) != {"iterator"}:
        return None
    made = definitions.reaching(statement, iterator)
    assert made
    dataset = fetch.args[0].value if isinstance(fetch, cst.Call) else _dataset_of(made.value)
    if feed:
        dataset = program.named(made, "dataset", dataset)
        dataset = program.like(
            syntax.call(RUN, [program.mark(dataset.with_changes(), "tensor", raw=True), *feed]),
            statement.value,
        )
    if made.scope is program.root and statement.scope is not program.root:
        statement.scope.body.insert(
            0, program.statement("global {name}", name=syntax.code(iterator))
        )
    return program.assign(syntax.code(iterator), _iterator(program, dataset)).node


def _batch(program: Program, statement: Statement) -> None:
    """The statements between a queue and its batches become a function that a dataset maps."""
    call, definitions = statement.value, Definitions(program)
    entry = entry_for(call, "queue")
    assert entry
    given = syntax.arguments(call, entry.parameters)
    chain, waiting = set(), [statement]
    while waiting:
        user = waiting.pop()
        for use in reads(program, user):
            source = definitions.reaching(user, use)
            if (
                source
                and source.target
                and _is_in_pipeline(program, source)
                and source not in chain
            ):
                chain.add(source)
                waiting.append(source)
    steps = sorted(chain, key=definitions.order.__getitem__)
    producer = next((each for each in steps if syntax.called(each.value) in _PRODUCERS), None)
    if not producer or any(each.parent is not statement.parent for each in steps):
        return
    dataset = _source(program, producer, steps)
    reading = next((each for each in steps if syntax.method(each.value) == "read"), None)
    takes = syntax.code(syntax.items(reading.target)[-1]) if reading else "*example"
    reader = program.statement(f"def {program.fresh('read')}({takes}):")
    for each in steps:
        each.replace([])
        if syntax.called(each.value) == _PRODUCERS[0]:
            each.node = program.assign(each.target, cst.Name("example")).node
        reader.body += [] if each is reading or entry_for(each.value, "queue") else [each]
    if len(reader.body) > 1 or syntax.code(
        syntax.joined(syntax.items(given["tensors"]))
    ) != syntax.code(producer.target):
        result = syntax.joined(syntax.items(given["tensors"]))
        reader.body.append(program.statement("return {result}", result=result))
        statement.precede(reader)
        dataset = program.fill(f"{{dataset}}.map({reader.node.name.value})", dataset=dataset)
    if "min_after_dequeue" in given:
        dataset = program.fill("{dataset}.shuffle({size})", dataset=dataset, size=given["capacity"])
    whole = syntax.code(given.get("allow_smaller_final_batch", cst.Name("False"))) == "False"
    dataset = program.fill(
        f"{{dataset}}.batch({{batch_size}}, drop_remainder={whole})", dataset=dataset, **given
    )
    name = _in_stages(program, statement, dataset, program.fresh("dataset"))
    batches = program.hoist(statement, "batches", _iterator(program, name))
    statement.node = program.assign(
        statement.target, program.like(syntax.call(NEXT, [batches]), call)
    ).node


def _in_stages(program: Program, statement: Statement, dataset: Node, name: str) -> Node:
    """Writes a chain of transformations one to a line."""
    if isinstance(dataset.func.value, cst.Call):
        earlier = _in_stages(program, statement, dataset.func.value, name)
        dataset = dataset.with_changes(func=dataset.func.with_changes(value=earlier))
    statement.precede(program.assign(name, program.mark(dataset, "plain")))
    return cst.Name(name)


def _is_in_pipeline(program: Program, statement: Statement) -> bool:
    return bool(entry_for(statement.value, "queue")) or program.is_deferred(statement.value)


def _source(program: Program, producer: Statement, steps: list[Statement]) -> Node:
    entry = entry_for(producer.value, "queue")
    assert entry
    given = syntax.arguments(producer.value, entry.parameters)
    rows = given.get("string_tensor") or program.fill("tuple({tensor_list})", **given)
    if isinstance(given.get("tensor_list"), cst.List):
        rows = cst.Tuple(given["tensor_list"].elements)
    dataset = program.fill("tf.data.Dataset.from_tensor_slices({rows})", rows=rows)
    if syntax.code(given.get("shuffle", cst.Name("True"))) != "False":
        first = syntax.items(rows)[0] if "tensor_list" in given else rows
        dataset = program.fill("{dataset}.shuffle(len({first}))", dataset=dataset, first=first)
    dataset = syntax.call(
        program.fill("{dataset}.repeat", dataset=dataset),
        [given[k] for k in ["num_epochs"] if k in given],
    )
    for each in steps:
        if (reader := entry_for(each.value, "queue")) and reader.native != "tf.data.Dataset":
            settings = syntax.arguments(each.value, reader.parameters)
            size = ", {record_bytes}" * ("record_bytes" in settings)
            skip = ".skip({skip_header_lines})" * ("skip_header_lines" in settings)
            template = f"{{dataset}}.flat_map(lambda path: {reader.native}(path{size}){skip})"
            dataset = program.fill(template, dataset=dataset, **settings)
    return dataset
