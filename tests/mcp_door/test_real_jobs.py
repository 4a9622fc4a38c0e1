"""The real Claude Code has a real package driven to zero findings, in one call.

The findings are made by taking annotations out of the package. The scripted model puts the authors' own back.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click
import pytest

from support.items import plays
from support.orchestrators import ScriptedOrchestrator
from support.outside import OSSBRIDGE, program
from support.scripted import call, say, shell, write
from support.workspaces import commit, fill, picture, sh

pytestmark = pytest.mark.offline

CLICK_TEST = """import click, click.testing

def test_a_command_runs():
    command = click.command()(click.option("--n", type=int)(lambda n: click.echo(n * 2)))
    assert click.testing.CliRunner().invoke(command, ["--n", "4"]).output == "8\\n"
"""


def python_package(project):
    shutil.copytree(Path(click.__file__).parent, project / "click", ignore=shutil.ignore_patterns("__pycache__"))
    fill(project, {"test_click.py": CLICK_TEST})
    return {
        "check": f"{sys.executable} -m mypy --strict --no-warn-unused-ignores --cache-dir .mypy_cache click",
        "suite": f"{sys.executable} -B -m pytest -q -p no:cacheprovider",
        "files": ["click/formatting.py", "click/globals.py", "click/utils.py"],
        "annotation": r" -> None(?=:)",
        "suppression": "# type: ignore",
        "break": "def echo(*given: t.Any, **named: t.Any) -> None:\n    pass\n",
    }


def typescript_package(project):
    modules = Path(program("vitest")).parents[1]
    shutil.copytree(
        Path(program("mcp-inspector")).parents[1] / "zod/src/v3",
        project / "src",
        ignore=shutil.ignore_patterns("benchmarks"),
    )
    options = {"strict": True, "noEmit": True, "target": "es2022", "module": "nodenext", "types": []}
    aliases = f"{{ 'zod/v3': import.meta.dirname + '/src/index.ts', vitest: '{modules}/vitest/dist/index.js' }}"
    fill(
        project,
        {
            "package.json": '{"type": "module"}',
            "tsconfig.json": json.dumps({"compilerOptions": options, "include": ["src"], "exclude": ["src/tests"]}),
            "vitest.config.js": f"export default {{ resolve: {{ alias: {aliases} }} }}",
        },
    )
    return {
        "check": program("tsc"),
        "suite": f"{program('vitest')} run --no-cache tests/object.test tests/error.test",
        "files": ["src/errors.ts", "src/helpers/errorUtil.ts", "src/helpers/util.ts"],
        "annotation": r"(?<=\(map): ZodErrorMap|(?<=\(message)\?: ErrMessage|(?<=\(data): any|(?<=\(_): string",
        "suppression": "// @ts-nocheck",
        "break": "ZodParsedType.string = 'text' as 'string';\n",
    }


@pytest.mark.parametrize("package", [python_package, typescript_package])
def test_one_call_drives_the_checker_to_zero_on_a_branch(model, project, tmp_path, package):
    job, asked = package(project), Counter()
    wrong, suppresses, breaks = job["files"]
    true = {path: (project / path).read_text() for path in job["files"]}
    fill(project, {path: re.sub(job["annotation"], "", text) for path, text in true.items()})
    fill(project, {".gitignore": "node_modules\n.mypy_cache\n__pycache__\n"})
    commit(project)
    sh(project, f"! {job['check']}")

    def step(path, prompts):
        if path not in true:
            return say("The findings here come from a file that it imports.")
        asked[path] += 1
        if (path, asked[path]) == (wrong, 1):
            return shell(f"echo 'no_such_name' >> {path}")
        if (path, asked[path]) == (suppresses, 1):
            return shell(f"sed -i '1i {job['suppression']}' {path}")
        return write(path, true[path] + job["break"] * ((path, asked[path]) == (breaks, 1)))

    plays(model, step)
    before = picture(project)
    ours = {name: os.environ[name] for name in ("OSSBRIDGE_HOME", "GPT_OSS_SERVER_URL", "OSSBRIDGE_STRATEGY")} | {
        "OSSBRIDGE_CHECK_ATTEMPTS": "1"
    }
    servers = json.dumps({"mcpServers": {"ossbridge": {"command": str(OSSBRIDGE), "args": ["mcp"], "env": ours}}})
    with ScriptedOrchestrator() as claude:
        task = {"prompt": "Annotate <<{item}>>", "cwd": str(project), "each_failure": True, "branch": "typed"}
        claude.play(
            call("mcp__ossbridge__run_task", **task, check=job["check"], regression_check=job["suite"]), say("Done.")
        )
        command = [program("claude"), "-p", "Delegate it", "--allowedTools", "mcp__ossbridge", "--mcp-config", servers]
        environment = claude.claude_environment(tmp_path)
        fill(Path(environment["HOME"]), {".gitconfig": "[user]\nname = A\nemail = a@example.com\n"})
        done = subprocess.run(command, env=environment, cwd=project, input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        [text] = claude.results
    receipt, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
    assert (receipt["status"], receipt["check"]["passed"], receipt["regression_check"]["passed"]) == (
        "completed",
        True,
        True,
    ), receipt
    assert (asked, len(receipt["commits"]), picture(project)) == (dict.fromkeys(true, 2), 3, before)
    assert sorted(commit["subject"] for commit in receipt["commits"]) == [f"Annotate <<{path}>>" for path in true]
    sh(tmp_path, f"git clone -q --branch typed {project} clone; cd clone; {job['check']}; {job['suite']}")
    assert {path: (tmp_path / "clone" / path).read_text() for path in true} == true
