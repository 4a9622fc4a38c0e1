"""A remote host reaches no session outside `allowed_roots`, by whichever method."""

import inspect

import pytest

from ossbridge import BadInput, Bridge, Host, Settings
from support.scripted import say


class Remote(Host):
    remote = True


ARGUMENTS = {"task": 0, "servers": {}, "preferences": {}, "name": "x"}
BY_SESSION = [
    name
    for name, method in inspect.getmembers(Bridge, inspect.isfunction)
    if "session_id" in inspect.signature(method).parameters and name != "set_mode"
]


@pytest.mark.parametrize("name", BY_SESSION)
async def test_every_method_that_takes_a_session_refuses_one_outside(model, project, tmp_path, name):
    model.play(say("Done."))
    async with Bridge(Settings.load(allowed_roots=[tmp_path / "elsewhere"])) as bridge:
        session = (await bridge.run("Go", cwd=project)).session_id
        method = getattr(bridge, name)
        needed = [p.name for p in inspect.signature(method).parameters.values() if p.default is p.empty][1:]
        with pytest.raises(BadInput, match="outside allowed_roots"):
            await method(session, *(ARGUMENTS.get(one, "x") for one in needed), host=Remote())
        assert (await bridge.wait(session)).answer == "Done."


async def test_a_receipt_is_no_key_to_its_session_and_a_session_inside_is_open(model, project, tmp_path):
    model.otherwise = say("Done.")
    (inside := tmp_path / "inside").mkdir()
    async with Bridge(Settings.load(allowed_roots=[inside])) as bridge:
        receipt = await bridge.run("Go", cwd=project)
        with pytest.raises(BadInput, match="outside allowed_roots"):
            bridge.page(receipt, "transcript", host=Remote())
        with pytest.raises(BadInput, match="outside allowed_roots"):
            await bridge.session_diff(receipt, host=Remote())
        allowed = await bridge.run("Go", cwd=inside, host=Remote())
        assert await bridge.wait(allowed.session_id, host=Remote()) == allowed


async def test_a_remote_host_lists_only_sessions_inside_a_root_that_may_be_a_link(model, project, tmp_path):
    (inside := tmp_path / "inside").mkdir()
    (link := tmp_path / "link").symlink_to(inside)
    async with Bridge(Settings.load(allowed_roots=[link])) as bridge:
        model.otherwise = say("Done.")
        await bridge.run("Go", cwd=project)
        allowed = await bridge.run("Go", cwd=inside)
        assert [session.id for session in bridge.sessions(host=Remote())] == [allowed.session_id]


async def test_undo_names_a_folder_that_is_gone(bridge, project):
    session = await bridge.new_session(project)
    project.rmdir()
    with pytest.raises(BadInput, match="is not a folder"):
        await bridge.undo(session.id)
