"""Seeded here. For a long run on fresh seeds, set FUZZ_EXAMPLES=20000 and give pytest --timeout=0."""

import os
from contextlib import suppress

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from ossbridge.errors import ToolError
from ossbridge.tools.patch.matcher import apply_hunks
from ossbridge.tools.patch.parser import Update, parse
from ossbridge.workspace.files.content import Splice, Text, lines_of

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 300)),
    derandomize="FUZZ_EXAMPLES" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

PIECES = [b"a", b"b", b" ", b"\t", b"\xe9", b"\xc3\xa9", b"\x0c", b"\xe2\x80\xa8", b"@@", b"+", b"-", b"*** End Patch"]
ENDINGS = st.sampled_from([b"\n", b"\r\n", b"\r"])
BOMS = st.sampled_from([b"", b"\xef\xbb\xbf"])
LINE = st.lists(st.sampled_from(PIECES), max_size=3).map(b"".join)
FILE = st.builds(lambda bom, parts: bom + b"".join(parts), BOMS, st.lists(LINE | ENDINGS, max_size=12))
PATCH_LINE = st.builds(
    str.__add__,
    st.sampled_from(["", " ", " ", "-", "-", "+", "+", "@@", "@@ "]),
    st.sampled_from(["", "a", "b", " a", "\ta", "\ufffd", "-1 +1 @@", "-0,0 +1 @@", ":", "\x0c"]) | st.text(max_size=3),
) | st.sampled_from(["*** End of File", "*** Move to: g", "*** Add File: g", "*** End Patch", "*** Update File: f"])


def patched(data, lines):
    (update,) = parse("\n".join(["*** Begin Patch", "*** Update File: f", *lines, "*** End Patch"]))
    return apply_hunks(Text.decode(data), update.hunks).text.encode()


@fuzz
@given(FILE, st.lists(PATCH_LINE, max_size=8), st.sampled_from(["*** Update File: f", "<<EOF", "```", ""]))
@example(b"a", ["+"], "*** Update File: f")
def test_any_patch_is_refused_or_changes_the_line_count_by_what_it_says(data, lines, head):
    with suppress(ToolError):
        for update in parse("\n".join([head, *lines, "*** End Patch"])):
            if isinstance(update, Update):
                old = Text.decode(data)
                new = Text.decode(apply_hunks(old, update.hunks).text.encode())
                growth = sum(len(hunk.new) - len(hunk.old) for hunk in update.hunks)
                assert len(lines_of(new.shown)) == len(lines_of(old.shown)) + growth


@fuzz
@given(BOMS, st.lists(st.tuples(LINE, ENDINGS, st.sampled_from(" -+")), min_size=1, max_size=8))
def test_a_true_patch_gives_its_lines_and_leaves_the_bytes_of_the_rest(bom, rows):
    rows = [(b"new" if sign == "+" else b"%d%s" % (n, line), end, sign) for n, (line, end, sign) in enumerate(rows)]
    rows.append((b"last", b"\n", "-"))
    before = bom + b"".join(line + end for line, end, sign in rows if sign != "+")
    newline = Text.decode(before).newline.encode()
    expected = bom + b"".join(line + (newline if sign == "+" else end) for line, end, sign in rows if sign != "-")
    shown = iter(lines_of(Text.decode(before).shown))
    assert patched(before, [sign + ("new" if sign == "+" else next(shown)) for _, _, sign in rows]) == expected


@fuzz
@given(FILE, st.integers(0, 30), st.integers(0, 30), st.text("ab\n", max_size=4))
@example(b"\n\r\n\r\n", 0, 1, "")
def test_a_splice_does_to_the_bytes_what_it_does_to_the_text(data, first, second, new):
    text = Text.decode(data)
    start, stop = sorted(min(offset, len(text.shown)) for offset in (first, second))
    assert text.spliced([Splice(start, stop, new)]).shown == text.shown[:start] + new + text.shown[stop:]
    assert text.spliced([Splice(start, stop, text.shown[start:stop])]).encode() == data
    assert text.rewritten(text.shown).encode() == data
