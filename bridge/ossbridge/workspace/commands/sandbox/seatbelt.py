"""Seatbelt, the sandbox of macOS."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ossbridge.workspace.commands.sandbox.plan import Launch, Mechanism, Right, SandboxPlan, outermost_first

PROGRAM = "/usr/bin/sandbox-exec"

# The last rule that matches decides. `open`, AppleScript and launchd would each start a program outside the sandbox.
_BASE = """\
(version 1)
(allow default)
(deny file-write*)
(deny network*)
(deny lsopen appleevent-send job-creation)
(deny signal)
(allow signal (target same-sandbox))
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))"""
# The system grants this extension to whoever makes a pseudo-terminal, so the user's own terminals stay closed.
_TERMINALS = """\
(allow file-write* (literal "/dev/ptmx"))
(deny file-read-data (regex #"^/dev/ttys[0-9]+$"))
(allow file-read-data file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))"""
# macOS's mktemp asks the system for the user's temp folder before it reads TMPDIR, and ends a name with ten characters.
_MKTEMP = f'(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/[^/]+[.]{"[A-Za-z0-9]" * 10}(/|$)"))'
_OFFLINE = '(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.dnssd.service"))'
_ONLINE = """\
(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))"""
_RULES: dict[Right, str] = {
    "hidden": "(deny file-read-data file-write* {0})",
    "read": "(allow file-read-data {0})\n(deny file-write* {0})",
    "write": "(allow file-read-data file-write* {0})",
}


class Seatbelt(Mechanism):
    name = "seatbelt"
    nests = opens_ports = True
    isolates = False
    refusal = "Operation not permitted|EPERM"

    def __init__(self) -> None:
        if not os.path.exists(PROGRAM):
            raise OSError(f"there is no {PROGRAM}")

    @contextmanager
    def launch(self, plan: SandboxPlan, argv: Sequence[str]) -> Iterator[Launch]:
        yield Launch([PROGRAM, *options(plan), "--", *argv])


def options(plan: SandboxPlan) -> list[str]:
    """Return the options of sandbox-exec. Paths are parameters, so that no file name can be read as a rule."""
    rules = [_BASE, _TERMINALS, _MKTEMP, _ONLINE if plan.network else _OFFLINE]
    rules.append('(allow network* (subpath (param "SCRATCH")))')
    ports = sorted(filter(None, {*plan.ports, plan.proxy}))
    rules += [f'(allow network-outbound (remote tcp "localhost:{port}"))' for port in ports]
    parameters = [f"-DSCRATCH={plan.scratch}"]
    for number, (path, right) in enumerate(outermost_first(plan.rights)):
        rules.append(_RULES[right].format(f'(subpath (param "PATH{number}"))'))
        parameters.append(f"-DPATH{number}={path}")
    return ["-p", "\n".join(rules), *parameters]
