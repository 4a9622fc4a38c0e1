"""A Jupyter notebook as the source of its cells, and the way from an edit of that back into its JSON."""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ossbridge.errors import ToolError
from ossbridge.text import one_line, without_escapes
from ossbridge.workspace.files.content import Splice, Text, Unreadable, lines_of, normalised

SUFFIX = ".ipynb"
HEADER = re.compile(r"# %%(?: cell (?P<number>\d{1,9}))?(?: \[(?P<kind>code|markdown|raw)\])?(?: .*)?")
OUTPUT_CHARACTERS = 160

_LIKE_A_HEADER = re.compile(r"^\\*# %%", re.MULTILINE)
_ESCAPED = re.compile(r"^\\(?=\\*# %%)", re.MULTILINE)
_PUNCTUATION = re.compile(r"[\s,:]*")


class _JsonValue(NamedTuple):
    """A value in a JSON object or array, and where it stands in the text."""

    key: str
    value: Any
    start: int
    stop: int


@dataclass(frozen=True)
class Notebook:
    text: Text
    """Its JSON."""
    content: dict[str, Any]

    @classmethod
    def of(cls, path: str, text: Text) -> "Notebook | None":
        """Parse a notebook. Return None for any other file, and for one so damaged that it must be mended as text."""
        if path.lower().endswith(SUFFIX):
            with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
                notebook = cls(text, json.loads(text.shown))
                if isinstance(notebook.content["cells"], list) and notebook.view:
                    return notebook
        return None

    @classmethod
    def empty(cls) -> "Notebook":
        content = {"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
        return cls(Text(json.dumps(content, indent=1) + "\n"), content)

    @cached_property
    def view(self) -> Text:
        """Return the notebook as text. Each cell is a header line, in the style of Jupytext, and its source."""
        lines = []
        for number, cell in enumerate(self.content["cells"], 1):
            outputs = one_line("; ".join(map(_summary, cell.get("outputs") or ())), OUTPUT_CHARACTERS)
            lines.append(f"# %% cell {number} [{cell['cell_type']}]{f' output: {outputs}' if outputs else ''}\n")
            if source := _source(cell):
                lines.append(_LIKE_A_HEADER.sub(r"\\\g<0>", source) + "\n")
        return Text("".join(lines))

    def edited(self, view: str) -> Text:
        """Return the JSON for a changed view. Only the cells that were added, removed or changed are written."""
        shown = self.text.shown
        array = [member for member in _members(shown, shown.index("{")) if member.key == "cells"][-1]
        spans = list(_members(shown, array.start))
        unused = dict(enumerate(spans, 1))
        cells = []
        for number, kind, source in _cells(view):
            if span := unused.pop(number, None):
                cells.append(self._changed(span, kind or span.value["cell_type"], source))
            else:
                identity = {"id": secrets.token_hex(4)} if self.content.get("nbformat_minor", 0) >= 5 else {}
                cells.append(self._whole({**identity, "metadata": {}}, kind or "code", source))
        opening = shown[array.start : spans[0].start] if spans else f"[{self._break(2)}"
        closing = shown[spans[-1].stop : array.stop] if spans else f"{self._break(1)}]"
        comma = shown[spans[0].stop : spans[1].start] if spans[1:] else f",{self._break(2)}"
        new = opening + comma.join(cells) + closing if cells else "[]"
        return self.text.spliced([Splice(array.start, array.stop, new)])

    def _changed(self, span: _JsonValue, kind: str, source: str) -> str:
        shown, cell = self.text.shown, span.value
        if kind != cell["cell_type"]:
            return self._whole({key: cell[key] for key in ("id", "metadata") if key in cell}, kind, source)
        if source == _source(cell):
            return shown[span.start : span.stop]
        old = [member for member in _members(shown, span.start) if member.key == "source"][-1]
        source = Text("".join(old.value)).rewritten(source).raw
        new = self._json(source if isinstance(old.value, str) else _listed(source), 3)
        return shown[span.start : old.start] + new + shown[old.stop : span.stop]

    def _whole(self, kept: dict[str, Any], kind: str, source: str) -> str:
        runs: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
        return self._json(dict(sorted({**kept, **runs, "cell_type": kind, "source": _listed(source)}.items())), 2)

    def _json(self, value: Any, depth: int) -> str:
        written = json.dumps(value, indent=self._indent, ensure_ascii=self._escapes)
        return written.replace("\n", self._break(depth))

    def _break(self, depth: int) -> str:
        return "" if self._indent is None else "\n" + self._indent * depth

    @cached_property
    def _indent(self) -> str | None:
        found = re.match(r"\s*\{\n([ \t]*)", self.text.shown)
        return found[1] if found else None

    @cached_property
    def _escapes(self) -> bool:
        return self.text.shown.isascii() and bool(re.search(r"\\u(?!00[01])", self.text.shown))


def seen(path: str, text: Text) -> Text:
    """Return what the model reads, searches and edits of any file."""
    return notebook.view if (notebook := Notebook.of(path, text)) else text


def readable(path: str, data: bytes) -> str | None:
    """Return the text of a notebook, or of a file that is not UTF-8. Any other can be read as it is, so gives None."""
    with suppress(Unreadable):
        text = Text.decode(data)
        if (view := seen(path, text)) is not text or not text.is_utf8:
            return view.shown
    return None


def _source(cell: dict[str, Any]) -> str:
    return normalised("".join(cell["source"]))


def _listed(source: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", source)


def _summary(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"{output['ename']}: {output.get('evalue', '')}"
    data = output.get("data") or {}
    if pictures := [kind for kind in data if kind.startswith("image/")]:
        return str(pictures[0])
    lines = lines_of("".join(output.get("text") or data.get("text/plain") or ", ".join(data)))
    first = one_line(without_escapes(next(filter(str.strip, lines), "")), 80)
    return f"{first} ({len(lines):,} lines)" if len(lines) > 1 else first


def _cells(view: str) -> Iterator[tuple[int, str | None, str]]:
    """Yield each cell's former number or 0, its kind if that is given, and its source."""
    lines = lines_of(view)
    headers = [(index, found) for index, line in enumerate(lines) if (found := HEADER.fullmatch(line))]
    starts = [*(index for index, _ in headers), len(lines)]
    if any(map(str.strip, lines[: starts[0]])):
        raise ToolError("is a notebook, so it must begin with a cell's header: `# %% [code]` or `# %% [markdown]`.")
    for (start, header), stop in zip(headers, starts[1:], strict=True):
        yield int(header["number"] or 0), header["kind"], _ESCAPED.sub("", "\n".join(lines[start + 1 : stop]))


def _members(text: str, start: int) -> Iterator[_JsonValue]:
    """Yield the members of the object or array at `start`, in text that is known to be JSON."""

    def skip(position: int) -> int:
        return found.end() if (found := _PUNCTUATION.match(text, position)) else position

    decode, position = json.JSONDecoder().raw_decode, skip(start + 1)
    while text[position] not in "]}":
        key, position = decode(text, position) if text[start] == "{" else ("", position)
        value, stop = decode(text, position := skip(position))
        yield _JsonValue(key, value, position, stop)
        position = skip(stop)
