"""Stands between the SDK's connection and any transport, and keeps from each what it could not bear."""

from collections.abc import Callable
from typing import Any, Protocol

import anyio
from acp import RequestError
from pydantic import BaseModel

from ossbridge.text import scrub

Message = dict[str, Any]


class Transport(Protocol):
    async def send(self, message: Message) -> None: ...

    async def receive(self) -> Message | None:
        """None when the client has gone."""

    async def close(self) -> None: ...


class Result(Message):
    """A request's result, with something to do once it is on its way. The SDK has no such hook."""

    def __init__(self, model: BaseModel, afterwards: Callable[[], object]) -> None:
        super().__init__(to_wire(model))
        self.afterwards = afterwards


def to_wire(model: BaseModel) -> Message:
    return model.model_dump(by_alias=True, exclude_none=True, exclude_unset=True)


def refusal(code: int, text: str, request_id: object = None) -> Message:
    """The answer to a message that reaches no handler."""
    error = RequestError(code, text).to_error_obj()
    return {"jsonrpc": "2.0", "id": request_id if _is_id(request_id) else None, "error": error}


class GuardedTransport:
    def __init__(self, transport: Transport) -> None:
        self.ended = False
        self._transport = transport
        self._owed: set[int | str | None] = set()
        self._answered = anyio.Event()

    async def send(self, message: Message) -> None:
        # Zed drops a whole message for one lone surrogate.
        await self._transport.send(scrub(message))
        if "method" not in message:
            self._owed.discard(message["id"])
            self._answered.set()
            if isinstance(result := message.get("result"), Result):
                result.afterwards()

    async def receive(self) -> Message | None:
        while (message := await self._transport.receive()) is not None:
            if not _is_id(message.get("id")) or not isinstance(message.get("method", ""), str):
                await self._refuse("`method` must be a string, and `id` a string or a whole number.", message.get("id"))
            elif "method" in message:
                if "id" in message and message["method"] != "session/prompt":
                    self._owed.add(message["id"])
                return message
            elif "id" not in message or not ("result" in message or "error" in message):
                await self._refuse("A message needs a `method`, or an `id` with a `result` or an `error`.")
            elif not isinstance(message.get("error", {}), dict):
                return refusal(-32603, "The client sent a malformed error.", message["id"])
            else:
                return message
        self.ended = True
        return None

    async def close(self) -> None:
        self.ended = True
        await self._transport.close()

    async def drain(self) -> None:
        """Wait until every request but the prompts has its answer."""
        while self._owed:
            self._answered = anyio.Event()
            await self._answered.wait()

    async def _refuse(self, text: str, request_id: object = None) -> None:
        await self._transport.send(scrub(refusal(-32600, text, request_id)))


def _is_id(value: object) -> bool:
    return value is None or type(value) in (int, str)
