import hashlib
import json

import pytest
import tomlkit

from ossbridge import __version__
from ossbridge_cli.clients import checks, skill
from support.outside import OSSBRIDGE


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    (user := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(user))
    for name in ("XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    return user


def register(user, **entry):
    (user / ".claude.json").write_text(json.dumps({"mcpServers": {"ossbridge": entry}}))


def found(here, subject):
    """No model server answers here, so the exit code is always 1."""
    rows = [line.split(maxsplit=2) for line in here("doctor", status=1).stdout.splitlines()]
    return [(row[0], row[2]) for row in rows if row[1] == subject]


def answering(version):
    reply = json.dumps({"result": {"serverInfo": {"name": "ossbridge", "version": version}}})
    return {"command": "sh", "args": ["-c", f"read request; echo '{reply}'"]}


def test_setup_starts_what_it_has_registered_in_an_editor(here):
    assert "which answers." in here("setup", "zed", "--write").stderr


def test_doctor_tries_the_entry_of_each_client(here, user):
    register(user, **answering(__version__))
    (user / ".codex").mkdir()
    (user / ".codex/config.toml").write_text(tomlkit.dumps({"mcp_servers": {"ossbridge": answering("0.0.1")}}))
    assert [(verdict, text.split()[0]) for verdict, text in found(here, "client")] == [
        ("ok", "Claude"),
        ("warning", "Codex"),
    ]


def test_a_command_that_has_gone_is_noticed_and_setup_mends_it(here, user):
    assert found(here, "client") == []
    register(user, command=str(user / "old/ossbridge"), args=["mcp"])
    [(verdict, text)] = found(here, "client")
    assert (verdict, "has moved or is gone" in text, "setup claude-code --write" in text) == ("failed", True, True)
    assert "has moved or is gone" in here("setup", "claude-code").stderr
    assert "which answers." in here("setup", "claude-code", "--write").stderr


def test_a_bad_setting_in_the_entry_is_named(here, user):
    register(user, command=OSSBRIDGE, args=["mcp"], env={"OSSBRIDGE_SLOTS": "many"})
    assert "`OSSBRIDGE_SLOTS`" in here("setup", "claude-code", "--write", status=1).stderr


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"command": "sh", "args": ["-c", "echo hello"]}, "does not answer as ossbridge"),
        ({"command": "sh", "args": ["-c", "echo No module >&2"]}, "ended without an answer: No module."),
        ({"command": "/"}, "cannot be started"),
        ({"command": {"path": "x"}}, "has a bad `command`"),
    ],
)
def test_each_way_of_not_being_this_ossbridge_is_told_apart(here, user, entry, said):
    register(user, **entry)
    assert said in here("setup", "claude-code").stderr


def test_a_command_that_hangs_is_given_up(here, user, monkeypatch):
    monkeypatch.setattr(checks, "START_SECONDS", 0.1)
    monkeypatch.setattr(checks, "EXIT_SECONDS", 0.1)
    register(user, command="sleep", args=["600"])
    assert "did not answer" in here("setup", "claude-code").stderr


@pytest.mark.parametrize(
    ("text", "warned"),
    [('{"mcpServers": {"ossbridge": {"url": "x"}}}', False), ("{broken", False), ('{"ossbridge" broken', True)],
)
def test_only_a_file_that_names_ossbridge_is_complained_of(here, user, text, warned):
    (user / ".claude.json").write_text(text)
    said = here("setup", "claude-code").stderr
    assert ("Cannot read" in said, "starts" in said) == (warned, False)


def test_a_skill_of_an_earlier_version_is_noticed_and_replaced(here, user, monkeypatch):
    monkeypatch.setattr(skill, "SHIPPED", (hashlib.sha256(b"Old\n").hexdigest(),))
    (file := user / ".claude/skills/ossbridge/SKILL.md").parent.mkdir(parents=True)
    file.write_bytes(b"Old\r\n")
    [(verdict, text)] = found(here, "skill")
    assert (verdict, "out of date" in text) == ("warning", True)
    assert "out of date" in here("setup", "claude-code").stderr
    assert "out of date" not in here("setup", "claude-code", "--write").stderr
    assert file.read_text() == skill.text()


def test_this_versions_skill_will_be_recognised_by_the_next():
    assert hashlib.sha256(skill.text().encode()).hexdigest() in skill.SHIPPED, "Add it to SHIPPED, and keep the others."
