"""Compares the evaluations that two programs make after the same update.

One side may evaluate at once what the other takes in batches, so calls are joined first. One may
reduce in NumPy what the other reduces in the graph, so any result after the last layer may match.
"""

from __future__ import annotations

import functools
import operator
from dataclasses import replace
from typing import Callable, Iterable, Iterator, NamedTuple

import numpy as np

from ..trace.arrays import Fingerprint
from ..trace.events import Evaluation
from ..trace.jobs import EVALUATION, Doubt
from . import tolerances as t

_FEW_CALLS = 3  # so few in a row may be separate sets of data, and not the batches of one
_NEIGHBOURS = 20  # calls: the two sides make theirs in roughly the same order


class Group(NamedTuple):
    calls: set[int]
    joined: Evaluation


class Outcome(NamedTuple):
    agreed: int
    random: int  # pairs that differ, and did not have the same draws
    doubts: list[Doubt]


def compare(old: list[Evaluation], new: list[Evaluation], epsilon: float) -> Outcome:
    rounding = t.OUTPUT * max(epsilon, t.EPS32)
    done: set[int] = set()  # the ids of calls that have found their counterparts

    def pairs(grouping: Callable[[list[Evaluation]], Iterable[Group]]) -> Iterator[list[Group]]:
        olds, news = ([*grouping([e for e in side if id(e) not in done])] for side in (old, new))
        for index, ours in enumerate(olds):
            for theirs in news[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS]:
                if done.isdisjoint(ours.calls) and done.isdisjoint(theirs.calls):
                    yield [ours, theirs]

    agreed = random = 0
    for grouping in (_singles, _runs, _lines):
        for ours, theirs in pairs(grouping):
            if _agree(ours.joined, theirs.joined, rounding):
                agreed += 1
                done.update(ours.calls, theirs.calls)
    doubts: list[Doubt] = []
    for ours, theirs in pairs(_runs):
        legacy, eager = ours.joined, theirs.joined
        heads = _counterparts(legacy, eager)
        if not heads:
            continue
        done.update(ours.calls, theirs.calls)
        answers = _other_answers(legacy, eager, rounding)
        if answers and _agree(replace(legacy, routes=[]), eager, rounding):
            heads = [[answer] for answer in answers]
        legacy, eager = (replace(e, outputs=h) for e, h in zip((legacy, eager), heads))
        if legacy.draws and eager.draws and sorted(legacy.draws) != sorted(eager.draws):
            random += 1
        else:
            wanted, found = (functools.reduce(operator.add, map(_flat, h)).moments for h in heads)
            tolerances = np.full(len(wanted), rounding * wanted[-1])
            about = eager.update, EVALUATION, str(len(doubts)), "evaluation"
            figures = np.arange(len(wanted)), found - wanted, tolerances
            doubts.append(Doubt(*about, *figures, evaluations=[legacy, eager]))
    return Outcome(agreed, random, doubts)


def _counterparts(old: Evaluation, new: Evaluation) -> list[list[Fingerprint]]:
    """The outputs that have to agree, if the two are evaluations of as many rows."""
    heads = [each.outputs[: each.heads] for each in (old, new)]
    # A function that feeds the model its own outputs has one head, and returns them all.
    taken = [[o for o, route in zip(e.outputs, e.routes) if route == ""] for e in (old, new)]
    # A side may have more heads, such as the states of a recurrent layer that nothing takes.
    shared = set(map(_layout, heads[0])) & set(map(_layout, heads[1]))
    common = [[head for head in side if _layout(head) in shared] for side in heads]
    is_one_whole = any(len(part) == len(side) for part, side in zip(common, heads))
    for ours, theirs in [heads, taken, *[common] * is_one_whole]:
        if ours and sorted(map(_layout, ours)) == sorted(map(_layout, theirs)):
            return [ours, theirs]
    return []


def _singles(calls: list[Evaluation]) -> list[Group]:
    return [_join([call]) for call in calls]


def _lines(calls: list[Evaluation]) -> list[Group]:
    return [_join(line) for line in _by_line(calls)] + _runs(calls)


def _runs(calls: list[Evaluation]) -> list[Group]:
    """Calls from one line in batches of one size, of which the last may be short."""
    runs: list[list[Evaluation]] = []
    for line in _by_line(calls):
        runs.append([])
        for call in line:
            sizes = [each.outputs[0].size for each in runs[-1][:1] + runs[-1][-1:]]
            if sizes and (sizes[1] < sizes[0] or call.outputs[0].size > sizes[0]):
                runs.append([])
            runs[-1].append(call)
    apart = [call for run in runs if 1 < len(run) <= _FEW_CALLS for call in run]
    return [*map(_join, runs), *_singles(apart)]


def _by_line(calls: list[Evaluation]) -> list[list[Evaluation]]:
    lines: dict[object, list[Evaluation]] = {}
    for call in calls:
        widths = [_layout(output)[1] for output in call.outputs[: call.heads]]
        lines.setdefault((call.location, len(call.outputs), *widths), []).append(call)
    return list(lines.values())


def _join(calls: list[Evaluation]) -> Group:
    joined = calls[0]
    if len(calls) > 1:
        outputs, inputs = (
            [functools.reduce(operator.add, column) for column in zip(*rows)]
            for rows in ([call.outputs for call in calls], [call.inputs for call in calls])
        )
        draws = [key for call in calls for key in call.draws]
        joined = replace(joined, outputs=outputs, inputs=inputs, draws=draws)
    return Group(set(map(id, calls)), joined)


def _layout(output: Fingerprint) -> tuple[int, int]:
    return output.size, output.shape[-1] if len(output.shape) > 1 else 1


def _rows(evaluation: Evaluation) -> int:
    size, width = _layout(evaluation.outputs[0])
    return size // max(width, 1)


def _flat(output: Fingerprint) -> Fingerprint:
    return replace(output, shape=[output.size])


def _agree(old: Evaluation, new: Evaluation, rounding: float) -> bool:
    """Whether equal results account for all the heads of either side."""
    covered = [0, 0]
    for index, ours in enumerate(old.outputs):
        for other, theirs in enumerate(new.outputs):
            are_heads = index < old.heads and other < new.heads
            if ours.size == theirs.size and (ours.magnitude or are_heads):
                # A softmax has the same mean whatever it is given, so its spread is what tells.
                scale = ours.rms if are_heads or ours.size == 1 else ours.spread
                if not (np.abs(theirs.moments - ours.moments) > rounding * scale).any() and (
                    np.isnan(ours.total) == np.isnan(theirs.total)
                ):
                    covered = [covered[0] | old.covers[index], covered[1] | new.covers[other]]
    is_covered = covered[0] == 2**old.heads - 1 or covered[1] == 2**new.heads - 1
    return is_covered and not _other_answers(old, new, rounding)


def _other_answers(old: Evaluation, new: Evaluation, rounding: float) -> list[Fingerprint]:
    """Results that both programs make from a head by the same operations, with other settings."""
    for ours, route in zip(old.outputs, old.routes):
        rivals = [each for each, other in zip(new.outputs, new.routes) if route and route == other]
        rivals = [each for each in rivals if each.size == ours.size >= _rows(old) > 1]
        gaps = [np.abs(each.moments - ours.moments).max() for each in rivals]
        is_matched = rivals and old.routes.count(route) == new.routes.count(route)
        if is_matched and min(gaps) > rounding * max(ours.rms, old.outputs[0].rms):
            return [ours, rivals[0]]
    return []
