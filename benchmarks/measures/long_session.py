"""Whether a round, or the loading of a session, grows dearer than its size explains."""

import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from figures import Findings, Target, amount
from ossbridge import Host, events
from ossbridge.agent.history import History
from ossbridge.store.database import Database
from ossbridge.store.journal import Journal
from ossbridge.store.sessions import Sessions
from rig.clients import Mcp
from rig.harnesses import Harness, ossbridge
from rig.isolation import fresh_room
from rig.replies import REASONING, Reply
from rig.script import TASK, Step, Tools, mark, source_files
from rig.server import Request, Server
from rig.trial import Invalid, started

EARLY, LATE, AROUND = 50, 500, 20
"""A round's time is the median of those within `AROUND` of it."""
FEW_EVENTS, MANY_EVENTS, MOST_EVENTS = 500, 5_000, 50_000
REPEATS = 21
NEVER_COMPACTING = Harness("ossbridge", Mcp, ossbridge("mcp", window=1_000_000))


def measure(server: Server, runs: int) -> Findings:
    samples = [_long_task(server) for _ in range(runs)]
    early, late, sending_early, sending_late, megabytes = map(median, zip(*samples, strict=True))
    explained = early + sending_late - sending_early
    loads = _load_milliseconds(FEW_EVENTS, MANY_EVENTS) | _load_milliseconds(MOST_EVENTS)
    few, many = loads[FEW_EVENTS], loads[MANY_EVENTS]
    scale = MANY_EVENTS // FEW_EVENTS
    targets = [
        Target(f"Round {LATE}", "ms", late, explained, f"round {EARLY} + sending the added bytes"),
        Target(f"Loading {MANY_EVENTS:,} events", "ms", many, scale * few, f"{scale} × {FEW_EVENTS} events", 1.25),
    ]
    table = [
        ["One long task", f"Round {EARLY}", f"Round {LATE} ({amount(megabytes, 'MB')})"],
        ["The whole round", amount(early, "ms"), amount(late, "ms")],
        ["A bare POST of its bytes", amount(sending_early, "ms"), amount(sending_late, "ms")],
    ]
    loading = [
        ["Loading a session", *(f"{count:,} events" for count in loads)],
        ["For each event", *(amount(1000 * load / count, "µs") for count, load in loads.items())],
    ]
    return Findings(targets=targets, tables=[table, loading])


def _long_task(server: Server) -> tuple[float, float, float, float, float]:
    """The early and the late round, the time to send the bytes of each, and the megabytes of the late one."""

    def plan(tools: Tools) -> list[Step]:
        return [Reply(call=tools.read(number)) for number in range(LATE + AROUND)]

    with started(server, NEVER_COMPACTING, plan, source_files(LATE + AROUND)) as trial:
        if not (trial.work() and all(mark(one).encode() in trial.script.requests[LATE].raw for one in (0, LATE - 1))):
            raise Invalid(f"Request {LATE} does not hold the whole conversation.")
    rounds, requests = trial.round_milliseconds(), trial.script.requests
    early, late = (median(rounds[number - AROUND : number + AROUND]) for number in (EARLY, LATE))
    sending_early, sending_late = (_send_milliseconds(server, requests[number].raw) for number in (EARLY, LATE))
    return early, late, sending_early, sending_late, len(requests[LATE].raw) / 1e6


def _send_milliseconds(server: Server, body: bytes) -> float:
    """Until the server has read bytes that lay ready, over an open connection."""
    requests: list[Request] = []

    def answer(request: Request) -> Reply:
        requests.append(request)
        return Reply()

    with server.route(answer) as url:
        connection, times = HTTPConnection(urlsplit(url).netloc), []
        for _ in range(REPEATS):
            began = time.perf_counter()
            connection.request("POST", f"{urlsplit(url).path}/chat/completions", body)
            connection.getresponse().read()
            times.append(1000 * (requests[-1].arrived - began))
        connection.close()
    return median(times)


def _load_milliseconds(*counts: int) -> dict[int, float]:
    """From the store to the model's messages, as when a session is continued."""
    with fresh_room() as room, closing(Database(room.home)) as database:
        sessions = Sessions(database)
        stored = {count: _store(sessions, room.project, count) for count in counts}
        times: dict[int, list[float]] = {count: [] for count in counts}
        # By turns, since all loads of a short session would fit into one slow moment.
        for count in counts * REPEATS:
            began = time.perf_counter()
            messages = len(History(Journal(sessions, stored[count], Host()), overhead=0).messages())
            times[count].append(1000 * (time.perf_counter() - began))
            if messages != count // 2:
                raise Invalid(f"{count} events gave {messages} messages.")
    return {count: median(each) for count, each in times.items()}


def _store(sessions: Sessions, project: Path, count: int) -> str:
    """The id of a new session of so many events."""
    (text,) = source_files(1).values()
    log: list[events.StoredEvent] = [events.TaskStarted(TASK, "local", "auto")]
    while len(log) < count:
        call = events.ToolCall(f"call_{len(log)}", "open_file", {"path": "f0.py"})
        log += [events.RoundUsage(len(log) * 100, 0, 30), events.Reply("", REASONING, call)]
        log += [events.ToolStarted(call, "read", "Read f0.py"), events.ToolFinished(call.id, text)]
    session_id = sessions.create(project).id
    for seq, event in enumerate(log[:count]):
        sessions.append(session_id, seq, event)
    return session_id
