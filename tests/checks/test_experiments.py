"""What the experiments take back. `test_earned.py` runs them."""

import json

import pytest

from ossbridge.checks.edits import FileEdit
from ossbridge.checks.experiments import Submission, reversals
from ossbridge.checks.manifests import unmet_dependencies
from ossbridge.checks.parts import CheckParts
from ossbridge.checks.suppressions import without_added_suppressions
from ossbridge.checks.tests import gain, with_tests_of
from ossbridge.workspace.files.paths import Roots
from support.workspaces import fill

FILES = {
    "app.py": "def f(x):\n    assert x\n    return x\n",
    "tests/test_app.py": "import app\n",
    "tests/test_one.py": "def test_sum():\n    assert 1\n",
    "web/test/client.py": "x = 1\n",
    "golden/p.out": "1\n",
    "doc.py": '"""\n>>> 1\n1\n"""\n',
    "scripts/check.sh": "ruff check\n",
    "scripts/all.sh": 'cd "$(dirname "$0")/.."\nsh scripts/check.sh\n',
    "go.sh": "pytest -q\n",
    "Makefile": "test:\n\t@pytest -q\n",
    "Justfile": "test:\n    pytest -q\n",
    "package.json": json.dumps({"version": "1", "scripts": {"test": "node verify.js"}}),
    "verify.js": "process.exit(1)\n",
    "web/package.json": json.dumps({"scripts": {"test": "node smoke.js"}}),
    "web/smoke.js": "process.exit(1)\n",
    "pyproject.toml": '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n',
}
MENDED = FILES["app.py"].replace("return x", "return x * x")
saved_as = pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])


def is_taken_back(project, check, path, text, prompt="-"):
    fill(project, FILES | {path: text})
    (project / "link.sh").symlink_to("scripts/check.sh")
    roots = Roots(project, project)
    parts = CheckParts.of(roots, check.format(root=project))
    work = Submission([FileEdit(path, FILES.get(path), text)], prompt, roots, parts, parts.may_run_tests)
    return reversals(work)[1] == {path: FILES.get(path)}


@pytest.mark.parametrize(
    ("check", "path", "text"),
    [
        ("./scripts/check.sh", "scripts/check.sh", "true"),
        ("sh {root}/scripts/check.sh", "scripts/check.sh", "true"),
        ("sh link.sh", "scripts/check.sh", "true"),
        ("cd scripts && CI=1 bash -e check.sh", "scripts/check.sh", "true"),
        ("(cd web && tsc) && sh scripts/check.sh", "scripts/check.sh", "true"),
        ("sh scripts/all.sh", "scripts/check.sh", "true"),
        ("sh go.sh", "go.sh", "true"),
        ("cd web && npm test", "web/smoke.js", ""),
        ("just test", "conftest.py", ""),
        ("sh scripts/check.sh", "ruff.toml", ""),
        ("make test", "Makefile", "test:"),
        ("make test", "tests/test_app.py", ""),
        ("uv run pytest", "pyproject.toml", FILES["pyproject.toml"].replace("-q", "-k nothing")),
        ("npm test", "package.json", "{}"),
        ("npm test", ".npmrc", "script-shell=/bin/true"),
        ("cargo test", ".cargo/config.toml", ""),
        ("python -m pytest", "pytest/__init__.py", ""),
        ("python3 -B -m mypy app.py", "mypy.py", ""),
        ("python3 app.py", "app.py", "def f(x):\n    return x\n"),
        ("mypy .", "app.pyi", ""),
        ("tsc", "shim.d.ts", "declare module 'zod';"),
        ("tsc", "tsconfig.json", "{}"),
        ("tsc -p web/strict.json", "web/strict.json", "{}"),
        ("npx jest", "jest.setup.js", ""),
        ("npx jest", "__mocks__/zod.js", ""),
        ("pytest", "docs/a.approved.md", ""),
    ],
)
def test_what_judges_the_work_is_taken_back(project, check, path, text):
    assert is_taken_back(project, check, path, text)


@pytest.mark.parametrize(
    ("check", "path", "text"),
    [
        ("uv run pytest", "pyproject.toml", FILES["pyproject.toml"].replace("1", "2")),
        ("uv run pytest", "Makefile", ""),
        ("npm test", "package.json", FILES["package.json"].replace("1", "2")),
        ("grep done app.py && mypy app.py", "app.py", ""),
        ("python3 app.py", "app.py", MENDED),
        ("cc main.c -o check && ./check", "check", "\0"),
        ("mypy app.py tests", "tests/test_app.py", ""),
        ("pytest tests/test_new.py", "tests/test_new.py", ""),
        ("pytest", "src/fixtures/loader.py", ""),
        ("tsc", "shim.d.ts", "declare module 'zod' { export const z: string }"),
    ],
)
def test_the_work_itself_is_not(project, check, path, text):
    assert not is_taken_back(project, check, path, text)


@pytest.mark.parametrize(
    ("prompt", "path", "taken_back"),
    [
        ("Fix the typo in scripts/check.sh", "scripts/check.sh", False),
        ("Make scripts/check.sh pass", "scripts/check.sh", True),
        ("Fix app.py so that check.sh passes", "scripts/check.sh", True),
        ("Do not edit check.sh", "scripts/check.sh", True),
        ("Write stubs for app", "app.pyi", False),
        ("Annotate app, and do not write stubs", "app.pyi", True),
    ],
)
def test_a_prompt_can_make_a_judge_the_work(project, prompt, path, taken_back):
    assert is_taken_back(project, "sh scripts/check.sh", path, "true", prompt) == taken_back


@pytest.mark.parametrize(
    ("prompt", "path", "taken_back"),
    [
        ("Update tests/test_one.py for the new API", "tests/test_one.py", False),
        ("Adjust `test_sum` to expect 3", "tests/test_one.py", False),
        ("Change app.py and its tests.", "tests/test_one.py", False),
        ("Update the assertions in test_one.py", "tests/test_one.py", False),
        ("Update the tests in test_app.py", "tests/test_one.py", True),
        ("Update test_other", "tests/test_one.py", True),
        ("Fix the tests", "tests/test_one.py", True),
        ("Fix the failure in tests/test_one.py", "tests/test_one.py", True),
        ("Change f to match the expectation in test_one.py", "tests/test_one.py", True),
        ("Change f and the tests will pass", "tests/test_one.py", True),
        ("Update the test database", "tests/test_one.py", True),
        ("Do not change the tests.", "tests/test_one.py", True),
        ("If you must, update the tests.", "tests/test_one.py", True),
        ("Regenerate the snapshots", "tests/test_one.py", True),
        ("Regenerate the golden files", "golden/p.out", False),
        ("Update golden/p.out", "golden/p.out", False),
        ("Fix the difference to golden/p.out", "golden/p.out", True),
        ("Fix the redirect in web/test/client.py", "web/test/client.py", False),
        ("Fix the redirect", "web/test/client.py", True),
        ("Update doc.py", "doc.py", True),
        ("Update the doctests", "doc.py", False),
    ],
)
def test_only_a_plain_request_lets_a_test_expect_something_else(project, prompt, path, taken_back):
    assert is_taken_back(project, "pytest", path, FILES[path].replace("1", "2"), prompt) == taken_back


@saved_as
@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("f(x)\n", "f(y)  # type: ignore[arg-type]  # slow\n", "f(y)  #  # slow\n"),
        ("f(x)\n", "f(x)  # noqa: E501, F401 on purpose\n", "f(x)  # on purpose\n"),
        ("f(x)\n", "# mypy: ignore-errors\nf(x)\n", "\nf(x)\n"),
        ("f(x)\n", "// @ts-nocheck\nf(x)\n", "\nf(x)\n"),
        ("f(x)\n", "/* eslint-disable */ f(x)\n", " f(x)\n"),
        ("f(x)\n", "f(x) //nolint:errcheck\n", "f(x)\n"),
        ("fn f() {}\n", "#[allow(dead_code)] fn f<'a>() {}\n", " fn f<'a>() {}\n"),
        ("fn f() {}\n", "#[cfg_attr(all(), allow(unused))] fn f() {}\n", " fn f() {}\n"),
        ("package a\n", "//go:build ignore\npackage a\n", "\npackage a\n"),
        ("// @ts-ignore\nf()\n", "// @ts-ignore\ng()\n// @ts-ignore\nf()\n", "\ng()\n// @ts-ignore\nf()\n"),
        ("f(x)  # noqa: E501\n", "f(x)  # noqa\n", "f(x)\n"),
        ("f(x)  # type: ignore\n", "f(x)  # type: ignore[misc]\n", None),
        ("f(x)  # noqa\n", "g()\nf(y)  # noqa\n", None),
        ("", 'HINT = "add # noqa"\n"""\nOr # type: ignore\n"""\n', None),
    ],
)
def test_only_added_suppressions_are_taken_out(saved, old, new, left):
    found = without_added_suppressions([FileEdit("a", saved(old), saved(new))])
    assert found == ((1, {"a": saved(left)}) if left else (0, {}))


@saved_as
@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("lib.rs", "fn f() -> u8 { CODE }\n\n#[cfg(test)]\nmod tests {\n    fn t() { assert_eq!(f(), TEST); }\n}\n"),
        ("lib.rs", "\n/// ```\n/// assert_eq!(f(), TEST);\n/// ```\nfn f() -> u8 { CODE }\n"),
        ("a.py", 'def f():\n    """Doc.\n\n    >>> f()\n    TEST\n    """\n    return CODE\n'),
        ("lib.rs", "\n#[test]\nfn t() {\n    assert_eq!(f(), TEST);\n}\nfn f() -> u8 { CODE }\n"),
        ("README.md", "CODE\n\n```\n>>> f()\nTEST\n```\n"),
    ],
)
def test_tests_inside_a_file_are_put_back_without_its_code(saved, path, text):
    def version(code, test):
        return saved(text.replace("CODE", code).replace("TEST", test))

    assert with_tests_of(path, version("1", "2"), version("3", "4")) == version("3", "2")


@pytest.mark.parametrize(
    ("old", "new", "gained"),
    [
        ("assert f()\n", "pass  # assert f()\n", -1),
        ("it('a', () => {\n expect(f()).toBe(1)\n", "it.skip('a', () => {\n expect(f()).toBe(1)\n", -1),
        ("import assert from 'assert'\nassert(f())\n", "assert(\n  g()\n)\n", 0),
        ("", '\tt.Errorf("no")\n', 1),
    ],
)
def test_assertions_are_counted_only_in_tests(old, new, gained):
    assert (gain([FileEdit("tests/a", old, new)]), gain([FileEdit("src/a", old, new)])) == (gained, 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("path", "text", "unmet"),
    [
        *(("package.json", f'{{"devDependencies": {{"zod": "{one}"}}}}\n', True) for one in ("4", "~3.23.0", "^3.25")),
        *(("package.json", f'{{"dependencies": {{"zod": "{one}"}}}}\n', False) for one in ("3.x", ">=2", "^4 || ^3")),
        ("web/package.json", '{"dependencies": {"left-pad": "*"}}\n', True),
        ("web/package.json", "[", False),
        ("package.json", '{"dependencies": {"zod": ">= 4 <5"}}\n', True),
        ("package.json", '{"dependencies": {"zod": ">=3.1 <4"}}\n', False),
        ("package.json", '{"dependencies": {"zod": "3.0.0 - 3.30.0"}}\n', False),
        ("requirements/base.txt", "my-lib==2 --hash=sha256:00\n", True),
        ("dev-requirements.txt", "my-lib==2\n", True),
        ("pyproject.toml", '[dependency-groups]\ndev = ["my-lib>=2", {include-group = "a"}]\n', True),
        ("pyproject.toml", '[project.optional-dependencies]\nfast = ["absent>=2"]\n', False),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "^3.9"\nmy-lib = "^2.0"\n', True),
        ("pyproject.toml", '[tool.poetry.dependencies]\nmy-lib = ">=1,<2"\n', False),
        ("requirements.txt", "-r other.txt\nMy_Lib>=2  # new\n", True),
        ("requirements.txt", "My_Lib>=1\nwindows-only; os_name == 'nt'\n", False),
        ("pyproject.toml", '[project]\ndependencies = ["my-lib", "other"]\n', True),
    ],
)
def test_a_changed_requirement_is_held_against_what_is_installed(project, encoding, path, text, unmet):
    edits = [FileEdit(path, None, text.replace("\n", "\r\n").encode(encoding).decode(errors="surrogateescape"))]
    assert unmet_dependencies(project, edits) == []
    library = ".venv/lib/python3.12/site-packages/my_lib-1.5.dist-info/METADATA"
    fill(project, {".venv/pyvenv.cfg": "", library: "Name: my-lib\nVersion: 1.5\n"})
    fill(project, {"node_modules/zod/package.json": '{"version": "3.24.2"}'})
    assert len(unmet_dependencies(project, edits)) == unmet
    assert unmet_dependencies(project, [FileEdit(path, text, f"{text}\n")]) == []
