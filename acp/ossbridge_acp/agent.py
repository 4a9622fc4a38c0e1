"""The methods of an ACP agent, for one connection."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from acp import PROTOCOL_VERSION, RequestError, schema
from anyio.abc import TaskGroup
from pydantic import BaseModel, ValidationError

from ossbridge import BadInput, Bridge, BridgeError, Session, UnknownSession, __version__
from ossbridge.errors import explain
from ossbridge.text import one_line, scrub
from ossbridge_acp import auth, commands
from ossbridge_acp.client import AcpClient
from ossbridge_acp.folder import is_absolute
from ossbridge_acp.host import ClientHost
from ossbridge_acp.models import Models
from ossbridge_acp.open_session import OpenSession, timestamp
from ossbridge_acp.opening import Opening, left_out, mcp_servers, system_prompt, with_readable_servers
from ossbridge_acp.transport import Message, Result, Transport, to_wire

logger = logging.getLogger(__name__)

PAGE = 100
CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=False, audio=False, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        resume=schema.SessionResumeCapabilities(),
        close=schema.SessionCloseCapabilities(),
        delete=schema.SessionDeleteCapabilities(),
        fork=schema.SessionForkCapabilities(),
        system_prompt=schema.SessionSystemPromptCapabilities(),
    ),
)

Method = tuple[type[BaseModel], Callable[[Any], Awaitable[BaseModel | Result | None]]]


class AcpAgent:
    """Routes by its own table. The SDK's router lets `_meta` overwrite arguments, and echoes secrets in errors."""

    def __init__(self, bridge: Bridge, transport: Transport, background: TaskGroup, *, remote: bool) -> None:
        self.client = AcpClient(self._handle, transport)
        self._bridge = bridge
        self._background = background
        self._caller = ClientHost(remote)
        self._models = Models(bridge, background)
        self._open_sessions: dict[str, OpenSession] = {}
        self._methods: dict[str, Method] = {
            "initialize": (schema.InitializeRequest, self._initialize),
            "authenticate": (schema.AuthenticateRequest, self._authenticate),
            "session/new": (schema.NewSessionRequest, self._new),
            "session/load": (schema.LoadSessionRequest, self._load),
            "session/resume": (schema.ResumeSessionRequest, self._resume),
            "session/fork": (schema.ForkSessionRequest, self._fork),
            "session/list": (schema.ListSessionsRequest, self._list),
            "session/close": (schema.CloseSessionRequest, self._close),
            "session/delete": (schema.DeleteSessionRequest, self._delete),
            "session/set_mode": (schema.SetSessionModeRequest, self._set_mode),
            "session/set_config_option": (schema.SetSessionConfigOptionSelectRequest, self._set_option),
            "session/prompt": (schema.PromptRequest, self._prompt),
            "session/cancel": (schema.CancelNotification, self._cancel),
        }

    async def close_sessions(self) -> None:
        while self._open_sessions:
            await self._open_sessions.popitem()[1].close()

    async def _handle(self, method: str, params: object, is_notification: bool) -> Message | None:
        try:
            if method not in self._methods or (is_notification and method != "session/cancel"):
                raise RequestError.method_not_found(one_line(method))
            model, handler = self._methods[method]
            result = await handler(_parse(model, params))
        except Exception as error:
            failure = _failure(error)
            if is_notification:
                return None
            raise failure from None
        return to_wire(result) if isinstance(result, BaseModel) else {} if result is None else result

    async def _initialize(self, request: schema.InitializeRequest) -> Result:
        self.client.capabilities = to_wire(request.client_capabilities or schema.ClientCapabilities())
        response = schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=CAPABILITIES,
            agent_info=schema.Implementation(name="ossbridge", title="ossbridge", version=__version__),
            auth_methods=[auth.method(self.client, remote=self._caller.remote)],
        )
        return Result(response, self._bridge.warm_up)

    async def _authenticate(self, request: schema.AuthenticateRequest) -> None:
        await auth.authenticate(self._bridge, request.method_id)

    async def _new(self, request: schema.NewSessionRequest) -> Result:
        session = await self._bridge.new_session(request.cwd, host=self._caller)
        opened = await self._open(session, request)
        return self._opened(opened, schema.NewSessionResponse(session_id=opened.id, **opened.options.state()))

    async def _load(self, request: schema.LoadSessionRequest) -> Result:
        opened = await self._open(self._stored(request.session_id), request)
        await opened.replay()
        return self._opened(opened, schema.LoadSessionResponse(**opened.options.state()))

    async def _resume(self, request: schema.ResumeSessionRequest) -> Result:
        opened = await self._open(self._stored(request.session_id), request)
        return self._opened(opened, schema.ResumeSessionResponse(**opened.options.state()))

    async def _fork(self, request: schema.ForkSessionRequest) -> Result:
        system_prompt(request)  # A refusal must leave no copy behind.
        opened = await self._open(await self._bridge.fork(request.session_id, request.cwd, host=self._caller), request)
        return self._opened(opened, schema.ForkSessionResponse(session_id=opened.id, **opened.options.state()))

    async def _list(self, request: schema.ListSessionsRequest) -> schema.ListSessionsResponse:
        cursor = request.cursor or "0"
        if not (cursor.isdecimal() and len(cursor) < 10):
            raise BadInput("`cursor` is not one that session/list gave. Leave it out to start from the top.")
        if request.cwd and not is_absolute(request.cwd):
            raise BadInput(f"`cwd` must be an absolute path, not {one_line(request.cwd)!r}.")
        found = self._bridge.sessions(request.cwd, PAGE + 1, int(cursor), host=self._caller)
        return schema.ListSessionsResponse(
            sessions=[_listed(session, request.cwd) for session in found[:PAGE]],
            next_cursor=str(int(cursor) + PAGE) if found[PAGE:] else None,
        )

    async def _close(self, request: schema.CloseSessionRequest) -> None:
        await self._forget(self._open_session(request.session_id).id)

    async def _delete(self, request: schema.DeleteSessionRequest) -> None:
        await self._forget(request.session_id)
        with suppress(UnknownSession):  # The protocol asks that deleting twice succeeds.
            await self._bridge.delete(request.session_id, host=self._caller)

    async def _set_mode(self, request: schema.SetSessionModeRequest) -> None:
        opened = self._open_session(request.session_id)
        await opened.options.choose("mode", request.mode_id)
        await opened.show_options()

    async def _set_option(self, request: schema.SetSessionConfigOptionSelectRequest) -> BaseModel:
        opened = self._open_session(request.session_id)
        await opened.options.choose(request.config_id, request.value)
        if request.config_id == "mode":
            await opened.view.send(schema.CurrentModeUpdate(current_mode_id=request.value))
        return schema.SetSessionConfigOptionResponse(config_options=[*opened.options.selects()])

    async def _prompt(self, request: schema.PromptRequest) -> Result:
        opened = self._open_session(request.session_id)
        response = await opened.turn(lambda: commands.answer(opened, request.prompt))
        return Result(response, lambda: self._background.start_soon(commands.refresh, opened))

    async def _cancel(self, request: schema.CancelNotification) -> None:
        self._open_session(request.session_id).cancel()

    async def _open(self, session: Session, request: Opening) -> OpenSession:
        appended = system_prompt(request)
        servers, warnings = mcp_servers(request)
        opened = self._open_sessions.get(session.id) or OpenSession(
            self._bridge, self.client, self._models, session, request.cwd, remote=self._caller.remote
        )
        self._open_sessions[session.id] = opened
        opened.system_prompt = appended
        opened.warnings += warnings
        for name in self._bridge.attach(session.id, servers, host=self._caller):
            opened.warnings.append(left_out(name, "a remote client may name a URL, but no command"))
        await self._models.look()
        for option in request.config_options or ():
            await opened.options.choose(option.config_id, str(option.value))
        return opened

    def _opened(self, opened: OpenSession, response: BaseModel) -> Result:
        """Clients drop updates for a session that they have not been told of yet."""
        return Result(response, lambda: self._background.start_soon(commands.announce, opened))

    async def _forget(self, session_id: str) -> None:
        if opened := self._open_sessions.pop(session_id, None):
            await opened.close()

    def _stored(self, session_id: str) -> Session:
        return self._bridge.session(session_id, host=self._caller)

    def _open_session(self, session_id: str) -> OpenSession:
        if session_id not in self._open_sessions:
            raise UnknownSession(
                f"Session {one_line(session_id, 60)!r} is not open. "
                "Open it with session/load or session/resume, or start one with session/new."
            )
        return self._open_sessions[session_id]


@asynccontextmanager
async def open_agent(bridge: Bridge, transport: Transport, *, remote: bool) -> AsyncIterator[AcpAgent]:
    """An agent whose connection and background work end with the block."""
    async with anyio.create_task_group() as background:
        agent = AcpAgent(bridge, transport, background, remote=remote)
        try:
            yield agent
        finally:
            # A transport that is broken may fail to close, and that must not end a server.
            with anyio.CancelScope(shield=True), suppress(Exception):
                await agent.client.connection.close()
        background.cancel_scope.cancel()


def _parse(model: type[BaseModel], params: object) -> BaseModel:
    try:
        params = scrub({} if params is None else params)
        return model.model_validate(with_readable_servers(params) if "mcp_servers" in model.model_fields else params)
    except ValidationError as error:
        raise BadInput(f"Bad parameters: {one_line(explain(error), 600)}.") from None
    except RecursionError:
        raise BadInput("The parameters are nested too deeply.") from None


def _failure(error: Exception) -> RequestError:
    match error:
        case RequestError():
            return error
        case UnknownSession():
            return RequestError(-32002, str(error))
        case BadInput():
            return RequestError(-32602, str(error))
        case BridgeError():
            text = str(error)
        case _:
            logger.error("A request failed unexpectedly.", exc_info=error)
            text = f"A fault in ossbridge: {type(error).__name__}. Its log has the details. Please report this."
    # Zed shows `details` as a clean banner; other clients show the message.
    return RequestError(-32603, text, {"details": text})


def _listed(session: Session, cwd: str | None) -> schema.SessionInfo:
    folder = cwd or scrub(str(session.cwd))
    return schema.SessionInfo(session_id=session.id, cwd=folder, title=session.title, updated_at=timestamp(session))
