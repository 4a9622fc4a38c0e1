"""All that the calling model reads before it calls. Every character here is paid for in each caller's context."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from mcp_types import Tool, ToolAnnotations
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from ossbridge import BadInput, Effort, Mode, explain, one_line

# Codex shows only the first 250 characters up front, so the first paragraph must stand alone.
INSTRUCTIONS = """\
Delegate to a coding agent on the user's own GPU: `ask` for a question that means reading many files, `run_task` for \
bulk or mechanical edits that a command can check. Do small fixes, and work on files you have already read, yourself.

The agent sees nothing of your conversation: name the goal, the files and the constraints, and pass `cwd` and a \
`check`. In a receipt, `status`, `changes`, `check` and `warnings` are measured by ossbridge; `answer` is the model's \
claim. `completed` means a real final answer and, if you gave a check, that it passed on the final files. Read the \
warnings before you rely on it. On `running`, call `get_task`; never start the task again. Pass `session_id` to follow \
up, and use `undo_task` to take a task back."""

READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)
WRITES = ToolAnnotations(read_only_hint=False, destructive_hint=True)
HARMLESS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)

Cwd = Annotated[str | None, Field(description="Absolute path of the project. Default: the session's, else your root.")]
Continued = Annotated[str | None, Field(description="Continue this session, with its memory.")]
Model = Annotated[str | None, Field(description="An id from list_models.")]
Wait = Annotated[
    float | None,
    Field(ge=0, description="Return `running` after this long; the task goes on. Default: what your client allows."),
]


class Arguments(BaseModel):
    """A subclass is a tool: its docstring is the description, and its fields are the input schema."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)
    name: ClassVar[str]
    title: ClassVar[str]
    hints: ClassVar[ToolAnnotations]


class RunTask(Arguments):
    """Give a coding task to the local agent, which reads, edits and runs commands in `cwd` until it is done. Best for
    bulk edits with a `check`. Returns a receipt: status, changed files, diff, check result and warnings, all measured,
    and the model's answer. If its status is `running`, call get_task."""

    name, title, hints = "run_task", "Run a coding task", WRITES

    prompt: str = Field(description="The whole task. The agent sees nothing else of your conversation.")
    cwd: Cwd = None
    session_id: Continued = None
    check: str | None = Field(
        None, description="Shell command that exits 0 when the work is right. On failure the agent tries again."
    )
    mode: Mode | None = Field(
        None, description="auto (usual): edits, and commands in a sandbox. plan: read-only. default, acceptEdits: ask."
    )
    agent: str | None = Field(None, description="An agent from list_models. Default: the local one.")
    model: Model = None
    effort: Effort | None = None
    max_turns: int | None = Field(None, description="Default 100.")
    max_tokens: int | None = None
    max_seconds: float | None = None
    max_budget: float | None = Field(None, description="In dollars.")
    escalate_to: str | None = Field(None, description="An agent or model that takes over if this one gets stuck.")
    wait_seconds: Wait = None


class Ask(Arguments):
    """Ask the local agent a question about the code in `cwd`. It reads as many files as it needs, changes nothing, and
    answers with path:line citations; the receipt warns of any that do not exist. Several can run at once."""

    name, title, hints = "ask", "Ask about the code", READ_ONLY

    prompt: str = Field(description="The question, with any context that it needs.")
    cwd: Cwd = None
    session_id: Continued = None
    model: Model = None
    effort: Effort | None = None
    wait_seconds: Wait = None


class GetTask(Arguments):
    """Wait for a session's latest task and return its receipt, or a page of its whole diff or transcript."""

    name, title, hints = "get_task", "Get a task's receipt", READ_ONLY

    session_id: str
    wait_seconds: Wait = None
    include: Literal["diff", "transcript"] | None = None
    offset: int | None = Field(None, description="With `include`: the last page's next_offset.")


class CancelTask(Arguments):
    """Stop a session's running task. Its changes so far stay, and are in the receipt."""

    name, title, hints = "cancel_task", "Cancel a task", HARMLESS

    session_id: str


class UndoTask(Arguments):
    """Restore the files that a session's latest task changed; call again to go further back. Refuses if they have
    changed since."""

    name, title, hints = "undo_task", "Undo a task", WRITES

    session_id: str


class Compact(Arguments):
    """Summarise a session's older history to free the agent's context. Rarely needed: it also happens by itself."""

    name, title, hints = "compact", "Compact a session", HARMLESS

    session_id: str
    instruction: str = Field("", description="What the summary must keep.")


class ListModels(Arguments):
    """List the models and agents that can take tasks."""

    name, title, hints = "list_models", "List models", READ_ONLY


TOOLS = {tool.name: tool for tool in (RunTask, Ask, GetTask, CancelTask, UndoTask, Compact, ListModels)}


class _PlainSchema(GenerateJsonSchema):
    """Without titles, defaults and null unions, which cost tokens and which some clients' models refuse."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def describe(tool: type[Arguments]) -> Tool:
    schema = tool.model_json_schema(schema_generator=_PlainSchema)
    del schema["title"]
    description = " ".join(schema.pop("description").split())
    return Tool(name=tool.name, title=tool.title, description=description, input_schema=schema, annotations=tool.hints)


def parse(tool: type[Arguments], arguments: Mapping[str, Any]) -> Arguments:
    """Models fill the arguments that they do not need with null or "", which count as left out."""
    optional = {name for name, field in tool.model_fields.items() if not field.is_required()}
    given = {name: value for name, value in arguments.items() if name not in optional or value not in (None, "")}
    try:
        return tool.model_validate(given)
    except ValidationError as error:
        known = ", ".join(tool.model_fields) or "no arguments"
        raise BadInput(f"Bad argument: {one_line(explain(error), 1000)}. {tool.name} takes {known}.") from None
