"""Keeps fetches on the public internet. A page, or a model that has read one, must not reach the user's own network."""

import socket

import anyio
import httpx2

from ossbridge.errors import ToolError
from ossbridge.workspace.commands.network.addresses import is_public


class PublicTransport(httpx2.AsyncHTTPTransport):
    """Resolves a name once and connects to the very address that it checked, so the name cannot change in between."""

    def __init__(self) -> None:
        # Connections are pooled by address, and one that was verified for one name must not serve another.
        super().__init__(limits=httpx2.Limits(max_keepalive_connections=0))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        *others, last = await _public_addresses(host)

        async def send(address: str) -> httpx2.Response:
            pinned = httpx2.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                extensions={**request.extensions, "sni_hostname": host},
            )
            return await httpx2.AsyncHTTPTransport.handle_async_request(self, pinned)

        for address in others:
            try:
                return await send(address)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        return await send(last)


async def _public_addresses(host: str) -> list[str]:
    try:
        found = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ToolError(f"The name {host} was not found. Check the URL.") from None
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not addresses or not all(map(is_public, addresses)):
        raise ToolError(f"{host} is a private or local address. Only the public web can be fetched.")
    return addresses
