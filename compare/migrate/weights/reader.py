"""An observer that reads a checkpoint with the legacy side's TensorFlow, and runs no program."""

from __future__ import annotations

from typing import Any, Callable

import tensorflow as tf

from ...trace.arrays import plain
from ...trace.events import End
from ...trace.jobs import Job
from .messages import Stored


def watch(program: Callable[[], Any], job: Job, send: Callable[[Any], None]) -> None:
    try:
        reader = tf.compat.v1.train.NewCheckpointReader(job.mapping["checkpoint"])
        values = {
            name: plain(reader.get_tensor(name)) if dtype.is_floating else None
            for name, dtype in sorted(reader.get_variable_to_dtype_map().items())
        }
    except Exception as error:  # damage shows as any of a dozen kinds
        return send(End(error=str(error).strip().partition("\n")[0]))
    send(Stored(values))
    send(End())
