"""Whether a batch uses the server's slots and its cache, and grows only with its items."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from statistics import median

import anyio
import httpx2

from figures import Findings, Target
from ossbridge import Bridge, Settings, events
from rig.clients import Mcp
from rig.harnesses import ossbridge
from rig.install import CHECKOUT
from rig.isolation import Room, fresh_room, own_mebibytes, write
from rig.replies import Call, Json, Reply
from rig.script import source_files
from rig.server import Answerer, Request, Server
from rig.trial import Invalid

SLOTS, FEW, MANY = 4, 20, 200
SLACK_TOKENS = 32
PATIENCE_SECONDS = 3_600
PUPPET = "from support.puppet import final, puppet_file; print(puppet_file({'': [final('Done.')]}))"


@dataclass(frozen=True)
class Cost:
    """Of a group that one MCP call has finished."""

    seconds: float
    """By its own receipt."""
    mebibytes: float
    """The peak of ossbridge's own process."""
    written: int
    """The characters of the call's arguments."""
    read: int
    """The characters of the result's text or of its structure, whichever is longer. A client shows one of them."""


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
    arguments = {"prompt": "Renew {item} now", "check": "grep -q new {item}", "each": list(files)[:count]}
    cost = cost_of(server, answer, files, arguments, count)
    return cost.seconds, cost.mebibytes


def cost_of(server: Server, answer: Answerer, files: Mapping[str, str], arguments: Json, count: int) -> Cost:
    """Run a group in one MCP call, with the default settings. By its end `count` of the files must say "new"."""
    with fresh_room() as room, server.route(answer) as url:
        room.commit(files)
        write(room.home, {".gitconfig": "[user]\nname = a\nemail = a@example.org\n"})
        launch, arguments = ossbridge("mcp")(url), arguments | {"cwd": str(room.project)}
        waits = {"OSSBRIDGE_SLOTS": str(SLOTS), "OSSBRIDGE_WAIT_SECONDS": str(PATIENCE_SECONDS)}
        with room.running(launch.command, dict(launch.variables) | waits) as process:
            client = Mcp(process)
            client.initialize()
            result, peak = client.run_task(arguments), own_mebibytes(process.pid, peak=True)
        receipt = result.get("structuredContent", {})
        if receipt.get("commits"):
            room.git("checkout", receipt["branch"])
        renewed = sum("new" in (room.project / name).read_text() for name in files)
        if (receipt.get("status"), renewed) != ("completed", count):
            raise Invalid(f"A group of {count} did not land:\n{str(receipt)[:1000]}\n{room.log.read_text()[-1000:]}")
    read = max(len(json.dumps(receipt)), len(result["content"][0]["text"]))
    return Cost(receipt["usage"]["seconds"], peak, len(json.dumps(arguments)), read)


async def _prefill(room: Room, url: str) -> tuple[int, int]:
    """For the last of three items that share a file: the tokens evaluated, and those that are its own."""
    room.commit(source_files(4))
    async with Bridge(Settings(home=room.home, server_url=url)) as bridge:
        receipt = await bridge.run(
            "Look at {item}", cwd=room.project, each_file="f[123].py", files=["f0.py"], check="test -f {item}"
        )
        if receipt.status != "completed":
            raise Invalid(f"The batch on llama-server ended as {receipt.status}: {receipt.to_text()}")
        logs = [list(bridge.records(item.session_id)) for item in receipt.items]
    log = [record.event for record in max(logs, key=lambda records: records[-1].time)]
    usage = next(event for event in log if isinstance(event, events.RoundUsage))
    own = [event.prompt for event in log if isinstance(event, events.TaskStarted)]
    own += [event.text for event in log if isinstance(event, events.Steer | events.CodeShown)]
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
