"""What a caller may ask for."""

import os
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict

from pydantic import AfterValidator, Field, ValidationError

from ossbridge.errors import BadInput, explain
from ossbridge.settings import AutoCompact, Effort, Mode, Strict
from ossbridge.text import one_line, scrub

MAX_PROMPT_CHARACTERS = 1_000_000
MAX_CHECK_CHARACTERS = 100_000


class TaskOptions(TypedDict, total=False):
    """The keyword arguments of `Bridge.run`. None is the same as leaving one out."""

    cwd: str | Path | None
    session_id: str | None
    check: str | None
    mode: Mode | None
    agent: str | None
    model: str | None
    effort: Effort | None
    max_turns: int | None
    max_tokens: int | None
    max_seconds: float | None
    max_budget: float | None
    escalate_to: str | None
    question: bool
    system_prompt: str | None
    auto_compact: int | str | None


def _prompt(text: str) -> str:
    if len(text) > MAX_PROMPT_CHARACTERS:
        raise ValueError(f"is over {MAX_PROMPT_CHARACTERS:,} characters; put the bulk in a file and name that")
    if not text.strip():
        raise ValueError("is empty; say what to do")
    return text


def _command(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("must be a shell command")
    return text


class TaskRequest(Strict):
    prompt: Annotated[str, AfterValidator(_prompt)]
    cwd: Path | None = None
    session_id: str | None = None
    check: Annotated[str, Field(max_length=MAX_CHECK_CHARACTERS), AfterValidator(_command)] | None = None
    mode: Mode | None = None
    agent: str | None = None
    model: str | None = None
    effort: Effort | None = None
    max_turns: int | None = Field(default=None, ge=1)
    max_tokens: int | None = Field(default=None, ge=1)
    max_seconds: float | None = Field(default=None, gt=0)
    max_budget: float | None = Field(default=None, gt=0)
    escalate_to: str | None = None
    question: bool = False
    """Read-only, on the local model, and answered with citations."""
    system_prompt: str = ""
    auto_compact: AutoCompact | None = None

    @classmethod
    def of(cls, prompt: str, options: TaskOptions) -> Self:
        given: dict[str, Any] = {name: value for name, value in options.items() if value not in (None, "")}
        values = {name: value if name == "cwd" else scrub(value) for name, value in given.items()}
        try:
            return cls.model_validate({"prompt": scrub(prompt), **values})
        except ValidationError as error:
            raise BadInput(f"Bad argument: {explain(error)}.") from None


def is_allowed(root: Path, allowed: tuple[Path, ...]) -> bool:
    return not allowed or any(root.is_relative_to(os.path.realpath(folder)) for folder in allowed)


def workspace_root(cwd: str | Path, allowed: tuple[Path, ...] = ()) -> Path:
    """`cwd` with links resolved, if it is a folder that a task may work in."""
    shown = one_line(scrub(str(cwd)), 300)
    if not os.path.isabs(cwd) or "\0" in str(cwd):
        raise BadInput(f"`cwd` must be an absolute path, not {shown!r}.")
    root = Path(os.path.realpath(cwd))
    if not is_allowed(root, allowed):
        raise BadInput(f"`cwd` {shown} is outside allowed_roots. Use a folder in: {', '.join(map(str, allowed))}.")
    if not os.path.isdir(root):
        raise BadInput(f"`cwd` {shown} is not a folder on the machine that runs ossbridge. Give the project's path.")
    return root
