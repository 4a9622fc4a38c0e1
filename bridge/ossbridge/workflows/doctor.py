"""Tries each thing that a task depends on, and names the cure for what fails."""

import secrets
import sys
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio

from ossbridge.errors import BridgeError
from ossbridge.events import ToolFinished
from ossbridge.host import Host
from ossbridge.model.server import Model
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.scheduler import Scheduler
from ossbridge.workspace.commands.runner import Commands

GOOD_WINDOW = 16_384
TRIAL_TURNS = 6
TRIAL_SECONDS = 300


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Literal["ok", "warning", "failed"]
    text: str
    """What was found, and for anything but `ok` the cure."""


async def diagnose(scheduler: Scheduler, host: Host, report: Callable[[Finding], Awaitable[None]]) -> None:
    services, subject = scheduler.services, "store"
    try:
        services.sessions.delete(services.sessions.create(Path("/")).id)
        await report(Finding(subject, "ok", str(services.database.path)))
    except BridgeError as error:
        await report(Finding(subject, "failed", str(error)))
    await report(await _sandbox(services.commands))
    for agent in services.roster.states():
        usable = f"{agent.name} runs {agent.program}, in the modes {', '.join(agent.modes)}. Its login was not tried."
        await report(Finding("agent", "failed" if agent.problem else "ok", agent.problem or usable))
    try:
        subject = "server"
        server = await services.local.server.describe(host.observe)
        await report(Finding(subject, "ok", f"{server.kind} at {server.url}"))
        subject = "model"
        model = await services.local.server.model(None, host.observe)
        await report(Finding(subject, "ok", model.id))
        await report(_window(model))
        subject = "tool call"
        trial = await _trial(scheduler, host)
        # After the trial, which is when a server's refusal of the first choice shows.
        model = await services.local.server.model(None, host.observe)
        await report(Finding("wire", "ok", model.wire))
        await report(trial)
    except BridgeError as error:
        await report(Finding(subject, "failed", str(error)))


async def _sandbox(commands: Commands) -> Finding:
    if name := await commands.sandbox():
        return Finding("sandbox", "ok", name)
    effect = "Mode auto therefore asks before every command and check, and refuses them when nobody can be asked."
    faults = "; ".join(f"{name}: {fault}" for name, fault in (await commands.sandbox_faults()).items())
    if not faults:
        return Finding("sandbox", "warning", f"The setting sandbox is off. {effect}")
    cure = " Install bubblewrap and allow user namespaces, or use Linux 6.2 or later, which has Landlock."
    return Finding("sandbox", "failed", f"None works ({faults}). {effect}{cure if sys.platform == 'linux' else ''}")


def _window(model: Model) -> Finding:
    if model.window is None:
        cure = "Set context_window, or it is learned from the first overflow."
        return Finding("window", "warning", f"The server does not say. {cure}")
    if model.window < GOOD_WINDOW:
        cure = (
            "Start the server with 32,768 or more (llama-server -c, vLLM --max-model-len, context_window for Ollama)."
        )
        return Finding("window", "warning", f"{model.window:,} tokens, so tasks will compact often. {cure}")
    return Finding("window", "ok", f"{model.window:,} tokens")


async def _trial(scheduler: Scheduler, host: Host) -> Finding:
    """A real task, in a folder and a session that are removed afterwards."""
    sessions, word = scheduler.services.sessions, secrets.token_hex(4)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "word.txt").write_text(f"{word}\n")
        session = sessions.create(Path(folder).resolve())
        request = TaskRequest(
            prompt="Read the file word.txt with a tool, and tell me the word in it.",
            session_id=session.id,
            question=True,
            max_turns=TRIAL_TURNS,
            max_seconds=TRIAL_SECONDS,
        )
        try:
            receipt = (await scheduler.run(request, host)).receipt
            events = [record.event for record in sessions.records(session.id)]
        finally:
            with anyio.CancelScope(shield=True):
                await scheduler.release(session.id)
            sessions.delete(session.id)
    read = any(isinstance(event, ToolFinished) and word in event.output for event in events)
    if read and receipt.status == "completed" and receipt.usage:
        return Finding("tool call", "ok", f"The model read a file and answered, in {receipt.usage.seconds:g} s.")
    cure = (
        "Use a model that is trained to call tools, and turn on the server's tool parser (llama-server --jinja; "
        "vLLM --enable-auto-tool-choice --tool-call-parser; SGLang --tool-call-parser), or try another `wire`."
    )
    found = receipt.error.split(" Run `ossbridge doctor`")[0] or "The model answered without reading the file."
    return Finding("tool call", "failed", f"{found} {cure}")
