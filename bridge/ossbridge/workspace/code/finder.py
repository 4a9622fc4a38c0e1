"""Chooses the code that a task is most likely about, within a budget. It asks no model."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ossbridge.secret_names import names_a_secret
from ossbridge.settings import Settings
from ossbridge.store.exports.redaction import Redactor
from ossbridge.workspace.code.clues import Clues, Mention, mentions, terms_of
from ossbridge.workspace.code.excerpt import OUTLINE_CHARACTERS, Excerpt
from ossbridge.workspace.code.ranking import CodePiece, Scores, rank
from ossbridge.workspace.code.sources import Source, is_code, project_paths, read_sources
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.files.content import lines_of
from ossbridge.workspace.files.paths import Roots

SMALL_CHARACTERS = 2_000
"""A file of this size is shown whole. So is a project of this size, unless the task names one of its files."""
TESTS_SHARE = 0.2
WEAKEST = 0.15
"""A part with a lower score is not shown, however much room is left."""
SEARCHED_TERMS = 24
"""In a project that is too large to parse, the files are chosen by so many of the task's longest words."""

_LITERAL = re.compile(r"""\b(\w{1,80})["']?\s{0,9}[:=]\s{0,9}["'](?![A-Za-z_]+["'])[^"'\s]{8,}["']""")


@dataclass(frozen=True)
class Found:
    excerpts: tuple[Excerpt, ...]
    """The likeliest file comes first."""
    is_known: bool
    """Whether the task points at this code, and does not merely share some words with it."""
    is_complete: bool
    """Whether all that the caller points at is among it."""
    failing: CodePiece | None
    """Where a test's error was raised, if the caller points at no code."""
    flagged: frozenset[str]
    """The lines at which a checker reports something, without their indentation."""


@dataclass
class Finder:
    roots: Roots
    settings: Settings
    characters: int
    """The most that is shown, with line numbers and outlines."""

    def find(self, clues: Clues, enough: float = math.inf, least: float = 0) -> Found:
        """Blocks. It stops at `enough` characters, and drops guesses below the `least` share of the best score."""
        paths = project_paths(self.roots)
        asked, failed = (list(mentions(text, self.roots.root, paths)) for text in (clues.request, clues.failure))
        named = frozenset(mention.path for mention in asked)
        sources = self._read(paths, clues, named | {mention.path for mention in failed})
        ranking = rank(sources, clues, asked, failed)
        is_tiny = not named and sum(len(source.text) for source in sources) <= SMALL_CHARACTERS
        best = max((score for piece, score in ranking.scores.items() if not piece.source.is_test), default=0)
        likely = {
            piece: score
            for piece, score in ranking.scores.items()
            if is_tiny or piece in ranking.asked_for or piece.source.is_test or score >= max(WEAKEST, least * best)
        }
        excerpts = self._fit(likely, enough)
        shown = {(excerpt.source, part) for excerpt in excerpts for part in excerpt.parts}
        is_complete = all((piece.source, piece.part) in shown for piece in ranking.asked_for)
        is_complete &= named <= {excerpt.source.path for excerpt in excerpts}
        is_trace = any(is_test_file(mention.path) for mention in failed)
        frames = sorted(failed, key=lambda mention: -mention.depth) if is_trace and not ranking.asked_for else []
        code = [piece for piece in likely if not piece.source.is_test and (piece.source, piece.part) in shown]
        failing = next((piece for frame in frames for piece in code if piece.is_at(frame)), None)
        flagged = frozenset(() if is_trace else (line for one in excerpts for line in _lines_at(failed, one.source)))
        return Found(excerpts, bool(excerpts) and (ranking.is_pointed or is_tiny), is_complete, failing, flagged)

    def holds(self, path: str, text: str) -> bool:
        """Whether a file has that text now. Blocks."""
        sources = read_sources(self.roots, [path], lambda *_: 0)
        return [source.lines for source in sources] == [lines_of(text)]

    def _read(self, paths: Sequence[str], clues: Clues, named: frozenset[str]) -> list[Source]:
        terms = terms_of(f"{clues.request}\n{clues.failure}")
        longest = [term.encode() for term in sorted(terms, key=len, reverse=True)[:SEARCHED_TERMS]]

        def worth(path: str, data: bytes) -> float:
            lower = data.lower()
            return math.inf if path in named else sum(len(term) for term in longest if term in lower)

        wanted = [path for path in paths if path in named or is_code(path)]
        return read_sources(self.roots, sorted(wanted, key=lambda path: path not in named), worth)

    def _fit(self, scores: Scores, enough: float) -> tuple[Excerpt, ...]:
        """A long part needs a somewhat higher score than a short one."""
        chosen: dict[Source, Excerpt] = {}
        used = used_by_tests = 0
        for piece in sorted(scores, key=lambda piece: -scores[piece] / (len(piece.text) + 300) ** 0.2):
            source, before = piece.source, chosen.get(piece.source)
            if used - used_by_tests >= enough or (before and before.is_whole):
                continue
            is_whole = len(source.text) <= SMALL_CHARACTERS and not self._holds_a_secret(source.text)
            text = source.text if is_whole else piece.text
            cost = len(text) + 5 * text.count("\n") + len(piece.part.full_name) + 15
            cost += 0 if before else len(source.path) + 30 + OUTLINE_CHARACTERS * (not is_whole)
            room = self.characters - used
            if source.is_test:
                room = min(room, int(min(self.characters * TESTS_SHARE, enough / 2)) - used_by_tests)
            if cost <= room and (is_whole or not self._holds_a_secret(text)):
                parts = source.parts if is_whole else [*(before.parts if before else ()), piece.part]
                chosen[source] = Excerpt(source, tuple(sorted(parts, key=lambda part: part.lines.start)), is_whole)
                used += cost
                used_by_tests += cost * source.is_test
        return tuple(chosen.values())

    def _holds_a_secret(self, text: str) -> bool:
        """Such a part is left out and not masked, since a model would write the mask back into the file."""
        return self._redacted(text) != text or any(map(names_a_secret, _LITERAL.findall(text)))

    @cached_property
    def _redacted(self) -> Redactor:
        return Redactor(self.settings)


def _lines_at(places: Sequence[Mention], source: Source) -> Iterator[str]:
    for place in places:
        if place.path == source.path:
            yield from map(str.strip, source.lines[place.lines.start : place.lines.stop])
