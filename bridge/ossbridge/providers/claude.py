"""Keeps Claude Code's own settings from widening a mode, and tells one task's cost from its session's."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

INSTRUCTIONS = "If the project's folder has a CLAUDE.md or an AGENTS.md, read it first and follow it."


def session_meta(budget: float | None) -> dict[str, Any]:
    options = {
        # A workspace's settings can name programs, which it would run unasked. CLAUDE.md goes with them.
        "settingSources": ["user"],
        "strictMcpConfig": True,
        # An `ask` rule beats every `allow` rule of the user's, so each call comes to our gate. A hook could answer it.
        "settings": {
            "permissions": {"ask": ["*"]},
            "disableAllHooks": True,
            "sandbox": {"autoAllowBashIfSandboxed": False},
        },
        # The others change its mode, leave the workspace, or go on working after the task has ended.
        "tools": ["Read", "Glob", "Grep", "Edit", "Write", "NotebookEdit", "Bash", "WebFetch", "WebSearch"],
        "promptSuggestions": False,
        **({} if budget is None else {"maxBudgetUsd": budget}),
    }
    return {"claudeCode": {"options": options}, "systemPrompt": {"append": INSTRUCTIONS}}


def resumed_cost(env: Mapping[str, str], native_id: str) -> float:
    """It counts on from what it saved at its last orderly exit, which need not be what it last told us."""
    folder = Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"))
    cost = 0.0
    for transcript in folder.glob(f"projects/*/{native_id}.jsonl"):
        with transcript.open("rb") as lines:
            for line in lines:
                if line.startswith(b'{"type":"cost-state"'):
                    with suppress(ValueError, KeyError):
                        cost = float(json.loads(line)["totalCostUSD"])
    return cost
