"""What a task says of the code that it is about: paths, lines, names and words."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

MOST_CHARACTERS = 20_000
"""Of a prompt, only so much is looked at."""

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]+")
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_ENDING = re.compile(r"(?<=...)(?:ations?|ing|ed|es|e|s)$")
_PLACE = r"""(?:(?:["']?, line |[:(])(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?)?"""
_WRITTEN_AS_CODE = re.compile(
    r"`[^`\n]+`|\b(?:\w++(?:\.\w+)+|\w++\(|\w*(?:_|[a-z][A-Z]|[A-Z]{2})\w*)|(?<=[a-z,] )[A-Z]\w+"
    r"|\b(?:function|method|class|constant|variable|argument|parameter|field) \w+"
)


@dataclass(frozen=True)
class Clues:
    prompt: str
    failure: str = ""
    """The check's command, and what it printed if it failed."""
    files: Sequence[str] = ()
    """Those that the caller gave, each perhaps with a range."""

    @property
    def request(self) -> str:
        return "\n".join((self.prompt[:MOST_CHARACTERS], *self.files))

    def names(self) -> set[str]:
        """The words of the prompt that are written as code is."""
        return set(NAME.findall(" ".join(_WRITTEN_AS_CODE.findall(self.prompt[:MOST_CHARACTERS]))))


@dataclass(frozen=True)
class Mention:
    path: str
    lines: range
    """Indexes from 0. It is empty if the whole file is meant."""
    at: int
    """Its place in the text."""

    @property
    def depth(self) -> int:
        """Orders the frames of a stack trace. Python prints the innermost last, and other languages print it first."""
        return self.at if self.path.endswith(".py") else -self.at


def mentions(text: str, root: Path, paths: Iterable[str]) -> Iterator[Mention]:
    """Where `text` names one of `paths`, whole or by its end. A file elsewhere with the same name is not meant."""
    text = text.replace(f"{root}/", "")
    candidates = [path for path in paths if path.rpartition("/")[2] in text]
    for path in candidates:
        name = re.escape(path.rpartition("/")[2])
        for found in re.finditer(
            rf"(?<![\w./-])(?:\./)?(?P<path>{re.escape(path)}|[\w./-]*?{name})(?!\.?[\w/]){_PLACE}", text
        ):
            written = found["path"]
            if written == path or (written not in candidates and path.endswith(f"/{written}")):
                first = int(found["first"] or 0)
                lines = range(first - 1, int(found["last"] or first)) if first else range(0)
                yield Mention(path, lines, found.start())


def terms_of(text: str) -> Counter[str]:
    """Each name in lower case, and the stem of each word in it."""
    terms: Counter[str] = Counter()
    for name, count in Counter(NAME.findall(text)).items():
        for term in _terms_of_name(name):
            terms[term] += count
    return terms


@lru_cache(maxsize=20_000)
def _terms_of_name(name: str) -> tuple[str, ...]:
    stems = [_ENDING.sub("", word.lower()) for word in _WORD.findall(name)]
    return (*stems, name.lower()) if len(stems) != 1 else (*stems,)
