"""The environment of the programs that we start: the user's own, without secrets."""

import os
import re
import sys
from pathlib import Path

from ossbridge.secret_names import names_a_secret
from ossbridge.settings import PREFIX, Settings

_SECRET_VALUE = re.compile(
    r"\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|npm_|pypi-|AIza)[\w-]{20,}(?![\w/.-])"
    r"|\bA[KS]IA[A-Z0-9]{16}\b|\beyJ[\w-]{8,}\.eyJ|PRIVATE KEY-----|://[^/\s:@]*:[^/\s@]+@"
    r"|(?i:\bbearer \S{8}|\bauthorization:|\bpassword=\S)"
)
_SHORTEST_PART = 12
"""A shorter secret, such as the dummy key `ollama`, is found only as a whole value: it may be part of any path."""


def environment(settings: Settings) -> dict[str, str]:
    """Return what a program inherits from the user. Add to it whatever that program is meant to have."""
    secrets = settings.secrets()
    variables = {name: value for name, value in os.environ.items() if not _is_secret(name, value, secrets)}
    for name in [name for name in variables if name.startswith("GIT_CONFIG_KEY_")]:
        variables.setdefault(name.replace("KEY", "VALUE"), "")
    folders = os.get_exec_path()
    if _launcher_activated_us():
        folders = [folder for folder in folders if Path(folder) != Path(sys.prefix, "bin")]
        if Path(variables.get("VIRTUAL_ENV", "")) == Path(sys.prefix):
            del variables["VIRTUAL_ENV"]
    return variables | {"PATH": os.pathsep.join(folders), f"{PREFIX}NESTED": "1"}


def command_environment(settings: Settings) -> dict[str, str]:
    """Return the environment of the model's commands and of the check, which also get what `pass_env` names."""
    passed = _passable(settings)
    return {name: passed[name] for name in settings.pass_env if name in passed} | environment(settings)


def withheld(settings: Settings) -> list[str]:
    """Return the variables that commands do not get, and that `pass_env` could give them."""
    secrets = settings.secrets()
    secret = (name for name, value in _passable(settings).items() if _is_secret(name, value, secrets))
    return sorted(name for name in secret if name not in settings.pass_env and name.isascii() and name.isidentifier())


def _passable(settings: Settings) -> dict[str, str]:
    """Return all but ossbridge's own keys, under whatever name."""
    keys = frozenset(key.get_secret_value() for key in (settings.api_key, settings.token) if key)
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(PREFIX) and not _holds(value, keys)
    }


def looks_secret(name: str, value: str) -> bool:
    return names_a_secret(name) or bool(_SECRET_VALUE.search(value))


def _is_secret(name: str, value: str, secrets: frozenset[str]) -> bool:
    is_ours = name.upper() in (f"{PREFIX}MCP_SERVERS", f"{PREFIX}AGENTS")
    return is_ours or looks_secret(name, value) or _holds(value, secrets)


def _holds(value: str, secrets: frozenset[str]) -> bool:
    return any(secret in value if len(secret) >= _SHORTEST_PART else secret == value != "1" for secret in secrets)


def _launcher_activated_us() -> bool:
    """`uv run` and `uvx` put our virtualenv on PATH. Only an `activate` script, which is the user's act, names it."""
    if sys.prefix == sys.base_prefix:
        return False
    ours = Path(os.environ.get("VIRTUAL_ENV", "")) == Path(sys.prefix)
    return "UV" in os.environ and not (ours and "VIRTUAL_ENV_PROMPT" in os.environ)
