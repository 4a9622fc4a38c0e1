"""Runs a check, and decides whether the work is done and its pass was earned."""
