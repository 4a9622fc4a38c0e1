"""Which agents exist, what they are given, and what they may do."""

import json
import subprocess
import sys

import pytest

from ossbridge import AgentConfig, Answer, BadInput, Bridge, Settings
from ossbridge.providers.profiles import profile
from support.hosts import Watcher, until


def asking(kind, *paths, **more):
    return ["tool", {"kind": kind, "ask": True, "locations": [{"path": path} for path in paths], **more}]


async def test_each_request_is_judged_by_where_its_paths_really_lead(bridge, puppet, project):
    (project / "link").symlink_to(project.parent)
    allowed = [asking("edit", "a.txt"), asking("delete", str(project / "b")), asking("search"), asking("think")]
    refused = [
        asking("edit"),
        asking("edit", "a.txt", "../b.txt"),
        asking("edit", "link/c.txt"),
        asking("edit", ".git/hooks/pre-commit"),
        asking("edit", "a\0b"),
        asking("move", "a.txt", rawInput={"destination": ".mcp.json"}),
        asking("read", "~/notes"),
        asking("read", rawInput={"command": "cat a.txt"}),
        asking("execute"),
        asking("fetch"),
        asking("other"),
        asking("switch_mode"),
    ]
    puppet.play([*allowed, *refused, ["say", "Done."]])
    await bridge.run("Go", cwd=project, agent="other", mode="auto")
    answers = [message["result"]["outcome"]["optionId"] for message in puppet.heard(None)]
    assert answers == ["allow_once"] * len(allowed) + ["reject_once"] * len(refused)
    assert puppet.heard("session/set_mode")[0]["params"]["modeId"] == "default"


async def test_always_covers_one_command_and_is_never_passed_on_to_the_agent(bridge, puppet, project):
    puppet.play([*(asking("execute", rawInput={"command": text}) for text in ("ls", "ls", "rm a")), ["say", "Done."]])
    host = Watcher(Answer(True, always=True))
    await bridge.run("Go", cwd=project, agent="other", host=host)
    answers = [message["result"]["outcome"]["optionId"] for message in puppet.heard(None)]
    assert (answers, len(host.questions)) == (["allow_once", "allow_once", "reject_once"], 2)


async def test_an_agent_that_acts_unasked_is_stopped_and_can_be_undone(bridge, puppet, project):
    puppet.play([["tool", {"kind": "execute", "title": "touch a", "write": "a"}], ["say", "Done."]])
    receipt = await bridge.run("Go", cwd=project, agent="other")
    assert (receipt.status, "`touch a` without asking" in receipt.error) == ("failed", True)
    await bridge.undo(receipt.session_id)
    assert list(project.iterdir()) == []


async def test_an_agent_with_no_mode_that_asks_gets_no_prompt(bridge, puppet, project):
    puppet.introduce(modes=["yolo"])
    receipt = await bridge.run("Go", cwd=project, agent="other")
    assert (receipt.status, "cannot be held" in receipt.error, puppet.prompts) == ("failed", True, [])


async def test_an_unguarded_agent_is_stopped_when_the_mode_narrows(bridge, puppet, project):
    puppet.introduce(modes=["yolo"])
    puppet.play([["hang"]])
    session = await bridge.start("Go", cwd=project, agent="other", mode="bypassPermissions")
    await until(lambda: (puppet.folder / "heard.jsonl").exists() and puppet.prompts)
    bridge.set_mode(session, "default")
    assert "cannot change to default mode" in (await bridge.wait(session)).error


@pytest.mark.parametrize("argument", ["agent", "escalate_to"])
@pytest.mark.parametrize(
    ("name", "mode", "cause"),
    [
        ("pi", "auto", "never asks"),
        ("indusagi", "plan", "never asks"),
        ("codex", "default", "without asking"),
        ("work", "acceptEdits", "without asking"),
        ("unknown", "plan", "cannot be held"),
        ("claude", "auto", r"\[agents.claude\]"),
    ],
)
async def test_a_refusal_comes_before_anything_starts(home, project, argument, name, mode, cause):
    agents = {"pi": {}, "indusagi": {}, "codex": {}, "work": {"command": ["codex-acp"]}, "unknown": {"command": ["x"]}}
    async with Bridge(Settings(home=home, agents=agents)) as bridge:
        with pytest.raises(BadInput, match=cause):
            await bridge.run("Go", cwd=project, mode=mode, **{argument: name})
        assert bridge.sessions() == []


@pytest.mark.parametrize(
    ("name", "table", "cure"),
    [
        ("claude", {"env": {"PATH": "/nowhere"}}, "npm install -g @agentclientprotocol/claude-agent-acp"),
        ("mine", {"command": ["no-such-agent"]}, "`no-such-agent`, was not found"),
        ("mine", {"command": ["./agent"]}, "Make it absolute"),
    ],
)
async def test_a_missing_program_names_its_cure(home, project, name, table, cure):
    async with Bridge(Settings(home=home, agents={name: table})) as bridge:
        assert cure in (await bridge.run("Go", cwd=project, agent=name)).error
        with pytest.raises(BadInput, match=cure):
            await bridge.run("Go", cwd=project, escalate_to=name)


async def test_a_child_gets_its_own_keys_and_none_of_ours(puppet, project, monkeypatch):
    for name in ("OSSBRIDGE_API_KEY", "OPENAI_API_KEY", "OSSBRIDGE_TOKEN", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, "ours-and-private")
    monkeypatch.setenv("CODEX_API_KEY", "for-codex")
    puppet.play([["python", "(FOLDER / 'env').write_text(json.dumps(dict(os.environ)))"], ["say", "Done."]])
    async with Bridge(Settings.load()) as bridge:
        await bridge.run("Go", cwd=project, agent="other")
    given = json.loads((puppet.folder / "env").read_text())
    assert (given["ITS_KEY"], given["OSSBRIDGE_NESTED"]) == ("a-key-of-its-own", "1")
    assert not {"ours-and-private", "for-codex"} & set(given.values())
    for_codex = profile("codex", AgentConfig()).environment(Settings.load())
    assert (for_codex["CODEX_API_KEY"], "OPENAI_API_KEY" in for_codex) == ("for-codex", False)


LIST_AGENTS = """
import sys, ossbridge, anyio
async def main():
    async with ossbridge.Bridge(ossbridge.Settings(home=sys.argv[1], agents={"claude": {}})) as bridge:
        print(*bridge.agents, "acp" in sys.modules)
anyio.run(main)
"""


async def test_an_ossbridge_below_an_agent_has_no_agents_even_with_an_emptied_environment(
    bridge, puppet, project, home
):
    command = [sys.executable, "-c", LIST_AGENTS, str(home)]
    assert subprocess.check_output(command, env={}, text=True).split() == ["gpt-oss", "claude", "False"]
    below = f"(FOLDER / 'below').write_bytes(subprocess.check_output({command!r}, env={{}}))"
    puppet.play([["python", below], ["say", "Done."]])
    await bridge.run("Go", cwd=project, agent="other")
    assert (puppet.folder / "below").read_text().split() == ["gpt-oss", "False"]
