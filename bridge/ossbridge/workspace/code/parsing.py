"""Source text as a tree-sitter tree. A grammar is imported when a file of its language is first parsed."""

import importlib
import time
from collections.abc import Iterator
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

Language = Literal["python", "javascript", "typescript", "tsx", "go", "rust"]

LANGUAGES: dict[str, Language] = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), "python"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
}
PARSE_SECONDS = 2
"""Of processor time. tree-sitter's recovery from errors can take long."""


def language_of(path: str) -> Language | None:
    return LANGUAGES.get(PurePath(path).suffix.lower())


def parse(language: Language, data: bytes) -> "Node | None":
    """The root of the tree of some UTF-8, or None if parsing takes too long. Blocks."""
    from tree_sitter import Parser

    deadline = time.thread_time() + PARSE_SECONDS

    def read(offset: int, _: object) -> bytes:
        return data[offset : offset + 4096] if time.thread_time() < deadline else b""

    root = Parser(_grammar(language)).parse(read).root_node
    return root if time.thread_time() < deadline else None


def descendants(root: "Node") -> Iterator["Node"]:
    """`root` and every named node below it, in the order of the text."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.named_children)


@cache
def _grammar(language: Language) -> "tree_sitter.Language":
    import tree_sitter

    if language in ("typescript", "tsx"):
        return tree_sitter.Language(
            getattr(importlib.import_module("tree_sitter_typescript"), f"language_{language}")()
        )
    return tree_sitter.Language(importlib.import_module(f"tree_sitter_{language}").language())
