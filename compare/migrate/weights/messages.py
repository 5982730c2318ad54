"""What the observers in this package are asked, and what they answer."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

import numpy as np

from ...trace.codec import message
from ...trace.events import Variable
from ...trace.jobs import Job

KERAS, NUMPY = ".weights.h5", ".npz"


@dataclass(frozen=True)
class Request:
    """One execution of a program with given values in its variables."""

    values: str | None = None  # an .npz of those values, by variable id
    inference: bool = True  # put the model in inference mode, wherever it has a switch
    batch: str | None = None  # an .npz of inputs, for a graph to take in place of its own
    export: str | None = None  # KERAS or NUMPY
    model: str | None = None  # what the script calls the Keras model to export

    def job(self, updates: int, limit: int) -> Job:
        """Looks into the first `updates`. As neither side leads, both make the same draws."""
        return Job(
            legacy=False,
            limit=limit,
            evidence=list(range(1, updates + 1)),
            observer="migrate.weights.observer",
            mapping={"request": json.dumps(asdict(self))},
        )

    @staticmethod
    def of(job: Job) -> Request:
        return Request(**json.loads(job.mapping["request"]))


@message
@dataclass(frozen=True)
class Stored:
    """All that a checkpoint holds. Values that are not floats are None."""

    values: dict[str, np.ndarray | None]


@message
@dataclass(frozen=True)
class Forward:
    """One forward pass. `heads`, `outputs` and `covers` are as in an Evaluation."""

    trains: bool
    inputs: list[np.ndarray]
    heads: int
    outputs: list[np.ndarray]
    covers: list[int]
    variables: list[Variable]  # that the outputs depend on


@message
@dataclass(frozen=True)
class Exported:
    """The file for the user, or the reason why there is none."""

    content: np.ndarray | None = None  # its bytes
    names: dict[str, str] = field(default_factory=dict)  # of the variables in it, by id
    problem: str | None = None
