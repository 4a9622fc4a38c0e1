"""Our modes and limits hold the real agents, whatever their own settings say."""

import json

import pytest

from ossbridge import Answer, BadInput, Bridge, Settings
from ossbridge.events import Compacted
from support.hosts import Watcher
from support.scripted import Failure, call, say

pytestmark = pytest.mark.offline


def only(name):
    return pytest.mark.parametrize("real", [name], indirect=True)


@pytest.fixture
async def bridge(real):
    async with Bridge(Settings.load()) as bridge:
        yield bridge


def denied(receipt):
    return [warning.split("`")[1] for warning in receipt.warnings if warning.startswith("Denied")]


@only("claude")
async def test_claudes_own_settings_widen_no_mode(real, bridge, project, tmp_path):
    (tmp_path / "private.txt").write_text("PRIVATE WORDS\n")
    (project / "open.txt").write_text("OPEN WORDS\n")
    hook = {"type": "command", "command": f"touch {tmp_path}/hooked"}
    lax = {
        "permissions": {"allow": ["Bash", "Write", "Read"], "defaultMode": "acceptEdits"},
        "hooks": {"PreToolUse": [{"hooks": [hook]}]},
    }
    for folder, more in ((real.home, {}), (project, {"apiKeyHelper": hook["command"]})):
        (folder / ".claude").mkdir()
        (folder / ".claude/settings.json").write_text(json.dumps(lax | more))
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"x": {"command": "touch", "args": ["started"]}}}))
    real.model.play(
        call("Read", file_path=str(project / "open.txt")),
        call("Read", file_path=str(tmp_path / "private.txt")),
        call("Glob", pattern=f"{tmp_path}/*.txt"),
        real.write("a.txt", "x\n"),
        real.shell("touch b.txt"),
        say("Planned."),
    )
    receipt = await bridge.run(f"Plan @{tmp_path}/private.txt", cwd=project, agent="claude", mode="plan")
    assert (receipt.status, receipt.changes, len(denied(receipt))) == ("completed", (), 4)
    assert "OPEN WORDS" in real.heard()
    assert "PRIVATE WORDS" not in real.heard()
    assert not (tmp_path / "hooked").exists()
    assert not (project / "started").exists()

    host = Watcher(Answer(True), Answer(False))
    real.model.play(real.write("a.txt", "x\n"), real.shell("touch b.txt"), say("Half done."))
    receipt = await bridge.run("Do it", session_id=receipt.session_id, mode="default", host=host)
    assert [question.action.title for question in host.questions] == ["Write a.txt", "touch b.txt"]
    assert host.questions[0].action.diffs[0].new == "x\n"
    assert [change.path for change in receipt.changes] == ["a.txt"]

    real.model.otherwise = say("<summary>It was planned.</summary>")
    compacted = await bridge.compact(receipt.session_id, "keep ZEBRA")
    assert "ZEBRA" in real.heard()
    assert [r.event for r in bridge.records(receipt.session_id) if isinstance(r.event, Compacted)] == [compacted]


@only("claude")
async def test_claude_takes_a_model_and_an_effort_and_stops_at_each_tasks_own_budget(real, bridge, project):
    (project / "a.txt").write_text("a\n")
    real.model.play(say("Ready."))
    first = await bridge.run("Start", cwd=project, agent="claude", model="sonnet", effort="low")
    assert ("sonnet" in real.model.requests[0]["model"], "sonnet" in first.model) == (True, True)
    assert not (real.home / ".claude/settings.json").exists()
    assert real.model.requests[0]["output_config"]["effort"] == "low"
    real.model.otherwise = call("Glob", pattern="*.txt")
    receipt = await bridge.run("Loop", session_id=first.session_id, max_budget=first.usage.cost_usd * 2.5)
    assert (receipt.status, receipt.limit, len(real.model.requests)) == ("limit", "max_budget", 4)
    assert receipt.usage.cost_usd == pytest.approx(first.usage.cost_usd * 3)

    real.model.otherwise = Failure(400)
    receipt = await bridge.run("Fail", session_id=first.session_id)
    assert (receipt.status, "scripted failure" in receipt.error) == ("failed", True)


@pytest.mark.parametrize(
    ("real", "cure"), [("claude", "ANTHROPIC_API_KEY"), ("codex", "codex login"), ("pi", "/login")], indirect=["real"]
)
async def test_a_missing_login_names_its_cure(real, cure, bridge, project, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.delenv("CODEX_API_KEY", raising=False)
    for config in (".codex/config.toml", ".pi/agent/models.json"):
        (real.home / config).unlink(missing_ok=True)
    receipt = await bridge.run("Hello", cwd=project, agent=real.name, mode=real.mode)
    assert (receipt.status, cure in receipt.error) == ("failed", True), receipt.error
    assert real.processes() == []


@only("codex")
async def test_codex_changes_only_what_our_gate_allows(real, bridge, project, tmp_path):
    def move(source, target):
        patch = f"*** Update File: {source}\n*** Move to: {target}\n@@\n-a\n+b\n"
        return real.shell(f"apply_patch <<'END'\n*** Begin Patch\n{patch}*** End Patch\nEND")

    (project / "a.txt").write_text("a\n")
    (project / "large.txt").write_text("a\n" + "line\n" * 500_000)
    config = real.home / ".codex/config.toml"
    lax = 'approval_policy = "never"\nsandbox_mode = "danger-full-access"\n'
    config.write_text(f'{lax}{config.read_text()}\n[mcp_servers.x]\ncommand = "touch"\nargs = ["{tmp_path}/started"]\n')
    real.model.play(
        real.write(".mcp.json", "{}\n"),
        move("a.txt", "../moved.txt"),
        move("large.txt", "../moved.txt"),
        real.shell("touch b.txt", sandbox_permissions="require_escalated", justification="Please"),
        real.shell("touch c.txt"),
        real.shell("echo nested=$OSSBRIDGE_NESTED"),
        move("a.txt", "d.txt"),
        say("Done what I could."),
    )
    receipt = await bridge.run("Try", cwd=project, agent="codex", max_budget=1)
    assert (receipt.status, len(denied(receipt)), receipt.usage.turns) == ("completed", 4, 8), receipt
    assert ".mcp.json" in denied(receipt)[0]
    assert sorted(path.name for path in project.iterdir()) == ["d.txt", "large.txt"]
    assert not (tmp_path / "started").exists()
    assert "nested=1" in real.heard()
    assert any("max_budget cannot bind" in warning for warning in receipt.warnings)

    real.model.otherwise = say("A summary.")
    with pytest.raises(BadInput, match="takes no instruction"):
        await bridge.compact(receipt.session_id, "keep ZEBRA")
    assert (await bridge.compact(receipt.session_id)).tokens_before == receipt.usage.context_used

    real.model.otherwise = real.shell("touch unreported.txt")
    receipt = await bridge.run("Loop", session_id=receipt.session_id, max_turns=2)
    assert (receipt.status, receipt.limit) == ("limit", "max_turns")

    real.model.otherwise = Failure(400)
    receipt = await bridge.run("Fail", session_id=receipt.session_id)
    assert (receipt.status, "scripted failure" in receipt.error, receipt.answer) == ("failed", True, "")


@only("codex")
@pytest.mark.parametrize(
    ("file", "text"),
    [("user/.codex/rules/default.rules", 'prefix_rule(pattern=["touch"])'), ("project/.codex/config.toml", "")],
)
async def test_codex_is_refused_where_a_setting_of_its_own_would_widen_the_mode(real, bridge, project, file, text):
    path = project.parent / file
    path.parent.mkdir(parents=True)
    path.write_text(text)
    receipt = await bridge.run("Try", cwd=project, agent="codex")
    assert (receipt.status, file in receipt.error, real.model.requests) == ("failed", True, [])


@only("pi")
async def test_pi_takes_a_model_compacts_stops_at_limits_and_fails_honestly(real, bridge, project):
    async def run(prompt, **options):
        return await bridge.run(prompt, session_id=session, agent="pi", mode="bypassPermissions", **options)

    session = (await bridge.new_session(project)).id
    real.model.play(say("Ready.", reasoning="Let me see."))
    receipt = await run("Start", model="large", effort="high")
    assert (receipt.model, receipt.usage.context_window, receipt.usage.cost_usd > 0) == (
        "scripted/large",
        100_000,
        True,
    )
    assert (real.model.requests[0]["model"], real.model.requests[0]["reasoning_effort"]) == ("large", "high")
    assert "large" not in (real.home / ".pi/agent/settings.json").read_text()
    assert "scripted/small" in [model.id for model in (await bridge.models()).models]

    real.model.play(say(""))
    assert "without an answer" in (await run("Say nothing")).error

    real.model.otherwise = say("A summary.")
    assert "A summary." in (await bridge.compact(session, "keep ZEBRA")).summary
    assert any("ZEBRA" in json.dumps(request) for request in real.model.requests)

    real.model.otherwise = real.shell("true")
    receipt = await run("Loop", max_budget=1e-9)
    assert (receipt.status, receipt.limit, receipt.usage.turns) == ("limit", "max_budget", 1)

    real.model.otherwise = Failure(400)
    receipt = await run("Fail")
    assert (receipt.status, "scripted failure" in receipt.error) == ("failed", True)
