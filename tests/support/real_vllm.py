"""Real vLLM on a CPU, and real LiteLLM. Only the forward pass is scripted: see `vllm_plugin/puppet_worker.py`."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from support.outside import program
from support.puppet import cached, fetched, free_port, running

VLLM, LITELLM = "0.35.0", "1.108.22"
PLUGIN = Path(__file__).with_name("vllm_plugin")
MODEL = "gpt-oss-20b"
KEY = "sk-dummy-master"
TOOL_FLAGS = ("--enable-auto-tool-choice", "--tool-call-parser", "openai")
START_SECONDS = 900
NEEDS_A_GPU = re.compile(
    r"torch|pynv|flashinfer|tilelang|nvidia|nvtx|fastsafe|instantt|quack|tokenspeed|humming|compressed-t|xgrammar",
    re.IGNORECASE,
)
"""The last two would only bring in another torch, and are installed without their dependencies."""


def _environment(folder):
    subprocess.run([program("uv"), "venv", "-q", "--seed", "-p", sys.executable, folder / "venv"], check=True)
    python = folder / "venv/bin/python"
    return python, lambda *what: subprocess.run(
        [program("uv"), "pip", "install", "-q", "-p", python, *what], check=True
    )


def installed_vllm():
    def make(folder):
        python, install = _environment(folder)
        # pip takes the small CPU build if its configuration offers one.
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", "torch==2.13.0"], check=True)
        install("--no-deps", f"vllm=={VLLM}", "xgrammar==0.2.9", "compressed-tensors==0.20.1")
        [packages] = folder.glob("venv/lib/*/site-packages")
        [vllm] = distributions(name="vllm", path=[str(packages)])
        install("loguru", *(one for one in vllm.requires if "extra ==" not in one and not NEEDS_A_GPU.match(one)))
        (plugin := packages / "puppet-0.dist-info").mkdir()
        (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: puppet\nVersion: 0\n")
        (plugin / "entry_points.txt").write_text("[vllm.platform_plugins]\npuppet = puppet_platform:register\n")
        template = fetched("trl==1.16.0") / "trl/chat_templates/gptoss.jinja"
        subprocess.run([python, PLUGIN / "make_model.py", folder / MODEL, template], check=True)

    return cached(f"vllm-{VLLM}", make)


def installed_litellm():
    return cached(f"litellm-{LITELLM}", lambda folder: _environment(folder)[1](f"litellm[proxy]=={LITELLM}"))


@dataclass(frozen=True)
class Vllm:
    url: str
    folder: Path

    def play(self, *rules):
        """Each rule is a regex for the prompt, and then its replies."""
        (self.folder / "script.json").write_text(json.dumps([(regex, replies) for regex, *replies in rules]))
        (self.folder / "seen.jsonl").write_text("")

    def prompts(self):
        return [json.loads(line) for line in (self.folder / "seen.jsonl").read_text().splitlines()]

    def refusals(self):
        return (self.folder / "log").read_text().count("400 Bad Request")


@contextmanager
def vllm(folder, *flags, window):
    home, port = installed_vllm(), free_port()
    command = [home / "venv/bin/python", "-m", "vllm.entrypoints.cli.main", "serve", home / MODEL, "--enforce-eager"]
    command += ["--served-model-name", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--max-model-len", str(window), *flags]
    variables = dict.fromkeys(("HF_HUB_OFFLINE", "VLLM_NO_USAGE_STATS", "OMP_NUM_THREADS", "PYTHONUNBUFFERED"), "1")
    variables |= {"HOME": folder, "PUPPET": folder, "PYTHONPATH": PLUGIN, "VLLM_HOST_IP": "127.0.0.1"}
    with running(command, variables, f"http://127.0.0.1:{port}", "/health", folder / "log", START_SECONDS) as url:
        yield Vllm(url, folder)


@contextmanager
def litellm(folder, servers):
    """Yields the URL of a router over `servers`, set up as docs/model-servers.md shows."""
    deployments = [
        {"model_name": MODEL, "litellm_params": {"model": f"hosted_vllm/{MODEL}", "api_base": f"{server.url}/v1"}}
        for server in servers
    ]
    (folder / "litellm.yaml").write_text(json.dumps({"model_list": deployments}))
    port = free_port()
    command = [installed_litellm() / "venv/bin/python", "-c", "import litellm; litellm.run_server()"]
    command += ["--config", folder / "litellm.yaml", "--host", "127.0.0.1", "--port", str(port)]
    variables = {"HOME": os.fspath(folder), "LITELLM_MASTER_KEY": KEY, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    url = f"http://127.0.0.1:{port}"
    with running(command, variables, url, "/health/liveliness", folder / "log", START_SECONDS):
        yield url
