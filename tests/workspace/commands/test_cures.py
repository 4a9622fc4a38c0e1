"""Each refusal is known for one, and its cure works when it is followed."""

import re
import shlex
import shutil
import socket
import sys
from pathlib import Path

import pytest

from ossbridge import Bridge, Settings
from ossbridge.workspace.commands.sandbox import cures
from support.hosts import until
from support.outside import needs_sandbox
from support.scripted import say, shell
from support.workspaces import fill, picture, sh

JAVA_LOCK = """class A { public static void main(String[] a) throws Exception {
    var lock = new java.io.File(System.getenv("HOME"), ".gradle/wrapper/dists/gradle-bin.zip.lck");
    lock.getParentFile().mkdirs();
    new java.io.RandomAccessFile(lock, "rw");
}}"""
# As docker-py words it, with no path.
DOCKER = """import os, socket
try:
    socket.socket(socket.AF_UNIX).connect(os.environ["DOCKER_HOST"].removeprefix("unix://"))
except OSError as error:
    raise SystemExit(f"docker.errors.DockerException: Error while fetching server API version: {error!r}")
"""
POOL = """import multiprocessing
if __name__ == "__main__":
    print(multiprocessing.get_context("forkserver").Pool(1).map(abs, [-7]))
"""


@pytest.fixture
def user(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("XDG_CACHE_HOME", "npm_config_cache", "NPM_CONFIG_CACHE"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path.resolve() / "user"


@pytest.fixture
def old_landlock(monkeypatch):
    """That of Ubuntu 24.04."""
    needs_sandbox("landlock")
    monkeypatch.setattr("py_landlock.get_abi_version", lambda: 4)


def fake_bubblewrap(folder, monkeypatch, body):
    if shutil.which("bwrap", path="/bin:/usr/bin"):
        pytest.skip("the system's bwrap comes first")
    fill(folder, {"bin/bwrap": f"#!/bin/sh\n{body}\n"})
    (folder / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=":")
    return folder / "bin/bwrap"


@pytest.mark.parametrize(
    "script", ["java A.java", "node -e 'fs.mkdirSync(os.homedir() + `/.gradle/a/b`, {recursive: true})'"]
)
@pytest.mark.parametrize("exists", [True, False])
async def test_a_tools_own_folder_is_named_and_can_be_opened(runner, mechanism, project, user, script, exists):
    if not shutil.which("javac" if "java" in script else "node"):
        pytest.skip("its program is not on PATH")
    fill(project, {"A.java": JAVA_LOCK})
    if exists:
        (user / ".gradle").mkdir()
    cure = (await (await runner(sandbox=mechanism))(script)).blocked
    assert (f"make {user}/.gradle and" in cure) != exists
    folder = Path(re.search(r"add (\S+) to the sandbox_writable", cure)[1])
    folder.mkdir(exist_ok=True)
    assert (await (await runner(sandbox=mechanism, sandbox_writable=[folder]))(script)).exit_code == 0


async def test_a_docker_socket_is_named_and_can_be_opened(runner, mechanism, project, tmp_path_factory, monkeypatch):
    fill(project, {"client.py": DOCKER})
    path = tmp_path_factory.mktemp("s").resolve() / "d"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{path}")
    run = await runner(sandbox=mechanism)
    with socket.create_server(str(path), family=socket.AF_UNIX):
        blocked = (await run([sys.executable, "client.py"])).blocked
        if "Linux 7.1" in blocked:
            pytest.skip("this Landlock allows no connection to a Unix socket")
        assert f"the socket {path}" in blocked
        opened = await runner(sandbox=mechanism, sandbox_writable=[path])
        assert (await opened([sys.executable, "client.py"])).exit_code == 0
    path.unlink()
    assert (await run([sys.executable, "client.py"])).blocked == ""


async def test_a_line_that_macos_prints_for_every_git_is_no_refusal(run, project):
    line = f"git: error: couldn't create cache file '{project.parent}/xcrun_db-aB3' (errno=EROFS EACCES EPERM)"
    assert (await run(f"echo {shlex.quote(line)}; false")).blocked == ""
    assert (await run(f"echo {shlex.quote(line.replace('xcrun_db', 'other'))}; false")).blocked


async def test_an_old_landlock_lets_a_socket_listen_and_names_the_cure_for_one_that_connects(
    old_landlock, runner, project
):
    fill(project, {"pool.py": POOL})
    run = await runner(sandbox="landlock")
    listen = "import os, socket; socket.create_server(os.environ['TMPDIR'] + '/s', family=socket.AF_UNIX)"
    assert (await run([sys.executable, "-c", listen])).exit_code == 0
    blocked = (await run([sys.executable, "pool.py"])).blocked
    assert "Unix socket" in blocked and "sandbox_network" not in blocked
    assert (await run([sys.executable, "pool.py"], confinement="none")).output == "[7]\n"
    assert 'sandbox = "auto"' in blocked and needs_sandbox("bubblewrap")
    assert (await (await runner())([sys.executable, "pool.py"])).output == "[7]\n"


async def test_the_doctor_names_apparmor_and_its_command_makes_a_profile(old_landlock, model, tmp_path, monkeypatch):
    """No test may load a profile, so `sudo` and the parser are stand-ins."""
    fault = "echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1"
    bwrap = fake_bubblewrap(tmp_path, monkeypatch, fault)
    model.play(say("No."))
    async with Bridge(Settings.load()) as bridge:
        (found,) = (finding for finding in await bridge.diagnose() if finding.subject == "sandbox")
    assert found.verdict == "warning" and found.text.startswith("landlock") and "AppArmor" in found.text
    command = found.text.partition("Run: ")[2].replace("/etc/apparmor.d", str(tmp_path))
    loaded = sh(tmp_path, f'sudo() {{ "$@"; }}; apparmor_parser() {{ cat "$2" >&3; }}; exec 3>&1 >&2; {command}')
    assert loaded.decode() == f'abi <abi/4.0>, profile bwrap "{bwrap}" flags=(unconfined) {{ userns, }}\n'


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ("No permissions to create a new namespace, likely because the kernel does not", "seccomp=unconfined"),
        ("Creating new namespace failed: Operation not permitted", "seccomp=unconfined"),
        ("Can't mount proc on /newroot/proc: Operation not permitted", "systempaths=unconfined"),
        ("Creating new namespace failed: nesting depth or /proc/sys/user/max_*_namespaces exceeded (ENOSPC)", "sysctl"),
    ],
)
async def test_a_container_is_told_what_it_lacks(commands, tmp_path, monkeypatch, fault, cure):
    monkeypatch.setattr(cures, "RESTRICTION", tmp_path / "absent")
    fake_bubblewrap(tmp_path, monkeypatch, f"echo {shlex.quote(f'bwrap: {fault}')} >&2; exit 1")
    assert cure in await (await commands()).bubblewrap_cure()


async def test_git_commands_that_write_are_done_or_the_model_is_told_how(run, project, git):
    for refused, plain in (
        ("git mv a.txt b.txt", "mv a.txt b.txt"),
        ("git restore a.txt", "git show :./a.txt > a.txt"),
    ):
        if (result := await run(refused)).exit_code:
            assert "Use mv for git mv" in result.advice and "`git show :./FILE > FILE`" in result.advice
            assert (await run(plain)).exit_code == 0
        git("reset", "-q")
    assert (project / "a.txt").read_text() == (project / "b.txt").read_text() == "old\n"


@pytest.mark.parametrize(
    ("script", "told"),
    [("cd web", True), ("export A=1", True), ("ls; A=1", True), ("cd web && ls", False), ("A=1 ls", False)],
)
async def test_the_model_is_told_that_a_change_of_its_shell_does_not_last(bridge, model, project, script, told):
    (project / "web").mkdir()
    model.play(shell(script), say("Done."))
    await bridge.run("Go", cwd=project, mode="bypassPermissions", apply="direct")
    assert ("does not last" in model.last_message()) == told


@pytest.mark.parametrize("name", ["env", ".venv312", ".direnv/python-3.11"])
async def test_a_virtualenv_is_known_by_its_marker(run, project, name):
    fill(project, {"aaa/bin/python": ""})
    sh(project, f"{sys.executable} -m venv --without-pip {name}")
    assert (await run("python -c 'import sys; print(sys.prefix)'")).output == f"{project / name}\n"


@pytest.mark.parametrize("how", ["variable", "configuration"])
async def test_cargo_never_builds_into_the_users_shared_folder(runner, mechanism, project, tmp_path, monkeypatch, how):
    if not shutil.which("cargo"):
        pytest.skip("cargo is not on PATH")
    (shared := tmp_path / "shared").mkdir()
    fill(project, {"Cargo.toml": '[package]\nname = "a"\nedition = "2021"\n[lib]\npath = "lib.rs"\n', "lib.rs": ""})
    if how == "variable":
        monkeypatch.setenv("CARGO_TARGET_DIR", str(shared))
    else:
        fill(project, {".cargo/config.toml": f'[build]\ntarget-dir = "{shared}"\n'})
    result = await (await runner(sandbox=mechanism, sandbox_writable=[shared]))("cargo check")
    assert (result.exit_code, picture(shared)) == (0, {})


async def test_the_users_caches_are_read_and_never_changed(user, run):
    fill(
        user,
        {".cache/pre-commit/db.db": "index\n", ".cache/pre-commit/repo1/hook": "hook\n", ".npm/_npx/1/x/a": "npx\n"},
    )
    before = picture(user)
    await run('cd "$XDG_CACHE_HOME"; echo more | tee -a pre-commit/db.db pre-commit/repo1/hook npm/_npx/1/x/a')
    assert picture(user) == before
    result = await run('cd "$XDG_CACHE_HOME"; cat pre-commit/db.db pre-commit/repo1/hook npm/_npx/1/x/a')
    assert result.output == "index\nmore\nhook\nnpx\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
async def test_a_job_that_floods_its_log_is_stopped_and_a_quiet_one_is_not(run, project):
    with (project / "old.log").open("wb") as old:
        old.truncate(1 << 30)
    await run("while echo line; do sleep 0.1; done >> old.log &")
    # A hole counts as any other growth, and takes no disk.
    await run("while truncate -s +100M /dev/stdout; do sleep 0.1; done > new.log &")
    await until(lambda: len(run.runner.still_running()) == 1)
    (ended,) = (await run("true")).jobs
    assert ended.startswith("Job 2 has ended") and "over 256 MiB" in Path(ended.split()[-1]).read_text()
