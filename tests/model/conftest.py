import pytest

from ossbridge import Settings
from ossbridge.model.messages import Request, User
from ossbridge.model.server import ModelServer
from support.canned import CannedServer
from support.hosts import Watcher


class Client(Watcher):
    """The model layer as the agent calls it. It keeps what it was shown."""

    def __init__(self, settings):
        super().__init__()
        self.server = ModelServer(settings)

    async def model(self, name=None):
        return await self.server.model(name, self.observe)

    async def complete(self, *messages, **fields):
        request = Request("Be brief.", messages or [User("Hi")], **fields)
        return await (await self.model()).complete(request, self.observe)

    def shown(self, kind):
        return "".join(event.text for event in self.of(kind))


@pytest.fixture
def canned(home, monkeypatch):
    with CannedServer() as server:
        monkeypatch.setenv("GPT_OSS_SERVER_URL", server.url)
        yield server


@pytest.fixture
async def connect(home):
    """Makes a `Client` with the given settings. It retries nothing unless it is told to."""
    clients = []

    def make(**settings):
        clients.append(Client(Settings.load(**{"retry_seconds": 0} | settings)))
        return clients[-1]

    yield make
    for client in clients:
        await client.server.aclose()
