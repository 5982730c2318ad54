"""Pairs the programs' variables, tries the checkpoint in both, and only then writes the file."""

import contextlib
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...agent.remedies import remedy
from ...diagnose.words import listed
from ...errors import InputError
from ...files import refuse_unwritable, replacing
from ...matching.choices import Chooser
from ...matching.mapping import mapped
from ...matching.structure import pair
from ...matching.transforms import Link
from ...run.pair import run_pair
from ...run.passes import Options, Passes, Setup
from ...run.script import Script
from ...trace.events import End, Variable
from . import outputs
from .checkpoint import Checkpoint, Values, files_of, find_prefix
from .messages import KERAS, NUMPY, Exported, Forward, Request
from .outputs import Gap

UPDATES = 8  # enough for every optimizer of a GAN to take its turn
_SEARCHED_BATCHES = 300  # of the original's, for an example that is in the rewrite's first
_EVALUATIONS = 4  # that are looked through for the model, in a script that does not train


class Mismatch(Exception):
    """The rewrite is not the model that the checkpoint was trained in."""


@dataclass(frozen=True)
class Transfer:
    moved: dict[str, str]  # how each variable in the file was made from the checkpoint's
    values: int
    gap: Gap
    left_behind: list[str]
    notes: list[str]


class _Pairing(NamedTuple):
    links: list[Link]
    old: list[Variable]
    new: list[Variable]
    updates: tuple[int, int]  # that each program made


def move_weights(
    old: Script,
    new: Script,
    checkpoint_path: Path,
    output: Path,
    *,
    model: str | None = None,
    mapping: Mapping[str, str] | None = None,
    updates: int | None = None,
    progress: Callable[[str], None] = lambda status: None,
) -> Transfer:
    """Raises Mismatch or InputError, and then leaves `output` as it was."""
    kind = next((each for each in (KERAS, NUMPY) if output.name.endswith(each)), None)
    if not kind:
        raise InputError(
            f"{output} has to end in {KERAS}, for a Keras model, or in {NUMPY}, for any variables."
        )
    if model and kind != KERAS:
        raise InputError(f"--model chooses the Keras model for a {KERAS} file.")
    prefix = find_prefix(checkpoint_path)
    refuse_unwritable(output, [Path(old.name), Path(new.name), *files_of(prefix)])
    progress("reading the checkpoint")
    checkpoint = Checkpoint(prefix, old)
    options = Options(updates or UPDATES, dict(mapping or {}), progress=progress)
    mismatch = None
    for pairing in _pairings(old, new, options):
        stored = checkpoint.values(pairing.old, is_whole_model=bool(pairing.updates[0]))
        _refuse_lone_variables(pairing)
        links = [link for link in pairing.links if set(link.partners) <= set(stored)]
        values = {link.id: link.source.apply(stored) for link in links}
        progress("comparing the outputs")
        with tempfile.TemporaryDirectory() as folder:
            trial = _Trial(old, new, pairing, Path(folder), stored, values)
            try:
                gap, exported, notes = trial.verify(Request(export=kind, model=model))
                break
            except Mismatch as found:
                mismatch = mismatch or found
    else:
        assert mismatch
        raise mismatch
    if exported.content is None:
        raise InputError(f"Cannot write {output}: {exported.problem}.")
    with replacing(output) as file:
        file.write(exported.content.data)
    links = [link for link in links if link.id in exported.names]
    partners = {key for link in links for key in link.partners}
    if any(link.reorders_features for link in links):
        notes.append("The rewrite takes its features in another order, and the weights follow it.")
    return Transfer(
        {exported.names[link.id]: str(link.source) for link in links},
        sum(values[link.id].size for link in links),
        gap,
        checkpoint.left_behind([v for v in pairing.old if v.id in partners]),
        notes,
    )


def _pairings(old: Script, new: Script, options: Options) -> Iterator[_Pairing]:
    """The likeliest pairing, and then any other that a check would find."""
    with contextlib.closing(Passes(old, new, options, Setup())) as passes:
        run = passes.run("pairing the variables", patient=True)
    _refuse_crash(old, run.legacy.end, legacy=True)
    _refuse_crash(new, run.eager.end, legacy=False)
    updates = run.legacy.count, run.eager.count
    if not all(updates):
        yield _by_structure(old, new, run.legacy.variables, updates, options.mapping)
        return
    yield _Pairing(run.paired, run.legacy.variables, run.eager.variables, updates)
    checked = run_pair(old, new, options).judged
    if checked.paired != run.paired:
        yield _Pairing(checked.paired, checked.legacy.variables, checked.eager.variables, updates)


def _by_structure(
    old: Script,
    new: Script,
    declared: list[Variable],
    updates: tuple[int, int],
    mapping: dict[str, str],
) -> _Pairing:
    """A check pairs variables as they train, so a program that only predicts needs this."""
    olds, news = (
        _first_pass(script, Request(), made)[0].variables
        for script, made in zip((old, new), updates)
    )
    links = list(mapped(olds, news, mapping))
    links += pair(olds, news, Chooser(), links)
    known = {variable.id: variable for variable in [*declared, *olds]}
    return _Pairing(links, list(known.values()), news, updates)


def _refuse_lone_variables(pairing: _Pairing) -> None:
    taken = {key for link in pairing.links for key in link.partners}
    linked = {link.id for link in pairing.links}
    problems = [
        f"the {side}'s {listed(lone)}"
        for side, variables, paired in [
            ("original", pairing.old, taken),
            ("rewrite", pairing.new, linked),
        ]
        if (lone := [f"{v.name} {v.shape}" for v in variables if v.trained and v.id not in paired])
    ]
    if problems:
        raise Mismatch(
            f"There is no partner for {', nor for '.join(problems)}. If there is one, name it "
            "with --map."
        )


class _Trial:
    """Runs both programs from the checkpoint's values."""

    def __init__(
        self, old: Script, new: Script, pairing: _Pairing, folder: Path, *values: Values
    ) -> None:
        self._old, self._new, self._pairing, self._folder = old, new, pairing, folder
        self._values = self._save("old", values[0]), self._save("new", values[1])
        self._moved = {link.id: link.name for link in pairing.links if link.id in values[1]}

    def verify(self, request: Request) -> tuple[Gap, Exported, list[str]]:
        """In inference mode, which tries the state too. Else as written, if one has no switch."""
        gap, passes, (exported,), notes = self._compare(request)
        tried = {variable.id for variable in passes[1].variables}
        state = {v.id for v in self._pairing.new if v.accumulates and v.id in self._moved}
        if state and not (gap and gap.is_rounding):
            again, written, _, notes = self._compare(replace(request, inference=False, export=None))
            has_no_switch = any(_is_same(*each) for each in zip(passes, written))
            if has_no_switch and again and again.is_rounding:
                gap, tried = again, tried - state
        if gap is None:
            shapes = [[list(each.shape) for each in s.outputs[: s.heads]] for s in passes]
            raise Mismatch(
                f"The outputs cannot be compared: the original's have the shapes {shapes[0]}, and "
                f"the rewrite's {shapes[1]}."
            )
        if not gap.is_rounding:
            raise Mismatch(
                f"From the checkpoint's values, the outputs on the first batch differ by "
                f"{gap.observed:.2g}, where rounding allows {gap.allowed:.2g}. {' '.join(notes)} "
                f"`tfparity scripts {self._old.name} {self._new.name}` says where they diverge."
            )
        if untried := [name for id, name in exported.names.items() if id not in tried]:
            notes.append(f"The outputs compared do not depend on {listed(untried)}.")
        return gap, exported, notes

    def _compare(self, request: Request) -> tuple[Gap | None, list[Forward], list[Any], list[str]]:
        updates = self._pairing.updates
        asked = replace(request, values=self._values[0], export=None)
        # Variables that a later update brings into use have to exist before they can be saved.
        last = 1 + max((link.update for link in self._pairing.links), default=0)
        new, exported = _first_pass(
            self._new, replace(request, values=self._values[1]), updates[1], last
        )
        old, _ = _first_pass(self._old, asked, updates[0])
        gap, notes = outputs.gap(old, new), []
        if not ((gap and gap.is_rounding) or outputs.have_the_same_batch(old, new)):
            if not all(updates) or self._have_the_same_data(asked, new):
                batch = self._save("batch", {f"{i:04}": x for i, x in enumerate(new.inputs)})
                old, _ = _first_pass(self._old, replace(asked, batch=batch), updates[0])
                gap, notes = outputs.gap(old, new), ["Both were given the rewrite's first batch."]
            else:
                notes = ["The two are not given the same data."]
        return gap, [old, new], exported, notes

    def _have_the_same_data(self, request: Request, new: Forward) -> bool:
        """A rewrite may take the examples in another order, but has to prepare them alike."""
        job = request.job(_SEARCHED_BATCHES, _SEARCHED_BATCHES)
        with self._old.trace(job) as answers:
            passes = (each for each in answers if isinstance(each, Forward))
            return any(outputs.share_an_input(old, new) for old in passes)

    def _save(self, name: str, arrays: Values) -> str:
        path = self._folder / f"{name}.npz"
        np.savez(path, allow_pickle=False, **arrays)
        return str(path)


def _first_pass(
    script: Script, request: Request, updates: int, limit: int = 1
) -> tuple[Forward, list[Exported]]:
    """That of the first update. With no updates, the first evaluation of the whole model."""
    passes: list[Forward] = []
    exported: list[Exported] = []
    with contextlib.closing(_answers(script, request, limit)) as answers:
        for each in answers:
            if isinstance(each, Exported):
                exported.append(each)
            elif each.trains == bool(updates) and len(passes) < (1 if updates else _EVALUATIONS):
                passes.append(each)
                if updates and not request.export:
                    break
    if not passes:
        raise InputError(f"{script.name} never runs a model on data, so it cannot be compared.")
    return max(passes, key=lambda each: len(each.variables)), exported


def _answers(script: Script, request: Request, limit: int) -> Generator[Any, None, None]:
    with script.trace(request.job(1, limit)) as answers:
        for each in answers:
            if isinstance(each, End):
                _refuse_crash(script, each, legacy=False)
            else:
                yield each


def _is_same(one: Forward, other: Forward) -> bool:
    gap = outputs.gap(one, other)
    return bool(gap and gap.is_rounding)


def _refuse_crash(script: Script, end: End, legacy: bool) -> None:
    if end.error:
        said = end.traceback or end.error
        raise InputError(f"{script.name} failed:\n{said}\n{remedy(said, legacy) or ''}".strip())
