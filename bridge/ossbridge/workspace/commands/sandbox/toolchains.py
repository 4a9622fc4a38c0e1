"""What everyday tools must be told so that they work in the sandbox, or fail at once where they cannot."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ossbridge.workspace.commands.sandbox.plan import SandboxPlan, real_path
from ossbridge.workspace.git import text, top_of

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
_CARGO_OUTPUT = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}

# Without these, package managers retry for up to a minute before they give up.
OFFLINE = {"UV_OFFLINE": "1", "npm_config_offline": "true", "CARGO_NET_OFFLINE": "true", "PIP_RETRIES": "1"}

# fmt: off
PROXIES = (
    "http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY",
    # These come before a proxy in the tool's own configuration, which cannot be reached from here.
    "PIP_PROXY", "npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY",
    "CARGO_HTTP_PROXY",
)
# fmt: on
NOT_PROXIED = ("no_proxy", "NO_PROXY", "npm_config_noproxy")


def variables(plan: SandboxPlan, workdir: Path, env: Mapping[str, str], *, private_tmp: bool) -> dict[str, str]:
    """Return `env` as a command in the sandbox gets it."""
    found = {name: str(plan.scratch / "cache" / folder) for name, folder in CACHES.items()}
    found |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(plan.scratch / "tmp"))
    found |= {"GIT_OPTIONAL_LOCKS": "0", "npm_config_update_notifier": "false"}
    # An empty virtualenv does not count: `uv run` leaves one behind when it cannot download.
    if not plan.proxy and any(_has_packages(plan, folder) for folder in (workdir, *workdir.parents)):
        found["UV_NO_SYNC"] = "1"
    found |= _private_cargo_output(plan, workdir, env)
    # Java reads neither TMPDIR nor the proxy variables.
    java = [] if private_tmp else [f'"-Djava.io.tmpdir={plan.scratch / "tmp"}"']
    if plan.proxy:
        url = f"http://127.0.0.1:{plan.proxy}"
        found |= dict.fromkeys(PROXIES, url) | dict.fromkeys(NOT_PROXIED, "localhost,127.0.0.1,::1")
        found["NODE_USE_ENV_PROXY"] = "1"
        java += [f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={plan.proxy}" for scheme in ("http", "https")]
    elif not plan.network:
        found |= OFFLINE
    if java:
        found["JAVA_TOOL_OPTIONS"] = " ".join([env.get("JAVA_TOOL_OPTIONS", ""), *java]).strip()
    return {**env, **found}


def private_lfs(scratch: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that give git LFS a writable store. To compare a large file, it first stores it."""
    count = int(given) if (given := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
    return {
        "GIT_CONFIG_COUNT": str(count + 1),
        f"GIT_CONFIG_KEY_{count}": "lfs.storage",
        f"GIT_CONFIG_VALUE_{count}": str(scratch / "cache/lfs"),
    }


def _private_cargo_output(plan: SandboxPlan, workdir: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Redirect cargo's output if it lies outside the project, or a rejected task's binary would become the user's."""
    home = Path(env.get("CARGO_HOME") or Path.home() / ".cargo")
    folders = [*(plan.source(folder) / ".cargo" for folder in (workdir, *workdir.parents)), home]
    configured = "\n".join(text(folder / "config.toml") for folder in folders)
    found = {}
    for key, variable in _CARGO_OUTPUT.items():
        in_file = re.findall(rf"^(?:build\.)?{key}\s*=\s*['\"](.*)['\"]", configured, re.MULTILINE)
        given = env.get(variable) or env.get(f"CARGO_BUILD_{key.upper().replace('-', '_')}") or next(iter(in_file), "")
        if given and not real_path(workdir / given).is_relative_to(top_of(plan.root)):
            found[variable] = str(plan.scratch / "cache/cargo" / key)
    return found


def _has_packages(plan: SandboxPlan, folder: Path) -> bool:
    """Return whether the folder has a filled `.venv`. In a copy that may be an overlay, and missing from its source."""
    places = (each for each in {folder, plan.source(folder)} if os.path.isdir(f"{each}/.venv"))
    return any(any(each.glob(".venv/lib/*/site-packages/[!_]*")) for each in places)
