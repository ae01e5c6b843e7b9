"""Servers keep their meaning when `init` takes them from the file of one client or another."""

import json
import os
import tomllib

import pytest
from mcp import StdioServerParameters

from policy.mcp.client_config import ClientConfig
from tests.policy.mcp.clients import AGENT, Wire, connected, run_here, text_of
from tests.policy.mcp.gateway.servers import EXPOSE_ALL, listing, tool, write_servers
from tests.support.command import DEEDBOOK
from tests.support.fixtures import password, write_policy

READ_ONLY = {"annotations": {"readOnlyHint": True, "openWorldHint": False}}


@pytest.fixture
def server(tmp_path):
    tools = (tool(name, "name") | READ_ONLY for name in ("search", "read_mail"))
    program, *args = listing(tmp_path / "tools.json", *tools)
    return {"command": program, "args": args}


def init(tmp_path, content, name="client.json"):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return run_here(tmp_path / "guard", "init", "--mcp-config", str(tmp_path / name))


def listed(tmp_path, **env):
    with Wire(tmp_path / "guard", [], env=env) as wire:
        return {each["name"] for each in wire.request("tools/list")["result"]["tools"]}


@pytest.mark.parametrize(
    "choice",
    [
        *({key: ["read_mail"]} for key in ("excludeTools", "disabledTools", "disabled_tools")),
        *({key: ["search"]} for key in ("includeTools", "enabled_tools")),
    ],
)
def test_a_tool_that_was_turned_off_stays_off(tmp_path, server, choice):
    assert "turns off 1" in init(tmp_path, {"mcpServers": {"a": server | choice}}).stderr
    assert listed(tmp_path) == {"a__search"}


@pytest.mark.parametrize("choice", [{"excluded": ["b"]}, {"allowed": ["a"]}])
def test_a_server_that_gemini_does_not_start_is_left_out(tmp_path, server, choice):
    done = init(tmp_path, {"mcp": choice, "mcpServers": {"a": server, "b": server}})
    assert "b was left out" in done.stderr
    assert listed(tmp_path) == {"a__search", "a__read_mail"}


@pytest.mark.parametrize("folder", ["${workspaceFolder}", "${userHome}", "$HOME", "${env:HOME}"])
def test_a_clients_own_references_are_filled_in_to_ask_the_server(
    tmp_path, server, folder, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    server["args"][-1] = given = f"{folder}/tools.json"
    done = init(tmp_path, {"servers": {"a": server}})
    assert "2 of its 2 tools" in done.stderr
    assert given in json.loads(done.stdout)["servers"]["deedbook"]["env"].values()


@pytest.mark.parametrize(
    "words",
    [
        "-e SHOP={}",
        "--env=SHOP={}",
        "-u admin:{}",
        "-k {}",
        "-t {}",
        "-p{}",
        "scott/{}@db",
        "http://[::1]:1/mcp?k={}",
        "http://127.0.0.1:1/#{}",
        "--url=http://127.0.0.1:1/x?k={}",
        "--url=http://{}@127.0.0.1:1/",
        "Mixed{}",
    ],
)
def test_a_word_that_is_not_plainly_harmless_stays_out_of_the_settings(tmp_path, words):
    key, path = password(), tmp_path / "client.json"
    args = words.format(key).split()
    path.write_text(json.dumps({"servers": {"a": {"command": "server", "args": args}}}))
    config = ClientConfig(path)
    assert key not in config.as_toml()
    assert list(config.variables.values()) == args[-1:]


@pytest.mark.parametrize(
    "line",
    [
        "npx -y @scope/server-files@1.2.0 /srv/My_Work ~/notes ./b2",
        "uvx mcp-server-time==0.6.2 --local-timezone=Europe/Paris --port 8080",
        "docker run -it --rm -e REGION registry.example/org/server:v1.2 mcp/time:latest",
        "python3.12 -m my_server.main --url=http://127.0.0.1:1/v1 http://[::1]:1/mcp",
    ],
)
def test_an_ordinary_command_is_copied_as_it_is(tmp_path, line):
    (program, *args), path = line.split(), tmp_path / "client.json"
    path.write_text(json.dumps({"servers": {"a": {"command": program, "args": args}}}))
    assert ClientConfig(path).tables["a"]["command"] == line.split()


def test_a_single_servers_command_is_held_to_the_same_rule(tmp_path, server):
    key = password()
    command = ["env", f"SHOP={key}", server["command"], *server["args"]]
    assert "left out" in run_here(tmp_path / "guard", "init", "--mcp", "--", *command).stderr
    assert key not in (tmp_path / "guard/deedbook.toml").read_text()


def test_codexs_file_gives_an_entry_that_codex_waits_for(tmp_path, server, web, monkeypatch):
    key, token = password(), password()
    monkeypatch.setenv("WEB_TOKEN", token)
    text = f"""
        model = "any"
        [mcp_servers.a]
        command = {json.dumps(server["command"])}
        args = {json.dumps(server["args"])}
        env = {{ API_KEY = "{key}" }}
        env_vars = ["REGION"]
        [mcp_servers.web]
        url = "{web[0]}"
        bearer_token_env_var = "WEB_TOKEN"
        http_headers = {{ X-Key = "{key}" }}
        env_http_headers = {{ X-Team = "TEAM" }}
    """
    entry = tomllib.loads(init(tmp_path, text, "config.toml").stdout)["mcp_servers"]["deedbook"]
    assert entry["required"] is True and entry["env_vars"] == ["REGION", "TEAM", "WEB_TOKEN"]
    settings = (tmp_path / "guard/deedbook.toml").read_text()
    assert key not in settings and token not in settings
    write_policy(tmp_path / "guard", EXPOSE_ALL)
    with Wire(tmp_path / "guard", [], env=entry["env"]) as wire:
        assert wire.call("web__whoami")["content"][0]["text"] == "you sent Bearer [SECRET]"
        assert not wire.call("a__search").get("isError")


def test_prompts_and_resources_of_a_server_that_reaches_outside_are_untrusted(tmp_path, web):
    init(tmp_path, {"mcpServers": {"web": {"url": web[0]}}})
    blocks = (tmp_path / "guard/policies/mcp.toml").read_text().split("\n\n")
    for action in ("web.prompts/*", "web.resources/read"):
        (block,) = (each for each in blocks if action in each)
        (entry,) = tomllib.loads(block.replace("\n# ", "\n"))["action"]
        assert entry["labels"] == entry["after"]["labels"] == ["untrusted"]


@pytest.mark.parametrize("desktop", [False, True])
def test_a_server_runs_in_its_clients_folder_or_else_at_home(tmp_path, server, desktop):
    for each in (guard := tmp_path / "guard", project := tmp_path / "project"):
        each.mkdir()
    write_servers(guard, notes=[server["command"], *server["args"]])
    write_policy(guard, EXPOSE_ALL)
    args = ["-C", str(guard), "mcp", *AGENT]
    cwd, home = ("/", project) if desktop else (project, tmp_path)
    env = {**os.environ, "HOME": str(home)}
    with connected(StdioServerParameters(command=DEEDBOOK, args=args, cwd=cwd, env=env)) as client:
        for harmless in ("policies", ".", tmp_path.parts[1]):
            said = text_of(client.call("notes__search", name=harmless))
            assert json.loads(said)["cwd"] == str(project)
        assert client.call("notes__search", name="../guard/policies").is_error


def test_a_second_agents_tools_are_named_for_other_actions(tmp_path, server):
    init(tmp_path, {"mcpServers": {"a": server}})
    run_here(tmp_path / "guard", "init", "--hook")
    said = run_here(tmp_path / "guard", "init", "--hook", "--agent", "cursor").stderr
    (line,) = (each for each in said.splitlines() if each.startswith("other_actions"))
    assert {"Bash", "Shell"} <= set(tomllib.loads(line)["other_actions"])
