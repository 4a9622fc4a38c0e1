"""The `ossbridge` command."""
