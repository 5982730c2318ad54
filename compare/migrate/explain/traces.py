"""The facts that a program's trace gives, with no look at its graph."""

import math
from collections.abc import Iterator

import numpy as np

from ...judge.tolerances import EPS32
from ...trace import events
from ...trace.events import (
    Assignment,
    Declaration,
    Draw,
    Evidence,
    Happening,
    Training,
    Unshared,
    Variable,
)
from .facts import Fact, shape_text

_TRUNCATED_SPREAD = 0.8796  # of a standard normal that is cut at two standard deviations
_MOST_VALUES = 4
_PHASES = {events.TRAINING: "in training", events.EVALUATING: "in evaluation"}
_SETTINGS = {"lr": "learning_rate", "alpha": "learning_rate"}
_NOT_SETTINGS = ("accumulator", "self_", "use_locking", "use_own_")
_ELEMENTWISE = ("Sub", "Add", "AddV2", "SquaredDifference", "Mul")


def variables(trace: list[Happening], families: dict[str, str], trains: bool) -> Iterator[Fact]:
    declarations = [each for each in trace if isinstance(each, Declaration)]
    values = {key: value for each in declarations for key, value in each.values.items()}
    latest = {variable.id: variable for each in declarations for variable in each.variables}
    facts: dict[tuple[str, ...], Fact] = {}  # a variable that starts again is told once
    for variable in sorted(latest.values(), key=lambda variable: int(variable.id)):
        family = next((families[name] for name in variable.names if name in families), None)
        start, role = _start(variable, values.get(variable.id), family), _role(variable, trains)
        dtype = "" if variable.dtype == "float32" else variable.dtype
        text = f"{variable.name} {dtype}{shape_text(variable.shape)}{role and ' '}{role}, {start}"
        about = {"name": variable.name, "shape": variable.shape, "dtype": variable.dtype}
        details = {**about, "role": role or None, "start": start}
        fact = Fact("variables", text, variable.origin.location, details)
        facts.setdefault((*variable.names, str(variable.shape)), fact)
    return iter(facts.values())


def _role(variable: Variable, trains: bool) -> str:
    if variable.trained or variable.accumulates:
        return "trained" if variable.trained else "state"
    return "" if not trains else "frozen" if variable.used else "outside the loss"


def _start(variable: Variable, values: np.ndarray | None, family: str | None) -> str:
    origin = variable.origin
    if origin.kind == events.RESTORED:
        return "restored from a checkpoint"
    if origin.kind == events.DRAWN and origin.mean is not None and origin.spread is not None:
        if family == "uniform":
            low, high = (origin.mean + sign * origin.spread * math.sqrt(3) for sign in (-1, 1))
            if abs(origin.mean) < high * EPS32:
                return f"uniform ±{high:.3g}"
            return f"uniform from {round(low, 7):.3g} to {round(high, 7):.3g}"
        scale = origin.spread / (_TRUNCATED_SPREAD if family == "truncated" else 1)
        kind = {"truncated": "truncated normal", None: "drawn"}.get(family, family)
        return f"{kind}, {f'mean {origin.mean:.3g}, ' * bool(origin.mean)}stddev {scale:.3g}"
    if values is None or origin.kind == events.UNKNOWN:
        return "start not recorded"
    drawn = {events.DRAWN: "drawn", events.UNSURE: "from NumPy, perhaps drawn"}.get(origin.kind)
    is_round = np.isclose(values.flat[0], float(f"{values.flat[0]:.3g}"), rtol=EPS32, atol=0)
    if not np.ptp(values) and (values.size > 1 or is_round or not drawn):
        return f"starts at {values.flat[0]:.6g}"
    if values.size <= _MOST_VALUES:
        return drawn or f"starts at {', '.join(f'{each:.6g}' for each in values.flat)}"
    return f"{drawn or 'given values'}, mean {values.mean():.2g}, stddev {values.std():.2g}"


def randomness(trace: list[Happening]) -> Iterator[Fact]:
    facts: dict[tuple[str, str | None], Fact] = {}
    for each in trace:
        if isinstance(each, Unshared):
            facts[each.operation, each.location] = Fact("random", each.operation, each.location)
        elif isinstance(each, Draw) and not _is_a_librarys_own(each):
            what = f"{each.family} draw" if each.what == "noise" else each.what
            parts = [f"{what} {shape_text(each.shape)}" if each.shape else what]
            parts += [f"{name} {value:.4g}" for name, value in each.settings.items()]
            parts += [_PHASES[each.phase]] if each.phase in _PHASES else []
            if each.library != "tensorflow":
                library = {"numpy": "NumPy"}.get(each.library, each.library.title())
                parts.append(f"by {library}, {'seeded' if each.seeded else 'not seeded'}")
            details = {"what": each.what, "library": each.library, **each.settings}
            fact = Fact("random", ", ".join(parts), each.location, details)
            facts.setdefault((f"{what} {each.phase}", each.location), fact)
    return iter(facts.values())


def _is_a_librarys_own(draw: Draw) -> bool:
    """SciPy draws numbers as it is imported. A library's shuffle, though, may split the data."""
    return "site-packages" in (draw.location or "") and not draw.update and draw.what != "shuffle"


def assignments(trace: list[Happening]) -> Iterator[Fact]:
    made = [each for each in trace if isinstance(each, Assignment)]
    for location in dict.fromkeys(place for each in made for place in each.locations.values()):
        yield Fact("optimizer", "variables are assigned here, between updates", location)


def broadcasts(evidence: Evidence) -> Iterator[Fact]:
    if size := evidence.broadcast:
        tables = [
            each.location
            for each in evidence.operations
            if each.kind in _ELEMENTWISE and each.result and each.result.shape == [size, size]
        ]
        text = (
            f"A column and a row of {size} broadcast to {size} by {size}, so every prediction is "
            "compared with every target."
        )
        yield Fact("slips", text, next(iter(tables), evidence.location), {"kind": "broadcast"})


def update(evidence: Evidence, training: Training) -> Iterator[Fact]:
    """For an eager program or an older recording, whose graph cannot be studied."""
    for array in evidence.data:
        if array.ndim:
            text = f"data {shape_text(array.shape)}"
            yield Fact("inputs", text, training.location)
    if evidence.loss is not None:
        text = f"{evidence.loss:.6g} at the first update" + f": a {evidence.reduction}" * bool(
            evidence.reduction
        )
        yield Fact("loss", text, training.location, {"reduction": evidence.reduction})
    settings = {**training.settings, **evidence.settings}
    if name := settings.pop("class", None):
        renamed = _SETTINGS | ({"rho": "decay"} if name == "RMSProp" else {})
        named = ((key.lstrip("_"), value) for key, value in settings.items())
        settings = {
            renamed.get(key, key): float(f"{value:.6g}") if isinstance(value, float) else value
            for key, value in named
            if not key.startswith(_NOT_SETTINGS)
        }
        told = ", ".join(f"{key}={value}" for key, value in settings.items())
        yield Fact(
            "optimizer", f"{name}({told})", training.location, {"class": name, "settings": settings}
        )
