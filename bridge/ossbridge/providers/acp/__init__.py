"""Drives any ACP agent. Importing these modules loads the SDK, whose models read the agent's messages."""
