"""What a front end lends a task: someone to watch, someone to ask, and perhaps an editor's files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ossbridge.events import Event, ToolStarted
from ossbridge.settings import Apply, Mode


@dataclass(frozen=True)
class Question:
    """May this call run? Its `ToolStarted` has already been observed."""

    action: ToolStarted
    reason: str
    """Why it needs permission, as a sentence."""
    scope: str
    """What "always allow" would cover, in a few words. Equal scopes are the same permission."""


@dataclass(frozen=True)
class Answer:
    allow: bool
    reason: str = ""
    """Passed on to the model."""
    always: bool = False
    """Allow the question's scope for the rest of the session, for as long as this process lives."""


class Editor(Protocol):
    """Files as an editor holds them. Paths are absolute and resolved."""

    async def read(self, path: Path) -> str | None:
        """The text of an unsaved buffer, or None when the disk is the truth."""

    async def write(self, path: Path, text: str) -> bool:
        """Save `text` through the editor. False leaves the writing to the caller."""


class Host:
    """The base class lends nothing: nobody watches, and there is nobody to ask."""

    editor: Editor | None = None
    default_mode: Mode = "auto"
    default_apply: Apply = "on_success"
    """Unless the task or a setting says. It is `direct` where the user watches the files change."""
    previews: bool = False
    """Whether the model is offered `preview`, unless the setting says."""
    remote: bool = False
    """The caller is a program or comes over the network, so `max_mode` binds it."""
    approves_up_to: Mode = "bypassPermissions"
    """Its approval allows no more than this mode allows unasked."""

    async def observe(self, event: Event) -> None:
        """Called for each event, in order, after it is stored. The task waits: at its start and end, 5 s at most."""

    async def ask(self, question: Question) -> Answer | None:
        """None means that nobody answered, which is a no. So is an exception."""
        return None
