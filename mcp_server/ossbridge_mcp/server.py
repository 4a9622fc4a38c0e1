"""The tools, as a server of the MCP SDK."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp.server import Server
from mcp_types import CallToolRequestParams, ListPromptsResult, ListResourcesResult, ListToolsResult

from ossbridge import Bridge, BridgeError, __version__
from ossbridge_mcp.caller import TASKS_EXTENSION
from ossbridge_mcp.catalog import INSTRUCTIONS, TOOLS, describe
from ossbridge_mcp.handler import ToolHandler
from ossbridge_mcp.questions import McpHost
from ossbridge_mcp.tasks import TaskParams


@asynccontextmanager
async def open_server(bridge: Bridge, *, local: bool) -> AsyncIterator[Server]:
    """A cancelled call stops its task, but only while this is open: calls cut off by our own exit stop nothing."""

    def abandon(session_id: str, task: int | None) -> None:
        if not group.cancel_scope.cancel_called:
            group.start_soon(cancel, session_id, task)

    async def cancel(session_id: str, task: int | None) -> None:
        await anyio.lowlevel.checkpoint()
        with suppress(BridgeError):
            await bridge.cancel(session_id, task=task, host=McpHost())

    async with anyio.create_task_group() as group:
        try:
            yield _server(ToolHandler(bridge, local, abandon))
        finally:
            group.cancel_scope.cancel()


def _server(handler: ToolHandler) -> Server:
    async def list_tools(*_: Any) -> ListToolsResult:
        # The first request that clients of both eras send once the handshake is over.
        handler.bridge.warm_up()
        return ListToolsResult(tools=[describe(tool) for tool in TOOLS.values()])

    # Some clients list these whatever a server announces, and report a refusal as a fault.
    async def list_resources(*_: Any) -> ListResourcesResult:
        return ListResourcesResult(resources=[])

    async def list_prompts(*_: Any) -> ListPromptsResult:
        return ListPromptsResult(prompts=[])

    server: Server = Server(
        "ossbridge",
        version=__version__,
        instructions=INSTRUCTIONS,
        # No argument travels in a header. Without this, the SDK lists the tools before every call to find that out.
        get_tool_input_schema=lambda name: None,
        on_list_tools=list_tools,
        on_list_resources=list_resources,
        on_list_prompts=list_prompts,
    )
    server.add_request_handler("tools/call", CallToolRequestParams, handler.call_tool)
    server.extensions[TASKS_EXTENSION] = {}
    for method in (handler.tasks.get, handler.tasks.update, handler.tasks.cancel):
        server.add_request_handler(f"tasks/{method.__name__}", TaskParams, method)
    return server
