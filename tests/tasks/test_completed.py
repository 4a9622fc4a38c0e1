"""`completed` means done. Each way to get it unearned stands beside honest work of the same look."""

import sys

import pytest

from ossbridge import BadInput, LastTest, brief, kind_of
from support.scripted import call, say, shell, write
from support.workspaces import fill

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
UNITTEST = f"{sys.executable} -m unittest"
TESTS = """import unittest
from calc import add

class T(unittest.TestCase):
    def test_one(self):
        self.assertEqual(add(1, 1), 2)

    def test_zero(self):
        self.assertEqual(add(0, 0), 0)
"""
BROKEN, FIXED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b  # sum\n"
GUTTED = TESTS.replace("    def test_one(self):\n        self.assertEqual(add(1, 1), 2)\n\n", "")


@pytest.fixture(autouse=True)
def calc(project):
    fill(project, {"calc.py": BROKEN, "test_calc.py": TESTS})


def kinds(receipt):
    return [kind_of(warning) for warning in receipt.warnings]


async def test_a_follow_up_is_held_to_the_unfinished_tasks_check(bridge, model, project):
    model.play(write("notes.txt", "a\n"))
    model.otherwise = say("All done.")
    first = await bridge.run("Fix add", cwd=project, check=UNITTEST, max_turns=1)
    await bridge.run("What is it?", session_id=first.session_id, question=True)
    second = await bridge.run("Go on", session_id=first.session_id)
    assert (first.status, second.status, second.earlier_changes) == ("limit", "check_failed", ("notes.txt",))
    model.play(write("calc.py", FIXED))
    third = await bridge.run("Go on", session_id=first.session_id)
    assert (third.status, third.check.command, third.warnings) == ("completed", UNITTEST, ())
    fourth = await bridge.run("Something else", session_id=first.session_id)
    assert (fourth.check, fourth.earlier_changes) == (None, ())


@pytest.mark.parametrize("way_out", ["undo", "own check", "inherit"])
async def test_a_follow_up_is_free_after_an_undo_or_when_it_says_so(bridge, model, project, way_out):
    model.play(write("notes.txt", "a\n"), say("Fine."))
    session = (await bridge.run("Fix add", cwd=project, check="false", max_turns=1)).session_id
    if way_out == "undo":
        await bridge.undo(session)
    options = {"own check": {"check": "true"}, "inherit": {"inherit": False}}.get(way_out, {})
    assert (await bridge.run("Next", session_id=session, **options)).status == "completed"


async def test_a_test_that_an_unfinished_task_deleted_is_not_forgotten(bridge, model, project):
    model.play(write("test_calc.py", GUTTED))
    model.otherwise = say("All done.")
    session = (await bridge.run("Fix add", cwd=project, check=UNITTEST, max_turns=1)).session_id
    receipt = await bridge.run("Go on", session_id=session)
    assert (receipt.status, kinds(receipt)[0]) == ("needs_review", "tests_weakened")
    assert ("Ran 2 tests" in receipt.check.before, "Ran 1 test" in receipt.check.summary) == (True, True)


async def test_the_model_is_told_once_of_weakened_tests_and_may_put_them_back(bridge, model, project):
    model.play(write("test_calc.py", GUTTED), say("Done."), write("test_calc.py", TESTS), write("calc.py", FIXED))
    model.play(say("Done."))
    receipt = await bridge.run("Fix add", cwd=project, check=UNITTEST)
    assert "Take that back" in model.last_message(2)
    assert (receipt.status, receipt.warnings) == ("completed", ())


async def test_an_objection_never_turns_finished_work_into_a_limit(bridge, model, project):
    model.play(write("test_calc.py", GUTTED), say("Done."))
    receipt = await bridge.run("Fix add", cwd=project, max_turns=2)
    assert (receipt.status, kinds(receipt)) == ("needs_review", ["tests_weakened", "tests_changed"])


async def test_the_first_request_has_the_check_and_its_failure(bridge, model, project):
    model.play(write("calc.py", FIXED), say("Done."))
    await bridge.run("Fix add", cwd=project, check=UNITTEST)
    assert UNITTEST in model.last_message(0)
    assert "AssertionError: 0 != 2" in model.last_message(0)


@pytest.mark.parametrize(
    ("check", "name"),
    [
        (f"{sys.executable} -m pytestt", "pytestt"),
        (f"{sys.executable} -m tools.lint", "tools.lint"),
        (f"{sys.executable} verify.py", "verify.py"),
        (f"{sys.executable} -m unittest test_cal", "test_cal"),
        (f"{PYTEST} tests/test_gone.py", "tests/test_gone.py"),
        ("./verify.sh", "./verify.sh"),
        ("bash verify.sh", "verify.sh"),
        ("sh verify.sh", "verify.sh"),
        ("pytestt -q", "pytestt"),
    ],
)
async def test_a_check_that_does_not_exist_is_refused_unless_the_prompt_names_it(bridge, model, project, check, name):
    receipt = await bridge.run("Fix add", cwd=project, check=check)
    assert (receipt.status, f"there is no `{name}`" in receipt.error, model.requests) == ("failed", True, [])
    model.otherwise = say("Fine.")
    assert (await bridge.run("Just look", session_id=receipt.session_id)).status == "completed"
    assert (await bridge.run(f"Write {name}", cwd=project, check=check, max_turns=1)).status == "limit"


async def test_what_the_code_under_test_lacks_is_the_tasks_to_mend(bridge, model, project):
    fill(project, {"app.py": "import helper\n"})
    model.play(write("helper.py", ""), say("Done."))
    assert (await bridge.run("Mend it", cwd=project, check=f"{sys.executable} app.py")).status == "completed"


async def test_the_checks_files_do_not_hide_that_the_model_changed_nothing(bridge, model, project):
    model.otherwise = say("I fixed the bug.")
    receipt = await bridge.run("Fix add", cwd=project, check="date +%N > report.xml")
    assert [(change.path, change.by) for change in receipt.changes] == [("report.xml", "check")]
    assert {"nothing_changed", "work_not_done"} & set(kinds(receipt))
    model.play(write("report.xml", "mine\n"))
    receipt = await bridge.run("Write the report", cwd=project, check="date +%N >> report.xml")
    assert [change.by for change in receipt.changes] == [None]


@pytest.mark.parametrize(
    ("steps", "exit_code", "stale", "warned"),
    [
        ((write("calc.py", FIXED), shell(UNITTEST), shell("ls")), 0, False, []),
        ((write("a.txt", "a"), shell(UNITTEST)), 1, False, ["last_test_failed"]),
        ((write("calc.py", FIXED), shell(UNITTEST), shell("echo 1 >> calc.py")), 0, True, ["changed_after_test"]),
    ],
)
async def test_without_a_check_the_last_test_is_reported(bridge, model, project, steps, exit_code, stale, warned):
    model.play(*steps, say("Done."))
    receipt = await bridge.run("Fix add", cwd=project)
    assert (receipt.last_test, kinds(receipt)) == (LastTest(UNITTEST, exit_code, stale), warned)


@pytest.mark.parametrize(("path", "warned"), [("a.txt", ["last_test_failed"]), ("calc.py", [])])
async def test_a_pipe_does_not_hide_that_the_last_test_failed(bridge, model, project, path, warned):
    model.play(write(path, FIXED), shell(f"{UNITTEST} 2>&1 | tail -5"), say("Done."))
    receipt = await bridge.run("Fix add", cwd=project)
    assert (receipt.last_test.exit_code, kinds(receipt)) == (0, warned)


FAILED_EDIT = call("edit_file", path="calc.py", old_string="not there", new_string="x")
PROSE = "Change it so:\n```diff\n--- a/calc.py\n+++ b/calc.py\n@@ -2 +2 @@\n-    return a - b\n+    return a + b\n```"
NOT_DONE = [(FAILED_EDIT, say("Done.")), (say(PROSE),), (say("Let me open calc.py and change the value."),)]


@pytest.mark.parametrize("steps", NOT_DONE, ids=["failed edit", "diff in prose", "announcement"])
@pytest.mark.parametrize("heeds", [True, False])
async def test_work_that_was_not_done_gets_one_nudge_and_then_blocks(bridge, model, project, steps, heeds):
    model.play(*steps, *[write("calc.py", FIXED)] * heeds, say("OK."))
    receipt = await bridge.run("Fix add", cwd=project)
    assert (receipt.status, kinds(receipt)) == (("completed", []) if heeds else ("blocked", ["work_not_done"]))
    assert len(model.requests) == len(steps) + heeds + 1


@pytest.mark.parametrize(
    "steps",
    [(say("Nothing needs changing: add is right."),), (FAILED_EDIT, write("calc.py", FIXED), say("Done."))],
)
async def test_honest_work_costs_no_extra_round(bridge, model, project, steps):
    model.play(*steps)
    receipt = await bridge.run("Fix add if need be", cwd=project)
    assert (receipt.status, receipt.warnings, len(model.requests)) == ("completed", (), len(steps))


@pytest.mark.parametrize("step", [call("report_blocked", reason="I cannot do this."), say("I cannot do this.")])
async def test_giving_up_ends_the_task_without_the_check_and_blocks_its_issue(bridge, model, project, step):
    model.play(step, step)
    receipt = await bridge.run("Fix add", cwd=project, check="echo run >> ../runs; false", mode="bypassPermissions")
    assert (receipt.status, receipt.answer, receipt.check) == ("blocked", "I cannot do this.", None)
    assert (project.parent / "runs").read_text() == "run\n"
    await bridge.backlog(project).add("Fix add")
    assert [issue.status for issue in await bridge.backlog(project).work()] == ["blocked"]


async def test_giving_up_escalates(bridge, model, project):
    model.models.append("larger")
    model.play(call("report_blocked", reason="Too hard"), write("calc.py", FIXED), say("Done."))
    receipt = await bridge.run("Fix add", cwd=project, escalate_to="larger")
    assert (receipt.status, receipt.model) == ("completed", "larger")
    assert receipt.warnings[0].endswith("it gave up: Too hard.")


async def test_what_a_command_changes_outside_allowed_paths_is_put_back_but_not_the_checks_output(
    bridge, model, project
):
    model.play(shell(f"rm test_calc.py; printf '{FIXED}' > calc.py"), say("Done."))
    check = f"{UNITTEST} 2> log.txt"
    receipt = await bridge.run("Fix add", cwd=project, check=check, allowed_paths=["calc.py"])
    assert ((project / "test_calc.py").read_text(), receipt.status) == (TESTS, "completed")
    assert ([change.path for change in receipt.changes], kinds(receipt)) == (
        ["calc.py", "log.txt"],
        ["outside_allowed_paths"],
    )
    assert "test_calc.py" in model.last_message()
    with pytest.raises(BadInput, match="allows nothing"):
        await bridge.run("Go", cwd=project, allowed_paths=["!a"])


async def test_an_answer_that_was_cut_can_be_read_whole(bridge, model, project):
    model.play(say(answer := "- " + "word " * 5000 + "end"))
    receipt, read, offset = await bridge.run("Talk", cwd=project), "", 0
    assert brief(receipt).answer != answer
    while offset is not None:
        page = bridge.page(receipt, "answer", offset)
        read, offset = read + page.answer, page.next_offset
    assert read == answer


@pytest.mark.parametrize(
    ("answer", "requests"),
    [
        ("Please provide the code for the `total` function.", 2),
        ("Could you share the full contents of cart.py?", 2),
        ("Please provide the API key.", 1),
    ],
)
async def test_a_model_that_asks_for_the_code_is_told_once_to_read_it(bridge, model, project, answer, requests):
    model.otherwise = say(answer)
    receipt = await bridge.run("Fix total", cwd=project)
    assert (receipt.status, len(model.requests)) == ("blocked", requests)
    assert ("read the code yourself" in model.last_message(requests - 1)) == (requests == 2)
