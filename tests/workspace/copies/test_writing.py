"""A merge that is stopped at each of its writes in turn: by a kill, by the disk, or by someone's edit."""

import errno
import itertools
import os

import pytest

from ossbridge.workspace.changes import write as writing
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import ChangeSet, Step
from ossbridge.workspace.changes.merge import rebase
from ossbridge.workspace.changes.state import State
from ossbridge.workspace.changes.vault import Vault
from support.workspaces import fill, picture, sh

FILES = {"a": "a\n", "z": "z\n", "gone/deep/file": "", "to_folder": "", "to_file/file": ""}
WORK = "echo A >a; echo Z >z; rm -r gone to_*; mkdir -p to_folder new/deep; touch to_file to_folder/f; ln -s a new/link"


class Killed(BaseException):
    pass


@pytest.fixture
def merge(project, tmp_path, monkeypatch):
    """`merge(n, error)` raises `error` in place of the nth change to a name, and says whether it came to that."""
    theirs, blobs = tmp_path.resolve() / "after", Blobs(Vault(tmp_path / "vault", 1))
    for folder in (project, theirs):
        fill(folder, FILES)
    sh(theirs, WORK)
    paths = sorted(picture(project).keys() | picture(theirs).keys())
    work = {path: Step(blobs.take(project / path), blobs.take(theirs / path)) for path in paths}
    steps = rebase(ChangeSet(work), project, blobs).changes
    monkeypatch.setattr(writing, "WRITERS", 1)

    def merge(stop_at=None, error=None):
        count = itertools.count()

        def stopping(real):
            def stop(*arguments, **more):
                if (number := next(count)) == stop_at or (error is Killed and number > stop_at):
                    raise error
                return real(*arguments, **more)

            return stop

        with monkeypatch.context() as patch:
            for name in ("replace", "mkdir", "rmdir"):
                patch.setattr(os, name, stopping(getattr(os, name)))
            try:
                writing.write(project, steps, blobs)
            except (Killed, OSError):
                return True
        return False

    merge.steps, merge.after = steps, picture(theirs)
    yield merge
    blobs.vault.close()


@pytest.mark.parametrize("stop_at", range(11))
def test_a_killed_merge_is_finished_by_running_it_again(merge, project, stop_at):
    before = picture(project)
    assert merge(stop_at, Killed)
    assert bool(writing.written(project, merge.steps)) == (picture(project) != before)
    assert not merge()
    assert picture(project) == merge.after


@pytest.mark.parametrize("stop_at", range(11))
def test_a_merge_that_cannot_write_takes_back_what_it_wrote(merge, project, stop_at):
    before = picture(project)
    assert merge(stop_at, OSError(errno.ENOSPC, "No space left on device"))
    assert picture(project) == before


@pytest.mark.parametrize("stop_at", range(11))
def test_a_killed_merge_is_taken_back_if_an_edit_is_now_in_its_way(merge, project, stop_at):
    expected = picture(project)
    assert merge(stop_at, Killed)
    (project / "z").write_text("the user's\n")
    assert merge()
    assert picture(project) == expected | {"z": (expected["z"][0], b"the user's\n")}


def test_nothing_is_written_through_a_folder_that_has_become_a_link(project, tmp_path):
    blobs = Blobs(Vault(tmp_path / "vault", 1))
    changes = ChangeSet({"folder/new": Step(None, blobs.keep(State(0o100644), b"new"))})
    sh(project, "mkdir ../elsewhere; ln -s ../elsewhere folder")
    with pytest.raises(writing.Overtaken):
        writing.write(project, changes, blobs)
    blobs.vault.close()
    assert (picture(tmp_path / "elsewhere"), list(picture(project))) == ({}, ["folder"])


async def test_taking_an_attempt_back_on_a_full_disk_leaves_the_users_files_whole(bridge, project, monkeypatch):
    def full(source, target):
        raise OSError(errno.ENOSPC, "No space left on device")

    fill(project, {"a": "worse\n", "b": "worse\n"})
    before, best = picture(project), {"a": None, "b": b"best\n", "gone/c": b"best\n"}
    async with bridge._workspaces.lease(project, "session", 0) as workspace:
        with monkeypatch.context() as patch:
            patch.setattr(writing, "pour", full)
            with pytest.raises(OSError, match="No space"):
                await workspace.put(best)
        assert picture(project) == before
        await workspace.put(best)
    assert {path: content for path, (_, content) in picture(project).items() if content} == {
        "b": b"best\n",
        "gone/c": b"best\n",
    }
