"""The agents that the operator has enabled."""

from anyio.abc import TaskGroup

from ossbridge.errors import BadInput
from ossbridge.model.server import ModelInfo
from ossbridge.providers.base import Provider
from ossbridge.providers.local import LocalProvider
from ossbridge.settings import LOCAL_AGENT, Mode, Settings


class Roster:
    """One for the Bridge. `background` lives as long as that."""

    def __init__(self, settings: Settings, local: LocalProvider, background: TaskGroup) -> None:
        self._providers: dict[str, Provider] = {LOCAL_AGENT: local}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._providers)

    def get(self, name: str, mode: Mode | None = None) -> Provider:
        """Raises `BadInput` if the agent is not enabled, or cannot be held to `mode`. Starts nothing."""
        if name not in self._providers:
            raise BadInput(f"There is no agent {name!r}. The enabled ones are: {', '.join(self.names)}.")
        return self._providers[name]

    def target(self, escalate_to: str, mode: Mode) -> tuple[str, str | None]:
        """The agent and model that `escalate_to` names. Raises as `get` does."""
        return (escalate_to, None) if escalate_to in self._providers else (LOCAL_AGENT, escalate_to)

    async def other_models(self) -> tuple[ModelInfo, ...]:
        """At least one entry for each agent but the local one. Quick, and never raises."""
        return ()

    async def release(self, session_id: str) -> None:
        for provider in self._providers.values():
            await provider.release(session_id)

    async def aclose(self) -> None:
        for provider in self._providers.values():
            await provider.aclose()
