"""What a task finds in its private copy, under each sandbox."""

import os
import shutil
import sys

import pytest

from ossbridge import kind_of
from ossbridge.workspace.copies import selection
from support.scripted import call, say, shell, write
from support.workspaces import commit, fill, picture, sh


async def output_of(bridge, model, cwd, script, **options):
    model.play(shell(script), say("Done."))
    receipt = await bridge.run("Go", cwd=cwd, apply="manual", **options)
    assert receipt.status == "completed", receipt.error
    return model.last_message()


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """A folder of 400 files counts as too large to clone."""
    monkeypatch.setattr(selection, "IGNORED_BYTES", 3_000_000)
    monkeypatch.setattr(selection, "LARGE_BYTES", 1_000_000)


def install_editably(project, large):
    """A virtualenv whose script and .pth file name the project, as pip writes them."""
    fill(project, {"src/pkg.py": "VALUE = 'original'\n", ".gitignore": ".venv\n__pycache__\n"})
    sh(project, f"{sys.executable} -m venv --without-pip .venv")
    (packages,) = project.glob(".venv/lib/*/site-packages")
    fill(packages, {"pkg.pth": f"{project}/src\n", **{f"bulk/{number}.py": "" for number in range(400 * large)}})
    fill(project, {".venv/bin/value": f"#!{project}/.venv/bin/python\nimport pkg\nprint(pkg.VALUE)\n"})
    (project / ".venv/bin/value").chmod(0o755)
    return packages.relative_to(project)


@pytest.mark.parametrize("large", [False, True])
async def test_the_check_tests_the_copy_through_an_editable_install(confined, model, project, large, monkeypatch):
    install_editably(project, large)
    monkeypatch.setenv("PATH", f"{project}/.venv/bin:{os.environ['PATH']}")
    ways = [".venv/bin/value", "value", f"{project}/.venv/bin/python -c 'import pkg; print(pkg.VALUE)'"]
    model.play(write(f"{project}/src/pkg.py", "VALUE = 'copy'\n"), say("Done."))
    check = " && ".join(f'test "$({way})" = copy' for way in ways)
    receipt = await confined.run("Go", cwd=project, apply="manual", check=check)
    assert (receipt.status, [change.path for change in receipt.changes]) == ("completed", ["src/pkg.py"])
    assert "original" in (project / "src/pkg.py").read_text()


@pytest.mark.parametrize("large", [False, True])
async def test_ignored_folders_are_private_and_changed_packages_are_reported(confined, model, project, large):
    packages = install_editably(project, large)
    before = picture(project)
    model.play(shell(f"echo 1 > {packages}/added.py && rm .venv/bin/value && touch made"), say("Done."))
    receipt = await confined.run("Go", cwd=project, apply="on_success")
    assert picture(project).keys() ^ before.keys() == {"made"}
    (warning,) = (warning for warning in receipt.warnings if kind_of(warning) == "packages_not_merged")
    assert "added.py" in warning


async def test_using_packages_is_not_changing_them(confined, model, project):
    install_editably(project, large=True)
    model.play(shell(".venv/bin/value > made; .venv/bin/python -c 'import bulk'"), say("Done."))
    assert (await confined.run("Go", cwd=project, apply="on_success")).warnings == ()


async def test_the_copy_is_the_folder_as_it_is_and_git_works_in_it(confined, model, project):
    fill(project, {"tracked": "old\n", "staged": "old\n", "deleted": "", ".gitignore": ".env\nlocal/\n"})
    commit(project)
    sh(
        project,
        "mkdir local; echo new | tee tracked staged untracked .env local/f; git add staged; rm deleted",
    )
    script = "git status --short; git diff HEAD; git log --format=%s; cat .env local/f; date -r tracked +%s%N"
    expected = sh(project, script).decode()
    before = picture(project, without=())
    assert expected.strip() in await output_of(confined, model, project, script)
    assert picture(project, without=()) == before


@pytest.mark.parametrize("cwd", ["linked", "project/sub", "project/module"])
async def test_git_works_in_a_worktree_a_subfolder_and_a_submodule(confined, model, project, cwd):
    fill(project, {"sub/file": "old\n", "file": "old\n", ".gitignore": "*.out\n"})
    fill(project.parent / "library", {"file": "old\n", ".gitignore": "*.out\n"})
    commit(project.parent / "library")
    commit(project)
    sh(project, "git worktree add -q ../linked; git -c protocol.file.allow=always submodule -q add ../library module")
    sh(project, "git commit -qm module")
    before = picture(project.parent / cwd), picture(project, without=())
    model.play(shell("echo new > file; touch x.out; git status --short; git diff"), say("Done."))
    receipt = await confined.run("Go", cwd=project.parent / cwd, apply="manual")
    assert " M file\ndiff --git" in model.last_message() and "-old\n+new" in model.last_message()
    assert [change.path for change in receipt.changes] == ["file"]
    assert (picture(project.parent / cwd), picture(project, without=())) == before


async def test_absolute_paths_and_links_reach_the_copy(confined, model, project):
    fill(project, {"file": "original\n", "../outside": "outside\n"})
    sh(project, f"ln -s {project}/file absolute; ln -s ../outside escaping")
    script = f"echo copy > {project}/file; echo more >> absolute; cat file; pwd"
    assert f"copy\nmore\n{project}" in await output_of(confined, model, project, script)
    assert (project / "file").read_text() == "original\n"


async def test_what_is_merged_names_the_users_path_and_links_that_were_moved_can_be_deleted(confined, model, project):
    fill(project, {"file": "", "../outside": ""})
    sh(project, f"ln -s {project}/file absolute; ln -s ../outside escaping")
    model.play(shell("pwd > where; ln -s $PWD/file made; rm absolute escaping"), say("Done."))
    assert (await confined.run("Go", cwd=project, apply="on_success")).applied
    assert ((project / "where").read_text(), (project / "made").readlink()) == (f"{project}\n", project / "file")
    assert sorted(os.listdir(project)) == ["file", "made", "where"]


async def test_a_file_that_git_tracks_is_merged_although_it_is_ignored(confined, model, project):
    fill(project, {"kept.out": "old\n"})
    commit(project)
    fill(project, {".gitignore": "*.out\n", "other.out": "old\n"})
    model.play(shell("echo new > kept.out"), say("Done."))
    assert (await confined.run("Go", cwd=project, apply="on_success")).warnings == ()
    assert (project / "kept.out").read_text() == "new\n"


async def test_a_command_that_is_let_out_of_the_sandbox_still_cannot_reach_the_users_files(confined, model, project):
    fill(project, {"file": "original\n"})
    commit(project)
    before = picture(project, without=())
    script = f"echo copy > {project}/file; git -c user.name=a -c user.email=a@example.org commit -qam mine"
    await output_of(confined, model, project, script, mode="bypassPermissions")
    assert picture(project, without=()) == before


async def test_file_tools_read_a_large_ignored_folder(confined, model, project):
    packages = install_editably(project, large=True)
    model.play(call("open_file", path=f"{packages}/pkg.pth"), say("Done."))
    await confined.run("Go", cwd=project, apply="manual")
    assert "/src" in model.last_message()


async def test_a_build_of_the_users_does_not_pass_for_one_of_the_copy(confined, model, project):
    fill(project, {"source": "old\n", ".gitignore": "target\n", **{f"target/{number}": "" for number in range(400)}})
    build = "[ target/built -nt source ] || cp source target/built; cat target/built"
    model.play(write("source", "ours\n"), lambda body: (sh(project, f"sleep 0.02; {build}"), say("Done."))[1])
    receipt = await confined.run(
        "Go", cwd=project, apply="manual", check=f"grep -q ours source && ({build}) | grep ours"
    )
    assert (receipt.status, (project / "target/built").read_text()) == ("completed", "old\n")


async def test_pipes_read_only_folders_and_our_own_home_do_not_stop_a_copy(confined, model, project):
    sh(project, "mkfifo pipe; mkdir closed; echo in > closed/file; chmod 555 closed; ln -s loop loop; ln -s no broken")
    listed = await output_of(
        confined, model, project.parent, "ls project; cat project/closed/file; ls home/cache/copies/*"
    )
    assert "broken\nclosed\nloop\nin" in listed
    assert "files" not in listed


async def test_a_copy_of_other_sources_has_todays_ignored_folders_and_no_history(confined, model, project, tmp_path):
    install_editably(project, large=True)
    commit(project)
    fill(tmp_path / "old", {"src/pkg.py": "VALUE = 'old tree'\n"})
    script = f".venv/bin/value; git log || cat {project}/.git/HEAD || echo no history"
    output = await output_of(confined, model, project, script, sources=tmp_path / "old")
    assert "old tree" in output and "no history" in output


async def test_ignored_data_that_is_too_large_can_be_read_and_never_changed(confined, model, project):
    fill(
        project, {".gitignore": "*.gguf\ndata/\n", "model.gguf": "weights\n" * 500_000, "data/rows": "1\n" * 2_000_000}
    )
    commit(project)
    before = picture(project)
    script = "head -qn1 model.gguf data/rows; git status --short; echo spoilt | tee data/rows model.gguf"
    output = await output_of(confined, model, project, script)
    assert output.startswith("weights\n1\n") and "??" not in output and "too large to copy" in output
    assert picture(project) == before


async def test_a_copy_that_would_fill_the_disk_is_refused(bridge, model, project):
    with (project / "sparse").open("wb") as file:
        file.truncate(shutil.disk_usage(project).free)
    receipt = await bridge.run("Go", cwd=project, apply="manual")
    assert (receipt.status, model.requests) == ("failed", [])
    assert "half of the free space" in receipt.error
