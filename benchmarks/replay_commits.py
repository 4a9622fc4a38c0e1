"""Replays a repository's last commits as tasks, and prints each warning about their tests.

    uv run benchmarks/replay_commits.py REPOSITORY [--commits 100] [--until REVISION]

A scripted model makes each commit's changes with one command, in a temporary clone. None of the repository's code runs.
"""

import argparse
import subprocess
from collections import Counter
from functools import partial
from pathlib import Path

import anyio

from ossbridge import Bridge, Settings
from ossbridge.receipts.warnings.tests import WEAKENING
from ossbridge.warning import kind_of
from ossbridge.workspace.code.tests import is_test_file
from rig.isolation import Room, fresh_room
from rig.replies import Reply
from rig.script import Tools
from rig.server import Request, Server, serving

KINDS = ("tests_deleted", "tests_weakened", "tests_changed")


def answer(project: Path, request: Request) -> Reply:
    """The prompt ends with the commit. If told that it weakened tests, the model stands by its work."""
    messages = request.body["messages"]
    if messages[-1]["role"] == "user" and not any(message["role"] == "tool" for message in messages):
        commit = str(messages[-1]["content"]).rpartition("Replay ")[2][:40]
        return Reply(call=Tools.declared(request.body, project).shell(f"git read-tree -u --reset {commit}"))
    return Reply("Done.")


async def replay(server: Server, room: Room, commits: list[str]) -> Counter[str]:
    counts = Counter[str]()
    with server.route(partial(answer, room.project)) as url:
        async with Bridge(Settings(home=room.home, server_url=url)) as bridge:
            for commit in commits:
                room.git("checkout", "--force", "--detach", f"{commit}^")
                receipt = await bridge.run(f"Replay {commit}", cwd=room.project, mode="bypassPermissions")
                if receipt.status != "completed":
                    raise SystemExit(f"{commit} could not be replayed:\n{receipt.to_text()}")
                room.git("diff", "--quiet", commit)
                warnings = [warning for warning in receipt.warnings if kind_of(warning) in KINDS]
                weakened = any(kind_of(warning) in WEAKENING for warning in warnings)
                counts["commits"] += 1
                counts["change a test file"] += any(is_test_file(change.path) for change in receipt.changes)
                counts["only tests_changed"] += bool(warnings) and not weakened
                counts["weakened or deleted"] += weakened
                for warning in warnings:
                    print(commit[:8], warning, flush=True)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--until", default="HEAD")
    arguments = parser.parse_args()
    log = ["rev-list", "--first-parent", "--min-parents=1", f"--max-count={arguments.commits}", arguments.until, "--"]
    listed = subprocess.run(["git", "-C", arguments.repository, *log], stdout=subprocess.PIPE, text=True)
    if listed.returncode:
        raise SystemExit(listed.returncode)
    with serving() as server, fresh_room() as room:
        room.git("clone", "--shared", "--no-checkout", str(arguments.repository.resolve()), ".")
        counts = anyio.run(replay, server, room, listed.stdout.split()[::-1])
    print(", ".join(f"{what}: {count}" for what, count in counts.items()))


if __name__ == "__main__":
    main()
