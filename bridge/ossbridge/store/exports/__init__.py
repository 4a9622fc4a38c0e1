"""A session's log in formats that other programs read."""

import json
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from ossbridge.errors import BadInput
from ossbridge.events import Record
from ossbridge.settings import Settings
from ossbridge.store import codec
from ossbridge.store.exports.atif import atif
from ossbridge.store.exports.redaction import Redactor
from ossbridge.store.exports.rlog import rlog
from ossbridge.store.sessions import Session
from ossbridge.text import scrub
from ossbridge.version import __version__

ExportFormat = Literal["rlog", "atif", "jsonl"]


def export(session: Session, records: Sequence[Record], format: ExportFormat, settings: Settings, commit: str) -> str:
    """Write the whole log, with what was compacted, rewound or undone. Only `jsonl` keeps secrets."""
    if format not in get_args(ExportFormat):
        raise BadInput(f"There is no format {format!r}. The formats are: {', '.join(get_args(ExportFormat))}.")
    if not records:
        raise BadInput(f"Session {session.id} has had no task yet, so there is nothing to export.")
    if format == "jsonl":
        return "".join(json.dumps(line) + "\n" for line in _lossless(session, records))
    redact = Redactor(settings)
    if format == "rlog":
        return scrub(rlog(session, records, redact, commit))
    return scrub(json.dumps(atif(session, records, redact), ensure_ascii=False, indent=2)) + "\n"


def _lossless(session: Session, records: Sequence[Record]) -> Iterator[dict[str, object]]:
    yield {
        "type": "session",
        "format": "ossbridge/1",
        "version": __version__,
        "id": session.id,
        "cwd": str(session.cwd),
        "title": session.title,
        "created": session.created,
    }
    for record in records:
        name, body = codec.encode(record.event)
        yield {"type": name, "seq": record.seq, "time": record.time, "event": json.loads(body)}
