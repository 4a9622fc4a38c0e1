"""The Python packages that only a download needs. They would double the install, so they are fetched on first use."""

import importlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from ossbridge.errors import ServerError
from ossbridge.text import one_line
from ossbridge.version import __version__

REQUIREMENTS = {"huggingface_hub": "huggingface-hub>=2.8,<3", "rattler": "py-rattler>=0.30,<0.31"}


def provide(module: str, cache: Path, report: Callable[[str], None]) -> None:
    """Make `module` importable. It goes into `cache`, and ossbridge's own environment stays as it is. Blocks."""
    if find_spec(module):
        return
    folder = cache / "packages" / f"{module}-{__version__}-{sys.implementation.cache_tag}"
    if not folder.exists():
        report(f"Installing {REQUIREMENTS[module]} into {folder}")
        _install(REQUIREMENTS[module], folder)
    sys.path.append(str(folder))
    importlib.invalidate_caches()


def _install(requirement: str, folder: Path) -> None:
    unfinished = folder.with_name(f"{folder.name}.part")
    shutil.rmtree(unfinished, ignore_errors=True)
    flags = ["--quiet", "--no-input", "--no-user", "--disable-pip-version-check", "--only-binary=:all:"]
    command = [sys.executable, "-P", "-m", "pip", "install", *flags, "--target", str(unfinished), requirement]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ServerError(
            f"pip cannot install {requirement}: {one_line(done.stderr[-300:], 300)} Check the network and pip's "
            "index. With llama-server on PATH and GPT_OSS_MODEL_PATH set, nothing is downloaded."
        )
    unfinished.rename(folder)
