"""An explanation as plain text: a block for each topic, and a source line beside each fact."""

import itertools
import re
import textwrap
from pathlib import PurePath

from ...diagnose.words import counted
from ...report.terminal import printable
from ...report.text import WIDTH
from .explanation import Explanation
from .facts import Fact

_MOST_FACTS = 24  # of one topic
_SHAPE = re.compile(r"(-> )?\[[-\d?, ]+\]")  # which is not broken across lines
_CELL, _IN_WORDS = re.compile(r"^ \[(cell \d+)\]:"), r"\1, line "
_HEADINGS = {"slips": "possible slips", "traps": "traps for a rewrite"}


def describe(found: Explanation) -> str:
    lines_of = {fact.location: line_in_script(found, fact) for fact in found.facts}
    width = max(map(len, lines_of.values()), default=0) + 2
    lines = [_wrap(summary(found), "")]
    for heading, facts in topics(found):
        lines.append(heading)
        for fact in facts[:_MOST_FACTS]:
            lines.append(_wrap(sentence(found, fact), f"{lines_of[fact.location]:>{width}}  "))
            if fact.details.get("tf2"):
                lines.append(_wrap(fact.details["tf2"], f"{'':{width}}  TF2: "))
        if len(facts) > _MOST_FACTS:
            lines.append(f"{'':{width}}  and {len(facts) - _MOST_FACTS} more, which --json lists")
    return "\n".join([lines[0], "", *lines[1:], *(_wrap(note, "- ") for note in found.notes)])


def summary(found: Explanation) -> str:
    if not found.updates:
        return f"{found.name} runs to its end, and no update was seen."
    which = "all of its" if found.finished else "its first"
    seen = f"{which} {counted(found.updates)}" if found.updates > 1 else "its first update"
    return f"{found.name}, from {seen}. The numbers are source lines."


def topics(found: Explanation) -> list[tuple[str, list[Fact]]]:
    groups = itertools.groupby(found.facts, lambda fact: fact.topic)
    return [(_HEADINGS.get(topic, topic), list(facts)) for topic, facts in groups]


def line_in_script(found: Explanation, fact: Fact) -> str:
    file, _, line = (fact.location or "").rpartition(":")
    return line if PurePath(file).name == PurePath(found.exhibits.source.path).name else ""


def sentence(found: Explanation, fact: Fact) -> str:
    """A place in another file, or in a notebook's cell, comes after the text."""
    if line_in_script(found, fact) or not fact.location:
        return fact.text
    place = PurePath(fact.location).name.removeprefix(PurePath(found.exhibits.source.path).name)
    return f"{fact.text} ({_CELL.sub(_IN_WORDS, place)})"


def _wrap(text: str, lead: str) -> str:
    indent = " " * (len(lead) + 2 * bool(lead.strip("- ")))
    whole = _SHAPE.sub(lambda shape: shape[0].replace(" ", "\0"), printable(text))
    return textwrap.fill(
        whole,
        WIDTH,
        initial_indent=lead,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    ).replace("\0", " ")
