"""The three ways to change files: a patch, a whole file, and one string for another."""

import dataclasses
import json
from functools import partial
from typing import Annotated

import anyio.to_thread
from pydantic import JsonValue, WithJsonSchema

from ossbridge.errors import ToolError
from ossbridge.events import ToolKind
from ossbridge.tools import diff_marks
from ossbridge.tools.base import Action, Context, ToolArguments
from ossbridge.tools.lookup import destination, located
from ossbridge.tools.patch.matcher import apply_hunks
from ossbridge.tools.patch.parser import Add, Delete, Operation, Update, parse
from ossbridge.tools.pending_edits import MAX_FILES, NamedPath, PendingEdits
from ossbridge.tools.replace import replace

MAX_PATCH_CHARACTERS = 1_000_000


class PatchArguments(ToolArguments):
    patch: str


class WriteArguments(ToolArguments):
    path: str
    content: Annotated[JsonValue, WithJsonSchema({"type": "string"})]


class EditArguments(ToolArguments):
    path: str
    old_string: str
    new_string: str
    replace_all: bool = False


async def apply_patch(arguments: PatchArguments, context: Context) -> Action:
    if len(arguments.patch) > MAX_PATCH_CHARACTERS:
        raise ToolError(f"A patch may have {MAX_PATCH_CHARACTERS:,} characters at most. Split it.")
    operations = [_placed(each, context) for each in await anyio.to_thread.run_sync(parse, arguments.patch)]
    made = {each.path if isinstance(each, Add) else getattr(each, "move_to", None) for each in operations}
    for index, operation in enumerate(operations[:MAX_FILES]):
        if isinstance(operation, Update) and not operation.move_to and operation.path not in made:
            operations[index] = Update(await located(context, operation.path), operation.hunks)
    edits = PendingEdits(context, [target for operation in operations for target in _targets(operation)])

    async def work() -> None:
        for operation in operations:
            await _carry_out(operation, edits)

    kind, verb = _kind(operations)
    return await edits.action(kind, verb, work)


async def write_file(arguments: WriteArguments, context: Context) -> Action:
    name = destination(context, arguments.path)
    edits = PendingEdits(context, [NamedPath(name)])
    written = arguments.content if isinstance(arguments.content, str) else _as_json(arguments)
    if (content := diff_marks.unmarked_file(name, written)) != written:
        edits.notes.append(diff_marks.NOTE)
    return await edits.action("edit", "Write", lambda: edits.write(name, content))


async def edit_file(arguments: EditArguments, context: Context) -> Action:
    name = await located(context, arguments.path)
    edits = PendingEdits(context, [NamedPath(name)])

    async def work() -> None:
        if not arguments.old_string:
            raise ToolError(
                "old_string is empty. To add text, give the line before it as old_string, "
                "and that line and the text as new_string. To create a file, use write_file."
            )
        edit = partial(replace, name, await edits.text(name), everywhere=arguments.replace_all)
        patched = await anyio.to_thread.run_sync(edit, arguments.old_string, arguments.new_string)
        await edits.put(name, patched.text)
        edits.notes += patched.notes

    return await edits.action("edit", "Edit", work)


def _as_json(write: WriteArguments) -> str:
    value, is_json = write.content, write.path.lower().endswith((".json", ".jsonc"))
    if value is None or (isinstance(value, list) and all(isinstance(item, str) for item in value) and not is_json):
        raise ToolError("content must be the file's text, as one string.")
    return json.dumps(value, indent=2, ensure_ascii=False) + ("\n" if isinstance(value, (dict, list)) else "")


def _placed(operation: Operation, context: Context) -> Operation:
    if isinstance(operation, Update) and operation.move_to:
        operation = dataclasses.replace(operation, move_to=destination(context, operation.move_to))
    return dataclasses.replace(operation, path=destination(context, operation.path))


def _targets(operation: Operation) -> list[NamedPath]:
    if isinstance(operation, Update) and operation.move_to:
        return [NamedPath(operation.path), NamedPath(operation.path, removed=True), NamedPath(operation.move_to)]
    return [NamedPath(operation.path, removed=isinstance(operation, Delete))]


def _kind(operations: list[Operation]) -> tuple[ToolKind, str]:
    if all(isinstance(operation, Delete) for operation in operations):
        return "delete", "Delete"
    if all(isinstance(operation, Update) and not operation.hunks for operation in operations):
        return "move", "Move"
    return "edit", "Edit"


async def _carry_out(operation: Operation, edits: PendingEdits) -> None:
    match operation:
        case Add(path, content):
            await edits.write(path, content)
        case Delete(path):
            await edits.delete(path)
        case Update(path, hunks, move_to):
            # The move comes first, so that if `path` is a link, the hunks change the new file and not its target.
            if move_to:
                await edits.move(path, move_to)
            if hunks:
                text = await edits.text(move_to or path)
                try:
                    patched = await anyio.to_thread.run_sync(apply_hunks, text, hunks)
                except ToolError as error:
                    raise ToolError(f"{path}: {error}") from None
                await edits.put(move_to or path, patched.text)
                edits.notes += [f"{path}: {note}" for note in patched.notes]
