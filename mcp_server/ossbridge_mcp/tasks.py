"""The tasks extension: a client that polls gets a handle at once. A handle names a place in the stored log."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, InputResponses, RequestParams
from pydantic import BaseModel

from ossbridge import BadInput, Bridge, BridgeError, brief, events
from ossbridge.text import scrub
from ossbridge_mcp import results
from ossbridge_mcp.questions import McpHost

POLL_MILLISECONDS = 1000


class TaskParams(RequestParams):
    task_id: str
    input_responses: InputResponses | None = None


@dataclass(frozen=True)
class _StoredTask:
    session_id: str
    number: int
    log: list[events.Record]

    def state(self, status: str, message: str) -> dict[str, Any]:
        last = next((record for record in self.log if isinstance(record.event, events.TaskEnded)), self.log[-1])
        return {
            "taskId": f"{self.session_id}.{self.log[0].seq}",
            "status": status,
            "statusMessage": scrub(f"Session {self.session_id}: {message}"),
            "createdAt": _moment(self.log[0]),
            "lastUpdatedAt": _moment(last),
            "ttlMs": None,
            "pollIntervalMs": POLL_MILLISECONDS,
        }


@dataclass(frozen=True)
class TasksExtension:
    bridge: Bridge
    hosts: Mapping[str, McpHost]

    def handle(self, session_id: str, number: int) -> dict[str, Any]:
        """The result of the call that has just started this task."""
        task = _StoredTask(session_id, number, self.bridge.records(session_id, task=number, host=McpHost()))
        return {"resultType": "task", **task.state("working", "Starting")}

    async def get(self, context: ServerRequestContext, params: TaskParams) -> dict[str, Any]:
        task = self._find(params.task_id)
        receipt = await self.bridge.wait(task.session_id, 0, task=task.number, host=McpHost())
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
        task = self._find(params.task_id)
        await self.bridge.cancel(task.session_id, task=task.number, host=McpHost())
        return {}

    def _find(self, task_id: str) -> _StoredTask:
        session_id, _, seq = task_id.rpartition(".")
        try:
            # The one that a client polls is nearly always the latest.
            for number in range(self.bridge.session(session_id, host=McpHost()).tasks, 0, -1):
                log = self.bridge.records(session_id, task=number, host=McpHost())
                if str(log[0].seq) == seq:
                    return _StoredTask(session_id, number, log)
        except BadInput:
            pass
        except BridgeError as error:
            raise MCPError(INTERNAL_ERROR, scrub(str(error))) from None
        raise MCPError(INVALID_PARAMS, "No task has that taskId. Use the one that tools/call returned.")


def _moment(record: events.Record) -> str:
    return datetime.fromtimestamp(record.time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _wire(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
