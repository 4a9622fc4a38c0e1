"""The model's view of a session, derived from the log."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ossbridge.events import (
    AgentChosen,
    CodeShown,
    Compacted,
    Reply,
    RoundUsage,
    Steer,
    StoredEvent,
    TaskStarted,
    ToolCall,
    ToolFinished,
)
from ossbridge.model.messages import Assistant, Message, ToolResult, ToolSpec, User
from ossbridge.settings import LOCAL_AGENT
from ossbridge.store.journal import USER_ADDS, Journal, conversation

BYTES_PER_TOKEN = 3.6
TOKENS_PER_MESSAGE = 8
MOST_PER_MESSAGE = 24
HEAD_FRAMES = 8
"""A template's own preamble, as so many messages."""
TELLING_TOKENS = 200
"""Less text than this says more about the template round it than about its own density."""
HEAD, SUMMARY = -1, -2
"""In place of a `seq`, for the system prompt with the tools, and for the summary."""
SUMMARY_HEADING = "Summary of the earlier part of this conversation:\n\n"


def estimate(text: str) -> int:
    """Tokens, roughly. `History` corrects this against the server's own counts."""
    return round(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def estimate_tools(tools: Iterable[ToolSpec]) -> int:
    """Templates render a schema as a signature, at about two thirds the size of its JSON."""
    return sum(
        estimate(tool.name + tool.description) + estimate(json.dumps(tool.parameters)) * 2 // 3 for tool in tools
    )


def _text(message: Message) -> str:
    if not isinstance(message, Assistant):
        return message.text
    arguments = json.dumps(message.call.arguments, ensure_ascii=False) if message.call else ""
    return message.text + message.reasoning + arguments


def _believable(scale: float) -> float:
    return min(max(scale, 0.5), 4.0)


@dataclass(frozen=True)
class Entry:
    seq: int
    message: Message
    tokens: int
    uneventful: bool = False

    @classmethod
    def of(cls, seq: int, message: Message, uneventful: bool = False) -> "Entry":
        return cls(seq, message, estimate(_text(message)) + TOKENS_PER_MESSAGE, uneventful)


class History:
    """Follows a journal: each round costs only the records that are new."""

    def __init__(self, journal: Journal, overhead: int) -> None:
        self.overhead = overhead
        """The estimate for the system prompt and tools."""
        self.summary = ""
        self.task_seq = -1
        self._given = ""
        self.scale = 1.0
        """The server's tokens per estimated token."""
        self.counted = 0
        """How much of the size the server has counted. The rest is our estimate."""
        self.counts = 0
        """How often it has counted."""
        self.density = 1.0
        """As `scale`, for the densest text that one round has added. Numbers and hashes reach three and more."""
        self._journal = journal
        self._entries: list[Entry] = []
        self._estimate = 0
        self._correction = 0.0
        self._settled = 0
        self._counted_entries = 0
        self._densities: dict[int, float] = {}
        """The scale of each part that the server has counted, by its `seq`."""
        self._known = 0.0
        """The tokens of those parts."""
        self._open_call: ToolCall | None = None
        self._local = True
        self._read = len(journal.records)
        self._missing_before = journal.records[0].seq if journal.records else 0
        """Counts include messages before this `seq`, which were not loaded, until a summary has replaced them."""
        for record in conversation(journal.records):
            self._apply(record.seq, record.event)

    @property
    def entries(self) -> Sequence[Entry]:
        for record in self._journal.records[self._read :]:
            self._apply(record.seq, record.event)
        self._read = len(self._journal.records)
        return self._entries

    def messages(self) -> list[Message]:
        messages = [entry.message for entry in self.entries]
        return [User(SUMMARY_HEADING + self.summary), *messages] if self.summary else messages

    def size(self) -> int:
        """The tokens of the next request: the server's last count, plus an estimate of what came since."""
        _ = self.entries
        return round((self.overhead + self._estimate) * self.scale + self._correction)

    def size_at(self, density: float) -> int:
        """The size, if what the server has not counted has `density` tokens for each estimated one."""
        return self.size_with(round(sum(self._uncounted().values()) * density))

    def size_with(self, tokens: int) -> int:
        """The size at most, if what `uncounted` gives has so many tokens."""
        entries = self.entries
        head = 0 if HEAD in self._densities else self.overhead * 5 // 4
        # The text is known, or was counted, but not what the template puts round it.
        framed = len(entries) - self._counted_entries + (0 if self.counted else HEAD_FRAMES)
        return round(self._known) + head + tokens + framed * MOST_PER_MESSAGE

    def uncounted(self) -> list[str]:
        """The text of each message that the server has not counted."""
        unknown = self._uncounted()
        texts = [_text(entry.message) for entry in self.entries[self._counted_entries :] if entry.seq in unknown]
        return [SUMMARY_HEADING + self.summary, *texts] if SUMMARY in unknown else texts

    def size_after(self, change: Compacted) -> int:
        """Each part keeps its own density: a table of numbers does not make the prose beside it larger."""
        parts = [(entry.seq, entry.tokens) for entry in self._compacted(self.entries, change)]
        summary = estimate(change.summary or self.summary) * self._densities.get(HEAD, self.scale)
        known = self._densities.get
        return round(summary + sum(tokens * known(seq, self.scale) for seq, tokens in [(HEAD, self.overhead), *parts]))

    def calibrate(self, tokens: int) -> None:
        """The server counted `tokens` for the messages as they stand."""
        new = self._uncounted_as_read() | ({} if HEAD in self._densities else {HEAD: self.overhead})
        if added := sum(new.values()):
            density = _believable((tokens - self._known) / added)
            self._densities |= dict.fromkeys(new, density)
            if self.counted and added >= TELLING_TOKENS:
                self.density = max(self.density, density)
        self._known, self.counted, self._counted_entries = tokens, tokens, len(self._entries)
        self.counts += 1
        self.assume(tokens)

    def assume(self, tokens: int) -> None:
        """Take the size to be `tokens` until the server counts."""
        estimated = self.overhead + self._estimate
        self.scale = _believable(tokens / estimated)
        # A count far below the estimate is not believed: the server may have dropped messages.
        self._correction = max(tokens - estimated * self.scale, 0)

    def _uncounted(self) -> dict[int, int]:
        _ = self.entries
        return self._uncounted_as_read()

    def _uncounted_as_read(self) -> dict[int, int]:
        """The estimate of each message whose density is not known."""
        parts = {entry.seq: entry.tokens for entry in self._entries[self._counted_entries :]}
        parts |= {SUMMARY: estimate(self.summary)} if self.summary and not self.counted else {}
        return {seq: tokens for seq, tokens in parts.items() if seq == SUMMARY or seq not in self._densities}

    def _apply(self, seq: int, event: StoredEvent) -> None:
        match event:
            case TaskStarted():
                self._drop_reasoning()
                self.task_seq = seq
                self._given = event.message.removesuffix(event.prompt)
                self._add(seq, User(event.message))
            case AgentChosen():
                self._drop_reasoning()
                self._local = event.agent == LOCAL_AGENT
            case Compacted() if event.kept_from or event.pruned:
                self.summary = event.summary or self.summary
                if event.kept_from >= self._missing_before:
                    self._missing_before = 0
                self._entries = self._compacted(self._entries, event)
                self._estimate = estimate(self.summary) + sum(entry.tokens for entry in self._entries)
                self._correction = self._settled = self.counted = self._counted_entries = 0
                parts = [(HEAD, self.overhead), *((entry.seq, entry.tokens) for entry in self._entries)]
                self._known = sum(tokens * self._densities.get(seq, 0) for seq, tokens in parts)
                # The counts that set the scale were of messages that the journal may not have loaded.
                self.scale = _believable(event.tokens_after / (self.overhead + self._estimate))
            case _ if not self._local:
                # What another agent did reaches this model as a handoff.
                pass
            case Steer(terms=True):
                self._surround_prompt("", f"\n\n{event.text}")
            case CodeShown():
                self._surround_prompt(event.text and f"{event.text}\n\n", "")
                self._drop_from(event.afresh_from or seq)
            case Steer():
                self._add(seq, User(event.text))
            case Reply():
                self._add(seq, Assistant(event.text, event.reasoning, event.call, event.raw))
                self._open_call = event.call
            case ToolFinished() if self._open_call and self._open_call.id == event.call_id:
                self._add(seq, ToolResult(self._open_call, event.output), event.uneventful)
                self._open_call = None
            case RoundUsage(strategy="rewrite"):
                pass  # That request was not this conversation.
            case RoundUsage() if event.turns and event.input_tokens and not self._missing_before:
                self.calibrate(event.input_tokens)

    def _add(self, seq: int, message: Message, uneventful: bool = False) -> None:
        self._entries.append(Entry.of(seq, message, uneventful))
        self._estimate += self._entries[-1].tokens

    def _surround_prompt(self, before: str, after: str) -> None:
        """Compaction keeps a task's prompt, and so all that is made a part of it.

        The caller's files stay first, since the tasks of a group share them, and so the server's cache.
        """
        index = next(n for n in reversed(range(len(self._entries))) if self._entries[n].seq == self.task_seq)
        prompt = self._entries[index]
        rest = prompt.message.text.removeprefix(self._given)
        given = prompt.message.text.removesuffix(rest)
        self._entries[index] = Entry.of(prompt.seq, User(given + before + rest + after))
        self._estimate += self._entries[index].tokens - prompt.tokens

    def _drop_from(self, seq: int) -> None:
        """What the caller has added stays. The server has counted none of the rest."""
        kept = [one for one in self._entries if one.seq < seq or one.message.text.startswith(USER_ADDS)]
        self._estimate += sum(one.tokens for one in kept) - sum(one.tokens for one in self._entries)
        self._entries = kept

    def _drop_reasoning(self) -> None:
        """Harmony keeps reasoning only within a task, and one model's is of no use to another."""
        for index in range(self._settled, len(self._entries)):
            entry = self._entries[index]
            if isinstance(entry.message, Assistant):
                self._entries[index] = Entry.of(entry.seq, replace(entry.message, reasoning="", raw=""))
                self._estimate += (change := self._entries[index].tokens - entry.tokens)
                self._known += change * self._densities.get(entry.seq, 0)
        self._settled = len(self._entries)

    def _compacted(self, entries: Sequence[Entry], change: Compacted) -> list[Entry]:
        kept = []
        for entry in entries:
            if isinstance(entry.message, ToolResult) and entry.message.call.id in change.pruned:
                entry = Entry.of(entry.seq, replace(entry.message, text=change.pruned[entry.message.call.id]))
            if entry.seq >= change.kept_from or entry.seq == self.task_seq:
                kept.append(entry)
        return kept
