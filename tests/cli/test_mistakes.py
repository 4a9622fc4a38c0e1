import os
import shlex
import signal
import subprocess
import sys
import tomllib

import pytest

from support.outside import OSSBRIDGE
from support.scripted import say


def in_shell(script, cwd):
    script = script.replace("ossbridge", shlex.quote(str(OSSBRIDGE)))
    return subprocess.run(script, shell=True, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_a_mistyped_command_gets_the_nearest(cli):
    done = cli("sesions")
    assert (done.returncode, "Did you mean 'sessions'" in done.stderr) == (2, True)


def test_the_list_of_commands_cuts_no_summary(cli):
    listed = cli("--help").stdout.partition("Commands:")[2]
    assert "doctor" in listed
    assert "..." not in listed


@pytest.mark.parametrize("command", ["run", "ask", "issues add", "compact ID"])
def test_prose_without_quotes_is_told_to_use_them(cli, command):
    done = cli(*command.split(), "fix", "the", "bug")
    assert done.returncode == 2
    assert "must be one argument, not 3. Put it in quotes." in done.stderr


@pytest.mark.parametrize("command", ["issues list", "sessions --cwd ."])
def test_a_current_folder_that_was_deleted_is_named(project, command):
    done = in_shell(f'rmdir "$PWD"; ossbridge {command}', project)
    assert done.stderr == "Error: The current folder no longer exists. Go to the project, or give its path in --cwd.\n"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_behind_the_output_is_named(project):
    done = in_shell("ossbridge sessions > /dev/full", project)
    assert (done.returncode, done.stderr) == (1, "Error: Cannot write the output: its disk is full. Make room.\n")


def test_a_task_runs_with_its_standard_streams_closed(project, model):
    model.play(say("Done."))
    assert in_shell("ossbridge run Go <&- >&- 2>&-", project).returncode == 0


def test_ctrl_c_while_ossbridge_is_being_imported_ends_quietly():
    code = """if True:
        import signal, sys
        sys.addaudithook(lambda name, on: name == "import" and on[0] == "ossbridge" and signal.raise_signal(2))
        signal.signal(2, signal.default_int_handler)
        from ossbridge_cli.main import main
        main(["sessions"])"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, "")


def test_the_editors_set_up_takes_its_answers_from_a_pipe(cli, model, home):
    done = cli("acp", "--setup", input=f"{model.url}\nsecret-key\n".encode())
    assert (done.returncode, done.stderr) == (0, "")
    assert tomllib.loads((home / "config.toml").read_text()) == {"server_url": model.url, "api_key": "secret-key"}
