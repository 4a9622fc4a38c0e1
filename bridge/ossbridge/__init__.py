"""A coding agent for your own model server. `Bridge` is the way in; docs/python.md describes it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ossbridge import events
    from ossbridge.bridge import Bridge, Catalog
    from ossbridge.doctor import Finding
    from ossbridge.errors import (
        AgentError,
        BadInput,
        BridgeError,
        ServerError,
        SessionBusy,
        SettingsError,
        StoreError,
        UndoRefused,
        UnknownSession,
    )
    from ossbridge.groups.backlog import Backlog
    from ossbridge.groups.evaluation.results import Evaluation, Setting
    from ossbridge.host import Answer, Editor, Host, Question
    from ossbridge.model.server import ModelInfo, ServerInfo
    from ossbridge.options import MAX_PROMPT_CHARACTERS, OfferedOption, TaskOptions, offered_options
    from ossbridge.providers.local import ContextUsage
    from ossbridge.receipt import (
        Change,
        CheckResult,
        Citation,
        Item,
        LastTest,
        MadeCommit,
        Mutants,
        PreviewLink,
        Receipt,
        Status,
        Usage,
    )
    from ossbridge.receipts.brief import brief, narrowed, transcript
    from ossbridge.sessions.reader import SessionReader
    from ossbridge.sessions.removal import Removal
    from ossbridge.settings import LOCAL_AGENT, MODES, AgentConfig, Apply, Effort, McpServer, Mode, Settings, Strategy
    from ossbridge.store.exports import ExportFormat
    from ossbridge.store.issues import Issue
    from ossbridge.store.journal import activity_of, conversation
    from ossbridge.store.sessions import Session
    from ossbridge.store.stats import Stats
    from ossbridge.tools.extras import AttachedPrompt
    from ossbridge.version import __version__
    from ossbridge.warning import kind_of
    from ossbridge.workspace.diff.preview import unified_diff

__all__ = [
    "LOCAL_AGENT",
    "MAX_PROMPT_CHARACTERS",
    "MODES",
    "AgentConfig",
    "AgentError",
    "Answer",
    "Apply",
    "AttachedPrompt",
    "Backlog",
    "BadInput",
    "Bridge",
    "BridgeError",
    "Catalog",
    "Change",
    "CheckResult",
    "Citation",
    "ContextUsage",
    "Editor",
    "Effort",
    "Evaluation",
    "ExportFormat",
    "Finding",
    "Host",
    "Issue",
    "Item",
    "LastTest",
    "MadeCommit",
    "McpServer",
    "Mode",
    "ModelInfo",
    "Mutants",
    "OfferedOption",
    "PreviewLink",
    "Question",
    "Receipt",
    "Removal",
    "ServerError",
    "ServerInfo",
    "Session",
    "SessionBusy",
    "SessionReader",
    "Setting",
    "Settings",
    "SettingsError",
    "Stats",
    "Status",
    "StoreError",
    "Strategy",
    "TaskOptions",
    "UndoRefused",
    "UnknownSession",
    "Usage",
    "__version__",
    "activity_of",
    "brief",
    "conversation",
    "events",
    "kind_of",
    "narrowed",
    "offered_options",
    "transcript",
    "unified_diff",
]

_EXPORTS = {
    "bridge": "Bridge Catalog",
    "errors": "AgentError BadInput BridgeError ServerError SessionBusy SettingsError StoreError "
    "UndoRefused UnknownSession",
    "host": "Answer Editor Host Question",
    "model.server": "ModelInfo ServerInfo",
    "options": "MAX_PROMPT_CHARACTERS OfferedOption TaskOptions offered_options",
    "providers.local": "ContextUsage",
    "receipt": "Change CheckResult Citation Item LastTest MadeCommit Mutants PreviewLink Receipt Status Usage",
    "receipts.brief": "brief narrowed transcript",
    "sessions.reader": "SessionReader",
    "sessions.removal": "Removal",
    "settings": "LOCAL_AGENT MODES AgentConfig Apply Effort McpServer Mode Settings Strategy",
    "store.exports": "ExportFormat",
    "store.issues": "Issue",
    "store.journal": "activity_of conversation",
    "store.sessions": "Session",
    "store.stats": "Stats",
    "tools.extras": "AttachedPrompt",
    "version": "__version__",
    "warning": "kind_of",
    "groups.backlog": "Backlog",
    "doctor": "Finding",
    "groups.evaluation.results": "Evaluation Setting",
    "workspace.diff.preview": "unified_diff",
}
"""By module. Each is imported when it is first used, so that a command pays only for what it needs."""

# Hidden from type checkers, for whom it would make every misspelt name exist.
if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "events":
            return import_module("ossbridge.events")
        for module, names in _EXPORTS.items():
            if name in names.split():
                value = globals()[name] = getattr(import_module(f"ossbridge.{module}"), name)
                return value
        raise AttributeError(f"module 'ossbridge' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
