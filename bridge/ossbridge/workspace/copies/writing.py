"""Writes steps into a folder, all or none. Every part can be repeated, so a killed merge is simply run again."""

import errno
import os
import stat
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ossbridge.folder_names import LITTER
from ossbridge.trees import remove
from ossbridge.workspace.changes.ledger import Step
from ossbridge.workspace.changes.report import Content
from ossbridge.workspace.changes.state import State, as_file, is_direct, is_folder, look, same
from ossbridge.workspace.copies.unapplied import Steps, present
from ossbridge.workspace.files import atomic

WRITERS = 8
"""Each write waits for the disk, which serves many at once in about the time of one."""


class Overtaken(OSError):
    """Someone changed the file after the merge was worked out."""

    def __init__(self, path: Path) -> None:
        super().__init__(errno.EBUSY, "It changed during the merge", str(path))


def write_all(root: Path, steps: Steps, content: Content) -> None:
    """Blocks. If it raises `OSError`, what it wrote has been taken back, but for files that others changed since."""
    try:
        _write(root, steps, content)
    except OSError:
        for path, step in steps.items():
            if as_file(step.after) and not as_file(step.before):
                with suppress(OSError):
                    _vacate(root / path, Step(step.after, None))
        for path in reversed([path for path, step in steps.items() if is_folder(step.after) and _is_swap(step)]):
            with suppress(OSError):
                _vacate(root / path, Step(steps[path].after, None))
        for path, step in steps.items():
            with suppress(OSError):
                _fill(root / path, Step(step.after, step.before), content)
        raise


def has_begun(root: Path, steps: Steps) -> bool:
    """Whether a merge that was killed had changed anything. Its spare files are cleared away."""
    atomic.remove_spares(filter(is_direct, (root / path for path in steps)))
    return any(
        not same(now := present(root / path)[0], step.before) and _is_ours(now, step) for path, step in steps.items()
    )


def _write(root: Path, steps: Steps, content: Content) -> None:
    # Before the first write, so that a merge which is overtaken has mostly nothing to take back.
    for path, step in steps.items():
        _is_due(root / path, step)
    for path, step in reversed([*steps.items()]):
        if step.before and (not step.after or _is_swap(step)):
            _vacate(root / path, step)
    for path, step in steps.items():
        if is_folder(step.after):
            _fill(root / path, step, content)
    with ThreadPoolExecutor(WRITERS) as pool:
        files = (path for path, step in steps.items() if as_file(step.after))
        list(pool.map(lambda path: _fill(root / path, steps[path], content), files))


def _is_ours(now: State | None, step: Step) -> bool:
    """Whether the step is done, or half done: a file and a folder cannot change places at once."""
    return same(now, step.after) or (is_folder(now) and is_folder(step.after)) or (now is None and _is_swap(step))


def _is_swap(step: Step) -> bool:
    return is_folder(step.before) != is_folder(step.after)


def _is_due(place: Path, step: Step) -> bool:
    now = present(place)[0]
    if not (same(now, step.before) or _is_ours(now, step)):
        raise Overtaken(place)
    return not same(now, step.after)


def _vacate(place: Path, step: Step) -> None:
    if not (_is_due(place, step) and (now := look(place))):
        return
    if not is_folder(now):
        place.unlink()
    elif not is_folder(step.after):
        for name in LITTER.intersection(os.listdir(place)):
            remove(place / name)
        place.rmdir()


def _fill(place: Path, step: Step, content: Content) -> None:
    if not (step.after and _is_due(place, step)):
        return
    if not is_direct(place):
        raise Overtaken(place)
    if is_folder(step.after):
        place.mkdir(exist_ok=True)
        place.chmod(stat.S_IMODE(step.after.mode) | stat.S_IRWXU)
        return
    if (data := content(step.after)) is None:
        raise OSError(errno.ENOENT, "Its content could not be kept", str(place))
    try:
        atomic.put(place, atomic.Entry(data, step.after.mode))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(place)) from error


def overwrite(root: Path, states: Mapping[str, State | None], content: Content) -> None:
    """Blocks. For a copy: make each path hold its state, whatever is there, and write through no link."""
    for path, state in sorted(states.items()):
        place, data = root / path, content(as_file(state))
        if same(present(place)[0], state) or (as_file(state) and data is None):
            continue
        for folder in (root / folder for folder in reversed(Path(path).parents[:-1])):
            if not is_folder(look(folder)):
                remove(folder)
                folder.mkdir()
        if not (is_folder(state) and is_folder(look(place))):
            remove(place)
        # Python takes a file of the same size, written in the same second, for the one that it compiled.
        remove(place.parent / "__pycache__")
        if state and is_folder(state):
            place.mkdir(exist_ok=True)
            place.chmod(stat.S_IMODE(state.mode) | stat.S_IRWXU)
        elif state and data is not None:
            atomic.put(place, atomic.Entry(data, state.mode))
