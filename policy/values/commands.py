"""Reads a shell line as simple commands of literal words, and refuses every other line.

tree-sitter gives the structure. It takes some expansions for plain words and skips some characters,
so each word must also be spelt in a way that is known to be literal, and no byte may be left over.
"""

import re
import shlex
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

LONGEST_LINE = 65_536
_BRANCHES = frozenset({"program", "list", "pipeline", "command"})
_WORDS = frozenset({"command_name", "word", "number", "string", "raw_string", "concatenation"})
_JOINERS = frozenset({"&&", "||", ";", "|"})
_LITERAL = re.compile(
    r"""(?![~#=]) (?>
        [-\w./:=,+@%^\#] | [^\x00-\x7f] | (?<![=:])~  # a tilde expands after = and :
        | \\[^\n\t] | '[^']*+'
        | " (?> [^"\\$`!] | \\[^\n$`!] | !(?=[ "]) )*+ "  # a terminal's shell expands other !
    )++""",
    re.VERBOSE,
)


def commands_of(line: str) -> list[list[str]]:
    """The words of each command of a line, as bash would pass them. Empty for any other line."""
    from tree_sitter import Parser

    if len(line) > LONGEST_LINE or not re.sub("[\n\t]", "", line).isprintable():
        return []
    source = line.encode()
    root = Parser(_bash()).parse(source).root_node
    if root.has_error:
        return []
    commands: list[list[str]] = [[]]
    end = 0
    for token in _tokens(root):
        gap, end = source[end : token.start_byte], token.end_byte
        text = source[token.start_byte : end].decode()
        if gap.strip(b" \t"):
            return []
        if token.type in _JOINERS:
            commands.append([])
        elif token.type in _WORDS and _LITERAL.fullmatch(text) and (gap or not commands[-1]):
            commands[-1] += shlex.split(text)
        else:
            return []
    return commands if all(commands) and not source[end:].strip(b" \t") else []


def _tokens(root: "Node") -> Iterator["Node"]:
    """The nodes below lists, pipelines and commands, from left to right."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _BRANCHES:
            waiting += reversed(node.children)
        else:
            yield node


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
