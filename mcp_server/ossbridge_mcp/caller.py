"""The client behind one request: what it can do, how long it waits, and where it works."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp_types import ClientCapabilities, ListRootsRequest, ListRootsResult, Root
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from ossbridge import BadInput

TASKS_EXTENSION = "io.modelcontextprotocol/tasks"
ROOTS_SECONDS = 10

# A client that gives up on `run_task` cancels it, and with it the task. So each wait ends before the client's limit.
USUAL_WAIT = 50.0
WAITS = {
    "claude-code": 24 * 3600.0,  # about 28 hours, unless MCP_TOOL_TIMEOUT lowers it
    "codex-mcp-client": 280.0,  # 300 s, which progress does not extend
    "gemini-cli-mcp-client": 570.0,  # 600 s
}
SCRIPT = "mcp"
"""The name of a client that is written with the Python SDK, which has no limit unless its author sets one."""


@dataclass(frozen=True)
class Caller:
    context: ServerRequestContext
    local: bool
    """It started this process, so our folder and environment are its own."""

    @property
    def modern(self) -> bool:
        """From 2026-07-28 on a server sends no requests: it returns them, and the client calls again."""
        return self.context.protocol_version in MODERN_PROTOCOL_VERSIONS

    @property
    def can_elicit(self) -> bool:
        elicitation = self._capabilities.elicitation
        return elicitation is not None and (elicitation.form is not None or elicitation.url is None)

    @property
    def has_roots(self) -> bool:
        return self._capabilities.roots is not None

    @property
    def polls_tasks(self) -> bool:
        """Some clients announce the extension on a handshake too, where its results cannot be sent."""
        return self.modern and TASKS_EXTENSION in (self._capabilities.extensions or {})

    @property
    def patience(self) -> float:
        """How many seconds a call may take before this client gives up on it."""
        name = self._name
        milliseconds = os.environ.get("MCP_TOOL_TIMEOUT", "")
        if name == "claude-code" and self.local and milliseconds.isdecimal():
            return min(WAITS[name], int(milliseconds) / 1000 * 0.8)
        return WAITS.get(name, USUAL_WAIT)

    @property
    def longest_wait(self) -> float:
        """A model may ask for a wait that its client would break off, and would then never learn the session's id."""
        return math.inf if self._name == SCRIPT else self.patience

    async def roots(self) -> Sequence[Root]:
        """Those of a client of the handshake era. One that fails to list them has none."""
        related = ServerMessageMetadata(related_request_id=self.context.request_id)
        try:
            listed = await self.context.session.send_request(
                ListRootsRequest(), ListRootsResult, ROOTS_SECONDS, related
            )
        except (MCPError, ValidationError):
            return ()
        return listed.roots

    def workspace(self, roots: Sequence[Root]) -> str:
        """The folder for a task that names none. Desktop clients start servers in the home folder, or in `/`."""
        home = Path(os.path.realpath(os.path.expanduser("~")))
        for folder in self._folders(roots):
            if not home.is_relative_to(os.path.realpath(folder)):
                return folder
        raise BadInput("`cwd` is missing, and the client names no project. Give the absolute path of its folder.")

    def _folders(self, roots: Sequence[Root]) -> Iterator[str]:
        for root in roots:
            yield unquote(urlsplit(str(root.uri)).path, errors="surrogateescape")
        if project := os.environ.get("CLAUDE_PROJECT_DIR"):
            yield project
        if self.local:
            with suppress(FileNotFoundError):
                yield os.getcwd()

    @property
    def _name(self) -> str:
        params = self.context.session.client_params
        return params.client_info.name if params else ""

    @property
    def _capabilities(self) -> ClientCapabilities:
        return self.context.session.client_capabilities or ClientCapabilities()
