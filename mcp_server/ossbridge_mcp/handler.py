"""The tools: each call becomes a call on the Bridge."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast
from weakref import WeakValueDictionary

import anyio
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp_types import INVALID_PARAMS, CallToolRequestParams, CallToolResult, InputRequiredResult, ListRootsRequest

from ossbridge import BadInput, Bridge, BridgeError, Receipt, TaskOptions, brief, narrowed
from ossbridge.text import one_line
from ossbridge_mcp import results
from ossbridge_mcp.caller import Caller
from ossbridge_mcp.catalog import (
    TOOLS,
    ApplyTask,
    Arguments,
    Ask,
    CancelTask,
    Compact,
    Delegation,
    GetTask,
    SteerTask,
    UndoTask,
    parse,
)
from ossbridge_mcp.questions import McpHost
from ossbridge_mcp.tasks import TasksExtension
from ossbridge_mcp.waiting import Wait, WaitState

SESSIONS_LISTED = 20

Outcome = CallToolResult | InputRequiredResult | dict[str, Any]


@dataclass(frozen=True)
class ToolHandler:
    bridge: Bridge
    local: bool
    abandon: Callable[[str, int | None], None]
    """Told of the session and number of a task that was started by a call that is now cancelled."""
    hosts: WeakValueDictionary[str, McpHost] = field(default_factory=WeakValueDictionary)
    """By session. Each lives as long as its task holds it."""

    @property
    def tasks(self) -> TasksExtension:
        return TasksExtension(self.bridge, self.hosts)

    async def call_tool(self, context: ServerRequestContext, params: CallToolRequestParams) -> Outcome:
        if not (tool := TOOLS.get(params.name)):
            raise MCPError(INVALID_PARAMS, f"There is no tool {one_line(params.name)!r}. Use: {', '.join(TOOLS)}.")
        caller = Caller(context, params, local=self.local)
        try:
            arguments = parse(tool, params.arguments or {})
            return await caller.progress.during(tool.title, partial(self._dispatch, caller, arguments))
        except BridgeError as error:
            return results.of_error(error)

    async def _dispatch(self, caller: Caller, arguments: Arguments) -> Outcome:
        match arguments:
            case Delegation():
                return await self._run(caller, arguments)
            case GetTask(session_id=None):
                return results.of_sessions(self.bridge.sessions(limit=SESSIONS_LISTED, host=McpHost()))
            case GetTask(session_id=str(session_id)):
                return await self._get(caller, session_id, arguments)
            case SteerTask(session_id=session_id, message=message):
                return results.of_receipt(brief(await self.bridge.steer(session_id, message, host=McpHost())))
            case ApplyTask(session_id=session_id, paths=paths):
                applied = await self.bridge.apply(session_id, paths or (), host=McpHost())
                return results.of_receipt(brief(applied), acted_on=True)
            case CancelTask(session_id=session_id):
                return results.of_receipt(brief(await self.bridge.cancel(session_id, host=McpHost())))
            case UndoTask(session_id=session_id, paths=paths):
                undone = await self.bridge.undo(session_id, paths or (), host=McpHost())
                return results.of_receipt(brief(undone), acted_on=True)
            case Compact(session_id=session_id, instruction=instruction):
                done = await self.bridge.compact(session_id, instruction, host=McpHost())
                sizes = {"tokens_before": done.tokens_before, "tokens_after": done.tokens_after}
                return results.result({"session_id": session_id, **sizes})
            case _:
                return results.of_catalog(await self.bridge.models())

    async def _run(self, caller: Caller, arguments: Delegation) -> Outcome:
        if caller.params.request_state:
            state = WaitState.of(caller.params.request_state)
        else:
            options = cast(TaskOptions, arguments.model_dump(by_alias=True, exclude={"prompt", "wait_seconds"}))
            options["question"] = isinstance(arguments, Ask)
            if not (options["cwd"] or options["session_id"]):
                if (roots := await caller.roots()) is None:
                    return InputRequiredResult(input_requests={"roots": ListRootsRequest()})
                options["cwd"] = caller.workspace(roots)
            host = McpHost(attended=caller.can_elicit)
            # Shielded, so that a task never starts without our learning which one to cancel.
            with anyio.CancelScope(shield=True):
                session_id = await self.bridge.start(arguments.prompt, host=host, **options)
            self.hosts[session_id] = host
            task = self.bridge.session(session_id, host=host).tasks
            if caller.polls_tasks and arguments.wait_seconds is None:
                return self.tasks.handle(session_id, task)
            state = self._wait_state(caller, session_id, task, arguments.wait_seconds)
        limit = time.time() + caller.patience
        try:
            await caller.progress.report(f"Session {state.session_id}")
            outcome = await Wait(self.bridge, caller, state, self.hosts).outcome()
        except anyio.get_cancelled_exc_class():
            # That late, it is the client's time-out that cancels, and `wait_seconds` promises that the task goes on.
            timed_out = arguments.wait_seconds is not None and time.time() > limit
            if not (timed_out or (caller.params.arguments or {}).get("detach")):
                self.abandon(state.session_id, state.task)
            raise
        return results.of_receipt(brief(outcome)) if isinstance(outcome, Receipt) else outcome

    async def _get(self, caller: Caller, session_id: str, arguments: GetTask) -> Outcome:
        if arguments.offset and not arguments.include:
            raise BadInput("`offset` needs `include`. Say which part it is a page of.")
        if caller.params.request_state:
            state = WaitState.of(caller.params.request_state)
        else:
            latest = self.bridge.session(session_id, host=McpHost()).tasks or None
            task = latest if arguments.task is None else arguments.task
            state = self._wait_state(caller, session_id, task, arguments.wait_seconds)
        outcome = await Wait(self.bridge, caller, state, self.hosts).outcome()
        if not isinstance(outcome, Receipt):
            return outcome
        if (part := arguments.include) == "session_diff":
            outcome, part = await self.bridge.session_diff(outcome, host=McpHost()), "diff"
        outcome = narrowed(outcome, arguments.paths) if arguments.paths else outcome
        if part is None:
            return results.of_receipt(brief(outcome))
        return results.of_receipt(self.bridge.page(outcome, part, arguments.offset or 0, host=McpHost()))

    def _wait_state(self, caller: Caller, session_id: str, task: int | None, asked: float | None) -> WaitState:
        configured = self.bridge.settings.wait_seconds
        if asked is not None:
            seconds = min(asked, max(caller.longest_wait, configured or 0))
        else:
            seconds = caller.patience if configured is None else configured
        return WaitState(session_id=session_id, task=task, until=time.time() + seconds)
