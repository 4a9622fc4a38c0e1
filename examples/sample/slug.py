"""Turns a title into the last part of a URL."""

import re


def slugify(title: str) -> str:
    return re.sub(r"[^a-z0-9]", "-", title.lower())
