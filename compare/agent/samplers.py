"""TensorFlow's candidate samplers, in NumPy, so that they can draw from a shared key."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

SAMPLERS = [f"{kind}_candidate_sampler" for kind in ("uniform", "log_uniform", "fixed_unigram")]


def sample_candidates(
    name: str, arguments: dict[str, Any]
) -> Callable[[np.random.RandomState, np.ndarray], list[np.ndarray]]:
    """A function that gives candidates, and the expected counts of the true classes and of them."""
    count, classes = arguments["num_sampled"], np.arange(arguments["range_max"])
    weights = np.log1p(1 / (classes + 1)) if name.startswith("log") else np.ones(len(classes))
    if name.startswith("fixed"):
        unigrams = np.asarray(arguments["unigrams"], float) ** arguments["distortion"]
        weights = np.concatenate([np.zeros(arguments["num_reserved_ids"]), unigrams])
    chances = weights / weights.sum()
    bounds = np.cumsum(chances)[:-1]
    if arguments["unique"] and count > np.count_nonzero(chances):
        raise ValueError("Sampler's range is too small.")

    def sample(source: np.random.RandomState, true_classes: np.ndarray) -> list[np.ndarray]:
        drawn = np.searchsorted(bounds, source.random_sample(count), "right")
        tries = count
        while arguments["unique"] and len(set(drawn.tolist())) < len(drawn) or len(drawn) < count:
            drawn = np.array(list(dict.fromkeys(drawn.tolist())))
            more = np.searchsorted(bounds, source.random_sample(count - len(drawn)), "right")
            drawn, tries = np.concatenate([drawn, more]), tries + len(more)

        def expected(which: np.ndarray) -> np.ndarray:
            chance = chances[which]
            counts = chance * count if tries == count else -np.expm1(tries * np.log1p(-chance))
            return counts.astype(np.float32)

        return [drawn.astype(np.int64), expected(true_classes), expected(drawn)]

    return sample
