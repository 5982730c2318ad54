"""Separates what TF1 did once, while it built the graph, from what it did in every run."""

import dataclasses

import libcst as cst

from ..tree import syntax
from ..tree.definitions import Definitions, assigned, binds, is_reference, mutated, reads
from ..tree.facts import SPECS, spec
from ..tree.program import RUN, Program, Statement, comment, has_run
from ..tree.syntax import Node
from .variables import listing, variable

_OBJECTS = {"layer", "module", "cell", "optimizer", "average"}


def creates(program: Program, node: Node) -> bool:
    """Whether a call makes something that has to be made only once."""
    if (
        not isinstance(node, cst.Call)
        or syntax.called(node).startswith("__")
        or program.is_deferred(node)
    ):
        return False
    kinds, name = program.kinds(node), syntax.called(node)
    drawn = "random." in name and not name.startswith(("tf.", "keras."))  # a constant of the graph
    return bool(
        program.made(node) or (kinds and kinds <= _OBJECTS) or name == "tf.Variable" or drawn
    )


def is_creation(program: Program, statement: Statement) -> bool:
    return any(creates(program, node) for node in statement.nodes())


def is_spec(program: Program, statement: Statement) -> bool:
    """Whether a statement makes placeholders, or gives them another name."""
    if not isinstance(statement.node, cst.Assign | cst.Expr):
        return False
    made = (node for node in syntax.calls(statement.node) if program.kinds(node) == {"placeholder"})
    alias = statement.target and is_reference(program, statement.value)
    if alias and program.kinds(statement.value) == {"placeholder"}:
        name = syntax.code(statement.target)  # `h = x`, before `h = layer(h)`, is a computation
        others = (t for s in statement.scope.walk() if s is not statement for t in assigned(s))
        return not any(
            syntax.code(each) == name and "tensor" in program.kinds(each) for each in others
        )
    return any(syntax.called(node) in (*SPECS, "iter") for node in made)


def mark(program: Program, scope: Statement) -> None:
    """Sets `deferred` on the simple statements of one function, or of the module."""
    for statement in scope.walk(scopes=False):
        if _computes(program, statement):
            _hoist_creations(program, statement)
            statement.deferred = True


def _computes(program: Program, statement: Statement) -> bool:
    node, value = statement.node, statement.value
    if not isinstance(node, cst.Assign | cst.AugAssign | cst.Expr | cst.Return) or value is None:
        return False
    if has_run(statement) or is_spec(program, statement) or _fills_feed(program, statement):
        return False
    if isinstance(node, cst.AugAssign):
        return program.is_deferred(value) or "variable" in program.kinds(value)
    if isinstance(node, cst.Expr) and mutated(program, statement):
        return any(program.is_deferred(arg.value) for arg in value.args)
    return (
        program.is_deferred(value) or bool(mutated(program, statement)) and not assigned(statement)
    )


def _fills_feed(program: Program, statement: Statement) -> bool:
    target = statement.target
    keyed = isinstance(target, cst.Subscript) and program.is_deferred(target.slice[0])
    return keyed or "feed" in program.kinds(statement.value)


def _hoist_creations(program: Program, statement: Statement) -> None:
    def outermost(node: Node) -> list[Node]:
        if creates(program, node):
            return [node]
        return [found for child in syntax.children(node) for found in outermost(child)]

    for node in outermost(statement.node):
        label = syntax.arguments(node, "").get("name")
        kind = "weights" if program.made(node) else "drawn"
        if program.kinds(node) == {"cell"}:
            kind = "cell" if "state" in program.fact(node).first else "layer"
        use = program.hoist(statement, getattr(label, "raw_value", kind), node)
        program.edit(statement, {node: use}.get)


def tensors_read(definitions: Definitions, statement: Statement, specs: bool = False) -> list[Node]:
    """The names that a statement reads outside any run, and that exist only inside functions."""
    program = definitions.program
    exempt = {
        each for node in syntax.descendants(statement.node) for each in _in_run(program, node)
    }
    found = []
    for use in reads(program, statement):
        definition = None if use in exempt else definitions.reaching(statement, use)
        if not definition:
            continue
        # A method is given the spec of each tensor that it builds on.
        parameter = (
            definition is statement.scope and definition.is_function and not definition.owner
        )
        if definition.deferred or ((parameter or specs) and program.is_deferred(use)):
            found.append(use)
    return found


def _in_run(program: Program, node: Node) -> list[Node]:
    """The nodes that name what a run fetches or feeds."""
    if syntax.called(node) == RUN:
        return list(syntax.descendants(node.args[0]))
    key = node.key if isinstance(node, cst.DictElement) else getattr(node, "slice", None)
    key = key[0] if isinstance(key, list | tuple) else key
    is_key = isinstance(key, cst.CSTNode) and program.is_deferred(key)
    return list(syntax.descendants(key)) if is_key else []


def settle(program: Program, scope: Statement) -> None:
    """Decides the statements that read tensors and make none, such as those that take a shape."""
    definitions, late = Definitions(program), []
    for statement in scope.walk(scopes=False):
        if statement.deferred:
            _defer_accumulator(definitions, statement)
        elif statement.target and not (has_run(statement) or is_creation(program, statement)):
            plain = not is_spec(program, statement) and not _fills_feed(program, statement)
            dataset = program.kinds(statement.value) == {"dataset"}
            if (
                plain
                and program.kinds(statement.value) != {"instance"}
                and tensors_read(definitions, statement, dataset)
            ):
                statement.deferred = True
                late.append(statement)
    for statement in reversed(late):
        for target in binds(program, statement):
            for user, use in definitions.users(statement, target):
                needed = not user.deferred and use in tensors_read(definitions, user)
                shown = syntax.called(user.value) == "print"
                statement.deferred = statement.deferred and (shown or not needed)


def _defer_accumulator(definitions: Definitions, statement: Statement) -> None:
    """`total = 0` goes with `total += tensor`, and `layers = []` with `layers.append(tensor)`."""
    program = definitions.program
    bound = {syntax.dotted(each) for each in binds(program, statement)}
    for use in reads(program, statement):
        first = definitions.reaching(statement, use) if syntax.dotted(use) in bound else None
        if (
            not first
            or first.deferred
            or first.scope is not statement.scope
            or is_spec(program, first)
        ):
            continue
        simple = isinstance(first.node, cst.Assign | cst.Expr) and not has_run(first)
        if simple and not is_creation(program, first):
            first.deferred = True
            _defer_accumulator(definitions, first)


def freeze(definitions: Definitions, statement: Statement) -> None:
    """In a statement that stays outside functions, replaces tensors with what was seen of them."""
    program, uses = definitions.program, tensors_read(definitions, statement)

    def replacements(node: Node) -> dict[Node, Node]:
        if not any(each in uses for each in syntax.descendants(node)):
            return {}
        if new := _seen(program, statement, node):
            return {node: new}
        if node in uses:
            stand_in = spec(program.fact(node).first) if program.is_deferred(node) else "None"
            return {node: program.mark(syntax.parse(stand_in), "plain")}
        return {
            old: new for child in syntax.children(node) for old, new in replacements(child).items()
        }

    if uses:
        program.edit(statement, replacements(statement.node).get)


def _seen(program: Program, statement: Statement, node: Node) -> Node:
    fact = program.fact(node)
    if fact.kinds == {"variable"} and not creates(program, node):
        return (
            listing(program, fact.ids) if "items" in fact.first else variable(program, fact.ids[0])
        )
    literals = [str(sample.get("literal")) for sample in fact.samples]
    if not literals or "None" in literals or isinstance(node, syntax.SEQUENCES):
        return None
    if len(set(literals)) == 1:
        return syntax.parse(literals[0])
    # It differs between turns of a loop, or else between calls.
    loops = [block for block in statement.blocks() if block.is_loop]
    once = len({tuple(sample.get("stack", [])) for sample in fact.samples}) == 1
    before = loops[-1] if loops and once else [statement, *statement.ancestors()][-2]
    program.imports.add("import itertools")
    sizes = syntax.parse(f"itertools.cycle([{', '.join(literals)}])")
    before.precede(made := program.assign(program.fresh("sizes"), sizes))
    made.above.append(comment("The sizes that the tensors had, in turn, when this was migrated."))
    return syntax.call("next", [made.target.with_changes()])


def split_blocks(program: Program, scope: Statement) -> None:
    """Splits each loop or branch that builds graph into a part that stays and a deferred one."""
    for statement in list(scope.body + scope.clauses):
        if statement.is_scope or not any(each.deferred for each in statement.walk(scopes=False)):
            continue
        if has_run(statement) or statement in scope.clauses or _does_other_work(statement):
            split_blocks(program, statement)
        else:
            _hoist_reused(program, statement)
            statement.dissolve([part for part in _split(program, statement) if part])


def only_computes(program: Program, block: Statement) -> bool:
    """Whether a loop or a branch will go into a function whole."""
    inside = [] if block.is_scope else block.walk()
    if not any(each.deferred for each in inside) or has_run(block) or _does_other_work(block):
        return False
    if block.parent and block in block.parent.clauses:
        return False
    return not any(is_creation(program, each) or is_spec(program, each) for each in inside)


def _does_other_work(block: Statement) -> bool:
    """Whether this is the script's main block, and not a choice between graphs."""
    return "__name__" in syntax.code(block.node) or any(each.is_scope for each in block.walk())


def _hoist_reused(program: Program, block: Statement) -> None:
    """A variable that later turns of a loop reuse is made before the loop."""
    for statement in block.walk():
        loops = [
            each
            for each in statement.blocks()
            if each.is_loop and (each is block or block in each.ancestors())
        ]
        if not loops or statement.deferred or not statement.target:
            continue
        fact = program.fact(statement.value)
        made, reused = (program.run.during(fact, what) for what in ("made", "reused"))
        if made and reused and made[0][0]["stack"] == reused[0][0]["stack"]:
            statement.replace([])
            loops[-1].precede(statement)


def _split(program: Program, block: Statement) -> tuple[Statement | None, Statement | None]:
    inside = block.walk()
    if not inside:
        return (None, block) if block.deferred else (block, None)
    if not any(each.deferred for each in inside):
        return block, None
    if not any(is_creation(program, each) or is_spec(program, each) for each in inside):
        for each in [block, *inside]:
            each.deferred = True
        return None, block
    halves = []
    parts = [[_split(program, each) for each in group] for group in (block.body, block.clauses)]
    for side in (0, 1):
        body = [part for pair in parts[0] if (part := pair[side])]
        clauses = [part for pair in parts[1] if (part := pair[side])]
        halves.append(
            dataclasses.replace(block, body=body, clauses=clauses, deferred=bool(side), kept={})
        )
    static, deferred = halves
    deferred.above = []
    if block.is_loop:
        return _carry(program, static, deferred), deferred
    return static, deferred


def _carry(program: Program, static: Statement, deferred: Statement) -> Statement:
    """Has the first loop keep in lists what the second one needs from each turn."""
    made = [syntax.dotted(each) for s in [static, *static.walk()] for each in assigned(s)]
    needed = {syntax.dotted(use) for s in deferred.walk() for use in reads(program, s)}
    names = [name for name in dict.fromkeys(made) if name in needed and name.isidentifier()]
    always = {syntax.dotted(each) for s in [static, *static.body] for each in assigned(s)}
    static.body[:0] = [program.statement(f"{name} = None") for name in names if name not in always]
    static.kept = {name: program.fresh(f"{name}_list") for name in names}
    static.body += [
        program.statement(f"{kept}.append({name})") for name, kept in static.kept.items()
    ]
    lists = ", ".join(static.kept.values())
    if names:
        over = f"zip({lists})" if len(names) > 1 else lists
        deferred.node = program.statement(f"for {', '.join(names)} in {over}:").node
    # One statement has to come back, so the lists and the loop share a block that is opened later.
    group = program.statement("if __group__:")
    group.body = [*(program.statement(f"{kept} = []") for kept in static.kept.values()), static]
    group.above, static.above = static.above, []
    return group


def open_groups(scope: Statement) -> None:
    for statement in scope.walk():
        if isinstance(statement.node, cst.If) and syntax.code(statement.node.test) == "__group__":
            statement.dissolve(statement.body)
