"""TensorFlow's functions that hand a path to its C++, some of them private."""

from __future__ import annotations

from typing import Any

_CHANGES = ["CreateDir", "RecursivelyCreateDir", "DeleteFile", "DeleteRecursively", "RenameFile"]


def file_class() -> type:
    """Its constructor takes a name and a mode, as `open` does."""
    from tensorflow.python.lib.io import file_io

    return file_io.FileIO


def writers() -> list[tuple[Any, str]]:
    """The owner and name of each function that may change a path among its arguments."""
    import tensorflow as tf
    from tensorflow.python.lib.io import file_io

    v1 = tf.compat.v1
    native = getattr(file_io, "_pywrap_file_io", None) or file_io.pywrap_tensorflow
    return [
        *((native, name) for name in [*_CHANGES, "CopyFile"]),
        *((owner, "write_file") for owner in (tf.io, v1, v1.io)),
        *((owner, "write_file") for owner in [tf] if hasattr(tf, "write_file")),
        (v1.train.Saver, "save"),
        (tf.train.Checkpoint, "_write" if hasattr(tf.train.Checkpoint, "_write") else "write"),
        (tf.io.TFRecordWriter, "__init__"),
        (v1.summary.FileWriter, "__init__"),
        (tf.compat.v2.summary, "create_file_writer"),
        (tf.compat.v2.data.Dataset, "cache"),
    ]
