"""A prompt's content blocks as one text for the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from acp import schema

from ossbridge import MAX_PROMPT_CHARACTERS, BadInput
from ossbridge.text import one_line
from ossbridge_acp.content import fenced
from ossbridge_acp.folder import SessionFolder

ASSUMED_WINDOW = 32_768
CHARACTERS_PER_WINDOW_TOKEN = 1
"""What attachments may take together: at three to four characters a token, under a third of the window."""
FILE_URI = re.compile(r"file://(?:localhost)?(?P<path>/[^?#]*)(?:\?[^#]*)?(?:#(?P<fragment>.*))?")
LINES = re.compile(r"L(\d{1,9})(?:[:-]L?(\d{1,9}))?")


@dataclass(frozen=True)
class Prompt:
    text: str
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mention:
    label: str
    """The file with its lines, or the URI."""
    first_line: int = 1


def compose(blocks: Sequence[object], folder: SessionFolder, window: int | None) -> Prompt:
    """Each mention stays in its sentence, and what it holds follows the user's words."""
    words = ""
    attached: dict[tuple[Mention, str], None] = {}
    previous: object = None
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=piece):
                gap = "\n" if isinstance(previous, schema.TextContentBlock) else ""
            case schema.ResourceContentBlock():
                piece, gap = _source(block.uri, folder).label, " "
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                source = _source(resource.uri, folder)
                piece, gap = source.label, " "
                attached[source, resource.text] = None
            case _:
                raise BadInput(f"The model takes only text, not {_kind(block)}. Remove it and send the prompt again.")
        if not gap and piece[:1].isalnum():
            gap = " "
        words += (gap if words[-1:].strip() and piece[:1].strip() else "") + piece
        previous = block
    room = min((window or ASSUMED_WINDOW) * CHARACTERS_PER_WINDOW_TOKEN, MAX_PROMPT_CHARACTERS // 2)
    share = _share([len(text) for _, text in attached], room)
    return Prompt(
        "\n\n".join([words, *(_attachment(source, text, share) for source, text in attached)]),
        tuple(
            f"{source.label} is too long for the model's window. "
            f"It got the first {share:,} of {len(text):,} characters."
            for source, text in attached
            if len(text) > share
        ),
    )


def _share(sizes: list[int], room: int) -> int:
    """The most that one attachment may have. Small ones are whole, and the others divide the rest."""
    for index, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - index)):
            return share
        room -= size
    return max(sizes, default=0)


def _attachment(source: Mention, text: str, share: int) -> str:
    if len(text) <= share:
        return f"{source.label}:\n{fenced(text)}"
    head = text[: text.rfind("\n", 0, share) + 1 or share]
    line = source.first_line + head.count("\n")
    return f"{source.label}:\n{fenced(head)}\n[Cut to fit. It goes on at line {line}.]"


def _source(uri: str, folder: SessionFolder) -> Mention:
    if not (file := FILE_URI.fullmatch(uri)):
        return Mention(one_line(uri, 2000))
    name = folder.for_model(unquote(file["path"]))
    if lines := LINES.fullmatch(file["fragment"] or ""):
        first, last = int(lines[1]), int(lines[2] or lines[1])
        return Mention(f"{name} (line {first})" if first == last else f"{name} (lines {first}-{last})", first or 1)
    return Mention(name)


def _kind(block: object) -> str:
    match block:
        case schema.EmbeddedResourceContentBlock(resource=resource):
            return f"the binary file {one_line(resource.uri, 200)}"
        case schema.ImageContentBlock():
            return "an image"
    return "audio"
