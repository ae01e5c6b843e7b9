"""Holds each page's Python, settings, commands and links to the product."""

import re
import shlex
import subprocess
import sys
from itertools import takewhile

import pytest
import typer

from policy import Enforcer, cli
from policy.settings.folder import load_settings
from tests.support import needs

PAGES = [needs.ROOT / "README.md", *sorted((needs.ROOT / "docs").rglob("*.md"))]


def blocks(page, *languages):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for language, text in fenced if language in languages]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path):
    """Top to bottom, in an empty folder with the files that the page shows."""
    if blocks(page, "rego"):
        needs.program("opa")
    for text in blocks(page, "toml", "rego"):
        if named := re.match(r"# ([\w/]+\.(?:toml|rego))\n", text):
            (tmp_path / named[1]).parent.mkdir(exist_ok=True)
            (tmp_path / named[1]).write_text(text)
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "toml")], ids=lambda p: p.name)
def test_the_settings_and_policies_load(page, tmp_path):
    for number, text in enumerate(blocks(page, "toml")):
        tables = re.findall(r"^\[+(\w+)", text, re.MULTILINE)
        if not tables or "+ID+BASE64" in text:  # a fragment, or a placeholder
            continue
        folder = tmp_path / str(number)
        (folder / "policies").mkdir(parents=True)
        if tables[0] in ("action", "test"):
            (folder / "policies/page.toml").write_text(text)
            (folder / "deedbook.toml").write_text('ledger.url = "memory:"')
            Enforcer.open(folder).close()
        else:
            (folder / "deedbook.toml").write_text(text)
            load_settings(folder)


def commands(page):
    """The arguments of each `deedbook` command in the page's shell blocks and inline code."""
    shell = "".join(blocks(page, "sh", "console")).replace("\\\n", " ")
    typed = re.findall(r"(?:^(?:\$ )?|[|&(] ?)(?:\S*bin/)?deedbook (.*)", shell, re.MULTILINE)
    if page.name != "formats.md":  # where such words are the prefixes of signed messages
        typed += re.findall(r"`deedbook ([^`]*)`", page.read_text())
    for line in typed:
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        yield list(takewhile(lambda word: word.strip("|&;<>()") and word != "--", words))


def unknown_word(arguments):
    """The first that is no option of the command so far, or no command of a group."""
    context, words = typer.Context(typer.main.get_command(cli.app)), iter(arguments)
    for word in words:
        command = context.command
        options = {n: p for p in command.get_params(context) for n in p.opts + p.secondary_opts}
        if word.startswith("-") and word != "-":
            if not (option := options.get(word.partition("=")[0])):
                return word
            if not option.is_flag and "=" not in word:
                next(words, None)
        elif hasattr(command, "commands") and word.islower():
            if word not in command.commands:
                return word
            context = typer.Context(command.resolve_command(context, [word])[1], context)
    return None


@pytest.mark.parametrize("page", [p for p in PAGES if any(commands(p))], ids=lambda p: p.name)
def test_every_command_and_option_exists(page):
    assert [(word, each) for each in commands(page) if (word := unknown_word(each))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
