"""Refuses new text that holds our own notices, or a line that stands for text which would be lost."""

import re
from collections import Counter
from difflib import SequenceMatcher

from ossbridge.errors import ToolError
from ossbridge.text import one_line
from ossbridge.workspace.files.content import lines_of

COMPARED_LINES = 5000

_NOTICE = re.compile(
    r"^\W{0,4}\[(?:Lines \d+-\d+ of \d+\. Go on with line_start=\d+|The file has \d+ lines)\.\]\W{0,4}$"
    r"|\[\.\.\. [\d,]+ more characters; search in the file to see others\]$"
    r"|^\[\.\.\. [\d,]+ characters cut[^\]]*\]$"
)
_NUMBER = re.compile(r"(\d{1,9}):")
_SPREAD = re.compile(r"\[?\.\.\.(?:\w++(?! \w)|\(.*(?:\?|&&|\|\|))")
_COMMENT = r"(?:#+|//+|\{?/\*+|<!--|--|;+|%+)"
_DOTS = r"(?:\.\.\.+|…)"
_THINGS = (
    r"(?:file|code|class(?:es)?|functions?|methods?|modules?|imports?|lines|contents?|tests?|implementation|logic"
    r"|config(?:uration)?|settings|script|document|cells|body|fields|cases|routes|entries|sections?)"
)
_WHICH = r"(?:rest of|remainder of|remaining|existing|previous|original|other|same|unchanged|keep)"
_KEPT = r"(?:unchanged|omitted|the same|as before|as is|as above|here|truncated|for brevity)"
_PLACEHOLDER = re.compile(
    rf"{_COMMENT}?[ (\[<]*(?:{_DOTS}[ (\[]*(?:(?:the |all )?{_WHICH}\b|\d+ (?:more )?lines|.*\b{_KEPT}\b).*"
    rf"|(?:the |all )?{_WHICH}\b.*{_DOTS}\W*"
    rf"|(?:the )?(?:rest|remainder) of (?:the |your )?(?:\w+ )?{_THINGS}\W*)"
    rf"|(?:{_COMMENT}|[(\[<])[ (\[]*(?:(?:(?:the |all )?{_WHICH}(?: \w+)? {_THINGS}|(?:the )?rest\b|everything else)"
    rf".*\b{_KEPT}|(?:keep )?(?:existing|unchanged) {_THINGS}|unchanged|{_DOTS})\W*",
    re.IGNORECASE,
)


def refuse_echoes(name: str, before: str, after: str) -> None:
    """Raises `ToolError`. A line that the file had already is never the model's slip."""
    old, new = lines_of(before), lines_of(after)
    added = list(Counter(new) - Counter(old))
    if notice := next((line for line in added if "[" in line and _NOTICE.search(line[-300:])), None):
        raise ToolError(
            f"`{one_line(notice[-100:])}` is a notice of ours, and no part of {name}: the read showed only part of it. "
            "Edit just the lines that change."
        )
    if _is_numbered(old, new):
        raise ToolError(f"The numbers, as in `{one_line(new[0], 40)}`, are no part of {name}. Write it without them.")
    if marks := {line for line in added if _stands_for_text(name, line, new)}:
        _refuse_losses(name, old, new, marks)


def _is_numbered(old: list[str], new: list[str]) -> bool:
    if not (old and new) or _NUMBER.match(old[0]):
        return False
    known = set(old)
    return 2 * sum(line[found.end() :] in known for line in new if (found := _NUMBER.match(line))) >= len(new)


def _stands_for_text(name: str, line: str, lines: list[str]) -> bool:
    if (text := line.strip()) not in ("...", "…"):
        return len(text) < 120 and bool(_PLACEHOLDER.fullmatch(text)) and not _SPREAD.match(text)
    # In Python, dots that are a whole body are a stub.
    filled = [each.rstrip() for each in lines if each.strip()]
    above = [filled[index - 1] for index, each in enumerate(filled) if each == line.rstrip()]
    is_stub = line[0].isspace() and all(each.endswith((":", '"""', "'''")) for each in above)
    return not (is_stub and name.endswith((".py", ".pyi", ".ipynb")))


def _refuse_losses(name: str, old: list[str], new: list[str], marks: set[str]) -> None:
    """A mark is harmless where it takes the place of nothing, or of one line, as when a comment is reworded."""
    is_small = max(len(old), len(new)) <= COMPARED_LINES
    whole = [("replace", 0, len(old), 0, len(new))]
    for _, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes() if is_small else whole:
        written = list(filter(str.strip, new[new_start:new_stop]))
        replaced = list(filter(str.strip, old[start:stop]))
        if len(replaced) > len(written) and (mark := next((line for line in written if line in marks), None)):
            raise ToolError(
                f"`{one_line(mark)}` would be written as it is, and {name} would lose the lines that it stands for "
                f"(from line {start + 1}). Edit just the lines that change, or write all of them."
            )
