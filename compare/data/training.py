"""Runs both versions of regression.py. Only this file of the package needs TensorFlow."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from compare.result import Series
from compare.twins import load_twins
from legacy_graph.scaling import Problem, checkpoints

Progress = Callable[[str], None]


def train_twins(problem: Problem, progress: Progress) -> Series:
    """Return both sides' standardised weights at the start and at each checkpoint."""
    progress("Loading TensorFlow")
    updates = checkpoints(problem.updates)
    descents = [twin.descend(problem, updates) for twin in load_twins("regression")]
    # Threads train the two at once, and start outside any graph or tape of the caller's.
    with ThreadPoolExecutor(len(descents)) as pool:
        # The first stretch builds the graph and imports more of TensorFlow, so take turns.
        path = [[pool.submit(_advance, descent).result() for descent in descents]]
        for target in updates[1:]:
            progress(f"Training to update {target:,} of {problem.updates:,}")
            path.append(list(pool.map(_advance, descents)))
    legacy, eager = np.insert(path, 0, 0.0, axis=0).swapaxes(0, 1)
    return Series(np.array([0, *updates]), legacy, eager)


def _advance(descent: Iterator[np.ndarray]) -> np.ndarray:
    import tensorflow as tf

    from compare.agent.private import eager_mode

    # A caller who is migrating may well have turned eager execution off.
    with eager_mode(), tf.device("/CPU:0"), np.errstate(all="ignore"):
        return next(descent)
