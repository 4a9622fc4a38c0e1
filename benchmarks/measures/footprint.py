"""What each harness costs: prompt tokens, time for a round, memory, and time to start."""

import json
import re
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from figures import Comparison, Findings, Target
from measures import idle
from ossbridge.agent.shown_code import HEADING
from rig.harnesses import CODEX, FAST_AGENT, FAST_AGENT_MCP, HARNESSES, OURS, OURS_ACP, OURS_MCP, PI, Harness
from rig.install import CACHE
from rig.isolation import fresh_room
from rig.replies import Json, Reply
from rig.script import TASK, Step, Tools, mark, source_files
from rig.server import Server
from rig.trial import Invalid, Trial, started

ROUNDS = 30
SDKS = {OURS_MCP: ("mcp.server", FAST_AGENT_MCP), OURS_ACP: ("acp", FAST_AGENT)}
"""For each door, the module that it cannot do without, and fast-agent's door of the same protocol."""
COUNT_TOKENS = "console.log(require('gpt-tokenizer/encoding/o200k_base').countTokens(fs.readFileSync(0, 'utf8')))"


@dataclass(frozen=True)
class Sample:
    prompt: str
    read: float
    shell: float
    memory: float
    start: float


def measure(server: Server, runs: int) -> Findings:
    samples: defaultdict[Harness, list[Sample]] = defaultdict(list)
    starts: defaultdict[str, list[float]] = defaultdict(list)
    # The harnesses take turns, so that a slow minute falls on all of them.
    for _ in range(runs):
        for harness in HARNESSES:
            samples[harness].append(sample(server, harness))
        with started(server, FAST_AGENT_MCP, _plan, source_files(1)) as trial:
            starts[FAST_AGENT_MCP.name].append(trial.start_seconds)
        starts[FAST_AGENT.name].append(samples[FAST_AGENT][-1].start)
        for module, _ in SDKS.values():
            starts[module].append(_import_seconds(module))

    def medians(figure: str) -> dict[str, float]:
        return {harness.name: median(getattr(one, figure) for one in found) for harness, found in samples.items()}

    tokens = Comparison("System prompt and tools", "tokens", {h.name: _tokens(s[0].prompt) for h, s in samples.items()})
    read = Comparison("File-read round", "ms", medians("read"))
    shell = Comparison("Shell round", "ms", medians("shell"))
    memory = Comparison("Peak memory", "MiB", medians("memory"))
    start = Comparison("Start to initialize", "s", medians("start"))
    targets = [
        Target(tokens.title, tokens.unit, _worse_door(tokens), 700, "the budget"),
        _against(read, PI, 0.5),
        _against(shell, PI, 1),
        _against(memory, PI, 0.6),
    ]
    for door, (module, peer) in SDKS.items():
        title, seconds = f"Start of {door.name}", start.values[door.name]
        if door is OURS_ACP:
            targets.append(Target(title, "s", seconds, median(starts[module]), f"import {module}", 1.25))
        targets.append(Target(title, "s", seconds, median(starts[peer.name]), peer.name, 0.5))
    findings = Findings([tokens, read, shell, memory, start], targets)
    findings.add(idle.measure(server, runs, median(starts["mcp.server"]), start.values[CODEX.name]))
    return findings


def sample(server: Server, harness: Harness) -> Sample:
    with started(server, harness, _plan, source_files(ROUNDS)) as trial:
        if not (trial.work() and _did_every_step(trial)):
            steps = len(trial.script.requests)
            raise Invalid(f"{harness.name} did not do the task, in {steps} requests:\n{trial.room.log.read_text()}")
        rounds, prompt = trial.round_milliseconds(), _prompt(trial.script.requests[0].body)
        return Sample(prompt, median(rounds[::2]), median(rounds[1::2]), trial.peak_mebibytes(), trial.start_seconds)


def _plan(tools: Tools) -> list[Step]:
    """A read and a command, by turns. Each command writes a file, so that there is a change to track."""
    pairs = ((tools.read(number), tools.shell(f"echo {number} > out{number}.txt")) for number in range(ROUNDS))
    return [Reply(call=call) for pair in pairs for call in pair]


def _did_every_step(trial: Trial) -> bool:
    return trial.script.finished and all(
        mark(number).encode() in trial.script.requests[2 * number + 1].raw
        and (trial.room.project / f"out{number}.txt").exists()
        for number in range(ROUNDS)
    )


def _prompt(body: Json) -> str:
    """All that the first request gives the model to read, but the task and the code that ossbridge shows for it."""
    contents = [message.get("content") or "" for message in body.get("messages") or body["input"]]
    texts = [one if isinstance(one, str) else "".join(part.get("text", "") for part in one) for one in contents]
    tools = json.dumps(body["tools"], separators=(",", ":"), ensure_ascii=False)
    whole = "".join([body.get("instructions", ""), *texts, tools])
    return re.sub(f"(?s)(?:{re.escape(HEADING)}.*?)?{re.escape(TASK)}", "", whole)


def _tokens(text: str) -> int:
    return int(subprocess.check_output(["node", "-e", COUNT_TOKENS], cwd=CACHE / "tokenizer", input=text.encode()))


def _import_seconds(module: str) -> float:
    with fresh_room() as room:
        began = time.perf_counter()
        with room.running([f"{CACHE}/ossbridge/bin/python", "-uc", f"import {module}; print()"], {}) as process:
            if not (process.stdout and process.stdout.readline()):
                raise Invalid(room.log.read_text())
            return time.perf_counter() - began


def _worse_door(figure: Comparison) -> float:
    return max(figure.values[door.name] for door in OURS)


def _against(figure: Comparison, peer: Harness, factor: float) -> Target:
    return Target(figure.title, figure.unit, _worse_door(figure), figure.values[peer.name], peer.name, factor)
