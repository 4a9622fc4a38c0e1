"""All that the calling model reads before it calls. Every character here is paid for in each caller's context."""

from collections.abc import Container, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from mcp_types import Tool, ToolAnnotations
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from ossbridge import BadInput, OfferedOption, offered_options
from ossbridge.errors import explain
from ossbridge.text import one_line

# Codex shows only the first 250 characters up front, so the first paragraph must stand alone.
INSTRUCTIONS = """\
Delegate to a coding agent on the user's own GPU: `ask` for a question that means reading many files, `run_task` for \
bulk or mechanical edits that a command can check. Do small fixes, and work on files you have already read, yourself.

The agent sees nothing of your conversation: name the goal and the constraints, and pass `cwd`, `files` and a \
`check`. Its time is nearly free, so send a whole job in one call: `each_failure` to drive a type checker or linter to \
zero, `each_file` for the same change in many files, `subtasks` for steps that build on each other, `best_of` for one \
hard change. Add `detach` if it should outlive you. A few lines, or a handful of findings, are not worth delegating. \
The work is done in private copies, and only what passes reaches `cwd`. In a receipt all but `answer` and `data` is \
measured by ossbridge. `completed` means a real final \
answer and, if you gave a check, that it passed on the final files. Read the warnings before you rely on it. On \
`running`, call `get_task`; never start the task again. Pass `session_id` to follow up, and use `undo_task` to take \
a task back."""

READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)
WRITES = ToolAnnotations(read_only_hint=False, destructive_hint=True)
HARMLESS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)

CLIENTS_OWN = {"wait_for_previous"}
"""Gemini CLI adds this to every tool's schema, and passes it on."""

WaitSeconds = Annotated[
    float | None,
    Field(ge=0, description="Return `running` after this long; the task goes on."),
]


class Arguments(BaseModel):
    """A subclass is a tool: its docstring is the description, and its fields are the input schema."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)
    name: ClassVar[str]
    title: ClassVar[str]
    hints: ClassVar[ToolAnnotations]


class Delegation(Arguments):
    """A tool that starts a task. `_with_options` gives it the rest of its fields."""

    prompt: str
    if TYPE_CHECKING:
        wait_seconds: float | None


class RunTask(Delegation):
    """Give a coding task to the local agent, which reads, edits and runs commands in `cwd` until it is done. Best for
    bulk edits with a `check`. Returns a receipt: status, changed files, diff, check result and warnings, all measured,
    and the model's answer. If its status is `running`, call get_task."""

    name, title, hints = "run_task", "Run a coding task", WRITES

    prompt: str = Field(description="The whole task. The agent sees nothing else of your conversation.")


class Ask(Delegation):
    """Ask the local agent a question about the code in `cwd`. It reads as many files as it needs, changes nothing, and
    answers with path:line citations; the receipt has their real lines. Several can run at once."""

    name, title, hints = "ask", "Ask about the code", READ_ONLY

    prompt: str = Field(description="The question, with any context that it needs.")


class GetTask(Arguments):
    """Wait for a session's latest task and return its receipt, or a page of one part of it. Without `session_id`, list
    the latest sessions."""

    name, title, hints = "get_task", "Get a task's receipt", READ_ONLY

    session_id: str | None = None
    task: int | None = Field(None, description="An earlier task's number.")
    wait_seconds: WaitSeconds = None
    include: Literal["diff", "transcript", "session_diff", "steps", "answer"] | None = Field(
        None, description="session_diff: the net change of all the session's tasks."
    )
    paths: list[str] | None = Field(None, description="Only these files' or folders' changes.")
    offset: int | None = Field(None, description="With `include`: the last page's next_offset.")


class SteerTask(Arguments):
    """Send a message to a running task. Its model reads it before its next step."""

    name, title, hints = "steer_task", "Steer a running task", WRITES

    session_id: str
    message: str


class ApplyTask(Arguments):
    """Merge a session's unapplied work from its private copy into `cwd`: all of it or, on a conflict, nothing."""

    name, title, hints = "apply_task", "Apply a task's work", WRITES

    session_id: str
    paths: list[str] | None = Field(None, description="Only these paths or items.")


class CancelTask(Arguments):
    """Stop a session's running task. Its changes so far stay, and are in the receipt."""

    name, title, hints = "cancel_task", "Cancel a task", HARMLESS

    session_id: str


class UndoTask(Arguments):
    """Restore the files that a session's latest task changed; call again to go further back. Keeps later work, and
    refuses on a conflict."""

    name, title, hints = "undo_task", "Undo a task", WRITES

    session_id: str
    paths: list[str] | None = Field(None, description="Only these files or folders.")


class Compact(Arguments):
    """Summarise a session's older history to free the agent's context. Rarely needed: it also happens by itself."""

    name, title, hints = "compact", "Compact a session", HARMLESS

    session_id: str
    instruction: str = Field("", description="What the summary must keep.")


class ListModels(Arguments):
    """List the models and agents that can take tasks."""

    name, title, hints = "list_models", "List models", READ_ONLY


def _with_options(tool: type[Delegation], options: Iterable[OfferedOption]) -> type[Delegation]:
    # Each goes by an alias, since a model has attributes such as `schema` of its own.
    fields: dict[str, Any] = {
        f"option_{option.name}": (
            option.type | None,
            Field(None, alias=option.name, description=option.offer.description or None),
        )
        for option in options
        if option.offer.over_mcp
    }
    return create_model(tool.__name__, __base__=tool, __doc__=tool.__doc__, **fields, wait_seconds=(WaitSeconds, None))


_DELEGATIONS = (_with_options(RunTask, offered_options("run")), _with_options(Ask, offered_options("ask")))
TOOLS = {
    tool.name: tool
    for tool in (*_DELEGATIONS, GetTask, SteerTask, ApplyTask, CancelTask, UndoTask, Compact, ListModels)
}


class _PlainSchema(GenerateJsonSchema):
    """Without titles, defaults and null unions, which cost tokens and which some clients' models refuse."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        return {"type": "object"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def describe(tool: type[Arguments]) -> Tool:
    schema = tool.model_json_schema(schema_generator=_PlainSchema)
    del schema["title"]
    description = " ".join(schema.pop("description").split())
    return Tool(name=tool.name, title=tool.title, description=description, input_schema=schema, annotations=tool.hints)


def parse(tool: type[Arguments], arguments: Mapping[str, Any]) -> Arguments:
    fields = {field.alias or name: field for name, field in tool.model_fields.items()}
    optional = {name for name, field in fields.items() if not field.is_required()}
    given = {name: value for name, value in arguments.items() if name not in CLIENTS_OWN}
    given = _without_placeholders(given, given.keys() - optional)
    if isinstance(given.get("subtasks"), list):
        given["subtasks"] = [_without_placeholders(one) if isinstance(one, dict) else one for one in given["subtasks"]]
    try:
        return tool.model_validate(given)
    except ValidationError as error:
        known = ", ".join(fields) or "no arguments"
        raise BadInput(f"Bad argument: {one_line(explain(error), 1000)}. {tool.name} takes {known}.") from None


def _without_placeholders(arguments: Mapping[str, Any], kept: Container[str] = ("prompt", "after")) -> dict[str, Any]:
    """The names in `kept` stay whatever their value: they are required, or unknown, or mean something when empty."""
    given = {name: value for name, value in arguments.items() if name in kept or not _is_placeholder(name, value)}
    if given.get("best_of") == 1 and "best_of" not in kept and "check" not in given:
        del given["best_of"]
    return given


def _is_placeholder(name: str, value: object) -> bool:
    """Models fill the arguments that they do not need with an empty value of the right type."""
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list):
        return all(_is_placeholder(name, item) for item in value)
    return value in (None, {}) or (value == 0 and name != "wait_seconds")
