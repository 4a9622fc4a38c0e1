"""`each_failure`, with the real ruff as the checker."""

import re
import sys
from pathlib import Path

import pytest

from ossbridge import BadInput, Bridge, Settings, brief, events
from ossbridge.workspace.code.imports import in_import_order
from support.hosts import Watcher
from support.items import plays, statuses
from support.scripted import say, shell
from support.workspaces import fill, picture

TASK = {
    "prompt": "Annotate <<{item}>>",
    "check": f"{Path(sys.executable).with_name('ruff')} check --no-cache --isolated --select ANN201",
    "each_failure": True,
}


@pytest.fixture(autouse=True)
def one_attempt(home, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_CHECK_ATTEMPTS", "1")


def module(count, head=""):
    return head + "".join(f"def f{number}():\n    return {number}\n" for number in range(count))


def mend(path, lines="1,$"):
    return shell(f"sed -i '{lines}s/():$/() -> int:/' {path}")


async def test_what_others_import_comes_first_and_a_second_pass_gets_the_rest(bridge, model, project):
    fill(project, {"app.py": module(1, "import base\n"), "base.py": module(8), "clean.py": ""})
    order, host = [], Watcher()
    plays(model, lambda path, _: order.append(path) or mend(path, "1,10" if len(order) == 1 else "1,$"))
    receipt = await bridge.run(**TASK, cwd=project, host=host)
    assert (order, receipt.status, receipt.applied) == (["base.py", "app.py", "base.py"], "completed", True)
    assert (receipt.check.passed, receipt.check.fixed, receipt.check.remaining) == (True, 9, 0)
    assert statuses(receipt) == {"base.py": "completed", "app.py": "completed"}
    assert (project / "base.py").read_text() == module(8).replace("():", "() -> int:")
    first_prompt = "\n".join(message["content"] for message in model.requests[0]["messages"][1:])
    assert (first_prompt.count("base.py:15"), "app.py:2" in first_prompt) == (1, False)
    assert any(
        re.match(r"1 of 2 items done, 4 findings left, about \d+ s to go", one.text) for one in host.of(events.Activity)
    )


async def test_a_suppression_and_a_rise_are_not_kept_and_the_progress_is_delivered(bridge, model, project):
    fill(project, {name: module(2) for name in ("good.py", "hides.py", "worse.py")})
    scripts = {"hides.py": "sed -i 's/():$/():  # noqa/' hides.py", "worse.py": "echo 'def g(): pass' >> worse.py"}
    plays(model, lambda path, _: shell(scripts[path]) if path in scripts else mend(path))
    receipt = await bridge.run(**TASK, cwd=project)
    assert statuses(receipt) == {"good.py": "completed", "hides.py": "needs_review", "worse.py": "check_failed"}
    assert (receipt.status, receipt.applied, [change.path for change in receipt.changes]) == (
        "partial",
        True,
        ["good.py"],
    )
    assert (receipt.check.remaining, receipt.error.startswith("4 of 6 findings are left.")) == (4, True)
    plays(model, lambda path, _: shell(f"sed -i '/def g/d; s/():.*/() -> int:/' {path}"))
    assert (await bridge.run("Use no noqa", session_id=receipt.session_id)).status == "completed"


async def test_the_receipt_of_a_failed_job_says_each_thing_once(bridge, model, project):
    fill(project, {f"{name}.py": module(4) for name in "abc"})
    model.otherwise = lambda body: say("These findings are in the file. " * 50)
    receipt = await bridge.run(**TASK, cwd=project)
    short = brief(receipt)
    assert short.error == "12 of 12 findings are left. 3 of 3 items are not done."
    assert [item.error for item in short.items] == ["The check failed: Found 12 errors."] * 3
    assert (short.check.remaining, short.check.output.count("a.py:1:")) == (12, 1)
    assert len(short.to_json()) < 3_500
    assert receipt.items[0].answer.strip() in bridge.page(receipt, "transcript").transcript


async def test_a_slow_suite_runs_a_few_times_and_its_culprit_is_left_out(model, project, tmp_path):
    (runs := tmp_path / "runs").mkdir()
    names = [f"m{number}" for number in range(8)]
    tests = "".join(f"def test_{name}() -> None:\n    assert __import__('{name}').f0() == 0\n" for name in names)
    fill(
        project,
        {f"{name}.py": module(1) for name in names}
        | {"test_all.py": tests + "def test_red() -> None:\n    assert 0\n"},
    )
    suite = f"mktemp -p {runs} >/dev/null; {sys.executable} -B -m pytest -q -p no:cacheprovider"
    async with Bridge(Settings.load(sandbox_writable=[runs])) as bridge:
        plays(model, lambda path, _: mend(path))
        receipt = await bridge.run(**TASK, cwd=project, regression_check=suite)
        assert (receipt.status, receipt.regression_check.passed, len(list(runs.iterdir()))) == ("completed", True, 2)
        await bridge.undo(receipt.session_id)
        plays(
            model, lambda path, _: shell("echo 'def f0() -> int: return 1' > m5.py") if path == "m5.py" else mend(path)
        )
        receipt = await bridge.run(**TASK, cwd=project, regression_check=suite)
    assert [name for name, status in statuses(receipt).items() if status != "completed"] == ["m5.py"]
    assert (receipt.status, receipt.regression_check.passed, (project / "m5.py").read_text()) == (
        "partial",
        True,
        module(1),
    )
    assert "test_m5" in receipt.items[5].error


async def test_a_file_whose_findings_another_has_mended_costs_no_model_time(bridge, model, project):
    fill(project, {"app.py": module(1, "import base\n"), "base.py": module(1)})
    plays(model, lambda path, _: mend("*.py"))
    assert ((await bridge.run(**TASK, cwd=project)).status, len(model.requests)) == ("completed", 2)


async def test_two_changes_that_each_lower_the_count_are_not_both_kept_if_together_they_do_not(bridge, model, project):
    fill(project, {"a": "bad\n", "b": "bad\n"})
    plays(model, lambda path, _: shell(f"echo good > {path}"))
    check = "grep -n bad a b || printf '%s:1: clash\\n' a b; false"
    receipt = await bridge.run("Mend <<{item}>>", cwd=project, check=check, each_failure=True)
    assert (receipt.status, receipt.check.remaining, len(receipt.changes)) == ("partial", 1, 1)


async def test_a_check_that_names_no_files_is_refused_and_one_that_passes_needs_no_work(bridge, model, project):
    fill(project, {"a.py": ""})
    before, receipt = picture(project), await bridge.run(**TASK | {"check": "echo Broken; false"}, cwd=project)
    assert (receipt.status, "needs a check that names files" in receipt.error) == ("failed", True)
    assert (await bridge.run(**TASK, cwd=project)).status == "completed"
    for options, cause in (
        ({"check": None}, "needs a `check`"),
        ({"check": "cat {item}"}, "Take that out"),
        ({"each": ["a"]}, "not both"),
    ):
        with pytest.raises(BadInput, match=cause):
            await bridge.run(**TASK | options, cwd=project)
    assert (model.requests, picture(project)) == ([], before)


def test_files_are_ordered_by_their_imports_whatever_circles_there_are(project):
    files = {
        "a.ts": 'import { x } from "./lib/index.js";\nimport y from "./z-util";\n',
        "lib/index.ts": "",
        "pkg/one.py": "\ufefffrom pkg.two import thing\r\n",
        "pkg/two.py": "from . import one, two\n",
        "z-util.ts": "",
    }
    fill(project, files)
    order = in_import_order(project, [*files, "gone.py"])
    assert sorted(order["a.ts"]) == ["lib/index.ts", "z-util.ts"]
    assert (order["pkg/one.py"], order["pkg/two.py"], order["gone.py"]) == (["pkg/two.py"], [], [])


async def test_five_files_that_are_left_as_they_were_stop_it(model, project):
    fill(project, {f"{name}.py": module(1) for name in "abcdefg"})
    plays(model, lambda path, _: shell("true"))
    async with Bridge(Settings.load(parallel=1)) as bridge:
        receipt = await bridge.run(**TASK, cwd=project)
    assert [*statuses(receipt).values()] == ["check_failed"] * 5 + ["skipped"] * 2
    assert "failed in the same way" in receipt.error


async def test_with_a_suite_as_the_check_the_tests_are_to_pass_and_not_to_change(bridge, model, project):
    tests = {f"test_{name}.py": f"import {name}\n\ndef test_it():\n    assert {name}.f0() == 1\n" for name in "ab"}
    fill(project, {"a.py": module(1), "b.py": module(1)} | tests)
    scripts = {"test_a.py": "sed -i 's/return 0/return 1/' a.py", "test_b.py": "sed -i 's/== 1/== 0/' test_b.py"}
    plays(model, lambda path, _: shell(scripts[path]))
    receipt = await bridge.run(**TASK | {"check": f"{sys.executable} -B -m pytest -q -p no:cacheprovider"}, cwd=project)
    assert statuses(receipt) == {"test_a.py": "completed", "test_b.py": "needs_review"}
    assert ([change.path for change in receipt.changes], receipt.check.remaining) == (["a.py"], 1)
    assert "make the tests in test_" in model.requests[0]["messages"][1]["content"]
