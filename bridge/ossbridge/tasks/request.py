"""A prompt and its options, validated."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from ossbridge.checks.run import CheckRun
from ossbridge.delivery.destination import Target
from ossbridge.errors import BadInput, explain
from ossbridge.events import TaskStarted
from ossbridge.options import MAX_PROMPT_CHARACTERS, TaskOptions
from ossbridge.receipts.data import check_schema
from ossbridge.settings import LOCAL_AGENT, Mode
from ossbridge.text import scrub
from ossbridge.workspace.changes import AllowedPaths, ChangeSet
from ossbridge.workspace.changes.changeset import NO_CHANGES
from ossbridge.workspace.globs import escaped


@dataclass(frozen=True)
class TaskRequest:
    prompt: str
    options: TaskOptions
    """The options that were given, without defaults."""
    files: str = ""
    """The text of `files` and `texts`, once they have been read."""
    survey: str | None = None
    """From `workspace.survey`, where several tasks are to have the same system prompt."""
    base: ChangeSet = NO_CHANGES
    """The work of other tasks, which is laid under this one's private copy and is no part of its own work."""
    resumes: bool = False
    """It goes on with the session's group, whose finished items are not run again."""
    is_item: bool = False
    """Its group runs the regression check on the work of all items, so the project's is not run for this one."""
    baseline: CheckRun | None = None
    """A run of the check on the files that the task starts from, which spares it the first run."""
    progress: str = ""
    """A file. The task is to mend the check's findings in it, and is completed if their total has fallen."""
    target: Target = field(default_factory=Target)
    """Where its work is to land, once the task has begun."""

    def event(self, mode: Mode) -> TaskStarted:
        options = self.options
        return TaskStarted(
            self.prompt,
            options.get("agent") or LOCAL_AGENT,
            mode,
            options.get("model"),
            options.get("effort"),
            options.get("check"),
            options.get("question", False),
            tuple(options.get("allowed_paths") or ()),
            options.get("schema"),
            options.get("apply") or "direct",
            self.files,
            regression_check=options.get("regression_check"),
            covers=tuple(options.get("covers") or ()),
            destination=self.target.destination,
            target=self.target.name,
            commit=self.target.commit,
        )

    def allowed_paths(self, root: Path) -> list[str]:
        """Return the patterns of what the task may change, which is never a source that it `covers`."""
        given = self.options.get("allowed_paths") or []
        covered = (Path(os.path.realpath(root / path)) for path in self.options.get("covers") or () if "\0" not in path)
        inside = (path.relative_to(root) for path in covered if path.is_relative_to(root) and os.path.isfile(path))
        closed = [f"!/{escaped(str(path))}" for path in inside]
        return [*(given or ["*"]), *closed] if closed else given

    @classmethod
    def of(cls, prompt: str, options: TaskOptions) -> Self:
        """Validate a caller's arguments. Raises `BadInput`."""
        if not isinstance(prompt, str) or not prompt.strip():
            raise BadInput("Bad argument: `prompt`: is empty; say what to do.")
        if len(prompt) > MAX_PROMPT_CHARACTERS:
            raise BadInput(
                f"Bad argument: `prompt`: is over {MAX_PROMPT_CHARACTERS:,} characters; "
                "put the bulk in a file and name that."
            )
        given: dict[str, Any] = {
            name: value
            for name, value in options.items()
            if value not in (None, "") and (name in ("each", "subtasks") or value not in ([], ()))
        }
        # A folder's name may hold bytes that are not UTF-8.
        values = {name: value if name == "cwd" else scrub(value) for name, value in given.items()}
        try:
            request = cls(scrub(prompt), _validator().validate_python(values))
        except ValidationError as error:
            raise BadInput(f"Bad argument: {explain(error)}.") from None
        if request.options.get("each") == [] and not request.options.get("each_file"):
            raise BadInput("`each` is empty, so there is nothing to do. Give at least one item, or leave it out.")
        if request.options.get("subtasks") == []:
            raise BadInput("`subtasks` is empty, so there is nothing to do. Give at least one, or leave it out.")
        if (schema := request.options.get("schema")) is not None:
            check_schema(schema)
        if patterns := request.options.get("allowed_paths"):
            AllowedPaths(patterns)
        return request


@cache
def _validator() -> TypeAdapter[TaskOptions]:
    return TypeAdapter(TaskOptions)
