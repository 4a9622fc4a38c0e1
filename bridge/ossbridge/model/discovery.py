"""Asks a server what it is, which models it has, and what window each really runs with."""

import json
import math
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from ossbridge.errors import BadInput
from ossbridge.model.failures import Outage, RequestRefused
from ossbridge.settings import Settings, WireName
from ossbridge.text import one_line

if TYPE_CHECKING:
    from ossbridge.model.connection import Connection

Kind = Literal["llama-server", "llama-swap", "vllm", "ollama", "lm-studio", "sglang", "mlx-lm", "openai"]

KIND_OF_OWNER: dict[str, Kind] = {
    "llamacpp": "llama-server",
    "llama-swap": "llama-swap",
    "vllm": "vllm",
    "sglang": "sglang",
    "library": "ollama",
    "organization_owner": "lm-studio",
}
WINDOW_FIELDS = (
    ("meta", "n_ctx"),
    ("max_model_len",),
    ("context_window",),
    ("top_provider", "context_length"),
    ("max_input_tokens",),
)
"""Not `n_ctx_train`, `max_context_length` or a bare `context_length`: they say what the weights could do."""
MLX_MODEL = "default_model"
"""mlx-lm's name for the model that it was started with. Naming any other makes it load that one instead."""
OLLAMA_WINDOW = 32_768
OLLAMA_LEAST_WINDOW = 4_096
ANSWER_SECONDS = 30
LOADING_SECONDS = 900
PROBE_WORDS = 1_000
"""More tokens than any template's own preamble has."""

_GPT_OSS = re.compile(r"gpt[-_ ]?oss", re.IGNORECASE)
_CLOUD = re.compile(r":(?:[\w.]+-)*cloud$")
_NOT_CHAT = re.compile(r"embed|rerank|whisper|tts|dall-e|moderation|guard|minilm|\bbge\b", re.IGNORECASE)


@dataclass(frozen=True)
class Card:
    """What a server says of one model. When that changes, what we learned of the model no longer holds."""

    id: str
    kind: Kind = "openai"
    window: int | None = None
    slots: int | None = None
    gpt_oss: bool = False
    chats: bool = True
    loaded: bool | None = None
    """None if the server does not load models on demand, or does not say."""
    remote: bool = False
    """Whether the server passes this model's requests on to another host, as Ollama does for its cloud."""
    template_drops_calls: bool = False
    """Whether its chat template leaves past calls out of the prompt, as SmolLM3's does."""
    template_drops_tools: bool = False
    prompt_end: str = ""
    """`<think>` if its template begins each reply as reasoning, and `</think>` if it turns reasoning off."""

    @classmethod
    def named(cls, name: str, kind: Kind = "openai") -> "Card":
        gpt_oss, remote = bool(_GPT_OSS.search(name)), bool(_CLOUD.search(name))
        return cls(name, kind, gpt_oss=gpt_oss, chats=not _NOT_CHAT.search(name), remote=remote)


def wire_for(card: Card, settings: Settings) -> WireName:
    if settings.wire != "auto":
        return settings.wire
    if card.kind == "ollama":
        return "ollama"
    return "harmony" if card.gpt_oss and card.kind in ("llama-server", "vllm") else "chat"


async def list_models(connection: "Connection", seconds: float = ANSWER_SECONDS) -> list[Card]:
    """Every model that the server lists."""
    listing = await connection.ask("/v1/models", seconds)
    if isinstance(listing, dict) and "data" in listing:
        listing = listing["data"] or []
    if not isinstance(listing, list):
        raise RequestRefused(
            f"{connection.url} answers, but not as a model server does. Check GPT_OSS_SERVER_URL.", 404
        )
    entries = [entry for entry in listing if isinstance(_at(entry, "id"), str)]
    if not entries:
        cure = "Load one in it (for Ollama: `ollama pull gpt-oss:20b`)."
        raise RequestRefused(f"The model server at {connection.url} has no model. {cure}", 200)
    kind = await _kind(connection, entries)
    cards = [_card(entry, kind) for entry in entries]
    if kind == "mlx-lm":
        return [_mlx_default(cards), *cards]
    if kind == "ollama":
        tags = _list(await _optional(connection, "/api/tags"), "models")
        remote = [_at(model, "name") for model in tags if _at(model, "remote_host")]
        return [replace(card, remote=card.remote or card.id in remote) for card in cards]
    return await _lm_studio(connection, cards) if kind == "lm-studio" else cards


async def with_details(connection: "Connection", card: Card, settings: Settings, *, may_load: bool) -> Card:
    """`card`, with what takes a request for each model to find out, and with the operator's overrides.

    Some servers know a model's window only once it is loaded. Loading it may unload another, so a list never does.
    """
    if add_details := DETAILS.get(card.kind):
        card = await add_details(connection, card, settings, may_load)
    window = settings.context_window or card.window
    if card.kind == "ollama" and card.window:
        # Ollama would lower a larger window to this one without a word.
        window = card.window
    return replace(card, window=window, slots=settings.slots or card.slots, loaded=None)


def choose(cards: Sequence[Card], name: str | None) -> Card:
    """The one model that `name` means; without a name, a GPT-OSS, else the first that chats.

    A remote model would take the user's code off the machine, so it is chosen only by its whole name.
    """
    local = {card.id: card for card in cards if not card.remote}
    if not name:
        if not any(card.chats for card in local.values()) and any(card.remote for card in cards):
            remote = _some([card.id for card in cards if card.remote])
            raise BadInput(
                f"The server's chat models all run on another host, which would get your code: {remote}. "
                "Pull a local one (`ollama pull gpt-oss:20b`), or name one of these in `model`."
            )
        return min(
            local.values(), key=lambda card: (card.id != MLX_MODEL, not card.chats, not card.gpt_oss, not card.loaded)
        )
    wanted = _words(name)
    rules: tuple[Callable[[str], bool], ...] = (
        lambda id: id == name,
        lambda id: _words(id) == wanted,
        lambda id: wanted in _words(id) and id in local,
    )
    for rule in rules:
        found = {card.id: card for card in cards if rule(card.id)}
        if len(found) == 1:
            return found.popitem()[1]
        if found:
            raise BadInput(f"The model name {name!r} fits several: {_some(list(found))}. Give one in full.")
    raise BadInput(f"The server has no model {name!r}. It has: {_some([card.id for card in cards])}.")


def _words(name: str) -> str:
    """`openai/GPT-OSS-20b.gguf` and `gpt-oss:20b` both give " gpt oss 20b "."""
    name = re.split(r"[/\\]", name.lower().rstrip("/"))[-1].removesuffix(".gguf").removesuffix(":latest")
    return f" {' '.join(re.split(r'[-_: ]+', name.strip()))} "


def _some(names: list[str]) -> str:
    more = f", and {len(names) - 12} more (see `ossbridge models`)" if len(names) > 12 else ""
    return ", ".join(one_line(name, 120) for name in names[:12]) + more


async def _kind(connection: "Connection", entries: list[dict[str, Any]]) -> Kind:
    kind = KIND_OF_OWNER.get(str(entries[0].get("owned_by")), "openai")
    # Ollama gives a model's publisher as its owner, and a proxy may pass on its list but not its own routes.
    if kind == "ollama" or (kind == "openai" and all(":" in entry["id"] for entry in entries)):
        return "ollama" if _at(await _optional(connection, "/api/version"), "version") else "openai"
    # mlx-lm names no owner, and lists repositories of the hub and folders.
    if all(entry.keys() == {"id", "object", "created"} and "/" in entry["id"] for entry in entries):
        return "mlx-lm" if await _optional(connection, "/health") == {"status": "ok"} else kind
    return kind


def _mlx_default(cards: list[Card]) -> Card:
    """Its list is of the whole download cache. Only a folder in it, or a lone entry, tells which model is served."""
    served = [card for card in cards if card.id.startswith("/")] or cards
    return Card(MLX_MODEL, "mlx-lm", gpt_oss=all(card.gpt_oss for card in served), loaded=True)


def _card(entry: dict[str, Any], kind: Kind) -> Card:
    card, status = Card.named(entry["id"], kind), _at(entry, "status", "value")
    return replace(
        card,
        window=next(filter(None, (_count(entry, *field) for field in WINDOW_FIELDS)), None),
        gpt_oss=card.gpt_oss or bool(_GPT_OSS.search(str(entry.get("root")))),
        loaded=status == "loaded" if status else None,
    )


async def _llama_server(connection: "Connection", card: Card, settings: Settings, may_load: bool) -> Card:
    """The query is for a router to several models. A llama-server that serves a single model ignores it."""
    is_ready = card.loaded or (card.loaded is None and card.kind == "llama-server")
    if not (is_ready or may_load):
        return card
    path = f"/props?model={quote(card.id, safe='', errors='replace')}"
    props = await _optional(connection, path, seconds=ANSWER_SECONDS if is_ready else LOADING_SECONDS)
    template = str(_at(props, "chat_template"))
    greeting = {"model": card.id, "messages": [{"role": "user", "content": "Hi"}]}
    rendered = await _optional(connection, "/apply-template", greeting) if "<think>" in template else None
    return replace(
        card,
        # llama-swap may stand before any server.
        kind="llama-server" if _count(props, "total_slots") else card.kind,
        window=_count(props, "default_generation_settings", "n_ctx") or card.window,
        slots=_count(props, "total_slots"),
        gpt_oss=card.gpt_oss or ("<|start|>" in template and "<|channel|>" in template),
        template_drops_calls=_at(props, "chat_template_caps", "supports_tool_calls") is False,
        template_drops_tools=_at(props, "chat_template_caps", "supports_tools") is False,
        prompt_end="".join(re.findall(r"</?think>(?=\s*$)", str(_at(rendered, "prompt")))),
    )


async def _vllm(connection: "Connection", card: Card, settings: Settings, may_load: bool) -> Card:
    """It tells nothing of its template, but counts what that makes of a conversation with one long call."""
    if card.gpt_oss:
        return card
    function = {"name": "note", "arguments": json.dumps({"text": "word " * PROBE_WORDS})}
    messages = [
        {"role": "user", "content": "Hi"},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "c00000001", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "c00000001", "content": "Kept."},
    ]
    count = _count(await _optional(connection, "/tokenize", {"model": card.id, "messages": messages}), "count")
    return replace(card, template_drops_calls=count is not None and count < PROBE_WORDS)


async def _ollama(connection: "Connection", card: Card, settings: Settings, may_load: bool) -> Card:
    shown = await _optional(connection, "/api/show", {"model": card.id})
    family = str(_at(shown, "details", "family"))
    trained = _count(shown, "model_info", f"{family}.context_length") or math.inf
    # Only the native route can set the window. On the others it is the server's.
    least = OLLAMA_WINDOW if wire_for(card, settings) == "ollama" else 0
    stated = re.search(r"^num_ctx +(\d{1,9})", str(_at(shown, "parameters")), re.MULTILINE)
    configured = int(stated[1]) if stated else await _ollama_running_window(connection, card)
    is_known = settings.context_window or stated or configured >= min(OLLAMA_WINDOW, trained)
    if may_load and not (is_known or card.remote):
        # No route tells the server's own setting, but a request without a prompt loads the model with it.
        await _optional(connection, "/api/generate", {"model": card.id, "stream": False}, LOADING_SECONDS)
        configured = await _ollama_running_window(connection, card)
    window = settings.context_window or max(configured, least) or OLLAMA_LEAST_WINDOW
    gpt_oss = card.gpt_oss or bool(_GPT_OSS.search(family))
    return replace(card, window=int(min(window, trained)), slots=1, gpt_oss=gpt_oss)


async def _ollama_running_window(connection: "Connection", card: Card) -> int:
    """0 if the model is not loaded."""
    running = _list(await _optional(connection, "/api/ps"), "models")
    return next((_count(model, "context_length") or 0 for model in running if _at(model, "name") == card.id), 0)


async def _lm_studio(connection: "Connection", cards: list[Card]) -> list[Card]:
    known = {card.id: card for card in cards}
    models = _list(await _optional(connection, "/api/v1/models"), "models")
    for model in models or map(_from_v0, _list(await _optional(connection, "/api/v0/models"), "data")):
        instances = {str(_at(one, "id")): _at(one, "config") for one in _list(model, "loaded_instances")}
        for name in {str(_at(model, "key")), *instances} & known.keys():
            card, config = known[name], instances.get(name)
            known[name] = replace(
                card,
                window=_count(config, "context_length"),
                slots=_count(config, "parallel"),
                gpt_oss=card.gpt_oss or bool(_GPT_OSS.search(str(_at(model, "architecture")))),
                chats=_at(model, "type") not in ("embedding", "embeddings"),
                loaded=name in instances or None,
            )
    return list(known.values())


def _from_v0(model: Any) -> dict[str, Any]:
    """An entry of LM Studio before 0.4, in today's shape."""
    instance = {"id": _at(model, "id"), "config": {"context_length": _at(model, "loaded_context_length")}}
    instances = [instance] if _at(model, "state") == "loaded" else []
    return {
        "key": instance["id"],
        "type": _at(model, "type"),
        "architecture": _at(model, "arch"),
        "loaded_instances": instances,
    }


DETAILS: dict[Kind, Callable[["Connection", Card, Settings, bool], Awaitable[Card]]] = {
    "llama-server": _llama_server,
    "llama-swap": _llama_server,
    "ollama": _ollama,
    "vllm": _vllm,
}


async def _optional(connection: "Connection", path: str, body: object = None, seconds: float = ANSWER_SECONDS) -> Any:
    """None if the server lacks this route. A key that it refuses there will be refused again, with a clear error."""
    try:
        return await connection.ask(path, seconds, body)
    except RequestRefused:
        return None
    except Outage as outage:
        if type(outage) is Outage:
            return None
        raise


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _count(value: Any, *path: str) -> int | None:
    found = _at(value, *path)
    return found if isinstance(found, int) and found > 0 else None


def _list(value: Any, key: str) -> list[Any]:
    found = _at(value, key)
    return found if isinstance(found, list) else []
