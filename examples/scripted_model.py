"""Stands in for a model server, in demo.py and the manual. It plays fixed replies for the sample projects.

python3 examples/scripted_model.py [PORT]
"""

import json
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def tool(name: str, **arguments: str) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": name, "type": "function", "function": function}]}


UTC = {"import datetime": "import datetime, timezone", "utcnow()": "now(timezone.utc)"}

# By words of the prompt: files, each with its replacements. A reply makes the first that changes the code it is shown.
REWRITES = {
    # The first fix is only half of one, so that the demo shows what happens when a model stops too early.
    "Fix slugify": [("slug.py", {'0-9]"': '0-9]+"'}), ("slug.py", {"lower())\n": 'lower()).strip("-")\n'})],
    "failing test": [("shop/money.py", {"{cents % 100}": "{cents % 100:02}"})],
    "type annotations": [
        ("shop/money.py", {"def price(cents):": "def price(cents: int) -> str:"}),
        ("shop/shipping.py", {"def shipping(cents):": "def shipping(cents: int) -> int:"}),
        ("shop/cart.py", {"def total(prices):": "def total(prices: list[int]) -> str:"}),
    ],
    # The last forgets its import, so that the manual shows failed work staying out of the files.
    "deprecated utcnow": [
        ("reports/daily.py", UTC),
        ("reports/monthly.py", UTC),
        ("reports/yearly.py", {"utcnow()": "now(timezone.utc)"}),
    ],
    "Import timezone": [("reports/yearly.py", UTC)],
}

SHIPPING_TEST = """\
Create tests/test_shipping.py
```python
import unittest

from shop.shipping import shipping


class Shipping(unittest.TestCase):
    def test_it_is_free_from_fifty(self):
        self.assertEqual([shipping(4999), shipping(5000)], [495, 0])
```"""

# By words of the prompt: the replies, in order, to requests that offer tools.
CONVERSATIONS = {
    "deprecated utcnow": (
        tool("edit_file", path="reports/yearly.py", old_string="utcnow()", new_string="now(timezone.utc)"),
        {"content": "Replaced the deprecated call."},
    ),
    "write to the database": ({"content": "false"},),
    "shipping free": (
        tool("read_file", path="shop/shipping.py"),
        {"content": "For goods of 50.00 or more: `if cents >= 5000:` at shop/shipping.py:2."},
    ),
}
UNKNOWN = {"content": "I cannot do this: my script has no reply for it."}


def rewrite(asked: str) -> dict[str, Any]:
    """The reply to a request without tools."""
    if "Test the shipping" in asked:
        return {"content": SHIPPING_TEST}
    offered = asked.partition("Code that you may change:")[2]
    shown = dict(re.findall(r"^(\S+)\n```python\n(.*?)^```", offered, re.MULTILINE | re.DOTALL))
    edits = [edit for words, edits in REWRITES.items() if words in asked for edit in edits]
    for path, replacements in edits:
        code = shown.get(path, "")
        for old, new in replacements.items():
            code = code.replace(old, new)
        if code != shown.get(path, ""):
            return {"content": f"{path}\n```python\n{code}```"}
    return UNKNOWN


def reply_to(request: dict[str, Any]) -> dict[str, Any]:
    messages = request["messages"]
    asked = "\n".join(str(message["content"]) for message in messages if message["role"] == "user")
    if not request.get("tools"):
        return rewrite(asked)
    script = next((script for words, script in CONVERSATIONS.items() if words in asked), (UNKNOWN,))
    turn = sum(message["role"] == "assistant" for message in messages)
    return script[min(turn, len(script) - 1)]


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
        delta = reply_to(request)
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
