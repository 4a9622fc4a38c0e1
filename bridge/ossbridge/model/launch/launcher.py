"""A user's side of the shared server."""

import dataclasses
import json
import subprocess
import sys
import time

import anyio

from ossbridge.errors import BadInput, ServerError
from ossbridge.events import Activity, Notice
from ossbridge.model.launch.folder import LaunchFolder, LaunchRequest, LaunchState
from ossbridge.model.messages import Sink
from ossbridge.settings import Settings

POLL_SECONDS = 0.1
SUPERVISOR = "ossbridge.model.launch.supervisor"


class Launcher:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._shared = LaunchFolder(settings.state_dir / "launch")
        self._joined = False

    async def ensure(self, sink: Sink) -> str:
        """The server's URL, once it answers. A server that has died is started again."""
        request, shared = self._request(), self._shared
        # The lock is exclusive only while a server that had no users is stopping.
        while not (self._joined or shared.users.try_acquire(shared=True)):
            await anyio.sleep(POLL_SECONDS)
        self._joined = True
        began, doing, started = time.time(), "", False
        while True:
            owned, state = shared.owner.is_taken(), shared.read()
            if state.error and state.time >= began:
                raise ServerError(state.error)
            if owned and state.url:
                await self._remark(state, request, sink)
                return state.url
            if not owned:
                if started:
                    raise ServerError(f"The process that launches llama-server died. See {shared.log}, and try again.")
                started = True
                await self._start(request)
            elif state.doing != doing:
                doing = state.doing
                await sink(Activity(doing, held_up=True))
            await anyio.sleep(POLL_SECONDS)

    async def aclose(self) -> None:
        self._shared.users.release()
        self._joined = False

    def _request(self) -> str:
        settings, path = self._settings, self._settings.model_path
        if path and not path.is_file():
            raise BadInput(f"GPT_OSS_MODEL_PATH names {path}, which is not a file. Give the path of a GGUF file.")
        request = LaunchRequest(
            str(path) if path else None, settings.context_window, settings.slots or 1, str(settings.cache_dir)
        )
        return json.dumps(dataclasses.asdict(request))

    async def _start(self, request: str) -> None:
        """Returns when a supervisor owns the launch folder: this one, or one that another process started meanwhile."""
        with self._shared.log.open("ab") as log:
            # -P keeps the current folder, which may be anyone's project, off the module path.
            command = [sys.executable, "-P", "-m", SUPERVISOR, str(self._shared.folder), request]
            await anyio.run_process(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/", check=False, start_new_session=True
            )

    async def _remark(self, state: LaunchState, request: str, sink: Sink) -> None:
        if state.warning:
            await sink(Notice(state.warning, kind="launch"))
        if state.order != request:
            shared = "Another ossbridge had launched llama-server with other settings, and that server is used."
            await sink(Notice(f"{shared} Yours apply once every process that uses it has ended.", kind="launch"))
