import json
import re

import pytest

from ossbridge import BadInput, Change, Receipt, brief
from ossbridge.receipts.brief import narrowed
from ossbridge.receipts.digest import digest
from ossbridge.workspace.diff.patch import Version, patch


def receipt_of(files, **fields):
    def version(text):
        return text if text is None or isinstance(text, Version) else Version(0o100644, text.encode())

    patches = {path: patch(path, *map(version, texts), float("inf")) for path, texts in files.items()}
    changes = tuple(Change(path, "modified", one.added, one.removed) for path, one in patches.items())
    return Receipt(
        "completed", "s", "/p", changes=changes, diff="".join(one.text for one in patches.values()), **fields
    )


def renamed(count=55, end="\n"):
    lines = [
        "from db import get_user",
        "",
        "LIMIT = 10",
        *(f"x{n} = {n}" for n in range(9)),
        "get_user({}, get_user)",
        "",
    ]
    texts = {f"app/m{number}.py": end.join(lines).format(number) for number in range(count)}
    return {path: (text, text.replace("get_user", "fetch_user")) for path, text in texts.items()}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("LIMIT = 10", "LIMIT = 99", 3),
        ("(41,", "(not 41,", 13),
        ("x4 = 4", " x4 = 4", 8),
        ("x4 = 4", "x4 = 4\nrm()", 8),
    ],
)
def test_a_rename_is_told_once_and_the_one_stray_edit_is_shown(old, new, line, end):
    files = renamed(end=end)
    files["app/m41.py"] = files["app/m41.py"][0], files["app/m41.py"][1].replace(old, new.replace("\n", end))
    short = brief(receipt_of(files))
    repeated, odd = short.digest.split("\nOther hunks:\n")
    assert repeated == 'Repeated:\n"get_user" -> "fetch_user": 165 times in 55 files, first at app/m0.py:1'
    assert re.findall("^@@ .*", odd, re.MULTILINE) == [f"@@ app/m41.py:{line + ('rm()' in new)}"]
    assert new.splitlines()[-1] in odd
    assert (len(short.changes), short.warnings) == (55, ())


def test_a_short_stray_edit_outlasts_a_long_answer_many_files_and_long_hunks():
    files = renamed(400) | {f"new{n}.txt": (None, f"line of file {n}\n" * 3_000) for n in range(40)}
    short = brief(receipt_of(files | {"z.py": ("debug = False\n", "debug = True\n")}, answer="Done. " * 9_000))
    assert "@@ z.py:1\n-debug = False\n+debug = True" in short.digest
    assert re.search(r"\[\d+ more hunks not shown, in new.*get_task", short.digest)
    assert max(len(json.dumps(short.to_dict())), len(short.to_text())) < 10_000


def test_what_happens_to_whole_files_is_told_in_a_line_each():
    files = {f"h{n}.py": (f"x = {n}\n", f"# Licence\n# MIT\nx = {n}\n") for n in range(4)} | {
        "old.py": ("a\nb\n", None),
        "moved.py": (None, "a\nb\n"),
        "gone.py": ("c\n", None),
        "logo.png": ("\0a", "\0b"),
        "run.sh": ("x\n", Version(0o100755, b"x\n")),
        "empty": (None, ""),
        "end.txt": ("x\n", "x"),
    }
    assert digest(receipt_of(files).diff).text(9_000).splitlines() == [
        "Repeated:",
        "4 times in 4 files, first at h0.py:1:",
        "+# Licence",
        "+# MIT",
        "Other hunks:",
        "@@ old.py moved, unchanged, to moved.py",
        "@@ gone.py deleted",
        "@@ logo.png is binary or not UTF-8, and changed",
        "@@ run.sh: old mode 100644, new mode 100755",
        "@@ empty: new file mode 100644",
        "@@ end.txt:1",
        "-x",
        "+x",
        "\\ No newline at end of file",
    ]


def test_out_of_time_the_digest_is_longer_but_hides_nothing(monkeypatch):
    monkeypatch.setattr("ossbridge.receipts.digest.SECONDS", -1)
    found = digest(receipt_of(renamed(5)).diff)
    assert "+from db import fetch_user" in found.repeated[0]
    assert [hunk.path for hunk in found.odd] == list(renamed(5))


NAMES = ["a.py", "app/[id].ts", "app/b c.py", "apple.py", 'q"é\n.py']


@pytest.mark.parametrize(
    ("paths", "kept"),
    [
        (["./a.py"], [0]),
        (["app/"], [1, 2]),
        (["app/[id].ts", "/p/apple.py"], [1, 3]),
        (["a*.ts"], [1]),
        (NAMES[4:], [4]),
    ],
)
def test_paths_narrow_the_diff_and_the_changes(paths, kept):
    texts = ("x\n", "diff --git a/a.py b/a.py\n")
    whole = receipt_of(dict.fromkeys(NAMES, texts))
    assert narrowed(whole, paths) == receipt_of({NAMES[at]: texts for at in kept})
    with pytest.raises(BadInput, match="No changed file matches `ap`"):
        narrowed(whole, [*paths, "ap"])
