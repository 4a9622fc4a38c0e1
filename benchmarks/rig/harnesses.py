"""How each harness is started. A peer gets no prompts, updates or telemetry, the true window, and its loop guard."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from rig.clients import Acp, Client, CodexAppServer, Mcp, PiRpc
from rig.install import program
from rig.replies import MODEL

WINDOW = 131_072


@dataclass(frozen=True)
class Launch:
    command: list[str]
    variables: Mapping[str, str]
    files: Mapping[str, str] = field(default_factory=dict)
    """Below HOME."""


@dataclass(frozen=True)
class Harness:
    name: str
    client: type[Client]
    launch: Callable[[str], Launch]
    """Takes the model server's URL."""


def ossbridge(*arguments: str, window: int = WINDOW) -> Callable[[str], Launch]:
    """A command that found no sandbox would ask for permission, and be refused."""
    settings = {"OSSBRIDGE_MODE": "auto", "OSSBRIDGE_SANDBOX": "bubblewrap", "OSSBRIDGE_CONTEXT_WINDOW": str(window)}
    return lambda url: Launch([program("ossbridge"), *arguments], settings | {"GPT_OSS_SERVER_URL": url})


def _pi(url: str) -> Launch:
    model = {"id": MODEL, "reasoning": True, "contextWindow": WINDOW}
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "dummy", "models": [model]}
    return Launch(
        [program("pi"), "--mode", "rpc", "--model", f"local/{MODEL}"],
        {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"},
        {".pi/agent/models.json": json.dumps({"providers": {"local": provider}})},
    )


def _codex(url: str) -> Launch:
    config = f"""
        model = "{MODEL}"
        model_provider = "local"
        model_context_window = {WINDOW}
        approval_policy = "never"
        sandbox_mode = "danger-full-access"
        check_for_update_on_startup = false
        web_search = "disabled"
        analytics.enabled = false
        feedback.enabled = false

        [features]
        apps = false
        plugins = false
        remote_plugin = false
        model_catalog_lookup = false
        api_key_model_discovery = false
        daemon_auto_start = false
        daemon_updates = false

        [model_providers.local]
        name = "local"
        base_url = "{url}"
        env_key = "LOCAL_API_KEY"
        wire_api = "responses"
    """
    return Launch([program("codex"), "app-server"], {"LOCAL_API_KEY": "dummy"}, {".codex/config.toml": config})


def _opencode(url: str) -> Launch:
    model = {"reasoning": True, "tool_call": True, "limit": {"context": WINDOW, "output": 32_768}}
    options = {"baseURL": url, "apiKey": "dummy"}
    config = {
        "model": f"local/{MODEL}",
        "autoupdate": False,
        "share": "disabled",
        "permission": {"*": "allow", "doom_loop": "deny"},
        "enabled_providers": ["local"],
        "provider": {"local": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {MODEL: model}}},
    }
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")
    return Launch(
        [program("opencode"), "acp", "--pure"],
        {f"OPENCODE_DISABLE_{feature}": "1" for feature in off},
        {".config/opencode/opencode.json": json.dumps(config)},
    )


def _qwen(url: str, *, loop_guard: bool) -> Launch:
    config = {
        "security": {"auth": {"selectedType": "openai"}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "model": {
            "name": MODEL,
            "skipLoopDetection": not loop_guard,
            "generationConfig": {"contextWindowSize": WINDOW},
        },
    }
    return Launch(
        [program("qwen"), "--acp", "--yolo"],
        {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "dummy", "OPENAI_MODEL": MODEL},
        {".qwen/settings.json": json.dumps(config)},
    )


def _fast_agent(*transport: str) -> Callable[[str], Launch]:
    serve = [program("fast-agent"), "--no-update-check", "serve", "--shell", "--model", f"generic.{MODEL}"]
    variables = {"GENERIC_API_KEY": "dummy", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    return lambda url: Launch([*serve, "--transport", *transport], variables | {"GENERIC_BASE_URL": url})


OURS_MCP = Harness("ossbridge MCP", Mcp, ossbridge("mcp"))
OURS_ACP = Harness("ossbridge ACP", Acp, ossbridge("acp"))
PI = Harness("pi", PiRpc, _pi)
CODEX = Harness("Codex", CodexAppServer, _codex)
OPENCODE = Harness("opencode", Acp, _opencode)
QWEN = Harness("Qwen Code", Acp, partial(_qwen, loop_guard=True))
FAST_AGENT = Harness("fast-agent", Acp, _fast_agent("acp", "--no-permissions"))
FAST_AGENT_MCP = Harness("fast-agent MCP", Mcp, _fast_agent("stdio"))
"""Only its start is timed."""

OURS = (OURS_MCP, OURS_ACP)
HARNESSES = (*OURS, PI, CODEX, OPENCODE, QWEN, FAST_AGENT)
