"""The `keras` package and `tensorflow.python.keras` of TensorFlow 1's time, built on Keras 2.

Standalone Keras had other defaults than tf.keras. Those that its last releases, 2.2.4 and 2.3.1,
agree on are reproduced. Relying on any other adds a caveat.
"""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

import tensorflow as tf

from .importing import Lazy, Namespace
from .patches import Patches
from .private_tf1 import keras_source

# The files that each package was split into. Scripts import from them by name.
_FILES = {
    "layers": "core convolutional convolutional_recurrent cudnn_recurrent embeddings local merge "
    "noise normalization pooling recurrent wrappers advanced_activations",
    "utils": "np_utils data_utils generic_utils io_utils layer_utils vis_utils",
    "engine": "topology training base_layer input_layer network sequential saving",
    "backend": "tensorflow_backend common",
    "callbacks": "callbacks",
    "optimizer_v2": "adadelta adagrad adam adamax ftrl gradient_descent nadam rmsprop",
}
# For each optimizer: how many leading arguments kept their places, and the defaults that differ.
_OPTIMIZERS: dict[str, tuple[int, dict[str, float]]] = {
    "SGD": (2, {}),
    "RMSprop": (2, {}),
    "Adagrad": (1, {"learning_rate": 0.01, "initial_accumulator_value": 0.0}),
    "Adadelta": (3, {"learning_rate": 1.0}),
    "Adam": (4, {}),
    "Adamax": (4, {"learning_rate": 0.002}),
    "Nadam": (4, {"learning_rate": 0.002}),
}
_COUNT_STEPS = ("Adam", "Adamax", "Nadam")
_GATED_LAYERS = ("LSTM", "LSTMCell", "GRU", "GRUCell")
_ADVICE = "Run it on the Keras that it was written for, with --legacy-python."


def inside_tensorflow() -> Namespace:
    return _package("tensorflow.python.keras", {})


def standalone(add_caveat: Callable[[str], None]) -> Namespace:
    api = tf.compat.v1.keras

    def caveat(what: str) -> None:
        add_caveat(f"The legacy program uses standalone Keras's {what}. {_ADVICE}")

    optimizers = {name: _optimizer(name, caveat) for name in _OPTIMIZERS}
    optimizers.update({name.lower(): kind for name, kind in optimizers.items()})
    layers = {name: _gated_layer(name, caveat) for name in _GATED_LAYERS}
    layers["BatchNormalization"] = _subclass(
        api.layers.BatchNormalization,
        lambda *_: caveat("BatchNormalization, whose moving averages differ from tf.keras's"),
    )

    def get(original: Any, identifier: Any, **options: Any) -> Any:
        kind = optimizers.get(identifier.lower()) if isinstance(identifier, str) else None
        return kind() if kind else original(identifier, **options)

    @functools.lru_cache(None)
    def models() -> Any:
        """A script that takes its models from here means these in `compile("adadelta")`."""
        Patches().wrap(keras_source("optimizers"), "get", get)
        return api.models

    limits = api.constraints
    own = {
        "layers": layers,
        "optimizers": {**optimizers, "get": functools.partial(get, api.optimizers.get)},
        "constraints": {
            kind.__name__.lower(): kind for kind in (limits.MaxNorm, limits.NonNeg, limits.UnitNorm)
        },
    }
    return _package("keras", own, Lazy("keras.models", models), __version__="2.2.4")


def _package(name: str, own: dict[str, Any], models: Any = None, **more: Any) -> Namespace:
    api = tf.compat.v1.keras
    models = models or api.models
    sources = {
        "layers": [api.layers, keras_source("layers")],
        "utils": [api.utils, keras_source("utils.generic_utils"), keras_source("utils")],
        "engine": [api.layers, api.utils, models],
        "backend": [api.backend, keras_source("backend")],
        "models": [models, Namespace("", Input=api.Input, InputLayer=api.layers.InputLayer)],
        "objectives": [api.losses],
        "optimizer_v2": [api.optimizers],
        **{part: [getattr(api, part)] for part in ("callbacks", "constraints", "optimizers")},
    }
    parts = {}
    for part, modules in sources.items():
        parts[part] = Namespace(f"{name}.{part}", *modules, **own.get(part, {}))
        for file in _FILES.get(part, "").split():
            contents = Namespace(f"{name}.{part}.{file}", *modules, **own.get(part, {}))
            setattr(parts[part], file, contents)
    return Namespace(name, _Models(models), api, **parts, **more)


class _Models:
    """`keras.Model` and `keras.Sequential`, looked up only when they are used."""

    def __init__(self, models: Any) -> None:
        self._models = models

    Model = property(lambda self: self._models.Model)
    Sequential = property(lambda self: self._models.Sequential)


def _subclass(base: type, adjust: Callable[[Any, dict[str, Any]], None], **methods: Any) -> type:
    """`base` under the same name, with `adjust(args, kwargs)` called before its constructor."""
    construct = base.__init__  # type: ignore[misc]

    @functools.wraps(construct)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        adjust(args, kwargs)
        construct(self, *args, **kwargs)

    return type(
        base.__name__, (base,), {"__init__": __init__, "__module__": base.__module__, **methods}
    )


def _optimizer(name: str, caveat: Callable[[str], None]) -> type:
    base = getattr(tf.compat.v1.keras.optimizers, name)
    in_place, defaults = _OPTIMIZERS[name]

    def adjust(args: Any, kwargs: dict[str, Any]) -> None:
        if len(args) > in_place:
            caveat(f"{name} with arguments by position, and their order changed between releases")
        if kwargs.get("clipnorm"):  # it clipped all the gradients together
            kwargs["global_clipnorm"] = kwargs.pop("clipnorm")
            if kwargs.get("clipvalue"):
                caveat("clipnorm with clipvalue, which tf.keras applies in the other order")
        for key, value in defaults.items():
            if not (key == "learning_rate" and args):
                kwargs.setdefault(key, value)

    def get_gradients(self: Any, loss: Any, params: Any) -> list[Any]:
        if name in _COUNT_STEPS or self.get_config()["decay"]:
            # On TensorFlow 1.15 the increment wins, and Adam's first step is a quarter shorter.
            caveat(f"{name}, which reads its step count in a race with incrementing it")
        # It had no sparse updates, so momentum also moved an embedding's unused rows.
        return [tf.convert_to_tensor(each) for each in base.get_gradients(self, loss, params)]

    return _subclass(base, adjust, get_gradients=get_gradients)


def _gated_layer(name: str, caveat: Callable[[str], None]) -> type:
    base = getattr(tf.compat.v1.keras.layers, name)

    def adjust(args: Any, kwargs: dict[str, Any]) -> None:
        position = list(inspect.signature(base).parameters).index("recurrent_activation")
        if "recurrent_activation" not in kwargs and len(args) <= position:
            caveat(
                f"{name} with its default recurrent_activation, which was hard_sigmoid before "
                "Keras 2.3 and sigmoid from then on"
            )

    return _subclass(base, adjust)
