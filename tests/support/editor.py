"""An ACP client in plain JSON, which holds every message of the agent against the protocol's schema."""

import json
import queue
import subprocess
import threading
import time
from functools import cache
from pathlib import Path

import anyio
from jsonschema import Draft202012Validator

from ossbridge import Bridge
from support.outside import OSSBRIDGE, program, unavailable

ZED = {"fs": {"readTextFile": True, "writeTextFile": True}, "terminal": True, "_meta": {"terminal_output": True}}
UNSTABLE = ("session/fork",)
PERMISSION = "session/request_permission"
PATIENCE = 60


@cache
def _definitions(file):
    """The TypeScript SDK ships the schema, and acpx is installed beside it."""
    for folder in Path(program("acpx")).resolve().parents:
        if (found := folder / "node_modules/@agentclientprotocol/sdk/schema/v1" / file).exists():
            return json.loads(found.read_text())["$defs"]
    return unavailable("the npm package @agentclientprotocol/sdk is not beside acpx; .ci/install installs it")


@cache
def _validator(method, kind):
    definitions = _definitions("schema.unstable.json" if method in UNSTABLE else "schema.json")
    named = [name for name, body in definitions.items() if body.get("x-method") == method and name.endswith(kind)]
    (name,) = named if method else [kind]
    return Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": definitions})


def validate(message, asked):
    """`asked` maps the ids of the client's requests to their methods."""
    assert message["jsonrpc"] == "2.0"
    json.dumps(message, ensure_ascii=False, allow_nan=False).encode()
    if "method" in message:
        _validator(message["method"], "Request" if "id" in message else "Notification").validate(message["params"])
    elif "error" in message:
        _validator(None, "Error").validate(message["error"])
    else:
        _validator(asked[message["id"]], "Response").validate(message["result"])


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code, self.data = error["code"], error.get("data")


def choose(option):
    return lambda params: {"outcome": {"outcome": "selected", "optionId": option}}


def text(words):
    return {"type": "text", "text": words}


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stored_status(session):
    async def look():
        async with Bridge() as bridge:
            return bridge.session(session).status

    return anyio.run(look)


class Editor:
    """`handlers` answer the agent's requests, by method. One that returns None leaves its request open."""

    def __init__(self, write):
        self.write = write
        self.inbox = queue.Queue()
        self.messages = []
        self.handlers = {PERMISSION: choose("allow_once")}
        self.session = None
        self._asked = {}

    def initialize(self, capabilities=None):
        return self.request("initialize", protocolVersion=1, clientCapabilities=capabilities or {})

    def new(self, cwd, **params):
        result = self.request("session/new", **{"cwd": str(cwd), "mcpServers": []} | params)
        self.session = result["sessionId"]
        return result

    def new_with_models(self, cwd, **params):
        """On a loaded machine the session opens before the server's models are known, and they follow."""
        opened = self.new(cwd, **params)
        if any(option["currentValue"] == "default" for option in opened["configOptions"] if option["id"] == "model"):
            self.until(lambda message: self.updates("config_option_update"))
            opened["configOptions"] = self.updates("config_option_update")[-1]["configOptions"]
        return opened

    def open(self, method, session, cwd, **params):
        self.session = session
        return self.request(f"session/{method}", sessionId=session, cwd=str(cwd), mcpServers=[], **params)

    def set(self, option, value):
        result = self.request("session/set_config_option", sessionId=self.session, configId=option, value=value)
        return {entry["id"]: entry["currentValue"] for entry in result["configOptions"]}

    def begin(self, *blocks):
        prompt = [text(block) if isinstance(block, str) else block for block in blocks]
        return self.send("session/prompt", sessionId=self.session, prompt=prompt)

    def prompt(self, *blocks):
        return self.result(self.begin(*blocks))["stopReason"]

    def reply_to(self, *blocks):
        """What the agent says in a turn that ends well."""
        start = len(self.messages)
        assert self.prompt(*blocks) == "end_turn"
        return self.said(since=start)

    def cancel(self):
        self.post(method="session/cancel", params={"sessionId": self.session})

    def request(self, method, /, **params):
        return self.result(self.send(method, **params))

    def send(self, method, /, **params):
        number = len(self._asked) + 1
        self._asked[number] = method
        self.post(id=number, method=method, params=params)
        return number

    def post(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def result(self, number):
        response = self.until(lambda message: "method" not in message and message["id"] == number)
        if "error" in response:
            raise Refused(response["error"])
        return response["result"]

    def until(self, wanted):
        """The first message that is `wanted`, whether it has come or is still to come."""
        found = next(filter(wanted, self.messages), None)
        while found is None:
            found = next(filter(wanted, [self.next()]), None)
        return found

    def next(self):
        line = self.inbox.get(timeout=PATIENCE)
        assert line, "the agent hung up"
        self.messages.append(message := json.loads(line))
        validate(message, self._asked)
        if "id" in message and "method" in message:
            try:
                if (result := self.handlers[message["method"]](message["params"])) is not None:
                    self.post(id=message["id"], result=result)
            except Refused as refusal:
                self.post(id=message["id"], error={"code": refusal.code, "message": str(refusal)})
        return message

    def calls(self, method, since=0):
        return [message["params"] for message in self.messages[since:] if message.get("method") == method]

    def updates(self, *kinds, since=0):
        updates = (params["update"] for params in self.calls("session/update", since))
        return [update for update in updates if update["sessionUpdate"] in kinds]

    def said(self, kind="agent_message_chunk", since=0):
        return "".join(update["content"]["text"] for update in self.updates(kind, since=since))


class StdioEditor(Editor):
    """Starts the installed `ossbridge acp`."""

    def __init__(self, log, **options):
        self.log = log
        with log.open("ab") as stderr:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
            self.process = subprocess.Popen([OSSBRIDGE, "acp"], **pipes, **options)
        super().__init__(self._write)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def close(self):
        """End the agent's input, check what it still sends, and return its exit code."""
        self.process.stdin.close()
        try:
            code = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        self._reader.join()
        self.process.stdout.close()
        while not self.inbox.empty():
            if line := self.inbox.get():
                validate(json.loads(line), self._asked)
        assert "Traceback" not in self.log.read_text()
        return code

    def _write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def _read(self):
        for line in self.process.stdout:
            self.inbox.put(line)
        self.inbox.put(None)
