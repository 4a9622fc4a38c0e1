"""The HTTP proxy by which commands reach the hosts that the operator named, and no others."""

import base64
import re
import socket
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import SplitResult, unquote, urlsplit

import anyio

from ossbridge.workspace.commands.connection import CHUNK, BareSocket
from ossbridge.workspace.commands.network.hosts import Endpoint, Hosts
from ossbridge.workspace.commands.network.relay import dial, ours, splice

_END = b"\r\n\r\n"
_LONGEST_HEAD = 65536
_SECONDS_FOR_A_HEAD = 30
_HEAD = re.compile(r"([A-Z]+) ([!-~]+) (HTTP/1\.[01])\r\n((?:[\w!#$%&'*+.^`|~-]+:[^\r\n\0]*\r\n)*)\r\n", re.ASCII)
_HOST = re.compile(r"[\w-]{1,63}(?:\.[\w-]{1,63}){0,20}|[0-9a-f:.]{2,45}", re.ASCII)
_OURS_TO_SET = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")


class _ProxyRefusal(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        body = f"ossbridge's sandbox: {reason}\n".encode()
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}"
        self.response = f"{head}\r\nConnection: close\r\n\r\n".encode() + body


@dataclass(frozen=True)
class _Request:
    method: str
    target: Endpoint
    path: str
    version: str
    fields: tuple[tuple[str, str], ...]

    @property
    def tunnels(self) -> bool:
        return self.method == "CONNECT"

    def values(self, name: str) -> list[str]:
        return [value for its, value in self.fields if its.lower() == name]

    def head(self, upstream: SplitResult | None) -> bytes:
        """Write the request's head anew, so that the next hop cannot read another host in it than we did."""
        authority = self.target.authority if self.tunnels else self.target.authority.removesuffix(":80")
        target = authority if self.tunnels else f"http://{authority}{self.path}" if upstream else self.path
        lines = [f"{self.method} {target} {self.version}", f"Host: {authority}"]
        if not self.tunnels:
            lines += [f"{name}: {value}" for name, value in self.fields if name.lower() not in _OURS_TO_SET]
            lines.append("Connection: close")
        if upstream and upstream.username:
            login = unquote(f"{upstream.username}:{upstream.password or ''}").encode()
            lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}")
        return "\r\n".join(lines).encode("latin-1") + _END


@dataclass(frozen=True)
class Proxy:
    hosts: Hosts
    on_refused: Callable[[Endpoint, Endpoint | None], None]
    """With the private address that it leads to, if the host itself is named."""

    async def serve(self, client: BareSocket) -> None:
        try:
            with anyio.fail_after(_SECONDS_FOR_A_HEAD):
                request = _parse(await client.receive_until(_END, _LONGEST_HEAD))
            if not self.hosts.names(request.target):
                self.on_refused(request.target, None)
                raise _ProxyRefusal(HTTPStatus.FORBIDDEN, f"{request.target} is not in sandbox_hosts.")
            upstream = _users_proxy(request)
            with await self._connect(request.target, upstream) as server:
                await (_tunnel if request.tunnels else _forward)(request, client, server, upstream)
        except _ProxyRefusal as refusal:
            await client.send(refusal.response)

    async def _connect(self, target: Endpoint, upstream: SplitResult | None) -> BareSocket:
        """Connect to the very address that was screened, so that the name cannot lead elsewhere in between."""
        addresses = await _resolve(target.host)
        found = [Endpoint.of(address, target.port) for address in addresses]
        admitted = [each.host for each in found if self.hosts.admits(each)]
        # The user's proxy looks the name up again, and may choose any of them.
        if len(admitted) < len(found) and (upstream or not admitted):
            self.on_refused(target, private := next(each for each in found if each.host not in admitted))
            raise _ProxyRefusal(HTTPStatus.FORBIDDEN, f"{target} leads to the private address {private.host}.")
        if upstream:
            target = Endpoint(upstream.hostname or "", upstream.port or 80)
            admitted = await _resolve(target.host)
        if not admitted:
            raise _ProxyRefusal(HTTPStatus.BAD_GATEWAY, f"the name {target.host} was not found.")
        try:
            return await dial(ours, admitted, target.port)
        except OSError as error:
            raise _ProxyRefusal(HTTPStatus.BAD_GATEWAY, f"{target}: {error.strerror or 'no answer'}.") from None


def _parse(head: bytes) -> _Request:
    with suppress(ValueError):
        if found := _HEAD.fullmatch(head.decode("latin-1")):
            method, written, version, lines = found.groups()
            url = urlsplit(f"http://{written}" if method == "CONNECT" else written)
            target = Endpoint.of(url.hostname or "", url.port or 80)
            fields = (line.partition(":") for line in lines.split("\r\n")[:-1])
            path = (url.path or "/") + (f"?{url.query}" if url.query else "")
            if url.scheme == "http" and _HOST.fullmatch(target.host):
                return _Request(method, target, path, version, tuple((name, text.strip()) for name, _, text in fields))
    raise _ProxyRefusal(HTTPStatus.BAD_REQUEST, "this proxy takes CONNECT, or a request for an http:// URL.")


async def _resolve(host: str) -> list[str]:
    try:
        found = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def _users_proxy(request: _Request) -> SplitResult | None:
    proxies = urllib.request.getproxies()
    url = proxies.get("https" if request.tunnels else "http") or proxies.get("all")
    if not url or urllib.request.proxy_bypass(request.target.authority):
        return None
    with suppress(ValueError):
        proxy = urlsplit(url if "://" in url else f"http://{url}")
        if proxy.scheme == "http" and proxy.hostname and proxy.port != 0:
            return proxy
    raise _ProxyRefusal(HTTPStatus.BAD_GATEWAY, "the user's own proxy is not an http:// URL, so it cannot be used.")


async def _tunnel(request: _Request, client: BareSocket, server: BareSocket, upstream: SplitResult | None) -> None:
    if upstream:
        await server.send(request.head(upstream))
        with anyio.fail_after(_SECONDS_FOR_A_HEAD):
            reply = await server.receive_until(_END, _LONGEST_HEAD)
        if not (status := re.match(rb"HTTP/1\.[01] (\d{3})", reply)) or not status[1].startswith(b"2"):
            said = status[1].decode() if status else "nothing"
            raise _ProxyRefusal(HTTPStatus.BAD_GATEWAY, f"the user's own proxy answered {said} for {request.target}.")
    await client.send(b"HTTP/1.1 200 Connection established" + _END)
    await splice(client, server)


async def _forward(request: _Request, client: BareSocket, server: BareSocket, upstream: SplitResult | None) -> None:
    """Pass on one request only. A second on the same connection could name another host to the user's proxy."""
    lengths = request.values("content-length") or ["0"]
    if request.values("transfer-encoding") or len(lengths) > 1 or not re.fullmatch("[0-9]{1,15}", lengths[0]):
        raise _ProxyRefusal(HTTPStatus.LENGTH_REQUIRED, "a body over plain HTTP needs one Content-Length.")
    await server.send(request.head(upstream))

    async def send_body() -> None:
        left = int(lengths[0])
        with suppress(OSError):
            while left and (data := await client.receive(min(left, CHUNK))):
                left -= len(data)
                await server.send(data)

    async with anyio.create_task_group() as group:
        group.start_soon(send_body)
        with suppress(OSError):
            while data := await server.receive():
                await client.send(data)
        group.cancel_scope.cancel()
