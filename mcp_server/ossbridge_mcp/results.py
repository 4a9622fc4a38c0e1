"""What a tool returns. Clients show their model either the text or the structure, so each holds all the facts."""

import json
from collections.abc import Sequence
from typing import Any

from mcp_types import CallToolResult, TextContent

from ossbridge import Catalog, Receipt, Session
from ossbridge.text import scrub


def result(facts: dict[str, Any], text: str = "", *, is_error: bool = False) -> CallToolResult:
    text = text or json.dumps(facts, ensure_ascii=False)
    return CallToolResult(content=[TextContent(text=scrub(text))], structured_content=scrub(facts), is_error=is_error)


def of_receipt(receipt: Receipt, *, acted_on: bool = False) -> CallToolResult:
    """The receipt of an undo or an apply has the status of the task that was `acted_on`, and not its own."""
    return result(receipt.to_dict(), receipt.to_text(), is_error=receipt.status == "failed" and not acted_on)


def of_error(error: Exception) -> CallToolResult:
    """Codex drops `isError`, so the structure says it too."""
    return result({"status": "failed", "error": str(error)}, str(error), is_error=True)


def of_sessions(sessions: Sequence[Session]) -> CallToolResult:
    listed = [
        {"session_id": one.id, "status": one.status, "cwd": str(one.cwd), "title": one.title}
        | ({"undone": True} if one.undone else {})
        for one in sessions
    ]
    return result({"sessions": listed})


def of_catalog(catalog: Catalog) -> CallToolResult:
    facts = {
        "server": catalog.server and {"url": catalog.server.url, "kind": catalog.server.kind},
        "models": [
            _filled({"id": m.id, "agent": m.agent, "context_window": m.context_window, "default": m.default})
            for m in catalog.models
        ],
        "error": catalog.error or None,
    }
    return result(_filled(facts))


def _filled(facts: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in facts.items() if value is not None}
