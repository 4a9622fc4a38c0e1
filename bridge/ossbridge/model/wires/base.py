"""What a wire is: it writes a request as bytes, and reads the server's events into a `Transcript`. It does no I/O."""

import re
import weakref
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, Generic, Protocol, TypeVar

from ossbridge.model.control import escape
from ossbridge.model.discovery import Card
from ossbridge.model.harmony.render import compact
from ossbridge.model.messages import Assistant, Message, Request, ToolSpec
from ossbridge.model.transcript import Transcript

T = TypeVar("T")

GPT_OSS_SAMPLING = {"temperature": 1.0, "top_p": 1.0, "top_k": 0, "min_p": 0.0}
"""OpenAI's values. All four are sent, because llama-server has a default for each that narrows the choice."""


class Reader(Protocol):
    """One for each generation. An event of the wrong shape may raise any of `WRONG_SHAPE`."""

    def read(self, event: dict[str, Any]) -> None: ...

    def close(self) -> None:
        """The stream has ended, with a finish reason of `stop`."""


WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError)


class Wire(Protocol):
    path: str
    optional: dict[str, str]
    """What a request can do without, and how a server that refuses it would name it, as a regex."""

    def body(self, request: Request, without: Set[str]) -> bytes: ...

    def reader(self, transcript: Transcript) -> Reader: ...


class Memo(Generic[T]):
    """Keeps what was made of each message while that object lives, so a round encodes only what is new."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[T, weakref.ref[Message]]] = {}

    def all(self, messages: Iterable[Message], make: Callable[[Message], T]) -> list[T]:
        made = self._made
        return [(made.get(id(message)) or self._keep(message, make(message)))[0] for message in messages]

    def _keep(self, message: Message, value: T) -> tuple[T, weakref.ref[Message]]:
        key, made = id(message), self._made
        made[key] = value, weakref.ref(message, lambda _: made.pop(key, None))
        return made[key]


def by_name(*fields: str) -> dict[str, str]:
    return {field: rf"\b{field}\b" for field in fields}


def encoded(value: object) -> bytes:
    """JSON for the model to read, in which control-token strings are text."""
    return escape(compact(value)).encode(errors="replace")


def assemble(fields: Mapping[str, Any], without: Set[str], **parts: Iterable[bytes]) -> bytes:
    """A JSON object of `fields` but those in `without`, and of arrays whose items are already encoded."""
    pieces = [
        compact({name: value for name, value in fields.items() if name not in without})[:-1].encode(errors="replace")
    ]
    for name, items in parts.items():
        if joined := b",".join(items):
            pieces += (f',"{name}":['.encode(), joined, b"]")
    return b"".join([*pieces, b"}"])


def common_fields(card: Card, request: Request) -> dict[str, Any]:
    """What every OpenAI-style route is sent."""
    fields: dict[str, Any] = {"model": card.id, "stream": True, **(GPT_OSS_SAMPLING if card.gpt_oss else {})}
    if request.cache_key:
        fields["prompt_cache_key"] = request.cache_key
    if card.kind == "llama-server":
        fields["return_progress"] = True
    return fields


COMMON_OPTIONAL = by_name(*GPT_OSS_SAMPLING, "prompt_cache_key", "return_progress")


def function_name(name: str) -> str:
    """Servers break on a dot in a name, each in its own way. `browser_search` is accepted back."""
    return re.sub(r"[^\w-]", "_", name)


def function(tool: ToolSpec, card: Card) -> dict[str, Any]:
    parameters = dict(tool.parameters)
    if card.kind == "llama-server" and card.gpt_oss:
        # Its grammar would force the arguments into our order, and drop any that the model wrote out of turn. With
        # this it admits any object, while the prompt shows the same signature.
        parameters["anyOf"] = [{"type": "object"}]
    return {"name": function_name(tool.name), "description": tool.description or tool.name, "parameters": parameters}


def content(message: Assistant, card: Card) -> str:
    """GPT-OSS's template raises on a call that has both reasoning and text."""
    return "" if card.gpt_oss and message.call and message.reasoning else message.text
