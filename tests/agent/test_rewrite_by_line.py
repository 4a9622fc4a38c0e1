"""A rewrite that corrects single lines. The model is scripted, so this shows the harness alone."""

import json
import sys

import pytest

from ossbridge import Bridge, Settings
from support.canned import CannedServer, as_json, chat, listing
from support.scripted import say
from support.workspaces import fill

pytestmark = pytest.mark.auto_strategy

CHECK = f"{sys.executable} -B -m unittest"
TESTS = """import unittest
from calc import add

class T(unittest.TestCase):
    def test_same(self):
        self.assertEqual(add(1, 1), 2)

    def test_different(self):
        self.assertEqual(add(0, 3), 3)
"""
SHORT = "def add(a, b):\n    '''Sums.'''\n    a += 0\n    if b:\n        a += 0\n        return a - b\n"
LONG = f"{SHORT}    # {'-' * 700}\n"
FILLER = "".join(f"def other_{n}(x):\n    return x - {n}\n\n\n" for n in range(500))


def correction(old, new):
    return f"Wrong line: `{old}`\nRight line: `{new}`\n"


def whole(code):
    return say(f"calc.py\n```python\n{code}```")


RIGHT = correction("return a - b", "return a + b")


@pytest.fixture(autouse=True)
def calc(project, model):
    model.models = ["small-3b"]
    fill(project, {"calc.py": LONG, "test_calc.py": TESTS})
    return project / "calc.py"


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
@pytest.mark.parametrize("filler", ["", FILLER], ids=["whole", "part"])
async def test_a_corrected_line_keeps_its_indentation_and_nothing_else_changes(
    bridge, model, project, calc, saved, filler
):
    calc.write_bytes(saved(filler + LONG).encode())
    model.play(say(f"Sure.\n{RIGHT}{correction('if b:', 'if b is not None:')}"))
    receipt = await bridge.run("A test fails.", cwd=project, check=CHECK)
    assert (receipt.status, receipt.strategy, receipt.usage.turns) == ("completed", "rewrite", 1)
    assert (
        calc.read_bytes() == saved(filler + LONG.replace("a - b", "a + b").replace("f b:", "f b is not None:")).encode()
    )


@pytest.mark.parametrize(
    ("code", "options", "by_line"),
    [
        (LONG, {"prompt": "A test fails.", "check": CHECK}, [True, True, False, True, False]),
        (SHORT, {"prompt": "A test fails.", "check": CHECK}, [False, True, False, True, False]),
        (LONG, {"prompt": "Move add to a new file.", "check": CHECK}, [False] * 5),
        (LONG, {"prompt": "Fix add in calc.py."}, [False]),
    ],
    ids=["long", "short", "a new file", "no check"],
)
async def test_lines_are_asked_for_first_in_long_code_and_only_while_the_check_fails(
    bridge, model, project, calc, code, options, by_line
):
    calc.write_text(code)
    model.otherwise = say("No.")
    await bridge.run(cwd=project, strategy="rewrite", **options)
    assert ["Wrong line:" in request["messages"][-1]["content"] for request in model.requests] == by_line


@pytest.mark.parametrize(
    "reply",
    [
        correction("a += 0", "a += 2 * b"),
        correction("return a-b", "return a + b"),
        correction("self.assertEqual(add(1, 1), 2)", "pass"),
        correction("return a - b", "return (a + b"),
        RIGHT + correction("nowhere", "pass"),
        RIGHT.rstrip() + " (not `-`)",
    ],
    ids=["twice in the code", "misquoted", "of a test", "syntax", "one of two", "no clear end"],
)
async def test_a_correction_without_one_sure_place_is_never_written(bridge, model, project, calc, reply):
    model.otherwise = say(reply)
    receipt = await bridge.run("A test fails.", cwd=project, check=CHECK, strategy="rewrite", apply="direct")
    assert (receipt.status, receipt.changes, calc.read_text()) == ("failed", (), LONG)


async def test_a_line_that_mends_only_some_tests_is_taken_back_even_after_a_worse_one(bridge, model, project, calc):
    model.play(*(say(correction("return a - b", guess)) for guess in ("return 2 * a", "return a * b")))
    model.play(whole(LONG.replace("a - b", "a - b - 0")), say(correction("return a - b - 0", "return a + b")))
    receipt = await bridge.run("A test fails.", cwd=project, check=CHECK)
    assert (receipt.status, calc.read_text()) == ("completed", LONG.replace("a - b", "a + b"))
    assert all("return a - b" in model.last_message(n) and "-3 != 3" in model.last_message(n) for n in range(4))


async def test_a_line_that_mends_one_of_a_checkers_findings_stays(bridge, model, project, calc):
    lint = "! grep -n -e 'if b:' -e 'a - b' calc.py | sed -E 's/^([0-9]+): *(.*)/calc.py:\\1:1: E999 bad \\2/' | grep ."
    model.play(say(RIGHT), say(correction("if b:", "if b != 0:")))
    receipt = await bridge.run("Fix calc.py.", cwd=project, check=lint)
    assert (receipt.status, receipt.usage.turns) == ("completed", 2)
    assert calc.read_text() == LONG.replace("a - b", "a + b").replace("f b:", "f b != 0:")


async def test_a_line_that_mends_the_tests_stays_though_a_checker_then_objects(bridge, model, project, calc):
    lint = "! (grep -q 'if b:' calc.py && echo 'calc.py:4:5: E101 Bad')"
    model.play(say(RIGHT), say(correction("if b:", "if b != 0:")))
    receipt = await bridge.run("A test fails.", cwd=project, check=f"{CHECK} && {lint}")
    assert (receipt.status, receipt.usage.turns) == ("completed", 2)


async def test_a_corrected_header_moves_no_other_code(bridge, model, project, calc):
    calc.write_text(before := f"{FILLER}def plus(a, b):\n    return a + b\n\n\n{LONG}")
    model.play(say(correction("def add(a, b):", "def minus(a, b):") + correction("def plus(a, b):", "def add(a, b):")))
    await bridge.run("Swap `plus` in for `add`.", cwd=project, check=CHECK, max_turns=1)
    assert calc.read_text() == before.replace("def add", "def minus").replace("def plus", "def add")


async def test_a_check_that_passed_at_first_gets_no_guesses(bridge, model, project, calc):
    calc.write_text(LONG.replace("a - b", "a + b"))
    model.play(whole(LONG))
    model.otherwise = say("No.")
    await bridge.run("Make `add` faster.", cwd=project, check=CHECK, strategy="rewrite")
    assert ["Wrong line:" in request["messages"][-1]["content"] for request in model.requests] == [False] * 5


@pytest.mark.parametrize("retry", [lambda text: whole(text), lambda _: say(correction("if b:", "if b > 0:"))])
async def test_what_the_user_saves_between_attempts_is_never_taken_back(bridge, model, project, calc, retry):
    def after_the_user(body):
        calc.write_text(f"{calc.read_text()}MINE = 1\n")
        return say("No.")

    calc.write_text(SHORT)
    model.play(whole(SHORT.replace("a - b", "a - b - 0")), after_the_user)
    model.play(whole(SHORT.replace("a - b", "a - b - 1") + "MINE = 1\n"), lambda _: retry(calc.read_text() + "X = 1\n"))
    model.otherwise = say("No.")
    await bridge.run("A test fails.", cwd=project, check=CHECK, apply="direct", max_turns=7)
    assert len(model.requests) > 4 and "MINE = 1" in calc.read_text()


@pytest.mark.parametrize(
    ("said", "quotable"),
    [
        ("test_calc.py:6\ncalc.py:6: Error", ["if b:", "return a - b"]),
        ("Panicked at calc.py:6", ["if b:", "return a - b"]),
        ("calc.py:6:9: E101 Bad\nFound 1 error.", ["return a - b"]),
        ("calc.py:3:5: E101 Bad\nFound 1 error.", ["if b:", "return a - b"]),
    ],
    ids=["a failing test", "a failing script", "a flagged line", "a flagged line that stands twice"],
)
async def test_the_grammar_lets_the_model_quote_only_lines_that_may_be_wrong(project, said, quotable):
    fill(project, {"said": said})
    with CannedServer() as canned:
        canned.routes["/v1/models"] = listing("small-3b", owner="llamacpp")
        canned.routes["/props"] = as_json({"chat_template": "", "total_slots": 1})
        canned.routes["/v1/chat/completions"] = chat(RIGHT)
        async with Bridge(Settings.load(server_url=canned.url)) as bridge:
            await bridge.run("Fix it.", cwd=project, check="cat said; false", max_turns=1)
    grammar = canned.posts("/v1/chat/completions")[0]["grammar"]
    lines = ["'''Sums.'''", "a += 0", "if b:", "return a - b", "import unittest"]
    assert [line for line in lines if json.dumps(line) in grammar] == quotable
