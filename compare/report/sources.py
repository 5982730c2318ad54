"""Two sources side by side, highlighted, with matching lines level."""

import bisect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from ..result import Source
from .labels import abridged

_MOST_LINES, _MOST_CHARACTERS, _LONGEST_LINE = 1500, 100_000, 400
_MOST_COMPARISONS = 2500  # of lines, in search of a likeness within one changed block
_LEAST_LIKENESS = 0.5  # the share of their words that two lines have in common
_KINDS = {
    Comment: "comment",
    Keyword: "keyword",
    Operator.Word: "keyword",
    String: "string",
    Number: "number",
    Name.Function: "defined",
    Name.Class: "defined",
    Name.Decorator: "defined",
}


@dataclass(frozen=True)
class Line:
    number: int
    code: str  # without its indentation, which a migration often changes
    tokens: list[tuple[str, str]]  # a CSS class or "", and the text
    is_update: bool

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"[^\W_]+", self.code))


@dataclass(frozen=True)
class Listing:
    """A source, or of a long one the part around its update."""

    path: str
    lines: list[Line]
    total: int


Row = tuple[Line | None, Line | None]


def listing(source: Source, location: str | None) -> Listing:
    """`location` is the "file:line" of the update, which may be in another file."""
    file, _, number = (location or "").replace("\\", "/").rpartition(":")
    is_here = f"/{file}".endswith("/" + source.path.replace("\\", "/").lstrip("/"))
    update = int(number) if is_here and number.isdecimal() else 0
    every = source.text.removesuffix("\n").split("\n")
    texts = [abridged(text.rstrip().expandtabs(), _LONGEST_LINE) for text in every]
    window = _window(texts, update)
    shown = texts[window]
    lines = [
        Line(count, text.strip(), tokens, count == update)
        for count, text, tokens in zip(itertools.count(window.start + 1), shown, _highlight(shown))
    ]
    return Listing(source.path, lines, len(every))


def aligned(old: list[Line], new: list[Line]) -> Iterator[Row]:
    old_code, new_code = ([line.code for line in lines] for lines in (old, new))
    matcher = SequenceMatcher(lambda code: not code, old_code, new_code)
    for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        block = old[old_from:old_to], new[new_from:new_to]
        yield from zip(*block) if tag == "equal" else _by_likeness(*block)


def _by_likeness(old: list[Line], new: list[Line]) -> Iterator[Row]:
    """Levels the two lines that are most alike, then does the same above and below them."""
    likeness, left, right = 0.0, 0, 0
    if len(old) * len(new) <= _MOST_COMPARISONS:
        for (i, a), (j, b) in itertools.product(enumerate(old), enumerate(new)):
            if a.words and b.words:
                ratio = 2 * len(a.words & b.words) / (len(a.words) + len(b.words))
                if ratio > likeness:
                    likeness, left, right = ratio, i, j
    if likeness < _LEAST_LIKENESS:
        yield from itertools.zip_longest(old, new)
    else:
        yield from _by_likeness(old[:left], new[:right])
        yield old[left], new[right]
        yield from _by_likeness(old[left + 1 :], new[right + 1 :])


def _window(texts: list[str], around: int) -> slice:
    # A short line counts as an average one, so that one budget limits lines and characters.
    least = _MOST_CHARACTERS // _MOST_LINES
    ends = [0, *itertools.accumulate(max(len(text), least) for text in texts)]
    middle = ends[min(around, len(texts))]
    first = bisect.bisect_left(
        ends, min(middle - _MOST_CHARACTERS / 2, ends[-1] - _MOST_CHARACTERS)
    )
    return slice(first, bisect.bisect_right(ends, ends[first] + _MOST_CHARACTERS) - 1)


def _highlight(texts: list[str]) -> list[list[tuple[str, str]]]:
    """Lexes the lines together, since a string can span several."""
    lines: list[list[tuple[str, str]]] = [[]]
    tokens = PythonLexer().get_tokens_unprocessed("\n".join(texts) + "\n")
    for kind, run in itertools.groupby(tokens, lambda token: _kind(token[1])):
        first, *others = "".join(text for _, _, text in run).split("\n")
        lines[-1].append((kind, first))
        lines += [[(kind, text)] for text in others]
    return lines


def _kind(token_type: Any) -> str:
    return next((kind for parent, kind in _KINDS.items() if token_type in parent), "")
