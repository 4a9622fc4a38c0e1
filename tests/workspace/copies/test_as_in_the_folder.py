"""A check that passes in the user's folder passes in a private copy."""

import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from support.outside import program
from support.scripted import say, shell, write
from support.workspaces import commit, fill, picture, sh


@pytest.fixture
def passes(confined, model, project):
    async def run(check, cwd=project):
        before = picture(project, without=())
        model.play(write("new.txt", "1\n"), say("Done."))
        receipt = await confined.run("Go", cwd=cwd, apply="manual", check=f"test -e new.txt && {check}")
        assert receipt.status == "completed", (receipt.error, receipt.check)
        assert picture(project, without=()) == before

    return run


@pytest.mark.parametrize("check", ["rm -rf dist && mkdir dist", "{python} -c 'import os; os.rename(*[{names}])'"])
async def test_build_output_can_be_removed_and_renamed(passes, project, check):
    fill(project, {".gitignore": "dist/\n", **{f"dist/js/{number}": "" for number in range(320)}})
    await passes(check.format(python=sys.executable, names='"dist/js", "dist/old"'))


async def test_a_large_ignored_database_can_be_written(passes, project):
    fill(project, {".gitignore": "*.sqlite*\n"})
    with closing(sqlite3.connect(project / "dev.sqlite")) as database, database:
        database.execute("create table rows as select zeroblob(105000000)")
    code = 'import sqlite3; sqlite3.connect("dev.sqlite").executescript("create table if not exists more (a)")'
    await passes(f"{sys.executable} -c '{code}'")


async def test_untouched_files_are_untouched_for_git(passes, project):
    fill(project, {"a": "1\n", "b/c": "2\n"})
    commit(project)
    await passes("git diff-index --quiet HEAD && git diff-files --quiet")


async def test_an_edit_of_the_same_size_is_an_edit_for_git(confined, model, project):
    fill(project, {"a": "1\n"})
    commit(project)
    model.play(write("a", "2\n"), say("Done."))
    assert (await confined.run("Go", cwd=project, apply="manual", check="! git diff --quiet")).status == "completed"


async def test_a_filter_finds_its_key_in_the_git_folder(passes, project):
    fill(project, {".gitattributes": "*.secret filter=keyed\n", "a.secret": "1\n"})
    clean = 'cat "$(git rev-parse --git-dir)/keyed/key" -'
    sh(project, "git init -q; mkdir .git/keyed; echo key > .git/keyed/key; git config filter.keyed.required true")
    sh(project, f"git config filter.keyed.clean '{clean}'")
    commit(project)
    await passes("git hash-object a.secret && git status --short && git diff --quiet")


async def test_git_lfs_compares_files(passes, project):
    program("git-lfs")
    fill(project, {"a.bin": "old"})
    sh(project, "git init -q; git lfs install --local; git lfs track '*.bin'")
    commit(project)
    await passes("git hash-object a.bin && git status --short && git diff --quiet")


async def test_a_member_of_a_monorepo_builds_at_the_top(passes, project):
    fill(project, {".gitignore": "target\nnode_modules\n", "node_modules/x": "", "packages/web/a": ""})
    commit(project)
    await passes("mkdir -p ../../target/debug ../../node_modules/.vite-temp", project / "packages/web")


async def test_cargo_cleans_and_builds_a_member(passes, project):
    if not shutil.which("cargo"):
        pytest.skip("cargo is not on PATH")
    manifest = '[package]\nname = "member"\nedition = "2021"\n[lib]\npath = "lib.rs"\n'
    fill(project, {"Cargo.toml": '[workspace]\nmembers = ["member"]\n', ".gitignore": "target\n"})
    fill(project, {"member/Cargo.toml": manifest, "member/lib.rs": ""})
    sh(project, "cargo check -q")
    commit(project)
    await passes("cargo clean && cargo check", project / "member")


FINDER = """import importlib.util, sys
MAPPING: dict[str, str] = {mapping!r}
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("by", ["a path", "a finder"])
async def test_an_editable_install_outside_the_project_imports_the_copy(passes, project, tmp_path, monkeypatch, by):
    fill(project, {"src/shop/__init__.py": "import pathlib; (pathlib.Path(__file__).parents[2] / 'new.txt').stat()"})
    sh(tmp_path, f"{sys.executable} -m venv --without-pip conda")
    finder = FINDER.format(mapping={"shop": f"{project}/src/shop"})
    files = {"shop.pth": "import __editable___shop_finder", "__editable___shop_finder.py": finder}
    fill(next(tmp_path.glob("conda/lib/*/site-packages")), files if by == "a finder" else {"a.pth": f"{project}/src\n"})
    monkeypatch.setenv("PATH", str(tmp_path / "conda/bin"), prepend=":")
    await passes("python -c 'import shop'")


async def test_a_deep_folder_of_the_users_is_copied(confined, model, project):
    deep = "/".join("d" * 1_100)
    sh(project, f"mkdir -p {deep}; echo found > {deep}/file")
    model.play(shell(f"cat {deep}/file"), say("Done."))
    try:
        assert (await confined.run("Go", cwd=project, apply="manual")).status == "completed"
        assert model.last_message().startswith("found")
    finally:
        sh(project.parent, "rm -rf project/d home/cache/warm")
