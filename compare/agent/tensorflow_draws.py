"""Shares TensorFlow's draws, by putting a call to Draws in place of each random operation.

What is done with the numbers, such as scaling them or comparing them with a rate, is left to the
program. Where an operation has a seed, it is still run, for a token: equal tokens show a repeat.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import threading
from typing import Any, Callable, ContextManager, Iterator

import numpy as np
import tensorflow as tf

from ..trace.events import STARTING
from . import frames, private
from .draws import Draws, Site, generator
from .patches import Patches
from .samplers import SAMPLERS, sample_candidates

_FAMILIES = {
    "random_ops": {
        "random_standard_normal": "normal",
        "truncated_normal": "truncated",
        "random_uniform": "uniform",
        "random_uniform_int": "integers",
        "random_shuffle": "permutation",
        "multinomial": "multinomial",
    },
    "stateless_random_ops": {"stateless_multinomial": "multinomial"},
    "stateless_random_ops_v2": {
        "stateless_random_normal_v2": "normal",
        "stateless_truncated_normal_v2": "truncated",
        "stateless_random_uniform_v2": "uniform",
        "stateless_random_uniform_int_v2": "integers",
        "stateless_shuffle": "permutation",
    },
    "candidate_sampling_ops": dict.fromkeys(SAMPLERS, "sampler"),
}
_UNSHARED = {
    "random_ops": ["random_gamma", "random_poisson_v2", "parameterized_truncated_normal"],
    "stateless_random_ops": ["stateless_random_binomial", "stateless_random_poisson"],
    "stateless_random_ops_v2": ["stateless_random_gamma_v3"],
    "candidate_sampling_ops": ["learned_unigram_candidate_sampler"],
    "data_flow_ops": ["random_shuffle_queue_v2"],
    "image_ops": ["sample_distorted_bounding_box_v2"],
    "nn_ops": ["fractional_max_pool", "fractional_avg_pool"],
}


class TensorFlowDraws:
    def __init__(
        self,
        patches: Patches,
        draws: Draws,
        muted: Callable[[], ContextManager[None]] = contextlib.nullcontext,
        drew: Callable[[Any, str], None] = lambda tensor, family: None,
    ) -> None:
        self.draws, self.muted, self._drew = draws, muted, drew
        self._local = threading.local()
        self._loops: dict[Any, int] = {}
        self._seeds = itertools.count(1)
        self.token_op = private.generated_ops("random_ops").random_uniform_int
        for module, name, family in _operations(_FAMILIES):
            signature = inspect.signature(getattr(module, name))
            patches.wrap(module, name, functools.partial(self._share, (name, family, signature)))
        for module, name, _ in _operations({k: dict.fromkeys(v) for k, v in _UNSHARED.items()}):
            patches.wrap(module, name, functools.partial(self._repeatable, name))
        patches.wrap(*private.hook("dropout"), self._dropout)

    def site(self, what: str) -> Site:
        eager = tf.executing_eagerly()
        ahead = not eager and private.in_dataset_function()
        return self.draws.site(what, in_graph=not eager, ahead=ahead)

    def call(
        self, function: Callable[..., Any], inputs: list[Any], dtypes: list[Any], family: str
    ) -> list[Any]:
        """Has `function` make tensors from the values of `inputs`, now or when the graph runs."""
        function.family = family  # type: ignore[attr-defined]
        inputs = [tf.convert_to_tensor(each) for each in inputs]
        if not tf.executing_eagerly():
            # tf.function cannot lift out an initializer that is chained to earlier draws.
            is_lifted = self.draws.phase == STARTING and not private.in_v1_graph()
            return private.python_op(function, inputs, dtypes, stateful=not is_lifted)
        return [tf.constant(each) for each in function(*[np.asarray(each) for each in inputs])]

    def _dropout(self, original: Callable[..., Any], x: Any, rate: Any, *a: Any, **k: Any) -> Any:
        self._local.rate = rate
        try:
            return original(x, rate, *a, **k)
        finally:
            self._local.rate = None

    def _repeatable(self, kind: str, original: Any, *args: Any, **kwargs: Any) -> Any:
        """What cannot be shared is at least the same each time that one side runs."""
        self.draws.cannot_share(kind)
        if "seed2" in kwargs and not (kwargs["seed"] or kwargs["seed2"]):
            kwargs.update(seed=1 + self.draws.job.legacy, seed2=next(self._seeds))
        return original(*args, **kwargs)

    def _share(self, about: tuple[str, str, Any], original: Any, *args: Any, **kwargs: Any) -> Any:
        name, family, signature = about
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        arguments = given.arguments
        if getattr(self._local, "rate", None) is not None and frames.in_dry_run():
            return tf.zeros(arguments["shape"], arguments["dtype"])  # a mask that nothing uses
        if private.is_saving() or arguments.get("vocab_file") or arguments.get("num_shards", 1) > 1:
            return self._repeatable(name, original, *args, **kwargs)
        with self.muted():
            token = self._token(arguments)
        if family == "permutation":
            value = tf.convert_to_tensor(arguments["value"])
            if value.shape.ndims == 0:
                return value
            order = self._numbers("shuffle", family, tf.shape(value)[:1], tf.int64, token)
            return _shaped(tf.gather(value, order), value.shape)
        if family == "multinomial":
            return self._multinomial(arguments, token)
        if family == "sampler":
            with self.muted():
                return self._candidates(name, arguments, token)
        if family == "integers":
            low, high = (tf.convert_to_tensor(arguments[key]) for key in ("minval", "maxval"))
            fractions = self._numbers("sample", family, arguments["shape"], tf.float64, token)
            return low + tf.cast(fractions * tf.cast(high - low, tf.float64), low.dtype)
        return self._numbers(
            "noise", family, arguments["shape"], tf.as_dtype(arguments["dtype"]), token
        )

    def _token(self, arguments: dict[str, Any]) -> Any:
        if "key" in arguments:
            return tf.concat([tf.bitcast(arguments[k], tf.int64) for k in ("key", "counter")], 0)
        if "seed2" not in arguments:
            return tf.cast(arguments["seed"], tf.int64)
        if not (arguments["seed"] or arguments["seed2"]):
            return np.zeros(0, np.int64)
        bounds = np.int64(0), np.int64(2**62)
        return self.token_op([1], *bounds, seed=arguments["seed"], seed2=arguments["seed2"])

    def _numbers(self, what: str, family: str, shape: Any, dtype: Any, token: Any) -> Any:
        rate = getattr(self._local, "rate", None)
        site = self.site(what if rate is None else "dropout")
        made_as = dtype if dtype in (tf.float64, tf.int64) else tf.float32
        largest = 1 - 2.0 ** -{tf.float16: 11, tf.bfloat16: 8}.get(dtype, 24)

        def draw(sides: np.ndarray, token: np.ndarray, *more: np.ndarray) -> list[np.ndarray]:
            sides, iteration, rate = sides.tolist(), more[:loops], more[loops:]
            if 0 in sides or (rate and not rate[0]):  # a rate of 0 keeps everything anyway
                return [np.zeros(sides, made_as.as_numpy_dtype)]
            settings = {"rate": float(rate[0])} if rate else {}
            here = site.at(tuple(map(int, iteration))) if loops else site
            values = self.draws.take(here, family, sides, settings, token.tobytes() or None)
            values = np.asarray(values, made_as.as_numpy_dtype)
            return [
                np.asarray(np.minimum(values, largest), values.dtype)
                if family == "uniform"
                else values
            ]

        with self.muted():
            shape = tf.convert_to_tensor(shape, dtype_hint=tf.int32)
            # A TF1 loop runs its iterations side by side, so they draw in no fixed order.
            counters = [] if tf.executing_eagerly() else private.loop_counters()
            if counters:
                site.loop = self._loops.setdefault(counters[0].op, site.serial)
            inputs, loops = [shape, token, *counters, *[rate] * (rate is not None)], len(counters)
            result = tf.cast(
                tf.reshape(self.call(draw, inputs, [made_as], family)[0], shape), dtype
            )
        if tf.executing_eagerly():
            self._drew(result, family)
        return result

    def _multinomial(self, arguments: dict[str, Any], token: Any) -> Any:
        """By the inverse of the cumulative distribution, as NumPy's `choice` samples."""
        logits = tf.convert_to_tensor(arguments["logits"])
        shape = tf.stack([tf.shape(logits)[0], tf.cast(arguments["num_samples"], tf.int32)])
        fractions = self._numbers("sample", "uniform", shape, tf.float64, token)
        with self.muted():
            bounds = tf.cumsum(tf.nn.softmax(tf.cast(tf.stop_gradient(logits), tf.float64)), 1)
            passed = fractions[:, :, None] >= bounds[:, None, :-1]
            return tf.reduce_sum(tf.cast(passed, arguments["output_dtype"] or tf.int64), 2)

    def _candidates(self, name: str, arguments: dict[str, Any], token: Any) -> Any:
        site, count = self.site("candidate sampler"), arguments["num_sampled"]
        settings = {"samples": count, "classes": arguments["range_max"]}
        sample = sample_candidates(name, arguments)

        def draw(classes: np.ndarray, token: np.ndarray) -> list[np.ndarray]:
            (source,) = self.draws.sources(
                site, "sampler", [count], settings, token.tobytes() or None
            )[:1]
            return sample(generator(source.key), classes)

        classes = tf.convert_to_tensor(arguments["true_classes"], tf.int64)
        made = self.call(draw, [classes, token], [tf.int64, tf.float32, tf.float32], "sampler")
        shapes = [count], classes.shape, [count]
        return private.candidates(name, [_shaped(*each) for each in zip(made, shapes)])


def _operations(table: dict[str, dict[str, Any]]) -> Iterator[tuple[Any, str, Any]]:
    """Those that this version of TensorFlow has."""
    for module_name, operations in table.items():
        with contextlib.suppress(ImportError):
            module = private.generated_ops(module_name)
            yield from ((module, *each) for each in operations.items() if hasattr(module, each[0]))


def _shaped(tensor: Any, shape: Any) -> Any:
    tensor.set_shape(shape)
    return tensor
