"""Stands in for a model server, in demo.py and the quickstart. It plays fixed replies for the sample projects.

python3 examples/scripted_model.py [PORT]
"""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def tool(name: str, **arguments: str) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": name, "type": "function", "function": function}]}


# The first fix is only half of one, so that the demo shows what happens when a model says "done" too early.
REPLIES = (
    tool("read_file", path="slug.py"),
    tool("edit_file", path="slug.py", old_string="0-9]", new_string="0-9]+"),
    {"content": "Fixed: a run of other characters now becomes one hyphen."},
    tool("edit_file", path="slug.py", old_string="title.lower())", new_string='title.lower()).strip("-")'),
    {"content": "A run of other characters becomes one hyphen, and the ends are stripped."},
)

# One of these fixes is wrong, so that the quickstart shows failed work staying out of the files.
SHOP = {
    "money.py": ("{cents % 100}", "{cents % 100:02}"),
    "stock.py": ("held > wanted", "held >= wanted"),
    "boxes.py": ("items // size", "items // size + 1"),
}


def replies(messages: list[dict[str, Any]]) -> tuple[dict[str, Any], ...]:
    asked = " ".join(str(message["content"]) for message in messages if message["role"] == "user")
    for path, (old, new) in SHOP.items():
        if f"doctest {path}" in asked:
            return tool("edit_file", path=path, old_string=old, new_string=new), {"content": f"Fixed {path}."}
    return REPLIES


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/v1/models":
            self.reply("application/json", json.dumps({"data": [{"id": "scripted", "max_model_len": 32768}]}))
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            self.send_error(404)
            return
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        script = replies(request["messages"])
        delta = script[min(turn, len(script) - 1)]
        choice = {"index": 0, "delta": delta, "finish_reason": "stop" if "content" in delta else "tool_calls"}
        self.reply("text/event-stream", f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n")

    def reply(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments: Any) -> None:
        pass


@contextmanager
def scripted_model() -> Iterator[str]:
    """Yields its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8399), Handler) as standalone:
        print(f"export GPT_OSS_SERVER_URL=http://127.0.0.1:{standalone.server_port}", flush=True)
        standalone.serve_forever()
