"""Masked values and `literals`, which are found by one search."""

import html
import json
import random
import reprlib
import shlex
import subprocess
import textwrap
from urllib.parse import quote, quote_plus

import pydantic
import pytest

from redaction import Pattern, Redactor, narrate
from redaction.known_values import KnownValues, may_appear

PLAIN = Redactor(kinds=["iban"])
VALUES = ["tulips", 'it\'s a "Straße" <é> & 5%41 \\n\n😀!', "zq'k7 w/ıx+Σ9", "пароль 密码"]
WRITTEN = {
    "upper": str.upper,
    "title": str.title,
    "shlex": shlex.quote,
    "shlex twice": lambda value: shlex.quote(shlex.quote(value)),
    "command": lambda value: str(subprocess.CalledProcessError(1, shlex.quote(value)).args),
    "windows": lambda value: subprocess.list2cmdline([value]),
    "sql": lambda value: value.replace("'", "''"),
    "ascii": ascii,
    "bytes": lambda value: repr(value.encode())[1:],
    "json twice": lambda value: json.dumps(json.dumps(value)),
    "url": quote,
    "url twice": lambda value: quote(quote_plus(value.upper())),
    "url of json": lambda value: quote(json.dumps(value).strip('"')),
    "html": html.escape,
}


def masked(text, *values, **options):
    return KnownValues(values, **options).redact(text, PLAIN)


@pytest.mark.parametrize("way", WRITTEN)
@pytest.mark.parametrize("value", VALUES)
def test_masks_and_literals_know_the_same_spellings(value, way):
    text = f"bad: {WRITTEN[way](value)} here"
    left = masked(text, value, pieces=False)
    assert left.translate(dict.fromkeys(map(ord, "'\"\\()1,"))).split() == [
        "bad:",
        "[MASKED]",
        "here",
    ]
    assert Redactor(literals=[value])(text) == left.replace("MASKED", "SECRET")
    assert may_appear([value], text)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_a_value_is_removed_as_bash_quotes_it(locale):
    value = "zé (it's) $5\tok"
    command = ["bash", "-c", 'printf %q "$0"', value]
    quoted = subprocess.run(command, capture_output=True, env={"LC_ALL": locale}, check=True)
    assert masked(quoted.stdout.decode(), value, pieces=False) == "$'[MASKED]'"


class Order(pydantic.BaseModel):
    amount: int


@pytest.mark.parametrize("size", [9, 14, 24, 40, 90])
def test_nothing_is_left_wherever_pydantic_cuts_a_value(size):
    value = "".join(random.Random(size).choices("бгджзлпфцчшщ", k=size))
    for before in range(0, 24, 3):
        for after in range(0, 24, 3):
            with pytest.raises(pydantic.ValidationError) as raised:
                Order.model_validate({"a": "x" * before, "k": value, "z": "y" * after})
            assert masked(str(raised.value), value).isascii()


@pytest.mark.parametrize(
    "cut",
    [
        lambda value: value[3:],
        lambda value: value[:-3],
        lambda value: value[5:15].upper(),
        lambda value: f"{value[:5]}…{value[-4:]}",
        lambda value: reprlib.repr(value * 2),
        lambda value: textwrap.fill(value, 7),
    ],
)
def test_a_piece_of_a_value_is_removed_from_an_error(cut):
    value = "k3v9x2m7q4w8z5r1t6y0"
    said = narrate(ValueError(f"bad {cut(value)} here"), hide=[value])
    assert said.replace("[MASKED]", "").strip("'.…").translate(
        dict.fromkeys(map(ord, "'.…"))
    ).split() == ["ValueError:", "bad", "here"]


def test_a_literal_that_was_cut_is_removed():
    redactor = Redactor(literals=["k3v9x2m7q4w8z5r1t6y0"])
    assert redactor("{'a': 'k3v9x2...r1t6y0'}") == "{'a': '[SECRET]...[SECRET]'}"


def test_words_that_only_resemble_a_value_stay():
    text = "connection refused: they are still at [SECRET] in 2027"
    assert masked(text, "connection-x7", "rest", "secret", 7) == text
    assert Redactor(literals=["Mark", "Al"])("mark: also a market, xMarkx, Alx") == (
        "[SECRET]: also a market, x[SECRET]x, [SECRET]x"
    )


def test_data_may_share_a_stretch_with_a_value():
    content = "# a note that is kept in /srv/notes/2027/january.txt, and says little else"
    path = "/srv/notes/2027/january.txt"
    assert masked(path, content, pieces=False) == path


@pytest.mark.parametrize("value", ["+31612", "'\"'\"", "\\tulips\\", "张三"])
def test_a_value_goes_whole_whatever_it_is_made_of(value):
    assert masked(f"用户{value}不在", value) == "用户[MASKED]不在"


@pytest.mark.parametrize("shape", ["é {}/x", "a shared beginning of some length, then {} é"])
def test_each_of_thousands_of_encoded_values_is_removed(shape):
    values = [shape.format(number) for number in range(3000)]
    text = " | ".join(map(quote, values))
    assert masked(text, *values) == " | ".join(["[MASKED]"] * 3000)


def test_a_text_with_too_many_values_to_mark_is_masked_whole():
    values = [f"value-{number}" for number in range(20_000)]
    assert narrate(ValueError(f"bad batch {values}"), hide=values) == "ValueError: [MASKED]"


def test_a_piece_from_deep_inside_a_large_value_is_removed():
    value = random.Random(1).randbytes(100_000).hex()
    for start in range(150_000, 150_008):
        assert masked(f"at <{value[start : start + 15]}>", value) == "at <[MASKED]>"


def test_a_literal_streams_like_one_call():
    redactor, text = Redactor(literals=["open sesame"]), "\ud800 open\nsesame OPEN+sesame\n"
    expected = "\ud800 open\nsesame [SECRET]\n"
    assert "".join(redactor.stream(text)) == redactor(text) == expected


@pytest.mark.parametrize("before", ["", "no answer for ", "é " * 100, "x " * 100])
@pytest.mark.parametrize("start", [0, 3, 11])
def test_a_piece_that_ends_the_text_is_removed(before, start):
    value = "k3v9 x2m7 q4w8 z5r1 t6y0"
    assert masked(before + value[start:], value) == before + "[MASKED]"


def test_a_bare_number_is_searched_for_credentials_only_by_a_users_rule():
    plain, draw = Redactor(), random.Random(1)
    for _ in range(2000):
        number = "".join(draw.choices("0123456789" * 2 + " -", k=draw.randrange(1, 90)))
        assert not plain.may_hold_credentials(number)
        assert "secret" not in [each.kind for each in plain.find(number)]
    own = Redactor(patterns=[Pattern("pin", r"-(?P<value>\d{4})", kind="secret")])
    hidden = KnownValues([])
    hidden.add_credentials(["17-8264"], own)
    assert hidden.redact("8264 is wrong", own) == "[MASKED] is wrong"


@pytest.mark.parametrize("escape", ["\x1b", r"\u001b"])
def test_a_value_goes_although_a_part_of_it_is_coloured(escape):
    text = f"got correct {escape}[01;31m{escape}[Khorse{escape}[m{escape}[K battery here"
    assert KnownValues(["correct horse battery"]).redact(text, Redactor()) == "got [MASKED] here"
