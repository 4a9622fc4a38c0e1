"""Gives a harness its task, in the protocol that it speaks on standard input and output."""

import json
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from rig.replies import Json
from rig.script import TASK

IDENTITY = {"name": "benchmark", "version": "0"}


class Client(ABC):
    """Raises `EOFError` when the harness has gone."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._ids = count(1)

    @abstractmethod
    def initialize(self) -> None:
        """Returns at the harness's first answer."""

    @abstractmethod
    def work(self, project: Path) -> bool:
        """Whether the harness ended the task with its normal status of success."""

    def _send(self, **message: Any) -> None:
        print(json.dumps(message), file=self._input, flush=True)

    def _until(self, wanted: Callable[[Json], bool]) -> Json:
        for line in self._output:
            with suppress(ValueError):
                message: Json = json.loads(line)
                if "method" in message and "id" in message:
                    # Every harness is set up to need no permission.
                    self._send(jsonrpc="2.0", id=message["id"], error={"code": -32601, "message": "Method not found"})
                elif wanted(message):
                    return message
        raise EOFError

    def _call(self, method: str, **parameters: Any) -> Json:
        """The result, which is empty after an error."""
        number = next(self._ids)
        self._send(jsonrpc="2.0", id=number, method=method, params=parameters)
        result: Json = self._until(lambda message: message.get("id") == number).get("result", {})
        return result


class Acp(Client):
    def initialize(self) -> None:
        self._call("initialize", protocolVersion=1, clientCapabilities={})

    def work(self, project: Path) -> bool:
        session = self._call("session/new", cwd=str(project), mcpServers=[])["sessionId"]
        result = self._call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": TASK}])
        return result.get("stopReason") == "end_turn"


class Mcp(Client):
    """Any server can be initialized. The task is for ossbridge's."""

    def initialize(self) -> None:
        self._call("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=IDENTITY)

    def work(self, project: Path) -> bool:
        result = self.run_task({"prompt": TASK, "cwd": str(project), "wait_seconds": 300, "max_turns": 1_000})
        return bool(result.get("structuredContent", {}).get("status") == "completed")

    def run_task(self, arguments: Json) -> Json:
        self._send(jsonrpc="2.0", method="notifications/initialized")
        return self._call("tools/call", name="run_task", arguments=arguments, _meta={"progressToken": 1})


class CodexAppServer(Client):
    def initialize(self) -> None:
        self._call("initialize", clientInfo=IDENTITY)

    def work(self, project: Path) -> bool:
        self._send(method="initialized")
        thread = self._call("thread/start", cwd=str(project))["thread"]["id"]
        self._call("turn/start", threadId=thread, input=[{"type": "text", "text": TASK}])
        ended = self._until(lambda message: message.get("method") == "turn/completed")
        return bool(ended["params"]["turn"]["status"] == "completed")


class PiRpc(Client):
    def initialize(self) -> None:
        """pi has no `initialize`."""
        self._send(id="state", type="get_state")
        self._until(lambda message: message.get("id") == "state")

    def work(self, project: Path) -> bool:
        self._send(id="task", type="prompt", message=TASK)
        reason = None
        while "message" in (event := self._until(lambda one: one.get("type") in ("message_end", "agent_settled"))):
            reason = event["message"].get("stopReason", reason)
        return reason == "stop"
