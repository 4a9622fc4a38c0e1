"""Builds llama-server for this processor, converts SmolLM3-3B for it, and runs it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from real_model.packages import environment, run, source
from rig.install import CACHE

FOLDER = CACHE / "real-model"
PROGRAMS = FOLDER / "build" / "bin"
WEIGHTS = FOLDER / "SmolLM3-3B-Q4_0.gguf"
FLAGS = "--jinja -c 65536 -np 4 --temp 0.6 --top-p 0.95 --reasoning off -fa off -ctk bf16 -ctv bf16 -ub 128"
"""The sampling is what the model's makers advise. The last four make a long prompt faster on a processor."""


def _prepare() -> None:
    """conda-forge's build of llama.cpp has no AVX instructions, and is many times slower."""
    if not (PROGRAMS / "llama-quantize").exists():
        print("Building llama.cpp, which takes about ten minutes.", file=sys.stderr)
        cmake, build = environment("cmake", "cmake") / "cmake", PROGRAMS.parent
        options = [
            "-DCMAKE_BUILD_TYPE=Release",
            "-DGGML_NATIVE=ON",
            "-DLLAMA_USE_PREBUILT_UI=OFF",
            "-DLLAMA_OPENSSL=OFF",
        ]
        run(cmake, "-S", source("llama-cpp-python", "0.3.38") / "vendor/llama.cpp", "-B", build, *options)
        run(cmake, "--build", build, f"-j{os.cpu_count()}", "--target", "llama-server", "llama-quantize")
    if not WEIGHTS.exists():
        print("Downloading and converting SmolLM3-3B (6 GB).", file=sys.stderr)
        whole, unfinished = FOLDER / "bf16.gguf", FOLDER / "unfinished.gguf"
        python = environment("converter", "gguf", "huggingface-hub", "numpy") / "python"
        run(python, Path(__file__).with_name("convert.py"), whole)
        run(PROGRAMS / "llama-quantize", whole, unfinished, "Q4_0")
        unfinished.rename(WEIGHTS)
        whole.unlink()


@contextmanager
def serving() -> Iterator[str]:
    """Gives the server's URL."""
    _prepare()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [str(PROGRAMS / "llama-server"), "-m", str(WEIGHTS), "--host", "127.0.0.1", "--port", str(port)]
    with (FOLDER / "server.log").open("w") as log, subprocess.Popen([*command, *FLAGS.split()], stderr=log) as server:
        try:
            while not _is_ready(url):
                if server.poll() is not None:
                    sys.exit(f"llama-server ended. See {log.name}.")
                time.sleep(1)
            yield url
        finally:
            server.terminate()


def _is_ready(url: str) -> bool:
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    return False
