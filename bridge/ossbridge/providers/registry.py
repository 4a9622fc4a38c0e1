"""The agents that the operator has enabled."""

from anyio.abc import TaskGroup

from ossbridge.errors import BadInput, SettingsError
from ossbridge.model.server import ModelInfo
from ossbridge.providers.base import Provider
from ossbridge.providers.external import ExternalProvider
from ossbridge.providers.local import LocalProvider
from ossbridge.providers.profiles import PRESETS, profile
from ossbridge.settings import LOCAL_AGENT, Mode, Settings
from ossbridge.text import one_line


def check_agents(settings: Settings) -> None:
    """Raises `SettingsError` for a table that can enable no agent."""
    for name, config in settings.agents.items():
        if name == LOCAL_AGENT:
            raise SettingsError(f"[agents.{name}] has the name of the local agent. Rename or remove that table.")
        if not (config.command or name in PRESETS):
            raise SettingsError(
                f"[agents.{name}] has no `command` list, and is none of the presets: {', '.join(PRESETS)}. "
                "Correct its name, or give it a command."
            )


class ProviderRegistry:
    """The Bridge has one, and `background` lives as long as that."""

    def __init__(self, settings: Settings, local: LocalProvider, background: TaskGroup) -> None:
        self.local = local
        self._settings = settings
        enabled = {} if settings.nested else settings.agents
        self.others = {
            name: ExternalProvider(profile(name, config), settings, background) for name, config in enabled.items()
        }
        self._providers: dict[str, Provider] = {LOCAL_AGENT: local, **self.others}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._providers)

    def get(self, name: str, mode: Mode | None = None) -> Provider:
        """Return the agent's provider, unstarted. Raises `BadInput` if it is not enabled or cannot keep to `mode`."""
        if name not in self._providers:
            table = f"[agents.{name if name in PRESETS else 'NAME'}]"
            cure = f"The operator enables one with an {table} table in config.toml."
            if self._settings.nested:
                cure = "This ossbridge runs below another, so it starts no agents."
            raise BadInput(
                f"There is no agent {one_line(name)!r}. The enabled ones are: {', '.join(self.names)}. {cure}"
            )
        if mode and (other := self.others.get(name)) and mode not in other.profile.modes:
            raise BadInput(
                f"{name} cannot be held to {mode} mode: {other.profile.why_not}. "
                f"Use another agent, or one of these modes: {', '.join(other.profile.modes)}."
            )
        return self._providers[name]

    def target(self, escalate_to: str, mode: Mode) -> tuple[str, str | None]:
        """Return the agent and model that `escalate_to` names. Raises as `get` does, and for a missing program."""
        if escalate_to not in (LOCAL_AGENT, *PRESETS, *self._settings.agents):
            return LOCAL_AGENT, escalate_to
        self.get(escalate_to, mode)
        if (other := self.others.get(escalate_to)) and (problem := other.problem()):
            raise BadInput(problem)
        return escalate_to, None

    def vet(self, agent: str | None, escalate_to: str | None, mode: Mode) -> None:
        """Raises `BadInput` unless all who may work on a task can do so in `mode`."""
        self.get(agent or LOCAL_AGENT, mode)
        if escalate_to:
            self.target(escalate_to, mode)

    def other_models(self) -> tuple[ModelInfo, ...]:
        """Return at least one entry for each agent but the local one. This starts nothing."""
        return tuple(model for other in self.others.values() for model in other.models())

    async def release(self, session_id: str) -> None:
        for provider in self._providers.values():
            await provider.release(session_id)

    async def aclose(self) -> None:
        for provider in self._providers.values():
            await provider.aclose()
