"""Tries each thing that a task depends on, and names the cure for what fails."""

import secrets
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio

from ossbridge.errors import BridgeError
from ossbridge.events import Activity, Event, ToolFinished, events_in
from ossbridge.host import Host
from ossbridge.model.history_probe import sees_its_calls
from ossbridge.model.model import Model
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.scheduler import Scheduler, until_done
from ossbridge.workspace.commands.runner import Commands

GOOD_WINDOW = 16_384
TRIAL_TURNS = 6
TRIAL_SECONDS = 300
TOOL_CALL_CURE = (
    "Use a model that is trained to call tools, and turn on the server's tool parser (llama-server --jinja; "
    "vLLM --enable-auto-tool-choice --tool-call-parser; SGLang --tool-call-parser), or try another `wire`."
)


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Literal["ok", "warning", "failed"]
    text: str
    """What was found, and for anything but `ok` the cure."""


@dataclass(frozen=True)
class Doctor:
    scheduler: Scheduler
    keeper: SessionKeeper
    providers: ProviderRegistry

    async def findings(self, host: Host) -> AsyncIterator[Finding]:
        yield await self._store()
        yield await _sandbox(self.keeper.workspaces.commands)
        for gap in await self.keeper.workspaces.commands.sandbox_gaps():
            yield Finding("sandbox", "warning", gap)
        for name, agent in self.providers.others.items():
            program, modes, problem = agent.profile.command[0], ", ".join(agent.profile.modes), agent.problem()
            usable = f"{name} runs {program}, in the modes {modes}. Its login was not tried."
            yield Finding("agent", "failed" if problem else "ok", problem or usable)
        server, subject = self.providers.local.server, "server"
        try:
            described = await server.describe(host.observe)
            yield Finding(subject, "ok", f"{described.kind} at {described.url}")
            subject = "model"
            model = await server.model(None, host.observe)
            yield Finding(subject, "ok", model.id)
            yield _window(model)
            subject = "tool call"
            trial = await self._trial(host)
            # After the trial, which is when a server's refusal of the first choice shows.
            yield Finding("wire", "ok", (await server.model(None, host.observe)).wire)
            yield trial
            if trial.verdict == "ok":
                yield await _history(model, host)
        except BridgeError as error:
            yield Finding(subject, "failed", str(error))

    async def _store(self) -> Finding:
        store = self.keeper.store
        try:
            async with store.database.writing():
                store.delete(store.create(Path("/")).id)
        except BridgeError as error:
            return Finding("store", "failed", str(error))
        return Finding("store", "ok", str(store.database.path))

    async def _trial(self, host: Host) -> Finding:
        """Run a real task, in a folder and a session that are removed afterwards."""
        word = secrets.token_hex(4)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "word.txt").write_text(f"{word}\n")
            session = await self.keeper.create(Path(folder).resolve())
            request = TaskRequest(
                "Read the file word.txt with a tool, and tell me the word in it.",
                {"session_id": session.id, "question": True, "max_turns": TRIAL_TURNS, "max_seconds": TRIAL_SECONDS},
            )
            try:
                task = await until_done(await self.scheduler.start(request, host))
                results = events_in(self.keeper.store.records(session.id), ToolFinished)
            finally:
                with anyio.CancelScope(shield=True):
                    await self.scheduler.release(session.id)
                    await self.keeper.delete(session)
        receipt, cause = task.receipt, task.verdict.cause
        read = any(word in result.output for result in results)
        if read and receipt.status == "completed" and receipt.usage:
            return Finding("tool call", "ok", f"The model read a file and answered, in {receipt.usage.seconds:g} s.")
        found = cause.problem if cause else receipt.error or "The model answered without reading the file."
        return Finding("tool call", "failed", f"{found} {TOOL_CALL_CURE}")


async def _sandbox(commands: Commands) -> Finding:
    name, cure = await commands.sandbox(), await commands.bubblewrap_cure()
    if name and cure:
        lacks = "It is weaker than bubblewrap: a test cannot use a port of its own, and no other agent can use a copy."
        return Finding("sandbox", "warning", f"{name}. {lacks} {cure}")
    if name:
        return Finding("sandbox", "ok", name)
    effect = "Mode auto therefore asks before every command and check, and refuses them when nobody can be asked."
    faults = "; ".join(f"{name}: {fault}" for name, fault in (await commands.sandbox_faults()).items())
    if not faults:
        return Finding("sandbox", "warning", f"The setting sandbox is off. {effect}")
    return Finding("sandbox", "failed", f"None works ({faults}). {effect} {cure}".rstrip())


async def _history(model: Model, host: Host) -> Finding:
    async def progress(event: Event) -> None:
        if isinstance(event, Activity):
            await host.observe(event)

    unknown = "Whether the model is shown its earlier calls cannot be told"
    try:
        seen = await sees_its_calls(model, progress)
    except BridgeError as error:
        return Finding("history", "warning", f"{unknown}. {error}")
    if seen is None:
        return Finding("history", "warning", f"{unknown}: the server reports no token counts.")
    if not seen:
        cure = (
            "Give the server a template that renders `tool_calls` (vLLM and SGLang --chat-template, Ollama TEMPLATE)."
        )
        return Finding(
            "history", "failed", f"The chat template drops past calls, so the model never sees what it did. {cure}"
        )
    return Finding("history", "ok", "In a second round, the model is shown its earlier call.")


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
