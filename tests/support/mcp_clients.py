"""The SDK's own client and a bare one, on a real `ossbridge mcp` or `ossbridge serve`."""

import itertools
import json
import os
import re
import subprocess
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from support.outside import OSSBRIDGE


def stdio(era="auto", *, cwd=None, env=None, **options):
    """Use it in `async with`. `era` is "auto", which is 2026-07-28, or "legacy"."""
    server = StdioServerParameters(command=OSSBRIDGE, args=["mcp"], env=os.environ | (env or {}), cwd=cwd)
    return Client(server, mode=era, **options)


async def use(client, tool, **arguments):
    """The structured result of a call that must not be an error."""
    result = await client.call_tool(tool, {name: os.fspath(v) if name == "cwd" else v for name, v in arguments.items()})
    assert not result.is_error, result.content[0].text
    return result.structured_content


async def refusal(client, tool, **arguments):
    """The text of a call that must be an error, which the structure must hold too."""
    result = await client.call_tool(tool, arguments)
    assert (result.is_error, result.structured_content["status"]) == (True, "failed"), result
    assert result.structured_content["error"] in result.content[0].text
    return result.content[0].text


class Wire(subprocess.Popen):
    """`ossbridge mcp`, spoken to line by line in the 2026-07-28 era. Use it in `with`."""

    def __init__(self, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        super().__init__([OSSBRIDGE, "mcp"], **pipes, **options)
        self.name, self.capabilities = "test", {}
        self._ids = itertools.count(1)

    def write(self, data):
        self.stdin.write(data)
        self.stdin.flush()

    def read(self):
        line = self.stdout.readline()
        assert line, self.stderr.read()
        return json.loads(line.decode())

    def send(self, method, **params):
        envelope = {
            "protocolVersion": "2026-07-28",
            "clientInfo": {"name": self.name, "version": "1"},
            "clientCapabilities": self.capabilities,
        }
        params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        self.write(json.dumps(message, default=str).encode() + b"\n")

    def request(self, method, **params):
        """The result, or else the error."""
        self.send(method, **params)
        reply = self.read()
        return reply.get("result", reply.get("error"))

    def call(self, tool, **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)


@dataclass
class Served:
    process: subprocess.Popen
    url: str
    """Without a route."""
    token: str
    limit: str
    """What it said of `max_mode` at its start."""

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.token}"}

    @asynccontextmanager
    async def client(self, era="auto", **options):
        async with (
            httpx2.AsyncClient(headers=self.headers, timeout=120, verify=False, trust_env=False) as http,
            Client(streamable_http_client(f"{self.url}/mcp", http_client=http), mode=era, **options) as client,
        ):
            yield client

    def stop(self):
        """What it wrote on stderr after its greeting."""
        self.process.terminate()
        return self.process.communicate(timeout=60)[1]


@contextmanager
def served(*flags, env=None, cwd=None):
    """A real `ossbridge serve` on a free port."""
    environment = os.environ | (env or {})
    command = [OSSBRIDGE, "serve", "--port", "0", *flags]
    with subprocess.Popen(command, env=environment, cwd=cwd, stderr=subprocess.PIPE, text=True) as process:
        try:
            greeting = process.stderr.readline()
            port = re.search(r":(\d+)/mcp", greeting)
            assert port, greeting + process.stderr.read()
            place = process.stderr.readline().removeprefix("The token is in ").strip()
            token = environment.get("OSSBRIDGE_TOKEN") or Path(place).read_text().strip()
            yield Served(process, f"http://127.0.0.1:{port[1]}", token, process.stderr.readline().strip())
        finally:
            process.kill()
