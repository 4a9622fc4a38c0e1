"""Writes a change set into a folder, all or none. Every part can be repeated, so a killed write is simply run again.

All new contents are on disk before the first name changes, so a full disk stops it while nothing has happened yet.
"""

import errno
import os
import stat
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from ossbridge.errors import BridgeError
from ossbridge.folder_names import LITTER
from ossbridge.trees import remove
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import ChangeSet, Step
from ossbridge.workspace.changes.merge import rebase
from ossbridge.workspace.changes.state import State, alike, as_file, is_direct, is_folder, look, pour, present, same
from ossbridge.workspace.files import atomic

WRITERS = 16
"""Each write waits for the disk, which serves many at once in about the time of one."""


class Overtaken(OSError):
    """Someone changed the file after the change set was fitted to it."""

    def __init__(self, path: Path) -> None:
        super().__init__(errno.EBUSY, "It changed meanwhile", str(path))


class HalfWritten(BridgeError):
    """A write failed, and so did taking back the others. Writing the same change set again finishes it."""


def write(root: Path, changes: ChangeSet, blobs: Blobs) -> None:
    """Blocks. If it raises `OSError`, what it wrote has been taken back, but for files that others changed since."""
    try:
        _write(root, changes, blobs)
    except OSError as error:
        try:
            _write(root, rebase(written(root, changes).invert(), root, Blobs(blobs.vault)).changes, blobs)
        except OSError:
            raise HalfWritten(
                f"Only some of the files were changed, because {error.filename} could not be written: "
                f"{error.strerror}.",
                cure="Nothing is lost. Mend that, and run the same command again to finish.",
            ) from error
        raise


def written(root: Path, changes: ChangeSet) -> ChangeSet:
    """Return the steps that a write which was cut off has made or begun. Its spare files are cleared away."""
    remove_spares(root, changes)
    now = {path: present(root / path)[0] for path in changes}
    return changes.narrow(lambda path: _is_ours(now[path], changes[path]) and not same(now[path], changes[path].before))


def remove_spares(root: Path, paths: Iterable[str]) -> None:
    """Remove the spare files that a killed write to these paths left."""
    places = (root / path for path in paths)
    atomic.remove_spares(place for place in places if place.parent.is_dir() and is_direct(place))


def overwrite(root: Path, states: Mapping[str, State | None], blobs: Blobs) -> None:
    """Blocks. For a copy: make each path hold its state, whatever is there, and write through no link."""
    for path, state in sorted(states.items()):
        place = root / path
        if same(present(place)[0], state) or (state and as_file(state) and not state.digest):
            continue
        if not is_folder(look(place.parent)):
            for folder in (root / folder for folder in reversed(Path(path).parents[:-1])):
                if not is_folder(look(folder)):
                    remove(folder)
                    folder.mkdir()
        if not (is_folder(state) and is_folder(look(place))):
            remove(place)
        # Python takes a file of the same size, written in the same second, for the one that it compiled.
        remove(place.parent / "__pycache__")
        if state and is_folder(state):
            _open_folder(place, state)
        elif state:
            _create(place, state, blobs)


def _write(root: Path, changes: ChangeSet, blobs: Blobs) -> None:
    places = {root / path: step for path, step in changes.items()}
    for place, step in places.items():
        # Before the first write, so that one which is overtaken has mostly nothing to take back.
        if step.before and _is_due(place, step) and is_folder(look(place)):
            _open_folder(place, step.before)
    with ExitStack() as staged:
        spares = _stage(places, blobs, staged)
        for place, step in reversed(places.items()):
            if step.before and (not step.after or step.is_swap):
                _vacate(place, step)
        for place, step in places.items():
            if step.after and _is_due(place, step):
                if not is_direct(place):
                    raise Overtaken(place)
                with atomic.blaming(place):
                    if is_folder(step.after):
                        _open_folder(place, step.after)
                    else:
                        os.replace(spares[place], place)
    for place, step in reversed(places.items()):
        if step.after and is_folder(step.after) and not same(look(place), step.after):
            place.chmod(stat.S_IMODE(step.after.mode))


def _stage(places: Mapping[Path, Step], blobs: Blobs, staged: ExitStack) -> dict[Path, Path]:
    """Write each new file under a spare name, in the nearest folder that exists. Return those names."""
    files = {place: state for place, step in places.items() if (state := as_file(step.after))}
    spares = {}
    for place in files:
        folder = next(folder for folder in place.parents if folder.is_dir() and is_folder(look(folder)))
        spares[place] = atomic.spare_in(folder)
        staged.callback(spares[place].unlink, missing_ok=True)

    def create(place: Path) -> None:
        with atomic.blaming(place):
            _create(spares[place], files[place], blobs, replacing=place)

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(create, files))
    return spares


def _create(place: Path, state: State, blobs: Blobs, replacing: Path | None = None) -> None:
    """Make a file or a link where nothing is. One that is `replacing` a user's file is flushed to the disk."""
    if (source := blobs.open(state)) is None:
        raise OSError(errno.ENOENT, "Its content was not kept", str(place))
    with source:
        if stat.S_ISLNK(state.mode):
            os.symlink(source.read(), place)
            return
        with open(place, "xb") as file:
            if replacing:
                atomic.inherit(replacing, file.fileno())
            os.fchmod(file.fileno(), stat.S_IMODE(state.mode))
            pour(source, file)
            if replacing:
                atomic.tell_apart(file.fileno(), replacing)
                os.fsync(file.fileno())


def _open_folder(place: Path, state: State) -> None:
    if not place.is_dir():
        place.mkdir()
    place.chmod(stat.S_IMODE(state.mode) | stat.S_IRWXU)


def _vacate(place: Path, step: Step) -> None:
    if not (_is_due(place, step) and (now := look(place))):
        return
    if not is_folder(now):
        place.unlink()
    elif not is_folder(step.after):
        for name in LITTER.intersection(os.listdir(place)):
            remove(place / name)
        place.rmdir()


def _is_ours(now: State | None, step: Step) -> bool:
    """Return whether the step is done, or half done: a file and a folder cannot change places at once."""
    return alike(now, step.after) or (now is None and step.is_swap)


def _is_due(place: Path, step: Step) -> bool:
    """Return whether the step has yet to be made. Raises `Overtaken` if the path holds what someone else put there."""
    now = present(place)[0]
    if not (alike(now, step.before) or _is_ours(now, step)):
        raise Overtaken(place)
    return not same(now, step.after)
