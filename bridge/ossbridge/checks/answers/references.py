"""Finds the `path:line` citations in an answer, each with the code that is quoted beside it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from ossbridge.checks.answers.values import parts_of

MAX_REFERENCES = 1_000

# GPT-OSS writes non-breaking hyphens and narrow spaces, in file names too, and escapes underscores for Markdown.
_PLAIN = str.maketrans({"\u2010": "-", "\u2011": "-", "\u202f": " ", "\xa0": " ", "\u200b": None})
_URL = re.compile(r"\b(?!file:)[a-z]{2,10}://\S+")
_RANGE = r"L?\d{1,9}(?: ?[-–—] ?L?\d{1,9})?"
_PLACE = re.compile(
    rf"[`*]{{0,3}}(?::|†|#(?=L)|,? \(?(?:at |on )?(?i:lines?) )(?P<lines>{_RANGE}(?:,{_RANGE})*)(?!\w|\.\d)",
)
_LINE_FIRST = re.compile(rf"\b(?i:lines?) ({_RANGE}) (?:of|in) [`*]*([\w./-]+\.[A-Za-z]\w*)[`*]*")
_PATH = re.compile(r"[\w./@+~$()\[\]-]+$")
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{0,9}$|(?:^|/)(?:[A-Z][a-z]+file|justfile|LICENSE|README)$")
_HOST = re.compile(r"^[\w.@-]+\.(?:com|org|net|io|dev|ai|local|internal|lan|edu|gov|svc)$")
_OPENERS = "`\"'【"
_QUOTE_BEFORE = re.compile(r"`([^`]+)`[,*]* ?(?:(?:is |appears )?(?:at|in|on|from) |[-–—] )?[(\[【*`]*$")
_QUOTE_AFTER = re.compile(
    r"(?::\d+)?[)\]】*]*(?:(?::| [-–—]| (?:is|has|reads|says|shows|contains):?) `(?P<inline>[^`\n]+)`"
    r"|[^\n.`]{0,40}\n+ *```\w*\n(?P<block>[^`]+)```)"
)
_DENIAL = re.compile(r"\b(?:no|not|never|without|lacks?|missing|should|could|would|instead|add|replace)\b|n['’]t", re.I)
_PATH_KEY = re.compile(r"path|file(?:_?(?:name|path))?", re.I)
_LINE_KEY = re.compile(r"(?:start_?)?lines?(?:_?(?:no|number|start))?", re.I)
_QUOTE_KEY = re.compile(r"quot(?:e|ation)|snippet|excerpt|(?:source|code)_?line|line_?text", re.I)


@dataclass(frozen=True)
class Reference:
    readings: tuple[str, ...]
    """What the path may be, the likeliest first: prose does not show where one begins."""
    lines: str
    quote: str = ""

    def __str__(self) -> str:
        return f"{self.readings[0]}:{self.lines}"

    @property
    def ranges(self) -> list[tuple[int, int]]:
        """The first and the last line of each."""
        found = (re.findall(r"\d+", part) for part in self.lines.split(","))
        return [(int(numbers[0]), int(numbers[-1])) for numbers in found]

    @property
    def names_a_file(self) -> bool:
        """False for `localhost:8000` or `12:30`, though a file may have even such a name."""
        return is_file_name(self.readings[0]) and not _HOST.match(self.readings[0])


def is_file_name(path: str) -> bool:
    return bool(_FILE_NAME.search(path))


def references_in(answer: object) -> list[Reference]:
    """The answer is prose or a JSON value, in which an object with a file and a line is a citation too."""
    found = (reference for part in parts_of(answer) for reference in _references(part))
    return list(dict.fromkeys(islice(found, MAX_REFERENCES)))


def _references(part: object) -> Iterator[Reference]:
    if isinstance(part, str):
        yield from _in_prose(part)
    elif isinstance(part, Mapping):
        path, lines, quote = (
            next((str(value) for key, value in part.items() if pattern.fullmatch(key) and value is not None), "")
            for pattern in (_PATH_KEY, _LINE_KEY, _QUOTE_KEY)
        )
        # `{"file": "a.py", "lines": 120}` is the file's length, and 0 often stands for no line.
        if path and re.fullmatch(_RANGE, lines) and lines != "0" and not isinstance(part.get("lines"), int):
            yield Reference((path,), lines, quote)


def _in_prose(answer: str) -> Iterator[Reference]:
    text = _URL.sub(" ", answer.translate(_PLAIN).replace("\\_", "_")).replace("file://", "")
    text = _LINE_FIRST.sub(r"\2:\1", text)
    for place in islice(_PLACE.finditer(text), MAX_REFERENCES):
        before = text[max(place.start() - 300, 0) : place.start()].rpartition("\n")[2]
        if not (word := _PATH.search(before.rpartition(" ")[2])):
            continue
        bare = word[0].rpartition("](")[2]
        words = before[max(map(before.rfind, _OPENERS)) + 1 :].split(" ")
        with_spaces = (" ".join(words[-count:]) for count in range(2, min(len(words), 5) + 1))
        readings = (bare.lstrip("(["), bare, bare.rpartition("(")[2], *with_spaces)
        quote = _quote(before.removesuffix(word[0]), text[place.end() : place.end() + 2_000])
        yield Reference(
            tuple(filter(None, dict.fromkeys(readings))) or (word[0],), place["lines"].replace("L", ""), quote
        )


def _quote(before: str, after: str) -> str:
    """Only code that stands right beside the citation is a quotation, and not if it is denied or proposed."""
    # The citation may have backticks of its own.
    if before.count("`") % 2:
        before, after = before[: before.rfind("`")], after.replace("`", "", 1)
    ahead, behind = _QUOTE_BEFORE.search(before), _QUOTE_AFTER.match(after)
    sentence = re.split(r"[.;!?] ", re.sub(r"`[^`]*`", "", before))[-1] + (behind[0].split("`")[0] if behind else "")
    quote = (behind["inline"] or behind["block"]) if behind else ahead[1] if ahead else ""
    return "" if _DENIAL.search(sentence) or _PLACE.search(quote) else quote
