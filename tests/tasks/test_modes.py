import pytest

from ossbridge import Answer, Bridge, Settings, events
from support.hosts import Watcher
from support.scripted import call, say, shell, write

STEPS = {
    "read": call("open_file", path="a.txt"),
    "edit": write("b.txt", "b"),
    "command": shell("true"),
    "read outside": call("open_file", path="../outside.txt"),
    "edit outside": write("../b.txt", "b"),
    "edit config": write(".mcp.json", "{}"),
}
# Where no sandbox works. The sandbox's own tests cover commands in it.
EXPECTED = {
    "plan": "yes no no ask no no",
    "default": "yes ask ask ask ask ask",
    "acceptEdits": "yes yes ask ask ask ask",
    "auto": "yes yes ask ask ask ask",
    "bypassPermissions": "yes yes yes yes yes yes",
}


@pytest.mark.parametrize("mode", EXPECTED)
async def test_each_mode_allows_asks_and_refuses_as_documented(model, project, mode):
    (project / "a.txt").write_text("a")
    (project.parent / "outside.txt").write_text("o")
    seen = []
    async with Bridge(Settings.load(sandbox="off")) as bridge:
        for step in STEPS.values():
            model.play(step, say("Done."))
            host = Watcher(Answer(True))
            await bridge.run("Go", cwd=project, mode=mode, host=host)
            [finished] = host.of(events.ToolFinished)
            seen.append("no" if not finished.ok else "ask" if host.questions else "yes")
    assert " ".join(seen) == EXPECTED[mode]
    offered = {tool["function"]["name"] for tool in model.requests[0]["tools"]}
    assert offered - {"open_file", "search", "print_tree", "report_blocked"} == (
        set() if mode == "plan" else {"apply_patch", "exec"}
    )


@pytest.mark.parametrize(("answers", "told"), [((), "nobody gave it"), ((Answer(False, "Use c.txt"),), "Use c.txt")])
async def test_a_refusal_reaches_the_model_and_the_receipt(bridge, model, project, answers, told):
    model.play(STEPS["edit"], say("I could not."))
    receipt = await bridge.run("Go", cwd=project, mode="default", host=Watcher(*answers))
    assert told in model.last_message()
    assert [told in warning for warning in receipt.warnings] == [True]
    assert not (project / "b.txt").exists()


async def test_always_allow_lasts_for_the_session_and_no_further(bridge, model, project):
    model.play(*[shell("true"), say("Done.")] * 3)
    host = Watcher(Answer(True, always=True))
    session = (await bridge.run("One", cwd=project, mode="default", host=host)).session_id
    await bridge.run("Two", session_id=session, mode="default", host=host)
    assert len(host.questions) == 1
    await bridge.run("Three", cwd=project, mode="default", host=host)
    assert len(host.questions) == 2


@pytest.mark.parametrize("question", [False, True])
async def test_a_new_mode_reaches_a_running_task_but_a_question_stays_read_only(bridge, model, project, question):
    session = (await bridge.new_session(project)).id
    model.play(lambda body: bridge.set_mode(session, "acceptEdits") or STEPS["edit"], say("Done."))
    await bridge.run("Go", session_id=session, mode="plan", question=question)
    assert (project / "b.txt").exists() is not question


async def test_always_allow_is_forgotten_when_the_session_is_released(bridge, model, project):
    model.play(*[shell("true"), say("Done.")] * 2)
    host = Watcher(Answer(True, always=True))
    session = (await bridge.run("One", cwd=project, mode="default", host=host)).session_id
    await bridge.release(session)
    await bridge.run("Two", session_id=session, mode="default", host=host)
    assert len(host.questions) == 2
