"""Runs both versions of regression.py. Only this file of the package needs TensorFlow."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from compare.result import Series, Source
from legacy_graph.scaling import Problem, checkpoints

Progress = Callable[[str], None]


def load_twins() -> dict[str, ModuleType]:
    return {
        "legacy": import_module("legacy_graph.regression"),
        "eager": import_module("eager.regression"),
    }


def train_twins(problem: Problem, progress: Progress) -> Series:
    """Return both sides' standardised weights at the start and at each checkpoint."""
    progress("Loading TensorFlow")
    twins = load_twins()
    import tensorflow as tf
    from tensorflow.python.eager.context import eager_mode

    updates = checkpoints(problem.updates)
    paths = {side: [np.zeros(problem.x.shape[1])] for side in twins}
    # A caller who is migrating may have turned eager execution off, or be inside a graph.
    with eager_mode(), tf.device("/CPU:0"), np.errstate(all="ignore"):
        for side, twin in twins.items():
            for done, weights in zip(updates, twin.descend(problem, updates), strict=True):
                paths[side].append(weights)
                progress(f"Training {side}: update {done:,} of {problem.updates:,}")
    return Series(np.array([0, *updates]), np.array(paths["legacy"]), np.array(paths["eager"]))


def twin_sources() -> tuple[Source, Source]:
    legacy, eager = (
        Source(f"{twin.__package__}/regression.py", Path(str(twin.__file__)).read_text("utf-8"))
        for twin in load_twins().values()
    )
    return legacy, eager
