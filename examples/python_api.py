"""Run one task from Python: python examples/python_api.py FOLDER PROMPT [CHECK]"""

import sys
from pathlib import Path

import anyio

from ossbridge import Bridge, BridgeError, Host, events


class Printer(Host):
    """A host watches a task. This one does not override `ask`, so whatever needs permission is denied."""

    async def observe(self, event: events.Event) -> None:
        if isinstance(event, events.ToolStarted):
            print("-", event.title)


async def main(folder: str, prompt: str, check: str | None = None) -> int:
    async with Bridge() as bridge:
        receipt = await bridge.run(prompt, cwd=Path(folder).resolve(), check=check, host=Printer())
        print(receipt.to_text())
        if receipt.status != "completed" and receipt.changes:
            undone = await bridge.undo(receipt.session_id)
            print("Undone:", *(change.path for change in undone.undone))
        return 0 if receipt.status == "completed" else 1


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        sys.exit(anyio.run(main, *sys.argv[1:]))
    except BridgeError as error:
        sys.exit(str(error))
