import os
import shutil
import subprocess

import anyio
import pytest

from support.hosts import gone, until
from support.outside import program


@pytest.fixture(params=["ripgrep", "python"])
def engine(request, monkeypatch):
    if request.param == "ripgrep":
        program("rg")
    else:
        monkeypatch.setenv("PATH", "")


def fake_ripgrep(folder, script, monkeypatch):
    folder.mkdir(parents=True)
    (folder / "rg").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "rg").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


CODE = {
    "a.py": "def get_meta():\n    return get_meta().ordering\nx: int | None\ny: int = 0\n",
    "a/b.toml": "[tool.ruff]\ncolor = '--files'\n",
    "crlf.txt": b"\xef\xbb\xbffirst\r\nlast\r\n",
    "cr.txt": b"one\rtwo\r",
    "latin.txt": b"caf\xe9 noir\n",
    "binary": b"ordering\0",
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("get_meta().ordering", ["a.py:2:    return get_meta().ordering"]),
        ("def get_meta(", ["a.py:1:def get_meta():"]),
        ("[tool.ruff]", ["a/b.toml:1:[tool.ruff]"]),
        ("int | None", ["a.py:3:x: int | None"]),
        ("--files", ["a/b.toml:2:color = '--files'"]),
        ("colou?r", ["a/b.toml:2:color = '--files'"]),
        (r"def \w+\(", ["a.py:1:def get_meta():"]),
        ("ruff|ordering", ["a/b.toml:1:[tool.ruff]", "a.py:2:    return get_meta().ordering"]),
        ("(?i)NOIR", ["latin.txt:1:café noir"]),
        ("café", ["latin.txt:1:café noir"]),
        ("^caf. n", ["latin.txt:1:café noir"]),
        ("(?<=y: )int", ["a.py:4:y: int = 0"]),
        ("^first$", ["crlf.txt:1:first"]),
        ("^two$", ["cr.txt:2:two"]),
        (r"ruff\|def get_meta(", ["a/b.toml:1:[tool.ruff]", "a.py:1:def get_meta():"]),
        (r"ruff\|def get_meta\(", ["a/b.toml:1:[tool.ruff]", "a.py:1:def get_meta():"]),
        (r"^\(one\|last\)$", ["cr.txt:1:one", "crlf.txt:2:last"]),
        (r"int \| None", ["a.py:3:x: int | None"]),
    ],
)
async def test_a_query_is_text_first_and_a_regex_second(tools, engine, query, expected):
    tools.make(CODE)
    assert (await tools.ok("search", query=query)).partition("\n\n")[0].split("\n") == expected


@pytest.mark.parametrize(
    "query", ["absent", "!important", "a || b", r"a \|\| b", r"first\s+last", "((a{999}){999}){999}", "(?R)", "(" * 900]
)
async def test_no_match_is_uneventful(tools, engine, query):
    tools.make(CODE)
    outcome = await tools.call("grep_search", query=query)
    assert (outcome.ok, outcome.uneventful, outcome.output[:11]) == (True, True, "No matches.")


@pytest.mark.parametrize("query", ["", "a\nb", "a\0", "x" * 1001], ids=len)
async def test_a_query_is_one_short_line(tools, query):
    assert "one line" in await tools.refused("search", query=query)


async def test_a_regex_that_backtracks_is_stopped(tools, engine):
    tools.make({"f": "a" * 80 + "!\naa\n"})
    assert "takes too long" in await tools.refused("search", query="^(a|aa)+$")


async def test_results_are_capped_and_say_so(tools, engine):
    tools.make({f"f{number:02}": "hit\n" * 40 for number in range(30)})
    few = await tools.ok("search", query="hit", max_results=2)
    assert few.split("\n") == [
        *("f00:1:hit", "f00:2:hit", "[38 more in f00]"),
        "[There are more matches. Narrow the path or the query, or raise max_results.]",
    ]
    tools.use(output_limit=1000)
    many = await tools.ok("search", query="hit", max_results=10**9)
    assert len(many) <= 1000 and many.endswith("Narrow the path or the query.]")


async def test_a_noisy_file_is_capped_and_the_rest_of_it_counted(tools, engine):
    tools.make({"a.lock": "hit\n" * 5000, "b.py": "hit\n" * 2, "z.py": "hit\n"})
    capped = [*(f"a.lock:{line}:hit" for line in range(1, 11)), "[4,990 more in a.lock]"]
    assert (await tools.ok("search", query="hit")).split("\n") == [*capped, "b.py:1:hit", "b.py:2:hit", "z.py:1:hit"]
    assert (await tools.ok("search", query="hit", path="a.lock")).endswith("a.lock:50:hit\n[4,950 more in a.lock]")
    tools.make({"a.lock": "hit\n" * 47})
    assert len((await tools.ok("search", query="hit")).split("\n")) == 50


async def test_long_lines_of_one_file_do_not_fill_a_small_window(tools):
    tools.make({"a.min.js": ("hit" + "x" * 300 + "\n") * 20, "z.py": "hit\n"})
    tools.use(output_limit=1500)
    assert (await tools.ok("search", query="hit")).endswith("[15 more in a.min.js]\nz.py:1:hit")


@pytest.mark.parametrize("path", ["docs", "docs/a"])
async def test_a_search_in_the_wrong_place_says_where_the_matches_are(tools, engine, path):
    tools.make({"docs/a": "x\n", "src/b": "hit\n"})
    expected = f"No matches in {path}. Elsewhere in the project:\nsrc/b:1:hit"
    assert await tools.ok("search", query="hit", path=path) == expected
    assert (await tools.call("search", query="absent", path=path)).uneventful


async def test_ignore_files_count_without_git_and_from_above(tools, engine, project):
    hidden = ["a.log", "build/x", "src/gen/x", "src/b.log", "src/local", "src/vendor/x", ".git/config"]
    shown = [".github/x", "src/keep.log", "src/x"]
    tools.make(dict.fromkeys(hidden + shown, "hit\n"))
    tools.make({".gitignore": "*.log\r\nbuild/\r\n/src/gen\r\n", "src/.gitignore": "!keep.log\nlocal\n"})
    tools.make({".ignore": "vendor\n", "../.gitignore": "*\n"})
    assert await tools.ok("search", query="hit") == "\n".join(f"{name}:1:hit" for name in shown)
    assert await tools.ok("search", query="hit", path="src") == "src/keep.log:1:hit\nsrc/x:1:hit"
    shutil.rmtree(project / ".git")
    assert await tools.ok("search", query="hit", path="src") == "src/keep.log:1:hit\nsrc/x:1:hit"


async def test_an_ignored_folder_is_searched_when_it_is_named(tools, engine):
    tools.make({".venv/.gitignore": "*\n", ".venv/lib/x.py": "hit\n", ".gitignore": "out/*\n", "out/a/y": "hit\n"})
    assert await tools.ok("search", query="hit", path=".venv/lib") == ".venv/lib/x.py:1:hit"
    assert await tools.ok("search", query="hit", path="out/a") == "out/a/y:1:hit"


async def test_links_pipes_and_huge_files_are_passed_over(tools, engine, project):
    tools.make({"../outside/secret": "hit\n", "real": "hit\n", "huge": "hit\n" * 3_000_000})
    (project / "folder").symlink_to("../outside")
    (project / "file").symlink_to("../outside/secret")
    (project / "loop").symlink_to(".")
    os.mkfifo(project / "fifo")
    assert await tools.ok("search", query="hit") == "real:1:hit"


async def test_ripgrep_reads_no_configuration(tools, tmp_path, monkeypatch):
    program("rg")
    tools.make({"f": "hit\n", "../rgrc": "--glob=!f\n", "../git/ignore": "f\n"})
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(tmp_path / "rgrc"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert await tools.ok("search", query="hit") == "f:1:hit"


async def test_only_files_that_ripgrep_names_are_opened(tools, tmp_path, monkeypatch):
    tools.make({"a": "hit\n", "b": "hit\n"})
    fake_ripgrep(tmp_path / "bin", r"printf './b\000'", monkeypatch)
    assert await tools.ok("search", query="hit") == "b:1:hit"


async def test_a_ripgrep_inside_the_workspace_is_not_run(tools, project, monkeypatch):
    tools.make({"f": "hit\n"})
    fake_ripgrep(project / ".venv/bin", ": > ran", monkeypatch)
    assert await tools.ok("search", query="hit") == "f:1:hit"
    assert not (project / "ran").exists()


async def test_cancelling_kills_ripgrep(tools, tmp_path, monkeypatch):
    pid = tmp_path / "pid"
    fake_ripgrep(tmp_path / "bin", f"echo $$ > {pid}; exec {program('sleep')} 600", monkeypatch)
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: tools.call("search", query="x"))
        await until(lambda: pid.exists() and pid.read_text())
        group.cancel_scope.cancel()
    await until(lambda: gone(int(pid.read_text())))


SOURCES = dict.fromkeys(["a.cpp", "a.h", "src/b.cpp", "src/deep/c.cpp", "src/d.py"], "hit\n")


@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        ({"include": "*.cpp"}, "a.cpp src/b.cpp src/deep/c.cpp"),
        ({"include": "**/*.{h,py}"}, "a.h src/d.py"),
        ({"include": "*.h, *.py"}, "a.h src/d.py"),
        ({"include": ["*.h", ".py"]}, "a.h src/d.py"),
        ({"include": "!*.cpp"}, "a.h src/d.py"),
        ({"include": "src/*.cpp", "path": "src"}, "src/b.cpp"),
        ({"include": "deep/*", "path": "src"}, "src/deep/c.cpp"),
        ({"include": "!src/deep", "path": "src"}, "src/b.cpp src/d.py"),
        ({"path": "src/*.py"}, "src/d.py"),
        ({"include": "*.h", "path": "a.cpp"}, "a.cpp"),
    ],
    ids=str,
)
async def test_a_filter_narrows_the_files(tools, engine, arguments, files):
    tools.make(SOURCES)
    assert await tools.ok("search", query="hit", **arguments) == "\n".join(f"{name}:1:hit" for name in files.split())


@pytest.mark.parametrize(
    "arguments",
    [{"query": query} for query in ("d.py", "src/d.py", "**/*.py", r"\.py$", "c/d.p")]
    + [{"query": "", "include": "*.py"}],
    ids=str,
)
async def test_a_file_is_found_by_its_name(tools, arguments):
    tools.make(SOURCES | {".gitignore": "out\n", "out/d.py": ""})
    assert await tools.ok("search", **arguments) == "Files with such a name:\nsrc/d.py"


async def test_a_files_name_comes_with_the_lines_that_hold_it_but_a_mere_word_does_not(tools):
    tools.make({"Makefile": "cc main.c\n", "src/main.c": ""})
    assert await tools.ok("search", query="main.c") == "Files with such a name:\nsrc/main.c\nMakefile:1:cc main.c"
    assert await tools.ok("search", query="main") == "Makefile:1:cc main.c"
    assert "other than *.py" in await tools.ok("search", query="cc", include="*.py")


CART = "class Cart:\n    tax = 2\n\n    @cached\n    def total(self):\n        return self.tax\n\n\nCart().total()\n"


async def test_a_definition_that_is_hit_is_shown(tools):
    tools.make({"cart.py": CART})
    assert (await tools.ok("search", query=r"\btotal\b")).split("\n") == [
        *("cart.py:5:    def total(self):", "cart.py:9:Cart().total()", "", "Cart.total in cart.py:"),
        *("4:    @cached", "5:    def total(self):", "6:        return self.tax"),
    ]
    assert (await tools.ok("search", query="class Cart")).endswith("2:    tax = 2\n3:\n5:    def total(self):")
    for query in ("self", "tot", "Cart().total"):
        assert "\n\n" not in await tools.ok("search", query=query)


async def test_a_long_definition_is_cut_and_many_are_left_out(tools):
    tools.make({"a.go": "func (s *S) Run() {\n" + "\tstep()\n" * 99 + "}\n"})
    assert (await tools.ok("search", query="Run")).endswith("[Lines 1-60 of 101. Go on with line_start=61.]")
    tools.make({f"{number}.py": CART for number in range(4)})
    assert "\n\n" not in await tools.ok("search", query="def total")


async def test_linked_folders_are_searched_in_the_project_and_named_outside_it(tools, engine, project):
    tools.make({"store/pad/i.js": "hit\n", "app/node_modules/.keep": "", "../outside/x": "secret\n"})
    tools.make({".gitignore": "store\nnode_modules\n"})
    (project / "app/node_modules/pad").symlink_to("../../store/pad")
    (project / "app/node_modules/far").symlink_to("../../../outside")
    assert await tools.ok("search", query="hit", path="app/node_modules") == "store/pad/i.js:1:hit"
    missed = await tools.ok("search", query="secret", path="app/node_modules")
    assert missed.startswith("No matches.") and missed.endswith("as the path: app/node_modules/far")


async def test_another_checkout_is_searched_only_when_named_but_a_submodule_always(tools, project):
    tools.make({"side/a": "hit\nonly\n", "lib/sub/a": "hit\n", ".gitmodules": "[submodule]\n\tpath = lib/sub\n"})
    for folder in ("side", "lib/sub"):
        subprocess.run(["git", "init", "-q", project / folder], check=True)
    assert await tools.ok("search", query="hit") == "lib/sub/a:1:hit\nside/a:1:hit"
    subprocess.run(["git", "init", "-q", project], check=True)
    assert await tools.ok("search", query="hit") == "lib/sub/a:1:hit"
    assert (await tools.ok("search", query="only")).endswith("as the path: side")
    assert await tools.ok("search", query="only", path="side") == "side/a:2:only"
