"""Holds what an answer says against the files and the log."""
