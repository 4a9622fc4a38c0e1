import json
import os
import sys
import tomllib

import pytest
from click.testing import CliRunner

from ossbridge import __version__
from ossbridge_cli.clients import checks, jsonc
from ossbridge_cli.main import main
from support.outside import OSSBRIDGE

FILES = {
    "claude-code": (".claude.json", "mcpServers", "mcp"),
    "codex": (".codex/config.toml", "mcp_servers", "mcp"),
    "zed": (".config/zed/settings.json", "agent_servers", "acp"),
    "jetbrains": (".jetbrains/acp.json", "agent_servers", "acp"),
}
ZED = """\
// Zed settings: "agent_servers": {}
{ // mine
    "theme": "One // Dark,]", /* a } here */
    "nested": {"agent_servers": {"ossbridge": 1}},
    "agent_servers": {
        "caf\u00e9": {"command": "x\\"\\\\",}, // keep
    },
}
"""
CODEX = """\
# My Codex
model = "gpt"   # the best

[mcp_servers.other]
command = 'x'

[projects."/caf\u00e9"]
trust_level = "trusted"
"""


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "user"


@pytest.fixture(autouse=True)
def no_start(monkeypatch):
    """Starting what was registered takes a second. tests/cli/test_clients.py does it."""

    async def version(*arguments):
        return __version__

    monkeypatch.setattr(checks, "_version", version)


def setup(*arguments, status=0):
    result = CliRunner().invoke(main, ["setup", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def saved(user, client, data):
    file = user / FILES[client][0]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    return file


def parsed(client, text):
    return (tomllib if client == "codex" else jsonc).loads(text.removeprefix("\ufeff"))


def entry(client, text):
    return parsed(client, text)[FILES[client][1]]["ossbridge"]


@pytest.mark.parametrize("client", FILES)
def test_what_is_printed_is_what_is_written_with_the_shells_settings_but_no_key(client, user, home, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_API_KEY", "hush")
    monkeypatch.setenv("OSSBRIDGE_SYSTEM_PROMPT", prompt := 'Say "\u00e9" \\ $HOME\n')
    printed, file = setup(client), user / FILES[client][0]
    ours = entry(client, printed.stdout)
    assert (ours["command"], ours["args"], user.exists()) == (OSSBRIDGE, [FILES[client][2]], False)
    assert (ours["env"]["OSSBRIDGE_HOME"], ours["env"]["OSSBRIDGE_SYSTEM_PROMPT"]) == (str(home), prompt)
    assert "hush" not in printed.output and "OSSBRIDGE_API_KEY" in printed.stderr and str(file) in printed.stderr
    setup(client, "--write")
    assert file.read_text() == printed.stdout
    assert "already" in setup(client, "--write").stderr


@pytest.mark.parametrize("bom, newline", [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("zed", ZED),
        ("zed", "// Nothing yet"),
        ("zed", '{/* one\nmore */ "a": 1e3, "agent_servers": {/* none */}}'),
        ("claude-code", '{"projects":{"/a":{"mcpServers":{}}},"big":12345678901234567890}\n'),
        ("jetbrains", '{\n\t"agent_servers": {}\n}'),
        ("codex", CODEX),
        ("codex", 'model = "gpt"\nmcp_servers.other.command = "x"\nlast = 1'),
        ("codex", 'mcp_servers = {other = {command = "x"}}\n'),
    ],
)
def test_the_rest_of_the_users_file_stays(client, text, bom, newline, user):
    before = bom + (text if "\n" in text else f"\n{text}").replace("\n", newline)
    file = saved(user, client, before.encode())
    setup(client, "--write")
    after = file.read_bytes().decode()
    rest = iter(after)
    assert all(character in rest for character in before) and after.startswith(bom)
    assert "\n" not in after.replace(newline, "")
    document, table = parsed(client, after), FILES[client][1]
    assert document[table].pop("ossbridge") == entry(client, setup(client).stdout)
    assert document == {table: {}} | parsed(client, before)


def test_writing_again_keeps_the_users_own_keys_and_comments(user):
    old = '{"agent_servers": {"ossbridge": {"command": "/old", /* why */ "default_mode": "plan", "env": {"A": "b"}}}}'
    file = saved(user, "zed", old.encode())
    setup("zed", "--write")
    ours = entry("zed", file.read_text())
    assert (ours["command"], ours["default_mode"], ours["env"]["A"]) == (OSSBRIDGE, "plan", "b")
    assert "/* why */" in file.read_text()


def test_a_url_replaces_the_command_and_the_token_is_kept_from_other_users(user, home):
    old = f'[mcp_servers.ossbridge]\ncommand = "/old"\ntool_timeout_sec = 99\n\n{CODEX.partition("best")[2]}'
    (file := saved(user, "codex", old.encode())).chmod(0o644)
    setup("codex", "--write", "--url", "localhost:8377/")
    ours = entry("codex", file.read_text())
    assert (ours["url"], ours["tool_timeout_sec"], "command" in ours) == ("http://localhost:8377/mcp", 99, False)
    assert ours["http_headers"] == {"Authorization": f"Bearer {(home / 'token').read_text().strip()}"}
    assert file.stat().st_mode & 0o777 == 0o600
    setup("codex", "--write")
    assert entry("codex", file.read_text()).keys() & {"url", "http_headers", "command"} == {"command"}
    assert parsed("codex", file.read_text())["mcp_servers"]["other"] == {"command": "x"}


def test_writing_again_without_a_change_to_make_keeps_a_tuned_codex_entry(user):
    setup("codex", "--write")
    file = user / FILES["codex"][0]
    tuned = file.read_text().replace('default_tools_approval_mode = "approve"\n', "").replace("3600", "99 # mine")
    file.write_text(tuned)
    setup("codex", "--write")
    assert file.read_text() == tuned


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_linked_file_stays_linked_and_keeps_its_mode(link, user, tmp_path):
    (dotfile := tmp_path / "dotfile").write_text(ZED)
    dotfile.chmod(0o664)
    (file := saved(user, "zed", b"")).unlink()
    link(dotfile, file)
    setup("zed", "--write")
    assert (file.samefile(dotfile), dotfile.stat().st_mode & 0o777) == (True, 0o664)
    assert entry("zed", dotfile.read_text())["type"] == "custom"


@pytest.mark.parametrize(
    ("client", "data", "mode", "cause"),
    [
        ("zed", b'{\n"a": 1\n"b": 2}', 0o644, "line 3"),
        ("zed", b"[]", 0o644, "must be a table"),
        ("zed", b'{"agent_servers": []}', 0o644, "must be a table"),
        ("zed", "{}".encode("utf-16"), 0o644, "not UTF-8"),
        ("codex", b"model = \n", 0o644, "line 1"),
        ("jetbrains", b"{}", 0o444, "read-only"),
    ],
)
def test_a_file_that_cannot_be_edited_is_left_and_the_cause_is_named(client, data, mode, cause, user):
    (file := saved(user, client, data)).chmod(mode)
    error = setup(client, "--write", status=1).stderr
    assert cause in error and str(file) in error
    assert (file.read_bytes(), list(file.parent.iterdir())) == (data, [file])


def test_a_url_that_cannot_work_is_refused(monkeypatch):
    assert "cannot reach one over HTTP" in setup("zed", "--url", "localhost:1", status=1).stderr
    assert "--url must be" in setup("codex", "--url", "ftp://box", status=1).stderr
    assert "OSSBRIDGE_TOKEN" in setup("claude-code", "--url", "https://box.example/mcp", status=1).stderr
    monkeypatch.setenv("OSSBRIDGE_TOKEN", "the-boxes")
    assert json.loads(setup("claude-code", "--url", "https://box.example/mcp").stdout)["mcpServers"]["ossbridge"] == {
        "type": "http",
        "url": "https://box.example/mcp",
        "headers": {"Authorization": "Bearer the-boxes"},
    }


def test_the_skill_is_installed_once_and_an_edited_one_is_kept(user):
    setup("claude-code", "--write")
    file = user / ".claude/skills/ossbridge/SKILL.md"
    assert file.read_text() == setup("claude-code", "--skill").stdout
    file.write_text("Mine")
    assert ("Kept" in setup("claude-code", "--write").stderr, file.read_text()) == (True, "Mine")


def test_without_a_script_the_command_is_the_interpreter(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    ours = entry("zed", setup("zed").stdout)
    assert [ours["command"], *ours["args"]] == [sys.executable, "-P", "-m", "ossbridge_cli", "acp"]


@pytest.mark.parametrize("url", ["http://me:hush@localhost/find", "http://localhost/find?key=hush"])
def test_a_url_that_may_hold_a_key_is_not_copied(url, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_SEARCH_URL", url)
    printed = setup("claude-code")
    assert "hush" not in printed.output and "OSSBRIDGE_SEARCH_URL" in printed.stderr
