"""Small projects for each tool whose output we read. `just samples` records what the real tools print for them."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

OUTPUTS = Path(__file__).with_name("outputs")
ROOT = Path("/project")
"""Stands for the project's folder in a recording."""

PYTEST = {
    "tests/test_calc.py": """\
import pytest

def test_add():
    assert 1 + 1 == 2

class TestDiv:
    def test_zero(self):
        print("FAILED tests/other.py::test_printed - only text")
        assert 1 / 1 == 2

@pytest.mark.parametrize("text", ["a - b", "ok"])
def test_text(text):
    assert text == "ok"

@pytest.fixture
def database():
    raise OSError("no database")

def test_stored(database):
    pass

@pytest.mark.skip
def test_later():
    pass

@pytest.mark.xfail
def test_known():
    assert False
"""
}
UNITTEST = {
    "tests/__init__.py": "",
    "tests/test_calc.py": """\
import unittest

class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(2, 2)

    def test_div(self):
        "Divides."
        self.assertEqual(1, 2)

    def test_each(self):
        for n in (1, 2):
            with self.subTest(n=n):
                self.assertEqual(n, 0)

    @unittest.skip("later")
    def test_later(self):
        pass
""",
}
UNTYPED = {
    "src/calc.py": """\
import os

def add(a: int) -> str:
    return a

def add(a: int) -> str:
    return a
""",
    "src/my util.py": "size: int = missing\n",
}
TYPESCRIPT = {
    "tsconfig.json": '{"compilerOptions": {"strict": true, "noEmit": true}}',
    "src/calc.ts": "export function add(a, b: number): string {\n  return b;\n}\n",
    "src/(app)/page.ts": "const list: string[] = [];\nexport const sizes: number[] = list;\n",
}
ESLINT = {
    "eslint.config.mjs": 'export default [{rules: {"no-undef": "error", "no-unused-vars": "warn"}}];\n',
    "src/calc.js": "const unused = 1;\nmissing();\n",
    "src/broken.js": "const = ;\n",
}
JS_TESTS = """\
describe("calc", () => {
  test("adds", () => {});
  test("divides", () => { throw new Error("1 is not 2"); });
  test.skip("later", () => {});
});
test("alone", () => { console.log("hello"); });
"""
JEST = {"package.json": "{}", "src/calc.test.js": JS_TESTS}
NODE = {"src/calc.test.mjs": f'import {{ describe, test }} from "node:test";\n{JS_TESTS}'}
NO_IMPORT = {"src/broken.test.js": 'require("./missing.js");\n'}
GO = {
    "go.mod": "module example.com/shop\n\ngo 1.21\n",
    "calc/calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n",
    "calc/calc_test.go": """\
package calc

import "testing"

func TestAdd(t *testing.T) {}

func TestDiv(t *testing.T) {
	t.Run("by one", func(t *testing.T) {})
	t.Run("by zero", func(t *testing.T) { t.Errorf("1 is not 2") })
}

func TestLater(t *testing.T) { t.Skip() }
""",
    "util/calc_test.go": 'package util\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {}\n',
}
CARGO = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": """\
fn unused() {}

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {}
    #[test]
    fn divides() { assert_eq!(1, 2); }
    #[test]
    #[ignore]
    fn later() {}
}
""",
}
RUST_ERRORS = {"src/lib.rs": "pub fn add(a: i32) -> String { a }\npub fn div() { missing(); }\n"}
MAVEN = {
    "pom.xml": """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>calc</artifactId><version>1</version>
  <properties><maven.compiler.release>17</maven.compiler.release></properties>
  <dependencies><dependency>
    <groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId><version>5.14.4</version>
  </dependency></dependencies>
  <build><plugins>
    <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
    <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version></plugin>
    <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.6</version>
      <dependencies><dependency>
        <groupId>org.codehaus.plexus</groupId><artifactId>plexus-utils</artifactId><version>4.0.2</version>
      </dependency></dependencies>
    </plugin>
  </plugins></build>
</project>
""",
    "src/test/java/shop/CalcTest.java": """\
package shop;

import org.junit.jupiter.api.*;

class CalcTest {
    @Test void adds() {}
    @Test void divides() { Assertions.assertEquals(1, 2); }
    @Test void stores() { throw new IllegalStateException("no database"); }
    @Test @Disabled void later() {}
}
""",
}
JAVA_ERROR = {"src/main/java/shop/Calc.java": "package shop;\n\nclass Calc {\n    int size = missing;\n}\n"}


@dataclass(frozen=True)
class Sample:
    command: str
    files: dict[str, str]

    def write(self, folder):
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return folder

    def run(self, folder):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {self.command}"],
            cwd=self.write(folder),
            env=os.environ | {"PATH": path, "PYTEST_ADDOPTS": "", "CI": "", "RUST_BACKTRACE": "0"},
            stdout=subprocess.PIPE,
            text=True,
        )
        return done.stdout


SAMPLES = {
    "pytest": Sample("pytest --no-header", PYTEST),
    "pytest-qq": Sample("pytest -qq", PYTEST),
    "pytest-broken": Sample("pytest -q --tb=no", PYTEST | {"tests/test_broken.py": "import missing\n"}),
    "unittest": Sample("python -m unittest", UNITTEST),
    "unittest-verbose": Sample("python -m unittest -v", UNITTEST),
    "unittest-broken": Sample("python -m unittest", {"test_broken.py": "import missing\n"}),
    "mypy": Sample("mypy src", UNTYPED),
    "mypy-pretty": Sample("mypy --pretty --show-column-numbers src", UNTYPED),
    "mypy-broken": Sample("mypy src", UNTYPED | {"src/broken.py": "def (\n"}),
    "pyright": Sample("pyright src", UNTYPED),
    "ruff": Sample("ruff check --select F", UNTYPED),
    "ruff-concise": Sample("ruff check --select F --output-format concise", UNTYPED),
    "ruff-format": Sample("ruff format --check", UNTYPED),
    "tsc": Sample("tsc", TYPESCRIPT),
    "tsc-pretty": Sample("tsc --pretty", TYPESCRIPT),
    "eslint": Sample("eslint src", ESLINT),
    "jest": Sample("jest", JEST),
    "jest-verbose": Sample("jest --verbose", JEST),
    "jest-broken": Sample("jest", {"package.json": "{}", "ok.test.js": 'test("a", () => {});'} | NO_IMPORT),
    "vitest": Sample("vitest run --globals", JEST),
    "vitest-verbose": Sample("vitest run --globals --reporter verbose", JEST),
    "vitest-broken": Sample("vitest run --globals", {"ok.test.js": 'test("a", () => {});'} | NO_IMPORT),
    "node": Sample("node --test", NODE),
    "node-tap": Sample("node --test --test-reporter tap", NODE),
    "node-broken": Sample("node --test", NO_IMPORT),
    "node-timeout": Sample(
        "node --test",
        {
            "slow.test.js": 'const test = require("node:test");\ntest("quick", () => {});\n'
            'test("slow", {timeout: 20}, () => new Promise((done) => setTimeout(done, 500)));\n'
        },
    ),
    "mocha": Sample("mocha src", {"src/calc.test.js": f"const test = it;\n{JS_TESTS}"}),
    "go": Sample("go test ./...", GO),
    "go-verbose": Sample("go test -v ./...", GO),
    "go-broken": Sample("go test ./...", GO | {"calc/calc.go": "package calc\n\nvar size int = missing\n"}),
    "go-panic": Sample(
        "go test ./util",
        GO | {"util/calc_test.go": 'package util\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) { panic("no") }\n'},
    ),
    "go-vet": Sample("go vet ./calc", GO | {"calc/calc.go": "package calc\n\nfunc F(a int) { a = a }\n"}),
    "cargo": Sample("cargo test --offline", CARGO),
    "cargo-broken": Sample("cargo test --offline", CARGO | RUST_ERRORS),
    "maven": Sample("mvn --offline --batch-mode test", MAVEN),
    "maven-broken": Sample("mvn --offline --batch-mode test", MAVEN | JAVA_ERROR),
    "gcc": Sample("gcc -Wall -c src/calc.c", {"src/calc.c": "int add(void) {\n  int unused;\n  return missing;\n}\n"}),
    "grep": Sample("! grep -rn 'return a' src", UNTYPED),
    "javac": Sample("javac src/main/java/shop/Calc.java", JAVA_ERROR),
}


def record(name):
    with tempfile.TemporaryDirectory() as folder:
        output = SAMPLES[name].run(Path(folder)).replace(os.path.realpath(folder), str(ROOT))
    # Stacks name the tools' own files.
    output = re.sub(r"(?:\.\./|/)[\w./-]*/(node_modules|lib/python[\d.]+|go/src)/", r"/tools/\1/", output)
    (OUTPUTS / f"{name}.txt").write_text(output)


if __name__ == "__main__":
    for name in sys.argv[1:] or SAMPLES:
        record(name)
