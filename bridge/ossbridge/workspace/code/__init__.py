"""A project's source as code: its parts, and which of them a task is about."""
