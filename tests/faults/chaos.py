"""A model server that does its task and misbehaves, and keeps the truth of what it sent whole."""

import itertools
import json
import socket
import threading
import time
from collections import Counter
from dataclasses import dataclass, field, replace

from faults.accents import ACCENTS
from support.canned import RESET, SILENCE, Answer, CannedServer, as_json, error, event, listing
from support.dialects import CALLS, THOUGHTS
from support.scripted import Turn

WINDOW = 4096
"""Enforced but not advertised, and small enough that sessions outgrow it."""


def before_the_end(chance, pieces):
    return "".join(pieces[:-1])[: chance.randrange(len("".join(pieces[:-1])) + 1)]


def whole_events(chance, pieces):
    return pieces[: chance.randrange(len(pieces))]


def spoiled(chance, pieces, garbage):
    index = chance.randrange(len(pieces))
    return Answer([*pieces[:index], garbage, *pieces[index + 1 :]])


BROKEN_STREAMS = {
    "cut at a byte": lambda chance, pieces: Answer([before_the_end(chance, pieces)]),
    "cut between events": lambda chance, pieces: Answer([*whole_events(chance, pieces), "data: [DONE]\n\n"]),
    "reset": lambda chance, pieces: Answer([before_the_end(chance, pieces), RESET]),
    "stall": lambda chance, pieces: Answer([before_the_end(chance, pieces), SILENCE]),
    "garbage": lambda chance, pieces: spoiled(chance, pieces, b"\xff" + chance.randbytes(80) + b"\n"),
    "error in the stream": lambda chance, pieces: spoiled(chance, pieces, event({"error": {"message": "CUDA error"}})),
    "web page": lambda chance, pieces: Answer(["<html>Sign in</html>"], chance.choice([200, 502]), "text/html"),
    "429": lambda chance, pieces: as_json({"error": "slow down"}, 429, Retry_After=chance.choice(["0", "600", "soon"])),
    "5xx": lambda chance, pieces: error(chance.choice([500, 502, 503, 504]), "internal error"),
    "400": lambda chance, pieces: error(400, "bad request"),
    "loading": lambda chance, pieces: error(503, "Loading model"),
    "error under 200": lambda chance, pieces: error(200, "worker died"),
    "unparsed reply": lambda chance, pieces: error(500, "unexpected tokens remaining in message header"),
    # llama-server says this when other requests have filled the pool that its slots share.
    "passing overflow": lambda chance, pieces: error(500, "Context size has been exceeded."),
}
BROKEN_REPLIES = {
    "empty reply": lambda turn: Turn(finish="stop"),
    "reasoning alone": lambda turn: Turn(reasoning=turn.reasoning, finish="stop"),
    "token limit": lambda turn: replace(turn, finish="length"),
    "endless reasoning": lambda turn: replace(turn, reasoning="Wait, let me think again. " * 500),
    "unknown tool": lambda turn: replace(turn, text="", calls=(("launch_rocket", "{}"),)),
    "arguments as the answer": lambda turn: replace(turn, text='{"cmd": ["ls"]}', calls=()),
    "arguments cut off": lambda turn: replace(turn, text="", calls=(("exec", '{"cmd": ["touch", "cut'),)),
    "markup cut off": lambda turn: replace(turn, text=CALLS["glm-4.7"]("exec", {"cmd": "touch cut"})[:-30], calls=()),
    "unknown tool in markup": lambda turn: replace(turn, text=CALLS["devstral"]("launch_rocket", {}), calls=()),
    "leaked reasoning alone": lambda turn: replace(turn, text="<reasoning>All is done.</reasoning>", calls=()),
}
LEAK_RATE = 0.4
"""Of whole replies, those that come as a server without parsers sends them."""
FAULTS = (*BROKEN_STREAMS, *BROKEN_REPLIES, "wrong shape", "restart")


@dataclass
class Job:
    """The model writes each of `files` that is missing, and then answers. Every reply has a text of its own."""

    prompt: str
    files: list
    chance: object
    rate: float = 0.0
    faults: tuple = FAULTS
    whole: set = field(default_factory=set)
    """The texts that were sent whole."""
    answer: str | None = None
    """Set while the latest reply is a whole answer."""


class Chaos:
    """Use it in `with`. `complaints` holds what was wrong with the requests."""

    def __init__(self, wire, project):
        self.job, self.injected, self.complaints = None, Counter(), []
        self._accent, self._project = ACCENTS[wire], project
        self._serials, self._restarting = itertools.count(), threading.Lock()
        # This keeps the port ours while the server is down.
        self._port = socket.socket()
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port.bind(("127.0.0.1", 0))

    def __enter__(self):
        self._start()
        self.url = self._server.url
        return self

    def __exit__(self, *error):
        with self._restarting, self._port:
            self._server.__exit__()

    def wait_until_up(self):
        with self._restarting:
            pass

    def _start(self):
        self._server = CannedServer(self._port.getsockname()[1])
        self._server.routes = {
            "/v1/models": listing("gpt-oss-20b", owner=self._accent.owner),
            "/api/version": as_json({"version": "0.24.0"}),
            self._accent.path: self._answer,
        }
        self._server.__enter__()

    def _restart(self, seconds):
        self._server.__exit__()
        time.sleep(seconds)
        self._start()
        self._restarting.release()

    def _answer(self, seen):
        job, tokens, mark = self.job, len(seen.data) // 4, f"reply {next(self._serials)}."
        self._server.seen.clear()
        job.answer = None
        if tokens > WINDOW:
            self.injected["overflow"] += 1
            return error(400, f"request ({tokens} tokens) exceeds the available context size ({WINDOW} tokens)")
        summary = b"You write the handoff" in seen.data
        turn = Turn("A handoff.", finish="stop") if summary else self._next_turn(job, seen, mark)
        if job.chance.random() < job.rate:
            return self._break(job.chance.choice(job.faults), job.chance, turn, tokens)
        job.whole.add(mark)
        job.answer = None if summary else turn.text or None
        if job.rate and job.chance.random() < LEAK_RATE:
            turn = self._leaked(turn, job.chance)
        return Answer(self._accent.stream(turn, tokens))

    def _leaked(self, turn, chance):
        """Its reasoning and its call are in the text, in some family's markup."""
        self.injected["markup left in the text"] += 1
        # The harmony wire would read Harmony's own tokens.
        write, thought = (
            chance.choice([forms[name] for name in forms if "harmony" not in name]) for forms in (CALLS, THOUGHTS)
        )
        calls = "".join(write(name, json.loads(arguments)) for name, arguments in turn.calls)
        return Turn(thought.format(turn.reasoning) + turn.text + calls, finish="stop")

    def _next_turn(self, job, seen, mark):
        if job.prompt.encode() not in seen.data:
            self.complaints.append(f"A request lacks its task: {seen.data}")
        reasoning = " ".join(f"Point {number} matters." for number in range(job.chance.choice([1, 20, 150])))
        for name in job.files:
            if not (self._project / name).exists():
                patch = f"*** Begin Patch\n*** Add File: {name}\n+{mark}\n*** End Patch"
                return Turn("", reasoning, (("apply_patch", json.dumps({"patch": patch})),), "stop")
        return Turn(f"{'All is done. ' * 30}This is {mark}", reasoning, finish="stop")

    def _break(self, fault, chance, turn, tokens):
        self.injected[fault] += 1
        if fault in BROKEN_REPLIES:
            return Answer(self._accent.stream(BROKEN_REPLIES[fault](turn), tokens))
        pieces = self._accent.stream(turn, tokens)
        if fault == "wrong shape":
            return spoiled(chance, pieces, self._accent.misshapen)
        if fault == "restart" and self._restarting.acquire(blocking=False):
            threading.Thread(target=self._restart, args=(chance.uniform(0, 0.1),)).start()
        return BROKEN_STREAMS["reset" if fault == "restart" else fault](chance, pieces)
