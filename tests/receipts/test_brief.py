import json

import pytest

from ossbridge import BadInput, Change, CheckResult, Receipt, brief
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
        diff=huge,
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
