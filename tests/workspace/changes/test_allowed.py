import re
from pathlib import Path

import anyio
import pytest

from ossbridge import BadInput
from ossbridge.workspace.changes import AllowedPaths
from support.workspaces import fill, kinds, picture

FILES = {"src/a.py": "a\n", "tests/test_a.py": "test\n", "README.md": "read\n"}


def kept_in(warning):
    return Path(re.search(r"kept in (/\S+)\.", warning)[1])


@pytest.mark.parametrize(
    ("patterns", "allowed", "refused"),
    [
        (["src/"], "src/a src/x/y lib/src/a", "src a srcs/a ../src/a /src/a"),
        (["./src"], "src src/a", "lib/src/a"),
        (["*.py"], "a.py x/y/a.py", "a.pyc"),
        (["src/*.py"], "src/a.py", "src/x/a.py a.py"),
        (["src/**"], "src/a src/x/y", "a"),
        (["src/", "!src/gen/"], "src/a", "src/gen/a src/gen/x/y"),
        (["src/", "!src/gen/", "src/gen/keep"], "src/gen/keep", "src/gen/a"),
        (["src/", "!test_*"], "src/a", "src/test_a src/x/test_a"),
        (["*", "!tests/"], "a src/a .hidden", "tests/a src/tests/a"),
        (["."], "a x/y", "../a"),
        ([r"\#a", r"app/\[id\].ts", "é"], "#a app/[id].ts é", "app/i.ts"),
        (["**/*.{ts,tsx}", "!{gen,out}/"], "a.ts x/b.tsx", "a.js gen/a.ts out/a.tsx"),
        (["app/[user-id]/*.[jt]s", "{{name}}/"], "app/[user-id]/a.ts {{name}}/a", "app/u/a.ts name/a"),
    ],
)
def test_patterns_are_read_as_in_gitignore(patterns, allowed, refused):
    paths = AllowedPaths(patterns)
    assert [path for path in f"{allowed} {refused}".split() if paths.refusal(path)] == refused.split()


def test_a_path_that_exists_means_itself(project):
    fill(project, {"app/[id]/page.tsx": "", "re\u0301sume\u0301.md": "", "{a,b}": "", "*.lock": ""})
    paths = ["app/[id]/page.tsx", "app/i/page.tsx", "re\u0301sume\u0301.md", "{a,b}", "a", "uv.lock"]
    named = ["app/[id]/page.tsx", "r\xe9sum\xe9.md", "{a,b}", "*.lock"]
    allowing, protecting = AllowedPaths(named, project), AllowedPaths(["*", *(f"!{name}" for name in named)], project)
    assert [path for path in paths if allowing.refusal(path)] == ["app/i/page.tsx", "a"]
    assert [path for path in paths if not protecting.refusal(path)] == ["app/i/page.tsx", "a"]


def test_a_refusal_names_the_path_and_what_is_allowed():
    refusal = AllowedPaths(["src/", "!src/gen/"]).refusal("a.py")
    assert refusal == "a.py is outside the paths that this task may change (src/, !src/gen/)."


@pytest.mark.parametrize(
    ("patterns", "cause"),
    [
        ("src/", "must be a list"),
        ([], "allows nothing"),
        (["!tests/"], "allows nothing"),
        (["a", " "], "names nothing"),
        (["/"], "names nothing"),
        (["a\nb"], "line break"),
        (["#a"], "comment"),
        (["../a"], "plain path"),
        (["~/a"], "plain path"),
        (["[z-a]"], "no valid pattern"),
        (["a" * 1001], "characters long"),
        (["{a,b}" * 100], "over 200 alternatives"),
        (["a"] * 1001, "over 1,000 patterns"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause(patterns, cause):
    with pytest.raises(BadInput, match=cause):
        AllowedPaths(patterns)


async def test_what_a_command_changes_elsewhere_is_put_back_and_kept(work, project):
    fill(project, FILES)
    expected = picture(project) | {"src/a.py": ("-rw-r--r--", b"new\n")}
    script = "echo new | tee src/a.py README.md; rm -r tests; mkdir -p x/y; echo 1 > x/y/z"
    watched = await work.run(script, ["src/"])
    assert (picture(project), watched.paths) == (expected, ("src/a.py",))
    (warning,) = watched.warnings
    assert warning.kind == "outside_allowed_paths"
    assert "put back: README.md, tests/test_a.py, x/y/z." in warning
    assert [(kept_in(warning) / name).read_text() for name in ("README.md", "x/y/z")] == ["new\n", "1\n"]
    again = await work.run("echo again > README.md", ["src/"])
    assert [(kept_in(one) / "README.md").read_text() for one in (warning, *again.warnings)] == ["new\n", "again\n"]
    report = await work.report()
    assert (kinds(report), report.warnings) == ({"src/a.py": "modified"}, ())


async def test_allowed_work_caches_and_others_work_between_commands_stay(work, project):
    fill(project, FILES | {".gitignore": "*.log\n"})
    await work.run("echo 1 > report.xml")
    fill(project, {"README.md": "theirs\n"})
    script = "mkdir -p lib/new lib/later tests/__pycache__; touch lib/new/b.py tests/__pycache__/a run.log; rm -r src"
    watched = await work.run(script, ["lib/**/*.py", "src/*.py"])
    assert (watched.warnings, watched.paths) == ((), ("lib/new/b.py", "src/a.py"))
    assert {"lib/later", "tests/__pycache__/a", "run.log", "report.xml"} <= picture(project).keys()
    assert (project / "README.md").read_text() == "theirs\n"


async def test_a_cancelled_commands_changes_are_put_back_too(work, project):
    with anyio.CancelScope() as scope:
        async with work.tracker.watching(AllowedPaths(["src/"])) as watched:
            fill(project, {"stray": "1"})
            scope.cancel()
            await anyio.sleep_forever()
    assert (picture(project), len(watched.warnings)) == ({}, 1)
