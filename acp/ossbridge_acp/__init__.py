"""The ACP front end."""
