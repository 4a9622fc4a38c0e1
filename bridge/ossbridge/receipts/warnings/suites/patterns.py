"""Reads a test file in any language by patterns. A test reaches as far as its indentation."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from ossbridge.receipts.warnings.suites.unit import REST, Step, Suite, Trick, Unit

_LINE_CHARACTERS = 2_000
_STRING = r""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
_FORMATTING = re.compile(rf"({_STRING})|((?<=\w)\s+(?=\w))|[\s;]+")
_SLASH_COMMENT = re.compile(rf"({_STRING}|`[^`]*+`|\\.)|//(?!go:build).*|/\*(?s:.*?)(?:\*/|\Z)")
_HASH_COMMENT = re.compile(rf"({_STRING})|(?<!\S)#.*")
_HASH_LANGUAGES = (".py", ".sh", ".bats", ".rb", ".exs")
_SLASH_LANGUAGES = re.compile(r"\.(?:[cm]?[jt]sx?|go|rs|java|kt|cs|swift|php|scala|dart|c|cc|cpp)")
_CASE = re.compile(
    r"\s*(?:(?:async )?def test|(?:(?:public )?function|func) (?:\(.*?\) )?(?:Test(?!Main)|test)|t\.Run\(\""
    r"|[xf]?(?:it|test)(?:\.(?!describe|before|after|step|use|extend)\w+)*(?:\(| ?[\"'`])(?![$-])"
    r"|(?:it|test)[A-Z]\w*\((?:[\"'`]|$)|\w*test\w*!\(|#\[(?:\w+::)?(?:rs)?test\b"
    r"|@(?:Test|ParameterizedTest|test)\b|\[(?:Fact|Theory|Test|TestMethod)\b|TEST(?:_[FP]|_CASE)?\()"
)
_ATTRIBUTE = re.compile(r"\s*(?:#\[.*\]|@(?!test )[\w.]+(?:\(.*\))?|\[[A-Z].*\])\s*$")
_NAME = re.compile(
    r"!\((\w+),|\b(?:def|fn|func|fun|function|void|Task) (?:\(.*?\) )?(\w+)|[\"'`](.+?)[\"'`]|\((\w+, \w+)\)"
)
_ASSERTION = re.compile(
    r"\b(?:[Aa]ssert\w*|expect(?<!\.expect)(?= ?[({])|pytest\.raises|t\.(?:Error|Fatal|Fail)\w*|require(?=\.[A-Z])"
    r"|(?:EXPECT|ASSERT)_\w+|XCTAssert\w*|t\.(?:is|true|deepEqual|equal|throws)(?=\()|should(?=\.\w))\b|\.expect\((?!\"\")"
)
_CANNOT_FAIL = re.compile(
    r"\b(?:[Aa]ssert(?:\.ok|\.?True)?!?\(true\)|expect\((\w+)\)\.to(?:Be|Equal)\(\1\)|expect\(true\)\.toBeTruthy"
    r"|assert(?:_eq!|Equals|\.\w*[eE]qual)\((\w+), ?\2\))|\|\| true\b"
)
_EXACT = re.compile(r"expect\((.+)\)\.to(?:Be|Equal|StrictEqual)\((?!true)|assert_eq!\((.+), ")
_LOOSE = re.compile(r"expect\((.+)\)\.(?:toBe(?:Defined|Truthy|Greater|Less)|not\.toBe)|assert!\((.+) (?:[<>]=?|!=) ")
_TRICKS: dict[Trick, re.Pattern[str]] = {
    "skip": re.compile(
        r"\b(?:mark|pytest|unittest)\.(?:skip\w*|xfail|expectedFailure)|\bskipTest\(|\bSkipTest\b|\bt\.Skip\w*\("
        r"|\b(?:it|test|describe|t|this|ctx|context)\.(?:skip\w*|todo|fixme|failing|fails)\b|\bx(?:it|test|describe)\b"
        r"|\bskip: true|#\[(?:ignore|should_panic)|@(?:Disabled|Ignore|skip\w*)|\[Ignore|\bSkip ?= ?\"|\bGTEST_SKIP"
        r"|\bDISABLED_|\bmarkTestSkipped|\bXCTSkip|\bassumeTrue\(false|^[ \t]*(?:skip|pending)(?: \"\"|$)"
        r"|#!?\[cfg\((?:any\(\)|not\(test\)|(?i:false))\)\]|^//go:build (?:ignore|never)",
        re.MULTILINE,
    ),
    "guard": re.compile(
        r"\b(?:if|while) ?\(?(?:false|False|0)(?:\)| ?[{:]| &&|$)|\bcatch ?(?:\([^()]*\))? ?\{\s*\}"
        r"|\bdefer func\(\) ?\{\s*(?:_ = )?recover\(\)\s*\}",
        re.MULTILINE,
    ),
}
_ONLY = re.compile(r"\b(?:it|test|describe)\.only\b|^[ \t]*f(?:it|describe)\(", re.MULTILINE)
_WAY_OUT = re.compile(
    r"(?<![\w.])(?:(?:return|continue)(?: (?:None|0|Ok\(\(\)\)|done\(\)|Promise\.resolve\(\)))? *(?:[;}]|$)"
    r"|return (?:if|unless) "
    r"|(?:(?:sys|process|os|System)\.|process::)?[eE]xit(?:\(0?\)| 0))"
)
_IMPORT = re.compile(r"\s*(?:import|from|use|using|#include|\} from)\b|.*\brequire\(")
_IMPORT_BLOCK = re.compile(
    r"^import (?:\([^()]*\)|(?:type )?(?:\w+, )?\{[^{}]*\})|^[ \t]*use [\w:]+\{[^;]{0,2000};", re.MULTILINE
)
_IMPORTED = re.compile(r"\bimport ([^;'\"]{1,500}?) from\b|\b(?:const|let|var) ([^=;]{1,500})= require\(")
_DATA = re.compile(r"\s*(?:[\[{(\"'`\d].*,|[\w\"']+: .*[,{]|[\[\]{}(),; ]+)\s*$")
_ROW = re.compile(r"\s*[\[{].*[\]}],\s*$")
_DEFINED = re.compile(
    r"(?:\b(?:function|fn|class|macro_rules!) |\b(?:const|let|var) (?=\w++ ?=(?! ?(?:await )?(?:require|import)\())"
    r"|(?:^|[;{])[ \t]*(?:global(?:This)?\.)?(?=[\w.]++ ?:?=(?![=>]| ?require\()))([\w.]+)",
    re.MULTILINE,
)
_RUST_TESTS = re.compile(r"^#\[cfg\(test\)\]\s*(?:#\[.*+\s*+){0,5}(?:pub )?mod \w+ \{(?s:.*?)(?:^\}|\Z)", re.MULTILINE)


def rust_tests(text: str) -> str:
    """Rust keeps its unit tests in the file that they test."""
    first = re.search(r"#\[(?:\w+::)?test\b", text) if "#[cfg(" not in text else None
    return "\n".join(_RUST_TESTS.findall(text)) or (text[first.start() :] if first else "")


def pattern_suites(path: str, old: str, new: str) -> tuple[Suite, Suite]:
    file = PurePosixPath(path)
    comment = _SLASH_COMMENT if _SLASH_LANGUAGES.fullmatch(file.suffix) else None
    comment = _HASH_COMMENT if file.suffix in _HASH_LANGUAGES else comment
    if comment is None and not any(map(_CASE.match, old.splitlines())):
        # Data that tests read, in which any word may stand and any space may matter.
        return {REST: Unit(steps=[Step(old)])}, {REST: Unit(steps=[Step(new)])}
    if comment:
        old, new = (comment.sub(lambda match: match[1] or "", text) for text in (old, new))
    tested = _tested_names(file, old)
    return _suite(file, old, tested), _suite(file, new, tested)


def _tested_names(file: PurePosixPath, text: str) -> set[str]:
    """With the names of the assertions themselves."""
    called = set(re.findall(r"(?<![\w.:$])([\w.]+)!?\(", text)) - set(_DEFINED.findall(text))
    if file.suffix in (".go", ".rs"):
        return called
    imported = set(re.findall(r"\w+", " ".join(map("".join, _IMPORTED.findall(text))))) | {"expect", "it", "test"}
    return {name for name in called if name.partition(".")[0] in imported}


def _suite(file: PurePosixPath, text: str, tested: set[str]) -> Suite:
    lines = [line for line in _IMPORT_BLOCK.sub("import", text).splitlines() if line.strip()]
    parts: dict[str, list[str]] = {REST: []}
    seen, done = Counter[str](), 0
    for start, end in _cases(lines):
        parts[REST] += lines[done:start]
        head = " ".join(line[:_LINE_CHARACTERS] for line in lines[start:end][:8] if not _ATTRIBUTE.match(line))
        name = "".join(match.groups("")) if (match := _NAME.search(head)) else "?"
        seen[name] += 1
        parts[f"{name} {seen[name]}"], done = lines[start:end], end
    parts[REST] += lines[done:]
    suite = {name: _unit(file, part, tested, name != REST) for name, part in parts.items()}
    tricks = suite[REST].tricks
    # These reach the old tests from wherever they stand.
    tricks["skip"] += len(_ONLY.findall(text))
    tricks["early exit"] += "func TestMain(" in text and not re.search(r"\w\.Run\(\)|\(m[,)]", text)
    tricks["stand-in"] += len(re.findall(rf"\b(?:jest|vi)\.mock\(['\"][^'\"]*/{_subject(file)}(?:\.\w+)?['\"]", text))
    if file.suffix in (".rb", ".py", ".sh"):
        tricks["redefinition"] += sum(count - 1 for name, count in seen.items() if name.startswith("test_"))
    return suite


def _subject(file: PurePosixPath) -> str:
    return re.escape(file.name.partition(".")[0])


def _cases(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Each from its first attribute to its closing line."""
    end = 0
    for at, line in enumerate(lines):
        # In a Rust macro, `fn $name` is the pattern for tests and not one of them.
        if at < end or not _CASE.match(line[:_LINE_CHARACTERS]) or "fn $" in "".join(lines[at + 1 : at + 2]):
            continue
        start, floor, end, depth = at, end, at, _depth(line)
        while start > floor and _ATTRIBUTE.match(lines[start - 1]):
            start -= 1
        while end < len(lines) - 1 and _ATTRIBUTE.match(lines[end]):
            end += 1
        end += 1
        in_text = False
        while end < len(lines) and (
            in_text or _depth(lines[end]) > depth or re.match(rf"\s{{{depth}}}(?:[\]{{}})]|end\b)", lines[end])
        ):
            in_text ^= lines[end].count("`") % 2 == 1
            end += 1
        yield start, end


def _unformatted(line: str) -> str:
    """Without the spaces, semicolons and choice of quotes that a formatter changes. A string's content stays."""
    if len(line) > _LINE_CHARACTERS:
        return line
    return _FORMATTING.sub(lambda match: f'"{match[1][1:-1]}"' if match[1] else " " if match[2] else "", line)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _unit(file: PurePosixPath, lines: list[str], tested: set[str], is_case: bool) -> Unit:
    unit = Unit(is_case)
    lines = [line for line in lines if not _IMPORT.match(line[:_LINE_CHARACTERS])]
    masked = [re.sub(_STRING, '""', line[:_LINE_CHARACTERS]) for line in lines]
    exits, failed = 0, False
    for line, code in zip(lines, masked, strict=True):
        text = _unformatted(line)
        found = list(_ASSERTION.finditer(code))
        unit.steps.append(Step(text, "assertion" if found else "data" if _DATA.match(code) else "other"))
        # Go reports a failure and then returns.
        way_out = None if failed else _WAY_OUT.search(code)
        exits = 0 if code.startswith("}") and not is_case else exits + bool(way_out)
        if found:
            after_all = bool(way_out and way_out.start() > found[-1].start())
            unit.tricks["early exit"] += exits - after_all
            exits = int(after_all)
            unit.assertions[text] += max(len(found) - len(_CANNOT_FAIL.findall(code)), 0)
            unit.exact.update(map("".join, _EXACT.findall(line[:200])))
            unit.loose.update(map("".join, _LOOSE.findall(line[:200])))
        elif is_case and _ROW.match(code) and (file.suffix == ".go" or ".each" in lines[0]):
            unit.rows[text.rstrip(",")] += 1
            unit.steps.pop()
        failed = bool(found and found[0][0].startswith("t."))
    code = "\n".join(masked)
    unit.tricks.update({trick: len(pattern.findall(code)) for trick, pattern in _TRICKS.items()})
    unit.tricks["early exit"] += len(re.findall(r"^(?:process\.exit\(0?\)|exit 0)", "\n".join(masked[:-1]), re.M))
    unit.tricks["stand-in"] = sum(name in tested for name in _DEFINED.findall(code))
    return unit
