"""Which program a name stands for: the project's own in a command, and never that when we start one ourselves."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from ossbridge.folder_names import PACKAGES, package_folders
from ossbridge.workspace.git import text, top_of

NODE_PROGRAMS = "node_modules/.bin"
SHELLS = ("bash", "sh")

_STAND_INS = str(Path(__file__).with_name("programs_bin"))
_IN_EVERY_VIRTUALENV = ("python", "pypy", "pydoc", "activate", "deactivate")


def for_command(
    argv: Sequence[str], env: Mapping[str, str], *, root: Path, workdir: Path, disk: Path | None = None
) -> tuple[Sequence[str], dict[str, str]]:
    """Return the command, and its variables as if the project's environments were activated.

    `root` and `workdir` are as the command sees them. `disk` is where the files of `root` are, if elsewhere.
    """
    own, users = project_folders(root, workdir, disk), os.get_exec_path(env)
    folders = list(dict.fromkeys([*map(str, own), *users]))
    virtualenv = next((folder.parent for folder in own if folder.name == "bin"), None)
    if not virtualenv and not _find("python", folders) and _find("python3", folders):
        folders.append(_STAND_INS)
    variables = {**env, "PATH": os.pathsep.join(folders)} | ({"VIRTUAL_ENV": str(virtualenv)} if virtualenv else {})
    # The shell is our choice, and whoever approved the script did not approve another program for it.
    if argv[0] in SHELLS and any(os.path.lexists(_on_disk(folder / argv[0], root, disk)) for folder in own):
        argv = [trusted(argv[0], root) or "/bin/sh", *argv[1:]]
    return argv, variables


def project_folders(root: Path, workdir: Path, disk: Path | None = None) -> list[Path]:
    """Return the folders of the project's programs, the nearest first, from `workdir` up to the repository's top."""
    start = workdir if workdir.is_relative_to(root) else root
    levels = (start, *start.parents)[: len(start.parts) - len(top_of(root).parts) + 1]
    return [each for folder in levels if os.pathsep not in str(folder) for each in _in_folder(folder, root, disk)]


def editable_folders(top: Path, env: Mapping[str, str]) -> list[str]:
    """Return the folders in `top` from which the Python on PATH, such as conda's, imports editable installs."""
    python = _find("python3", os.get_exec_path(env))
    prefixes = [Path.home() / ".local", *([Path(python).parents[1]] if python else [])]
    in_top = rf"{re.escape(str(top))}(?:/[^'\n\r]*)?"
    found = []
    for packages in (each for prefix in prefixes for each in prefix.glob("lib/python*/*-packages")):
        for file in packages.glob("*.pth"):
            found += re.findall(rf"^({in_top})\r?$", text(file), re.MULTILINE)
        # setuptools maps each package's name to the package's own folder.
        for file in packages.glob("__editable__*.py"):
            mapping = "".join(re.findall(r"^MAPPING.*", text(file), re.MULTILINE))
            found += map(os.path.dirname, re.findall(rf"'({in_top})'", mapping))
    return list(dict.fromkeys(found))


def trusted(name: str, root: Path | None = None) -> str | None:
    """Return a program for ossbridge's own use: the system's, else from a folder on PATH that is no project's."""
    for folder in (*os.defpath.split(os.pathsep), *os.get_exec_path()):
        if os.path.isabs(folder) and (found := shutil.which(name, path=folder)):
            places = (Path(found), Path(os.path.realpath(found)))
            planted = folder.rstrip("/").endswith(NODE_PROGRAMS) or _is_a_projects_virtualenv(Path(folder).parent)
            if not planted and not (root and any(place.is_relative_to(root) for place in places)):
                return found
    return None


def _is_a_projects_virtualenv(folder: Path) -> bool:
    return folder.name in PACKAGES or (os.path.isfile(folder / "pyvenv.cfg") and folder != Path(sys.prefix))


def _in_folder(folder: Path, root: Path, disk: Path | None) -> Iterator[Path]:
    # An ignored folder may be mounted into a private copy, and so be empty in its `disk`.
    places = dict.fromkeys((_on_disk(folder, root, disk), folder))
    usable = (each.relative_to(place) for place in places for each in package_folders(place) if _usable(each))
    yield from (folder / name / "bin" for name in islice(usable, 1))
    if any(os.path.isdir(place / NODE_PROGRAMS) for place in places):
        yield folder / NODE_PROGRAMS


def _usable(virtualenv: Path) -> bool:
    """Return False if its Python is gone, or it is the empty one that `uv run` leaves when it cannot download."""
    python = virtualenv / "bin/python"
    if os.path.islink(python) and not os.path.exists(python):
        return False
    try:
        if any(not name.startswith(_IN_EVERY_VIRTUALENV) for name in os.listdir(python.parent)):
            return True
        return not any(virtualenv.glob("lib/*/site-packages/_virtualenv.pth")) or any(
            virtualenv.glob("lib/*/site-packages/[!_]*")
        )
    except OSError:
        return False


def _on_disk(path: Path, root: Path, disk: Path | None) -> Path:
    return disk / path.relative_to(root) if disk and path.is_relative_to(root) else path


def _find(name: str, folders: Sequence[str]) -> str | None:
    return shutil.which(name, path=os.pathsep.join(folders))
