"""Real applications in mode auto, without root. `just applications` installs them and runs these."""

import os
from pathlib import Path

import pytest

collect_ignore_glob = [] if "APPLICATIONS" in os.environ else ["test_*"]


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    assert os.geteuid() != 0
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("OSSBRIDGE_SANDBOX", "bubblewrap")
    return Path(os.environ["APPLICATIONS"])
