"""Shell syntax among the words of a command. Passed on as arguments, `rm -r build && python3 main.py` loses main.py."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.text import one_line

SHELLS = ("bash", "sh", "zsh", "dash")
SEPARATORS = ("&&", "||", "|", "|&", ";", "&", "\n")
BUILT_INS = ("cd", "export", "source", ".", "set", "unset", "pushd", "command", "type", "ulimit", "umask")

_ENDINGS = (";", "&", "\n")
_SEARCHES = ("grep", "egrep", "fgrep", "rg", "git grep")
# fmt: off
TEXT_OPERANDS = {**dict.fromkeys(_SEARCHES, 1), "sed": 1, "awk": 1, "jq": 1, "printf": 1, "tr": 2}
"""How many of a program's first operands are text, whatever they look like."""
TEXT_OPTIONS = {
    **dict.fromkeys(_SEARCHES, ("-e", "--regexp")),
    "cut": ("-d",), "paste": ("-d", "-sd"), "xargs": ("-d",), "awk": ("-F",), "sort": ("-t",), "join": ("-t",),
    "column": ("-s",), "seq": ("-s",), "git commit": ("-m", "-am"), "git log": ("-S", "-G", "--grep"),
    "find": ("-name", "-iname", "-printf"), "sed": ("-e",),
}
"""The options whose value is."""
READS_FILES = ("ls", "cat", "wc", "head", "tail", "du", "stat", "file", *_SEARCHES[:-1])
"""Their operands are paths, so a `*` in one is meant to be expanded."""
CHANGES_FILES = (
    "rm", "rmdir", "unlink", "shred", "truncate", "mv", "cp", "ln", "chmod", "chown", "touch", "mkdir", "tee", "cd",
    "git rm", "git mv", "git checkout", "git restore", "git clean",
)
# fmt: on

_REDIRECTION = re.compile(r"(?P<sign>[0-2&]?>>?|<<<|<)(?P<target>[\w./~$][^\s<>;&|]*)?|[0-2]?>&[0-2-]")
_HERE_DOCUMENT = re.compile(r"<<-? ?(?:['\"]?[A-Z]\w*['\"]?(?:\n.*)?)?", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_TEXT_OPTION = re.compile(r"--?(?:\w+-)?(?:sep|separator|delim|delimiter)")
_SYNTAX_WITHIN = re.compile(r"[;|\n`]|&&|&$| [&<>#]|^#$|^~/|^\$[A-Z{]|\$\(")
_GLOB = re.compile(r"[\w./*?-]*\*[\w./*?-]*")
_ONE_OPERAND_FEWER = (("tr", "-d"), ("tr", "-cd"), ("tr", "-dc"), ("rg", "--files"))
_COMMAND_OPTIONS = {"find": ("-exec", "-execdir", "-ok", "-okdir"), "fd": ("-x", "--exec", "-X", "--exec-batch")}


def as_meant(words: Sequence[str], folder: Path | None = None) -> list[str]:
    """The words as they are, or a shell with a script in which all but the syntax is quoted.

    Raises `ToolError` where it is unclear which is meant. A word that names a file in `folder` is that file.
    """
    match words:
        case [shell, "-c" | "-lc", first, _, *_] if os.path.basename(shell) in SHELLS and not re.search(
            r"[\s$]", first
        ):
            # The shell would run the first word alone.
            return [shell, "-c", shell_text(words[2:], folder)]
    script = shell_text(words, folder)
    needs_shell = script != shlex.join(words) or (words and (words[0] in BUILT_INS or _ASSIGNMENT.match(words[0])))
    return ["bash", "-c", script] if needs_shell else list(words)


def shell_text(words: Sequence[str], folder: Path | None = None) -> str:
    """As `shlex.join`, but what is meant for the shell stays unquoted. Raises `ToolError` where that is unclear."""
    return " ".join(_pieces(words, folder))


def _pieces(words: Sequence[str], folder: Path | None) -> Iterator[str]:
    command = _Command()
    for index, word in enumerate(words):
        following = words[index + 1] if index + 1 < len(words) else None
        if command.awaits_target:
            command.awaits_target = False
            yield _path(word, folder)
        elif command.takes_as_text(word):
            yield shlex.quote(command.add(word))
        elif word in SEPARATORS:
            if not command.begun or (following or "").startswith("-") or (following is None and word not in _ENDINGS):
                raise _unclear(word)
            command = _Command()
            yield word
        elif _HERE_DOCUMENT.fullmatch(word) or (not command.program and word in ("(", "{", "for", "if", "while")):
            raise _unclear(word)
        elif (redirection := _REDIRECTION.fullmatch(word)) and not _exists(word, folder):
            command.awaits_target = word == redirection["sign"]
            if command.awaits_target and following is None:
                raise _unclear(word)
            yield redirection["sign"] + _path(redirection["target"], folder) if redirection["target"] else word
        elif command.program in ("", "export") and (assignment := _ASSIGNMENT.match(word)):
            if "$" in word:
                raise _unclear(word)
            command.begun = True
            yield assignment[0] + shlex.quote(word[assignment.end() :])
        else:
            yield _operand(command.program, command.add(word), folder)


def _operand(program: str, word: str, folder: Path | None) -> str:
    if program in CHANGES_FILES:
        return _path(word, folder, globs=program.startswith("git"))
    expands = program in READS_FILES and _GLOB.fullmatch(word) and not _exists(word, folder)
    return word if expands else shlex.quote(word)


def _path(word: str, folder: Path | None, *, globs: bool = False) -> str:
    """A path that is to be changed. `globs` is for a program that expands them itself."""
    unclear = word in SEPARATORS or _SYNTAX_WITHIN.search(word) or ("*" in word and not globs)
    if unclear and not _exists(word, folder):
        raise _unclear(word)
    return shlex.quote(word)


class _Command:
    """What has been read of one command of a pipeline or list."""

    def __init__(self) -> None:
        self.program = ""
        self.begun = False
        self.awaits_target = False
        self._previous = ""
        self._operands = 0
        self._in_inner_command = False

    def takes_as_text(self, word: str) -> bool:
        if self._in_inner_command and word in (";", "\\;"):
            return True
        if self.program in ("expr", "test", "[") and word in ("<", ">", "|", "&"):
            return self._previous != "]" and self._operands % 2 == 1
        if self._is_value():
            return True
        return self._operands < TEXT_OPERANDS.get(self.program, 0) and not self._ends_early(word)

    def add(self, word: str) -> str:
        """Returns the word as the program should get it."""
        if self._in_inner_command and word in (";", "\\;", "+"):
            self._in_inner_command, word = False, word.removeprefix("\\")
        elif not self.program or (self.program == "git" and word.isalpha() and self._previous != "-C"):
            self.program, self._operands = f"{self.program} {os.path.basename(word)}".strip(), 0
        elif word in _COMMAND_OPTIONS.get(self.program, ()):
            self._in_inner_command = True
        elif self._is_value():
            self._operands += self._previous in ("-e", "--regexp")
        elif word.startswith("-"):
            self._operands += (self.program, word) in _ONE_OPERAND_FEWER
        elif not re.fullmatch(r"-[ABCm] \d+|-t \w+", f"{self._previous} {word}"):
            self._operands += 1
        self._previous, self.begun = word, True
        return word

    def _is_value(self) -> bool:
        if self.program in _SEARCHES and self._previous in ("-g", "--glob", "--include", "--exclude"):
            return True
        return self._previous in TEXT_OPTIONS.get(self.program, ()) or bool(_TEXT_OPTION.fullmatch(self._previous))

    def _ends_early(self, word: str) -> bool:
        """`grep --version && ls` has no pattern."""
        return self._previous in ("--version", "--help") and word in SEPARATORS


def _exists(word: str, folder: Path | None) -> bool:
    return folder is not None and os.path.lexists(os.path.join(folder, word))


def _unclear(word: str) -> ToolError:
    return ToolError(
        f"Nothing was run: `{one_line(word, 60)}` may be shell syntax, but the words of a command go to no shell. "
        'Send one script, quoted as you mean it: ["bash", "-lc", "the script"].'
    )
