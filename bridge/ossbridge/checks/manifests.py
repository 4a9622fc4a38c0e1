"""Finds the dependencies that a change asks for and that are not installed, so that no check has tried them."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement

from ossbridge.checks.edits import FileEdit, as_shown
from ossbridge.folder_names import virtualenvs

_MALFORMED = (ValueError, TypeError, AttributeError, LookupError, OSError)
_BOUND = re.compile(r"(\^|~|>=|<(?!=))?=?v?(\d+(?:\.\d+){0,2})(?:\.[x*])*(?:-[\w.]+)?")

Unmet = Iterator[tuple[str, str]]
"""Each package's name, and what is wrong with it."""


def unmet_dependencies(root: Path, edits: Sequence[FileEdit]) -> list[str]:
    """Blocks. One that was unmet before does not count, and neither does a project with no folder of packages."""
    unmet: list[str] = []
    for edit in edits:
        folders = [root / folder for folder in Path(edit.path).parents]
        for read in (read for name, read in READERS.items() if PurePosixPath(edit.path).match(name)):
            with suppress(*_MALFORMED):
                old, new = (dict(read(folders, as_shown(text))) for text in (edit.old, edit.new))
                unmet += (new[package] for package in new.keys() - old.keys())
    return sorted(set(unmet))


def _package_json(folders: Sequence[Path], text: str) -> Unmet:
    manifest = json.loads(text or "{}")
    needs = manifest.get("dependencies", {}) | manifest.get("devDependencies", {})
    places = [folder / "node_modules" for folder in folders if (folder / "node_modules").is_dir()]
    for name, wanted in needs.items() if places else ():
        manifests = (place / name / "package.json" for place in places)
        installed = next((json.loads(one.read_bytes())["version"] for one in manifests if one.is_file()), None)
        if not (installed and _fits(installed, wanted)):
            yield name, f"{name} {wanted} (installed: {installed or 'none'})"


def _pyproject(folders: Sequence[Path], text: str) -> Unmet:
    manifest = tomllib.loads(text)
    project = manifest.get("project", {})
    yield from _unmet_by_pip(folders, project.get("dependencies", []))
    for group in [*project.get("optional-dependencies", {}).values(), *manifest.get("dependency-groups", {}).values()]:
        yield from _unmet_by_pip(folders, [line for line in group if isinstance(line, str)], is_optional=True)
    for name, wanted in manifest.get("tool", {}).get("poetry", {}).get("dependencies", {}).items():
        for installed in _installed(folders, name):
            if isinstance(wanted, str) and not _fits(installed, wanted):
                yield name, f"{name} {wanted} (installed: {installed})"


def _requirements(folders: Sequence[Path], text: str) -> Unmet:
    return _unmet_by_pip(folders, [re.split(r"\s(?:#|--|\\)", line)[0] for line in text.splitlines()])


READERS = {
    "package.json": _package_json,
    "pyproject.toml": _pyproject,
    "*requirements*.txt": _requirements,
    "requirements/*.txt": _requirements,
}


def _fits(installed: str, wanted: str) -> bool:
    """Whether a version is in a range as npm and Poetry write it. Anything fits a range that cannot be read."""
    for choice in re.sub(r"(?<=[<>=^~]) +", "", wanted).split("||"):
        bounds = [_BOUND.fullmatch(word) for word in choice.replace(",", " ").split()]
        if not all(bounds) or all(_is_within(installed, bound[1], bound[2]) for bound in bounds if bound):
            return True
    return False


def _is_within(installed: str, operator: str, version: str) -> bool:
    have, bound = ([int(part) for part in re.findall(r"\d+", text)[:3]] for text in (installed, version))
    if operator == "<":
        return have < bound
    first_nonzero = next((at for at, part in enumerate(bound) if part), 2)
    fixed = min({"^": first_nonzero + 1, "~": 2, ">=": 0}.get(operator, 3), len(bound))
    return have >= bound and have[:fixed] == bound[:fixed]


def _unmet_by_pip(folders: Sequence[Path], lines: Sequence[str], *, is_optional: bool = False) -> Unmet:
    for line in lines if _site_packages(folders) else ():
        with suppress(ValueError):
            need = Requirement(line)
            versions = _installed(folders, need.name)
            fits = any(need.specifier.contains(one, prereleases=True) for one in versions)
            # One with a marker may be meant for another platform.
            if not (fits or need.marker or (is_optional and not versions)):
                yield need.name.lower(), f"{need} (installed: {', '.join(versions) or 'none'})"


def _installed(folders: Sequence[Path], name: str) -> list[str]:
    return [one.version for one in distributions(name=name, path=_site_packages(folders))]


def _site_packages(folders: Sequence[Path]) -> list[str]:
    return [str(one) for folder in folders for env in virtualenvs(folder) for one in env.glob("lib/*/site-packages")]
