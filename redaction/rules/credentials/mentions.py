"""Secrets that only the words before them give away, as in a sentence or an error's message."""

import re
from collections.abc import Iterator

from redaction.field_names import PASSWORD_WORDS, Secrecy, secrecy
from redaction.identifiers import is_qualified_name, is_random_letters
from redaction.lazy_patterns import lazy
from redaction.rule import Rule, Span
from redaction.rules.context import before, label
from redaction.rules.credentials import extents
from redaction.rules.credentials.prose import is_prose
from redaction.values import as_text, is_placeholder, is_uuid, looks_random
from redaction.words import alternatives, word_set

# Providers whose keys have no prefix of their own.
_PROVIDERS = alternatives(
    """adafruit airtable algolia amplitude asana assemblyai auth0 bitbucket bitly browserstack
    bugsnag cloudflare codecov cohere coinbase confluent contentful coveralls datadog deepgram deepl
    discord dropbox fastly finnhub freshdesk heroku hetzner honeycomb hubspot intercom ipinfo jfrog
    launchdarkly linode mailgun mailjet mandrill mistral mixpanel netlify okta opsgenie pagerduty
    pinecone plaid postmark pushover rapidapi rollbar saucelabs segment snyk sparkpost splunk
    sumologic travis trello twilio twitch vercel virustotal vonage vultr wandb zendesk"""
)
_SECRET_WORDS = r"secret|token|key|credentials?|password|bearer"
_DRAWN = r"[A-Za-z0-9][\w+/.~-]{15,}=*"
_MARK = r"""[ \t"'`:=(>,|\\*-]"""
_GAP = _MARK + "{1,6}"
_TOLD = (
    r"(?: is generated for \S+:|(?: for(?: user)? [\w.@-]+)? (?:is|was):?"
    r"| (?:set |changed |reset )?to)?"
)
_CHOSEN = lazy(r"[^\W\d_][^\d]*?[\d!@#$%^&*]|[\d!@#$%^&*][^\W\d_]")
_OWNERS = word_set("my our his her new old temporary admin root wifi")
_VERDICTS = word_set("correct right secure safe strong weak long short fine gone lost stolen")
_LAST_WORD = lazy(r"""[.,]|\r?\n|$|\\*["'](?!\w)""")
_PACKAGE = lazy(r"passwd \(\d")
_CODE = lazy(
    r".[A-Z]+(?:_[A-Z]+)+\b|\([A-Z]+\);|.(?:[a-z]{2,12}\.){2,}[A-Z]|.[a-z]{3,12}\.[A-Z]\w+Key\b"
    r"|.[a-z]{2,12}[0-9][a-z]{0,12}\.(?:[A-Z][a-z]{3,})+\b| [a-z]{3}\w+[a-z](?:Key|Token|Secret)\b"
)
# A type in Go, C or SQL, or the next one in a union.
_TYPE = lazy(
    r"\*(?:u?int[0-9]+|byte|string|\*[a-z]+|C\.[a-z]+|[a-z]*passwd)(?![^\s,;)\\])|\*[\w.]+ +`"
    r"|\*[a-z_]+\([a-z_]+ |(?<=\| )[a-z]+[0-9]?\.[A-Z][a-z]+(?:[:,]| \|)"
    r"|(?i:n?(?:var)?(?:char2?|binary)|string|text)\([0-9]{1,4}(?:\)| [A-Za-z]{4}\))(?![^\s,;)\\])"
)
_FILE = lazy(r"\.[a-z]{2,4}$")
_NOT_SECRET = lazy(
    r"(?i)\b(?:id|ids|uuid|sha\d*|md5|hash|commit|digest|fingerprint|request|trace|user|name|file"
    r"|public|host|cache|duplicate|primary|foreign|idempotency|object|version|job|pod|container|for"
    r"|session|volume|namespace|in|from|by|at|on|of)\b|_id\b|Id\b"
)


def _mentioned(text: str, start: int, end: int) -> Iterator[Span]:
    """`the API key is ...`, `using token ...`, and not `token for user ...` or `key id ...`."""
    value = text[start:end].rstrip(".")
    if text[end : end + 1] in ("(", "@") or _FILE.search(value) or not looks_random(value, 16):
        return
    if is_qualified_name(value) or _CODE.match(text, start - 1):
        return
    lead = before(text, start, 64).rpartition("]")[2]
    words = ["", *re.findall(r"[A-Za-z][\w.-]*", lead)]
    for earlier, word in zip(words[-2::-1], words[:-4:-1], strict=False):
        if secrecy(word):
            certain = secrecy(f"{earlier}_{word}") >= Secrecy.CERTAIN
            likely = len(value) >= 20 and not is_uuid(value) and not _NOT_SECRET.search(earlier)
            if (certain or likely) and not re.search(r"\w=|[,;]|=\w+:", lead.rpartition(word)[2]):
                yield start, start + len(value)
            return
        if _NOT_SECRET.search(word):
            return


def _by_provider(text: str, start: int, end: int) -> Iterator[Span]:
    harmless = _NOT_SECRET.search(label(text, start)) or text[end : end + 1] in (".", "/")
    if not harmless and looks_random(text[start:end], 20):
        yield start, end


def _bearer(text: str, start: int, end: int) -> Iterator[Span]:
    value = text[start:end].rstrip(".")
    if value.startswith("https://"):
        return
    if looks_random(value, 8) or (re.search(r"\d", value) and not is_placeholder(value)):
        yield start, start + len(value)


def _basic(text: str, start: int, end: int) -> Iterator[Span]:
    if ":" in as_text(text[start:end]):
        yield start, end


def _told(text: str, lead: int, position: int) -> Iterator[Span]:
    """`the password is hunter2`, and not `the password is too short`."""
    if text[lead - 1 : lead] == "/" or _PACKAGE.match(text, lead):
        return
    inside = extents.quoted(text, position)
    start, end = inside or extents.bare(text, position)
    if not inside:
        end = start + len(text[start:end].rstrip(".:"))
    value = text[start:end]
    if is_placeholder(value) or _TYPE.match(text, start) or value.startswith("}}"):
        return
    if is_prose(text, start, end, Secrecy.PASSWORD):
        return
    chosen = (
        len(value) >= 6 and "=" not in value and "\\u" not in value and _CHOSEN.search(value[:128])
    )
    stated = text[lead:position].rstrip(" \t:").endswith(("is", "was", "to"))
    owned = label(text, lead) in _OWNERS and _LAST_WORD.match(text, end) and value not in _VERDICTS
    telling = value.isdigit() or owned or is_random_letters(value)
    if inside or chosen or (stated and len(value) >= 4 and telling):
        yield start, end


def _aws_secret(text: str, start: int, end: int) -> Iterator[Span]:
    value = text[start:end]
    if looks_random(value, 40) and value != value.lower():
        yield start, end


RULES = (
    Rule(
        "pin",
        "secret",
        "high",
        r"\b(?:(?:PIN|pin|OTP) is|PIN|(?i:cv[vcn]2?|csc)(?:\):?|(?: code| number):?)?(?: is| was)?"
        r"|(?i:digits on the back(?: of (?:the|my) card)? (?:is|are):?)"
        r"|(?i:sec(?:urity)? code(?: on (?:the|my) (?:back|card))?(?: is| was| [=-])?[:,]?)"
        r"|(?i:[34][ -]digit code(?: is)?:?)"
        r"|(?i:card verification (?:code|value|number)(?: is)?:?)"
        r"|(?i:verification|one-time|login) code(?: is:?|:)) #?(?P<value>\d{3,8})\b",
    ),
    Rule(
        "pin",
        "secret",
        "high",
        r"""(?i:card_?code|\bcsc)\\*["']?[:=>] ?\\*["']?(?P<value>\d{3,4})\b""",
    ),
    Rule(
        "bearer-token",
        "secret",
        "high",
        r"\b[Bb]earer(?:,? +|\+|\r?\n +)(?P<value>[\w.~+/|:-]{6,}=*)",
        _bearer,
    ),
    Rule("mail-login", "secret", "high", r"\bAUTH (?:PLAIN|XOAUTH2) (?P<value>[\w+/]{12,}=*)"),
    Rule(
        "vault-unseal-key",
        "secret",
        "critical",
        r"(?:(?:Unseal|Recovery) Key \d+:|operator unseal) (?P<value>[\w+/]{44,}=*)",
        trigger=r"Key \d+: |operator unseal",
    ),
    Rule("basic-auth", "secret", "high", r"\bBasic (?P<value>[A-Za-z0-9+/]{8,}=*)", _basic),
    Rule(
        "aws-secret-key",
        "secret",
        "critical",
        r"\bA[KS]IA[A-Z0-9]{16}\b[^\n]{0,40}?\n?[^\n]{0,40}?"
        r"[^\w/+](?P<value>[A-Za-z0-9/+]{40})(?:[^\w/+]|$)",
        _aws_secret,
        trigger=r"\bA[KS]IA",
    ),
    Rule(
        "mentioned-secret",
        "secret",
        "high",
        rf"(?i:{_SECRET_WORDS})(?:{_GAP}[A-Za-z]{{1,12}}){{0,2}}?{_GAP}(?P<value>{_DRAWN})",
        _mentioned,
        trigger=rf"(?i:{_SECRET_WORDS})(?:{_MARK}+[A-Za-z]+){{0,2}}{_MARK}+[A-Za-z0-9][\w+/.~-]{{15}}",
    ),
    Rule(
        "provider-key",
        "secret",
        "high",
        rf"""(?i:{_PROVIDERS})\w*(?:\.\w+)?["']? ?[:=(] ?["']?(?P<value>[\w-]{{20,}})""",
        _by_provider,
        trigger=rf"""(?i:{_PROVIDERS})[\w.]*["']? ?[:=(]""",
    ),
    Rule(
        "mentioned-password",
        "secret",
        "high",
        rf"(?P<value>(?i:(?:{PASSWORD_WORDS}){_TOLD})(?:[ \t]+| +[|│] +))"
        rf"(?:{extents.STRING_PREFIX}?[\"'`]|\S*[\d!@#$%^&*]|\w+[.,\"']|\w+(?m:$)|[A-Za-z]{{8}})",
        _told,
    ),
)
