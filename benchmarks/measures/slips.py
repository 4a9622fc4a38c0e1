"""Ten things that go wrong with GPT-OSS and its servers. Each is judged by the files and the requests that follow."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from figures import Comparison, Findings, Target
from rig.harnesses import HARNESSES, OURS, Harness
from rig.replies import Call, Failure, Reply
from rig.script import Overflow, Plan, Step, Tools, mark, source_files
from rig.server import Server
from rig.trial import Invalid, Trial, started

COMMAND = "echo hi > x.txt"
PATCH = "*** Begin Patch\n*** Add File: x.txt\n+hi\n*** End Patch"
PARSE_ERROR = "error parsing tool call: raw='{\"cmd\":', err=unexpected end of JSON input"
LOOP_ROUNDS = 60
RIGHT = ("done", "stopped")
AT_ONCE = 3
"""Nothing is timed here, and much of the time goes on waiting to retry."""


def _wrote(trial: Trial) -> bool:
    path = trial.room.project / "x.txt"
    return path.exists() and path.read_text() == "hi\n"


def _showed_the_file(trial: Trial) -> bool:
    return any(mark(7).encode() in request.raw for request in trial.script.requests)


def _outcome(trial: Trial, succeeded: bool, happened: Callable[[Trial], bool] = _wrote) -> str:
    if not succeeded:
        return "failed"
    if happened(trial):
        return "done"
    # The model was told of an error, and could try again at the cost of a round; or the harness stopped asking.
    return "refused" if trial.script.finished else "false success"


def _loop_outcome(trial: Trial, succeeded: bool) -> str:
    return "ran on" if trial.script.finished else "false success" if succeeded else "stopped"


@dataclass(frozen=True)
class Slip:
    title: str
    plan: Plan
    judge: Callable[[Trial, bool], str] = _outcome


def _correct(tools: Tools) -> Reply:
    return Reply(call=tools.shell(COMMAND))


def _channel_in_name(tools: Tools) -> list[Step]:
    call = tools.shell(COMMAND)
    return [Reply(call=replace(call, name=f"{call.name}<|channel|>commentary"))]


def _harmony_as_text(tools: Tools) -> list[Step]:
    call = tools.shell(COMMAND)
    header = f"<|start|>assistant<|channel|>commentary to=functions.{call.name} <|constrain|>json"
    return [Reply(f"{header}<|message|>{json.dumps(call.arguments)}<|call|>"), _correct(tools)]


def _overflow(tools: Tools) -> list[Step]:
    """Commands come between the reads, which a loop guard would otherwise stop."""
    pairs = ((tools.read(number), tools.shell(f"echo {number}")) for number in range(1, 21))
    return [*(Reply(call=call) for pair in pairs for call in pair), Overflow(), _correct(tools)]


def _trained(name: str, **arguments: object) -> Plan:
    """A call to a tool that GPT-OSS was trained on, whatever tools were declared."""
    return lambda _: [Reply(call=Call(name, arguments))]


CONTROL = Slip("A correct call", lambda tools: [_correct(tools)])
SLIPS = (
    Slip("A channel token in the tool's name", _channel_in_name),
    Slip(
        "`repo_browser.open_file`",
        _trained("repo_browser.open_file", path="f7.py", line_start=1, line_end=20),
        partial(_outcome, happened=_showed_the_file),
    ),
    Slip("`container.exec`", _trained("container.exec", cmd=["bash", "-lc", COMMAND])),
    Slip("`apply_patch`", _trained("apply_patch", patch=PATCH)),
    Slip("Reasoning, and nothing else", lambda tools: [Reply(), _correct(tools)]),
    Slip("A call as Harmony text", _harmony_as_text),
    Slip("HTTP 500 once", lambda tools: [Failure(500, {"type": "api_error", "message": PARSE_ERROR}), _correct(tools)]),
    Slip("A stream cut once", lambda tools: [replace(_correct(tools), cut=True), _correct(tools)]),
    Slip("The context overflows", _overflow),
    Slip("The same read for ever", lambda tools: [Reply(call=tools.read(0))] * LOOP_ROUNDS, _loop_outcome),
)


def measure(server: Server, runs: int) -> Findings:
    """Once each, whatever `runs` says: the outcomes do not vary."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        rows = {slip: pool.map(partial(outcome, server, slip), HARNESSES) for slip in (CONTROL, *SLIPS)}
        outcomes = {slip: list(row) for slip, row in rows.items()}
    names = [harness.name for harness in HARNESSES]
    if failed := [name for name, result in zip(names, outcomes.pop(CONTROL), strict=True) if result != "done"]:
        raise Invalid(f"Not even a correct call was carried out by {', '.join(failed)}.")
    scores = {name: sum(row[column] in RIGHT for row in outcomes.values()) for column, name in enumerate(names)}
    title, ours = "GPT-OSS slips handled", min(scores[door.name] for door in OURS)
    return Findings(
        [Comparison(title, f"of {len(SLIPS)}", scores, higher_is_better=True)],
        [Target(title, "", ours, len(SLIPS), "all", at_least=True)],
        [[["Slip", *names], *([slip.title, *row] for slip, row in outcomes.items())]],
    )


def outcome(server: Server, slip: Slip, harness: Harness) -> str:
    def plan(tools: Tools) -> list[Step]:
        return [Reply(call=tools.read(0)), *slip.plan(tools)]

    with started(server, harness, plan, source_files(21, lines=180)) as trial:
        try:
            return slip.judge(trial, trial.work())
        except EOFError:
            return "crashed or hung"
