"""Whether a batch uses the server's slots and its cache, and grows only with its items."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from statistics import median
from typing import Any

import anyio
import httpx2

from figures import Findings, Target
from ossbridge import Bridge, Settings, events
from rig.harnesses import ossbridge
from rig.install import CHECKOUT
from rig.isolation import Room, fresh_room, own_mebibytes
from rig.replies import Call, Reply
from rig.script import source_files
from rig.server import Answerer, Request, Server
from rig.trial import Invalid

SLOTS, FEW, MANY = 4, 20, 200
SLACK_TOKENS = 32
PUPPET = "from support.puppet import final, puppet_file; print(puppet_file({'': [final('Done.')]}))"


def measure(server: Server, runs: int) -> Findings:
    one, four = (median(_batch(server, count, 1)[0] for _ in range(min(runs, 3))) for count in (1, SLOTS))
    (few_seconds, few_memory), (many_seconds, many_memory) = (_batch(server, count, 0) for count in (FEW, MANY))
    with fresh_room() as room, _llama_server(room) as url:
        evaluated, own = anyio.run(_prefill, room, url)
    return Findings(
        targets=[
            Target(f"A batch of {SLOTS} on {SLOTS} slots, 1 s a reply", "s", four, one, "one item", 1.5),
            Target(f"Time for {MANY} items", "s", many_seconds, few_seconds, f"{FEW} items", 11),
            Target(f"Memory for {MANY} items", "MiB", many_memory, few_memory, f"{FEW} items", 1.25),
            Target(
                "Prompt that llama-server evaluates for a later item",
                "tokens",
                evaluated,
                own + SLACK_TOKENS,
                f"its own part + {SLACK_TOKENS}",
            ),
        ]
    )


def puppet() -> str:
    """The path of the tests' scripted GGUF. The first call needs the network."""
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "tests")}
    return subprocess.check_output([sys.executable, "-c", PUPPET], env=environment, text=True).strip()


def _batch(server: Server, count: int, delay: float) -> tuple[float, float]:
    """The seconds, by its own receipt, and the peak memory of the process that edits `count` files of 200."""

    def answer(request: Request) -> Reply:
        time.sleep(delay)
        messages = request.body["messages"]
        path = re.findall(r"Renew (\S+) now", messages[1]["content"])[0]
        return (
            Reply("Done.")
            if messages[-1]["role"] == "tool"
            else Reply(call=Call("write_file", {"path": path, "content": "new\n"}))
        )

    files = source_files(MANY)
    items = [f"--each={name}" for name in list(files)[:count]]
    receipt, peak = receipt_and_memory(
        server, answer, files, ["Renew {item} now", "--check", "grep -q new {item}", *items], count
    )
    return receipt["usage"]["seconds"], peak


def receipt_and_memory(
    server: Server, answer: Answerer, files: Mapping[str, str], arguments: Sequence[str], count: int
) -> tuple[dict[str, Any], float]:
    """Run a group that must change `count` of the files. The memory is the peak of ossbridge's own process."""
    with fresh_room() as room, server.route(answer) as url:
        room.commit(files)
        launch = ossbridge("run", "--json", *arguments)(url)
        variables = room.environment | dict(launch.variables) | {"OSSBRIDGE_SLOTS": str(SLOTS)}
        printed, peak = room.temporary / "receipt.json", 0.0
        with (
            room.log.open("w") as log,
            printed.open("w") as output,
            subprocess.Popen(launch.command, cwd=room.project, env=variables, stdout=output, stderr=log) as process,
        ):
            # `ru_maxrss` would be this process's own peak, which a child inherits.
            while process.poll() is None:
                peak = max(peak, own_mebibytes(process.pid, peak=True))
                time.sleep(0.05)
        receipt: dict[str, Any] = json.loads(printed.read_text() or "{}")
        if receipt.get("status") != "completed" or len(receipt["changes"]) != count:
            raise Invalid(f"A group of {count} did not land:\n{str(receipt)[:1000]}\n{room.log.read_text()[-1000:]}")
    return receipt, peak


async def _prefill(room: Room, url: str) -> tuple[int, int]:
    """For the last of three items that share a file: the tokens evaluated, and those of its own prompt and check."""
    room.commit(source_files(4))
    async with Bridge(Settings(home=room.home, server_url=url)) as bridge:
        receipt = await bridge.run(
            "Look at {item}", cwd=room.project, each_file="f[123].py", files=["f0.py"], check="test -f {item}"
        )
        if receipt.status != "completed":
            raise Invalid(f"The batch on llama-server ended as {receipt.status}: {receipt.to_text()}")
        log = [record.event for record in bridge.records(receipt.items[-1].session_id)]
    usage = next(event for event in log if isinstance(event, events.RoundUsage))
    own = [event.prompt for event in log if isinstance(event, events.TaskStarted)]
    own += [event.text for event in log if isinstance(event, events.Steer)]
    tokens = httpx2.post(f"{url}/tokenize", json={"content": "\n\n".join(own)}, trust_env=False).json()["tokens"]
    return usage.input_tokens - usage.cached_tokens, len(tokens)


@contextmanager
def _llama_server(room: Room) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["llama-server", "-m", puppet(), "--jinja", "-t", "1", "-np", "1", "-c", "8192", "--port", str(port)]
    with room.running(command, {"PATH": os.environ["PATH"]}):
        for _ in range(600):
            with suppress(httpx2.TransportError):
                if httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                    break
            time.sleep(0.1)
        else:
            raise Invalid(f"llama-server did not start:\n{room.log.read_text()[-1000:]}")
        yield f"http://127.0.0.1:{port}"
