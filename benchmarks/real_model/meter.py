"""Stands between a harness and the model server. It counts and records each request, and holds both to one limit."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any

import httpx2


@dataclass
class Meter:
    """One task's use of the model. Limits in tokens and requests do not depend on the machine or its load."""

    url: str
    log: Path
    most_tokens: int
    most_requests: int
    requests: int = 0
    prompt_tokens: int = 0
    output_tokens: int = 0
    last_reply: str = ""

    @property
    def is_spent(self) -> bool:
        return self.requests >= self.most_requests or self.output_tokens >= self.most_tokens

    @contextmanager
    def listening(self, socket: Path) -> Iterator[None]:
        with ThreadingUnixStreamServer(str(socket), lambda *given: _Handler(self, *given)) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()

    def generate(self, path: str, body: dict[str, Any]) -> Iterator[httpx2.Response | str]:
        """The server's response, and then each line of its stream."""
        room = self.most_tokens - self.output_tokens
        body |= {"max_tokens": min(body.get("max_tokens") or room, room), "stream_options": {"include_usage": True}}
        self.requests += 1
        pieces: list[str] = []
        usage: dict[str, int] = {}
        try:
            with httpx2.stream("POST", self.url + path, json=body, timeout=None, trust_env=False) as response:
                yield response
                for line in response.iter_lines():
                    event = json.loads(line[5:]) if line.startswith("data: {") else {}
                    usage = event.get("usage") or usage
                    pieces += filter(None, map(_written, event.get("choices") or ()))
                    yield line
        finally:
            # A stream that the harness broke off has no count, but about one token in each piece.
            self.output_tokens += usage.get("completion_tokens", len(pieces))
            self.prompt_tokens += usage.get("prompt_tokens", 0)
            self.last_reply = "".join(pieces)
            with self.log.open("a") as log:
                print(json.dumps({"request": body, "reply": self.last_reply, "usage": usage}), file=log)


def _written(choice: dict[str, Any]) -> str:
    delta = choice.get("delta") or {}
    calls = "".join(call.get("function", {}).get("arguments") or "" for call in delta.get("tool_calls") or ())
    return str(choice.get("text") or delta.get("content") or delta.get("reasoning_content") or calls)


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, meter: Meter, *given: Any) -> None:
        self.meter = meter
        super().__init__(*given)

    def do_GET(self) -> None:
        self._pass_on(b"")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("completions"):
            self._pass_on(body)
        elif self.meter.is_spent:
            self._begin(400, "application/json")
            self.wfile.write(b'{"error": {"message": "The benchmark allows this task no more."}}')
        else:
            with suppress(ConnectionError):
                for one in self.meter.generate(self.path, json.loads(body)):
                    if isinstance(one, str):
                        self.wfile.write(f"{one}\n".encode())
                    else:
                        self._begin(one.status_code, one.headers["Content-Type"])

    def _pass_on(self, body: bytes) -> None:
        headers = {"Content-Type": "application/json"}
        url = self.meter.url + self.path
        response = httpx2.request(self.command, url, content=body, headers=headers, timeout=None, trust_env=False)
        self._begin(response.status_code, "application/json")
        self.wfile.write(response.content)

    def _begin(self, status: int, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
