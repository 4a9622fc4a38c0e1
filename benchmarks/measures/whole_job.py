"""What a whole job on a branch costs beyond the model's own time, what it costs its caller, and how it grows."""

import re
import time

from figures import Findings, Target, amount
from measures.batches import SLOTS, Cost, cost_of
from rig.replies import Call, Reply
from rig.server import Request, Server

FEW, MANY = 40, 400
REPLY_SECONDS, CHECK_SECONDS, SUITE_SECONDS = 5, 1, 10
REPLIES = 2
"""For each file: an edit and an answer."""


def measure(server: Server, runs: int) -> Findings:
    paced = _job(server, FEW, is_paced=True)
    few, many = (_job(server, count, is_paced=False) for count in (FEW, MANY))
    own_time = FEW * REPLIES * REPLY_SECONDS / SLOTS
    # `cost_of` gives no figure for a job that its one call has not finished.
    callers_cost = [
        [f"{count} files", "1", amount(cost.written), amount(cost.read)] for count, cost in ((FEW, paced), (MANY, many))
    ]
    return Findings(
        targets=[
            Target(f"`each_failure` on {FEW} files", "s", paced.seconds, own_time, "the model's own time", 1.3),
            Target("Its receipt over MCP", "characters", paced.read, 3_000, "a short receipt"),
            Target(f"Time for {MANY} files", "s", many.seconds, few.seconds, f"{FEW} files", 12),
            Target(f"Memory for {MANY} files", "MiB", many.mebibytes, few.mebibytes, f"{FEW} files", 1.3),
        ],
        tables=[[["`each_failure` onto a branch", "Calls", "Characters written", "Characters read"], *callers_cost]],
    )


def _job(server: Server, count: int, *, is_paced: bool) -> Cost:
    """Mend one finding in each of `count` files. Unless it `is_paced`, the model and the checks take no time."""

    def answer(request: Request) -> Reply:
        time.sleep(REPLY_SECONDS * is_paced)
        messages = request.body["messages"]
        if messages[-1]["role"] == "tool":
            return Reply("Done.")
        path = re.findall(r"Mend (\S+) now", messages[1]["content"])[0]
        return Reply(call=Call("write_file", {"path": path, "content": "value = 'new'\n"}))

    files = {f"src/module_{number}.py": "value = 'old'\n" for number in range(count)}
    arguments = {
        "prompt": "Mend {item} now",
        "check": f"sleep {CHECK_SECONDS * is_paced}; ! grep -rn old src",
        "regression_check": f"sleep {SUITE_SECONDS * is_paced}",
        "each_failure": True,
        "branch": "mended",
    }
    return cost_of(server, answer, files, arguments, count)
