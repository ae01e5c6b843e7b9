"""What follows a secret's name and is no secret, but the rest of a sentence."""

import re

from redaction.field_names import Secrecy
from redaction.identifiers import is_identifier, is_random_letters, words_of
from redaction.lazy_patterns import lazy
from redaction.rules.credentials.variables import is_chosen
from redaction.words import word_set

CONNECTIVES = word_set(
    "a an and are as at but by for from has in is it of on or so that the to was were with"
)
_REMARKS = CONNECTIVES | word_set(
    """accepted allowed already bad blank can cannot can't changed could denied disabled does empty
    enabled enter error expected expired failed failure forbidden found granted ignored illegal
    include incorrect invalid may mismatch missing must needed needs no not off ok omit optional
    please present provided rejected required reset revoked same-origin see set should string
    success successful this timeout too unable unauthorized unavailable unexpected unknown unset
    updated valid will wrong yes you your read write inherit
    bitte darf erforderlich mindestens muss ungültig debe obligatoria deve obrigatória должен не
    all amd64 arm64 i386 any bool boolean bytes function int none null number object secretstr
    str text"""
)
# These open a remark, as in `password: user not found`. Alone, they may be the password.
_SUBJECTS = word_set(
    "access auth authentication command connection context field input permission user value"
)
# Words that open a remark about a password, and that nobody would choose as one.
_OPENERS = word_set(
    """add after all allow also always any ask available before button change check choose click
    code confirm contact do don't each either email emails ensure every expires field first fix
    flow follow form go handle hash hashing how if improve instructions keep length let link links
    login mail make message minimum modal more never new none now only option options our override
    page policy prompt remove request requests requires reset rotate rules screen send sent show
    some step steps still store support text their there these they try type update use used users
    using validation verify we what when where whether which who why works"""
)
_GLUE = CONNECTIVES | word_set(
    "be can does if its no not should than then this too when which will would you your"
)
_SENTENCE = lazy(r"\(?([A-Za-z][A-Za-z'-]*)[,:)]?((?: [A-Za-z(`][\w'`()/-]*[,.]?){1,12})")
_TOPIC = lazy(
    r"(?i)\b(?:reset|forgot(?:ten)?|change|missing|lost|first|second|third|single|final|one) \Z"
)
_REFUSED = lazy(r"(?i)\b(?:invalid|wrong|incorrect|expired|weak) \Z")  # The value often follows.
_LINE_END = lazy(r"\r?\n|\\[rn]|\Z")
_GOES_ON = lazy(r":? [a-z\"']|: \[SECRET\]")
_PREDICATE = lazy(r""":? (?:["'`]|\w++(?!=))""")
_PROSE_OPENS = lazy(r"[(]|\*[A-Z]|[A-Za-z][\w'/.-]*,? [A-Za-z`(/0-9]|[Pp]assword\.?(?!\S)")
_DOCUMENTED = lazy(r"[:@](?:(?:kw)?param|returns|arg|type|ivar|var|keyword)(?: +\S+)? +\Z")
_FAILED = lazy(
    r"(?i)\b(?:(?:(?:failed|unable) to|could not|couldn't|cannot|can't) [a-z]+|error [a-z]+ing)"
    r"(?: [a-z]+){0,2} \Z"
)
# No sentence opens with several words run together, but a password may be just that.
_RUN_TOGETHER = lazy(r"[A-Za-z]*(?:[a-z]{2}[A-Z][a-z]{3}|-[A-Za-z]+-)|[A-Za-z]{15}")
# Chinese and Japanese have no spaces, so a remark is one word, with at most a small number in it.
_UNSPACED_REMARK = lazy(
    r"(?=.*(?:至少|需要|[須须請请误誤]|不[能得可正少超一]|[无無]效|[长長]度|以上|字[符母元]|文字|[0-9]位))"
    r"(?:(?:[0-9]{1,2}(?:[-~][0-9]{1,2})?)?"
    r"[\u3001-\u30ff\u4e00-\u9fff]++){1,8}"
)
_CAUSE = lazy(r"(?:[a-z][a-z/]{1,24}:?|[45]\d\d) ([A-Za-z]+\b(?![=:])|[/\"])")


def is_cause(text: str, lead: str, start: int) -> bool:
    """The next link in a chain of errors: `could not read password: terminal prompts disabled`."""
    cause = None if _RUN_TOGETHER.match(text, start, start + 40) else _CAUSE.match(text, start)
    return cause is not None and cause[1] not in CONNECTIVES and _FAILED.search(lead) is not None


def is_prose(text: str, start: int, end: int, level: Secrecy) -> bool:
    """Whether the value starts a remark: `password: must be longer`, `token: is invalid`."""
    word = text[start : min(end, start + 32)].rstrip(".:!")
    if word.lower().strip("()[]") in _REMARKS or word.startswith("https://"):
        return True
    if not word.isascii() and _UNSPACED_REMARK.fullmatch(text, start, end):
        return True
    if word.lower() in _SUBJECTS:
        return level is not Secrecy.PASSWORD or bool(_PREDICATE.match(text, start + len(word)))
    goes_on = text[start - 1] != ":" and _GOES_ON.match(text, start + len(word)) is not None
    is_word = re.fullmatch(r"[A-Za-z][a-z]{1,13}", word) is not None
    remark = (level is not Secrecy.PASSWORD or word == "password") and is_word and goes_on
    return remark and not is_random_letters(word)


def is_sentence(text: str, lead: str, name: str, start: int) -> bool:
    """Whether the line is a sentence, as `Reset password: link expires too soon` is.

    `password: letmein was wrong` and `password: correct horse battery` are none.
    """
    if documented := _DOCUMENTED.search(lead):
        if documented[0][1:5] == "type":
            return True
        return _PROSE_OPENS.match(text, start) is not None
    found = _SENTENCE.match(text, start, start + 200)
    if found is None or not is_identifier(found[1].replace("-", "_").replace("'", "")):
        return False
    first, rest = found[1], found[2].lower().replace(",", "").replace(".", "").split()
    chosen = is_chosen(name)
    if is_random_letters(first) or (chosen and _RUN_TOGETHER.match(first)):
        return False
    flows = any(word in _GLUE for word in rest)
    if first.lower() in _OPENERS:
        is_closed = first[0].isupper() and found[2].endswith(".")  # As in `New webhook secret.`
        runs_on = not _LINE_END.match(text, found.end())
        return flows or is_closed or runs_on or bool(lead.strip(" \t-"))
    if _TOPIC.search(lead) or (not chosen and _REFUSED.search(lead)):
        return (rest[0] not in CONNECTIVES and flows) or name == "pass"
    if name == "pass" and re.search(r"[a-z]{2}(?:ing|ed|al|-[a-z]+) \Z", lead):
        return flows
    named = words_of(name)
    repeats = any(word in named for word in [first.lower(), *rest[:4]])
    is_whole = flows and len(rest) > 3 and (not chosen or "." in found[2])  # Else a passphrase.
    return lead.rstrip(':"').isspace() and first[0].isupper() and (repeats or is_whole)
