"""Reads the traces of recording format 1 as today's events."""

from collections.abc import Iterator
from typing import IO, Any

from . import events
from .codec import read_message

UNCHECKED = [
    "starts that are not equal, state, assignments and evaluations, which a recording in format 1 "
    "does not hold: record the program again"
]
_KINDS = {
    name: lambda name=name, **fields: {"kind": name, **fields}
    for name in ("Weight", "Start", "Updates", "Evidence", "Randomness", "End")
}


def upgraded(member: IO[bytes]) -> Iterator[events.Event]:
    count = 0
    runs: list[int] = []
    ids: list[str] = []
    known: set[str] = set()
    last = None
    while True:
        found: dict[str, Any] = read_message(member, _KINDS)
        kind = found.pop("kind")
        if kind == "End":
            obstacle = found["unseen"] and f"The legacy program {found['unseen']}."
            yield events.End(found["stopped"], found["error"], found["traceback"], obstacle, runs)
            return
        if kind == "Updates":
            count, last = count + len(found["after"]), found["after"][-1]
            runs[-1] += len(found["after"])
            yield events.Updates(ids, found["after"])
        elif kind == "Evidence":
            yield events.Events([events.Evidence(**found)])
        elif kind == "Randomness" and found["source"] == "tensorflow":
            yield events.Events(
                [events.Unshared(count, "TensorFlow's draws in a format 1 recording")]
            )
        elif kind == "Start":
            ids = [weight["id"] for weight in found["weights"]]
            values = {key: found["values"][key] for key in ids if key not in known}
            flat = [value for key in ids for value in found["values"][key].flat]
            resumes = last is not None and flat == list(last)
            runs += [0] * (known.isdisjoint(ids) and not resumes)
            known.update(ids)
            declaration = events.Declaration(
                count, list(map(_variable, found["weights"])), values, ids
            )
            training = events.Training(found["location"], found["settings"], None, found["graph"])
            yield events.Events([declaration, *[training] * (not count)])


def _variable(weight: dict[str, Any]) -> events.Variable:
    about = {name: weight[name] for name in ("id", "names", "shape", "dtype", "trained")}
    origin = events.Origin(events.UNKNOWN)
    return events.Variable(**about, origin=origin, used=True)
