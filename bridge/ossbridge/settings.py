"""The operator's settings. None is ever read from a workspace or the current folder."""

import difflib
import io
import json
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

import platformdirs
from dotenv.parser import parse_stream
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)

from ossbridge.errors import SettingsError, explain

Mode = Literal["plan", "default", "acceptEdits", "auto", "bypassPermissions"]
Effort = Literal["low", "medium", "high", "off"]
Apply = Literal["direct", "on_success", "manual"]
Way = Literal["rewrite", "tools"]
Strategy = Literal["auto", "rewrite", "tools"]
WireName = Literal["harmony", "ollama", "chat", "responses"]

MODES: tuple[Mode, ...] = get_args(Mode)
"""From the least that a task may do unasked to the most."""

LOCAL_AGENT = "gpt-oss"
PREFIX = "OSSBRIDGE_"
VARIABLE_ALIASES = {"GPT_OSS_SERVER_URL": "server_url", "GPT_OSS_MODEL_PATH": "model_path"}
_HOST = re.compile(r"(?:(?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?")
_ROUTE = re.compile(r"/v1(?:/(?:chat/completions|completions|responses|models))?$")


def _base_url(url: str) -> str:
    url = url.strip()
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url:
            return f"{parts.scheme}://{parts.netloc}{_ROUTE.sub('', parts.path.rstrip('/'))}"
    raise ValueError("must be an http(s) URL such as http://localhost:8000")


def _absolute(path: Path) -> Path:
    path = Path(os.path.expanduser(path))
    if not path.is_absolute():
        raise ValueError("must be an absolute path")
    return path


def _listed(value: object) -> object:
    """A variable holds a list as JSON, or separated by commas."""
    if isinstance(value, str):
        return json.loads(value) if value.startswith("[") else [item.strip() for item in value.split(",")]
    return value


def _table(value: object) -> object:
    return json.loads(value) if isinstance(value, str) else value


def percentage(value: object) -> int | Literal["off"]:
    """A value of `auto_compact`."""
    text = str(value).lower().removesuffix("%").strip()
    if text in ("off", "false"):
        return "off"
    if not text.isdecimal() or not 50 <= int(text) <= 90:
        raise ValueError("must be a percentage from 50 to 90, or off")
    return int(text)


def _switch(value: object) -> object:
    words = {"true": "on", "1": "on", "yes": "on", "false": "off", "0": "off", "no": "off"}
    return words.get(str(value).lower(), value)


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("must be the name of a variable, such as DATABASE_URL")
    return name


def _host_pattern(host: str) -> str:
    found = _HOST.fullmatch(host := host.strip().lower())
    if not found or not 0 < int(found["port"] or 1) <= 65535:
        raise ValueError("must be `name`, `*.name` or `name:port`, without a scheme or a path")
    return host


AbsolutePath = Annotated[Path, AfterValidator(_absolute)]
Paths = Annotated[tuple[AbsolutePath, ...], BeforeValidator(_listed)]
Names = Annotated[tuple[Annotated[str, AfterValidator(_variable_name)], ...], BeforeValidator(_listed)]
Hosts = Annotated[tuple[Annotated[str, AfterValidator(_host_pattern)], ...], BeforeValidator(_listed)]
Ports = Annotated[tuple[Annotated[int, Field(ge=1, le=65535)], ...], BeforeValidator(_listed)]
AutoCompact = Annotated[int | Literal["off"], BeforeValidator(percentage)]


class Strict(BaseModel):
    """Validated input: immutable, and an unknown field is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


class _Program(Strict):
    @model_validator(mode="before")
    @classmethod
    def _join_arguments(cls, fields: Any) -> Any:
        """Entries are pasted from other configs, which give the program in `command` and the rest in `args`."""
        if not (isinstance(fields, dict) and isinstance(program := fields.get("command"), str)):
            return fields
        if not program.strip() or (" " in program and "args" not in fields):
            raise ValueError('`command` must be a list such as ["npx", "server"], or one program with a list in `args`')
        others = dict(fields)
        if not isinstance(arguments := others.pop("args", []), list):
            raise ValueError("`args` must be a list")
        return others | {"command": [program, *arguments]}


class McpServer(_Program):
    """An MCP server whose tools the model may use."""

    command: tuple[str, ...] = ()
    url: str = ""
    transport: Literal["auto", "http", "sse"] = "auto"
    env: dict[str, SecretStr] = Field(default_factory=dict)
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    trust: Literal["none", "read-only", "all"] = "none"

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` (a list) or `url`")
        return self


class AgentConfig(_Program):
    """Another agent that may be given tasks. A preset fills in what is left out."""

    command: tuple[str, ...] = ()
    protocol: Literal["acp", "rpc"] | None = None
    env: dict[str, SecretStr] = Field(default_factory=dict)


class ProjectSettings(Strict):
    """For one folder and all below it. What is left out is as for any other folder."""

    check: str | None = None
    regression_check: str | None = None
    apply: Apply | None = None
    system_prompt: str | None = None
    pass_env: Names | None = None
    sandbox_hosts: Hosts | None = None
    sandbox_ports: Ports | None = None
    sandbox_writable: Paths | None = None


class Settings(Strict):
    """See docs/settings.md. `Settings.load()` reads the user's; `Settings(...)` reads nothing."""

    home: AbsolutePath | None = None

    server_url: Annotated[str, AfterValidator(_base_url)] | None = None
    api_key: SecretStr | None = None
    model: str | None = None
    effort: Effort | None = None
    wire: WireName | Literal["auto"] = "auto"
    slots: int | None = Field(default=None, ge=1)
    retry_seconds: float = Field(default=120, ge=0)
    stall_seconds: float = Field(default=120, gt=0)
    launch: bool = False
    model_path: AbsolutePath | None = None

    context_window: int | None = Field(default=None, ge=2048)
    auto_compact: AutoCompact = 80
    keep_recent_tokens: int | None = Field(default=None, ge=0)
    system_prompt: str = ""
    price_input: float | None = Field(default=None, ge=0)
    price_output: float | None = Field(default=None, ge=0)

    mode: Mode | None = None
    max_mode: Mode = "auto"
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "off"] = "auto"
    sandbox_network: bool = False
    sandbox_writable: Paths = ()
    sandbox_hidden: Paths = ()
    sandbox_hosts: Hosts = ()
    sandbox_ports: Ports = ()
    pass_env: Names = ()
    previews: bool | None = None
    apply: Apply | None = None
    parallel: int | None = Field(default=None, ge=1)
    strategy: Strategy = "auto"
    check_attempts: int = Field(default=3, ge=1)
    check_seconds: float = Field(default=600, gt=0)
    undo_megabytes: int = Field(default=1024, ge=1)

    web: Annotated[Literal["off", "on", "trusted"], BeforeValidator(_switch)] = "off"
    search_url: str | None = None
    trajectory_dir: AbsolutePath | None = None

    wait_seconds: float | None = Field(default=None, ge=0)
    token: SecretStr | None = None
    caller_approvals: bool | None = None
    allowed_roots: Paths = ()
    allowed_hosts: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()

    mcp_servers: Annotated[dict[str, McpServer], BeforeValidator(_table)] = Field(default_factory=dict)
    agents: Annotated[dict[str, AgentConfig], BeforeValidator(_table)] = Field(default_factory=dict)
    projects: Annotated[dict[AbsolutePath, ProjectSettings], BeforeValidator(_table)] = Field(default_factory=dict)
    nested: bool = False
    """Set for every process that ossbridge starts: one below it starts no agents and attaches no servers."""

    @property
    def config_dir(self) -> Path:
        return self.home or platformdirs.user_config_path("ossbridge")

    @property
    def state_dir(self) -> Path:
        return self.home or platformdirs.user_state_path("ossbridge")

    @property
    def cache_dir(self) -> Path:
        return self.home / "cache" if self.home else platformdirs.user_cache_path("ossbridge")

    def project(self, root: Path) -> ProjectSettings:
        """The table with the longest path that holds the resolved `root`."""
        tables = {Path(os.path.realpath(path)): table for path, table in self.projects.items()}
        return next((tables[folder] for folder in (root, *root.parents) if folder in tables), None) or ProjectSettings()

    def for_project(self, root: Path) -> Self:
        """These settings as they hold in the resolved `root`."""
        table = self.project(root)
        update = {name: value for name, value in table if value is not None and name in type(self).model_fields}
        return self.model_copy(update=update)

    def secrets(self) -> frozenset[str]:
        """Every configured value that must appear in no message, log or export."""
        tables = [agent.env for agent in self.agents.values()]
        tables += [table for server in self.mcp_servers.values() for table in (server.env, server.headers)]
        values = [self.api_key, self.token, *(value for table in tables for value in table.values())]
        return frozenset(value.get_secret_value() for value in values if value)

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """`flags` that are not None, then the environment, then `.env`, then `config.toml`."""
        return cls._load({name: value for name, value in flags.items() if value is not None})[0]

    @classmethod
    def sources(cls) -> dict[str, str]:
        """For each setting that `load` finds, where: `config.toml`, `NAME in .env` or `$NAME`."""
        return cls._load({})[1]

    @classmethod
    def _load(cls, flags: dict[str, Any]) -> tuple[Self, dict[str, str]]:
        home = flags.get("home") or os.environ.get(f"{PREFIX}HOME") or None
        folder = cls._checked({"home": home}, f"{PREFIX}HOME").config_dir
        dotenv = _read_dotenv(folder / ".env")
        values = _read_toml(folder / "config.toml")
        cls._checked(values, str(folder / "config.toml"))
        sources = dict.fromkeys(values, "config.toml")

        def place(variable: str) -> str:
            return f"${variable}" if os.environ.get(variable, "").strip() else f"{variable} in .env"

        for source, given in ((str(folder / ".env"), dotenv), ("the environment", os.environ)):
            spellings = _setting_variables(given)
            layer = {name: given[variable].strip() for name, variable in spellings.items()}
            cls._checked(layer, source, spellings)
            values |= layer
            sources |= {name: place(variable) for name, variable in spellings.items()}
        cls._checked(flags, "the flags")
        values |= flags
        variables = {**dotenv, **os.environ}
        if "server_url" not in values and (url := variables.get("OPENAI_BASE_URL")):
            values = {"server_url": url, "api_key": variables.get("OPENAI_API_KEY") or None} | values
            sources["server_url"] = place("OPENAI_BASE_URL")
            if values["api_key"]:
                sources.setdefault("api_key", place("OPENAI_API_KEY"))
        if not home:
            sources.pop("home", None)
        return cls._checked(values | {"home": home}, "OPENAI_BASE_URL"), sources

    @classmethod
    def _checked(cls, values: Mapping[str, Any], source: str, variables: Mapping[str, str] | None = None) -> Self:
        """`variables` is given where the settings were read from those."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            cure = "Correct or remove it."
            for name in sorted(values.keys() - cls.model_fields.keys()):
                if near := difflib.get_close_matches(name, cls.model_fields, 2, cutoff=0.75):
                    names = (f"`{PREFIX + one.upper() if variables else one}`" for one in near)
                    cure = f"Did you mean {' or '.join(names)}?"
            raise SettingsError(f"Bad setting in {source}: {explain(error, variables)}. {cure}") from None


def _setting_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """For each setting that is given a value, the variable that gives it."""
    names = VARIABLE_ALIASES | {key: key.removeprefix(PREFIX).lower() for key in variables if key.startswith(PREFIX)}
    return {name: key for key, name in names.items() if variables.get(key, "").strip()}


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read(path))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}. Correct that line.") from None


def _read_dotenv(path: Path) -> dict[str, str]:
    """Values are literal: a `$` in a key or a prompt is not expanded."""
    variables = {}
    for line in parse_stream(io.StringIO(_read(path))):
        if line.error or (line.key and line.value is None):
            raise SettingsError(f"Line {line.original.line} of {path} is not NAME=value. Correct that line.")
        if line.key and line.value is not None:
            if not line.key.startswith((PREFIX, "OPENAI_")) and line.key not in VARIABLE_ALIASES:
                raise SettingsError(f"Bad setting in {path}: `{line.key}` is not known. Names begin with {PREFIX}.")
            variables[line.key] = line.value
    return variables
