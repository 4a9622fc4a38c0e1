"""The other end of a connection: what it can show, and the calls that we make to it."""

import logging
from contextlib import suppress
from typing import TypeVar

from acp import RequestError
from acp.connection import Connection, MethodHandler
from pydantic import BaseModel, ValidationError

from ossbridge.text import scrub
from ossbridge_acp.transport import GuardedTransport, Message, Transport, to_wire

logger = logging.getLogger(__name__)

R = TypeVar("R", bound=BaseModel)


class AcpClient:
    def __init__(self, handler: MethodHandler, transport: Transport) -> None:
        self.transport = GuardedTransport(transport)
        self.connection = Connection(handler, self.transport, listening=False)
        self.capabilities: Message = {}

    @property
    def gone(self) -> bool:
        return self.transport.ended

    def has(self, capability: str) -> bool:
        """Whether the client announced it, by its dotted path on the wire: `fs.readTextFile`."""
        found: object = self.capabilities
        for key in capability.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return found is not None and found is not False

    async def update(self, session_id: str, update: BaseModel) -> None:
        with suppress(ConnectionError):
            params = {"sessionId": session_id, "update": to_wire(update)}
            await self.connection.send_notification("session/update", params)

    async def request(self, method: str, request: BaseModel, response: type[R]) -> R | None:
        """None if the client refuses, has gone or answers nonsense."""
        try:
            return response.model_validate(scrub(await self.connection.send_request(method, to_wire(request))) or {})
        except (RequestError, ConnectionError, ValidationError, RecursionError) as error:
            logger.info("The client did not answer %s: %s", method, type(error).__name__)
            return None
