"""The SDK's own client, on a real `ossbridge mcp`."""

import os

from mcp import Client, StdioServerParameters

from support.outside import OSSBRIDGE


def stdio(era="auto", *, cwd=None, env=None, **options):
    """Use it in `async with`. `era` is "auto", which is 2026-07-28, or "legacy"."""
    server = StdioServerParameters(command=OSSBRIDGE, args=["mcp"], env=os.environ | (env or {}), cwd=cwd)
    return Client(server, mode=era, **options)


async def use(client, tool, **arguments):
    """The structured result of a call that must not be an error."""
    result = await client.call_tool(tool, {name: os.fspath(v) if name == "cwd" else v for name, v in arguments.items()})
    assert not result.is_error, result.content[0].text
    return result.structured_content
