"""What ossbridge costs before it works: an MCP server that nobody calls, and the commands that only read."""

import json
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from figures import Findings, Target, amount
from rig.clients import Mcp
from rig.harnesses import OURS_MCP, Launch
from rig.install import CACHE, program
from rig.isolation import Room, fresh_room, mebibytes
from rig.script import Script, source_files
from rig.server import Server
from rig.trial import Invalid

USUAL, AT_ONCE = "As usual", "With the SDK loaded at the start"
START, MEMORY, RESULT, CALL = "Start", "Idle memory", "Start to first result", "First call to its result"
UNITS = {START: "s", MEMORY: "MiB", RESULT: "s", CALL: "s"}
BARE = "python -c pass"


class Conversation(Mcp):
    def ask_for_the_sdk(self) -> None:
        """Only the SDK knows what to do with this, and it does nothing."""
        self._send(jsonrpc="2.0", method="notifications/unheard")

    def list_tools(self) -> None:
        if not self._call("tools/list").get("tools"):
            raise Invalid("The MCP server listed no tools.")


def measure(server: Server, runs: int, sdk_seconds: float, codex_seconds: float) -> Findings:
    """The two references are the SDK's import and Codex's start, from the same run."""
    figures: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    commands: defaultdict[str, list[float]] = defaultdict(list)
    for _ in range(runs):
        with fresh_room() as room:
            room.commit(source_files(1))
            with server.route(lambda request: Script(lambda tools: [], room.project).answer(request)) as url:
                for case in (USUAL, AT_ONCE):
                    for title, value in _conversation(room, OURS_MCP.launch(url), case).items():
                        figures[case, title].append(value)
            for name, seconds in _commands(room):
                commands[name].append(seconds)

    of = {key: median(values) for key, values in figures.items()}
    targets = [
        Target(f"Start of {OURS_MCP.name}", "s", of[USUAL, START], sdk_seconds, "import mcp.server", 0.2),
        Target(f"Start of {OURS_MCP.name}", "s", of[USUAL, START], codex_seconds, "Codex"),
        Target(f"{MEMORY} of {OURS_MCP.name}", "MiB", of[USUAL, MEMORY], 25, "the budget"),
        Target(RESULT, "s", of[USUAL, RESULT], of[AT_ONCE, RESULT], "the SDK loaded at the start"),
    ]
    cases = [[OURS_MCP.name, *UNITS]]
    cases += [[case, *(amount(of[case, t], unit) for t, unit in UNITS.items())] for case in (USUAL, AT_ONCE)]
    times = [["Command", "Time", f"Against {BARE}"]]
    for name, values in commands.items():
        times.append([name, amount(1000 * median(values), "ms"), amount(median(values) / median(commands[BARE]))])
    return Findings(targets=targets, tables=[cases, times])


def _conversation(room: Room, launch: Launch, case: str) -> dict[str, float]:
    """The handshake, the list, and a task that the model answers at once."""
    began = time.perf_counter()
    with room.running(launch.command, launch.variables) as process:
        client = Conversation(process)
        try:
            if case == AT_ONCE:
                client.ask_for_the_sdk()
            client.initialize()
            start = time.perf_counter() - began
            client.list_tools()
            listed = time.perf_counter() - began
            memory, called = mebibytes(process.pid, peak=False), time.perf_counter()
            if not client.work(room.project):
                raise EOFError
        except EOFError:
            raise Invalid(f"The MCP server did not do its first task:\n{room.log.read_text()}") from None
        call = time.perf_counter() - called
        return {START: start, MEMORY: memory, RESULT: listed + call, CALL: call}


def _commands(room: Room) -> Iterator[tuple[str, float]]:
    def run(*command: str) -> bytes:
        done = subprocess.run(command, cwd=room.project, env=room.environment, capture_output=True)
        if done.returncode:
            raise Invalid(f"{' '.join(command)} failed:\n{done.stderr.decode()}")
        return done.stdout

    session = json.loads(run(program("ossbridge"), "sessions", "--json"))[0]["session_id"]
    ours = (["--help"], ["config"], ["sessions"], ["show", session])
    named = {f"ossbridge {words[0]}": [program("ossbridge"), *words] for words in ours}
    for name, command in ({BARE: [f"{CACHE}/ossbridge/bin/python", "-c", "pass"]} | named).items():
        began = time.perf_counter()
        run(*command)
        yield name, time.perf_counter() - began
