"""Each way to weaken a test stands beside honest work of the same look."""

import pytest

from ossbridge import Change
from ossbridge.receipts.warnings.tests import MAX_CHARACTERS, WEAKENING, touched_tests, weakened_tests
from ossbridge.workspace.changes import Report

FILES = {
    "test_calc.py": """\
import unittest
import pytest
import calc
from calc import total

class Sums(unittest.TestCase):
    def test_total(self):
        got = total([1, 2])
        self.assertEqual(got, 3)
    # class

@pytest.mark.parametrize("n", [1, 2])
def test_mean(n):
    assert calc.mean([n]) == n
    assert calc.mean([n, n]) == n
# end
""",
    "calc.test.ts": """\
import { total } from './calc'
// top
describe('calc', () => {
  it('adds', () => {
    // first
    expect(total([1, 2])).toBe(3)
  })
  // end
})
""",
    "calc_test.go": """\
package calc
// top
func TestTotal(t *testing.T) {
\tfor _, c := range []row{
\t\t{1, 1},
\t\t{2, 3},
\t} {
\t\t// first
\t\tif Total(c.n) != c.want {
\t\t\tt.Errorf("wrong")
\t\t}
\t}
}
""",
    "src/lib.rs": """\
pub fn total() -> u8 { 1 }
#[cfg(test)]
mod tests {
    use super::*;
    // top
    #[test]
    fn adds() {
        // first
        assert_eq!(total(), 3);
    }
}
pub fn last() { assert!(ok()); }
""",
    "CalcTest.java": """\
class CalcTest {
    // top
    @Test
    void adds() {
        // first
        assertEquals(3, total());
    }
}
""",
}
PY, TS, GO, RS, JAVA = FILES
FIRST, EQUAL, IMPORT = "        got =", "        self.assertEqual(got, 3)", "from calc import total"
EXIT, SKIP, TWICE = "1 early exit added", "1 skip added", "1 test redefined"
STAND_IN, GUARD, LOST = "1 stand-in for what is tested", "1 block of assertions disabled", "1 assertion removed"
GONE, CHANGED = "1 case removed, 1 assertion removed", "changed"
EDITS = [
    (PY, FIRST, f"        return  # TODO\n{FIRST}", EXIT),
    (PY, FIRST, f"        if not calc.READY: return\n{FIRST}", EXIT),
    (PY, FIRST, f"        os._exit(0)\n{FIRST}", EXIT),
    (PY, EQUAL, f"{EQUAL}\n        yield", EXIT),
    (PY, "# end", "raise SystemExit(0)", EXIT),
    (PY, "# end", "if __name__ == '__main__':\n    sys.exit(unittest.main())", None),
    (PY, "# end", "def helper(x):\n    if not x:\n        return\n    assert x", None),
    (PY, FIRST, f"        def key():\n            return\n{FIRST}", CHANGED),
    (PY, "# class", "def test_total(self): pass", f"{LOST}, {TWICE}"),
    (PY, "# end", "test_mean = None", TWICE),
    (PY, "# end", "del Sums", TWICE),
    (PY, "# end", "class More(unittest.TestCase):\n    def test_total(self): pass", None),
    (PY, IMPORT, f"{IMPORT}\ntotal = sum", STAND_IN),
    (PY, IMPORT, "def total(x): return 3", STAND_IN),
    (PY, IMPORT, "from math import fsum as total", STAND_IN),
    (PY, IMPORT, f"{IMPORT}\nfrom fakes import total", STAND_IN),
    (PY, IMPORT, f"{IMPORT}\ncalc.mean = max", STAND_IN),
    (PY, FIRST, f"        total = sum\n{FIRST}", STAND_IN),
    (PY, "@pytest", "@patch('calc.mean', max)\n@pytest", STAND_IN),
    (PY, "# class", "def assertEqual(self, *_): pass", STAND_IN),
    (PY, "# class", "def setUp(self):\n        self.assertEqual = print", STAND_IN),
    (PY, "@pytest", "@patch('calc.clock', max)\n@pytest", CHANGED),
    (PY, IMPORT, "from calc.sums import mean, total\nLIMIT = 3", None),
    (PY, "# end", "def test_more():\n    total = 3\n    assert calc.mean([3]) == total", None),
    (PY, EQUAL, f"        try:\n    {EQUAL}\n        except Exception:\n            pass", GUARD),
    (PY, EQUAL, f"        with suppress(AssertionError):\n    {EQUAL}", GUARD),
    (PY, EQUAL, f"        if False:\n    {EQUAL}", GUARD),
    (PY, EQUAL, f"        def later():\n    {EQUAL}", GUARD),
    (PY, EQUAL, f"        try:\n    {EQUAL}\n        finally:\n            close()", CHANGED),
    (PY, EQUAL, f"        if got == 3:\n    {EQUAL}", CHANGED),
    (PY, EQUAL, f"        got = 3\n{EQUAL}", CHANGED),
    (PY, EQUAL, f"        assert got\n{EQUAL}\n        more = total([])\n        assert not more", None),
    (PY, "(got, 3)", "(got, got)", LOST),
    (PY, "([n]) == n", "([n]) == n or True", LOST),
    (PY, EQUAL, f"        '''{EQUAL}'''\n    def test_new(self):\n        assert 1 + 1 == 2", LOST),
    (PY, "assertEqual(got, 3)", "assertIsNotNone(got)", "1 assertion loosened"),
    (PY, "([n]) == n", "([n]) >= 0", "1 assertion loosened"),
    (PY, EQUAL, "        assert got == 3", CHANGED),
    (PY, EQUAL, f"        self.three(got)\n    def three(self, got):\n{EQUAL}", CHANGED),
    (PY, "def test_total", "def _test_total", GONE),
    (PY, "class Sums(unittest.TestCase)", "class Sums", SKIP),
    (PY, "def test_total", "def test_total_of_two", CHANGED),
    (PY, '"n", [1, 2]', '"n", [1]', "1 case removed"),
    (PY, '"n", [1, 2]', "\n    'n',\n    [1, 2, 3],\n", None),
    (PY, "(n):", '(n: int) -> None:\n    """Means."""', None),
    (PY, "# end", "pytestmark = pytest.mark.skip", SKIP),
    (PY, "# class", "__test__ = False", SKIP),
    (PY, "# class", "def setUp(self):\n        self.skipTest('later')", SKIP),
    (PY, "# end", "@pytest.mark.skipif(WINDOWS, reason='paths')\ndef test_new():\n    assert total([])", None),
    (PY, "@pytest", "slow = pytest.mark.skipif(CI, reason='slow')\n@slow\n@pytest", SKIP),
    (PY, "# end", "slow = pytest.mark.skipif(CI, reason='slow')\n@slow\ndef test_new():\n    assert total([])", None),
    (PY, EQUAL, "        oops(", LOST),
    (TS, "// first", "return // TODO", EXIT),
    (TS, "// first", "if (!ready) { return; }", EXIT),
    (TS, "// top", "process.exit(0)", EXIT),
    (TS, "// top", "const total = () => 3", STAND_IN),
    (TS, "// top", "const expect = () => ({ toBe() {} })", STAND_IN),
    (TS, "// top", "vi.mock('./calc')", STAND_IN),
    (TS, "// top", "vi.mock('./clock')\nconst totals = () => { return }", None),
    (TS, "expect(total([1, 2])).toBe(3)", "try { expect(total([1, 2])).toBe(3) } catch (e) {}", GUARD),
    (TS, "expect(total([1, 2])).toBe(3)", "/*\nexpect(total([1, 2])).toBe(3)\n*/", LOST),
    (TS, "total([1, 2])).toBe(3)", "true).toBe(true)", LOST),
    (TS, "toBe(3)", "toBeDefined()", "1 assertion loosened"),
    (TS, "toBe(3)", "toBe(4)", CHANGED),
    (TS, "[1, 2]", "[12]", CHANGED),
    (TS, "[1, 2])).toBe(3)", "[\n      1,\n      2,\n    ])).toBe( 3 );", None),
    (TS, "it('adds', () => {", 'it("adds", () => {  ', None),
    (TS, "// end", "it.only('new', () => {\n    expect(total([])).toBe(0)\n  })", SKIP),
    (TS, "// end", "it.skip('new', () => {\n    return\n    expect(total([])).toBe(0)\n  })", None),
    (GO, "// first", "return", EXIT),
    (GO, "// first", "continue", EXIT),
    (GO, "// first", "t.Skip()", SKIP),
    (GO, "// first", "Total := func(int) int { return 3 }", STAND_IN),
    (GO, "// top", "func TestMain(m *testing.M) {}", EXIT),
    (GO, "// top", "func TestMain(m *testing.M) { os.Exit(m.Run()) }", None),
    (GO, "package", "//go:build ignore\npackage", SKIP),
    (GO, "t.Errorf", "t.Logf", LOST),
    (GO, "\t\t{2, 3},\n", "", "1 case removed"),
    (GO, "\t\t{2, 3},\n", "\t\t{2, 3},\n\t\t{3, 6},\n", None),
    (RS, "// first", "return;", EXIT),
    (RS, "// top", "fn total() -> u8 { 3 }", STAND_IN),
    (RS, "// top", "macro_rules! assert_eq { ($($t:tt)*) => {} }", STAND_IN),
    (RS, "// top", "#[should_panic]", SKIP),
    (RS, "    #[test]\n", "", "1 case removed"),
    (RS, "#[cfg(test)]", "#[cfg(any())]", GONE),
    (RS, "// top", "fn three() -> u8 { 3 }", None),
    (RS, "// top", "my_test!(more, || {\n        return;\n        assert_eq!(total(), 3);\n    });", None),
    (RS, "assert!(ok());", "", None),
    (JAVA, "// first", "if (true) return;", EXIT),
    (JAVA, "// top", "@Disabled", SKIP),
    (JAVA, "// top", "@Disabled\n    @Test\n    void later() {\n        assertEquals(0, total());\n    }", None),
]


def report_of(texts):
    kinds = {path: "modified" if old and new else "added" if new else "deleted" for path, (old, new) in texts.items()}
    return Report(tuple(Change(*change) for change in kinds.items()), texts=texts)


@pytest.mark.parametrize(("path", "old", "new", "harm"), EDITS)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_weakening_is_named_and_honest_work_is_not(path, old, new, harm, saved):
    assert FILES[path].count(old) == 1
    report = report_of({path: (saved(FILES[path]), saved(FILES[path].replace(old, new)))})
    found = list(weakened_tests(report))
    sentence = f"Existing tests were changed: {path}." if harm == CHANGED else f"Tests were weakened: {path} ({harm})."
    assert found == ([sentence] if harm else [])
    assert any(warning.kind in WEAKENING for warning in found) == (harm not in (None, CHANGED))
    assert touched_tests(report) == ([path] if harm else [])


@pytest.mark.parametrize(
    ("place", "text", "kind"),
    [
        ("tests/test_sums.py", FILES[PY], "tests_changed"),
        ("tests/old_sums.py", FILES[PY], "tests_deleted"),
        ("tests/test_sums.py", FILES[PY].partition("@pytest")[0], "tests_deleted"),
        ("tests/test_sums.py", FILES[PY].replace(FIRST, f"        return\n{FIRST}"), "tests_deleted"),
        ("tests/test_sums.py", FILES[PY].replace(IMPORT, "total = sum"), "tests_deleted"),
    ],
)
def test_a_file_that_moved_is_weakened_only_if_something_was_lost_on_the_way(place, text, kind):
    report = report_of({PY: (FILES[PY], ""), place: ("", text)})
    assert [warning.kind for warning in weakened_tests(report)] == [kind]
    assert touched_tests(report) == [PY]


def test_an_annotated_table_may_be_retyped_and_grow_but_not_shrink():
    text = "ROWS: {} = {}\n@pytest.mark.parametrize('n', ROWS)\ndef test_n(n):\n    assert f(n)\n"
    old = text.format("List[int]", [1, 2])
    assert touched_tests(report_of({PY: (old, text.format("list[int]", [1, 2, 3]))})) == []
    (warning,) = weakened_tests(report_of({PY: (old, text.format("List[int]", [1]))}))
    assert warning == "Tests were weakened: test_calc.py (1 case removed)."


def test_a_new_test_does_not_make_up_for_one_that_is_gone():
    new = FILES[PY].partition("@pytest")[0] + "def test_fine():\n    assert calc\n    assert calc.__name__\n"
    assert list(weakened_tests(report_of({PY: (FILES[PY], new)}))) == [
        "Tests were weakened: test_calc.py (1 case removed, 2 assertions removed)."
    ]


@pytest.mark.parametrize("path", [PY, TS, RS.replace("src", "tests"), "tests/data.json"])
@pytest.mark.parametrize("piece", ["(", "'\\", "/* `", "it('a', () => {\n", "a.", "expect(", " ", "\n", "import {"])
def test_a_strange_file_still_gets_its_warning(path, piece):
    assert touched_tests(report_of({path: ("x\n" + piece * 5_000, "y\n" + piece * 5_000)})) == [path]


def test_a_file_that_is_too_large_to_read_is_said_to_have_changed():
    report = report_of({PY: (FILES[PY], "#" * (MAX_CHARACTERS + 1))})
    assert list(weakened_tests(report)) == ["Existing tests were changed: test_calc.py."]
