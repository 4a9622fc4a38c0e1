import pytest

from ossbridge.workspace.changes import snapshot
from support.workspaces import working


@pytest.fixture(params=["scanning", "inotify"])
async def work(request, project, monkeypatch):
    """A task in a small workspace, and one that is tracked as a large workspace is."""
    if request.param == "inotify":
        monkeypatch.setattr(snapshot, "INOTIFY_FROM", 0)
    async with working(project) as work:
        yield work
