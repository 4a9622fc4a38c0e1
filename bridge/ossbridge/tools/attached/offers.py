"""What a server offers, in our own types, and the names under which it appears."""

import hashlib
import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ossbridge.errors import BadInput, ToolError

LONGEST_NAME = 64
MOST_PAGES = 50


class ServerFault(ToolError):
    """A server refused or failed. The message is the cause, without the server's name."""


class ServerGone(ServerFault):
    """The connection has ended. `untouched` says that the request was certainly not acted on."""

    def __init__(self, message: str, *, untouched: bool = False) -> None:
        super().__init__(message)
        self.untouched = untouched


@dataclass(frozen=True)
class AttachedPrompt:
    """A prompt that an attached server offers."""

    name: str
    """Unique in the session, and fit to follow a slash."""
    description: str
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    schema: Mapping[str, Any]
    """Already flattened."""
    read_only: bool
    own_schema: Mapping[str, Any]
    """As the server has it."""


@dataclass(frozen=True)
class OfferedPrompt:
    name: str
    description: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]

    def values(self, typed: str) -> dict[str, str]:
        """Words fill the arguments in order, the last taking the rest; `name=value` and quotes are understood."""
        if len(self.arguments) == 1:
            words = [typed.strip()] if typed.strip() else []
        else:
            lexer = shlex.shlex(typed, posix=True)
            # Prose has apostrophes, backslashes and hashes.
            lexer.whitespace_split, lexer.quotes, lexer.escape, lexer.commenters = True, '"', "", ""
            try:
                words = list(lexer)
            except ValueError:
                raise BadInput("A double quote in the prompt's arguments is not closed.") from None
        named = [word for word in words if "=" in word and word.split("=")[0] in self.arguments]
        values = dict(word.split("=", 1) for word in named)
        free, rest = [name for name in self.arguments if name not in values], [w for w in words if w not in named]
        if rest and not free:
            raise BadInput(f"The prompt has no argument left for {' '.join(rest)!r}. {self._usage()}")
        if len(rest) > len(free):
            rest[len(free) - 1 :] = [" ".join(rest[len(free) - 1 :])]
        values |= dict(zip(free, rest, strict=False))
        if missing := [name for name in self.required if name not in values]:
            raise BadInput(f"The prompt needs {', '.join(missing)}. {self._usage()}")
        return values

    def _usage(self) -> str:
        return f"It takes: {', '.join(self.arguments) or 'nothing'}."


@dataclass(frozen=True)
class Offers:
    tools: tuple[OfferedTool, ...] = ()
    prompts: tuple[OfferedPrompt, ...] = ()
    cut: bool = False
    """Its list of tools goes on past `MOST_PAGES`."""


def public_names(server: str, names: Sequence[str], servers: Collection[str]) -> dict[str, str]:
    """`mcp_SERVER_NAME` for each name, with a hash where that is too long or could be another's.

    It depends on the other servers' names but not on what they offer, so one that connects late renames nothing.
    """
    own = _prefix(server)
    rivals = tuple(_prefix(other) for other in servers if other != server and _prefix(other).startswith(own))
    plain = {name: own + _word(name) for name in names}
    uses = Counter(plain.values())

    def public(name: str, wanted: str) -> str:
        if len(wanted) <= LONGEST_NAME and uses[wanted] == 1 and not wanted.startswith(rivals):
            return wanted
        digest = hashlib.sha256(ascii((server, name)).encode()).hexdigest()[:6]
        return f"{wanted[: LONGEST_NAME - 7]}_{digest}"

    return {name: public(name, wanted) for name, wanted in plain.items()}


def _prefix(server: str) -> str:
    return f"mcp_{_word(server)}_"


def _word(name: str) -> str:
    """Some model servers rewrite or split at dots and dashes."""
    return re.sub(r"[^A-Za-z0-9_]", "_", name)
