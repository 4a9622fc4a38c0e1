"""The client's MCP servers, other agents, and the set-up of the model server."""

import json
import os
import subprocess
import tomllib

import pytest

from support.editor import PERMISSION, Refused, wait_for
from support.outside import OSSBRIDGE, program
from support.scripted import ScriptedServer, call, say


@pytest.mark.offline
def test_the_clients_servers_give_tools_and_prompts_and_a_broken_one_is_a_warning(model, start, project, tmp_path):
    secret = [{"name": "TOKEN", "value": "hunter2-hunter2"}]
    bare = ["-i", f"PATH={os.environ['PATH']}", f"HOME={tmp_path}", program("mcp-server-everything")]
    servers = [
        {"name": "all", "command": "env", "args": bare},
        {"name": "broken", "command": str(tmp_path / "missing"), "args": [], "env": secret},
        {"type": "http", "name": "blank", "url": "", "headers": secret},
        {"name": "shapeless", "env": secret},
    ]
    editor = start()
    editor.new(project, mcpServers=servers)
    # On a loaded machine the server connects late, and its prompts are announced after a later turn.
    wait_for(lambda: editor.prompt("/check") and "simple" in json.dumps(editor.updates("available_commands_update")))
    offered = editor.updates("available_commands_update")[-1]["availableCommands"]
    name = next(command["name"] for command in offered if "simple" in command["name"])
    model.play(call("mcp_all_echo", message="ping"), say("Done."))

    editor.prompt(f"/{name}")

    assert "simple prompt" in model.last_message(0)
    assert "ping" in model.last_message(1)
    assert len(editor.calls(PERMISSION)) == 1
    assert [editor.said().count(server) for server in ("broken", "blank", "shapeless")] == [1, 1, 1]
    assert "hunter2" not in json.dumps(editor.messages) + editor.log.read_text()


def test_the_options_show_other_agents_and_a_session_switches_between_them(
    model, start, project, tmp_path, monkeypatch
):
    with ScriptedServer(["their-model"]) as theirs:
        env = {"GPT_OSS_SERVER_URL": theirs.url, "OSSBRIDGE_HOME": str(tmp_path / "other")}
        agents = {"other": {"command": [OSSBRIDGE, "acp"], "protocol": "acp", "env": env}}
        monkeypatch.setenv("OSSBRIDGE_AGENTS", json.dumps(agents))
        editor = start()
        agents = next(option for option in editor.new_with_models(project)["configOptions"] if option["id"] == "agent")
        assert [choice["value"] for choice in agents["options"]] == ["gpt-oss", "other"]
        model.play(say("The word is quince."), say("Local again."))
        theirs.play(say("From the other agent."))
        editor.prompt("Pick a word")

        chosen = {"mode": "default", "agent": "other", "model": "default", "apply": "direct", "best_of": "1"}
        assert editor.set("agent", "other") == chosen
        assert "From the other agent." in editor.reply_to("Which word?")
        assert "quince" in theirs.last_message()
        assert "their-model" in json.dumps(editor.updates("config_option_update")[-1])

        assert editor.set("agent", "gpt-oss")["model"] == "gpt-oss-20b"
        assert editor.reply_to("And you?") == "Local again."
        with pytest.raises(Refused, match="Choose from: gpt-oss, other"):
            editor.set("agent", "claude")


def test_the_auth_method_suits_the_client_and_its_command_saves_the_server(model, start, home, monkeypatch):
    monkeypatch.delenv("GPT_OSS_SERVER_URL")
    home.mkdir()
    (home / "config.toml").write_text(f'# Mine\nserver_url = "{model.url}/wrong"\napi_key = "old"\neffort = "low"\n')
    editor = start({"auth": {"terminal": True}})
    (typed,) = editor.hello["authMethods"]
    (untyped,) = editor.initialize({"_meta": {"terminal-auth": True}})["authMethods"]
    (plain,) = editor.initialize()["authMethods"]
    assert (typed["type"], "type" in untyped, "type" in plain, "_meta" in plain) == ("terminal", False, False, False)

    def set_up(command, url, key=""):
        """Without a terminal of its own, the key too is read from the input."""
        ran = subprocess.run(command, input=f"{url}\n{key}\n", capture_output=True, text=True, start_new_session=True)
        return ran.returncode, tomllib.loads((home / "config.toml").read_text())

    appended, legacy = [OSSBRIDGE, "acp", *typed["args"]], untyped["_meta"]["terminal-auth"]
    saved = {"server_url": model.url, "effort": "low"}
    assert set_up(appended, model.url) == (0, saved)
    assert set_up(appended, "ftp://nowhere") == (1, saved)
    assert set_up([legacy["command"], *legacy["args"]], model.url, "new") == (0, saved | {"api_key": "new"})
    assert (home / "config.toml").read_text().startswith("# Mine\n")
    assert (home / "config.toml").stat().st_mode & 0o077 == 0
    assert start().request("authenticate", methodId=plain["id"]) == {}
