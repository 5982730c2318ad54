"""Runs both programs to their ends, and compares what each run returns.

The checker compares training, and stops at `--updates`. This sees the rest: predictions, printed
losses, later loops, and scripts that train nothing. Loops are cut where the watched run cut them.
"""

import functools
import re
from dataclasses import dataclass
from typing import Any

import libcst as cst
import numpy as np

from ..trace.jobs import Job
from .tree import source
from .tree.program import Program, Statement
from .tree.syntax import Node
from .watch.watching import Runner, as_for, runnable

# Of an array's largest value. A wrong translation is far outside, and rounding far inside.
_RELATIVE, _ABSOLUTE = 2e-3, 1e-5


@dataclass
class Rehearsal:
    compared: int = 0
    skipped: str | None = None  # why it shows nothing
    crash: str | None = None  # of the rewrite
    difference: tuple[int, str] | None = None  # the first, with the original's line


def rehearse(program: Program, legacy: Runner, eager: Runner) -> Rehearsal:
    """`program` has been rewritten."""
    sides = [(legacy, source.parse(program.original)), (eager, program)]
    job = functools.partial(Job, observer="migrate.watch.rehearser")
    reports = [run(job(legacy=run is legacy), _order_for(tree, program)) for run, tree in sides]
    return _compare(program, *reports)


def _order_for(tree: Program, rewritten: Program) -> dict[str, Any]:
    """The source of either side, with its loops cut and its runs reporting their answers."""
    run, numbers = rewritten.run, {fact.path[-1:] for fact in rewritten.answers}

    def report(node: Node) -> Node:
        fact = tree.fact(node)
        wanted = fact in rewritten.answers if tree is rewritten else fact.path[-1:] in numbers
        if not wanted or isinstance(node, cst.Name):
            return None
        return tree.fill(f"_tfparity_answer({fact.path[-1]}, {{run}})", run=node)

    def change(statement: Statement) -> Node:
        node = tree.rewrite(statement.node, report)
        if statement.line in run.upset and isinstance(node, cst.Expr):
            return cst.Pass()
        if statement.is_loop and (turns := run.cuts.get(statement.line)):
            return as_for(tree, node, f'__import__("itertools").islice({{over}}, {turns})')
        return node

    summaries = bool(re.search(r"summary\.(scalar|histogram|image|merge)", rewritten.original))
    return {"source": runnable(tree, change), "optimizes": run.optimizes, "summaries": summaries}


def _compare(program: Program, *sides: tuple[dict[str, Any], str | None]) -> Rehearsal:
    (old, old_error), (new, new_error) = sides
    if old_error:
        return Rehearsal(skipped=f"with its loops cut short, the original failed: {old_error}")
    if new_error:
        return Rehearsal(crash=new_error)
    theirs, compared = dict(new["answers"]), 0
    for site, answers in old["answers"]:
        found = theirs.get(site, [])
        gaps = [gap for pair in zip(answers, found) if (gap := _gap(*pair))]
        if len(answers) != len(found):
            gaps.append(f"it is made {len(answers)} times, and {len(found)} in the rewrite")
        if gaps and old["by_chance"]:
            return Rehearsal(skipped="some of its draws cannot be shared")
        if gaps:
            line = next(fact.line for fact in program.answers if fact.path[-1] == site)
            return Rehearsal(difference=(line, gaps[0]))
        compared += sum(map(bool, answers))
    return Rehearsal(compared)


def _gap(old: list[Any], new: list[Any]) -> str | None:
    shapes = [[tuple(shape) for shape, _ in side] for side in (old, new)]
    if shapes[0] != shapes[1]:
        return f"its results have the shapes {shapes[0]}, and {shapes[1]} in the rewrite"
    for (_, a), (_, b) in zip(old, new):
        if isinstance(a, str) or isinstance(b, str):
            if str(a) != str(b):
                return f"it gives {str(a)[:60]}, and {str(b)[:60]} in the rewrite"
            continue
        allowed = _ABSOLUTE + _RELATIVE * np.max(np.abs(a), initial=0, where=np.isfinite(a))
        for index in np.flatnonzero(~np.isclose(a, b, 0, allowed, equal_nan=True))[:1]:
            return f"it gives {a[index]:.6g}, and {b[index]:.6g} in the rewrite"
    return None
