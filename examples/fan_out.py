"""An orchestrator that gives one job to `ossbridge serve` for each of several folders, all at once.

    OSSBRIDGE_TOKEN=... uv run examples/fan_out.py "Add type annotations" /srv/api /srv/worker --check "mypy ."

A task that does not complete is undone, so each folder ends either done or as it was. The folders are paths on the
server's machine, and none may lie inside another: tasks that write to one workspace take turns.
"""

import argparse
import os
import sys
from typing import Any

import anyio
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def delegate(client: Client, task: dict[str, Any], completed: list[str]) -> None:
    receipt = (await client.call_tool("run_task", task)).structured_content
    while receipt["status"] == "running":
        receipt = (await client.call_tool("get_task", {"session_id": receipt["session_id"]})).structured_content

    changed = [change["path"] for change in receipt.get("changes", ())]
    notes = [*receipt.get("warnings", ()), receipt.get("error")]
    if receipt["status"] == "completed":
        completed.append(task["cwd"])
    elif changed:
        undo = await client.call_tool("undo_task", {"session_id": receipt["session_id"]})
        notes.append(f"Not undone: {undo.structured_content['error']}" if undo.is_error else "Undone.")
    headline = f"{task['cwd']}: {receipt['status']}, changed {', '.join(changed) or 'nothing'}"
    print(headline, *filter(None, notes), sep="\n    ")


async def main(options: argparse.Namespace, token: str) -> bool:
    completed: list[str] = []
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
        # The SDK reports a wrong token or URL without its cause.
        try:
            if (reply := await http.options(options.url)).status_code in (401, 404, 421):
                print(reply.text, file=sys.stderr)
                return False
        except httpx2.TransportError as error:
            print(f"Cannot reach {options.url}: {error}. Start `ossbridge serve`.", file=sys.stderr)
            return False
        async with (
            Client(streamable_http_client(options.url, http_client=http)) as client,
            anyio.create_task_group() as tasks,
        ):
            for folder in options.folders:
                task = {"prompt": options.prompt, "cwd": folder, "check": options.check}
                tasks.start_soon(delegate, client, task, completed)
    return len(completed) == len(options.folders)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt")
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--check", help="a command that exits 0 when the work is right")
    parser.add_argument("--url", default="http://127.0.0.1:8377/mcp")
    options = parser.parse_args()
    token = os.environ.get("OSSBRIDGE_TOKEN") or parser.error("set OSSBRIDGE_TOKEN to the server's token")
    sys.exit(0 if anyio.run(main, options, token) else 1)
