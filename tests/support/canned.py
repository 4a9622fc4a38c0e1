"""An HTTP server on loopback that answers each route with the very bytes that a test gives it."""

import json
import select
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SILENCE = object()
"""As a chunk: nothing more is sent until the client hangs up."""
RESET = object()
"""As a chunk: the connection is closed in the middle of the body."""


@dataclass
class Answer:
    chunks: object
    """Text or bytes, each sent by itself. A float is a pause in seconds."""
    status: int = 200
    kind: str = "text/event-stream"
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    path: str
    headers: dict
    data: bytes
    port: int

    @property
    def body(self):
        return json.loads(self.data)


def as_json(body, status=200, **headers):
    return Answer([json.dumps(body)], status, "application/json", headers)


def error(status, message, **more):
    return as_json({"error": {"message": message, **more}}, status)


def event(body):
    return f"data: {json.dumps(body)}\n\n"


def sse(*events):
    return Answer([*map(event, events), "data: [DONE]\n\n"])


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def chat(text="Done."):
    return sse(delta(content=text), delta("stop"))


def completion(text, finish="stop"):
    pieces = [{"choices": [{"text": text[start : start + 7]}]} for start in range(0, len(text), 7)]
    return sse(*pieces, {"choices": [{"text": "", "finish_reason": finish}]})


def listing(*names, owner="test", **more):
    return as_json({"data": [{"id": name, "owned_by": owner, **more} for name in names]})


class CannedServer(ThreadingHTTPServer):
    """A route holds an `Answer`, a function from `Seen` to one, or a list of those whose last is repeated."""

    block_on_close = False

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes = {"/v1/models": listing("gpt-oss-20b")}
        self.seen = []
        self.hung_up = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def posts(self, path):
        return [seen.body for seen in self.seen if seen.path == path]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        data = self.rfile.read(length := int(self.headers["Content-Length"] or 0))
        if len(data) < length:  # The client gave up between its headers and its body.
            return
        seen = Seen(self.path.partition("?")[0], dict(self.headers), data, self.client_address[1])
        self.server.seen.append(seen)
        answer = self.server.routes.get(seen.path, Answer(["404 page not found"], 404, "text/plain"))
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        answer = answer(seen) if callable(answer) else answer
        self.send_response(answer.status)
        for name, value in {"Content-Type": answer.kind, "Transfer-Encoding": "chunked", **answer.headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self._send(answer.chunks)

    do_GET = do_POST

    def _send(self, chunks):
        for chunk in chunks:
            if chunk is SILENCE and select.select([self.connection], [], [], 120)[0]:
                self.server.hung_up.set()
            if chunk is SILENCE or chunk is RESET:
                self.close_connection = True
                return
            if isinstance(chunk, float):
                time.sleep(chunk)
            elif data := chunk.encode() if isinstance(chunk, str) else chunk:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments):
        pass
