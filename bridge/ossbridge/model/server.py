"""The model server, and one model on it."""

import json
from dataclasses import dataclass
from typing import Any

import httpx2
from anyio.abc import TaskGroup

from ossbridge.errors import BadInput, ContextOverflow, ServerError, ServerUnavailable
from ossbridge.events import TextDelta, ThoughtDelta
from ossbridge.model.messages import Assistant, Draft, Message, RawCall, Request, Sink, Tokens, ToolResult
from ossbridge.settings import LOCAL_AGENT, Settings, WireName


@dataclass(frozen=True)
class ModelInfo:
    id: str
    agent: str = LOCAL_AGENT
    context_window: int | None = None
    default: bool = False


@dataclass(frozen=True)
class ServerInfo:
    url: str
    kind: str
    models: tuple[ModelInfo, ...]


@dataclass
class Model:
    """One model on the server. Tasks share it, and with it a window that one of them has learned."""

    client: httpx2.AsyncClient
    id: str
    url: str
    window: int | None
    slots: int | None
    """How many requests the server runs at once; None if it batches any number."""
    wire: WireName = "chat"

    @property
    def is_gpt_oss(self) -> bool:
        return "gpt-oss" in self.id.lower()

    async def complete(self, request: Request, sink: Sink) -> Draft:
        """One generation. Outages are retried here; `ContextOverflow` and `MalformedReply` are the caller's."""
        body: dict[str, Any] = {
            "model": self.id,
            "messages": [{"role": "system", "content": request.system}, *map(_message, request.messages)],
            "stream": True,
            "max_tokens": request.max_tokens,
        }
        if request.tools:
            specs = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools)
            body["tools"] = [{"type": "function", "function": spec} for spec in specs]
        text, reasoning, finish, tokens = "", "", None, Tokens()
        calls: dict[int, RawCall] = {}
        async with self.client.stream("POST", f"{self.url}/v1/chat/completions", json=body) as response:
            if response.is_error:
                error = json.loads(await response.aread())["error"]
                if "n_ctx" in error:
                    raise ContextOverflow(error["message"], error["n_ctx"], error["n_prompt_tokens"])
                raise ServerError(error["message"])
            async for line in response.aiter_lines():
                if not line.startswith("data: {"):
                    continue
                chunk = json.loads(line[6:])
                if usage := chunk.get("usage"):
                    tokens = Tokens(usage["prompt_tokens"], 0, usage["completion_tokens"])
                for choice in chunk["choices"]:
                    delta, finish = choice["delta"], choice.get("finish_reason") or finish
                    if piece := delta.get("reasoning_content"):
                        reasoning += piece
                        await sink(ThoughtDelta(piece))
                    if piece := delta.get("content"):
                        text += piece
                        await sink(TextDelta(piece))
                    for part in delta.get("tool_calls", ()):
                        call, function = calls.get(part["index"], RawCall("", "")), part["function"]
                        calls[part["index"]] = RawCall(
                            call.name or function["name"], call.arguments + function.get("arguments", "")
                        )
        if not finish:
            raise ServerUnavailable("The model server's stream ended early.")
        return Draft(text, reasoning, tuple(calls.values()), "length" if finish == "length" else "stop", tokens)


def _message(message: Message) -> dict[str, Any]:
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call.id, "content": message.text}
    if not isinstance(message, Assistant):
        return {"role": "user", "content": message.text}
    body: dict[str, Any] = {"role": "assistant", "content": message.text, "reasoning_content": message.reasoning}
    if call := message.call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        body["tool_calls"] = [{"id": call.id, "type": "function", "function": function}]
    return body


class ModelServer:
    """Makes no request until it is asked something. `background` lives as long as the Bridge."""

    def __init__(self, settings: Settings, background: TaskGroup) -> None:
        self._settings = settings
        self._url = settings.server_url or "http://localhost:8000"
        self._client = httpx2.AsyncClient(timeout=None)

    async def describe(self, sink: Sink | None = None) -> ServerInfo:
        try:
            listed = (await self._client.get(f"{self._url}/v1/models")).json()["data"]
        except httpx2.TransportError:
            raise ServerUnavailable(f"No model server answers at {self._url}. Set GPT_OSS_SERVER_URL.") from None
        models = (
            ModelInfo(model["id"], context_window=model.get("max_model_len"), default=model is listed[0])
            for model in listed
        )
        return ServerInfo(self._url, "openai", tuple(models))

    async def model(self, name: str | None, sink: Sink) -> Model:
        """The model that `name` matches, or the default one."""
        name = name or self._settings.model
        for model in (await self.describe()).models:
            if model.id == name or (model.default and not name):
                window = self._settings.context_window or model.context_window
                return Model(self._client, model.id, self._url, window, self._settings.slots)
        raise BadInput(f"The server has no model {name!r}. See `ossbridge models`.")

    async def aclose(self) -> None:
        await self._client.aclose()
