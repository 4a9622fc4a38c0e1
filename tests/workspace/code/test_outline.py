import pytest

from ossbridge.workspace.code.outline import parts_of

SOURCES = {
    "a.py": (
        "import os\nimport re  # why\n\nMOST = 3\n\n\nclass A(B):\n    size = 1\n\n    # Cached.\n    @cache\n"
        "    def f(self):\n        def inner(): ...\n\n    class C:\n        def g(self): ...\n\n\ndef h(): ...\n",
        {"MOST": (4, 4), "A": (7, 9), "A.f": (10, 13), "A.C": (15, 15), "A.C.g": (16, 16), "h": (19, 19)},
    ),
    "a.ts": (
        'import x from "x";\n/** Adds. */\nexport function add() {\n}\nexport const f = () => 1;\n'
        "export class A<T> {\n  n = 1;\n  @dec\n  g() {\n  }\n}\ninterface I {}\n",
        {"add": (2, 4), "f": (5, 5), "A": (6, 7), "A.g": (8, 10), "I": (12, 12)},
    ),
    "a.go": (
        'package a\n\nimport "fmt"\n\ntype S struct{}\n\n// F does.\nfunc (s *S) F() {\n}\n\nfunc G() {}\n',
        {"S": (5, 5), "S.F": (7, 9), "G": (11, 11)},
    ),
    "a.rs": (
        "use a::b;\n/// Holds.\n#[derive(Debug)]\nstruct S;\nimpl<T> W<T> {\n    fn f() {\n    }\n}\n",
        {"S": (2, 4), "W": (5, 5), "W.f": (6, 7)},
    ),
}


@pytest.mark.parametrize("path", SOURCES)
def test_each_definition_is_found_with_its_lines(path):
    text, wanted = SOURCES[path]
    parts = parts_of(path, text)
    assert {part.full_name: (part.lines.start + 1, part.lines.stop) for part in parts if part.name} == wanted
    assert len([part for part in parts if part.kind == "import"]) == 1


@pytest.mark.parametrize("text", ["class A { f() {} g() {} }\nlet a; let b;\n", "function f( {\n}}\nclass {\n"])
def test_no_line_is_in_two_parts(text):
    lines = [line for part in parts_of("a.js", text) for line in part.lines]
    assert lines and lines == sorted(set(lines))


def test_another_language_is_cut_at_blank_lines():
    text = "\n".join(["x;\n" * 20, "y;\n" * 20, "z;\n" * 45])
    assert [part.lines for part in parts_of("a.c", text)] == [range(20), range(21, 41), range(42, 72), range(72, 87)]
