"""A session's config options: what may be chosen, what is, and what that means for its next task."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any, cast

from acp import schema

from ossbridge import (
    LOCAL_AGENT,
    MODES,
    Apply,
    BadInput,
    Bridge,
    Effort,
    Host,
    Mode,
    ModelInfo,
    Session,
    TaskOptions,
    events,
)
from ossbridge.text import one_line
from ossbridge_acp.models import Models

UNKNOWN_MODEL = "default"
"""Stands for the agent's own choice while its models cannot be listed."""

# Zed shows a value's name without its option's, so each must make sense alone.
MODE_NAMES: dict[Mode, tuple[str, str]] = {
    "plan": ("Plan", "Reads and plans. Changes nothing."),
    "default": ("Ask first", "Asks before each edit and command."),
    "acceptEdits": ("Accept edits", "Edits the project unasked. Asks before each command."),
    "auto": ("Auto", "Edits the project, and runs commands in the sandbox, unasked."),
    "bypassPermissions": ("Bypass permissions", "Never asks, and uses no sandbox."),
}
EFFORT_NAMES = {"low": "Low effort", "medium": "Medium effort", "high": "High effort", "off": "No effort setting"}
APPLY_NAMES: dict[Apply, tuple[str, str]] = {
    "direct": ("Edit in place", "Works in the project's own files."),
    "on_success": ("Apply if it passes", "Works in a private copy, and merges it if the task completes."),
    "manual": ("Apply by hand", "Works in a private copy, and waits for `/apply`."),
}
TRIES_NOTE = "Counts once `/check` is set. Tries work in private copies."
TRIES = {str(count): (f"Up to {count} tries" if count > 1 else "One try", TRIES_NOTE) for count in (1, 2, 4, 8)}
PERCENTAGES = (50, 60, 70, 80, 90)


class Options:
    """Choices are stored with the session. A mode counts at once; the rest, from the next prompt."""

    def __init__(
        self, bridge: Bridge, models: Models, session: Session, host: Host, past: Sequence[events.Record]
    ) -> None:
        self._bridge = bridge
        self._models = models
        self._session_id = session.id
        self._root = session.cwd
        self._host = host
        self._chosen = dict(session.preferences)
        self._values = ChainMap(self._chosen, _last_used(past))
        self._shown: list[schema.SessionConfigOptionSelect] = []

    @property
    def mode(self) -> Mode:
        chosen = self._chosen.get("mode")
        return chosen if chosen in self._modes else self._bridge.default_mode(self._host)

    @property
    def agent(self) -> str:
        agent = self._values.get("agent")
        return agent if agent in self._bridge.agents else LOCAL_AGENT

    @property
    def check(self) -> str:
        return self._chosen.get("check", "")

    @property
    def project_check(self) -> str:
        """It binds a task that has no other."""
        return self._bridge.settings.project(self._root).check or ""

    @property
    def window(self) -> int | None:
        return (self._listed and self._listed.context_window) or self._bridge.settings.context_window

    @property
    def models_known(self) -> bool:
        return any(model.id != UNKNOWN_MODEL for model in self._models.of(self.agent))

    def for_task(self) -> TaskOptions:
        model = self._own("model")
        tries = int(self._tries) if (self.check or self.project_check) and self.mode != "plan" else 1
        return TaskOptions(
            session_id=self._session_id,
            mode=self.mode,
            agent=self.agent,
            model=None if (self.agent, model) == (LOCAL_AGENT, UNKNOWN_MODEL) else model,
            effort=cast(Effort | None, self._own("effort")),
            auto_compact=self._chosen.get("auto_compact"),
            check=self.check,
            apply=cast(Apply | None, self._chosen.get("apply")) if tries == 1 or self._apply != "direct" else None,
            best_of=tries if tries > 1 else None,
            # After `/check off`, not even an unfinished task's check holds.
            inherit=self._chosen.get("check") != "",
        )

    async def choose(self, option: str, value: str) -> None:
        if option == "model" and value not in self._model_names:
            await self._models.look()
        offered = {select.id: _offered(select) for select in self._selects()}
        if option not in offered:
            raise BadInput(f"There is no option {one_line(option)!r}. The options are: {', '.join(offered)}.")
        if option == "mode":
            self._bridge.set_mode(self._session_id, cast(Mode, value), host=self._host)
        # A model is taken on trust while the server is down, or the other agent has not run yet.
        if value not in offered[option] and not (option == "model" and value and not self.models_known):
            raise BadInput(f"There is no {option} {one_line(value)!r}. Choose from: {', '.join(offered[option])}.")
        await self.remember(f"{option}:{self.agent}" if option in ("model", "effort") else option, value)

    async def remember(self, key: str, value: str) -> None:
        await self._bridge.remember(self._session_id, self._chosen | {key: value}, host=self._host)
        self._chosen[key] = value

    def state(self) -> dict[str, Any]:
        """The fields that every answer to the opening of a session has."""
        modes = [schema.SessionMode(id=m, name=MODE_NAMES[m][0], description=MODE_NAMES[m][1]) for m in self._modes]
        current = schema.SessionModeState(current_mode_id=self.mode, available_modes=modes)
        return {"modes": current, "config_options": self.selects()}

    def selects(self) -> list[schema.SessionConfigOptionSelect]:
        """All options, for sending to the client."""
        self._shown = self._selects()
        return self._shown

    @property
    def changed(self) -> bool:
        """Since the client was last sent them."""
        return self._selects() != self._shown

    def _selects(self) -> list[schema.SessionConfigOptionSelect]:
        modes = {mode: MODE_NAMES[mode] for mode in self._modes}
        selects = [_select("mode", "Mode", "mode", self.mode, modes)]
        if len(self._bridge.agents) > 1:
            agents = {name: (f"{name} agent", _where(name)) for name in self._bridge.agents}
            selects.append(_select("agent", "Agent", "_agent", self.agent, agents))
        selects.append(_select("model", "Model", "model", self._model, self._model_names))
        if self.agent == LOCAL_AGENT:
            selects.append(_select("effort", "Reasoning effort", "thought_level", self._effort, EFFORT_NAMES))
            selects.append(self._compaction)
        selects.append(_select("apply", "Changes", "_apply", self._apply, APPLY_NAMES))
        selects.append(_select("best_of", "Tries", "_best_of", self._tries, TRIES))
        return selects

    @property
    def _apply(self) -> str:
        return self._chosen.get("apply") or self._bridge.settings.for_project(self._root).apply or "direct"

    @property
    def _tries(self) -> str:
        return self._chosen.get("best_of", "1")

    @property
    def _modes(self) -> tuple[Mode, ...]:
        return MODES[: MODES.index(self._bridge.settings.max_mode) + 1] if self._host.remote else MODES

    @property
    def _model(self) -> str:
        default = next((model.id for model in self._models.of(self.agent) if model.default), UNKNOWN_MODEL)
        chosen = self._own("model")
        return chosen if chosen and chosen != UNKNOWN_MODEL else default

    @property
    def _listed(self) -> ModelInfo | None:
        return next((model for model in self._models.of(self.agent) if model.id == self._model), None)

    @property
    def _model_names(self) -> dict[str, str]:
        ids = (*(model.id for model in self._models.of(self.agent)), self._model)
        return {name: "Default model" if name == UNKNOWN_MODEL else name for name in ids}

    @property
    def _effort(self) -> str:
        usual = self._listed.effort if self._listed else self._bridge.settings.effort
        return self._own("effort") or usual or "medium"

    @property
    def _compaction(self) -> schema.SessionConfigOptionSelect:
        configured = self._bridge.settings.auto_compact
        percentages = sorted({*PERCENTAGES, *([] if configured == "off" else [configured])})
        choices = {str(p): f"Compact at {p}%" for p in percentages} | {"off": "Never compact"}
        current = self._chosen.get("auto_compact", str(configured))
        return _select("auto_compact", "Auto-compact", "_compaction", current, choices)

    def _own(self, option: str) -> str | None:
        """Each agent has its own model and effort."""
        return self._values.get(f"{option}:{self.agent}")


def _last_used(past: Sequence[events.Record]) -> dict[str, str]:
    """A session from another door goes on as it began."""
    used: dict[str, str] = {}
    for record in past:
        match record.event:
            case events.TaskStarted(question=False) as task:
                given = {"agent": task.agent, f"model:{task.agent}": task.model, f"effort:{task.agent}": task.effort}
                used |= {key: value for key, value in given.items() if value}
    return used


def _where(agent: str) -> str:
    return "Runs on your own model server." if agent == LOCAL_AGENT else "May cost money and send code elsewhere."


def _select(
    option: str, name: str, category: str, current: str, choices: Mapping[Any, str | tuple[str, str]]
) -> schema.SessionConfigOptionSelect:
    """`choices` has each value's name, or its name and description."""
    options = []
    for value, words in choices.items():
        title, description = (words, None) if isinstance(words, str) else words
        options.append(schema.SessionConfigSelectOption(value=value, name=title, description=description))
    return schema.SessionConfigOptionSelect(
        id=option, name=name, category=category, current_value=current, options=options
    )


def _offered(select: schema.SessionConfigOptionSelect) -> list[str]:
    return [choice.value for choice in select.options if isinstance(choice, schema.SessionConfigSelectOption)]
