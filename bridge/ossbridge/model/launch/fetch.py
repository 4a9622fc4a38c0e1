"""Finds or downloads llama-server and the model."""

import glob
import platform
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio.to_thread

from ossbridge.errors import ServerError
from ossbridge.model.launch.packages import provide
from ossbridge.text import one_line

REPOSITORY = "ggml-org/gpt-oss-20b-GGUF"
WEIGHTS = re.compile(r"gpt-oss-20b-mxfp4\.gguf", re.IGNORECASE)
"""The file has been published under more than one spelling."""
OLDEST_BUILD = 7000
DEMO = "To see ossbridge work with no download, run the demo: `uv run examples/demo.py` in its repository."
SLOW_BUILD = (
    "conda-forge's llama.cpp runs on the CPU here, and on x86 it uses no AVX instructions, so it is many times slower "
    "than a native build. Build llama-server for this machine, or its GPU, and put it on PATH."
)

OnProgress = Callable[[str], None]


def builds() -> list[str]:
    """conda-forge's builds of llama.cpp that could run here, the fastest first."""
    import rattler

    gpus = {
        "cuda": any(p.into_generic().name.normalized == "__cuda" for p in rattler.VirtualPackage.detect()),
        "mps": (platform.system(), platform.machine()) == ("Darwin", "arm64"),
        "vulkan": bool(glob.glob("/dev/dri/renderD*")),
    }
    return [*(build for build, present in gpus.items() if present), "cpu"]


async def program(cache: Path, report: OnProgress) -> tuple[str, str]:
    """The path of llama-server, and a warning if it is a slow build."""
    if found := shutil.which("llama-server"):
        return found, ""
    prefix = cache / "llama.cpp"
    if not (prefix / ".complete").exists():
        await anyio.to_thread.run_sync(provide, "rattler", cache, report, abandon_on_cancel=True)
        await _install(prefix, report)
        (prefix / ".complete").touch()
    is_slow = any(prefix.glob("conda-meta/llama.cpp-*-cpu*.json"))
    return str(prefix / "bin" / "llama-server"), SLOW_BUILD if is_slow else ""


async def _install(prefix: Path, report: OnProgress) -> None:
    import rattler
    from rattler import exceptions

    report("Looking up llama.cpp on conda-forge")
    candidates = builds()
    try:
        for build in candidates:
            try:
                spec = f"llama.cpp >={OLDEST_BUILD} {build}*"
                records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
                break
            except exceptions.SolverError:
                if build == candidates[-1]:
                    raise
        megabytes = sum(record.size or 0 for record in records) / 1e6
        report(f"Installing llama.cpp ({build} build, up to {megabytes:,.0f} MB) from conda-forge into {prefix}")
        await rattler.install(records, prefix, show_progress=False, execute_link_scripts=False)
    except Exception as error:  # rattler's errors have no common base
        raise ServerError(
            f"Cannot install llama.cpp from conda-forge: {one_line(str(error), 300)} "
            f"Put a llama-server on PATH, or try again. {DEMO}"
        ) from error


def weights(cache: Path, report: OnProgress) -> str:
    """The default model's file, in Hugging Face's cache. Blocks while it downloads."""
    provide("huggingface_hub", cache, report)
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import tqdm

    class Progress(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": False, "mininterval": 1})  # type: ignore[no-untyped-call]

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            report(f"Downloading {REPOSITORY}: {self.n / 1e9:.1f} of {(self.total or 0) / 1e9:.1f} GB")

    cached = Path(hub.constants.HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}").glob("snapshots/*/*")
    if path := next((path for path in cached if WEIGHTS.fullmatch(path.name) and path.exists()), None):
        return str(path)
    report(f"Looking up {REPOSITORY} (about 12 GB) on Hugging Face")
    try:
        names = [name for name in hub.list_repo_files(REPOSITORY) if WEIGHTS.fullmatch(name)]
        if not names:
            raise FileNotFoundError("it holds no gpt-oss-20b-mxfp4.gguf")
        return hub.hf_hub_download(REPOSITORY, names[0], tqdm_class=Progress)
    except Exception as error:  # the hub's errors have no common base
        raise ServerError(
            f"Cannot download {REPOSITORY} (about 12 GB) from Hugging Face: {one_line(str(error), 200)} "
            f"Set GPT_OSS_MODEL_PATH to a GGUF file that you have. {DEMO}"
        ) from error
