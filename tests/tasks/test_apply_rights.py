"""The check that an apply runs gets no more rights from its caller than a task's check would."""

import pytest

from ossbridge import Answer, Bridge, Settings
from support.hosts import Watcher
from support.scripted import say, write


class RemoteCaller(Watcher):
    remote = True


@pytest.mark.parametrize(
    ("caller_approvals", "reason"),
    [(None, "The command would run in the sandbox."), (True, "The command would run outside the sandbox.")],
)
async def test_a_remote_caller_approves_only_up_to_max_mode(model, project, caller_approvals, reason):
    model.play(write("a.txt", "a\n"), say("Done."))
    async with Bridge(Settings.load(caller_approvals=caller_approvals)) as bridge:
        host = RemoteCaller(*[Answer(True)] * 9)
        options = {"check": "test -e a.txt", "mode": "acceptEdits", "apply": "manual"}
        receipt = await bridge.run("Write a.txt", cwd=project, host=host, **options)
        (project / "users.txt").write_text("This makes the apply run the check again.\n")
        host.questions.clear()
        assert (await bridge.apply(receipt.session_id, host=host)).applied
    assert {question.reason for question in host.questions} == {reason}
