"""One model on the server, and what has been learned of how it wants to be asked."""

import math
import re
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from ossbridge.errors import MalformedReply, ServerError
from ossbridge.events import Notice
from ossbridge.model.control import escape
from ossbridge.model.discovery import Card, Kind, wire_for
from ossbridge.model.failures import TOOL_FLAGS, RequestRefused, Unreachable
from ossbridge.model.generation import Generation, LostCall
from ossbridge.model.messages import Draft, Request, Sink
from ossbridge.model.retry import retrying
from ossbridge.model.throttle import Throttle
from ossbridge.model.wires import WIRES
from ossbridge.settings import Effort, Settings, WireName

if TYPE_CHECKING:
    from ossbridge.model.connection import Connection

ACCESS_REFUSED = (401, 402, 403, 407)
UNNAMED_FIELD = re.compile(
    r"(?:unknown|unrecognized|unsupported|unexpected|extra|additional) (?:request )?(?:field|param|arg|propert|input)",
    re.IGNORECASE,
)
ONLY_IF_NAMED = {"max_tokens", "max_completion_tokens", "free_turns"}
"""These change the request for servers that ask for it, and would break it for others."""
LOSSES = {
    "The effort cannot be set": ({"reasoning_effort", "chat_template_kwargs"}, {"think"}),
    "The model's reasoning cannot be sent back": ({"reasoning", "reasoning_content"}, {"reasoning_items"}),
}
"""What is lost when all the fields of one set are refused."""
LOST_CALLS = 3
"""If a session loses so many calls before any has come through, the server is at fault and not the model."""
TOKENIZE_FIELD: dict[Kind, str] = {"vllm": "prompt", "sglang": "prompt", "llama-server": "content"}
TOKENIZE_SECONDS = 10
NO_SUCH_ROUTE = (401, 403, 404, 405, 501)
"""A proxy may pass on only what is under /v1."""


class Model:
    """Tasks share it, and with it a window that one of them has learned."""

    def __init__(self, connection: "Connection", card: Card, settings: Settings) -> None:
        self.id = card.id
        self.url = connection.url
        self.is_gpt_oss = card.gpt_oss
        self.takes_only_schemas = card.kind in ("ollama", "lm-studio") and not card.gpt_oss
        self.usual_effort: Effort = settings.effort or ("medium" if card.gpt_oss else "off")
        """What a task gets when it names none."""
        self.window = card.window
        self.wire = wire_for(card, settings)
        self._connection = connection
        self._card = card
        self._settings = settings
        self._wires = {name: WIRES[name](card) for name in (self.wire, "chat")}
        self._refused: dict[WireName, frozenset[str]] = {}
        """For each wire that has worked, what it had to do without."""
        self._throttle = Throttle()
        self._counts_tokens = card.kind in TOKENIZE_FIELD
        self._server_was_down = False
        self._delivers_calls = False
        self._lost_calls: Counter[str] = Counter()

    @property
    def slots(self) -> int | None:
        """How many requests the server has room for at once; None if it batches any number."""
        limit = min(self._card.slots or math.inf, self._throttle.limit)
        return None if limit == math.inf else int(limit)

    def is_still(self, card: Card) -> bool:
        """Whether what we learned holds. A server that was down may have come back with another window."""
        return card == self._card and not self._server_was_down

    def learn_window(self, window: int) -> None:
        """From a refusal, for all later tasks. A window that the server advertises, or that is set, stands."""
        if self._card.window is None:
            self.window = min(window, self.window or window)

    async def count_tokens(self, text: str) -> int | None:
        """None if the server gives no count. That is never an error, since an estimate can stand in."""
        if not self._counts_tokens:
            return None
        body = {"model": self.id, TOKENIZE_FIELD[self._card.kind]: escape(text).encode(errors="replace").decode()}
        try:
            match await self._connection.ask("/tokenize", TOKENIZE_SECONDS, body):
                case {"count": int(count)}:
                    return count
                case {"tokens": list(tokens)}:
                    return len(tokens)
        except ServerError as error:
            if isinstance(error, RequestRefused) and error.status in NO_SUCH_ROUTE:
                self._counts_tokens = False
        return None

    async def complete(self, request: Request, sink: Sink) -> Draft:
        """One generation. Outages are retried here; `ContextOverflow` and `MalformedReply` are the caller's."""
        attempt = partial(self._throttle.run, partial(self._on_a_wire, request, sink))
        try:
            draft = await retrying(attempt, self._settings.retry_seconds, sink)
        except LostCall:
            if self._delivers_calls:
                raise MalformedReply("It dropped a call to a tool that was not declared") from None
            self._lost_calls[request.cache_key] += 1
            if self._lost_calls[request.cache_key] < LOST_CALLS:
                raise
            problem = f"The model server at {self.url} drops the model's tool calls."
            raise ServerError(problem, cure=TOOL_FLAGS) from None
        self._delivers_calls |= bool(draft.calls)
        return draft

    async def _on_a_wire(self, request: Request, sink: Sink) -> Draft:
        wire = self.wire
        try:
            return await self._negotiate(wire, request, sink)
        except Unreachable:
            self._server_was_down = True
            raise
        except RequestRefused as refusal:
            if wire != "harmony" or wire in self._refused or refusal.status == 401:
                raise
        draft = await self._negotiate("chat", request, sink)
        self.wire = "chat"
        text = "The model server refused the harmony wire, so chat is used."
        await sink(Notice(text, "info" if self._settings.wire == "auto" else "warning", "wire"))
        return draft

    async def _negotiate(self, name: WireName, request: Request, sink: Sink) -> Draft:
        """Leave out what a strict server refuses. That is remembered only once it has helped."""
        wire = self._wires[name]
        known = without = self._refused.get(name, frozenset())
        while True:
            generation = Generation(self._connection, self._card, request, sink, self._settings.stall_seconds)
            body = wire.body(request, without)
            try:
                draft = await generation.run(wire, body)
                break
            except RequestRefused as refusal:
                named = {field for field, wording in wire.optional.items() if re.search(wording, refusal.said)}
                if not named and UNNAMED_FIELD.search(refusal.said):
                    named = wire.optional.keys() - ONLY_IF_NAMED
                without |= named
                if refusal.status in ACCESS_REFUSED or wire.body(request, without) == body:
                    raise
        self._refused[name] = without
        for loss, sets in LOSSES.items():
            if any(fields <= without and not fields <= known for fields in sets):
                await sink(Notice(f"{loss}: the model server refuses the fields for it.", kind="fields_refused"))
        return draft
