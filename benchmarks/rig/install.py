"""Puts every harness into a cache folder, as its users would install it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = user_cache_path("ossbridge-bench")
PATH = f"{CACHE / 'bin'}:{os.defpath}"
"""What every harness gets: the system's programs, and `SHARED_PROGRAMS`."""

SHARED_PROGRAMS = ("node", "rg", "bwrap", "git")
NPM_PACKAGES = {
    "codex": "@openai/codex@0.177.3",
    "opencode": "opencode-ai@1.19.5",
    "qwen": "@qwen-code/qwen-code@0.24.4",
    "pi": "@earendil-works/pi-coding-agent@1.10.0",
    "tokenizer": "gpt-tokenizer@4.1.2",
}
FAST_AGENT = "fast-agent-mcp==0.10.48"
PYTHON = "3.13"
"""For ossbridge and fast-agent alike."""


def install() -> None:
    """The peers once, and this checkout afresh."""
    if missing := [
        name for name in (*SHARED_PROGRAMS, "llama-server", "npm", "uv", "unshare", "ip") if not shutil.which(name)
    ]:
        sys.exit(f"The benchmark needs Linux, and these programs on PATH: {', '.join(missing)}.")
    (CACHE / "bin").mkdir(parents=True, exist_ok=True)
    for name in SHARED_PROGRAMS:
        (CACHE / "bin" / name).unlink(missing_ok=True)
        (CACHE / "bin" / name).symlink_to(str(shutil.which(name)))
    for name, package in (NPM_PACKAGES | {"fast-agent": FAST_AGENT}).items():
        stamp = CACHE / name / "installed"
        if not stamp.exists() or stamp.read_text() != package:
            print(f"Installing {package} in {CACHE}", file=sys.stderr)
            (_from_npm if name in NPM_PACKAGES else _from_pypi)(CACHE / name, package)
            stamp.write_text(package)
    constraints = f"--constraints={CHECKOUT / 'constraints.txt'}"
    _from_pypi(CACHE / "ossbridge", "--reinstall-package=ossbridge", constraints, str(CHECKOUT))


def program(name: str) -> str:
    return str(CACHE / name / ("node_modules/.bin" if name in NPM_PACKAGES else "bin") / name)


def _from_npm(folder: Path, package: str) -> None:
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", folder, package], check=True)


def _from_pypi(folder: Path, *arguments: str) -> None:
    subprocess.run(["uv", "venv", "--quiet", "--allow-existing", "--python", PYTHON, folder], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--compile-bytecode", "-p", folder, *arguments], check=True)
