"""What `deedbook hook` leaves out of its start-up, and that nothing is lost by it."""

import inspect
import os
import random
from functools import wraps

import pytest
import typer
from typer.testing import CliRunner

from policy import Enforcer
from policy.cli.hook import app as hook_app
from policy.cli.hook import hook
from policy.cli.hook.plain_flags import read_flags
from tests.policy.hooks.test_command import AGENT, payload
from tests.support.command import deedbook
from tests.support.sidecar import write

READ = '[[action]]\nmatch = "Read"\nexpose = true\n'


def test_a_plain_line_is_read_as_typer_reads_it():
    app, seen = typer.Typer(add_completion=False), []
    app.command()(wraps(hook)(lambda ctx, **flags: seen.append(flags)))
    _, *declared = inspect.signature(hook).parameters.values()
    defaults = {each.name: each.default for each in declared}
    flags = [flag for each in typer.main.get_command(app).params for flag in each.opts]
    values = ["agent", "*", "", " a ", "-x", "--", "--help", "--as=b", "é", "1"]
    chance, plain = random.Random(1), 0
    for _ in range(60):
        pairs = [(chance.choice(flags), chance.choice(values + flags)) for _ in range(3)]
        words = [word for pair in pairs for word in pair if chance.random() < 0.95]
        if (given := read_flags(hook, words)) is not None:
            assert CliRunner().invoke(app, words).exit_code == 0, words
            assert seen.pop() == defaults | given, words
            plain += 1
    assert 20 < plain < 60


def test_no_flag_asks_typer_for_what_the_plain_reader_leaves_out():
    for flag in typer.main.get_group(hook_app).commands["hook"].params:
        assert not (flag.envvar or flag.callback or flag.required or flag.prompt), flag.name


def test_a_plain_line_needs_no_pydantic(tmp_path):
    broken = write(tmp_path / "site", {"pydantic.py": "raise RuntimeError"})
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(broken), os.getenv("PYTHONPATH", "")])}
    guard = write(tmp_path / "guard", {"policies/p.toml": READ})
    done = deedbook(broken, "-C", guard, *AGENT, input=payload("PreToolUse", "Read"), env=env)
    assert done.stdout == "{}\n"


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [(["--as=agent", "--scope=*"], 0, "{}"), (["--help"], 0, "--scope"), (["--sope"], 2, "--sope")],
)
def test_any_other_line_is_left_to_typer(tmp_path, words, code, said):
    write(tmp_path, {"policies/p.toml": READ})
    done = deedbook(tmp_path, "hook", *words, input=payload("PreToolUse", "Read"), expect=code)
    assert said in done.stdout + done.stderr


def test_each_version_of_the_policy_is_in_the_ledger_once(tmp_path):
    policies = [READ, READ, READ + 'audit = "basic"\n']
    for number, policy in enumerate(policies):
        call = payload("PreToolUse", "Read").replace("t1", f"t{number}")
        deedbook(write(tmp_path, {"policies/p.toml": policy}), *AGENT, input=call)
    with Enforcer.open(tmp_path) as enforcer:
        texts = [each.params for each in enforcer.log.query(action="deedbook.policy.text")]
        assert len(list(enforcer.log.query(action="deedbook.policy.load"))) == 3
    assert [text for each in texts for text in each.get("files", {}).values()] == policies[1:]
    assert sum("declarations" in each for each in texts) == 2
