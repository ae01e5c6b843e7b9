"""Tells which of many short texts need no search, by looking at them in groups."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable
from itertools import filterfalse

BETWEEN = "\n;\n"
"""It ends a line for the rules, and has a mark that a search for known values does not skip."""
_LONGEST, _GROUP = 128, 800


def cleared(
    texts: Iterable[str],
    may_change: Callable[[str], bool],
    among: Callable[[Collection[str]], Iterable[str]] | None = None,
) -> set[str]:
    """Some of the `texts` that redaction would leave as they are.

    `may_change` is the redactor's, and `among` picks the texts that hold a known value. Texts of
    one length go together, so that a column of addresses casts no doubt on a column of ids.
    """
    short = sorted(set(texts), key=len)
    del short[bisect_right(short, _LONGEST, key=len) :]
    clear: set[str] = set()
    done = 0
    while done < len(short):
        group = short[done : done + _GROUP // (len(short[done]) + len(BETWEEN))]
        clear.update(filterfalse(may_change, group) if may_change(BETWEEN.join(group)) else group)
        done += len(group)
    clear.difference_update(among(clear) if among else ())
    return clear
