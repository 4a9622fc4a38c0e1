"""`--launch` and `doctor`, on the real llama-server with the scripted GGUF."""

import json
import os
import subprocess
import sys
import threading
import tomllib
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec

import psutil
import pytest

from ossbridge import BadInput, Bridge, ServerError, Settings
from ossbridge.model.launch import fetch, packages
from support.hosts import until
from support.outside import OSSBRIDGE, REPOSITORY, program
from support.puppet import calls, final, puppet_file
from support.scripted import say
from support.workspaces import fill

pytestmark = pytest.mark.xdist_group("launch")

SCRIPT = {
    "": [
        calls("functions.open_file", {"path": "word.txt"}, "Look."),
        calls("functions.exec", {"cmd": ["cp", "word.txt", "copy.txt"]}),
        final("Copied."),
    ]
}


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """Under a name of this test's own, by which its server can be found."""
    program("llama-server")
    link = tmp_path / "gpt-oss-puppet.gguf"
    link.symlink_to(puppet_file(SCRIPT))
    monkeypatch.setenv("GPT_OSS_MODEL_PATH", str(link))
    monkeypatch.setenv("OSSBRIDGE_CONTEXT_WINDOW", "16384")
    monkeypatch.setenv("LLAMA_ARG_THREADS", "1")
    return link


def servers(weights):
    found = (process for process in psutil.process_iter(["cmdline", "name"]) if process.info["name"] == "llama-server")
    return [process for process in found if str(weights) in (process.info["cmdline"] or ())]


async def test_processes_share_one_server_which_stops_after_the_last_is_killed(weights, project):
    (project / "word.txt").write_text("plum\n")
    stay = "import anyio, ossbridge\nasync def main():\n async with ossbridge.Bridge(ossbridge.Settings.load(launch=True)) as b:\n  b.warm_up(); await anyio.sleep_forever()\nanyio.run(main)"  # noqa: E501
    with subprocess.Popen([sys.executable, "-c", stay]) as other:
        try:
            command = [OSSBRIDGE, "run", "Copy it", "--launch", "--json", "--check", "grep plum copy.txt"]
            run = subprocess.run(command, cwd=project, capture_output=True, text=True)
            assert json.loads(run.stdout)["status"] == "completed", run.stderr
            [server] = servers(weights)
            assert {c.laddr.ip for c in server.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
            async with Bridge(Settings.load(launch=True)) as bridge:
                assert (await bridge.models()).models[0].context_window == 16384
            assert servers(weights) == [server]
        finally:
            other.kill()
    await until(lambda: not servers(weights))


async def test_the_key_and_the_path_of_the_users_own_server_are_not_inherited(weights, monkeypatch):
    for name, value in {"LLAMA_API_KEY": "theirs", "LLAMA_ARG_API_PREFIX": "/llama", "OSSBRIDGE_SLOTS": "2"}.items():
        monkeypatch.setenv(name, value)
    async with Bridge(Settings.load(launch=True)) as bridge:
        assert (await bridge.run("Go", cwd=weights.parent, max_turns=1, mode="plan")).limit == "max_turns"
        [server] = servers(weights)
        assert (server.environ()["LLAMA_ARG_FIT_CTX"], server.environ()["LLAMA_ARG_THREADS"]) == ("32768", "1")
    await until(lambda: not servers(weights))


@pytest.mark.parametrize(("build", "is_slow"), [("cpu_mkl_h1_0", True), ("cuda129_h1_0", False)])
async def test_conda_forges_cpu_build_is_called_slow_at_every_launch(tmp_path, monkeypatch, build, is_slow):
    monkeypatch.setenv("PATH", "")
    fill(tmp_path, {"llama.cpp/.complete": "", f"llama.cpp/conda-meta/llama.cpp-9222-{build}.json": "{}"})
    assert ("no AVX" in (await fetch.program(tmp_path, print))[1]) == is_slow


def test_a_missing_package_is_installed_once_into_the_cache(tmp_path, monkeypatch):
    for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(packages.REQUIREMENTS, "tiny_fetched", "tiny-fetched>=1")
    path, told = list(sys.path), []
    with pytest.raises(ServerError, match=r"pip cannot install tiny-fetched.*GPT_OSS_MODEL_PATH"):
        packages.provide("tiny_fetched", tmp_path / "cache", print)
    with zipfile.ZipFile(tmp_path / "tiny_fetched-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny_fetched.py", "")
        wheel.writestr("tiny_fetched-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny-fetched\nVersion: 1\n")
        wheel.writestr("tiny_fetched-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny_fetched-1.dist-info/RECORD", "")
    for _ in range(2):
        monkeypatch.setattr(sys, "path", list(path))
        packages.provide("tiny_fetched", tmp_path / "cache", told.append)
        assert find_spec("tiny_fetched").origin.startswith(str(tmp_path / "cache"))
    assert len(told) == 1


def test_the_fetched_packages_are_those_that_the_tests_run_with():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    assert set(packages.REQUIREMENTS.values()) <= set(project["dependency-groups"]["dev"])


async def test_a_server_that_died_is_launched_again(weights):
    async with Bridge(Settings.load(launch=True)) as bridge:
        first = (await bridge.models()).server.url
        board = bridge.settings.state_dir / "launch" / "state.json"
        [server] = servers(weights)
        server.kill()
        await until(lambda: json.loads(board.read_text())["error"])
        assert (await bridge.models()).server.url != first
    await until(lambda: not servers(weights))


@pytest.fixture
def no_clients(tmp_path, monkeypatch):
    """`doctor` would start whatever the developer's own clients have registered."""
    for name in ("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))


def test_doctor_passes_on_a_real_server(weights, no_clients):
    doctor = subprocess.run([OSSBRIDGE, "doctor", "--launch"], capture_output=True, text=True)
    assert doctor.returncode == 0, doctor.stdout
    assert [line.split()[:2] for line in doctor.stdout.splitlines()] == [
        ["ok", subject] for subject in ("store", "sandbox", "server", "model", "window", "wire", "tool", "history")
    ]
    assert "harmony" in doctor.stdout


async def test_doctor_names_the_cure_for_a_model_that_calls_no_tool(bridge, model):
    model.window, model.otherwise = 4096, say("The word is plum.")
    findings = {finding.subject: finding for finding in await bridge.diagnose()}
    assert (findings["window"].verdict, findings["tool call"].verdict) == ("warning", "failed")
    assert "--jinja" in findings["tool call"].text
    assert bridge.sessions() == []


def test_doctor_fails_when_no_server_answers(no_clients):
    doctor = subprocess.run([OSSBRIDGE, "doctor"], capture_output=True, text=True)
    assert doctor.returncode == 1
    assert doctor.stdout.splitlines()[-1].split()[:2] == ["failed", "server"]


async def test_a_model_file_that_is_missing_or_damaged_is_named(tmp_path):
    program("llama-server")
    async with Bridge(Settings.load(launch=True, model_path=tmp_path / "a.gguf")) as bridge:
        with pytest.raises(BadInput, match="not a file"):
            await bridge.models()
        (tmp_path / "a.gguf").write_text("<html>")
        with pytest.raises(ServerError, match="whole GGUF file"):
            await bridge.models()


class Hub(BaseHTTPRequestHandler):
    """Serves `server.weights` as the default model, or refuses everything."""

    def do_HEAD(self):
        weights, listing = self.server.weights, "/api/" in self.path
        files = [
            {"type": "file", "path": name, "size": 1, "oid": "0"} for name in ("README.md", "gpt-oss-20b-MXFP4.gguf")
        ]
        answer = json.dumps(files if "/tree/" in self.path else {"id": "a/b", "sha": "a" * 40}).encode()
        body = b"" if weights is None else answer if listing else weights.read_bytes()
        self.send_response(200 if body else 403)
        for header in {"Content-Length": len(body), "ETag": '"e"', "X-Repo-Commit": "a" * 40}.items():
            self.send_header(*header)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.weights = None
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_refused_download_points_to_the_demo(hub, project):
    run = subprocess.run([OSSBRIDGE, "run", "Go", "--launch", "--json"], cwd=project, capture_output=True, text=True)
    error = json.loads(run.stdout)["error"]
    assert all(words in error for words in ("12 GB", "403", "GPT_OSS_MODEL_PATH", "examples/demo.py"))


def test_the_default_model_is_downloaded_once_with_its_size_and_progress_shown(hub, weights, project, monkeypatch):
    monkeypatch.delenv("GPT_OSS_MODEL_PATH")
    hub.weights = weights
    command = [OSSBRIDGE, "run", "Go", "--launch", "--json", "--max-turns", "1"]
    run = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert "MXFP4" in json.loads(run.stdout)["model"]
    assert "of 0.2 GB" in run.stderr
    hub.weights = None
    assert "MXFP4" in subprocess.run([OSSBRIDGE, "doctor", "--launch"], capture_output=True, text=True).stdout
