"""A command that only reads imports nothing that runs a task."""

import subprocess
import sys

from ossbridge import Bridge
from support.outside import OSSBRIDGE
from support.scripted import say

HEAVY = {f"ossbridge.{name}" for name in ("agent", "model", "tools", "tasks", "workspace.changes")}


async def test_config_sessions_and_show(model, project):
    model.play(say("Done."))
    async with Bridge() as bridge:
        session = (await bridge.run("Go", cwd=project)).session_id
    for arguments in (["config"], ["sessions"], ["show", session]):
        command = [sys.executable, "-X", "importtime", OSSBRIDGE, *arguments]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        modules = {line.rpartition("|")[2].strip() for line in report.splitlines()}
        assert ("ossbridge.errors" in modules, HEAVY & modules) == (True, set()), arguments
