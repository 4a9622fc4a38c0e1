"""What everyday tools must be told so that they work in the sandbox, or fail at once where they cannot."""

import os
from pathlib import Path

from ossbridge.workspace.commands.sandbox.plan import Plan

CACHES = {
    "XDG_CACHE_HOME": "",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "GOCACHE": "go-build",
    "CCACHE_DIR": "ccache",
    "MPLCONFIGDIR": "matplotlib",
}
INSTALLED_IN_CACHE = ("pypoetry", "node", "deno", "ms-playwright", "puppeteer", "Cypress", "huggingface", "torch")
"""These keep installed programs and data in the user's cache, so the private cache links to them."""

# Without these, package managers retry for up to a minute before they give up.
OFFLINE = {"UV_OFFLINE": "1", "npm_config_offline": "true", "CARGO_NET_OFFLINE": "true", "PIP_RETRIES": "1"}


def furnish(scratch: Path) -> None:
    (scratch / "tmp").mkdir()
    (scratch / "cache").mkdir()
    users = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name in INSTALLED_IN_CACHE:
        if os.path.isdir(users / name):
            (scratch / "cache" / name).symlink_to(users / name)


def variables(plan: Plan, workdir: Path) -> dict[str, str]:
    found = {name: str(plan.scratch / "cache" / folder) for name, folder in CACHES.items()}
    found |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(plan.scratch / "tmp"))
    found |= {"GIT_OPTIONAL_LOCKS": "0", "npm_config_update_notifier": "false"}
    # An empty virtualenv does not count: `uv run` leaves one behind when it cannot download.
    if any(any(folder.glob(".venv/lib/*/site-packages/[!_]*")) for folder in (workdir, *workdir.parents)):
        found["UV_NO_SYNC"] = "1"
    return found if plan.network else found | OFFLINE
