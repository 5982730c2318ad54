"""Prepares the scopes that hold a graph, so that its statements can move into functions."""

import libcst as cst

from ..tree import syntax
from ..tree.definitions import Definitions, assigned, binds, is_reference, reads
from ..tree.program import Program, Statement, has_run
from . import staging
from .modules import is_helper
from .variables import Places


def stage(program: Program) -> None:
    definitions = Definitions(program)
    hosts = [program.root, *(f for f in program.functions() if not is_helper(definitions, f))]
    for host in hosts:
        staging.mark(program, host)
    for host in hosts:
        _defer_closures(program, host)
        staging.settle(program, host)
    _name_outputs(program)
    definitions = Definitions(program)
    for statement in (each for host in hosts for each in host.walk(scopes=False)):
        goes = any(staging.only_computes(program, b) for b in [statement, *statement.blocks()])
        if not (statement.deferred or goes) and program.kinds(statement.value) != {"instance"}:
            staging.freeze(definitions, statement)
    for host in hosts:
        staging.split_blocks(program, host)
        staging.open_groups(host)
        _separate_versions(program, host)
        if host.owner and not has_run(host):
            _promote(program, host)
    for statement in program.statements():
        if syntax.code(statement.node) == "assert True":  # it was about shapes, and held
            statement.dissolve([])
        elif statement.target and program.kinds(statement.value) == {"instance"}:
            _share_variables(program, statement)


def _share_variables(program: Program, statement: Statement) -> None:
    """An instance that was built under `reuse` takes the first one's variables and layers."""
    fact = program.fact(statement.value)
    reused = {each for ids in program.run.variables_of(fact, "reused") for each in ids}
    reused -= {each for ids in program.made(statement.value) for each in ids}
    for first in Places(program).visible(statement) if reused else []:
        if first.sample.get("class") == fact.first["class"] and program.made(first.statement.value):
            parts = (p.source for p in first.parts if not reused.isdisjoint(p.ids))
            names = dict.fromkeys(each.removeprefix(first.source).split("[")[0] for each in parts)
            own = syntax.code(statement.target)
            return statement.follow(
                *(program.statement(f"{own}{name} = {first.source}{name}") for name in names)
            )


def _defer_closures(program: Program, host: Statement) -> None:
    """A callback that reads tensors from around it, as those of tf.cond do, goes with them."""
    definitions = Definitions(program)
    for function in host.walk(scopes=False):
        if not function.is_function or has_run(function) or not is_helper(definitions, function):
            continue
        uses = [(each, use) for each in function.walk() for use in reads(program, each)]
        outer = [use for each, use in uses if definitions.key(each, use)[0] is host]
        feeds = any("feed" in program.kinds(node) for node in function.nodes())
        if any(map(program.is_deferred, outer)) and not feeds:
            for each in [function, *function.walk()]:
                each.deferred = True


def _name_outputs(program: Program) -> None:
    """After `layer, size = flatten(x)`, statements that stay need `size` on a line of its own."""
    definitions = Definitions(program)
    for statement in program.statements():
        if not statement.deferred or not isinstance(statement.target, syntax.SEQUENCES):
            continue
        for target in binds(program, statement):
            users = [(s, use) for s, use in definitions.users(statement, target) if not s.deferred]
            if users and not program.is_deferred(users[0][1]):
                new = program.assign(syntax.code(target), users[0][1])
                statement.follow(new)
                staging.freeze(Definitions(program), new)
                program.edit(statement, {target: cst.Name("_")}.get)


def _separate_versions(program: Program, host: Statement) -> None:
    """Renames a variable whose name is given to something else while the graph still needs it."""
    definitions = Definitions(program)
    statements = host.walk(scopes=False)
    for statement in statements:
        target = statement.target
        if statement.deferred or not is_reference(program, target) or has_run(statement):
            continue
        if staging.is_spec(program, statement) or any(not has_run(b) for b in statement.blocks()):
            continue
        users = [user for user, _ in definitions.users(statement, target) if user.deferred]
        later = [
            s for s in definitions.every(definitions.key(statement, target)) if s in statements
        ]
        later = [s for s in later if definitions.order[s] > definitions.order[statement]]
        rebinds = [s for s in later if syntax.dotted(target) in map(syntax.dotted, assigned(s))]
        if not users or not rebinds:
            continue
        between = statements[statements.index(statement) : statements.index(rebinds[0])]
        if any(has_run(each) and not each.is_scope for each in between) and not rebinds[0].deferred:
            continue
        unit = [rebinds[0], *(block for block in rebinds[0].blocks() if block.deferred)][-1]
        if unit is not rebinds[0] and any(unit in user.ancestors() for user in users):
            start = program.assign(syntax.code(target), program.like(target.with_changes(), target))
            start.deferred = True
            unit.precede(start)
        Definitions(program).rename(
            statement, target, program.fresh(syntax.last_name(target), numbered=True)
        )
        return _separate_versions(program, host)


def _promote(program: Program, builder: Statement) -> None:
    """Keeps on `self` the locals that the class's new methods will need."""
    definitions, inside = Definitions(program), builder.walk(scopes=False)
    needed = {}
    for statement in inside:
        for use in reads(program, statement) if statement.deferred else assigned(statement):
            if not isinstance(use, cst.Name) or definitions.key(statement, use)[0] is not builder:
                continue
            source = definitions.reaching(statement, use) if statement.deferred else statement
            wanted = statement.deferred or (
                source and not source.body and staging.is_creation(program, source)
            )
            looped = (
                source
                and any(block.is_loop for block in source.blocks())
                and not statement.deferred
            )
            if wanted and source and not (source.deferred or looped or program.is_deferred(use)):
                needed[use.value] = source
    needed.pop("self", None)
    assert builder.owner
    taken = {
        syntax.last_name(n) for n in builder.owner.nodes() if syntax.dotted(n).startswith("self.")
    }
    taken |= {each.name for each in builder.owner.body}
    for name in needed:
        same = any(syntax.code(each.node) == f"self.{name} = {name}" for each in builder.body)
        attribute = f"self.{name if same or name not in taken else program.fresh(name)}"
        parameter = name in syntax.parameter_names(builder.node)
        for each in inside:
            if each.deferred or not parameter:
                uses = [
                    n for n in [*reads(program, each), *assigned(each)] if syntax.dotted(n) == name
                ]
                program.edit(each, {use: syntax.parse(attribute) for use in uses}.get)
        if parameter and not same:
            first = next(each for each in builder.body if each.deferred)
            first.precede(program.statement(f"{attribute} = {name}"))
    for each in inside:
        if isinstance(each.node, cst.Assign) and syntax.code(each.target) == syntax.code(
            each.value
        ):
            each.dissolve([] if syntax.dotted(each.target).startswith("self.") else [each])
