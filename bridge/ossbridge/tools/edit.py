"""The three ways to change files: a patch, a whole file, and one string for another."""

from collections.abc import Iterator
from itertools import islice

import anyio.to_thread

from ossbridge.errors import ToolError
from ossbridge.events import ToolKind
from ossbridge.tools.base import Action, Arguments, Context
from ossbridge.tools.draft import Draft, Target
from ossbridge.tools.patch.lines import Lines
from ossbridge.tools.patch.matcher import apply_hunks
from ossbridge.tools.patch.parser import Add, Delete, Operation, Update, parse
from ossbridge.workspace.files.content import BOM, MAX_FILE_BYTES, Splice, Text, lines_of, normalised

MAX_PATCH_CHARACTERS = 1_000_000
MAX_REPLACEMENTS = 10_000


class Patch(Arguments):
    patch: str


class Write(Arguments):
    path: str
    content: str


class Edit(Arguments):
    path: str
    old_string: str
    new_string: str
    replace_all: bool = False


async def apply_patch(arguments: Patch, context: Context) -> Action:
    if len(arguments.patch) > MAX_PATCH_CHARACTERS:
        raise ToolError(f"A patch may have {MAX_PATCH_CHARACTERS:,} characters at most. Split it.")
    operations = await anyio.to_thread.run_sync(parse, arguments.patch)
    draft = Draft(context, [target for operation in operations for target in _targets(operation)])

    async def work() -> None:
        for operation in operations:
            await _carry_out(operation, draft)

    kind, verb = _kind(operations)
    return await draft.action(kind, verb, work)


async def write_file(arguments: Write, context: Context) -> Action:
    draft = Draft(context, [Target(arguments.path)])
    return await draft.action("edit", "Write", lambda: draft.write(arguments.path, arguments.content))


async def edit_file(arguments: Edit, context: Context) -> Action:
    draft = Draft(context, [Target(arguments.path)])

    async def work() -> None:
        if not arguments.old_string:
            raise ToolError("old_string is empty. To write a whole file, use write_file.")
        text = await draft.text(arguments.path)
        splices = await anyio.to_thread.run_sync(_replacements, text, arguments)
        await draft.put(arguments.path, await anyio.to_thread.run_sync(text.spliced, splices))
        if len(splices) > 1:
            draft.notes.append(f"Replaced it in {len(splices)} places.")

    return await draft.action("edit", "Edit", work)


def _targets(operation: Operation) -> list[Target]:
    if isinstance(operation, Update) and operation.move_to:
        return [Target(operation.path), Target(operation.path, removed=True), Target(operation.move_to)]
    return [Target(operation.path, removed=isinstance(operation, Delete))]


def _kind(operations: list[Operation]) -> tuple[ToolKind, str]:
    if all(isinstance(operation, Delete) for operation in operations):
        return "delete", "Delete"
    if all(isinstance(operation, Update) and not operation.hunks for operation in operations):
        return "move", "Move"
    return "edit", "Edit"


async def _carry_out(operation: Operation, draft: Draft) -> None:
    match operation:
        case Add(path, content):
            await draft.write(path, content)
        case Delete(path):
            await draft.delete(path)
        case Update(path, hunks, move_to):
            # The move comes first, so that if `path` is a link, the hunks change the new file and not its target.
            if move_to:
                await draft.move(path, move_to)
            if hunks:
                text = await draft.text(move_to or path)
                try:
                    patched = await anyio.to_thread.run_sync(apply_hunks, text, hunks)
                except ToolError as error:
                    raise ToolError(f"{path}: {error}") from None
                await draft.put(move_to or path, patched.text)
                draft.notes += [f"{path}: {note}" for note in patched.notes]


def _replacements(text: Text, edit: Edit) -> list[Splice]:
    old, new = (normalised(each).removeprefix(BOM) for each in (edit.old_string, edit.new_string))
    # Where one place is meant, two that overlap are as unclear as any two.
    starts = list(islice(_occurrences(text.shown, old, len(old) if edit.replace_all else 1), MAX_REPLACEMENTS + 1))
    if not starts:
        nearest = Lines(lines_of(text.shown)).nearest(lines_of(old))
        raise ToolError(f"old_string is not in {edit.path}; it must match exactly, spaces too. {nearest}")
    if len(starts) > 1 and not edit.replace_all:
        numbers = ", ".join(str(text.shown.count("\n", 0, start) + 1) for start in starts[:8])
        raise ToolError(
            f"old_string is in several places in {edit.path} (lines {numbers}{', ...' if starts[8:] else ''}). "
            "Include more of the text around it, or set replace_all."
        )
    if len(starts) > MAX_REPLACEMENTS or len(starts) * len(new) > MAX_FILE_BYTES:
        raise ToolError("That replaces too much for one edit. Use a command, such as sed.")
    return [Splice(start, start + len(old), new) for start in starts]


def _occurrences(text: str, wanted: str, step: int) -> Iterator[int]:
    start = text.find(wanted) if wanted else -1
    while start >= 0:
        yield start
        start = text.find(wanted, start + step)
