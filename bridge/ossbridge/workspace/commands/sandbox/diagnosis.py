"""Whether it was the sandbox that made a command fail.

A wrong yes refuses a good check, so words alone are not enough: an error must have the form that a real tool gives
it, outside any assertion, and what it names must be open to the user and closed to the command.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ossbridge.workspace.commands.sandbox.plan import Plan, real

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

# What a test expected, quoted source, and troubles that a program survived.
_ASIDE = re.compile(
    r"\bassert|\b(?:expected|received|actual)\b|warn(?:ing)?\b|^(?:E\s+|\s*)[-+?>] |\braise |\bthrow |side_effect"
    r"|\b(?:SKIPPED|XFAIL)\b",
    re.IGNORECASE,
)
# A test that stages the error itself, to see it handled.
_STAGED = re.compile(
    rf"unittest/mock\.py|\braise effect\b|(?:\braise |\bthrow |side_effect).*(?:{_NO_ROUTE}|ENET|EAI_)"
)
_CAPTURED = re.compile(r"^-+ Captured .*?(?=^(?:___|===)|\Z)", re.MULTILINE | re.DOTALL)
_QUOTED = re.compile(r"(?<!\w)['\"`‘]([^'\"`‘’]+)['\"`’]")
_BARE_PATH = re.compile(r"(?<![\w.-])/[\w.][^\s:,'\"`)]*|[^\s:]+(?=: (?:Read-only|Permission|Operation|No such))")
_NOT_RUNNABLE = 126


def diagnose(plan: Plan, refusal: str, argv: Sequence[str], workdir: Path, exit_code: int, output: str) -> str:
    """A sentence with what the command needed and how to allow that, or nothing. `refusal` is the mechanism's."""
    if exit_code == 0:
        return ""
    if exit_code in (1, 65, 71) and output.startswith(("bwrap: ", "sandbox-exec: ")) and "execvp" not in output:
        return f"The sandbox could not start ({output.splitlines()[0]}). Choose another with the sandbox setting."
    lines = [line[:1000] for line in _CAPTURED.sub("", output).splitlines() if not _ASIDE.search(line)]
    if not plan.network and _needed_network(lines, output, " ".join(argv)):
        return (
            "It needs the network, which the sandbox does not allow. Install what it fetches beforehand, "
            "or set sandbox_network = true (OSSBRIDGE_SANDBOX_NETWORK=1)."
        )
    for number, line in enumerate(lines):
        refused = re.search(refusal, line, re.IGNORECASE) and exit_code != _NOT_RUNNABLE
        if refused or _UNREACHABLE.search(line):
            # Rust programs name the path a few lines above the cause.
            near = [line, *reversed(lines[max(number - 3, 0) : number])] if "(os error" in line else [line]
            named = next((name for each in near for name in _last_path(each)), None)
            if named and (sentence := _about(real(workdir / named), plan, refused=bool(refused))):
                return sentence
    return ""


def _needed_network(lines: list[str], output: str, command: str) -> bool:
    if _STAGED.search(output):
        return False
    if any(map(_NO_NETWORK.search, lines)) or _PIP_GAVE_UP.search(output):
        return True
    # The command has a loopback of its own, where the user's servers are not.
    return any(map(_REFUSED.search, lines)) and any(
        re.search(rf"(?:[:,=]|port|-p) ?{port}\b", f"{command}\n{output}") for port in _listening_ports()
    )


def _listening_ports() -> Iterator[int]:
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError):
            ports = re.findall(r"^ *\d+: \w+:(\w+) \S+ 0A ", Path(table).read_text(), re.MULTILINE)
            yield from (port for port in (int(port, 16) for port in ports) if port >= 1024)


def _last_path(line: str) -> list[str]:
    """The last, because a message begins with the name of the program that gives it."""
    return (_QUOTED.findall(line) or _BARE_PATH.findall(line))[-1:] if "\0" not in line else []


def _about(path: Path, plan: Plan, *, refused: bool) -> str:
    right = plan.right(path)
    allow = "add it to the sandbox_writable setting"
    if os.path.exists(path) and path.is_socket() and right != "write":
        return f"It needs the socket {path}, which the sandbox closes. To open it, {allow}."
    if right == "hidden" and os.access(path, os.R_OK):
        return f"It needs {path}, which the sandbox hides. To open it, {allow}."
    nearest = next(above for above in (path, *path.parents) if os.path.exists(above))
    if not refused or right == "write" or not os.access(nearest, os.W_OK):
        return ""
    if not path.is_relative_to(plan.root):
        return f"It writes to {path}, outside the workspace. Write under $TMPDIR, or {allow}."
    if plan.right(plan.root) != "write":
        return f"It writes to {path}, and this task may only read. Write under $TMPDIR, or use mode auto."
    return (
        f"It writes to {path.relative_to(plan.root)}, and the sandbox keeps git's and agents' own files read-only. "
        "Leave that step to the user, who can also approve it."
    )
