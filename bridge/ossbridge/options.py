"""What a caller may say of a task. The Python keywords, the MCP schema and the flags all come from `TaskOptions`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from ossbridge.settings import Apply, Effort, Mode, Strategy, percentage

MAX_PROMPT_CHARACTERS = 1_000_000
MAX_CHECK_CHARACTERS = 100_000
MAX_FILES = 200
MAX_TRIES = 16
MAX_ITEMS = 500
MAX_SUBTASKS = 100
MAX_ITEM_CHARACTERS = 10_000

Command = Literal["run", "ask"]


@dataclass(frozen=True)
class Offer:
    """How the front ends offer an option. One without an `Offer` is for Python alone."""

    help: str
    """For `--help`."""
    description: str = ""
    """For a calling model, whose context pays for every character."""
    metavar: str | None = None
    flag: str = ""
    """Where it is not the option's name."""
    commands: tuple[Command, ...] = ("run",)
    over_mcp: bool = True


BOTH: tuple[Command, ...] = ("run", "ask")


def _path(value: object) -> str:
    if not isinstance(value, (str, os.PathLike)):
        raise ValueError("must be a folder's path")
    return os.fsdecode(value)


def _command(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("must be a shell command")
    return text


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
class TaskOptions(TypedDict, total=False):
    """The keyword arguments of `Bridge.run`. None is the same as leaving one out."""

    cwd: Annotated[
        str | Path | None,
        BeforeValidator(_path),
        Offer(
            "The workspace. Default: the session's, else the current folder.",
            "Absolute path of the project. Default: the session's, else your root.",
            "FOLDER",
            commands=BOTH,
        ),
    ]
    session_id: Annotated[
        str | None, Offer("Continue this session.", "Continue this session, with its memory.", "ID", "--session", BOTH)
    ]
    check: Annotated[
        str | None,
        Field(max_length=MAX_CHECK_CHARACTERS),
        AfterValidator(_command),
        Offer(
            "A shell command that must pass for the task to count as completed.",
            "Shell command that exits 0 when the work is right. On failure the agent tries again.",
            "COMMAND",
        ),
    ]
    regression_check: Annotated[
        str | None,
        Field(max_length=MAX_CHECK_CHARACTERS),
        AfterValidator(_command),
        Offer(
            "The whole suite. It may fail already, but nothing new may fail in it.",
            "The whole suite. It may be red: only new failures count.",
            "COMMAND",
        ),
    ]
    covers: Annotated[
        list[str] | None,
        Field(max_length=MAX_FILES),
        Offer(
            "Write tests for this source file, which must catch faults planted in it. Give the flag again for more.",
            "Source files to write tests for. The tests must catch faults planted there.",
            "PATH",
        ),
    ]
    mode: Annotated[
        Mode | None,
        Offer(
            "What may happen without asking. Default: auto.",
            "auto (usual): edits, and commands in a sandbox. plan: read-only. default, acceptEdits: ask.",
        ),
    ]
    agent: Annotated[
        str | None,
        Offer(
            "Who does the work. Default: the local model.", "An agent from list_models. Default: the local one.", "NAME"
        ),
    ]
    model: Annotated[
        str | None, Offer("A model that `ossbridge models` lists.", "An id from list_models.", "NAME", commands=BOTH)
    ]
    effort: Annotated[Effort | None, Offer("How much the model reasons.", commands=BOTH)]
    strategy: Annotated[
        Strategy | None,
        Offer("How the local model works: by rewriting the code that it is shown, or with tools.", over_mcp=False),
    ]
    max_turns: Annotated[
        int | None,
        Field(ge=1),
        Offer("Stop after this many requests to the model. Default: 200.", "Default 200.", "N", commands=BOTH),
    ]
    max_tokens: Annotated[int | None, Field(ge=1), Offer("Stop after this many tokens.", metavar="N")]
    max_seconds: Annotated[float | None, Field(gt=0), Offer("Stop after this long.", metavar="SECONDS", commands=BOTH)]
    max_budget: Annotated[
        float | None, Field(gt=0), Offer("Stop at this cost, where prices are known.", "In dollars.", "DOLLARS")
    ]
    escalate_to: Annotated[
        str | None,
        Offer(
            "The agent or model that takes over if the first one fails.",
            "An agent or model that takes over if this one gets stuck.",
            "NAME",
        ),
    ]
    apply: Annotated[
        Apply | None,
        Offer(
            "Work in a private copy that is merged if the task completes (the default) or on `apply`, or in place.",
            "on_success (usual): changes reach cwd only if it completes. manual: only by apply_task. direct: at once.",
        ),
    ]
    best_of: Annotated[
        int | None,
        Field(ge=1, le=MAX_TRIES),
        Offer(
            "Try up to N times, each in a fresh private copy, until the check passes.",
            f"Up to this many tries (at most {MAX_TRIES}) until `check` passes.",
            "N",
        ),
    ]
    each: Annotated[
        list[Annotated[str, Field(min_length=1, max_length=MAX_ITEM_CHARACTERS)]] | None,
        Field(max_length=MAX_ITEMS),
        Offer(
            "One task for each ITEM, which replaces {item}. Give the flag again for more.",
            "A batch: one task for each string, which replaces {item} in prompt, check and lists of paths.",
            "ITEM",
            commands=BOTH,
        ),
    ]
    each_file: Annotated[
        str | None,
        Offer(
            "As --each, for each file that matches and is not ignored. Put GLOB in quotes.",
            "As `each`, over the files that match this glob, such as src/**/*.py.",
            "GLOB",
            commands=BOTH,
        ),
    ]
    each_failure: Annotated[
        bool | None,
        Offer(
            "One task for each file in which the check finds something, in passes, while the count falls.",
            "One task for each file in which `check` (type checker, linter, tests) finds something, down to zero.",
        ),
    ]
    subtasks: Annotated[
        list[dict[str, Any]] | None,
        Field(max_length=MAX_SUBTASKS),
        Offer(
            "A JSON list of steps, each with a prompt and perhaps a check. PROMPT is context for all.",
            "Steps: {prompt, check?, after?, other arguments}. after: the numbers, from 1, of those it builds on; "
            "default the one before. `check` is then for the whole.",
            "FILE",
        ),
    ]
    allowed_paths: Annotated[
        list[str] | None,
        Offer(
            "The task may change only what matches. A pattern as in .gitignore; give the flag again for more.",
            "Patterns as in .gitignore. The task changes nothing else.",
            "PATTERN",
        ),
    ]
    files: Annotated[
        list[str] | None,
        Field(max_length=MAX_FILES),
        Offer(
            "Give the model this file with the prompt, or with PATH:10-80 those lines. - is stdin.",
            "Paths, each perhaps with :10-80, whose text the agent gets with the prompt.",
            "PATH",
            "--file",
            BOTH,
        ),
    ]
    schema: Annotated[
        dict[str, Any] | None,
        Offer(
            "A JSON Schema, or a file that holds one. The answer must fit it, and comes back as `data`.",
            "A JSON Schema. The answer must fit it, and comes back as `data`.",
            "JSON",
            commands=BOTH,
        ),
    ]
    branch: Annotated[
        str | None,
        Field(max_length=200),
        Offer(
            "Put the work on this new branch, as commits on HEAD. Your files are not touched.",
            "Commit the work to this new branch from HEAD, and leave cwd as it is.",
            "NAME",
        ),
    ]
    detach: Annotated[
        bool | None,
        Offer(
            "Return at once, and let the task go on in a process of its own, in a private copy.",
            "The task outlives you; any later get_task finds it.",
        ),
    ]
    sources: Path | None
    """For a private copy: a folder whose files stand in for those of `cwd` that are not ignored. There is no `.git`."""
    question: bool
    """Read-only, on the local model, and answered with citations."""
    other_way_first: bool
    """Under the strategy `auto`, begin in the way that would else come second. Every other try of `best_of` does."""
    inherit: bool
    """With False, a task that follows an unfinished one does not take over its check, allowed_paths and schema."""
    texts: dict[str, str] | None
    """As `files`, for text that is in no file: each by its name."""
    system_prompt: str | None
    """The caller's. The operator's is in the settings."""
    auto_compact: Annotated[int | str | None, AfterValidator(percentage)]


@dataclass(frozen=True)
class OfferedOption:
    name: str
    type: Any
    """What JSON or a command line gives: the first of the declared types."""
    offer: Offer

    @property
    def flag(self) -> str:
        return self.offer.flag or f"--{self.name.replace('_', '-')}"


def offered_options(command: Command) -> Iterator[OfferedOption]:
    """The options of `run` and `run_task`, or of `ask`."""
    for name, hint in get_type_hints(TaskOptions, include_extras=True).items():
        for offer in getattr(hint, "__metadata__", ()):
            if isinstance(offer, Offer) and command in offer.commands:
                declared = get_args(hint)[0]
                types = get_args(declared) if get_origin(declared) in (Union, UnionType) else (declared,)
                yield OfferedOption(name, next(one for one in types if one is not NoneType), offer)
