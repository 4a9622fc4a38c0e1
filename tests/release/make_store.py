"""Write the store of a new format, with every kind of event: PYTHONPATH=tests python tests/release/make_store.py"""

import dataclasses
import json
import shutil
import sys
import tempfile
from pathlib import Path

import anyio

from ossbridge import Bridge, Settings, events
from ossbridge.store.database import Database
from ossbridge.store.schema import FORMAT_VERSION
from ossbridge.store.sessions import Sessions
from support.scripted import ScriptedServer, call, say, shell, write

FREE = {"mode": "bypassPermissions"}


async def populate(bridge, model, project):
    (project / "notes.txt").write_text("".join(f"note {number}, café\n" for number in range(300)))
    model.play(
        call("open_file", reasoning="Look.", path="notes.txt"), say("Done."), write("a.txt", "one\n"), say("Now.")
    )
    session = (await bridge.run("Make a.txt", cwd=project, check="test -f a.txt", max_budget=1, **FREE)).session_id
    model.play(shell("echo b > b.txt"), say("Made."), say("## Goal\nMake files."))
    await bridge.run("Make b.txt", session_id=session, **FREE)
    await bridge.undo(session)
    await bridge.compact(session)
    model.play(say("Forget me."), write("a.txt", "two\n"), say("Changed."))
    await bridge.run("A detour", session_id=session, question=True)
    await bridge.rewind(session, 3)
    await bridge.run("Change a.txt", session_id=session, effort="high", **FREE)
    await bridge.remember(session, {"mode": "acceptEdits"})
    model.play(say("Nothing to do."))
    await bridge.backlog(project).add("A finished issue")
    await bridge.backlog(project).work()
    await bridge.backlog(project).add("An open issue", "true")
    return session


def add_killed_session(home, project):
    """As another agent's task leaves it when our process is killed."""
    database = Database(home)
    sessions = Sessions(database)
    session = sessions.create(project).id
    log = [
        events.TaskStarted("Killed", "claude", "auto"),
        events.AgentChosen("claude", "default"),
        events.AgentSession("claude", "native-1", session),
        events.ToolStarted(events.ToolCall("t1", "Bash", {"command": "make"}), "execute", "make"),
    ]
    for seq, event in enumerate(log):
        sessions.append(session, seq, event)
    database.close()


async def main(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory(prefix="sample-") as scratch, ScriptedServer() as model:
        home, project = Path(scratch, "home"), Path(scratch, "project")
        project.mkdir()
        settings = Settings(home=home, server_url=model.url)
        async with Bridge(settings) as bridge:
            main_session = await populate(bridge, model, project)
            add_killed_session(home, project)
            expected = {
                "main": main_session,
                "sessions": {
                    s.id: {"title": s.title, "status": s.status, "preferences": s.preferences}
                    for s in bridge.sessions()
                },
                "events": {
                    s.id: [[type(r.event).__name__, dataclasses.asdict(r)] for r in bridge.records(s.id)]
                    for s in bridge.sessions()
                },
                "issues": [[i.id, i.text, i.check, i.status, i.session_id] for i in bridge.backlog(project).issues()],
            }
        shutil.copytree(home, folder / "home", ignore=shutil.ignore_patterns("locks", "cache", "*.lock"))
        shutil.copytree(project, folder / "project")
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    sys.exit(anyio.run(main, Path(__file__).with_name(f"store-{FORMAT_VERSION}")))
