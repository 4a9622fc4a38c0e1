"""How each agent is started, and what holds it to our modes. A preset is a row in `PRESETS`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ossbridge.providers import claude, codex
from ossbridge.settings import MODES, AgentConfig, Mode, Settings
from ossbridge.tools.base import Access
from ossbridge.workspace.commands.environment import environment

Variables = Mapping[str, str]


@dataclass(frozen=True)
class Profile:
    protocol: Literal["acp", "rpc"]
    modes: tuple[Mode, ...]
    """Those of ours that it can be held to."""
    why_not: str = ""
    """Why it is refused in the others."""
    name: str = ""
    command: tuple[str, ...] = ()
    package: str = ""
    """The npm package of a preset's program."""
    login: str = "Log in with the agent's own command"
    keys: tuple[str, ...] = ()
    """The user's secret variables that are meant for this agent."""
    env: Variables = field(default_factory=dict)
    asking_modes: tuple[str, ...] = ()
    """Its own modes in which it asks before it acts. The first that it offers is used."""
    free_mode: str = ""
    """Its own mode for bypassPermissions, if saying yes to every question is not enough."""
    confined: tuple[Access, ...] = ()
    """What it does unasked, because it does it in a read-only sandbox."""
    session_meta: Callable[[float | None], Mapping[str, Any]] | None = None
    """Its own options for a session, with which it stops by itself after so many dollars."""
    resumed_cost: Callable[[Variables, str], float] | None = None
    """What it counts from when it resumes that session, if not from all that it has reported."""
    hides_rounds: bool = False
    """It reports no command that its sandbox stopped, but it does report its usage after every round."""
    hides_moves: bool = False
    """Only a diff names the file that an edit moves to, and it drops a diff that is too large."""
    compacts_as_told: bool = True
    restrain: Callable[[Variables], Variables] = lambda env: {}
    """Further variables, which switch off what its own settings would let it do unasked."""
    loophole: Callable[[Variables, Path], str] = lambda env, root: ""
    """A setting of its own that cannot be switched off and would widen a mode, if there is one."""

    def environment(self, settings: Settings) -> dict[str, str]:
        ours = {secret.get_secret_value() for secret in (settings.api_key, settings.token) if secret}
        keys = {name: os.environ[name] for name in self.keys if name in os.environ and os.environ[name] not in ours}
        return {**environment(settings), **keys, **self.env, "OSSBRIDGE_NESTED": "1"}


ANY_ACP = Profile(
    "acp",
    MODES[1:],
    why_not="nothing tells us that it would leave the files alone",
    asking_modes=("default", "ask", "manual", "approve", "read-only"),
)
ANY_RPC = Profile("rpc", ("bypassPermissions",), why_not="it never asks before it edits a file or runs a command")
_VENDOR_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")

PRESETS = {
    "claude": Profile(
        "acp",
        MODES,
        command=("claude-agent-acp",),
        package="@agentclientprotocol/claude-agent-acp",
        login="Run `claude` and log in, or set ANTHROPIC_API_KEY",
        keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        # With attachments, an `@path` in a prompt or in a check's output would be read unasked.
        env={"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"},
        asking_modes=("default",),
        session_meta=claude.session_meta,
        resumed_cost=claude.resumed_cost,
    ),
    "codex": Profile(
        "acp",
        ("plan", "auto", "bypassPermissions"),
        why_not="it runs commands in its sandbox without asking",
        command=("codex-acp",),
        package="@agentclientprotocol/codex-acp",
        login="Run `codex login`",
        keys=("CODEX_API_KEY", "OPENAI_API_KEY"),
        # Its workspace-write mode would let it write .claude, .mcp.json and the like.
        asking_modes=("read-only",),
        free_mode="agent-full-access",
        confined=("command", "read_outside"),
        hides_rounds=True,
        hides_moves=True,
        compacts_as_told=False,
        restrain=codex.restrain,
        loophole=codex.loophole,
    ),
    "pi": replace(
        ANY_RPC,
        command=("pi", "--mode", "rpc"),
        package="@earendil-works/pi-coding-agent",
        login="Run `pi` and use /login",
        keys=_VENDOR_KEYS,
    ),
    "indusagi": replace(
        ANY_RPC,
        command=("indusagi", "--mode", "rpc"),
        package="indusagi",
        login="Run `indusagi` and use /login",
        keys=_VENDOR_KEYS,
    ),
}


def profile(name: str, config: AgentConfig) -> Profile:
    """A preset applies by its name, or under any name to a command that runs its program."""
    programs = {os.path.basename(word) for word in config.command}
    base = PRESETS.get(name) or next((preset for preset in PRESETS.values() if preset.command[0] in programs), None)
    command = tuple(map(os.path.expanduser, config.command)) or PRESETS[name].command
    if base is None or config.protocol not in (None, base.protocol):
        base = ANY_RPC if config.protocol == "rpc" else ANY_ACP
    env = {**base.env, **{key: value.get_secret_value() for key, value in config.env.items()}}
    return replace(base, name=name, command=command, env=env)
