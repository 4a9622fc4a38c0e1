"""A real bubblewrap that may not run, in namespaces of the test's own, and the same once the cure is followed."""

import subprocess
import sys

ASK = """import anyio
from ossbridge import Settings
from ossbridge.workspace.commands.sandbox.sandbox import Sandbox
sandbox = Sandbox(Settings.load(sandbox="auto"))
name = anyio.run(sandbox.mechanism).name
print(name if name == "bubblewrap" else sandbox.bubblewrap_cure)
"""
FUNCTIONS = 'sudo() { "$@" >&2; }; ask() { setpriv --ambient-caps -all --inh-caps -all "$PYTHON" -c "$ASK"; }'


def as_an_administrator(script, monkeypatch):
    """The script has every right over its own namespaces, and `ask` has none."""
    monkeypatch.setenv("PYTHON", sys.executable)
    monkeypatch.setenv("ASK", ASK)
    monkeypatch.setenv("PATH", "/usr/sbin", prepend=":")
    unshare = ["unshare", "--user", "--map-current-user", "--keep-caps", "--mount"]
    return subprocess.check_output([*unshare, "bash", "-ec", f"{FUNCTIONS}; {script}"], text=True).splitlines()


def test_user_namespaces_that_are_turned_off(monkeypatch):
    script = 'sudo sysctl -w user.max_user_namespaces=0; cure=$(ask); echo "$cure"; eval "${cure#*Run: }"; ask'
    cure, afterwards = as_an_administrator(script, monkeypatch)
    assert "no user namespaces" in cure and afterwards == "bubblewrap"


def test_a_proc_that_is_masked_as_docker_masks_it(monkeypatch):
    script = "mount --bind /dev/null /proc/keys; ask; umount /proc/keys; ask"
    cure, afterwards = as_an_administrator(script, monkeypatch)
    assert "systempaths=unconfined" in cure and afterwards == "bubblewrap"
