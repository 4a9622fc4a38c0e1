"""A coding agent for your own model server. `Bridge` is the way in; docs/python.md describes it."""

from ossbridge import events
from ossbridge.bridge import Bridge, Catalog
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
    explain,
    ungrouped,
)
from ossbridge.host import Answer, Editor, Host, Question
from ossbridge.model.server import ModelInfo, ServerInfo
from ossbridge.options import OfferedOption, TaskOptions, offered_options
from ossbridge.providers.local import ContextUsage
from ossbridge.receipt import Change, CheckResult, Item, LastTest, PreviewLink, Receipt, Status, Usage
from ossbridge.receipts.brief import brief, narrowed, transcript
from ossbridge.settings import LOCAL_AGENT, MODES, AgentConfig, Apply, Effort, McpServer, Mode, Settings
from ossbridge.store.exports import ExportFormat
from ossbridge.store.issues import Issue
from ossbridge.store.journal import activity_of, conversation
from ossbridge.store.sessions import Session
from ossbridge.store.stats import Stats
from ossbridge.tasks.request import MAX_PROMPT_CHARACTERS
from ossbridge.text import clip, one_line, scrub
from ossbridge.tools.extras import AttachedPrompt
from ossbridge.version import __version__
from ossbridge.warning import kind_of
from ossbridge.workflows.backlog import Backlog
from ossbridge.workflows.doctor import Finding
from ossbridge.workflows.evaluation.results import Evaluation, Setting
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
    "McpServer",
    "Mode",
    "ModelInfo",
    "OfferedOption",
    "PreviewLink",
    "Question",
    "Receipt",
    "ServerError",
    "ServerInfo",
    "Session",
    "SessionBusy",
    "Setting",
    "Settings",
    "SettingsError",
    "Stats",
    "Status",
    "StoreError",
    "TaskOptions",
    "UndoRefused",
    "UnknownSession",
    "Usage",
    "__version__",
    "activity_of",
    "brief",
    "clip",
    "conversation",
    "events",
    "explain",
    "kind_of",
    "narrowed",
    "offered_options",
    "one_line",
    "scrub",
    "transcript",
    "ungrouped",
    "unified_diff",
]
