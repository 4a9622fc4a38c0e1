"""What goes to a model and what comes back, on any wire."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ossbridge.events import Activity, Notice, TextDelta, ThoughtDelta, ToolCall
from ossbridge.settings import Effort


@dataclass(frozen=True)
class User:
    text: str


@dataclass(frozen=True)
class Assistant:
    text: str = ""
    reasoning: str = ""
    call: ToolCall | None = None
    raw: str = ""
    """The `Draft.raw` that this message came from, if this model wrote it in this task and it needed no repair."""


@dataclass(frozen=True)
class ToolResult:
    call: ToolCall
    text: str


Message = User | Assistant | ToolResult


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON schema in which every property has one plain `type`."""
    recipient: str = ""
    """The name that GPT-OSS was trained on, such as `container.exec`. Only the harmony wire can declare it."""


@dataclass(frozen=True)
class Request:
    """A message object stays the same object from round to round, so a wire may cache its rendering."""

    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    effort: Effort = "off"
    max_tokens: int = 4096
    cache_key: str = ""
    grammar: str = ""
    """GBNF rules for a `reply`. They bind only on a server that takes them."""
    schema: Mapping[str, Any] | None = None
    """A JSON Schema for the reply, for a model that `takes_only_schemas`."""
    temperature: float | None = None
    """GPT-OSS keeps the one that its makers name."""


@dataclass(frozen=True)
class RawCall:
    """A call as it arrived: the name may be polluted, and the arguments need not be JSON."""

    name: str
    arguments: str


@dataclass(frozen=True)
class Tokens:
    """The server's own counts; zero where it gave none. `input` includes `cached`."""

    input: int = 0
    cached: int = 0
    output: int = 0
    cost_usd: float | None = None


@dataclass(frozen=True)
class Draft:
    """One whole generation, before repair. A stream that ends without a finish reason is an error, not a draft."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[RawCall, ...] = ()
    finish: Literal["stop", "length"] = "stop"
    tokens: Tokens = Tokens()
    raw: str = ""
    """The generated Harmony text, when its headers were well formed."""


Sink = Callable[[TextDelta | ThoughtDelta | Activity | Notice], Awaitable[None]]
"""Where a wire sends what a person may watch."""
