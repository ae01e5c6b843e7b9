"""The paths that a call's arguments may be naming, however they are nested or spelt."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

_LONGEST_PATH = 4096
_PROSE = re.compile(
    r"(?i)(?:content|text|message|body|title|description|comment|prompt|delimiter|separator"
    r"|note|memo|summary|subject|caption|observation|thought|question|answer|reply|reason"
    r"|code|sql|query|(?:exclude|ignore)(?:_?pattern)?)s?$"
)
_PROGRAM = re.compile(r"(?i)(?:command|cmd|script|shell|args|argv|code|sql|query)s?$")
"""Read word by word. Source code is prose as well, since a `/` in it is seldom a folder."""
_PATH_IN_PROSE = re.compile(r"/.*|[^\s./]*[./]\S*")
_WORD = re.compile(r"""[^\s"'`;|&<>(),=]+""")
_URI = re.compile(
    r"(?i)(?:file:|[a-z][a-z0-9+.-]*:(?!//[^/]))(?://(?P<host>[^/]*))?(?P<path>[^?#]*)"
)
"""One that names a host is not of this machine's files, unless it begins with `file:`."""
_WILDCARD = re.compile(r"[*?[]")


class Mention(NamedTuple):
    """A piece of an argument that may be a path or a pattern of paths."""

    text: str
    in_prose: bool
    is_pattern: bool


def mentions(arguments: object) -> set[Mention]:
    """Collect all that may be a path in a call's arguments.

    In prose a bare word is no path: a search may well be for `policies`.
    """
    found = set()
    for key, text in _strings(arguments):
        prose, program = is_prose(key), bool(_PROGRAM.search(key))
        for each in {text, *_WORD.findall(text)} if program else (text,):
            for path in spellings(each):
                wild = (program or path.startswith("/")) and bool(_WILDCARD.search(path))
                if not prose or _PATH_IN_PROSE.fullmatch(path):
                    found.add(Mention(path, prose, wild))
    return found


def is_prose(key: str) -> bool:
    """Whether an argument of this name holds words for a reader, and so is no folder."""
    return bool(_PROSE.search(key))


def spellings(text: str) -> set[str]:
    """Every path that a server might take the text for.

    As it stands, unquoted, as a URI's path, after an `=`, and with `~` and variables filled.
    """
    if len(text) > _LONGEST_PATH and "\n" in text.strip() and ".." not in text:
        return set()
    bare = text.strip().strip("\"'").replace("\\", "/")
    forms = {text, bare, bare.rpartition("=")[2]}
    if uri := _URI.match(re.sub(r"[\t\r\n]", "", bare) if ":" in bare else ""):
        forms |= {uri["path"], (uri["host"] or "") + uri["path"]}
        forms.add(uri["path"][1:] if uri["host"] == "" else "")  # `sqlite:///here.db`
    forms |= {unquote(each) for each in forms}
    forms = {each.partition("\0")[0] for each in forms}
    forms |= {os.path.expanduser(os.path.expandvars(each)) for each in forms}  # noqa: PTH111
    short = (os.path.normpath(each) if len(each) > _LONGEST_PATH else each for each in forms)
    return {each for each in short if len(each) <= _LONGEST_PATH and (each or not text)}


def _strings(arguments: object) -> Iterator[tuple[str, str]]:
    """Each string with the key that it sits under. Keys count, and so does JSON inside a string."""
    waiting = [("", arguments)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
            yield from (("", name) for name in value if not name.isidentifier())
        elif isinstance(value, list):
            waiting += ((key, item) for item in value)
        elif isinstance(value, str):
            if value or re.search("(?i)path|dir|folder|root", key):
                yield key, value
            if value.lstrip()[:1] in ("[", "{") and not is_prose(key):
                with suppress(ValueError, RecursionError):
                    waiting.append((key, msgspec.json.decode(value)))
