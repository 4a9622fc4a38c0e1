"""Who may come in. The SDKs check nothing on an address other than loopback, so this stands before both."""

import secrets
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ossbridge_cli.http.token import LOOPBACK

HEALTH = "/health"


class RequestGuard:
    """Serves `routes` by exact path. The Host and Origin checks keep web pages out, even through DNS rebinding."""

    def __init__(self, routes: Mapping[str, ASGIApp], token: str, hosts: Iterable[str]) -> None:
        self._routes = routes
        self._token = token.encode()
        self._hosts = {*LOOPBACK, *filter(None, map(_host_name, hosts))}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._choose(scope)
        if scope["type"] == "websocket" and isinstance(app, Response):
            await send({"type": "websocket.close"})
        else:
            await app(scope, receive, send)

    def _choose(self, scope: Scope) -> ASGIApp:
        headers, path = Headers(scope=scope), scope["path"].removesuffix("/")
        # The address that the connection came in on: a server on 0.0.0.0 answers to each of its own.
        ours = {*self._hosts, scope["server"][0].removeprefix("::ffff:")}
        if _host_name(headers.get("host", "")) not in ours:
            return _refusal(421, "The Host header is not a name of this server. Add the name to allowed_hosts.")
        if any(_host_name(origin) not in ours for origin in headers.getlist("origin")):
            return _refusal(403, "Pages from this Origin are refused. Add its host name to allowed_hosts.")
        if path == HEALTH:
            return JSONResponse({"status": "ok"})
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(token.strip().encode(), self._token):
            cure = "Send `Authorization: Bearer TOKEN`; `ossbridge serve` says where the token is."
            return _refusal(401, f"The token is missing or wrong. {cure}", {"WWW-Authenticate": "Bearer"})
        return self._routes.get(path) or _refusal(404, f"No such route. Use {', '.join(self._routes)} or {HEALTH}.")


def _host_name(address: str) -> str | None:
    """Of `name`, `name:port`, a bare IPv6 address or a URL."""
    if "://" not in address:
        address = f"//[{address}]" if address.count(":") > 1 and "[" not in address else f"//{address}"
    try:
        return urlsplit(address).hostname
    except ValueError:
        return None


def _refusal(status: int, error: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"error": error}, status, headers)
