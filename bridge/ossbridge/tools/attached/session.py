"""A session's servers, as tools for its tasks and prompts for its user."""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import anyio

from ossbridge.errors import BadInput, ToolError
from ossbridge.events import Activity, Notice
from ossbridge.model.messages import ToolSpec
from ossbridge.store.journal import Journal
from ossbridge.text import clip, one_line
from ossbridge.tools.attached.offers import (
    MOST_PAGES,
    AttachedPrompt,
    OfferedPrompt,
    OfferedTool,
    ServerFault,
    public_names,
)
from ossbridge.tools.attached.on_demand import crowds, declared_tokens, on_demand
from ossbridge.tools.attached.schemas import unquoted
from ossbridge.tools.attached.server import Server
from ossbridge.tools.base import Action, Context, Grant, Outcome, Tool
from ossbridge.warning import TaskWarning

WAIT_SECONDS = 10
MOST_TOOLS = 128


@dataclass
class Attached:
    servers: dict[str, Server] = field(default_factory=dict)
    _waited: bool = False
    _told_of_crowding: bool = False
    _told: set[tuple[str, str]] = field(default_factory=set)

    def start(self) -> None:
        """Those that have not said what they offer. The others start again when they are called."""
        for server in self.servers.values():
            if server.offers is None:
                server.start()

    async def tools(self, journal: Journal, window: int | None) -> list[Tool]:
        """Only the first task waits. A server that is late, or that failed and is mended, joins a later one."""
        self.start()
        if not self._waited and any(server.offers is None for server in self.servers.values()):
            await journal.emit(Activity("Connecting to MCP servers"))
        await self._wait()
        self._waited, tools = True, []
        for name, server in self.servers.items():
            if server.offers is None:
                why = server.fault or f"it was not ready in {WAIT_SECONDS} s, and may join a later task"
                warnings = self._once(name, "start", f"is not attached: {why}")
            else:
                offered = server.offers.tools
                names = public_names(name, [tool.name for tool in offered], self.servers)
                tools += [self._tool(name, names[tool.name], tool) for tool in offered[:MOST_TOOLS]]
                surplus = f"has {len(offered)} tools; only the first {MOST_TOOLS} are offered"
                warnings = self._once(name, "surplus", surplus) if len(offered) > MOST_TOOLS else ()
                if server.offers.cut:
                    cut = f"lists its tools on over {MOST_PAGES} pages; those on later pages are not offered"
                    warnings += self._once(name, "cut", cut)
            for warning in warnings:
                await journal.emit(Notice.of(warning))
        if not (window and crowds(tools, window)):
            return tools
        if not self._told_of_crowding:
            self._told_of_crowding = True
            size = f"about {declared_tokens(tools):,} of the window's {window:,} tokens"
            text = f"Declaring the {len(tools)} attached tools would take {size}, so the model looks them up on demand."
            await journal.emit(Notice(text, "info", "tools_on_demand"))
        return on_demand(tools, window)

    async def may_write(self) -> bool:
        self.start()
        await self._wait()
        self._waited = True
        offers = filter(None, (server.offers for server in self.servers.values()))
        return any(not tool.read_only for offer in offers for tool in offer.tools)

    async def prompts(self) -> list[AttachedPrompt]:
        offered = (await self._prompts()).items()
        return [AttachedPrompt(name, prompt.description, prompt.arguments) for name, (_, prompt) in offered]

    async def prompt(self, public: str, typed: str) -> str:
        offered = await self._prompts()
        if public not in offered:
            raise BadInput(f"No attached server has a prompt {public!r}. They have: {', '.join(offered) or 'none'}.")
        name, prompt = offered[public]
        values = prompt.values(typed)
        try:
            return await self.servers[name].use(lambda connection: connection.prompt(prompt.name, values))
        except ServerFault as fault:
            raise BadInput(f"The MCP server {name!r} did not give that prompt: {fault}.") from None

    async def _wait(self) -> None:
        with anyio.move_on_after(0 if self._waited else WAIT_SECONDS):
            for server in list(self.servers.values()):
                await server.settled()

    async def _prompts(self) -> dict[str, tuple[str, OfferedPrompt]]:
        await self._wait()
        found: dict[str, tuple[str, OfferedPrompt]] = {}
        for name, server in self.servers.items():
            offered = server.offers.prompts if server.offers else ()
            names = public_names(name, [prompt.name for prompt in offered], self.servers)
            found |= {names[prompt.name]: (name, prompt) for prompt in offered}
        return found

    def _tool(self, name: str, public: str, tool: OfferedTool) -> Tool:
        trust = self.servers[name].config.trust
        trusted = trust == "all" or (trust == "read-only" and tool.read_only)

        async def prepare(arguments: Mapping[str, Any], context: Context) -> Action:
            if context.workspace.is_private and not tool.read_only:
                raise ToolError(
                    f"{public} cannot be used in a private copy: its server could change the user's own files. "
                    "Go on without it."
                )
            arguments = unquoted(arguments, tool.own_schema)
            shown = json.dumps(arguments, ensure_ascii=False) if arguments else ""
            run = partial(self._call, name, tool, arguments, context)
            title = one_line(f"{name}: {tool.name} {shown}", 200)
            return Action("other", title, "attached", run, scope=f"the tool {public}", trusted=trusted)

        return Tool(ToolSpec(public, tool.description, tool.schema), "attached", prepare)

    async def _call(
        self, name: str, tool: OfferedTool, arguments: Mapping[str, Any], context: Context, grant: Grant
    ) -> Outcome:
        server = self.servers[name]
        async with nullcontext() if tool.read_only else context.workspace.watching():
            try:
                outcome = await server.use(lambda connection: connection.call(tool.name, arguments))
            except ServerFault as fault:
                outcome = Outcome(f"Error: the call to the MCP server {name!r} failed: {fault}.", ok=False)
        output = clip(outcome.output, context.output_limit, "ask the tool for less")
        death, server.death = server.death, ""
        if not death:
            return replace(outcome, output=output)
        output += "\n[The server stopped, and has lost any state. A call starts it again.]"
        return replace(outcome, output=output, warnings=self._once(name, "death", f"stopped: {death}"))

    def _once(self, name: str, kind: str, what: str) -> tuple[TaskWarning, ...]:
        if (name, kind) in self._told:
            return ()
        self._told.add((name, kind))
        return (TaskWarning("mcp_server", f"The MCP server {one_line(name)!r} {what}."),)
