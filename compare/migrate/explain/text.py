"""An explanation as plain text: a block for each topic, and a source line beside each fact."""

import itertools
import textwrap
from collections import Counter
from pathlib import PurePath

from ...diagnose.words import counted
from ...report.terminal import printable
from ...report.text import WIDTH
from .explanation import Explanation
from .facts import Fact

_MOST_FACTS = 24  # of one topic
_HEADINGS = {"slips": "possible slips", "traps": "traps for a rewrite"}


def describe(found: Explanation) -> str:
    places = places_of(found)
    width = max(map(len, places.values()), default=0) + 2
    lines = [_wrap(summary(found), "")]
    for heading, facts in topics(found):
        lines.append(heading)
        for fact in facts[:_MOST_FACTS]:
            lines.append(_wrap(fact.text, f"{places[fact.location]:>{width}}  "))
            if fact.details.get("tf2"):
                lines.append(_wrap(fact.details["tf2"], f"{'':{width}}  TF2: "))
        if len(facts) > _MOST_FACTS:
            lines.append(f"{'':{width}}  and {len(facts) - _MOST_FACTS} more, which --json lists")
    return "\n".join([lines[0], "", *lines[1:], *(_wrap(note, "- ") for note in found.notes)])


def summary(found: Explanation) -> str:
    if not found.updates:
        return f"{found.name} runs to its end, and trains nothing."
    which = "all of its" if found.finished else "its first"
    return f"{found.name}, from {which} {counted(found.updates)}. The numbers are source lines."


def topics(found: Explanation) -> list[tuple[str, list[Fact]]]:
    groups = itertools.groupby(found.facts, lambda fact: fact.topic)
    return [(_HEADINGS.get(topic, topic), list(facts)) for topic, facts in groups]


def places_of(found: Explanation) -> dict[str | None, str]:
    """A line of the script is just its number. One of another file, or of a cell, says which."""
    parts = {fact.location: (fact.location or ":").rpartition(":") for fact in found.facts}
    files = Counter(PurePath(file).name for file, _, _ in parts.values() if file)
    script = PurePath(found.name).name
    own = {"", script, *([] if script.endswith((".py", ".ipynb")) else list(files)[:1])}
    places = {}
    for location, (file, _, line) in parts.items():
        name = PurePath(file).name.removeprefix(f"{script} ")
        places[location] = printable(line if name in own else f"{name}:{line}")
    return places


def _wrap(text: str, lead: str) -> str:
    indent = " " * (len(lead) + 2 * bool(lead.strip("- ")))
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
