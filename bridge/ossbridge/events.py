"""The one union of events that feeds every front end, the store and the exports.

A session is its list of stored events; an event's position in that list is its `seq`. Stored events are a file
format: a field may be added with a default, but never renamed or removed.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeVar

from ossbridge.findings import CheckReport
from ossbridge.receipt import Change, CheckResult, MadeCommit, Receipt, Status
from ossbridge.settings import Apply, Effort, Mode, Way
from ossbridge.warning import UNKNOWN_KIND, kind_of

ToolKind = Literal["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "other"]


@dataclass(frozen=True)
class ToolCall:
    """A repaired call: its clean name in the model's vocabulary, and arguments that are a JSON object."""

    id: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Location:
    path: str
    """Absolute."""
    line: int | None = None


@dataclass(frozen=True)
class FileDiff:
    """A file's text before and after an edit; None where it does not exist.

    A host is shown whole texts. Of a long file, the log keeps only the lines around each change.
    """

    path: str
    """Absolute."""
    old: str | None
    new: str | None


@dataclass(frozen=True)
class TaskStarted:
    """A prompt, with its options. The session's nth one begins its task number n."""

    prompt: str
    agent: str
    mode: Mode
    model: str | None = None
    effort: Effort | None = None
    check: str | None = None
    question: bool = False
    allowed_paths: tuple[str, ...] = ()
    schema: Mapping[str, Any] | None = None
    apply: Apply = "direct"
    files: str = ""
    """The text of the files that the caller named."""
    regression_check: str | None = None
    covers: tuple[str, ...] = ()
    destination: str = ""
    """The option that says where the work lands, such as `branch`. Empty for the user's folder."""
    target: str = ""
    """The value of the option that `destination` names."""
    commit: str = ""
    """The commit whose files the task starts from, if it does not start from the user's."""

    @property
    def message(self) -> str:
        """What the agent reads. The files come first, since many prompts may share them, and so the server's cache."""
        return f"{self.files}\n\n{self.prompt}" if self.files else self.prompt


@dataclass(frozen=True)
class Surveyed:
    """The project's tests and files, for the system prompt. A session has one, so that its prompt stays the same."""

    text: str


@dataclass(frozen=True)
class CodeShown:
    """The code that the task is most likely about. The local model gets it just before the prompt."""

    text: str
    afresh_from: int | None = None
    """The `seq` at which a failed rewrite began. The conversation goes on without it."""


@dataclass(frozen=True)
class AgentChosen:
    """Who works from here on. A second one in a task is an escalation."""

    agent: str
    model: str


@dataclass(frozen=True)
class AgentSession:
    """Another agent's own id for this conversation. `session_id` is ours, so that a fork can tell it is one."""

    agent: str
    native_id: str
    session_id: str


@dataclass(frozen=True)
class Steer:
    """A message from the harness to the model: a nudge, a failed check, a handoff, news of an undo."""

    text: str
    terms: bool = False
    """It says what the task is held to. The local model gets it as part of the prompt, which compaction keeps."""


@dataclass(frozen=True)
class Reply:
    """One whole message of the model. Its text and reasoning have already been streamed as deltas."""

    text: str = ""
    reasoning: str = ""
    call: ToolCall | None = None
    """Set by the local loop only. Other agents' calls appear as `ToolStarted` alone."""
    raw: str = ""
    """The Harmony text as generated, when it was clean: sending it back keeps the server's cache whole."""
    slips: tuple[str, ...] = ()
    """The kinds of slip that repair mended in it."""


@dataclass(frozen=True)
class ToolStarted:
    """A call is about to be allowed, denied or run. A `ToolFinished` always follows."""

    call: ToolCall
    kind: ToolKind
    title: str
    locations: tuple[Location, ...] = ()
    diffs: tuple[FileDiff, ...] = ()


@dataclass(frozen=True)
class ToolFinished:
    call_id: str
    output: str
    """What the model reads."""
    ok: bool = True
    exit_code: int | None = None
    uneventful: bool = False
    """It found or did nothing, so compaction may drop it first."""
    changed: bool = False
    """It changed files. Known only of the local agent's calls."""


@dataclass(frozen=True)
class RoundUsage:
    """What one request to the model used. `input_tokens` includes `cached_tokens`."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    context_used: int | None = None
    context_window: int | None = None
    turns: int = 1
    strategy: Way | None = None
    """How the local model was asked."""


@dataclass(frozen=True)
class Notice:
    """Something a person should know. Warnings go into the receipt."""

    text: str
    level: Literal["info", "warning"] = "warning"
    kind: str = UNKNOWN_KIND

    @classmethod
    def of(cls, warning: str) -> Self:
        return cls(str(warning), kind=kind_of(warning))

    @property
    def slip(self) -> str | None:
        """The kind of fault, if this records a discarded reply. Such a notice is there to be counted, not shown."""
        return self.kind.removeprefix("slip:") if self.kind.startswith("slip:") else None


@dataclass(frozen=True)
class Checked:
    result: CheckResult
    baseline: bool = False
    """This run came before any work."""
    regression: bool = False
    """It is a run of `regression_check`."""
    report: CheckReport | None = None
    """The findings of a baseline, with which a follow-up compares its own."""


@dataclass(frozen=True)
class Compacted:
    """The model's view shrank. The log keeps everything."""

    tokens_before: int
    tokens_after: int
    summary: str = ""
    """Stands in for every message before `kept_from`. Empty when results were only pruned."""
    kept_from: int = 0
    pruned: Mapping[str, str] = field(default_factory=dict)
    """Call id to the text that replaces its result."""


@dataclass(frozen=True)
class Rewound:
    """The conversation goes on as if nothing had happened from the task `task` on. Files are not touched."""

    task: int


@dataclass(frozen=True)
class Undone:
    task: int
    paths: tuple[str, ...]
    partial: bool = False
    """The rest of the task still stands."""
    discarded: bool = False
    """It was unapplied work, so the user's files were not touched."""


@dataclass(frozen=True)
class Applied:
    """Work from a private copy was merged into the user's files. From here on it can be undone as that of `task`."""

    task: int
    changes: tuple[Change, ...]
    partial: bool = False
    """The rest is still unapplied."""
    commits: tuple[MadeCommit, ...] = ()
    """For a task with a `branch`, where the work went instead."""
    is_new_branch: bool = False


@dataclass(frozen=True)
class Planned:
    """This task is a group with these items. A follow-up is laid over `prompt` and `options`."""

    items: tuple[str, ...]
    prompt: str
    options: Mapping[str, Any]
    kept: tuple[str, ...] = ()
    """The items that go on from where the plan before left them. The others begin afresh."""


@dataclass(frozen=True)
class Delegated:
    """A group's item, or one of a task's tries, runs in a session of its own."""

    session_id: str
    item: str | None = None
    refusal: str = ""
    """Why its task could not be started, in a log of format 2."""
    earlier: bool = False
    """An earlier task of the group had done it, in a log of format 2."""


@dataclass(frozen=True)
class ItemEnded:
    """A group's own verdict on an item. With `completed`, the item's work is the group's from here on."""

    item: str
    status: Status
    error: str = ""
    task_number: int = 0
    """The number of the item's task that the verdict is about."""
    paths: tuple[str, ...] = ()
    """The files of the work that was taken over."""


@dataclass(frozen=True)
class TaskEnded:
    receipt: Receipt
    """The whole receipt, before it is fitted to a caller."""
    refused: bool = False
    """The request itself turned out to be wrong, so no later task takes over its options."""


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class ThoughtDelta:
    text: str


@dataclass(frozen=True)
class OutputDelta:
    """More output of a running command."""

    call_id: str
    text: str


@dataclass(frozen=True)
class Activity:
    """What the task is doing or waiting for, in a few words."""

    text: str
    held_up: bool = False
    """It cannot go on for now, for a reason outside it: a queue, a download, an outage."""
    done: int = 0
    total: int = 0
    """With `done`, this counts a group's items."""


@dataclass(frozen=True)
class CompactionStarted:
    """Followed by `Compacted` or `CompactionFailed`, unless the task is stopped first."""


@dataclass(frozen=True)
class CompactionFailed:
    reason: str


StoredEvent = (
    TaskStarted
    | Surveyed
    | CodeShown
    | AgentChosen
    | AgentSession
    | Steer
    | Reply
    | ToolStarted
    | ToolFinished
    | RoundUsage
    | Notice
    | Checked
    | Compacted
    | Rewound
    | Undone
    | Applied
    | Planned
    | Delegated
    | ItemEnded
    | TaskEnded
)
LiveEvent = TextDelta | ThoughtDelta | OutputDelta | Activity | CompactionStarted | CompactionFailed
Event = StoredEvent | LiveEvent


@dataclass(frozen=True)
class Record:
    """A stored event, with its position in the session and its Unix time."""

    seq: int
    time: float
    event: StoredEvent


E = TypeVar("E", bound=StoredEvent)


def events_in(records: Iterable[Record], kind: type[E]) -> list[E]:
    """Return the events of one kind, in the order of `records`."""
    return [record.event for record in records if isinstance(record.event, kind)]
