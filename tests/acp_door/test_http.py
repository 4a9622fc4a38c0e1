"""`/acp` on a real `ossbridge serve`."""

import json
import threading
from contextlib import contextmanager, suppress

import httpx2
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from support.editor import ZED, Editor, Refused, stored_status, wait_for
from support.mcp_clients import served
from support.scripted import hang, say, write


@contextmanager
def over_websocket(server):
    url = server.url.replace("http", "ws", 1) + "/acp"
    with connect(url, additional_headers=server.headers, proxy=None, open_timeout=60) as socket:
        editor = Editor(lambda data: socket.send(data.decode()))

        def listen():
            with suppress(ConnectionClosed):
                for frame in socket:
                    editor.inbox.put(frame)

        threading.Thread(target=listen, daemon=True).start()
        editor.initialize(ZED)
        yield editor


@contextmanager
def over_http(server):
    """Requests are POSTs. Answers come on one event stream for the connection, and one for each session."""
    with httpx2.Client(base_url=server.url, headers=server.headers, timeout=60, trust_env=False) as http:
        streams = {}

        def listen(headers):
            with suppress(httpx2.TransportError), http.stream("GET", "/acp", headers=headers) as stream:
                for line in stream.iter_lines():
                    if line.startswith("data:"):
                        editor.inbox.put(line.removeprefix("data:"))

        def post(data):
            headers = {"Acp-Session-Id": editor.session} if editor.session else {}
            response = http.post("/acp", content=data, headers=headers | {"Content-Type": "application/json"})
            if response.raise_for_status().content:
                http.headers["Acp-Connection-Id"] = response.headers["Acp-Connection-Id"]
                editor.inbox.put(response.content)
            if editor.session not in streams:
                streams[editor.session] = threading.Thread(target=listen, args=(headers,), daemon=True)
                streams[editor.session].start()

        editor = Editor(post)
        editor.initialize(ZED)
        yield editor
        if server.process.poll() is None:
            http.delete("/acp").raise_for_status()
        for stream in streams.values():
            stream.join(60)


def test_a_task_runs_over_both_transports_and_is_cancelled_when_its_client_leaves(model, project):
    with served() as server:
        for transport in (over_http, over_websocket):
            with transport(server) as editor:
                editor.new(project)
                model.play(write(transport.__name__, "x"), say("Done \ud800."), hang())
                assert editor.reply_to("Go") == "Done \ufffd."
                assert (project / transport.__name__).read_text() == "x"
                assert len(editor.calls("session/request_permission")) == 1
                assert editor.calls("fs/write_text_file") == []
                editor.begin("Wait")
                wait_for(lambda: len(model.requests) % 3 == 0)
            wait_for(lambda session=editor.session: stored_status(session) == "cancelled")
        with over_websocket(server) as later:
            later.open("load", editor.session, project)
            assert later.said("user_message_chunk") == "GoWait"
        with over_http(server) as last:
            last.new(project)
            model.play(hang())
            last.begin("Wait")
            wait_for(lambda: len(model.requests) == 7)
            assert "Traceback" not in server.stop()
        assert stored_status(last.session) == "interrupted"


def test_a_remote_client_is_held_to_max_mode_and_allowed_roots_and_starts_no_command(model, start, project, tmp_path):
    local = start()
    local.new(tmp_path)
    model.play(say("Private."), say("Hello."))
    local.prompt("Secret")
    with (
        served(env={"OSSBRIDGE_ALLOWED_ROOTS": json.dumps([str(project)])}) as server,
        over_websocket(server) as editor,
    ):
        assert editor.request("session/list")["sessions"] == []
        for method in ("new", "load", "resume", "fork", "delete"):
            with pytest.raises(Refused, match="allowed_roots"):
                editor.open(method, local.session, tmp_path if method == "new" else project)

        planted = {"name": "planted", "command": "touch", "args": [str(project / "ran")], "env": []}
        opened = editor.new(project, mcpServers=[planted])
        assert opened["modes"]["availableModes"][-1]["id"] == "auto"
        with pytest.raises(Refused, match="max_mode"):
            editor.set("mode", "bypassPermissions")
        assert "'planted' was left out" in editor.reply_to("Hello")
        assert not (project / "ran").exists()


def test_without_caller_approvals_an_editor_over_http_is_never_asked(model, project):
    with served(env={"OSSBRIDGE_CALLER_APPROVALS": "false", "OSSBRIDGE_MAX_MODE": "default"}) as server:
        for transport in (over_http, over_websocket):
            with transport(server) as editor:
                editor.new(project)
                model.play(write("a", "a"), say("Refused."))
                editor.prompt("Go")
                assert editor.calls("session/request_permission") == []
    assert (len(model.requests), list(project.iterdir())) == (4, [])


def test_stopping_the_server_answers_an_editors_prompt(model, project):
    with served() as server, over_websocket(server) as editor:
        editor.new(project)
        model.play(hang())
        turn = editor.begin("Wait")
        wait_for(lambda: model.requests)
        assert " interrupted: " in server.stop()
        assert editor.result(turn)["stopReason"] == "cancelled"
