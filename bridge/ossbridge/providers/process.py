"""An agent's process, and the JSON lines that pass to and from it."""

import json
import math
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, TypeVar

import anyio
from anyio.abc import TaskGroup, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic import BaseModel, ValidationError

from ossbridge.errors import AgentError, explain
from ossbridge.events import Notice
from ossbridge.providers.profiles import Profile
from ossbridge.settings import Settings
from ossbridge.store.exports.redaction import Redactor
from ossbridge.text import clip, scrub, tail
from ossbridge.workspace.commands.processes import ChildProcess, child
from ossbridge.workspace.workspace import Workspace

Message = dict[str, Any]
M = TypeVar("M", bound=BaseModel)

MAX_LINE_BYTES = 64 << 20
STDERR_BYTES = 16_384
GRACE_SECONDS = 0.4
"""For the agent to save its session before it is killed."""


class AgentRefused(AgentError):
    """The agent answered a request with an error, and lives."""


class AgentProcess:
    """Nobody reads ahead: whoever talks to the agent pulls its messages, so they are handled in order."""

    def __init__(self, profile: Profile, process: ChildProcess, redact: Redactor, mark: str) -> None:
        assert process.stdout
        self.profile = profile
        self.redact = redact
        self._process = process
        self._mark = mark
        self._lines = BufferedByteReceiveStream(process.stdout)
        self._stderr = b""
        self._life = anyio.CancelScope()
        self._exited = anyio.Event()
        self._stopped = anyio.Event()

    @classmethod
    async def start(cls, profile: Profile, settings: Settings, workspace: Workspace, owner: TaskGroup) -> Self:
        env = profile.environment(settings)
        env |= profile.restrain(env)
        argv = await workspace.runner.unconfined(profile.command, workspace.root)
        mark = f"_OSSBRIDGE_AGENT_{secrets.token_hex(8)}"

        async def keep(*, task_status: TaskStatus[AgentProcess]) -> None:
            async with child(argv, cwd=workspace.root, env={**env, mark: "1"}, grace=GRACE_SECONDS) as process:
                link = cls(profile, process, Redactor(settings), mark)
                task_status.started(link)
                await link._live()

        try:
            started: Self = await owner.start(keep)
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise AgentError(
                f"{profile.name} cannot be started: `{profile.command[0]}`: {why}. Correct [agents.{profile.name}]."
            ) from None
        return started

    @property
    def alive(self) -> bool:
        return self._process.returncode is None and not self._life.cancel_called

    async def processes(self) -> set[int]:
        """Return the ids of the agent and of all that it has started, also where the parent has gone."""

        def look() -> set[int]:
            import psutil

            found = set[int]()
            with suppress(psutil.Error):
                found.update(process.pid for process in psutil.Process(self._process.pid).children(recursive=True))
            for pid in psutil.pids():
                with suppress(psutil.Error, OSError):
                    if self._mark in psutil.Process(pid).environ():
                        found.add(pid)
            return found

        return await anyio.to_thread.run_sync(look)

    def stop_after(self, seconds: float = math.inf) -> None:
        self._life.deadline = anyio.current_time() + seconds

    async def stop(self) -> None:
        """Returns when the whole process tree is gone."""
        self._life.cancel()
        with anyio.CancelScope(shield=True):
            await self._stopped.wait()

    async def send(self, message: Message) -> None:
        assert self._process.stdin
        try:
            await self._process.stdin.send(json.dumps(message).encode() + b"\n")
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise await self._death() from None

    async def receive(self) -> Message:
        """Return the next JSON object. Agents print other things too, which are skipped."""
        while True:
            await anyio.lowlevel.checkpoint()
            try:
                line = await self._lines.receive_until(b"\n", MAX_LINE_BYTES)
            except anyio.DelimiterNotFound:
                raise self.failure(f"it sent a message of more than {MAX_LINE_BYTES >> 20} MB") from None
            except (anyio.IncompleteRead, anyio.ClosedResourceError):
                raise await self._death() from None
            with suppress(ValueError, RecursionError):
                if isinstance(message := json.loads(line.decode(errors="replace")), dict):
                    return scrub(message)

    def parse(self, model: type[M], value: object) -> M:
        """Read a part of one of the agent's messages. Raises `AgentError` if it has the wrong shape."""
        try:
            return model.model_validate(value)
        except ValidationError as error:
            raise self.failure(f"its message is not valid {self.profile.protocol.upper()}: {explain(error)}") from None

    def failure(self, cause: str, cure: str = "The session can go on") -> AgentError:
        """Return the error to raise. `cause` is redacted, since the agent's own words may quote a key."""
        return AgentError(f"{self.profile.name} failed: {clip(self.redact(cause), 1000).rstrip('. ')}. {cure}.")

    def not_logged_in(self, cause: str) -> AgentError:
        return self.failure(f"it has no working login ({cause})", f"{self.profile.login}; then continue the session")

    def effort_ignored(self, effort: object) -> Notice:
        said = f"{self.profile.name} has no effort {effort} for this model, and used its own."
        return Notice(said, kind="effort_ignored")

    async def _live(self) -> None:
        assert self._process.stderr
        try:
            with self._life:
                async for chunk in self._process.stderr:
                    self._stderr = (self._stderr + chunk)[-STDERR_BYTES:]
                await self._process.wait()
                self._exited.set()
                # Its last messages may still be unread.
                await anyio.sleep_forever()
        finally:
            await self._process.aclose()
            self._stopped.set()

    async def _death(self) -> AgentError:
        with anyio.move_on_after(1, shield=True):
            await self._exited.wait()
        code = self._process.returncode
        how = "closed its output" if code is None else f"exited with code {code}"
        if code is not None and code < 0:
            how = f"was killed by signal {-code}"
        said = tail(self.redact(self._stderr.decode(errors="replace")).strip(), 600)
        return self.failure(f"it {how}{said and f'. It said: {said}'}")


@asynccontextmanager
async def answering(link: AgentProcess, seconds: float) -> AsyncIterator[None]:
    """Raise `AgentError` if the block takes too long. This is for exchanges that need no model."""
    with anyio.move_on_after(seconds) as patience:
        yield
    if patience.cancelled_caught:
        cure = f"Check that its command speaks the {link.profile.protocol} protocol on stdio"
        raise link.failure(f"it did not answer within {seconds:g} s", cure)
