"""Pairs the rewrite's variables with the legacy ones as they come into use, and compares starts.

Where the two starts differ the rewrite is given the legacy one, so that its updates can be checked,
and the judge is told. If the program has used its own by then, the pass has to be repeated.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable

import numpy as np

from ..judge import tolerances as t
from ..matching.choices import Chooser
from ..matching.mapping import mapped
from ..matching.state import Candidate, pair_state
from ..matching.structure import pair
from ..matching.transforms import Correspondence, Link
from ..trace.arrays import plain
from ..trace.events import DRAWN, FIXED, UNKNOWN, UNSURE, Origin, Variable
from ..trace.jobs import Beginning, Job, Start
from ..trace.reader import Reader
from .layout import Layout
from .tracked import Tracked

_MAY_BE_DRAWN = (DRAWN, UNSURE, UNKNOWN)
_FIRST_VALUES = 1000


class Pairer:
    def __init__(self, job: Job, legacy: Reader) -> None:
        self.links: dict[str, Link] = {}  # in force, by the rewrite's id
        self.tracked: dict[str, Tracked] = {}
        self.starts: list[Start] = []
        self.is_late = False  # a variable was used before it had the legacy start
        self._job, self._legacy = job, legacy
        self._history: list[Link] = []
        self._chooser = Chooser(job.choices)
        self._known = list(job.links)
        self._own: dict[str, np.ndarray] = {}  # starts that were replaced as soon as they were made
        self._drawn: dict[object, tuple[str, float]] = {}  # starts, by their first values
        self._has_trained: tuple[set[str], set[str]] = (set(), set())

    @property
    def correspondence(self) -> Correspondence:
        chooser = self._chooser
        return Correspondence([*self._history, *self._known], chooser.options, chooser.complete)

    def note_update(self, used: Iterable[Tracked]) -> None:
        self._has_trained[0].update(self._legacy.used)
        self._has_trained[1].update(variable.id for variable in used)

    def started(self, variable: Tracked, in_forward_pass: bool) -> None:
        """Gives the legacy start at once where that was needed before, for its copies too."""
        self.tracked[variable.id] = variable
        self._own.pop(variable.id, None)
        link = next((each for each in self._due() if each.id == variable.id), None)
        if link and in_forward_pass:  # a layer that is built as it is first called
            self._known.remove(link)
            self._activate(link, late=False)
        elif link and link.started_at == str(variable.origin.location) and not self._job.probe:
            own = variable.read()
            if own is not None:
                self._own[variable.id] = np.array(own)
                variable.load(link.source.apply(self._legacy.values()))

    def before_forward(self) -> None:
        for link in self._due():
            if link.id in self.tracked and self.tracked[link.id].read() is not None:
                self._known.remove(link)
                self._activate(link, late=False)

    def pair_used(self, used: list[Tracked], late: bool) -> None:
        """Pairs the variables of the coming update, on either side."""
        self.before_forward()
        legacy = self._legacy
        olds = [legacy.variables[key] for key in legacy.used if key in legacy.variables]
        news = [variable.describe() for variable in used if not variable.auxiliary]
        olds, news = ([v for v in side if not _is_state(v)] for side in (olds, news))
        old, new = self._unpaired(olds, news)
        is_rebuilt = bool(old) != bool(new) and (len(old) == len(olds) or len(new) == len(news))
        for key, link in list(self.links.items()):
            goes_on = key in {v.id for v in news}, not set(link.partners).isdisjoint(legacy.used)
            # One side has rebuilt its model, from a checkpoint perhaps, and the other goes on. Or
            # the original is initialized again, and the rewrite assigns the same start.
            is_reset = old and goes_on == (True, False) and self.tracked[key].is_reset
            if is_reset or (is_rebuilt and olds and news and any(goes_on)):
                del self.links[key]
        old, new = self._unpaired(olds, news)
        links = list(mapped(old, new, self._job.mapping))
        links += pair(old, new, self._chooser, [*self.links.values(), *links])
        # What one side uses inside its loss, the other may have applied beforehand.
        idle = self._unpaired(*self._idle())
        old, new = self._unpaired(old, new, links)
        # A blank says nothing of its partner. If it is state, its values will.
        old = [v for v in old if v.trained or np.ptp(legacy.values()[v.id])]
        new = [v for v in new if v.trained or np.ptp(plain(self.tracked[v.id].read()))]
        for sides in [(old, idle[1]), (idle[0], new)]:
            links += pair(*sides, self._chooser, [*self.links.values(), *links])
        old, new = ([v for v in side if v.evaluated and v.origin.kind == DRAWN] for side in idle)
        links += pair(old, new, self._chooser, [*self.links.values(), *links])
        for link in links:
            variable = self.tracked[link.id]
            self._activate(
                replace(link, update=legacy.count), late and variable.used or variable.was_read
            )

    def layout(self, written: list[Tracked]) -> Layout:
        """Of the variables that change on either side. Call when both have made the same update."""
        legacy = self._legacy
        self.tracked.update((variable.id, variable) for variable in written)
        self._pair_state()
        links = [link for link in self.links.values() if self._is_followed(link)]
        changing = set(legacy.states[-1].ids)
        changing.update(
            k for link in links if self.tracked[link.id] in written for k in link.partners
        )
        for _ in range(2):  # the parts of one variable go together
            changing.update(
                k for link in links if changing & set(link.partners) for k in link.partners
            )
        links = [link for link in links if changing & set(link.partners)]
        paired = {key for link in links for key in link.partners}
        variables = [
            variable
            for key, variable in sorted(legacy.variables.items(), key=lambda item: int(item[0]))
            if key in paired or (key in changing and variable.trained and key in legacy.used)
        ]
        lone = [
            variable for variable in written if variable.trained and variable.id not in self.links
        ]
        return Layout(variables, [(k, self.tracked[k.id]) for k in links], lone, legacy.values(0))

    def _is_followed(self, link: Link) -> bool:
        """What is only ever evaluated shows in the evaluations."""
        variable = self.tracked[link.id]
        partners = [self._legacy.variables[key] for key in link.partners]
        matters = variable.has_started or any(each.used or each.accumulates for each in partners)
        return variable.id == link.id and matters

    def _pair_state(self) -> None:
        legacy = self._legacy
        old, new = self._unpaired(*self._idle(state=True))
        if not any(variable.accumulates for variable in [*old, *new]):
            return
        before, after = legacy.values(0), legacy.values()
        partners = {key: link.partners[0] for key, link in self.links.items()}
        weights = [v.id for v in legacy.variables.values() if v.trained]
        olds = [
            Candidate(v, before[v.id], after[v.id], _anchor(v, weights))
            for v in old
            if v.id in before
        ]
        weights = [key for key, variable in self.tracked.items() if variable.trained]
        news = [
            Candidate(
                v,
                plain(now if tracked.baseline is None else tracked.baseline).ravel(),
                plain(now).ravel(),
                partners.get(str(_anchor(v, weights))),
            )
            for v in new
            for tracked in [self.tracked[v.id]]
            for now in [tracked.read()]
            if now is not None
        ]
        starts = {each.variable.id: each.start for each in news}
        for link in pair_state(olds, news, list(self.links.values()), before):
            self.links[link.id] = link
            self._compare(link, link.source.apply(before), starts[link.id])
            self.starts[-1] = replace(self.starts[-1], update=legacy.count - 1)

    def _due(self) -> list[Link]:
        return [
            link
            for link in self._known
            if link.update == self._legacy.count
            and all(key in self._legacy.variables for key in link.partners)
        ]

    def _idle(self, state: bool = False) -> tuple[list[Variable], list[Variable]]:
        """On each side, the variables that no loss depends on, or else all that could be state."""
        current = [v.describe() for key, v in self.tracked.items() if v.id == key]
        both = self._legacy.variables.values(), current
        sides = ([variable for variable in side if not variable.auxiliary] for side in both)
        old, new = (
            [v for v in side if (not v.trained if state else not (v.used or v.accumulates))]
            for side in sides
        )
        return old, new

    def _unpaired(
        self, old: list[Variable], new: list[Variable], more: Iterable[Link] = ()
    ) -> tuple[list[Variable], list[Variable]]:
        links = [*self.links.values(), *more]
        taken, linked = {key for link in links for key in link.partners}, {k.id for k in links}
        return [v for v in old if v.id not in taken], [v for v in new if v.id not in linked]

    def _activate(self, link: Link, late: bool) -> None:
        partners = set(link.partners)
        # Several variables may each hold a slice of one, and those are all paired at once.
        self.links = {
            k: v
            for k, v in self.links.items()
            if v.update == link.update or partners.isdisjoint(v.partners)
        }
        self.links[link.id] = link
        self._history.append(link)
        variable = self.tracked[link.id]
        if self._job.probe:
            return
        wanted, held = link.source.apply(self._legacy.values()), variable.read()
        assert held is not None
        variable.baseline = (
            variable.baseline if link.update == 0 or variable.baseline is None else np.array(held)
        )
        is_equal = self._compare(link, wanted, self._own.pop(link.id, held))
        if self._job.jitter and variable.id not in self._has_trained[1]:
            soon = {**self._legacy.values(), **self._legacy.upcoming()}
            size = np.abs(wanted) + t.FIRST_STEPS * np.abs(link.source.apply(soon) - wanted)
            variable.load(wanted + jitter(self._job.jitter, size, t.EPSILON[variable.dtype]))
        elif not is_equal and not np.array_equal(
            np.ravel(held), np.ravel(wanted).astype(held.dtype)
        ):
            variable.load(wanted)
            self.is_late |= late
            self._history[-1] = replace(link, started_at=str(variable.origin.location))
        if variable.baseline is not None and not variable.accumulates:
            variable.baseline = np.array(variable.read())

    def _compare(self, link: Link, wanted: np.ndarray, own: np.ndarray) -> bool:
        """Notes the two starts for the judge, and says whether they are equal."""
        variable = self.tracked[link.id]
        partners = [self._legacy.variables[key] for key in link.partners]
        wanted, own = np.ravel(wanted), plain(own).ravel()
        gaps = np.nan_to_num(np.abs(own - wanted))
        epsilon = max(t.EPSILON[variable.dtype], t.EPSILON[partners[0].dtype], t.EPS32)
        noise = t.START * np.median(np.abs(wanted[:: len(wanted) // _FIRST_VALUES + 1]))
        equal = not gaps.any() or bool((gaps <= t.VALUE * epsilon * np.abs(wanted) + noise).all())
        origin = self._origin(link)
        if not equal and origin.kind in _MAY_BE_DRAWN and len(partners) > 1:
            # Of a variable that joins drawn parts and fixed ones, the fixed ones have to be equal.
            marks = {
                v.id: np.full(v.size, int(v.origin.kind not in _MAY_BE_DRAWN)) for v in partners
            }
            fixed = gaps * link.source.apply(marks).ravel()
            if fixed.max() > t.START * np.abs(wanted).max():
                origin, gaps = Origin(FIXED), fixed

        def beginning(key: str, name: str, origin: Origin, values: np.ndarray) -> Beginning:
            figures = values.mean(), values.std(), values[gaps.argmax()]
            return Beginning(key, name, origin, len(values), *map(float, figures))  # type: ignore[arg-type]

        old = beginning(partners[0].id, "+".join(v.name for v in partners), origin, wanted)
        old = replace(old, fresh=old.id not in self._has_trained[0])
        new = beginning(variable.id, variable.names[0], variable.origin, own)
        new = replace(new, fresh=new.id not in self._has_trained[1] or variable.is_reset)
        if new.origin.kind == DRAWN and len(own) > 1 and not (equal or link.update):
            draw = own[:_FIRST_VALUES].tobytes(), *variable.shape
            name, legacy_value = self._drawn.setdefault(draw, (new.name, wanted[0]))
            new = replace(new, repeats=name if legacy_value != wanted[0] else None)
        self.starts.append(Start(self._legacy.count, old, new, equal))
        return equal

    def _origin(self, link: Link) -> Origin:
        origins = [self._legacy.variables[key].origin for key in link.partners]
        drawn = [origin for origin in origins if origin.kind in _MAY_BE_DRAWN]
        alike = len({(origin.mean, origin.spread) for origin in drawn}) < 2
        return (drawn or origins)[0] if alike else replace(drawn[0], mean=None, spread=None)


def _is_state(variable: Variable) -> bool:
    """State is paired once it has changed, unless it has a draw to share first."""
    return variable.accumulates and variable.origin.kind != DRAWN


def _anchor(variable: Variable, weights: list[str]) -> str | None:
    return max((key for key in weights if int(key) < int(variable.id)), key=int, default=None)


def jitter(trial: int, sizes: np.ndarray, epsilon: float, update: int = 0) -> np.ndarray:
    """A few roundings of values this large. Odd and even trials move them in opposite ways."""
    source = np.random.mtrand.RandomState([(trial + 1) // 2, update, sizes.size])
    signs = np.unpackbits(np.frombuffer(source.bytes(sizes.size // 8 + 1), np.uint8))[: sizes.size]
    step = (-1) ** trial * t.JITTER * epsilon
    return np.where(signs.reshape(sizes.shape), step * sizes, -step * sizes)
