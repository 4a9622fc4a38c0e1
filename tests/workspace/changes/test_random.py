"""Seeded sequences that nobody would think of, with git and the file system as the judges."""

import os
import random
import shutil
from contextlib import nullcontext, suppress

import pytest

from ossbridge import UndoRefused
from support.workspaces import fill, kinds, picture, sh

SEEDS = range(int(os.environ.get("SEEDS", 3)))


def some_path(chance, names=("a", "b", "c")):
    return "/".join(chance.choices(names, k=chance.randint(1, 3)))


def disturb(chance, root):
    path, other = root / some_path(chance), root / some_path(chance)
    actions = [
        lambda: fill(root, {path: "".join(chance.choices("ab\n", k=9))}),
        lambda: fill(root, {path: "".join(chance.choices("ab\n", k=9))}),
        lambda: path.mkdir(parents=True),
        lambda: path.unlink(),
        lambda: shutil.rmtree(path),
        lambda: path.rename(other),
        lambda: path.symlink_to(chance.choice("abc")),
        lambda: path.chmod(0o755),
    ]
    with suppress(OSError):
        chance.choice(actions)()


def files(tree):
    return {path: entry for path, entry in tree.items() if entry[1] is not None}


@pytest.mark.parametrize("seed", SEEDS)
async def test_any_run_of_tasks_is_reported_and_undone_exactly(work, project, seed):
    chance, history = random.Random(seed), []
    for _ in range(6):
        before = picture(project)
        for _ in range(4):
            async with work.tracker.watching():
                for _ in range(chance.randint(0, 12)):
                    disturb(chance, project)
        differing = {path for path, _ in files(before).items() ^ files(picture(project)).items()}
        assert set(kinds(await work.report())) == differing
        history.append((work, before))
        work = work.next()
    for work, before in reversed(history):
        await work.undo()
        assert picture(project) == before


@pytest.mark.parametrize("seed", SEEDS)
async def test_any_ignore_rules_leave_out_what_git_does(work, project, seed):
    chance, parts = random.Random(seed), ("a", "ab", "*", "**", "a*", "*b", "?", "[a-b]", "[!a]*", "*a*b", "b.c")
    for folder in (".", "a"):
        rules = (chance.choice(["", "", "!", "/"]) + some_path(chance, parts) + chance.choice(["", "/"]) for _ in "123")
        fill(project, {f"{folder}/.gitignore": "\n".join(rules)})
    sh(project, "git init -q")
    async with work.tracker.watching():
        for _ in range(60):
            with suppress(OSError):
                fill(project, {some_path(chance, ("a", "b", "ab", "b.c", "cab")): ""})
    listed = sh(project, "git ls-files -o --exclude-standard").decode().split()
    assert set(kinds(await work.report())) == {path for path in listed if not path.endswith(".gitignore")}


def contents(*folders):
    return {content for folder in folders for _, content in picture(folder).values()} - {None}


@pytest.mark.parametrize("seed", SEEDS)
async def test_no_run_of_moves_and_undos_loses_an_ignored_or_large_file(work, project, home, seed):
    """`i` is ignored, and a third of the files are too large to keep."""
    chance, names, history = random.Random(seed), ("a", "b", "i"), []
    work.changes._vault.file_limit = 50
    fill(project, {".gitignore": "i\n"})
    for number in range(30):
        with suppress(OSError):
            fill(
                project,
                {f"{chance.choice(names)}/{some_path(chance, names)}": f"{number} " * chance.choice([1, 1, 40])},
            )
    everything = contents(project)
    for _ in range(3):
        before = picture(project)
        for _ in range(2):
            async with work.tracker.watching():
                for _ in range(chance.randint(0, 2)):
                    source = chance.choice(sorted(picture(project).keys() - {".gitignore"}))
                    if not os.path.lexists(target := project / some_path(chance, (*names, "new"))):
                        with suppress(OSError):
                            target.parent.mkdir(parents=True, exist_ok=True)
                            (project / source).rename(target)
        history.append((work, before, {warning.kind for warning in (await work.report()).warnings}))
        work = work.next()
    exact = True
    for work, before, warned in reversed(history):
        exact &= not warned & {"damaged", "created", "not_kept"}
        with nullcontext() if exact else suppress(UndoRefused):
            await work.undo()
        assert everything <= contents(project, home / "undo/only-copies")
        assert not exact or files(picture(project)) == files(before)
