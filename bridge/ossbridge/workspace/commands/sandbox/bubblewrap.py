"""Linux namespaces, through bubblewrap: the command gets its own mounts, processes and network."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ossbridge.workspace.commands.sandbox.plan import Launch, Plan, Right, existing, outermost_first, real, within

TMP, RUN = Path("/tmp"), Path("/run")
_UNDER_TMP = re.compile(r"(?<![\w./])/tmp/[^\s:;'\"`|&<>()]+")

# With its own init, bubblewrap exits while background processes still run, and they could undo what is then put back.
# This one it waits for, and the kernel lets an init end only after the last process below it.
_INIT = ("/bin/sh", "-c", '(exec "$@"); exit $?', "sh")


class Bubblewrap:
    name = "bubblewrap"
    nests = True
    refusal = "Read-only file system|EROFS|Device or resource busy"

    def __init__(self) -> None:
        # The system's comes first: PATH may begin with a folder that commands can write to.
        found = shutil.which("bwrap", path=os.defpath) or shutil.which("bwrap")
        if not found:
            raise OSError("bwrap is not on PATH")
        self._program = os.path.abspath(found)

    @contextmanager
    def launch(self, plan: Plan, argv: Sequence[str], workdir: Path, env: Mapping[str, str]) -> Iterator[Launch]:
        rights = _rights(plan, argv, workdir, env)
        blank = plan.scratch / "blank"
        blank.touch()
        options = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        sealed = []
        for path, right in outermost_first(rights):
            if path == TMP and right == "hidden":
                options += ["--bind", str(_private_tmp(plan, rights)), str(path)]
            elif right != "hidden":
                bind = "--ro-bind" if right == "read" else "--dev-bind" if path.is_relative_to("/dev") else "--bind"
                options += [bind, str(path), str(path)]
            elif path.is_dir():
                options += ["--tmpfs", str(path)]
                sealed += ["--remount-ro", str(path)]
            else:
                options += ["--ro-bind", str(blank), str(path)]
        options += [*sealed, *_isolation(plan), "--die-with-parent", "--chdir", str(workdir)]
        yield Launch([self._program, *options, "--as-pid-1", "--", *_INIT, *argv], contained=True, rights=rights)


def _isolation(plan: Plan) -> list[str]:
    """There is no `--new-session`: each child has its own already, and with it no terminal."""
    options = ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"]
    if not plan.network:
        options.append("--unshare-net")
    if os.geteuid() == 0 and plan.root.stat().st_uid != 0:
        # Root in another user's checkout, as in many containers, writes only by this right.
        return [*options, "--cap-add", "CAP_DAC_OVERRIDE"]
    return [*options, "--unshare-user-try"]


def _rights(plan: Plan, argv: Sequence[str], workdir: Path, env: Mapping[str, str]) -> dict[Path, Right]:
    """The plan's, and more is hidden: a read-only mount does not stop a connection to a Unix socket on it."""
    rights: dict[Path, Right] = {path: "hidden" for path in existing([TMP, RUN]) if plan.right(path) != "write"}
    for path in _needed(plan, argv, workdir, env):
        if plan.right(path) == "read" and os.path.exists(path):
            rights[path] = "read"
    rights |= plan.rights
    so_far = Plan(plan.root, plan.scratch, rights)
    for path in _listening_sockets():
        if path not in plan.rights and so_far.right(path) != "hidden" and not path.is_relative_to("/dev"):
            rights[path] = "hidden"
    return rights


def _needed(plan: Plan, argv: Sequence[str], workdir: Path, env: Mapping[str, str]) -> set[Path]:
    """What must show through the covers on /tmp and /run: the project's surroundings, and programs."""
    programs = [Path(folder) for folder in os.get_exec_path(env) if folder.startswith(("/tmp/", "/run/"))]
    named = [Path(found) for text in (*argv, *env.values()) for found in _UNDER_TMP.findall(text)]
    links = [workdir / ".venv/bin/python", plan.root / ".venv/bin/python", plan.root / "node_modules", *programs]
    paths = [plan.root, workdir, *plan.having("read"), *programs, *existing([*named, *links])]
    tops = {Path(*path.parts[:3]) for path in paths if path.parts[1:2] == ("tmp",) and len(path.parts) > 2}
    needed = {top for top in tops if top.is_dir()}
    needed |= {path.parent if len(path.parts) > 3 else path for path in programs if path.is_relative_to(RUN)}
    needed |= {RUN / "current-system", RUN / "opengl-driver"}  # NixOS keeps its programs here.
    if plan.network and (resolver := real("/etc/resolv.conf")).is_relative_to(RUN):
        needed.add(resolver)
    return needed


def _private_tmp(plan: Plan, rights: Mapping[Path, Right]) -> Path:
    """What the command sees as /tmp. It lasts from one command to the next."""
    folder = plan.scratch / "slash-tmp"
    folder.mkdir(exist_ok=True)
    for name in {path.parts[2] for path in rights if within(path, TMP) and path != TMP}:
        # An earlier command may have left a link where a mount is to go, and bubblewrap would follow it.
        if (folder / name).is_symlink() or (folder / name).is_file():
            (folder / name).unlink()
    return folder


def _listening_sockets() -> Iterator[Path]:
    table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    bound = set(re.findall(r"^\S+(?: +\S+){6} (/.*)$", table, re.MULTILINE))
    return (path for path in existing(map(Path, bound)) if path.is_socket())
