"""The Claude Code skill, and how the installed one stands to it."""

import hashlib
from importlib.resources import files
from typing import Literal

from ossbridge_cli.clients.known import skill_file

SHIPPED = (
    "8588e28c7ee39881430128f64ba19e808a348a3e85e7519ffc15c3617e128e21",
    "944998a5289ac0459377c0327921d9c8fa5b5245b7bf92bc71ba49eef32bf520",
    "521fe6e9abd92ad3c6f90df2d7353cc48b7bf9bb7d5a7a1c4495db1c0d407f80",
)
"""The SHA-256 of each version of SKILL.md. A file with any other holds the user's words, and is never replaced."""


def text() -> str:
    return files("ossbridge_cli.clients").joinpath("SKILL.md").read_text("utf-8")


def state() -> Literal["absent", "current", "outdated", "edited"]:
    """Raises `OSError`."""
    if not skill_file().exists():
        return "absent"
    installed = skill_file().read_text("utf-8-sig", errors="replace")
    if installed == text():
        return "current"
    return "outdated" if hashlib.sha256(installed.encode()).hexdigest() in SHIPPED else "edited"
