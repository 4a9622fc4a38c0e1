"""With no option set, failed work never arrives. Where a copy cannot serve, the receipt says so."""

import pytest

from ossbridge import Bridge, Host, Settings, kind_of
from support.scripted import say, write


async def test_failed_work_is_held_and_the_receipt_says_what_to_do(bridge, task, project):
    receipt = await task(write("a", "wrong\n"), check="grep right a")
    assert (receipt.status, list(project.iterdir())) == ("check_failed", [])
    assert "apply_task" in receipt.to_dict()["next_step"] and "next_step: These changes" in receipt.to_text()
    await bridge.undo(receipt.session_id)
    assert (await bridge.wait(receipt.session_id)).next_step == ""


async def test_completed_work_arrives_with_nothing_left_to_do(task, project):
    receipt = await task(write("a", "right\n"), check="grep right a")
    assert (receipt.applied, receipt.warnings, receipt.next_step, (project / "a").exists()) == (True, (), "", True)


@pytest.mark.parametrize(
    ("settings", "options", "why"),
    [
        ({"sandbox": "off"}, {}, "no sandbox works"),
        ({}, {"mode": "acceptEdits"}, "acceptEdits mode asks"),
        ({"previews": True}, {}, "a preview"),
    ],
)
async def test_where_a_copy_cannot_serve_the_task_works_in_place_and_says_why(model, project, settings, options, why):
    model.play(write("a", "1\n"))
    async with Bridge(Settings.load(**settings)) as bridge:
        receipt = await bridge.run("Work", cwd=project, max_turns=1, **options)
    assert (receipt.status, receipt.applied, (project / "a").exists()) == ("limit", None, True)
    assert [why in warning for warning in receipt.warnings if kind_of(warning) == "direct"] == [True]


async def test_a_copy_that_was_asked_for_is_never_given_up(model, project):
    async with Bridge(Settings.load(sandbox="off", apply="on_success")) as bridge:
        assert "needs a sandbox" in (await bridge.run("Work", cwd=project)).error


async def test_an_editor_and_a_plan_work_in_place_without_a_word(bridge, model, project):
    editor = Host()
    editor.default_apply = "direct"
    model.otherwise = say("Nothing is needed.")
    for options in ({"host": editor}, {"mode": "plan"}):
        receipt = await bridge.run("Look", cwd=project, **options)
        assert (receipt.applied, "direct" in map(kind_of, receipt.warnings)) == (None, False)
