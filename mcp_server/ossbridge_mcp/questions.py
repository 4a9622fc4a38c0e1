"""Permission questions. A task outlives the call that started it, so a question waits for a call that can put it."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

import anyio
from mcp_types import ElicitRequest, ElicitRequestFormParams, ElicitResult

from ossbridge import Answer, Host, Question, events, unified_diff
from ossbridge.text import clip, scrub

ANSWER_SECONDS = 300
DETAIL_CHARACTERS = 4_000


@dataclass
class OpenQuestion:
    question: Question
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    settled: anyio.Event = field(default_factory=anyio.Event)
    answer: Answer | None = None

    def form(self) -> ElicitRequestFormParams:
        """The choice is a required field: a client that accepts forms unseen has not allowed anything."""
        action = self.question.action
        parts = (f"Allow ossbridge's agent to do this?\n{action.title}", self.question.reason, _details(action))
        choices = f"always: also {self.question.scope}, for the rest of this session"
        fields = {
            "allow": {"type": "string", "title": "Allow", "description": choices, "enum": ["yes", "always", "no"]},
            "reason": {"type": "string", "title": "Reason", "description": "Optional. The agent reads it."},
        }
        return ElicitRequestFormParams(
            message=scrub("\n\n".join(filter(None, parts))),
            requested_schema=scrub({"type": "object", "properties": fields, "required": ["allow"]}),
        )

    def request(self) -> ElicitRequest:
        return ElicitRequest(params=self.form())

    def settle(self, result: object) -> None:
        """The first reply counts. `cancel`, or anything but a reply to a form, is no answer."""
        if not self.settled.is_set() and isinstance(result, ElicitResult) and result.action != "cancel":
            content = result.content or {}
            choice = content.get("allow") if result.action == "accept" else "no"
            self.answer = Answer(choice in ("yes", "always"), str(content.get("reason") or ""), choice == "always")
        self.settled.set()


def _details(action: events.ToolStarted) -> str:
    """What the title leaves out. A command's is whole, but that of a fetch or an attached tool may be cut."""
    if action.kind == "execute":
        return ""
    diffs = "\n".join(map(unified_diff, action.diffs))
    return clip(diffs or json.dumps(dict(action.call.arguments), ensure_ascii=False), DETAIL_CHARACTERS)


class McpHost(Host):
    """The host of one task: it holds a question until a call brings the answer."""

    remote = True

    def __init__(self, *, attended: bool = False) -> None:
        self._attended = attended
        self._open: OpenQuestion | None = None
        self._opened = anyio.Event()
        self._one_at_a_time = anyio.Lock()

    async def ask(self, question: Question) -> Answer | None:
        async with self._one_at_a_time:
            if not self._attended:
                return None
            asked = self._open = OpenQuestion(question)
            self._opened.set()
            self._opened = anyio.Event()
            try:
                with anyio.move_on_after(ANSWER_SECONDS):
                    await asked.settled.wait()
            finally:
                asked.settled.set()
            # Headless clients cancel every form, and some never reply: the task does not wait for them again.
            self._attended = asked.answer is not None
            return asked.answer

    @property
    def question(self) -> OpenQuestion | None:
        return self._open if self._open and not self._open.settled.is_set() else None

    async def next_question(self) -> OpenQuestion:
        while not (question := self.question):
            await self._opened.wait()
        return question

    def deliver(self, responses: Mapping[str, object] | None) -> None:
        """A response to an earlier question settles nothing."""
        if responses and self.question and self.question.id in responses:
            self.question.settle(responses[self.question.id])
