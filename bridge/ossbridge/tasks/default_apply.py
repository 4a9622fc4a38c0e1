"""Where a task works if nobody has said: in a private copy, unless that cannot serve it."""

from ossbridge.events import Notice
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.settings import LOCAL_AGENT, Apply, Mode, Settings
from ossbridge.store.sessions import Session
from ossbridge.tools.policy import rule_for
from ossbridge.workspace.commands.runner import Commands


async def default_apply(
    session: Session,
    options: TaskOptions,
    mode: Mode,
    host: Host,
    settings: Settings,
    commands: Commands,
    providers: ProviderRegistry,
) -> tuple[Apply, Notice | None]:
    """Return how the task's work arrives, and what its receipt must say if the task goes without a copy."""
    if host.default_apply == "direct" or mode == "plan":
        return "direct", None
    agents = {options.get("agent") or LOCAL_AGENT, options.get("escalate_to")}.intersection(providers.names)
    if not await commands.sandbox():
        why = "no sandbox works here (see `ossbridge doctor`)"
    elif rule_for("command", mode) == "ask":
        why = f"{mode} mode asks before it acts"
    elif host.previews if settings.previews is None else settings.previews:
        why = "a preview would end with the copy"
    elif agents != {LOCAL_AGENT} and not (await commands.abilities()).moves_paths:
        why = "only bubblewrap can hold another agent to a copy"
    elif LOCAL_AGENT in agents and await providers.local.attached.may_write(session.id, session.cwd):
        why = "an attached MCP server has tools that write"
    else:
        return "on_success", None
    return "direct", Notice(
        f"This task worked in your own files, not in a private copy, because {why}. Whatever its status, its changes "
        "stay until you undo them.",
        kind="direct",
    )
