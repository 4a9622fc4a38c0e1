"""A hundred sessions at once over HTTP, each with a client and a folder of its own."""

import re
import time
from pathlib import Path

import anyio
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from figures import Findings, Target, amount
from rig.harnesses import ossbridge
from rig.isolation import Room, fresh_room, mebibytes
from rig.replies import Call, Reply
from rig.server import Request, Server
from rig.trial import Invalid

SESSIONS = 100
WAVES = 3
TOKEN = "only-for-the-benchmark"
SETTLING_SECONDS = 3


def measure(server: Server, runs: int) -> Findings:
    """Several waves on one server, which tell a leak from memory that is kept for reuse."""
    table, right = [["Sessions at once", "Right", "Time", "Peak memory", "Memory afterwards"]], []
    with fresh_room() as room, server.route(_answer) as model_url:
        launch = ossbridge("serve", "--port", "0")(model_url)
        with room.running(launch.command, {**launch.variables, "OSSBRIDGE_TOKEN": TOKEN}) as process:
            url, resting = _url(room), []
            for wave, size in enumerate((1, *[SESSIONS] * WAVES)):
                began = time.perf_counter()
                right.append(anyio.run(_wave, url, [room.project / f"job-{wave}-{one}" for one in range(size)]))
                seconds = time.perf_counter() - began
                time.sleep(SETTLING_SECONDS)
                resting.append(mebibytes(process.pid, peak=False))
                memory = amount(mebibytes(process.pid, peak=True), "MiB"), amount(resting[-1], "MiB")
                table.append([str(size), str(right[-1]), amount(seconds, "s"), *memory])
    targets = [
        Target(f"Right results of {SESSIONS} sessions at once", "", min(right[1:]), SESSIONS, "all", at_least=True),
        Target(f"Memory after {WAVES} such waves", "MiB", resting[-1], resting[0], "after one session", 1.1),
    ]
    return Findings(targets=targets, tables=[table])


def _answer(request: Request) -> Reply:
    """Write the job's name with a command, read it back, and answer with what was read."""
    messages = request.body["messages"]
    name = messages[1]["content"].split()[-1]
    calls = [
        Call("exec", {"cmd": ["bash", "-lc", f"echo {name} > {name}.txt"]}),
        Call("open_file", {"path": f"{name}.txt"}),
    ]
    step = sum(message["role"] == "tool" for message in messages)
    return Reply(call=calls[step]) if step < len(calls) else Reply(f"It says {messages[-1]['content'].split()[-1]}")


def _url(room: Room) -> str:
    for _ in range(300):
        if found := re.search(r"http://\S+/mcp", room.log.read_text()):
            return found[0]
        time.sleep(0.1)
    raise Invalid(f"ossbridge serve did not start:\n{room.log.read_text()}")


async def _wave(url: str, folders: list[Path]) -> int:
    """How many got their own result."""
    right: list[bool] = []

    async def session(folder: Path) -> None:
        folder.mkdir()
        async with Client(streamable_http_client(url, http_client=http)) as client:
            task = {"prompt": f"Do {folder.name}", "cwd": str(folder), "wait_seconds": 120}
            receipt = (await client.call_tool("run_task", task)).structured_content
        changed = [change["path"] for change in receipt.get("changes", ())]
        right.append(
            receipt["status"] == "completed"
            and receipt["answer"].endswith(folder.name)
            and changed == [f"{folder.name}.txt"]
            and (folder / changed[0]).read_text() == f"{folder.name}\n"
        )

    headers, limits = {"Authorization": f"Bearer {TOKEN}"}, httpx2.Limits(max_connections=None)
    async with (
        httpx2.AsyncClient(headers=headers, limits=limits, timeout=180, trust_env=False) as http,
        anyio.create_task_group() as sessions,
    ):
        for folder in folders:
            sessions.start_soon(session, folder)
    return sum(right)
