"""Runs the guarded apps under uvicorn, and ends their open streams when it is time to stop."""

import logging
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import anyio
import uvicorn
from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import ossbridge_acp
import ossbridge_mcp
from ossbridge import BadInput, Bridge
from ossbridge_cli.http.guard import Guard

GRACE_SECONDS = 2


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise BadInput(f"Cannot listen on {host} port {port}: {error}. Give another --host or --port.") from None


async def serve(bridge: Bridge, listener: socket.socket, host: str, token: str, ready: Callable[[], None]) -> None:
    """Until it is cancelled."""
    routes: dict[str, ASGIApp] = {}
    acp_limit = ossbridge_acp.MAX_MESSAGE_BYTES
    app = _Interruptible(Guard(routes, token, (host, *bridge.settings.allowed_hosts)))
    config = uvicorn.Config(
        app, lifespan="off", log_config=None, ws_max_size=acp_limit, timeout_graceful_shutdown=GRACE_SECONDS
    )
    server = _Server(config)

    async def run() -> None:
        with anyio.CancelScope(shield=True):
            await server.serve([listener])

    async with anyio.create_task_group() as group:
        try:
            async with ossbridge_mcp.http_app(bridge) as mcp, ossbridge_acp.http_app(bridge) as acp:
                routes |= {"/mcp": mcp, "/acp": RequestBodyLimitMiddleware(acp, acp_limit)}
                group.start_soon(run)
                ready()
                bridge.warm_up()
                try:
                    await anyio.sleep_forever()
                finally:
                    # The SDK would warn of each open call that it can no longer answer.
                    logging.getLogger("mcp").setLevel(logging.ERROR)
        finally:
            # After the apps have closed, so that they do not take the end of a request for its client's wish.
            server.should_exit = True
            app.interrupt()


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """The command handles them, and cancels `serve`."""
        return nullcontext()


class _Interruptible:
    """uvicorn waits for open requests, and ours last as long as a task."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._requests: set[anyio.CancelScope] = set()
        self._interrupted = False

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
            self._requests.add(request)
            try:
                if not self._interrupted:
                    await self._app(scope, receive, note)
            finally:
                self._requests.remove(request)
        if self._interrupted and scope["type"] == "http":
            if last is None:
                await Response("ossbridge is stopping.", 503)(scope, receive, send)
            elif last["type"] == "http.response.start" or last.get("more_body"):
                await send({"type": "http.response.body"})
