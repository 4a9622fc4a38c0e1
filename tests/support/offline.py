"""Keeps third-party programs away from the network and from the user's own configuration."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from contextlib import contextmanager

from support.outside import unavailable

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


@contextmanager
def loopback_only():
    """Move this thread into a new network namespace. The sockets, threads and processes that it makes follow."""
    if sys.platform != "linux":
        unavailable("network namespaces need Linux")
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net", "rb") as outside:
        if libc.unshare(CLONE_NEWNET):
            unavailable(f"a network namespace needs root: {os.strerror(ctypes.get_errno())}")
        try:
            with socket.socket() as probe:
                fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


def bare_environment(folder, **variables):
    """PATH, a fresh HOME under `folder`, and `variables`. For a test that is marked `offline`."""
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    home, temporary = folder / "user", folder / "tmp"
    home.mkdir(parents=True, exist_ok=True)
    temporary.mkdir(exist_ok=True)
    return {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(temporary), "LANG": "C.UTF-8", **variables}
