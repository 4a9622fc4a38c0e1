"""Reads what GPT-OSS writes after `<|start|>assistant`, as it streams. No split into chunks changes the result.

In text, a control token looks the same as its spelling, which a model may well write when it edits a chat template.
So a token counts only where the format could have it: a message ends at `<|end|>` if another header follows, and a
call's arguments run to the end of the generation.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from ossbridge.errors import MalformedReply
from ossbridge.model.messages import Draft, RawCall
from ossbridge.text import one_line

CHANNELS = ("analysis", "commentary", "final")
MESSAGE = "<|message|>"
ENDS = ("<|end|>", "<|call|>", "<|return|>")
NEXT = ("<|start|>", "<|channel|>")
MAX_HEADER = 400

_BOUNDARIES = (*(end + start for end in ENDS for start in NEXT), "<|start|>assistant<|channel|>")
_BOUNDARY = re.compile("|".join(map(re.escape, _BOUNDARIES)))
_LONGEST = max(map(len, _BOUNDARIES))
_TOKEN = re.compile(r"<\|\w+\|>")
_TO = r"(?: to=[\w.-]+)"
_FORM = r"(?: ?<\|constrain\|> ?\w+| \w+)?"
_WELL_FORMED = re.compile(
    rf"{_TO}<\|channel\|>(?:analysis|commentary){_FORM}|<\|channel\|>(?:(?:analysis|commentary)(?:{_TO}{_FORM})?|final)"
)


@dataclass(frozen=True)
class Header:
    channel: str = ""
    recipient: str = ""
    foreign: bool = False
    """The model speaks as the user, the system or a tool."""

    @classmethod
    def read(cls, text: str) -> "Header":
        """Takes the words in any order, and a tool's name where the channel should be."""
        plain = _TOKEN.sub(" ", text)
        addressed = re.findall(r"\bto\s*=\s*([\w.-]+)", plain)
        words = re.findall(r"[\w.-]*\w", re.sub(r"\bto\s*=\s*[\w.-]*", " ", plain))
        named = [word for word in words if re.fullmatch(r"\w+\.[\w.-]+|python", word)]
        channel = next((word for word in reversed(words) if word in CHANNELS), "")
        foreign = "assistant" in addressed or bool({"user", "system", "developer"} & set(words))
        return cls(channel, next(iter(addressed + named), ""), foreign)


class Parser:
    """`think` and `say` get the reasoning and the text as soon as they are known to be that."""

    def __init__(self, think: Callable[[str], None], say: Callable[[str], None]) -> None:
        self._think, self._say = think, say
        self._fed: list[str] = []
        self._pending = ""
        self._header: Header | None = None
        self._messages: list[tuple[Header, list[str]]] = []
        self._well_formed = True
        self._said = self._thought = False

    @property
    def text(self) -> str:
        return "".join(self._fed)

    def feed(self, chunk: str) -> None:
        self._fed.append(chunk)
        self._pending += chunk
        while self._read_body() if self._header else self._read_header():
            pass

    def close(self) -> Draft:
        """The generation ended by itself. Raises `MalformedReply` if what the model meant is not plain."""
        if self._header:
            self._add(_without_end(self._pending))
        elif _TOKEN.sub("", self._pending).strip() not in ("", "assistant"):
            raise self._malformed("a header has no message")
        else:
            self._well_formed = False
        if any(header.foreign or not (header.channel or header.recipient) for header, _ in self._messages):
            raise self._malformed("a message has no channel, or is not the assistant's")
        reasoning, text = self._joined("analysis"), self._joined("commentary", "final")
        answered = any(header.channel == "final" and not header.recipient for header, _ in self._messages)
        last, pieces = self._messages[-1] if self._messages else (Header(), [])
        if last.recipient and answered:
            raise self._malformed("it holds both a final answer and a call")
        calls = (RawCall(last.recipient, _arguments("".join(pieces))),) if last.recipient else ()
        if not (calls or answered):
            # A preamble announces a call. Without one it is no answer.
            return Draft("", self._joined("analysis", "commentary"))
        # Sent back, a token that was only spelled out would become a real one.
        clean = self._well_formed and not any(_TOKEN.search("".join(body)) for _, body in self._messages)
        raw = _without_end(self.text) + ("<|call|>" if calls else "<|end|>") if clean else ""
        return Draft(text, reasoning, calls, raw=raw)

    def _read_header(self) -> bool:
        text, found, _ = self._pending[: MAX_HEADER + len(MESSAGE)].partition(MESSAGE)
        if not found:
            # Past the limit no header can be found any more, and there is no need to keep looking.
            self._pending = self._pending[: MAX_HEADER * 2]
            return False
        self._pending = self._pending[len(text) + len(MESSAGE) :]
        self._header = Header.read(text)
        role = "<|end|><|start|>assistant" if self._messages else ""
        self._well_formed &= text.startswith(role) and bool(_WELL_FORMED.fullmatch(text, len(role)))
        self._messages.append((self._header, []))
        return True

    def _read_body(self) -> bool:
        pending, header = self._pending, self._messages[-1][0]
        if not header.recipient and (boundary := _BOUNDARY.search(pending)):
            self._add(pending[: boundary.start()])
            self._pending, self._header = pending[boundary.start() :], None
            return True
        held = _held_from(pending)
        self._add(pending[:held])
        self._pending = pending[held:]
        return False

    def _add(self, text: str) -> None:
        header, body = self._messages[-1]
        if not text:
            return
        if not (header.recipient or header.foreign):
            if header.channel == "analysis":
                self._think("\n\n" + text if self._thought and not body else text)
                self._thought = True
            elif header.channel:
                self._say("\n\n" + text if self._said and not body else text)
                self._said = True
        body.append(text)

    def _joined(self, *channels: str) -> str:
        bodies = (body for header, body in self._messages if header.channel in channels and not header.recipient)
        return "\n\n".join("".join(body) for body in bodies if body)

    def _malformed(self, why: str) -> MalformedReply:
        return MalformedReply(f"not Harmony, since {why}: {one_line(self.text[-200:], 200)}", self.text)


def _held_from(text: str) -> int:
    """Where a boundary, or the closing token, may have begun."""
    start = text.find("<", max(len(text) - _LONGEST, 0))
    while start >= 0:
        if any(boundary.startswith(text[start:]) for boundary in _BOUNDARIES):
            return start
        start = text.find("<", start + 1)
    return len(text)


def _without_end(text: str) -> str:
    """Some servers send the token that stopped the generation, and some do not."""
    return next((text.removesuffix(end) for end in ENDS if text.endswith(end)), text)


def _arguments(body: str) -> str:
    """A model that does not stop after its call goes on to invent the result. Only whole JSON shows where it ended."""
    try:
        end = json.JSONDecoder(strict=False).raw_decode(body, len(body) - len(body.lstrip()))[1]
    except (ValueError, RecursionError):
        return body
    return body[:end] if body[end:].lstrip().startswith(ENDS) else body
