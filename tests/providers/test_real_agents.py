"""The real Claude Code adapter, Codex adapter and pi, through the MCP door. Only their models are scripted."""

import pytest

from support.hosts import until
from support.mcp_clients import stdio, use
from support.scripted import say, write

pytestmark = pytest.mark.offline

ALL = pytest.mark.parametrize("real", ["claude", "codex", "pi"], indirect=True)


@ALL
async def test_an_agent_edits_goes_on_is_cancelled_is_resumed_and_leaves_nothing(real, project):
    def sleeping():
        return any(command.startswith("sleep 987") for command in real.processes())

    async with stdio() as client:
        real.model.play(real.write("a.txt", "one\n"), say("Wrote it."))
        first = await use(client, "run_task", prompt="Write ALPHA", cwd=project, agent=real.name, mode=real.mode)
        assert (first["status"], first["agent"], first["answer"]) == ("completed", real.name, "Wrote it.")
        assert first["changes"] == [{"path": "a.txt", "kind": "added", "added": 1, "removed": 0}]
        assert (project / "a.txt").read_text() == "one\n"
        assert first["usage"]["turns"] == 2
        assert first["usage"]["input_tokens"] >= 200
        session = {"session_id": first["session_id"]}

        real.model.play(say("I remember."))
        second = await use(client, "run_task", prompt="/logout BETA", mode=real.mode, **session)
        assert (second["status"], second["answer"]) == ("completed", "I remember.")
        assert all(word in real.heard() for word in ("ALPHA", "Wrote it.", "/logout BETA"))

        real.model.play(real.shell("sleep 987"))
        await use(client, "run_task", prompt="Wait GAMMA", mode="bypassPermissions", wait_seconds=0, **session)
        await until(sleeping, 90)
        assert (await use(client, "cancel_task", **session))["status"] == "cancelled"
        assert real.processes() == []

    async with stdio() as client:
        real.model.play(say("Back again."))
        last = await use(client, "run_task", prompt="Go on", mode=real.mode, **session)
        assert (last["status"], last["answer"]) == ("completed", "Back again.")
        assert all(word in real.heard() for word in ("ALPHA", "BETA", "GAMMA"))
        assert "Background:" not in real.heard()
        if real.name == "claude":
            assert 0 < last["usage"]["cost_usd"] < first["usage"]["cost_usd"]
        assert real.processes()
    await until(lambda: not real.processes())


@pytest.mark.parametrize("real", ["claude"], indirect=True)
async def test_a_failed_local_check_escalates_and_passes_with_one_receipt_and_one_undo(real, model, project):
    (project / "notes.txt").write_text("as it was\n")
    model.play(write("notes.txt", "the local model was here\n"))
    model.otherwise = say("It is fine.")
    real.model.play(real.write("answer.txt", "42\n"), say("Fixed."))
    async with stdio() as client:
        check = "grep 42 answer.txt"
        receipt = await use(client, "run_task", prompt="Answer", cwd=project, check=check, escalate_to="claude")
        assert (receipt["status"], receipt["agent"], receipt["check"]["passed"]) == ("completed", "claude", True)
        assert {change["path"] for change in receipt["changes"]} == {"answer.txt", "notes.txt"}
        assert receipt["usage"]["cost_usd"] > 0
        assert any("Escalated from gpt-oss" in warning for warning in receipt["warnings"])
        assert all(told in real.heard(0) for told in ("Answer", "notes.txt", "It is fine.", "No such file"))
        await use(client, "undo_task", session_id=receipt["session_id"])
    assert {path.name: path.read_text() for path in project.iterdir()} == {"notes.txt": "as it was\n"}
