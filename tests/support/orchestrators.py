"""A scripted model for the real Claude Code (Anthropic Messages), Codex (OpenAI Responses) and Gemini CLI."""

import json
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from support.offline import bare_environment
from support.scripted import Failure, ScriptedServer, Turn, say

CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[feedback]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
"""


class ScriptedOrchestrator(ScriptedServer):
    """Plays the steps of `support.scripted`; a step may be a function of the request's body.

    Name an MCP tool `mcp__SERVER__TOOL` for both clients. A request that `is_aside`, such as one for a title, takes no
    step. `results` holds the text of each tool result that the model has been shown, in order.
    """

    def __init__(self):
        super().__init__()
        self.otherwise = Failure(400, {"error": {"type": "invalid_request_error", "message": "the script has run out"}})
        self.is_aside = lambda body: not body.get("tools")
        self._results = {}
        self._http.RequestHandlerClass = _Handler

    @property
    def results(self):
        return list(self._results.values())

    def claude_environment(self, folder, **variables):
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
        model = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": "dummy"}
        return bare_environment(folder, **dict.fromkeys(quiet, "1"), **model, **variables)

    def codex_environment(self, folder, **variables):
        """Also writes ~/.codex/config.toml in the fresh home."""
        environment = bare_environment(folder, SCRIPTED_KEY="dummy", **variables)
        config = Path(environment["HOME"], ".codex/config.toml")
        config.parent.mkdir(exist_ok=True)
        config.write_text(CODEX_CONFIG.format(url=self.url))
        return environment

    def gemini_environment(self, folder, servers):
        """Also writes ~/.gemini/settings.json in the fresh home, with the `mcpServers` of `servers`."""
        model = {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": "dummy"}
        environment = bare_environment(folder, **model, GEMINI_CLI_TRUST_WORKSPACE="true")
        config = Path(environment["HOME"], ".gemini/settings.json")
        config.parent.mkdir(exist_ok=True)
        quiet = {"general": {"enableAutoUpdate": False}, "privacy": {"usageStatisticsEnabled": False}}
        config.write_text(json.dumps(servers | quiet | {"security": {"auth": {"selectedType": "gemini-api-key"}}}))
        return environment

    def answer(self, body):
        if self.is_aside(body):
            return say("An aside")
        self.requests.append(body)
        self._results.update(_tool_results(body))
        step = self._steps.popleft() if self._steps else self.otherwise
        step = step(body) if callable(step) else step
        if isinstance(step, Turn) and step.hold:
            self._holds.append(step.hold)
            step.hold.wait()
        return step


def _tool_results(body):
    def text(content):
        return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)

    blocks = [block for m in body.get("messages", ()) if isinstance(m["content"], list) for block in m["content"]]
    for item in (*blocks, *body.get("input", ())):
        if item.get("type") == "tool_result":
            yield item["tool_use_id"], text(item.get("content", ""))
        elif item.get("type") == "function_call_output":
            yield item["call_id"], text(item["output"])
    parts = (part for content in body.get("contents", ()) for part in content["parts"])
    for index, result in enumerate(part["functionResponse"] for part in parts if "functionResponse" in part):
        yield index, "\n".join(result["response"].values())


def messages_events(turn, body, number):
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    yield "message_start", {"message": message | {"usage": usage}}
    blocks = []
    if turn.reasoning:
        empty = {"type": "thinking", "thinking": "", "signature": "scripted"}
        blocks.append((empty, {"type": "thinking_delta", "thinking": turn.reasoning}))
    if turn.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": turn.text}))
    for index, (name, arguments) in enumerate(turn.calls):
        empty = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": {}}
        blocks.append((empty, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}))
    for index, (empty, delta) in enumerate(blocks):
        yield "content_block_start", {"index": index, "content_block": empty}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": {"stop_reason": "tool_use" if turn.calls else "end_turn"}, "usage": usage}
    yield "message_stop", {}


def responses_events(turn, body, number):
    yield "response.created", {"response": {"id": f"resp_{number}"}}
    if turn.text:
        message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": []}
        yield "response.output_item.added", {"item": message}
        yield "response.output_text.delta", {"item_id": message["id"], "delta": turn.text}
        content = [{"type": "output_text", "text": turn.text}]
        yield "response.output_item.done", {"item": message | {"content": content}}
    for index, (name, arguments) in enumerate(turn.calls):
        namespace, _, tool = name.rpartition("__")
        item = {"type": "function_call", "call_id": f"call_{number}_{index}", "name": tool}
        item |= {"arguments": json.dumps(arguments)} | ({"namespace": namespace} if namespace else {})
        yield "response.output_item.done", {"item": item}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield "response.completed", {"response": {"id": f"resp_{number}", "usage": usage}}


def gemini_events(turn, body, number):
    parts = [{"text": turn.text}] if turn.text else []
    parts += [{"functionCall": {"name": name.replace("__", "_"), "args": arguments}} for name, arguments in turn.calls]
    yield "message", {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        script, path = self.server.script, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        wire = {"/v1/messages": messages_events, "/v1/responses": responses_events}.get(path)
        is_gemini = path.endswith(":streamGenerateContent")
        wire = gemini_events if is_gemini else wire
        if path == "/v1/messages/count_tokens":
            self._reply(200, "application/json", '{"input_tokens": 100}')
        elif not wire:
            self.send_error(404)
        elif isinstance(step := script.answer(body), Failure):
            self._reply(step.status, "application/json", json.dumps(step.body))
        else:
            events = wire(step, body, len(script.requests))
            lines = (f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n" for kind, fields in events)
            if is_gemini:
                lines = (f"data: {json.dumps(fields)}\n\n" for _, fields in events)
            self._reply(200, "text/event-stream", "".join(lines))

    def _reply(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
