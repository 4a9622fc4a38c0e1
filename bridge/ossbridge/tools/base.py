"""What a tool is. It first says what it would do, as an `Action`; the action runs only if it is allowed."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from ossbridge.errors import ToolError, explain
from ossbridge.events import FileDiff, Location, ToolKind
from ossbridge.host import Editor
from ossbridge.model.messages import ToolSpec
from ossbridge.settings import Settings
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.runner import Confinement
from ossbridge.workspace.workspace import Workspace

Access = Literal["read", "edit", "command", "web", "attached", "read_outside", "edit_outside"]


@dataclass(frozen=True)
class Context:
    """What tools work with."""

    workspace: Workspace
    settings: Settings
    editor: Editor | None = None
    output_limit: int = 16_000
    """The most characters that a result may have. It scales with the model's window."""

    @property
    def root(self) -> Path:
        return self.workspace.root


@dataclass(frozen=True)
class Grant:
    """The terms on which an action runs."""

    confinement: Confinement
    on_output: Callable[[str], Awaitable[None]]
    """Shows a running command's output to whoever watches."""


@dataclass(frozen=True)
class Outcome:
    output: str
    """What the model reads."""
    ok: bool = True
    exit_code: int | None = None
    uneventful: bool = False
    blocked: str = ""
    """See `CommandResult.blocked`."""
    warnings: tuple[TaskWarning, ...] = ()
    """For the receipt."""
    gave_up: str = ""
    """The model's reason for ending the task."""


@dataclass(frozen=True)
class Action:
    """A call that has been understood but has not touched anything. `run` may raise `ToolError`."""

    kind: ToolKind
    title: str
    access: Access
    run: Callable[[Grant], Awaitable[Outcome]]
    locations: tuple[Location, ...] = ()
    diffs: tuple[FileDiff, ...] = ()
    scope: str = ""
    """What "always allow" covers, in a few words. The default is this title alone."""
    trusted: bool = False
    """The operator trusts it, so `auto` does not ask."""


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    access: Access
    """The least that any call needs. A mode that never grants it does not offer the tool."""
    prepare: Callable[[Mapping[str, Any], Context], Awaitable[Action]]
    """May raise `ToolError`."""


class ToolArguments(BaseModel):
    """A built-in tool's arguments. Declare them in the order in which GPT-OSS writes them."""

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True, allow_inf_nan=False)


A = TypeVar("A", bound=ToolArguments)


def tool(
    name: str,
    description: str,
    arguments: type[A],
    prepare: Callable[[A, Context], Awaitable[Action]],
    access: Access,
    recipient: str = "",
) -> Tool:
    """A tool whose schema and validation both come from `arguments`."""

    async def validated(values: Mapping[str, Any], context: Context) -> Action:
        try:
            parsed = arguments.model_validate(values)
        except ValidationError as error:
            raise ToolError(f"Bad arguments for {name}: {explain(error)}.") from None
        return await prepare(parsed, context)

    return Tool(ToolSpec(name, description, _plain_schema(arguments), recipient), access, validated)


def _plain_schema(arguments: type[ToolArguments]) -> dict[str, Any]:
    """Without titles, bounds and unions: they cost tokens, and chat templates render a union as `any`."""
    schema = arguments.model_json_schema()
    properties = {}
    for name, field in schema["properties"].items():
        merged = field | field.get("anyOf", [{}])[0]
        properties[name] = {key: merged[key] for key in ("type", "items", "enum", "description") if key in merged}
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}
