"""The administrative records of a ledger's own life, and of commands that read it."""

import shutil
import subprocess
import sys

from audit import AuditLog, migrations
from audit.model.admin import operator
from policy import Enforcer
from tests.operations.calls import attempt
from tests.operations.conftest import host_folder
from tests.stored import HERE, write_keyring
from tests.support.command import in_process

SQLITE = "sqlite:///ledger.db"
NEVER_CLOSES = """
import os, sys
from policy import Enforcer, Principal, Scope, security
with Enforcer.open().acting_as(Principal("alice"), Scope("*")):
    security(name="free")(lambda: None)()
if not os.fork():
    sys.exit()
os.wait()
"""
CALLS_AT_EXIT = """
import atexit
from policy import Enforcer, Principal, Scope, security
enforcer = Enforcer.open()
@atexit.register
def call():
    with enforcer.acting_as(Principal("alice"), Scope("*")):
        security(name="free")(lambda: None)()
"""


def acts(folder, selector):
    with AuditLog.open(folder) as log:
        return list(log.query(action=f"deedbook.{selector}"))


def test_making_a_ledger_and_its_keys_is_recorded_once(open_host):
    host = open_host(SQLITE)
    Enforcer.open(host.folder).close()
    (ledger, keys) = sorted(acts(host.folder, "*.create"), key=lambda each: each.started)
    assert (ledger.params["public_key"], ledger.principal) == (host.log.public_key, operator())
    assert keys.params["key"] == host.log.keyring.current.id
    sharing = open_host(SQLITE, "b")  # a second ledger, under the first one's keyring
    assert [each.action for each in acts(sharing.folder, "*.create")] == [ledger.action]


def test_a_program_records_its_start_before_its_first_call_and_then_its_stop(tmp_path):
    folder = host_folder(tmp_path / "a", SQLITE, keep_at_least="1y")
    Enforcer.open(folder).close()
    assert acts(folder, "library.*") == []
    with Enforcer.open(folder) as host:
        attempt(host, "free"), host.reload(), attempt(host, "free")
    host.close()
    start, stop = acts(folder, "library.*")
    assert start.started <= next(host.log.query()).finished <= stop.started
    assert start.params["ledger"]["keep_at_least"] == "1y"
    subprocess.run([sys.executable, "-c", NEVER_CLOSES], cwd=folder, check=True)
    assert [each.action for each in acts(folder, "library.*")] == [start.action, stop.action] * 2


def test_a_program_that_closes_only_its_ledger_records_its_stop(open_host, caplog):
    host = open_host(SQLITE)
    attempt(host, "free")
    host.log.close()
    host.close()
    assert len(acts(host.folder, "library.stop")) == 1 and "not recorded" not in caplog.text


def test_a_first_call_after_closing_is_refused_and_begins_no_run(tmp_path):
    program = [sys.executable, "-c", CALLS_AT_EXIT + "enforcer.close()"]
    folder = host_folder(tmp_path / "a", SQLITE)
    done = subprocess.run(program, cwd=folder, capture_output=True, text=True)
    assert "LedgerUnavailable" in done.stderr and "deedbook.library" not in done.stderr


def test_a_programs_stop_comes_after_the_calls_that_it_makes_at_exit(tmp_path):
    folder = host_folder(tmp_path / "a", SQLITE)
    for runs, before_exit in enumerate(("", "call()"), 1):
        subprocess.run([sys.executable, "-c", CALLS_AT_EXIT + before_exit], cwd=folder, check=True)
        stops = acts(folder, "library.stop")
        assert len(stops) == runs
        with AuditLog.open(folder) as log:
            assert max(each.finished for each in log.query()) <= stops[-1].started


def test_an_upgrade_is_recorded_once(tmp_path):
    shutil.copytree(HERE / "0004", tmp_path / ".deedbook")
    write_keyring((HERE / "0004/keyring.json").read_text(), tmp_path)
    for _ in range(2):
        in_process(tmp_path, "audit", "verify")
    (record,) = acts(tmp_path, "ledger.upgrade")
    assert (record.params, record.principal) == (
        {"from": "0004", "to": migrations.LATEST},
        operator(),
    )


def test_each_command_that_shows_records_is_recorded(open_host):
    host = open_host(SQLITE)
    attempt(host, "free")
    commands = {
        "policy history": [],
        "policy show": [host.rulebook.digest],
        "policy suggest": [],
        "policy replay": ["--policies", host.folder / "policies"],
        "policy who": ["free"],
        "token list": [],
    }
    for command, more in commands.items():
        in_process(host.folder, *command.split(), *more)
    in_process(host.folder, "audit", "hold", "list")
    recorded = [each.params["command"] for each in acts(host.folder, "audit.query")]
    assert recorded == [*commands, "hold list"]
