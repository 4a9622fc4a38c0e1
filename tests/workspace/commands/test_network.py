"""Named ports and hosts. Every server is the test's own, and the test has no network but its loopback."""

import base64
import socket
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ossbridge import Bridge, Settings
from ossbridge.workspace.commands.network import proxy
from ossbridge.workspace.commands.network.hosts import Endpoint, Hosts
from support.outside import program
from support.scripted import say

pytestmark = pytest.mark.offline


class Echo(BaseHTTPRequestHandler):
    """Also stands in for the user's own proxy, and for what lies behind that."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.command, self.path, self.headers["Proxy-Authorization"]))
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        reply = b"" if self.command == "CONNECT" else f"{self.headers['Host']} {self.path} {len(body)}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)
        self.close_connection = False

    do_POST = do_CONNECT = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(monkeypatch):
    async def resolve(host):
        return ["127.0.0.1"] if host.endswith(".test") or host == "127.0.0.1" else []

    monkeypatch.setattr(proxy, "_resolve", resolve)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    program("curl")
    with ExitStack() as stack:

        def serve(port):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", port), Echo))
            server.seen = []
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield serve


async def test_a_named_port_works_and_another_is_refused_with_the_cure(runner, serve):
    serve(5432), (other := serve(6379))
    run = await runner(sandbox="bubblewrap", sandbox_ports=[5432, 5433])
    result = await run("head -c 3000000 /dev/zero | curl -sS --data-binary @- '127.0.0.1:5432/a' '[::1]:5432/b'")
    assert result.output == "127.0.0.1:5432 /a 3000000[::1]:5432 /b 3000000"
    assert "Add 6379 to sandbox_ports" in (await run("curl -sS localhost:6379")).blocked and not other.seen
    assert "Port 5433 is open to commands, but nothing listens" in (await run("curl localhost:5433")).warnings[0]


async def test_one_projects_port_is_closed_to_another(runner, serve, project, tmp_path):
    serve(5432)
    run = await runner(sandbox="bubblewrap", projects={project: {"sandbox_ports": [5432]}})
    (tmp_path / "other").mkdir()
    assert (await run("curl -sS localhost:5432")).exit_code == 0
    assert (await run("curl -sS localhost:5432", root=tmp_path.resolve() / "other")).exit_code == 7


async def test_two_tasks_use_one_port(runner, serve, project):
    tasks = [await runner(sandbox="bubblewrap") for _ in "ab"]
    for name, run in zip("ab", tasks, strict=True):
        await run(f"mkdir {name}; cd {name}; echo {name} > page; {sys.executable} -m http.server -b 127.0.0.1 8000 &")
    fetch = "until curl -s 127.0.0.1:8000/page; do sleep 0.05; done"
    assert [(await run(fetch)).output for run in tasks] == ["a\n", "b\n"]


async def test_the_proxy_lets_through_only_the_named_hosts(runner, serve):
    server = serve(80)
    run = await runner(sandbox="bubblewrap", sandbox_hosts=["index.test", "*.files.test", "127.0.0.1:80"])
    assert (await run("curl -sS -H 'Host: else.test' -d abc 'index.test/a?b'")).output == "index.test /a?b 3"
    assert (await run("curl -sS --proxytunnel EU.files.test/c")).output == "EU.files.test /c 0"
    assert (await run('echo "$UV_OFFLINE$npm_config_offline$CARGO_NET_OFFLINE"')).output == "\n"
    refused = await run("curl -sS https://else.test; curl -sSf index.test:8080")
    assert refused.blocked.endswith('add "else.test", "index.test:8080" to sandbox_hosts.')
    assert "else.test" in refused.advice and "sandbox_hosts" not in refused.advice and len(server.seen) == 2
    assert "did not use the proxy" in (await run("curl -sS --noproxy '*' index.test")).blocked


async def test_a_refusal_that_a_command_survived_is_told_and_not_blamed(runner, serve):
    run = await runner(sandbox="bubblewrap", sandbox_hosts=["index.test"])
    result = await run("curl -so /dev/null telemetry.test; echo 1 failed; exit 1")
    assert not result.blocked and [warning.kind for warning in result.warnings] == ["host_refused"]
    assert '"telemetry.test" to sandbox_hosts' in result.warnings[0] and not (await run("true")).warnings


async def test_a_name_may_not_lead_to_a_private_address_that_is_not_written_out(runner, serve):
    server = serve(80)
    result = await (await runner(sandbox="bubblewrap", sandbox_hosts=["index.test"]))("curl -sSf index.test")
    assert "private address 127.0.0.1" in result.blocked and 'add "127.0.0.1"' in result.blocked and not server.seen


async def test_the_users_proxy_is_not_given_a_name_that_also_leads_to_a_private_address(runner, serve, monkeypatch):
    async def resolve(host):
        return {"mixed.test": ["127.0.0.2", "127.0.0.1"], "plain.test": ["127.0.0.2"]}.get(host, [host])

    theirs = serve(3128)
    monkeypatch.setattr(proxy, "_resolve", resolve)
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:3128")
    run = await runner(sandbox="bubblewrap", sandbox_hosts=["mixed.test", "plain.test", "127.0.0.2"])
    assert "private address 127.0.0.1" in (await run("curl -sSf mixed.test")).blocked and not theirs.seen
    assert (await run("curl -sSf plain.test")).exit_code == 0 and theirs.seen


async def test_the_users_own_proxy_is_used_for_named_hosts_alone(runner, serve, monkeypatch):
    theirs = serve(3128)
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, "http://me:made%2Dup@127.0.0.1:3128")
    run = await runner(sandbox="bubblewrap", sandbox_hosts=["index.invalid"])
    two = r"GET http://index.invalid/a HTTP/1.1\r\n\r\nGET http://else.invalid/ HTTP/1.1\r\n\r\n"
    await run(f"exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{two}' >&3; head -1 <&3")
    result = await run("curl -sS --proxytunnel index.invalid/b else.invalid; env")
    login = f"Basic {base64.b64encode(b'me:made-up').decode()}"
    assert theirs.seen == [
        ("GET", "http://index.invalid/a", login),
        ("CONNECT", "index.invalid:80", login),
        ("GET", "/b", None),
    ]
    assert "made" not in result.output


@pytest.mark.parametrize(
    "head",
    [
        "GET / HTTP/1.1",
        "GET http://index.test:99999/ HTTP/1.1",
        "GET ftp://index.test/ HTTP/1.1",
        "GET http://[/ HTTP/1.1",
        "CONNECT else.test%00.index.test:80 HTTP/1.1",
        "GET http://index.test/ HTTP/1.1\r\nA: b\nHost: else.test",
        "POST http://index.test/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2",
        "\x16\x03\x01",
    ],
)
async def test_a_request_that_is_not_plain_is_refused(serve, head):
    server, (ours, theirs) = serve(80), socket.socketpair()
    with ours, proxy.BareSocket(theirs) as client:
        ours.sendall(f"{head}\r\n\r\n".encode())
        await proxy.Proxy(Hosts(["index.test", "*.index.test", "localhost"]), lambda *_: None).serve(client)
        assert ours.recv(10) == b"HTTP/1.1 4" and not server.seen


def test_what_a_pattern_names():
    hosts = Hosts(["pypi.test", "*.npm.test", "git.test:22", "[fd00:0::1]:8443"])
    named = [("PyPI.test.", 443), ("pypi.test", 80), ("a.b.npm.test", 443), ("git.test", 22), ("fd00::1", 8443)]
    others = [("pypi.test", 22), ("a.pypi.test", 443), ("npm.test", 443), ("notnpm.test", 443), ("git.test", 443)]
    assert [hosts.names(Endpoint.of(*each)) for each in (*named, *others)] == [True] * 5 + [False] * 5


async def test_landlock_opens_nothing_and_says_so(runner, serve):
    server = serve(5432)
    run = await runner(sandbox="landlock", sandbox_ports=[5432], sandbox_hosts=["index.test"])
    result = await run("curl -sS 127.0.0.1:5432")
    assert result.exit_code and not server.seen and not (await run("true")).warnings
    assert result.warnings[0].startswith("Landlock cannot open sandbox_hosts and sandbox_ports")
    assert await run.commands.sandbox_gaps() == [*result.warnings]


async def test_the_doctor_says_what_the_sandbox_cannot_give(model, project, commands):
    await commands(sandbox="landlock")
    settings = Settings.load(sandbox="landlock", previews=True, projects={project: {"sandbox_ports": [5432]}})
    model.play(say("No."))
    async with Bridge(settings) as bridge:
        said = [finding.text for finding in await bridge.diagnose() if finding.verdict == "warning"]
    assert "cannot open sandbox_ports" in said[0] and "a preview cannot run" in said[1]
