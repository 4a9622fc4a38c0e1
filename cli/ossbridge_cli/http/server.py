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
import ossbridge_mcp.http
from ossbridge import BadInput, Bridge
from ossbridge_cli.http.guard import RequestGuard
from ossbridge_cli.http.log import logging_refusals

GRACE_SECONDS = 2
QUIET_SECONDS = 0.25


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise BadInput(f"Cannot listen on {host} port {port}: {error}. Give another --host or --port.") from None


async def serve(bridge: Bridge, listener: socket.socket, host: str, token: str, ready: Callable[[], None]) -> None:
    """Until it is cancelled."""
    routes: dict[str, ASGIApp] = {}
    acp_limit = ossbridge_acp.MAX_MESSAGE_BYTES
    app = _Interruptible(logging_refusals(RequestGuard(routes, token, (host, *bridge.settings.allowed_hosts)), routes))
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        proxy_headers=False,
        ws_max_size=acp_limit,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = _UvicornServer(config)
    stopping = anyio.Event()

    async def run() -> None:
        """Shielded, so that a caller who waits for a task can still be given its receipt."""
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as group:
                try:
                    async with ossbridge_mcp.http.http_app(bridge) as mcp, ossbridge_acp.http_app(bridge) as acp:
                        routes.update({"/mcp": mcp, "/acp": RequestBodyLimitMiddleware(acp, acp_limit)})
                        group.start_soon(server.serve, [listener])
                        ready()
                        bridge.warm_up()
                        await stopping.wait()
                        await bridge.interrupt()
                        await app.answered()
                        # The SDK would warn of each open call that it can no longer answer.
                        logging.getLogger("mcp").setLevel(logging.ERROR)
                finally:
                    # After the apps have closed, so that they do not take the end of a request for its client's wish.
                    server.should_exit = True
                    app.interrupt()

    async with anyio.create_task_group() as outer:
        outer.start_soon(run)
        try:
            await anyio.sleep_forever()
        finally:
            stopping.set()


class _UvicornServer(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """The command handles them, and cancels `serve`."""
        return nullcontext()


class _Interruptible:
    """uvicorn waits for open requests, and ours last as long as a task."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._requests: set[anyio.CancelScope] = set()
        self._interrupted = False
        self._calls: set[anyio.CancelScope] = set()

    async def answered(self) -> None:
        """Until no call is open, after a pause for what ACP sends on its streams."""
        with anyio.move_on_after(GRACE_SECONDS):
            while self._requests:
                await anyio.sleep(QUIET_SECONDS)
                if not self._calls:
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
            self._requests.add(request)
            if scope.get("method") == "POST":
                self._calls.add(request)
            try:
                if not self._interrupted:
                    await self._app(scope, receive, note)
            finally:
                self._requests.remove(request)
                self._calls.discard(request)
        if self._interrupted and scope["type"] == "http":
            if last is None:
                await Response("ossbridge is stopping.", 503)(scope, receive, send)
            elif last["type"] == "http.response.start" or last.get("more_body"):
                await send({"type": "http.response.body"})
