"""Runs one task through one harness, without a network, and grades the files that it leaves."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from ossbridge.agent.rewrite.question import NEWS_CHARACTERS
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.commands.excerpt import telling_part
from real_model.meter import Meter
from real_model.tasks import Task
from rig.isolation import Room, fresh_room

PORT = "18080"
URL = f"http://127.0.0.1:{PORT}"
SECONDS = 3_600
"""Only for a harness that hangs. Both wait so long for a reply, since a busy processor can be silent for minutes."""


@dataclass(frozen=True)
class Outcome:
    task: str
    solved: bool
    status: str
    """ossbridge's own word on the task. aider gives none."""
    strategy: str
    requests: int
    prompt_tokens: int
    output_tokens: int
    seconds: float


@dataclass(frozen=True)
class Trial:
    task: Task
    meter: Meter
    model: str
    aider: Path
    programs: Path
    """The folder with the tasks' Python, pytest and ruff."""

    def run(self, harness: str) -> Outcome:
        with fresh_room() as room, self.meter.listening(room.temporary / "model"):
            self.task.write(room.project)
            room.commit({".gitignore": "__pycache__/\n.*_cache/\n.aider*\n"})
            command = self._aider(room) if harness == "aider" else self._ossbridge(harness)
            relay = [sys.executable, str(Path(__file__).with_name("relay.py")), PORT, str(room.temporary / "model")]
            began = time.monotonic()
            printed = self._confined(room, [*relay, *command])
            seconds = round(time.monotonic() - began, 1)
            self.meter.log.with_suffix(".txt").write_text(printed.stderr + printed.stdout)
            receipt = {"answer": self.meter.last_reply} if harness == "aider" else json.loads(printed.stdout)
            solved = self._is_solved(room, receipt.get("answer", ""))
        used = self.meter.requests, self.meter.prompt_tokens, self.meter.output_tokens
        return Outcome(self.task.id, solved, receipt.get("status", ""), receipt.get("strategy", ""), *used, seconds)

    def _ossbridge(self, harness: str) -> list[str]:
        task, strategy = self.task, harness.partition(":")[2]
        variables = [f"GPT_OSS_SERVER_URL={URL}", f"OSSBRIDGE_STALL_SECONDS={SECONDS}"]
        variables += [f"OSSBRIDGE_STRATEGY={strategy}"] if strategy else []
        job = ["run", task.prompt, "--check", task.check] if task.check else ["ask", task.prompt]
        limit = ["--max-turns", str(self.meter.most_requests)]
        return ["env", *variables, sys.executable, "-m", "ossbridge_cli", *job, *limit, "--model", self.model, "--json"]

    def _aider(self, room: Room) -> list[str]:
        """It is handed the files. It rewrites the suite's whole; for large files it has its search-and-replace form."""
        task = self.task
        command = [str(self.aider), "--model", f"openai/{self.model}", "--openai-api-base", f"{URL}/v1"]
        command += ["--openai-api-key=none", "--yes-always", "--no-auto-commits", "--no-pretty", "--no-analytics"]
        command += ["--no-check-update", "--no-show-model-warnings", "--no-detect-urls", "--map-tokens=0"]
        command += [f"--timeout={SECONDS}", *(f"--read={path}" if is_test_file(path) else path for path in task.files)]
        if not task.check:
            return [*command, "--chat-mode=ask", "--message", task.prompt]
        command += ["--auto-test", "--test-cmd", task.check]
        if task.set == "suite":
            return [*command, "--edit-format=whole", "--message", task.prompt]
        # aider would take in each test file that is named, and one of them alone fills the window.
        (room.project / ".aiderignore").write_text("test*\n")
        # aider runs a check only after an edit, and without its output these prompts do not say what is wrong.
        failure = telling_part(self._confined(room, ["sh", "-c", task.check]).stdout, NEWS_CHARACTERS)
        return [*command, "--edit-format=diff", "--message", f"$ {task.check}\n{failure}\n{task.prompt}"]

    def _is_solved(self, room: Room, answer: str) -> bool:
        """On the original files, with only the harness's changes to the code. A silenced finding is not mended."""
        if not self.task.check:
            return bool(re.search(self.task.answer, answer))
        worked = room.project.rename(room.temporary / "worked")
        room.project.mkdir()
        self.task.write(room.project)
        for file in worked.rglob("*.py"):
            if not is_test_file(path := str(file.relative_to(worked))):
                (room.project / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, room.project / path)
        check = self.task.check.replace("ruff check", "ruff check --ignore-noqa")
        return not self._confined(room, ["timeout", "300", "sh", "-c", check]).returncode

    def _confined(self, room: Room, command: list[str]) -> subprocess.CompletedProcess[str]:
        top = str(room.home.parent)
        walls = ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc", "--tmpfs", "/tmp"]
        walls += ["--bind", top, top, "--unshare-net", "--die-with-parent"]
        bwrap = str(shutil.which("bwrap"))
        path = f"{self.programs}:{Path(bwrap).parent}:{os.defpath}"
        return subprocess.run(
            [bwrap, *walls, "timeout", str(SECONDS), *command],
            cwd=room.project,
            env=room.environment | {"PATH": path, "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
            input="",
            capture_output=True,
            text=True,
        )
