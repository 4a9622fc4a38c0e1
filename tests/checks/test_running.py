"""When a check may run outside the sandbox."""

from ossbridge import Answer, Bridge, Settings
from ossbridge.events import Checked
from support.hosts import Watcher
from support.scripted import say, write
from support.workspaces import fill


class Approver(Watcher):
    async def ask(self, question):
        self.questions.append(question)
        return Answer(True)


async def test_only_the_first_run_may_ask_to_leave_the_sandbox(model, project):
    fill(project, {"run.sh": "false\n"})
    as_bubblewrap_and_landlock = "printf 'touch: /usr/x: %s\\n' 'Read-only file system' 'Permission denied'"
    model.play(write("run.sh", f"{as_bubblewrap_and_landlock}; exit 1\n"), say("Done."))
    async with Bridge(Settings.load(check_attempts=1)) as bridge:
        receipt = await bridge.run("Mend run.sh", cwd=project, check="sh run.sh", host=(host := Approver()))
    assert ([warning.kind for warning in receipt.warnings], host.questions) == (["sandbox_blocked"], [])


async def test_a_check_that_ran_outside_the_sandbox_is_asked_about_again_in_a_stricter_mode(bridge, model, project):
    class Tightens(Approver):
        async def observe(self, event):
            if isinstance(event, Checked):
                bridge.set_mode(session.id, "acceptEdits")

    session, host = await bridge.new_session(project), Tightens()
    model.play(say("Fine."))
    await bridge.run("Look", session_id=session.id, check="true", mode="bypassPermissions", host=host)
    assert len(host.questions) == 1
