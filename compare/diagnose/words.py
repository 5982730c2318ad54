"""Small pieces of the sentences in a result."""

from pathlib import PurePath

SIDES = {"legacy": "legacy program", "eager": "rewrite"}
_LISTED = 6


def counted(number: int, noun: str = "update") -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: list[str], most: int = _LISTED) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def line(location: str | None) -> str:
    """ "dir/old.py:14" as "old.py:14"."""
    return PurePath(location).name if location else "an unknown line"
