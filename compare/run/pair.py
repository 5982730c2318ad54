"""Runs two programs against each other, as often as a verdict needs.

1. Run both from one start. A small model runs free, a larger one in lockstep. If every residual is
   within its tolerance, that is all.
2. Measure what is outside again in lockstep, then with jitter, which excuses rounding.
3. If a difference is left, gather evidence around it. Where another pairing of variables or of
   draws could account for it, try those, and start over with one that does better.
"""

import contextlib
from dataclasses import replace

import numpy as np

from ..diagnose.window import window_at
from ..judge import rounding, starts
from ..judge import tolerances as t
from ..judge.decide import first_divergence
from ..judge.paired import PairedRun
from ..trace.events import UNSURE, Declaration, Origin
from ..trace.jobs import EVALUATION, UPDATE, Doubt, Job, Pass, Start
from .passes import Followed, Options, Passes, Setup, Traced
from .search import around, search

_MOST_SETUPS = 6
_LOSS_POINTS = 60
_NOISY_RUNS = 4
_MOST_TRIALS = 24
_EARLY = 5  # updates


def run_pair(old: Traced, new: Followed, options: Options, setup: Setup | None = None) -> PairedRun:
    with contextlib.closing(Passes(old, new, options, setup or Setup())) as passes:
        for _ in range(_MOST_SETUPS):
            run = _run(passes)
            update = first_divergence(run.judged, run.doubts)
            window = window_at(run.examined, update) if run.examined and update else None
            if not window or not run.examined or run.unrepeatable:
                break
            better, is_certain = search(passes, run.examined, window)
            run = replace(run, pairing_is_certain=is_certain)
            if better is None:
                break
            passes.setup = better
        if not _has_failed(run.first):
            run = replace(run, starts=_settled(passes, run.judged.starts))
        if options.with_losses and run.first.paths and not _has_failed(run.first):
            last = max(run.first.paths.updates[-1], 1)
            updates = np.unique(np.geomspace(1, last, _LOSS_POINTS).round().astype(int)).tolist()
            run = replace(run, losses=passes.examine(updates, lockstep=None, operations=False))
    return replace(run, allow=options.allow)


def _has_failed(run: Pass) -> bool:
    return run.repeat or any(
        side.end.error or side.end.obstacle for side in (run.legacy, run.eager)
    )


def _run(passes: Passes) -> PairedRun:
    first = passes.run("running both")
    run = PairedRun(first, first, None if first.lockstep else first)
    restarts = any(start.update and not start.equal for start in first.starts)
    if _has_failed(first) or not (first.doubts or first.drift or first.not_finite or restarts):
        return run
    suspect = first_divergence(first, first.doubts)
    if suspect and _is_abrupt(first, suspect):  # a look at that update may be all that is needed
        examined = _examine(passes, suspect)
        early = _weigh(passes, replace(run, judged=examined, examined=examined))
        if (
            early.unrepeatable
            or early.failed
            or first_divergence(examined, early.doubts) == suspect
        ):
            return _checked_for_repeats(early)
    locked = first
    if first.impatient or not first.lockstep:
        locked = passes.run("checking in lockstep", lockstep=True, patient=True)
    run = _weigh(passes, replace(run, judged=locked))
    update = first_divergence(locked, run.doubts)
    if not (update or run.unrepeatable or run.failed or locked.not_finite):
        run = _run_free(passes, run)
        update = locked.drift.update if locked.drift and run.wide_gaps else None
    return _checked_for_repeats(replace(run, examined=_examine(passes, update))) if update else run


def _is_abrupt(run: Pass, update: int) -> bool:
    """Amplified rounding creeps in, and takes time to. What comes at once is looked at first."""
    doubts = [doubt for doubt in run.doubts if doubt.update <= update + 2]
    leaps = any(abs(doubt.residuals[0]) > t.GROSS * doubt.tolerances[0] for doubt in doubts)
    is_likely = (
        run.impatient or not run.lockstep or update <= _EARLY or _is_broad(run.doubts, update)
    )
    return (leaps and is_likely) or update > run.compared


def _is_broad(doubts: list[Doubt], update: int) -> bool:
    """A flip at a kink touches few of a variable's values."""
    shares = [d.share for d in doubts if d.update == update and d.stage != EVALUATION]
    return bool(shares) and min(shares) > t.BROAD


def _examine(passes: Passes, update: int) -> Pass:
    examined = passes.examine(around(update))
    if _has_failed(examined):  # the verdict does not need the evidence
        examined = passes.run("checking in lockstep", update + 2, lockstep=True, patient=True)
    return examined


def _weigh(passes: Passes, run: PairedRun) -> PairedRun:
    """Leaves the doubts that jitter does not excuse."""
    locked = run.judged
    if _has_failed(locked):
        return replace(run, failed=locked)
    doubts, spent = locked.doubts, 0
    trials: list[rounding.Measured] = []
    while doubts and spent < _trials_for(locked, doubts) and len(trials) < _MOST_TRIALS:
        # Once jitter has left many updates unexcused, it is tried on the first of them alone.
        updates = sorted({doubt.update for doubt in doubts})
        last = updates[0] if len(trials) >= 2 and len(updates) > _EARLY else updates[-1]
        job = {"lockstep": True, "jitter": len(trials) + 1, "doubts": doubts}
        trials.append(passes.run("telling rounding from a difference", last + 1, **job).measured)
        doubts = rounding.unexcused(doubts, trials)
        spent = spent + 1 if doubts and (doubts[0].update == updates[0] or len(trials) <= 2) else 0
    until = doubts[0].update if doubts else np.inf
    excused = [doubt for doubt in locked.doubts if doubt.update < until]
    if excused:
        again = passes.run(
            "telling rounding from a difference",
            excused[-1].update + 1,
            lockstep=True,
            doubts=excused,
        )
        if not rounding.repeats(excused, again.measured):
            return replace(run, unrepeatable="eager")
    return replace(run, doubts=doubts)


def _trials_for(locked: Pass, doubts: list[Doubt]) -> int:
    """How much jitter the first doubt is worth. Only a gradient can flip at a kink."""
    first = doubts[0]
    beside = [
        d for d in locked.doubts if d.update == first.update and d.stage == UPDATE and d.trained
    ]
    if not beside:
        is_gross = (np.abs(first.residuals) > t.GROSS * first.tolerances).any()
        return 0 if is_gross and first.stage == EVALUATION else 2
    window = window_at(locked, first.update)
    is_broad = _is_broad(doubts, first.update)
    if window and rounding.is_no_flip(window, is_broad):
        return 0
    return 2 if is_broad and len(beside) > 1 else t.JITTER_TRIALS


def _run_free(passes: Passes, run: PairedRun) -> PairedRun:
    """Lockstep sees one update at a time. Where that may not be all, sees where a free run ends."""
    locked, free = run.judged, run.free
    if not (locked.drift or free):
        return run
    if free is None or free.impatient:
        free = passes.run("running free", lockstep=False, patient=True)
    noisy: list[list[Doubt]] = []
    wide = rounding.wide_gaps(free.gaps, noisy, locked.drift)
    while wide and len(noisy) < _NOISY_RUNS:
        job = {"lockstep": False, "patient": True, "jitter": len(noisy) + 1}
        noisy.append(passes.run("measuring noise", **job).gaps)
        wide = rounding.wide_gaps(free.gaps, noisy, locked.drift)
    return replace(run, free=free, wide_gaps=wide)


def _checked_for_repeats(run: PairedRun) -> PairedRun:
    """The evidence is from a second execution of the original, which must be like the first."""
    once, again = run.first.paths, run.examined.paths if run.examined else None
    if once and again and not run.first.legacy.unshared:
        rows = min(len(once.updates), len(again.updates), t.SMALL_MODEL)
        first, second = once.values[:rows, 0], again.values[:rows, 0]
        if (
            first.shape == second.shape
            and np.abs(first - second).max() > t.REPEATS * np.abs(first - first[0]).max()
        ):
            return replace(run, unrepeatable="legacy")
    return run


def _settled(passes: Passes, found: list[Start]) -> list[Start]:
    """Finds out which starts from NumPy are draws, by moving the draws and seeing what follows."""
    unsure = [start for start in found if starts.is_unsure(start)]
    for legacy, name in [(True, "old"), (False, "new")]:
        sides = [side for start in unsure if (side := getattr(start, name)).origin.kind == UNSURE]
        if not sides:
            continue
        passes.options.progress("finding where starts come from")
        job = Job(legacy, unsure[-1].update + 1, redrawn=sorted({side.size for side in sides}))
        above, below = (_declared(passes, replace(job, redraw=sign)) for sign in (1, -1))
        origins: dict[str, Origin] = {
            side.id: starts.redrawn_origin(side.origin, above[side.id], below[side.id])
            for side in sides
            if side.id in above and side.id in below
        }
        found = [
            replace(start, **{name: replace(side, origin=origins.get(side.id, side.origin))})
            for start in found
            for side in [getattr(start, name)]
        ]
    return found


def _declared(passes: Passes, job: Job) -> dict[str, np.ndarray]:
    declarations = [event for event in passes.trace(job) if isinstance(event, Declaration)]
    return {key: value for each in declarations for key, value in each.values.items()}
