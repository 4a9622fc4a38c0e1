"""Shell syntax among the words of a command."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ossbridge.errors import ToolError
from ossbridge.tools.shell_words import as_meant


@pytest.mark.parametrize(
    "script",
    [
        "rm -r build && python3 main.py",
        "rm -f 'a b' || echo '$HOME; `x`'",
        "rm a ; cat b",
        "rm a 2>/dev/null",
        "cp a b > log 2>&1",
        "sort < in >> 'my out'",
        "git rm a && git diff b",
        "grep -A 3 '>' a.html | cut -d '|' -f 1",
        "grep -e '|' a | tr -d ';' | wc",
        "rg --files | head",
        "grep --version && ls",
        "find . -name '*.py' -exec wc '{}' ';' | sort",
        "find . -exec wc '{}' + && ls",
        "ls src/*.py",
        "grep -n 'a.*b' *.py",
        "cd src && ls",
        "cd src",
        "DEBUG='a b' pytest",
        "export A=1 && make",
        "test -f a && echo yes",
        "sleep 9 &",
    ],
)
def test_it_runs_in_a_shell_with_the_other_words_quoted(script):
    assert as_meant(shlex.split(script)) == ["bash", "-c", script]


@pytest.mark.parametrize(
    "script",
    [
        "find . -name '*.pyc' -exec rm {} ;",
        "find . ( -name a -o -name b ) -execdir sh -c 'a && b' ;",
        "grep > notes.md",
        "grep -rn && src",
        "git grep -n || src",
        "grep -r --include *.py x .",
        "rg -g *.py '<div' .",
        "cut -d | -f 1 a",
        "awk -F ; '{print $1}' a",
        "tr ; ,",
        "expr 1 < 2",
        "test a > b",
        "python3 split.py --sep > data.csv",
        "git commit -m >fix",
        "git rm *.orig",
        "pip install a>=1 b<2",
        "python3 -c 'a = 1; print(a > 0);'",
        "sed -i s/a/b/; f",
        "pytest tests/a.py::test[a|b]",
        "mkdir app/[id] routes/$id",
        "bash -c 'echo \"$1\"' name word",
        "make CC=gcc",
    ],
)
def test_what_only_looks_like_it_is_left_alone(script):
    assert as_meant(shlex.split(script)) == shlex.split(script)


@pytest.mark.parametrize(
    "words",
    [
        ["rm", "-r", "build;", "python3", "main.py"],
        ["rm", "-r", "build&&python3", "main.py"],
        ["rm", "-r", "build", "&& python3", "main.py"],
        ["rm", "a", "#", "not", "main.py"],
        ["mv", "a", "b|tee", "main.py"],
        ["rm", "-f", "*.pyc"],
        ["mkdir", "$TMPDIR/a"],
        ["echo", "a", ">", "~/b"],
        ["cat", ">", "a.py", "<<EOF", "x = 1", "EOF"],
        ["echo", ">"],
        ["rm", "a", "&&"],
        ["&&", "rm", "a"],
        ["tool", "-x", "|", "-y", "main.py"],
        ["PATH=bin:$PATH", "make"],
        ["for", "f", "in", "a", ";", "do", "rm", "$f", ";", "done"],
    ],
    ids=" ".join,
)
def test_what_is_unclear_is_refused(words):
    with pytest.raises(ToolError, match="Nothing was run"):
        as_meant(words)


def test_an_escaped_semicolon_ends_a_find_and_a_split_script_is_joined():
    assert as_meant(["find", "-exec", "wc", "{}", "\\;"]) == ["bash", "-c", "find -exec wc '{}' ';'"]
    assert as_meant(["bash", "-c", "cd", "a b", "&&", "ls"]) == ["bash", "-c", "cd 'a b' && ls"]


@given(st.lists(st.text("ab $`'\"\\;&|<>(#~\n", min_size=1), min_size=1, max_size=4))
def test_no_word_but_an_operator_reaches_the_shell_unquoted(words):
    words = [f"={word}" for word in words]
    assert as_meant(["echo", *words, "|", "cat"]) == ["bash", "-c", f"echo {shlex.join(words)} | cat"]
