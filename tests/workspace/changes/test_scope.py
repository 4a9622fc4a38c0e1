"""Which files count, in repositories of every shape."""

import pytest

from support.workspaces import Work, commit, fill, kinds, picture, sh


async def test_ignored_files_and_caches_are_left_out_even_without_git(work, project):
    fill(project, {".gitignore": "*.log\n/build/\n!keep.log\n", "sub/.gitignore": "local\n"})
    await work.run(
        "mkdir build sub/build __pycache__ node_modules env target; "
        "touch {build,sub/build,__pycache__,node_modules,env,target}/f env/pyvenv.cfg target/CACHEDIR.TAG "
        "a.log keep.log local sub/local"
    )
    assert set(kinds(await work.report())) == {"keep.log", "local", "sub/build/f"}


async def test_the_rules_agree_with_git(work, project):
    rules = ["*.o", "/top", "dir/", "a/**/z", "logs/**", "**/any", "x/*", "!x/keep", "f[0-9]", r"\#h", "sp  ", "q?"]
    names = "m.o s/m.o top s/top dir/f s/dir a/z a/b/c/z a/y logs/l/m s/any x/drop x/keep x/d/f f1 fx #h sp q1 q12"
    fill(project, {".gitignore": "\ufeff" + "\r\n".join(rules)})
    commit(project)
    async with work.tracker.watching():
        fill(project, dict.fromkeys(names.split(), ""))
    assert set(kinds(await work.report())) == set(sh(project, "git ls-files -o --exclude-standard").decode().split())


async def test_patterns_that_would_backtrack_do_not_stall_a_scan(work, project):
    fill(project, {".gitignore": "*a" * 30 + "*b\n" + "**/a/" * 20 + "b\n"})
    names = {"a" * 200, "a/" * 60 + "c"}
    async with work.tracker.watching():
        fill(project, dict.fromkeys([*names, "a" * 200 + "b"], ""))
    assert set(kinds(await work.report())) == names


async def test_an_ignored_file_counts_once_a_tool_edits_it(work, project):
    fill(project, {".gitignore": ".env\nout/\n", ".env": "A=1\n"})
    before = picture(project)
    await work.write(".env", "A=2\n")
    await work.write("out/deep/made", "1\n")
    await work.run("echo B=3 >> .env")
    assert kinds(await work.report()) == {".env": "modified", "out/deep/made": "added"}
    await work.undo()
    assert picture(project) == before


@pytest.mark.parametrize("by_tool", [True, False])
async def test_editing_gitignore_hides_nothing_and_makes_nothing_look_new(work, project, by_tool):
    fill(
        project, {".gitignore": "data/\n", "data/old": "precious\n", "src/a": "1\n", "env/pyvenv.cfg": "", "env/f": ""}
    )
    await (work.write(".gitignore", "src/\n") if by_tool else work.run("echo src/ > .gitignore"))
    await work.run("echo 2 > src/a; touch src/b src/CACHEDIR.TAG; rm env/pyvenv.cfg")
    added = dict.fromkeys(["src/b", "src/CACHEDIR.TAG"], "added")
    assert kinds(await work.report()) == {".gitignore": "modified", "src/a": "modified", **added}
    await work.undo()
    assert (project / "data/old").exists()


async def test_rules_that_changed_between_tasks_are_followed(work, project):
    fill(project, {".gitignore": "one/\n", "one/f": "", "two/f": ""})
    await work.run("true")
    await work.report()
    fill(project, {".gitignore": "two/\n"})
    await (work := work.next()).run("echo 1 | tee one/f two/f")
    assert kinds(await work.report()) == {"one/f": "modified"}


@pytest.mark.parametrize(
    "shape",
    [
        "git init -q; git add -f $FILES",
        "git init -q; git add -Nf $FILES",
        "git init -q; git add -f $FILES; git update-index --index-version 4",
        "git init -q; git add -f $FILES; git update-index --split-index",
        "git init -q; git add -f $FILES; git commit -qm a; git sparse-checkout set --sparse-index dist node_modules",
        "git init -q --object-format=sha256; git add -f $FILES",
    ],
)
async def test_files_that_git_tracks_count_though_they_are_ignored(work, project, shape):
    tracked = ["a.gen", "dist/deep/a.js", "dist/deep/b.js", "node_modules/x"]
    fill(project, {".gitignore": "dist/\n*.gen\n"} | dict.fromkeys([*tracked, "b.gen", "dist/other"], ""))
    sh(project, f"FILES='{' '.join(tracked)}'; {shape}")
    await work.run(f"echo 1 | tee {' '.join(tracked)} b.gen dist/other dist/new; git add -f b.gen")
    assert kinds(await work.report()) == dict.fromkeys(tracked, "modified")


async def test_undo_in_a_dirty_tree_brings_back_uncommitted_work(work, project):
    fill(project, {"a": "committed\n"})
    commit(project)
    fill(project, {"a": "dirty\n", "untracked": "mine\n"})
    before = picture(project)
    await work.run("git reset -q --hard; git clean -qfd")
    assert kinds(await work.report()) == {"a": "modified", "untracked": "deleted"}
    await work.undo()
    assert picture(project) == before


@pytest.mark.parametrize("script", ["echo 2 > a; git commit -qam more", "git checkout -q other"])
async def test_a_commit_or_checkout_hides_nothing_and_is_warned_of(work, project, script):
    fill(project, {"a": "1\n"})
    commit(project)
    sh(project, "git checkout -qb other; echo 2 > a; git commit -qam other; git checkout -q -; git pack-refs --all")
    await work.run(script)
    report = await work.report()
    assert kinds(report) == {"a": "modified"}
    assert report.warnings == (
        "Git's HEAD moved during the task (in .). Undo restores files, not commits or branches.",
    )


async def test_a_folder_of_a_linked_worktree_follows_the_rules_above_it(work, project):
    fill(project, {"main/.gitignore": "/part/out\n", "main/part/a": "1\n"})
    commit(project / "main")
    sh(project / "main", "echo private >> .git/info/exclude; git worktree add -q ../linked")
    work = Work(work.changes, project / "linked/part")
    await work.run("touch out private new ../beside")
    assert kinds(await work.report()) == {"new": "added"}


async def test_a_workspace_that_an_outer_repository_ignores_is_still_watched(work, project):
    fill(project, {".gitignore": "*\n", "code/a": ""})
    commit(project)
    work = Work(work.changes, project / "code")
    await work.run("touch b")
    assert kinds(await work.report()) == {"b": "added"}


async def test_a_nested_repository_has_its_own_rules(work, project):
    fill(project, {".gitignore": "*.txt\n", "inner/.gitignore": "*.log\n"})
    commit(project / "inner")
    commit(project)
    await work.run("touch inner/a.txt inner/a.log a.txt; git -C inner add -A")
    assert kinds(await work.report()) == {"inner/a.txt": "added"}


async def test_claude_codes_checkouts_are_not_watched(work, project):
    fill(project, {".claude/worktrees/one/a": "", "part/.claude/worktrees/two/a": "", "worktrees/a": ""})
    await work.run("rm -r .claude/worktrees worktrees; echo 1 > part/.claude/worktrees/two/a")
    report = await work.report()
    assert (kinds(report), report.warnings) == ({"worktrees/a": "deleted"}, ())


async def test_harm_to_ignored_files_is_warned_of_unless_builds_make_them(work, project):
    names = [".env", "data/rows", "untouched", "node_modules/x", "dist/x", "run.log"]
    fill(project, {".gitignore": "*"} | dict.fromkeys(names, ""))
    await work.run("rm -r data node_modules dist; echo 1 | tee .env run.log")
    assert (await work.report()).warnings == (
        "Ignored paths were changed or deleted during the task, and undo cannot restore them: .env, data.",
    )


async def test_git_is_not_written_and_none_of_its_programs_run(work, project, tmp_path):
    fill(project, {"a": "1\n", ".gitattributes": "* filter=f diff=f\n", ".gitignore": "x\n", "x": ""})
    commit(project)
    for key in ("core.fsmonitor", "filter.f.clean", "filter.f.smudge", "diff.f.textconv", "diff.external"):
        sh(project, f"git config {key} 'touch {tmp_path}/ran'")
    before = picture(project / ".git")
    await work.run("echo 2 > a")
    assert kinds(await work.report()) == {"a": "modified"}
    await work.undo()
    assert picture(project / ".git") == before
    assert not (tmp_path / "ran").exists()
