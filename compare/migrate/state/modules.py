"""Turns each helper that makes variables and uses them into a tf.Module."""

import re

import libcst as cst

from ..tree import syntax
from ..tree.definitions import Definitions, assigned, binds, reads
from ..tree.facts import Fact, Sample
from ..tree.program import Program, Statement, has_run
from ..tree.syntax import Node
from . import staging
from .variables import holder_of

_RESERVED = ("name", "name_scope", "variables", "trainable_variables", "submodules")  # tf.Module's


def _attribute(name: str) -> str:
    return f"self.{name}_" if name in _RESERVED else f"self.{name}"


def is_helper(definitions: Definitions, function: Statement) -> bool:
    """Whether a function's tensors leave it only as its result."""
    program, inside = definitions.program, function.walk(scopes=False)
    stored = (
        definitions.key(statement, target)[0] is not function
        for statement in inside
        for target in binds(program, statement)
        if program.is_deferred(target) or statement.deferred
    )
    return not (has_run(function) or function.name == "__init__" or any(stored))


def make_modules(program: Program) -> None:
    done: set[Statement] = set()

    def visit(function: Statement) -> None:
        if function in done:
            return
        done.add(function)
        definitions = Definitions(program)
        for statement in function.walk():
            for call in syntax.calls(statement.node):
                if statement in definitions.order and (
                    callee := definitions.callee(statement, call)
                ):
                    visit(callee)
        if is_helper(Definitions(program), function):
            _convert(program, function)

    for function in program.functions():
        visit(function)


def _convert(program: Program, function: Statement) -> None:
    staging.mark(program, function)
    inside = function.walk(scopes=False)
    stateful = any(_is_state(program, each) for each in inside)
    if stateful and any(each.deferred for each in inside) and not function.owner:
        _Module(program, function).write()
    for each in inside + function.walk():
        each.deferred = False


def _is_state(program: Program, statement: Statement) -> bool:
    calls = [node for node in syntax.calls(statement.node) if staging.creates(program, node)]
    return bool(calls) and not statement.is_scope


def _nested(statements: list[Statement]) -> list[Statement]:
    return [each for statement in statements for each in [statement, *statement.walk()]]


def _assigned(statements: list[Statement]) -> set[str]:
    targets = (target for each in _nested(statements) for target in assigned(each))
    return {target.value for target in targets if isinstance(target, cst.Name)}


def _mentioned(statements: list[Statement]) -> set[str]:
    return {syntax.dotted(node) for statement in statements for node in statement.nodes()}


class _Module:
    def __init__(self, program: Program, function: Statement) -> None:
        self.program, self.function = program, function
        self.parameters = syntax.parameters(function.node)
        words = re.split(r"_+", function.name)
        name = "".join(word[:1].upper() + word[1:] for word in words)
        self.name = name if name == function.name else program.fresh(name)

    def write(self) -> None:
        program, function = self.program, self.function
        callers = Definitions(program).callers(function)
        tensors = self._tensor_parameters(callers)
        doc = [each for each in function.body[:1] if each.is_docstring]
        function.body = function.body[len(doc) :]
        self._split_blocks()
        once, lazy = self._stages(tensors)
        every_call = [each for each in function.body if each not in once]

        # A parameter goes to `__init__`, unless it can differ between calls of one instance.
        shared = any(not program.made(call) and self._reused(call) for _, call in callers)
        varying = tensors | _assigned(every_call) | (_mentioned(every_call) if shared else set())
        used = [n for n in syntax.parameter_names(function.node) if n in _mentioned(function.body)]
        late = [name for name in used if name in varying]
        early = [name for name in used if name in _mentioned(once) or name not in late]
        self._call_sites(callers, early, late, bool(lazy))

        # What `__call__` needs from `__init__`, or from its own first call, is kept on `self`.
        in_loops = {name for each in _nested(once) for name in each.kept}
        made = _assigned([each for each in _nested(once + lazy) if not each.body])
        held = (made | set(early)) & _mentioned(every_call) - set(late) - in_loops
        unbuilt = _assigned(lazy) & held
        copied = held & _assigned(every_call) - unbuilt  # `__call__` goes on to assign these
        opening = ["super().__init__()", *(f"{_attribute(n)} = {n}" for n in early if n in held)]
        opening += [f"{_attribute(name)} = None" for name in sorted(unbuilt)]
        copies = [program.statement(f"{name} = {_attribute(name)}") for name in sorted(copied)]
        self._to_attributes(once, held - (set(early) - _assigned(once)))
        self._to_attributes(every_call, held - copied)

        for statement in once:
            statement.above = statement.remarks
        init = self._method("__init__", early, [*map(program.statement, opening), *once])
        call = self._method("__call__", late, copies + self._guarded(every_call, lazy))
        function.node = program.statement(f"class {self.name}(tf.Module):").node
        function.body = [*doc, init, call]

    def _tensor_parameters(self, callers: list[tuple[Statement, Node]]) -> set[str]:
        program, definitions = self.program, Definitions(self.program)
        given = [
            item for _, call in callers for item in definitions.given(self.function, call).items()
        ]
        passed = {
            name
            for name, value in given
            if program.is_deferred(value) or "constant" in program.kinds(value)
        }
        for statement in self.function.walk():
            passed |= {
                syntax.dotted(use)
                for use in reads(program, statement)
                if program.is_deferred(use)
                and definitions.reaching(statement, use) is self.function
            }
        return passed

    def _split_blocks(self) -> None:
        """Variables made in a loop cannot wait for a first call: their sizes are written out."""
        program = self.program
        for statement in self.function.walk(scopes=False):
            statement.deferred |= isinstance(statement.node, cst.Return)
        looped = [s for s in self.function.body if s.is_loop and staging.is_creation(program, s)]
        if looped:
            staging.settle(program, self.function)
            definitions = Definitions(program)
            for statement in self.function.walk(scopes=False):
                if not statement.deferred:
                    staging.freeze(definitions, statement)
        staging.split_blocks(program, self.function)
        staging.open_groups(self.function)

    def _stages(self, tensors: set[str]) -> tuple[list[Statement], list[Statement]]:
        """The statements for `__init__`, and those that make variables once shapes are known."""
        program, body = self.program, self.function.body

        def used(statement: Statement) -> set[str]:
            return {
                syntax.dotted(u)
                for each in [statement, *statement.walk()]
                for u in reads(program, each)
            }

        def bound(statement: Statement) -> set[str]:
            return {
                syntax.dotted(t)
                for each in [statement, *statement.walk()]
                for t in binds(program, each)
            }

        early, lazy, later = [], [], set(tensors)
        for statement in body:
            if statement.deferred or used(statement) & later:
                later |= (
                    bound(statement)
                    if not statement.is_loop or not statement.deferred
                    else self._tensors_of(statement)
                )
                lazy += [statement] * (
                    not statement.deferred and staging.is_creation(program, statement)
                )
            else:
                early.append(statement)
                later -= bound(statement)
        once: list[Statement] = []
        wanted: set[str] = set()
        for statement in reversed(early):
            if staging.is_creation(program, statement) or bound(statement) & wanted:
                once.insert(0, statement)
                wanted |= used(statement)
        return once, lazy

    def _tensors_of(self, loop: Statement) -> set[str]:
        return {
            syntax.dotted(target) for each in loop.walk() for target in binds(self.program, each)
        }

    def _to_attributes(self, statements: list[Statement], names: set[str]) -> None:
        def promote(node: Node) -> Node:
            is_held = isinstance(node, cst.Name) and node.value in names
            return syntax.parse(_attribute(node.value)) if is_held else None

        for statement in _nested(statements):
            self.program.edit(statement, promote)

    def _guarded(self, statements: list[Statement], lazy: list[Statement]) -> list[Statement]:
        body: list[Statement] = []
        previous = None
        for statement in statements:
            if statement in lazy and previous not in lazy:
                targets = (t for each in [statement, *statement.walk()] for t in assigned(each))
                first = next(t for t in targets if isinstance(t, cst.Attribute))
                body.append(self.program.statement("if {first} is None:", first=syntax.code(first)))
                body[-1].above, statement.above = statement.above, []
            (body[-1].body if statement in lazy else body).append(statement)
            previous = statement
        return body

    def _method(self, name: str, wanted: list[str], body: list[Statement]) -> Statement:
        given = [each for each in self.parameters if each.name.value in wanted]
        given.sort(key=lambda each: each.default is not None)
        clean = [
            each.with_changes(
                comma=cst.MaybeSentinel.DEFAULT, whitespace_after_param=cst.SimpleWhitespace("")
            )
            for each in given
        ]
        method = self.program.statement(f"def {name}(self):")
        params = cst.Parameters([cst.Param(cst.Name("self")), *clean])
        method.node = method.node.with_changes(params=params)
        method.above, method.body = [cst.EmptyLine(indent=False)], body
        return method

    def _reused(self, call: Node) -> list[list[int]]:
        return self.program.run.variables_of(self.program.fact(call), "reused")

    def _call_sites(
        self, callers: list[tuple[Statement, Node]], early: list[str], late: list[str], lazy: bool
    ) -> None:
        program, definitions = self.program, Definitions(self.program)
        makers = [call for _, call in callers if program.made(call) or not self._reused(call)]
        for statement, old in callers:
            fact = program.fact(old)
            call = next(each for each in syntax.calls(statement.node) if program.fact(each) is fact)
            given = definitions.given(self.function, call)
            inputs = self._arguments(call, given, late)
            if old in makers:
                new = cst.Call(cst.Name(self.name), self._arguments(call, given, early))
                sample = {"kind": "module", "class": self.name, "lazy": lazy}
                sample["inputs"] = [
                    arg.with_changes(value=self._stand_in(arg.value)) for arg in inputs
                ]
                program.facts[new] = Fact(fact.line, fact.path, [sample])
                name = (
                    self.function.name
                    if len(makers) == 1
                    else self._instance_name(statement, given)
                )
                use = self._hold(statement, name, new, only=len(makers) == 1 and name != self.name)
            else:
                use = holder_of(program, self._reused(old)[0])
            applied = program.like(cst.Call(use, inputs), call)
            if fact.kinds == {"variable"}:  # it runs for what it adds to a collection
                program.mark(applied, "tensor")
            program.edit(statement, {call: applied}.get)

    def _instance_name(self, statement: Statement, given: dict[str, Node]) -> str:
        """After the scope's name that the call gave, or else after its result."""
        kind = self.function.name.strip("_").rpartition("_")[2]
        labels = [
            v.raw_value
            for k, v in given.items()
            if re.search("name|scope", k) and isinstance(v, cst.SimpleString)
        ]
        labels += [syntax.last_name(each) for each in assigned(statement)[:1]]
        label = next(filter(None, labels), self.function.name)
        return f"{label}_module" if kind.lower() in label.lower() else f"{label}_{kind}"

    def _hold(self, statement: Statement, name: str, new: Node, only: bool) -> Node:
        if not only:
            return self.program.hoist(statement, name.lower() if name == self.name else name, new)
        statement.precede(self.program.assign(name, new))  # the function's name is free now
        return self.program.like(cst.Name(name), new)

    def _arguments(self, call: Node, given: dict[str, Node], wanted: list[str]) -> list[Node]:
        """Those of a call's arguments that one method takes, by position where they were."""
        optional = {each.name.value for each in self.parameters if each.default}
        order = sorted(wanted, key=optional.__contains__)
        positional = {key for key, arg in zip(given, call.args) if not arg.keyword}
        args, in_line = [], True
        for name in order:
            in_line = in_line and name in positional
            if name in given:
                args.append(syntax.argument(given[name], None if in_line else name))
        return args

    def _stand_in(self, value: Node) -> Node:
        """What to trace the module with, to build it."""
        sample = self.program.fact(value).first
        if sample.get("id") in self.program.flags:
            return cst.Name("False")
        if sample.get("collects"):
            return cst.List([])
        return syntax.parse(_zeros(sample)) if self.program.is_deferred(value) else value


def _zeros(sample: Sample) -> str:
    if "items" in sample:
        return f"[{', '.join(map(_zeros, sample['items']))}]"
    shape = [size or 1 for size in sample.get("shape") or []]
    dtype = sample.get("dtype", "float32")
    return f"tf.zeros({shape})" if dtype == "float32" else f"tf.zeros({shape}, tf.{dtype})"
