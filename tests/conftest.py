import os
import socket
from contextlib import nullcontext
from pathlib import Path

import pytest

from ossbridge import Bridge, Settings
from support.offline import loopback_only
from support.scripted import ScriptedServer

IN_PLACE = "agent applications cli faults model providers receipts sessions store tasks tools workspace"
"""The tests in these folders watch what a task does to the project as it runs, so they count as marked `direct`."""


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
def network(request):
    with loopback_only() if request.node.get_closest_marker("offline") else nullcontext():
        yield


@pytest.fixture(autouse=True)
def home(network, tmp_path, monkeypatch, request):
    """No test, and no process that it starts, sees the user's settings or store."""
    for name in list(os.environ):
        if name.startswith(("OSSBRIDGE_", "GPT_OSS_", "OPENAI_")) or name in ("CLAUDE_PROJECT_DIR", "PYTEST_ADDOPTS"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OSSBRIDGE_HOME", str(tmp_path / "home"))
    if (
        request.node.get_closest_marker("direct")
        or request.path.relative_to(Path(__file__).parent).parts[0] in IN_PLACE.split()
    ):
        monkeypatch.setenv("OSSBRIDGE_APPLY", "direct")
    if not request.node.get_closest_marker("auto_strategy"):
        monkeypatch.setenv("OSSBRIDGE_STRATEGY", "tools")
    # A bound port that is never listened on refuses connections, and no other server can take it. With a URL set,
    # nothing looks for a server on the default ports.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GPT_OSS_SERVER_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield tmp_path / "home"


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def model(home, monkeypatch):
    """The scripted model, which this process and its children now take for the model server."""
    with ScriptedServer() as server:
        monkeypatch.setenv("GPT_OSS_SERVER_URL", server.url)
        yield server


@pytest.fixture
async def bridge(model):
    async with Bridge(Settings.load()) as bridge:
        yield bridge
