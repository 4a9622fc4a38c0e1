"""With `branch`, work arrives as commits, and the user's files, index and HEAD stay as they are."""

import pytest

from ossbridge import BadInput, UndoRefused, kind_of
from support.items import plays
from support.outside import program
from support.scripted import say, write
from support.workspaces import commit, fill, picture, sh


@pytest.fixture(autouse=True)
def repository(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    fill(project, {"a": "a\n", "b": "b\n", "app/c": "c\n", ".gitignore": ".env\n", ".env": "KEY\n"})
    commit(project)
    sh(project, "git branch -m main; git config user.name Ada; git config user.email ada@example.org")


def git(project, command):
    return sh(project, f"git {command}").decode()


def state(project):
    return (
        picture(project),
        (project / ".git/index").read_bytes(),
        git(project, "rev-parse HEAD --symbolic-full-name HEAD"),
    )


def user(project, script):
    return lambda body: (sh(project, script), say("Done."))[1]


async def test_a_task_gives_one_commit_and_touches_nothing_else(bridge, task, project):
    for hook in ("pre-commit", "post-commit", "reference-transaction", "post-index-change"):
        sh(project, f"printf '#!/bin/sh\\ntouch {project}/ran\\n' > .git/hooks/{hook}; chmod +x .git/hooks/{hook}")
    sh(project, "git config commit.gpgSign true")
    before = state(project)
    script = "echo A > a; rm b; rm -r app; echo file > app; touch $'run caf\\xe9'; chmod +x run*; ln -s a link"
    receipt = await task(script, branch="work/fix", check="grep -q A a")
    assert (receipt.status, receipt.branch, receipt.warnings, state(project)) == ("completed", "work/fix", (), before)
    assert [(one.id, one.subject) for one in receipt.commits] == [(git(project, "rev-parse work/fix").strip(), "Work")]
    assert (
        git(project, "log --format='%an %cn %B' main..work/fix") == "Ada Ada Work\n\nThe check passed: grep -q A a\n\n"
    )
    listed = git(project, "ls-tree -r --format='%(objectmode) %(path)' work/fix").splitlines()
    assert listed == ["100644 .gitignore", "100644 a", "100644 app", "120000 link", '100755 "run caf\\351"']
    assert "+A" in receipt.diff and git(project, "fsck") == ""
    await bridge.undo(receipt.session_id)
    assert (git(project, "branch --list 'work/*'"), state(project)) == ("", before)


@pytest.mark.parametrize("folder", [".", "app"])
async def test_the_copy_starts_from_head_and_the_receipt_says_what_that_leaves_out(task, project, folder):
    sh(project, "echo mine | tee a app/c; rm b; mkdir new; touch new/file staged; git add staged")
    before, top = state(project), "." if folder == "." else ".."
    check = f"cd {top}; grep -x a a && test -e b -a -e .env -a ! -e new -a ! -e staged && grep more app/c"
    receipt = await task(f"echo more >> {top}/app/c", branch="fix", check=check, cwd=project / folder)
    assert (receipt.status, state(project), git(project, "show fix:app/c")) == ("completed", before, "c\nmore\n")
    assert git(project, "diff --name-only main fix") == "app/c\n"
    assert [kind_of(warning) for warning in receipt.warnings] == ["uncommitted"]


async def test_what_the_user_does_meanwhile_is_no_part_of_it(task, project):
    start = git(project, "rev-parse HEAD")
    moves_on = user(project, "echo mine > a; git commit -qam mine; git checkout -qb other; echo mine > b")
    receipt = await task("echo A > a; echo x > .env", moves_on, branch="fix", check="grep A a && grep -x b b")
    assert (receipt.status, git(project, "rev-parse fix^"), git(project, "show fix:a")) == ("completed", start, "A\n")


async def test_a_follow_up_adds_to_the_branch_and_each_undo_takes_one_task_off(bridge, model, task, project):
    session = (await task("echo 1 > a", branch="fix")).session_id
    await task("cat a", session_id=session, question=True)
    assert model.last_message().startswith("1")
    receipt = await task("echo 2 >> a", session_id=session)
    assert (receipt.branch, git(project, "show fix:a fix^:a"), (project / "a").read_text()) == (
        "fix",
        "1\n2\n1\n",
        "a\n",
    )
    await bridge.undo(session)
    assert git(project, "show fix:a") == "1\n"
    await bridge.undo(session)
    assert git(project, "branch --list fix") == ""


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("git checkout -q fix", "is checked out"),
        ("git worktree add -q ../other fix", "is checked out"),
        ("git branch -f fix main", "has moved"),
        ("git merge -q fix", "is in main too"),
        ("git merge -q --no-ff -m Merged fix; git branch -d fix", "is in main too"),
    ],
)
async def test_a_branch_that_someone_has_taken_up_is_not_undone(bridge, task, project, script, cause):
    session = (await task("echo A > a", branch="fix")).session_id
    sh(project, script)
    branches = git(project, "branch -v")
    with pytest.raises(UndoRefused, match=cause):
        await bridge.undo(session)
    assert git(project, "branch -v") == branches


async def test_a_task_after_those_that_were_merged_can_still_be_undone(bridge, task, project):
    session = (await task("echo 1 > a", branch="fix")).session_id
    sh(project, "git merge -q fix")
    await task("echo 2 > a", session_id=session)
    await bridge.undo(session)
    assert git(project, "rev-parse fix") == git(project, "rev-parse main")


async def test_the_receipt_says_whether_there_is_a_branch_to_merge(bridge, task, project):
    assert "no commit was made" in (await task("true", branch="idle")).next_step
    receipt = await task("echo A > a", branch="fix")
    assert "merge the branch" in receipt.next_step
    assert "merge" not in (await bridge.undo(receipt.session_id)).next_step
    assert (await bridge.wait(receipt.session_id)).next_step == ""


async def test_failed_work_makes_no_branch_until_it_is_asked_for(bridge, task, project):
    receipt = await task("echo wrong > a", branch="fix", check="grep right a")
    assert (receipt.applied, receipt.commits, git(project, "branch --list fix")) == (False, (), "")
    receipt = await bridge.apply(receipt.session_id)
    assert (len(receipt.commits), (project / "a").read_text()) == (1, "a\n")
    assert "The check failed with exit code 1" in git(project, "log -1 fix")


async def test_a_pass_that_rests_on_an_ignored_file_makes_no_branch(task, project):
    receipt = await task("echo A > a; echo changed > .env", branch="fix", check="grep changed .env")
    assert (receipt.status, git(project, "branch --list fix")) == ("conflict", "")


async def test_an_ignored_file_is_never_committed(bridge, task, project):
    receipt = await task(write(".env", "SECRET\n"), "echo A > a", branch="fix")
    assert (receipt.status, "ignored or in another repository: .env" in receipt.error) == ("conflict", True)
    await bridge.undo(receipt.session_id, [".env"])
    await bridge.apply(receipt.session_id)
    assert git(project, "diff --name-only main fix") == "a\n"


async def test_nor_is_a_file_in_another_repository(task, project):
    fill(project, {"lib/code": "code\n"})
    commit(project / "lib")
    sh(project, "git add lib 2>/dev/null; git commit -qm lib")
    receipt = await task("echo more >> lib/code", branch="fix")
    assert (receipt.status, "in another repository: lib/code" in receipt.error) == ("conflict", True)


async def test_a_branch_of_that_name_that_someone_made_meanwhile_is_left(task, project):
    receipt = await task("echo A > a", user(project, "git branch fix"), branch="fix")
    assert (receipt.status, git(project, "rev-parse fix")) == ("conflict", git(project, "rev-parse main"))
    assert (await task(session_id=receipt.session_id, branch="another")).applied
    assert git(project, "show another:a") == "A\n"


@pytest.mark.parametrize(
    ("script", "options", "cause"),
    [
        ("true", {"branch": "main"}, "exists already"),
        ("true", {"branch": "main/fix"}, "main exists already"),
        ("git branch fix/old", {}, "fix/old exists already"),
        *(("true", {"branch": name}, "no valid name") for name in ("--force", "a..b", "a b", "HEAD", "a//b", "a\0")),
        ("true", {"apply": "direct"}, "private copy"),
        ("git config user.name ''", {}, "needs your identity"),
        ("git checkout -q --orphan empty", {}, "no commit yet"),
        ("rm -rf .git", {}, "needs a git repository"),
    ],
)
async def test_what_could_never_land_is_refused_before_any_model_time(model, task, project, script, options, cause):
    sh(project, script)
    with pytest.raises(BadInput, match=cause):
        await task(**{"branch": "fix"} | options)
    assert model.requests == []


async def test_filters_and_line_endings_are_honoured(task, project):
    fill(project, {"legacy.cs": b"old\r\n"})
    sh(project, "git add -A; git commit -qm legacy")
    sh(project, "git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'")
    fill(project, {".gitattributes": "*.bat eol=crlf\n*.key filter=rot\n*.cs text=auto\n", "x.key": "abc\n"})
    sh(project, "git add -A; git commit -qm rules; echo mine > x.key")
    await task(r"echo def >> x.key; printf 'new\r\n' | tee x.bat >> legacy.cs", branch="fix")
    assert sh(project, "git show fix:x.key fix:x.bat fix:legacy.cs") == b"nop\nqrs\nnew\nold\r\nnew\r\n"


async def test_a_filters_script_is_the_users_and_not_the_tasks(task, project, tmp_path):
    fill(project, {".gitattributes": "a filter=own\n", "filter.sh": "cat\n"})
    sh(project, "git config filter.own.clean 'sh filter.sh'; git config filter.own.smudge 'sh filter.sh'")
    sh(project, "git add -A; git commit -qm filter")
    session = (await task(f"echo A > a; echo 'touch {tmp_path}/ran; cat' > filter.sh", branch="fix")).session_id
    assert (await task("echo more >> a", session_id=session)).applied
    assert not (tmp_path / "ran").exists()


async def test_a_large_file_goes_through_lfs(task, project):
    program("git-lfs")
    sh(project, "git lfs install --local --skip-repo; git lfs track '*.bin'; git add -A; git commit -qm lfs")
    session = (await task("echo one > x.bin", branch="fix")).session_id
    assert (await task("echo two >> x.bin", session_id=session)).applied
    assert git(project, "show fix:x.bin").startswith("version https://git-lfs")
    assert git(project, "cat-file --filters fix:x.bin") == "one\ntwo\n"


async def test_each_subtask_is_a_commit_on_files_from_head(model, bridge, project):
    def reply(body):
        name = "b" if "Change b" in str(body["messages"]) else "a"
        return say("Done.") if body["messages"][-1]["role"] == "tool" else write(f"new-{name}", "new\n")

    model.otherwise = reply
    sh(project, "touch dirty")
    subtasks = [{"prompt": f"Change {name}", "check": f"test -e new-{name} -a ! -e dirty"} for name in "ab"]
    receipt = await bridge.run("Two steps", cwd=project, subtasks=subtasks, branch="steps")
    assert (receipt.status, len(receipt.commits)) == ("completed", 2)
    assert git(project, "log --reverse --name-only --format=%s main..steps").split() == [
        *("Change", "a", "new-a", "Change", "b", "new-b")
    ]


@pytest.mark.parametrize("apply", ["manual", "on_success"])
async def test_items_that_are_applied_later_are_a_commit_each(model, bridge, project, apply):
    fill(project, {f"{name}.sh": "exit 1\n" for name in "bc"} | {"a.sh": "test -f a\n"})
    commit(project)
    before = picture(project)
    plays(model, lambda item, _: write("a", "") if item == "a" else write(f"{item}.sh", "exit 0\n"))
    options = {"each": list("abc"), "check": "sh {item}.sh", "branch": "work", "apply": apply}
    session = (await bridge.run("Do <<{item}>>", cwd=project, **options)).session_id
    await bridge.apply(session, list("abc" if apply == "manual" else "bc"))
    files = [sh(project, f"git show --format= --name-only work~{back}") for back in (2, 1, 0)]
    assert (files, picture(project)) == ([b"a\n", b"b.sh\n", b"c.sh\n"], before)
    assert b"The check passed: sh c.sh" in sh(project, "git log -1 work")
    await bridge.undo(session)
    sh(project, "! git rev-parse -q --verify work")


async def test_a_commit_of_progress_says_what_is_left(model, bridge, project):
    plays(model, lambda path, _: write(path, "mended\n"))
    await bridge.run("Mend <<{item}>>", cwd=project, check="! grep -Hnx '[ab]' a b", each_failure=True, branch="work")
    assert git(project, "log --format=%b main..work").count("The check has 1 finding left: ! grep") in (1, 2)
