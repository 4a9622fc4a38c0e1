import pytest

from ossbridge.checks.answers.claims import claims_a_change
from support.scripted import say, shell


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        ("I’ve updated `app.py` so that it does not crash.", True),
        ("Fixed the off-by-one error.", True),
        ("**Summary**\n- Added a test", True),
        ("The function has been renamed.", True),
        ("Patch applied.", True),
        ("Done. Created notes.txt.", True),
        ("I opened calc.py, found the line with `add()`, and corrected it to:", True),
        ("We read the parser, then rewrote its loop.", True),
        ("I read the commit that moved the parser and renamed it.", False),
        ("I read the log: the commit moved the parser and renamed it.", False),
        ("I read the parser and changed nothing.", False),
        ("All 12 tests pass.", False),
        ("No files have been changed.", False),
        ("I changed nothing: it has already been fixed.", False),
        ("I haven't modified anything.", False),
        ("Once it has been fixed, run the tests.", False),
        ("Fixed-width fonts are used. Added in version 2.", False),
        ("The log says:\n```\nFixed the parser\n```", False),
    ],
)
def test_an_answer_claims_a_change(answer, claims):
    assert claims_a_change(answer) == claims


async def test_a_file_that_was_left_broken_is_warned_of(bridge, model, project):
    model.play(shell("echo 'def f(x:' > a.py; echo 'def f(x): pass' > b.py"), say("Done."))
    [warning] = (await bridge.run("Write them", cwd=project)).warnings
    assert (warning.kind, "a.py" in warning, "b.py" in warning) == ("syntax_broken", True, False)
