"""Finds a patch that was sent as a command. No `apply_patch` program exists, so it must become a call to the tool."""

import re
from collections.abc import Mapping
from typing import Any

from ossbridge.agent.arguments import script_of

# The quantifiers are possessive because a long run of blanks must not be tried in every split.
_SCRIPT = re.compile(
    r"""\s*+(?:cd\ ++(?P<folder>'[^']*'|"[^"]*"|[^\s;&]+)\ *+&&\s*+)?apply_?patch\s*+
        (?:<<-?\ *+['"]?(?P<word>\w+)['"]?\ *+\n|(?P<quote>['"]))?
        \s*+(?P<patch>\*\*\*\ Begin\ Patch.*\*\*\*\ End\ Patch[\ *]*+)\s*+(?:(?P=word)|(?P=quote))?\s*+""",
    re.DOTALL | re.VERBOSE,
)
_RELATIVE_PATH = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(?=[^/ ])", re.MULTILINE)


def patch_in_command(arguments: Mapping[str, Any]) -> str | None:
    """The patch, with paths from the project's root, if the command does nothing but apply one."""
    command = arguments.get("cmd") or arguments.get("command")
    if isinstance(command, list) and len(command) == 2 and command[0] in ("apply_patch", "applypatch"):
        command = f"apply_patch {command[1]}"
    script = script_of(command) or ""
    match = _SCRIPT.fullmatch(f"apply_patch {script}" if script.startswith("*** Begin Patch") else script)
    if not match or (match["word"] and match["word"] in match["patch"].split("\n")):
        return None
    patch = _unquoted(match["patch"], match["quote"])
    for folder in ((match["folder"] or "").strip("'\""), str(arguments.get("workdir", ""))):
        patch = _inside(folder, patch)
    return patch


def _unquoted(text: str, quote: str | None) -> str:
    if quote == "'":
        return text.replace("'\"'\"'", "'").replace("'\\''", "'")
    return re.sub(r'\\(["\\$`])', r"\1", text) if quote else text


def _inside(folder: str, patch: str) -> str:
    if folder in ("", "."):
        return patch
    return _RELATIVE_PATH.sub(lambda header: f"{header[0]}{folder.rstrip('/')}/", patch)
