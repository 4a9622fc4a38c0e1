"""The one model server of a run. It answers at once, from a script, and notes when each request came and went."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any

from rig import replies
from rig.replies import MODEL, Failure, Json, Reply

BYTES_PER_TOKEN = 4


@dataclass
class Request:
    raw: bytes
    arrived: float
    """When its last byte had been read."""
    answered: float = 0
    """When the reply began to be written. The time in between is the server's, and counts against nobody."""

    @property
    def body(self) -> Json:
        body: Json = json.loads(self.raw)
        return body

    @property
    def tokens(self) -> int:
        return len(self.raw) // BYTES_PER_TOKEN


Answerer = Callable[[Request], Reply | Failure]


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answerers: dict[str, Answerer] = {}
        self.numbers = count()

    @contextmanager
    def route(self, answerer: Answerer) -> Iterator[str]:
        """A base URL at which `answerer` is the model."""
        name = f"script{next(self.numbers)}"
        self.answerers[name] = answerer
        try:
            yield f"http://127.0.0.1:{self.server_port}/{name}/v1"
        finally:
            del self.answerers[name]


@contextmanager
def serving() -> Iterator[Server]:
    with Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def do_GET(self) -> None:
        if self.path.partition("?")[0].endswith("/models"):
            self._send_json(200, {"object": "list", "data": [{"id": MODEL, "object": "model", "owned_by": "script"}]})
        else:
            self._send_json(404, {"error": {"message": "Not found"}})

    def do_POST(self) -> None:
        request = Request(self.rfile.read(int(self.headers["Content-Length"])), time.perf_counter())
        answerer = self.server.answerers.get(self.path.split("/")[1])
        reply = answerer(request) if answerer else Failure(404, {"message": "Not found"})
        if isinstance(reply, Failure):
            self._send_json(reply.status, {"error": reply.error})
        elif request.body.get("stream"):
            self._send_stream(request, reply)
        else:
            self._send_json(200, replies.whole_chat(reply, next(self.server.numbers), request.tokens))

    def _send_json(self, status: int, body: Json) -> None:
        data = json.dumps(body).encode()
        self._begin(status, {"Content-Type": "application/json", "Content-Length": str(len(data))})
        self.wfile.write(data)

    def _send_stream(self, request: Request, reply: Reply) -> None:
        stream = replies.responses_stream if self.path.endswith("/responses") else replies.chat_stream
        events = [event.encode() for event in stream(reply, next(self.server.numbers), request.tokens)]
        chunks = b"".join(b"%x\r\n%s\r\n" % (len(event), event) for event in events)
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        request.answered = time.perf_counter()
        self.wfile.write(chunks if reply.cut else chunks + b"0\r\n\r\n")
        self.close_connection |= reply.cut

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
