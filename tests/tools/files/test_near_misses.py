"""Damage the context of true hunks: the result must be the true one or a refusal, never a third thing.

Here the hunks are seeded edits of the standard library. For those of real commits, name a git repository in HUNKS_FROM
and give pytest `-s --timeout=0`.
"""

import difflib
import os
import random
import re
import subprocess
import sysconfig
from collections import Counter
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.tools.patch.matcher import apply_hunks
from ossbridge.tools.patch.parser import parse
from ossbridge.workspace.files.content import Text, lines_of

RIGHT, REFUSED, WRONG = "applied rightly", "refused", "applied wrongly"
OTHER = "a correct patch of another edit"
"""The damage left a hunk that matches the file exactly, as written. No matcher can know that it is damaged."""


def committed(repository):
    def git(*arguments):
        return subprocess.check_output(["git", "-C", repository, *arguments])

    count = os.environ.get("HUNKS_COMMITS", "1000")
    log = git("log", "--no-merges", f"-{count}", "--raw", "--no-abbrev", "--format=", "--diff-filter=M").decode()
    for names in re.findall(r"^:100... 100... (\w+) (\w+) M", log, re.MULTILINE):
        old, new = (git("cat-file", "blob", name) for name in names)
        if b"\0" not in old + new and len(old) < 200_000:
            yield [lines_of(Text.decode(data).shown) for data in (old, new)]


def generated():
    chance = random.Random(0)
    for name in ("textwrap.py", "shlex.py", "json/decoder.py", "gettext.py"):
        old = lines_of((Path(sysconfig.get_path("stdlib")) / name).read_text())
        for _ in range(4):
            new = list(old)
            for at in sorted(chance.sample(range(len(old)), 14), reverse=True):
                new[at : at + chance.randrange(3)] = [old[at] + "  # new", chance.choice(old)][: chance.randrange(3)]
            yield old, new


def hunks(old, new):
    """Each one's lines, where it starts, and the file with that hunk alone."""
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(3):
        lines = []
        for kind, start, stop, new_start, new_stop in group:
            lines += [(" " if kind == "equal" else "-") + line for line in old[start:stop]]
            lines += ["+" + line for line in new[new_start:new_stop] if kind != "equal"]
        start, stop = group[0][1], group[-1][2]
        if len(lines) <= 100 and stop > start:
            yield lines, start, old[:start] + new[group[0][3] : group[-1][4]] + old[stop:]


def pick(lines, chance, wanted=lambda line: True):
    return chance.choice([index for index, line in enumerate(lines) if line[0] == " " and wanted(line)] or [None])


def without(lines, start, stop, instead=()):
    """None if that joins new lines to an earlier change: the hunk would then ask for another edit."""
    joins = start and lines[start - 1][0] != " " and "".join(lines[stop : stop + 1]).startswith("+")
    return None if joins and not instead else [*lines[:start], *instead, *lines[stop:]]


def dropped_blank(lines, start, file, chance):
    at = pick(lines, chance, lambda line: not line.strip())
    return None if at is None else without(lines, at, at + 1)


def skipped(lines, start, file, chance, instead=()):
    if (at := pick(lines, chance, str.strip)) is None:
        return None
    more = chance.random() < 0.5 and "".join(lines[at + 1 : at + 2]).startswith(" ")
    return without(lines, at, at + 1 + more, instead)


def dots(lines, start, file, chance):
    return skipped(lines, start, file, chance, [chance.choice([" ...", "...", "     ...", "     # ..."])])


def misremembered(lines, start, file, chance):
    if (at := pick(lines, chance, re.compile(r"\w").search)) is None:
        return None
    word = chance.choice(list(re.finditer(r"\w+", lines[at])))
    other = chance.choice([word[0] + "s", *re.findall(r"\w+", chance.choice(file))])
    line = lines[at][: word.start()] + other + lines[at][word.end() :]
    return None if line == lines[at] else [*lines[:at], line, *lines[at + 1 :]]


def wrong_anchor(lines, start, file, chance):
    real = [line for line in file if re.match(r"\s*(def|class) ", line)]
    return [f"@@ {chance.choice(real) if real and chance.random() < 0.5 else 'def never_written(self):'}", *lines]


def numbered(lines, start, file, chance):
    numbers = iter(range(start + 1, len(file) + 1))
    return [line if line[0] == "+" else f"{line[0]}{next(numbers)}:{line[1:]}" for line in lines]


def escaped(lines, start, file, chance):
    signs, characters = chance.choice([" ", " -+"]), chance.choice([r"\\", r'[\\"]'])
    doubled = [re.sub(characters, r"\\\g<0>", line) if line[0] in signs else line for line in lines]
    return doubled if any(a != b and a[0] != "+" for a, b in zip(lines, doubled, strict=True)) else None


DAMAGE = {
    "None": lambda lines, *_: lines,
    "A dropped blank line": dropped_blank,
    "Skipped context": skipped,
    "`...`": dots,
    "A misremembered word": misremembered,
    "A wrong anchor": wrong_anchor,
    "Line numbers": numbered,
    "Doubled escapes": escaped,
}


def joined(lines):
    return "".join(f"{line}\n" for line in lines)


def verdict(file, lines, wanted):
    try:
        (update,) = parse(f"*** Begin Patch\n*** Update File: f\n{joined(lines)}*** End Patch")
        result = apply_hunks(Text(joined(file)), update.hunks).text.shown
    except ToolError:
        return REFUSED
    if result == joined(wanted):
        return RIGHT
    old, new = ([line[1:] for line in lines if line[0] in signs] for signs in (" -", " +"))
    places = [at for at in range(len(file) + 1) if file[at : at + len(old)] == old]
    if lines[0].startswith("@@"):
        places = [at for at in places if lines[0][3:] in file[: at + 1]]
    elif len(places) > 1:
        return WRONG
    return OTHER if any(result == joined(file[:at] + new + file[at + len(old) :]) for at in places) else WRONG


def test_a_hunk_with_damaged_context_is_applied_rightly_or_refused():
    chance, counts, wrong = random.Random(0), {name: Counter() for name in DAMAGE}, []
    for old, new in committed(os.environ["HUNKS_FROM"]) if "HUNKS_FROM" in os.environ else generated():
        for lines, start, wanted in hunks(old, new):
            for name, damage in DAMAGE.items():
                if damaged := damage(lines, start, old, chance):
                    counts[name][found := verdict(old, damaged, wanted)] += 1
                    wrong += [f"{name}:\n{joined(lines)}became\n{joined(damaged)}"] * (found == WRONG)
    for name, count in {**counts, "All damage": sum(list(counts.values())[1:], Counter())}.items():
        print(f"| {name} | {' | '.join(f'{count[kind]:,}' for kind in (RIGHT, REFUSED, WRONG, OTHER))} |")
    assert not wrong, "\n".join(wrong[:20])
    assert all(count[RIGHT] > count[REFUSED] for count in counts.values())
