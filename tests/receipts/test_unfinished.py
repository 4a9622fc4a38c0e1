import pytest

from ossbridge.receipts.warnings.unfinished import EDIT_FAILED, ONLY_ANNOUNCED, ONLY_SHOWN, gave_up, unfinished

DIFF = "Here is the fix:\n```diff\n-x = 1\n+x = 2\n```"
CODE = "Change the line in a.py to:\n```python\nx = 2\n```"


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ("Let me open a.py and change the value.", ONLY_ANNOUNCED),
        ("The bug is in total(). Now I’ll fix it.", ONLY_ANNOUNCED),
        ("We need to look at the tests.", ONLY_ANNOUNCED),
        ("Okay, I'm going to start by reading the file:", ONLY_ANNOUNCED),
        ("I'll update it to:\n```\nx = 2\n```", ONLY_ANNOUNCED),
        ("Let me fix your function.", ONLY_ANNOUNCED),
        (DIFF, ONLY_SHOWN),
        (DIFF.replace("\n", "\r\n"), ONLY_SHOWN),
        (CODE, ONLY_SHOWN),
        ("--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = 1\n+x = 2", ONLY_SHOWN),
        ("*** Begin Patch\n*** Update File: a.py\n@@\n+x = 2\n*** End Patch", ONLY_SHOWN),
        ("Here's the updated file:\n```\nx = 2\n```\nThat fixes it.", ONLY_SHOWN),
        (f"b.py already has the value, but a.py lacks it. {DIFF}", ONLY_SHOWN),
        ("Nothing needs changing.", None),
        ("Let me check. The value is 2 already, so no change is needed.", None),
        ("It is already correct. The last commit did it:\n```diff\n-x = 1\n+x = 2\n```", None),
        ("The value is 2, set in a.py:1:\n```\nx = 2\n```", None),
        ("All 12 tests pass. Let me know if I should run more.", None),
        ("It is a cache. If you like, I'll add a comment.", None),
        ("It is used twice. I'll leave it as it is.", None),
        ("Pros and cons:\n- slow\n+ simple", None),
        ("", None),
    ],
)
def test_an_answer_after_which_nothing_changed(answer, found):
    assert unfinished(answer, changed=False, last_edit_failed=False) == found


@pytest.mark.parametrize(
    ("answer", "last_edit_failed", "found"),
    [
        (DIFF, False, None),
        ("Done. To try it, I'll run:\n```\npytest\n```", False, None),
        ("Fixed a.py. We should add a test for it.", False, None),
        ("a.py is done. Next, I will update b.py.", False, ONLY_ANNOUNCED),
        ("Done.", True, EDIT_FAILED),
        ("I updated it, and no changes are needed elsewhere.", True, EDIT_FAILED),
        ("b.py already has the new value.", True, None),
    ],
)
def test_an_answer_after_a_change(answer, last_edit_failed, found):
    assert unfinished(answer, changed=True, last_edit_failed=last_edit_failed) == found


@pytest.mark.parametrize(
    ("prompt", "found"),
    [
        ("How would I set x to 2?", None),
        ("Write a patch for it, but do not apply it.", None),
        ("Why is x wrong? Fix it.", ONLY_SHOWN),
        ("Can you set x to 2?", ONLY_SHOWN),
    ],
)
def test_code_is_an_answer_to_a_question(prompt, found):
    assert unfinished(DIFF, changed=False, last_edit_failed=False, prompt=prompt) == found


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("I cannot do this.", True),
        ("I’m sorry, but I can’t complete the task without a database.", True),
        ("I need the API key.", True),
        ("There are two parsers. Which one should I change?", True),
        ("Could you clarify what the limit is?", True),
        ("This cannot be done: the tests contradict each other.", True),
        ("I cannot find any bug, so nothing needs changing.", False),
        ('The script prints "I cannot continue" and exits.', False),
        ("The parser cannot do this, since it has no lookahead.", False),
        ("It passes. If it fails for you, please provide the log.", False),
        ("All is well. Would you like me to add tests?", False),
    ],
)
def test_giving_up_is_told_from_reporting(answer, expected):
    assert gave_up(answer) is expected
