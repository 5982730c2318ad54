"""What the watched run showed about each expression."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

# A value as `observer.describe` gives it: a "kind", and keys that depend on the kind.
Sample: TypeAlias = dict[str, Any]
# Something that TensorFlow did: a "what", and the user's calls that were under way.
Event: TypeAlias = dict[str, Any]

# Values that exist only during a run. All others exist while the graph is built, and stay there.
DEFERRED = frozenset({"tensor", "op", "placeholder"})
SPECS = ("tf.TensorSpec", "tf.SparseTensorSpec")  # what placeholders become


@dataclass(eq=False)
class Fact:
    line: int = 0
    path: tuple[int, ...] = ()  # the node's number, after those of the calls it was inlined from
    samples: list[Sample] = field(default_factory=list)  # none, if the run never got here

    @property
    def kinds(self) -> set[str]:
        return {leaf["kind"] for sample in self.samples for _, leaf in leaves(sample)}

    @property
    def first(self) -> Sample:
        return self.samples[0] if self.samples else {"kind": "unknown"}

    @property
    def ids(self) -> list[int]:
        """The TensorFlow objects in the first value."""
        return [leaf["id"] for _, leaf in leaves(self.first) if "id" in leaf]

    @property
    def literal(self) -> str | None:
        """The source of the value, if it is small and was always the same."""
        seen = {sample.get("literal") for sample in self.samples}
        return seen.pop() if len(seen) == 1 else None


def leaves(sample: Sample, path: str = "") -> Iterator[tuple[str, Sample]]:
    """What nested lists and dicts hold, each with its subscripts, such as "['w'][0]"."""
    if "items" not in sample:
        yield path, sample
        return
    for key, item in zip(sample.get("keys") or range(len(sample["items"])), sample["items"]):
        yield from leaves(item, f"{path}[{key}]")


def spec(sample: Sample) -> str:
    """The source of a tensor's shape and dtype, or of those of a list of tensors."""
    if "items" in sample:
        return f"[{', '.join(map(spec, sample['items']))}]"
    kind = SPECS[bool(sample.get("sparse"))]
    return f"{kind}({sample.get('shape')}, tf.{sample.get('dtype', 'float32')})"


@dataclass
class Run:
    """The watched run, apart from the values of expressions."""

    events: list[Event] = field(default_factory=list)
    variables: dict[int, Sample] = field(default_factory=dict)
    missing: dict[str, str | None] = field(default_factory=dict)  # from TF2; and where they went
    other_files: list[str] = field(default_factory=list)  # the user's, that use TensorFlow
    reached: set[int] = field(default_factory=set)  # the lines that ran within the checked updates
    late: set[int] = field(default_factory=set)  # and those that ran only after them
    named: dict[str, int] = field(default_factory=dict)  # tensors that a run gave as strings
    updates: int = 0
    cuts: dict[int, int] = field(default_factory=dict)  # by line: the turns of a loop cut short
    upset: set[int] = field(default_factory=set)  # the lines that failed for that reason
    moves_statistics: bool = False  # whether any run updated those of batch normalization

    @property
    def made(self) -> set[int]:
        """The model's variables: all but those of optimizers."""
        return {event["id"] for event in self.events if event["what"] == "made"}

    @property
    def optimizes(self) -> bool:
        return any(event["what"] == "apply" for event in self.events)

    def during(self, fact: Fact, what: str) -> list[list[Event]]:
        """The events of one kind within a call: a list for each time that it had any."""
        groups: dict[int, list[Event]] = {}
        size = len(fact.path)
        for event in self.events if size else []:
            if event["what"] == what and fact.path[-1] in event["stack"]:
                end = event["stack"].index(fact.path[-1]) + 1
                if tuple(event["stack"][max(end - size, 0) : end]) == fact.path:
                    groups.setdefault(event["serials"][end - 1], []).append(event)
        return list(groups.values())

    def first(self, fact: Fact, what: str) -> Event:
        groups = self.during(fact, what)
        return groups[0][0] if groups else {}

    def variables_of(self, fact: Fact, what: str) -> list[list[int]]:
        """The variables that a call "made" or "reused", each time."""
        return [list(dict.fromkeys(e["id"] for e in group)) for group in self.during(fact, what)]
