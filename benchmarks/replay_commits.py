"""Replays a repository's last commits as tasks with its own check, and prints how each ends.

    uv run benchmarks/replay_commits.py REPOSITORY CHECK [--commits 200] [--until REVISION] [--packages FOLDER]

A scripted model makes each commit's changes with one command, in a temporary clone. The check runs in the sandbox.
`--packages` is a `node_modules` or a `.venv`, which is copied into the clone and serves all commits.
"""

import argparse
import shutil
import subprocess
from collections import Counter
from functools import partial
from pathlib import Path

import anyio

from ossbridge import Bridge, Settings
from rig.isolation import Room, fresh_room
from rig.replies import Reply
from rig.script import Tools
from rig.server import Request, Server, serving


def answer(room: Room, request: Request) -> Reply:
    """If it is sent back, the model stands by its work."""
    if any(message["role"] == "tool" for message in request.body["messages"]):
        return Reply("Done.")
    return Reply(call=Tools.declared(request.body, room.project).shell("git apply --allow-empty .git/replayed.patch"))


async def replay(server: Server, room: Room, commits: list[str], check: str) -> Counter[str]:
    counts = Counter[str]()
    with server.route(partial(answer, room)) as url:
        async with Bridge(Settings(home=room.home, server_url=url, check_attempts=1)) as bridge:
            for commit in commits:
                room.git("reset", "--hard", f"{commit}^")
                room.git("clean", "-d", "--force")
                room.git("diff", "--binary", "--output=.git/replayed.patch", f"{commit}^", commit)
                receipt = await bridge.run("Make the change.", cwd=room.project, check=check, apply="direct")
                counts[receipt.status] += 1
                if receipt.check and receipt.check.reproduced is not None:
                    counts[f"reproduced {receipt.check.reproduced}"] += 1
                summary = receipt.check.summary if receipt.check else receipt.error
                print(
                    commit[:8], receipt.status, f"files={len(receipt.changes)}", summary, *receipt.warnings, flush=True
                )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("check")
    parser.add_argument("--commits", type=int, default=200)
    parser.add_argument("--until", default="HEAD")
    parser.add_argument("--packages", type=Path)
    arguments = parser.parse_args()
    log = ["rev-list", "--first-parent", "--min-parents=1", f"--max-count={arguments.commits}", arguments.until, "--"]
    listed = subprocess.run(["git", "-C", arguments.repository, *log], stdout=subprocess.PIPE, text=True)
    if listed.returncode:
        raise SystemExit(listed.returncode)
    with serving() as server, fresh_room() as room:
        room.git("clone", "--no-checkout", str(arguments.repository.resolve()), ".")
        if packages := arguments.packages:
            shutil.copytree(packages, room.project / packages.name, symlinks=True)
            (room.project / ".git/info/exclude").write_text(f"/{packages.name}\n")
        counts = anyio.run(replay, server, room, listed.stdout.split()[::-1], arguments.check)
    print(", ".join(f"{what}: {count}" for what, count in sorted(counts.items())))


if __name__ == "__main__":
    main()
