"""One real run of gpt-oss-20b, played back against the Django that it mended. The tools' results are real."""

import itertools
import json
import re
import shlex
import shutil

import pytest

from ossbridge import Bridge, Settings
from ossbridge.events import Activity, ToolFinished, ToolStarted
from support.canned import completion, listing
from support.hosts import Watcher
from support.mcp_clients import stdio, use
from support.outside import program, shared
from support.puppet import fetched
from support.scripted import Turn
from support.workspaces import commit, sh

pytestmark = pytest.mark.auto_strategy

PROMPT = "Meta.ordering fields must not be included in the GROUP BY clause."
MALFORMED = (16, 23, 30, 39, 40)
CHANGED = "django/db/models/sql/compiler.py"


@pytest.fixture
def completions():
    return [json.loads(line)["text"] for line in shared("data/django-14122/completions.jsonl").read_text().splitlines()]


@pytest.fixture
def check(project):
    """Makes `project` Django 3.2, and gives the command that fails there until the bug is mended."""
    script = shared("lab/django_check.py")
    packages = fetched("django==3.2", "asgiref==3.8.1", "pytz==2024.2", "sqlparse==0.5.3")
    # Translations are most of its files, and nothing here reads them.
    shutil.copytree(packages / "django", project / "django", ignore=shutil.ignore_patterns("*.po", "*.mo", "LC_*"))
    (project / ".gitignore").write_text("__pycache__/\n")
    commit(project)
    python = program("python3.11")  # Django 3.2 imports distutils, which later Pythons lack.
    command = f"PYTHONPATH={shlex.quote(str(packages))} {shlex.join([python, '-B', str(script)])}"
    assert b"leaked into GROUP BY" in sh(project, f"! {command} 2>&1")
    return command


def as_chat(text):
    """What a server's own parser makes of a well-formed completion."""
    reasoning = re.match(r"<\|channel\|>analysis<\|message\|>(.*?)<\|end\|>", text, re.DOTALL)[1]
    header, _, body = text.rpartition("<|start|>")[2].partition("<|message|>")
    recipient = re.search(r"to=([\w.]+)", header)
    return Turn(reasoning=reasoning, calls=((recipient[1], body),)) if recipient else Turn(body, reasoning)


async def test_over_chat_the_run_mends_django_through_mcp(completions, check, model, project):
    model.play(*(as_chat(text) for step, text in enumerate(completions) if step not in MALFORMED))
    async with stdio() as client:
        receipt = await use(client, "run_task", prompt=PROMPT, cwd=project, check=check, wait_seconds=280)
    assert (receipt["status"], receipt["check"]["passed"], receipt["usage"]["turns"]) == ("completed", True, 56)
    assert [change["path"] for change in receipt["changes"]] == [CHANGED]


async def test_over_harmony_all_61_completions_go_through_as_they_are(completions, check, canned, project):
    canned.routes["/v1/models"] = listing("openai/gpt-oss-20b", owner="vllm", max_model_len=131072)
    canned.routes["/v1/completions"] = [completion(text) for text in completions]
    watcher = Watcher()
    async with Bridge(Settings.load()) as bridge:
        receipt = await bridge.run(PROMPT, cwd=project, check=check, host=watcher)
    assert (receipt.status, receipt.check.passed, receipt.usage.turns) == ("completed", True, 61)
    assert [change.path for change in receipt.changes] == [CHANGED]

    # Four malformed headers name their tool. In the fifth, the model speaks as a tool, and is asked again.
    assert len([event for event in watcher.of(Activity) if event.text.startswith("Asking again")]) == 1
    calls = {started.call.id: started.call for started in watcher.of(ToolStarted)}
    results = [(calls[result.call_id], result) for result in watcher.of(ToolFinished)]
    assert len([call for call, _ in results if call.name != "check"]) == 59
    assert all(result.ok for call, result in results if call.name == "search")
    assert [result.ok for call, result in results if call.name == "apply_patch"] == [False, True]

    prompts = [body["prompt"] for body in canned.posts("/v1/completions")]
    for step, (prompt, following) in enumerate(itertools.pairwise(prompts)):
        assert following.startswith(prompt if step in MALFORMED else prompt + completions[step] + "<|call|>")
