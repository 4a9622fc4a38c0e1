import json
import re
import socket
import subprocess

import anyio
import httpx2
import pytest
from mcp_types import ElicitResult
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from support.hosts import until
from support.mcp_clients import refusal, served, use
from support.outside import OSSBRIDGE, needs_sandbox
from support.scripted import call, hang, say, shell, write

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
OPENINGS = {
    "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO},
    "/acp": {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}},
}
JSON = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def client_of(server):
    return httpx2.Client(base_url=server.url, headers=JSON, timeout=60, trust_env=False)


@pytest.mark.parametrize("bind", ["127.0.0.1", pytest.param("0.0.0.0", marks=pytest.mark.offline)])
def test_every_route_needs_the_token_and_our_own_host_and_origin(bind):
    with served("--host", bind, env={"OSSBRIDGE_ALLOWED_HOSTS": "GPU-box:8377"}) as server, client_of(server) as http:
        good = server.headers
        cases = [
            (good, 200),
            ({"Authorization": f"bearer {server.token}", "Host": "localhost", "Origin": "http://[::1]:6274"}, 200),
            (good | {"Host": "gpu-box:9000", "Origin": "https://gpu-box"}, 200),
            ({}, 401),
            ({"Authorization": "Bearer"}, 401),
            ({"Authorization": f"Bearer {server.token[:-1]}"}, 401),
            ({"Authorization": f"Basic {server.token}"}, 401),
            ({"Authorization": "Bearer \u00e9".encode()}, 401),
            *((good | {"Host": host}, 421) for host in ("other.example", "localhost.other.example", "[")),
            *((good | {"Origin": page}, 403) for page in ("http://other.example", "null", "http://localhost@other")),
        ]
        for route, opening in OPENINGS.items():
            statuses = [http.post(route, json=opening, headers=headers).status_code for headers, _ in cases]
            assert statuses == [status for _, status in cases]
        assert http.get("/health").json() == {"status": "ok"}
        assert http.get("/health", headers={"Host": "other.example"}).status_code == 421
        assert [http.get("/other", headers=headers).status_code for headers in ({}, good)] == [401, 404]

        acp = f"{server.url.replace('http', 'ws')}/acp"
        for headers in ({}, good | {"Origin": "http://other.example"}):
            with pytest.raises(InvalidStatus):
                connect(acp, additional_headers=headers, proxy=None)
        with connect(acp, additional_headers=good, proxy=None) as editor:
            editor.send(json.dumps(OPENINGS["/acp"]))
            assert json.loads(editor.recv())["result"]["protocolVersion"] == 1
        assert "Traceback" not in server.stop()


def test_the_token_is_made_once_for_the_owner_alone_and_a_setting_replaces_it(home):
    with served() as first:
        assert ((home / "token").stat().st_mode & 0o777, len(first.token)) == (0o600, 43)
    with served(env={"OSSBRIDGE_TOKEN": "chosen"}) as second, client_of(second) as http:
        statuses = [http.post("/mcp", json=OPENINGS["/mcp"], headers=s.headers).status_code for s in (first, second)]
    assert (statuses, (home / "token").read_text().strip()) == ([401, 200], first.token)


def test_a_taken_port_and_an_empty_token_are_refused_with_the_cure(home):
    def refused(port):
        done = subprocess.run([OSSBRIDGE, "serve", "--port", str(port)], capture_output=True, text=True, timeout=60)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False)
        return done.stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --host or --port" in refused(taken.getsockname()[1])
    (home / "token").write_text("\n")
    assert "delete it to have a token made" in refused(0)


def test_a_body_past_a_limit_is_refused():
    with served() as server, client_of(server) as http:
        cases = [
            ("/mcp", b"{", 400, "not JSON"),
            ("/mcp", b"[" * 100_000, 400, "deeper than 64"),
            ("/mcp", iter([b" " * 2**20] * 9), 413, "over 8 MiB"),
            ("/acp", b" " * (16 * 2**20 + 1), 413, "too large"),
        ]
        for route, body, status, cause in cases:
            reply = http.post(route, content=body, headers=server.headers)
            assert (reply.status_code, cause in reply.text) == (status, True)
        cut = OPENINGS["/mcp"] | {"params": HELLO | {"clientInfo": {"name": "\ud83d", "version": "1"}}}
        assert "serverInfo" in http.post("/mcp", content=json.dumps(cut), headers=server.headers).text
        assert re.findall(r"refused POST (/\w+) from 127.0.0.1: (\d+)", server.stop()) == [
            (case[0], str(case[2])) for case in cases
        ]


async def test_a_caller_is_held_to_allowed_roots_and_never_gets_the_servers_folder(bridge, model, project, tmp_path):
    model.otherwise = say("Done.")
    (outside := tmp_path / "project-other").mkdir()
    (project / "link").symlink_to(outside)
    foreign = (await bridge.run("Go", cwd=outside)).session_id
    with served(env={"OSSBRIDGE_ALLOWED_ROOTS": str(project)}, cwd=project) as server:
        async with server.client() as client:
            assert (await use(client, "run_task", prompt="Go", cwd=project))["status"] == "completed"
            assert "`cwd` is missing" in await refusal(client, "run_task", prompt="Go")
            for cwd in (outside, project / "link", project / ".."):
                assert "allowed_roots" in await refusal(client, "run_task", prompt="Go", cwd=str(cwd))
            assert "allowed_roots" in await refusal(client, "ask", prompt="Go", session_id=foreign)
            for tool in ("get_task", "cancel_task", "undo_task", "compact"):
                assert "allowed_roots" in await refusal(client, tool, session_id=foreign)


async def test_a_hundred_clients_at_once_each_get_their_own_result(model, tmp_path):
    def echo(body):
        number = next(message["content"] for message in body["messages"] if message["role"] == "user")
        return say(f"Wrote {number}") if body["messages"][-1]["role"] == "tool" else write("n.txt", number)

    async def delegate(number):
        (folder := tmp_path / str(number)).mkdir()
        async with server.client("auto" if number % 2 else "legacy") as client:
            connected.append(number)
            await until(lambda: len(connected) == 100, 200)
            receipts[number] = await use(client, "run_task", prompt=str(number), cwd=folder, wait_seconds=200)

    model.otherwise, connected, receipts = echo, [], {}
    with served() as server:
        async with anyio.create_task_group() as group:
            for number in range(100):
                group.start_soon(delegate, number)
        assert [" completed: " in line for line in server.stop().splitlines()] == [True] * 100
    assert {n: receipt["answer"] for n, receipt in receipts.items()} == {n: f"Wrote {n}" for n in range(100)}
    assert all((tmp_path / str(number) / "n.txt").read_text() == str(number) for number in range(100))


async def test_stopping_the_server_gives_each_waiting_caller_its_receipt(bridge, model, tmp_path):
    async def delegate(era):
        (folder := tmp_path / era).mkdir()
        async with server.client(era) as client:
            await client.list_tools()
            statuses.append(
                (await client.call_tool("run_task", {"prompt": "Go", "cwd": str(folder)})).structured_content["status"]
            )

    model.play(hang(), hang())
    statuses = []
    with served() as server:
        async with anyio.create_task_group() as group:
            group.start_soon(delegate, "auto")
            group.start_soon(delegate, "legacy")
            await until(lambda: len(model.requests) == 2)
            log = await anyio.to_thread.run_sync(server.stop)
        assert ([" interrupted: " in line for line in log.splitlines()], server.process.returncode) == ([True] * 2, 0)
    assert [session.status for session in bridge.sessions()] == statuses == ["interrupted"] * 2


async def test_the_log_has_each_task_and_each_refusal_and_no_secret(model, project, tmp_path):
    secret = "hunter2-hunter2"
    model.play(write(secret, secret), say(f"It is {secret}."))
    with served(env={"OSSBRIDGE_ALLOWED_ROOTS": str(project)}) as server, client_of(server) as http:
        assert "a hard limit" in server.limit
        http.post(f"/mcp?token={secret}", json={}, headers={"Authorization": f"Bearer {secret}"})
        http.get(f"/{server.token}%0Aforged", headers=server.headers)
        with pytest.raises(InvalidStatus):
            connect(f"{server.url.replace('http', 'ws')}/acp", proxy=None)
        async with server.client() as client:
            receipt = await use(client, "run_task", prompt=f"Use {secret}", cwd=project)
            await refusal(client, "run_task", prompt=secret, cwd=str(tmp_path / secret))
            await refusal(client, "run_task", prompt=secret, cwd=str(project), mode="bypassPermissions")
        log = server.stop()
    assert [re.sub(r"^ossbridge: \S+ |seconds=\S+ ", "", line) for line in log.splitlines()] == [
        "refused POST /mcp from 127.0.0.1: 401 Unauthorized",
        "refused GET another path from 127.0.0.1: 404 Not Found",
        "refused WebSocket /acp from 127.0.0.1: 403 Forbidden",
        f"task 1 of session {receipt['session_id']} completed: turns=2 changes=1 cwd='{project}'",
        "refused a folder outside allowed_roots",
        "refused mode bypassPermissions, which is above max_mode",
    ]


async def test_without_caller_approvals_max_mode_is_a_hard_limit(model, project):
    async def approve(context, form):
        asked.append(form)
        return ElicitResult(action="accept", content={"allow": "yes"})

    asked = []
    with served(env={"OSSBRIDGE_CALLER_APPROVALS": "false", "OSSBRIDGE_MAX_MODE": "default"}) as server:
        assert server.limit == "max_mode is default, a hard limit: no caller is asked to approve more."
        for era in ("auto", "legacy"):
            model.play(write("a", "a"), shell("touch b"), say("Refused."))
            async with server.client(era, elicitation_callback=approve) as client:
                receipt = await use(client, "run_task", prompt="Go", cwd=project)
            assert sum("Denied" in warning for warning in receipt["warnings"]) == 2
    assert (asked, list(project.iterdir())) == ([], [])


@pytest.mark.parametrize("allowed", ["", "true"])
async def test_an_approval_goes_past_max_mode_only_if_the_operator_allows_it(model, project, tmp_path, allowed):
    async def approve(context, form):
        return ElicitResult(action="accept", content={"allow": "always"})

    needs_sandbox("bubblewrap")
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "secret").write_text("plum")
    escape = shell(f"touch inside {outside}/planted")
    variables = {"OSSBRIDGE_CALLER_APPROVALS": allowed, "OSSBRIDGE_ALLOWED_ROOTS": str(project)}
    with served(env=variables) as server:
        async with server.client(elicitation_callback=approve) as client:
            model.play(write("a", "a"), escape, call("open_file", path=str(outside / "secret")), say("Tried."))
            first = await use(client, "run_task", prompt="Go", cwd=project, mode="default", apply="direct")
            model.play(escape, write(str(outside / "written"), "x"), say("Tried."))
            await use(client, "run_task", prompt="Again", session_id=first["session_id"], mode="auto", apply="direct")
    assert sorted(path.name for path in project.iterdir()) == ["a", "inside"]
    assert sorted(path.name for path in outside.iterdir()) == (
        ["planted", "secret", "written"] if allowed else ["secret"]
    )
    assert ("plum" in json.dumps(model.requests)) == bool(allowed)
    assert any("beyond this server's max_mode" in each for each in first.get("warnings", ())) != bool(allowed)
