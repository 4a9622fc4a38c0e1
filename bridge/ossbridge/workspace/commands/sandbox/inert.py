"""Tells the configuration that a user makes while a command runs from what could make git or an editor run something.

Nothing says who wrote a file. So a change stays only if no command named its place, and it can run nothing.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

_EDITORS = (".vscode", ".idea", ".zed")
_CONFIGURES_GIT = re.compile(r"\bgit\b.*\b(?:init|clone|config|remote)\b")
_NAMES_A_PROGRAM = re.compile(
    rb'"[^"\n]*(?:command|path|binary|executable|terminal|runtime|runOn|sdk|server|\\u)[^"\n]*"\s*[:/]'
    rb"|ProjectStartup|TaskOptions",
    re.IGNORECASE,
)
_PLAIN_GIT_SETTING = re.compile(
    rb"\[core\](?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks) .*"
    rb'|\[(?:user|extensions|branch "[^"]*")\][\w-]+ .*|\[remote "[^"]*"\](?:url|fetch) (?!.*::).*'
)


def may_be_the_users(path: PurePath, commands: Iterable[str]) -> bool:
    """Return whether `path`, from the workspace, belongs to git or an editor, and no command named that."""
    top = path.parts[0]
    named = re.compile(rf"{re.escape(top)}\b" + (f"|{_CONFIGURES_GIT.pattern}" if top == ".git" else ""))
    return top in (".git", *_EDITORS) and not any(map(named.search, commands))


def is_inert(path: PurePath, content: bytes, before: bytes) -> bool:
    """Return whether this change of a file, for which `may_be_the_users` holds, makes nothing run."""
    if path.parts[0] in _EDITORS:
        # A program that the settings name may itself be kept in this folder.
        is_settings = path.suffix in (".json", ".xml", ".iml") or path.name == ".gitignore"
        return is_settings and not _NAMES_A_PROGRAM.search(content)
    if path.name == "config":
        return all(map(_PLAIN_GIT_SETTING.fullmatch, {*_git_settings(content)} - {*_git_settings(before)}))
    return path.suffix == ".sample"


def _git_settings(content: bytes) -> Iterator[bytes]:
    """Yield each line behind the name of its section."""
    section = b""
    for line in filter(None, map(bytes.strip, content.splitlines())):
        if re.fullmatch(rb"\[[^]]*\]", line):
            section = line
        else:
            yield section + line if not line.endswith(b"\\") else line
