"""rlog/1, the OpenAgents log: one short line for each step, lossy on purpose."""

import json
import re
from collections.abc import Iterator, Sequence

from ossbridge import events
from ossbridge.events import Record, ToolCall
from ossbridge.store.exports.facts import compaction_note, first_model, timestamp, total
from ossbridge.store.exports.redaction import Redactor
from ossbridge.store.sessions import Session
from ossbridge.text import one_line
from ossbridge.version import __version__

NO_COMMIT = "0" * 7
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_FIELD = re.compile(r"\b(id|step|ts|tid|span|latency_ms|attempt|level|sig|model|cost_usd|tokens_\w+)=")
"""A reader takes these keys for fields wherever they stand in a line."""


def rlog(session: Session, records: Sequence[Record], redact: Redactor, commit: str) -> str:
    used = total(record.event for record in records)
    header = {
        "format": "rlog/1",
        "id": _scalar(session.id),
        "repo_sha": _scalar(commit[:40] or NO_COMMIT),
        "model": _scalar(redact(first_model(records))),
        "cwd": _scalar(redact(str(session.cwd))),
        "agent": "ossbridge",
        "version": __version__,
        "tokens_total_in": used.input_tokens,
        "tokens_total_out": used.output_tokens,
        "tokens_cached": used.cached_tokens,
    }
    lines = ["---", *(f"{key}: {value}" for key, value in header.items()), "---", ""]
    lines.append(f"@start id={session.id[:8]} ts={timestamp(records[0].time)}")
    writer = _Writer(redact)
    lines += (line.rstrip() for record in records for line in writer.lines(record))
    cost = "" if used.cost_usd is None else f" cost_usd={used.cost_usd:.4f}"
    lines.append(f"@end tokens_in={used.input_tokens} tokens_out={used.output_tokens}{cost}")
    return "\n".join(lines) + "\n"


class _Writer:
    def __init__(self, redact: Redactor) -> None:
        self._redact = redact
        self._tasks: dict[int, int] = {}
        self._calls: dict[str, str] = {}

    def lines(self, record: Record) -> Iterator[str]:
        text = self._text
        match event := record.event:
            case events.TaskStarted():
                self._tasks[record.seq] = len(self._tasks) + 1
                yield f"u: {text(event.prompt)}"
                yield f"m: {event.mode}"
            case events.AgentChosen():
                yield f"@init model={self._word(event.model)} agent={self._word(event.agent)}"
            case events.Reply():
                if event.reasoning.strip():
                    yield f"th: {text(event.reasoning, 150)}"
                if event.text.strip():
                    yield f"a: {text(event.text)}"
            case events.ToolStarted(call=call):
                # Other agents' ids can end alike, so the id is the call's place in the log.
                self._calls[call.id] = f"{record.seq:08x}"
                yield f"t!:{self._word(call.name)} id={self._calls[call.id]} {self._arguments(call)}→ [running]"
            case events.ToolFinished() if event.call_id in self._calls:
                verdict = "ok" if event.ok else "error"
                yield f"o: id={self._calls[event.call_id]} → [{verdict}] {text(event.output, 100)}"
            case events.Steer():
                yield f"# steer: {text(event.text)}"
            case events.Notice():
                yield f"# {event.level}: {text(event.text)}"
            case events.Checked(result=result):
                verdict = f"{'passed' if result.passed else 'failed'}{' before any work' if event.baseline else ''}"
                yield f"# check: {verdict} (exit {result.exit_code}): {text(result.command, 100)}"
            case events.Compacted():
                yield f"# context: {compaction_note(event)}"
            case events.Rewound():
                yield f"# rewound: to before task {self._tasks.get(event.task)}"
            case events.Undone():
                yield f"# undone: task {self._tasks.get(event.task)}: {text(', '.join(event.paths))}"
            case events.TaskEnded(receipt=receipt):
                if receipt.changes:
                    yield f"# changed: {text(', '.join(change.path for change in receipt.changes))}"
                yield f"# status: {receipt.status} {text(receipt.error)}"

    def _text(self, text: str, limit: int = 200) -> str:
        """The first line, with nothing left in it that a reader would take for a line, a result or a field."""
        first, *rest = self._redact(text).strip()[: limit * 2].splitlines() or [""]
        line = _FIELD.sub(r"\1 =", _CONTROL.sub(" ", first).replace("→", "->"))
        return f"{line[: limit - 3]}..." if rest or len(line) > limit else line

    def _word(self, text: str) -> str:
        return re.sub(r"[^\w./:@\[\]-]", "_", self._redact(text))[:100] or "unknown"

    def _arguments(self, call: ToolCall) -> str:
        shown = []
        for name, value in list(call.arguments.items())[:3]:
            clean = self._redact.within(value)
            words = " ".join(map(str, clean)) if isinstance(clean, list) else str(clean)
            key = _FIELD.sub(r"\1_=", f"{self._word(name)}=")
            shown.append(f"{key}{json.dumps(self._text(one_line(words, 200), 50), ensure_ascii=False)} ")
        return "".join(shown)


def _scalar(text: str) -> str:
    """For the YAML header: quoted unless it is plainly a string. JSON's quoting is YAML's too."""
    plain = re.fullmatch(r"[\w/][\w./-]*", text) and not re.fullmatch(r"[\d._e-]+|0b[01]+|true|false|null", text)
    return text if plain else _CONTROL.sub(lambda m: f"\\u{ord(m[0]):04x}", json.dumps(text, ensure_ascii=False))
