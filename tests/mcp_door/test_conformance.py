"""The protocol's own judges: the MCP Inspector and the conformance suite."""

import json
import os
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from support.mcp_clients import served
from support.offline import bare_environment
from support.outside import OSSBRIDGE, program

pytestmark = pytest.mark.offline

# The others need tools of the suite's own, or optional features.
SCENARIOS = (
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
)


@contextmanager
def with_token(server):
    """The suite cannot send a header, so this relay adds the token to each request and changes nothing else."""

    def pump(source, sink, edit):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(edit(data))
            sink.shutdown(socket.SHUT_WR)

    def authorise(data):
        return data.replace(b" HTTP/1.1\r\n", f" HTTP/1.1\r\nAuthorization: Bearer {server.token}\r\n".encode())

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as upstream:
                threading.Thread(target=pump, args=(upstream, self.request, bytes), daemon=True).start()
                pump(self.request, upstream, authorise)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}/mcp"
        finally:
            relay.shutdown()


def judge(folder, name, *arguments):
    command, environment = [program(name), *arguments], bare_environment(folder)
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_seven_conformance_scenarios_pass(tmp_path):
    with served() as server, with_token(server) as url:
        for scenario in SCENARIOS:
            report = judge(tmp_path, "conformance", "server", "--url", url, "--scenario", scenario).stdout
            assert "SUCCESS" in report and "0 failed, 0 warnings" in report, report


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_the_inspector_finds_nothing_in_strict_mode(era, tmp_path):
    settings = [f"-e{name}={os.environ[name]}" for name in ("OSSBRIDGE_HOME", "GPT_OSS_SERVER_URL")]
    flags = ["--method", "tools/list", "--strict", "--protocol-era", era]
    done = judge(tmp_path, "mcp-inspector", "--cli", OSSBRIDGE, "mcp", *settings, *flags)
    assert (len(json.loads(done.stdout)["tools"]), done.stderr) == (9, "")
