"""Fills a private cache folder with what tools have installed in the user's, which commands can then only read.

Other caches of downloads and builds stay empty, since a tool must be able to write anywhere in them.
"""

import base64
import hashlib
import json
import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import platformdirs

from ossbridge.trees import listing
from ossbridge.workspace.git import text

# fmt: off
INSTALLED_IN_CACHE = (
    "pypoetry", "node", "deno", "ms-playwright", "puppeteer", "Cypress", "huggingface", "torch", "pre-commit", "prek",
)
# fmt: on
_LARGEST_COPIED = 10_000_000
_ONLY_LINKED = re.compile(r"token|-d$")
"""A credential stays hidden behind a link, and Go never rewrites its data files."""


def fill_cache(cache: Path, *, offline: bool) -> None:
    cache.mkdir()
    users = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name in INSTALLED_IN_CACHE:
        _lend(users / name, cache / name)
    # Where npx can download, it must also be able to update what it has installed.
    if offline:
        named = (value for name, value in os.environ.items() if name.lower() == "npm_config_cache")
        npm = Path(next(named, Path.home() / ".npm"))
        for name in listing(npm / "_npx"):
            _lend(npm / "_npx" / name, cache / "npm/_npx" / name)
            with suppress(OSError, ValueError, LookupError):
                _lend_descriptions(npm / "_npx" / name, npm / "_cacache", cache / "npm/_cacache")


def fill_go_cache(cache: Path) -> None:
    users = Path(os.environ.get("GOCACHE") or platformdirs.user_cache_path() / "go-build")
    for name in listing(users):
        _lend(users / name, cache / name)


def _lend(users: Path, private: Path) -> None:
    """Link to the folders in a cache of the user's, and copy its files: a tool writes to its lock and its index."""
    if found := listing(users):
        private.mkdir(parents=True, exist_ok=True)
    for name, entry in found.items():
        with suppress(OSError):
            if stat.S_ISREG(entry[0]) and entry[1] <= _LARGEST_COPIED and not _ONLY_LINKED.search(name):
                shutil.copy(f"{users}/{name}", f"{private}/{name}")
            else:
                os.symlink(f"{users}/{name}", f"{private}/{name}")


def _lend_descriptions(installed: Path, users: Path, private: Path) -> None:
    """Link the registry's description of an installed tool. npx reads it even so, and rewrites its index entry."""
    packages = json.loads(text(installed / "package-lock.json"))["packages"]
    for name in packages[""]["dependencies"]:
        registry = packages[f"node_modules/{name}"]["resolved"].partition(f"/{name}/-/")[0]
        key = f"make-fetch-happen:request-cache:{registry}/{name.replace('/', '%2f')}"
        entry = _by_digest("index-v5", hashlib.sha256(key.encode()).hexdigest())
        (private / entry).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(users / entry, private / entry)
        for digest in re.findall(r'"integrity":"sha512-([^"]+)"', text(users / entry)):
            content = _by_digest("content-v2/sha512", base64.b64decode(digest).hex())
            (private / content).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                (private / content).symlink_to(users / content)


def _by_digest(folder: str, digest: str) -> Path:
    return Path(folder, digest[:2], digest[2:4], digest[4:])
