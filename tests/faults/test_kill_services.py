"""SIGKILL of a real `ossbridge run` at a seeded moment, with jobs and a preview starting, running or being stopped."""

import sys

import anyio
import pytest

from faults.runs import LONG, seeded
from faults.victim import victim
from support.hosts import until
from support.outside import OSSBRIDGE, needs_sandbox
from support.scripted import call, hang, say, shell

KILLS = 60 if LONG else 3
PLACES = (("auto", "bubblewrap"), ("auto", "landlock"), ("bypassPermissions", "off"))
STEPS = (
    shell("(trap '' TERM; exec sleep 300) & (env -i setsid sleep 300 &); nohup sleep 300 >/dev/null &"),
    call("preview", action="start", command=f"setsid sleep 300 & {sys.executable} -m http.server -b 127.0.0.1 0"),
    shell("(while :; do sleep 0.01; done) & sleep 0.1"),
    say("Done."),
)


@pytest.mark.parametrize("number", range(KILLS))
async def test_no_job_or_preview_outlives_a_kill(model, project, tmp_path, monkeypatch, number, tally):
    chance, (mode, sandbox) = seeded("services", number), PLACES[number % len(PLACES)]
    settings = {"SANDBOX": needs_sandbox(sandbox), "PREVIEWS": "1", "SANDBOX_NETWORK": str(sandbox == "landlock")}
    for name, value in settings.items():
        monkeypatch.setenv(f"OSSBRIDGE_{name}", value)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    model.play(*STEPS, hang())
    requests, screen = chance.randint(1, len(STEPS)) if LONG else 3, tmp_path / "screen"
    with victim([OSSBRIDGE, "run", "Serve", "--mode", mode, "--check", "false"], screen, project) as run:
        await until(lambda: len(model.requests) >= requests, 120)
        await anyio.sleep(0.5 * chance.random() ** 3)
        running = len(run.orphans())
        assert run.kill()
        await until(lambda: not run.orphans())
        assert run.spared_the_bystander()
    assert "Traceback" not in screen.read_text(errors="replace")
    if len(model.requests) >= 3:
        assert "The preview app runs at" in model.last_message(2)
    tally[f"kills with sandbox {sandbox}"] += 1
    tally["kills with a preview up"] += len(model.requests) >= 3
    tally["processes that ran at the kills, and were gone after"] += running
