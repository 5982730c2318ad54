"""Collects what a graph program runs, as the agent has read it."""

from __future__ import annotations

import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Iterator, NamedTuple

import numpy as np
import tensorflow as tf

from ...agent import frames, private
from ...agent.evidence import Gradient
from ...agent.flow import Edge, Node, upstream
from ...agent.patches import Patches
from ...agent.plans import Plan
from .calls import Calls, arguments_of, library_frames

_KEPT_FEEDS = 50


@dataclass
class Run:
    """One kind of Session.run."""

    nodes: list[Node]
    results: list[Edge]
    gradients: list[Gradient]
    trains: bool
    location: str | None = None
    count: int = 0
    feeds: dict[Any, list[Feed]] = field(default_factory=lambda: defaultdict(list))


class Feed(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    content: Any  # a single value, or else a checksum


class Runs:
    def __init__(self, patches: Patches) -> None:
        self.calls = Calls(patches).made
        self.names: dict[int, str] = {}  # the script's, by the id of each object
        self.arrays: dict[str, np.ndarray] = {}  # its numbers, by name
        self.optimizers: dict[Any, tuple[dict[str, Any], str | None]] = {}  # as they were made
        self._runs: dict[Plan, Run] = {}
        self._fed: tuple[Any, Any] = (None, None)
        patches.wrap(Plan, "__init__", self._plan)
        patches.wrap(Plan, "run", self._run)
        patches.wrap(*private.hook("session_run"), self._session_run)
        patches.wrap(tf.compat.v1.train.Optimizer, "__init__", self._optimizer)

    @property
    def made(self) -> list[Run]:
        return [run for run in self._runs.values() if run.count]

    @property
    def main(self) -> list[Run]:
        """Those that train. If none does, those that apply the model."""
        applying = [run for run in self.made if any(node.is_layer for node in run.nodes)]
        return [run for run in self.made if run.trains] or applying

    @property
    def losses(self) -> list[Edge]:
        losses = {e.tensor.name: e for r in self.made for g in r.gradients for e in g.losses}
        return list(losses.values())

    @property
    def forward(self) -> list[Node]:
        """Up to the losses. With no gradients, up to what is assigned or fetched."""
        ends = [e for r in self.main for n in r.nodes if n.is_write for e in n.operands[1:]]
        ends += [edge for run in self.main for edge in run.results]
        nodes = upstream(edge.node for edge in self.losses or ends)
        return list({node.op: node for node in nodes}.values())

    def _plan(self, init: Any, plan: Plan, tracker: Any, *args: Any) -> None:
        init(plan, tracker, *args)
        if self._fed[0]:  # and not a tf.function
            self._runs[plan] = Run(args[0], args[1], args[2], plan.trains)

    def _run(self, execute: Any, plan: Plan, *args: Any) -> Any:
        run, (session, feeds) = self._runs.get(plan), self._fed
        if run:
            if not run.count:
                run.location = frames.location()
                self.names.update(frames.python_names())
                self.arrays.update(_arrays())
            run.count += 1
            for key, value in feeds.items() if run.count <= _KEPT_FEEDS else ():
                if not isinstance(key, (tuple, tf.SparseTensor)):
                    run.feeds[session.graph.as_graph_element(key).op].append(_feed(value))
        return execute(plan, *args)

    def _session_run(
        self, run: Any, session: Any, fetches: Any, feed_dict: Any = None, *a: Any, **k: Any
    ) -> Any:
        self._fed = session, feed_dict or {}
        return run(session, fetches, feed_dict, *a, **k)

    def _optimizer(self, init: Any, optimizer: Any, *args: Any, **kwargs: Any) -> None:
        """The subclass's constructor is under way, so its frame has all the settings."""
        own = [frame for frame in library_frames() if frame.f_locals.get("self") is optimizer]
        self.optimizers[optimizer] = arguments_of(own[0]) if own else {}, frames.location()
        init(optimizer, *args, **kwargs)


def _arrays() -> Iterator[tuple[str, np.ndarray]]:
    for name, value in [item for frame in frames.user_frames() for item in frame.f_locals.items()]:
        is_list = type(value) is list and all(type(each) in (int, float) for each in value)
        if is_list or (isinstance(value, np.ndarray) and value.dtype.kind in "fiub"):
            yield name, np.asarray(value)


def _feed(value: Any) -> Feed:
    array = np.asarray(value)
    content = array.item() if array.ndim == 0 else zlib.crc32(array.tobytes())
    return Feed(array.shape, array.dtype.name, content)
