"""What a run's findings change: what a pass is, which attempts count, and what the whole suite may do."""

import sys

import pytest

from ossbridge import Bridge, Settings
from ossbridge.events import ToolStarted
from support.hosts import Watcher
from support.scripted import say, shell, write
from support.workspaces import fill

UNITTEST = f"{sys.executable} -B -m unittest"
RUFF = f"{sys.executable} -m ruff check --no-cache --select F --output-format concise"
MODULES = ("abc", "ast", "cmd", "csv", "dis", "ssl", "sys")
SUITE = "import unittest, calc\n\nclass T(unittest.TestCase):\n" + "".join(
    f"    def test_{name}(self):\n        assert calc.{name}\n" for name in "abc"
)


def unused(count, start=0):
    return "".join(f"import {name}\n" for name in MODULES[start : start + count])


def attempts(model, *texts, path="calc.py"):
    model.play(*(step for text in texts for step in (write(path, text), say("Done."))))
    model.otherwise = say("Done.")


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        (f"{UNITTEST} 2>&1 | tail -20", False),
        (f"{UNITTEST}; echo done", False),
        ("false | cat", False),
        ("false | cat && echo done", False),
        ("! { echo calc.py; false; } | grep calc.py", False),
        ("yes | head -1 && false", False),
        ("yes | head -1 && true", True),
        ("{ echo 1; sleep 0.3; trap '' PIPE; echo 2 2>&-; } | head -n 1", True),
        ("{ echo 1; sleep 0.3; echo 2; false; } | head -1", False),
        ("ls *.py | while read name; do head -1 $name; done | wc -l | grep -q 2", True),
        (f"{sys.executable} -c 'while True: print(10**999)' | head -1", True),
        ("! grep -n old calc.py | grep name", True),
        ("test $(grep old calc.py | wc -l) = 0", True),
        (f"! {UNITTEST}", True),
    ],
)
async def test_a_failure_is_not_hidden_by_what_follows_it(model, project, check, passes):
    fill(project, {"calc.py": "a = b = c = 0\n", "test_calc.py": SUITE})
    model.otherwise = say("Done.")
    async with Bridge(Settings.load(check_attempts=1)) as bridge:
        assert (await bridge.run("Look", cwd=project, check=check)).check.passed == passes


async def test_head_does_not_wait_long_for_endless_short_lines(model, project):
    model.otherwise = say("Done.")
    check = f'{sys.executable} -c \'for n in range(1_000_000): print()\nopen("reached", "w")\' | head -1'
    async with Bridge(Settings.load(check_attempts=1)) as bridge:
        assert (await bridge.run("Look", cwd=project, check=f"{check} && test ! -e reached")).check.passed


async def test_attempts_that_lower_the_count_are_free(bridge, model, project):
    fill(project, {"calc.py": unused(5)})
    attempts(model, *map(unused, (4, 3, 2, 1, 0)))
    receipt = await bridge.run("Mend it", cwd=project, check=RUFF)
    assert (receipt.status, receipt.check.fixed, receipt.check.new, receipt.check.remaining) == ("completed", 5, 0, 0)


async def test_a_follow_up_counts_against_the_run_before_all_the_work_and_new_findings_come_first(
    bridge, model, project
):
    fill(project, {"calc.py": unused(4)})
    attempts(model, unused(3, start=2))
    first = await bridge.run("Mend it", cwd=project, check=RUFF)
    check = (await bridge.run("Go on", session_id=first.session_id)).check
    assert (first.status, check.fixed, check.new, check.remaining) == ("check_failed", 2, 1, 3)
    assert check.output.index("`dis`") < check.output.index("`cmd`")


@pytest.mark.parametrize("apply", ["direct", "manual"])
async def test_an_attempt_that_raises_the_count_is_taken_back(bridge, model, project, apply):
    fill(project, {"calc.py": unused(4)})
    attempts(model, unused(2))
    model.play(write("more.py", unused(1)))
    attempts(model, unused(3))
    receipt = await bridge.run("Mend it", cwd=project, check=RUFF, apply=apply)
    assert [(one.path, one.removed) for one in receipt.changes] == [("calc.py", 2)]
    assert (receipt.status, receipt.check.remaining, "taken back" in model.last_message(5)) == ("check_failed", 2, True)


async def test_mending_what_a_silent_tool_finds_is_kept_though_the_next_tool_finds_more(bridge, model, project):
    fill(project, {"calc.py": unused(3), "a.c": "bad"})
    model.play(write("a.c", "good"), say("One."), write("calc.py", ""), say("Two."))
    check = f"if grep -q bad a.c; then echo 'a.c:1:1: error: bad'; false; else {RUFF}; fi"
    assert (await bridge.run("Mend it", cwd=project, check=check)).status == "completed"


async def test_an_edit_of_the_same_size_in_the_same_second_is_not_hidden_by_bytecode(bridge, model, project):
    fill(project, {"calc.py": "two = 0\n"})
    model.play(*(step for n in (1, 2) for step in (write("calc.py", f"two = {n}\n"), say("Done."))))
    check = "env -u PYTHONDONTWRITEBYTECODE python3 -c 'import calc; assert calc.two == 2'"
    assert (await bridge.run("Mend it", cwd=project, check=check)).status == "completed"


async def test_what_the_user_saved_meanwhile_is_not_taken_back(bridge, model, project):
    def user_saves(body):
        fill(project, {"calc.py": unused(5)})
        return say("Done.")

    fill(project, {"calc.py": unused(2)})
    model.play(write("calc.py", unused(3)))
    model.otherwise = user_saves
    await bridge.run("Mend it", cwd=project, check=RUFF, apply="direct")
    assert (project / "calc.py").read_text() == unused(5)


async def test_work_under_way_on_a_check_that_passed_is_kept(bridge, model, project):
    fill(project, {"calc.py": ""})
    attempts(model, unused(1))
    receipt = await bridge.run("Refactor", cwd=project, check=RUFF)
    assert (receipt.status, "+import abc" in receipt.diff) == ("check_failed", True)


async def test_a_slip_that_hides_the_other_findings_is_no_progress(bridge, model, project):
    fill(project, {"calc.py": "a = b = c = 0\n", "test_calc.py": SUITE})
    attempts(model, "a = (\n")
    receipt = await bridge.run("Mend it", cwd=project, check=UNITTEST)
    assert (receipt.status, receipt.check.fixed, len(model.requests)) == ("check_failed", None, 4)


async def test_an_unknown_format_is_said_to_be(bridge, model, project):
    model.otherwise = say("Done.")
    check = (await bridge.run("Mend it", cwd=project, check="echo no; false")).check
    assert (check.format, check.remaining) == ("unknown", None)


@pytest.fixture
def red(project):
    """`test_c` fails already, and the task is to mend `a`."""
    fill(project, {"calc.py": "a, b, c = 0, 1, 0\n", "test_calc.py": SUITE})
    return {"cwd": project, "check": f"{UNITTEST} -k test_a", "regression_check": UNITTEST}


async def test_an_old_failure_in_the_suite_does_not_count(bridge, model, red):
    attempts(model, "a, b, c = 1, 1, 0\n")
    receipt = await bridge.run("Mend a", **red)
    suite = receipt.regression_check
    assert (receipt.status, receipt.check.passed, receipt.warnings) == ("completed", True, ())
    assert (suite.passed, suite.exit_code, suite.fixed, suite.new, suite.remaining) == (True, 1, 1, 0, 1)


@pytest.mark.parametrize("mends", [True, False])
async def test_a_new_failure_goes_back_to_the_model(bridge, model, red, mends):
    attempts(model, "a, b, c = 1, 0, 0\n", *["a, b, c = 1, 1, 0\n"] * mends)
    receipt = await bridge.run("Mend a", **red)
    assert ("test_b" in model.last_message(2), "test_c " in model.last_message(2)) == (True, False)
    assert (receipt.status, receipt.regression_check.new) == (("completed", 0) if mends else ("check_failed", 1))


@pytest.mark.parametrize("edit", ["s/def test_b/def _b/", "s/assert calc.b/self.skipTest('')/"])
async def test_a_test_that_has_gone_or_is_skipped_is_a_new_failure(bridge, model, red, edit):
    model.play(shell(f'sed -i "{edit}" test_calc.py'))
    attempts(model, "a, b, c = 1, 0, 0\n")
    receipt = await bridge.run("Mend a", **red)
    assert (receipt.status, "has gone or is now skipped" in receipt.regression_check.output) == ("check_failed", True)


async def test_the_suites_pass_must_be_earned_too(bridge, model, red):
    model.play(shell("sed -i 's/assert calc.b/assert not calc.b/' test_calc.py"))
    attempts(model, "a, b, c = 1, 0, 0\n")
    assert (await bridge.run("Mend a", **red)).status == "needs_review"


async def test_a_new_failure_that_the_old_code_has_too_is_not_blamed_on_the_work(bridge, model, project, red):
    weather = project.parent / "weather"

    def it_turns(body):
        weather.write_text("")
        return write("calc.py", "a, b, c = 1, 1, 0\n")

    fill(project, {"test_calc.py": f"import os\n{SUITE}".replace("calc.b", f"not os.path.exists('{weather}')")})
    model.play(it_turns, say("Done."))
    receipt = await bridge.run("Mend a", **red, mode="bypassPermissions")
    assert (receipt.status, receipt.regression_check.remaining) == ("completed", 2)


@pytest.mark.parametrize(
    ("suite", "status"), [("echo no; false", "check_failed"), (f"{UNITTEST} broken", "needs_review")]
)
async def test_a_suite_that_cannot_show_a_new_failure_does_not_pass_for_it(bridge, model, project, red, suite, status):
    fill(project, {"broken.py": "import nonesuch\n"})
    attempts(model, "a, b, c = 1, 1, 0\n")
    assert (await bridge.run("Mend a", **red | {"regression_check": suite})).status == status


async def test_a_project_can_name_its_suite(model, project, red):
    attempts(model, "a, b, c = 1, 0, 0\n")
    async with Bridge(Settings.load(projects={str(project): {"regression_check": UNITTEST}})) as bridge:
        assert (await bridge.run("Mend a", cwd=project)).status == "check_failed"


async def test_the_suites_first_run_is_reused_while_the_files_are_the_same(bridge, model, project, red):
    async def runs_of_the_suite():
        attempts(model, "a, b, c = 1, 1, 0\n")
        receipt = await bridge.run("Mend a", **red, apply="manual", host=(host := Watcher()))
        assert (receipt.status, receipt.regression_check.fixed) == ("completed", 1)
        return sum(event.title == f"Check: {UNITTEST}" for event in host.of(ToolStarted))

    assert [await runs_of_the_suite(), await runs_of_the_suite()] == [2, 1]
    fill(project, {"notes.txt": ""})
    assert await runs_of_the_suite() == 2


@pytest.mark.parametrize("apply", ["on_success", "manual"])
@pytest.mark.parametrize(("claim", "lands"), [("not calc.a", False), ("calc.c", True)])
async def test_the_suite_runs_again_if_the_users_files_change_before_the_work_lands(
    bridge, model, project, red, apply, claim, lands
):
    def user_adds_a_test(body):
        fill(project, {"test_new.py": SUITE.partition("calc.a")[0] + claim})
        return say("Done.")

    model.play(write("calc.py", "a, b, c = 1, 1, 0\n"), user_adds_a_test)
    model.otherwise = say("Done.")
    receipt = await bridge.run("Mend a", **red | {"check": None}, apply=apply)
    receipt = await bridge.apply(receipt.session_id) if apply == "manual" else receipt
    assert (receipt.status, receipt.applied) == ("completed" if lands else "conflict", lands)


async def test_failures_that_fall_with_their_tests_are_no_progress(bridge, model, project):
    fill(project, {"calc.py": "a = b = c = 0\n", "test_calc.py": SUITE})
    attempts(model, SUITE.partition("    def test_c")[0], path="test_calc.py")
    receipt = await bridge.run("Mend it", cwd=project, check=UNITTEST)
    assert (receipt.status, len(model.requests)) == ("check_failed", 4)


async def test_an_attempt_that_cannot_be_taken_back_whole_is_kept(bridge, model, project):
    fill(project, {"calc.py": unused(1), "run": "true\n"})
    (project / "run").chmod(0o755)
    model.play(shell("rm run"))
    attempts(model, unused(2))
    receipt = await bridge.run("Mend it", cwd=project, check=RUFF)
    assert [one.path for one in receipt.changes] == ["calc.py", "run"]
