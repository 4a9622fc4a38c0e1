"""Jobs and previews as a task meets them."""

import asyncio
import sys
import urllib.request

import psutil
import pytest

from ossbridge import Answer, Bridge, Settings, events
from ossbridge.warning import kind_of
from ossbridge.workspace.commands import previews
from support.editor import StdioEditor
from support.hosts import Watcher, until
from support.outside import needs_sandbox
from support.scripted import call, say, shell

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"), pytest.mark.offline]

SERVE = f"{sys.executable} -m http.server --bind 127.0.0.1 8123"
GET = (
    "until exec 3<>/dev/tcp/127.0.0.1/8123; do sleep 0.05; done 2>/dev/null; "
    "printf 'GET /page HTTP/1.0\\n\\n' >&3; cat <&3"
)
CLOSED = "! (: <>/dev/tcp/127.0.0.1/8123) 2>/dev/null"


@pytest.fixture
def mechanism():
    return needs_sandbox("bubblewrap")


@pytest.fixture
async def bridge(model, commands, mechanism, project):
    await commands(sandbox=mechanism)
    (project / "page").write_text("hello page")
    async with Bridge(Settings.load(sandbox=mechanism, previews=True)) as bridge:
        yield bridge


def start(command=SERVE, **more):
    return call("preview", action="start", command=command, **more)


def working_in(folder):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


async def fetch(url):
    """Not on one of anyio's threads, which may be left from an earlier test, and so be in that one's network."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return await asyncio.to_thread(lambda: opener.open(url, timeout=20).read().decode())


async def test_a_job_serves_later_commands_but_not_the_check(bridge, model, project):
    model.play(shell(f"{SERVE} &"), shell(f"({GET}) > got"), say("Done."))
    receipt = await bridge.run("Go", cwd=project, check=f"grep hello got && {CLOSED}")
    assert (receipt.status, working_in(project)) == ("completed", [])


async def test_what_a_job_writes_between_commands_is_the_tasks_and_is_guarded(bridge, model, project, tmp_path):
    class Waiting(Watcher):
        async def observe(self, event):
            if isinstance(event, events.ToolFinished):
                (tmp_path / "go").touch()
                await until((project / "late").exists)

    script = f"(until [ -e {tmp_path}/go ]; do sleep 0.02; done; touch .mcp.json; echo x > late; sleep 300) &"
    model.play(shell(script), say("Done."))
    receipt = await bridge.run("Go", cwd=project, host=Waiting())
    assert [change.path for change in receipt.changes] == ["late"] and not (project / ".mcp.json").exists()
    assert "configuration_restored" in map(kind_of, receipt.warnings)


@pytest.mark.parametrize("ending", ["cancel", "limit"])
async def test_no_job_outlives_its_task(bridge, model, project, ending):
    model.play(shell("setsid sleep 300 &"), shell("touch begun; sleep 300" if ending == "cancel" else "touch begun"))
    session = await bridge.start("Go", cwd=project, max_turns=2)
    await until((project / "begun").exists)
    receipt = await (bridge.cancel(session) if ending == "cancel" else bridge.wait(session))
    assert receipt.status in ("cancelled", "limit") and not working_in(project)


async def test_a_preview_serves_the_user_and_later_tasks_but_not_the_check(bridge, model, project):
    model.play(start(), say("It runs."), shell(f"({GET}) > got"), call("preview", action="logs"), say("Done."))
    first = await bridge.run("Show it", cwd=project)
    assert first.to_dict()["previews"] == [{"name": "app", "url": "http://127.0.0.1:8123/"}]
    assert await fetch("http://127.0.0.1:8123/page") == "hello page"
    listening = {each.laddr.ip for each in psutil.Process().net_connections() if each.laddr and each.laddr.port == 8123}
    assert listening <= {"127.0.0.1", "::1"}
    second = await bridge.run("Look", session_id=first.session_id, check=f"grep hello got && {CLOSED}")
    assert second.status == "completed" and second.previews == first.previews
    assert '"GET /page HTTP/1.0" 200' in model.last_message()


async def test_the_model_is_reminded_after_a_compaction(bridge, model, project):
    model.play(start(), shell("seq 3000"), say("It runs."), say("A summary."), say("Done."))
    async with Bridge(Settings.load(previews=True, keep_recent_tokens=0)) as bridge:
        first = await bridge.run("Show it", cwd=project)
        assert str(model.requests[-1]).count("The preview app runs at") == 1
        await bridge.compact(first.session_id)
        await bridge.run("Go on", session_id=first.session_id)
    assert model.last_message().endswith("The preview app runs at http://127.0.0.1:8123/")


@pytest.mark.parametrize("ending", ["stop", "release", "delete", "delete elsewhere"])
async def test_a_preview_ends(bridge, model, project, ending, monkeypatch):
    monkeypatch.setattr(previews, "SECONDS_BETWEEN_LOOKS", 0.05)
    model.play(start(), say("It runs."), call("preview", action="stop"), say("Stopped."))
    session = (await bridge.run("Show it", cwd=project)).session_id
    assert working_in(project)
    if ending == "stop":
        assert not (await bridge.run("Stop it", session_id=session)).previews
    elif ending == "delete elsewhere":
        async with Bridge(Settings.load()) as other:
            await other.delete(session)
        await until(lambda: not working_in(project))
    else:
        await getattr(bridge, ending)(session)
    assert not working_in(project)
    with pytest.raises(OSError):
        await fetch("http://127.0.0.1:8123/page")


async def test_a_preview_that_dies_returns_its_log(bridge, model, project):
    model.play(start("echo no such script; exit 3"), say("No."))
    assert not (await bridge.run("Show it", cwd=project)).previews
    assert model.last_message() == "no such script\n[The preview did not start. It ended with exit code 3.]"


async def test_two_sessions_previews_on_one_port_get_their_own_urls(bridge, model, project):
    (project / "b").mkdir()
    (project / "b/page").write_text("other page")
    model.play(start(), say("It runs."), start(f"cd b; {SERVE} &"), say("It runs."))
    receipts = [await bridge.run("Show it", cwd=project) for _ in "ab"]
    assert [await fetch(f"{each.previews[0].url}page") for each in receipts] == ["hello page", "other page"]


async def test_a_preview_reaches_an_earlier_one_and_their_number_is_limited(bridge, model, project, monkeypatch):
    monkeypatch.setattr(previews, "MOST_PER_SESSION", 2)
    web = start(f"({GET}) > got; {SERVE.replace('8123', '8124')}", name="web")
    model.play(start(name="api"), web, start(name="third"), say("Two run."))
    await bridge.run("Show them", cwd=project)
    assert "hello page" in await fetch("http://127.0.0.1:8124/got")
    assert "Stop one of: api, web" in model.last_message()


async def test_an_editor_is_offered_previews_and_shows_the_link(commands, model, project, tmp_path):
    await commands(sandbox="bubblewrap")
    model.play(start(), say("It runs."))
    editor = StdioEditor(tmp_path / "stderr")
    try:
        editor.initialize()
        editor.new(project)
        editor.set("mode", "auto")
        assert "Preview `app`: <http://127.0.0.1:8123/>" in editor.reply_to("Show it")
        editor.request("session/close", sessionId=editor.session)
        assert not working_in(project)
    finally:
        editor.close()


async def test_between_tasks_a_preview_changes_nothing_of_a_task_and_is_guarded(bridge, model, project, monkeypatch):
    monkeypatch.setattr(previews, "SECONDS_BETWEEN_LOOKS", 0.05)
    script = f"{SERVE} & until [ -e go ]; do sleep 0.02; done; touch built .mcp.json; wait"
    model.play(start(script), say("It runs."), shell("true"), say("Done."))
    session = (await bridge.run("Show it", cwd=project)).session_id
    (project / "go").touch()
    await until(lambda: not working_in(project))
    assert (project / "built").exists() and not (project / ".mcp.json").exists()
    receipt = await bridge.run("Go on", session_id=session)
    assert not receipt.changes and not receipt.previews
    assert {"configuration_restored", "preview_stopped"} <= set(map(kind_of, receipt.warnings))


async def test_an_approved_edit_of_configuration_stands_beside_a_preview(bridge, model, project):
    model.play(start(), call("write_file", path=".mcp.json", content="{}"), shell("true"), say("Done."))
    receipt = await bridge.run("Go", cwd=project, host=Watcher(Answer(allow=True)))
    assert receipt.previews and (project / ".mcp.json").exists()


async def test_an_approved_edit_of_configuration_from_a_copy_stands_beside_a_preview(bridge, model, project):
    model.play(start(), say("It runs."), call("write_file", path=".mcp.json", content="{}"), say("Done."))
    session = (await bridge.run("Show it", cwd=project)).session_id
    assert (await bridge.run("Go", cwd=project, apply="on_success", host=Watcher(Answer(allow=True)))).applied
    model.play(shell("true"), say("Done."))
    receipt = await bridge.run("Go on", session_id=session)
    assert receipt.previews and (project / ".mcp.json").exists()


async def test_a_preview_is_a_command_like_any_other(bridge, model, project):
    model.play(start("touch ran"), say("No."))
    receipt = await bridge.run("Show it", cwd=project, mode="default")
    assert "Denied `Preview app: touch ran`" in receipt.warnings[0] and not (project / "ran").exists()


async def test_the_tool_is_not_offered_unless_previews_are_on(model, project):
    model.play(say("Hello."))
    async with Bridge(Settings.load()) as bridge:
        await bridge.run("Hello", cwd=project)
    assert "dev server" not in str(model.requests[0])


@pytest.mark.parametrize("mechanism", ["landlock"])
async def test_under_landlock_a_preview_needs_approval_and_an_open_address_is_told(bridge, model, project):
    model.play(start(), say("No."), start(SERVE.replace("127.0.0.1", "0.0.0.0")), say("It runs."))
    refused = await bridge.run("Show it", cwd=project)
    assert not refused.previews and "no command can listen on a port" in refused.warnings[0]
    approved = await bridge.run("Show it", cwd=project, host=Watcher(Answer(allow=True)))
    assert await fetch(f"{approved.previews[0].url}page") == "hello page"
    assert "listens on 0.0.0.0" in approved.warnings[0]
