"""How long `ossbridge stats` takes on a store that has been used for years."""

import json
import subprocess
import time
from statistics import median

import anyio

from figures import Findings, Target
from ossbridge import Change, CheckResult, Receipt, Usage, events
from ossbridge.store.database import Database
from ossbridge.store.sessions import Sessions
from rig.install import program
from rig.isolation import Room, fresh_room
from rig.script import TASK, source_files
from rig.server import Server
from rig.trial import Invalid

TASKS, ROUNDS = 10_000, 5


def measure(server: Server, runs: int) -> Findings:
    with fresh_room() as room:
        anyio.run(_fill, room)
        times = []
        for _ in range(runs):
            began, environment = time.perf_counter(), room.environment | {"OSSBRIDGE_HOME": str(room.home)}
            printed = subprocess.check_output([program("ossbridge"), "stats", "--json"], env=environment)
            times.append(time.perf_counter() - began)
    if json.loads(printed)["tasks"] != TASKS:
        raise Invalid(f"stats did not count {TASKS} tasks: {printed!r}")
    return Findings(targets=[Target(f"`stats` on {TASKS:,} tasks, with its start", "s", median(times), 1, "a second")])


async def _fill(room: Room) -> None:
    (text,), store = source_files(1).values(), Sessions(Database(room.home))
    call, check = events.ToolCall("call", "open_file", {"path": "f0.py"}), CheckResult("pytest", True, 0)
    one_round: list[events.StoredEvent] = [events.RoundUsage(1000, 900, 30), events.Reply(call=call)]
    one_round += [events.ToolStarted(call, "read", "Read f0.py"), events.ToolFinished(call.id, text)]
    async with store.database.writing():
        for _ in range(TASKS):
            session = store.create(room.project).id
            changes = (Change("f0.py", "modified", 1, 1),)
            receipt = Receipt("completed", session, "", changes=changes, diff=text, check=check, usage=Usage(ROUNDS))
            log = [events.TaskStarted(TASK, "local", "auto"), events.Checked(check, True), *one_round * ROUNDS]
            for seq, event in enumerate((*log, events.Checked(check), events.TaskEnded(receipt))):
                store.append(session, seq, event)
    store.database.close()
