"""Cuts a file into its parts: imports, functions, methods, the heads of classes, and what stands between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from ossbridge.workspace.code.parsing import language_of, parse
from ossbridge.workspace.files.content import lines_of

if TYPE_CHECKING:
    from tree_sitter import Node

Kind = Literal["import", "function", "class", "value", "other"]

# fmt: off
KINDS: dict[str, Kind] = {
    **dict.fromkeys(("import_statement", "import_from_statement", "future_import_statement", "import_declaration",
                     "use_declaration"), "import"),
    **dict.fromkeys(("function_definition", "function_declaration", "generator_function_declaration",
                     "method_definition", "method_declaration", "function_item"), "function"),
    **dict.fromkeys(("class_definition", "class_declaration", "abstract_class_declaration", "impl_item", "trait_item",
                     "mod_item"), "class"),
    **dict.fromkeys(("assignment", "variable_declarator", "interface_declaration", "type_alias_declaration",
                     "enum_declaration", "type_spec", "const_spec", "var_spec", "struct_item", "enum_item",
                     "const_item", "static_item", "type_item", "macro_definition"), "value"),
}
WRAPPERS = {"decorated_definition", "export_statement", "expression_statement", "lexical_declaration",
            "variable_declaration", "type_declaration", "const_declaration", "var_declaration"}
"""Nodes that are of the kind of what they hold."""
# fmt: on
PREFIXES = {"comment", "line_comment", "block_comment", "attribute_item", "decorator"}
"""Nodes that belong to what stands directly below them."""
PLAIN_LINES = 30
"""Text that is no definition is cut into parts of about this many lines."""


@dataclass(frozen=True)
class Part:
    """Whole lines of a file. No line is in two parts, so a class's part ends where its first method begins."""

    kind: Kind
    lines: range
    """Indexes from 0, with the decorators and the comment above a definition."""
    name: str = ""
    owner: str = ""
    """The class that it is in, such as `Outer.Inner`."""
    header: int = 0
    """The index of the line that names it."""
    docstring: range | None = None
    """Its lines, in Python. It is empty, at the start of the body, for a definition that has none."""

    @property
    def full_name(self) -> str:
        return ".".join(filter(None, (self.owner, self.name)))


def parts_of(path: str, text: str) -> list[Part]:
    """In order. `text` has LF line endings. A language without a parser here is cut at blank lines. Blocks."""
    language = language_of(path)
    root = parse(language, text.encode(errors="replace")) if language else None
    return _merged(_paragraphs(text) if root is None else _parts_in(root, ""))


def _parts_in(body: "Node", owner: str) -> Iterator[Part]:
    prefix = range(0)
    for node in body.named_children:
        lines = _lines(node)
        previous = node.prev_sibling
        if node.type in PREFIXES and previous and _lines(previous).stop > lines.start:
            continue  # A comment at the end of a line.
        if prefix and prefix.stop == lines.start:
            lines = range(prefix.start, lines.stop)
        prefix = lines if node.type in PREFIXES else range(0)
        if not prefix:
            yield from _parts_of_statement(node, lines, owner)


def _parts_of_statement(node: "Node", lines: range, owner: str) -> Iterator[Part]:
    while node.type in WRAPPERS and (inner := [one for one in node.named_children if one.type in {*KINDS, *WRAPPERS}]):
        node = inner[0]
    kind = KINDS.get(node.type, "other")
    named = next(filter(None, map(node.child_by_field_name, ("name", "left", "type"))), None)
    if kind in ("import", "other") or named is None or (kind == "value" and owner):
        yield Part("import" if kind == "import" and not owner else "other", lines, "", owner, lines.start)
        return
    if receiver := node.child_by_field_name("receiver"):  # Go names a method's type there.
        owner = "".join(re.findall(r"\w+", _text(receiver).partition("[")[0])[-1:])
    body = node.child_by_field_name("body")
    part = Part(kind, lines, re.split(r"[<\s]", _text(named))[0], owner, named.start_point.row, _docstring(body))
    members = list(_parts_in(body, part.full_name)) if kind == "class" and body else []
    first = next((index for index, member in enumerate(members) if member.name), None)
    if first is None or members[first].lines.start <= part.header:
        yield part
    else:
        yield replace(part, lines=range(lines.start, members[first].lines.start))
        yield from members[first:]


def _docstring(body: "Node | None") -> range | None:
    colon = body.prev_sibling if body else None
    while colon and colon.type == "comment":
        colon = colon.prev_sibling
    if not (body and colon and colon.type == ":" and colon.end_point.row < body.start_point.row):
        return None
    first = body.named_children[0] if body.named_children else body
    is_text = [child.type for child in first.named_children] == ["string"] and first.type == "expression_statement"
    return _lines(first) if is_text else range(colon.end_point.row + 1, colon.end_point.row + 1)


def _paragraphs(text: str) -> Iterator[Part]:
    start, lines = 0, lines_of(text)
    for index, line in enumerate([*lines, ""]):
        if not line.strip() or index - start == PLAIN_LINES:
            if index > start:
                yield Part("other", range(start, index), header=start)
            start = index + (not line.strip())


def _merged(parts: Iterator[Part]) -> list[Part]:
    """Joins the parts that share a line, a run of imports, and short runs of nameless statements."""
    kept: list[Part] = []
    for part in parts:
        last = kept[-1] if kept else None
        alike = last and (last.kind, last.owner) == (part.kind, part.owner) and not part.name
        if last and (
            part.lines.start < last.lines.stop
            or (alike and (part.kind == "import" or part.lines.stop - last.lines.start <= PLAIN_LINES))
        ):
            kept[-1] = replace(last, lines=range(last.lines.start, max(last.lines.stop, part.lines.stop)))
        else:
            kept.append(part)
    return kept


def _lines(node: "Node") -> range:
    end = node.end_point
    return range(node.start_point.row, end.row + (end.column > 0))


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
