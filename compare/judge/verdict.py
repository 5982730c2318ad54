"""Decides whether two programs train alike."""

from dataclasses import replace

import numpy as np

from ..record.watch.remedies import remedy
from ..result import Cause, Result, Verdict
from . import figures
from .causes.diagnose import diagnose, unknown
from .causes.window import Window
from .clue import clues_of
from .follower import Follower
from .ledger import Accounts, first_update
from .lengths import unequal_lengths
from .notes import notes_on, settings_below_rounding
from .pairing import refuse_unknown_names
from .rounding import Finding, Unrepeatable, weigh
from .search import search
from .starts import Choices, Unstartable
from .trial import Trial

_SIDES = {"legacy": "legacy program", "eager": "rewrite"}
_MOST_CAUSES = 3
_MOST_REPAIRINGS = 8


class Decided(Exception):
    """The verdict is in."""

    def __init__(self, verdict: Verdict, summary: str) -> None:
        self.verdict, self.summary = verdict, summary


class Judge:
    def __init__(self, trial: Trial, name: str) -> None:
        self._trial = trial
        self.result = Result(name, "undecided", "")
        self._pairing_is_certain = True

    def decide(self, with_losses: bool = False) -> Result:
        result = self.result
        try:
            self._decide()
        except Decided as decided:
            result.verdict, result.summary = decided.verdict, decided.summary
        except Unstartable as error:
            result.summary = (
                f"The rewrite sets {error} inside the tf.function that trains it, so it cannot be "
                "given the legacy start. Set it before the call, or give both programs one start."
            )
        except Unrepeatable as error:
            result.summary = (
                f"The {error} does something else each time that it runs, so nothing can be "
                "proved. Look for a seed taken from the clock, or for threads that feed it."
            )
        if with_losses and result.exhibits.paths and result.verdict != "error":
            last = result.exhibits.paths.updates[-1]
            updates = np.unique(np.geomspace(1, last, 60).round().astype(int)).tolist()
            result.exhibits.losses = figures.loss_curves(
                self._trial.examine(updates, lockstep=False)
            )
        return result

    def _decide(self) -> None:
        for repairings in range(_MOST_REPAIRINGS + 1):
            free = self._run_free(impatient=True)
            accounts = free.ledger.accounts()
            suspect = _suspect(free, accounts)
            examined = self._examine(suspect) if suspect and self._is_plain(free, suspect) else None
            if not (suspect and examined) or repairings == _MOST_REPAIRINGS:
                break
            self._refuse_randomness(free, examined, suspect)
            outcome = search(self._trial, examined, suspect)
            self._pairing_is_certain = outcome.certain
            if outcome.better is None:
                break
            self._trial.choices = Choices(pairs=outcome.better)

        finding = Finding(accounts, None)
        if suspect:
            finding = weigh(self._trial, examined, free) if examined else finding
            if finding.departure is None:
                if free.eager.end is None:
                    free = self._run_free(impatient=False)
                locked = self._trial.lockstep(None)
                self._refuse_failure(locked, "in lockstep with the legacy program ")
                finding = weigh(self._trial, locked, free)
                self._require_whole(locked, free, finding)
        self.result.first_difference = finding.departure
        figures.fill_in_difference(self.result, finding.accounts, finding.gradual)
        if finding.departure:
            self._explain(free, finding, examined if suspect == finding.departure else None)
        self._conclude(free, amplified=bool(suspect))

    def _run_free(self, impatient: bool) -> Follower:
        free = self._trial.free(impatient)
        weights = (
            [w for start in side.starts for w in start.weights]
            for side in (free.legacy, free.eager)
        )
        refuse_unknown_names(self._trial.choices.mapping, *weights)
        figures.fill_in(self.result, free, self._trial.limit)
        self.result.notes = list(notes_on(free))
        self._refuse_failure(free)
        for key, side in [("legacy", free.legacy), ("eager", free.eager)]:
            if side.finished and not side.count:
                raise Decided(
                    "undecided",
                    f"The {_SIDES[key]} makes no updates, so there is nothing to compare. It has "
                    "to train tf.Variables when it is run: see that its training code is called.",
                )
        return free

    def _refuse_failure(self, run: Follower, when: str = "") -> None:
        for key, side in [("legacy", run.legacy), ("eager", run.eager)]:
            if side.end and side.end.error:
                parted = run.ledger.gross_at
                agreed = parted - 1 if parted else run.ledger.count
                self.result.traceback, self.result.notes = side.end.traceback, []
                advice = remedy(side.end.traceback or side.end.error, key == "legacy")
                lines = side.end.error.strip().splitlines()
                error = lines[-1 if lines[0].endswith("in user code:") else 0].strip(" .")
                raise Decided(
                    "error",
                    f"The {_SIDES[key]} failed {when}after {_updates(agreed)} agreed: {error}. "
                    f"{advice or ''}".strip(),
                )
            if side.end and side.end.unseen:
                raise Decided(
                    "undecided",
                    f"The {_SIDES[key]} {side.end.unseen}. Make each update a Session.run, an "
                    "optimizer call or an assignment of its own.",
                )

    def _is_plain(self, free: Follower, suspect: int) -> bool:
        """Whether to look at the suspect update first, and not at the whole run."""
        early = suspect - max(first for first in free.alignments if first <= suspect) < 5
        return early or bool(free.not_finite) or (free.ledger.gross_at or np.inf) <= suspect + 2

    def _examine(self, update: int) -> Follower:
        examined = self._trial.examine(range(max(update - 1, 1), update + 3))
        if any(side.end and side.end.error for side in (examined.legacy, examined.eager)):
            examined = self._trial.lockstep(update + 2)  # the verdict does not need the evidence
        self._refuse_failure(examined, "in lockstep with the legacy program ")
        return examined

    def _refuse_randomness(self, free: Follower, examined: Follower, update: int) -> None:
        old, new = (run.randomness for run in (free.legacy, free.eager))
        ours, again = (run.ledger.accounts().step[:update] for run in (free, examined))
        varies = len(ours) == len(again) > 0 and not np.allclose(ours[-1], again[-1], 0.01, 1e-6)
        if varies and "tensorflow" not in old:
            raise Unrepeatable("legacy program")
        window = _window(examined, update)
        if not (old and new and "tensorflow" in old | new and window):
            return
        causes = diagnose(window)
        on_both = "tensorflow" in old & new and window.now.mismatch() > 1e-3
        shuffled = (
            bool(causes) and causes[0].kind == "batch-order" and "other ones" in causes[0].detail
        )
        if on_both or shuffled:
            sure = ("learning-rate", "optimizer", "optimizer-setting", "schedule", "variables")
            self.result.notes += [f"Apart from that, {c.detail}." for c in causes if c.kind in sure]
            raise Decided(
                "undecided",
                f"Both programs draw at random while they train (dropout, a shuffle, noise), and "
                f"TensorFlow's draws cannot be aligned: they part at update {update:,}. Turn that "
                "off on both sides for the check, or draw with NumPy on both.",
            )

    def _require_whole(self, locked: Follower, free: Follower, finding: Finding) -> None:
        if finding.departure is None and locked.ledger.count < free.ledger.count:
            raise Decided(
                "undecided",
                f"Only the first {_updates(locked.ledger.count)} could be checked in lockstep, "
                f"and they agree. Pass --updates {locked.ledger.count} for a verdict on those.",
            )

    def _explain(self, free: Follower, finding: Finding, examined: Follower | None) -> None:
        update, result = int(finding.departure or 0), self.result
        examined = examined or self._examine(update)
        try:
            self._refuse_randomness(free, examined, update)
            if not self._pairing_is_certain:
                raise Decided(
                    "undecided",
                    f"The programs part at update {update:,}, but which variable is which is only "
                    "a guess. Say so with --map OLD=NEW. " + _variables(free),
                )
        except (Decided, Unrepeatable):
            result.first_difference = None
            raise
        window = _window(examined, update)
        causes = (diagnose(window) if window else []) or [unknown(window)]
        if lengths := unequal_lengths(free):
            causes = [*causes[: _MOST_CAUSES - 1], lengths[1]]
        result.causes = causes[:_MOST_CAUSES]
        if window and result.locations:
            for key, half in [("legacy", window.now.old), ("eager", window.now.new)]:
                result.locations[key] = half.evidence.location or result.locations[key]
        if free.eager.end is None:
            result.notes.append(f"The rewrite was stopped after {_updates(free.eager.count)}.")
        summary = f"The programs part at update {update:,}"
        if finding.gradual:
            summary = f"By update {update:,}, differences too small to see singly have added up"
        if free.not_finite and update > free.ledger.count:
            summary += f", where only the {_SIDES[min(free.not_finite)]} reaches NaN or infinity"
        raise Decided("different", summary + ".")

    def _conclude(self, free: Follower, amplified: bool) -> None:
        """Every update that both sides made agreed."""
        result, agreed = self.result, free.ledger.count
        if free.not_finite:
            raise Decided(
                "undecided",
                f"Training reaches NaN or infinity at update {agreed + 1:,}, which proves nothing. "
                "Lower the rate on both sides"
                + (f", or pass --updates {agreed} to check the updates before." if agreed else "."),
            )
        if free.out_of_step:
            words, cause = unequal_lengths(free) or (
                "they go on from different values",
                Cause("step-count", "one side starts training anew where the other goes on"),
            )
            story = f"agree for {_updates(agreed)}, then {words}"
            cause = replace(cause, detail=f"they {story}: {cause.detail}")
            result.first_difference, result.causes = agreed + 1, [cause]
            raise Decided("different", f"They {story}.")
        if not free.ledger.moved:
            raise Decided(
                "undecided",
                f"The weights never move by more than rounding in {_updates(agreed)}, so any "
                "rewrite would pass. Raise the rate, or start away from the optimum.",
            )
        result.notes += settings_below_rounding(free)
        if amplified:
            gap = free.ledger.accounts().drift.max()
            result.notes.append(
                f"Running free, rounding grows to a gap of {gap:.2g}. So each update was checked "
                "in lockstep, from the legacy values."
            )
        if not self._trial.used_xla_throughout:
            result.notes.append("The rewrite was run without XLA, which could not be watched here.")
        if any(side.end and side.end.stopped for side in (free.legacy, free.eager)):
            raise Decided(
                "equivalent",
                f"The first {_updates(agreed)} agreed to rounding. The rest were not checked.",
            )
        runs = f", in {len(free.legacy.runs)} training runs," if len(free.legacy.runs) > 1 else ""
        raise Decided("equivalent", f"All {_updates(agreed)}{runs} agreed to rounding.")


def _suspect(free: Follower, accounts: Accounts) -> int | None:
    """The first update that the free run does not clear."""
    drifted = first_update(accounts.drift > accounts.drift_allowed)
    one_sided = len(accounts) + 1 if len(free.not_finite) == 1 else None
    return min(filter(None, [free.ledger.first_excess, drifted, one_sided]), default=None)


def _window(examined: Follower, update: int) -> Window | None:
    clues = clues_of(examined)
    return Window(clues, update, update in examined.alignments) if update in clues else None


def _variables(free: Follower) -> str:
    old, new = (
        ", ".join(f"{weight.name} {weight.shape}" for weight in weights[:20])
        for weights in (free.alignment.layout.weights, free.alignment.followed)
    )
    return f"Legacy: {old}. Rewrite: {new}."


def _updates(count: int) -> str:
    return "1 update" if count == 1 else f"{count:,} updates"
