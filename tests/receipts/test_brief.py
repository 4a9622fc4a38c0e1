import json

import pytest

from ossbridge import BadInput, Change, CheckResult, Receipt, brief
from ossbridge.receipt import Item, LastTest
from ossbridge.receipts.brief import page
from support.scripted import say, shell


def test_a_small_receipt_is_whole_and_has_no_empty_fields():
    receipt = Receipt("completed", "s", "/p", answer="Done.", diff="+a\n", changes=(Change("a", "added", 1),))
    assert brief(receipt).to_dict() == {
        "status": "completed",
        "session_id": "s",
        "cwd": "/p",
        "answer": "Done.",
        "changes": [{"path": "a", "kind": "added", "added": 1, "removed": 0}],
        "diff": "+a\n",
    }


@pytest.mark.parametrize("letter", ["x", "\n", "\x01", "😀"])
def test_any_receipt_fits_and_says_what_was_cut(letter):
    huge = letter * 100_000
    receipt = Receipt(
        "check_failed",
        "s",
        "/p",
        answer=huge,
        error=huge,
        diff="diff --git a/a b/a\n@@ -1 +1 @@\n-a\n+" + huge.replace("\n", "\n+"),
        data=[huge],
        conflicts=(huge[:200],) * 500,
        earlier_changes=(huge[:200],) * 500,
        steps=(huge,) * 5,
        last_test=LastTest(huge, 1, True),
        items=(Item(huge, "s", "failed", False, huge, huge[:3000], (huge,) * 9, huge),) * 20,
        changes=tuple(Change(f"folder/{number}.py", "added", 1) for number in range(5000)),
        check=CheckResult(huge, False, 1, huge + "the end"),
        warnings=("Tests were deleted.", *(f"{number} {huge}" for number in range(300))),
    )
    short = brief(receipt)
    assert max(len(json.dumps(short.to_dict())), len(short.to_text())) < 10_000
    assert short.warnings[0] == "Tests were deleted."
    assert short.check.output.endswith("the end")
    assert all("get_task" in text for text in (short.answer, short.diff, short.warnings[-1]))


async def test_pages_add_up_to_all_that_was_cut(bridge, model, project):
    answer = "".join(f"Point {number}. " for number in range(3000))
    model.play(shell("for n in $(seq 300); do seq 20 > file$n.txt; done"), say(answer))
    receipt = await bridge.run("Go", cwd=project, mode="bypassPermissions")
    whole = {}
    for part in ("diff", "transcript"):
        whole[part], offset = "", 0
        while offset is not None:
            page = bridge.page(receipt, part, offset)
            assert len(page.to_json()) < 10_000
            whole[part], offset = whole[part] + getattr(page, part), page.next_offset
    assert whole["diff"] == receipt.diff
    assert answer in whole["transcript"]
    assert all(f"added file{number}.txt" in whole["transcript"] for number in range(1, 301))
    with pytest.raises(BadInput, match="offset"):
        bridge.page(receipt, "diff", 10**9)


def batch(count, failing=()):
    answer = "It parses the settings file, and has no callers outside of its own package."
    items = (
        Item(f"src/package/module_{n}.py", f"{n:012}", "blocked" if n in failing else "completed", answer=answer)
        for n in range(count)
    )
    return Receipt("partial" if failing else "completed", "s", "/p", items=tuple(items))


def test_fifty_short_answers_fit_one_receipt():
    assert brief(batch(50)) == batch(50)


def test_a_longer_batch_keeps_its_failures_and_says_how_to_get_the_rest():
    whole = batch(500, failing={7, 250, 499})
    short = brief(whole)
    assert len(short.to_json()) < 10_000
    assert short.items == (*whole.items[: len(short.items) - 2], whole.items[250], whole.items[499])
    (note,) = short.warnings
    assert note.startswith(f"{(left := 500 - len(short.items))} more items are not shown ({left} completed).")
    assert 'include="transcript"' in note


def test_data_is_whole_or_left_out_with_a_note():
    fitting, large = list(range(1_500)), list(range(3_000))
    short = brief(Receipt("completed", "s", "/p", answer=json.dumps(fitting), data=fitting))
    assert (short.data, short.warnings) == (fitting, ())
    short = brief(Receipt("completed", "s", "/p", data=large, items=(Item("a", "s", "completed", data=large),)))
    assert (short.data, short.items[0].data) == (None, None)
    assert all("`data` has 16,890 characters and is left out" in one.warnings[0] for one in (short, *short.items))


@pytest.mark.parametrize("part", ["answer", "steps"])
def test_an_answer_and_the_steps_can_be_paged_through(part):
    steps = [f"Read file{number}.py" for number in range(3_000)]
    text, pages, offset = "".join(f"{step}\n" for step in steps), [], 0
    while offset is not None:
        pages.append(page(Receipt("completed", "s", "/p"), part, text, offset))
        offset = pages[-1].next_offset
    assert max(len(one.to_json()) for one in pages) < 10_000
    assert [line for one in pages for line in one.steps or one.answer.splitlines()] == steps


@pytest.mark.parametrize(
    ("hit", "miss"),
    [
        ("Yes, {0}:12 writes to the database.", "No, {0} only reads from it."),
        ("No. It leaves the file open.", "Yes. It closes every file."),
        ("This file writes to the database.", "This file does not write to the database."),
    ],
)
def test_a_sweep_in_prose_shows_all_its_hits(hit, miss):
    names = [f"src/module_{number}.py" for number in range(115)]
    answers = {name: (hit if name in names[::17] else miss).format(name) + " More words." * 25 for name in names}
    items = tuple(Item(name, "0" * 12, "completed", answer=answer) for name, answer in answers.items())
    shown = {item.item: item.answer for item in brief(Receipt("completed", "s", "/", items=items)).items}
    assert [shown.get(name) for name in names[::17]] == [answers[name] for name in names[::17]]


def test_the_first_page_says_which_check_failed():
    passed, failed = CheckResult("pytest a", True, 0, "x" * 9_000), CheckResult("pytest", False, 1, "y" * 9_000, new=2)
    receipt = Receipt("check_failed", "s", "/p", check=passed, regression_check=failed)
    first, second = (page(receipt, "diff", "+line\n" * 5_000, offset) for offset in (0, 6))
    assert (first.check.passed, first.regression_check) == (True, CheckResult("pytest", False, 1, new=2))
    assert (second.check, second.regression_check) == (None, None)
