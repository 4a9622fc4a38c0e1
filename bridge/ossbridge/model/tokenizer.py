"""Has the server count tokens, where it has a route for that."""

from typing import TYPE_CHECKING

from ossbridge.errors import ServerError
from ossbridge.model.control import escape
from ossbridge.model.discovery import Card, Kind
from ossbridge.model.failures import RequestRefused

if TYPE_CHECKING:
    from ossbridge.model.connection import Connection

TEXT_FIELD: dict[Kind, str] = {"vllm": "prompt", "sglang": "prompt", "llama-server": "content"}
NO_SUCH_ROUTE = (401, 403, 404, 405, 501)
"""A proxy may pass on only what is under /v1."""
ANSWER_SECONDS = 10


class Tokenizer:
    """A count is None if the server gives none. That is never an error, since an estimate can stand in."""

    def __init__(self, connection: "Connection", card: Card) -> None:
        self._connection = connection
        self._card = card
        self._available = card.kind in TEXT_FIELD

    async def count(self, text: str) -> int | None:
        if not self._available:
            return None
        body = {"model": self._card.id, TEXT_FIELD[self._card.kind]: escape(text).encode(errors="replace").decode()}
        try:
            answer = await self._connection.ask("/tokenize", ANSWER_SECONDS, body)
        except ServerError as error:
            if isinstance(error, RequestRefused) and error.status in NO_SUCH_ROUTE:
                self._available = False
            return None
        match answer:
            case {"count": int(count)}:
                return count
            case {"tokens": list(tokens)}:
                return len(tokens)
        return None
