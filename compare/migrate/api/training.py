"""Turns optimizers, `minimize` and schedules into Keras's, with gradients from a tape."""

import dataclasses
import re

import libcst as cst

from .. import names
from ..names import Name
from ..state.variables import listing, variable
from ..tree import syntax
from ..tree.definitions import Definitions, is_reference
from ..tree.facts import Event
from ..tree.program import TAPE, Program, Statement, has_run
from ..tree.syntax import Node
from .operations import entry_for, import_port, native_call

_ABOUT_TRAINING = re.compile(r"train\w*|opt\w*|op|step|solver|update|minimize|\d+", re.IGNORECASE)


def translate_training(program: Program) -> None:
    _free_optimizer_names(program)
    training = _Training(program)
    program.edit_all(training.translate)


def _free_optimizer_names(program: Program) -> None:
    """In `optimizer = Adam().minimize(cost)`, the name is better given to the optimizer itself."""
    for statement in program.statements():
        target = statement.target
        if syntax.method(statement.value) == "minimize" and is_reference(program, target):
            name = syntax.last_name(target)
            step = re.sub(
                "optimi[sz]er?|optim(?![a-z])|optm|opt$", "train_step", name, flags=re.IGNORECASE
            )
            if step != name and isinstance(statement.value.func.value, cst.Call):
                Definitions(program).rename(statement, target, program.fresh(step))
    program.release()


class _Training:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.held: dict[tuple[Statement | None, str], str] = {}
        self.rates: dict[int, Node] = {}  # by optimizer: a rate that the graph computes or is fed

    def translate(self, statement: Statement, node: Node) -> Node:
        program = self.program
        if entry := entry_for(node, "optimizer"):
            return self._optimizer(statement, node, entry)
        if entry := entry_for(node, "schedule"):
            return self._schedule(statement, node, entry)
        if entry_for(node, "step"):
            return self._global_step(statement, node)
        if entry_for(node, "gradients"):
            return self._gradients(statement, node)
        verb = syntax.method(node)
        kinds = program.kinds(node.func.value) if verb else None
        if syntax.called(node) == "tf.train.ExponentialMovingAverage" and self._averages_tensors(
            node
        ):
            program.helpers.add("TensorAverages")
            return node.with_changes(func=cst.Name("TensorAverages"))
        if verb == "apply" and kinds == {"average"}:
            return self._average(statement, node)
        if kinds == {"optimizer"} and verb in ("minimize", "compute_gradients", "apply_gradients"):
            return getattr(self, f"_{verb}")(statement, node)
        return None

    def _uses(self, optimizer: Node) -> list[Event]:
        ids = {sample.get("id") for sample in self.program.fact(optimizer).samples}
        return [
            e for e in self.program.run.events if e["what"] == "apply" and e["optimizer"] in ids
        ]

    def _optimizer(self, statement: Statement, node: Node, entry: Name) -> Node:
        program, uses, extra = self.program, self._uses(node), {}
        rate = syntax.arguments(node, entry.parameters).get("learning_rate")
        varies = rate is not None and bool(
            program.is_deferred(rate) or program.kinds(rate) == {"variable"}
        )
        if varies and (schedule := self._own_schedule(statement, rate, uses)):
            extra["learning_rate"] = schedule
        elif varies:
            self.rates |= {sample.get("id", -1): rate for sample in program.fact(node).samples}
            extra["learning_rate"] = syntax.parse("0.0")
        if why := _why_not_keras(entry, uses, varies):
            name = import_port(program, entry, why)
            entry = dataclasses.replace(entry, native=name, renamed={"name": None}, defaults={})
        new = native_call(node, entry, **extra)
        return new if program.kinds(node) else program.mark(new, "optimizer")

    def _own_schedule(self, statement: Statement, rate: Node, uses: list[Event]) -> Node:
        """The schedule of a rate, if its step counts just this optimizer's updates."""
        program, definitions = self.program, Definitions(self.program)
        if is_reference(program, rate):
            rate = getattr(definitions.reaching(statement, rate), "value", None)
        if not isinstance(rate, cst.Call) or not program.fact(rate.func).first.get("schedule"):
            return None
        step = rate.args[0].value
        counted = [
            e
            for e in program.run.events
            if e["what"] == "apply" and [e.get("counter")] == program.fact(step).ids
        ]
        start = definitions.reaching(statement, step) if is_reference(program, step) else None
        from_zero = start and re.match(
            r"tf.Variable\((initial_value=)?0\b", syntax.code(start.node).partition("= ")[2]
        )
        changed = re.search(
            rf"assign\w*\({syntax.code(step)}|{syntax.code(step)}.(assign|load)|restore",
            program.original,
        )
        return (
            rate.func
            if from_zero and not changed and uses and counted == uses[:1] == uses
            else None
        )

    def _schedule(self, statement: Statement, node: Node, entry: Name) -> Node:
        key = "global_step" if "global_step" in entry.parameters else "x"
        step = syntax.arguments(node, entry.parameters)[key]
        schedule = self.program.mark(native_call(node, entry, (key,)), "plain")
        if not any(self.program.is_deferred(arg.value) for arg in schedule.args):
            self.program.mark(schedule, "plain", schedule=True)
            schedule = self.program.hoist(statement, "schedule", schedule)
        return syntax.call(schedule, [step])

    def _global_step(self, statement: Statement, node: Node) -> Node:
        program, ids = self.program, self.program.fact(node).ids
        if ids and not program.made(node):
            return variable(program, ids[0])
        new = syntax.parse('tf.Variable(0, dtype=tf.int64, trainable=False, name="global_step")')
        whole = statement.target and statement.value is node
        return new if whole else program.hoist(statement, "global_step", program.like(new, node))

    def _gradients(self, statement: Statement, node: Node) -> Node:
        """`tf.gradients` stays where a tape would be clumsy: it is valid in a tf.function."""
        program, given = self.program, syntax.arguments(node, "ys xs")
        in_helper = program.is_deferred(statement.scope.body[-1].value or cst.Name("None"))
        in_helper = in_helper and isinstance(statement.scope.body[-1].node, cst.Return)
        if program.kinds(given["xs"]) != {"variable"} or len(given) > 2 or in_helper:
            return None
        single = "items" not in program.fact(given["xs"]).first
        sources = syntax.listed([given["xs"]]) if single else given["xs"]
        return self._from_tape(statement, given["ys"], sources)

    def _from_tape(self, statement: Statement, loss: Node, sources: Node) -> Node:
        loss = self.program.named(statement, "loss", loss)
        return self.program.mark(syntax.call(f"{TAPE}.gradient", [loss, sources]), "tensor")

    def _pairs(
        self, statement: Statement, given: dict[str, Node], default: Node
    ) -> tuple[Node, Node]:
        """Gradients and their variables."""
        program = self.program
        loss = program.named(statement, "loss", given["loss"])
        sources = given.get("var_list")
        if sources is None or syntax.code(sources) == "None":
            sources = default
        elif program.fact(sources).first.get("kind") == "variable":
            sources = syntax.listed([sources])
        elif program.fact(sources).first.get("type", "list") not in ("list", "tuple"):
            sources = syntax.call("list", [sources])
        if not syntax.dotted(sources):
            sources = program.hoist(
                statement, "variables", program.mark(sources, "tensor", lists=True)
            )
        gradients = program.hoist(statement, "gradients", self._from_tape(statement, loss, sources))
        return gradients, sources

    def _minimize(self, statement: Statement, node: Node) -> Node:
        program, given = self.program, syntax.arguments(node, "loss global_step var_list")
        optimizer = self._held(statement, node)
        event = program.run.first(program.fact(node), "apply")
        exact = event.get("ids") == event.get("read")
        default = listing(program, event.get("ids", []), tape=exact)
        gradients, sources = self._pairs(statement, given, default)
        step = syntax.call(program.fill("{o}.apply", o=optimizer), [gradients, sources])
        return self._step(statement, node, step, given.get("global_step"))

    def _compute_gradients(self, statement: Statement, node: Node) -> Node:
        program = self.program
        ids = [each for each in program.fact(node).ids if each in program.run.variables]
        self._held(statement, node)
        given = syntax.arguments(node, "loss var_list")
        if is_reference(program, statement.target):
            _loop_over_variables(program, statement, ids)
        gradients, sources = self._pairs(statement, given, listing(program, ids))
        return program.fill(
            "list(zip({gradients}, {sources}))", gradients=gradients, sources=sources
        )

    def _apply_gradients(self, statement: Statement, node: Node) -> Node:
        given = syntax.arguments(node, "grads_and_vars global_step")
        optimizer = self._held(statement, node)
        step = self.program.fill("{o}.apply_gradients({p})", o=optimizer, p=given["grads_and_vars"])
        return self._step(statement, node, step, given.get("global_step"))

    def _held(self, statement: Statement, node: Node) -> Node:
        optimizer = node.func.value
        # The branches that choose how to make one operation share one name for its optimizer.
        choice = next(
            (b for b in reversed(statement.blocks()) if b.clauses and not has_run(b)), None
        )
        key = choice, syntax.dotted(statement.target)
        if choice and not syntax.dotted(optimizer) and (name := self.held.get(key)):
            statement.precede(self.program.assign(name, optimizer))
            return self.program.like(cst.Name(name), optimizer)
        optimizer = self.program.named(statement, self._name_for(statement), optimizer)
        self.held[key] = syntax.dotted(optimizer)
        first = self.program.run.first(self.program.fact(node), "apply")
        uses = [
            each for each in self._uses(optimizer) if each["optimizer"] == first.get("optimizer")
        ]
        if len({tuple(use["ids"]) for use in uses}) > 1 and uses[-1] is first:
            # A Keras optimizer accepts only the variables that it was built for.
            every = listing(self.program, sorted({each for use in uses for each in use["ids"]}))
            statement.precede(
                self.program.statement("{o}.build({every})", o=optimizer, every=every)
            )
        return optimizer

    def _name_for(self, statement: Statement) -> str:
        """Beside others, the optimizer of `D_solver` is `D_optimizer`."""
        words = syntax.last_name(statement.target).split("_")
        own = [each for each in words if each and not _ABOUT_TRAINING.fullmatch(each)]
        several = self.program.original.count("Optimizer") > 1
        return "_".join([*own * several, "optimizer"])

    def _step(self, statement: Statement, node: Node, step: Node, counter: Node) -> Node:
        """The update, with the change of rate before it and the count after it."""
        program, optimizer = self.program, step.func.value
        rate = self.rates.get(program.fact(optimizer).first.get("id", -1))
        effects = [step]
        if rate is not None:
            if program.fact(rate).first.get("shape", []) != []:  # Keras has to know its rank
                rate = program.fill("tf.reshape({rate}, [])", rate=rate)
            effects.insert(
                0, program.fill("{o}.learning_rate.assign({rate})", o=optimizer, rate=rate)
            )
        if counter is not None and syntax.code(counter) != "None":
            effects.append(program.fill("{counter}.assign_add(1)", counter=counter))
        for effect in effects[:-1]:
            statement.after.append(program.hoist(statement, "done", program.mark(effect, "op")))
        return effects[-1] if program.kinds(node) else program.mark(effects[-1], "op")

    def _averages_tensors(self, average: Node) -> bool:
        program = self.program
        calls = (call for each in program.statements() for call in syntax.calls(each.node))
        applied = (c for c in calls if syntax.method(c) == "apply" and c.args)
        own = [c for c in applied if program.fact(c.func.value).ids == program.fact(average).ids]
        return any(program.is_deferred(call.args[0].value) for call in own)

    def _average(self, statement: Statement, node: Node) -> Node:
        """The first call makes the averages, which have to exist before anything reads them."""
        if node.args and self.program.kinds(node.args[0].value) == {"variable"}:
            first = self.program.mark(node.with_changes(), "plain")
            self.program.facts[first].path = ()
            statement.precede(Statement(cst.Expr(first)))
        return None


def _loop_over_variables(program: Program, pairs: Statement, ids: list[int]) -> None:
    """`for _, v in pairs` needs no gradient, so it must not depend on their computation."""
    for statement, use in Definitions(program).users(pairs, pairs.target):
        for node in syntax.descendants(statement.node):
            loop = getattr(node, "for_in", None)
            if not loop or use not in [
                loop.iter,
                *(a.value for a in getattr(loop.iter, "args", [])),
            ]:
                continue
            pair = (
                syntax.items(loop.target)[-1]
                if syntax.called(loop.iter) == "enumerate"
                else loop.target
            )
            gradient, *rest = syntax.items(pair)
            mentions = [
                n for n in syntax.descendants(node) if syntax.dotted(n) == syntax.dotted(gradient)
            ]
            if len(rest) == 1 and len(mentions) == 1:
                program.edit(statement, {use: listing(program, ids), pair: rest[0]}.get)


def _why_not_keras(entry: Name, uses: list[Event], varies: bool) -> str | None:
    momentum = entry is names.NAMES["tf.train.MomentumOptimizer"]
    plain = entry is names.NAMES["tf.train.GradientDescentOptimizer"]
    if entry.native is None:
        return "Keras's takes different steps"
    if any(use["float64"] for use in uses):
        return "Keras rounds its rate to float32"
    if any(use["sparse"] for use in uses) and not plain:
        return "Keras's differs on sparse gradients"
    return "Keras's differs when the rate changes" if momentum and varies else None
