"""`deedbook init --mcp`, and the probe that `deedbook doctor` runs."""

import sys

import pytest

from policy import Enforcer, SettingsError
from policy.mcp.probe import probe
from policy.settings.folder import Settings, load_settings
from policy.settings.mcp import McpSettings
from tests.policy.mcp.clients import UNRULY, run_here
from tests.support.fixtures import password


def probed(folder, **settings):
    return probe(folder, Settings(mcp=McpSettings(**settings)))


def test_init_exposes_the_read_only_tools_of_every_page_and_no_more(tmp_path):
    odd = 'quo"te'
    command = (*UNRULY, "read", "write", "*", "resources/read", odd, "a\nb")
    run_here(tmp_path, "init", "--mcp", "--", *command)
    with Enforcer.open(tmp_path) as enforcer:
        assert [entry.selector for entry in enforcer.rulebook.entries] == ["read", odd]
    assert probed(tmp_path, command=command) is None
    assert '# match = "write"' in (tmp_path / "policies" / "mcp.toml").read_text()


def test_init_remembers_an_ordinary_command_for_the_probe(tmp_path):
    run_here(tmp_path, "init", "--mcp", "--", *UNRULY, "read", "write")
    with Enforcer.open(tmp_path) as enforcer:
        assert probe(tmp_path, enforcer.settings) is None


def test_init_keeps_an_existing_policy_and_writes_no_credential(tmp_path):
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies" / "mcp.toml").write_text("# mine")
    secret = password()
    run_here(tmp_path, "init", "--mcp", "--", *UNRULY, f"postgresql://app:{secret}@db")
    assert (tmp_path / "policies" / "mcp.toml").read_text() == "# mine"
    assert secret not in (tmp_path / "deedbook.toml").read_text()


def test_init_refuses_to_guard_one_server_in_the_folder_of_a_gateway(tmp_path):
    (tmp_path / "deedbook.toml").write_text('[mcp.servers.files]\ncommand = ["files"]\n')
    done = run_here(tmp_path, "init", "--mcp", "--", *UNRULY, "read", expect=2)
    assert "name a new folder" in done.stderr and not done.stdout
    assert not (tmp_path / "policies").exists()


def test_init_needs_the_flag_and_the_command_together(tmp_path):
    assert "go together" in run_here(tmp_path, "init", "--mcp", expect=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_the_probe_says_why_a_server_failed_and_leaks_nothing(tmp_path):
    script = f"echo cannot reach postgresql://app:{password()}@db >&2; exit 1"
    said = probed(tmp_path, command=("sh", "-c", script))
    assert said.endswith("cannot reach postgresql://app:[SECRET]@db")
    assert "No such file" in probed(tmp_path, command=("no-such-server",))


def test_the_probe_does_not_wait_for_a_server_that_hangs(tmp_path):
    said = probed(tmp_path, command=("sh", "-c", "cat >/dev/null"), timeout=0.1)
    assert "no answer within 0.1 s" in said


def test_a_missing_sdk_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert 'pip install ".[mcp]"' in probed(tmp_path, url="http://127.0.0.1/mcp")


def test_a_url_that_is_not_http_is_refused(tmp_path):
    (tmp_path / "deedbook.toml").write_text('[mcp]\nurl = "localhost:9/mcp"')
    with pytest.raises(SettingsError, match="http://"):
        load_settings(tmp_path)
