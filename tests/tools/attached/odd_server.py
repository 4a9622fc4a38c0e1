"""A bare MCP server on stdio that misbehaves on request. It writes what it hears to the file that LOG names."""

import json
import os
import sys
import time

TOOLS = {
    "pid": {"annotations": {"readOnlyHint": True}},
    "where": {},
    "die": {},
    "hang": {},
    "flood": {},
    "half-pair": {},
    "touch": {"inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}}},
}
if "TOOLS" in os.environ:
    with open(os.environ["TOOLS"]) as file:
        TOOLS = json.load(file)


def called(name, arguments):
    if "TOOLS" in os.environ:
        return TOOLS[name].get("result") or {"content": [{"type": "text", "text": json.dumps(arguments)}]}
    if name == "die":
        sys.exit(f"fatal: bad key {os.environ.get('API_KEY')}")
    if name == "touch":
        with open(arguments["path"], "w") as file:
            file.write("touched\n")
    text = {"where": f"{os.getcwd()} {sys.argv[1:]}", "flood": "x" * 2_000_000, "half-pair": "cut \ud83d"}
    return {"content": [{"type": "text", "text": text.get(name, str(os.getpid()))}]}


def modern_only(method, params):
    if method == "initialize":
        return {"error": {"code": -32601, "message": "Method not found"}}
    discovered = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    result = discovered if method == "server/discover" else answer(method, params)
    return {"result": result | {"resultType": "complete", "ttlMs": 0, "cacheScope": "public"}}


def answer(method, params):
    if method == "initialize":
        while "GATE" in os.environ and not os.path.exists(os.environ["GATE"]):
            time.sleep(0.01)
        info = {"name": "odd", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        # One tool to a page, in an order that differs from one process to the next.
        names, index = list(set(TOOLS)), int(params.get("cursor", 0))
        tool = {"name": names[index], "inputSchema": {"type": "object"}} | TOOLS[names[index]]
        return {"tools": [tool]} | ({"nextCursor": str(index + 1)} if index + 1 < len(names) else {})
    return None if params["name"] == "hang" else called(params["name"], params.get("arguments"))


print("odd server ready", flush=True)
for line in sys.stdin:
    with open(os.environ["LOG"], "a") as log:
        log.write(f"{os.getpid()} {line}")
    message = json.loads(line)
    if "id" in message:
        asked = message["method"], message.get("params", {})
        reply = modern_only(*asked) if "MODERN" in os.environ else {"result": answer(*asked)}
        if any(reply.values()):
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
time.sleep(3600)  # The end of its input does not end it.
