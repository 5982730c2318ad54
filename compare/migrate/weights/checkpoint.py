"""Finds a TF1 checkpoint, and gives its values to the legacy program's variables."""

import re
from pathlib import Path

import numpy as np

from ...diagnose.words import listed
from ...errors import InputError
from ...run.script import Script
from ...trace.events import FIXED, UNSURE, Variable
from ...trace.jobs import Job

Values = dict[str, np.ndarray]
_PART = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_LATEST = re.compile(rb'^model_checkpoint_path:\s*"([^"]*)"', re.MULTILINE)
_DEFAULT_NAME = re.compile(r"variable[_\d]*", re.IGNORECASE)


def find_prefix(path: Path) -> Path:
    """From the prefix itself, one of the checkpoint's files, or the folder that holds them."""
    if path.is_dir() and not _index(path).is_file():
        return _latest(path)
    if path.name == "checkpoint" and not _index(path).is_file():
        return _latest(path.parent)
    prefix = Path(_PART.sub("", str(path)))
    if not (_index(prefix).is_file() or prefix.is_file()):  # before 0.12 it was one file
        near = [each.stem for each in sorted(prefix.parent.glob("*.index"))]
        hint = f" That folder has {listed(near)}." if near else ""
        raise InputError(f"There is no checkpoint at {path}: {_index(prefix)} is missing.{hint}")
    return prefix


def files_of(prefix: Path) -> list[Path]:
    return [each for each in prefix.parent.iterdir() if _PART.sub("", each.name) == prefix.name]


def _index(prefix: Path) -> Path:
    return Path(f"{prefix}.index")


def _latest(folder: Path) -> Path:
    """Saver notes its latest path in a file, but the folder may have been moved since."""
    prefixes = [each.with_suffix("") for each in sorted(folder.glob("*.index"))]
    state = folder / "checkpoint"
    noted = _LATEST.search(state.read_bytes()) if state.is_file() else None
    name = re.split(rb"[/\\]", noted[1])[-1].decode(errors="replace") if noted else None
    chosen = [each for each in prefixes if each.name == name] or prefixes
    if not chosen:
        raise InputError(f"There is no checkpoint in {folder}: it has no .index file.")
    if len(chosen) > 1:
        names = listed([each.name for each in chosen])
        raise InputError(f"{folder} holds several checkpoints. Name one of them: {names}.")
    return chosen[0]


class Checkpoint:
    def __init__(self, prefix: Path, legacy: Script) -> None:
        self.name = str(prefix)
        asked = {"checkpoint": str(prefix.resolve())}
        with legacy.trace(Job(True, observer="migrate.weights.reader", mapping=asked)) as answers:
            *stored, end = answers
        if end.error:
            raise InputError(f"{prefix} cannot be read as a checkpoint: {end.error}")
        self._values: dict[str, np.ndarray | None] = stored[0].values

    def key(self, variable: Variable) -> str | None:
        """Saver goes by TensorFlow's name, unless it was given a dictionary."""
        names = sorted(variable.names, key=lambda name: not _DEFAULT_NAME.fullmatch(name))
        return next((name for name in names if self._values.get(name) is not None), None)

    def values(self, variables: list[Variable], is_whole_model: bool) -> Values:
        """By id. Refuses the checkpoint of another model."""
        keys = {variable.id: key for variable in variables if (key := self.key(variable))}
        found = {id: value for id, key in keys.items() if (value := self._values[key]) is not None}
        problems = [
            f"its {keys[v.id]} is {list(found[v.id].shape)}, and the script's is {v.shape}"
            for v in variables
            if v.id in found and list(found[v.id].shape) != v.shape
        ][:1]
        if missing := [v.name for v in variables if v.id not in found and _is_learned(v)]:
            problems.append(f"it lacks {listed(missing)}")
        if (extra := self._strangers(set(keys.values()))) and (is_whole_model or problems):
            problems.append(f"it has {listed(extra)}, which the script does not")
        if problems:
            raise InputError(f"{self.name} belongs to another model: {'; '.join(problems)}.")
        if broken := [keys[id] for id, value in found.items() if not np.isfinite(value).all()]:
            raise InputError(f"{self.name} has NaN or infinite values in {listed(broken)}.")
        return found

    def left_behind(self, moved: list[Variable]) -> list[str]:
        """Slots are named as a group: */Adam stands for W/Adam and b/Adam."""
        keys = {key for variable in moved if (key := self.key(variable))}
        names = [name for name in self._values if name not in keys]
        slots = {name: f"*/{name.rpartition('/')[2]}" for name in names if self._is_slot(name)}
        return list(dict.fromkeys([*slots.values(), *(n for n in names if n not in slots)]))

    def _is_slot(self, name: str) -> bool:
        """A slot's name is its variable's with one part added, perhaps inside another scope."""
        parts = name.split("/")[:-1]
        return any("/".join(parts[first:]) in self._values for first in range(len(parts)))

    def _strangers(self, known: set[str]) -> list[str]:
        """Single values are left out: they are counters, rates and the like."""
        return [
            name
            for name, value in self._values.items()
            if value is not None and value.ndim and name not in known and not self._is_slot(name)
            if not name.startswith("training/")  # Keras numbers its optimizer's slots there
        ]


def _is_learned(variable: Variable) -> bool:
    """Whether the model would not be the same with the value that the script starts it at."""
    is_constant = variable.origin.kind in (FIXED, UNSURE) and not variable.accumulates
    return variable.trained or (variable.used and not is_constant and variable.size > 1)
