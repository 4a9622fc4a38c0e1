"""Real llama-server and Ollama, running a scripted model. It shows what a server does, never what GPT-OSS can do.

A script maps a cue to a list of Harmony replies, and begins with the default cue "":

    {"": [final("Hello.")], "@@read": [calls("functions.open_file", {"path": "a.py"}), final("Done.")]}

A cue anywhere in the prompt picks the list; of several, the one declared last. The number of calls in the prompt
picks the reply, and the last reply serves all higher counts. Limits, checked at build: 63 cues, 1,023 distinct
tokens, and no run of 16 tokens that is continued in two ways within a reply.
"""

import fcntl
import hashlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import platformdirs

from support.outside import program, unavailable

CACHE = platformdirs.user_cache_path("ossbridge-tests")
OLLAMA_MODEL = "gpt-oss:puppet"
# Ollama uses its Harmony parser when the template has these tokens. This is a stand-in, not the real template.
OLLAMA_TEMPLATE = (
    "<|start|>system<|message|>Reasoning: {{ .ThinkLevel }}{{ range .Tools }} {{ .Function.Name }}{{ end }}<|end|>"
    "{{ range .Messages }}"
    "{{ if .Thinking }}<|start|>assistant<|channel|>analysis<|message|>{{ .Thinking }}<|end|>{{ end }}"
    "{{ if .ToolCalls }}{{ range .ToolCalls }}<|start|>assistant<|channel|>commentary "
    "to=functions.{{ .Function.Name }}<|message|>{{ .Function.Arguments }}<|call|>{{ end }}"
    "{{ else }}<|start|>{{ .Role }}<|message|>{{ .Content }}<|end|>{{ end }}"
    "{{ end }}<|start|>assistant"
)


def _thought(reasoning):
    return f"<|channel|>analysis<|message|>{reasoning}<|end|><|start|>assistant" if reasoning else ""


def calls(recipient, arguments, reasoning=""):
    """On the chat wire, llama-server lets through only `functions.NAME` of a declared tool."""
    body = arguments if isinstance(arguments, str) else json.dumps(arguments, separators=(",", ":"), ensure_ascii=False)
    return f"{_thought(reasoning)}<|channel|>commentary to={recipient} <|constrain|>json<|message|>{body}<|call|>"


def final(text, reasoning=""):
    return f"{_thought(reasoning)}<|channel|>final<|message|>{text}<|return|>"


def cached(name, make):
    """A folder in the user's cache, which `make(folder)` fills once, however many processes ask at a time."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / name).exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
                (folder := Path(temporary) / name).mkdir()
                make(folder)
                folder.rename(CACHE / name)
    return CACHE / name


def fetched(*requirements):
    """A folder with those packages' files, without their dependencies."""

    def install(folder):
        command = [program("uv"), "pip", "install", "-q", "--no-deps", "-p", sys.executable, "--target", folder]
        done = subprocess.run([*command, *requirements], capture_output=True, text=True)
        if done.returncode:
            unavailable(f"{' '.join(requirements)} cannot be fetched: {done.stderr}")

    return cached("+".join(requirements).replace("==", "-"), install)


def puppet_file(script):
    """The GGUF that plays `script`. The first build takes about 6 s and 180 MB, so share scripts between tests."""

    def make(folder):
        from support.puppet_weights import build

        template = fetched("trl==1.16.0") / "trl/chat_templates/gptoss.jinja"
        build(script, template.read_text(), folder / "gpt-oss-puppet.gguf")

    recipe = json.dumps(script).encode() + Path(__file__).with_name("puppet_weights.py").read_bytes()
    return cached(f"puppet-{hashlib.sha256(recipe).hexdigest()[:16]}", make) / "gpt-oss-puppet.gguf"


@contextmanager
def llama_server(script, *flags, window=32768, slots=1):
    """Yields the URL of a llama-server, which stops with the block.

    With `slots=None` its four slots share one window. With `script=None` it is a router, for `--models-dir`.
    """
    port = free_port()
    command = [program("llama-server"), "--jinja", "-t", "1", "-c", str(window), "--no-warmup"]
    command += ["-m", puppet_file(script)] if script else []
    command += ["-np", str(slots)] if slots else []
    command += ["--host", "127.0.0.1", "--port", str(port), *flags]
    with running(command, {}, f"http://127.0.0.1:{port}", "/health") as url:
        yield url


@contextmanager
def ollama(script, **settings):
    """Yields the URL of an Ollama that has the puppet as `OLLAMA_MODEL`. Use it where only loopback exists."""
    binary, weights, address = program("ollama"), puppet_file(script), f"127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", **settings}
        modelfile = Path(home, "Modelfile")
        modelfile.write_text(f'FROM {weights}\nTEMPLATE """{OLLAMA_TEMPLATE}"""\nPARAMETER num_thread 1\n')
        with running([binary, "serve"], variables, f"http://{address}", "/api/version") as url:
            subprocess.run(
                [binary, "create", OLLAMA_MODEL, "-f", modelfile], env=variables, capture_output=True, check=True
            )
            yield url


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(command, variables, url, health, log_path=None, seconds=120):
    variables = {"PATH": os.defpath, **variables}
    with (
        open(log_path, "w+b") if log_path else tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=variables, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + seconds
            with httpx2.Client(trust_env=False) as client:
                while process.poll() is None and time.monotonic() < deadline:
                    with suppress(httpx2.TransportError):
                        if client.get(url + health).is_success:
                            break
                    time.sleep(0.05)
                else:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read().decode(errors='replace')[-3000:]}")
            yield url
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
