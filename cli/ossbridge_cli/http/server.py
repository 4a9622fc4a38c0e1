"""Runs the guarded apps under uvicorn, and ends their open streams when it is time to stop."""

import logging
import socket
from contextlib import AbstractContextManager, nullcontext

import anyio
import click
import uvicorn
from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ossbridge import BadInput, Bridge
from ossbridge_acp.lines import MAX_MESSAGE_BYTES as ACP_LIMIT
from ossbridge_acp.remote import http_app as acp_app
from ossbridge_cli.http.guard import RequestGuard
from ossbridge_cli.http.log import logging_refusals
from ossbridge_cli.runtime import Interrupts
from ossbridge_mcp.http import http_app as mcp_app

GRACE_SECONDS = 2
QUIET_SECONDS = 0.25


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise BadInput(f"Cannot listen on {host} port {port}: {error}. Give another --host or --port.") from None


async def serve(listener: socket.socket, host: str, token: str, banner: str, bridge: Bridge, stop: Interrupts) -> None:
    """Serve until a signal comes. A caller who then waits for a task is still given its receipt."""
    routes: dict[str, ASGIApp] = {}
    app = _Interruptible(logging_refusals(RequestGuard(routes, token, (host, *bridge.settings.allowed_hosts)), routes))
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        proxy_headers=False,
        ws_max_size=ACP_LIMIT,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = _UvicornServer(config)
    async with anyio.create_task_group() as group:
        try:
            async with mcp_app(bridge) as mcp, acp_app(bridge) as acp:
                routes.update({"/mcp": mcp, "/acp": RequestBodyLimitMiddleware(acp, ACP_LIMIT)})
                group.start_soon(server.serve, [listener])
                click.echo(banner, err=True)
                bridge.warm_up()
                await stop.unless_stopped(anyio.sleep_forever)
                await bridge.interrupt()
                await app.answered()
                # The SDK would warn of each open call that it can no longer answer.
                logging.getLogger("mcp").setLevel(logging.ERROR)
        finally:
            # After the apps have closed, so that they do not take the end of a request for its client's wish.
            server.should_exit = True
            app.interrupt()


class _UvicornServer(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """`serve` waits for them itself."""
        return nullcontext()


class _Interruptible:
    """uvicorn waits for open requests, and ours last as long as a task."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._requests: dict[anyio.CancelScope, str | None] = {}
        """Those that are open, each with its method."""
        self._interrupted = False

    async def answered(self) -> None:
        """Until no call is open, after a pause for what ACP sends on its streams."""
        with anyio.move_on_after(GRACE_SECONDS):
            while self._requests:
                await anyio.sleep(QUIET_SECONDS)
                if "POST" not in self._requests.values():
                    return

    def interrupt(self) -> None:
        self._interrupted = True
        for request in self._requests:
            request.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        last: Message | None = None

        async def note(message: Message) -> None:
            nonlocal last
            await send(message)
            last = message

        with anyio.CancelScope() as request:
            self._requests[request] = scope.get("method")
            try:
                if not self._interrupted:
                    await self._app(scope, receive, note)
            finally:
                del self._requests[request]
        if self._interrupted and scope["type"] == "http":
            if last is None:
                await Response("ossbridge is stopping.", 503)(scope, receive, send)
            elif last["type"] == "http.response.start" or last.get("more_body"):
                await send({"type": "http.response.body"})
