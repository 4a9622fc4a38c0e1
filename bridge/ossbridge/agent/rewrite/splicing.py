"""Puts returned functions, classes and imports in their places in a file. Every other line stays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ossbridge.agent.unusable import BadRewrite
from ossbridge.workspace.code.excerpt import Excerpt
from ossbridge.workspace.code.outline import Part
from ossbridge.workspace.code.sources import Source

Lines = list[str]


def spliced(excerpt: Excerpt, written: Sequence[tuple[Part | None, str]]) -> str:
    """The file's new text. Each block of code comes with the part that its heading names, if it names one."""
    splicer = _Splicer(excerpt.source, excerpt.parts)
    for named, code in written:
        shown = excerpt.source.text_of(named) if named else ""
        splicer.add(named, Source(excerpt.source.path, _lost_indent(shown, code) + code))
    return splicer.text()


def _lost_indent(shown: str, code: str) -> str:
    """A model may begin right after its fence, and then indent every later line as it was shown."""
    (old, *old_rest), (new, *new_rest) = ([*filter(str.strip, text.split("\n"))] or [""] for text in (shown, code))
    margins = {min(map(_indent_of, rest), default=None) for rest in (old_rest, new_rest)}
    is_lost = old.split()[:1] == new.split()[:1] and not _indent_of(new) and len(margins) == 1
    return _indent_of(old) if is_lost else ""


def with_docstrings(old: Source, text: str) -> str:
    """The file's new `text`, with each docstring back in its place that the model did not trouble to copy."""
    new = Source(old.path, text)
    docstrings = {part.full_name: part.docstring for part in old.parts}
    lines = list(new.lines)
    for part in reversed(new.parts):
        lost = docstrings.get(part.full_name)
        if lost and part.docstring == range(0):
            at = part.docstring.start
            indent = _indent_of(next(filter(str.strip, new.lines[at:])))
            lines[at:at] = _indented(old.lines[lost.start : lost.stop], indent)
    return text if lines == new.lines else "".join(f"{line}\n" for line in lines)


@dataclass
class _Splicer:
    file: Source
    shown: Sequence[Part]
    """A part that the model has not seen is never replaced."""
    _replaced: dict[Part, Lines] = field(default_factory=dict)
    _inserted: dict[int, Lines] = field(default_factory=dict)
    """By the index of the line that they go before."""

    def add(self, named: Part | None, block: Source) -> None:
        if named and not named.name:
            self._replaced[named] = block.lines
            return
        new: list[tuple[Part, Lines]] = []
        for part, lines in _with_their_lines(block):
            old = self._counterpart(part, named)
            if part.kind == "import":
                self._import(_indented(lines, ""))
            elif old is None:
                new.append((part, lines))
            elif old in self.shown and (old == named or old.kind != "class"):
                # A class's head above a method is there only to say whose method that is.
                self._replaced[old] = _indented(lines, self._indent(old))
        if named and named not in self._replaced and (new or not block.text.strip()):
            self._replaced[named] = _indented([line for _, lines in new for line in lines], self._indent(named))
        else:
            self._insert(new, named, block)

    def text(self) -> str:
        edits = [(part.lines.start, part.lines.stop, lines) for part, lines in self._replaced.items()]
        edits += [(index, index, lines) for index, lines in self._inserted.items()]
        result = list(self.file.lines)
        for start, stop, lines in sorted(edits, reverse=True):
            blank_after = result[start:stop][len(_stripped(result[start:stop])) :]
            result[start:stop] = lines + blank_after if stop > start and lines else lines
        return "".join(f"{line}\n" for line in result)

    def _counterpart(self, part: Part, named: Part | None) -> Part | None:
        """A method often comes back without its class."""
        same = [old for old in (named, *self.shown, *self.file.parts) if old and part.name and old.name == part.name]
        owners = (
            {part.owner} if part.owner else {"", named.owner} if named else {"", *(old.owner for old in self.shown)}
        )
        return next((old for old in same if old.owner in owners), None)

    def _import(self, lines: Lines) -> None:
        parts = self.file.parts
        first = next((part for part in parts if part.kind == "import"), None)
        opening = parts[0].lines.stop if parts and parts[0].kind == "other" else 0
        index = opening if first is None else first.lines.start if "__future__" in lines[0] else first.lines.stop
        for statement in _statements(lines):
            if f"\n{statement}\n" not in "\n".join(["", *self.file.lines, *self._inserted.get(index, ()), ""]):
                self._inserted.setdefault(index, []).append(statement)

    def _insert(self, new: Sequence[tuple[Part, Lines]], named: Part | None, block: Source) -> None:
        """A method goes to the end of its class. Anything else goes above the code that changed, which may need it."""
        changed = named or next(iter(self._replaced), None)
        for part, lines in new:
            if not part.name:
                if not {line.strip() for line in lines} <= {"", "...", *map(str.strip, self.file.lines)}:
                    raise BadRewrite(f"had statements with no place in {self.file.path}")
                continue
            is_indented = block.lines[part.header][:1].isspace()
            owner = part.owner or (changed.owner if changed and is_indented else "")
            members = [old for old in self.file.parts if owner and old.owner == owner]
            tops = [old for old in self.file.parts if changed and not old.owner and old.header <= changed.header]
            if members:
                index, lines = members[-1].lines.stop, ["", *_indented(lines, self._indent(members[-1]))]
            elif tops:
                index, lines = tops[-1].lines.start, [*_stripped(lines), "", ""]
            else:
                index, lines = len(self.file.lines), ["", "", *_stripped(lines)]
            self._inserted.setdefault(index, []).extend(lines)

    def _indent(self, part: Part) -> str:
        return _indent_of(self.file.lines[part.lines.start])


def _with_their_lines(block: Source) -> Iterator[tuple[Part, Lines]]:
    """Each part takes the lines since the one before it, and the last takes the rest."""
    start = 0
    for part in block.parts:
        stop = len(block.lines) if part is block.parts[-1] else part.lines.stop
        yield part, block.lines[start:stop]
        start = stop


def _statements(lines: Lines) -> Iterator[str]:
    """An import goes on over the lines that are indented, or that close its bracket."""
    statement = ""
    for line in filter(str.strip, lines):
        if statement and line[0] not in " \t)}":
            yield statement
            statement = ""
        statement = f"{statement}\n{line}".lstrip("\n")
    yield statement


def _stripped(lines: Lines) -> Lines:
    filled = [index for index, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _indented(lines: Lines, indent: str) -> Lines:
    lines = _stripped(lines)
    present = _indent_of(lines[0]) if lines else ""
    return [
        indent + line.removeprefix(present) if line.strip() and line.startswith(present) else line for line in lines
    ]


def _indent_of(line: str) -> str:
    return line.removesuffix(line.lstrip())
