"""Real folders and repositories, and a task's tracker on them."""

import os
import stat
import subprocess
from contextlib import asynccontextmanager

from ossbridge import Settings
from ossbridge.store.database import Database
from ossbridge.workspace.changes import AllowedPaths, ChangeStore
from support.outside import program

GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_SYSTEM": os.devnull,
    **{f"GIT_{who}_{what}": "a@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def sh(folder, script, **more):
    program("git")
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | GIT_ENVIRONMENT, capture_output=True, **more
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def commit(folder):
    sh(folder, "git init -q; git add -A; git commit -qm first --allow-empty")


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def picture(folder, without=(".git",)):
    """Every path with its mode and content, to compare whole trees."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in without]
        for path in (folder / parent / name for name in folders + files if name not in without):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(folder))] = (stat.filemode(mode), content)
    return found


def kinds(report):
    return {change.path: change.kind for change in report.changes}


class Work:
    """One task, driven as the tools drive it."""

    def __init__(self, changes, root, task=0):
        self.changes, self.root, self.task = changes, root, task
        self.tracker = changes.tracker(root, "session", task)
        self.report = self.tracker.report

    async def run(self, script, allowed=None):
        async with self.tracker.watching(allowed and AllowedPaths(allowed)) as watched:
            sh(self.root, script)
        return watched

    async def write(self, name, content):
        async with self.tracker.editing([self.root / name]):
            fill(self.root, {name: content})

    async def undo(self, *paths):
        return await self.tracker.restore(paths or None)

    def next(self):
        return Work(self.changes, self.root, self.task + 1)


@asynccontextmanager
async def working(root):
    settings = Settings.load()
    changes = ChangeStore(settings, Database(settings.state_dir))
    try:
        yield Work(changes, root)
    finally:
        await changes.aclose()
