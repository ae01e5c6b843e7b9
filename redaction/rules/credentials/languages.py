"""A password or a code that a sentence gives away in another language, or from afar."""

from collections.abc import Iterator

from redaction.lazy_patterns import lazy
from redaction.rule import Rule, Span
from redaction.rules.context import before
from redaction.rules.credentials import extents
from redaction.values import is_placeholder, looks_random
from redaction.words import alternatives, word_set

_SPACE = r"[ \t\xa0]"
# Names of several words. The rule for `name: value` knows only those of one.
_PHRASES = alternatives(
    r"""mots?[ ]de[ ]passe \bmdp phrase[ ](?:de[ ]passe|secrète) code[ ](?:secret|confidentiel)
    cl(?:é|ef)[ ](?:d['’])?api cl(?:é|ef)[ ]secrète jeton[ ]d['’]accès
    (?:api-|zugangs|geheim)schlüssel zugangscode geheimzahl clave[ ]de[ ]acceso palavra-passe
    kata[ ]sandi mật[ ]khẩu كلمة[ ](?:المرور|السر) κωδικός[ ]πρόσβασης पासवर्ड""".replace(
        "[ ]", r"\x20"
    )
)
_WORDS = alternatives(
    """passwort kennwort wachtwoord contraseña senha lösenord(?:et)? passord(?:et)? adgangskoden?
    salasana(?:ni)? heslo hasło jelszó пароль parola"""
)
_OF = "für|von|des|pour|du|del?|d[ao]|para|voor|till|для|от"
_WHOSE = rf"(?: (?:{_OF})(?: [^\s:]+){{1,3}}?| [a-zé-]+)??"
_IS = "ist|lautet|war|est|c['’]est|était|sera|es|é|is|är|er|on|je|to|este|—|-"
_CODES = alternatives(
    r"""(?:sicherheits|bestätigungs|verifizierungs)code prüf(?:nummer|ziffer) cryptogramme
    code\x20de\x20(?:sécurité|vérification) code\x20pin
    c[óo]digo\x20de\x20seg(?:uridad|urança) codice\x20di\x20sicurezza \bpin"""
)
_OWNER = lazy(
    r"(?i)\b(?:mein|unser|dein|ihr|neues?|mon|notre|ton|votre|nouveau|mi|minha|mijn) \S*\Z"
)
_CHOSEN = lazy(r"(?=.*[^\W\d_])(?=.*[\d@#$%^&*_]|.+!.|.*[a-z][A-Z]).{6}|\d{4,}$")
_MIXED = lazy(
    r"(?=.*[0-9])(?!.*\.[a-z]{2,4}$)(?!\d+-[a-z]|(?i:base|sha|aes)\d+$|[A-Z]+-\d+$)(?![0-9.-]*[.-][0-9.]*$).{6,128}"
)
_CALL = lazy(r"[A-Za-z_.]{8,}\((?:\*?[a-z_]+\)?|\))?$")
_GUILLEMETS = lazy(r"«\s?([^»\n]{1,200}?)\s?»|„([^“”\"\n]{1,200})[“”\"]")
_LAST_WORD = lazy(r"""[.,!]?[ \t]*(?:\r?\n|$|\\*["'](?!\w))|[.,] """)
_REMARKS = word_set(
    """abgelaufen falsch korrekt richtig sicher unsicher ungültig gültig leer weg erforderlich
    gesperrt geheim schwach stark kurz lang bekannt unbekannt vergessen geändert optional
    incorrect correct invalide valide expiré obligatoire requis vide faible fort perdu oublié bloqué
    erroné manquant inconnu facultatif modifié sécurisé secret bon mauvais refusé
    incorrecta correcta segura inválida obligatoria incorreta correta onjuist verlopen"""
)


def _told(text: str, lead: int, position: int) -> Iterator[Span]:
    """`Mein Passwort ist hunter2`, and not `Das Passwort ist zu kurz`."""
    marked = _GUILLEMETS.match(text, position)
    inside = marked.span(marked.lastindex or 0) if marked else extents.quoted(text, position)
    start, end = inside or extents.bare(text, position)
    value = text[start:end] if inside else text[start:end].rstrip(".:")
    if is_placeholder(value) or (not inside and (value[0] in "<{%\\" or _CALL.match(value))):
        return
    if not inside and "\\u" in value:  # It is judged once its escapes are decoded.
        return
    stated = text[lead:position].rstrip().endswith((":", "=")) or _OWNER.search(
        before(text, lead, 24)
    )
    is_word = len(value) >= 4 and value.isalpha() and value.lower() not in _REMARKS
    alone = stated and is_word and _LAST_WORD.match(text, start + len(value))
    if inside or alone or _CHOSEN.match(value[:128]) or looks_random(value, 12):
        yield start, start + len(value)


def _chosen(text: str, start: int, end: int) -> Iterator[Span]:
    """After a looser cue, only a value that is plainly no word of the sentence."""
    value = text[start:end].rstrip(".!")
    if _MIXED.fullmatch(value) and not is_placeholder(value):
        yield start, start + len(text[start:end].rstrip("."))


_VALUE = r"""["'`「]?(?P<value>[\w!@#$%^&*+.?-]{6,})"""
RULES = (
    Rule(
        "mentioned-password",
        "secret",
        "high",
        r"(?i:password (?:(?:for|of|to|on|del|della|di|per)(?: [\w'.@-]+){1,4} (?:is|was|è)|è)"
        rf"|şifrem|şifreniz):? {_VALUE}",
        _chosen,
    ),
    Rule(
        "mentioned-password",
        "secret",
        "high",
        r"(?i:password)(?: for [\w.@-]+: | \([a-z -]+\): | [-–—] |:\* |\*: "
        rf"| is:(?:\r?\n){{1,2}} *|\?\r?\n(?:[A-Z][\w ]{{1,20}}: )?){_VALUE}",
        _chosen,
    ),
    Rule(
        "mentioned-password",
        "secret",
        "high",
        rf"(?:密码|密碼|口令|パスワード|비밀번호)(?:是|为|為|は|는)[:：]? ?{_VALUE}",
        _chosen,
    ),
    Rule(
        "mentioned-password",
        "secret",
        "high",
        rf"(?i:(?:{_PHRASES}|{_WORDS}){_WHOSE} (?:{_IS})(?:{_SPACE}?:)?{_SPACE}"
        rf"|(?:{_PHRASES}){_WHOSE}{_SPACE}?[:=]"
        rf"|(?:{_WORDS}) (?:(?:{_OF})(?: [^\s:]+){{1,3}}|tempor\S+|provis\S+):)"
        rf"{_SPACE}*",
        _told,
        trigger=rf"(?i:{_PHRASES}|{_WORDS})",
    ),
    Rule(
        "pin",
        "secret",
        "high",
        rf"(?i:(?:{_CODES}) (?:ist|lautet|est):?|(?:{_CODES.rpartition('|')[0]}){_SPACE}?:?)"
        rf"{_SPACE}(?P<value>\d{{3,8}})\b",
    ),
)
