"""The HTTP client for every request that we make."""

import ipaddress
from typing import Any

import httpx2


class HttpClient(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return await super().send(request, **options)
        except AttributeError as error:
            # uvloop drops the socket of a connection that is reset as it opens, and anyio then asks None for its peer.
            if error.name != "getpeername":
                raise
            raise httpx2.ReadError("The connection was reset.", request=request) from None


def is_this_machine(host: str) -> bool:
    """Such a host is never reached through a proxy, which would take it for its own machine."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
