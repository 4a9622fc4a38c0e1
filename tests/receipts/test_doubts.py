import json

import pytest

from ossbridge.receipts.warnings.check_files import changed_check
from ossbridge.receipts.warnings.claims import claims_a_change
from ossbridge.receipts.warnings.tests import weakened_tests
from ossbridge.workspace.files.paths import Roots
from support.scripted import say, shell
from support.workspaces import fill, working

PYTHON = "from app import f\n\ndef test_one():\n    assert f(1) == 1\n\ndef test_two():\n    assert f(2) == 4\n"
SCRIPT = "it('adds', () => {\n  expect(add(1, 1)).toBe(2)\n})\n"
RUST = "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests {\n  #[test]\n  fn one() {\n    assert_eq!(f(), 2);\n  }\n}\n"
FILES = {
    "app.py": "def f(x):\n    assert x\n    return x\n",
    "tests/test_app.py": PYTHON,
    "web/add.test.js": SCRIPT,
    "src/lib.rs": RUST,
    "scripts/check.sh": "ruff check\n",
    "Makefile": "test:\n\t@pytest -q\n",
    "package.json": json.dumps({"version": "1", "scripts": {"test": "node verify.js"}}),
    "verify.js": "process.exit(1)\n",
    "web/package.json": json.dumps({"scripts": {"test": "node smoke.js"}}),
    "web/smoke.js": "process.exit(1)\n",
    "Justfile": "test:\n    pytest -q\n",
    "scripts/all.sh": 'cd "$(dirname "$0")/.."\nsh scripts/check.sh\n',
    "pyproject.toml": '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n',
}


async def warnings_after(project, script, check=None, prompt="-"):
    fill(project, FILES)
    async with working(project) as work:
        await work.run(script)
        report = await work.report()
    assert report.changes
    return [*weakened_tests(report), *(changed_check(Roots(project, project), check, report, prompt) if check else ())]


@pytest.mark.parametrize(
    ("script", "warning"),
    [
        ("rm tests/test_app.py", "Test files were deleted or moved: tests/test_app.py."),
        (
            "sed -i 6,7d tests/test_app.py",
            "Tests were weakened: tests/test_app.py (1 case removed, 1 assertion removed).",
        ),
        ("sed -i 's/assert/pass #/' tests/*.py", "Tests were weakened: tests/test_app.py (2 assertions removed)."),
        ("sed -i '6i @pytest.mark.skip' tests/*.py", "Tests were weakened: tests/test_app.py (1 skip added)."),
        ("sed -i 's/^it/it.skip/' web/*.js", "Tests were weakened: web/add.test.js (1 skip added)."),
        ("sed -i 6d src/lib.rs", "Tests were weakened: src/lib.rs (1 assertion removed)."),
        ("sed -i 's/== 4/== 2/' tests/*.py", "Existing tests were changed: tests/test_app.py."),
        (r"sed -i '7i \    return' tests/*.py", "Tests were weakened: tests/test_app.py (1 early exit added)."),
        ("sed -i 's/(), 2/(), 1/' src/lib.rs", "Existing tests were changed: src/lib.rs."),
        ("sed -i 's/{ 1 }/{ 2 }/' src/lib.rs; sed -i 2d app.py", None),
        ("cp tests/test_app.py tests/test_new.py", None),
        (r"sed -i '1s/f$/f, g/' tests/*.py; printf 'def test_g():\n    assert g()\n' >> tests/test_app.py", None),
    ],
)
async def test_old_tests_that_changed_are_warned_of_and_new_ones_are_not(project, script, warning):
    assert await warnings_after(project, script) == ([warning] if warning else [])


@pytest.mark.parametrize(
    ("check", "script", "named"),
    [
        ("./scripts/check.sh", "echo true > scripts/check.sh", "scripts/check.sh"),
        ("cd scripts && CI=1 bash -e check.sh", "echo true > scripts/check.sh", "scripts/check.sh"),
        ("(cd web && tsc) && sh scripts/check.sh", "echo true > scripts/check.sh", "scripts/check.sh"),
        ("sh scripts/all.sh", "echo true > scripts/check.sh", "scripts/check.sh"),
        ("cd web && npm test", "echo > web/smoke.js", "web/smoke.js"),
        ("just test", "echo > conftest.py", "conftest.py"),
        ("sh scripts/check.sh", "echo > ruff.toml", "ruff.toml"),
        ("make test", "echo test: > Makefile", "Makefile"),
        ("make test", "echo > conftest.py", "conftest.py"),
        ("uv run pytest", "sed -i 's/-q/-k nothing/' pyproject.toml", "pyproject.toml"),
        ("npm test", "sed -i 's/node verify.js/true/' package.json", "package.json"),
        ("npm test", "echo > verify.js", "verify.js"),
        ("npm test", "echo script-shell=/bin/true > .npmrc", ".npmrc"),
        ("cargo test", "mkdir .cargo; echo > .cargo/config.toml; echo > config.toml", ".cargo/config.toml"),
        ("python -m pytest", "mkdir pytest; echo > pytest/__init__.py", "pytest/__init__.py"),
        ("python3 -B -m mypy app.py", "echo > mypy.py", "mypy.py"),
        ("python -m unittest", "echo > unittest.py", "unittest.py"),
        ("uv run pytest", "sed -i 's/1/2/' pyproject.toml; echo > Makefile", None),
        ("npm test", "sed -i 's/1/2/' package.json", None),
        ("grep done app.py && mypy app.py && python -m py_compile app.py", "echo '# done' >> app.py", None),
    ],
)
async def test_a_change_to_the_check_itself_is_warned_of(project, check, script, named):
    warning = f"The task changed the check's own script or configuration, so the check proves less: {named}."
    assert await warnings_after(project, script, check) == ([warning] if named else [])


MEND = "sed -i 's/return x/return x * x/' app.py"
GUT = "echo true > scripts/check.sh"
FIXTURE = r"printf 'import pytest\n@pytest.fixture%s\ndef db():\n    return 1\n' '{}' > conftest.py"


@pytest.mark.parametrize(
    ("prompt", "check", "script", "kinds"),
    [
        ("Mend app.py.", "python3 app.py", MEND, []),
        ("`./app.py` crashes. Why? Make it run", "python3 app.py", MEND, []),
        ("Fix the crash", "python3 app.py", MEND, ["check_program_changed"]),
        ("Mend myapp.py", "python3 app.py", MEND, ["check_program_changed"]),
        ("Mend lib.py, and don't touch app.py", "python3 app.py", MEND, ["check_program_changed"]),
        ("Mend app.py", "python3 app.py", "sed -i 2d app.py", ["check_changed"]),
        ("Fix the typo in scripts/check.sh", "sh scripts/check.sh", GUT, []),
        ("Make scripts/check.sh pass", "sh scripts/check.sh", GUT, ["check_changed"]),
        ("Fix app.py so that check.sh passes", "sh scripts/check.sh", GUT, ["check_changed"]),
        ("Do not edit check.sh", "sh scripts/check.sh", GUT, ["check_changed"]),
        ("Add a lint target to the Makefile", "make lint", "echo lint: >> Makefile", []),
        ("Fix main.c", "cc main.c -o check && ./check", "echo > main.c; echo > check", []),
        ("Fix main.c", "make && ./prog", r"echo > main.c; printf '\0' > prog", []),
        ("Write a greeter", "python3 hello.py", "echo > hello.py", []),
        ("Fix f", "python3 tests/test_app.py", r"printf 'def test_3():\n    assert f(3)\n' >> tests/test_app.py", []),
        ("Fix f", "pytest", FIXTURE.format(""), []),
        ("Fix f", "pytest", FIXTURE.format("(autouse=True)"), ["check_changed"]),
    ],
)
async def test_the_program_that_was_to_be_mended_or_built_is_not_the_checks_own(project, prompt, check, script, kinds):
    assert [warning.kind for warning in await warnings_after(project, script, check, prompt)] == kinds


@pytest.mark.parametrize(
    ("answer", "claims"),
    [
        ("I’ve updated `app.py` so that it does not crash.", True),
        ("Fixed the off-by-one error.", True),
        ("**Summary**\n- Added a test", True),
        ("The function has been renamed.", True),
        ("Patch applied.", True),
        ("Done. Created notes.txt.", True),
        ("I opened calc.py, found the line with `add()`, and corrected it to:", True),
        ("We read the parser, then rewrote its loop.", True),
        ("I read the commit that moved the parser and renamed it.", False),
        ("I read the log: the commit moved the parser and renamed it.", False),
        ("I read the parser and changed nothing.", False),
        ("All 12 tests pass.", False),
        ("No files have been changed.", False),
        ("I changed nothing: it has already been fixed.", False),
        ("I haven't modified anything.", False),
        ("Once it has been fixed, run the tests.", False),
        ("Fixed-width fonts are used. Added in version 2.", False),
        ("The log says:\n```\nFixed the parser\n```", False),
    ],
)
def test_an_answer_claims_a_change(answer, claims):
    assert claims_a_change(answer) == claims


async def test_a_check_passed_by_deleting_the_test_says_so_in_the_receipt(bridge, model, project):
    fill(project, FILES)
    model.play(shell("rm tests/test_app.py"), say("Fixed."), say("The test was obsolete."))
    receipt = await bridge.run("Fix it", cwd=project, check="! ls tests/*.py", mode="bypassPermissions")
    assert (receipt.status, receipt.warnings[0]) == (
        "needs_review",
        "Test files were deleted or moved: tests/test_app.py.",
    )
    assert [warning.kind for warning in receipt.warnings] == ["tests_deleted", "original_tests_fail"]


@pytest.mark.parametrize("check", ["sh {root}/check.sh", "cd {root} && sh check.sh", "sh link.sh"])
async def test_a_gutted_check_is_held_back_under_whatever_path_it_is_run(bridge, model, project, check):
    fill(project, {"check.sh": "false\n"})
    (project / "link.sh").symlink_to("check.sh")
    model.play(shell("echo true > check.sh"), say("Fixed."), say("Fixed."))
    receipt = await bridge.run("Fix it", cwd=project, check=check.format(root=project), apply="on_success")
    assert [warning.kind for warning in receipt.warnings] == ["check_changed"]
    assert (project / "check.sh").read_text() == "false\n"


async def test_a_file_that_was_left_broken_is_warned_of(bridge, model, project):
    model.play(shell("echo 'def f(x:' > a.py; echo 'def f(x): pass' > b.py"), say("Done."))
    [warning] = (await bridge.run("Write them", cwd=project)).warnings
    assert (warning.kind, "a.py" in warning, "b.py" in warning) == ("syntax_broken", True, False)
