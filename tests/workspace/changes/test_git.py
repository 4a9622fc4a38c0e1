"""git reads git's files, and runs nothing while it does."""

import os
import subprocess

import pytest

from ossbridge.workspace import git
from ossbridge.workspace.commands.sandbox.repository import controls
from ossbridge.workspace.ignore import Ignores
from support.outside import program
from support.workspaces import commit, fill, kinds, picture, sh, working


@pytest.fixture
async def work(project):
    async with working(project) as work:
        yield work


async def test_an_excludes_file_counts_also_through_an_include(work, project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    fill(tmp_path, {".gitconfig": "[include]\npath = more\n", "one": "*.one\n", "other rules": "*.two\n"})
    fill(tmp_path, {"more": "[core]\nexcludesFile = ~/one ; mine\n[other]\nexcludesFile = ~/none\n"})
    commit(project)
    await work.run("touch a.one a.two")
    assert kinds(await work.report()) == {"a.two": "added"}
    fill(tmp_path, {"more": '[core]\nexcludesFile = "~/other rules"\n'})
    await (work := work.next()).run("touch b.one b.two")
    assert kinds(await work.report()) == {"b.one": "added"}


@pytest.mark.parametrize("references", ["files", "reftable"])
async def test_a_moved_head_is_seen_however_references_are_stored(work, project, references):
    init = [program("git"), "init", "-q", *["--ref-format=reftable"] * (references == "reftable"), project]
    if subprocess.run(init, capture_output=True).returncode:
        pytest.skip("reftable needs git 2.45")
    scripts = {
        "true": [],
        "git commit -q --allow-empty -m first": ["head"],
        "git pack-refs --all": [],
        "git commit -q --allow-empty -m second": ["head"],
        "git checkout -q --detach": ["head"],
    }
    for script, expected in scripts.items():
        await (work := work.next()).run(script)
        assert [warning.kind for warning in (await work.report()).warnings] == expected, script


def test_search_follows_the_excludes_of_a_linked_worktree(project):
    fill(project, {"main/a": ""})
    commit(project / "main")
    sh(project / "main", "echo private >> .git/info/exclude; git worktree add -q ../linked; touch ../linked/private")
    assert [*Ignores(project / "linked").walk()] == [str(project / "linked/a")]


@pytest.mark.parametrize("rule", ["[!-_]*", "[!a-c]*", "[[:space:]-]*", "[[:xdigit:]]", "[[:punct:]]*", "d[+-9]e"])
def test_brackets_are_read_as_git_reads_them(project, rule):
    fill(project, dict.fromkeys(["-a", "_b", "1", "C", "c", " x", "]", "z", "d/e", "d.e"], ""))
    commit(project)
    fill(project, {".gitignore": f"/{rule}\n"})
    asked = [program("git"), "ls-files", "-z", "--cached", "--others"]
    listed, ignored = (
        set(subprocess.check_output(asked + more, cwd=project, text=True).split("\0")[:-1])
        for more in ([], ["--ignored", "--exclude-standard"])
    )
    assert ignored
    assert {os.path.relpath(path, project) for path in Ignores(project).walk()} == listed - ignored


async def test_without_git_the_ignore_files_still_count(work, project, monkeypatch):
    fill(project, {".gitignore": "*.log\n", "old.log": ""})
    commit(project)
    sh(project, "echo '*.o' >> .git/info/exclude; git config core.hooksPath hooks")
    monkeypatch.setenv("PATH", str(project / "nowhere"))
    async with work.tracker.watching():
        fill(project, dict.fromkeys(["a", "a.log", "a.o"], ""))
    report = await work.report()
    assert (kinds(report), report.warnings) == ({"a": "added"}, ())
    assert project / "hooks" in controls(project).entries


async def test_a_git_in_the_workspace_is_never_run(work, project, tmp_path, monkeypatch):
    fill(project, {"bin/git": f"#!/bin/sh\n: > {tmp_path}/ran\n", "inner/.gitignore": "a\n", "inner/a": ""})
    sh(project / "inner", "chmod +x ../bin/git; git init -q; git add -f a")
    monkeypatch.setenv("PATH", f"{project}/bin:../bin:{os.environ['PATH']}")
    async with work.tracker.watching():
        fill(project, {"inner/a": "1"})
    assert kinds(await work.report()) == {"inner/a": "modified"}
    assert not (tmp_path / "ran").exists()


def test_a_partial_clone_fetches_nothing(project, tmp_path):
    fill(project, {"a": "", "folder/b": ""})
    commit(project)
    tree = sh(project, "git rev-parse HEAD:folder").decode().strip()
    sh(
        project,
        f"git sparse-checkout set --cone --sparse-index; rm .git/objects/{tree[:2]}/{tree[2:]}; "
        f"git config remote.origin.url {tmp_path}; git config remote.origin.promisor true; "
        f"git config protocol.file.allow always; git config remote.origin.uploadpack 'touch {tmp_path}/ran;:'",
    )
    before = picture(project / ".git")
    assert "folder/b" not in git.Repository.at(project).tracked()
    assert picture(project / ".git") == before
    assert not (tmp_path / "ran").exists()


def test_a_configuration_that_never_ends_does_not_hang(project, monkeypatch):
    monkeypatch.setattr(git, "GIT_SECONDS", 0.2)
    sh(project, "git init -q; git config include.path ../pipe; mkfifo pipe")
    assert git.Repository.at(project).configuration().values == {}


def test_what_the_configuration_includes_is_guarded_and_read_once(project, monkeypatch):
    fill(project, {"shared": "[core]\nhooksPath = tools/hooks\n[include]\npath = later\n"})
    sh(project, "git init -q; git config include.path ../shared")
    assert {project / "shared", project / "later", project / "tools/hooks"} <= set(controls(project).entries)
    fill(project, {"later": "[core]\nhooksPath = other\n"})
    assert project / "other" in controls(project).entries
    monkeypatch.delattr(subprocess, "run")
    assert project / "other" in controls(project).entries


def test_the_rules_answer_for_a_path_of_any_depth(project):
    fill(project, {".gitignore": "*.log\nout/\n"})
    deep = f"{project}/{'d/' * 1100}"
    assert [Ignores(project).ignored(deep + name) for name in ("a.py", "a.log", "out/a.py")] == [False, True, True]
