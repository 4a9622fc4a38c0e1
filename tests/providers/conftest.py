import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from ossbridge import Bridge, Settings
from support import puppet_agent
from support.hosts import gone
from support.offline import bare_environment
from support.orchestrators import ScriptedOrchestrator
from support.outside import program
from support.scripted import ScriptedServer, call


@dataclass
class Real:
    """A real agent on a scripted model, and how that model words its calls."""

    name: str
    model: object
    home: Path
    mode: str
    """One in which it may edit unasked."""
    write: Callable
    shell: Callable

    def heard(self, request=-1):
        return json.dumps(self.model.requests[request])

    def processes(self):
        """Every process that an ossbridge of this test has started, wherever it is now in the tree."""
        found = []
        for process in psutil.process_iter(["environ", "cmdline"]):
            variables = process.info["environ"] or {}
            if variables.get("HOME") == str(self.home) and variables.get("OSSBRIDGE_NESTED"):
                found.append(" ".join(process.info["cmdline"] or ()))
        return found


def claude(folder, project, stack):
    program("claude-agent-acp")
    model = stack.enter_context(ScriptedOrchestrator())
    calls = (
        lambda path, text: call("Write", file_path=str(project / path), content=text),
        lambda script: call("Bash", command=script),
    )
    return model, model.claude_environment(folder), "auto", calls


def codex(folder, project, stack):
    program("codex-acp")
    model = stack.enter_context(ScriptedOrchestrator())
    environment = model.codex_environment(folder)
    config = Path(environment["HOME"], ".codex/config.toml")
    config.write_text(config.read_text().replace("SCRIPTED_KEY", "CODEX_API_KEY"))

    def shell(script, **more):
        return call("exec_command", cmd=script, login=False, **more)

    def write(path, text):
        return shell(f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch\nEND")

    return model, environment | {"CODEX_API_KEY": "dummy"}, "auto", (write, shell)


def pi(folder, project, stack):
    program("pi")
    model = stack.enter_context(ScriptedServer())
    environment = bare_environment(folder, PI_OFFLINE="1", PI_TELEMETRY="0", PI_SKIP_VERSION_CHECK="1")
    price = {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}
    models = [{"id": name, "reasoning": True, "contextWindow": 100_000, "cost": price} for name in ("small", "large")]
    provider = {"baseUrl": f"{model.url}/v1", "api": "openai-completions", "apiKey": "dummy", "models": models}
    config = Path(environment["HOME"], ".pi/agent")
    config.mkdir(parents=True)
    (config / "models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
    (config / "settings.json").write_text(json.dumps({"compaction": {"keepRecentTokens": 1}}))
    calls = (lambda path, text: call("write", path=path, content=text), lambda script: call("bash", command=script))
    return model, environment, "bypassPermissions", calls


@pytest.fixture
def real(request, home, tmp_path, project, monkeypatch):
    """Enables the agent that the test is parametrized with, and empties this process's environment for it."""
    name = request.param
    with ExitStack() as stack:
        model, environment, mode, calls = {"claude": claude, "codex": codex, "pi": pi}[name](tmp_path, project, stack)
        kept = {"OSSBRIDGE_HOME", "OSSBRIDGE_APPLY", "GPT_OSS_SERVER_URL", "CI", "PYTEST_CURRENT_TEST"}
        for variable in set(os.environ) - kept:
            monkeypatch.delenv(variable)
        for variable, value in environment.items():
            monkeypatch.setenv(variable, value)
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(f'max_mode = "bypassPermissions"\n[agents.{name}]\n')
        yield Real(name, model, Path(environment["HOME"]), mode, *calls)


class Puppet:
    """`support.puppet_agent`, enabled as `other` (ACP) and as `older` (RPC)."""

    def __init__(self, folder):
        self.folder = folder
        self.play()
        self.introduce()

    def command(self, protocol):
        return [sys.executable, "-S", puppet_agent.__file__, str(self.folder), protocol]

    def play(self, *prompts):
        (self.folder / "script.json").write_text(json.dumps(prompts))

    def introduce(self, **traits):
        (self.folder / "traits.json").write_text(json.dumps(traits))

    def heard(self, method):
        messages = map(json.loads, (self.folder / "heard.jsonl").read_text().splitlines())
        return [message for message in messages if message.get("method") == method]

    @property
    def prompts(self):
        return [message["params"]["prompt"][0]["text"] for message in self.heard("session/prompt")]

    @property
    def living(self):
        return [message["pid"] for message in self.heard("initialize") if not gone(message["pid"])]


@pytest.fixture
def puppet(tmp_path, monkeypatch):
    (tmp_path / "puppet").mkdir()
    puppet = Puppet(tmp_path / "puppet")
    agents = {
        "other": {"command": puppet.command("acp"), "env": {"ITS_KEY": "a-key-of-its-own"}},
        "older": {"command": puppet.command("rpc"), "protocol": "rpc"},
    }
    monkeypatch.setenv("OSSBRIDGE_AGENTS", json.dumps(agents))
    return puppet


@pytest.fixture
async def bridge(model, puppet):
    async with Bridge(Settings.load()) as bridge:
        yield bridge
