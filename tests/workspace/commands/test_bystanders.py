"""Ending our own children harms nobody else. In a PID namespace, so that a fault here cannot harm the machine."""

import subprocess
import sys

import pytest

from support.outside import program, unavailable

# Dies at the given call of Popen: the first starts the watchdog, the second the child.
VICTIM = """
import os, subprocess, sys, anyio
from ossbridge.workspace.commands.processes import child
start, left = subprocess.Popen.__init__, int(sys.argv[1])
def start_and_die(*arguments, **options):
    global left
    start(*arguments, **options)
    left -= 1
    if not left:
        os.kill(os.getpid(), 9)
subprocess.Popen.__init__ = start_and_die
async def main():
    async with child(["sleep", "601"], env=os.environ):
        await anyio.sleep_forever()
anyio.run(main)
"""
SCENE = """
sleep 600 &
"$0" -c "$1" "$2"
while grep -qs 'ossbridge-watchdo[g]' /proc/[0-9]*/cmdline; do sleep 0.05; done
for file in /proc/[0-9]*/cmdline; do tr '\\0' ' ' < "$file" | grep '^sleep 60. $'; done
"""


@pytest.mark.parametrize("started", [1, 2], ids=["before the mark is sent", "before the child's id is sent"])
def test_a_kill_while_a_child_starts_ends_that_child_and_no_other_process(started):
    apart = [program("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        unavailable("a PID namespace needs root")
    scene = subprocess.run(
        [*apart, "bash", "-c", SCENE, sys.executable, VICTIM, str(started)], capture_output=True, timeout=60
    )
    assert scene.stdout.split() == [b"sleep", b"600"]
