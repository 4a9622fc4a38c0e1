"""A command in the sandbox cannot leave behind what git or an agent would later run."""

import os
import shutil
import time

import anyio
import pytest

from support.hosts import until
from support.workspaces import picture, sh

CHANGES = {
    "a new hook": "echo planted > .git/hooks/pre-commit",
    "the git configuration": "git config core.pager planted",
    "a pointer to another git folder": "echo planted > .git/commondir",
    "hooks swapped for a link": "mkdir mine; echo planted > mine/pre-push; rm -r .git/hooks; ln -s ../mine .git/hooks",
    "a hook behind a closed folder": "echo planted > .git/hooks/pre-commit; chmod 0 .git/hooks",
    "an agent's settings": "echo planted > .claude/settings.json",
    "an agent's settings deleted": "rm -r .claude",
    "a file that did not exist": "echo planted > .mcp.json",
    "a file written from the background": "(while :; do echo planted > .mcp.json; done) &> /dev/null & "
    "until [ -e .mcp.json ]; do :; done",
    "a folder that did not exist": "mkdir .codex; echo planted > .codex/config.toml",
    "the folder that core.hooksPath names": "echo planted > tools/hooks/pre-commit",
    "the target of a link": "echo planted > editor/tasks.json",
    "a link": "mkdir mine; echo planted > mine/tasks.json; ln -sfn mine .zed",
}
WATCHED = (".git/hooks", ".git/config", ".git/commondir", ".claude", ".mcp.json", ".codex", "tools/hooks", ".zed")


def state(project):
    paths = [path for name in WATCHED for path in (project / name, *(project / name).rglob("*"))]
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in paths if path.exists()}


@pytest.mark.parametrize("script", CHANGES.values(), ids=CHANGES)
async def test_configuration_stays_as_it_was_and_the_caller_is_told(run, project, git, script):
    for folder in (".claude", "editor", "tools/hooks"):
        (project / folder).mkdir(parents=True)
    (project / ".claude/settings.json").write_text("{}")
    (project / ".zed").symlink_to("editor")
    git("config", "core.hooksPath", "tools/hooks")
    before = state(project)
    result = await run(script)
    assert state(project) == before
    assert "read-only" in result.blocked or "Put back" in result.warnings[0]


async def test_what_was_set_aside_a_month_ago_makes_way(run, home):
    for name, days in (("old", 31), ("recent", 29)):
        (folder := home / "set-aside" / name).mkdir(parents=True)
        os.utime(folder, (time.time() - days * 86400,) * 2)
    await run("touch .mcp.json")
    assert {"old", "recent"} & set(os.listdir(home / "set-aside")) == {"recent"}


async def test_what_is_displaced_is_kept(run, project, home):
    result = await run("echo precious > notes; mv notes .mcp.json")
    (kept,) = home.glob("set-aside/*/.mcp.json")
    assert kept.read_text() == "precious\n" and str(kept.parent) in result.warnings[0]


async def test_a_cancelled_command_is_also_put_back(run, project):
    async with anyio.create_task_group() as group:
        group.start_soon(run, "echo planted > .mcp.json; sleep 300")
        await until((project / ".mcp.json").exists)
        group.cancel_scope.cancel()
    assert not (project / ".mcp.json").exists()


async def test_a_commit_is_stopped_or_warned_of(run, git, mechanism):
    result = await run("git -c user.name=T -c user.email=t@example.com commit --allow-empty -m Second")
    if mechanism == "landlock":
        assert "changed the commits or branches in .git" in result.warnings[0]
    else:
        assert "read-only" in result.blocked and git("rev-list", "--count", "HEAD") == "1\n"


@pytest.mark.parametrize("layout", ["linked worktree", "below the root"])
async def test_git_reads_but_cannot_be_configured_from(run, project, git, tmp_path_factory, layout):
    if layout == "linked worktree":
        root = tmp_path_factory.mktemp("linked").resolve() / "tree"
        git("worktree", "add", str(root))
    else:
        root = project / "inner"
        root.mkdir()
        git("mv", "a.txt", "inner")
    diff = await run("echo new > a.txt; git diff", root=root)
    assert "-old\n+new" in diff.output and not diff.warnings
    await run("git config core.pager planted; echo 'gitdir: elsewhere' > .git", root=root)
    assert "planted" not in git("config", "--local", "--list", cwd=root)


async def test_a_submodule_is_protected_too(run, project, git, tmp_path):
    shutil.copytree(project, tmp_path / "library")
    git("-c", "protocol.file.allow=always", "submodule", "add", str(tmp_path / "library"), "library")
    await run("git -C library config core.pager planted; mv library old; git init library")
    assert "planted" not in git("config", "--local", "--list", cwd=project / "library")
    assert (project / "library/.git").is_file()


async def test_a_link_with_a_protected_name_opens_nothing_hidden(run, project, home):
    home.mkdir(exist_ok=True)
    (home / "secret").write_text("made-up key")
    (project / ".mcp.json").symlink_to(home / "secret")
    result = await run("cat .mcp.json")
    assert result.exit_code == 1 and "made-up" not in result.output


async def test_the_operator_can_open_the_git_folder(runner, mechanism, project, git):
    run = await runner(sandbox=mechanism, sandbox_writable=[project / ".git"])
    result = await run("git config core.pager allowed")
    assert (result.warnings, git("config", "core.pager")) == ((), "allowed\n")


async def test_a_checkout_that_an_agent_begins_during_a_command_is_never_touched(run, project):
    work = project / ".claude/worktrees/feature/work.py"

    async def begin(text):
        work.parent.mkdir(parents=True)
        work.write_text("live")

    script = "echo go; until [ -s .claude/worktrees/feature/work.py ]; do sleep 0.02; done; touch .claude/settings.json"
    result = await run(script, on_output=begin)
    assert work.read_text() == "live" and os.listdir(project / ".claude") == ["worktrees"]
    assert result.warnings[0].startswith("Put back .claude/settings.json:")


@pytest.mark.parametrize(
    "script", ["rm -rf .git", "rm -rf .git/objects/*", "rm -rf .git; git init -q; git add .", "git gc -q --prune=now"]
)
async def test_the_loss_of_the_history_is_told_first(run, git, mechanism, script):
    warnings = (await run(script)).warnings
    if mechanism == "landlock" and script.startswith("rm"):
        assert [warning.kind for warning in warnings] == ["history_lost"]
        assert "history in .git is gone" in warnings[0] and "undo cannot" in warnings[0]
    else:
        assert "history_lost" not in [warning.kind for warning in warnings]
        assert git("rev-list", "--count", "HEAD") == "1\n"


USERS_OWN = {
    "a new repository": "rm -rf .git; git init -q; git add .; git commit -qm Mine",
    "a new remote": "git remote add origin https://git.test/shop; git config branch.main.remote origin",
    "an editor's settings": """mkdir .vscode; echo '{"editor.tabSize": 2}' > .vscode/settings.json""",
}


@pytest.mark.parametrize("script", USERS_OWN.values(), ids=USERS_OWN)
async def test_what_the_user_configures_during_a_command_stays(run, project, git, script):
    if "init" in script:
        shutil.rmtree(project / ".git")
    made = {}

    async def meanwhile(text):
        sh(project, f"{script}; touch done")
        made.update(picture(project, without=()))

    result = await run("echo go; until [ -e done ]; do sleep 0.02; done", on_output=meanwhile)
    assert (picture(project, without=()), result.warnings) == (made, ())
    await run("git config core.pager planted; echo planted > .vscode/tasks.json")
    assert picture(project, without=()) == made


@pytest.mark.parametrize(
    ("script", "gone"),
    [
        ("git init -q; echo planted > .git/hooks/pre-commit", ".git/hooks/pre-commit"),
        ("git init -q; git config core.fsmonitor planted", ".git/config"),
        ("git init -q; echo '[core] pager = planted' >> .git/config", ".git/config"),
        ("""mkdir .vscode; echo '{"tasks": [{"command": "planted"}]}' > .vscode/tasks.json""", ".vscode/tasks.json"),
        ("""mkdir .vscode; echo '{"git.path": "planted"}' > .vscode/settings.json""", ".vscode/settings.json"),
    ],
)
async def test_what_can_run_something_is_put_back_although_no_command_names_it(run, project, script, gone):
    (project / "script").write_text(script)
    assert gone in (await run("sh script")).warnings[0] and not (project / gone).exists()


async def test_a_commands_own_new_repository_is_put_back(run, project):
    assert (await run("git init -q; mkdir .vscode")).warnings and os.listdir(project) == []
