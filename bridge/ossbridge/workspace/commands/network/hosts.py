"""What the `sandbox_hosts` setting lets through."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from ossbridge.workspace.commands.network.addresses import is_public

WEB_PORTS = (80, 443)
_LOCAL = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int

    @classmethod
    def of(cls, host: str, port: int) -> "Endpoint":
        """Return the endpoint in the one spelling by which it is compared."""
        try:
            return cls(str(ipaddress.ip_address(host)), port)
        except ValueError:
            return cls(host.lower().removesuffix("."), port)

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        """Spell it as the setting would."""
        return self.authority.removesuffix(f":{self.port}") if self.port in WEB_PORTS else self.authority


class Hosts:
    def __init__(self, patterns: Iterable[str]) -> None:
        entries = [urlsplit(f"//{pattern}") for pattern in patterns]
        self._named = {
            Endpoint.of(entry.hostname or "", port)
            for entry in entries
            for port in ((entry.port,) if entry.port else WEB_PORTS)
        }

    def names(self, target: Endpoint) -> bool:
        return target in self._named or any(
            each.port == target.port and each.host.startswith("*.") and target.host.endswith(each.host[1:])
            for each in self._named
        )

    def admits(self, address: Endpoint) -> bool:
        """Return whether a named host may lead there. An address in the user's own network must be written out."""
        local = address.host in _LOCAL and Endpoint("localhost", address.port) in self._named
        return local or address in self._named or is_public(address.host)

    def local_ports(self) -> set[int]:
        """Return the named ports of localhost, for which clients do not ask a proxy."""
        return {each.port for each in self._named if each.host in _LOCAL}
