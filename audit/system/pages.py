"""Cuts many items into pages, each of which is small enough for one statement."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
PAGE = 500
"""How many values go into one IN, and how many rows are read or written at a time."""


def pages(items: Iterable[T], size: int = PAGE) -> Iterator[list[T]]:
    """Yield the items in order, `size` at a time. No page is empty, and none is read ahead."""
    rest = iter(items)
    while page := list(islice(rest, size)):
        yield page
