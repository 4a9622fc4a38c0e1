"""Finds the dependencies that a change asks for and that are not installed, so that no check has tried them."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement

from ossbridge.checks.edits import Edit
from ossbridge.folder_names import virtualenvs

_MALFORMED = (ValueError, TypeError, AttributeError, LookupError, OSError)
_NPM_RANGE = re.compile(r"(\^|~|>=)?=?\s*v?(\d+(?:\.\d+){0,2})(?:\.[x*])*(?:-[\w.]+)?")


def unmet_dependencies(root: Path, edits: Sequence[Edit]) -> list[str]:
    """Blocks. One that was unmet before does not count, and neither does a project with no folder of packages."""
    unmet: list[str] = []
    for edit in edits:
        name = os.path.basename(edit.path)
        if re.fullmatch(r"package\.json|pyproject\.toml|requirements.*\.txt", name):
            read = _unmet_by_npm if name == "package.json" else partial(_unmet_by_pip, name)
            folders = [root / folder for folder in Path(edit.path).parents]
            with suppress(*_MALFORMED):
                old, new = (dict(read(folders, (text or "").removeprefix("\ufeff"))) for text in (edit.old, edit.new))
                unmet += (new[package] for package in new.keys() - old.keys())
    return sorted(unmet)


def _unmet_by_npm(folders: Sequence[Path], text: str) -> Iterator[tuple[str, str]]:
    """Yield each package's name, and what is wrong with it."""
    manifest = json.loads(text or "{}")
    needs = manifest.get("dependencies", {}) | manifest.get("devDependencies", {})
    places = [folder / "node_modules" for folder in folders if (folder / "node_modules").is_dir()]
    for name, wanted in needs.items() if places else ():
        manifests = (place / name / "package.json" for place in places)
        installed = next((json.loads(one.read_bytes())["version"] for one in manifests if one.is_file()), None)
        if not (installed and any(_fits(installed, one.strip()) for one in wanted.split("||"))):
            yield name, f"{name} {wanted} (installed: {installed or 'none'})"


def _fits(installed: str, wanted: str) -> bool:
    """Anything fits a range that is not a single `^`, `~`, `>=` or version."""
    if not (found := _NPM_RANGE.fullmatch(wanted)):
        return True
    have, least = ([int(part) for part in re.findall(r"\d+", text)[:3]] for text in (installed, found[2]))
    first_nonzero = next((at for at, part in enumerate(least) if part), 2)
    fixed = min({"^": first_nonzero + 1, "~": 2, ">=": 0}.get(found[1], 3), len(least))
    return have >= least and have[:fixed] == least[:fixed]


def _pip_needs(name: str, text: str) -> set[Requirement]:
    if name.endswith(".txt"):
        lines = [line.partition(" #")[0].rstrip(" \\") for line in text.splitlines()]
    else:
        lines = tomllib.loads(text).get("project", {}).get("dependencies", [])
    needs = set()
    for line in lines:
        with suppress(ValueError):
            needs.add(Requirement(line))
    return needs


def _unmet_by_pip(name: str, folders: Sequence[Path], text: str) -> Iterator[tuple[str, str]]:
    places = [str(one) for folder in folders for env in virtualenvs(folder) for one in env.glob("lib/*/site-packages")]
    for need in _pip_needs(name, text) if places else ():
        versions = [one.version for one in distributions(name=need.name, path=places)]
        # One with a marker may be meant for another platform.
        if not (need.marker or any(need.specifier.contains(one, prereleases=True) for one in versions)):
            yield need.name.lower(), f"{need} (installed: {', '.join(versions) or 'none'})"
