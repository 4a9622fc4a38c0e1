"""What a task has been told, read from the log for those who do not see it as a conversation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ossbridge.agent.intent import asks_for_a_change
from ossbridge.agent.rewrite.form import Block, read_reply
from ossbridge.events import Checked, Reply, Steer, StoredEvent, TaskStarted
from ossbridge.receipt import CheckResult
from ossbridge.store.journal import USER_ADDS, Journal, conversation, latest_task
from ossbridge.text import clip, fenced
from ossbridge.workspace.code.clues import Clues
from ossbridge.workspace.code.finder import Found
from ossbridge.workspace.code.sources import Source

EARLIER_PROMPTS = 3
EARLIER_CHARACTERS = 1_000

_ABOUT_TESTS = re.compile(
    r"\b(?:add|write|update|port|migrate|convert|rewrite|rename|annotate)\b[^.]{0,60}\btests?\b", re.I
)
_NEW_FILE = re.compile(
    r"\b(?:create|write|extract|split)\b|\b(?:add|new|own)\b[^.]{0,30}\b(?:file|module|script|test)s?\b", re.I
)
_MISSING_FILE = re.compile(r"no module named|cannot find module|no such file", re.IGNORECASE)
_RANGE = re.compile(r", lines (\d+-\d+) of \d+$")
_TO_PASS = re.compile(r"\b(?:pass|fail)", re.IGNORECASE)


@dataclass(frozen=True)
class Briefing:
    journal: Journal

    @property
    def started(self) -> TaskStarted:
        started = self._events[0]
        assert isinstance(started, TaskStarted)
        return started

    @property
    def task(self) -> str:
        """The prompt, after the last few of the session, and with what the caller has added since."""
        prompts = [one.event.prompt for one in conversation(self.journal.records) if isinstance(one.event, TaskStarted)]
        earlier = [f"Earlier task: {clip(text, EARLIER_CHARACTERS)}" for text in prompts[-1 - EARLIER_PROMPTS : -1]]
        added = [event.text for event in self._events if isinstance(event, Steer) and event.text.startswith(USER_ADDS)]
        return "\n".join([*earlier, f"Task: {self.started.prompt}", *added])

    @property
    def terms(self) -> str:
        """What the task is held to, with the check's output from before the work."""
        return "\n".join(event.text for event in self._events if isinstance(event, Steer) and event.terms)

    @property
    def latest_news(self) -> str:
        """What the harness said of the model's last answer."""
        news: list[str] = []
        for event in self._events:
            if isinstance(event, Reply) and not event.call:
                news.clear()
            elif isinstance(event, Steer) and not event.text.startswith(USER_ADDS):
                news.append(event.text)
        return "\n".join(news)

    @property
    def check(self) -> CheckResult | None:
        runs = [event.result for event in self._events if isinstance(event, Checked) and not event.regression]
        return runs[-1] if runs else None

    @property
    def check_fails(self) -> bool:
        """Whether the check failed at any time in this task, which shows that the code must change."""
        return any(isinstance(one, Checked) and not (one.regression or one.result.passed) for one in self._events)

    @property
    def began_failing(self) -> bool:
        return bool(self._first_run and not self._first_run.result.passed)

    @property
    def began_with_diagnostics(self) -> bool:
        """Whether the check first failed on a checker's findings, which name the lines at fault, as tests do not."""
        findings = self._first_run.report.findings if self._first_run and self._first_run.report else ()
        return bool(findings) and not any(finding.is_test for finding in findings)

    @property
    def wants_a_change(self) -> bool:
        return self.check_fails or asks_for_a_change(self.started.prompt)

    @property
    def may_need_new_files(self) -> bool:
        """A small model that is told it may add files adds some that nobody wants."""
        prompt = self.started.prompt
        return bool(self.started.covers or _NEW_FILE.search(prompt) or _MISSING_FILE.search(f"{prompt}\n{self.terms}"))

    def wants_changed(self, source: Source) -> bool:
        """Whether the task may be about changing this file. A test is only to pass, unless the task says more."""
        if self.started.covers:
            return source.is_test
        if not source.is_test:
            return True
        prompt, path = self.started.prompt, source.path
        is_named = path.rpartition("/")[2] in prompt
        is_allowed_by_name = path in (pattern.removeprefix("/") for pattern in self.started.allowed_paths)
        return is_allowed_by_name or (bool(is_named or _ABOUT_TESTS.search(prompt)) and not _TO_PASS.search(prompt))

    def clues(self, news: str) -> Clues:
        given = [_RANGE.sub(r":\1", block.heading) for block in self.given]
        return Clues(self.task, news, [*given, *self.started.covers])

    def given_text(self, found: Found) -> str:
        """Those of the caller's `files` and `texts` that are not among the code that was found."""
        shown = {excerpt.source.path for excerpt in found.excerpts}
        rest = [block for block in self.given if _RANGE.sub("", block.heading) not in shown]
        return "\n\n".join(fenced(block.heading, block.code.removesuffix("\n")) for block in rest)

    @property
    def given(self) -> list[Block]:
        return read_reply(self.started.files)[1]

    @property
    def _first_run(self) -> Checked | None:
        return next((one for one in self._events if isinstance(one, Checked) and not one.regression), None)

    @property
    def _events(self) -> Sequence[StoredEvent]:
        return [record.event for record in latest_task(self.journal.records)]
