"""Fetches the programs and sources that the benchmark needs into its cache, once."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from rig.install import CACHE


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def environment(name: str, *requirements: str) -> Path:
    """The folder with the programs of a virtualenv that holds these packages."""
    folder = CACHE / name
    run("uv", "venv", "--quiet", "--allow-existing", "--python=3.11", folder)
    run("uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *requirements)
    return folder / "bin"


def source(package: str, version: str) -> Path:
    """The folder of a package's source distribution."""
    folder = CACHE / "sources" / f"{package}-{version}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            wanted = ("--no-deps", "--no-binary", package, f"{package}=={version}")
            run("uvx", "--quiet", "pip", "download", "--dest", work, *wanted)
            shutil.unpack_archive(next(Path(work).iterdir()), f"{work}/unpacked", filter="data")
            next(Path(work, "unpacked").iterdir()).rename(folder)
    return folder
