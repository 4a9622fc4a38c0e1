"""The client behind one call: what it sent, what it can do, how long it waits, and where it works."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp_types import CallToolRequestParams, ClientCapabilities, ListRootsRequest, ListRootsResult, Root
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from ossbridge import BadInput
from ossbridge_mcp.progress import ProgressReporter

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


class Caller:
    def __init__(self, context: ServerRequestContext, params: CallToolRequestParams, *, local: bool) -> None:
        session = context.session
        self.context = context
        self.params = params
        self.progress = ProgressReporter(context)
        self._local = local
        """It started this process, so our folder and environment are its own."""
        self._name = session.client_params.client_info.name if session.client_params else ""
        self._capabilities = session.client_capabilities or ClientCapabilities()

    @property
    def modern(self) -> bool:
        """From 2026-07-28 on a server sends no requests: it returns them, and the client calls again."""
        return self.context.protocol_version in MODERN_PROTOCOL_VERSIONS

    @property
    def can_elicit(self) -> bool:
        elicitation = self._capabilities.elicitation
        return elicitation is not None and (elicitation.form is not None or elicitation.url is None)

    @property
    def polls_tasks(self) -> bool:
        """Some clients announce the extension on a handshake too, where its results cannot be sent."""
        return self.modern and TASKS_EXTENSION in (self._capabilities.extensions or {})

    @property
    def patience(self) -> float:
        """How many seconds a call may take before this client gives up on it."""
        milliseconds = os.environ.get("MCP_TOOL_TIMEOUT", "")
        if self._name == "claude-code" and self._local and milliseconds.isdecimal():
            return min(WAITS[self._name], int(milliseconds) / 1000 * 0.8)
        return WAITS.get(self._name, USUAL_WAIT)

    @property
    def longest_wait(self) -> float:
        """A model may ask for a wait that its client would break off, and would then never learn the session's id."""
        return math.inf if self._name == SCRIPT else self.patience

    async def roots(self) -> Sequence[Root] | None:
        """None if a modern client has yet to be asked, and to call again. One that fails to list them has none."""
        if self._capabilities.roots is None:
            return ()
        if self.modern:
            if self.params.input_responses is None:
                return None
            answer = self.params.input_responses.get("roots")
            return answer.roots if isinstance(answer, ListRootsResult) else ()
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
        if self._local:
            with suppress(FileNotFoundError):
                yield os.getcwd()
