"""Before a tool is called, `ossbridge mcp` answers without the SDK. No client may be able to tell."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mcp_door import record
from ossbridge import Settings
from ossbridge_mcp.idle import ANSWERS, CAPABILITIES, CLIENT, INITIALIZED, VERSION, Idle
from support.mcp_clients import Wire
from support.outside import OSSBRIDGE

WHO = {"name": "codex-mcp-client", "title": "Codex", "version": "1", "icons": [{"src": "a", "sizes": ["1x1"]}]}
CAN = {
    "roots": {"listChanged": True},
    "elicitation": {"form": {"applyDefaults": True}, "url": {}},
    "experimental": {"a": {"b": {"c": 1}}},
    "extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html"]}},
}
LISTS = ("ping", "tools/list", "resources/list", "resources/templates/list", "prompts/list")


def request(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def hello(**changes):
    return request("initialize", {"protocolVersion": "2025-06-18", "capabilities": CAN, "clientInfo": WHO} | changes)


def modern(method, **changes):
    return request(method, {"_meta": {VERSION: "2026-07-28", CLIENT: WHO, CAPABILITIES: CAN} | changes}, "m")


def encoded(messages):
    return [json.dumps(message).encode() for message in messages]


def idly(messages, capfd):
    """The replies, and the messages that were left to the SDK."""
    idle = Idle(unread=b"\r\n".join([*encoded(messages), b"stop\n"]))
    assert idle.serve(until_listed=False)
    return list(map(json.loads, capfd.readouterr().out.splitlines())), idle.unread.count(b"\n") - 1


def imported(*arguments, messages=()):
    command = [sys.executable, "-X", "importtime", OSSBRIDGE, *arguments]
    done = subprocess.run(command, input=b"".join(line + b"\n" for line in encoded(messages)), capture_output=True)
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}


async def test_the_recorded_answers_are_those_of_the_sdk():
    assert json.loads(ANSWERS.read_bytes()) == await record.answers(), "Run `just answers`."


@pytest.mark.parametrize(
    "messages",
    [
        [request("ping"), hello(), *(request(method, {"_meta": {"progressToken": 0}}) for method in LISTS)],
        [hello(protocolVersion="2024-11-05"), request("tools/list", {}, "a")],
        [hello(protocolVersion="2025-11-25"), request("tools/list")],
        [modern(method) for method in ("server/discover", *LISTS)],
        [modern("server/discover"), hello(protocolVersion="2025-11-25"), modern("tools/list")],
    ],
)
async def test_what_clients_open_with_is_answered_as_the_sdk_would(messages, capfd):
    assert idly(messages, capfd) == (await record.replies_to(encoded(messages)), 0)


@pytest.mark.parametrize(
    "messages",
    [
        [request("tools/list")],
        [INITIALIZED],
        [request("initialize")],
        [hello(protocolVersion="1999-01-01")],
        [hello(protocolVersion="")],
        [hello(clientInfo={"name": "no version"})],
        [hello(capabilities={"roots": {"listChanged": "perhaps"}})],
        [hello(), hello()],
        [hello(), modern("tools/list")],
        [hello(), request("server/discover")],
        [hello(), request("tools/list", {"cursor": 5})],
        [hello(), request("ping", [])],
        [hello(), request("ping", id=True)],
        [hello(), request("ping", id="\ud83d")],
        [hello(), request("ping") | {"jsonrpc": "1.0"}],
        [modern("tools/list"), hello(protocolVersion="1999-01-01")],
        [modern("tools/list"), request("ping")],
        [modern("initialize")],
        [modern("tools/list", **{VERSION: "2099-01-01"})],
        [modern("tools/list", **{CAPABILITIES: None})],
        [modern("tools/call")],
    ],
)
def test_anything_else_is_left_to_the_sdk(messages, capfd):
    replies, left = idly(messages, capfd)
    assert (len(replies), left) == (len(messages) - 1, 1)


@pytest.mark.parametrize(
    "messages",
    [
        [request("ping"), hello(), request("tools/list"), request("tools/call", {"name": "nothing"}), modern("ping")],
        [modern("server/discover"), hello(), request("ping"), modern("tools/list")],
    ],
)
async def test_the_sdk_takes_over_in_the_same_state_and_answers_nothing_twice(messages):
    with Wire() as server:
        replies = []
        for line in encoded(messages):
            server.write(line[:9])
            server.write(line[9:] + b"\n")
            replies.append(server.read())
        assert server.communicate() == (b"", b"")
    assert replies == await record.replies_to(encoded(messages))


def test_an_idle_server_imports_no_sdk():
    modules = imported("mcp", messages=[hello(), INITIALIZED, request("tools/list")])
    assert ("ossbridge_mcp" in {name.partition(".")[0] for name in modules}, {"mcp", "anyio"} & modules) == (
        True,
        set(),
    )


def test_a_setting_that_has_gone_bad_is_refused_before_the_handshake(monkeypatch):
    def start():
        done = subprocess.run([OSSBRIDGE, "mcp"], input=encoded([hello()])[0] + b"\n", capture_output=True)
        return done.returncode, bool(done.stdout)

    folder = Path(Settings.load().config_dir)
    folder.mkdir(exist_ok=True)
    assert start() == (0, True)
    for name, text in (("config.toml", "[agents.nobody]"), (".env", "OSSBRIDGE_MODE=wild")):
        (folder / name).write_text(text)
        assert start() == (1, False)
        (folder / name).unlink()
    monkeypatch.setenv("GPT_OSS_MODEL_PATH", "relative")
    assert start() == (1, False)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_an_idle_server_quietly(number):
    with Wire(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as server:
        server.request("tools/list")
        os.kill(server.pid, number)
        assert (server.wait(60), server.stderr.read()) == (0, b"")


@pytest.mark.parametrize("arguments", [["--launch"], []])
def test_with_launch_the_model_server_is_started_once_the_tools_are_listed(arguments, monkeypatch):
    code = (
        "import ossbridge, sys; ossbridge.Bridge.warm_up = lambda self: print(self.settings.launch, file=sys.stderr);"
        "from ossbridge_cli.main import main; main()"
    )
    if not arguments:
        monkeypatch.setenv("OSSBRIDGE_LAUNCH", "1")
    lines = b"".join(line + b"\n" for line in encoded([hello(), INITIALIZED, request("tools/list", id=2)]))
    done = subprocess.run([sys.executable, "-c", code, "mcp", *arguments], input=lines, capture_output=True)
    assert ([json.loads(line)["id"] for line in done.stdout.splitlines()], done.stderr) == ([1, 2], b"True\n")
