"""Landlock, which needs nothing installed, with a seccomp filter for the sockets that it does not govern."""

import ctypes
import errno
import os
import platform
import socket
import stat
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import py_landlock as kernel
from py_landlock import AccessFs, Scope

from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.sandbox.plan import Launch, Mechanism, SandboxPlan, existing, within

_RESOLVE_UNIX = 1 << 16
_READ = AccessFs.EXECUTE | AccessFs.READ_FILE
_FOR_FILES = _READ | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV | _RESOLVE_UNIX
_MAKE_DEVICES = int(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK)
_DEVICES = [Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom", "tty", "shm")]

# The versions of Landlock that first govern these.
_TRUNCATION, _DEVICE_CONTROL, _SCOPES, _UNIX_SOCKETS = 3, 5, 6, 9

# The audit number of each architecture, and its numbers for socket, socketpair and connect.
_ARCHITECTURES = {"x86_64": (0xC000003E, 41, 53, 42), "aarch64": (0xC00000B7, 198, 199, 203)}
_IO_URING_SETUP, _X32_CALLS = 425, 0x40000000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1


class Landlock(Mechanism):
    name = "landlock"
    nests = isolates = False
    opens_ports = False  # Its rule for a port holds for that port on every host.
    refusal = "Permission denied|EACCES"

    def __init__(self) -> None:
        try:
            self._version = int(kernel.get_abi_version())
        except kernel.LandlockError as error:
            raise OSError(str(error)) from None
        if self._version < _TRUNCATION:
            raise OSError("before Linux 6.2 it cannot stop a command from emptying any file")
        self._libc = ctypes.CDLL(None, use_errno=True)

    @contextmanager
    def launch(self, plan: SandboxPlan, argv: Sequence[str]) -> Iterator[Launch]:
        handled = AccessFs.IOCTL_DEV.value - 1
        handled |= AccessFs.IOCTL_DEV.value if self._version >= _DEVICE_CONTROL else 0
        handled |= _RESOLVE_UNIX if self._version >= _UNIX_SOCKETS else 0
        scopes = Scope.ABSTRACT_UNIX_SOCKET | Scope.SIGNAL if self._version >= _SCOPES else 0
        writable = plan.having("write")
        is_open = Path("/") in writable
        if is_open:
            scopes, writable = 0, [*map(Path, _all_but(plan.having("hidden"))), plan.scratch]
        instructions = _socket_filter(network=plan.network, unix=is_open or self._version >= _UNIX_SOCKETS)
        exposed = [path for path in plan.having("hidden") if not _holds(path, writable)]
        ruleset = kernel.create_ruleset(kernel.RulesetAttr(handled, 0, scopes))
        try:
            _allow(ruleset, "/", AccessFs.READ_DIR)
            for name in (*_all_but([*plan.having("hidden"), Path("/dev")]), *map(str, plan.having("read"))):
                _allow(ruleset, name, _READ)
            for path in (*writable, *existing(_DEVICES)):
                _allow(ruleset, path, handled & ~_MAKE_DEVICES)
            yield Launch(
                argv,
                before_exec=lambda: self._enter(ruleset, instructions),
                rights={path: right for path, right in plan.rights.items() if _holds(path, writable)},
                warnings=tuple(
                    TaskWarning("sandbox_gap", f"Landlock cannot hide {path}, which is in a writable folder.")
                    for path in exposed[:1]
                ),
            )
        finally:
            os.close(ruleset)

    def _enter(self, ruleset: kernel.RulesetFd, instructions: bytes) -> None:
        """Confine the forked child. This runs between fork and exec, so it imports nothing and takes no lock."""
        # Root keeps only the right to write in another user's checkout, as in many containers.
        header, capabilities = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
        self._libc.capget(header, capabilities)
        kept = capabilities[0] & _CAP_DAC_OVERRIDE
        code = ctypes.create_string_buffer(instructions)
        program = struct.pack("HP", len(instructions) // 8, ctypes.addressof(code))
        zero = ctypes.c_ulong(0)
        if (
            self._libc.prctl(_PR_SET_NO_NEW_PRIVS, ctypes.c_ulong(1), zero, zero, zero)
            or self._libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept))
            or self._libc.prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_SECCOMP_MODE_FILTER), program, zero, zero)
        ):
            raise OSError(ctypes.get_errno(), "cannot confine the command")
        kernel.restrict_self(ruleset, None)


def _holds(path: Path, writable: Sequence[Path]) -> bool:
    return not any(within(path, folder) and path != folder for folder in writable)


def _all_but(hidden: Sequence[Path]) -> Iterator[str]:
    """Landlock can only allow, so a path is hidden by allowing all that stands beside it and beside its parents."""
    above = {str(parent) for path in hidden for parent in path.parents}
    left_out = above | set(map(str, hidden))
    for folder in above:
        if not any(f"{folder}/".startswith(f"{path}/") for path in hidden):
            with suppress(OSError), os.scandir(folder) as entries:
                yield from (entry.path for entry in entries if entry.path not in left_out and not entry.is_symlink())


def _allow(ruleset: kernel.RulesetFd, path: Path | str, access: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            access &= _FOR_FILES
        with suppress(kernel.RulesetError):  # Some kinds of file take no rule, and stay closed.
            kernel.add_rule(ruleset, kernel.PathBeneathAttr(access, descriptor))
    finally:
        os.close(descriptor)


def _socket_filter(*, network: bool, unix: bool) -> bytes:
    """Return a classic BPF program. `unix` says that Landlock itself keeps the user's Unix sockets closed.

    Its refusals read "Network is down" and "Socket type not supported", which ordinary failures hardly ever do.
    """
    architecture, socket_call, socketpair_call, connect_call = _ARCHITECTURES[platform.machine()]
    allow, refuse, absent = 0x7FFF0000, 0x50000 | errno.ENETDOWN, 0x50000 | errno.ENOSYS
    refuse_unix = 0x50000 | errno.ESOCKTNOSUPPORT
    families = [socket.AF_NETLINK, *[socket.AF_INET, socket.AF_INET6] * network, *[socket.AF_UNIX] * unix]

    def step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
        return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)

    load, mask, equals, at_least, verdict = 0x20, 0x54, 0x15, 0x35, 0x06
    call_number, call_architecture, first_argument, second_argument = 0, 4, 16, 24

    def when(test: int, value: int, *steps: bytes) -> bytes:
        body = b"".join(steps)
        return step(test, value, 0, len(body) // 8) + body

    # A filter cannot read an address. Where nothing at all may connect, a stream socket can only listen, as tsx's does.
    listens = not unix and not network
    streams = (when(equals, kind, step(verdict, allow)) for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET))
    only_streams = [step(load, second_argument), step(mask, 0xF), *streams]
    native = [
        step(load, call_number),
        when(at_least, _X32_CALLS, step(verdict, absent)),
        when(equals, _IO_URING_SETUP, step(verdict, absent)),  # It makes sockets without the call.
        when(
            equals,
            socket_call,
            step(load, first_argument),
            *(when(equals, family, step(verdict, allow)) for family in families),
            when(equals, socket.AF_UNIX, *only_streams * listens, step(verdict, refuse_unix)),
            step(verdict, refuse),
        ),
        when(equals, connect_call, step(verdict, refuse_unix if listens else allow)),
        when(
            equals,
            socketpair_call,
            *only_streams,
            step(verdict, allow if unix else refuse_unix),  # One of a datagram pair can send to any address.
        ),
        step(verdict, allow),
    ]
    return step(load, call_architecture) + when(equals, architecture, *native) + step(verdict, absent)
