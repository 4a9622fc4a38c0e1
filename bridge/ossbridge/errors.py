"""Every error that ossbridge raises on purpose. Each message says what happened and what to do next."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from pydantic import ValidationError

LimitName = Literal["max_turns", "max_tokens", "max_seconds", "max_budget", "loop", "context"]


class BridgeError(Exception):
    """The base class. Its message is fit to show a person as it is."""

    def __init__(self, *arguments: object, cure: str = "") -> None:
        super().__init__(*arguments)
        self.cure = cure

    @property
    def problem(self) -> str:
        """The message without `cure`, for code that has a better one to offer."""
        return super().__str__()

    def __str__(self) -> str:
        return f"{self.problem} {self.cure}" if self.cure else self.problem


class BadInput(BridgeError):
    """The request itself is wrong, and nothing was started."""


class SettingsError(BadInput):
    """A setting is unknown or has a bad value."""


class UnknownSession(BadInput):
    """No session has that id."""


class SessionBusy(BadInput):
    """The session, or its workspace, is in use by a running task."""


class UndoRefused(BridgeError):
    """There is nothing to undo, or undoing would overwrite newer work."""


class NothingToUndo(UndoRefused):
    """No task that stands has changed anything."""


class StoreError(BridgeError):
    """The store cannot be opened, read or written."""


class ToolError(BridgeError):
    """A tool could not do what was asked. The model reads the message; the task goes on."""


class AgentError(BridgeError):
    """Another agent cannot be started, refused the work or died."""


class ServerError(BridgeError):
    """The model server refused a request, or cannot be reached."""


class ServerUnavailable(ServerError):
    """A failure that may pass by itself: an outage, a model still loading, a stall, a cut stream."""


class ContextOverflow(ServerError):
    """The prompt does not fit. The sizes, in tokens, are those that the server named."""

    def __init__(self, message: str, window: int | None = None, prompt_tokens: int | None = None) -> None:
        super().__init__(message)
        self.window = window
        self.prompt_tokens = prompt_tokens


class MalformedReply(ServerError):
    """The server could not parse what the model wrote. `raw` is that text, if the server quoted it."""

    def __init__(self, message: str, raw: str = "") -> None:
        super().__init__(message)
        self.raw = raw


class UnusableReplies(BridgeError):
    """The model kept writing replies that are neither an answer nor a call."""


class Blocked(BridgeError):
    """The model has said that it cannot go on. The message is its reason."""


class LimitReached(BridgeError):
    """A task ran into a limit. The session can go on."""

    def __init__(self, limit: LimitName, message: str, cure: str = "") -> None:
        super().__init__(message, cure=cure)
        self.limit = limit


class Stuck(LimitReached):
    """The model is getting nowhere. Unlike a limit that the caller set, this is a reason to escalate."""


SHARED_FAULTS = (ServerUnavailable, AgentError, StoreError)
"""They are no fault of the task, and would fail every other task in turn."""


def first_error(error: BaseException) -> BaseException:
    """The first error in a group, however deep. Any other error is itself."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


@contextmanager
def ungrouped() -> Iterator[None]:
    """Around a task group: raises its first error bare, so that an `except` outside can name it."""
    try:
        yield
    except BaseExceptionGroup as group:
        error = first_error(group)
        raise error from error.__cause__


def explain(error: ValidationError, spellings: Mapping[str, str] | None = None) -> str:
    """Name each bad field and its fault, without echoing values, which may be secrets.

    `spellings` has the names that the user wrote, where those are not the fields' own.
    """
    faults = []
    for fault in error.errors():
        name = ".".join(str(part) for part in fault["loc"])
        name = (spellings or {}).get(name, name)
        if fault["type"] == "extra_forbidden":
            faults.append(f"`{name}` is not known")
        else:
            cause = fault["msg"].removeprefix("Value error, ")
            faults.append(f"`{name}`: {cause}" if name else cause)
    return "; ".join(faults)
