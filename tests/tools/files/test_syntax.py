import subprocess
import sys

import pytest

from ossbridge.workspace.files.syntax import breakage, fault, still_broken

LANGUAGES = {
    "a.py": ("import os\n\n{}\n    return x\n\ny = 1\n", "def f(x):", "def f(x:"),
    "a.json": ('{{\n "a": 1,\n{}\n "c": 3\n}}\n', ' "b": [2],', ' "b": [2,],'),
    "tsconfig.json": ('{{\n // why\n{}\n "c": 3,\n}}\n', ' "b": [2],', ' "b": : [2],'),
    "a.toml": ("[a]\nb = 1\n{}\nd = 2\n", 'c = "x"', "c = x"),
    "a.yml": ("a: !Ref x\nb:\n{}\n---\nd: 2\n", "  c: 1", "  c: 1: 2"),
    "a.js": ("const a = <b/>;\n\n{}\n  return x;\n}}\n", "function f(x) {", "function f(x {"),
    "a.ts": ("type A = 1;\n\n{}\n  return <A>x;\n}}\n", "function f(x: A): A {", "function f(x: A: A {"),
    "a.tsx": ("type A = 1;\n\n{}\nlet c = 1;\n", "const b: A = <p>x</p>;", "const b: = <p>x</p>;"),
    "a.go": ("package a\n\n{}\n\treturn x\n}}\n", "func f(x int) int {", "func f(x int int {"),
    "a.rs": ("use a::b;\nfn f() {{\n{}\n    g(x);\n}}\n", "    let x = 1;", "    let x = 1"),
    "a.sh": ("set -e\nx=1\n{}\necho b\n", "if true; then echo a; fi", "if true; then echo a; done"),
    "run": ("#!/usr/bin/env bash\nx=1\n{}\necho b\n", 'echo "a"', 'echo "a'),
}


@pytest.mark.parametrize("name", LANGUAGES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_a_fault_is_found_with_its_line(name, saved):
    template, good, bad = LANGUAGES[name]
    before, after = saved(template.format(good)), saved(template.format(bad))
    assert fault(name, before) is None
    found = breakage(name, before, after)
    assert found.line == 3 or found.cause.endswith("begins at line 3")


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "print 'old'\n", "print 'older'\n"),
        ("a.py", "x = 1\n", "type A[T] = list[T]\n"),
        ("a.py", "x = 1\n", "def first[T](x: list[T]) -> T: ...\n"),
        ("a.py", "x = 1\n", 'x = f"{y["z"]}"\n'),
        ("a.py", "x = 1\n", "x = '\\d' is 1\nawait x\n"),
        ("a.py", "x = 1\n", "if x: a; b\nelse:\n# why\n    y = (1,\n  2); z = 3\n"),
        ("a.py", "x = 1\n", "class A:\n    @a  # b\n    # c\n\n    @d(\n 1)\n    def f(): ...\n"),
        ("a.py", "x = 1\n", "class A:\n    @a\n# it's off\n    @b\n    def f(): ...\n"),
        ("a.py", "x = 1\n", "class A:\n    @a(\n 1)\n\n  # b\n# c\n    def f():\n        '''\n# d'''\n"),
        ("a.toml", "", "a = {\n b = 1,\n}\n"),
        ("a.json", "{}", ""),
        ("a.json", "{}", "[" * 100_000),
        ("a.json", "{}", "[" + "1," * 600_000),
        ("chart.yaml", "", "{{- if .Values.on }}\na: 1\n{{- end }}\n"),
        ("a.sh", "", "exec 3<>file\ncat <<A <<B\na\nA\nb\nB\n"),
        ("a.txt", "", "def f(x:"),
    ],
    ids=lambda value: value[:20],
)
def test_what_was_broken_before_or_cannot_be_judged_is_not_reported(name, before, after):
    assert breakage(name, before, after) is None


@pytest.mark.parametrize(
    "text",
    [
        "def f():\n    x = 1\nreturn x\n",
        "def f[T](x):\n    pass\ng(x:\n",
        "\n\nx = f'{y'\n",
        "def f():\n    x = 1\n      y = 2\n",
        "def f():\n    x = 1\n  y = 2\n",
        "x = 1\n\nif x:\ny = 2\n",
        "class A:\n    @a\n        def f(): ...\n",
        "class A:\n# why\n    @a(:\n    def f(): ...\n",
    ],
)
def test_python_is_not_let_off_too_easily(text):
    assert fault("a.py", text).line == 3


def test_the_receipts_warning_names_each_file_that_the_task_left_broken():
    fine = {"mended.py": ("(", "()"), "deleted.json": ("{}", ""), "never.py": ("(", "(("), "moved.py": ("", "(")}
    (warning,) = still_broken({**fine, "a.py": ("x = 1\n", "x = 1\nf(\n"), "new.json": ("", "{")})
    assert warning.kind == "syntax_broken"
    assert warning.startswith(
        "The task left files that do not parse: a.py:2 (a syntax error begins here), new.json:1 ("
    )
    assert still_broken(fine) == []


def test_no_parser_is_loaded_before_it_is_needed():
    script = (
        "import sys, ossbridge.tools.files; from ossbridge.workspace.files import content, syntax\n"
        "syntax.fault('a.json', content.Text.decode('é = ('.encode()).shown)\n"
        "print([name for name in sys.modules if name.startswith(('tree_sitter', 'yaml', 'chardet'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
