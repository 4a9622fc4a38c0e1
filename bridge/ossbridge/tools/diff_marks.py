"""Takes a diff's `+` and `-` marks out of code that a model wrote as if for a patch."""

import re

from ossbridge.workspace.files.content import lines_of

NOTE = "The `+` and `-` that began lines were taken for a diff's marks, and not written."

_CODE = re.compile(
    r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|[ch](?:pp|xx)?|cc|hh|cu|java|kts?|cs|swift|php|scala|dart|rb|lua|sh|sql|json|toml"
    r"|ya?ml)$"
)
_ADDED = re.compile(r"^\+(?![-+=\d])", re.MULTILINE)
_REAL_DIFF = re.compile(r"^(?:@@|\+\+\+ )", re.MULTILINE)
_LONG_QUOTES = ('"""', "'''", "`")


def unmarked_edit(name: str, file: str, old: str, new: str) -> tuple[str, str]:
    """`old` and `new` without marks. They come back unchanged where a `+` may be meant."""
    if old not in file and (plain := re.sub(r"(?m)^[- ]", "", old)) in file and re.search(r"(?m)^-", old):
        old = plain
    above = file.partition(old.strip().partition("\n")[0] or old)[0]
    # Text that begins in the middle of a line may well begin with an operator.
    mark = _ADDED.search(new, 1 if above.rpartition("\n")[2].strip() else 0)
    if not (mark and _is_plain_code(name, file, new)):
        return old, new
    if any((above + new[: mark.start()]).count(quote) % 2 for quote in _LONG_QUOTES):
        return old, new
    known, kept = set(lines_of(old)), []
    for line in new.split("\n"):
        repeats_a_line = line not in known and line[1:] in known
        if not (repeats_a_line and line.startswith("-")):
            kept.append(line[1:] if line.startswith("+") or (repeats_a_line and line.startswith(" ")) else line)
    return old, "\n".join(kept)


def unmarked_file(name: str, content: str) -> str:
    """A whole file is taken for a diff only if every line of it has a `+`."""
    if _is_plain_code(name, "", content) and _ADDED.match(content) and not re.search(r"(?m)^[^+\r\n]", content):
        return re.sub(r"(?m)^\+", "", content)
    return content


def _is_plain_code(name: str, file: str, new: str) -> bool:
    """Whether a `+` in the first column can only be a slip."""
    return bool(_CODE.search(name)) and not _ADDED.search(file) and not _REAL_DIFF.search(new)
