"""The log of `serve`, on stderr: a line for each task, and one for each request that is refused."""

import logging
from collections.abc import Container
from http import HTTPMethod, HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ossbridge_cli.http.guard import HEALTH

logger = logging.getLogger(__name__)


def start_log() -> None:
    logging.basicConfig(format="ossbridge: %(asctime)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z", force=True)
    for name in ("ossbridge", __name__):
        logging.getLogger(name).setLevel(logging.INFO)


def logging_refusals(app: ASGIApp, routes: Container[str]) -> ASGIApp:
    """A line holds no text of the client's choosing: a token can end up in any part of a request."""

    async def logged(scope: Scope, receive: Receive, send: Send) -> None:
        accepted = False

        async def note(message: Message) -> None:
            nonlocal accepted
            accepted = accepted or message["type"] == "websocket.accept"
            status = 403 if message["type"] == "websocket.close" and not accepted else message.get("status", 0)
            if status >= 400:
                logger.info("refused %s: %d %s", _request(scope, routes), status, HTTPStatus(status).phrase)
            await send(message)

        await app(scope, receive, note)

    return logged


def _request(scope: Scope, routes: Container[str]) -> str:
    method = (
        "WebSocket" if scope["type"] == "websocket" else HTTPMethod.__members__.get(scope["method"], "a request to")
    )
    path = scope["path"].removesuffix("/")
    client = scope["client"][0] if scope.get("client") else "an unknown address"
    return f"{method} {path if path in routes or path == HEALTH else 'another path'} from {client}"
