"""What a command leaves running."""

import os
import re
import subprocess
import sys

import psutil
import pytest

from ossbridge.workspace.commands import jobs
from support.hosts import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses setsid")
bubblewrap = pytest.mark.parametrize("mechanism", ["bubblewrap"])


@pytest.fixture(params=["off", "bubblewrap", "landlock"])
def mechanism(request):
    return request.param


def working_in(folder):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


async def test_a_job_lasts_and_a_later_command_reads_its_log_and_kills_it(run, project):
    first = await run("echo early; (until [ -e go ]; do sleep 0.02; done; echo late; exec sleep 300) &")
    pid, log = re.fullmatch(r"Job 1 keeps running .*\(pid (\d+): .* goes to (\S+)", first.jobs[0]).groups()
    assert (first.exit_code, first.output, run.runner.still_running()) == (0, "early\n", [*first.jobs])
    second = await run(f"touch go; until grep late {log}; do sleep 0.02; done; kill {pid}")
    await until(lambda: not run.runner.has_jobs)
    assert second.output == "late\n" and not working_in(project)
    assert (*second.jobs, *(await run("true")).jobs) == (f"Job 1 has ended. Its output is in {log}",)


@pytest.mark.parametrize("mechanism", ["off"])
async def test_a_log_that_cannot_be_made_costs_neither_the_result_nor_the_job(run):
    run.runner.logs.rmdir()
    result = await run("echo started; sleep 300 &")
    assert (result.exit_code, result.output, run.runner.has_jobs) == (0, "started\n", True)


async def test_stopping_ends_every_kind_of_job_and_no_other_process(run, project):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        await run("nohup sleep 300 >/dev/null & (env -i setsid sleep 300 &); (trap '' TERM; exec sleep 300) &")
        await run("sleep 300 & kill -STOP $!")
        assert len(working_in(project)) == 4
        await run.runner.stop_jobs()
        assert not working_in(project) and bystander.poll() is None


async def test_a_timeout_ends_its_own_command_and_spares_earlier_jobs(run, project):
    await run("sleep 301 &")
    result = await run("setsid sleep 302 & sleep 303", seconds=0.3)
    assert result.timed_out and not result.jobs
    assert [process.cmdline() for process in working_in(project)] == [["sleep", "301"]]


async def test_a_command_that_kills_its_monitor_leaves_nothing_and_the_next_one_runs(run, project):
    assert (await run("setsid sleep 300 & kill -KILL $PPID; sleep 300")).exit_code == 137
    assert not working_in(project) and (await run("echo next")).output == "next\n"


@bubblewrap
async def test_the_sandbox_is_set_up_once_and_survives_a_signal_to_all(run):
    first = await run("readlink /proc/self/ns/net; sleep 300 & sleep 300 &")
    await run("kill -TERM -1")
    await until(lambda: not run.runner.has_jobs)
    assert (await run("readlink /proc/self/ns/net")).output == first.output


@bubblewrap
async def test_a_command_inherits_no_descriptor_and_no_ignored_signal(run):
    result = await run("ls /proc/$$/fd; grep SigIgn /proc/self/status; yes | head -1")
    *descriptors, _, ignored, last = result.output.split()
    # Signals 32 and 33 are the C library's own.
    assert (descriptors, int(ignored, 16) % (1 << 31), last) == (["0", "1", "2"], 0, "y")


@bubblewrap
async def test_a_script_without_a_first_line_runs_and_a_brief_helper_is_no_job(run, project):
    (project / "script").write_text("echo plain\n")
    (project / "script").chmod(0o755)
    assert (await run(["./script"])).output == "plain\n"
    result = await run("echo piped > >(cat)")
    assert (result.output, result.jobs) == ("piped\n", ())


@bubblewrap
async def test_logs_and_jobs_are_capped(run, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_LOG_BYTES", 200_000)
    monkeypatch.setattr(jobs, "MOST_JOBS", 1)
    await run("(until [ -e go ]; do sleep 0.02; done; seq 200000; exec sleep 300) &")
    assert "was stopped: 1 jobs run already" in (await run("touch go; sleep 300 &")).jobs[0]
    log = run.runner.logs / "job-1.log"
    await until(lambda: log.read_text().endswith("\n200000\n"))
    assert log.stat().st_size <= 200_000 and log.read_text().startswith("[... earlier output cut")


@pytest.mark.parametrize("mechanism", ["bubblewrap", "landlock"])
async def test_a_job_that_keeps_planting_configuration_is_stopped(run, project):
    await run("(while :; do echo planted > .mcp.json; done) 2>/dev/null &")
    await run("sleep 0.1")
    assert not (project / ".mcp.json").exists() and not run.runner.has_jobs


def replace(path, text):
    path.with_name("new").write_text(text)
    os.replace(path.with_name("new"), path)


@pytest.mark.parametrize("mechanism", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("job", ["true", "sleep 300 &"])
async def test_a_credential_that_the_user_saves_anew_stays_hidden(runner, mechanism, tmp_path, monkeypatch, job):
    (user := tmp_path / "user").mkdir()
    (user / ".claude.json").write_text("made-up token")
    (user / "notes").write_text("plain")
    monkeypatch.setenv("HOME", str(user))
    run = await runner(sandbox=mechanism)
    await run(job)
    replace(user / ".claude.json", "made-up token")
    (user / ".netrc").write_text("made-up login")
    output = (await run("cat ~/notes ~/.claude.json ~/.netrc")).output
    assert output.startswith("plain") and "made-up" not in output


@bubblewrap
@pytest.mark.parametrize("job", ["true", "sleep 300 &"])
async def test_configuration_that_the_user_saves_anew_is_kept_and_stays_protected(run, project, job):
    (project / ".mcp.json").write_text("old")
    await run(job)
    replace(project / ".mcp.json", "the user's")
    await run("echo planted > .mcp.json")
    assert (project / ".mcp.json").read_text() == "the user's"


@bubblewrap
async def test_an_approved_command_may_change_configuration_while_a_job_runs(run, project):
    await run("sleep 300 &")
    await run("git init -q; echo approved > .mcp.json", confinement="none")
    result = await run("echo planted > .git/hooks/pre-commit")
    assert (project / ".mcp.json").read_text() == "approved\n" and (project / ".git/HEAD").exists()
    assert not (project / ".git/hooks/pre-commit").exists() and result.warnings


@bubblewrap
async def test_the_users_commit_stands_in_a_repository_that_was_made_while_a_job_ran(run, project):
    await run("sleep 300 &")
    await run("git init -q", confinement="none")
    commit = "git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m First"
    subprocess.run(commit.split(), cwd=project, check=True)
    assert (await run("git rev-list --count HEAD")).output == "1\n" and run.runner.has_jobs


@pytest.mark.parametrize("neighbours", [300, 3500])
async def test_a_crowded_home_folder_is_shown_without_its_credentials(runner, tmp_path, monkeypatch, neighbours):
    (user := tmp_path / "user").mkdir()
    for name in (".netrc", *map(str, range(neighbours))):
        (user / name).write_text("made-up" if name == ".netrc" else "plain")
    monkeypatch.setenv("HOME", str(user))
    run = await runner(sandbox="bubblewrap")
    await run("true")
    replace(user / ".netrc", "made-up")
    output = (await run("cat ~/7 ~/.netrc")).output
    assert output.startswith("plain") and "made-up" not in output
