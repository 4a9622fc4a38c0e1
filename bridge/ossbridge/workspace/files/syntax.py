"""Whether a file parses. Each parser is imported when a file of its language is first checked."""

import ast
import importlib
import json
import os
import re
import shutil
import subprocess
import time
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

from ossbridge.text import one_line
from ossbridge.warning import TaskWarning
from ossbridge.workspace.files.content import BOM, normalised

MAX_CHARACTERS = 1_000_000
PARSE_SECONDS = 2
"""Of processor time. tree-sitter's recovery from errors can take long."""
REPORT_SECONDS = 10
NAMED_FILES = 8

_SOURCE_NAME = "<checked for syntax>"
_NEWER_PYTHON = re.compile(
    r"""^\s*(?:type \w+\s*[=\[]|(?:async def|def|class) \w+\[|except\*? [\w.]+,)|\b(?:r?t|tr)["']"""
)
_JSON_WITH_COMMENTS = re.compile(
    r"(?:^|/)(?:[tj]sconfig[^/]*|\.?devcontainer|\.eslintrc|deno|\.(?:vscode|zed)/[^/]*)\.json$|\.jsonc$"
)
_SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|da)?sh\b")
_TEMPLATE = re.compile(r"(?<!\$)\{\{|\{%|<%")


@dataclass(frozen=True)
class Fault:
    line: int
    cause: str


def fault(path: str, text: str) -> Fault | None:
    """The first one. None also for a file that is empty, too large, or in a language that has no parser here."""
    text = normalised(text.removeprefix(BOM))
    if text.strip() and len(text) <= MAX_CHARACTERS and (parse := _parser(path, text)):
        with suppress(RecursionError, MemoryError, ValueError):
            if found := parse(text):
                return Fault(max(1, min(found.line, text.rstrip().count("\n") + 1)), found.cause)
    return None


def breakage(path: str, before: str, after: str) -> Fault | None:
    """The fault of a file that parsed before, or is new."""
    found = fault(path, after)
    if not found or len(before) > MAX_CHARACTERS or fault(path, before):
        return None
    is_new_template = not before and PurePath(path).suffix.lower() in (".yaml", ".yml") and _TEMPLATE.search(after)
    return None if is_new_template else found


def still_broken(texts: Mapping[str, tuple[str, str]]) -> list[TaskWarning]:
    """The receipt's warning, from each changed file's text before and after the task. Call it in a thread."""
    deadline = time.thread_time() + REPORT_SECONDS
    moved = {before for before, _ in texts.values()}
    places = [
        f"{one_line(path, 160)}:{found.line} ({found.cause})"
        for path, (before, after) in sorted(texts.items())
        if after not in moved and time.thread_time() < deadline and (found := breakage(path, before, after))
    ]
    more = f" and {len(places) - NAMED_FILES:,} more" if len(places) > NAMED_FILES else ""
    sentence = f"The task left files that do not parse: {', '.join(places[:NAMED_FILES])}{more}."
    return [TaskWarning("syntax_broken", sentence)] if places else []


def _parser(path: str, text: str) -> Callable[[str], Fault | None] | None:
    if _JSON_WITH_COMMENTS.search(path):
        return lambda text: _tree_sitter("javascript", "language", f"({text}\n)")
    return _PARSERS.get(PurePath(path).suffix.lower() or (".sh" if _SHELL_SCRIPT.match(text) else ""))


def _python(text: str) -> Fault | None:
    warnings.filterwarnings("ignore", module=_SOURCE_NAME)
    try:
        compile(text, _SOURCE_NAME, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        # The project's Python may be newer than ours. tree-sitter knows the newer forms, but is lax about the rest.
        if "f-string" in error.msg or _NEWER_PYTHON.search(error.text or "") or _nests_quotes(error):
            return _tree_sitter("python", "language", text)
        return Fault(error.lineno or 1, one_line(error.msg))
    return None


def _nests_quotes(error: SyntaxError) -> bool:
    return bool(re.search(r"""\b(?:r?f|fr)["'][^{]*\{""", (error.text or "")[:1000]))


def _json(text: str) -> Fault | None:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return Fault(error.lineno, error.msg.removesuffix(" at").removesuffix(" starting"))
    return None


def _toml(text: str) -> Fault | None:
    import tomllib

    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Our Python's tomllib may know only TOML 1.0. tomlkit knows 1.1, but is slower and names fewer lines.
        with suppress(TOMLKitError):
            tomlkit.parse(text)
            return None
        line = re.search(r"\(at line (\d+)", str(error))
        return Fault(int(line[1]) if line else len(text), one_line(str(error).rpartition(" (at ")[0]))
    return None


def _yaml(text: str) -> Fault | None:
    import yaml

    try:
        # Events alone: no tag is resolved, and no alias is expanded.
        deque(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), maxlen=0)
    except yaml.MarkedYAMLError as error:
        return Fault(error.problem_mark.line + 1 if error.problem_mark else 1, one_line(error.problem or "not YAML"))
    except yaml.YAMLError:
        return Fault(1, "it holds a character that YAML forbids")
    return None


def _shell(text: str) -> Fault | None:
    """The grammar rejects many a good script, so bash has the last word. With `-n` it only parses."""
    if (found := _tree_sitter("bash", "language", text)) and (bash := shutil.which("bash", path=os.defpath)):
        with suppress(OSError, subprocess.TimeoutExpired):
            argv = [bash, "--norc", "-n", "-O", "extglob"]
            done = subprocess.run(argv, input=text.encode(), capture_output=True, env={}, timeout=REPORT_SECONDS)
            return found if done.returncode else None
    return found


def _tree_sitter(grammar: str, dialect: str, text: str) -> Fault | None:
    from tree_sitter import Language, Parser

    language = Language(getattr(importlib.import_module(f"tree_sitter_{grammar}"), dialect)())
    data, deadline = f"{text}\n".encode(), time.thread_time() + PARSE_SECONDS

    def read(offset: int, _: object) -> bytes:
        return data[offset : offset + 4096] if time.thread_time() < deadline else b""

    node = Parser(language).parse(read).root_node
    if not node.has_error or time.thread_time() >= deadline:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    if node.is_missing:
        line, first = (data.count(b"\n", 0, each.start_byte) + 1 for each in (node, node.parent or node))
        return Fault(line, f"`{node.type}` is missing{f' from what begins at line {first}' if first < line else ''}")
    # What could be parsed before the fault is wrapped up with it.
    start = next((child for child in node.children if not child.is_named), node).start_byte
    return Fault(data.count(b"\n", 0, start) + 1, "a syntax error begins here")


_PARSERS: dict[str, Callable[[str], Fault | None]] = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), _python),
    **dict.fromkeys((".json", ".ipynb"), _json),
    ".toml": _toml,
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), partial(_tree_sitter, "javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), partial(_tree_sitter, "typescript", "language_typescript")),
    ".tsx": partial(_tree_sitter, "typescript", "language_tsx"),
    ".go": partial(_tree_sitter, "go", "language"),
    ".rs": partial(_tree_sitter, "rust", "language"),
    **dict.fromkeys((".sh", ".bash"), _shell),
}
