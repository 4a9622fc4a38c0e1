"""ATIF v1.8, Harbor's trajectory format: a step for each message, which holds its calls and their results."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ossbridge import events
from ossbridge.events import Record, RoundUsage, ToolCall, ToolFinished
from ossbridge.store.exports.facts import compaction_note, first_model, timestamp, total
from ossbridge.store.exports.redaction import Redactor
from ossbridge.store.journal import conversation
from ossbridge.store.sessions import Session
from ossbridge.version import __version__


@dataclass
class _Step:
    record: Record
    source: Literal["system", "user", "agent"]
    message: str = ""
    reasoning: str = ""
    model: str | None = None
    calls: dict[str, ToolCall] = field(default_factory=dict)
    results: list[ToolFinished] = field(default_factory=list)
    usage: list[RoundUsage] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)


def atif(session: Session, records: Sequence[Record], redact: Redactor) -> dict[str, Any]:
    builder = _Builder()
    for record in records:
        builder.add(record)
    builder.settle_usage()
    kept = {record.seq for record in conversation(records)}
    for step in builder.steps:
        if step.record.seq not in kept and not isinstance(step.record.event, events.Rewound):
            step.extra["rewound"] = True
    totals = {f"total_{name}": value for name, value in _metrics(total(r.event for r in records)).items()}
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": session.id,
        "agent": {"name": "ossbridge", "version": __version__, "model_name": redact(first_model(records))},
        "steps": [_render(number, step, redact) for number, step in enumerate(builder.steps, 1)],
        "final_metrics": totals | {"total_steps": len(builder.steps)},
        "extra": {"cwd": redact(str(session.cwd))},
    }


class _Builder:
    def __init__(self) -> None:
        self.steps: list[_Step] = []
        self._who = events.AgentChosen("", "")
        self._callers: dict[str, _Step] = {}
        self._usage: list[RoundUsage] = []
        """A round is counted before its reply is logged, so its usage waits for the step."""
        self._tasks: dict[int, int] = {}

    def add(self, record: Record) -> None:
        match event := record.event:
            case events.TaskStarted():
                options = {name: value for name, value in asdict(event).items() if value and name != "prompt"}
                self.steps.append(_Step(record, "user", event.prompt, extra=options))
                self._tasks[record.seq] = len(self.steps)
            case events.AgentChosen():
                self.settle_usage()
                self._who = event
            case RoundUsage():
                self._usage.append(event)
                if not event.turns:
                    self.settle_usage()
            case events.Reply():
                step = self._agent_step(record, event.text, event.reasoning)
                if event.call:
                    self._call(step, event.call)
            case events.ToolStarted(call=call) if call.id not in self._callers and not _is_check(call):
                step = self.steps[-1]
                self._call(step if step.source == "agent" and not self._usage else self._agent_step(record), call)
            case ToolFinished() if event.call_id in self._callers:
                self._callers.pop(event.call_id).results.append(event)
            case events.Notice():
                self.steps[-1].extra.setdefault("notices", []).append(event.text)
            case events.Steer():
                self._system_step(record, event.text)
            case events.Checked(result=result):
                message = f"The check {'passed' if result.passed else 'failed'}."
                self._system_step(record, message, check=asdict(result) | {"baseline": event.baseline})
            case events.Compacted():
                how = {"type": "compaction", "boundary": "replace"} if event.summary else {"type": "pruning"}
                sizes = {"tokens_before": event.tokens_before, "tokens_after": event.tokens_after}
                self._system_step(record, event.summary or compaction_note(event), context_management=how, **sizes)
            case events.Rewound():
                self._system_step(record, "The conversation was rewound.", rewound_to=self._tasks.get(event.task))
            case events.Undone():
                undone = {"step_id": self._tasks.get(event.task), "paths": event.paths}
                self._system_step(record, "A task's changes to files were undone.", undone=undone)
            case events.TaskEnded(receipt=receipt):
                self.settle_usage()
                self._system_step(record, f"The task ended: {receipt.status}.", receipt=receipt.to_dict())

    def settle_usage(self) -> None:
        """Usage that no reply followed, such as a summary's, goes to the latest step of the agent."""
        if step := next((step for step in reversed(self.steps) if step.source == "agent"), None):
            step.usage += self._usage
            self._usage = []

    def _agent_step(self, record: Record, text: str = "", reasoning: str = "") -> _Step:
        step = _Step(record, "agent", text, reasoning, self._who.model, extra={"agent": self._who.agent})
        step.usage, self._usage = self._usage, []
        self.steps.append(step)
        return step

    def _system_step(self, record: Record, message: str, **extra: Any) -> None:
        self.steps.append(_Step(record, "system", message, extra=extra))

    def _call(self, step: _Step, call: ToolCall) -> None:
        step.calls[call.id] = call
        self._callers[call.id] = step


def _is_check(call: ToolCall) -> bool:
    """Whether this is the harness's own call, which must not read as the model's. Its `Checked` has the result."""
    return call.name == "check" and call.id.startswith("check")


def _render(number: int, step: _Step, redact: Redactor) -> dict[str, Any]:
    calls = [
        {"tool_call_id": call.id, "function_name": redact(call.name), "arguments": redact.within(call.arguments)}
        for call in step.calls.values()
    ]
    results = [
        {"source_call_id": result.call_id, "content": redact(result.output), "extra": {"ok": result.ok}}
        for result in step.results
    ]
    optional = {
        "model_name": step.model and redact(step.model),
        "reasoning_content": redact(step.reasoning),
        "tool_calls": calls,
        "observation": results and {"results": results},
        "metrics": step.usage and _metrics(total(step.usage)),
        "extra": redact.within(step.extra),
    }
    return {
        "step_id": number,
        "timestamp": timestamp(step.record.time, "milliseconds"),
        "source": step.source,
        "message": redact(step.message),
        **{name: value for name, value in optional.items() if value},
    }


def _metrics(usage: RoundUsage) -> dict[str, float]:
    cost = {} if usage.cost_usd is None else {"cost_usd": usage.cost_usd}
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "cached_tokens": usage.cached_tokens,
        **cost,
    }
