"""Other people's source files that lose something to the credential rules, as behind the MCP proxy.

A literal password must go, so a change may be right if it lies in a string, or in a comment's
quotes or URL. Any other counts as wrong, although many are sample tokens in a comment. The first
row counts every change, and the last only those outside strings and comments. To measure code that
no rule was tuned on, name other packages.

The last rows count the opposite mistake: passwords made of words that are taken for code.
"""

import hashlib
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, String

from benchmarks.harness import CACHE, Row
from redaction import Finding, Redactor
from tests.redaction.word_passwords import cases

LARGEST = 200_000
PYTHON = "botocore cherrypy dask dulwich hvac kafka-python pyramid slack-sdk tox tweepy twisted"
JAVASCRIPT = "@hapi/hapi bull cheerio jsdom kafkajs node-fetch pino restify sails winston yargs"
GO = "golang-1.19-src", "golang-golang-x-oauth2-dev", "golang-github-docker-docker-dev"
FAMILIAR = """admin blue change data db default dev dragon hello key local login master monkey my
new old pass password prod root secret secure summer sunshine super test token user welcome"""


def installed(name: str, command: list[str], packages: str) -> Path:
    """A folder into which `command` has put the packages. None of them is run."""
    home = CACHE / "sources" / name
    if not (home / "done").exists() or (home / "done").read_text() != packages:
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        subprocess.run([*command, home, *packages.split()], check=True)
        (home / "done").write_text(packages)
    return home


def debian(*packages: str) -> Path:
    """A folder with the packages' files. They are unpacked, and not installed."""
    home = CACHE / "sources" / packages[0]
    if not (home / "done").exists():
        home.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", *packages], cwd=home, check=True)
        for package in home.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, home], check=True)
        for archive in home.rglob("lib/src.zip"):
            if archive.is_file():
                zipfile.ZipFile(archive).extractall(home / "src")
        (home / "done").touch()
    return home


def corpora() -> Iterator[tuple[str, list[Path]]]:
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--target"]
    yield "Python", files(installed("python", pip, PYTHON), ".py")
    npm = ["npm", "install", "--silent", "--ignore-scripts", "--prefix"]
    yield "JavaScript", files(installed("javascript", npm, JAVASCRIPT), ".js")
    if shutil.which("apt-get"):
        yield "Go", a_quarter(files(debian(*GO), ".go"))
        yield "Java", a_quarter(files(debian("openjdk-17-source"), ".java"))
    else:
        print("apt-get is not on PATH, so Go and Java are not measured", file=sys.stderr)


def files(root: Path, suffix: str) -> list[Path]:
    paths = sorted(root.rglob(f"*{suffix}"))
    return [path for path in paths if path.is_file() and 0 < path.stat().st_size < LARGEST]


def a_quarter(paths: list[Path]) -> list[Path]:
    return [path for path in paths if hashlib.sha256(path.name.encode()).digest()[0] % 4 == 3]


def harm(text: str, path: Path, findings: list[Finding]) -> tuple[bool, bool]:
    """Whether any finding lies outside a literal, and whether any lies in the code itself."""
    literal, remark = bytearray(len(text)), bytearray(len(text))
    for start, kind, token in get_lexer_for_filename(path.name).get_tokens_unprocessed(text):
        if kind in Comment or kind in String.Doc:
            remark[start : start + len(token)] = b"\1" * len(token)
        elif kind in String:
            literal[start : start + len(token)] = b"\1" * len(token)

    def is_literal(start: int, end: int) -> bool:
        example = text[start - 1] + text[end : end + 1] in ('""', "''", ":@")
        return 0 not in (remark if example and remark[start] else literal)[start:end]

    wrong = [each for each in findings if not is_literal(each.start, each.end)]
    return bool(wrong), any(0 in remark[each.start : each.end] for each in wrong)


def word_passwords(redactor: Redactor, each: int) -> Iterator[Row]:
    dictionary = (debian("wamerican") / "usr/share/dict/american-english").read_text()
    vocabularies = {
        "a dictionary's words": re.findall(r"(?m)^[a-z]{3,9}$", dictionary),
        "words that variables have too": FAMILIAR.split(),
    }
    for name, words in vocabularies.items():
        missed = [case.is_missed(redactor) for case in cases(words, each)]
        size = f"{len(missed):,} of {name}"
        yield Row("Passwords of words missed", "`find`", size, "%", 100 * sum(missed) / len(missed))


def rows(quick: bool) -> Iterator[Row]:
    redactor = Redactor(kinds="secret")
    for language, paths in corpora():
        texts = {path.read_text(errors="replace"): path for path in paths[:: 10 if quick else 1]}
        changed = [
            (text, path, found) for text, path in texts.items() if (found := redactor.find(text))
        ]
        harms = [harm(*each) for each in changed]
        size = f"{len(texts):,} files of {language}"
        yield Row("Source files changed", "`find`", size, "%", 100 * len(changed) / len(texts))
        for part, feature in enumerate(("Changed outside a literal", "Changed in the code itself")):
            share = 100 * sum(each[part] for each in harms) / len(texts)
            yield Row(feature, "`find`", size, "%", share, "1 in 200", 0.5, 1)
    if shutil.which("apt-get"):
        yield from word_passwords(redactor, 10 if quick else 100)
