"""What a caller gets back. All of it but `answer` is the harness's own observation."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any, Literal

from ossbridge.errors import LimitName
from ossbridge.settings import Way
from ossbridge.warning import kind_of

Status = Literal[
    "running",
    "completed",
    "needs_review",
    "check_failed",
    "limit",
    "cancelled",
    "interrupted",
    "failed",
    "blocked",
    "conflict",
    "partial",
    "skipped",
]


@dataclass(frozen=True)
class Change:
    """One changed file. The counts are lines."""

    path: str
    kind: Literal["added", "modified", "deleted"]
    added: int = 0
    removed: int = 0
    by: Literal["check"] | None = None
    """Set if only the check wrote it, and not the agent."""
    counted: bool = dataclasses.field(default=True, compare=False)
    """False for a binary file or a very large one. Its counts are then zero, and are not shown."""


@dataclass(frozen=True)
class CheckResult:
    command: str
    passed: bool
    exit_code: int
    output: str = ""
    summary: str = ""
    """The line that sums up the run, such as "41 passed"."""
    before: str = ""
    """The `summary` of the run before the work."""
    fixed: int | None = None
    new: int | None = None
    """With `fixed`: counts of findings against the run before the work."""
    remaining: int | None = None
    """All the findings of this run."""
    format: Literal["unknown"] | None = None
    """Set if it failed and its output could not be read, so that only its exit code counts."""
    reproduced: bool | None = None
    """For work that changes code and adds tests: whether a new test fails on the old code."""


@dataclass(frozen=True)
class Mutants:
    """With `covers`: how many small faults were planted, and how many of them the tests catch, now and before."""

    planted: int
    caught: int
    caught_before: int


@dataclass(frozen=True)
class Citation:
    """A place that an answer cites, with what really stands there."""

    path: str
    line: int
    text: str = ""


@dataclass(frozen=True)
class LastTest:
    """The model's own last test command, in a task without a check."""

    command: str
    exit_code: int
    files_changed_after: bool


@dataclass(frozen=True)
class PreviewLink:
    """A dev server that still ran when the task ended."""

    name: str
    url: str


@dataclass(frozen=True)
class MadeCommit:
    id: str
    subject: str


@dataclass(frozen=True)
class Item:
    """One task of a group. One that has not begun has no session. It is `running`, or at the end `skipped`."""

    item: str
    session_id: str
    status: Status
    applied: bool | None = None
    answer: str = ""
    data: Any = None
    warnings: tuple[str, ...] = ()
    error: str = ""


@dataclass(frozen=True)
class Usage:
    turns: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    context_used: int | None = None
    context_window: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True)
class Receipt:
    """The state of one task."""

    status: Status
    session_id: str
    cwd: str
    agent: str = ""
    model: str = ""
    activity: str = ""
    answer: str = ""
    """The model's last message: a claim, not evidence."""
    changes: tuple[Change, ...] = ()
    diff: str = ""
    check: CheckResult | None = None
    warnings: tuple[str, ...] = ()
    """Each is a sentence, and `kind_of` gives its kind."""
    usage: Usage | None = None
    error: str = ""
    limit: LimitName | None = None
    """Which limit ended the task."""
    undone: tuple[Change, ...] = ()
    """What an undo did to the files."""
    transcript: str = ""
    next_offset: int | None = None
    """Where the next page of `diff` or `transcript` begins."""
    task: int | None = None
    """Its number in the session, from 1."""
    applied: bool | None = None
    """For a private copy: whether its changes have arrived, in `cwd` or on `branch`."""
    conflicts: tuple[str, ...] = ()
    attempts: int | None = None
    """With `best_of`: how many tries were started."""
    items: tuple[Item, ...] = ()
    data: Any = None
    """The answer's value, with `schema`."""
    earlier_changes: tuple[str, ...] = ()
    """The paths that the unfinished tasks before this one changed."""
    steps: tuple[str, ...] = ()
    digest: str = ""
    """Stands in for a diff that is too long to show."""
    last_test: LastTest | None = None
    previews: tuple[PreviewLink, ...] = ()
    regression_check: CheckResult | None = None
    """Its `passed` means that nothing new fails."""
    mutants: Mutants | None = None
    citations: tuple[Citation, ...] = ()
    branch: str = ""
    commits: tuple[MadeCommit, ...] = ()
    """The commits that the task has put on `branch`, in order."""
    strategy: Way | None = None
    """The way in which the local model last worked."""

    @property
    def next_step(self) -> str:
        """What a caller can do about work that is not in their files. Empty if there is none."""
        settled = {"undone", "applied_in_part"}.intersection(map(kind_of, self.warnings))
        if self.status == "running" or settled:
            return ""
        if self.commits:
            return "Your files are unchanged. To take the work, merge the branch."
        if self.branch and not self.changes:
            return "Nothing was changed, so no commit was made."
        if self.applied is not False or not self.changes:
            return ""
        return (
            "These changes are held, and are not in your files. Follow up with this session_id to go on from them, "
            "take them as they are with apply_task, or drop them with undo_task (in a shell: ossbridge apply, "
            "ossbridge undo)."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the receipt as JSON values, with empty fields left out."""
        return dict(_plain(self)) | ({"next_step": self.next_step} if self.next_step else {})

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False)

    def to_text(self) -> str:
        """Return the same facts as `to_dict`, for a reader. The evidence comes before the model's own words."""
        who = " ".join(filter(None, (self.agent, self.model and f"({self.model})")))
        facts: dict[str, str | list[str]] = {
            "status": f"{self.status} ({self.limit})" if self.limit else self.status,
            "session_id": self.session_id,
            "task": str(self.task or ""),
            "cwd": self.cwd,
            "agent": who,
            "strategy": self.strategy or "",
            "activity": self.activity,
            "error": self.error,
            "applied": "" if self.applied is None else json.dumps(self.applied),
            "branch": self.branch,
            "commits": [f"  {commit.id[:12]} {commit.subject}" for commit in self.commits],
            "next_step": self.next_step,
            "conflicts": [f"  {path}" for path in self.conflicts],
            "attempts": str(self.attempts or ""),
            "steps": [f"  {step}" for step in self.steps],
            "changes": _change_lines(self.changes),
            "earlier_changes": [f"  {path}" for path in self.earlier_changes],
            "undone": _change_lines(self.undone),
            "check": _check_lines(self.check) if self.check else "",
            "regression_check": _check_lines(self.regression_check) if self.regression_check else "",
            "mutants": ", ".join(f"{name} {value}" for name, value in self.to_dict().get("mutants", {}).items()),
            "last_test": _last_test_line(self.last_test) if self.last_test else "",
            "previews": [f"  {preview.name} {preview.url}" for preview in self.previews],
            "warnings": [f"- {warning}" for warning in self.warnings],
            "usage": ", ".join(f"{name} {value}" for name, value in self.to_dict().get("usage", {}).items()),
            "citations": [f"  {one.path}:{one.line}: {one.text}" for one in self.citations],
            "items": [_item_text(item) for item in self.items],
            "data": "" if self.data is None else json.dumps(self.data, ensure_ascii=False),
            "next_offset": str(self.next_offset or ""),
        }
        texts = {"answer": self.answer, "diff": self.diff, "digest": self.digest, "transcript": self.transcript}
        fields = [_field(name, value) for name, value in facts.items() if value]
        return "\n".join(fields + [f"{name}:\n{text}" for name, text in texts.items() if text])


def _plain(part: Any) -> Any:
    """`data` is the caller's own value, in which an empty string or list means something."""
    if isinstance(part, tuple):
        return [_plain(one) for one in part]
    if not dataclasses.is_dataclass(part):
        return str(part) if isinstance(part, str) else part
    hidden = (("counted",) if part.counted else ("added", "removed")) if isinstance(part, Change) else ()
    values = ((field.name, getattr(part, field.name)) for field in dataclasses.fields(part) if field.name not in hidden)
    return {
        name: value if name == "data" else _plain(value)
        for name, value in values
        if value is not None and (name == "data" or value not in ("", ()))
    }


def _field(name: str, value: str | list[str]) -> str:
    """Further lines of a value are indented, so that no file name or output can pass for a field."""
    lines = [f"{name}: {value}"] if isinstance(value, str) else [f"{name}:", *value]
    return "\n".join("\n    ".join(line.splitlines()) for line in lines)


def _change_lines(changes: tuple[Change, ...]) -> list[str]:
    return [f"  {one.kind} {one.path} {_counts(one)}{' (by the check)' * bool(one.by)}" for one in changes]


def _counts(change: Change) -> str:
    return f"+{change.added} -{change.removed}" if change.counted else "(lines not counted)"


def _check_lines(check: CheckResult) -> str:
    verdict = f"{'passed' if check.passed else 'FAILED'} (exit {check.exit_code}): {check.command}"
    shown = ("summary", "before", "fixed", "new", "remaining", "format", "reproduced")
    facts = (f"{name}: {value}" for name, value in _plain(check).items() if name in shown)
    return "\n".join((verdict, *facts, check.output)).rstrip()


def _last_test_line(test: LastTest) -> str:
    return f"exit {test.exit_code}{', and files changed after it' * test.files_changed_after}: {test.command}"


def _item_text(item: Item) -> str:
    applied = "" if item.applied is None else ", applied" if item.applied else ", not applied"
    data = "" if item.data is None else json.dumps(item.data, ensure_ascii=False)
    said = "\n".join(filter(None, (item.error, *(f"- {warning}" for warning in item.warnings), item.answer, data)))
    return f"  {item.item}: {item.status}{applied} {item.session_id}\n{said}".rstrip()
