"""The real tools, run as a check is. `just samples` records the slower ones and their other modes."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from findings.samples import SAMPLES
from findings.test_formats import PYTEST, assert_expected
from ossbridge.checks import check as checking
from ossbridge.findings import read
from support.outside import program
from support.scripted import say
from support.workspaces import fill


@pytest.fixture
def reports(bridge, model, project, monkeypatch):
    """Runs a task whose model does nothing, and returns the report of its first check."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.delenv("UV", raising=False)  # Or a check would not get the virtualenv that `uv run` made active.
    seen, real = [], checking.run_check

    async def watched(*arguments, **keywords):
        seen.append(await real(*arguments, **keywords))
        return seen[-1]

    async def first(command):
        seen.clear()
        await bridge.run("Fix", cwd=project, check=command, mode="auto", max_turns=1)
        assert "ossbridge-junit" not in seen[0].process.output
        return seen[0].report

    model.otherwise = say("No.")
    monkeypatch.setattr(checking, "run_check", watched)
    return first


@pytest.mark.parametrize(
    "name",
    [
        "pytest",
        "unittest",
        "mypy",
        "pyright",
        "ruff",
        "tsc",
        "eslint",
        "jest",
        "vitest",
        "node",
        "mocha",
        "cargo",
        "gcc",
    ],
)
def test_the_installed_tool_prints_what_was_recorded(name, tmp_path):
    if name in ("cargo", "gcc") and not shutil.which(name):
        pytest.skip(f"{name} is not on PATH")
    if name in ("pyright", "tsc", "eslint", "jest", "vitest", "node", "mocha"):
        program(name)
    assert_expected(name, read(SAMPLES[name].run(tmp_path), tmp_path.resolve(), exit_code=1))


@pytest.mark.parametrize(
    "command", ["pytest -qq --tb=no -rN", "pytest | tail -1", "cd tests && pytest > /dev/null; echo done"]
)
async def test_pytests_own_report_names_what_its_output_does_not(command, project, reports):
    SAMPLES["pytest"].write(project)
    report = await reports(command)
    assert sorted((each.file, each.name.partition("::")[2]) for each in report.findings) == sorted(
        (file, name.partition("::")[2]) for file, name in PYTEST
    )
    assert (report.complete, len(report.ran)) == (True, 5)
    assert "OSError: no database" in report.findings[-1].text


async def test_two_runs_of_pytest_are_both_read(project, reports):
    SAMPLES["pytest"].write(project)
    report = await reports("pytest -k zero; pytest -k add")
    assert ([each.name for each in report.findings], report.counts.ran) == ([PYTEST[0][1]], 2)


async def test_a_projects_own_junit_report_is_still_written(project, reports):
    fill(project, {"pytest.ini": "[pytest]\naddopts = --junitxml=own.xml", "test_a.py": "def test_a(): pass"})
    assert (await reports("pytest -q && test -f own.xml")).complete


async def test_go_names_the_tests_that_pass(project, reports):
    program("go")
    SAMPLES["go"].write(project)
    report = await reports("go test ./...")
    assert_expected("go-verbose", report)
    assert "example.com/shop/util.TestAdd" in report.ran


async def test_all_of_a_long_output_is_read(project, reports):
    fill(project, {"a.c": ""})
    report = await reports('for n in $(seq 9000); do echo "a.c:$n:1: error: the number $n is not welcome"; done; false')
    assert report.remaining == 9000
