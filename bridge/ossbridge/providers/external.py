"""Another agent as a provider: a child process for each session, whose own session outlives it."""

import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

import anyio
from anyio.abc import TaskGroup

from ossbridge.errors import AgentError, BadInput
from ossbridge.events import Activity, AgentSession, Compacted, Notice, Record, Rewound, RoundUsage, Steer
from ossbridge.model.server import ModelInfo
from ossbridge.providers.base import Job
from ossbridge.providers.exchange import Exchange
from ossbridge.providers.handoff import handoff
from ossbridge.providers.process import AgentProcess, answering
from ossbridge.providers.profiles import Profile
from ossbridge.settings import Settings
from ossbridge.store.journal import conversation
from ossbridge.store.queues import Slots

DEFAULT_MODEL = "default"
"""Stands for whatever model the agent's own settings choose."""
IDLE_SECONDS = 600
MAX_IDLE = 3
START_SECONDS = 90
INTERRUPT_SECONDS = 0.4


class Driver(Protocol):
    """One protocol, spoken to one child. A fault of the agent's is an `AgentError`."""

    native_id: str
    model: str
    models: tuple[ModelInfo, ...]

    async def begin(self, job: Job, native_id: str | None) -> bool:
        """Resume that session and return True, or else start a new one."""

    async def choose(self, job: Job, model: str | None) -> None:
        """Set the model and the job's effort."""

    async def prompt(self, exchange: Exchange, text: str) -> None:
        """Send a prompt. This returns only if the agent ended its turn of its own accord."""

    async def interrupt(self) -> None:
        """Ask it to end the turn, if there is one, and record what that used."""

    async def compact(self, exchange: Exchange, instruction: str, tokens_before: int) -> Compacted: ...


@dataclass
class LiveAgent:
    process: AgentProcess
    driver: Driver
    job: Job
    """The job whose model, effort and budget it has been given."""
    basis: Record | None
    """The `AgentSession` that it is in step with. Another process may have logged a later one."""
    blank: bool = True
    busy: bool = True
    instructions: str = ""


class ExternalProvider:
    def __init__(self, profile: Profile, settings: Settings, background: TaskGroup) -> None:
        self.profile = profile
        self._settings = settings
        self._background = background
        self._children: dict[str, LiveAgent] = {}
        """The live agents by session, the least recently used first."""
        self._models: tuple[ModelInfo, ...] = ()

    def problem(self) -> str:
        """Return why the agent cannot be started, as far as can be told without starting it, or else ""."""
        name, command, package = self.profile.name, self.profile.command, self.profile.package
        if "/" in command[0] and not command[0].startswith("/"):
            return f"The program of {name}, `{command[0]}`, would be looked for in the workspace. Make it absolute."
        if shutil.which(command[0], path=self.profile.environment(self._settings)["PATH"]):
            return ""
        install = f"Run `npm install -g {package}`" if package else "Install it"
        return f"The program of {name}, `{command[0]}`, was not found. {install}, or correct `command` in its table."

    async def open(self, job: Job) -> "ExternalWorker":
        kept = self._children.get(job.journal.session_id)
        if kept and self.profile.session_meta and (job.meter.max_budget or kept.job.meter.max_budget):
            # It takes a budget only when it starts, and one task's must not bind the next.
            await self.release(job.journal.session_id)
        async with self.child(job) as child:
            return ExternalWorker(self, job, child.driver.model or DEFAULT_MODEL, child.blank, job.journal.next_seq)

    def models(self) -> tuple[ModelInfo, ...]:
        """Return the models that are known so far. An agent names its models only once it runs."""
        known = tuple(model for model in self._models if model.id != DEFAULT_MODEL)
        return (ModelInfo(DEFAULT_MODEL, self.profile.name), *known)

    async def release(self, session_id: str) -> None:
        if child := self._children.pop(session_id, None):
            await child.process.stop()

    async def aclose(self) -> None:
        async with anyio.create_task_group() as group:
            for session_id in self._children:
                group.start_soon(self.release, session_id)

    @asynccontextmanager
    async def child(self, job: Job) -> AsyncIterator[LiveAgent]:
        """Yield the session's agent, set up for the job. If the block fails or is cancelled, the agent is stopped."""
        session_id, basis = job.journal.session_id, _resumable(job, self.profile.name)
        self._refuse_loophole(job)
        try:
            child = self._children.get(session_id)
            if child and child.process.alive and child.basis == basis and _sees_the_same_files(child.job, job):
                child.busy = True
                child.process.stop_after()
                if child.job is not job:
                    await self._choose(child, job)
            else:
                await self.release(session_id)
                child = await self._start(job, basis)
                await self._choose(child, job)
            yield child
        except BaseException:
            await self.release(session_id)
            raise
        await self._rest(session_id)

    async def _start(self, job: Job, basis: Record | None) -> LiveAgent:
        if problem := self.problem():
            raise AgentError(problem)
        await job.journal.emit(Activity(f"Starting {self.profile.name}"))
        native_id = basis.event.native_id if basis and isinstance(basis.event, AgentSession) else None
        try:
            child = await self._begin(job, basis, native_id)
        except AgentError:
            if native_id is None:
                raise
            # An agent that dies on its own damaged session would otherwise block ours for good.
            await self.release(job.journal.session_id)
            child = await self._begin(job, basis, None)
        if native_id and child.blank:
            text = f"{self.profile.name} could not resume its own session, and got a summary."
            await job.journal.emit(Notice(text, kind="agent_not_resumed"))
        return child

    async def _begin(self, job: Job, basis: Record | None, native_id: str | None) -> LiveAgent:
        process = await AgentProcess.start(self.profile, self._settings, job.workspace, self._background)
        child = self._children[job.journal.session_id] = LiveAgent(process, _driver(process), job, basis)
        async with answering(process, START_SECONDS):
            child.blank = not await child.driver.begin(job, native_id)
        return child

    async def _choose(self, child: LiveAgent, job: Job) -> None:
        async with answering(child.process, START_SECONDS):
            await child.driver.choose(job, None if (model := job.options.get("model")) == DEFAULT_MODEL else model)
        child.job, self._models = job, child.driver.models

    async def _rest(self, session_id: str) -> None:
        if child := self._children.pop(session_id, None):
            self._children[session_id] = child
            child.busy = False
            child.process.stop_after(IDLE_SECONDS)
        while len(idle := [key for key, other in self._children.items() if not other.busy]) > MAX_IDLE:
            await self.release(idle[0])

    def _refuse_loophole(self, job: Job) -> None:
        profile, mode = self.profile, job.gate.mode
        if mode == "bypassPermissions":
            return
        if why := profile.loophole(profile.environment(self._settings), job.workspace.root):
            raise AgentError(f"{profile.name} cannot be held to {mode} mode: {why}, or use mode bypassPermissions.")


@dataclass
class ExternalWorker:
    provider: ExternalProvider
    job: Job
    model: str
    fresh: bool
    told: int
    """The `seq` from which the log's messages are news to the agent."""
    slots: Slots | None = None
    window: int | None = None
    _has_run: bool = False

    async def run(self) -> str:
        job, name = self.job, self.provider.profile.name
        job.meter.admit()
        # The child is stopped inside `watching`, so that its last writes are seen too.
        async with job.workspace.watching(), self.provider.child(job) as child:
            text = await self._message(child)
            await job.journal.emit(Activity(f"Waiting for {name}"))
            async with self._exchange(child) as exchange:
                await child.driver.prompt(exchange, text)
        if job.workspace.is_private:
            await self.provider.release(job.journal.session_id)
        if not exchange.answer:
            raise AgentError(f"{name} ended its turn without an answer. Look at the changes, and continue the session.")
        return exchange.answer

    @property
    def has_guessed(self) -> bool:
        return False

    def fallback(self) -> None:
        return None

    async def compact(self, instruction: str) -> Compacted:
        profile = self.provider.profile
        if self.fresh:
            raise BadInput(f"{profile.name} remembers nothing of this session, so it has nothing to compact.")
        if instruction and not profile.compacts_as_told:
            raise BadInput(f"{profile.name} takes no instruction when it compacts. Leave it out.")
        async with self.provider.child(self.job) as child, self._exchange(child) as exchange:
            return await child.driver.compact(exchange, instruction, _context_used(self.job.journal.records))

    @asynccontextmanager
    async def _exchange(self, child: LiveAgent) -> AsyncIterator[Exchange]:
        journal, exchange = self.job.journal, Exchange(self.job, child.process)
        processes = await child.process.processes()
        await journal.emit(AgentSession(self.provider.profile.name, child.driver.native_id, journal.session_id))
        child.basis, child.blank, self._has_run = journal.records[-1], False, True
        try:
            yield exchange
        except BaseException:
            with anyio.move_on_after(INTERRUPT_SECONDS, shield=True), suppress(AgentError):
                await exchange.end_message()
                await child.driver.interrupt()
            raise
        if exchange.running or (exchange.ran_a_command and await child.process.processes() - processes):
            # What a command left running could change files after the check.
            await self.provider.release(journal.session_id)
            for call_id in sorted(exchange.running):
                await exchange.finish(
                    call_id, "It was still running when the agent answered, and was stopped.", ok=False
                )

    async def _message(self, child: LiveAgent) -> str:
        journal = self.job.journal
        parts = [] if self._has_run else [journal.started.message]
        parts += [one.event.text for one in journal.task if one.seq >= self.told and isinstance(one.event, Steer)]
        # It has lost its memory since it was opened, so the task has not told it what happened.
        if child.blank and (self._has_run or not self.fresh):
            parts.append(handoff(conversation(journal.whole()), self.provider.profile.name, fresh=True))
            await journal.emit(Steer(parts[-1]))
        self.told = journal.next_seq
        standing = (self.job.settings.system_prompt, self.job.options.get("system_prompt"))
        instructions = "\n\n".join(filter(None, standing)).strip()
        if instructions and instructions != child.instructions:
            parts.append(f"Standing instructions:\n{instructions}")
        child.instructions = instructions
        text = "\n\n".join(filter(None, parts))
        # The agent would take `/logout` for a command of its own.
        return f"Task:\n{text}" if text.lstrip().startswith("/") else text


def _sees_the_same_files(one: Job, other: Job) -> bool:
    """A process is bound to the private copy that it was started in, and that lasts for one task."""
    return one.workspace is other.workspace or not (one.workspace.is_private or other.workspace.is_private)


def _driver(process: AgentProcess) -> Driver:
    """Return the driver of the agent's protocol. It is imported here, because the ACP SDK takes a second to load."""
    if process.profile.protocol == "acp":
        from ossbridge.providers.acp.driver import AcpDriver

        return AcpDriver(process)
    from ossbridge.providers.rpc import RpcDriver

    return RpcDriver(process)


def _resumable(job: Job, agent: str) -> Record | None:
    """Return the agent's latest turn, unless a fork or a rewind has parted its history from this conversation."""
    records = job.journal.whole(AgentSession, Rewound)
    for record in reversed(records):
        if isinstance(event := record.event, AgentSession) and event.agent == agent:
            kept = any(other.seq == record.seq for other in conversation(records))
            return record if kept and event.session_id == job.journal.session_id else None
    return None


def _context_used(records: Sequence[Record]) -> int:
    for record in reversed(records):
        match record.event:
            case RoundUsage(context_used=int(tokens)) | Compacted(tokens_after=tokens):
                return tokens
    return 0
