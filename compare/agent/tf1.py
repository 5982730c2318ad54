"""Makes today's TensorFlow look like TensorFlow 1.15 to the user's code."""

from __future__ import annotations

import contextlib
import functools
import importlib
import types
from typing import Any, Callable, Sequence

import tensorflow as tf

from . import old_keras, private, private_tf1
from .importing import Lazy, Namespace, redirect_imports
from .patches import Patches

caveats: list[str] = []  # what the script relied on that is not reproduced here
_SWITCHES = ("disable_eager_execution", "disable_v2_behavior")


def pose_as_tf1() -> None:
    """From here on, the user's imports of `tensorflow` and `keras` give what they gave on 1.15."""
    if private.TF2:
        with private.quiet():
            tf.compat.v1.disable_v2_behavior()
        redirect_imports(Patches(), _Imports().find)


def _add_caveat(sentence: str) -> None:
    if sentence not in caveats:
        caveats.append(sentence)


class _Imports:
    """TensorFlow 1's modules, until the script shows that its `tf` means TensorFlow 2.

    It shows that by calling `tf.compat.v1.disable_eager_execution()` or `disable_v2_behavior()`.
    """

    def __init__(self) -> None:
        self.means_tf2 = False
        self._has_chosen_mode = False
        self._given: list[tuple[str, Sequence[str], dict[str, Any]]] = []
        v1 = tf.compat.v1
        inner_keras = Lazy("tensorflow.python.keras", old_keras.inside_tensorflow)
        # Today's tensorflow.python.layers.normalization imports a module that is gone.
        layers = private_tf1.package("python.layers")
        layers = Namespace(layers.__name__, layers, normalization=v1.layers)
        python = private_tf1.package("python")
        python = Namespace(python.__name__, python, keras=inner_keras, layers=layers)
        own = {name: private_tf1.package(name) for name in ("core", "compiler")}
        own.update(python=python, __version__="1.15.5", VERSION="1.15.5")

        def root(switch: Callable[[str], None]) -> Namespace:
            switches = {name: functools.partial(switch, name) for name in _SWITCHES}
            compat = Namespace(
                "tensorflow.compat", v1.compat, v1=Namespace(v1.__name__, v1, **switches)
            )
            return Namespace("tensorflow", v1, compat=compat, **own)

        self._compat = root(self._choose_mode)  # for `import tensorflow.compat.v1 as tf`
        standalone = Lazy("keras", lambda: old_keras.standalone(_add_caveat))
        self._tf1 = {"tensorflow": root(self._switch_to_tf2), "keras": standalone}
        keras_2 = Lazy("keras", lambda: importlib.import_module("tf_keras"))
        tf2 = Namespace("tensorflow", tf, compat=self._compat.compat, python=python)
        self._tf2 = {
            name: _EitherVersion(name, self, new, self._tf1[name])
            for name, new in [("tensorflow", tf2), ("keras", keras_2)]
        }

    def find(self, name: str, fromlist: Sequence[str], scope: dict[str, Any]) -> Any:
        package = name.partition(".")[0]
        if package not in self._tf1:
            return None
        root = (self._tf2 if self.means_tf2 else self._tf1)[package]
        if name.startswith("tensorflow.compat"):
            root = self._compat
        else:
            self._given.append((name, fromlist, scope))
        if private_tf1.is_internal(name):
            __import__(name, fromlist=[each for each in fromlist if each != "keras"])
        module = _submodule(root, name)
        return module if fromlist else root

    def _choose_mode(self, switch: str) -> None:
        """Turning off only eager execution leaves the rest of TensorFlow 2's behaviour on."""
        with private.quiet():
            if switch == "disable_eager_execution" and not self._has_chosen_mode:
                private_tf1.enable_v2_graphs()
            self._has_chosen_mode = True
            getattr(tf.compat.v1, switch)()

    def _switch_to_tf2(self, switch: str) -> None:
        """Imports come before this call, so the names that they bound are bound again."""
        self._choose_mode(switch)
        self.means_tf2 = True
        for name, fromlist, scope in self._given:
            package = name.partition(".")[0]
            old, new = (_submodule(roots[package], name) for roots in (self._tf1, self._tf2))
            pairs = [(self._tf1[package], self._tf2[package]), (old, new)]
            for each in old.__all__ if "*" in fromlist else fromlist:
                with contextlib.suppress(AttributeError):
                    pairs.append((getattr(old, each), getattr(new, each)))
                self.means_tf2 = True  # importing a name is not yet using it
            swaps = {id(was): now for was, now in pairs}
            scope.update({key: swaps[id(was)] for key, was in scope.items() if id(was) in swaps})


class _EitherVersion(Namespace):
    """TensorFlow 2's module, until the use of a name that only 1.15 has settles it for 1.15."""

    def __init__(self, name: str, imports: _Imports, new: Any, old: Any) -> None:
        super().__init__(name, new, old, _imports=imports)

    def __getattr__(self, name: str) -> Any:
        new, old = self._sources
        if name.startswith("__") or not hasattr(old, name):
            return super().__getattr__(name)
        if not hasattr(new, name):
            self._imports.means_tf2 = False
        # Today's Keras optimizers refuse graph mode. Up to TensorFlow 2.10 they were 1.15's.
        if name == "optimizers" and self._imports.means_tf2:
            return tf.compat.v1.keras.optimizers
        if not self._imports.means_tf2:
            return getattr(old, name)
        value = getattr(new, name)
        if isinstance(value, types.ModuleType) and name != "compat":
            return _EitherVersion(
                f"{self.__name__}.{name}", self._imports, value, getattr(old, name)
            )
        return value


def _submodule(root: Any, name: str) -> Any:
    module = functools.reduce(
        lambda parent, part: getattr(parent, part, None), name.split(".")[1:], root
    )
    if not isinstance(module, types.ModuleType):
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    return module
