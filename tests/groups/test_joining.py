"""A group's items join in one copy, are checked whole, and land together."""

import json
import sys

import pytest

from ossbridge import BadInput, Bridge, Item, Receipt, Settings, brief
from ossbridge.receipt import MadeCommit
from ossbridge.workspace.diff.lines import merge
from support.hosts import until
from support.items import plays, statuses
from support.scripted import hang, shell, write
from support.workspaces import fill, picture

PYTHON = f"{sys.executable} -B"


@pytest.fixture(autouse=True)
def one_attempt(home, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_CHECK_ATTEMPTS", "1")


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("mends", [True, False])
async def test_an_item_that_breaks_another_gets_one_redo_and_the_rest_is_delivered(model, project, order, mends):
    fill(project, {"lib.py": "def old(): pass\n"})

    def step(item, prompts):
        if item == "b":
            alias = "old = new\n" * (mends and len(prompts) == 2)
            return shell(f"printf 'def new(): pass\n{alias}' > lib.py; echo 'from lib import new' > b.py")
        return write(f"{item}.py", "from lib import old\n" if item == "a" else "")

    plays(model, step)
    async with Bridge(Settings.load(parallel=1)) as bridge:
        receipt = await bridge.run("Do <<{item}>>", cwd=project, each=[*order, "c"], check=PYTHON + " {item}.py")
    assert statuses(receipt) == {"a": "completed", "b": "completed" if mends else "check_failed", "c": "completed"}
    assert (receipt.status, receipt.applied) == ("completed" if mends else "partial", True)
    assert ("old" in (project / "lib.py").read_text(), (project / "b.py").exists()) == (True, mends)
    assert "cannot import name 'old'" in json.dumps(model.requests[-1])
    assert receipt.usage.turns == len(model.requests) == 8


async def test_twelve_items_that_add_a_line_to_one_file_all_land_without_a_redo(bridge, model, project):
    fill(project, {"list.txt": "first\n"})
    plays(model, lambda item, prompts: shell(f"echo {item} >> list.txt"))
    names = [f"line{number}" for number in range(12)]
    receipt = await bridge.run("Add <<{item}>>", cwd=project, each=names, check="grep -qx {item} list.txt")
    assert (receipt.status, len(model.requests)) == ("completed", 24)
    assert sorted((project / "list.txt").read_text().split()) == sorted(["first", *names])


async def test_items_that_change_the_same_line_are_redone_on_top_of_each_other(bridge, model, project):
    fill(project, {"list.txt": "first\n"})
    plays(model, lambda item, prompts: shell(f"sed -i 's/$/ {item}/' list.txt"))
    receipt = await bridge.run("Add <<{item}>>", cwd=project, each=list("wxyz"), check="grep -qw {item} list.txt")
    assert (receipt.status, sorted((project / "list.txt").read_text().split())) == ("completed", ["first", *"wxyz"])


async def test_an_item_whose_lines_the_user_has_changed_meanwhile_is_redone(bridge, model, project):
    fill(project, {"a": "old\n", "b": "old\n"})

    def step(item, prompts):
        if (item, len(prompts)) == ("b", 1):
            (project / "b").write_text("mine\n")
        return shell(f"sed -i 's/$/ new/' {item}")

    plays(model, step)
    receipt = await bridge.run("Do <<{item}>>", cwd=project, each=["a", "b"], check="grep -q new {item}")
    assert (receipt.status, [(project / name).read_text() for name in "ab"]) == (
        "completed",
        ["old new\n", "mine new\n"],
    )


async def test_a_manual_batch_is_checked_again_when_it_is_applied_to_changed_files(bridge, model, project):
    fill(project, {"needed": ""})
    plays(model, lambda item, prompts: write(item, "new\n"))
    batch = await bridge.run("Do <<{item}>>", cwd=project, each=["a"], check="cat {item} needed", apply="manual")
    (project / "needed").unlink()
    assert ((await bridge.apply(batch.session_id)).status, list(project.iterdir())) == ("conflict", [])


async def test_five_alike_failures_stop_it_and_a_follow_up_goes_on_from_their_work(model, project):
    plays(model, lambda item, prompts: shell(f"echo {len(prompts)} >> {item}"))
    async with Bridge(Settings.load(parallel=1)) as bridge:
        first = await bridge.run("Do <<{item}>>", cwd=project, each=list("abcdefg"), check="grep -q 2 {item}")
        assert [*statuses(first).values()] == ["check_failed"] * 5 + ["skipped"] * 2
        assert all(words in first.error for words in ("failed in the same way", "5 check_failed", "2 skipped"))
        second = await bridge.run("Again", session_id=first.session_id)
    assert [*statuses(second).values()] == ["completed"] * 5 + ["check_failed"] * 2
    assert (project / "a").read_text() == "1\n2\n"


async def test_five_different_failures_do_not_stop_it(model, project):
    plays(model, lambda item, prompts: write(item, item * 3))
    async with Bridge(Settings.load(parallel=1)) as bridge:
        receipt = await bridge.run("Do <<{item}>>", cwd=project, each=list("abcdef"), check="cat {item}; false")
    assert set(statuses(receipt).values()) == {"check_failed"}


async def test_one_apply_takes_the_items_that_need_a_review_and_are_named(bridge, model, project):
    fill(project, {f"check_{name}.sh": "exit 1\n" for name in "abc"})
    plays(model, lambda item, prompts: write(f"check_{item}.sh", "exit 0\n"))
    batch = await bridge.run("Do <<{item}>>", cwd=project, each=list("abc"), check="sh check_{item}.sh")
    assert (set(statuses(batch).values()), "3 needs_review" in batch.error) == ({"needs_review"}, True)
    receipt = await bridge.apply(batch.session_id, ["a", "check_c.sh"])
    assert [item.applied for item in receipt.items] == [True, False, True]
    assert [(project / f"check_{name}.sh").read_text()[5] for name in "abc"] == ["0", "1", "0"]
    assert (await bridge.wait(batch.items[0].session_id)).applied
    assert (await bridge.apply(batch.session_id, ["b"])).status == "completed"
    assert len((await bridge.undo(batch.session_id)).undone) == 3


async def test_what_was_finished_before_a_cancel_is_not_run_again_and_can_be_applied(model, project):
    plays(model, lambda item, prompts: hang() if item == "b" and len(prompts) == 1 else write(item, "new\n"))
    async with Bridge(Settings.load(parallel=1)) as bridge:
        for resumes in (True, False):
            model.requests.clear()
            session = await bridge.start("Do <<{item}>>", cwd=project, each=["a", "b"], check="test -f {item}")
            await until(lambda: len(model.requests) == 3)
            assert ((await bridge.cancel(session)).applied, list(project.iterdir())) == (False, [])
            await (bridge.run("Go on", session_id=session) if resumes else bridge.apply(session))
            assert (sorted(picture(project)), len(model.requests)) == ((["a", "b"], 5) if resumes else (["a"], 3))
            await bridge.undo(session)


async def test_an_item_that_was_undone_is_done_afresh_by_a_follow_up(bridge, model, project):
    plays(model, lambda item, prompts: write(item, "new\n"))
    session = (await bridge.run("Do <<{item}>>", cwd=project, each=["a", "b"])).session_id
    await bridge.undo(session, ["b"])
    assert [item.applied for item in (await bridge.wait(session)).items] == [True, False]
    assert ((await bridge.run("Again", session_id=session)).status, len(model.requests)) == ("completed", 6)
    assert (sorted(picture(project)), bridge.stats().unapplied) == (["a", "b"], 0)
    with pytest.raises(BadInput, match="Every item"):
        await bridge.run("Again", session_id=session)


async def test_an_item_is_exactly_one_file_for_the_check_and_for_allowed_paths(bridge, model, project):
    fill(project, {"--version": "old\n", "util.py": "old\n", "core/util.py": "old\n"})
    plays(model, lambda item, prompts: shell("echo new | tee util.py core/util.py"))
    options = {"check": "grep -q new {item}", "allowed_paths": ["{item}"]}
    receipt = await bridge.run("Do <<{item}>>", cwd=project, each=["--version", "util.py"], **options)
    assert statuses(receipt) == {"--version": "check_failed", "util.py": "completed"}
    assert (project / "core/util.py").read_text() == "old\n"


async def test_the_receipt_of_many_finished_items_is_short_and_keeps_the_failure(bridge, model, project):
    plays(model, lambda item, prompts: write(item, "new\n" * 30 * ("13" not in item)))
    names = [f"module_{number}.txt" for number in range(20)]
    receipt = brief(await bridge.run("Do <<{item}>>", cwd=project, each=names, check="grep -q new {item}"))
    assert (len(receipt.to_json()) < 3000, receipt.applied) == (True, True)
    assert statuses(receipt) == {"module_13.txt": "check_failed"}


async def test_a_suite_that_passes_only_with_an_items_change_to_a_test_holds_the_work(bridge, model, project):
    fill(project, {"calc.py": "x = 1\n", "test_calc.py": "import calc\n\ndef test_x():\n    assert calc.x == 1\n"})
    before, suite = picture(project), f"{PYTHON} -m pytest -q -p no:cacheprovider"
    plays(model, lambda item, prompts: shell("sed -i s/1/2/ *.py"))
    receipt = await bridge.run("Do <<{item}>>", cwd=project, each=["a"], regression_check=suite)
    assert (receipt.status, receipt.regression_check.passed, picture(project)) == ("needs_review", True, before)


@pytest.mark.parametrize(
    ("one", "other", "merged"),
    [
        ("a\nx\n", "a\ny\n", b"a\nx\ny\n"),
        ("a\nx\n", "a\nx\n", b"a\nx\n"),
        ("a\nx", "a\ny", None),
        ("A\n", "a\ny\n", None),
        ("", "a\ny\n", None),
    ],
)
def test_only_whole_lines_that_both_add_at_one_place_are_united(one, other, merged):
    assert merge(b"a\n", one.encode(), other.encode(), unite=True) == merged
    assert merge(b"a\n", b"a\nx\n", b"a\ny\n") is None


async def test_a_failure_that_the_old_code_has_now_too_is_blamed_on_no_item(bridge, model, project):
    fill(project, {"test_it.py": "import os\n\ndef test_it():\n    assert not os.path.exists('by_the_user')\n"})
    plays(model, lambda item, prompts: (project / "by_the_user").touch() or write(item, "new\n"))
    suite = f"{PYTHON} -m pytest -q -p no:cacheprovider"
    receipt = await bridge.run("Do <<{item}>>", cwd=project, each=["a"], regression_check=suite)
    assert (receipt.status, len(model.requests)) == ("completed", 2)


async def test_a_check_that_all_items_share_is_run_once_before_them_and_once_after(model, project, tmp_path):
    (runs := tmp_path / "runs").mkdir()
    plays(model, lambda item, prompts: write(item, "new\n"))
    async with Bridge(Settings.load(sandbox_writable=[runs])) as bridge:
        receipt = await bridge.run("Do <<{item}>>", cwd=project, each=list("abcd"), check=f"mktemp -p {runs}")
    assert (receipt.status, len(list(runs.iterdir()))) == ("completed", 1 + 4 + 1)


@pytest.mark.parametrize(("count", "shown"), [(3, 3), (40, 2), (400, 2)])
def test_the_receipt_of_many_commits_is_short_and_counts_the_rest(count, shown):
    names = [f"src/module_{number}.py" for number in range(count)]
    commits = tuple(MadeCommit("0" * 40, f"{name}: Add real type annotations") for name in names)
    items = tuple(Item(name, "0" * 12, "completed", applied=True) for name in names)
    receipt = brief(Receipt("completed", "s", "/", applied=True, branch="typed", commits=commits, items=items))
    assert (receipt.commits, len(receipt.to_json()) < 3_000) == (commits[:shown], True)
    assert any(f"{count - shown} more commits" in warning for warning in receipt.warnings) == (count > shown)
