"""What a whole job costs beyond the model's own time, what its caller reads, and how it grows."""

import re
import time

from pydantic import TypeAdapter

from figures import Findings, Target
from measures.batches import SLOTS, receipt_and_memory
from ossbridge import Receipt, brief
from rig.replies import Call, Reply
from rig.server import Request, Server

FEW, MANY = 40, 400
REPLY_SECONDS, CHECK_SECONDS, SUITE_SECONDS = 5, 1, 10
REPLIES = 2
"""For each file: an edit and an answer."""


def measure(server: Server, runs: int) -> Findings:
    paced, _ = _job(server, FEW, is_paced=True)
    (few, few_memory), (many, many_memory) = (_job(server, count, is_paced=False) for count in (FEW, MANY))
    own_time, read = FEW * REPLIES * REPLY_SECONDS / SLOTS, len(brief(paced).to_json())
    return Findings(
        targets=[
            Target(f"`each_failure` on {FEW} files", "s", _seconds(paced), own_time, "the model's own time", 1.3),
            Target("Its receipt over MCP", "characters", read, 3_000, "a short receipt"),
            Target(f"Time for {MANY} files", "s", _seconds(many), _seconds(few), f"{FEW} files", 12),
            Target(f"Memory for {MANY} files", "MiB", many_memory, few_memory, f"{FEW} files", 1.3),
        ]
    )


def _seconds(receipt: Receipt) -> float:
    return receipt.usage.seconds if receipt.usage else 0


def _job(server: Server, count: int, *, is_paced: bool) -> tuple[Receipt, float]:
    """Mend one finding in each of `count` files. Unless it `is_paced`, the model and the checks take no time."""

    def answer(request: Request) -> Reply:
        time.sleep(REPLY_SECONDS * is_paced)
        messages = request.body["messages"]
        if messages[-1]["role"] == "tool":
            return Reply("Done.")
        path = re.findall(r"Mend (\S+) now", messages[1]["content"])[0]
        return Reply(call=Call("write_file", {"path": path, "content": "value = 'new'\n"}))

    files = {f"src/module_{number}.py": "value = 'old'\n" for number in range(count)}
    check, suite = f"sleep {CHECK_SECONDS * is_paced}; ! grep -rn old src", f"sleep {SUITE_SECONDS * is_paced}"
    arguments = ["Mend {item} now", "--each-failure", "--check", check, "--regression-check", suite]
    receipt, memory = receipt_and_memory(server, answer, files, arguments, count)
    return TypeAdapter(Receipt).validate_python(receipt), memory
