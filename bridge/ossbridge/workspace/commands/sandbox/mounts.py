"""A private copy's mounts, apart from any confinement."""

import os
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

import anyio

from ossbridge.workspace.commands.layout import Layout
from ossbridge.workspace.commands.processes import child
from ossbridge.workspace.commands.programs import trusted
from ossbridge.workspace.commands.sandbox.bubblewrap import Bubblewrap


class Mounts:
    """One process holds a copy's overlays and all others join it: two mounts would not see each other's writes.

    Joining nests user namespaces, which some systems forbid. Only overlays need it, and a copy can do without those.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._entry: tuple[str, ...] = ()
        self._mounting = anyio.Lock()
        self._held = AsyncExitStack()

    async def entry(self, bubblewrap: Bubblewrap) -> tuple[str, ...]:
        """Return what to put before a program, so that it finds the overlays in the copy's own folder."""
        async with self._mounting:
            if self._layout.overlays and not self._entry:
                self._entry = await self._mount(bubblewrap)
        return self._entry

    async def around(self, bubblewrap: Bubblewrap, argv: Sequence[str], workdir: Path) -> list[str]:
        """Return `argv` wrapped so that it finds the copy at the user's path, and all else as it is."""
        seen, disk = self._layout.tops
        options = ["--dev-bind", "/", "/", "--bind", str(disk), str(seen)]
        for each in self._layout.borrowed:
            options += ["--ro-bind", str(each.source), str(seen / each.folder)]
        return [*await self.entry(bubblewrap), bubblewrap.program, *options, "--chdir", str(workdir), "--", *argv]

    async def aclose(self) -> None:
        self._entry = ()
        await self._held.aclose()

    async def _mount(self, bubblewrap: Bubblewrap) -> tuple[str, ...]:
        if not (nsenter := trusted("nsenter")):
            raise OSError("nsenter is not on PATH")
        options = ["--dev-bind", "/", "/"]
        for each in self._layout.overlays:
            target = self._layout.tops[1] / each.folder
            options += ["--overlay-src", str(each.lower), "--overlay", str(each.upper), str(each.work), str(target)]
        argv = [bubblewrap.program, *options, "--", "/bin/sh", "-c", "echo $$; read -r _"]
        holder = await self._held.enter_async_context(child(argv, cwd="/", env={}, grace=1))
        assert holder.stdout and holder.stderr
        try:
            pid = int(await holder.stdout.receive())
        except anyio.EndOfStream:
            raise OSError(b"".join([chunk async for chunk in holder.stderr]).decode(errors="replace").strip()) from None
        user = ("--user", "--preserve-credentials") if os.geteuid() else ()
        return (nsenter, "--target", str(pid), "--mount", *user, "--")
