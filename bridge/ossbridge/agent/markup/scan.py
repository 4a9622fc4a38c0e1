"""Sorts a reply's text into prose, reasoning and calls. Markup that the text only quotes is prose."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from ossbridge.agent import envelope
from ossbridge.agent.markup.dialects import DIALECTS, END_OF_TURN, THOUGHT_ENDS, THOUGHTS, Dialect
from ossbridge.agent.markup.syntax import Body, Read, skip
from ossbridge.model.messages import RawCall

MAX_READS = 200
"""Each try to read a call may take the whole text, so their number is bounded."""

Place = Literal["own", "unclear", "in a sentence", "quoted"]
IsCall = Callable[[str, bool], bool]
"""Whether unmarked text with this tool's name is a call. The flag says that nothing else is in the reply."""


def _any_of(markers: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(set(markers), key=len, reverse=True)))


_AROUND = {marker for dialect in DIALECTS for marker in dialect.around}
_BEGINS = {dialect.begins for dialect in DIALECTS if not dialect.everyday}
_ENDS = {dialect.ends for dialect in DIALECTS if dialect.ends}
MARKERS = (*_BEGINS, *(marker for marker in _AROUND if not marker.startswith("</")))
"""What a run of calls can open with, and ordinary text does not."""

_HEADS = [(dialect, re.compile(re.escape(dialect.begins) + dialect.head)) for dialect in DIALECTS]
_EVERYDAY = "|".join(head.pattern.replace("?P<name>", "?:") for dialect, head in _HEADS if dialect.everyday)
_TOKEN = re.compile(
    rf"(?P<thought>{_any_of(THOUGHTS)})|(?P<thought_end>{_any_of(THOUGHT_ENDS)})|(?P<marker>{_any_of(MARKERS)})"
    r"|(?P<code>^ {0,3}(?P<fence>`{3,}+|~{3,}+)(?s:.*?)(?:^ {0,3}(?P=fence)|\Z)|``[^\n]{1,2000}?``|`[^`\n]*+`)"
    rf"|(?P<everyday>{_EVERYDAY})",
    re.MULTILINE,
)
_PADDING = re.compile(rf"[\s;,]*+({_any_of(_AROUND | (_ENDS - {'```'}) | set(END_OF_TURN))})")
_GAP = re.compile(r"[\s;,]*+")
_DEBRIS = re.compile(
    r"<[^<>\s]{0,40}(?:(?:tool|function)s?[_▁]?(?:call|request|suffix)|/(?:arg_value|function|invoke))[^<>\s]{0,20}>\Z"
    r"|</(?P<name>[a-z]+_\w+)>\Z"
)
"""The end of a call in a dialect that no row knows."""
_QUOTED_LINE = re.compile(r"(?: {4}|\t)\s*+\Z| *+>|\s*+\d+\. \Z")
_TALK = re.compile(r"[.,;:!?)]++(?:[ \t]++\w|[ \t]*+$)|[ \t]++[a-z(—–-]", re.MULTILINE)
_REST_OF_TAG = re.compile(r"(?:[^<>\n]{0,40}>)?")
_RESULT = re.compile(r"(?:tool|function).(?:response|result|output)s?[|｜>\]]", re.IGNORECASE)
"""A model that goes on after a call makes up its result, and the calls after that rest on it."""
_PROSE_AFTER_JSON = re.compile(r"\}\s*+[^\s\]}]")


@dataclass
class Sorted:
    text: str = ""
    reasoning: str = ""
    calls: list[RawCall] = field(default_factory=list)
    fault: Literal["broken_markup", "call_amid_prose"] | None = None
    """Markup that is neither a plain call nor plainly a quotation. Nothing may run."""
    lone_end: bool = False
    """Reasoning was closed that had never been opened."""


def scan(text: str, is_call: IsCall) -> Sorted:
    return _Scan(text, is_call).run()


class _Scan:
    def __init__(self, text: str, is_call: IsCall) -> None:
        self._text, self._is_call = text, is_call
        self._found = Sorted()
        self._kept = 0
        """Up to here the text has been sorted."""
        self._begin = 0
        """Where the text goes on after reasoning. It counts as the start of a line."""
        self._quiet_until = 0
        """A line that talks about one marker talks about the others on it too."""
        self._quoted_ends: set[str] = set()
        self._reads = 0

    def run(self) -> Sorted:
        text, position = self._text, 0
        while not self._found.fault and self._reads < MAX_READS and (token := _TOKEN.search(text, position)):
            position = max(self._take(token), token.end(), token.start() + 1)
        found, rest = self._found, text[self._kept :]
        if not found.fault:
            found.text += rest
            if found.calls and rest.strip():
                found.fault = "call_amid_prose"
            elif self._ends_in_debris():
                found.fault = "broken_markup"
        return found

    def _take(self, token: re.Match[str]) -> int:
        """Sorts what `token` begins, and says where to go on."""
        if token["thought"]:
            return self._thought(token)
        if token["thought_end"]:
            return self._thought_end(token)
        return token.end() if token["code"] or token.start() < self._quiet_until else self._call(token)

    def _thought(self, token: re.Match[str]) -> int:
        text, closing = self._text, THOUGHTS[token[0]]
        end = text.find(closing, token.end())
        self._reads += 1
        closed_in_talk = end < 0 or (text[end - 1].isspace() and _TALK.match(text, end + len(closing)))
        if self._place(token.start()) != "own" or (closed_in_talk and _TALK.match(text, token.end())):
            self._quoted_ends.add(closing)
            return token.end()
        end = len(text) if end < 0 else end
        self._found.text += text[self._kept : token.start()]
        self._found.reasoning += text[token.end() : end]
        self._kept = self._begin = min(end + len(closing), len(text))
        return self._kept

    def _thought_end(self, token: re.Match[str]) -> int:
        text, start = self._text, token.start()
        self._reads += 1
        if token[0] in self._quoted_ends:
            self._quoted_ends.remove(token[0])
            # Reasoning may talk about its own opening tag. A line of its own then shows where it ends.
            if not text.startswith(f"\n{token[0]}\n", start - 1):
                return token.end()
        talk = _TALK.match(text, token.end())
        if self._place(start) != "own" or (talk and (text[start - 1 : start].isspace() or talk[0][0] != " ")):
            return token.end()
        self._found = Sorted(
            reasoning=self._found.reasoning + self._found.text + text[self._kept : start], lone_end=True
        )
        self._kept = self._begin = token.end()
        self._quiet_until = 0
        return token.end()

    def _call(self, token: re.Match[str]) -> int:
        text, found, start = self._text, self._found, token.start()
        place = self._place(start)
        if token["everyday"] is not None and place != "own":
            return token.end()
        calls, end, whole = self._run_from(start)
        if token["everyday"] is not None and not self._is_meant(start, calls, end):
            return end
        after = end if calls else _end_of_tag(token)
        if place == "in a sentence" and whole and self._ends_the_reply(start, end):
            place = "unclear"
        # Words after a call that broke off may be its arguments.
        talk = (whole or (token["marker"] and not calls)) and _TALK.match(text, after)
        if talk or place in ("in a sentence", "quoted"):
            line_end = text.find("\n", after)
            self._quiet_until = len(text) + 1 if line_end < 0 else line_end
            return after
        if not whole:
            found.fault = "broken_markup"
        elif place == "unclear" or (found.calls and _RESULT.search(text, self._kept, start)):
            found.fault = "call_amid_prose"
        found.text += text[self._kept : start]
        found.calls += calls
        self._kept = end
        return end

    def _run_from(self, position: int) -> tuple[list[RawCall], int, bool]:
        """The calls that follow each other from here, where they end, and whether all of them are whole."""
        text, calls, opened = self._text, list[RawCall](), False
        while True:
            start = skip(_GAP, text, position)
            if read := self._read(start):
                calls, position, opened = calls + read[0], read[1], False
            elif padding := _PADDING.match(text, position):
                position, opened = padding.end(), opened or (padding[1] in _BEGINS and padding[1] not in _ENDS)
            else:
                return calls, position, bool(calls) and not opened and not text.startswith(tuple(_BEGINS), start)

    def _read(self, start: int) -> Read | None:
        for dialect, head in self._heads(start):
            self._reads += 1
            body = Body(self._text, head.end(), head.groupdict().get("name") or "", dialect.ends)
            if self._reads <= MAX_READS and (read := dialect.read(body)):
                closing = skip(_GAP, self._text, read[1])
                closed = dialect.ends and self._text.startswith(dialect.ends, closing)
                return read[0], closing + len(dialect.ends) if closed else read[1]
        return None

    def _heads(self, start: int) -> list[tuple[Dialect, re.Match[str]]]:
        return [(dialect, head) for dialect, pattern in _HEADS if (head := pattern.match(self._text, start))]

    def _is_meant(self, start: int, calls: list[RawCall], end: int) -> bool:
        """Without markers, only a tool's name tells a call from other JSON or code."""
        text = self._text
        if calls:
            alone = not (text[self._begin : start].strip() or text[end:].strip())
            return any(self._is_call(call.name, alone) for call in calls)
        if opening := envelope.OPENING.match(text, start):
            return self._is_call(opening[1], False) and not _PROSE_AFTER_JSON.search(text, start)
        return any(
            self._is_call(head.groupdict().get("name") or "", False)
            # `[open(path) for path in paths]` and a Markdown link are no calls gone wrong.
            and (dialect.begins or head.end() > start or re.match(r"\[[\w.]+\(\w+=", text[start : start + 200]))
            for dialect, head in self._heads(start)
        )

    def _ends_the_reply(self, start: int, end: int) -> bool:
        """With its closing marker, if it has one. A sentence about a call would go on, if only to its full stop."""
        closed = self._text[end - 1] == ">" or any(not dialect.ends for dialect, _ in self._heads(start))
        return closed and not self._text[end:].strip()

    def _ends_in_debris(self) -> bool:
        end = len(self._text.rstrip())
        debris = _DEBRIS.search(self._text, max(end - 100, self._kept, self._quiet_until), end)
        if not debris or (debris["name"] and not self._is_call(debris["name"], False)):
            return False
        return self._place(debris.start()) == "own"

    def _place(self, start: int) -> Place:
        """A model starts markup on a new line, after a sentence, or with no space before it."""
        line = max(self._text.rfind("\n", max(start - 2000, 0), start) + 1, self._begin, start - 2000)
        before = self._text[line:start]
        if _QUOTED_LINE.match(before):
            return "quoted"
        if not before.strip() or re.search(r"(?<!e\.g)(?<!i\.e)[.!?] +$", before):
            return "own"
        if before.endswith(": "):
            return "unclear"
        return "in a sentence" if before[-1] in " \"'“‘([{*_/=|" else "own"


def _end_of_tag(token: re.Match[str]) -> int:
    """The rest of `<function=NAME>` belongs to its marker."""
    return token.end() if token[0].endswith((">", "]")) else skip(_REST_OF_TAG, token.string, token.end())
