"""What a wire is: it writes a request as bytes, and reads the server's events into a `Transcript`. It does no I/O."""

import re
import weakref
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, Generic, Protocol, TypeVar

from ossbridge.model.control import escape
from ossbridge.model.discovery import Card
from ossbridge.model.harmony.render import compact
from ossbridge.model.messages import Assistant, Request, ToolSpec
from ossbridge.model.transcript import Transcript

S = TypeVar("S")
T = TypeVar("T")

RETURN_TOKEN, CALL_TOKEN = 200_002, 200_012
GPT_OSS_SAMPLING = {"temperature": 1.0, "top_p": 1.0, "top_k": 0, "min_p": 0.0}
"""OpenAI's values. All four are sent, because llama-server has a default for each that narrows the choice."""


class Reader(Protocol):
    """One for each generation. An event of the wrong shape may raise any of `WRONG_SHAPE`."""

    def read(self, event: dict[str, Any]) -> None: ...

    def close(self) -> None:
        """The stream has ended, with a finish reason of `stop`."""


WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


class Wire(Protocol):
    path: str
    optional: dict[str, str]
    """What a request can do without, and how a server that refuses it would name it, as a regex."""

    def body(self, request: Request, without: Set[str]) -> bytes: ...

    def reader(self, transcript: Transcript) -> Reader: ...


class EncodingCache(Generic[T]):
    """Keeps what was made of each message or tool while that object lives, so a round encodes only what is new."""

    def __init__(self) -> None:
        self._made: dict[int, T] = {}
        self._watched: dict[int, weakref.ref[Any]] = {}

    def all(self, sources: Iterable[S], make: Callable[[S], T]) -> list[T]:
        find = self._made.get
        return [find(id(source)) or self._keep(source, make(source)) for source in sources]

    def _keep(self, source: object, value: T) -> T:
        key = id(source)

        def forget(_: object) -> None:
            del self._made[key], self._watched[key]

        self._made[key], self._watched[key] = value, weakref.ref(source, forget)
        return value


def by_name(*fields: str) -> dict[str, str]:
    return {field: rf"\b{field}\b" for field in fields}


def encoded(value: object) -> bytes:
    """JSON for the model to read, in which control-token strings are text."""
    return escape(compact(value)).encode()


def assemble(fields: Mapping[str, Any], without: Set[str], **parts: Iterable[bytes]) -> bytes:
    """A JSON object of `fields` but those in `without`, and of arrays whose items are already encoded."""
    pieces = [compact({name: value for name, value in fields.items() if name not in without})[:-1].encode()]
    for name, items in parts.items():
        if present := list(filter(None, items)):
            # The commas go in as pieces, so that a long conversation is copied only once.
            listed = [b","] * (2 * len(present) - 1)
            listed[::2] = present
            pieces += (f',"{name}":['.encode(), *listed, b"]")
    return b"".join([*pieces, b"}"])


def common_fields(card: Card, request: Request) -> dict[str, Any]:
    """What every OpenAI-style route is sent."""
    fields: dict[str, Any] = {"model": card.id, "stream": True, **(GPT_OSS_SAMPLING if card.gpt_oss else {})}
    if card.gpt_oss and card.kind == "sglang":
        fields["top_k"] = -1  # Its word for no cut. It refuses 0.
    if request.temperature is not None and not card.gpt_oss:
        fields["temperature"] = request.temperature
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


def declaration(tool: ToolSpec, card: Card) -> bytes:
    """As chat and Ollama list a tool."""
    return encoded({"type": "function", "function": function(tool, card)})


def content(message: Assistant, card: Card) -> str:
    """GPT-OSS's template raises on a call that has both reasoning and text."""
    return "" if card.gpt_oss and message.call and message.reasoning else message.text
