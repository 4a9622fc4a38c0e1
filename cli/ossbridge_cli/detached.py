"""Runs a task in a process of its own, so that it goes on after the command has returned."""

import json
import os
import sys

import anyio

from ossbridge import BadInput, Bridge, BridgeError, Settings, TaskOptions
from ossbridge_cli.runtime import interrupts, with_bridge


async def start_detached(prompt: str, options: TaskOptions, *, launch: bool | None) -> str:
    """The session's id, once the task has started. A bad request is raised here, as `Bridge.start` would."""
    order = json.dumps({"prompt": prompt, "options": options, "launch": launch}).encode()
    # -P keeps the current folder, which is somebody's project, off the module path.
    command = [sys.executable, "-P", "-m", "ossbridge_cli.detached"]
    ended = await anyio.run_process(command, input=order, check=False, start_new_session=True, cwd="/")
    if not ended.stdout:
        raise BridgeError(f"The task's process did not start. {ended.stderr.decode(errors='replace')[-1000:]}")
    reply = json.loads(ended.stdout)
    if "error" in reply:
        raise BadInput(reply["error"])
    return str(reply["session_id"])


def _reply(**reply: str) -> None:
    """Letting go of the pipes ends the starter's wait."""
    print(json.dumps(reply), flush=True)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)


def _main() -> None:
    order = json.load(sys.stdin)

    async def work(bridge: Bridge) -> None:
        with interrupts() as stop:
            session_id = await bridge.start(order["prompt"], **order["options"])
            _reply(session_id=session_id)
            await stop.unless_stopped(lambda: bridge.wait(session_id))

    try:
        with_bridge(Settings.load(launch=order["launch"]), work)
    except BridgeError as error:
        _reply(error=str(error))


# The starter waits for its child, so the work is left to a grandchild.
if __name__ == "__main__" and os.fork() == 0:
    _main()
