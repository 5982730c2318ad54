"""Tries the other ways to pair variables and draws, when the likeliest one diverges.

Any pairing under which every update agrees is a proof, so trying several cannot make a wrong
"equivalent". It is "different" that needs them all ruled out.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..diagnose.window import Window, mismatch, window_at
from ..judge.decide import first_divergence
from ..matching import probes
from ..matching.transforms import Link
from ..trace.events import Draw
from ..trace.jobs import Job, Pass
from .passes import Passes, Setup

_EARLY = 5  # a wrong pairing shows within this many updates of being made
_MOST_TRIALS = 8
_SAME_DIRECTION = 1e-4  # gradients this close owe nothing to how things were paired


def around(update: int) -> range:
    return range(max(update - 1, 1), update + 3)


def search(passes: Passes, examined: Pass, window: Window) -> tuple[Setup | None, bool]:
    """A setup that does better, if one is found, and whether the pairing can be relied on."""
    now, setup = window.now, passes.setup
    gradients = now.gradients() or (now.old.step, now.new.step)
    if mismatch(now) < _SAME_DIRECTION and np.count_nonzero(gradients[0]) > 1:
        return None, True
    recent = [link for link in setup.links if 0 < window.update - link.update <= _EARLY]
    guesses = [link for link in recent if link.guessed]
    candidates = list(_ways_to_draw(passes, examined))
    if recent and (order := probes.column_order(now)):
        candidates.insert(
            0, _with_links(setup, probes.reordered(recent, _probe(passes, recent), order))
        )
    is_certain = not guesses and (setup.complete or not recent)
    if not is_certain:
        probed = _probe(passes, recent)
        shown = probes.by_gradients(probed, guesses) or probes.by_gradients(probed, recent)
        candidates += [_with_links(setup, shown)] if shown else []
        others = list(itertools.islice(_other_choices(setup), _MOST_TRIALS))
        tried_all = setup.complete and math.prod(setup.options) <= _MOST_TRIALS + 1
        is_certain = tried_all or shown is not None or probes.differs_in_any_order(probed)
        candidates += others if shown is None else []
    best, best_score = None, _score(examined, window.update)
    for candidate in candidates:
        passes.setup = candidate
        score = _score(passes.examine(around(window.update), operations=False), window.update)
        if score > best_score:
            best, best_score = passes.setup, score
        if score[0] > window.update:
            break
    passes.setup = setup
    return best, is_certain


def _probe(passes: Passes, links: list[Link]) -> Pass:
    setup = passes.setup
    probed = passes.examine([min(link.update for link in links) + 1], probe=True, operations=False)
    passes.setup = setup
    return probed


def _score(examined: Pass, update: int) -> tuple[float, float]:
    """Agreeing for longer is better, and then a gradient that is nearer by half a decade."""
    if examined.repeat or examined.eager.end.error or examined.legacy.end.error:
        return 0, 0
    diverged = first_divergence(examined, examined.doubts) or examined.compared + 1
    window = window_at(examined, min(diverged, update))
    return diverged, -round(2 * np.log10(mismatch(window.now) + _SAME_DIRECTION)) if window else 0


def _with_links(setup: Setup, links: list[Link]) -> Setup:
    changed = {link.id: link for link in links}
    return replace(setup, links=[changed.get(link.id, link) for link in setup.links])


def _other_choices(setup: Setup) -> Iterator[Setup]:
    """Those that differ from the current choices at the fewest points come first."""
    current = [*setup.choices, *[0] * len(setup.options)][: len(setup.options)]
    for count in range(1, len(current) + 1):
        for points in itertools.combinations(range(len(current)), count):
            for shifts in itertools.product(*(range(1, setup.options[point]) for point in points)):
                choices = list(current)
                for point, shift in zip(points, shifts):
                    choices[point] = (choices[point] + shift) % setup.options[point]
                yield replace(setup, links=[], choices=choices, options=[], complete=True)


def _ways_to_draw(passes: Passes, examined: Pass) -> Iterator[Setup]:
    setup, sharing = passes.setup, passes.setup.sharing
    old, new = examined.legacy.draws, examined.eager.draws

    def way(**changes: object) -> Setup:
        return replace(setup, sharing=replace(sharing, **changes))  # type: ignore[arg-type]

    if sharing.one_stream:
        sizes = {v.size for v in examined.eager.variables if v.origin.kind == "unsure"}
        yield from [way(apart=sorted(sizes))] * bool(sizes and not sharing.apart)
        return
    buffers = {
        str(b.size): a.size
        for a, b in itertools.product(old, new)
        if a.family == b.family == "buffer" and a.size < b.size <= a.settings.get("capacity", 0)
    }
    if buffers:  # the legacy queue could as well have been that full
        yield way(buffers=buffers)
    shuffles = [(a, b) for a in old for b in new if _are_shuffles(a, b)]
    if any(a.seeded and b.library == "tensorflow" for a, b in shuffles) and not sharing.given:
        yield way(given=_seeded_shuffles(passes, legacy=True))
    elif (
        any(b.seeded and a.library == "tensorflow" for a, b in shuffles)
        and not setup.legacy_sharing.given
    ):
        given = _seeded_shuffles(passes, legacy=False)
        yield replace(setup, legacy_sharing=replace(setup.legacy_sharing, given=given))
    shuffles = [(a, b) for a, b in shuffles if not b.seeded or setup.legacy_sharing.given]
    if shuffles and not sharing.composed and examined.compared > 3:
        yield from (
            way(composed=sign) for sign in (1, -1) if shuffles[0][0].family == "permutation"
        )
    if any(b.library == "tensorflow" for _, b in shuffles) and not sharing.skipped:
        yield from (way(skipped=count) for count in (-1, 1))
    masks = [
        {draw.what == "dropout" for draw in side if draw.family == "uniform"} for side in (old, new)
    ]
    if (
        all(masks)
        and len(masks[0] | masks[1]) > 1
        and masks[0] != masks[1]
        and not sharing.mirrored
    ):
        yield way(mirrored=True)
    for last in examined.comparisons[-1:]:
        ours, theirs = (
            Counter(d.size for d in side.draws if not d.seeded) for side in (last.old, last.new)
        )
        in_loops = any(draw.loop for draw in last.old.draws)
        orders = ["by step"] * in_loops + ["reversed", "rotated"]
        if not in_loops:
            orders += [f"by {n} layers" for n in (2, 3) if any(c >= 2 * n for c in ours.values())]
        unused = {str(size): count for size, count in (theirs - ours).items() if size in ours}
        if unused and in_loops and not sharing.unused:
            yield from (way(unused=unused, order=order) for order in ("", "by step"))
        if theirs and max(ours.values(), default=0) > 1 and not sharing.order:
            yield from (way(order=order) for order in orders)


def _are_shuffles(old: Draw, new: Draw) -> bool:
    return old.family == new.family in ("permutation", "buffer") and old.shape == new.shape


def _seeded_shuffles(passes: Passes, legacy: bool) -> list[Draw]:
    """A dataset shuffles ahead of training, so it has to be given all of these beforehand."""
    draws = [
        event
        for event in passes.trace(Job(legacy, passes.options.limit))
        if isinstance(event, Draw)
    ]
    return [draw for draw in draws if draw.family == "permutation" and draw.values is not None]
