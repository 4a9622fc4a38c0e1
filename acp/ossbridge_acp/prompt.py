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
    """Where a mention points."""

    name: str
    first: int | None = None
    last: int | None = None

    def __str__(self) -> str:
        if self.first is None:
            return self.name
        lines = f"lines {self.first}-{self.last}" if self.last not in (None, self.first) else f"line {self.first}"
        return f"{self.name} ({lines})"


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
                piece, gap = str(_source(block.uri, folder)), " "
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                source = _source(resource.uri, folder)
                piece, gap = str(source), " "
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
            f"{source} is too long for the model's window. It got the first {share:,} of {len(text):,} characters."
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
        return f"{source}:\n{fenced(text)}"
    head = text[: text.rfind("\n", 0, share) + 1 or share]
    line = (source.first or 1) + head.count("\n")
    return f"{source}:\n{fenced(head)}\n[Cut to fit. It goes on at line {line}.]"


def _source(uri: str, folder: SessionFolder) -> Mention:
    if not (file := FILE_URI.fullmatch(uri)):
        return Mention(one_line(uri, 2000))
    name = folder.for_model(unquote(file["path"]))
    if lines := LINES.fullmatch(file["fragment"] or ""):
        return Mention(name, int(lines[1]), int(lines[2] or lines[1]))
    return Mention(name)


def _kind(block: object) -> str:
    match block:
        case schema.EmbeddedResourceContentBlock(resource=resource):
            return f"the binary file {one_line(resource.uri, 200)}"
        case schema.ImageContentBlock():
            return "an image"
    return "audio"
