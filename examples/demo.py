"""An MCP client delegates a bug fix to ossbridge, reads the receipt, and undoes the fix.

    uv run examples/demo.py

It uses your model server if one answers, and otherwise a scripted model. It works on a copy of examples/sample.
"""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters
from mcp_types import CallToolResult, ElicitResult, TextContent
from scripted_model import scripted_model

PROMPT = "The tests in test_slug.py fail. Fix slugify in slug.py, and leave the tests as they are."
CHECK = f"{shlex.quote(sys.executable)} -B -m unittest -q"


def ossbridge(*, scripted: bool = False, **variables: str) -> Client:
    async def permit(context: Any, form: Any) -> ElicitResult:
        """ossbridge asks before it runs a command outside the sandbox, as it must where none works."""
        print(f"\n{form.message}")
        if scripted:
            print("Allowed: the scripted model runs nothing but the sample's tests.")
        elif not sys.stdin.isatty() or await anyio.to_thread.run_sync(input, "Allow it? [y/N] ") not in ("y", "Y"):
            return ElicitResult(action="decline")
        return ElicitResult(action="accept", content={"allow": "always"})

    arguments = ["-m", "ossbridge_cli", "mcp"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=os.environ | variables)
    return Client(server, elicitation_callback=permit)


def text(result: CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if isinstance(block, TextContent))


async def delegate(client: Client, project: Path) -> bool:
    last = None

    async def show(progress: float, total: float | None, message: str | None) -> None:
        nonlocal last
        if message != last:
            print(f"  ... {(last := message)}")

    print(f"\n> run_task: {PROMPT}")
    task = {"prompt": PROMPT, "cwd": str(project), "check": CHECK}
    result = await client.call_tool("run_task", task, progress_callback=show)
    session = {"session_id": result.structured_content.get("session_id")}
    while result.structured_content["status"] == "running":
        result = await client.call_tool("get_task", session, progress_callback=show)
    print(f"\n{text(result)}")
    if result.structured_content.get("changes"):
        print(f"\n> undo_task\n\n{text(await client.call_tool('undo_task', session))}")
    return bool(result.structured_content["status"] == "completed")


async def main(folder: Path) -> bool:
    project = Path(shutil.copytree(Path(__file__).with_name("sample"), folder / "sample"))
    async with ossbridge(OSSBRIDGE_LAUNCH="false") as client:
        listed = (await client.call_tool("list_models")).structured_content
        if "server" in listed:
            print(f"Using your model server at {listed['server']['url']}.")
            return await delegate(client, project)
    print(f"{listed['error']}\nUsing a scripted model instead. This shows ossbridge at work, not a model's ability.")
    with scripted_model() as url:
        settings = {"home": str(folder / "home"), "server_url": url, "model": "scripted", "wire": "chat"}
        variables = {f"OSSBRIDGE_{name.upper()}": value for name, value in settings.items()}
        async with ossbridge(scripted=True, **variables) as client:
            return await delegate(client, project)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ossbridge-demo-") as temporary:
        sys.exit(0 if anyio.run(main, Path(temporary)) else 1)
