"""Another agent, in a private copy."""

import pytest

from ossbridge import Bridge, Settings
from ossbridge.providers import process
from support.outside import needs_sandbox
from support.workspaces import fill, picture


def writing(path):
    return ["tool", {"kind": "edit", "ask": True, "locations": [{"path": str(path)}], "write": str(path)}]


async def test_its_absolute_paths_reach_the_copy_and_it_ends_with_the_task(model, puppet, project):
    fill(project, {f"node_modules/{number}.js": "" for number in range(400)})
    before = picture(project)
    puppet.play(
        [writing(project / "a"), writing(project / "node_modules/0.js"), ["say", "Done."]],
        [writing("b"), ["say", "Done."]],
    )
    async with Bridge(Settings.load(sandbox=needs_sandbox("bubblewrap"))) as bridge:
        check = "grep -q written a node_modules/0.js"
        receipt = await bridge.run("Go", cwd=project, agent="other", apply="manual", check=check)
        assert (receipt.status, picture(project), puppet.living) == ("completed", before, [])
        assert (await bridge.run("Go on", session_id=receipt.session_id, apply="on_success")).applied
    assert picture(project).keys() - before.keys() == {"a", "b"}
    assert (project / "node_modules/0.js").read_text() == ""


async def test_it_has_time_to_save_its_session_when_the_task_ends(model, puppet, project, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 30)
    save = "lambda: (time.sleep(0.3), (FOLDER / 'saved').touch())"
    tidy = f"import atexit, signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); atexit.register({save})"
    puppet.play([["python", tidy], ["say", "Done."]])
    async with Bridge(Settings.load(sandbox=needs_sandbox("bubblewrap"))) as bridge:
        receipt = await bridge.run("Go", cwd=project, agent="other", apply="manual")
        assert (receipt.status, (puppet.folder / "saved").exists()) == ("completed", True)


async def test_a_link_that_only_the_copy_has_is_judged_by_where_it_leads(model, puppet, project):
    puppet.play([["python", f"os.symlink({str(project.parent)!r}, 'link')"], writing("link/out"), ["say", "Done."]])
    async with Bridge(Settings.load(sandbox=needs_sandbox("bubblewrap"))) as bridge:
        await bridge.run("Go", cwd=project, agent="other", apply="manual", mode="auto")
    assert [message["result"]["outcome"]["optionId"] for message in puppet.heard(None)] == ["reject_once"]


@pytest.mark.parametrize("option", ["agent", "escalate_to"])
async def test_it_is_refused_at_once_where_the_copy_cannot_be_mounted(model, puppet, project, option):
    async with Bridge(Settings.load(sandbox=needs_sandbox("landlock"))) as bridge:
        receipt = await bridge.run("Go", cwd=project, apply="on_success", **{option: "other"})
    assert (receipt.status, model.requests, "private copy" in receipt.error) == ("failed", [], True)
    assert not (puppet.folder / "heard.jsonl").exists()
