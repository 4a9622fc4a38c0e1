"""What an ACP client lends a task."""

import anyio
from acp import schema

from ossbridge import Answer, Host, Question, events
from ossbridge.text import one_line
from ossbridge_acp.client import AcpClient
from ossbridge_acp.editor import Buffers
from ossbridge_acp.folder import SessionFolder
from ossbridge_acp.view import View

ANSWERS = {"allow_once": Answer(True), "allow_always": Answer(True, always=True), "reject_once": Answer(False)}


class ClientHost(Host):
    """A client, outside any session."""

    default_mode = "default"
    default_apply = "direct"
    previews = True

    def __init__(self, remote: bool) -> None:
        self.remote = remote


class SessionHost(ClientHost):
    """Whoever has the session open."""

    def __init__(self, client: AcpClient, session_id: str, folder: SessionFolder, view: View, *, remote: bool) -> None:
        super().__init__(remote)
        self._client = client
        self._session_id = session_id
        self._view = view
        # A remote client's files may be another machine's, under the same names.
        if not remote and (client.has("fs.readTextFile") or client.has("fs.writeTextFile")):
            self.editor = Buffers(client, session_id, folder)

    async def observe(self, event: events.Event) -> None:
        await self._view.show(event)

    async def ask(self, question: Question) -> Answer | None:
        call = self._view.call(question.action)
        always = f"Always allow {one_line(question.scope, 60)}"
        request = schema.RequestPermissionRequest(
            session_id=self._session_id,
            tool_call=call.question(question.reason),
            options=[
                schema.PermissionOption(option_id="allow_once", kind="allow_once", name="Allow"),
                schema.PermissionOption(option_id="allow_always", kind="allow_always", name=always),
                schema.PermissionOption(option_id="reject_once", kind="reject_once", name="Reject"),
            ],
        )
        response = await self._client.request("session/request_permission", request, schema.RequestPermissionResponse)
        if self._client.gone:
            # Nobody said no. The task is about to be stopped, and must not go on to the model meanwhile.
            await anyio.sleep_forever()
        if not (response and isinstance(response.outcome, schema.AllowedOutcome)):
            return None
        answer = ANSWERS.get(response.outcome.option_id)
        if answer and answer.allow:
            await self._view.send(call.allowed())
        return answer
