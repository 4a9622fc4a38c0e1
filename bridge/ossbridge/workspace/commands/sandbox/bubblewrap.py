"""Linux namespaces, through bubblewrap: the command gets its own mounts, processes and network."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ossbridge.workspace.commands.programs import trusted
from ossbridge.workspace.commands.sandbox.plan import (
    INTERPRETER,
    Launch,
    Mechanism,
    Right,
    SandboxPlan,
    existing,
    outermost_first,
    real_path,
    within,
)

TMP, RUN = Path("/tmp"), Path("/run")
_UNDER_TMP = re.compile(r"(?<![\w./])/tmp/[^\s:;'\"`|&<>()]+")


class Bubblewrap(Mechanism):
    name = "bubblewrap"
    nests = isolates = opens_ports = True
    refusal = "Read-only file system|EROFS|Device or resource busy"

    def __init__(self) -> None:
        if not (found := trusted("bwrap")):
            raise OSError("bwrap is not on PATH")
        self.program = found

    def fit(self, plan: SandboxPlan, argv: Sequence[str], workdir: Path, env: Mapping[str, str]) -> SandboxPlan:
        return replace(plan, rights=_rights(plan, argv, workdir, env))

    @contextmanager
    def launch(self, plan: SandboxPlan, argv: Sequence[str]) -> Iterator[Launch]:
        """Make `argv` the sandbox's init, which the kernel lets end only after the last process below it."""
        options = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", *_mounts(plan), *_isolation(plan)]
        options += ["--die-with-parent", "--chdir", "/", "--as-pid-1"]
        yield Launch([self.program, *options, "--", *argv])


def _mounts(plan: SandboxPlan) -> Iterator[str]:
    blank = plan.scratch / "blank"
    blank.touch()
    # A cover on a file comes off when the user's program saves that file by renaming, as most do. So its folder is
    # made anew without it, where commands may not write in that folder anyway.
    rebuilt = {path.parent for path in plan.having("hidden") if plan.can_leave_out(path)}
    rights: dict[Path, Right] = {**plan.rights, **dict.fromkeys(rebuilt, "read")}
    sealed = []
    for path, right in outermost_first(rights):
        source = plan.source(path)
        if path == TMP and right == "hidden":
            yield from ("--bind", str(_private_tmp(plan)), str(path))
        elif path in rebuilt or (right == "hidden" and source.is_dir()):
            yield from ("--tmpfs", str(path), *(_entries(source, path, rights) if path in rebuilt else ()))
            sealed += ["--remount-ro", str(path)]
        elif right != "hidden":
            bind = "--ro-bind" if right == "read" else "--dev-bind" if path.is_relative_to("/dev") else "--bind"
            yield from (bind, str(source), str(path))
        elif plan.right(path.parent) != "hidden" and path.parent not in rebuilt:
            yield from ("--ro-bind", str(blank), str(path))
    yield from sealed


def _entries(source: Path, folder: Path, rights: Mapping[Path, Right]) -> Iterator[str]:
    with suppress(OSError), os.scandir(source) as entries:
        for entry in entries:
            if (path := folder / entry.name) in rights:
                continue
            if entry.is_symlink():
                yield from ("--symlink", os.readlink(entry), str(path))
            elif os.access(entry, os.R_OK) and (entry.is_dir() or entry.is_file()):
                yield from ("--ro-bind-try", entry.path, str(path))


def _isolation(plan: SandboxPlan) -> list[str]:
    """Return the options for namespaces. `--new-session` is not needed: each child has one, and so no terminal."""
    options = ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"]
    if not plan.network:
        options.append("--unshare-net")
    if os.geteuid() == 0 and plan.source(plan.root).stat().st_uid != 0:
        # Root in another user's checkout, as in many containers, writes only by this right.
        return [*options, "--cap-add", "CAP_DAC_OVERRIDE"]
    return [*options, "--unshare-user-try"]


def _rights(plan: SandboxPlan, argv: Sequence[str], workdir: Path, env: Mapping[str, str]) -> dict[Path, Right]:
    """Return the plan's rights with more hidden: a read-only mount does not stop a connection to a Unix socket."""
    rights: dict[Path, Right] = {path: "hidden" for path in existing([TMP, RUN]) if plan.right(path) != "write"}
    for path in _needed(plan, argv, workdir, env):
        if plan.right(path) == "read" and os.path.exists(plan.source(path)):
            rights[path] = "read"
    rights |= plan.rights
    so_far = SandboxPlan(plan.root, plan.scratch, dict(rights))
    for path in _listening_sockets():
        shown = so_far.right(path) != "hidden" and plan.source(path) == path
        if shown and path not in plan.rights and not path.is_relative_to("/dev"):
            rights[path] = "hidden"
    return rights


def _needed(plan: SandboxPlan, argv: Sequence[str], workdir: Path, env: Mapping[str, str]) -> set[Path]:
    """Return what must show through the covers on /tmp and /run: the project's surroundings, and programs."""
    programs = [Path(folder) for folder in os.get_exec_path(env) if folder.startswith(("/tmp/", "/run/"))]
    named = [Path(found) for text in (*argv, *env.values()) if "/tmp/" in text for found in _UNDER_TMP.findall(text)]
    links = [plan.root / "node_modules", *programs, *(Path(folder, "python") for folder in os.get_exec_path(env)[:2])]
    paths = [INTERPRETER, plan.root, workdir, *plan.having("read"), *programs, *existing([*named, *links])]
    # A link on the way, as to a venv's python, may lead out of /tmp. It must be found where it is named.
    paths += [Path(os.path.normpath(path)) for path in named if os.path.exists(path)]
    tops = {path.parts[2] for path in paths if path.parts[1:2] == ("tmp",) and len(path.parts) > 2}
    needed = {top for name in tops if (top := TMP / name).is_dir()}
    needed |= {path.parent if len(path.parts) > 3 else path for path in programs if path.is_relative_to(RUN)}
    needed |= {RUN / "current-system", RUN / "opengl-driver"}  # NixOS keeps its programs here.
    if plan.network and (resolver := real_path("/etc/resolv.conf")).is_relative_to(RUN):
        needed.add(resolver)
    return needed


def _private_tmp(plan: SandboxPlan) -> Path:
    """Return what the command sees as /tmp. It lasts from one command to the next."""
    folder = plan.scratch / "slash-tmp"
    folder.mkdir(exist_ok=True)
    for name in {path.parts[2] for path in plan.rights if within(path, TMP) and path != TMP}:
        # An earlier command may have left a link where a mount is to go, and bubblewrap would follow it.
        if (folder / name).is_symlink() or (folder / name).is_file():
            (folder / name).unlink()
    return folder


def _listening_sockets() -> Iterator[Path]:
    table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    bound = set(re.findall(r"^\S+(?: +\S+){6} (/.*)$", table, re.MULTILINE))
    return (path for path in existing(map(Path, bound)) if path.is_socket())
