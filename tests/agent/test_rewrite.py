"""Work without tools, and the choice between that and tools. The model is scripted, so this shows the harness alone."""

import json
import sys

import pytest

from ossbridge import Bridge, Settings
from ossbridge.events import ToolStarted
from support.canned import CannedServer, as_json, chat, listing
from support.hosts import Watcher
from support.scripted import say, write
from support.workspaces import fill

pytestmark = pytest.mark.auto_strategy

CHECK = f"{sys.executable} -B -m unittest"
TESTS = """import unittest
from calc import add

class T(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(1, 1), 2)
"""
BROKEN, FIXED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return a * b\n"
FILLER = "".join(f"def other_{n}(x):\n    return x - {n}\n\n\n" for n in range(500))
CLASS = "class Till:\n    rate = 2\n\n    def total(self):\n        return 0\n\n    def open(self):\n        return 0\n"
LARGE = f"import os\n\n\n{FILLER}{BROKEN}\n\n{CLASS}"


def block(heading, code):
    return say(f"{heading}\n```python\n{code}```")


@pytest.fixture(autouse=True)
def calc(project, model):
    model.models = ["small-3b"]
    fill(project, {"calc.py": BROKEN, "test_calc.py": TESTS})
    return project / "calc.py"


async def test_a_small_file_comes_back_whole_and_is_written_as_a_tools_edit(bridge, model, project, calc):
    model.play(block("calc.py", FIXED))
    watcher = Watcher()
    receipt = await bridge.run("A test fails.", cwd=project, check=CHECK, host=watcher)
    assert (receipt.status, receipt.strategy, receipt.usage.turns, receipt.warnings) == ("completed", "rewrite", 1, ())
    assert "tools" not in model.requests[0]
    assert [one.diffs[0].new for one in watcher.of(ToolStarted) if one.diffs] == [FIXED]
    fixed, free = model.last_message().split("Code that you may change:")
    assert TESTS in fixed and BROKEN in free and "AssertionError: 0 != 2" in free
    assert "new import" not in json.dumps(model.requests[0])
    await bridge.undo(receipt.session_id)
    assert calc.read_text() == BROKEN


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
async def test_in_a_large_file_only_one_function_is_shown_and_replaced(bridge, model, project, calc, saved):
    calc.write_bytes(saved(LARGE).encode())
    model.play(block("calc.py: add", f"import operator\n\n{FIXED}"), block("calc.py: add", "unused"))
    receipt = await bridge.run("A test fails.", cwd=project, check=CHECK, apply="on_success")
    assert receipt.status == "completed" and len(model.last_message()) < 3_000
    assert "new import" in model.last_message()
    assert calc.read_bytes() == saved(LARGE.replace(BROKEN, FIXED).replace("os\n", "os\nimport operator\n")).encode()


@pytest.mark.parametrize(
    ("name", "function", "trace"),
    [
        (
            "big.py",
            "def {}(x):\n    return x\n\n\n",
            'File "big.py", line 6, in outer\nFile "big.py", line 2, in inner',
        ),
        ("big.js", "function {}(x) {{\n  return x;\n}}\n\n", "at inner (big.js:2:3)\nat outer (big.js:6:3)"),
    ],
    ids=["python", "javascript"],
)
async def test_the_function_that_raised_is_offered_before_its_callers(bridge, model, project, name, function, trace):
    names = ["inner", "outer", *(f"other{n}" for n in range(300))]
    fill(project, {name: "".join(map(function.format, names)), "trace": f"test_calc.py:6\n{trace}", "lint": trace})
    model.otherwise = say("No.")
    for output, turns in (("trace", 3), ("lint", 1)):
        await bridge.run("A test fails.", cwd=project, check=f"cat {output}; false", max_turns=turns)
    offers = [request["messages"][-1]["content"].partition("you may change:")[2] for request in model.requests]
    assert all(f"{name}: inner" in offer for offer in offers)
    assert [f"{name}: outer" in offer for offer in offers] == [False, False, True, True]


@pytest.mark.parametrize(("said", "is_offered"), [("No type for `write`", False), ("No module named util", True)])
async def test_a_check_invites_new_files_only_if_it_misses_one(bridge, model, project, said, is_offered):
    fill(project, {"said": f"calc.py:1: {said}\n"})
    model.otherwise = say("No.")
    await bridge.run("Fix calc.py.", cwd=project, check="cat said; false", max_turns=1)
    assert ("does not exist yet" in model.last_message()) == is_offered


TOTAL = "    def total(self):\n        return 0\n"
NEW_TOTAL = "    def total(self):\n        return 1\n"


@pytest.mark.parametrize(
    "code",
    [
        f"@cache\n{NEW_TOTAL}",
        f"    @cache\n{NEW_TOTAL}",
        "@cache\ndef total(self):\n    return 1\n",
        NEW_TOTAL.lstrip(),
    ],
    ids=["first line bare", "as shown", "all dedented", "no decorator"],
)
async def test_a_method_is_indented_as_it_was_however_it_comes_back(bridge, model, project, calc, code):
    decorator = "    @cache\n" * ("@" in code)
    calc.write_text(LARGE.replace(TOTAL, decorator + TOTAL))
    model.play(block("calc.py: Till.total", code))
    await bridge.run("Change `total`.", cwd=project)
    assert calc.read_text() == LARGE.replace(TOTAL, decorator + NEW_TOTAL)


@pytest.mark.parametrize(
    ("reply", "old", "new"),
    [
        (f"calc.py: Till.total\n```python\n{NEW_TOTAL}```", TOTAL, NEW_TOTAL),
        ("Sure!\n\n### `calc.py: Till.total`\n~~~\ndef total(self):\n    return 1\n~~~\nDone.", TOTAL, NEW_TOTAL),
        (f"```python\nclass Till:\n    ...\n{NEW_TOTAL}```", TOTAL, NEW_TOTAL),
        (f"**./calc.py**\n```\n{NEW_TOTAL}\ndef other_7(x): ...\n```", TOTAL, NEW_TOTAL),
        ("calc.py: Till.total\n```\ndef sum(self):\n    return 0\n```", "def total", "def sum"),
        ("calc.py: Till.total\n```\n```", TOTAL, ""),
        (f"calc.py: Till.total\n```\nONE = 1\n\n{TOTAL}```", "class Till", "ONE = 1\n\n\nclass Till"),
        (
            f"calc.py: Till.total\n```\n{TOTAL}    def shut(self): ...\n```",
            CLASS,
            f"{CLASS}\n    def shut(self): ...\n",
        ),
    ],
    ids=["exact", "chatty", "in its class", "with an unseen stub", "renamed", "removed", "constant", "method"],
)
async def test_a_returned_part_finds_its_place(bridge, model, project, calc, reply, old, new):
    calc.write_text(LARGE)
    model.play(say(reply))
    receipt = await bridge.run("Change `total`.", cwd=project)
    assert (receipt.status, calc.read_text()) == ("completed", LARGE.replace(old, new))


@pytest.mark.parametrize(
    ("prompt", "keeps"), [("Fix add in calc.py.", True), ("Fix add in calc.py, and remove sub.", False)]
)
async def test_a_function_that_a_whole_file_leaves_out_goes_only_if_the_task_names_it(
    bridge, model, project, calc, prompt, keeps
):
    sub = "\n\ndef sub(a, b):\n    return a - b\n"
    calc.write_text(BROKEN + sub)
    model.play(block("calc.py", FIXED))
    await bridge.run(prompt, cwd=project, check=CHECK)
    assert calc.read_text() == FIXED + sub * keeps


@pytest.mark.parametrize(
    "reply",
    [
        say(f"calc.py\n```python\n{FIXED}```", finish="length"),
        say(f"calc.py\n```python\n{FIXED}"),
        block("calc.py", "def add(a, b):\n    # ... rest of the code unchanged\n    return 2\n"),
        block("calc.py", "def add(a, b:\n    return 2\n"),
        block("test_calc.py", "import unittest\n"),
        block("../outside.py", "x = 1\n"),
        say("I have fixed it."),
    ],
    ids=["cut", "unclosed", "the rest", "syntax", "a test", "outside", "words"],
)
async def test_a_bad_reply_is_never_written(bridge, model, project, calc, reply):
    calc.write_text(original := "def add(a, b):\n    a += 0\n    b += 0\n    return a - b\n")
    model.otherwise = reply
    receipt = await bridge.run("A test fails.", cwd=project, check=CHECK, strategy="rewrite")
    assert (receipt.status, receipt.changes, calc.read_text()) == ("failed", (), original)
    assert not (project.parent / "outside.py").exists()


async def test_each_retry_differs_and_an_unchanged_file_is_a_failed_round(bridge, model, project, calc):
    model.play(block("calc.py", BROKEN), block("calc.py", WRONG), block("calc.py", FIXED))
    receipt = await bridge.run("A test fails.", cwd=project, check=CHECK)
    assert (receipt.status, calc.read_text()) == ("completed", FIXED)
    first, second, third = (model.last_message(number) for number in range(3))
    assert "Cause:" not in first and "Cause:" in third and "gave the code back unchanged" in second
    # The third starts afresh, with the code and the failure as they first were.
    assert BROKEN in third and "0 != 2" in third and WRONG not in third
    temperatures = [request["temperature"] for request in model.requests]
    assert temperatures == sorted(set(temperatures))


async def test_when_rewriting_fails_the_same_task_goes_on_with_tools(bridge, model, project, calc):
    model.play(*(block("calc.py", code) for code in (WRONG, WRONG.replace("*", "//"), WRONG)))
    model.play(lambda _: write("calc.py", calc.read_text().replace("-", "+")), say("Fixed."))
    receipt = await bridge.run("A test fails.", cwd=project, check=CHECK)
    assert (receipt.status, receipt.strategy, calc.read_text()) == ("completed", "tools", FIXED)
    _, prompt, note = (message["content"] for message in model.requests[3]["messages"])
    assert "1:def add(a, b):\n2:    return a - b" in prompt and "without tools" in note


async def test_new_files_are_made_and_allowed_paths_and_modes_hold(bridge, model, project, calc):
    model.otherwise = say(f"calc.py\n```\n{FIXED}```\nCreate lib/more.py\n```\nx = 1\n```")
    for limits in ({"allowed_paths": ["calc.py"]}, {"mode": "default"}):
        receipt = await bridge.run("Fix calc.py.", cwd=project, strategy="rewrite", **limits)
        assert (receipt.status, receipt.changes) == ("failed", ())
    receipt = await bridge.run("Fix calc.py.", cwd=project)
    assert [change.path for change in receipt.changes] == ["calc.py", "lib/more.py"]


@pytest.mark.parametrize(
    ("prompt", "offered"), [("Add a case to test_calc.py.", True), ("Make test_calc.py pass.", False)]
)
async def test_a_test_is_offered_only_if_the_task_is_about_it(bridge, model, project, prompt, offered):
    await bridge.run(prompt, cwd=project, check=CHECK, max_turns=1)
    assert (TESTS in model.last_message().split("Code that you may change:")[1]) == offered


@pytest.mark.parametrize(
    "options",
    [
        {"prompt": "Explain add in calc.py."},
        {"prompt": "Run calc.py."},
        {"prompt": "Fix calc.py.", "mode": "plan"},
        {"prompt": "Fix calc.py.", "strategy": "tools"},
        {"prompt": "Fix the login.", "large": True},
        {"prompt": "Annotate all of calc.py.", "large": True},
    ],
    ids=str,
)
async def test_tools_come_first_unless_a_change_is_wanted_in_known_code_that_fits(
    bridge, model, project, calc, options
):
    calc.write_text(LARGE * 2 if options.pop("large", False) else BROKEN)
    await bridge.run(cwd=project, max_turns=1, **options)
    assert "tools" in model.requests[0]


@pytest.mark.parametrize("check", [CHECK, None])
@pytest.mark.parametrize("idle", ["Done.", f"```python\n{FIXED}```"])
async def test_gpt_oss_that_stops_at_once_is_nudged_once_and_then_rewrites(bridge, model, project, calc, check, idle):
    model.models = ["gpt-oss-20b"]
    model.play(say(idle), say(idle), block("calc.py", FIXED))
    receipt = await bridge.run("Fix add in calc.py.", cwd=project, check=check)
    assert ["tools" in request for request in model.requests] == [True, True, False]
    assert (receipt.status, receipt.strategy, calc.read_text()) == ("completed", "rewrite", FIXED)


@pytest.mark.parametrize(
    ("name", "prompt", "answer"),
    [
        ("gpt-oss-20b", "Fix add in calc.py.", "Nothing needs changing."),
        ("gpt-oss-20b", "What does add return?", "a - b"),
        ("small-3b", "Fix add in calc.py.", "No change is needed: it subtracts on purpose."),
    ],
)
async def test_a_real_answer_costs_no_extra_round(bridge, model, project, name, prompt, answer):
    model.models = [name]
    model.play(say(answer))
    receipt = await bridge.run(prompt, cwd=project)
    assert (receipt.status, receipt.answer, receipt.usage.turns) == ("completed", answer, 1)


async def test_tries_begin_in_both_ways(model, project):
    model.otherwise = lambda body: write("calc.py", FIXED) if "tools" in body else block("calc.py", WRONG)
    async with Bridge(Settings.load(check_attempts=1)) as bridge:
        model.play(block("calc.py", WRONG), say("Done."), write("calc.py", FIXED), say("Fixed."))
        receipt = await bridge.run("A test fails.", cwd=project, check=CHECK, best_of=2)
    assert ["tools" in request for request in model.requests] == [False, True, True, True]
    assert (receipt.status, receipt.attempts) == ("completed", 2)


@pytest.mark.parametrize(
    ("prompt_end", "root"),
    [("", '("<think>" thought)? reply'), ("<think>\n", "thought reply"), ("<think>\n\n</think>\n", "reply")],
)
async def test_llama_server_gets_a_grammar_with_room_for_reasoning_unless_that_is_off(project, prompt_end, root):
    canned = CannedServer()
    canned.routes["/v1/models"] = listing("small-3b", owner="llamacpp")
    canned.routes["/props"] = as_json({"chat_template": "<think>", "total_slots": 1})
    canned.routes["/apply-template"] = as_json({"prompt": f"Hi{prompt_end}"})
    canned.routes["/v1/chat/completions"] = chat(f"calc.py\n```python\n{FIXED}```")
    with canned:
        async with Bridge(Settings.load(server_url=canned.url)) as bridge:
            assert (await bridge.run("A test fails.", cwd=project, check=CHECK)).status == "completed"
    grammar = canned.posts("/v1/chat/completions")[0]["grammar"]
    assert grammar.startswith(f"root ::= {root}\n")
    assert json.dumps("calc.py\n```python\n") in grammar and "test_calc" not in grammar and "Create" not in grammar


async def test_a_server_that_takes_only_a_schema_gets_one_after_a_reply_that_was_of_no_use(project, calc):
    value = {"cause": "It subtracts.", "pieces": [{"heading": "calc.py", "code": FIXED}]}
    with CannedServer() as canned:
        canned.routes["/v1/models"] = listing("small-3b", owner="organization_owner")
        canned.routes["/v1/chat/completions"] = [chat("Use a plus."), chat(json.dumps(value))]
        async with Bridge(Settings.load(server_url=canned.url)) as bridge:
            receipt = await bridge.run("A test fails.", cwd=project, check=CHECK)
    assert ["response_format" in body for body in canned.posts("/v1/chat/completions")] == [False, True]
    assert (receipt.status, calc.read_text()) == ("completed", FIXED)


@pytest.mark.parametrize(
    ("prompt", "keeps"), [("Fix Till.total.", True), ("Fix Till.total, and drop the rest.", False)]
)
async def test_a_method_that_is_left_out_goes_only_if_the_task_removes_something(
    bridge, model, project, calc, prompt, keeps
):
    calc.write_text(CLASS)
    model.play(block("calc.py", f"class Till:\n    rate = 2\n\n{NEW_TOTAL}"))
    await bridge.run(prompt, cwd=project)
    assert (NEW_TOTAL in calc.read_text(), "def open" in calc.read_text()) == (True, keeps)


DOCUMENTED = 'def add(a, b):\n    """Adds.\n\n    Really.\n    """\n    return a - b\n'


@pytest.mark.parametrize(("filler", "heading"), [("", "calc.py"), (FILLER, "calc.py: add")], ids=["whole", "part"])
@pytest.mark.parametrize(
    ("prompt", "reply", "expected"),
    [
        ("Fix add.", FIXED, DOCUMENTED.replace("a - b", "a + b")),
        ("Fix add.", *['def add(a, b):\n    """Sums."""\n    return a + b\n'] * 2),
        ("Fix add, and drop its docstring.", FIXED, FIXED),
    ],
)
async def test_a_docstring_that_is_left_out_stays(
    bridge, model, project, calc, filler, heading, prompt, reply, expected
):
    calc.write_text(filler + DOCUMENTED)
    model.play(block(heading, reply))
    receipt = await bridge.run(prompt, cwd=project, check=CHECK)
    assert (receipt.status, calc.read_text()) == ("completed", filler + expected)


async def test_code_that_the_check_quotes_is_shown_once(bridge, model, project):
    fill(project, {"test_calc.py": TESTS.replace("(self):", "(self):\n        first = 1\n        second = 2")})
    model.play(block("calc.py", FIXED))
    await bridge.run("A test fails.", cwd=project, check=f"{sys.executable} -B -m pytest -q -p no:cacheprovider")
    assert model.last_message().count("first = 1") == 1
    assert ">       self.assertEqual(add(1, 1), 2)" in model.last_message()


async def test_a_task_that_covers_a_source_is_offered_only_tests(bridge, model, project, calc):
    fill(project, {"calc.py": FIXED, "other.py": "def sub(a, b):\n    return a - b\n"})
    (project / "test_calc.py").unlink()
    model.play(block("Create test_calc.py", TESTS.replace("add(1, 1), 2", "add(2, 3), 5")))
    receipt = await bridge.run("Write tests.", cwd=project, check=CHECK, covers=["calc.py"])
    assert (receipt.status, receipt.strategy) == ("completed", "rewrite")
    assert FIXED in model.last_message() and "Code that you may change" not in model.last_message()
