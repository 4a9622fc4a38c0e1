"""What a caller gets back. All of it but `answer` is the harness's own observation."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any, Literal

from ossbridge.errors import LimitName

Status = Literal["running", "completed", "check_failed", "limit", "cancelled", "interrupted", "failed"]


@dataclass(frozen=True)
class Change:
    """One changed file. The counts are lines, and zero for a binary file."""

    path: str
    kind: Literal["added", "modified", "deleted"]
    added: int = 0
    removed: int = 0


@dataclass(frozen=True)
class CheckResult:
    command: str
    passed: bool
    exit_code: int
    output: str = ""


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
    """Sentences. `kind_of` gives the kind of each."""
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

    def to_dict(self) -> dict[str, Any]:
        """JSON values, with empty fields left out."""
        plain = dataclasses.replace(self, warnings=tuple(map(str, self.warnings)))
        return dataclasses.asdict(plain, dict_factory=_without_empty)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False)

    def to_text(self) -> str:
        """The same facts as `to_dict`, for a reader. The evidence comes before the model's own words."""
        who = " ".join(filter(None, (self.agent, self.model and f"({self.model})")))
        facts: dict[str, str | list[str]] = {
            "status": f"{self.status} ({self.limit})" if self.limit else self.status,
            "session_id": self.session_id,
            "task": str(self.task or ""),
            "cwd": self.cwd,
            "agent": who,
            "activity": self.activity,
            "error": self.error,
            "changes": _change_lines(self.changes),
            "undone": _change_lines(self.undone),
            "check": _check_lines(self.check) if self.check else "",
            "warnings": [f"- {warning}" for warning in self.warnings],
            "usage": ", ".join(f"{name} {value}" for name, value in self.to_dict().get("usage", {}).items()),
            "next_offset": str(self.next_offset or ""),
        }
        texts = {"answer": self.answer, "diff": self.diff, "transcript": self.transcript}
        return "\n".join(
            [
                *(_field(name, value) for name, value in facts.items() if value),
                *(f"{name}:\n{text}" for name, text in texts.items() if text),
            ]
        )


def _without_empty(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    kept = ((name, value) for name, value in fields if value not in (None, "", ()))
    return {name: list(value) if isinstance(value, tuple) else value for name, value in kept}


def _field(name: str, value: str | list[str]) -> str:
    """Further lines of a value are indented, so that no file name or output can pass for a field."""
    lines = [f"{name}: {value}"] if isinstance(value, str) else [f"{name}:", *value]
    return "\n".join("\n    ".join(line.splitlines()) for line in lines)


def _change_lines(changes: tuple[Change, ...]) -> list[str]:
    return [f"  {change.kind} {change.path} +{change.added} -{change.removed}" for change in changes]


def _check_lines(check: CheckResult) -> str:
    verdict = f"{'passed' if check.passed else 'FAILED'} (exit {check.exit_code}): {check.command}"
    return f"{verdict}\n{check.output}".rstrip()
