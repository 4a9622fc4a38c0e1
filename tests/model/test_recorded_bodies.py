"""Every body that was recorded from real llama-server and Ollama, served again as it came."""

import json

import pytest

from ossbridge.errors import ContextOverflow, MalformedReply, ServerError, ServerUnavailable
from ossbridge.events import Activity
from ossbridge.model.messages import Tokens
from support.canned import Answer
from support.outside import shared

APP = '{"path":"app.py"}'
HELLO = ("Hello! How can I help? ✓ 你好", "A greeting.")
READ = ("", "Need the file.", "read_file", APP)
TEST = ("", "Now run tests.", "shell", '{"command":"pytest -q"}')
NATIVE = ("", "Need the file.", "repo_browser.open_file", APP)
PATCH = "*** Begin Patch\n*** Update File: app.py\n@@\n-x = 1\n+x = 2\n*** End Patch"
CUT = "length"

BOTH = {
    "chat-stream-text.sse": HELLO,
    "chat-stream-round-1-tool-call.sse": READ,
    "chat-stream-round-2-tool-call.sse": TEST,
    "chat-stream-round-3-final.sse": ("The tests pass.", "All good."),
    "chat-stream-length-in-reasoning.sse": CUT,
    "responses-stream-tool-call.sse": READ,
}
GENERATIONS = {
    "llama-server": {
        **BOTH,
        **dict.fromkeys(["chat-stream-text-cached.sse", "chat-stream-no-usage.sse"], HELLO),
        "chat-stream-prompt-progress.sse": HELLO,
        "chat-tool-call.json": READ,
        "chat-stream-preamble-and-tool-call.sse": ("I will read it.", *READ[1:]),
        "chat-stream-length-in-arguments.sse": CUT,
        "chat-stream-context-full-while-generating.sse": CUT,
        "chat-stream-reasoning-only.sse": ("", f"Open it.{APP}"),
        "chat-stream-parse-error-midstream.sse": (APP, "Need the file."),
        "error-500-parse.json": (APP, ""),
        "error-400-context-overflow.json": [ContextOverflow, "1364 tokens"],
        "error-400-context-overflow-stream-requested.json": [ContextOverflow, "1364 tokens"],
        "error-401-bad-key.json": [ServerError, "OSSBRIDGE_API_KEY"],
        "error-500-bad-arguments-in-history.json": [ServerError, "refused"],
        "responses-stream-second-step.sse": TEST,
        "completions-default.json": NATIVE,
        "completions-preserved-tokens.json": NATIVE,
        "completions-stream-preserved-tokens.sse": NATIVE,
    },
    "ollama": {
        **BOTH,
        "chat-smollm2.json": CUT,
        "chat-stream-repo.sse": NATIVE,
        "chat-stream-container.sse": (*READ[:2], "container.exec", '{"cmd":["bash","-lc","ls"]}'),
        "chat-stream-unknownfn.sse": (*READ[:2], "open_file", APP),
        "chat-stream-wrongarg.sse": (*READ[:3], '{"file":"app.py"}'),
        "chat-stream-dupchannel.sse": (*READ[:2], "read_file<|channel|>commentary", APP),
        "chat-stream-finaljson.sse": (APP, "Need the file."),
        "chat-stream-rawpatch.sse": [MalformedReply, "without a reason"],
        "chat-stream-length-in-arguments.sse": [MalformedReply, "without a reason"],
        "chat-context-overflow-silently-truncated.json": [ContextOverflow, "cut the prompt"],
        "error-500-rawpatch.json": ("", "", "apply_patch", PATCH),
        "error-400-no-tool-support.json": [ServerError, "can call tools"],
        "error-404-unknown-model.json": [ServerError, "ossbridge models"],
        "native-chat-stream-tool-call.ndjson": READ,
    },
}
DISCOVERY = {
    "llama-server": ["models.json", "props.json"],
    "ollama": ["models.json", "version.json", "show.json", "ps.json", "props-404.txt"],
}
NEVER_ASKED = {"/health", "/slots", "/apply-template", "/completion", "/api/generate"}
WIRE_OF_PATH = {"/v1/completions": "harmony", "/v1/responses": "responses", "/api/chat": "ollama"}


def index(server):
    return json.loads(shared(f"data/wire/{server}/index.json").read_text())


def recorded(server, name):
    """In pieces that split lines and characters."""
    entry, data = index(server)[name], shared(f"data/wire/{server}/{name}").read_bytes()
    pieces = [data[start : start + 97] for start in range(0, len(data), 97)]
    return entry["path"], Answer(pieces, entry["status"], entry["content_type"])


def serve(canned, server, *names):
    canned.routes |= dict(recorded(server, name) for name in (*DISCOVERY[server], *names))


@pytest.mark.parametrize(("server", "name"), [(server, name) for server in GENERATIONS for name in GENERATIONS[server]])
async def test_a_recorded_body_gives_the_right_draft_or_error(canned, connect, server, name):
    serve(canned, server, name)
    client, expected = connect(wire=WIRE_OF_PATH.get(index(server)[name]["path"], "chat")), GENERATIONS[server][name]
    if isinstance(expected, list):
        with pytest.raises(expected[0], match=expected[1]) as raised:
            await client.complete()
        assert not isinstance(raised.value, ServerUnavailable)
        return
    draft = await client.complete()
    calls = [part for call in draft.calls for part in (call.name, call.arguments)]
    assert (CUT if draft.finish == "length" else (draft.text, draft.reasoning, *calls)) == expected


@pytest.mark.parametrize("server", GENERATIONS)
def test_no_body_of_a_route_that_we_use_is_left_out(server):
    used = {name for name, entry in index(server).items() if entry["path"] not in NEVER_ASKED}
    assert used == {*GENERATIONS[server], *DISCOVERY[server]}


@pytest.mark.parametrize(
    ("server", "expected"), [("llama-server", ("harmony", 1024, 2, True)), ("ollama", ("ollama", 32768, 1, True))]
)
async def test_a_gpt_oss_is_known_by_its_make_whatever_its_name(canned, connect, server, expected):
    serve(canned, server)
    model = await connect().model("puppet")
    assert (model.wire, model.window, model.slots, model.is_gpt_oss) == expected


@pytest.mark.parametrize(
    ("wire", "name"), [("chat", "chat-stream-round-2-tool-call.sse"), ("responses", "responses-stream-second-step.sse")]
)
async def test_loading_is_waited_for_and_the_servers_counts_are_kept(canned, connect, wire, name):
    serve(canned, "llama-server", name)
    canned.routes["/v1/models"] = [recorded("llama-server", "health-loading.json")[1], canned.routes["/v1/models"]]
    client = connect(wire=wire, retry_seconds=30)
    assert (await client.complete()).tokens == Tokens(209, 174, 29)
    assert client.of(Activity) == [Activity("The model server is loading the model", held_up=True)]
