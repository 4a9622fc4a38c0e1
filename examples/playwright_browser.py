"""Lets the model drive a real browser, by attaching Playwright's MCP server.

    uv run examples/playwright_browser.py

It serves a small page on loopback and asks your model to try it out. It needs a model server, Node and Chromium.
docs/extra-tools.md shows the same server in config.toml, where every front end gets it.
"""

import os
import shutil
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import anyio

from ossbridge import Bridge, BridgeError, Host, McpServer, Receipt, Settings, events

PAGE = """<!doctype html><title>Shop</title><link rel="icon" href="data:,">
<button onclick="total.textContent = `Total: ${0.1 + 0.2}`">Add both items</button>
<p id="total">Total: 0</p>
"""


class Printer(Host):
    async def observe(self, event: events.Event) -> None:
        if isinstance(event, events.ToolStarted):
            print(event.title, file=sys.stderr)


def playwright(chromium: str, output: Path) -> McpServer:
    installed = shutil.which("playwright-mcp")
    command = [installed] if installed else ["npx", "--yes", "@playwright/mcp@0.0.83"]
    command += ["--headless", "--isolated", "--executable-path", chromium, "--output-dir", str(output)]
    if os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium's own sandbox does not start as root.
    # Trusted, because nobody is here to ask. A browser can reach whatever this machine can.
    return McpServer(command=tuple(command), trust="all")


async def try_out(url: str, workspace: Path, browser: McpServer) -> Receipt:
    async with Bridge(Settings.load(mcp_servers={"playwright": browser})) as bridge:
        prompt = f"Open {url} in the browser, press its button, and tell me what a customer would find odd."
        return await bridge.run(prompt, cwd=workspace, mode="auto", host=Printer())


def main() -> None:
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or sys.exit("Install Chromium first.")
    with tempfile.TemporaryDirectory() as workspace, tempfile.TemporaryDirectory() as output:
        Path(workspace, "index.html").write_text(PAGE)
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=workspace)) as site:
            threading.Thread(target=site.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{site.server_port}/"
            try:
                receipt = anyio.run(try_out, url, Path(workspace), playwright(chromium, Path(output)))
            except BridgeError as error:
                sys.exit(str(error))
            finally:
                site.shutdown()
    print(receipt.to_text())
    sys.exit(receipt.status != "completed")


if __name__ == "__main__":
    main()
