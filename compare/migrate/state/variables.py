"""Finds a Python expression for variables that TF1 found by name or in a collection.

Earlier passes leave markers with the variables' numbers. They are resolved here, once every
variable has its final place.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import libcst as cst

from ..tree import syntax
from ..tree.definitions import Definitions, is_reference
from ..tree.facts import Sample, leaves
from ..tree.program import TAPE, Program, Statement, has_run
from ..tree.syntax import Node

_LIST, _TRAINED, _ONE, _HOLDER = "__listing__", "__trained__", "__variable__", "__holder__"
_LONGEST_LISTING = 70  # characters: beyond one line, the tape's own record reads better
_KERAS_NAMES = {"weights": "kernel", "biases": "bias"}


def listing(program: Program, ids: list[int], tape: bool = False) -> Node:
    """A list of variables. With `tape`, they are exactly those that the loss reads."""
    items = [program.run.variables.get(each, {"kind": "variable"}) for each in ids]
    return program.mark(_marker(_TRAINED if tape else _LIST, ids), "nest", items=items)


def variable(program: Program, number: int) -> Node:
    return program.mark(_marker(_ONE, [number]), "variable")


def holder_of(program: Program, ids: list[int]) -> Node:
    """The layer or module that has exactly these variables."""
    return program.mark(_marker(_HOLDER, ids), "plain")


def _marker(name: str, ids: list[int]) -> Node:
    return syntax.call(name, [cst.Integer(str(each)) for each in ids])


@dataclass
class Place:
    """An expression whose value is a variable, or an object that holds some."""

    source: str
    ids: list[int]
    sample: Sample
    statement: Statement
    parts: list["Place"] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return str(self.sample["kind"])

    @property
    def is_lazy(self) -> bool:
        """Whether some of the variables appear only at the first call."""
        own = self.kind in ("layer", "cell") or self.sample.get("lazy")
        return bool(own) or any(part.is_lazy for part in self.parts)

    def everything(self) -> Iterator["Place"]:
        yield self
        for part in self.parts:
            yield from part.everything()


class Places:
    def __init__(self, program: Program) -> None:
        self.program, self.definitions = program, Definitions(program)
        self._built: set[Statement] = set()

    def visible(self, statement: Statement) -> list[Place]:
        found = []
        for scope in (each for each in statement.ancestors() if each.is_scope):
            prefix = "self." if isinstance(scope.node, cst.ClassDef) else ""
            found += self._in(scope, prefix, None, statement)
        return found

    def find(self, statement: Statement, number: int) -> Place | None:
        every = (part for place in self.visible(statement) for part in place.everything())
        return next(
            (each for each in every if each.kind == "variable" and number in each.ids), None
        )

    def cover(self, places: list[Place], ids: list[int]) -> list[Place] | None:
        """The fewest places that hold just these variables, in their order."""
        every = [part for place in places for part in place.everything()]
        chosen: list[Place] = []
        for number in ids:
            if any(number in self.trainable(each) for each in chosen):
                continue
            fits = (
                p
                for p in every
                if number in self.trainable(p) and set(self.trainable(p)) <= set(ids)
            )
            if not (found := next(fits, None)):
                return None
            chosen.append(found)
        return chosen

    def trainable(self, place: Place) -> list[int]:
        known = self.program.run.variables
        return [n for n in place.ids if place.kind == "variable" or known[n]["trainable"]]

    def as_list(self, places: list[Place]) -> str:
        for place in places:
            self._give_listing(place)
        if len(places) == 1 and places[0].kind != "variable":
            return f"{places[0].source}.trainable_variables"
        parts = [
            p.source if p.kind == "variable" else f"*{p.source}.trainable_variables" for p in places
        ]
        return f"[{', '.join(parts)}]"

    def build(self, places: list[Place], ids: list[int]) -> None:
        """Has lazy layers make these variables at once, as TF1 did."""
        for place in places:
            if (
                not place.is_lazy
                or set(ids).isdisjoint(place.ids)
                or place.statement in self._built
            ):
                continue
            own = place.statement.target
            if place.kind == "instance":
                self.build(place.parts, ids)
            elif place.sample.get("shape") or "inputs" in place.sample:
                if place.kind == "module":
                    call = cst.Call(own, place.sample["inputs"])
                    new = self.program.statement(
                        "tf.function(lambda: {call}).get_concrete_function()", call=call
                    )
                    new.trailing = cst.TrailingWhitespace(
                        cst.SimpleWhitespace("  "), cst.Comment("# builds it")
                    )
                else:
                    new = self.program.statement(
                        f"{{own}}.build({tuple(place.sample['shape'])})", own=own
                    )
                place.statement.follow(new)
                self._built.add(place.statement)

    def _in(
        self, scope: Statement, prefix: str, allowed: list[int] | None, at: Statement | None
    ) -> list[Place]:
        """The places that a function, the module or, with a prefix, an instance has."""
        found: list[Place] = []
        inside = [
            s
            for s in scope.walk(scopes=bool(prefix))
            if s.target and not (s.deferred or has_run(s))
        ]
        for statement in sorted(
            inside, key=lambda s: not any(map(self.program.made, syntax.calls(s.node)))
        ):
            target = statement.target
            loops = [
                b for b in statement.blocks() if b.is_loop and not (at and b in at.ancestors())
            ]
            if len(loops) == 1 and (kept := loops[0].kept.get(syntax.code(target))):
                each_time = self._held(statement, statement.value, "", allowed)
                for index, place in enumerate(each_time):
                    for part in place.everything():
                        part.source = f"{prefix}{kept}[{index}]{part.source}"
                found += each_time
            elif not loops and not self._is_hidden(statement, at):
                for each in syntax.targets(target):
                    name = syntax.code(each)
                    if name.startswith("self.") == bool(prefix):
                        value = statement.value if each is target else each
                        found += self._held(
                            statement, value, prefix + name.removeprefix("self."), allowed
                        )
        return found

    def _is_hidden(self, statement: Statement, at: Statement | None) -> bool:
        """Whether, seen from `at`, the name means something else."""
        if not at or not is_reference(self.program, statement.target):
            return False
        key, order = self.definitions.key(statement, statement.target), self.definitions.order
        if at not in order or statement not in order or at.scope is not statement.scope:
            return self.definitions.key(at, statement.target) != key
        later = [s for s in self.definitions.every(key) if order[statement] < order[s] < order[at]]
        return any(s.target and syntax.dotted(s.target) and not s.deferred for s in later)

    def _held(
        self, statement: Statement, value: Node, source: str, allowed: list[int] | None
    ) -> list[Place]:
        program, found = self.program, []
        if syntax.called(value).startswith("__"):
            return []
        fact, made = program.fact(value), program.made(value)
        first = fact.first
        if first["kind"] in ("layer", "module", "instance"):
            cells = (
                [each["variables"] for each in first["cell"].samples] if "cell" in first else None
            )
            everything = [list(program.run.variables)] if first["kind"] == "instance" else []
            for ids in cells or made or everything:
                ids = [each for each in ids if allowed is None or each in allowed]
                found.append(Place(source, ids, first, statement))
                found[-1].parts = self._parts(found[-1])
                if first["kind"] == "instance":
                    found[-1].ids = sorted({each for part in found[-1].parts for each in part.ids})
            return [place for place in found if place.ids]
        samples = [each for each in fact.samples if each.get("type") != "dict_values"]
        for path, leaf in (each for sample in samples for each in leaves(sample)):
            ids = (
                [leaf["id"]]
                if leaf["kind"] == "variable" and "id" in leaf
                else leaf.get("variables")
            )
            mine = not made or any(ids and ids[0] in group for group in made)
            if ids and mine and (allowed is None or ids[0] in allowed):
                found.append(Place(source + path, ids, leaf, statement))
        return found

    def _parts(self, place: Place) -> list[Place]:
        if owner := self.definitions.classes.get(place.sample.get("class", "")):
            inner = place.statement in owner.walk()
            return [] if inner else self._in(owner, f"{place.source}.", place.ids, None)
        if place.kind != "layer" or "cell" in place.sample:
            return []
        samples = [self.program.run.variables[each] for each in place.ids]
        names = [sample["name"].rpartition("/")[2] for sample in samples]
        return [
            Place(
                f"{place.source}.{_KERAS_NAMES.get(name, name)}",
                [sample["id"]],
                sample,
                place.statement,
            )
            for name, sample in zip(names, samples)
        ]

    def _give_listing(self, place: Place) -> None:
        """Adds `trainable_variables`: a tf.Module sees no Keras layer, and sorts by name."""
        owner = self.definitions.classes.get(place.sample.get("class", ""))
        if not owner or any(each.name == "trainable_variables" for each in owner.body):
            return
        parts = self.cover(self._in(owner, "self.", place.ids, None), self.trainable(place))
        if parts is None:
            return self.program.refuse(
                owner, f"Give {owner.name} a list of its trainable_variables."
            )
        getter = self.program.statement("def trainable_variables(self):")
        getter.node = getter.node.with_changes(decorators=[cst.Decorator(cst.Name("property"))])
        getter.above, getter.parent = [cst.EmptyLine(indent=False)], owner
        getter.body = [self.program.statement("return {parts}", parts=self.as_list(parts))]
        owner.body.append(getter)


def resolve_variables(program: Program) -> None:
    places = Places(program)
    for statement in program.statements():
        if any(
            syntax.called(node) in (_LIST, _TRAINED, _ONE, _HOLDER)
            for node in syntax.calls(statement.node)
        ):
            if _is_unused(places.definitions, statement):
                statement.dissolve([])
            else:
                program.edit(statement, lambda node, at=statement: _resolve(places, at, node))  # type: ignore[misc]


def _is_unused(definitions: Definitions, statement: Statement) -> bool:
    plain = syntax.called(statement.value) == _LIST and is_reference(
        definitions.program, statement.target
    )
    return plain and not definitions.users(statement, statement.target)


def _resolve(places: Places, statement: Statement, node: Node) -> Node:
    form, program = syntax.called(node), places.program
    if form not in (_LIST, _TRAINED, _ONE, _HOLDER):
        return None
    ids, visible = [int(arg.value.value) for arg in node.args], places.visible(statement)
    every = [part for place in visible for part in place.everything()]
    if form == _HOLDER:
        source = next(
            (p.source for p in every if p.kind != "variable" and {*p.ids} == {*ids}), None
        )
    elif form == _ONE:
        place = next((p for p in every if p.kind == "variable" and p.ids == ids), None)
        source = place.source if place else None
        if not place or place.statement.scope is not statement.scope:
            source = _second_name(places.definitions, statement, ids, bool(place)) or source
    else:
        found = places.cover(visible, ids)
        length = sum(len(p.source) + 2 + 21 * (p.kind != "variable") for p in found or [])
        by_turn = any("_list" in p.source for p in found or [])  # which would fix the depth
        if form == _TRAINED and (not found or by_turn or length > _LONGEST_LISTING):
            return syntax.parse(f"{TAPE}.watched_variables()")
        source = None if found is None else places.as_list(found)
    if source is None:
        program.refuse(
            statement,
            "This finds variables by name, and they are out of reach from here. Pass them in.",
        )
        return cst.Name("None")
    lazy = any(place.is_lazy and not set(ids).isdisjoint(place.ids) for place in visible)
    if lazy and form != _HOLDER and not _waits_for_forward_pass(places.definitions, statement):
        places.build(visible, ids)
    return syntax.parse(source)


def _second_name(
    definitions: Definitions, at: Statement, ids: list[int], visible: bool
) -> str | None:
    """Keeps a variable in reach of a function, when its own name comes to mean something else."""
    program = definitions.program
    for maker in program.statements():
        plain = isinstance(maker.target, cst.Name) and maker.scope in at.ancestors()
        if not plain or program.made(maker.value) != [ids]:
            continue
        if not visible or len(definitions.every(definitions.key(maker, maker.target))) > 1:
            name = program.fresh(program.run.variables[ids[0]]["name"])
            maker.follow(program.assign(name, maker.target.with_changes()))
            return name
    return None


def _waits_for_forward_pass(definitions: Definitions, statement: Statement) -> bool:
    """Moves a list that only gradients need into their function, where the layers are built."""
    program = definitions.program
    users = [statement]
    if not statement.deferred:
        if not is_reference(program, statement.target):
            return False
        users = [user for user, _ in definitions.users(statement, statement.target)]
    if not all(
        user.deferred and "assign" not in map(syntax.method, user.nodes()) for user in users
    ):
        return False
    if not statement.deferred:
        statement.deferred = True
        program.facts[statement.target] = program.fact(
            program.mark(cst.Name("_"), "tensor", lists=True)
        )
    return True
