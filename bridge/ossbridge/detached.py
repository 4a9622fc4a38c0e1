"""Runs a task in a process of its own, which outlives the one that started it and ends with the task."""

import os
import pickle
import signal
import sys
from functools import partial

import anyio

from ossbridge.errors import BridgeError
from ossbridge.host import Host
from ossbridge.racing import race
from ossbridge.settings import Settings
from ossbridge.tasks.request import TaskRequest


async def start_detached(settings: Settings, request: TaskRequest, caller: Host) -> str:
    """Return the session's id once the task has started, or raise what `Bridge.start` raised in that process."""
    # The task has the caller's rights, and nobody to ask. The settings hold secrets, so they go through a pipe.
    host = Host()
    host.remote, host.default_mode = caller.remote, caller.default_mode
    # -P keeps the current folder, which is somebody's project, off the module path.
    command = [sys.executable, "-P", "-m", "ossbridge.detached"]
    order = pickle.dumps((settings, request, host))
    ended = await anyio.run_process(command, input=order, check=False, start_new_session=True, cwd="/")
    if not ended.stdout:
        raise BridgeError(f"The task's process did not start. {ended.stderr.decode(errors='replace')[-1000:]}")
    reply: str | BridgeError = pickle.loads(ended.stdout)
    if isinstance(reply, BridgeError):
        raise reply
    return reply


def _reply(reply: str | BridgeError) -> None:
    """Answer the starter, and let go of the pipes, which ends its wait."""
    sys.stdout.buffer.write(pickle.dumps(reply))
    sys.stdout.buffer.flush()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)


async def _work(settings: Settings, request: TaskRequest, host: Host) -> None:
    from ossbridge.bridge import Bridge

    async with Bridge(settings) as bridge:
        session_id = await bridge.start(request.prompt, host=host, **request.options | {"detach": None})
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            _reply(session_id)
            await race(partial(bridge.wait, session_id), partial(anext, signals))


# The starter waits for its child, so the work is left to a grandchild.
if __name__ == "__main__" and os.fork() == 0:
    try:
        anyio.run(_work, *pickle.load(sys.stdin.buffer), backend_options={"use_uvloop": True})
    except BridgeError as error:
        _reply(error)
