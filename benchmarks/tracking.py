"""What change tracking costs beside `git status`. Usage: python benchmarks/tracking.py [FILES]

Figures are processor time, with the time on the clock in brackets.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import anyio

from ossbridge import Settings
from ossbridge.store.database import Database
from ossbridge.workspace.changes import Changes

ROUNDS = 15
IGNORED = [*(f"*.kind{number}" for number in range(60)), *(f"out{number}/" for number in range(30)), "/docs/_build"]
samples: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)


@contextmanager
def timed(name: str) -> Iterator[None]:
    def clocks() -> tuple[float, float]:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()

    processor, clock = clocks()
    yield
    samples[name].append((clocks()[0] - processor, clocks()[1] - clock))


def git(root: Path, *arguments: str) -> None:
    identity = ("-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "gc.auto=0")
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


def make_repository(root: Path, files: int) -> None:
    """Twenty files of about 2 kB in each folder."""
    for number in range(files):
        folder = root / f"package{number // 1000}" / f"part{number // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module{number}.py").write_text("".join(f"value_{line} = {number * line}\n" for line in range(110)))
    (root / ".gitignore").write_text("\n".join(IGNORED))
    for arguments in (("init",), ("add", "-A"), ("commit", "-m", "first"), ("status",)):
        git(root, *arguments)


async def measure(root: Path) -> None:
    settings, edited = Settings.load(), root / "package0/part0/module0.py"
    async with anyio.create_task_group() as background:
        changes = Changes(settings, Database(settings.state_dir), background)
    for task in range(4):
        tracker = changes.tracker(root, "benchmark", task)
        with timed("First command of a later task" if task else "First command ever in the workspace"):
            async with tracker.watching():
                pass
        for number in range(ROUNDS):
            with timed("Each further command"):
                async with tracker.watching():
                    edited.write_text(f"command = {task, number}\n")
            with timed("An edit by a tool"):
                async with tracker.editing([edited]):
                    edited.write_text(f"tool = {task, number}\n")
        with timed("The report"):
            assert len((await tracker.report()).changes) == 1
        with timed("git status"):
            git(root, "status", "--porcelain")
    await changes.aclose()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OSSBRIDGE_HOME"] = f"{folder}/home"
        root = Path(folder).resolve() / "project"
        make_repository(root, int(sys.argv[1]) if sys.argv[1:] else 50_000)
        anyio.run(measure, root, backend_options={"use_uvloop": True})
    for name, found in samples.items():
        processor, clock = (1000 * statistics.median(column) for column in zip(*found, strict=True))
        print(f"{name:40}{processor:9.1f} ms ({clock:.1f})")


if __name__ == "__main__":
    main()
