"""Draws up a task's `SandboxPlan`, and tells when a running sandbox no longer carries it out."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ossbridge.settings import Settings
from ossbridge.workspace.commands.layout import Layout
from ossbridge.workspace.commands.sandbox.plan import (
    INTERPRETER,
    MOST_NEIGHBOURS,
    Right,
    SandboxPlan,
    existing,
    private_paths,
    real_path,
    within,
)
from ossbridge.workspace.commands.sandbox.repository import ConfigurationPaths, controls

Signature = frozenset[tuple[str, str, int]]


class Planner:
    """Makes plans from the settings. It works with paths on disk, and turns them into the user's paths last."""

    def __init__(self, layout: Layout, settings: Settings, *, writing: bool, logs: Path | None) -> None:
        self._layout = layout
        self._network = settings.sandbox_network
        self._writing = writing
        self._private = private_paths(settings)
        self._shown = [logs] if logs else []
        root, wanted = layout.disk, [layout.on_disk(real_path(path)) for path in settings.sandbox_writable]
        # A task that only reads must not reach the workspace through a folder above it, or in it.
        self.writable = [path for path in wanted if writing or not (within(path, root) or within(root, path))]

    def controls(self) -> ConfigurationPaths:
        found = controls(self._layout.disk)
        return replace(found, entries=tuple(dict.fromkeys(map(self._layout.on_disk, found.entries))))

    def plan(self, scratch: Path, found: ConfigurationPaths, nested: list[Path], *, moved: bool) -> SandboxPlan:
        layout, root, writable = self._layout, self._layout.disk, self.writable
        seen_top, top = layout.tops
        rights: dict[Path, Right] = dict.fromkeys((top, root), "write" if self._writing else "read")
        hidden = [*existing(self._private), *existing(layout.hidden)]
        if layout.is_copy:
            hidden += [copied for path in hidden if os.path.exists(copied := layout.on_disk(path))]
        if layout.is_copy and not moved:
            # So that a command which would test the original fails.
            hidden.append(seen_top)
            writable = [path for path in writable if not within(seen_top, path)]
        rights |= {path: "hidden" for path in hidden if path not in (top, root)}
        shown = [*self._shown, *(() if moved else (each.source for each in layout.borrowed))]
        rights |= {path: "read" for path in existing(shown) if path != root}
        # A path that has become a link no longer leads where the operator, or we, meant.
        wanted = [*writable, scratch / "tmp", scratch / "cache"]
        rights |= {path: "write" for path in wanted if os.path.exists(path) and real_path(path) == path}
        plan = SandboxPlan(root, scratch, rights, self._network)
        # The workspace chooses these paths, by links and pointers: they may close something, but never open it.
        histories = (folder / ".git" for folder in nested[:MOST_NEIGHBOURS] if not layout.is_copy)
        closed = [path for path in existing([*found.entries, *histories]) if plan.right(path) == "write"]
        closed += [path for path in found.git_folders if plan.right(path) != "hidden"]
        closed += [INTERPRETER] if plan.right(INTERPRETER) == "hidden" else []
        read_only: dict[Path, Right] = dict.fromkeys(closed, "read")
        plan = replace(plan, rights=read_only | rights)
        return self._moved(plan) if moved and layout.is_copy else plan

    def _moved(self, plan: SandboxPlan) -> SandboxPlan:
        layout = self._layout
        seen, disk = layout.tops
        rights = {
            layout.as_seen(path): right
            for path, right in plan.rights.items()
            if within(path, disk) or not within(path, seen)
        }
        borrowed = {seen / each.folder: each.source for each in layout.borrowed}
        read_only: dict[Path, Right] = dict.fromkeys(borrowed, "read")
        return replace(plan, root=layout.seen, rights=rights | read_only, sources={seen: disk} | borrowed)


def held_to_copy(layout: Layout) -> SandboxPlan:
    """Plan for an approved command where the copy cannot be mounted: it may reach all but the user's folder."""
    rights: dict[Path, Right] = {Path("/"): "write", layout.tops[0]: "hidden", layout.tops[1]: "write"}
    read_only: dict[Path, Right] = dict.fromkeys(existing(each.source for each in layout.borrowed), "read")
    return SandboxPlan(layout.disk, layout.tops[1], rights | read_only, network=True)


def signature(plan: SandboxPlan) -> Signature:
    """Return the plan's rights by inode. A running sandbox serves any plan whose signature is part of its own."""
    found = set()
    for path, right in plan.rights.items():
        with suppress(OSError):
            left_out = right == "hidden" and plan.can_leave_out(path)
            found.add((str(path), str(right), 0 if left_out else os.lstat(plan.source(path)).st_ino))
    # Where a file is hidden, what stands beside it is allowed one by one.
    hidden = {str(path) for path in plan.having("hidden")}
    if plan.right(home := Path.home()) == "read":
        with suppress(OSError), os.scandir(home) as entries:
            found.update((entry.path, "", entry.inode()) for entry in entries if entry.path not in hidden)
    return frozenset(found)
