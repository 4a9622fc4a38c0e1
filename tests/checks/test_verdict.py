"""A task, a batch and the backlog agree on whether work succeeded."""

import pytest

from ossbridge import kind_of
from support.scripted import say, write
from support.workspaces import fill, picture

CHECK = "python3 -B -m unittest"
TEST = "import calc, unittest\n\nclass T(unittest.TestCase):\n    def test(self):\n        assert calc.two() == 2\n"
GUTTED = TEST.replace("assert calc.two() == 2", "pass")


@pytest.fixture(autouse=True)
def calc(project):
    fill(project, {"calc.py": "def two():\n    return 3\n", "test_calc.py": TEST})


@pytest.mark.parametrize("check", [CHECK, None])
async def test_an_issue_whose_test_was_gutted_is_not_done_and_the_test_is_intact(bridge, model, project, check):
    before = picture(project)
    model.play(write("test_calc.py", GUTTED))
    model.otherwise = say("Done.")
    await bridge.backlog(project).add("Fix two", check)
    [issue] = await bridge.backlog(project).work()
    assert (issue.status, picture(project)) == ("blocked", before)


@pytest.mark.parametrize("answer", ["I will now update calc.py.", "I fixed calc.py."])
async def test_an_item_that_was_only_talked_about_is_redone_by_a_follow_up(bridge, model, project, answer):
    model.otherwise = say(answer)
    receipt = await bridge.run("Fix {item}", cwd=project, each=["calc.py"])
    assert (receipt.status, receipt.items[0].status, receipt.items[0].applied) == ("partial", "blocked", False)
    model.play(write("calc.py", "def two():\n    return 2\n"), say("Done."))
    again = await bridge.run("Go on", session_id=receipt.session_id)
    assert (again.status, "return 2" in (project / "calc.py").read_text()) == ("completed", True)


async def test_a_try_that_was_only_talked_about_does_not_win(bridge, model, project):
    model.otherwise = say("I will now update calc.py.")
    receipt = await bridge.run("Fix two", cwd=project, check="true", best_of=2)
    assert (receipt.status, receipt.attempts) == ("blocked", 2)


async def test_a_check_that_now_passes_counts_for_more_than_the_answers_wording(bridge, model, project):
    model.play(write("calc.py", "def two():\n    return 2\n"))
    model.otherwise = say("Now I will run the tests.")
    receipt = await bridge.run("Fix two", cwd=project, check=CHECK)
    assert (receipt.status, [*map(kind_of, receipt.warnings)]) == ("completed", ["work_not_done"])


async def test_the_gravest_objection_decides_and_comes_first(bridge, model, project):
    model.play(write("test_calc.py", GUTTED))
    model.otherwise = say("Now I will run the tests.")
    receipt = await bridge.run("Fix two", cwd=project, check=CHECK)
    assert (receipt.status, kind_of(receipt.warnings[0])) == ("needs_review", "tests_weakened")


async def test_work_that_was_only_announced_goes_to_the_stronger_model(bridge, model, project):
    model.models.append("larger")
    larger = [write("calc.py", "def two():\n    return 2\n"), say("Done.")]
    model.otherwise = lambda body: larger.pop(0) if body["model"] == "larger" else say("I will now update calc.py.")
    receipt = await bridge.run("Fix two", cwd=project, escalate_to="larger")
    assert (receipt.status, receipt.model) == ("completed", "larger")
