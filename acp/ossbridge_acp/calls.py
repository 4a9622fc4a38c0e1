"""One tool call as a client shows it."""

from typing import Any

from acp import schema

from ossbridge import events
from ossbridge.text import clip
from ossbridge_acp import content
from ossbridge_acp.folder import SessionFolder

MAX_STREAMED_CHARACTERS = 200_000
MAX_RESULT_CHARACTERS = 20_000


class CallView:
    """With `terminal`, a command's output streams into Zed's display-only terminal. Otherwise it comes at the end."""

    def __init__(self, started: events.ToolStarted, folder: SessionFolder, *, terminal: bool) -> None:
        self._started = started
        self._id = started.call.id
        self._folder = folder
        self._terminal = terminal and started.kind == "execute"
        self._streamed = 0
        room = content.MAX_DIFF_CHARACTERS // max(len(started.diffs), 1)
        self._content: list[Any] = [content.diff(d, folder.for_client(d.path), room) for d in started.diffs]
        if self._terminal:
            self._content.append(schema.TerminalToolCallContent(terminal_id=self._id))

    def start(self) -> schema.ToolCallStart:
        meta = self._meta(terminal_info={"cwd": str(self._folder.opened_as)})
        return schema.ToolCallStart(**self._description(), content=self._content, field_meta=meta)

    def question(self, reason: str) -> schema.ToolCallUpdate:
        """Whole, because some clients show nothing but the request itself."""
        # Zed draws no buttons on a call that holds a terminal.
        shown = [] if self._terminal else self._content
        return schema.ToolCallUpdate(**self._description(), content=[*shown, content.note(reason)])

    def allowed(self) -> schema.ToolCallProgress:
        return schema.ToolCallProgress(tool_call_id=self._id, status="in_progress", content=self._content)

    def output(self, text: str) -> schema.ToolCallProgress | None:
        first, room = self._streamed == 0, MAX_STREAMED_CHARACTERS - self._streamed
        self._streamed += len(text)
        if room < 0 or not (self._terminal or first):
            return None
        data = text if len(text) <= room else f"{text[:room]}\n[Too much output to show as it comes.]\n"
        meta = self._meta(terminal_output={"data": data})
        return schema.ToolCallProgress(tool_call_id=self._id, status="in_progress", field_meta=meta)

    def finish(self, finished: events.ToolFinished) -> schema.ToolCallProgress:
        update = schema.ToolCallProgress(tool_call_id=self._id, status="completed" if finished.ok else "failed")
        output = clip(finished.output, MAX_RESULT_CHARACTERS)
        if self._terminal:
            code = finished.exit_code
            ending = {"exit_code": code if code is not None and code >= 0 else int(not finished.ok), "signal": None}
            seen = code is not None and 0 < self._streamed <= MAX_STREAMED_CHARACTERS
            rest = {} if seen else {"terminal_output": {"data": output}}
            update.field_meta = self._meta(**rest, terminal_exit=ending)
            update.content = self._content
        elif self._started.diffs and finished.ok:
            update.content = self._content
        else:
            update.content = [content.note(content.fenced(output))]
        return update

    def _description(self) -> dict[str, Any]:
        started = self._started
        places = [
            schema.ToolCallLocation(path=self._folder.for_client(place.path), line=place.line)
            for place in started.locations
        ]
        return {
            "tool_call_id": self._id,
            "name": started.call.name,
            "title": started.title,
            "kind": started.kind,
            "status": "pending",
            "locations": places,
            "raw_input": None if started.diffs else dict(started.call.arguments),
        }

    def _meta(self, **entries: dict[str, Any]) -> dict[str, Any] | None:
        return {key: {"terminal_id": self._id, **entry} for key, entry in entries.items()} if self._terminal else None
