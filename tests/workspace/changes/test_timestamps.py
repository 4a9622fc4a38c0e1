import os

from ossbridge.workspace.changes import state
from support.workspaces import fill, kinds


async def test_a_file_that_is_changed_within_one_timestamp_of_its_snapshot_is_seen(work, project, monkeypatch):
    """As on a file system whose clock is coarse: the second write leaves the size and both times as they were."""
    fill(project, {"a.txt": "old\n"})
    then = os.lstat(project / "a.txt")

    class Frozen:
        def pack(self, mode, size, modified, changed, inode):
            times = (then.st_mtime, changed and then.st_ctime) if inode == then.st_ino else (modified, changed)
            return real.pack(mode, size, *times, inode)

        def __getattr__(self, name):
            return getattr(real, name)

    real = state._STAMP
    monkeypatch.setattr(state, "_STAMP", Frozen())
    monkeypatch.setattr(state, "TICK_SECONDS", 3600)
    monkeypatch.setattr(state, "COARSE_TICK_SECONDS", 3600)
    await work.run("echo new > a.txt")
    assert kinds(await work.report()) == {"a.txt": "modified"}
