"""One harness, started afresh for one scripted task."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

from rig.clients import Client
from rig.harnesses import Harness
from rig.isolation import Room, fresh_room, kill, mebibytes, write
from rig.script import Plan, Script
from rig.server import Server

PATIENCE_SECONDS = 120


class Invalid(Exception):
    """What was to be measured did not happen, so there is no figure."""


@dataclass(frozen=True)
class Trial:
    """A harness that has answered `initialize`."""

    room: Room
    script: Script
    client: Client
    pid: int
    start_seconds: float

    def work(self) -> bool:
        """Give it the task, and return whether it reported success."""
        return self.client.work(self.room.project)

    def peak_mebibytes(self) -> float:
        return mebibytes(self.pid, peak=True)

    def round_milliseconds(self) -> list[float]:
        """For each step, the time from its reply to the next request: all of that is the harness's."""
        return [1000 * (after.arrived - before.answered) for before, after in pairwise(self.script.requests)]


@contextmanager
def started(server: Server, harness: Harness, plan: Plan, files: Mapping[str, str | bytes]) -> Iterator[Trial]:
    """In a repository of `files`."""
    with fresh_room() as room:
        room.commit(files)
        script = Script(plan, room.project)
        with server.route(script.answer) as url:
            launch = harness.launch(url)
            write(room.home, launch.files)
            began = time.perf_counter()
            with room.running(launch.command, launch.variables) as process:
                watchdog = threading.Timer(PATIENCE_SECONDS, kill, [process.pid])
                watchdog.start()
                try:
                    client = harness.client(process)
                    client.initialize()
                    yield Trial(room, script, client, process.pid, time.perf_counter() - began)
                except EOFError:
                    raise Invalid(f"{harness.name} exited, or hung and was killed:\n{room.log.read_text()}") from None
                finally:
                    watchdog.cancel()
