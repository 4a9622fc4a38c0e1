"""Whether it was the sandbox that made a command fail.

A wrong yes refuses a good check, so words alone are not enough: an error must have the form that a real tool gives
it, outside any assertion, and what it names must be open to the user and closed to the command.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ossbridge.workspace.commands.layout import Layout
from ossbridge.workspace.commands.network.hosts import Endpoint
from ossbridge.workspace.commands.network.relay import listening_ports
from ossbridge.workspace.commands.result import CANNOT_RUN, CommandResult
from ossbridge.workspace.commands.sandbox.plan import Mechanism, SandboxPlan, real_path
from ossbridge.workspace.commands.sandbox.sandbox import Sandbox
from ossbridge.workspace.git import top_of

_NO_ROUTE = (
    r"(?:Network is (?:unreachable|down)"
    r"|Temporary failure in name resolution|Name or service not known|nodename nor servname provided)"
)
_NO_NETWORK = re.compile(
    "|".join(
        (
            rf"^(?=\S).*[Ee]rror\b.*\[Errno -?\d+\] {_NO_ROUTE}",  # Python
            rf"{_NO_ROUTE} \(os error \d+\)|failed to lookup address information: ",  # Rust
            rf"\b(?:connect|socket|port \d+|hostname \S+|failed): {_NO_ROUTE}",  # bash, ssh, wget and other C programs
            r"\b(?:connect|listen) ENET(?:UNREACH|DOWN)\b|\bgetaddrinfo (?:EAI_AGAIN|ENOTFOUND) \S",  # Node
            r"\b(?:dial|listen) (?:tcp|udp).*: (?:network is (?:unreachable|down)|operation not permitted)",  # Go
            r"\bdial tcp: lookup \S+ on .*: connection refused",
            r"java\.net\.\w+Exception: .*" + _NO_ROUTE,
            r"^(?:curl: \(\d\)|fatal: unable to access .*:) Could not resolve (?:host|proxy)",
            r"^(?:curl: \(7\)|fatal: unable to access .*:) Failed to connect to (?!localhost|127\.|::1)",
            r"Network connectivity is disabled|because the network was disabled",  # uv
            r"^npm (?:error|ERR!) code ENOTCACHED",
            r"but --offline was specified|you're using offline mode \(--offline\)",  # cargo
        )
    )
)
_PIP_GAVE_UP = re.compile(r"connection broken by '(?:NewConnection|NameResolution|Proxy)Error(?s:.*)ERROR: Could not")
_REFUSED = re.compile(r"Connection refused|ECONNREFUSED|Connect call failed|Failed to connect to", re.IGNORECASE)
_UNREACHABLE = re.compile(
    r"No such file|ENOENT|Permission denied|EACCES|not permitted|refused|Network is down|Cannot connect", re.IGNORECASE
)
_OWN_PORT = re.compile(r"\blisten (?:ENET|tcp)")
_NO_UNIX_SOCKET = re.compile(r"socket type not supported|ESOCKTNOSUPPORT", re.IGNORECASE)
# Node and Java make a folder with its parents, and report only that it is missing.
_NOT_MADE = re.compile(
    r"ENOENT: .*, mkdir |(?:Could not|Failed to|Unable to) create .*director|\.(?:lck|lock) \(No such file"
)
_SOCKET = re.compile(r"/[\w./-]+\.sock(?:et)?\b")

# What a test expected, quoted source, and troubles that a program survived.
_ASIDE = re.compile(
    r"\bassert|\b(?:expected|received|actual)\b|warn(?:ing)?\b|^(?:E\s+|\s*)[-+?>] |\braise |\bthrow |side_effect"
    r"|\b(?:SKIPPED|XFAIL)\b|\bxcrun_db\b",
    re.IGNORECASE,
)
# A test that stages the error itself, to see it handled.
_STAGED = re.compile(
    rf"unittest/mock\.py|\braise effect\b|(?:\braise |\bthrow |side_effect).*(?:{_NO_ROUTE}|ENET|EAI_)"
)
_CAPTURED = re.compile(r"^-+ Captured .*?(?=^(?:___|===)|\Z)", re.MULTILINE | re.DOTALL)
_QUOTED = re.compile(r"(?<!\w)['\"`‘]([^'\"`‘’]+)['\"`’]")
_BARE_PATH = re.compile(r"(?<![\w.-])/[\w.][^\s:,'\"`)]*|[^\s:]+(?=: (?:Read-only|Permission|Operation|No such))")
_GAVE_UP_AT_THE_PROXY = re.compile(
    r"No matching distribution|tunnel|ProxyError|\bE?403\b|sandbox_hosts|fetch failed", re.IGNORECASE
)
_WHOLE_NETWORK = "set sandbox_network = true (OSSBRIDGE_SANDBOX_NETWORK=1)"
_WITHOUT_GIT = (
    "Git can only read here, and nothing needs staging or committing. "
    "Use mv for git mv, rm for git rm, and `git show :./FILE > FILE` for git restore FILE."
)


@dataclass(frozen=True)
class Obstacle:
    cause: str
    cure: str
    """For the user, with the setting."""
    advice: str = "Use what is here, or say what is missing."
    """For the model, which can change no setting."""


@dataclass(frozen=True)
class Diagnosis:
    """What is known of one command that failed in the sandbox."""

    plan: SandboxPlan
    """As the command really met it."""
    mechanism: Mechanism
    layout: Layout
    sandbox: Sandbox
    argv: Sequence[str]
    workdir: Path
    result: CommandResult
    refused: Mapping[Endpoint, Endpoint | None]

    def obstacle(self) -> Obstacle | None:
        lines = [line[:1000] for line in _CAPTURED.sub("", self.result.output).splitlines() if not _ASIDE.search(line)]
        if self.refused and any(map(_GAVE_UP_AT_THE_PROXY.search, lines)):
            hosts, cure = refused_hosts(self.refused)
            return Obstacle(f"It needs {hosts}, which the sandbox does not let through.", cure)
        if self.mechanism.name == "landlock" and any(map(_NO_UNIX_SOCKET.search, lines)):
            return Obstacle(
                "It needs a Unix socket, which Landlock cannot allow safely before Linux 7.1.",
                f"Approve it outside the sandbox, or use bubblewrap. {self.sandbox.bubblewrap_cure}",
            )
        if not self.plan.network and not _STAGED.search(self.result.output) and (found := self._network(lines)):
            return found
        for number, line in enumerate(lines):
            refused = re.search(self.mechanism.refusal, line, re.IGNORECASE) and self.result.exit_code != CANNOT_RUN
            refused = refused or bool(_NOT_MADE.search(line))
            if refused or _UNREACHABLE.search(line):
                # Rust programs name the path a few lines above the cause.
                near = [line, *reversed(lines[max(number - 3, 0) : number])] if "(os error" in line else [line]
                named = next((name for each in near for name in _last_path(each)), None)
                if named and (found := self._about(real_path(self.workdir / named), refused=bool(refused))):
                    return found
        return self._closed_socket(lines)

    def _closed_socket(self, lines: list[str]) -> Obstacle | None:
        """Look for a closed socket. Python's error names none, so it is in the traceback, or is Docker's usual one."""
        failures = [line for line in lines if re.search(r"Error\b", line) and _UNREACHABLE.search(line)]
        named = _SOCKET.findall(self.result.output) if failures else []
        if any("docker" in line.lower() for line in failures):
            named.append(os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://"))
        sockets = (real_path(path) for path in named if os.path.exists(path) and Path(path).is_socket())
        return next(filter(None, (self._about(path, refused=False) for path in sockets)), None)

    def _network(self, lines: list[str]) -> Obstacle | None:
        if any(map(_NO_NETWORK.search, lines)) or (_PIP_GAVE_UP.search(self.result.output) and not self.plan.proxy):
            if self.plan.proxy:
                cause = "It needs the network, and did not use the proxy that leads to the allowed hosts."
                return Obstacle(cause, f"Have it use $https_proxy, or {_WHOLE_NETWORK}.", "Have it use $https_proxy.")
            if not self.mechanism.isolates and any(map(_OWN_PORT.search, lines)):
                cause = f"It needs a port of its own, which {self.mechanism.name.title()} cannot open alone."
                cure = f"Either {_WHOLE_NETWORK}, or use bubblewrap. {self.sandbox.bubblewrap_cure}"
                return Obstacle(cause, cure)
            hosts = ", name its hosts in sandbox_hosts" if self.mechanism.opens_ports else ""
            cure = f"Install what it fetches beforehand{hosts}, or {_WHOLE_NETWORK}."
            return Obstacle("It needs the network, which the sandbox does not allow.", cure)
        # The command has a loopback of its own, where the user's servers are not.
        if any(map(_REFUSED.search, lines)) and (port := next(self._users_ports(), None)):
            return Obstacle(
                f"It needs port {port} of this machine's localhost, which the sandbox closes.",
                f"Add {port} to sandbox_ports, or {_WHOLE_NETWORK}.",
                "If that server is not one that you started, say that you need it.",
            )
        return None

    def _users_ports(self) -> Iterator[int]:
        text = f"{' '.join(self.argv)}\n{self.result.output}"
        for port in sorted(listening_ports("thread-self") - self.plan.ports):
            if port >= 1024 and re.search(rf"(?:[:,=]|port|-p) ?{port}\b", text):
                yield port

    def _about(self, path: Path, *, refused: bool) -> Obstacle | None:
        plan, right = self.plan, self.plan.right(path)
        to_open = "To open it, add it to the sandbox_writable setting."
        if os.path.exists(path) and path.is_socket() and right != "write":
            return Obstacle(f"It needs the socket {path}, which the sandbox closes.", to_open)
        if right == "hidden" and plan.root != self.layout.seen and path.is_relative_to(self.layout.tops[0]):
            return Obstacle(
                f"It reaches for {path} in the user's folder, and this task works in a private copy.",
                f"Use apply direct, or bubblewrap, which mounts the copy there. {self.sandbox.bubblewrap_cure}",
                "Use a path from the top of the project.",
            )
        if right == "hidden" and os.access(path, os.R_OK):
            return Obstacle(f"It needs {path}, which the sandbox hides.", to_open)
        nearest = next(above for above in (path, *path.parents) if os.path.exists(above))
        if not refused or right == "write" or not os.access(nearest, os.W_OK):
            return None
        if any(map(path.is_relative_to, self.layout.uncopied)):
            cause = f"It writes to {path}, which is too large to copy and so is read-only in a private copy."
            return Obstacle(cause, "Use apply direct.")
        temp = "Write under $TMPDIR"
        if not path.is_relative_to(plan.root) and ".git" not in path.parts:
            folder = _folder_to_open(path, nearest)
            make = "" if os.path.exists(folder) else f"make {folder} and "
            cure = f"{temp}, or {make}add {folder} to the sandbox_writable setting."
            if not self.layout.is_copy and path.is_relative_to(top_of(plan.root)):
                cure = f"Use apply on_success, whose copy holds the whole repository. {cure}"
            return Obstacle(f"It writes to {path}, outside the workspace.", cure, f"{temp}.")
        if plan.right(plan.root) != "write":
            cause = f"It writes to {self.layout.as_seen(path)}, and this task may only read."
            return Obstacle(cause, f"{temp}, or use mode auto.", f"{temp}.")
        name = os.path.relpath(path, plan.root)
        return Obstacle(
            f"It writes to {name}, and the sandbox keeps git's and agents' own files read-only.",
            "Leave that step to the user, who can also approve it.",
            _WITHOUT_GIT if path.name == "index.lock" else "Leave that step to the user.",
        )


def refused_hosts(refused: Mapping[Endpoint, Endpoint | None]) -> tuple[str, str]:
    """Return the names of the refused hosts, and a sentence with the cure."""
    names = (
        f"{host} (at the private address {private.host})" if private else str(host) for host, private in refused.items()
    )
    missing = dict.fromkeys(f'"{private or host}"' for host, private in refused.items())
    return ", ".join(dict.fromkeys(names)), f"To allow that, add {', '.join(missing)} to sandbox_hosts."


def _folder_to_open(path: Path, nearest: Path) -> Path:
    """Return what `sandbox_writable` must name. A tool that wrote one file in its own folder will write more."""
    home = real_path(Path.home())
    if home not in path.parents:
        return nearest
    names = path.relative_to(home).parts
    if names[0].startswith(".") and len(names) > 1:
        return home.joinpath(*names[: {".cache": 2, ".config": 2, ".local": 3}.get(names[0], 1)])
    return home / names[0] if nearest == home else nearest


def _last_path(line: str) -> list[str]:
    """Return the last path in the line, if any. The first is often the program that gives the message."""
    line = re.sub(r'^Exception in thread "[^"]*"', "", line)
    return (_QUOTED.findall(line) or _BARE_PATH.findall(line))[-1:] if "\0" not in line else []
