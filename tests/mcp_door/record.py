"""Asks the real server what `idle` answers in its place. To save that: just answers"""

import json
from collections.abc import AsyncIterator, Sequence
from typing import Any

import anyio
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from ossbridge import Bridge, Settings
from ossbridge_mcp.idle import ANSWERS, CAPABILITIES, VERSION
from ossbridge_mcp.lines import serve_lines

METHODS = ("ping", "tools/list", "resources/list", "resources/templates/list", "prompts/list")


async def answers() -> dict[str, Any]:
    replies: list[dict[str, Any]] = []

    async def places(requests: dict[str, dict[str, Any]]) -> dict[str, int]:
        messages = [{"jsonrpc": "2.0", "id": name, "method": name, "params": one} for name, one in requests.items()]
        received = {reply.pop("id"): reply for reply in await replies_to([json.dumps(m).encode() for m in messages])}
        for method in requests:
            del received[method]["jsonrpc"]
            if received[method] not in replies:
                replies.append(received[method])
        return {method: replies.index(received[method]) for method in requests}

    # Before `initialize` a connection has no version.
    handshake, modern, refused = {"": await places({"ping": {}})}, {}, {}
    probe = {"server/discover": {"_meta": {VERSION: MODERN_PROTOCOL_VERSIONS[-1], CAPABILITIES: {}}}}
    for version in HANDSHAKE_PROTOCOL_VERSIONS:
        opening = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "record", "version": "1"}}
        handshake[version] = await places({"initialize": opening} | {method: {} for method in METHODS})
        refused[version] = (await places(probe | {"initialize": opening}))["initialize"]
    for version in MODERN_PROTOCOL_VERSIONS:
        envelope = {"_meta": {VERSION: version, CAPABILITIES: {}}}
        modern[version] = await places(dict.fromkeys(("server/discover", *METHODS), envelope))
    return {"handshake": handshake, "modern": modern, "refused": refused, "replies": replies}


async def replies_to(requests: Sequence[bytes]) -> list[dict[str, Any]]:
    """The SDK's, on one connection. Each request waits for the reply to the one before."""
    replies: list[dict[str, Any]] = []
    replied = anyio.Semaphore(0)

    async def lines() -> AsyncIterator[bytes]:
        for request in requests:
            yield request
            await replied.acquire()

    async def send(line: bytes) -> None:
        replies.append(json.loads(line))
        replied.release()

    async with Bridge(Settings()) as bridge:
        await serve_lines(bridge, lines(), send)
    return replies


if __name__ == "__main__":
    ANSWERS.write_text(json.dumps(anyio.run(answers), indent=1) + "\n")
