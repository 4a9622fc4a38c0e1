"""Joins the streamed pieces of tool calls into the calls that the model made, each once."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ossbridge.model.messages import RawCall
from ossbridge.text import json_or_text

MOST_COMPARED = 64
"""More calls than this in one reply are refused anyway."""


@dataclass
class StreamedCall:
    id: str
    name: str
    index: int | None = None
    pieces: list[str] = field(default_factory=list)

    def is_followed_by(self, id: str, name: str, arguments: str) -> bool:
        """Whether a delta begins another call. Servers leave out the index or the id, or repeat them and the name."""
        if id and id == self.id:
            return False
        if name and self.name and (name != self.name or (id and self.id)):
            return True
        if not (arguments.startswith("{") and self.pieces and self.pieces[-1].rstrip().endswith("}")):
            return False
        return bool(_object("".join(self.pieces)))

    def add(self, arguments: str) -> None:
        if arguments:
            # A server may open a call with empty arguments, and send the real ones after.
            self.pieces = [] if self.pieces == ["{}"] else self.pieces
            self.pieces.append(arguments)

    def arguments(self) -> str:
        """Some servers send the whole again at the end, and some send all that there is so far in each piece."""
        text = "".join(self.pieces)
        if not self.pieces or _object(text) is not None:
            return text
        *earlier, last = self.pieces
        if _object(last) is not None:
            whole = _squeezed(last)
            if whole.startswith(_squeezed("".join(earlier))) or all(whole.startswith(_squeezed(p)) for p in earlier):
                return last
        try:
            first, end = json.JSONDecoder().raw_decode(text := text.lstrip())
        except (ValueError, RecursionError):
            return "".join(self.pieces)
        return text[:end] if _object(text[end:]) == first is not None else text

    def may_be_resent_as(self, later: "StreamedCall") -> bool:
        """Two calls that the server tells apart, by id or by index, are two even if they are alike."""
        other_id = self.id and later.id and self.id != later.id
        other_index = None not in (self.index, later.index) and self.index != later.index
        return self.name == later.name and not other_id and not other_index


def distinct(calls: Iterable[StreamedCall]) -> list[RawCall]:
    kept: list[tuple[StreamedCall, str, object]] = []
    for call in calls:
        value = _object(text := call.arguments()) or text
        if not any(value == same and earlier.may_be_resent_as(call) for earlier, _, same in kept[:MOST_COMPARED]):
            kept.append((call, text, value))
    return [RawCall(call.name, text) for call, text, _ in kept]


def _object(text: str) -> dict[str, Any] | None:
    value = json_or_text(text)
    return value if isinstance(value, dict) else None


def _squeezed(text: str) -> str:
    """What is sent again has often been parsed and written anew, with other spaces."""
    return "".join(text.split())
