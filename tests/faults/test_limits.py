"""Input past each stated limit, sent to one real `ossbridge mcp` whose memory the kernel caps."""

import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from support.mcp_clients import Wire
from support.outside import OSSBRIDGE
from support.scripted import call, say, shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")

CAP = 400 * 2**20
CALLS = [
    (shell("yes"), "printed more than"),
    (call("open_file", path="huge"), "larger than 10 MB"),
    (call("edit_file", path="huge", old_string="a", new_string="b"), "larger than 10 MB"),
    (call("open_file", path="fifo"), "pipe"),
    (call("write_file", path="fifo", content="a"), "pipe"),
    (call("open_file", path="loop"), "too many symbolic links"),
    (call("search", path=".", query="needle"), "found.txt"),
    (call("search", path="letters", query=r"^(a+)\1$"), "No matches"),
    (call("search", path="letters", query="^(a|aa)+$"), "takes too long"),
    (call("print_tree", path=".", depth=9), "huge"),
    (shell("truncate -s 6G huge; truncate -s 5G another; mkfifo second; ln -s again again"), "exit code 0"),
]
"""Each with words that its result must hold."""


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


@pytest.fixture
def server(model, monkeypatch, request, tally):
    monkeypatch.setenv("OSSBRIDGE_MAX_MODE", "bypassPermissions")
    with Wire(preexec_fn=cap_memory) as server:
        yield server
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
        tally[f"peak MiB: {request.node.name}"] = int(peak) // 1024
        assert server.communicate() == (b"", b"")


@pytest.mark.parametrize("mode", ["auto", "bypassPermissions"])
def test_files_and_output_without_end_are_results_that_the_model_reads(server, model, project, mode):
    with (project / "huge").open("wb") as file:
        file.truncate(5 * 2**30)
    for name in ("fifo", "AGENTS.md"):
        os.mkfifo(project / name)
    for name in ("loop", "CLAUDE.md"):
        (project / name).symlink_to(name)
    (project / "inside").symlink_to(".")
    (project / "letters").write_text("a" * 5000 + "b\n")
    (project / "found.txt").write_text("needle\n")
    model.play(*(step for step, _ in CALLS), say("Done."))
    receipt = server.call("run_task", prompt="Try", cwd=project, mode=mode, wait_seconds=240)["structuredContent"]
    assert receipt["status"] == "completed", receipt
    for number, (_, words) in enumerate(CALLS, 1):
        assert words in model.last_message(number)
    assert {"huge", "another"} <= {change["path"] for change in receipt["changes"]}


def test_an_oversized_prompt_and_message_are_refused_and_the_server_goes_on(server, model, project):
    assert "over 1,000,000 characters" in str(server.call("run_task", prompt="x" * 1_000_001, cwd=project))
    server.write(b'{"jsonrpc": "2.0", "id": "big", "method": "ping", "params": {"text": "')
    for _ in range(CAP // 2**20 + 50):
        server.write(b"x" * 2**20)
    server.write(b'"}}\n')
    assert "over 8 MiB" in server.read()["error"]["message"]
    model.play(say("Fine."))
    assert server.call("run_task", prompt="Go", cwd=project)["structuredContent"]["answer"] == "Fine."


def test_a_prompt_without_end_on_stdin_is_refused(project):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        command = [OSSBRIDGE, "run", "-"]
        done = subprocess.run(command, stdin=endless.stdout, cwd=project, capture_output=True, preexec_fn=cap_memory)
    assert (done.returncode > 0, b"over 1,000,000 characters" in done.stderr) == (True, True)
