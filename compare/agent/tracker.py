"""Turns what a program does to its variables into updates, assignments and evaluations.

The hooks in sessions.py, eager.py and functions.py say what is about to happen. Values are read
lazily: after a write, just before the program next uses that variable. Between two updates, the
sink gets `begin`, a `state` for each such moment, and `close` when the next forward pass starts.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Callable, Iterable, Sequence

import numpy as np

from ..trace.events import (
    DRAWN,
    FIXED,
    RESTORED,
    TRAINING,
    UNSURE,
    End,
    Evaluation,
    Evidence,
    Origin,
    Training,
)
from ..trace.jobs import Job
from . import frames
from .draws import Draws
from .flow import Node
from .outputs import Outputs
from .places import places
from .tracked import Tracked
from .writes import Write

if TYPE_CHECKING:
    from .follower import Follower
    from .writer import Writer

_PROBE = 0.07  # any start would do that is the same for every value, and not at a kink


class Stop(BaseException):
    """Ends the program: enough was seen. Not an Exception, so that it is not caught."""


class Tracker:
    def __init__(self, job: Job, sink: Writer | Follower, draws: Draws) -> None:
        self.job, self.draws = job, draws
        self.count = 0  # updates begun
        self.runs: list[int] = []
        self.has_gradients = False
        self.variables: list[Tracked] = []
        self.used: list[Tracked] = []  # by the latest forward pass
        self.changing: dict[Tracked, None] = {}  # written since they started
        self.revision = 0  # of those
        self.news: dict[Tracked, bool] = {}  # for the sink to take. True if the value is new too.
        self.dirty: set[Tracked] = set()  # written since the sink last looked
        self.epilogue: Callable[[End], End] = lambda end: end  # adds what the hooks know
        self._sink = sink
        self._ids = itertools.count()
        self._is_open = True  # no forward pass has begun since the last update
        self._gradient: str | None = None  # "new" since the last update, or taken "again"
        self._stepped: set[Tracked] = set()  # in this update
        self._last_used: list[Tracked] = []
        self._has_trained: set[str] = set()
        self.assigned_at: dict[str, str | None] = {}  # since the last update began, by id
        self._evidence: dict[str, Any] = {}
        self.has_ended = False

    @staticmethod
    def is_hand_made(write: Write) -> bool:
        """Whether, in a program that takes no gradients, this write is a step."""
        return write.variable.trainable and write.origin is None and write.from_data

    def add(self, variable: Tracked, origin: Origin | None = None) -> None:
        variable.renew(str(next(self._ids)))
        variable.made_after = self.count
        self.variables.append(variable)
        if origin:
            self._start(variable, origin)

    def before_forward(self) -> None:
        """A forward pass may begin, so the last update and all that followed it are complete."""
        if self.has_ended:
            raise Stop
        if self._is_open or self.news:
            self._name(list(self.news))
            self.look()
            self._sink.close(self)

    def prepare(
        self,
        used: list[Tracked],
        trained: list[Tracked],
        forward: list[Node],
        late: bool,
        written: Sequence[Tracked] = (),
    ) -> None:
        """A loss depends on `used`. With `late`, its forward pass has been run already.

        `written` are those that the forward pass will change as it goes.
        """
        if used is self.used and not self.news:
            return
        self.used = used
        self._last_used = [] if self.news else self._last_used
        fresh = [
            v for v in used if not v.auxiliary and (not v.used or v in trained and not v.trained)
        ]
        if fresh:
            found = places(forward)
            self._name(fresh)
            for variable in fresh:
                variable.used, variable.place = True, variable.place or found.get(variable)
                variable.trained |= variable in trained
                variable.accumulates |= variable in written and not variable.trained
                self.news.setdefault(variable, False)
        if self.news:
            self._sink.prepare(self, late)

    def took_gradient(self, new_forward_pass: bool) -> None:
        self._is_open &= not new_forward_pass
        self._gradient = "new" if new_forward_pass else self._gradient or "again"

    def forward_began(self) -> None:
        """What is written from here on, such as moving statistics, belongs to the next update."""
        self._is_open = False

    def before_reading(self, variables: Iterable[Tracked]) -> None:
        for variable in variables:
            if variable in self.dirty:
                self.look()
            variable.was_read = True

    def before_writing(self, writes: Sequence[Write], in_training: bool) -> None:
        if self._is_open and self._begins(writes):  # with no forward pass
            self.before_forward()
            self._is_open = False
        for write in writes:
            variable = write.variable
            if variable.auxiliary or (variable in self.changing and not self.dirty):
                continue
            if variable in self.dirty:
                self.look()
            if not variable.trained and (
                write.from_gradient or self._feeds_a_step(variable, writes)
            ):
                variable.auxiliary = not variable.used or variable.size == 1 and not variable.place
            elif self._is_state(write) and (in_training or not self._is_open or self.count):
                variable.accumulates = True
                self.news.setdefault(variable, False)
            if variable.has_started and variable not in self.changing and not variable.auxiliary:
                variable.baseline = np.array(variable.read())
                if variable in self.news:
                    self._sink.introduce(self)

    def wrote(
        self, writes: Sequence[Write], training: Callable[[], Training], location: str | None = None
    ) -> None:
        steps = [write.variable for write in writes if self.is_step(write)]
        if self._begins(writes):
            self._begin(training, location)
        elif self.count and self._is_open and not any(write.from_gradient for write in writes):
            self.assigned_at.update(
                dict.fromkeys([w.variable.id for w in writes], frames.location())
            )
        self._stepped.update(steps)
        for write in writes:
            variable = write.variable
            if write.from_gradient and variable.trained:
                for other in write.reads:  # a rate, or a velocity, shows in the steps that it makes
                    if not (other.used or other.auxiliary):
                        other.auxiliary = True
                        self.news.setdefault(other, False)
            if variable.auxiliary:
                continue
            is_redrawn = write.origin and write.origin.kind == DRAWN and not write.reads
            if variable.has_started and (write.initializes or is_redrawn) and self._is_open:
                self._renew(variable)
            if variable.has_started:
                if variable not in self.changing:
                    self.changing[variable], self.revision = None, self.revision + 1
                self.dirty.add(variable)
                variable.is_reset = bool(write.origin and not write.reads) and variable not in steps
                variable.origin = (
                    self._settled(variable, write.origin)
                    if write.origin and variable.is_reset
                    else variable.origin
                )
            else:
                self._start(variable, write.origin or Origin(FIXED), write.initializes)

    def begins_by_hand(self, variable: Tracked) -> bool:
        """With no gradient to go by, an update begins when a weight is stepped again."""
        return (
            not self.count
            or variable in self._stepped
            or variable.id not in self._has_trained
            and not self._stepped & set(self.used)
        )

    def is_step(self, write: Write) -> bool:
        builds = write.from_gradient or write.origin is None or bool(self._gradient)
        return write.variable.trained and builds and not write.initializes

    def evaluated(
        self, outputs: Outputs, values: Sequence[Any], location: str | None, keys: list[list[int]]
    ) -> None:
        for variable in outputs.variables:
            if not variable.evaluated:
                variable.evaluated = True
                self.news.setdefault(variable, False)
        fields = {"update": self.count, "location": location, "draws": keys}
        evaluation: Evaluation = outputs.evaluation(values, **fields)
        self._sink.evaluation(evaluation)

    def wants_evidence(self) -> bool:
        return self.count + 1 in self.job.evidence or (
            self.count in self.job.evidence and not self._is_open and not self._gradient
        )

    def note_evidence(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            if name in ("gradients", "applied"):
                value = {**self._evidence.get(name, {}), **value}
            elif name in self._evidence:
                continue  # of several losses or optimizers in one update, the first stands
            self._evidence[name] = value

    def end(self, end: End) -> None:
        if not self.has_ended:
            self.has_ended = True
            if not end.stopped:
                self._is_open = True
                self.dirty.update(
                    self.changing if self.job.follows else ()
                )  # however it was written
                self.look()
                self._sink.close(self)
            self._sink.end(self, self.epilogue(replace(end, runs=self.runs)))

    def look(self) -> None:
        """Has the sink read what was written."""
        if self.dirty and self._is_open:
            self.dirty = set()
            if self.count in self.job.evidence and self._evidence:
                self._sink.evidence(Evidence(self.count, **self._evidence))
                self._evidence = {}
            self._sink.state(self)

    def _begins(self, writes: Sequence[Write]) -> bool:
        """Whether these writes are a new update, and not a clip or a decay after the last one."""
        if self._gradient == "new":
            return any(map(self.is_step, writes))
        again = [
            write for write in writes if write.variable in self._stepped and self.is_step(write)
        ]
        return any(self._gradient or write.repeats for write in again)

    def _begin(self, training: Callable[[], Training], location: str | None) -> None:
        if self.count == self.job.limit:
            raise Stop
        self.count += 1
        self._is_open, self._gradient, self._stepped = True, None, set()
        if self.used is not self._last_used or self.count == 1:
            self._last_used, trained = self.used, [v.id for v in self.used if v.trained]
            if self._has_trained.isdisjoint(trained):
                self._begin_run()
            self._has_trained.update(trained)
        self.runs[-1] += 1
        self.assigned_at = {}
        if self.count == 1 or self.count in self.job.evidence:
            location = location or frames.location()
            self._evidence["location"] = location
        if self.count not in self.job.evidence:
            self._evidence = {}
        self.draws.next_update()
        self._sink.begin(self, replace(training(), location=location) if self.count == 1 else None)

    def _begin_run(self) -> None:
        """Variables train that never have. Restored from a checkpoint, they go on with a run."""
        if not (self.runs and all(v.origin.kind == RESTORED for v in self.used if v.trained)):
            self.runs.append(0)
        self.changing = {v: None for v in self.changing if v in self.dirty}
        self.revision += 1

    def _is_state(self, write: Write) -> bool:
        """It builds on its own value, or it is a figure that the program keeps with its model.

        A copy of a model that is loaded for an evaluation is neither.
        """
        variable = write.variable
        if variable.trained or variable.accumulates or write.initializes:
            return False
        if write.origin is None:
            return True
        is_own = not variable.trainable and "moving_" not in variable.names[0]
        return is_own and bool(self.count) and variable.made_after == 0 and not variable.used

    @staticmethod
    def _feeds_a_step(variable: Tracked, writes: Sequence[Write]) -> bool:
        return (
            any(w.from_gradient and w.variable.trained and variable in w.reads for w in writes)
            and not variable.used
        )

    @staticmethod
    def _name(variables: list[Tracked]) -> None:
        names = frames.python_names() if variables else {}
        for variable in variables:
            variable.call_it(names.get(variable.python_id))

    def _renew(self, variable: Tracked) -> None:
        self.changing.pop(variable, None)
        self.revision += 1
        variable.renew(str(next(self._ids)))
        variable.accumulates = False
        self.used = list(self.used)  # so that the next forward pass is prepared again

    def _settled(self, variable: Tracked, origin: Origin, location: str | None = None) -> Origin:
        if origin.kind == UNSURE and not self.draws.might_have_made(variable.size):
            origin = Origin(FIXED)
        return replace(origin, location=location or frames.location())

    def _start(self, variable: Tracked, origin: Origin, initializes: bool = True) -> None:
        if variable.auxiliary:
            return
        variable.origin = self._settled(variable, origin, variable.made_at if initializes else None)
        variable.was_read = False
        self.news[variable] = True
        if self.job.probe and variable.trainable:
            variable.load(np.full(variable.shape, _PROBE))
        self._sink.started(variable, self.draws.phase == TRAINING)
