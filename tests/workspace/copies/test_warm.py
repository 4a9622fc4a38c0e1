"""A project's copy is kept for its next task, which finds the user's files in it and nothing else."""

import os
import shutil

import pytest

from ossbridge import Settings
from ossbridge.groups.evaluation import lookalikes
from ossbridge.trees import remove
from ossbridge.workspace.commands.layout import Abilities
from ossbridge.workspace.copies import mirror, warm
from ossbridge.workspace.copies.replica import Replica
from support.scripted import say, shell
from support.workspaces import commit, fill, picture, sh

FILES = {
    ".gitignore": "dist/\nnode_modules\n.env\n",
    "same": "1\n",
    "src/a": "1\n",
    "src/b": "2\n",
    "src/deep/c": "3\n",
    "dist/built": "1\n",
    "node_modules/x/index.js": "1\n",
    "node_modules/y/index.js": "2\n",
    ".env": "A=1\n",
}
CHANGES = {
    "edits": "echo 9 | tee src/a dist/built node_modules/x/index.js .env",
    "an edit that keeps size and time": "cp -p src/a kept; echo 9 > src/a; touch -r kept src/a; rm kept",
    "additions": "mkdir -p new/er node_modules/z; touch new/er/f dist/more node_modules/z/f",
    "deletions": "rm -r src/deep node_modules/x dist .env",
    "folders swapped": "cd node_modules; touch -r x/index.js y/index.js; mv x t; mv y x; mv t y",
    "modes": "chmod +x src/a; chmod 750 src/deep",
    "a file for a folder": "rm -r src/deep src/a; touch src/deep; mkdir src/a; touch src/a/f",
    "a link for a folder": "rm -r src; ln -s $OUTSIDE src",
}


@pytest.fixture(autouse=True)
def settled(monkeypatch):
    """The test's files are new, and would otherwise never be trusted to be unchanged."""
    monkeypatch.setattr(mirror, "SETTLED_NANOSECONDS", 0)


@pytest.fixture
def filled():
    """`filled(project)` gives a copy, as a task gets it."""
    replicas = []

    def make(project, *, mounted=True):
        settings = Settings.load()
        replicas.append(Replica(project, settings.cache_dir / f"copies/{len(replicas)}", settings))
        replicas[-1].fill(Abilities(moves_paths=mounted), lambda: None)
        return replicas[-1]

    yield make
    for replica in replicas:
        replica.give_back()


def kept(home):
    return sorted(path.name for path in home.glob("cache/warm/*/files/*"))


@pytest.mark.parametrize("script", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("by", ["the task", "the user"])
def test_the_next_copy_equals_the_folder_and_reuses_the_rest(filled, project, tmp_path, monkeypatch, script, by):
    fill(project, FILES)
    fill(tmp_path / "outside", {"a": "theirs", "deep/c": "theirs"})
    monkeypatch.setenv("OUTSIDE", str(tmp_path / "outside"))
    outside, first = picture(tmp_path / "outside"), filled(project)
    made = (first.disk / "same").stat()
    sh(first.disk if by == "the task" else project, script)
    first.give_back()
    second = filled(project)
    assert picture(second.disk) == picture(project) and picture(tmp_path / "outside") == outside
    assert (second.disk / "same").stat().st_ctime_ns == made.st_ctime_ns


def test_what_a_task_left_is_not_kept_on_disk(filled, project, home):
    fill(project, FILES)
    replica = filled(project)
    sh(replica.disk, "echo secret > notes; mkfifo pipe; mkdir -p closed/in; chmod 0 closed")
    replica.give_back()
    assert [picture(path) for path in home.glob("cache/warm/*/files/*")] == [picture(project)]


def test_a_copy_that_a_cache_cleaner_thinned_out_is_made_whole(filled, project, home):
    fill(project, FILES)
    filled(project).give_back()
    shutil.rmtree(next(home.glob("cache/warm/*/files/*/src/deep")))
    assert picture(filled(project).disk) == picture(project)


def test_scripts_and_links_name_the_copy_that_they_are_in_now(filled, project):
    fill(project, {".venv/bin/tool": f"#!{project}/.venv/bin/python\n", "file": ""})
    (project / "link").symlink_to(project / "file")
    filled(project, mounted=False).give_back()
    disk = filled(project, mounted=False).disk
    assert (disk / ".venv/bin/tool").read_text() == f"#!{disk}/.venv/bin/python\n"
    assert (disk / "link").readlink() == disk / "file"


def test_two_tasks_get_a_copy_each_and_one_is_kept(filled, project, home):
    fill(project, FILES)
    filled(project).give_back()
    both = [filled(project), filled(project)]
    assert picture(both[0].disk) == picture(both[1].disk) == picture(project)
    for each in both:
        each.give_back()
    assert kept(home) == ["project"]


def test_the_oldest_make_way_and_so_does_that_of_a_deleted_project(filled, tmp_path, home, monkeypatch):
    monkeypatch.setattr(warm, "MOST_BYTES", 2_500_000)
    for name, size in {"old": 1, "deleted": 1, "new": 1, "huge": 3, "newest": 0}.items():
        fill(tmp_path / name, {"data": b"." * size * 1_000_000})
        filled(tmp_path / name).give_back()
        if name == "huge":
            assert kept(home) == ["deleted", "new"]
            shutil.rmtree(tmp_path / "deleted")
    assert kept(home) == ["new", "newest"]


@pytest.mark.parametrize(
    ("script", "strays"),
    [
        ("echo 9 > a; mkdir new __pycache__; touch new/f __pycache__/f; rm -r deep", False),
        ("mkdir -p new/dist; touch new/dist/util.sh", True),
        ("echo 9 > ../node_modules/x/index.js", True),
        ("rm ../.env", True),
        ("echo 9 > ../same", True),
    ],
)
def test_a_change_that_no_merge_carries_is_known(filled, project, script, strays):
    fill(project, FILES)
    commit(project)
    replica = filled(project / "src")
    sh(replica.disk, script)
    assert replica.has_strays(lambda: None) == strays


async def test_a_task_cannot_read_the_copy_of_another_project(filled, confined, model, project, tmp_path, home):
    fill(tmp_path / "other", {"notes": "private"})
    filled(tmp_path / "other").give_back()
    model.play(shell(f"cat {next(home.glob('cache/warm/*/files/other/notes'))}"), say("Done."))
    await confined.run("Go", cwd=project, apply="manual")
    assert "private" not in model.last_message()


def test_a_folder_of_any_depth_is_removed(project):
    descriptor = os.open(project, os.O_RDONLY)
    for _ in range(2_500):
        os.mkdir("dd", dir_fd=descriptor)
        descriptor, above = os.open("dd", os.O_RDONLY, dir_fd=descriptor), descriptor
        os.close(above)
    os.close(descriptor)
    remove(project / "dd")
    assert os.listdir(project) == []


async def test_a_deep_folder_that_a_command_leaves_stops_no_later_task(confined, model, project, tmp_path):
    fill(project, {".gitignore": "build\n"})
    deep = "/".join("d" * 1_100)
    model.play(shell(f'mkdir -p build/{deep} .venv/{deep} .vscode/{deep} "$TMPDIR"/{deep}; touch new'), say("Done."))
    assert (await confined.run("Go", cwd=project, apply="on_success")).applied
    model.play(shell("ls -A"), say("Done."))
    assert (await confined.run("Go", cwd=project, apply="manual")).status == "completed"
    assert model.last_message().startswith(".gitignore\nnew\n")
    remove(tmp_path / "home/set-aside")


def test_a_deep_folder_does_not_stop_the_search_for_lookalikes(project, monkeypatch):
    source = b"first = 'line'\nsecond = 'line'\nthird = 'line'\n"
    deep = "/".join("d" * 1_100)
    (project / "calc.py").write_bytes(source)
    sh(project, f"mkdir -p {deep}; cp calc.py {deep}")
    monkeypatch.setattr(lookalikes, "_likeliest", lambda root: [root])
    try:
        assert lookalikes.find(project, {"calc.py": source}, set()).paths == {project / deep / "calc.py"}
    finally:
        remove(project / "d")
