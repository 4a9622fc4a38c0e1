"""Whether a task costs more for the tasks before it in its session."""

import time
from statistics import median

import anyio

from figures import Findings, Target
from ossbridge import Bridge, Settings, events
from rig.isolation import Room, fresh_room
from rig.replies import Call, Reply
from rig.script import source_files
from rig.server import Request, Server
from rig.trial import Invalid

EARLY, LATE, AROUND = 20, 200, 10
"""A task's cost is the mean of those within `AROUND` of it, so that compactions count in both."""
WINDOW = 8_192
FILES = 5


def measure(server: Server, runs: int) -> Findings:
    samples = []
    for _ in range(runs):
        with fresh_room() as room, server.route(_answer) as url:
            room.commit(source_files(FILES))
            costs = anyio.run(_session, room, url, backend_options={"use_uvloop": True})
        samples.append([sum(costs[number - AROUND : number + AROUND]) / (2 * AROUND) for number in (EARLY, LATE)])
    early, late = map(median, zip(*samples, strict=True))
    return Findings(targets=[Target(f"Task {LATE} of a session", "ms of CPU", late, early, f"task {EARLY}", 1.25)])


def _answer(request: Request) -> Reply:
    """Each task reads one file and answers. A request without tools is for a summary."""
    messages = request.body["messages"]
    if not request.body.get("tools") or messages[-1]["role"] == "tool":
        return Reply("## Goal\nRead the files.")
    return Reply(call=Call("open_file", {"path": messages[-1]["content"].split()[-1]}))


async def _session(room: Room, url: str) -> list[float]:
    names, costs = list(source_files(FILES)), []
    async with Bridge(Settings(home=room.home, server_url=url, context_window=WINDOW)) as bridge:
        session = (await bridge.new_session(room.project)).id
        for number in range(LATE + AROUND):
            began = time.thread_time()
            receipt = await bridge.run(f"Read {names[number % FILES]}", session_id=session)
            costs.append(1000 * (time.thread_time() - began))
            if receipt.status != "completed":
                raise Invalid(f"Task {number} ended as {receipt.status}: {receipt.error}")
        if not any(
            isinstance(record.event, events.Compacted) and record.event.summary for record in bridge.records(session)
        ):
            raise Invalid("The session was never summarised.")
    return costs
