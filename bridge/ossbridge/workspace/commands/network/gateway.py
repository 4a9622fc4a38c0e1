"""One sandbox's ways out: the named ports of the user's loopback, and the proxy to the named hosts."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from anyio.abc import TaskGroup

from ossbridge.settings import Settings
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.connection import BareSocket
from ossbridge.workspace.commands.network.hosts import Endpoint, Hosts
from ossbridge.workspace.commands.network.relay import LOOPBACK, Listener, Network, dial, ours, splice

_MOST_REMEMBERED = 8


class Gateway:
    def __init__(self, settings: Settings, background: TaskGroup) -> None:
        self._hosts = Hosts(settings.sandbox_hosts) if settings.sandbox_hosts else None
        self.ports = frozenset({*settings.sandbox_ports, *(self._hosts.local_ports() if self._hosts else ())})
        self._proxy: Listener | None = None
        self._background = background
        self._forwarded: dict[int, Listener] = {}
        self._refused: dict[Endpoint, Endpoint | None] = {}
        self._silent: set[int] = set()

    @property
    def listening(self) -> set[int]:
        return {*self._forwarded, *filter(None, [self.proxy_port])}

    @property
    def proxy_port(self) -> int | None:
        return self._proxy.port if self._proxy else None

    async def open_proxy(self, network: Network) -> None:
        if self._hosts:
            from ossbridge.workspace.commands.network.proxy import Proxy

            self._proxy = await Listener.open(network, 0, Proxy(self._hosts, self._refuse).serve, self._background)

    async def forward(self, inside: Network, more: Collection[int] = ()) -> None:
        """Forward the named ports into the sandbox, and `more` in place of those that were last given."""
        for port in self._forwarded.keys() - {*self.ports, *more}:
            self._forwarded.pop(port).close()
        for port in {*self.ports, *more} - self._forwarded.keys():
            # A job may have taken a preview's port. That one is then the job's, in this sandbox.
            with suppress(*(() if port in self.ports else (OSError,))):
                self._forwarded[port] = await Listener.open(inside, port, partial(self._relay, port), self._background)

    def refused(self) -> dict[Endpoint, Endpoint | None]:
        """Return the hosts refused since the last call, each with its private address if that was the reason."""
        found, self._refused = self._refused, {}
        return found

    def warnings(self) -> list[TaskWarning]:
        """Warn of the ports that did not answer since the last call. A client sees only a connection that closes."""
        found, self._silent = self._silent & self.ports, set()
        return [
            TaskWarning("port_silent", f"Port {port} is open to commands, but nothing listens there on this machine.")
            for port in sorted(found)
        ]

    def close(self) -> None:
        for listener in filter(None, (self._proxy, *self._forwarded.values())):
            listener.close()

    def _refuse(self, target: Endpoint, private: Endpoint | None) -> None:
        if len(self._refused) < _MOST_REMEMBERED:
            self._refused[target] = private

    async def _relay(self, port: int, client: BareSocket) -> None:
        try:
            server = await dial(ours, LOOPBACK, port)
        except OSError:
            self._silent.add(port)
            return
        with server:
            await splice(client, server)
