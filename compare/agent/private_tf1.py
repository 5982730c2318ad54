"""The private names of TensorFlow and Keras 2 that running a TF1 script needs."""

from __future__ import annotations

import importlib
import re
from typing import Any

import tensorflow as tf
from tensorflow.python import tf2
from tensorflow.python.eager import context


def package(name: str) -> Any:
    """One of the packages that `tensorflow` hides from its attributes."""
    return importlib.import_module(f"tensorflow.{name}")


def is_internal(module: str) -> bool:
    """Whether it is in one of those packages, and has to be imported to be found."""
    return bool(re.match(r"tensorflow\.(core|compiler|python(?!\.keras))\b", module))


def keras_source(name: str) -> Any:
    return importlib.import_module(f"tf_keras.src.{name}")


def default_session_config() -> Any:
    return context.context().config


def enable_v2_graphs() -> None:
    """`enable_v2_behavior`, except for eager execution."""
    v1 = tf.compat.v1
    tf2.enable()
    v1.enable_v2_tensorshape()
    v1.enable_resource_variables()
    v1.enable_tensor_equality()
    v1.enable_control_flow_v2()
