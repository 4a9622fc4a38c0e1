"""What some tests need from outside the repository."""

import os
import shutil
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
OSSBRIDGE = str(Path(sys.executable).with_name("ossbridge"))


def unavailable(reason):
    """Skip on a user's machine; under CI, nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not on PATH; .ci/install installs it")


def shared(path):
    """Recorded and third-party data, which lives beside the repository."""
    found = REPOSITORY.parent / "shared" / path
    return found if found.exists() else pytest.skip(f"../shared/{path} is absent")
