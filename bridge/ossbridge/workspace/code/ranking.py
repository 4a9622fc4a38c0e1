"""Scores each part of a project's code by how likely it is that a task is about it.

The weights were chosen with `benchmarks/finding_code.py`, on older commits than those whose figures are published.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from ossbridge.workspace.code.clues import NAME, Clues, Mention, terms_of
from ossbridge.workspace.code.outline import Part
from ossbridge.workspace.code.sources import Source

CERTAIN = 2.0
"""A part with this score was pointed at, by a name or a line. A match of words alone scores at most 1."""
FAILING_TESTS = 4
"""The words and names of so many failing tests are followed."""
FOLLOWED = 12
"""So many of the best parts pass a share of their score on to what they use."""
NAME_WEIGHT = 3
"""A word in a part's own name counts as so many in its text."""

_TEST_MARK = re.compile(r"^test_|[._](?:test|spec)(?=\.)")


@dataclass(frozen=True, eq=False)
class CodePiece:
    """A part of some file."""

    source: Source
    part: Part

    @cached_property
    def text(self) -> str:
        return self.source.text_of(self.part)

    @cached_property
    def names(self) -> set[str]:
        return set(NAME.findall(self.text))

    @cached_property
    def terms(self) -> Counter[str]:
        return terms_of(f"{self.text} {self.source.path} {self.part.owner} " + f"{self.part.name} " * NAME_WEIGHT)

    def is_at(self, mention: Mention) -> bool:
        lines = self.part.lines
        return (
            mention.path == self.source.path and lines.start < mention.lines.stop and mention.lines.start < lines.stop
        )


Scores = dict[CodePiece, float]


@dataclass(frozen=True)
class Ranking:
    scores: Scores
    asked_for: set[CodePiece]
    """What the caller points at: the files and lines that it names, and the definitions and uses of its names."""
    is_pointed: bool
    """Whether a path, a name or a failing test leads to some code, and not only a match of words."""


def rank(sources: Sequence[Source], clues: Clues, asked: Sequence[Mention], failed: Sequence[Mention]) -> Ranking:
    """`asked` is what the caller mentions, and `failed` what the check does. Tests score only if pointed at."""
    pieces = [CodePiece(source, part) for source in sources for part in source.parts]
    code = [piece for piece in pieces if not piece.source.is_test]
    tests = _failing_tests([piece for piece in pieces if piece.source.is_test], clues, failed)
    definitions = _by_name(code)

    query: defaultdict[str, float] = defaultdict(float)
    for text, weight in ((clues.request, 1), (clues.failure, 0.2), ("\n".join(test.text for test in tests), 0.2)):
        for term, count in terms_of(text).items():
            query[term] += weight * (1 + math.log(count))
    scores: Scores = defaultdict(float, _similarity(code, query))

    asked_for = list(_asked_for(pieces, clues, asked, definitions))
    failing = [(piece, CERTAIN) for piece in (*tests, *(piece for piece in code if any(map(piece.is_at, failed))))]
    for piece, score in (*asked_for, *failing):
        scores[piece] += score
    _spread(scores, definitions)
    # A failure in test_a.py or a.test.ts speaks for the file called a.
    failed_files = {_TEST_MARK.sub("", PurePath(mention.path).name) for mention in failed}
    for piece in code:
        scores[piece] += 0.25 * (PurePath(piece.source.path).name in failed_files)
        scores[piece] *= 1 if piece.part.kind == "function" else 0.6
    return Ranking(dict(scores), {piece for piece, _ in asked_for}, bool(asked_for or failing))


def _failing_tests(tests: Sequence[CodePiece], clues: Clues, failed: Sequence[Mention]) -> list[CodePiece]:
    """Those that the failure has a line in, and then those that it only names."""
    named = {name for name in NAME.findall(clues.failure) if name.lower().startswith("test")}
    at_a_line = [test for test in tests if any(map(test.is_at, failed))]
    by_name = [test for test in tests if test.part.kind == "function" and test.part.name in named]
    return list(dict.fromkeys((*at_a_line, *by_name)))[:FAILING_TESTS]


def _by_name(code: Iterable[CodePiece]) -> dict[str, list[CodePiece]]:
    """What a use of each name may mean. To name a class is also to name its constructor."""
    definitions = defaultdict(list)
    for piece in code:
        part = piece.part
        definitions[part.owner if part.name in ("__init__", "constructor", "new") else part.name].append(piece)
    definitions.pop("", None)
    return dict(definitions)


def _similarity(code: Sequence[CodePiece], query: Mapping[str, float]) -> Scores:
    """BM25 with its usual constants, scaled so that the best is 1."""
    held = {piece: piece.terms.keys() & query.keys() for piece in code}
    holders = Counter(term for terms in held.values() for term in terms)
    rarity = {term: math.log(1 + (len(code) - count + 0.5) / (count + 0.5)) for term, count in holders.items()}
    usual = sum(piece.terms.total() for piece in code) / max(len(code), 1) or 1
    scores = {}
    for piece, terms in held.items():
        half = 1.2 * (0.25 + 0.75 * piece.terms.total() / usual)
        scores[piece] = sum(
            query[term] * rarity[term] * piece.terms[term] / (piece.terms[term] + half) for term in sorted(terms)
        )
    best = max(scores.values(), default=0) or 1
    return {piece: score / best for piece, score in scores.items()}


def _asked_for(
    pieces: Sequence[CodePiece], clues: Clues, asked: Sequence[Mention], definitions: Mapping[str, Sequence[CodePiece]]
) -> Iterable[tuple[CodePiece, float]]:
    whole = {mention.path for mention in asked if not mention.lines}
    for piece in pieces:
        if any(map(piece.is_at, asked)):
            yield piece, 2 * CERTAIN
        elif piece.source.path in whole:
            yield piece, 1
    for name in sorted(clues.names() & definitions.keys()):
        users = [piece for piece in pieces if name in piece.names and not piece.source.is_test]
        for piece in definitions[name]:
            yield piece, CERTAIN / len(definitions[name])
        for piece in users:
            yield piece, min(1, 3 / len(users))


def _spread(scores: Scores, definitions: Mapping[str, Sequence[CodePiece]]) -> None:
    """Passes a share of the best scores on to the definitions that those parts use."""
    gained: Scores = defaultdict(float)
    for user in sorted(scores, key=lambda piece: -scores[piece])[:FOLLOWED]:
        share = 0.5 if user.source.is_test else 0.15 * min(scores[user], CERTAIN)
        for name in user.names & definitions.keys():
            for piece in definitions[name]:
                if piece is not user:
                    gained[piece] = max(gained[piece], share / len(definitions[name]))
    for piece, score in gained.items():
        scores[piece] += score
