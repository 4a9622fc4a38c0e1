"""The listing of a project, its test command and its instructions, as they are read from its files."""

import json
import os

import pytest

from ossbridge import Settings
from ossbridge.workspace import instructions
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.survey import survey
from ossbridge.workspace.test_runners import how_to_test

CASE = "import unittest\nclass T(unittest.TestCase): ..."
VITEST = json.dumps({"scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "4"}})
BY_PNPM = json.dumps({"scripts": {"test": "tsc && pnpm lint"}})
PROGRAM = "#!/bin/sh\n"


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
        (folder / name).chmod(0o755)
    return Roots(folder, folder)


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"tests/test_a.py": "", ".venv/bin/pytest": PROGRAM, ".venv/bin/python": PROGRAM}, ["`python -m pytest`"]),
        ({"tests/test_a.py": CASE, "pyproject.toml": "[tool.pytest]"}, ["`pytest` (but pytest is not on PATH)"]),
        ({"test_a.py": CASE}, ["`python -m unittest`"]),
        ({"tests/test_a.py": CASE}, ["`python -m unittest discover -s tests`"]),
        ({"tests/test_a.py": CASE, "tests/__init__.py": ""}, ["`python -m unittest`"]),
        ({"manage.py": ""}, ["`python manage.py test`"]),
        ({"package.json": VITEST}, ["`npm test`, which runs `vitest run` (but its packages are not installed)"]),
        (
            {"package.json": f"\ufeff{VITEST}\r\n", "pnpm-lock.yaml": "", "node_modules/.bin/pnpm": PROGRAM},
            ["`pnpm test`, which runs `vitest run`"],
        ),
        ({"package.json": BY_PNPM}, ["`npm test`, which runs `tsc && pnpm lint` (but pnpm is not on PATH)"]),
        ({"package.json": BY_PNPM, "node_modules/.bin/pnpm": PROGRAM}, ["`npm test`, which runs `tsc && pnpm lint`"]),
        ({"package.json": '{"scripts": {"test": "jest yarn bun"}}'}, ["`npm test`, which runs `jest yarn bun`"]),
        ({"Cargo.toml": "", "Makefile": "all:\r\ntest: all\r\n"}, ["`make test`", "`cargo test`"]),
        ({"pom.xml": "", "mvnw": ""}, ["`./mvnw test`"]),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'}, []),
        ({"package.json": "[]", "Makefile": "test := 1\npretest:\n", "pyproject.toml": "", "a.py": ""}, []),
        ({"package.json": "{"}, []),
    ],
)
def test_the_test_command_is_read_from_the_files(project, tmp_path, monkeypatch, files, commands):
    fill(tmp_path / "bin", dict.fromkeys(("npm", "cargo", "make"), PROGRAM))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert how_to_test(fill(project, files), Settings.load()) == commands


async def test_the_listing_goes_level_by_level_without_what_is_ignored_or_installed(project):
    names = ["src/main/java/A.java", "docs/a b.md", "docs/new\nline", "out/x", "node_modules/y/z", ".ci/run", "z.md"]
    roots = fill(project, {**dict.fromkeys(names, ""), ".gitignore": "out\n"})
    (project / "link").symlink_to(project.parent)
    (project / os.fsdecode(b"caf\xe9")).touch()
    assert (await survey(roots, Settings.load())).splitlines()[1:] == [
        "./: docs/ src/ 'caf\ufffd' link z.md .ci/ .gitignore",
        "docs/: 'a b.md' 'new\\nline'",
        "src/main/java/: A.java",
    ]


async def test_folders_that_hold_the_same_names_do_not_fill_the_listing(project):
    names = [*(f"locale/{language}/app.po" for language in "abcdef"), "locale/f/more/x.po", "locale/g/other.po"]
    listing = await survey(fill(project, dict.fromkeys(names, "")), Settings.load())
    assert listing.count("/: app.po") == 3 and "locale/g/: other.po" in listing and "locale/f/more/: x.po" in listing


async def test_a_private_copy_reads_as_its_original_did(project, tmp_path):
    files = {"AGENTS.md": "Use tabs.", "src/a.py": "", "Cargo.toml": ""}
    original, copy = fill(project, files), Roots(project, fill(tmp_path / "copy", files).disk)
    expected = await survey(original, Settings.load()), instructions.from_the_top(original, 100)
    fill(project, {"AGENTS.md": "Use spaces.", "later.py": ""})
    assert (await survey(copy, Settings.load()), instructions.from_the_top(copy, 100)) == expected


@pytest.mark.parametrize(("target", "is_read"), [("../docs/rules.md", True), ("../.env", False), ("../../a.md", False)])
def test_a_link_may_lead_to_a_document_in_the_repository_and_to_nothing_else_outside(project, target, is_read):
    fill(project, {".git/HEAD": "", "app/a.py": "", "docs/rules.md": "Text.", ".env": "Text.", "../a.md": "Text."})
    (project / "app/AGENTS.md").symlink_to(target)
    assert bool(instructions.from_the_top(Roots(project / "app", project / "app"), 100)) == is_read


def test_imports_and_claudes_folder_are_read_each_once(project):
    files = {
        "CLAUDE.md": "\ufeffSee @docs/rules.md.\r\n",
        ".claude/CLAUDE.md": "Mine. @../docs/rules.md",
        "docs/rules.md": "Use tabs. (@my\\ style.txt) @../CLAUDE.md",
        "docs/my style.txt": "Be brief.",
    }
    told = instructions.from_the_top(fill(project, files), 1000)
    assert [each.partition(" says:")[0].removeprefix("The project's ") for each in told] == list(files)
    assert told[-1] == "The project's docs/my style.txt says:\nBe brief."


def test_a_subfolders_import_is_for_that_subfolder(project):
    roots = fill(project, {"web/AGENTS.md": "@../docs/web.md", "docs/web.md": "Use tabs."})
    _, imported = instructions.on_the_way_to(roots, [project / "web/a.js"])
    assert imported.told(100) == "The project's docs/web.md, for the files in web, says:\nUse tabs."


def test_no_import_leaves_the_repository_reads_a_secret_or_comes_from_code(project):
    mentions = "@../out.md @link.md @.env @key.pem @.git/config @docs `@a.md` me@a.md\n```\n@a.md\n```\n"
    others = dict.fromkeys(["../out.md", ".env", "key.pem", ".git/config", "docs/b.md", "a.md"], "Private.")
    roots = fill(project, {"AGENTS.md": mentions, ".gitignore": "*.pem", **others})
    (project / "link.md").symlink_to("../out.md")
    assert len(instructions.from_the_top(roots, 1000)) == 1


def test_long_instructions_are_cut_at_a_line_and_say_where_to_go_on(project):
    roots = fill(project, {"AGENTS.md": "".join(f"Rule {number}.\n" for number in range(1, 10))})
    [told] = instructions.from_the_top(roots, 35)
    assert told.endswith("\nRule 4.\n[Cut here: open AGENTS.md from line 5 for the rest.]")
