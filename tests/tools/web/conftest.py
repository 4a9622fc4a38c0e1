"""A web of one loopback server. Names resolve from a table, and every connection is led to that server."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import pytest

from ossbridge import Bridge, Settings
from support.scripted import say

PUBLIC = "93.184.216.34"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        web = self.server.web
        web.requests.append((self.headers["Host"], self.path))
        web.headers = self.headers
        status, headers, body = web.pages.get(self.path.split("?")[0], (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)

    def log_message(self, *arguments):
        pass


class Web:
    def __init__(self, server, model, project):
        self.server = server
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.names = {"docs.test": [[PUBLIC]], "other.test": [[PUBLIC]]}
        """Each name's answers in turn; the last is repeated."""
        self.pages, self.requests, self.dialled = {}, [], []
        self.model, self.project = model, project

    def page(self, path, body, kind="text/html", status=200, **headers):
        headers = {"Content-Type": kind} | {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = (status, headers, body.encode() if isinstance(body, str) else body)

    async def browse(self, *calls, host=None, session_id=None, **settings):
        """The result of each call, made in one task."""
        self.model.play(*calls, say("Done."))
        async with Bridge(Settings.load(**{"web": "trusted", "search_url": self.url} | settings)) as bridge:
            more = {"host": host} if host else {}
            self.receipt = await bridge.run("Look it up", cwd=self.project, session_id=session_id, **more)
        assert self.receipt.status == "completed", self.receipt
        return [self.model.last_message(index) for index in range(-len(calls), 0)]


@pytest.fixture
def web(model, project, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.block_on_close = False
    web = server.web = Web(server, model, project)
    ours, connect = (server.server_port, int(model.url.rsplit(":", 1)[1])), anyio.connect_tcp

    async def resolve(host, port, **options):
        if host not in web.names:
            # Numeric spellings only: this looks nothing up.
            return socket.getaddrinfo(host, port, flags=socket.AI_NUMERICHOST)
        answers = web.names[host]
        return [(0, 0, 0, "", (address, 0)) for address in (answers.pop(0) if len(answers) > 1 else answers[0])]

    async def dial(remote_host, remote_port, **options):
        if remote_host != "127.0.0.1" or remote_port not in ours:
            web.dialled.append(remote_host)
            remote_port = server.server_port
        return await connect("127.0.0.1", remote_port)

    monkeypatch.setattr(anyio, "getaddrinfo", resolve)
    monkeypatch.setattr(anyio, "connect_tcp", dial)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield web
    server.shutdown()
    server.server_close()
