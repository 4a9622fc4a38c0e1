"""Keeps Codex's own configuration from widening a mode. Its adapter trusts every workspace."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from ossbridge.errors import AgentError
from ossbridge.workspace.git import top_of


def restrain(env: Mapping[str, str]) -> dict[str, str]:
    """Switch off what Codex would use without asking: MCP servers, hooks, apps, plugins and web search."""
    path = _home(env) / "config.toml"
    try:
        servers = tomllib.loads(path.read_text("utf-8-sig")).get("mcp_servers", {}) if path.exists() else {}
        config = dict(json.loads(env.get("CODEX_CONFIG", "{}")))
    except (ValueError, TypeError) as error:
        raise AgentError(f"Codex's settings ({path} or CODEX_CONFIG) cannot be read: {error}. Correct them.") from None
    config |= {f"mcp_servers.{name}.enabled": False for name in servers}
    config |= {f"features.{name}": False for name in ("hooks", "apps", "plugins", "multi_agent", "goals")}
    config |= {"web_search": "disabled", "shell_environment_policy.set.OSSBRIDGE_NESTED": "1"}
    return {"CODEX_CONFIG": json.dumps(config)}


def loophole(env: Mapping[str, str], root: Path) -> str:
    home = _home(env)
    for path in sorted(home.glob("rules/*.rules")):
        # A rule that names no decision allows.
        text = re.sub(r"(?m)^\s*#.*", "", path.read_text("utf-8", "replace"))
        if text.count("prefix_rule") > len(re.findall(r"""decision\s*=\s*["'](?:prompt|forbidden)""", text)):
            return (
                f"{path} lets commands leave its sandbox unasked. Remove those rules, "
                "or set CODEX_HOME in the agent's `env` to a folder without them"
            )
    repository = top_of(root)
    for folder in (root, *root.parents):
        if folder.is_relative_to(repository) and folder / ".codex" not in (home, Path(env.get("HOME", ""), ".codex")):
            for path in (folder / ".codex/config.toml", folder / ".codex/rules"):
                if path.exists():
                    return f"it would obey {path}, which can start programs outside its sandbox. Move that away"
    return ""


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home(), ".codex"))
