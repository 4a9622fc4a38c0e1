import json
import logging
import os
import subprocess
import sys

import pytest

from ossbridge import Bridge, McpServer, Settings
from support.canned import CannedServer
from support.hosts import Watcher, until
from support.outside import OSSBRIDGE
from support.scripted import call, hang, say


def attaching(**servers):
    return Bridge(Settings.load(mcp_servers=servers))


def declared(request):
    return [name for tool in request["tools"] if (name := tool["function"]["name"]).startswith("mcp_")]


@pytest.mark.parametrize(("trust", "asked"), [("none", ["pid", "where"]), ("read-only", ["where"]), ("all", [])])
async def test_a_call_asks_unless_the_operator_trusts_it(trust, asked, odd, model, project):
    model.play(call("mcp_odd_pid"), call("mcp_odd_where"), say("Done."))
    async with attaching(odd=odd(trust=trust)) as bridge:
        await bridge.run("Go", cwd=project, host=(host := Watcher()))
    assert [question.action.call.name for question in host.questions] == [f"mcp_odd_{name}" for name in asked]
    assert odd.heard('"where"') == ("where" not in asked)


async def test_a_clients_server_wins_by_name_but_inherits_no_trust(odd, model, project):
    model.play(call("mcp_odd_where"), say("No."), call("mcp_odd_where"), say("Done."))
    async with attaching(odd=odd("operator")) as bridge:
        session = (await bridge.new_session(project)).id
        bridge.attach(session, {"odd": odd("client", trust="none")})
        assert "Denied" in (await bridge.run("Go", session_id=session)).warnings[0]
        await bridge.run("Go", session_id=session, mode="bypassPermissions")
    assert model.last_message() == f"{project} ['client']"


async def test_the_operators_server_starts_where_no_task_can_plant_code(odd, model, project, home):
    model.play(call("mcp_odd_where"), call("mcp_odd_touch", path=str(project / "a.txt")), say("Done."))
    async with attaching(odd=odd("--in={workspace}")) as bridge:
        receipt = await bridge.run("Go", cwd=project)
    assert model.last_message(1) == f"{home.resolve()} ['--in={project}']"
    assert [change.path for change in receipt.changes] == ["a.txt"]


async def test_each_broken_server_is_one_warning_without_its_secrets(odd, model, project, caplog):
    caplog.set_level(logging.INFO, "mcp")
    secret, closed = "hunter2-hunter2", Settings.load().server_url
    crash = "import os; exit('no such key: ' + os.environ['KEY'])"
    broken = {
        "absent": McpServer(command=["no-such-program"]),
        "crash": McpServer(command=[sys.executable, "-c", crash], env={"KEY": secret}),
        "header": McpServer(url=model.url, headers={"Authorization": f"a\n{secret}"}),
        "nul": McpServer(command=["a\0b"]),
        "scheme": McpServer(url=f"ftp://127.0.0.1/{secret}"),
        "wrong": McpServer(url=f"{closed}/mcp?key={secret}"),
    }
    model.play(call("mcp_odd_pid"), say("Done."), say("Again."))
    async with attaching(odd=odd(), **broken) as bridge:
        first = await bridge.run("Go", cwd=project)
        second = await bridge.run("Go", session_id=first.session_id)
    assert [warning.split("is not attached: ")[1] for warning in first.warnings] == [
        "`no-such-program` cannot be run (No such file or directory).",
        "it exited with code 1 (no such key: [redacted]).",
        "one of its `headers` has a character that HTTP does not allow.",
        "embedded null byte.",
        "its `url` is not an http(s) URL.",
        "it answered HTTP 404; check its `url`.",
    ]
    assert (first.status, second.warnings, model.last_message(1).isdigit()) == ("completed", (), True)
    assert not caplog.records


@pytest.mark.parametrize(("host", "proxied"), [("127.0.0.1", False), ("0.0.0.0", False), ("tools.invalid", True)])
async def test_only_a_server_elsewhere_is_reached_through_the_proxy(host, proxied, model, project, monkeypatch):
    model.play(say("Done."))
    with CannedServer() as server, CannedServer() as proxy:
        for variable in ("HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(variable, proxy.url)
        for variable in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(variable, raising=False)
        async with attaching(tools=McpServer(url=server.url.replace("127.0.0.1", host))) as bridge:
            await bridge.run("Go", cwd=project)
    assert (bool(server.seen), bool(proxy.seen)) == (not proxied, proxied)


async def test_a_server_that_has_dropped_the_handshake_is_attached(odd, model, project):
    model.play(call("mcp_odd_pid"), say("Done."))
    async with attaching(odd=odd(MODERN="1")) as bridge:
        assert not (await bridge.run("Go", cwd=project)).warnings
    assert model.last_message().isdigit()


async def test_a_slow_server_joins_a_later_task(odd, model, project, tmp_path, monkeypatch):
    monkeypatch.setattr("ossbridge.tools.attached.session.WAIT_SECONDS", 0.1)
    model.otherwise = say("Done.")
    async with attaching(odd=odd(GATE=str(tmp_path / "gate"))) as bridge:
        first = await bridge.run("Go", cwd=project)
        assert "may join a later task" in first.warnings[0]
        assert not declared(model.requests[0])
        (tmp_path / "gate").touch()
        await until(lambda: odd.heard('"cursor":"6"'), 120)
        while not declared(model.requests[-1]):
            assert not (await bridge.run("Go", session_id=first.session_id)).warnings


async def test_a_server_that_dies_is_one_warning_and_starts_again(odd, model, project):
    model.play(call("mcp_odd_die"), call("mcp_odd_pid"), call("mcp_odd_die"), say("Done."))
    async with attaching(odd=odd(API_KEY="abc123")) as bridge:
        receipt = await bridge.run("Go", cwd=project)
    assert receipt.warnings == ("The MCP server 'odd' stopped: it exited with code 1 (fatal: bad key [redacted]).",)
    assert model.last_message(2).isdigit()


async def test_results_are_capped_and_odd_text_gets_through(odd, model, project):
    model.play(call("mcp_odd_flood"), call("mcp_odd_half-pair"), say("Done."))
    async with attaching(odd=odd()) as bridge:
        await bridge.run("Go", cwd=project)
    assert len(model.last_message(1)) < 50_000
    assert "ask the tool for less" in model.last_message(1)
    assert model.last_message(2) == "cut \ufffd"


async def test_a_silent_call_times_out(odd, model, project, monkeypatch):
    monkeypatch.setattr("ossbridge.tools.attached.client.SILENT_SECONDS", 0.2)
    model.play(call("mcp_odd_hang"), say("Done."))
    async with attaching(odd=odd()) as bridge:
        assert (await bridge.run("Go", cwd=project)).status == "completed"
    assert "did not answer in 0.2 s" in model.last_message()


async def test_cancelling_a_task_tells_the_server(odd, model, project):
    model.play(call("mcp_odd_hang"))
    async with attaching(odd=odd()) as bridge:
        session = await bridge.start("Go", cwd=project)
        await until(lambda: odd.heard('"hang"'), 120)
        assert (await bridge.cancel(session)).status == "cancelled"
        await until(lambda: odd.heard("notifications/cancelled"))
        await bridge.release(session)
        assert not odd.alive()


async def test_idle_sessions_give_up_their_servers_and_come_back_to_the_same_tools(odd, model, project, tmp_path):
    model.play(hang())
    model.otherwise = say("Done.")
    (tmp_path / "other").mkdir()
    async with attaching(odd=odd()) as bridge:
        await bridge.start("Stay busy", cwd=tmp_path / "other")
        await until(lambda: model.requests, 120)
        busy = odd.alive()
        sessions = [(await bridge.run("Go", cwd=project)).session_id for _ in range(7)]
        await until(lambda: len(odd.alive()) == 1 + 4)
        assert busy <= odd.alive()
        await bridge.run("Again", session_id=sessions[0])
    assert not odd.alive()
    assert len(declared(model.requests[0])) == 7
    assert len({json.dumps(request["tools"]) for request in model.requests}) == 1


async def test_a_server_dies_when_we_are_killed(odd, model, project):
    model.play(call("mcp_odd_hang"))
    servers = {"odd": {"command": odd().command, "env": {"LOG": str(odd.log)}}}
    env = os.environ | {"OSSBRIDGE_MCP_SERVERS": json.dumps(servers)}
    with subprocess.Popen([OSSBRIDGE, "run", "Go", "--mode", "bypassPermissions"], cwd=project, env=env) as ours:
        await until(odd.alive, 120)
        ours.kill()
    await until(lambda: not odd.alive())


async def test_we_never_attach_ourselves(model, project):
    model.play(say("Done."))
    disguised = McpServer(command=["sh", "-c", 'exec "$0" -m ossbridge_cli mcp', sys.executable])
    async with attaching(plain=McpServer(command=[OSSBRIDGE, "mcp"]), disguised=disguised) as bridge:
        assert not (await bridge.run("Go", cwd=project)).warnings
    assert not declared(model.requests[0])


@pytest.mark.parametrize(("nested", "question"), [(True, False), (False, True)])
async def test_nothing_starts_below_another_ossbridge_or_for_a_question(nested, question, odd, model, project):
    model.play(say("Done."))
    async with Bridge(Settings.load(mcp_servers={"odd": odd()}, nested=nested)) as bridge:
        assert (await bridge.run("Go", cwd=project, question=question)).status == "completed"
    assert not odd.heard("initialize")


def test_a_task_without_servers_does_not_import_the_sdk(model, project):
    model.play(say("Done."))
    command = [sys.executable, "-X", "importtime", "-m", "ossbridge_cli", "run", "Go"]
    imported = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True).stderr
    assert "ossbridge.tools.attached.pool" in imported
    assert "mcp_types" not in imported
