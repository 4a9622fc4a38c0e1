"""Finds the dependencies that a change asks for and that are not installed, so that no check has tried them."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement

from ossbridge.checks.edits import Edit
from ossbridge.folder_names import virtualenvs

_MALFORMED = (ValueError, TypeError, AttributeError, LookupError, OSError)
_NPM_RANGE = re.compile(r"(\^|~|>=)?=?\s*v?(\d+(?:\.\d+){0,2})(?:\.[x*])*(?:-[\w.]+)?")


def unmet_dependencies(root: Path, edits: Sequence[Edit]) -> list[str]:
    """Blocks. Only a requirement that changed counts, and only where the project has a folder of packages."""
    unmet: list[str] = []
    for edit in edits:
        name = os.path.basename(edit.path)
        folders = [root / folder for folder in Path(edit.path).parents]
        with suppress(*_MALFORMED):
            if name == "package.json":
                unmet += _unmet_by_npm(folders, _npm_needs(edit.new) - _npm_needs(edit.old))
            elif re.fullmatch(r"pyproject\.toml|requirements.*\.txt", name):
                unmet += _unmet_by_pip(folders, _pip_needs(name, edit.new) - _pip_needs(name, edit.old))
    return sorted(unmet)


def _npm_needs(text: str | None) -> set[tuple[str, str]]:
    manifest = json.loads((text or "{}").removeprefix("\ufeff"))
    return {need for table in ("dependencies", "devDependencies") for need in manifest.get(table, {}).items()}


def _unmet_by_npm(folders: Sequence[Path], needs: set[tuple[str, str]]) -> Iterator[str]:
    places = [folder / "node_modules" for folder in folders if (folder / "node_modules").is_dir()]
    for name, wanted in needs if places else ():
        manifests = (place / name / "package.json" for place in places)
        installed = next((json.loads(one.read_bytes())["version"] for one in manifests if one.is_file()), None)
        if not (installed and any(_fits(installed, one.strip()) for one in wanted.split("||"))):
            yield f"{name} {wanted} (installed: {installed or 'none'})"


def _fits(installed: str, wanted: str) -> bool:
    """Anything fits a range that is not a single `^`, `~`, `>=` or version."""
    if not (found := _NPM_RANGE.fullmatch(wanted)):
        return True
    have, least = ([int(part) for part in re.findall(r"\d+", text)[:3]] for text in (installed, found[2]))
    first_nonzero = next((at for at, part in enumerate(least) if part), 2)
    fixed = min({"^": first_nonzero + 1, "~": 2, ">=": 0}.get(found[1], 3), len(least))
    return have >= least and have[:fixed] == least[:fixed]


def _pip_needs(name: str, text: str | None) -> set[Requirement]:
    text = (text or "").removeprefix("\ufeff")
    if name.endswith(".txt"):
        lines = [line.partition(" #")[0].rstrip(" \\") for line in text.splitlines()]
    else:
        lines = tomllib.loads(text).get("project", {}).get("dependencies", [])
    needs = set()
    for line in lines:
        with suppress(ValueError):
            needs.add(Requirement(line))
    return needs


def _unmet_by_pip(folders: Sequence[Path], needs: set[Requirement]) -> Iterator[str]:
    places = [str(one) for folder in folders for env in virtualenvs(folder) for one in env.glob("lib/*/site-packages")]
    for need in needs if places else ():
        versions = [one.version for one in distributions(name=need.name, path=places)]
        # One with a marker may be meant for another platform.
        if not (need.marker or any(need.specifier.contains(one, prereleases=True) for one in versions)):
            yield f"{need} (installed: {', '.join(versions) or 'none'})"
