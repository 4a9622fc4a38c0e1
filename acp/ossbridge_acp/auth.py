"""There is no login. The registry wants an auth method, so ours sets up the model server, and nothing waits for it."""

import sys

from acp import schema

from ossbridge import BadInput, Bridge, ServerError
from ossbridge.text import one_line
from ossbridge_acp.client import AcpClient

ID = "local-model"
NAME = "Set up the local model"
DESCRIPTION = "Tell ossbridge where your model server is, with `ossbridge acp --setup`. No account is needed."
ARGUMENTS = ["acp", "--setup"]
"""Zed appends these to the agent's own arguments, and the registry replaces those. The command takes both."""


def method(client: AcpClient, *, remote: bool) -> schema.TerminalAuthMethod | schema.AuthMethodAgent:
    if client.has("auth.terminal") and not remote:
        return schema.TerminalAuthMethod(id=ID, name=NAME, description=DESCRIPTION, args=ARGUMENTS)
    offer = schema.AuthMethodAgent(id=ID, name=NAME, description=DESCRIPTION)
    if client.has("_meta.terminal-auth") and not remote:
        # With -P, a module in the project's folder cannot stand in for ours.
        command = {"label": NAME, "command": sys.executable, "args": ["-P", "-m", "ossbridge_cli", *ARGUMENTS]}
        offer.field_meta = {"terminal-auth": command}
    return offer


async def authenticate(bridge: Bridge, method_id: str) -> None:
    """Succeeds if the model server answers."""
    if method_id != ID:
        raise BadInput(f"There is no auth method {one_line(method_id)!r}. The only one is {ID!r}.")
    try:
        cause = (await bridge.models()).error
    except ServerError as error:
        cause = str(error)
    if cause:
        raise ServerError(f"{cause} To name another server, run `ossbridge acp --setup` and restart the agent.")
