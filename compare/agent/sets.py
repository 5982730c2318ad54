"""Shares the order of a set of strings, from which many scripts number their vocabulary.

Each process draws that order anew. A hash seed fixes it, but not alike on Python 3.7 and 3.11.
"""

from __future__ import annotations

import zlib
from typing import Any, Iterator


class _LikeSet(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, set)


class SharedSet(set, metaclass=_LikeSet):  # type: ignore[type-arg]
    """Stands in for `set`. The order is not the sorted one, which a rewrite has to ask for."""

    def __iter__(self) -> Iterator[Any]:
        items = list(super().__iter__())
        if all(isinstance(item, str) for item in items):
            items.sort(key=lambda item: (zlib.crc32(item.encode(errors="surrogatepass")), item))
        return iter(items)

    def __reduce__(self) -> tuple[Any, ...]:
        return set, (list(self),)

    def __repr__(self) -> str:
        return repr(set(self))
