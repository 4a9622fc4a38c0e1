"""One request for a rewrite, and how each retry differs from the one before."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ossbridge.agent.briefing import Briefing
from ossbridge.agent.rewrite import corrections, form
from ossbridge.agent.rewrite.form import NEW_FILE, Unit
from ossbridge.model.messages import Request, User
from ossbridge.workspace.commands.excerpt import telling_part

NEWS_CHARACTERS = 1_400
COPIED_CHARACTERS = 600
"""A small model tends to copy back code of this length unchanged."""
NEW_FILES = f'To add a file that does not exist yet, use the heading "{NEW_FILE}" and its path.'
IMPORTS = "If your change needs a new import, put it at the top of the piece."
"""Only for parts of a file. Told of imports, a small model invents some, or replies with nothing else."""
NO_CHANGE = "No change is needed"
WAYS_OUT = f'If the code is right as it is, reply "{NO_CHANGE}" and why. If the task needs more than this code, say so.'
CAUSE_FIRST = 'Begin with "Cause:" and one short sentence on what is wrong, then "Fix:" and one on what to change.'
AS_JSON = "This time reply in JSON: the `cause`, and the changed `pieces`, each with its `heading` and new `code`."


@dataclass(frozen=True)
class Approach:
    temperature: float
    """It is never near 0, since the tries of `best_of` would then all give the same reply."""
    enough: int
    """The characters of code after which no more is looked for. A small model does better with little."""
    least: float
    """The share of the best score that a piece of code needs to be shown."""
    by_line_from: float = math.inf
    """The characters of code from which it asks for single lines, and not for whole pieces."""
    afresh: bool = False
    """The edits that gained nothing are taken back first."""
    narrow: bool = False
    """Only the function that raised may change. A small model rather takes a caller, whose name the tests repeat."""


APPROACHES = (
    Approach(0.6, 3_000, 0.5, by_line_from=COPIED_CHARACTERS, narrow=True),
    Approach(0.8, 3_000, 0.5, by_line_from=0, narrow=True),
    Approach(0.9, 6_000, 0.3, afresh=True),
    Approach(1.0, 3_000, 0.5, by_line_from=0, narrow=True),
    Approach(1.0, 12_000, 0),
)
"""One for each request since the check last found less. After the last, the model is stuck."""


@dataclass(frozen=True)
class Question:
    briefing: Briefing
    approach: Approach
    fixed: Sequence[Unit]
    free: Sequence[Unit]
    """The code that may change."""
    flagged: frozenset[str]
    """The lines at which a checker reports something."""
    given: str
    """What else the caller gave with the task."""
    news: str
    """What the check, or a review, said of the code as it is shown."""
    number: int
    fault: str
    """Why the reply before was not used."""
    takes_schema: bool

    @property
    def is_by_line(self) -> bool:
        if not self.briefing.began_failing or self.briefing.may_need_new_files or self._needs_schema:
            return False
        size = sum(len(unit.code) for unit in self.free)
        return size >= self.approach.by_line_from and bool(corrections.quotable(self.free))

    def request(self, system: str) -> Request:
        grammar, how = self._form()
        schema = form.schema(self.free, new_files=self.briefing.may_need_new_files) if self._needs_schema else None
        # The code comes first, since a retry may share it and so the server's cache.
        paragraphs = (
            *_section("For reference, not to be changed:", self.fixed),
            *_section("Code that you may change:", self.free),
            self.given,
            telling_part(_without_code(self.news, (*self.fixed, *self.free)), NEWS_CHARACTERS),
            self.briefing.task,
            f"This is attempt {self.number}. {self.fault}".strip() if self.number > 1 else "",
            *how,
        )
        message = User("\n\n".join(filter(None, paragraphs)))
        return Request(system, [message], grammar=grammar, schema=schema, temperature=self.approach.temperature)

    @property
    def _needs_schema(self) -> bool:
        """Code is harder to write inside JSON, so a schema waits until a reply could not be used."""
        return self.takes_schema and bool(self.fault)

    def _form(self) -> tuple[str, list[str]]:
        """The grammar, and what the model is told of it. If the check has not failed, it is free to change nothing."""
        if self.is_by_line:
            flagged = self.flagged if self.briefing.began_with_diagnostics else frozenset()
            return corrections.grammar(self.free, flagged), [corrections.ASK]
        fails, new_files = self.briefing.check_fails, self.briefing.may_need_new_files
        cause_first = self.approach != APPROACHES[0]
        grammar = form.grammar(self.free, cause_first=cause_first, new_files=new_files) if fails else ""
        return grammar, [
            IMPORTS if any(unit.part for unit in self.free) else "",
            NEW_FILES if new_files else "",
            AS_JSON if self._needs_schema else CAUSE_FIRST if cause_first else "" if fails else WAYS_OUT,
        ]


def _section(title: str, units: Sequence[Unit]) -> Iterator[str]:
    """The parts of a large file stand below its outline. That of a test file would say nothing."""
    yield title if units else ""
    for unit in units:
        excerpt = unit.excerpt
        if unit.part and unit.part == excerpt.parts[0] and excerpt.outline and not excerpt.source.is_test:
            yield f"({unit.path} also has: {excerpt.outline})"
        yield str(unit)


def _without_code(output: str, units: Sequence[Unit]) -> str:
    """A test runner quotes whole functions. Of a quotation from code that is shown anyway, only the last line stays."""
    shown = {line.strip() for unit in units for line in unit.code.split("\n")}
    kept: list[str] = []
    for is_shown, group in groupby(output.split("\n"), lambda line: line.strip() in shown and line[:1].isspace()):
        lines = list(group)
        kept += lines[-1:] if is_shown else lines
    return "\n".join(kept)
