"""Turns writes to variables into updates, and updates into messages.

It knows nothing of TensorFlow: sessions.py and tapes.py tell it what happens.
"""

from __future__ import annotations

import itertools
import time
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator

import numpy as np

from .draws import Draws
from .messages import End, Evidence, Guide, Job, Randomness, Ready, Redo, Reset, Start, Updates
from .watched import Watched, join, plain, probe_values, split

_BLOCK_VALUES = 250_000
_BLOCK_SECONDS = 0.05


class Stop(BaseException):
    """Ends the program: enough was seen. Not an Exception, so that it is not caught."""


@dataclass
class Write:
    """A place in the program that changes variables."""

    variables: list[Watched]
    site: Any  # an update never writes a variable twice from one site
    opens: bool  # it is the first write from a new forward pass
    plain: bool  # an assignment that need not build on the old value
    location: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    counts: Iterator[bool] | None = None  # which of its calls really write, if not all


class Recorder:
    def __init__(self, job: Job, send: Callable[[Any], Any], draws: Draws) -> None:
        self.job = job
        self.count = 0  # updates begun
        self.ended = False
        self.variables: list[Watched] = []
        self.used: list[Watched] = []  # by the latest forward pass
        self.needs_start = False
        self.graph: list[dict[str, Any]] | None = None
        self.unseen: str | None = None
        self.state: set[str] = set()
        self.clues: dict[str, Any] = {}  # evidence for the update that is written next
        self._send, self._draws = send, draws
        self._ids = itertools.count()
        self._followed: list[Watched] = []
        self._written: dict[Watched, list[Any]] = {}  # the sites, in the open update
        self._routine: dict[Watched, list[Any]] = {}  # the same for the last update
        self._assigned: dict[Watched, np.ndarray] = {}  # what unusual assignments replaced
        self._evidence: Evidence | None = None
        self._rows: list[list[np.ndarray]] = []
        self._rows_before: list[list[np.ndarray]] = []
        self._block = 1
        self._sent_at = 0.0
        self._guide: list[np.ndarray] = []
        self._guide_from = 0
        self._irregular: set[int] = set()
        self._sources: set[str] = set()
        self._draws_at_start = 0

    def add(self, variable: Watched) -> None:
        self.variables.append(variable)
        self.renew([variable])

    def renew(self, variables: list[Watched]) -> None:
        """These were initialized: training them now is a new run."""
        if any(variable.followed for variable in variables):
            self._close()
            self._follow([])
        for variable in variables:
            variable.renew(str(next(self._ids)))
            self.needs_start |= variable.trainable or not self.count

    def ready(self) -> None:
        """Call before a forward pass: gives variables that have not trained yet their start."""
        self.needs_start = False
        waiting = [v for v in self.variables if not v.has_trained and v.refresh()]
        if self.job.probe:
            for variable in waiting:
                if variable.trained:
                    variable.start_from(probe_values(variable.shape, self.job.probe))
        elif waiting and not self.job.legacy:
            weights = [variable.describe(used=False) for variable in waiting]
            starts = self.ask(Ready(weights, ahead=int(bool(self._written))))
            for variable in waiting:
                if variable.id in starts:
                    variable.start_from(starts[variable.id])

    def wants_evidence(self) -> bool:
        return self.count in self.job.evidence or self.count + 1 in self.job.evidence

    def saw_randomness(self, source: str) -> None:
        if source not in self._sources:
            self._sources.add(source)
            self._send(Randomness(source))

    def write(self, write: Write, values: Any) -> Any:
        """Notes new values. Returns what the variables should hold: in lockstep, other values."""
        if self.ended:
            raise Stop
        if write.counts and not next(write.counts):
            return values
        variables, first = write.variables, write.variables[0]
        in_update = write.opens or first.followed or (self._written and first in self.used)
        if not first.trained or (write.plain and not in_update):
            for variable, value in zip(variables, values):
                variable.value, variable.overridden = value, False
                self.needs_start |= not variable.has_trained and not self.count
            return values
        unusual = write.plain and not write.opens and not self._is_routine(write)
        if not self._written or write.opens or (not unusual and self._repeats(write)):
            self._open()
        if not all(variable.followed for variable in variables):
            self._begin(write)
        for variable, value in zip(variables, values):
            if unusual and self._routine:
                self._assigned.setdefault(variable, variable.value)
            self._written.setdefault(variable, []).append(write.site)
            variable.value = value
        if self._evidence:
            self._evidence.location = self._evidence.location or write.location
            self._take_clues(self._evidence)
        if self._assigned and all(v in self._assigned for v in self._routine) and self._reset():
            return values
        if self.job.lockstep:
            self._put_back(variables)
            return [variable.value for variable in variables]
        return values

    def verify(self, variables: list[Watched]) -> None:
        """Last chance to notice that weights changed by some way that is not watched."""
        for variable in variables:
            if variable.followed and not variable.is_current():
                self.unseen = f"changes {variable.names[0]} in a way that cannot be watched"

    def ask(self, message: Any) -> Any:
        self._flush()
        return self._send(message)

    def redo(self, **changes: Any) -> None:
        self.ended = True
        self._send(Redo(changes))
        raise Stop

    def end(self, end: End) -> None:
        if not self.ended:
            if self._irregular:
                self.redo(irregular=sorted({*self.job.irregular, *self._irregular}))
            self._close()
            self.ended = True
            end.unseen, end.state = self.unseen, sorted(self.state)
            self.ask(end)

    def _is_routine(self, write: Write) -> bool:
        first = write.variables[0]
        return write.site in [*self._routine.get(first, ()), *self._written.get(first, ())]

    def _repeats(self, write: Write) -> bool:
        sites = (self._written.get(variable, ()) for variable in write.variables)
        return any(each and (self.job.tapeless or write.site in each) for each in sites)

    def _open(self) -> None:
        self._close()
        if self.count == self.job.limit:
            self.end(End(stopped=True))
            raise Stop
        self.count += 1
        if self.count in self.job.evidence:
            self._evidence = Evidence(self.count)

    def _close(self) -> None:
        if not self._written:
            return
        self._routine, self._written, self._assigned = self._written, {}, {}
        if self.job.lockstep:
            self._rows_before.append([variable.before for variable in self._followed])
            self._rows.append([variable.finish_step() for variable in self._followed])
        else:
            self._rows.append([variable.value for variable in self._followed])
        if self._evidence:
            self._send(self._evidence)
            self._evidence = None
        if len(self._rows) >= self._block or time.monotonic() - self._sent_at > _BLOCK_SECONDS:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            rows, before, self._rows, self._rows_before = self._rows, self._rows_before, [], []
            if self._draws.count > self._draws_at_start:
                self.saw_randomness("numpy")
            self._send(Updates(join(rows), join(before) if before else None))
            self._sent_at = time.monotonic()

    def _take_clues(self, evidence: Evidence) -> None:
        for name, clue in self.clues.items():
            if isinstance(clue, dict):
                getattr(evidence, name).update(clue)
            else:
                setattr(evidence, name, clue)
        self.clues = {}

    def _begin(self, write: Write) -> None:
        """An update writes variables that are not followed yet."""
        active = {*self.used, *write.variables}
        if self._written or any(variable.has_trained for variable in active):
            active.update(self._followed)
        spare = set() if self.job.legacy else {v for v in self.variables if not v.has_trained}
        listed = [v for v in self.variables if (v in active or v in spare) and v.value is not None]
        new = [v for v in listed if v in active and not v.has_trained]
        drawn = self._draws.that_gave([variable.own_start() for variable in new])
        if drawn:
            self.redo(start_draws=self.job.start_draws + drawn)
        self._draws_at_start = self._draws.count
        start = Start(
            weights=[variable.describe(used=variable in active) for variable in listed],
            values={variable.id: plain(variable.value) for variable in listed},
            own_values={v.id: v.own_start() for v in listed if v.overridden},
            location=write.location,
            settings=write.settings,
            graph=self.graph,
        )
        ids = self.ask(start)
        self._follow([v for v in listed if self.job.legacy or v.id in ids])

    def _follow(self, variables: list[Watched]) -> None:
        self._flush()
        for variable in variables:
            if not variable.followed:
                variable.before = variable.value
        for variable in self._followed:
            variable.followed = False
        for variable in variables:
            variable.followed = variable.has_trained = True
        self._followed, self._routine, self._guide = variables, {}, []
        self._block = _BLOCK_VALUES // (1 + sum(np.size(v.value) for v in variables))

    def _reset(self) -> bool:
        """Every weight was assigned out of routine: a new start, or else part of this update."""
        before = [self._assigned.get(variable, variable.value) for variable in self._followed]
        after = [variable.value for variable in self._followed]
        self._assigned = {}
        if not (self.job.legacy or self.ask(Reset(join([before])[0], join([after])[0]))):
            return False
        renewed = [variable for variable in self._followed if variable.trained]
        for variable, value in zip(self._followed, before):
            variable.value = value
        followed = self._followed
        self.renew(renewed)
        for variable, value in zip(followed, after):
            variable.value = value
        return True

    def _put_back(self, variables: list[Watched]) -> None:
        """Gives each variable its legacy value, if this was its last write in the update.

        The last update tells how many writes to expect. Where that was too few, the values were put
        back too soon, and the program is run again without putting them back there.
        """
        if self.count in self.job.irregular:
            return
        if self.count - self._guide_from >= len(self._guide):
            self._guide, self._guide_from = list(self.ask(Guide())), self.count
        if not self._guide:
            return
        row = self._guide[self.count - self._guide_from]
        for variable, guide in zip(self._followed, split(row, self._followed)):
            if variable in variables:
                extra = len(self._written[variable]) - len(self._routine.get(variable, [None]))
                if extra == 0:
                    variable.put_back(guide)
                elif extra > 0:
                    self._irregular.add(self.count)
