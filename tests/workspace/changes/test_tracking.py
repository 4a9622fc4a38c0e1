import os
import shutil

import anyio
import pytest

from ossbridge import Change
from ossbridge.workspace.changes import snapshot
from support.workspaces import commit, fill, kinds, picture, sh

TEN = "".join(f"line {number}\n" for number in range(10))
FILES = {"a.txt": TEN, "src/b.py": "b = 1\n", "src/deep/c.py": "c = 1\n", "image.png": b"\x89PNG\0\1\2"}
COMMANDS = {
    "edit": ("sed -i 's/line 4/four/' a.txt", {"a.txt": "modified"}),
    "no last newline": ("printf 'b = 2' > src/b.py", {"src/b.py": "modified"}),
    "carriage returns": (r"printf 'x\r\ny\rz\r\n' > a.txt", {"a.txt": "modified"}),
    "latin-1": (r"printf 'caf\351\n' >> a.txt", {"a.txt": "modified"}),
    "binary": (r"printf '\0\3' >> image.png; printf '\0' > new.bin", {"image.png": "modified", "new.bin": "added"}),
    "empty files": (": > empty; : > a.txt", {"empty": "added", "a.txt": "modified"}),
    "run bit": ("chmod +x src/b.py", {"src/b.py": "modified"}),
    "links": ("ln -s nowhere dangling; ln -s src folder", {"dangling": "added", "folder": "added"}),
    "file to link": ("ln -sf src/b.py a.txt", {"a.txt": "modified"}),
    "new folders": ("mkdir -p x/y/z; echo 1 > x/y/f", {"x/y/f": "added"}),
    "removed folders": ("rm -r src", {"src/b.py": "deleted", "src/deep/c.py": "deleted"}),
    "moved folder": ("mv src/deep top; echo 2 >> top/c.py", {"src/deep/c.py": "deleted", "top/c.py": "added"}),
    "file to folder": ("rm a.txt; mkdir a.txt; echo 1 > a.txt/f", {"a.txt": "deleted", "a.txt/f": "added"}),
    "folder to file": ("rm -r src/deep; echo 1 > src/deep", {"src/deep": "added", "src/deep/c.py": "deleted"}),
    "folder to link": (
        "mv src/deep real; ln -s ../real src/deep",
        {"src/deep": "added", "src/deep/c.py": "deleted", "real/c.py": "added"},
    ),
    "hard link": ("ln a.txt twin; echo more >> twin", {"a.txt": "modified", "twin": "added"}),
    "odd names": (
        r"""for name in 'a b' $'new\nline' 'q"\' é $'\xff' ./-rf 'end '; do echo 1 > "$name"; done""",
        dict.fromkeys(["a b", "new\nline", 'q"\\', "é", "\ufffd", "-rf", "end "], "added"),
    ),
}


@pytest.mark.parametrize("name", COMMANDS)
async def test_a_commands_changes_are_listed_applied_by_git_and_undone(work, project, tmp_path, name):
    script, expected = COMMANDS[name]
    fill(project, FILES)
    before, copy = picture(project), shutil.copytree(project, tmp_path / "copy")
    await work.run(script)
    report = await work.report()
    assert (kinds(report), report.warnings) == (expected, ())
    sh(copy, "git apply", input=report.diff.encode())
    assert picture(copy) == {path: entry for path, entry in picture(project).items() if path != "x/y/z"}
    await work.undo()
    assert picture(project) == before


async def test_edits_and_commands_add_up_to_one_change(work, project):
    fill(project, FILES)
    await work.write("a.txt", TEN + "tool\n")
    await work.run("echo command >> a.txt; echo 1 > passing; touch src/b.py")
    await work.run("rm passing; sed -i 1d a.txt")
    assert (await work.report()).changes == (Change("a.txt", "modified", 2, 1),)


async def test_what_others_change_between_calls_is_not_the_tasks(work, project):
    fill(project, FILES)
    await work.run("true")
    sh(project, "sed -i 's/line 0/user before/' a.txt; echo 1 > theirs; rm src/b.py")
    await work.run("sed -i 's/line 3/task one/' a.txt")
    sh(project, "sed -i 's/line 6/user between/' a.txt")
    await work.write("a.txt", (project / "a.txt").read_text().replace("line 9", "task two"))
    report = await work.report()
    assert (report.changes, report.warnings) == ((Change("a.txt", "modified", 2, 2),), ())
    await work.undo()
    assert (project / "a.txt").read_text() == TEN.replace("line 0", "user before").replace("line 6", "user between")
    assert sorted(os.listdir(project)) == ["a.txt", "image.png", "src", "theirs"]


async def test_an_edit_that_someone_else_overwrote_is_warned_of_and_theirs_survives_undo(work, project):
    fill(project, {"a": "first\n"})
    await work.write("a", "task\n")
    fill(project, {"a": "user\n"})
    await work.write("a", "user\nmore\n")
    assert "Someone else changed the same part" in (await work.report()).warnings[0]
    await work.undo()
    assert (project / "a").read_text() == "user\n"


async def test_edits_of_the_same_size_in_quick_succession_are_seen(work, project):
    for number in range(20):
        fill(project, {"a": "0"})
        async with work.tracker.watching():
            times = (project / "a").stat()
            fill(project, {"a": "1"})
            os.utime(project / "a", ns=(times.st_atime_ns, times.st_mtime_ns))
        assert kinds(await work.report()) == {"a": "modified"}, number
        work = work.next()


async def test_actions_nested_in_another_agents_turn_count_once(work, project):
    fill(project, FILES | {".gitignore": "secret\n", "secret": "old\n"})
    before = picture(project)
    async with work.tracker.watching():
        sh(project, "echo one >> a.txt; echo 1 > new; echo 2 >> src/b.py")
        await work.write("a.txt", TEN + "one\ntwo\n")
        await work.write("new", "2\n")
        await work.write("src/b.py", FILES["src/b.py"])
        await work.write("secret", "new\n")
        await work.run("echo three >> a.txt")
        sh(project, "echo four >> a.txt; echo newer >> secret")
    report = await work.report()
    assert report.changes == (
        Change("a.txt", "modified", 4),
        Change("new", "added", 1),
        Change("secret", "modified", 2, 1),
    )
    assert not report.warnings
    await work.undo()
    assert picture(project) == before


async def test_a_cancelled_command_is_still_recorded(work, project):
    with anyio.CancelScope() as scope:
        async with work.tracker.watching():
            fill(project, {"half": "done\n"})
            scope.cancel()
            await anyio.sleep_forever()
    fill(project, {"later": "theirs\n"})
    report = await work.report()
    assert (kinds(report), report.warnings) == ({"half": "added"}, ())


async def test_folders_that_are_replaced_or_moved_stay_watched(work, project):
    fill(project, FILES)
    await work.run("mv src lib; mkdir src")
    await work.run("rm -r lib/deep; mkdir lib/deep")
    await work.run("echo 1 > lib/deep/d; echo 1 > src/e")
    added = {path for path, kind in kinds(await work.report()).items() if kind == "added"}
    assert added == {"lib/b.py", "lib/deep/d", "src/e"}


async def test_a_deleted_workspace_is_reported_and_restored(work, project):
    fill(project, FILES)
    commit(project)
    before = picture(project)
    await work.run('rm -rf "$PWD"')
    report = await work.report()
    assert kinds(report) == dict.fromkeys(FILES, "deleted")
    assert report.warnings == (
        "Ignored paths were changed or deleted during the task, and undo cannot restore them: .git.",
    )
    project.mkdir()
    await work.undo()
    assert picture(project) == before


async def test_pipes_and_link_loops_do_not_stop_a_scan(work, project):
    await work.run("mkfifo pipe .gitignore; ln -s loop loop")
    assert kinds(await work.report()) == {"loop": "added"}
    await (work := work.next()).run("echo 1 > a")
    assert kinds(await work.report()) == {"a": "added"}


async def test_an_edit_outside_the_workspace_is_warned_of(work, project):
    await work.write(project.parent / "elsewhere", "1")
    report = await work.report()
    assert report.warnings == (
        f"Undo does not cover edits outside the workspace or in .git: {project.parent}/elsewhere.",
    )


async def test_past_the_limit_on_paths_edits_are_still_tracked(work, project, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_PATHS", 3)
    fill(project, FILES)
    await work.run("echo 1 > unseen")
    await work.write("seen", "1")
    report = await work.report()
    assert kinds(report) == {"seen": "added"}
    assert "what commands changed is unknown" in report.warnings[0]


async def test_a_task_that_only_reads_stores_nothing(work, home):
    assert (await work.report()).changes == ()
    assert not (home / "undo").exists()
