import os
import random
import resource
import signal

import anyio
import pytest

from ossbridge import StoreError, UndoRefused
from support.scripted import say, shell
from support.workspaces import Work, fill, kinds, picture, working


def noise(seed, size):
    return random.Random(seed).randbytes(size)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.fixture
async def small(project, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_UNDO_MEGABYTES", "2")
    async with working(project) as work:
        yield work


async def test_the_oldest_tasks_are_pruned_to_stay_under_the_cap(small, project, home):
    first = work = small
    for number in range(20):
        async with (work := work.next() if number else work).tracker.watching():
            fill(project, {"data": noise(number, 200_000)})
        assert not any("Undo cannot" in warning for warning in (await work.report()).warnings)
        assert size_of(home / "undo") < 2 << 20
    with pytest.raises(UndoRefused, match="pruned"):
        await first.undo()
    for number in (19, 18, 17):
        await Work(work.changes, project, number).undo()
        assert (project / "data").read_bytes() == noise(number - 1, 200_000)
    assert size_of(home / "undo" / "kept") <= 1 << 19


async def test_a_file_too_large_to_keep_is_named_and_the_rest_is_undone(small, project):
    fill(project, {"large": noise(0, 600_000), "moved": noise(1, 600_000), "a": "0\n"})
    await small.run("echo 1 >> large; echo 1 > a; mv moved there")
    report = await small.report()
    assert kinds(report) == {"a": "modified", "large": "modified", "moved": "deleted", "there": "added"}
    assert [change.path for change in report.changes if change.counted] == ["a"]
    assert report.warnings[0].startswith("Undo cannot restore")
    assert report.warnings[0].endswith(": large.")
    assert (await small.undo()).skipped == {"large"}
    assert sorted(os.listdir(project)) == ["a", "large", "moved"]
    assert [(project / name).read_bytes() for name in ("a", "moved")] == [b"0\n", noise(1, 600_000)]


async def test_in_a_workspace_over_the_cap_small_files_are_covered_first(small, project):
    fill(project, {f"data/{number}": noise(number, 300_000) for number in range(10)} | {"source": "0\n"})
    await small.run("rm -r data source")
    await small.report()
    assert len((await small.undo()).skipped) == 7
    assert (project / "source").read_text() == "0\n"


async def test_pruning_spares_a_task_that_is_still_running(small, project, tmp_path):
    fill(project, {"a": noise("a", 100_000)})
    (tmp_path / "other").mkdir()
    async with small.tracker.watching(), working(tmp_path.resolve() / "other") as other:
        for number in range(12):
            await (other := other.next()).write("data", noise(number, 300_000))
            await other.report()
        (project / "a").unlink()
    await small.report()
    await small.undo()
    assert (project / "a").read_bytes() == noise("a", 100_000)


async def test_large_workspaces_do_not_push_out_the_record_of_a_small_one(small, project, tmp_path):
    fill(project, {"a": "0\n"})
    await small.run("echo 1 > a")
    await small.report()
    for number in range(1, 6):
        large = tmp_path.resolve() / f"large{number}"
        fill(large, {name: noise(f"{number}{name}", 200_000) for name in "abcd"})
        await (other := Work(small.changes, large, number)).run("touch new")
        await other.report()
    await small.undo()
    assert (project / "a").read_text() == "0\n"


async def test_what_a_file_held_in_the_middle_of_a_task_is_not_kept(work, project, home):
    fill(project, {"data": noise(0, 2_000_000)})
    for number in range(1, 8):
        await work.write("data", noise(number, 2_000_000))
    await work.report()
    assert size_of(home / "undo") < 4_500_000
    await work.undo()
    assert (project / "data").read_bytes() == noise(0, 2_000_000)


async def test_a_second_task_stores_no_second_copy(work, project, home):
    fill(project, {str(number): noise(number, 100_000) for number in range(30)})
    for _ in range(3):
        await (work := work.next()).run("date +%N > stamp")
        await work.report()
    await work.changes.aclose()
    assert 3_000_000 < size_of(home / "undo") < 3_500_000
    assert [(home / name).stat().st_mode & 0o777 for name in ("undo", "undo/vault.sqlite3")] == [0o700, 0o600]


async def test_deleting_a_session_removes_what_was_kept_for_it(bridge, model, project, home):
    fill(project, {"data": noise(0, 1_000_000)})
    model.play(shell("head -c 900000 /dev/urandom > data"), say("Done."))
    session = (await bridge.run("Work", cwd=project, apply="on_success")).session_id
    await bridge.undo(session)
    await bridge.delete(session)
    assert size_of(home / "undo") < 200_000


async def test_with_a_full_disk_the_action_does_not_start(work, project):
    fill(project, {"data": noise(0, 3_000_000)})
    before, limits = picture(project), resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(StoreError, match=r"which undo needs.*room"):
            await work.run("rm data")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert picture(project) == before
    await work.run("rm data")
    await work.report()
    await work.undo()
    assert picture(project) == before


async def test_a_cancel_during_the_first_snapshot_leaves_the_tracker_usable(work, project):
    fill(project, {f"{number % 50}/{number}": str(number) for number in range(1000)})
    with anyio.move_on_after(0.01):
        async with work.tracker.watching():
            await anyio.sleep_forever()
    await work.run("rm 7/7")
    assert kinds(await work.report()) == {"7/7": "deleted"}
