"""A Chat Completions server on loopback that plays a script. It measures the harness, never a model."""

import json
import sys
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Turn:
    """One reply. `calls` holds (name, arguments); arguments that are a string are sent as they are."""

    text: str = ""
    reasoning: str = ""
    calls: tuple = ()
    finish: str | None = "auto"
    """None cuts the stream short."""
    hold: threading.Event | None = None
    """Nothing is sent until this is set."""


@dataclass
class Failure:
    status: int
    body: dict = field(default_factory=lambda: {"error": {"message": "scripted failure"}})


def say(text, **more):
    return Turn(text, **more)


def call(name, /, reasoning="", **arguments):
    return Turn(reasoning=reasoning, calls=((name, arguments),))


def shell(script, **more):
    return call("exec", cmd=["bash", "-lc", script], **more)


def write(path, content):
    return call("write_file", path=path, content=content)


def hang():
    """A reply that does not come until the server stops."""
    return Turn("late", hold=threading.Event())


def count_tokens(body):
    """Reasoning comes under two names, of which a server reads one."""
    messages = [{key: value for key, value in message.items() if key != "reasoning"} for message in body["messages"]]
    return len(json.dumps([messages, body.get("tools", [])])) // 4


class ScriptedServer:
    """`play(*steps)` queues replies. A step may be a function of the request's body; `otherwise` follows the last."""

    def __init__(self, models=("gpt-oss-20b",), window=131072):
        self.models = list(models)
        self.window = window
        self.advertise = True
        self.requests = []
        self.otherwise = Failure(400, {"error": {"message": "the script has run out"}})
        self._steps = deque()
        self._holds = []
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def play(self, *steps):
        self._steps.extend(steps)

    def last_message(self, request=-1):
        return self.requests[request]["messages"][-1]["content"]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        for hold in self._holds:
            hold.set()
        self._http.shutdown()
        self._http.server_close()

    def answer(self, body):
        if (tokens := count_tokens(body)) > self.window:
            message = f"request ({tokens} tokens) exceeds the available context size ({self.window} tokens)"
            error = {"message": message, "type": "exceed_context_size_error", "n_prompt_tokens": tokens}
            return Failure(400, {"error": error | {"code": 400, "n_ctx": self.window}})
        self.requests.append(body)
        step = self._steps.popleft() if self._steps else self.otherwise
        step = step(body) if callable(step) else step
        if isinstance(step, Turn) and step.hold:
            self._holds.append(step.hold)
            step.hold.wait()
        return step


def chunks(turn, body):
    def chunk(delta, finish=None):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    for key, text in (("reasoning_content", turn.reasoning), ("content", turn.text)):
        for start in range(0, len(text), 16):
            yield chunk({key: text[start : start + 16]})
    for index, (name, arguments) in enumerate(turn.calls):
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        yield chunk({"tool_calls": [{"index": index, "id": f"call{index}", "type": "function", "function": function}]})
    if turn.finish:
        yield chunk({}, turn.finish if turn.finish != "auto" else "tool_calls" if turn.calls else "stop")
        written = len(turn.text + turn.reasoning + str(turn.calls)) // 4 + 1
        yield {"choices": [], "usage": {"prompt_tokens": count_tokens(body), "completion_tokens": written}}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False

    def handle_error(self, request, client_address):
        """A client that hangs up is part of many tests."""
        if not isinstance(sys.exception(), (ConnectionError, json.JSONDecodeError)):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        script = self.server.script
        if self.path != "/v1/models":
            return self._send(404, "application/json", '{"error": {"message": "not found"}}')
        window = {"max_model_len": script.window} if script.advertise else {}
        listed = [{"id": name, "object": "model", "owned_by": "script", **window} for name in script.models]
        return self._send(200, "application/json", json.dumps({"object": "list", "data": listed}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self._send(404, "application/json", '{"error": {"message": "not found"}}')
        step = self.server.script.answer(body)
        if isinstance(step, Failure):
            return self._send(step.status, "application/json", json.dumps(step.body))
        events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks(step, body))
        return self._send(200, "text/event-stream", events + ("data: [DONE]\n\n" if step.finish else ""))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
