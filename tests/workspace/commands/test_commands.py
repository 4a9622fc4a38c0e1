import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import psutil
import pytest

from ossbridge.workspace.commands.sandbox import seatbelt
from ossbridge.workspace.commands.sandbox.plan import SandboxPlan
from support.hosts import until
from support.outside import OSSBRIDGE
from support.scripted import shell

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture(params=["off", "seatbelt"] if sys.platform == "darwin" else ["off", "bubblewrap", "landlock"])
def mechanism(request):
    return request.param


def working_in(folder):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


async def test_output_is_merged_in_order_and_there_is_no_input(run):
    result = await run(r"echo one; echo two >&2; cat; printf 'caf\303'; printf '\251 \377'; exit 3")
    assert (result.exit_code, result.output, result.blocked) == (3, "one\ntwo\ncafé \ufffd", "")


async def test_output_is_shown_while_the_command_runs(run, project):
    shown = []

    async def watch(text):
        shown.append(text)
        if "two" in text:
            (project / "seen").touch()

    await run("echo one; echo two; until [ -e seen ]; do sleep 0.02; done; echo three", on_output=watch)
    assert "".join(shown) == "one\ntwo\nthree\n"


async def test_long_output_keeps_its_head_and_tail_and_is_saved_for_later_commands(run, mechanism):
    result = await run("seq 100000", limit=200)
    assert result.output.startswith("1\n2\n") and result.output.endswith("\n100000\n")
    assert "[... lines 3-" in result.output and len(result.output) < 300
    assert (await run(f"wc -l < {result.saved}")).output.strip() == "100000"
    assert ((await run(f"rm -f {result.saved}")).exit_code == 0) == (mechanism == "off")


async def test_endless_output_is_stopped_in_bounded_memory(run):
    shown = []

    async def watch(text):
        shown.append(len(text))

    tracemalloc.start()
    try:
        result = await run("yes", on_output=watch)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.exit_code == 137 and "more than 64 MiB" in result.output
    assert peak < 5_000_000 and sum(shown) < 210_000


async def test_a_timeout_keeps_the_output_and_kills_everything(run, project):
    result = await run("trap '' TERM; echo begun; sleep 300 & sleep 300", seconds=1.5)
    assert (result.timed_out, result.exit_code, result.output) == (True, 124, "begun\n")
    await until(lambda: not working_in(project))


async def test_what_cannot_start_is_a_result(run, project):
    (project / "plain").touch()
    results = [
        await run(["no-such-program"]),
        await run(["./plain"]),
        await run("true", workdir=project / "absent"),
        await run("echo \0"),
        await run("echo " + "x" * 3_000_000),
    ]
    assert [result.exit_code for result in results] == [127, 126, 126, 126, 126]
    for result, cause in zip(results, ["not found", "not an executable", "no folder", "NUL", "too long"], strict=True):
        assert cause in result.output and not result.blocked


async def test_a_command_gets_the_users_path_and_no_secret(runner, mechanism, monkeypatch):
    kept = {"TOKENIZERS_PARALLELISM": "false", "GIT_AUTHOR_NAME": "T", "DATABASE_URL": "postgres://db/app"}
    secret = {
        "OSSBRIDGE_API_KEY": "made-up-server-key",
        "OSSBRIDGE_AGENTS": '{"pi": {"env": {"A": "made-up"}}}',
        "COPY": "--key=made-up-server-key",
        "GITHUB_TOKEN": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "PGPASSWORD": "made-up",
        "npm_config__authToken": "made-up",
        "CACHE_URL": "redis://:made-up@cache",
        "INNOCENT": "sk-made-up-" + "x" * 20,
    }
    for name, value in (kept | secret).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", f"/users/own:{os.environ['PATH']}")
    output = (await (await runner(sandbox=mechanism))("env", limit=1_000_000)).output
    assert "made-up" not in output and "\nPATH=/users/own:" in f"\n{output}"
    assert {"OSSBRIDGE_NESTED=1", *(f"{name}={value}" for name, value in kept.items())} <= set(output.splitlines())


@pytest.mark.parametrize("activated", [False, True])
async def test_our_virtualenv_is_passed_on_only_if_the_user_activated_it(runner, monkeypatch, activated):
    monkeypatch.setenv("UV", "uv")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:{os.defpath}")
    monkeypatch.setenv("VIRTUAL_ENV_PROMPT", "ours")
    if not activated:
        monkeypatch.delenv("VIRTUAL_ENV_PROMPT")
    result = await (await runner(sandbox="off"))('echo "$PATH $VIRTUAL_ENV"')
    assert result.output.count(sys.prefix) == (2 if activated else 0)


async def test_without_a_sandbox_a_confined_command_does_not_run(runner, project):
    result = await (await runner(sandbox="off"))("touch ran", confinement="write")
    assert "no sandbox" in result.output and not (project / "ran").exists()


@linux
@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("echo 'bwrap: no user namespaces' >&2; exit 1", "no user namespaces"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "write outside"),
    ],
    ids=["cannot run", "does not confine"],
)
async def test_a_faulty_bubblewrap_is_passed_over(commands, tmp_path, monkeypatch, body, fault):
    fake = tmp_path / "bwrap"
    fake.write_text(f"#!/bin/sh\n{body}\n")
    fake.chmod(0o755)
    monkeypatch.setattr("shutil.which", lambda *_, **__: str(fake))
    chosen = await commands()
    assert await chosen.sandbox() != "bubblewrap"
    assert fault in (await chosen.sandbox_faults())["bubblewrap"]
    monkeypatch.setenv("OSSBRIDGE_SANDBOX", "bubblewrap")
    assert await (await commands()).sandbox() is None


async def test_closing_removes_the_private_folders(runner):
    run = await runner(sandbox="auto")
    temp, logs = Path((await run('cd "$TMPDIR"; mkdir -p a/b; chmod 0 a; pwd')).output.strip()), run.runner.logs
    await run.aclose()
    assert (temp / "a").exists() and not logs.exists()
    await run.commands.aclose()
    assert not temp.parent.exists()


def test_the_seatbelt_profile_lets_deeper_paths_decide_and_holds_no_file_name():
    root = Path('/Users/me/.codex/a") (allow default) ("')
    rights = {root / ".git": "read", root: "write", root.parent: "hidden"}
    _, profile, *parameters = seatbelt.options(SandboxPlan(root, Path("/scratch"), rights))
    assert parameters == ["-DSCRATCH=/scratch", f"-DPATH0={root.parent}", f"-DPATH1={root}", f"-DPATH2={root}/.git"]
    assert profile.splitlines()[-4:] == [
        '(deny file-read-data file-write* (subpath (param "PATH0")))',
        '(allow file-read-data file-write* (subpath (param "PATH1")))',
        '(allow file-read-data (subpath (param "PATH2")))',
        '(deny file-write* (subpath (param "PATH2")))',
    ]
    assert "(deny file-write*)\n(deny network*)" in profile and "remote ip" not in profile and "Users" not in profile
    named = seatbelt.options(SandboxPlan(root, Path("/scratch"), rights, ports=frozenset({5432}), proxy=40000))[1]
    assert set(named.splitlines()) - set(profile.splitlines()) == {
        f'(allow network-outbound (remote tcp "localhost:{port}"))' for port in (5432, 40000)
    }
    assert "remote ip" in seatbelt.options(SandboxPlan(root, Path("/scratch"), rights, network=True))[1]


@linux
async def test_a_sigkill_of_ossbridge_leaves_no_orphan(run, mechanism, model, project, tmp_path):
    model.play(shell("setsid sleep 300 & touch begun; sleep 300"))
    mode = "bypassPermissions" if mechanism == "off" else "auto"
    argv = [OSSBRIDGE, "run", "Go", "--cwd", project, "--mode", mode]
    env = os.environ | {"OSSBRIDGE_SANDBOX": mechanism, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL) as process:
        try:
            await until((project / "begun").exists, 120)
            assert working_in(project)
        finally:
            process.kill()
    await until(lambda: not working_in(project))
