"""What each mode allows, and the asking."""

from dataclasses import dataclass, field
from typing import Literal

from ossbridge.errors import ToolError
from ossbridge.events import Activity, Notice, ToolStarted
from ossbridge.host import Question
from ossbridge.settings import MODES, Mode
from ossbridge.store.journal import Journal
from ossbridge.text import one_line
from ossbridge.tools.base import Access
from ossbridge.workspace.commands.runner import Confinement
from ossbridge.workspace.workspace import Workspace

Rule = Literal["yes", "ask", "no", "sandbox", "read-only", "if trusted"]

# fmt: off
RULES: dict[Access, tuple[Rule, ...]] = {
    #                plan         default  acceptEdits  auto          bypassPermissions
    "read":         ("yes",       "yes",   "yes",       "yes",        "yes"),
    "edit":         ("no",        "ask",   "yes",       "yes",        "yes"),
    "command":      ("read-only", "ask",   "ask",       "sandbox",    "yes"),
    "web":          ("ask",       "ask",   "ask",       "if trusted", "yes"),
    "attached":     ("no",        "ask",   "ask",       "if trusted", "yes"),
    "read_outside": ("ask",       "ask",   "ask",       "ask",        "yes"),
    "edit_outside": ("no",        "ask",   "ask",       "ask",        "yes"),
}
# fmt: on
REASONS: dict[Access, str] = {
    "edit": "It changes files in the workspace.",
    "command": "The command would run outside the sandbox.",
    "web": "It sends a request to the web.",
    "attached": "It calls a tool of an attached MCP server.",
    "read_outside": "It reads outside the workspace.",
    "edit_outside": "It writes outside the workspace, or to a file that configures git or an agent.",
}


def rule_for(access: Access, mode: Mode) -> Rule:
    return RULES[access][MODES.index(mode)]


class Denied(ToolError):
    """The mode, or a person, said no."""


@dataclass
class Permissions:
    """A session's standing in this process. The mode may change while a task runs."""

    mode: Mode
    always: set[str] = field(default_factory=set)


@dataclass
class Gate:
    permissions: Permissions
    journal: Journal
    workspace: Workspace
    sandboxed: bool
    """A sandbox works on this machine."""

    async def claim(self) -> None:
        """Take the workspace's write lock. A task that began in plan mode does so only if its mode is changed."""
        if self.mode != "plan":
            await self.workspace.lock()

    @property
    def mode(self) -> Mode:
        return self.permissions.mode

    def rule(self, access: Access, *, trusted: bool = False, confinable: bool = True, mode: Mode | None = None) -> Rule:
        """`confinable` is false for a command that we do not run ourselves."""
        rule = rule_for(access, mode or self.mode)
        if rule == "if trusted":
            return "yes" if trusted else "ask"
        if rule in ("sandbox", "read-only") and not (self.sandboxed and confinable):
            return "ask" if rule == "sandbox" else "no"
        return rule

    async def admit(
        self, action: ToolStarted, access: Access, scope: str = "", *, trusted: bool = False, confinable: bool = True
    ) -> Confinement:
        """How the action may run. Raises `Denied`, having warned of it."""
        await self.claim()
        match self.rule(access, trusted=trusted, confinable=confinable):
            case "sandbox":
                return "write"
            case "read-only":
                return "read"
            case "no":
                raise await self._denial(action, f"{self.mode} mode does not allow it")
            case "ask":
                approved = self.rule(access, trusted=trusted, confinable=confinable, mode=self._approves_up_to)
                if approved not in ("yes", "sandbox"):
                    raise await self._denial(action, self._past_the_limit)
                reason = REASONS[access] if approved == "yes" else "The command would run in the sandbox."
                refusal = await self._ask(action, reason, scope)
                if refusal:
                    raise await self._denial(action, refusal)
                return "none" if approved == "yes" else "write"
        return "none"

    async def ask(self, action: ToolStarted, reason: str, scope: str = "") -> str:
        """Whether a command may run outside the sandbox: empty if so, and otherwise why not."""
        if self._approves_up_to != "bypassPermissions":
            return self._past_the_limit
        return await self._ask(action, reason, scope)

    @property
    def _approves_up_to(self) -> Mode:
        return self.journal.host.approves_up_to

    @property
    def _past_the_limit(self) -> str:
        return f"it goes beyond this server's max_mode, {self._approves_up_to}, and caller_approvals is not true"

    async def _ask(self, action: ToolStarted, reason: str, scope: str) -> str:
        """Empty if a person allows it, or has allowed its scope before. Otherwise why not."""
        scope = scope or action.title
        if scope in self.permissions.always:
            return ""
        await self.journal.emit(Activity(f"Waiting for permission: {action.title}"))
        answer = await self.journal.host.ask(Question(action, reason, scope))
        if answer is None:
            return f"it needs permission in {self.mode} mode, and nobody gave it"
        if not answer.allow:
            return f"the user said no: {answer.reason}" if answer.reason else "the user said no"
        if answer.always:
            self.permissions.always.add(scope)
        await self.journal.emit(Activity(action.title))
        return ""

    async def _denial(self, action: ToolStarted, why: str) -> Denied:
        await self.journal.emit(Notice(f"Denied `{one_line(action.title, 160)}`: {why}.", kind="denied"))
        return Denied(f"Not done: {why}. Do not try to get around this. Go on without it, or say what you need.")
