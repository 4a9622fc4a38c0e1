"""An agent that plays a script, for what the real ones cannot be made to do. It speaks ACP, or indusagi's RPC.

Run as `puppet_agent.py FOLDER PROTOCOL`. Each prompt takes the next list of steps from FOLDER/script.json, and all that
it is sent goes to FOLDER/heard.jsonl. FOLDER/traits.json changes how it introduces itself.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def send(**message):
    print(json.dumps(message), flush=True)


def receive():
    line = sys.stdin.readline() or sys.exit()
    with (FOLDER / "heard.jsonl").open("a") as heard:
        heard.write(json.dumps(json.loads(line) | {"pid": os.getpid()}) + "\n")
    return json.loads(line)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def next_steps():
    steps, *rest = json.loads((FOLDER / "script.json").read_text()) or [[["say", "Done."]]]
    (FOLDER / "script.json").write_text(json.dumps(rest))
    return steps


def tool(fields):
    call = {"toolCallId": os.urandom(4).hex(), "title": "A call"} | fields
    update("tool_call", **call)
    allowed = True
    if call.get("ask"):
        kinds = ("allow_always", "allow_once", "reject_once")
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
        send(
            id="q", method="session/request_permission", params={"sessionId": "s", "toolCall": call, "options": options}
        )
        allowed = receive()["result"]["outcome"].get("optionId") == "allow_once"
    if allowed and call.get("write"):
        Path(call["write"]).write_text("written\n")
    status = call.get("until") or ("completed" if allowed else "failed")
    update("tool_call_update", toolCallId=call["toolCallId"], status=status)


def play():
    for step in next_steps():
        match step:
            case ["say", text]:
                update("agent_message_chunk", content={"type": "text", "text": text})
            case ["update", kind, fields]:
                update(kind, **fields)
            case ["tool", fields]:
                tool(fields)
            case ["print", text]:
                print(text, flush=True)
            case ["python", code]:
                exec(code)
            case ["spawn"]:
                (FOLDER / "spawned").write_text(str(subprocess.Popen(["sleep", "600"], start_new_session=True).pid))
            case ["hang"]:
                time.sleep(600)
            case ["reply", reply]:
                return reply
    return {"result": {"stopReason": "end_turn"}}


def acp(request, traits):
    match request.get("method"):
        case "initialize":
            return {"result": {"protocolVersion": traits.get("version", 1), "agentCapabilities": {"loadSession": True}}}
        case "session/load" if traits.get("forgetful"):
            return {"error": {"code": -32002, "message": "No such session"}}
        case "session/load" if traits.get("fragile"):
            sys.exit("damaged session")
        case "session/load":
            update("agent_message_chunk", content={"type": "text", "text": "Replayed history."})
        case "session/prompt":
            return play()
    modes = [{"id": mode, "name": mode} for mode in traits.get("modes", ("yolo", "default"))]
    return {"result": {"sessionId": os.urandom(4).hex(), "modes": {"currentModeId": "yolo", "availableModes": modes}}}


def rpc(request):
    model = {"id": "m", "provider": "p"}
    data = {"models": [model], "model": model, "sessionFile": str(FOLDER / "session")}
    send(id=request["id"], type="response", success=True, data=data)
    if request["type"] == "prompt":
        for step in next_steps():
            time.sleep(600) if step == ["hang"] else send(**step)


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1])
    while request := receive():
        if sys.argv[2] == "rpc":
            rpc(request)
        elif "id" in request:
            send(id=request["id"], **acp(request, json.loads((FOLDER / "traits.json").read_text())))
