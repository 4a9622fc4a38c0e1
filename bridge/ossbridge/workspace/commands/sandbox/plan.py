"""What a confined command may touch, in terms that every mechanism can carry out."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import platformdirs

from ossbridge.settings import Settings
from ossbridge.warning import TaskWarning

Right = Literal["hidden", "read", "write"]

INTERPRETER = Path(os.path.realpath(sys.base_prefix))
"""Every sandbox shows it, since it runs the program that starts commands there."""
MOST_NEIGHBOURS = 400
"""Each mount takes longer than the last, and bubblewrap takes only 9,000 arguments."""

# fmt: off
CREDENTIALS = (
    ".ssh", ".gnupg", ".password-store", ".netrc", ".git-credentials", ".pgpass", ".my.cnf", ".vault-token",
    ".aws", ".azure", ".kube", ".docker", ".oci", ".terraform.d/credentials.tfrc.json",
    ".npmrc", ".pypirc", ".gem/credentials", ".cargo/credentials", ".cargo/credentials.toml",
    ".claude", ".claude.json", ".codex", ".gemini", ".qwen", ".pi", ".ollama/id_ed25519",
    ".cache/huggingface/token", ".cache/huggingface/stored_tokens",
    ".local/share/keyrings", ".local/share/uv/credentials", ".local/share/opencode/auth.json",
    ".bash_history", ".zsh_history", ".mozilla",
    "Library/Keychains", "Library/Cookies", "Library/Application Support/Google/Chrome",
    "Library/Application Support/Firefox",
)
CONFIGURED_CREDENTIALS = (
    "gh", "glab-cli", "gcloud", "git/credentials", "github-copilot", "op", "rclone", "sops", "google-chrome",
    "chromium",
)
# fmt: on


@dataclass(frozen=True)
class SandboxPlan:
    root: Path
    """The workspace. This and all other paths are as the command sees them."""
    scratch: Path
    """A private folder, which holds the writable `tmp` and `cache`."""
    rights: Mapping[Path, Right]
    """For resolved paths that exist. The deepest entry above a path decides, and the rest is read-only."""
    network: bool = False
    ports: frozenset[int] = frozenset()
    """The ports of the user's loopback that are open although the network is not."""
    proxy: int | None = None
    """The port of our proxy, if there is one."""
    sources: Mapping[Path, Path] = field(default_factory=dict)
    """Folders that are mounted from elsewhere. The deepest decides."""

    def source(self, path: Path) -> Path:
        """Return where the path really is, outside the sandbox."""
        above = next((each for each in (path, *path.parents) if each in self.sources), None) if self.sources else None
        return self.sources[above] / path.relative_to(above) if above else path

    def right(self, path: Path) -> Right:
        parts, known = path.parts, self._rights_by_parts
        return next((known[parts[:depth]] for depth in range(len(parts), 0, -1) if parts[:depth] in known), "read")

    @cached_property
    def _rights_by_parts(self) -> dict[tuple[str, ...], Right]:
        """Index the rights by parts. Making a path's parents costs more than the rest of a command's planning."""
        return {path.parts: right for path, right in self.rights.items()}

    def can_leave_out(self, path: Path) -> bool:
        """Return whether this hidden file's folder can be made anew without it, from a mount for each of the others."""
        source = self.source(path)
        if len(path.parts) < 3 or self.right(path.parent) != "read" or not os.path.isfile(source):
            return False
        return os.access(source.parent, os.R_OK) and len(os.listdir(source.parent)) <= MOST_NEIGHBOURS

    def having(self, right: Right) -> list[Path]:
        return [path for path, its in self.rights.items() if its == right]


@dataclass(frozen=True)
class Launch:
    """How to start a command so that it is confined."""

    argv: Sequence[str]
    before_exec: Callable[[], None] | None = None
    rights: Mapping[Path, Right] | None = None
    """What the command really meets, where that is less than the plan gives."""
    warnings: tuple[TaskWarning, ...] = ()


class Mechanism(ABC):
    """A way in which the system confines commands. Making one raises `OSError` if this machine lacks it."""

    name: str
    nests: bool
    """It can keep a path read-only inside a writable folder."""
    isolates: bool
    """It gives commands their own mounts, processes and network: a private /tmp, a moved folder, a loopback."""
    opens_ports: bool
    """It can open one port of the user's loopback, and nothing else."""
    refusal: str
    """A pattern for the error that a forbidden write gets."""

    def fit(self, plan: SandboxPlan, argv: Sequence[str], workdir: Path, env: Mapping[str, str]) -> SandboxPlan:
        """Return the plan with what this mechanism must also hide, or show for this command."""
        return plan

    @abstractmethod
    def launch(self, plan: SandboxPlan, argv: Sequence[str]) -> AbstractContextManager[Launch]: ...


def real_path(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def within(path: Path, folder: Path) -> bool:
    """Do as `is_relative_to` does, at a fraction of its cost. This is asked hundreds of times for each command."""
    return path.parts[: len(folder.parts)] == folder.parts


def existing(paths: Iterable[Path]) -> Iterator[Path]:
    return (real_path(path) for path in paths if os.access(path, os.F_OK))


def outermost_first(rights: Mapping[Path, Right]) -> list[tuple[Path, Right]]:
    return sorted(rights.items(), key=lambda entry: len(entry[0].parts))


def private_paths(settings: Settings) -> list[Path]:
    """Return the user's credentials and our own folders. The usual places count too, if we use others."""
    home = Path.home()
    configs = {home / ".config", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")}
    return [
        *(home / name for name in CREDENTIALS),
        *(config / name for config in configs for name in CONFIGURED_CREDENTIALS),
        Path("/run/secrets"),
        *settings.sandbox_hidden,
        settings.config_dir,
        settings.state_dir,
        settings.cache_dir,
        platformdirs.user_config_path("ossbridge"),
        platformdirs.user_state_path("ossbridge"),
        platformdirs.user_cache_path("ossbridge"),
    ]
