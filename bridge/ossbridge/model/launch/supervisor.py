"""The detached process that owns the launched server. Arguments: the launch folder, and a `LaunchRequest` as JSON."""

import json
import os
import socket
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio
import httpx2

from ossbridge.errors import ServerError
from ossbridge.http_client import HttpClient
from ossbridge.model.launch import fetch
from ossbridge.model.launch.folder import LaunchFolder, LaunchRequest, LaunchState
from ossbridge.workspace.commands.processes import child

POLL_SECONDS = 0.2
OWNER_TRIES = 20
"""A user that looks for an owner holds the lock for an instant."""
NOT_INHERITED = ("LLAMA_API_KEY", "LLAMA_ARG_API_", "LLAMA_ARG_SSL_")
"""These are for the user's own server. This one would then want a key, another path or TLS of us."""


def server_command(program: str, model: str, port: int, request: LaunchRequest) -> list[str]:
    window = ["--ctx-size", str(request.window * request.slots)] if request.window else []
    return [
        *(program, "--model", model, "--host", "127.0.0.1", "--port", str(port), "--jinja", "--no-webui"),
        # A stated number gives each slot a window of its own; otherwise four slots share one.
        *("--parallel", str(request.slots), *window),
        # With GPT-OSS's sliding window the cache goes back only to a checkpoint. The default 32 are used up by a
        # long task, and the next task would then evaluate the whole prompt again.
        *("--swa-checkpoints", "128"),
    ]


class Supervisor:
    def __init__(self, shared: LaunchFolder, request: str) -> None:
        self._shared = shared
        self._request = LaunchRequest(**json.loads(request))
        self._state = LaunchState(order=request)

    def post(self, **news: str) -> None:
        self._state = replace(self._state, **news)  # type: ignore[arg-type]
        self._shared.write(self._state)

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._stop_when_unused, group.cancel_scope)
            try:
                await self._serve()
            except (ServerError, OSError) as error:
                self.post(url="", error=str(error))
            group.cancel_scope.cancel()

    async def _stop_when_unused(self, scope: anyio.CancelScope) -> None:
        while not self._shared.users.try_acquire():
            await anyio.sleep(POLL_SECONDS)
        self.post(url="")
        scope.cancel()

    async def _serve(self) -> None:
        def report(doing: str) -> None:
            self.post(doing=doing)

        cache = Path(self._request.cache_dir)
        # The model first: if that is refused, no program need be installed.
        model = self._request.model_path or await anyio.to_thread.run_sync(
            fetch.weights, cache, report, abandon_on_cancel=True
        )
        program, warning = await fetch.program(cache, report)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.post(doing=f"Loading {Path(model).name} into llama-server", warning=warning)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        # Given no window, llama-server takes what fits in memory, down to this for each slot.
        environment = {"LLAMA_ARG_FIT_CTX": "32768", **inherited}
        with self._shared.log.open("wb") as log:
            command = server_command(program, model, port, self._request)
            async with (
                child(command, env=environment, stdout=log, stderr=log) as server,
                anyio.create_task_group() as group,
            ):
                group.start_soon(self._announce, f"http://127.0.0.1:{port}")
                code = await server.wait()
                group.cancel_scope.cancel()
        lines = self._shared.log.read_text(errors="replace").splitlines()
        said = "\n".join([line for line in lines if "error" in line.lower()][-3:] or lines[-3:])
        raise ServerError(
            f"llama-server ended with code {code}:\n{said}\nCheck that {model} is a whole GGUF file and fits in "
            f"memory; a smaller context_window needs less. The log is {self._shared.log}."
        )

    async def _announce(self, url: str) -> None:
        async with HttpClient(trust_env=False) as client:
            while True:
                with suppress(httpx2.TransportError):
                    if (await client.get(f"{url}/health")).is_success:
                        return self.post(url=url)
                await anyio.sleep(POLL_SECONDS)


def main(folder: str, request: str) -> None:
    shared = LaunchFolder(Path(folder))
    for _ in range(OWNER_TRIES):
        if shared.owner.try_acquire():
            break
        time.sleep(0.01)
    else:
        return
    supervisor = Supervisor(shared, request)
    supervisor.post()
    # The parent's exit tells the launcher that the launch folder is owned. The child keeps the lock.
    if os.fork() == 0:
        anyio.run(supervisor.run)
    # A download's thread cannot be stopped, and must not keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
