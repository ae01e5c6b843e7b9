"""Redaction of real text, read once in a new process, beside its peers. Also of hostile text."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks import corpus
from benchmarks.corpus import MEGABYTE
from benchmarks.harness import (
    DEEDBOOK,
    Row,
    command_milliseconds,
    peer_python,
    resident_megabytes,
    run_peer,
    start_up_row,
)
from redaction import redact


def dense_lines(size: int) -> list[str]:
    """Made-up lines with four values each, enough of them that compiling rules hardly counts."""
    number = random.Random(1).randint
    return [
        f"user{number(1, 9999)}@example.org at {number(11, 99)}.{number(1, 250)}.7.{number(1, 250)}"
        f" has phone +1 415 {number(200, 999)} {number(1000, 9999)}"
        f" and SSN {number(100, 600)}-{number(10, 99)}-{number(1000, 9999)}"
        for _ in range(size // 4000)
    ]


# What is read, and the largest share of datafog's time that meets the target.
WORKLOADS = {
    "log lines": (corpus.log_lines, 1 / 3),
    "texts of 500 characters": (corpus.passages, 1 / 3),
    "source files": (corpus.source_files, 1 / 2),
    "manuals": (corpus.manuals, 1 / 2),
    "translated manuals": (corpus.translated_manuals, None),
    "sentences with a finding": (corpus.personal_sentences, 2),
    "made-up lines with four findings": (dense_lines, 2),
}
HOSTILE = ["1", "a@", "-----BEGIN", "4111 ", "password=", "%41", "eyJ", "key", "call "]
# These have each name judged in Python, up to the limit on work, so a quarter as much is read.
SECRET_NAMES = [
    "password: ",
    "password = a(",
    '{"password":1}',
    "+password:\n+a\n",
    '1 "token": {\n',
    "pw=a&",
    "> password:\n>   old: hunter2\n",
]


def read_once(texts: list[str], *redactors: tuple[str, str]) -> list[dict[str, float]]:
    """For each interpreter and redactor, the median seconds of three new processes, in turns."""
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(texts, file)
        file.flush()
        turns = [
            [run_peer(python, "redactors", name, file.name) for python, name in redactors]
            for _ in range(3)
        ]
    return [
        {part: statistics.median(run[part] for run in runs) for part in runs[0]}
        for runs in zip(*turns, strict=True)
    ]


def beside(
    peer: tuple[str, str],
    against: str,
    name: str,
    texts: list[str],
    most: float | None,
    part: str = "deedbook",
) -> Row:
    ours, theirs = (run["rest"] * 1000 for run in read_once(texts, (sys.executable, part), peer))
    what = f"{len(texts):,} {name}, {sum(map(len, texts)) / MEGABYTE:.2g} MB"
    through = "`redact`" if part == "deedbook" else f"its {part} alone"
    return Row("Redaction", through, what, "ms", ours, against, theirs, most)


def beside_peers(size: int) -> Iterator[Row]:
    datafog = peer_python("datafog", "datafog-core==0.4.4"), "datafog"
    for name, (read, most) in WORKLOADS.items():
        if texts := read(size):
            yield beside(datafog, "datafog-core", name, texts, most)
            if most and most < 1:
                yield beside(datafog, "datafog-core", name, texts, None, "prefilter")
        else:
            print(f"this machine has no {name}", file=sys.stderr)
    # A process's first megabyte also pays for compiling the rules that it needs.
    yield beside(datafog, "datafog-core", "manuals", corpus.manuals(MEGABYTE), None)
    # Presidio is the extra `names`, so it is installed here already.
    presidio = sys.executable, "presidio"
    yield beside(presidio, "Presidio", "texts of 500 characters", corpus.passages(size)[:500], 0.25)
    first = read_once([], (sys.executable, "deedbook"))[0]["first"] * 1000
    yield Row("Redaction", "`redact`", "the first call", "ms", first, "the target", 50, 1)


def milliseconds_per_megabyte(text: str) -> float:
    began = time.process_time()
    redact(text)
    return (time.process_time() - began) * 1000 * MEGABYTE / len(text)


def hostile_rows(most: int) -> Iterator[Row]:
    """Time is linear if a megabyte costs about as much in a long text as in a short one."""
    for unit, size in [(u, most) for u in HOSTILE] + [(u, most // 4) for u in SECRET_NAMES]:
        text = unit * (size // len(unit))
        redact(text[:10_000])
        short, ours = milliseconds_per_megabyte(text), milliseconds_per_megabyte(text * 10)
        shown = unit.replace("\n", "\\n")
        what, against = f"{10 * size / MEGABYTE:g} MB of `{shown}`", f"{size / MEGABYTE:g} MB of it"
        yield Row("Hostile text", "`redact`", what, "ms/MB", ours, against, short, 2)


def filter_memory(size: int) -> Row:
    data = "".join(corpus.source_files(size)).encode()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([DEEDBOOK, "redact"], **pipes) as process:
        sizes = []
        for part in (data[: len(data) // 10], data[len(data) // 10 :]):
            process.stdin.write(part)
            sizes.append(resident_megabytes(process.pid))
    what, against = f"after {len(data) // MEGABYTE} MB of source files", "after a tenth"
    return Row("Filter's memory", "`deedbook redact`", what, "MB", sizes[1], against, sizes[0], 1.2)


def filter_start_up() -> Row:
    bare = command_milliseconds(sys.executable, "-c", "import json")
    with tempfile.TemporaryDirectory() as folder:
        line = b"mail jo@example.org, password=abc\n"
        ours = command_milliseconds(DEEDBOOK, "redact", input=line, cwd=folder)
    return Row(
        "Redaction", "`deedbook redact`", "one line", "ms", ours, "python, import json", bare, 12
    )


def rows(quick: bool) -> Iterator[Row]:
    size = MEGABYTE // 10 if quick else MEGABYTE
    yield from beside_peers(20 * size)
    yield from hostile_rows(size // 5)
    yield filter_memory(100 * size)
    command = sys.executable, "-c", "import redaction"
    yield start_up_row("Redaction", "`import redaction`", *command, most=4)
    yield filter_start_up()
