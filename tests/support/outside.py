"""What some tests need from outside the repository."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import anyio
import pytest

from ossbridge import Settings
from ossbridge.workspace.commands.sandbox.sandbox import Sandbox

REPOSITORY = Path(__file__).resolve().parents[2]
OSSBRIDGE = str(Path(sys.executable).with_name("ossbridge"))


def unavailable(reason):
    """Skip on a user's machine; under CI, nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not on PATH; .ci/install installs it")


def needs_sandbox(name):
    """For a test that holds under one mechanism only. Returns its name."""
    return name if name == "off" or not (fault := _fault_of(name)) else unavailable(f"{name} does not work: {fault}")


@cache
def _fault_of(name):
    sandbox = Sandbox(Settings.model_validate({"sandbox": name}))
    # In a thread of its own, since the test may have an event loop running.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(anyio.run, sandbox.mechanism).result()
    return sandbox.faults.get(name)


def shared(path):
    """Recorded and third-party data, which lives beside the repository."""
    found = REPOSITORY.parent / "shared" / path
    return found if found.exists() else pytest.skip(f"../shared/{path} is absent")
