"""What is read without a Bridge is what a Bridge would give."""

from contextlib import closing

import pytest

from ossbridge import BadInput, Bridge, SessionReader, Settings, UnknownSession
from support.scripted import hang, say, write


@pytest.mark.direct
async def test_it_reads_ended_tasks_as_the_bridge_does_and_leaves_the_rest_to_it(model, project):
    model.play(write("a.txt", "a\n"), say("Written."), say("Second."), hang())
    async with Bridge() as bridge:
        with closing(SessionReader(Settings.load())) as reader:
            session = (await bridge.run("One", cwd=project, mode="acceptEdits")).session_id
            await bridge.run("Two", session_id=session)
            await bridge.undo(session)
            for task in (None, 1):
                assert reader.receipt(session, task=task) == await bridge.wait(session, task=task)
                assert reader.records(session, task=task) == bridge.records(session, task=task)
            assert reader.sessions(project) == reader.matching_sessions(session[:4]) == [bridge.session(session)]
            with pytest.raises(UnknownSession):
                reader.receipt("nonesuch")
            with pytest.raises(BadInput):
                reader.receipt(session, task=9)
            await bridge.start("Three", session_id=session)
            assert reader.receipt(session) is None


@pytest.mark.parametrize("apply", ["on_success", "manual"])
async def test_it_reads_work_that_was_merged_and_not_work_that_is_held(bridge, model, project, apply):
    model.play(write("a.txt", "a\n"), say("Written."))
    session = (await bridge.run("One", cwd=project, mode="acceptEdits", apply=apply)).session_id
    with closing(SessionReader(Settings.load())) as reader:
        assert reader.receipt(session) == (None if apply == "manual" else await bridge.wait(session))
