"""Ends a check from wherever its verdict becomes clear."""

from collections.abc import Sequence

from ..result import Verdict

SIDES = {"legacy": "legacy program", "eager": "rewrite"}


class Decided(Exception):
    def __init__(
        self,
        verdict: Verdict,
        summary: str,
        notes: Sequence[str] = (),
        traceback: str | None = None,
    ) -> None:
        self.verdict, self.summary, self.notes, self.traceback = verdict, summary, notes, traceback


def counted(updates: int) -> str:
    return "1 update" if updates == 1 else f"{updates:,} updates"
