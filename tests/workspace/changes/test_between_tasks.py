"""What happens between two tasks is not the second one's work, and is what its undo goes back to."""

import pytest

from support.workspaces import Work, commit, fill, kinds, picture, sh, working

FILES = {".gitignore": "*.gen\n", "src/deep/a.py": "a\n", "src/deep/b.gen": "b\n", "lib/c.py": "c\n", "d.txt": "d\n"}
REWRITE_ALL = "find . -name .git -prune -o -type f ! -name .gitignore -exec sh -c 'echo task > \"$0\"' {} ';'"
WATCHED = {"src/deep/a.py", "lib/c.py", "d.txt"}

BETWEEN = {
    "nothing": ("true", WATCHED),
    "an edit": ("echo user > src/deep/a.py", WATCHED),
    "a new file": ("echo user > lib/e.py", WATCHED | {"lib/e.py"}),
    "a folder replaced": ("cp -r src new; echo user > new/deep/a.py; rm -r src; mv new src", WATCHED),
    "folders swapped": ("mv src x; mv lib src; mv x lib", {"lib/deep/a.py", "src/c.py", "d.txt"}),
    "a rule added": ("echo a.py >> .gitignore; git rm -q --cached src/deep/a.py", WATCHED - {"src/deep/a.py"}),
    "a rule removed": (": > .gitignore", WATCHED | {"src/deep/b.gen"}),
    "a private rule": ("echo c.py >> .git/info/exclude; git rm -q --cached lib/c.py", WATCHED - {"lib/c.py"}),
    "an ignored file tracked": ("git add -f src/deep/b.gen", WATCHED | {"src/deep/b.gen"}),
}


async def first_task(work, project):
    fill(project, FILES)
    commit(project)
    await work.run("true")
    await work.report()
    return work.next()


@pytest.mark.parametrize(("script", "watched"), BETWEEN.values(), ids=BETWEEN)
async def test_the_next_task_starts_from_what_the_user_left(work, project, script, watched):
    work = await first_task(work, project)
    sh(project, script)
    before = picture(project)
    await work.run(REWRITE_ALL)
    assert kinds(await work.report()) == dict.fromkeys(watched, "modified")
    await work.undo()
    after = picture(project)
    assert {path: after[path] for path in watched} == {path: before[path] for path in watched}


async def test_an_ignored_file_is_left_alone_once_git_stops_tracking_it(work, project):
    work = await first_task(work, project)
    sh(project, "git add -f src/deep/b.gen")
    await work.run("true")
    await work.report()
    sh(project, "git rm -q --cached src/deep/b.gen")
    work = work.next()
    await work.run(REWRITE_ALL)
    assert kinds(await work.report()).keys() == WATCHED


async def test_a_write_through_a_name_outside_the_workspace_is_seen(work, project, tmp_path):
    (tmp_path / "outside").write_text("first\n")
    (project / "linked").hardlink_to(tmp_path / "outside")
    work = await first_task(work, project)
    (tmp_path / "outside").write_text("the user's\n")
    await work.run("rm linked")
    await work.report()
    await work.undo()
    assert (project / "linked").read_text() == "the user's\n"


async def test_a_task_of_another_process_may_come_between(work, project):
    work = await first_task(work, project)
    async with working(project) as other:
        other = Work(other.changes, project, task=9)
        await other.run("echo other > lib/c.py")
        await other.report()
    sh(project, "echo c > lib/c.py")
    await work.run("rm lib/c.py")
    assert kinds(await work.report()) == {"lib/c.py": "deleted"}
    await work.undo()
    assert (project / "lib/c.py").read_text() == "c\n"
