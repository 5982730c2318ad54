"""Decides whether two programs train alike.

1. Run both freely from one start. If every step is within the allowance, that is the proof.
2. If they part at once, test the pairing, and start over if there is a better one.
3. Run the rewrite in lockstep, to tell amplified rounding from a real difference.
4. Explain a real difference from the evidence around it.
"""

from dataclasses import replace

import numpy as np

from ..result import Cause, Result
from . import figures, obstacles
from .causes.diagnose import diagnose, unknown
from .causes.window import window_at
from .decided import SIDES, Decided, counted
from .follower import Follower
from .ledger import first_update
from .lengths import unequal_lengths
from .notes import notes_on, settings_below_rounding
from .pairing import refuse_unknown_names
from .rounding import Finding, weigh
from .search import EARLY, search
from .starts import Choices
from .trial import Trial

_MOST_CAUSES = 3
_MOST_PAIRINGS = 8
_LOSS_POINTS = 60


class Judge:
    def __init__(self, trial: Trial, name: str) -> None:
        self._trial = trial
        self._result = Result(name, "undecided", "")
        self._pairing_is_certain = True

    def decide(self, with_losses: bool = False) -> Result:
        result = self._result
        try:
            raise self._decide()
        except Decided as decided:
            result.verdict, result.summary = decided.verdict, decided.summary
            result.traceback = decided.traceback
            result.notes = [] if decided.verdict == "error" else [*result.notes, *decided.notes]
        if with_losses and result.exhibits.paths and result.verdict != "error":
            last = result.exhibits.paths.updates[-1]
            updates = np.unique(np.geomspace(1, last, _LOSS_POINTS).round().astype(int)).tolist()
            examined = self._trial.examine(updates, lockstep=False)
            result.exhibits.losses = figures.loss_curves(examined)
        return result

    def _decide(self) -> Decided:
        free, suspect, examined = self._run_well_paired()
        finding = weigh(self._trial, examined, free) if examined else None
        if suspect and not (finding and finding.departure):
            if free.eager.end is None:
                free = self._run_free(impatient=False)
            locked = self._trial.lockstep(None)
            obstacles.refuse_failure(locked)
            finding = weigh(self._trial, locked, free)
            if not finding.departure:
                obstacles.refuse_cut_short(locked, free)
        finding = finding or Finding(free.ledger.accounts(), None)
        figures.fill_in_difference(self._result, finding)
        if not finding.departure:
            return self._conclude(free, in_lockstep=bool(suspect))
        if not examined or suspect != finding.departure:
            examined = self._examine(finding.departure)
        return self._explain(free, examined, finding.departure, finding.gradual)

    def _run_well_paired(self) -> tuple[Follower, int | None, Follower | None]:
        """The free run, the first update that it does not clear, and a close look at that one."""
        for _ in range(_MOST_PAIRINGS):
            free = self._run_free(impatient=True)
            suspect = _suspect(free)
            if not (suspect and _is_abrupt(free, suspect)):
                return free, suspect, None
            examined = self._examine(suspect)
            obstacles.refuse_randomness(free, examined, suspect)
            outcome = search(self._trial, examined, suspect)
            self._pairing_is_certain = outcome.certain
            if outcome.better is None:
                return free, suspect, examined
            self._trial.choices = Choices(pairs=outcome.better)
        raise obstacles.guessed(free, suspect or 1)

    def _run_free(self, impatient: bool) -> Follower:
        free = self._trial.free(impatient)
        old, new = (
            [w for s in side.starts for w in s.weights] for side in (free.legacy, free.eager)
        )
        refuse_unknown_names(self._trial.choices.mapping, old, new)
        figures.fill_in(self._result, free, self._trial.limit)
        self._result.notes = list(notes_on(free))
        obstacles.refuse_failure(free)
        obstacles.refuse_idleness(free)
        return free

    def _examine(self, update: int) -> Follower:
        examined = self._trial.examine(range(max(update - 1, 1), update + 3))
        if any(side.end and side.end.error for side in (examined.legacy, examined.eager)):
            examined = self._trial.lockstep(update + 2)  # the verdict does not need the evidence
        obstacles.refuse_failure(examined)
        return examined

    def _explain(self, free: Follower, examined: Follower, update: int, gradual: bool) -> Decided:
        obstacles.refuse_randomness(free, examined, update)
        if not self._pairing_is_certain:
            return obstacles.guessed(free, update)
        result, window = self._result, window_at(examined, update)
        causes = (diagnose(window) if window else []) or [unknown(window)]
        if lengths := unequal_lengths(free):
            causes = [*causes[: _MOST_CAUSES - 1], lengths[1]]
        result.first_difference, result.causes = update, causes[:_MOST_CAUSES]
        if window and result.locations:
            for key, half in [("legacy", window.now.old), ("eager", window.now.new)]:
                result.locations[key] = half.evidence.location or result.locations[key]
        summary = f"The programs part at update {update:,}"
        if gradual:
            summary = f"By update {update:,}, differences too small to see singly have added up"
        if free.not_finite and update > free.ledger.count:
            summary += f", where only the {SIDES[min(free.not_finite)]} reaches NaN or infinity"
        stopped = [f"The rewrite was stopped after {counted(free.eager.count)}."]
        return Decided("different", summary + ".", stopped if free.eager.end is None else [])

    def _conclude(self, free: Follower, in_lockstep: bool) -> Decided:
        """Every update that both sides made agreed."""
        agreed = free.ledger.count
        obstacles.refuse_nan(free)
        if free.out_of_step:
            words, cause = unequal_lengths(free) or (
                "they go on from different values",
                Cause("step-count", "one side starts training anew where the other goes on"),
            )
            story = f"agree for {counted(agreed)}, then {words}"
            self._result.first_difference = agreed + 1
            self._result.causes = [replace(cause, detail=f"they {story}: {cause.detail}")]
            return Decided("different", f"They {story}.")
        obstacles.refuse_stillness(free)
        notes = list(settings_below_rounding(free))
        if in_lockstep:
            notes.append(
                f"Running free, rounding grows to a gap of {free.ledger.accounts().drift.max():.2g}"
                ". So each update was checked in lockstep, from the legacy values."
            )
        if not self._trial.used_xla_throughout:
            notes.append("The rewrite was run without XLA, which could not be watched here.")
        runs = f", in {len(free.legacy.runs)} training runs," if len(free.legacy.runs) > 1 else ""
        summary = f"All {counted(agreed)}{runs} agreed to rounding."
        if any(side.end and side.end.stopped for side in (free.legacy, free.eager)):
            summary = f"The first {counted(agreed)} agreed to rounding. The rest were not checked."
        return Decided("equivalent", summary, notes)


def _suspect(free: Follower) -> int | None:
    accounts = free.ledger.accounts()
    drifted = first_update(accounts.drift > accounts.drift_allowed)
    one_sided = len(accounts) + 1 if len(free.not_finite) == 1 else None
    return min(filter(None, [free.ledger.first_excess, drifted, one_sided]), default=None)


def _is_abrupt(free: Follower, suspect: int) -> bool:
    """Amplified rounding creeps in. What comes early or all at once is looked at first."""
    early = suspect - free.run_start(suspect) < EARLY
    return early or bool(free.not_finite) or (free.ledger.gross_at or np.inf) <= suspect + 2
