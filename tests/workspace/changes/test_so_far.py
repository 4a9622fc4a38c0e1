"""What is known of a task before it ends."""

from ossbridge import Change
from support.workspaces import Work, fill, kinds, picture, sh, working


async def test_a_watched_block_names_the_files_that_changed_during_it(work, project):
    fill(project, {"a": "0\n", "b": "0\n", "c": "0\n"})
    assert (await work.run("echo 1 > b; mkdir d empty; touch d/new; rm a")).paths == ("a", "b", "d/new")
    fill(project, {"theirs": ""})
    assert (await work.run("touch b; echo 1 > c; echo 0 > c")).paths == ()
    assert (await work.run("echo 0 > b")).paths == ("b",)


async def test_an_outer_block_has_what_its_inner_ones_changed(work, project):
    async with work.tracker.watching() as outer:
        sh(project, "echo 1 | tee first passing")
        await work.write("edited", "1")
        inner = await work.run("touch second; rm passing")
    assert (outer.paths, inner.paths) == (("edited", "first", "second"), ("passing", "second"))


async def test_another_process_reads_the_changes_so_far_and_disturbs_nothing(work, project):
    async with working(project) as other:
        assert await other.tracker.changes_so_far() == ()
        await work.write("a", "1\n2\n")
        async with work.tracker.watching():
            fill(project, {"b": "1\n"})
            assert await other.tracker.changes_so_far() == (Change("a", "added", 2),)
            await work.tracker.catch_up()
            assert len(await other.tracker.changes_so_far()) == 2
    assert (await work.report()).warnings == ()


async def test_a_report_in_the_middle_does_not_end_the_task(work, project):
    fill(project, {".gitignore": "old\n", "a": "0\n"})
    before = picture(project)
    await work.run("echo 1 > a; echo b > .gitignore")
    assert (await work.tracker.report_so_far()).texts["a"] == ("0\n", "1\n")
    await work.run("touch b")
    assert kinds(await work.report()) == {".gitignore": "modified", "a": "modified", "b": "added"}
    await work.undo()
    assert picture(project) == before


async def test_a_report_can_start_from_before_earlier_tasks(work, project):
    fill(project, {"test_a": "one\n", "b": "0\n"})
    await work.run("rm test_a; echo 1 > b")
    await work.report()
    later = work.next()
    assert kinds(await later.tracker.report_so_far([0])) == {"b": "modified", "test_a": "deleted"}
    await later.write("b", "0\n")
    assert kinds(await later.tracker.report_so_far([0])) == {"test_a": "deleted"}
    assert list(await later.tracker.work([0])) == ["test_a"]
    unknown = await Work(work.changes, project, 9).tracker.report_so_far([0, 7])
    assert (len(unknown.changes), unknown.complete, unknown.warnings[0].kind) == (2, False, "pruned")
