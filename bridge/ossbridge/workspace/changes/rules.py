"""One ignore file as two regular expressions, since a survey asks about every path in the workspace."""

import re
from contextlib import suppress

_TOKEN = re.compile(r"\*\*+/?|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\\.|.", re.DOTALL)
_CLASSES = {"[:alnum:]": "a-zA-Z0-9", "[:alpha:]": "a-zA-Z", "[:digit:]": "0-9", "[:lower:]": "a-z", "[:upper:]": "A-Z"}


class Rules:
    """`base` is the absolute folder that the patterns start from."""

    def __init__(self, base: str, text: str) -> None:
        self._skip = len(base.rstrip("/")) + 1
        self._ignores: list[bool] = []
        names: dict[int, str] = {}
        paths: dict[int, str] = {}
        for line in text.split("\n"):
            line = re.sub(r"(?<!\\) +$", "", line.removesuffix("\r"))
            glob = line.removeprefix("!").removesuffix("/")
            if glob and not line.startswith("#"):
                pattern = _translate(glob.removeprefix("/")) + ("(?<!/)/" if line.endswith("/") else "(?<!/)/?")
                with suppress(re.error):
                    re.compile(pattern)
                    (paths if "/" in glob else names)[len(self._ignores)] = pattern
                    self._ignores.append(not line.startswith("!"))
        self._names, self._paths = _LastMatch(names), _LastMatch(paths)

    def ignores(self, path: str, name: str) -> bool | None:
        """None if no rule speaks of it. The absolute `path` and its `name` end in a slash for a folder."""
        rule = max(self._names.find(name), self._paths.find(path[self._skip :]))
        return self._ignores[rule] if rule >= 0 else None


class _LastMatch:
    def __init__(self, patterns: dict[int, str]) -> None:
        self._numbers = list(reversed(patterns))
        self._match = re.compile("|".join(rf"{patterns[number]}\Z()" for number in self._numbers), re.DOTALL).match

    def find(self, text: str) -> int:
        match = self._match(text)
        return self._numbers[match.lastindex - 1] if match and match.lastindex else -1


def _translate(glob: str) -> str:
    # Two stars mean more than one only when they are a whole part of the path.
    glob = re.sub(r"(?<=[^/*])\*{2,}|\*{2,}(?=[^/*])", "*", glob)
    return "".join(map(_piece, _TOKEN.findall(glob)))


def _piece(token: str) -> str:
    if token.startswith("**") and token.endswith("/"):
        return "(?:.+/)?"
    if token.startswith("*"):
        return "[^/]*" if token == "*" else ".+"
    if token.startswith("[") and len(token) > 2:
        members = re.findall(r"\[:\w+:\]|\\.|.", token[2:-1] if token[1] in "!^" else token[1:-1])
        inside = "".join(_CLASSES.get(one) or (one if one == "-" else re.escape(one[-1])) for one in members)
        return f"[^/{inside}]" if token[1] in "!^" else f"[{inside}]"
    return "[^/]" if token == "?" else re.escape(token[-1])
