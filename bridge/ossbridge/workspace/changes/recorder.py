"""Decides which changes are the task's, and has them on disk before each action starts."""

import os
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import ChangeSet, Step
from ossbridge.workspace.changes.ignored import IgnoredChanges, is_routine
from ossbridge.workspace.changes.ledger import Ledger, LedgerUpdate, NoteKind, States
from ossbridge.workspace.changes.merge import join
from ossbridge.workspace.changes.scope import Scope
from ossbridge.workspace.changes.snapshot import Snapshot, TooManyPaths
from ossbridge.workspace.changes.snapshot_cache import SnapshotCache
from ossbridge.workspace.changes.state import is_folder, look, read
from ossbridge.workspace.changes.vault import COLLECT_FROM_BYTES, Vault
from ossbridge.workspace.changes.write import remove_spares

BATCH_BYTES, BATCH_FILES = 4 << 20, 1_000


class Recorder:
    """Blocks. After any failure it is dropped, and a new one goes on from what the ledger holds."""

    def __init__(self, root: Path, ledger: Ledger, snapshots: SnapshotCache, copy_of: Path | None = None) -> None:
        self.ledger = ledger
        self._is_private = copy_of is not None
        # A project's next copy is mostly the same files under another path, so its copies share one saved snapshot.
        self._snapshot_key = Path(f"{copy_of}\0copy") if copy_of else root
        self._snapshots = snapshots
        self._root = root
        self._vault = ledger.vault
        with ExitStack() as held:
            held.enter_context(ledger.lock().held())
            self._watching, self._saved_scope = ledger.status()
            self._pending = ledger.pending()
            notes = ledger.notes()
            self._too_large, self._by_check = bool(notes["unwatched"]), set(notes["checked"])
            self._held = held.pop_all()
        self._orphaned = self._watching or bool(self._pending)
        self._is_taken_over = self._saved_scope is not None
        self._replaced_bytes = 0
        self._snapshot: Snapshot | None = None
        self._edited: set[str] = set()
        self._unwatched: set[str] = set()
        """What tools edited, and the snapshot leaves out. Commands are watched on these too."""

    def shift(
        self,
        watching: bool,
        editing: Collection[Path],
        checkpoint: Callable[[], None] = lambda: None,
        *,
        was_check: bool = False,
    ) -> ChangeSet:
        """Record and return what the actions under way have done, and prepare for those that go on from here."""
        update = LedgerUpdate(watching)
        edited = self._inside(editing, update)
        # The rules are fixed before an edit can change them.
        survey = self._saved_scope is None and any(os.path.basename(path) == ".gitignore" for path in edited)
        steps = self._scan(update, checkpoint) if watching or self._watching or survey else {}
        steps = steps if self._watching else {}
        appeared = self._snapshot.scope.take_appeared() if self._snapshot else []
        if self._watching and not was_check:
            update.notes += [("appeared", path) for path in appeared]
        self._unwatched |= edited
        self._edited |= edited
        if watching and self._snapshot:
            self._unwatched = {path for path in self._unwatched if path in edited or not self._snapshot.get(path)}
        ahead = self._unwatched if watching else edited
        now = self._read({path: look(self._root / path) for path in {*self._pending, *ahead}}, checkpoint)
        steps |= {path: Step(before, now[path]) for path, before in self._pending.items()}
        update.pending = {path: now[path] for path in ahead}
        changes = ChangeSet(steps)
        doubt: NoteKind | None = "uncertain" if self._orphaned else "checked" if self._watching and was_check else None
        for path, step in changes.items():
            self._enter(path, step, doubt, update)
        self.ledger.write(update)
        self._watching, self._pending, self._orphaned = watching, update.pending, False
        return changes

    def survey(self, checkpoint: Callable[[], None]) -> None:
        """Only bring the snapshot up to date. `end` may follow a failure, and then keeps just what is saved."""
        update = LedgerUpdate()
        try:
            self._scan(update, checkpoint)
            self.ledger.write(LedgerUpdate(files=update.files))
        except BaseException:
            if self._snapshot:
                self._snapshot.close()
            raise

    def settle(self) -> None:
        """Record what a cut-off action did, and what else the task's commands may have cost."""
        with suppress(OSError):
            remove_spares(self._root, self._pending)
        if self._watching or self._pending:
            self.shift(False, ())
        if self._saved_scope:
            ignored = self.ignored_changes()
            update = LedgerUpdate(moves=ignored.moves)
            update.notes += [("damaged", path) for path in ignored.damaged]
            update.notes += [("created", path) for path in ignored.created]
            update.notes += [("moved", f"{m.origin} to {m.place}") for m in ignored.moves if not is_routine(m.origin)]
            update.notes += [("head", path) for path in self.scope().moved_heads()]
            update.notes += [("checked_out", path) for path in self.ledger.paths() & set(self.scope().checked_out())]
            if self._is_taken_over:
                update.notes += [("uncertain", move.origin) for move in ignored.moves]
            self.ledger.write(update)

    def ignored_changes(self) -> IgnoredChanges:
        """Find what became of the ignored paths since the task's first command."""
        inventory = self.scope().inventory
        written = [path for path, step in self.ledger.changes().items() if step.after] if inventory.marks else []
        return inventory.compare(self._root, self.ledger.notes(appeared=True)["appeared"], written, self.ledger.paths())

    def end(self, *, prunable: bool = True) -> None:
        """Leave the snapshot to the next task."""
        version = self.ledger.end(prunable=prunable)
        if version and self._snapshot and self._snapshot.is_live and not self._is_private:
            self._snapshots.put(version, self._snapshot)
            self._snapshot = None
        if self._replaced_bytes >= COLLECT_FROM_BYTES:
            self._vault.collect()

    def close(self) -> None:
        self._held.close()
        if self._snapshot:
            self._snapshot.close()

    def scope(self) -> Scope:
        if self._snapshot:
            return self._snapshot.scope
        return Scope(self._root, self._vault.folder.parent.resolve(), self._saved_scope)

    def _inside(self, paths: Collection[Path], update: LedgerUpdate) -> set[str]:
        """Return the relative paths, with the folders that an edit would have to make."""
        inside = set()
        for path in paths:
            if self._root not in path.parents or ".git" in path.relative_to(self._root).parts:
                update.notes.append(("outside", str(path)))
                continue
            relative = path.relative_to(self._root)
            inside.add(str(relative))
            inside.update(str(folder) for folder in relative.parents[:-1] if not is_folder(look(self._root / folder)))
        return inside

    def _scan(self, update: LedgerUpdate, checkpoint: Callable[[], None]) -> dict[str, Step]:
        """Bring the snapshot up to date, and return how it changed."""
        if self._too_large:
            return {}
        snapshot = self._snapshot = self._snapshot or self._open_snapshot()
        try:
            found = snapshot.scan(checkpoint)
        except TooManyPaths:
            snapshot.close()
            self._snapshot, self._too_large = None, True
            update.notes.append(("unwatched", ""))
            return {}
        before, taken = {path: snapshot.get(path) for path in found}, 0
        if snapshot.scope.surveying:
            update.scope = self._saved_scope = snapshot.scope.end_survey()
            snapshot.update(dict.fromkeys(found))
            taken = snapshot.held_bytes() if found else 0
        now = self._read(found, checkpoint, taken)
        snapshot.update(now)
        update.files = {path: state for path, state in now.items() if state != before[path]}
        return {path: Step(before[path], state) for path, state in update.files.items()}

    def _open_snapshot(self) -> Snapshot:
        scope = self.scope()
        if cached := self._snapshots.take(self.ledger.claim_snapshot(self._snapshot_key)):
            scope.follow(cached.scope)
            cached.scope = scope
        return cached or Snapshot(self._root, scope, self.ledger.files())

    def _read(self, found: States, checkpoint: Callable[[], None], taken: int = 0) -> States:
        """Keep the contents, the smallest first in case room runs out."""
        states, room = dict(found), self._vault.undo_room - taken
        files = sorted((state.size, path, state) for path, state in found.items() if state and not is_folder(state))
        batch: dict[bytes, bytes] = {}
        batch_bytes, refused = 0, set()
        for number, (size, path, state) in enumerate(files, 1):
            state, content = read(f"{self._root}/{path}", state, min(room, self._vault.file_limit))
            states[path] = state
            if content is not None:
                batch[state.digest] = content
                room, batch_bytes = room - size, batch_bytes + size
            full = batch_bytes >= min(BATCH_BYTES, self._vault.quarter // 4) or len(batch) >= BATCH_FILES
            if batch and (full or number == len(files)):
                checkpoint()
                refused |= self._vault.keep(self.ledger.number, batch)
                batch, batch_bytes, room = {}, 0, -1 if refused else room
        unkept = {
            path: replace(state, digest=b"") for path, state in states.items() if state and state.digest in refused
        }
        return states | unkept

    def _enter(self, path: str, step: Step, doubt: NoteKind | None, update: LedgerUpdate) -> None:
        """Add a step to all that the task did to `path`, without what others did to it in between."""
        earlier, blobs = self.ledger.step(path), Blobs(self._vault)
        if earlier and step.before:
            self._replaced_bytes += step.before.size
        if doubt and earlier and earlier.is_change and path not in self._by_check:
            if not self._is_private:
                if join(earlier, Step(step.after, step.after), blobs):
                    # It can be told apart from the task's own change, so it counts as someone else's.
                    return
                update.notes.append(("overlapped" if doubt == "checked" else doubt, path))
        elif doubt:
            update.notes.append((doubt, path))
            self._by_check.update([path] if doubt == "checked" else ())
        elif path in self._by_check and not self._is_report(path, earlier):
            update.withdrawn.append(("checked", path))
            self._by_check.remove(path)
            earlier = earlier if self._is_private else None
        both = join(earlier, step, blobs)
        if both is None or (blobs.added and self._vault.keep(self.ledger.number, blobs.added)):
            update.notes.append(("mixed", path))
            both = step
        update.steps[path] = both

    def _is_report(self, path: str, earlier: Step | None) -> bool:
        """Return whether the check made this file and a command rewrote it, as when the agent runs the tests too."""
        return bool(self._is_private and earlier and not earlier.before and path not in self._edited)


def settle_dead(vault: Vault, root: Path, snapshots: SnapshotCache) -> None:
    """Close the record of each task that was killed in `root`, so that what comes next is not taken for its work."""
    for ledger, folder in Ledger.unsettled(vault, root):
        if (probe := ledger.lock()).try_acquire():
            probe.release()
            with closing(Recorder(folder, ledger, snapshots)) as recorder:
                recorder.settle()
                # Its receipt has yet to be made.
                recorder.end(prunable=False)
