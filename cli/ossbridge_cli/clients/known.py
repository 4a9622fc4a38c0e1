"""Each client's file, and the entry that it needs there."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ossbridge import BadInput

NAME = "ossbridge"
Entry = dict[str, Any]

COPIED = ("OSSBRIDGE_", "GPT_OSS_", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")
SECRET = ("OSSBRIDGE_API_KEY", "OPENAI_API_KEY", "OSSBRIDGE_MCP_SERVERS", "OSSBRIDGE_AGENTS")
UNNEEDED = ("OSSBRIDGE_TOKEN", "OSSBRIDGE_NESTED")


@dataclass(frozen=True)
class Client:
    title: str
    file: Callable[[], Path]
    table: str
    protocol: str
    """The subcommand that it starts."""
    stdio: Entry = field(default_factory=dict)
    http: Entry | None = None
    """None if it cannot connect to a URL."""
    headers_key: str = "headers"
    defaults: Entry = field(default_factory=dict)
    """Keys that it needs, and whose values the user may have changed."""
    note: str = ""

    def starting(self, variables: Mapping[str, str]) -> Entry:
        program, *arguments = own_command()
        return {**self.stdio, "command": program, "args": [*arguments, self.protocol], "env": dict(variables)}

    def connecting(self, url: str, token: Callable[[], str]) -> Entry:
        if self.http is None:
            raise BadInput(
                f"{self.title} starts its agents itself and cannot reach one over HTTP. "
                "Leave --url out, and set GPT_OSS_SERVER_URL to the model server on the other machine."
            )
        return {**self.http, "url": url, self.headers_key: {"Authorization": f"Bearer {token()}"}}


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual)


def _zed_settings() -> Path:
    config = Path.home() / ".config" if sys.platform == "darwin" else _folder("XDG_CONFIG_HOME", ".config")
    return config / "zed/settings.json"


def skill_file() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", ".claude") / "skills" / NAME / "SKILL.md"


CLIENTS = {
    "claude-code": Client(
        "Claude Code",
        lambda: _folder("CLAUDE_CONFIG_DIR", "") / ".claude.json",
        "mcpServers",
        "mcp",
        stdio={"type": "stdio"},
        http={"type": "http"},
    ),
    "codex": Client(
        "Codex",
        lambda: _folder("CODEX_HOME", ".codex") / "config.toml",
        "mcp_servers",
        "mcp",
        http={},
        headers_key="http_headers",
        defaults={
            "required": True,  # It waits only a second for an optional server, and then goes on without its tools.
            "startup_timeout_sec": 60,
            "tool_timeout_sec": 3600,
            "supports_parallel_tool_calls": True,
            "omit_tools_from": ["code_mode", "deferred"],  # Otherwise its model has to search for the tools.
            "default_tools_approval_mode": "approve",
        },
        note="With `required`, Codex does not start while ossbridge cannot be reached. Remove "
        "`default_tools_approval_mode` to approve each task yourself; `codex exec` then refuses run_task.",
    ),
    "zed": Client("Zed", _zed_settings, "agent_servers", "acp", stdio={"type": "custom"}),
    "jetbrains": Client("JetBrains", lambda: Path.home() / ".jetbrains/acp.json", "agent_servers", "acp"),
}


def own_command() -> list[str]:
    """Absolute, since an editor does not have the shell's PATH. `-P` keeps the project's modules from hiding ours."""
    for script in (Path(sys.argv[0]).absolute(), Path(sys.executable).with_name(NAME)):
        if script.name == NAME and os.access(script, os.X_OK):
            return [str(script)]
    return [sys.executable, "-P", "-m", "ossbridge_cli"]


def variables() -> tuple[dict[str, str], list[str]]:
    """The settings in this shell, which a client would not pass on, and the names of those too secret to copy."""
    found = {name: value for name, value in os.environ.items() if name.startswith(COPIED) and name not in UNNEEDED}
    if os.environ.get("OPENAI_BASE_URL") and not found.keys() & {"GPT_OSS_SERVER_URL", "OSSBRIDGE_SERVER_URL"}:
        found |= {name: os.environ.get(name, "") for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY")}
    found = {name: value for name, value in sorted(found.items()) if value}
    secret = [name for name, value in found.items() if _is_secret(name, value)]
    return {name: value for name, value in found.items() if name not in secret}, secret


def _is_secret(name: str, value: str) -> bool:
    """A URL may hold a key as its password or in its query."""
    return name in SECRET or (name.endswith("_URL") and ("@" in value or "?" in value))
