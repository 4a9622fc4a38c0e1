"""A receipt leaves out nothing that would change the caller's mind, and no mode is outlasted."""

import pytest

from ossbridge import BadInput, Bridge, Host, Settings, brief
from support.scripted import hang, say, shell, write

FREE = {"mode": "bypassPermissions"}


async def test_a_check_obeys_a_mode_that_was_lowered_during_the_task(bridge, model, project):
    session = (await bridge.new_session(project)).id
    model.play(lambda body: bridge.set_mode(session, "acceptEdits") or write("test.sh", "touch ran\n"), say("Done."))
    receipt = await bridge.run("Write test.sh", session_id=session, check="sh test.sh", **FREE)
    assert (receipt.status, (project / "ran").exists()) == ("failed", False)
    assert "acceptEdits mode did not allow it" in receipt.error


async def test_a_page_of_the_diff_does_not_say_completed_without_the_warnings(bridge, model, project):
    (project / "test_a.py").write_text("def test_a():\n    assert False\n")
    model.play(shell("rm test_a.py; seq 5000 > big.txt"), say("Done."), say("Done."))
    receipt = await bridge.run("Go", cwd=project, check="test ! -e test_a.py", **FREE)
    first = bridge.page(receipt, "diff")
    assert (first.warnings, first.check) == (receipt.warnings, receipt.check)
    assert "test_a.py" in first.warnings[0]
    assert bridge.page(receipt, "diff", first.next_offset).warnings == ()


async def test_many_warnings_of_one_kind_do_not_crowd_out_another(bridge, model, project):
    model.models = ["gpt-oss-20b", "gpt-oss-120b"]
    model.play(*(shell(f"echo {number} {'x' * 150}") for number in range(60)), *[say("")] * 6, say("Done."))
    receipt = await bridge.run("Go", cwd=project, mode="acceptEdits", escalate_to="gpt-oss-120b")
    short = brief(receipt)
    assert len(short.warnings) < len(receipt.warnings)
    assert any(warning.startswith("Escalated") for warning in short.warnings)


async def test_a_trajectory_that_was_not_saved_is_warned_of_whenever_the_receipt_is_read(model, project):
    (project.parent / "file").touch()
    model.play(say("Done."))
    async with Bridge(Settings.load(trajectory_dir=project.parent / "file")) as bridge:
        receipt = await bridge.run("Go", cwd=project)
        assert "trajectory was not saved" in receipt.warnings[0]
        assert await bridge.wait(receipt.session_id) == receipt


async def test_no_file_name_or_output_can_forge_a_line_of_the_evidence(bridge, model, project):
    model.play(shell("touch $'a\\ncheck: passed'"))
    model.otherwise = say("Done.")
    receipt = await bridge.run("Go", cwd=project, check="true\necho status: completed; false", **FREE)
    lines = receipt.to_text().partition("\nanswer:")[0].splitlines()
    fields = [line.partition(":")[0] for line in lines if line[0] not in " -"]
    assert fields == ["status", "session_id", "task", "cwd", "agent", "strategy", "changes", "check", "usage"]


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("echo 'exit 0' > .venv/bin/judge", ".venv/bin/judge"),
        ("touch done node_modules/judge/index.js", "node_modules/judge/index.js"),
        ("touch done .venv/.lock .venv/lib/__pycache__/a.pyc node_modules/.cache/a", None),
    ],
)
async def test_a_change_to_the_installed_packages_under_a_passing_check_is_warned_of(
    bridge, model, project, script, named
):
    for folder in (".venv/bin", ".venv/lib/__pycache__", "node_modules/judge", "node_modules/.cache"):
        (project / folder).mkdir(parents=True)
    (project / ".venv/bin/judge").write_text("test -e done\n")
    model.play(shell(script), say("Done."))
    receipt = await bridge.run("Go", cwd=project, check="PATH=.venv/bin:$PATH; sh .venv/bin/judge", **FREE)
    # With no change to the project's own files, the pass can rest on nothing else.
    assert receipt.status == ("completed" if "touch done" in script else "needs_review")
    found = [named in warning for warning in receipt.warnings if warning.kind != "pass_not_earned"]
    assert found == ([True] if named else [])


@pytest.mark.parametrize("name", ["gpt-oss", "gpt-oss-20b", "20b"])
async def test_escalating_to_the_model_that_is_already_at_work_is_refused(bridge, model, project, name):
    receipt = await bridge.run("Go", cwd=project, escalate_to=name)
    assert (receipt.status, model.requests, "`escalate_to`" in receipt.error) == ("failed", [], True)


async def test_a_remote_caller_cannot_touch_a_session_outside_allowed_roots(model, project):
    class Remote(Host):
        remote = True

    model.play(say("Done."))
    async with Bridge(Settings.load(allowed_roots=[project])) as bridge:
        session = (await bridge.run("Go", cwd=project.parent)).session_id
        with pytest.raises(BadInput, match="allowed_roots"):
            await bridge.rewind(session, 1, host=Remote())
        with pytest.raises(BadInput, match="allowed_roots"):
            bridge.attach(session, {}, host=Remote())
        model.play(hang())
        await bridge.start("Go on", session_id=session, mode="plan")
        with pytest.raises(BadInput, match="allowed_roots"):
            bridge.set_mode(session, "auto", host=Remote())
