"""One live connection, on the MCP SDK. No SDK type or error leaves this module."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import anyio
import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from ossbridge.errors import first_error
from ossbridge.http_client import HttpClient, is_this_machine
from ossbridge.settings import PREFIX, McpServer, Settings
from ossbridge.text import one_line
from ossbridge.tools.attached.leniency import mend
from ossbridge.tools.attached.offers import MOST_PAGES, OfferedPrompt, OfferedTool, Offers, ServerFault, ServerGone
from ossbridge.tools.attached.schemas import flatten
from ossbridge.tools.attached.secrecy import hider
from ossbridge.tools.attached.stdio import LARGEST_MESSAGE, Program
from ossbridge.tools.base import Outcome
from ossbridge.version import __version__
from ossbridge.workspace.commands.environment import environment

SILENT_SECONDS = 120
LONGEST_SECONDS = 600

Transport = Literal["stdio", "http", "sse"]
# The handshake comes first: an older server may ignore the newer protocol's probe, or crash on it.
ATTEMPTS: dict[str, tuple[tuple[Transport, str], ...]] = {
    "stdio": (("stdio", "legacy"), ("stdio", "auto")),
    "http": (("http", "legacy"), ("http", "auto")),
    "sse": (("sse", "legacy"),),
    "auto": (("http", "legacy"), ("http", "auto"), ("sse", "legacy")),
}


class McpConnection:
    """`ended` is set when the server goes away; setting it asks the owner of `connected` to leave."""

    def __init__(self, config: McpServer, settings: Settings, cwd: Path, root: Path) -> None:
        self.ended = anyio.Event()
        self._config = config
        self._settings = settings
        self._cwd = cwd
        self._root = root
        self._hide = hider(config)
        self._program: Program | None = None
        self._status = 0

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Offers]:
        """Enter and leave it in one task; any task may call meanwhile. Raises only `ServerFault`."""
        with self._faults():
            async with AsyncExitStack() as stack:
                self._client = await self._open(stack)
                yield await self._offers()

    async def call(self, name: str, arguments: Mapping[str, Any]) -> Outcome:
        async def progressed(progress: float, total: float | None, message: str | None) -> None:
            silence.deadline = anyio.current_time() + SILENT_SECONDS

        with self._faults(), anyio.move_on_after(LONGEST_SECONDS), anyio.move_on_after(SILENT_SECONDS) as silence:
            result = await self._client.call_tool(name, dict(arguments), progress_callback=progressed)
            return Outcome(self._hide("\n".join(map(_text, result.content))), ok=not result.is_error)
        seconds = SILENT_SECONDS if silence.cancelled_caught else LONGEST_SECONDS
        raise ServerFault(f"it did not answer in {seconds} s, so the call was cancelled")

    async def prompt(self, name: str, arguments: dict[str, str]) -> str:
        with self._faults(), anyio.move_on_after(SILENT_SECONDS):
            result = await self._client.get_prompt(name, arguments)
            marks = {"user": "", "assistant": "[assistant] "}
            return self._hide("\n\n".join(marks[sent.role] + _text(sent.content) for sent in result.messages))
        raise ServerFault(f"it did not answer in {SILENT_SECONDS} s")

    def exit_reason(self) -> str:
        """Why a program has gone, with its last words."""
        if not (self._program and self._program.exit_reason):
            return ""
        words = " ".join(self._hide(self._program.stderr.decode(errors="replace")).split())[-300:]
        return self._program.exit_reason + (f" ({words})" if words else "")

    async def _open(self, stack: AsyncExitStack) -> Client:
        refusals = []
        for transport, mode in ATTEMPTS["stdio" if self._config.command else self._config.transport]:
            try:
                with self._faults():
                    return await stack.enter_async_context(self._new_client(transport, mode))
            except ServerGone:
                raise
            except ServerFault as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _new_client(self, transport: Transport, mode: str) -> Client:
        async def roots(context: object) -> types.ListRootsResult:
            return types.ListRootsResult.model_validate({"roots": [{"uri": self._root.as_uri()}]})

        return Client(
            self._stdio() if transport == "stdio" else self._http(transport),
            mode=mode,
            client_info=types.Implementation(name="ossbridge", version=__version__),
            list_roots_callback=roots if transport == "stdio" else None,
            validate_tool_results=False,
            cache=None,
            middleware=[mend],
        )

    def _stdio(self) -> Any:
        own = {name: value.get_secret_value() for name, value in self._config.env.items()}
        env = environment(self._settings) | own | {f"{PREFIX}NESTED": "1"}
        self._program = Program(self._config.command, self._cwd, env, self.ended.set)
        return self._program.transport()

    @asynccontextmanager
    async def _http(self, transport: Transport) -> AsyncIterator[Any]:
        async def note(response: httpx2.Response) -> None:
            # The SDK reports every refusal in the same words.
            if response.request.method == "POST":
                self._status = response.status_code

        def client(headers: Any = None, timeout: Any = None, auth: Any = None) -> httpx2.AsyncClient:
            return HttpClient(
                headers={name: value.get_secret_value().strip() for name, value in self._config.headers.items()},
                timeout=httpx2.Timeout(30, read=None),
                event_hooks={"response": [note]},
                trust_env=not is_this_machine(httpx2.URL(url).host),
            )

        url, size = self._config.url, LARGEST_MESSAGE
        async with AsyncExitStack() as stack:
            if transport == "sse":
                streams = sse_client(url, httpx_client_factory=client, max_sse_event_size=size)
            else:
                http = await stack.enter_async_context(client())
                streams = streamable_http_client(
                    url, http_client=http, max_sse_event_size=size, keep_open_on_network_error=True
                )
            yield await stack.enter_async_context(streams)

    async def _offers(self) -> Offers:
        client, tools, prompts, cut = self._client, [], [], False
        # However its command or URL is spelt, this is how we know ourselves.
        if client.server_info and client.server_info.name == "ossbridge":
            self.ended.set()
            return Offers()
        if client.server_capabilities.tools is not None:
            pages = [page async for page in _pages(client.list_tools)]
            tools, cut = [tool for page in pages for tool in page.tools], bool(pages[-1].next_cursor)
        if client.server_capabilities.prompts is not None:
            with suppress(MCPError):  # Its tools are still of use.
                prompts = [prompt async for page in _pages(client.list_prompts) for prompt in page.prompts]
        return Offers(tuple(map(self._tool, _by_name(tools))), tuple(map(self._prompt, _by_name(prompts))), cut)

    def _tool(self, tool: types.Tool) -> OfferedTool:
        def hidden(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: item if key == "type" else hidden(item) for key, item in value.items()}
            if isinstance(value, list):
                return list(map(hidden, value))
            return self._hide(value) if isinstance(value, str) else value

        description = one_line(self._hide(tool.description or tool.title or tool.name), 1000)
        read_only = bool(tool.annotations and tool.annotations.read_only_hint)
        return OfferedTool(tool.name, description, flatten(hidden(tool.input_schema)), read_only, tool.input_schema)

    def _prompt(self, prompt: types.Prompt) -> OfferedPrompt:
        arguments = prompt.arguments or []
        return OfferedPrompt(
            prompt.name,
            one_line(self._hide(prompt.description or prompt.title or prompt.name), 200),
            tuple(argument.name for argument in arguments),
            tuple(argument.name for argument in arguments if argument.required),
        )

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self._fault(error) from None

    def _fault(self, error: BaseException) -> ServerFault:
        """Worded here, since the libraries' own messages quote URLs and headers."""
        match error := first_error(error):
            case ServerFault():
                return error
            case _ if exit_reason := self.exit_reason():
                return ServerGone(exit_reason)
            case SessionNotFoundError():
                return ServerGone("it has forgotten our session", untouched=True)
            case ConnectionClosedError():
                return self._fault(error.__cause__) if error.__cause__ else ServerGone("the connection closed")
            case httpx2.HTTPStatusError():
                return _refusal(error.response.status_code)
            case MCPError() if self._status in (401, 403, 404, 405) or self._status >= 500:
                return _refusal(self._status)
            case httpx2.InvalidURL() | httpx2.UnsupportedProtocol():
                return ServerGone("its `url` is not an http(s) URL")
            case httpx2.LocalProtocolError() | UnicodeEncodeError() if self._config.url:
                return ServerGone("one of its `headers` has a character that HTTP does not allow")
            case httpx2.TransportError():
                return ServerGone(f"it cannot be reached ({self._hide(str(error)) or type(error).__name__})")
            case OSError() if self._config.command:
                return ServerGone(self._hide(f"`{self._config.command[0]}` cannot be run ({error.strerror})"))
            case ValidationError():
                return ServerFault("its answer is not valid MCP")
            case _:
                return ServerFault(one_line(self._hide(str(error)), 2000) or type(error).__name__)


def _refusal(status: int) -> ServerFault:
    cure = {401: "; check its `headers`", 403: "; check its `headers`", 404: "; check its `url`"}.get(status, "")
    return ServerFault(f"it answered HTTP {status}{cure}")


async def _pages(listing: Callable[..., Awaitable[Any]]) -> AsyncIterator[Any]:
    cursor = None
    for _ in range(MOST_PAGES):
        page = await listing(cursor=cursor)
        yield page
        if not (cursor := page.next_cursor):
            return


def _by_name(items: list[Any]) -> list[Any]:
    """A server may list in any order, but the head of the prompt must not vary."""
    return sorted({item.name: item for item in items}.values(), key=lambda item: str(item.name))


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            return f"[{block.name}]({block.uri})"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"{resource.uri}:\n{resource.text}"
        case types.EmbeddedResource():
            return f"[{block.resource.uri} is not shown: it is not text]"
        case _:
            return f"[{block.mime_type} is not shown: it is not text]"
