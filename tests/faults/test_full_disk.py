"""The disk fills up at each write of a merge and of an undo. The files end wholly before or wholly after."""

import errno
import itertools
import os
import subprocess
from contextlib import contextmanager

import pytest

from faults.runs import LONG
from ossbridge import BridgeError
from support.outside import OSSBRIDGE, program, unavailable
from support.scripted import say, shell
from support.workspaces import fill, picture, sh

FILES = {"big": "b" * 400_000, "grows": "g\n", "gone/deep/file": "f\n", "to_folder": "t\n", "to_file/file": "t\n"}
WORK = (
    "mv big moved; yes | head -c 900000 > grows; rm -r gone to_*; mkdir -p to_folder new/deep; "
    "echo 1 | tee to_file to_folder/file new/deep/file; ln -s ../grows new/link"
)
ON_A_SMALL_DISK = 'cp -a "$1" "$2"; mount -t tmpfs -o size=$3k none "$1"; cp -a "$2"/. "$1"; rm -r "$2"; '
ON_A_SMALL_DISK += '"${@:4}" || status=$?; cp -a "$1" "$2"; exit ${status:-0}'


@pytest.fixture(params=["apply", "undo"])
async def due(request, bridge, model, project, tmp_path):
    """The command that is due, its session, and the files as it is to leave them."""
    for folder in (project, expected := tmp_path / "expected"):
        fill(folder, FILES)
    model.play(shell(WORK), say("Done."))
    session = (await bridge.run("Work", cwd=project, apply="manual")).session_id
    if request.param == "apply":
        sh(expected, WORK)
    else:
        await bridge.apply(session)
    return request.param, session, picture(expected)


@contextmanager
def disk_full(monkeypatch, project, at, *, stays_full):
    """The write of that number in `project` fails. Yields a list of the writes that did."""
    count, failed = itertools.count(), []

    def failing(name, real):
        def write(*arguments, **more):
            place = os.readlink(f"/proc/self/fd/{arguments[0]}") if name == "fsync" else str(arguments)
            if f"{project}/" in place and (next(count) == at or (failed and stays_full)):
                failed.append(name)
                raise OSError(errno.ENOSPC, "No space left on device", place)
            return real(*arguments, **more)

        return write

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "mkdir", "symlink"):
            patch.setattr(os, name, failing(name, getattr(os, name)))
        yield failed


@pytest.mark.parametrize("stays_full", [False, True] if LONG else [True])
async def test_each_write_fails_in_turn(bridge, project, due, monkeypatch, stays_full, tally):
    command, session, after = due
    before, run = picture(project), getattr(bridge, command)
    for at in itertools.count():
        with disk_full(monkeypatch, project, at, stays_full=stays_full) as failed:
            try:
                await run(session)
            except BridgeError as error:
                said = str(error)
        if not failed:
            break
        tally[f"{command}: writes that failed"] += 1
        if picture(project) != before:
            assert stays_full and "Only some of the files" in said
            tally[f"{command}: could not be taken back, and was finished afterwards"] += 1
            await (bridge.wait if command == "apply" else run)(session)
            break
    assert at >= 3 and picture(project) == after


@pytest.mark.parametrize("kilobytes", range(1350, 1850, 50) if LONG else [1350])
async def test_on_a_small_disk(due, project, tmp_path, kilobytes, tally):
    command, session, after = due
    before, namespace = picture(project), [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*namespace, "mount", "-t", "tmpfs", "none", project], capture_output=True).returncode:
        unavailable("this system does not let a user mount a tmpfs")
    script = ["bash", "-ec", ON_A_SMALL_DISK, "-", project, result := tmp_path / "result", str(kilobytes)]
    done = subprocess.run([*namespace, *script, OSSBRIDGE, command, session], capture_output=True, text=True)
    assert picture(result) == (before if done.returncode else after)
    assert not done.returncode or "No space left" in done.stderr
    tally[f"{command} on a real small disk: {'refused' if done.returncode else 'done'}"] += 1
