"""Turns Saver into tf.train.Checkpoint, and a second initialization into assignments."""

import re

import libcst as cst

from ..normalize.sessions import RESET
from ..state.variables import Place, Places
from ..tree import syntax
from ..tree.program import Program, Statement, comment
from ..tree.syntax import Node


def translate_saving(program: Program) -> None:
    text = "\n".join(syntax.code(each.node) for each in program.statements())
    saving = _Saving(program, text)
    program.edit_all(saving.use)
    program.edit_all(saving.make)
    for statement in program.statements():
        if syntax.called(statement.value) == RESET:
            _reset(saving.places, statement)


class _Saving:
    def __init__(self, program: Program, text: str) -> None:
        self.program, self.places = program, Places(program)
        self.indexed = bool(re.search("latest_checkpoint|get_checkpoint_state", text))
        self.several = text.count("tf.train.Saver(") > 1
        self.subsets = {  # by saver: the variables that it was given
            sample.get("id"): self._given(call)
            for statement in program.statements()
            for call in syntax.calls(statement.node)
            if syntax.called(call) == "tf.train.Saver"
            for sample in program.fact(call).samples
        }

    def _given(self, call: Node) -> Node:
        given = syntax.arguments(call, "var_list").get("var_list")
        return None if given is None or syntax.code(given) == "None" else self.program.fact(given)

    def _ids(self, saver: Node) -> list[int]:
        sample = self.program.fact(saver).first
        if given := self.subsets.get(sample.get("id")):
            return list(given.ids)
        made = self.program.run.made
        earlier = list(self.program.run.variables.values())[: sample.get("variables_before")]
        return [v["id"] for v in earlier if v["id"] in made and v["graph"] == earlier[-1]["graph"]]

    def use(self, statement: Statement, node: Node) -> Node:
        program, verb = self.program, syntax.method(node)
        if verb not in ("save", "restore") or program.kinds(node.func.value) != {"saver"}:
            return None
        saver, given = node.func.value, syntax.arguments(node, "save_path global_step")
        path = given["save_path"]
        if (
            verb == "restore"
            and program.run.first(program.fact(node), "restore").get("own") is False
        ):
            return self._from_tf1(statement, saver, path)
        if verb == "restore":
            return program.fill("{saver}.restore({path}).expect_partial()", saver=saver, path=path)
        if step := given.get("global_step"):
            path = program.fill('"%s-%d" % ({path}, {step})', path=path, step=step)
        # `save` numbers and lists its files for latest_checkpoint. `write` keeps the path.
        return program.fill(
            f"{{saver}}.{'save' if self.indexed else 'write'}({{path}})", saver=saver, path=path
        )

    def _from_tf1(self, statement: Statement, saver: Node, path: Node) -> Node:
        """Reads a checkpoint that the run did not write, which is therefore in TF1's format."""
        program, ids = self.program, self._ids(saver)
        given = self.subsets.get(program.fact(saver).first.get("id"))
        labels = given.first.get("keys") if given else None
        labels = labels or [f'"{program.run.variables[each]["name"]}"' for each in ids]
        found = [self.places.find(statement, each) for each in ids]
        visible = self.places.visible(statement)
        lost = {each: label for each, label, place in zip(ids, labels, found) if not place}
        for rnn in (part for top in visible for part in top.everything() if "cell" in part.sample):
            if set(rnn.ids) <= set(lost):
                program.helpers.add("restore_rnn_from_tf1")
                own = ", ".join(map(lost.pop, rnn.ids))
                call = f"restore_rnn_from_tf1({{path}}, [{own}], {rnn.source})"
                statement.precede(program.statement(call, path=path))
        if lost:
            advice = "Keras lays these weights out differently. Load them with `tfparity weights`."
            program.refuse(statement, advice)
        self.places.build(visible, ids)
        program.helpers.add("restore_from_tf1")
        pairs = ", ".join(
            f"{label}: {place.source}" for label, place in zip(labels, found) if place
        )
        return syntax.call("restore_from_tf1", [path, syntax.parse(f"{{{pairs}}}")])

    def make(self, statement: Statement, node: Node) -> Node:
        if syntax.called(node) != "tf.train.Saver":
            return None
        ids, visible = self._ids(node), self.places.visible(statement)
        held = [place for top in visible for place in _trackable(top) if set(place.ids) <= set(ids)]
        places: list[Place] = []
        for place in held:
            if not set(place.ids) <= {each for other in places for each in other.ids}:
                places.append(place)
        if not set(ids) <= {each for place in places for each in place.ids}:
            self.program.refuse(
                statement, "Some variables that this saves are out of reach. Pass them in."
            )
        sources = [place.source for place in places]
        everything = re.search(
            r"Saver\((var_list=)?tf\S*(global|all)_variables\(\)", self.program.original
        )
        if everything or not self._given(node):
            sources += _optimizers(self.program, statement)
        if self.several:  # another Saver may know the same variables under other Python names
            return syntax.parse(f"tf.train.Checkpoint(state=[{', '.join(sources)}])")
        wholes = dict.fromkeys(source.partition("[")[0] for source in sources)
        named = {
            re.sub(r"\W+", "_", each.removeprefix("self.")): syntax.parse(each) for each in wholes
        }
        return syntax.call("tf.train.Checkpoint", [], named)


def _trackable(place: Place) -> list[Place]:
    """An instance of a plain class hides its variables from a checkpoint."""
    if place.kind != "instance":
        return [place]
    return [each for part in place.parts for each in _trackable(part)]


def _optimizers(program: Program, at: Statement, stateful: bool = False) -> list[str]:
    every = program.statements()
    earlier = every[: every.index(at)] + [
        s for s in every if s.scope.owner and s.scope is not at.scope
    ]
    found = (
        syntax.code(each.target)
        for each in earlier
        if each.target
        and isinstance(each.value, cst.Call)
        and program.kinds(each.value) == {"optimizer"}
        if each.scope in at.ancestors()
        or (each.scope.owner in list(at.ancestors()) and "self." in syntax.code(each.target))
        if program.fact(each.value).first.get("graph") == _graph(program, at)
        if not (stateful and re.search(r"SGD\((?!.*(momentum|schedule))", syntax.code(each.value)))
    )
    return list(dict.fromkeys(found))


def _graph(program: Program, statement: Statement) -> int | None:
    seen = (program.fact(node).first.get("graph") for node in syntax.descendants(statement.node))
    return next((each for each in seen if each is not None), None)


def _reset(places: Places, statement: Statement) -> None:
    """Gives variables a new start, where the script initialized them after it had trained."""
    program, ids = places.program, places.program.fact(statement.value).first["ids"]
    following = (
        statement.parent.body[statement.parent.body.index(statement) :] if statement.parent else []
    )
    if any(".restore(" in syntax.code(each.node) for each in following[:3]):
        return statement.dissolve([])
    lines: list[Statement] = []
    done: set[int] = set()
    for top in places.visible(statement):
        if set(top.ids).isdisjoint(ids) or done.issuperset(top.ids):
            continue
        done.update(top.ids)
        if (found := _restart(program, top)) is None:
            advice = "This draws a new start for a trained model. Build the model again instead."
            program.refuse(statement, advice)
        lines += found or []
    trained = any(program.run.variables[each]["trainable"] for each in ids)
    for optimizer in _optimizers(program, statement, stateful=True) if trained else []:
        program.helpers.add("reset_optimizer")
        lines.append(program.statement(f"reset_optimizer({optimizer})"))
    statement.above += [comment("Start again.")] * (
        trained and bool(lines) and not any(each.comment for each in statement.above)
    )
    statement.dissolve(lines)


def _restart(program: Program, place: Place) -> list[Statement] | None:
    source, made = place.source, place.statement
    if place.sample.get("metric"):
        return [program.statement(f"{source}.reset_state()")]
    if place.kind == "layer" and "cell" not in place.sample:
        program.helpers.add("reset_layer")
        return [program.statement(f"reset_layer({source})")]
    # An expression can be repeated only where its names still mean the same.
    repeatable = not (made.scope.owner or any(block.kept for block in made.blocks()))
    if place.kind == "variable":
        start = _start_of(program, place) if repeatable else None
        return start and [program.statement(f"{source}.assign({{start}})", start=start)]
    if place.kind == "module" and repeatable and not place.is_lazy:
        pairs = f"for old, new in zip({source}.variables, {{fresh}}.variables):"
        loop = program.statement(pairs, fresh=made.value)
        loop.body = [program.statement("old.assign(new)")]
        return [loop]
    parts = [_restart(program, part) for part in place.parts]
    return None if not parts or None in parts else [each for p in parts for each in p or []]


def _start_of(program: Program, place: Place) -> Node:
    """An expression that draws a variable's start again."""
    calls = syntax.calls(place.statement.value)
    maker: Node = next(
        (c for c in calls if program.fact(c).ids == place.ids and program.made(c)), None
    )
    return maker.args[0].value if syntax.called(maker) == "tf.Variable" else maker
