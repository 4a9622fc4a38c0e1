"""The tasks extension: a client that polls gets a handle at once. A handle names a place in the stored log."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, InputResponses, RequestParams
from pydantic import BaseModel

from ossbridge import BadInput, Bridge, BridgeError, brief, events, scrub
from ossbridge_mcp import results
from ossbridge_mcp.questions import McpHost

POLL_MILLISECONDS = 1000


class TaskParams(RequestParams):
    task_id: str
    input_responses: InputResponses | None = None


@dataclass(frozen=True)
class _Stored:
    session_id: str
    log: list[events.Record]
    """From the task's start to the end of the session."""

    @property
    def end(self) -> events.Record | None:
        return next((record for record in self.log if isinstance(record.event, events.TaskEnded)), None)

    def state(self, status: str, message: str) -> dict[str, Any]:
        return {
            "taskId": f"{self.session_id}.{self.log[0].seq}",
            "status": status,
            "statusMessage": scrub(f"Session {self.session_id}: {message}"),
            "createdAt": _moment(self.log[0]),
            "lastUpdatedAt": _moment(self.end or self.log[-1]),
            "ttlMs": None,
            "pollIntervalMs": POLL_MILLISECONDS,
        }


@dataclass(frozen=True)
class Tasks:
    bridge: Bridge
    hosts: Mapping[str, McpHost]

    def handle(self, session_id: str) -> dict[str, Any]:
        """The result of the call that has just started the session's latest task."""
        log = self.bridge.records(session_id)
        start = max(index for index, record in enumerate(log) if isinstance(record.event, events.TaskStarted))
        return {"resultType": "task", **_Stored(session_id, log[start:]).state("working", "Starting")}

    async def get(self, context: ServerRequestContext, params: TaskParams) -> dict[str, Any]:
        task = self._find(params.task_id)
        if task.end and isinstance(task.end.event, events.TaskEnded):
            receipt = task.end.event.receipt
        else:
            receipt = await self.bridge.wait(task.session_id, 0)
        if receipt.status == "cancelled":
            return task.state("cancelled", "cancelled. get_task shows what it had changed.")
        if receipt.status != "running":
            # `failed` is for protocol errors: a tool's own failure is a completed task whose result has `isError`.
            result = _wire(results.of_receipt(brief(receipt)))
            return task.state("completed", receipt.status) | {"result": result}
        if (host := self.hosts.get(task.session_id)) and (question := host.question):
            requests = {question.id: _wire(question.request())}
            return task.state("input_required", receipt.activity) | {"inputRequests": requests}
        return task.state("working", receipt.activity)

    async def update(self, context: ServerRequestContext, params: TaskParams) -> dict[str, Any]:
        if host := self.hosts.get(self._find(params.task_id).session_id):
            host.deliver(params.input_responses)
        return {}

    async def cancel(self, context: ServerRequestContext, params: TaskParams) -> dict[str, Any]:
        if not (task := self._find(params.task_id)).end:
            await self.bridge.cancel(task.session_id)
        return {}

    def _find(self, task_id: str) -> _Stored:
        session_id, _, seq = task_id.rpartition(".")
        try:
            log = self.bridge.records(self.bridge.session(session_id, host=McpHost()).id)
        except BadInput:
            log = []
        except BridgeError as error:
            raise MCPError(INTERNAL_ERROR, scrub(str(error))) from None
        for index, record in enumerate(log):
            if isinstance(record.event, events.TaskStarted) and str(record.seq) == seq:
                return _Stored(session_id, log[index:])
        raise MCPError(INVALID_PARAMS, "No task has that taskId. Use the one that tools/call returned.")


def _moment(record: events.Record) -> str:
    return datetime.fromtimestamp(record.time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _wire(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
