"""Real tools work in the sandbox, and when they fail it is blamed only if it is to blame."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.outside import program
from support.scripted import say, shell

PYPROJECT = '[project]\nname = "sample"\nversion = "1"\ndependencies = ["pytest"]\n'
FETCH = f"""{sys.executable} -c 'import urllib.request as r; r.urlopen("http://data.invalid")'"""
PYTEST = [sys.executable, "-m", "pytest", "-q"]


@pytest.fixture(autouse=True)
def _quick_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("UV_NO_SYNC", raising=False)


def install_pytest(project):
    """A virtualenv that borrows our packages, so that nothing is downloaded."""
    (project / "pyproject.toml").write_text(PYPROJECT)
    subprocess.run([program("uv"), "venv", "-q", "--no-project", "--python", sys.executable], cwd=project, check=True)
    (next(project.glob(".venv/lib/*/site-packages")) / "ours.pth").write_text(str(Path(pytest.__file__).parents[1]))
    script = project / ".venv/bin/pytest"
    script.write_text(f"#!{project}/.venv/bin/python\nimport pytest\nraise SystemExit(pytest.main())\n")
    script.chmod(0o755)


def uv_project(project):
    install_pytest(project)
    (project / "test_it.py").write_text("def test_it(tmp_path):\n    assert 'new' in open('a.txt').read()\n")
    return "uv run pytest"


def npm_project(project):
    program("npm")
    (project / "package.json").write_text(json.dumps({"scripts": {"test": "node --test"}}))
    (project / "it.test.js").write_text("require('assert').match(require('fs').readFileSync('a.txt', 'utf8'), /new/)")
    return "npm test"


def cargo_project(project):
    if not shutil.which("cargo"):
        pytest.skip("cargo is not on PATH")
    (project / "Cargo.toml").write_text('[package]\nname = "sample"\nedition = "2021"\n[lib]\npath = "lib.rs"\n')
    (project / "lib.rs").write_text('#[test] fn it() { assert_eq!(std::fs::read("a.txt").unwrap(), b"new\\n") }')
    return "cargo test"


@pytest.fixture
async def _chosen(mechanism, monkeypatch, run):
    monkeypatch.setenv("OSSBRIDGE_SANDBOX", mechanism)


@pytest.mark.parametrize("make", [uv_project, npm_project, cargo_project])
async def test_a_check_fails_for_its_own_reason_and_then_passes(_chosen, bridge, model, project, git, make):
    model.play(shell("echo new > a.txt; git diff a.txt"), say("Done."))
    receipt = await bridge.run("Update a.txt", cwd=project, check=make(project), mode="auto")
    assert (receipt.status, receipt.check.passed) == ("completed", True)
    assert "-old\n+new" in model.last_message()
    assert not [warning for warning in receipt.warnings if "sandbox" in warning or "before any work" in warning]


@pytest.mark.offline
async def test_a_check_that_needs_the_network_is_refused_with_the_cure(_chosen, bridge, model, project):
    program("uv")
    (project / "pyproject.toml").write_text(PYPROJECT)
    for _ in ("without a virtualenv", "with the empty one that this left"):
        receipt = await bridge.run("Fix it", cwd=project, check=f"uv run --python {sys.executable} pytest", mode="auto")
        assert receipt.status == "failed" and "sandbox_network" in receipt.error
    assert not model.requests


@pytest.mark.offline
@pytest.mark.parametrize(
    "script", ["npm install left-pad", "git ls-remote http://git.invalid/x", FETCH], ids=["npm", "git", "python"]
)
async def test_a_download_is_known_for_one(run, script):
    program(script.split()[0])
    assert "sandbox_network" in (await run(script)).blocked


ORDINARY_FAILURES = """
import subprocess

def test_expected_words():
    assert "ok" == "[Errno 101] Network is unreachable"

def test_noise():
    print("telemetry: [Errno -3] Temporary failure in name resolution")
    assert 1 == 2

def test_a_missing_file():
    open("/no/such/file")

def test_a_script_without_its_run_bit():
    subprocess.run(["./test_it.py"])
"""
STAGED_FAILURE = """
from unittest import mock

def test_an_outage_is_survived():
    mock.Mock(side_effect=OSError(101, "Network is unreachable"))()
"""


@pytest.mark.parametrize("tests", [ORDINARY_FAILURES, STAGED_FAILURE], ids=["ordinary", "staged"])
async def test_failing_tests_are_not_blamed_on_the_sandbox(run, project, tests):
    (project / "test_it.py").write_text(tests)
    result = await run(PYTEST)
    assert (result.exit_code, result.blocked) == (1, "")
    assert f"{tests.count('def test')} failed" in result.output


@pytest.mark.parametrize(
    "script",
    ["touch x; ./x", "/etc/passwd", "cat missing", "cat ~/.ssh/no-such-key", "echo Permission denied; false", "nope"],
)
async def test_a_failing_command_is_not_blamed_on_the_sandbox(run, script):
    result = await run(script)
    assert result.exit_code != 0 and result.blocked == ""


async def test_an_interpreter_in_another_temporary_folder_runs(run, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
        result = await run("python -c 'import sys, multiprocessing as m; m.Lock(); print(sys.prefix)'")
        assert os.path.samefile(result.output.strip(), folder)


async def test_so_does_one_that_a_later_command_names_by_its_path(run):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        await run("true")
        result = await run(f"{folder}/bin/python -c 'import sys; print(sys.prefix)'; touch {folder}/new")
        assert os.path.samefile(result.output.splitlines()[0], folder) and not os.path.exists(f"{folder}/new")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write in another user's folder")
async def test_root_works_in_another_users_checkout(run, project):
    os.chown(project, 65534, 65534)
    result = await run("echo new > a.txt; echo new > ../outside")
    assert (project / "a.txt").exists() and "outside the workspace" in result.blocked


async def test_git_compares_large_files(run, project, git):
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not on PATH")
    git("lfs", "install", "--local")
    git("lfs", "track", "*.bin")
    (project / "a.bin").write_text("old")
    git("add", ".")
    git("commit", "-m", "Large")
    result = await run("printf new > a.bin; git status --short && git diff")
    assert result.exit_code == 0 and " M a.bin\n" in result.output and "\n+oid sha256:" in result.output
    assert not result.warnings


async def test_java_has_a_temp_folder(run, project):
    if not shutil.which("javac"):
        pytest.skip("Java is not on PATH")
    code = (
        'class A { public static void main(String[] a) throws Exception { java.io.File.createTempFile("abc", null); }}'
    )
    (project / "A.java").write_text(code)
    assert (await run("java A.java")).exit_code == 0
