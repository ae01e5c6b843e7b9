"""Names as programmers write them, told from what a generator or a person picks as a secret."""

import re
from itertools import pairwise
from math import log2

from redaction.lazy_patterns import lazy
from redaction.words import word_set
from redaction.work import spend

_HUMPS = lazy(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TECHNICAL = lazy(
    r"(?i)(?:(?<=base)|(?<=b))(?:16|32|64)|(?<=sha)(?:1|256|384|512)|(?<=md)5|(?<=kdf)2|(?<=dsa)(?:44|65|87)|25519|(?<=[dx])448"
    r"|(?<=x)509|(?<=utf)_?(?:8|16)|(?<=latin)1|(?<=pkcs)[0-9]{1,2}|(?<=oauth)[12]|(?<=krb)5"
    r"|(?<=int)(?:8|16|32|64)|(?:(?<=_s)|(?<=\bs))3(?=_|\b)|(?<=_v)[0-9]|(?-i:(?<=[a-z]V))[1-5](?![0-9])"
    r"|(?<=kem)(?:512|768|1024)|(?<=p)(?:11|256|384)(?![0-9])"
)
_SHORT_WORDS = word_set("as at by db id if in io is no of on or to up")
_CONSONANTS = lazy(r"[b-df-hj-np-tv-xz]{6}")
_SYLLABLES = lazy(
    r"(?:(?>s[cpt]r|thr|sch|[bcfgps]l|[bcdfgptw]r|[cpstw]h|s[ckmnptw]|qu|[b-df-hj-npr-tv-z])?+"
    r"[aeiouy]{1,2}+"
    r"(?:[lnr][cdgklst]|[cpsfx]t|ck|ss|ff|m[bp]|r[mnvy]|gn|th|ch|sh"
    r"|[bcdfglmnprstwx](?![aeiouy]))?){1,7}s?"
)
_FIELD = lazy(
    r"\$?\{(?:await )?([A-Za-z_][\w.]*)(?: \|\| [^{}]*|[(\[][^{}]*[)\]])?(?:![rs])?\}"
    r"|\{[0-9]?\}|%[sdrvq]"
)
_BITS = """
    c45444455486445548434565898 59544975a5a6344a5a34365776a 43667488845936746a4463a8959
    4396737935c447828a46358ab6b 24785278a39958848a656599a7a 25844667a8b955386733486757a
    3497644792bb48838a4554a9b6c 2588829654cc57568c446589b98 2298729994c877839c5646aab7a
    65645565c9b945245a543a6b6c5 249572798585788359748398979 1577727684a9586778647795c8a
    3477527993c948836c95558ac5a 3258729994b865733c9565aab7c 3484345395a668647a843669b8a
    46644966a7a644254c3544657a9 3397737875c848845a354698c5c 37777889899a6868766581889aa
    24866286a4c775647c544678b6c 2595838854c7678558843598a6b 2486738a43c877846b455698a59
    65456466a5c934364c3438aa8ba 4287917893cb87868b778988baa 2387647953b96644893479978ba
    2674747974ca66873b762788559 18778688a6cb66473b744886a88 3496717963aa66847a8777a8a77
""".split()  # noqa: SIM905
"""How surprising each letter is after each other, in bits, as one hex digit of at most 12.

Rows are the first letter and columns the second: a word's edge, then a to z. The pairs were counted
in the words of the distinct names in Python's standard library, without its tests.
"""
_LETTERS = lazy(r"[A-Za-z]{8,200}")
_ABOUT_SECRETS = lazy(r"(?i:pass|secret|token|cred|auth|hash)|Key|Pwd|^(?:key|pwd)|(?:key|pwd)$")


def is_template(value: str) -> bool:
    """Nothing but fields to fill in, such as `{user}:{quote(password)}`, and marks between them."""
    if not (fields := _FIELD.findall(value)):
        return False
    bare = (field for field in fields if not field.startswith(("self.", "this.")))
    names = (name for field in bare for name in field.split(".") if name)
    between = re.sub("[0-9]", "x", _FIELD.sub("", value))
    return all(map(is_identifier, names)) and not _HUMPS.search(between)


def words_of(name: str) -> list[str]:
    """The words of a name in any style, in lower case."""
    return [word.lower() for word in _HUMPS.findall(name)]


def is_identifier(value: str) -> bool:
    """A name as programmers write them: words, with digits only as in `base64`."""
    spend(1 + len(value) / 6)
    letters = _TECHNICAL.sub("_", value)
    if not re.fullmatch(r"[A-Za-z_]+", letters) or _CONSONANTS.search(letters):
        return False
    parts = [_HUMPS.findall(part) for part in letters.split("_")]
    humps = [hump for part in parts if len(part) > 1 for hump in part]
    odd = sum(len(hump) for hump in humps if not _is_word(hump))
    scraps = sum(not _is_word(hump) for hump in humps)
    if not humps:
        return True
    sound = sum(
        len(word) for word in words_of(letters) if len(word) > 2 and _SYLLABLES.fullmatch(word)
    )
    if not scraps:
        return sound > 0 or len(letters) > 12
    return sound > 3 and (
        (scraps == 1 and odd <= 6) or (scraps <= 3 and 2 * odd <= len(letters) - 2)
    )


def is_random_letters(value: str) -> bool:
    """Whether eight or more letters are likelier to be drawn at random than to spell a name."""
    if not _LETTERS.fullmatch(value) or _ABOUT_SECRETS.search(value):
        return False
    spend(1 + len(value) / 6)
    humps = _HUMPS.findall(value)
    places = [ord(each) - ord("`") for each in f"`{'`'.join(humps)}`".lower()]
    as_name = sum(int(_BITS[first][second], 16) for first, second in pairwise(places))
    if len(humps) == 1:  # It may be several words, with a rare pair where they meet.
        return as_name - 6 > len(value) * log2(26)
    return as_name + 3 * sum(map(str.isupper, humps)) > len(value) * log2(52)


def is_speakable(text: str) -> bool:
    """Whether most of the letters in `text` are in words that one could say."""
    words = words_of(text)
    sound = (w for w in words if w in _SHORT_WORDS or (len(w) > 2 and _SYLLABLES.fullmatch(w)))
    return 2 * sum(map(len, sound)) >= sum(map(len, words))


def is_qualified_name(value: str) -> bool:
    """Identifiers with dots, slashes or dashes between them, as a path in code has."""
    names = re.findall(r"\w+", value)
    return (len(names) > 1 or len(words_of(value)) > 1) and all(map(is_identifier, names))


def _is_word(hump: str) -> bool:
    if len(hump) < 3:
        return hump.lower() in _SHORT_WORDS
    return not hump.isupper() and re.search("[aeiouy]", hump.lower()) is not None


def is_phrase(segment: str) -> bool:
    """Long words and a few initials, as in `OpenAIResponsesModel` or `Ed25519PublicKey`."""
    letters = _TECHNICAL.sub("", segment)
    words = [word.lower() for word in _HUMPS.findall(letters) if len(word) > 2]
    sound = [word for word in words if _SYLLABLES.fullmatch(word)]
    size, groups = sum(map(len, sound)), len(re.findall("[0-9]+", letters))
    if len(sound) < 2:
        return size == len(letters) and not segment.isupper() and len(segment) <= 20
    odd = len(_HUMPS.findall(letters)) - len(sound) + groups
    return odd <= len(sound) and groups <= 1 and size >= 9 and 3 * size >= 2 * len(letters)
