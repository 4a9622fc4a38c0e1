"""What commands leave running."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from ossbridge.workspace.commands.spawner import RunningCommand

MOST_JOBS = 16
MOST_LOG_BYTES = 1 << 20

_PAUSE_SECONDS = 0.01
"""After each read, so that a flood waits in its pipe and does not take our time."""


@dataclass
class BackgroundJob:
    """All that one command left running, with a log that holds the latest of its output."""

    name: str
    running: RunningCommand
    log: Path
    done: anyio.Event = field(default_factory=anyio.Event)

    def describe(self) -> str:
        return (
            f"{self.name} keeps running until the check or the end of the task ({self.running.left_running}). "
            f"Unless redirected, its output goes to {self.log}"
        )

    async def stop(self) -> None:
        await self.running.stop()
        with anyio.move_on_after(1, shield=True):
            await self.done.wait()
        await self.running.aclose()

    async def keep_log(self) -> None:
        try:
            with suppress(anyio.ClosedResourceError):
                async for data in self.running:
                    # A full disk loses the log, and must not also stall the job.
                    with suppress(OSError):
                        self._add(data)
                    await anyio.sleep(_PAUSE_SECONDS)
            await self.running.ended.wait()
        finally:
            self.done.set()

    def _add(self, data: bytes) -> None:
        with self.log.open("a+b") as file:
            if file.tell() + len(data) > MOST_LOG_BYTES:
                file.seek(-MOST_LOG_BYTES // 2, 2)
                data = b"[... earlier output cut ...]\n" + file.read().partition(b"\n")[2] + data
                file.truncate(0)
            file.write(data)


class Jobs:
    """The jobs of one task. The sentences that it returns are for the model."""

    def __init__(self, background: TaskGroup) -> None:
        self._background = background
        self._jobs: list[BackgroundJob] = []
        self._started = 0

    @property
    def running(self) -> list[BackgroundJob]:
        return [job for job in self._jobs if not job.running.ended.is_set()]

    async def adopt(self, running: RunningCommand, logs: Path) -> str:
        if len(self.running) >= MOST_JOBS:
            await running.aclose()
            return f"What it left running was stopped: {MOST_JOBS} jobs run already. End some with kill."
        self._started += 1
        job = BackgroundJob(f"Job {self._started}", running, logs / f"job-{self._started}.log")
        with suppress(OSError):
            job.log.touch()
        running.read_on()
        self._background.start_soon(job.keep_log)
        self._jobs.append(job)
        return job.describe()

    async def clear_ended(self) -> list[str]:
        """Free what the jobs that have ended since the last call still hold, and tell of each."""
        gone = [job for job in self._jobs if job.running.ended.is_set()]
        self._jobs = self.running
        for job in gone:
            await job.stop()
        return [f"{job.name} has ended. Its output is in {job.log}" for job in gone]

    async def stop(self) -> None:
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as group:
                for job in self._jobs:
                    group.start_soon(job.stop)
