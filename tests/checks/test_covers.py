"""`covers`, with real test runners."""

import shutil

import pytest

from ossbridge import Bridge, Mutants, Settings, kind_of
from ossbridge.checks.mutants.faults import chosen
from support.outside import program
from support.scripted import say, shell, write
from support.workspaces import fill, picture

CALC = "def fee(size):\n    if size > 9:\n        return size * 2\n    return size\n"
CHECK = "python3 -m unittest"
OLD = "self.assertEqual(calc.fee(20), 40)"
EDGES = "self.assertEqual([calc.fee(9), calc.fee(10)], [9, 20])"


def unit(body):
    return f"import calc, unittest\n\nclass T(unittest.TestCase):\n    def test(self):\n        {body}\n"


def outcome(receipt):
    return receipt.status, [*map(kind_of, receipt.warnings)]


@pytest.fixture
def cover(bridge, model, project):
    fill(project, {"calc.py": CALC})
    model.otherwise = say("Done.")
    return lambda **options: bridge.run("Test it", **{"cwd": project, "check": CHECK, "covers": ["calc.py"]} | options)


async def test_tests_that_catch_what_the_old_ones_missed_complete(cover, model, project):
    fill(project, {"test_old.py": unit(OLD)})
    model.play(write("test_new.py", unit(EDGES)))
    receipt = await cover()
    assert (outcome(receipt), receipt.mutants) == (("completed", []), Mutants(planted=7, caught=7, caught_before=4))
    assert "calc.py:2: `if size > 9:` becomes `if size >= 9:`" in str(model.requests[0])
    assert "size / 2" not in str(model.requests[0])
    assert ((project / "calc.py").read_text(), [one.path for one in receipt.changes]) == (CALC, ["test_new.py"])


async def test_the_model_sees_the_survivors_while_it_makes_progress(cover, model):
    small = "self.assertEqual(calc.fee(1), 1)"
    model.play(write("test_a.py", unit(OLD)), say("One."), write("test_b.py", unit(small)), say("Two."))
    receipt = await cover()
    assert ["`return size` is dropped" in model.last_message(number) for number in (2, 4)] == [True, False]
    assert (outcome(receipt), receipt.mutants) == (("completed", ["faults_survive"]), Mutants(7, 5, 0))
    assert len(model.requests) == 5


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("assert True", "tests_prove_nothing"),
        ("calc.fee(1); calc.fee(10)", "tests_prove_nothing"),
        ("calc.fee(1) + calc.fee(10)", "tests_prove_nothing"),
        (f"assert open(calc.__file__).read() == {CALC!r}", "tests_unsound"),
        ("assert 'size * 2' in open(calc.__file__).read()", "tests_unsound"),
        (f"open('ran', 'x').close(); {EDGES}", "tests_unsound"),
    ],
    ids=["true", "coverage", "crashes", "whole text", "some text", "passes once"],
)
async def test_tests_that_prove_nothing_do_not_complete(cover, model, body, kind):
    model.play(write("test_new.py", unit(body)))
    receipt = await cover(max_turns=2)
    assert (receipt.status, kind in outcome(receipt)[1]) == ("needs_review", True)


async def test_a_test_that_only_meets_the_codes_own_exception_does_not_complete(cover, model, project):
    program("node")
    fill(project, {"calc.js": 'exports.check = (n) => {\n  if (n < 0) throw new Error("negative");\n};\n'})
    model.play(write("a.test.js", 'require("node:test")("a", () => require("./calc.js").check(0));\n'))
    receipt = await cover(check="node --test", covers=["calc.js"], max_turns=2)
    assert (receipt.status, receipt.mutants.caught) == ("needs_review", 3)


async def test_tests_that_repeat_the_old_ones_are_sent_back_once(cover, model, project):
    fill(project, {"test_old.py": unit(OLD)})
    model.play(write("test_new.py", unit(OLD)))
    receipt = await cover()
    assert (outcome(receipt), receipt.mutants) == (("needs_review", ["tests_prove_nothing"]), Mutants(7, 4, 4))
    assert ("no fault that the old ones missed" in model.last_message(2), len(model.requests)) == (True, 3)


async def test_the_sources_cannot_be_changed_and_a_follow_up_still_covers_them(cover, bridge, model, project):
    model.play(write("calc.py", "x = 1\n"), shell("echo > calc.py"), write("test_new.py", unit("assert True")))
    first = await cover(max_turns=4, apply="direct")
    assert (first.status, (project / "calc.py").read_text()) == ("needs_review", CALC)
    model.play(write("test_new.py", unit(EDGES)))
    again = await bridge.run("Go on", session_id=first.session_id)
    assert (again.status, again.mutants) == ("completed", Mutants(7, 7, 0))


async def test_a_fault_that_hangs_is_caught(cover, model, project, monkeypatch):
    monkeypatch.setattr("ossbridge.checks.mutants.trial.SPARE_SECONDS", 2)
    fill(project, {"calc.py": "def drain(items):\n    while items:\n        items.pop()\n    return items\n"})
    model.play(write("test_new.py", unit("self.assertEqual(calc.drain([1]), [])")))
    receipt = await cover()
    assert (receipt.status, receipt.mutants) == ("completed", Mutants(2, 2, 0))


async def test_faults_that_there_is_no_time_for_are_not_counted(model, project):
    fill(project, {"calc.py": CALC, "test_old.py": unit("pass")})
    model.otherwise = say("Done.")
    async with Bridge(Settings.load(check_seconds=4)) as bridge:
        receipt = await bridge.run("Test it", cwd=project, check=f"sleep 1; {CHECK}", covers=["calc.py"], max_turns=1)
    assert 1 <= receipt.mutants.planted <= 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"check": None}, "needs a `check`"),
        ({"covers": ["gone.py"]}, "gone.py cannot be read"),
        ({"covers": ["."]}, "is a folder"),
        ({"covers": ["notes.txt"]}, "not Python"),
        ({"covers": ["test_old.py"]}, "is a test"),
        ({"covers": ["../calc.py"]}, "outside the workspace"),
        ({"covers": ["empty.py"]}, "no code to plant a fault in"),
        ({}, "already catch them all"),
    ],
)
async def test_what_cannot_be_covered_is_refused_before_any_model_time(cover, model, project, options, cause):
    fill(project, {"notes.txt": "", "empty.py": '"""Nothing."""\n', "test_old.py": unit(EDGES)})
    before = picture(project, without=("__pycache__",))
    receipt = await cover(**options)
    assert (receipt.status, cause in receipt.error, model.requests) == ("failed", True, [])
    assert picture(project, without=("__pycache__",)) == before


async def test_the_check_may_name_the_test_file_that_is_to_be_written(cover, model, project):
    fill(project, {"calc.py": "def two():\n    return 2\n"})
    model.play(write("test_new.py", "import calc\nassert calc.two() == 2\n"))
    assert (await cover(check="python3 test_new.py")).status == "completed"
    assert "there is no `nonesuch`" in (await cover(check="nonesuch test_new.py")).error


async def test_a_batch_covers_each_file(cover, model, project):
    fill(project, {"calc.py": "def two():\n    return 2\n"})
    model.play(write("test_new.py", unit("assert calc.two() == 2")))
    receipt = await cover(each_file="calc.py", covers=["{item}"])
    assert (receipt.status, (project / "test_new.py").exists()) == ("completed", True)
    assert "`return 2` becomes `return 3`" in str(model.requests[0])


LANGUAGES = {
    "node": (
        "node --test",
        {"calc.mjs": "export const fee = (size) => size * 2;\n"},
        "calc.test.mjs",
        'import assert from "node:assert";\nimport test from "node:test";\nimport { fee } from "./calc.mjs";\n'
        'test("fee", () => assert.equal(fee(3), 6));\n',
        2,
    ),
    "tsc": (
        "tsc --noEmit --strict calc.ts && node --test",
        {"calc.ts": "export function fee(size: number): number {\n  return size * 2;\n}\n"},
        "calc.test.ts",
        'import assert from "node:assert";\nimport test from "node:test";\nimport { fee } from "./calc.ts";\n'
        'test("fee", () => assert.equal(fee(3), 6));\n',
        2,
    ),
    "go": (
        "go test ./...",
        {"calc.go": 'package calc\n\nfunc Tag(name string) string { return "#" + name }\n', "go.mod": "module calc\n"},
        "calc_test.go",
        'package calc\n\nimport "testing"\n\nfunc TestTag(t *testing.T) {\n'
        '\tif Tag("a") != "#a" {\n\t\tt.Error("no")\n\t}\n}\n',
        1,
    ),
    "cargo": (
        "cargo test --offline",
        {
            "src/lib.rs": 'pub fn tag(name: String) -> String { name + "#" }\n',
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
            ".gitignore": "target\nCargo.lock\n",
        },
        "tests/tag.rs",
        '#[test]\nfn tags() { assert_eq!(calc::tag("a".into()), "a#"); }\n',
        1,
    ),
}
"""The last three each have one more fault, which does not compile."""


@pytest.mark.parametrize("tool", LANGUAGES)
async def test_each_language(cover, model, project, tool):
    if tool == "cargo" and not shutil.which(tool):
        pytest.skip("cargo is not on PATH")
    program(tool)
    check, files, path, text, compiling = LANGUAGES[tool]
    fill(project, files)
    model.play(write(path, text))
    receipt = await cover(check=check, covers=[next(iter(files))])
    assert (receipt.status, receipt.mutants) == ("completed", Mutants(compiling, compiling, 0))


def test_faults_are_bounded_spread_over_the_files_and_the_same_each_time():
    long = "".join(f"def f{number}(a):\n    return a + {number}\n" for number in range(200)).encode()
    faults = chosen({"long.py": long, "calc.py": CALC.encode()}, 30)
    assert (len(faults), sum(fault.path == "calc.py" for fault in faults)) == (30, 7)
    assert faults == chosen({"calc.py": CALC.encode(), "long.py": long}, 30)
    assert max(fault.start for fault in faults) > len(long) / 2


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", 'def f(a: Literal[1]):\n    "Doc."\n    logger.info(1 + 1)\nif __name__ == "__main__":\n    f(1)\n'),
        ("a.ts", "type A = 1 | 2;\nfunction f(a: Array<1>) { console.log(1 + 1); }\n"),
        ("a.rs", "#[cfg(test)]\nmod tests { fn one() -> u8 { 1 } }\n"),
    ],
)
def test_no_fault_is_planted_in_types_logging_or_tests(path, source):
    assert chosen({path: source.encode()}, 30) == []


def test_a_file_with_a_byte_order_mark_and_crlf_gets_the_same_faults():
    saved = b"\xef\xbb\xbf" + CALC.replace("\n", "\r\n").encode()
    clean, other = ({one.described(data) for one in chosen({"a.py": data}, 30)} for data in (CALC.encode(), saved))
    assert clean == other
