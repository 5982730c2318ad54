"""Makes the file for the user out of the rewrite's variables. Runs in the rewrite's process."""

from __future__ import annotations

import gc
import io
import os
import tempfile
import zipfile
from collections import Counter
from typing import Any

import numpy as np

from ...agent.tracked import Tracked
from .messages import KERAS, Exported, Request


def export(request: Request, given: list[Tracked], every: list[Tracked], names: Any) -> Exported:
    """`given` hold the checkpoint's values. `names` are the script's, by the id of each object."""
    if request.export != KERAS:
        return _arrays(given)
    models = _models(every)
    if request.model:
        chosen = [
            each for each in models if request.model in (names.get(id(each[0])), each[0].name)
        ]
    else:
        weights = {v for v in given if v.trained} or {v for v in given if v.trainable}
        chosen = [each for each in models if weights <= set(each[1])]
    if not chosen:
        named = [names[id(model)] for model, _ in models if id(model) in names]
        return Exported(problem=_no_model(request, named or [model.name for model, _ in models]))
    # Of those that hold the most of the checkpoint, the one that the script has a name for.
    model, held = max(
        chosen, key=lambda each: (len(set(each[1]) & set(given)), id(each[0]) in names)
    )
    lone = [v.names[0] for v in held if v.trainable and v not in given]
    if lone:
        return Exported(problem=f"the model's {', '.join(lone)} has no partner in the original")
    return Exported(_bytes(_weights_file(model)), {v.id: v.names[0] for v in held if v in given})


def _arrays(given: list[Tracked]) -> Exported:
    counts = Counter(variable.names[0] for variable in given)
    names: dict[str, str] = {}
    for variable in given:  # a name that several share gives way to the script's own
        stem = name = variable.names[0 if counts[variable.names[0]] == 1 else -1]
        while name in names.values():
            counts[f"{stem}_"] += 1
            name = f"{stem}_{counts[f'{stem}_']}"
        names[variable.id] = name
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:  # np.savez could not take a variable called `file`
        for variable in given:
            with archive.open(f"{names[variable.id]}.npy", "w", force_zip64=True) as member:
                np.save(member, np.asarray(variable.read()))
    return Exported(_bytes(file.getvalue()), names)


def _models(every: list[Tracked]) -> list[tuple[Any, list[Tracked]]]:
    """The Keras models that are alive, each with its variables."""
    tracked = {variable.python_id: variable for variable in every if not variable.auxiliary}
    models = [each for each in gc.get_objects() if _is_model(type(each))]
    return [
        (
            model,
            [tracked[key] for weight in model.weights for key in _ids(weight) if key in tracked],
        )
        for model in models
        if model.built
    ]


def _is_model(kind: type) -> bool:
    return any(base.__name__ == "Model" and "keras" in base.__module__ for base in kind.__mro__)


def _ids(weight: Any) -> tuple[int, int]:
    """Keras 3 keeps a TensorFlow variable inside each of its own."""
    return id(weight), id(weight.value)


def _weights_file(model: Any) -> bytes:
    import h5py

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model" + KERAS)
        model.save_weights(path)
        # The optimizer's state is that of the updates just made, and not the checkpoint's.
        content = io.BytesIO()
        with h5py.File(path, "r") as saved, h5py.File(content, "w") as kept:
            kept.attrs.update(saved.attrs)
            for name in set(saved) - {"optimizer"}:
                saved.copy(name, kept)
    return content.getvalue()


def _no_model(request: Request, models: list[str]) -> str:
    known = ", ".join(dict.fromkeys(models))
    if not models:
        return "the rewrite has no Keras model. Write its variables to a .npz file"
    if request.model:
        return f"the rewrite has no Keras model called {request.model}. It has {known}"
    return (
        f"no one Keras model holds all the rewrite's weights. Choose one of {known} with --model, "
        "or write them all to a .npz file"
    )


def _bytes(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)
