"""Times the model's read, search and tree tools on 50,000 files, beside ripgrep."""

import os
import resource
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import anyio

from ossbridge import Settings
from ossbridge.tools.base import Context
from ossbridge.tools.files import file_tools

QUERIES = {"rare text": "needle", "common text": "return", "regex": r"need\w+", "no match": "absen[t]"}


def populate(root):
    body = "".join(f"def function_{number}(value):\n    return value + {number}\n" for number in range(40))
    for number in range(50_000):
        path = root / f"package{number // 2000}" / f"module{number // 50}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(body + ("needle\n" if number % 15_000 == 7 else ""))
    (root / ".gitignore").write_text("*.pyc\nbuild/\n")


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


async def timed(work, runs=7):
    samples = []
    for _ in range(runs):
        start = cpu_seconds()
        await work()
        samples.append(cpu_seconds() - start)
    return f"{statistics.median(samples) * 1000:.2f} ms"


async def main(root):
    context = Context(root, Settings(), commands=None, tracker=None)
    tools = {tool.spec.name: tool for tool in file_tools()}

    async def call(name, **arguments):
        action = await tools[name].prepare(arguments, context)
        await action.run(None)

    async def ripgrep(*arguments):
        subprocess.run(["rg", "--no-config", *arguments, "."], cwd=root, stdout=subprocess.DEVNULL, check=False)

    print("Median CPU time, child processes included")
    print("read:", await timed(partial(call, "open_file", path="package0/module0/file0.py"), runs=500))
    for label, query in QUERIES.items():
        ours, theirs = await timed(partial(call, "search", query=query)), await timed(partial(ripgrep, "-n", query))
        print(f"search, {label}: {ours}; rg -n: {theirs}")
    ours, theirs = await timed(partial(call, "print_tree", depth=9)), await timed(partial(ripgrep, "--files"))
    print(f"tree: {ours}; rg --files: {theirs}")
    os.environ["PATH"] = ""
    print("search, rare text, without ripgrep:", await timed(partial(call, "search", query="needle"), runs=3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        populate(Path(folder))
        anyio.run(main, Path(folder).resolve(), backend_options={"use_uvloop": True})
