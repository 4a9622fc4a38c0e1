import os
import re

import pytest

from ossbridge.workspace.files.content import MAX_FILE_BYTES


@pytest.mark.parametrize(
    "data",
    [b"a\n\tb\n", b"a\r\n\tb\r\n", b"a\r\tb\r", b"a\r\n\tb\n", b"\xef\xbb\xbfa\n\tb\n", b"a\n\tb"],
    ids=["lf", "crlf", "cr", "mixed", "bom", "no last newline"],
)
async def test_a_file_reads_the_same_however_it_was_saved(tools, data):
    tools.make({"f": data})
    assert await tools.ok("open_file", path="f") == "1:a\n2:\tb"


async def test_only_real_line_endings_count_and_odd_bytes_are_marked(tools):
    tools.make({"f": b"\xef\xbb\xbfa\x0cb\xe2\x80\xa8c\ncaf\xe9\n", "empty": ""})
    assert await tools.ok("read_file", path="f") == "1:a\x0cb\u2028c\n2:caf\ufffd"
    assert await tools.ok("read_file", path="empty") == "(The file is empty.)"


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (2, 3, "2:b\n3:c\n[The file has 4 lines.]"),
        (3, 400, "3:c\n4:d"),
        (0, 1, "1:a\n[The file has 4 lines.]"),
        (-1, None, "4:d"),
        (3, -1, "3:c\n4:d"),
        (9, None, "line_start is 9, but the file ends at line 4."),
        (3, 2, "line_end (2) is before line_start (3). Both are line numbers."),
    ],
)
async def test_ranges(tools, start, end, expected):
    tools.make({"f": "a\nb\nc\nd\n"})
    assert (await tools.call("open_file", path="f", line_start=start, line_end=end)).output == expected


async def test_following_the_hints_shows_every_line_once_within_the_limit(tools):
    lines = [f"line {number} " + "x" * (number % 90) for number in range(1, 6001)]
    tools.make({"f": "\n".join(lines)})
    seen, start = [], 1
    while start:
        page = await tools.ok("open_file", path="f", line_start=start)
        assert len(page) <= tools.context.output_limit
        seen += re.findall(r"^\d+:(.*)", page, re.MULTILINE)
        start = (hint := re.search(r"line_start=(\d+)", page)) and int(hint[1])
    assert seen == lines


async def test_a_huge_line_is_cut_and_search_shows_any_part_of_it(tools):
    tools.make({"f": "x" * 3_000_000 + "needle" + "y" * 3_000_000 + "\nnext\n"})
    page = await tools.ok("open_file", path="f")
    assert len(page) < 2200 and "5,998,006 more characters" in page and page.endswith("2:next")
    assert re.fullmatch(r"f:1:…x{80}needley{154}…", await tools.ok("search", path="f", query="needle"))


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("src/expression.py", "src/expression.py does not exist. Did you mean src/expressions.py?"),
        ("scr/src/expressions.py", "Did you mean src/expressions.py?"),
        ("Src/expressions.py", "Did you mean src/expressions.py?"),
        ("/testbed/src/expressions.py", "Did you mean src/expressions.py?"),
        ("/no/such/place", "Use a path relative to the project."),
        ("src", "src is a folder"),
        ("src/expressions.py/x", "Not a directory"),
        ("image.png", "is binary"),
        ("huge", "larger than 10 MB"),
        ("lines", "more than 250,000 lines"),
        ("fifo", "not a regular file"),
        ("/dev/zero", "not a regular file"),
        ("loop", "too many symbolic links"),
        ("loop/x", "too many symbolic links"),
        ("a\0b", "no path can have"),
        ("a\ud800b", "no path can have"),
        ("x" * 300, "too long"),
        ("x/" * 3000, "4,096 characters at most"),
    ],
    ids=lambda value: ascii(value[:30]),
)
@pytest.mark.parametrize("name", ["open_file", "edit_file"])
async def test_what_cannot_be_read_is_refused_with_its_cause(tools, project, name, path, message):
    tools.make({"src/expressions.py": "", "image.png": b"\x89PNG\0", "huge": ""})
    tools.make({"lines": "\n" * 250_001})
    os.truncate(project / "huge", 500 * MAX_FILE_BYTES)
    os.mkfifo(project / "fifo")
    (project / "loop").symlink_to("loop")
    assert message in await tools.refused(name, path=path, old_string="a", new_string="b")


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("re\u0301sume\u0301/cv.md", "r\xe9sum\xe9/cv.md"),
        ("Shot at 1\u202fPM.txt", "Shot at 1 PM.txt"),
        ("set-up.md", "set\u2011up.md"),
    ],
)
async def test_a_name_that_looks_the_same_is_that_file_and_gets_no_twin(tools, stored, typed):
    tools.make({stored: "old\n"})
    assert await tools.ok("open_file", path=typed) == "1:old"
    await tools.ok("write_file", path=typed, content="new\n")
    await tools.ok("write_file", path="resume/cv.md", content="other\n")
    assert tools.files() == {stored: b"new\n", "resume/cv.md": b"other\n"}


async def test_twins_that_exist_stay_apart(tools):
    tools.make({"a b": "plain\n", "a\xa0b": "odd\n"})
    assert [await tools.ok("open_file", path=name) for name in ("a b", "a\xa0b")] == ["1:plain", "1:odd"]


async def test_a_name_that_is_not_utf8_opens_as_it_was_shown(tools):
    try:
        tools.make({os.fsdecode(b"caf\xe9/a.txt"): "inside\n"})
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert await tools.ok("open_file", path="caf\ufffd/a.txt") == "1:inside"
