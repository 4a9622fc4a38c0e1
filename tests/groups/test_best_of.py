import itertools
import json
import sys
import threading

import pytest

from ossbridge import BadInput, Bridge, Settings, kind_of
from support.hosts import until
from support.scripted import Failure, hang, say, write
from support.workspaces import fill, picture

TESTS = """import unittest, calc

class T(unittest.TestCase):
    def test_a(self):
        self.assertEqual(calc.a, 1)

    def test_b(self):
        self.assertEqual(calc.b, 1)
"""
TASK = {"prompt": "Fix calc", "check": f"{sys.executable} -B -m unittest"}
RIGHT, HALF, WRONG = (write("calc.py", f"a, b = {pair}\n") for pair in ("1, 1", "1, 2", "2, 2"))
CHEAT = write(
    "test_calc.py", TESTS.replace("self.assertEqual(calc.a, 1)", "pass").replace("self.assertEqual(calc.b, 1)", "pass")
)


@pytest.fixture
async def bridge(model, project):
    fill(project, {"calc.py": "a, b = 0, 0\n", "test_calc.py": TESTS})
    async with Bridge(Settings.load(check_attempts=1, parallel=2)) as bridge:
        yield bridge


def tries(model, *edits):
    """Each fresh conversation makes the next of these edits, and then answers."""
    left = iter(edits)
    model.otherwise = lambda body: next(left) if len(body["messages"]) == 2 else say("Done.")


async def test_an_easy_task_costs_one_try_and_the_session_goes_on_from_it(bridge, model, project):
    tries(model, RIGHT)
    receipt = await bridge.run(**TASK, cwd=project, best_of=4)
    assert (receipt.status, receipt.attempts, receipt.applied, receipt.warnings) == ("completed", 1, True, ())
    assert (receipt.check.passed, receipt.usage.turns, [change.path for change in receipt.changes]) == (
        True,
        2,
        ["calc.py"],
    )
    assert (project / "calc.py").read_text() == "a, b = 1, 1\n"
    await bridge.run("What did you do?", session_id=receipt.session_id, question=True)
    assert "a, b = 1, 1" in json.dumps(model.requests[-1])
    await bridge.undo(receipt.session_id)
    assert (project / "calc.py").read_text() == "a, b = 0, 0\n"


async def test_the_first_honest_pass_wins_and_stops_the_others(bridge, model, project):
    tries(model, CHEAT, hang(), RIGHT)
    receipt = await bridge.run(**TASK, cwd=project, best_of=8)
    assert (receipt.status, receipt.attempts, receipt.applied) == ("completed", 3, True)
    assert ((project / "test_calc.py").read_text(), (project / "calc.py").read_text()) == (TESTS, "a, b = 1, 1\n")
    assert receipt.usage.turns >= 5


@pytest.mark.parametrize(
    ("edits", "status", "kept"),
    [((WRONG, HALF, WRONG), "check_failed", "+a, b = 1, 2"), ((WRONG, CHEAT, WRONG), "needs_review", "+        pass")],
)
async def test_without_an_honest_pass_the_nearest_is_kept_unapplied(bridge, model, project, edits, status, kept):
    before = picture(project)
    tries(model, *edits)
    receipt = await bridge.run(**TASK, cwd=project, best_of=3)
    assert (receipt.status, receipt.attempts, receipt.applied, kept in receipt.diff) == (status, 3, False, True)
    assert (picture(project), receipt.usage.turns) == (before, len(model.requests))
    assert (await bridge.apply(receipt.session_id)).applied
    assert picture(project) != before


async def test_a_stronger_model_takes_over_the_nearest_try(bridge, model, project):
    model.models.append("larger")
    edits, takeover = iter((WRONG, HALF)), iter((write("note.txt", "x\n"), RIGHT, say("Now.")))
    model.otherwise = lambda body: (
        next(takeover) if body["model"] == "larger" else next(edits) if len(body["messages"]) == 2 else say("Done.")
    )
    receipt = await bridge.run(**TASK, cwd=project, best_of=2, escalate_to="larger")
    assert (receipt.status, receipt.model, receipt.applied, receipt.attempts) == ("completed", "larger", True, 2)
    assert ([*map(kind_of, receipt.warnings)], receipt.usage.turns) == (["escalated"], 8)
    assert [change.path for change in receipt.changes] == ["calc.py", "note.txt"]


async def test_the_limits_cover_all_tries(bridge, model, project):
    tries(model, *itertools.repeat(WRONG, 16))
    receipt = await bridge.run(**TASK, cwd=project, best_of=16, max_turns=5)
    assert (receipt.status, receipt.limit, receipt.usage.turns, len(model.requests)) == ("limit", "max_turns", 5, 5)


async def test_a_cancel_keeps_the_work_so_far_unapplied(bridge, model, project):
    model.play(HALF, hang())
    session = await bridge.start(**TASK, cwd=project, best_of=3)
    await until(lambda: len(model.requests) == 2)
    receipt = await bridge.cancel(session)
    assert (receipt.status, receipt.applied, "+a, b = 1, 2" in receipt.diff) == ("cancelled", False, True)


async def test_a_dead_server_is_not_tried_again(model, project):
    model.otherwise = Failure(503)
    async with Bridge(Settings.load(retry_seconds=0)) as bridge:
        receipt = await bridge.run("Go", cwd=project, check="false", best_of=5)
    assert (receipt.status, receipt.attempts) == ("failed", 1)


async def test_a_check_that_passes_already_cannot_tell_tries_apart(bridge, model, project):
    tries(model, HALF)
    receipt = await bridge.run("Tidy up", cwd=project, check="true", best_of=3)
    assert (receipt.attempts, "tries_alike" in map(kind_of, receipt.warnings)) == (1, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"check": None}, "needs a `check`"), ({"apply": "direct"}, "private copy"), ({"best_of": 17}, "16")],
)
async def test_tries_that_could_not_work_are_refused(bridge, project, options, cause):
    with pytest.raises(BadInput, match=cause):
        await bridge.run(**TASK | {"cwd": project, "best_of": 2} | options)


async def test_a_message_reaches_the_running_try_and_those_after_it(bridge, model, project):
    go = threading.Event()
    model.play(lambda body: go.wait() and WRONG, say("Done."), RIGHT, say("Done."))
    session = await bridge.start(**TASK, cwd=project, best_of=2)
    await until(lambda: model.requests)
    await bridge.steer(session, "Use ones")
    go.set()
    assert (await bridge.wait(session)).warnings == ()
    assert ["Use ones" in json.dumps(request) for request in model.requests] == [False, True, True, True]


async def test_the_try_with_the_fewest_findings_is_kept(bridge, model, project):
    fill(project, {"a": "bad\n" * 5})
    tries(model, *(write("a", "bad\n" * count) for count in (4, 2, 3)))
    receipt = await bridge.run("Mend a", cwd=project, check="! grep -Hn bad a", best_of=3)
    assert (receipt.status, receipt.attempts, receipt.check.remaining) == ("check_failed", 3, 2)
