import os
import subprocess
import sys

import anyio
import psutil
import pytest

from ossbridge.workspace.commands.processes import child
from support.hosts import gone, until

# Each prints its id once it has got as far away as it will.
DESCENDANTS = {
    "in the group": "sh -c 'echo $$; exec sleep 300' &",
    "in its own session": "setsid sh -c 'echo $$; exec sleep 300' &",
    "orphaned in its own session": "(setsid sh -c 'echo $$; exec sleep 300' &) ;",
    "orphaned with no environment": "(env -i sh -c 'echo $$; exec sleep 300' &) ;",
    "in its own session with no environment": "env -i setsid sh -c 'echo $$; exec sleep 300' &",
}
each_descendant = pytest.mark.parametrize("start", DESCENDANTS.values(), ids=DESCENDANTS)
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses setsid")


async def test_pipes_carry_more_than_they_hold():
    sent = os.urandom(1_000_000)
    async with child(["sh", "-c", "cat; echo oops >&2; exit 3"], env=os.environ) as process:

        async def feed():
            await process.stdin.send(sent)
            await process.stdin.aclose()

        async with anyio.create_task_group() as group:
            group.start_soon(feed)
            assert b"".join([chunk async for chunk in process.stdout]) == sent
        assert (await process.stderr.receive(), await process.wait()) == (b"oops\n", 3)


@each_descendant
async def test_a_cancel_kills_a_descendant(start):
    with anyio.CancelScope() as scope:
        async with child(["sh", "-c", f"{start} sleep 300"], env=os.environ) as process:
            pid = int(await process.stdout.receive())
            scope.cancel()
            await process.wait()
    await until(lambda: gone(pid) and gone(process.pid))


@each_descendant
async def test_our_own_sigkill_kills_a_descendant(start):
    owner = f"""
import anyio, os
from ossbridge.workspace.commands.processes import child
async def main():
    async with child(["sh", "-c", {start + " sleep 300"!r}], env=os.environ, stdout=None):
        await anyio.sleep_forever()
anyio.run(main)
"""
    with subprocess.Popen([sys.executable, "-c", owner], stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        process.kill()
    await until(lambda: gone(pid))


LAUNCHER = ["sh", "-c", '"$@"; exit', "launcher"]


@pytest.mark.parametrize("launcher", [[], LAUNCHER], ids=["alone", "behind a launcher"])
async def test_grace_lets_a_program_tidy_up(tmp_path, launcher):
    script = "trap 'sleep 0.3; echo tidy > note; exit' TERM; echo ready; while :; do sleep 0.05; done"
    async with child([*launcher, "sh", "-c", script], cwd=tmp_path, env=os.environ, grace=30) as process:
        await process.stdout.receive()
    assert (tmp_path / "note").read_text() == "tidy\n"


async def test_a_deaf_program_behind_a_launcher_is_killed_when_its_grace_is_over():
    script = "trap '' TERM; echo $$; exec sleep 300"
    async with child([*LAUNCHER, "sh", "-c", script], env=os.environ, grace=0.2) as process:
        pid = int(await process.stdout.receive())
    await until(lambda: gone(pid))


async def test_nothing_is_left_open_whether_or_not_the_program_starts():
    us = psutil.Process()
    before = us.num_fds(), us.children()
    async with child(["sleep", "300"], env=os.environ):
        pass
    with pytest.raises(FileNotFoundError):
        async with child(["no-such-program"], env=os.environ):
            pass
    assert (us.num_fds(), us.children()) == before


async def test_a_runaway_is_found_while_it_is_in_the_middle_of_an_exec():
    # The kernel takes long over so many arguments, and shows no environment meanwhile.
    script = """setsid sh -c 'echo $$; exec sleep 30 "$@"' sh "$@" & read -r _"""
    for number in range(60):
        async with child(["sh", "-c", script, "sh", *["0"] * 50_000], env=os.environ) as process:
            pid = int(await process.stdout.receive())
            await anyio.sleep(number / 4000)
            await process.stdin.aclose()
            await process.wait()
        await until(lambda pid=pid: gone(pid), 10)
