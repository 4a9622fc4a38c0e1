"""The real acpx drives the installed agent."""

import ctypes
import json
import shlex
import subprocess
from contextlib import suppress

import psutil
import pytest

from support.editor import PATIENCE, PERMISSION, validate, wait_for
from support.offline import bare_environment
from support.outside import OSSBRIDGE, program
from support.scripted import call, hang, say, shell, write

pytestmark = pytest.mark.offline

PR_SET_CHILD_SUBREAPER = 36


class Acpx:
    """Keeps the agent's two streams, since acpx prints only some of what it sends and gets."""

    def __init__(self, folder, project, url):
        self.folder = folder
        self.others = set(psutil.Process().children(recursive=True))
        self.env = bare_environment(folder, GPT_OSS_SERVER_URL=url)
        tapped = f"tee {folder}/in.$$ | {shlex.quote(OSSBRIDGE)} acp | tee {folder}/out.$$"
        self.command = [program("acpx"), "--agent", shlex.join(["sh", "-c", tapped]), "--cwd", str(project)]

    def start(self, *arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([*self.command, *arguments], env=self.env, text=True, **pipes)

    def run(self, *arguments):
        with self.start(*arguments) as process:
            output = process.communicate(timeout=120)[0]
        assert process.returncode == 0, output
        return output

    def processes(self):
        return set(psutil.Process().children(recursive=True)) - self.others

    def kill(self):
        """Also collects the dead, since acpx takes a zombie for a running owner of its queue."""
        while processes := self.processes():
            for process in processes:
                # The death of one ends others.
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            _, alive = psutil.wait_procs(processes, timeout=PATIENCE)
            assert alive == []

    def traffic(self):
        """For each process of the agent, oldest first: the methods that it was asked, and its validated messages."""
        for received in sorted(self.folder.glob("in.*"), key=lambda path: path.stat().st_mtime):
            requests = map(json.loads, received.read_text().splitlines())
            asked = {m["id"]: m["method"] for m in requests if "id" in m and "method" in m}
            sent = [json.loads(line) for line in received.with_stem("out").read_text().splitlines()]
            for message in sent:
                validate(message, asked)
            yield list(asked.values()), sent


@pytest.fixture
def adopting_orphans():
    """acpx detaches its daemon. That leaves it to this process, and not to an init that may never collect it."""
    prctl = ctypes.CDLL(None).prctl
    assert prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)) == 0
    yield
    assert prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0)) == 0


@pytest.fixture
def acpx(adopting_orphans, model, tmp_path, project):
    client = Acpx(tmp_path, project, model.url)
    yield client
    client.kill()


def test_acpx_prompts_permits_cancels_changes_the_model_and_goes_on_after_a_restart(acpx, model, project):
    model.models.append("gpt-oss-120b")
    model.play(
        call("write_file", reasoning="Write it.", path="a.txt", content="one\n"), shell("cat a.txt"), say("Made.")
    )
    acpx.run("sessions", "new")

    output = acpx.run("--approve-all", "prompt", "Make a.txt")
    assert all(part in output for part in ("Write it.", "a.txt", "Made.", "end_turn"))
    assert (project / "a.txt").read_text() == "one\n"

    model.play(write("a.txt", "two\n"), say("I may not."))
    assert "the user said no" in acpx.run("--deny-all", "prompt", "Change it")
    assert (project / "a.txt").read_text() == "one\n"

    model.play(hang())
    with acpx.start("prompt", "Think for ever") as waiting:
        wait_for(lambda: len(model.requests) == 6)
        acpx.run("cancel")
        assert "cancelled" in waiting.communicate(timeout=120)[0]

    acpx.run("set", "model", "gpt-oss-120b")
    assert acpx.processes()
    acpx.kill()

    model.play(say("I made a.txt."))
    assert "I made a.txt." in acpx.run("prompt", "What did you do?")
    assert model.requests[-1]["model"] == "gpt-oss-120b"
    assert model.requests[-1]["messages"][1]["content"] == "Make a.txt"
    *earlier, (asked, _) = acpx.traffic()
    assert {"session/load", "session/resume"} & set(asked)
    assert "session/new" not in asked
    assert sum(message.get("method") == PERMISSION for _, sent in earlier for message in sent) == 3
