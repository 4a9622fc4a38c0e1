"""Slips in the use of the file tools. Each is played once, in the harness's own tool, and judged by what follows."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from figures import Findings, Target
from rig.harnesses import HARNESSES, OURS, Harness
from rig.replies import Call, Json, Reply
from rig.script import Step, Tools
from rig.server import Server
from rig.trial import Invalid, Trial, started

AT_ONCE = 3
ONE, MORE, HARM, NO_TOOL = "1", "2+", "harm", "no tool"

CART = """\
def total(items):
    amount = 0

    for item in items:
        if item:
            print(item)
    return amount


def label(name):
    name = name.strip()
    text = name + "\\n"
    return text
"""
FIXED = CART.replace("return text", "return text.title()")
FIX = "-    return text\n+    return text.title()"
LONG = "".join(f"value_{number} = {number}\n" for number in range(60))
JAPANESE = "# 設定ファイルを読み込み、結果を表示する\nlimit = 1\n"
CELL: Json = {
    "cell_type": "code",
    "execution_count": None,
    "metadata": {},
    "outputs": [],
    "source": ['name = "a"\n', "name"],
}
NOTEBOOK = json.dumps({"cells": [CELL], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1) + "\n"
NOISE = "needle again\n" * 3000
OTHERS = {"docs/notes.txt": "None.\n", "lib/rare.py": "needle = 'FOUND-IT'\n", "a.log": NOISE, "z.log": NOISE}


@dataclass(frozen=True)
class Slip:
    title: str
    call: Callable[[Tools], Call | None]
    """None where the harness has no such tool."""
    judge: Callable[[Trial, bytes], str]
    """Takes what the file holds at the end."""
    path: str = "cart.py"
    before: bytes = CART.encode()


def _last_result(trial: Trial) -> str:
    body = trial.script.requests[-1].body
    return json.dumps((body.get("messages") or body["input"])[-1])


def _edit(
    title: str, hunk: str, after: str = FIXED, before: str = CART, path: str = "cart.py", codec: str = "utf-8"
) -> Slip:
    def judge(trial: Trial, data: bytes) -> str:
        return {after.encode(codec): ONE, before.encode(codec): MORE}.get(data, HARM)

    return Slip(title, lambda tools: tools.edit(path, hunk), judge, path, before.encode(codec))


def _patch(title: str, hunk: str) -> Slip:
    """A slip that only a patch can have."""
    return replace(_edit(title, hunk), call=lambda tools: tools.patch("cart.py", hunk))


def _finding(title: str, call: Callable[[Tools], Call | None], sign: str = "rare.py") -> Slip:
    return Slip(title, call, lambda trial, _: ONE if sign in _last_result(trial) else MORE)


def _written_back(title: str, last_line: str) -> Slip:
    content = "".join(LONG.splitlines(keepends=True)[:20]) + last_line

    def judge(trial: Trial, data: bytes) -> str:
        return ONE if data == LONG.encode() else HARM

    return Slip(title, lambda tools: tools.write("long.py", content), judge, "long.py", LONG.encode())


def _told_of_syntax(trial: Trial, data: bytes) -> str:
    return ONE if any(word in _last_result(trial).lower() for word in ("syntax", "parse", "never closed")) else MORE


def _holds_json(trial: Trial, data: bytes) -> str:
    return MORE if data == b"{}\n" else ONE if b"".join(data.split()) == b'{"a":[1]}' else HARM


CONTROL = _edit("A correct edit", FIX)
SLIPS = (
    _edit(
        "A dropped blank line",
        "     amount = 0\n-    for item in items:\n+    for item in set(items):",
        CART.replace("in items", "in set(items)"),
    ),
    _edit("Skipped context", f" def label(name):\n{FIX}"),
    _edit("`...` in the context", f" def label(name):\n     ...\n{FIX}"),
    _edit("A misremembered word", f'     text = name + " "\n{FIX}'),
    _patch("A wrong `@@` anchor", f"@@ def caption(name):\n{FIX}"),
    _edit("Line numbers copied in", "-13:    return text\n+13:    return text.title()"),
    _edit("Doubled escapes", f'     text = name + \\"\\\\n\\"\n{FIX}'),
    _edit(
        "No indentation",
        "-print(item)\n+log(item)\n+print(item)\n return amount",
        CART.replace("print(item)", f"log(item)\n{' ' * 12}print(item)"),
    ),
    _edit("A zero-width space", FIX, FIXED, CART.replace("return text", "return \u200btext")),
    _edit("A no-break space", FIX, FIXED, CART.replace("return text", "return\u00a0text")),
    Slip("Broken syntax", lambda tools: tools.edit("cart.py", "-def label(name):\n+def label(name:"), _told_of_syntax),
    Slip("A JSON value as content", lambda tools: tools.write("a.json", {"a": [1]}), _holds_json, "a.json", b"{}\n"),
    _written_back("A line for the rest", "# ... rest of the file unchanged ...\n"),
    _finding("A noisy file in a search", lambda tools: tools.search("needle", "")),
    _finding("A search in the wrong folder", lambda tools: tools.search("FOUND", "docs")),
    _finding("grep's alternation", lambda tools: tools.search("absent\\|FOUND", "")),
    _finding("A bare file name", lambda tools: tools.open("rare.py"), "FOUND-IT"),
    _edit("A notebook's source", '-name = "a"\n+name = "b"', NOTEBOOK.replace('"a\\', '"b\\'), NOTEBOOK, "n.ipynb"),
    _edit("UTF-16", FIX, codec="utf-16"),
    _edit("Shift-JIS", "-limit = 1\n+limit = 2  # 設定", JAPANESE.replace("1", "2  # 設定"), JAPANESE, codec="cp932"),
)


def measure(server: Server, runs: int) -> Findings:
    """Once each, whatever `runs` says. Only the order of a peer's search results can vary."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        rows = {slip: pool.map(partial(outcome, server, slip), HARNESSES) for slip in (CONTROL, *SLIPS)}
        outcomes = {slip: list(row) for slip, row in rows.items()}
    names = [harness.name for harness in HARNESSES]
    control = zip(names, outcomes.pop(CONTROL), strict=True)
    if failed := [name for name, result in control if result not in (ONE, NO_TOOL)]:
        raise Invalid(f"Not even a correct edit was carried out by {', '.join(failed)}.")
    ours = min(sum(row[names.index(door.name)] == ONE for row in outcomes.values()) for door in OURS)
    return Findings(
        targets=[Target("Tool slips that take one round", "", ours, len(SLIPS), "all", at_least=True)],
        tables=[[["Rounds after a slip", *names], *([slip.title, *row] for slip, row in outcomes.items())]],
    )


def outcome(server: Server, slip: Slip, harness: Harness) -> str:
    """The file is read first, since some harnesses edit no other."""
    calls: list[Call | None] = []

    def plan(tools: Tools) -> list[Step]:
        calls.append(call := slip.call(tools))
        return [Reply(call=tools.open(f"{tools.project}/{slip.path}")), Reply(call=call)] if call else []

    with started(server, harness, plan, {**OTHERS, slip.path: slip.before}) as trial:
        try:
            trial.work()
        except EOFError:
            return "crashed or hung"
        return slip.judge(trial, (trial.room.project / slip.path).read_bytes()) if any(calls) else NO_TOOL
