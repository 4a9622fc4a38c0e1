"""Another agent reads a project's `.env` for itself. Its values reach neither the store nor the caller."""

from ossbridge import Host, events
from ossbridge.workspace.commands.masking import MASK
from support.workspaces import fill

KEY = "made-up-key-one"


class Watcher(Host):
    def __init__(self):
        self.seen = []

    async def observe(self, event):
        self.seen.append(event)

    def streamed(self, kind):
        return "".join(event.text for event in self.seen if isinstance(event, kind))


async def test_its_calls_output_and_answer_are_masked_even_in_pieces(bridge, puppet, project, home):
    fill(project, {".env": f"SHOP_KEY={KEY}\n"})
    call = {"toolCallId": "c", "kind": "read", "title": f"Look for {KEY}", "status": "in_progress"}
    pieces = ("It is made-up-", "key-one, as it was made")
    printed = [call | {"_meta": {"terminal_output_delta": {"data": piece}}} for piece in pieces]
    steps = [["update", "tool_call_update", update] for update in (*printed, call | {"status": "completed"})]
    puppet.play([*steps, *(["say", piece] for piece in pieces)])
    receipt = await bridge.run("Go", cwd=project, agent="other", host=(host := Watcher()))
    assert receipt.answer == host.streamed(events.TextDelta) == f"It is {MASK}, as it was made"
    assert MASK in host.streamed(events.OutputDelta) and "made-up" not in str(host.seen)
    assert not any(b"made-up" in path.read_bytes() for path in home.glob("store.sqlite3*"))
