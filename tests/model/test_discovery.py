"""Finding the server, its kind, its models and their windows; and who gets to see the key."""

import base64

import pytest

from ossbridge import Bridge, Settings
from ossbridge.errors import BadInput, ServerError, ServerUnavailable
from ossbridge.events import Activity, Notice
from ossbridge.model.messages import Request, User
from support.canned import Answer, CannedServer, as_json, chat, error, listing

MODELS, CHAT = "/v1/models", "/v1/chat/completions"
KEY = "sk-dummy-123"
STUDIO = {
    "models": [
        {"key": "vectors", "type": "embedding"},
        {"key": "idle", "type": "llm", "max_context_length": 131072, "loaded_instances": []},
        {"key": "warm", "loaded_instances": [{"id": "warm", "config": {"context_length": 4096, "parallel": 4}}]},
    ]
}
OLLAMA = {
    MODELS: listing("me/tiny:1b", owner="me"),
    "/api/version": as_json({"version": "0.24.0"}),
    "/api/show": as_json({"details": {"family": "llama"}, "model_info": {"llama.context_length": 8192}}),
}
OLD_STUDIO = {
    "data": [
        {"id": "vectors", "type": "embeddings", "state": "loaded"},
        {"id": "idle", "type": "llm", "state": "not-loaded", "max_context_length": 131072},
        {"id": "warm", "type": "llm", "state": "loaded", "max_context_length": 131072, "loaded_context_length": 4096},
    ]
}
CACHED = as_json({"data": [{"id": name, "object": "model", "created": 1} for name in ("mlx/qwen", "mlx/gpt-oss")]})
SERVERS = [
    ({MODELS: listing("a", owner="openai", max_input_tokens=9000)}, "openai", ("a", "chat", 9000, None)),
    ({MODELS: CACHED, "/health": as_json({"status": "ok"})}, "mlx-lm", ("default_model", "chat", None, None)),
    ({MODELS: CACHED}, "openai", ("mlx/gpt-oss", "chat", None, None)),
    (
        {
            MODELS: listing("vectors", "idle", "warm", owner="organization_owner"),
            "/api/v1/models": as_json({"error": "Unexpected endpoint or method. Returning 200 anyway"}),
            "/api/v0/models": as_json(OLD_STUDIO),
        },
        "lm-studio",
        ("warm", "chat", 4096, None),
    ),
    ({MODELS: listing("a", owner="vllm", root="x/gpt-oss", max_model_len=9000)}, "vllm", ("a", "harmony", 9000, None)),
    ({MODELS: listing("qwen", owner="vllm", max_model_len=9000)}, "vllm", ("qwen", "chat", 9000, None)),
    ({MODELS: listing("gpt-oss", owner="sglang", max_model_len=9000)}, "sglang", ("gpt-oss", "chat", 9000, None)),
    ({MODELS: listing("a", owner="llamacpp", meta={"n_ctx_train": 9000})}, "llama-server", ("a", "chat", None, None)),
    ({MODELS: listing("a:1", owner="library", context_length=9000)}, "openai", ("a:1", "chat", None, None)),
    (OLLAMA, "ollama", ("me/tiny:1b", "ollama", 8192, 1)),
    (
        {MODELS: listing("vectors", "idle", "warm", owner="organization_owner"), "/api/v1/models": as_json(STUDIO)},
        "lm-studio",
        ("warm", "chat", 4096, 4),
    ),
]


@pytest.mark.parametrize(("routes", "kind", "expected"), SERVERS)
async def test_each_server_gives_its_kind_wire_window_and_slots(canned, connect, routes, kind, expected):
    canned.routes |= routes
    client = connect()
    model, described = await client.model(), await client.server.describe()
    assert (model.id, model.wire, model.window, model.slots) == expected
    assert described.kind == kind
    assert [(info.id, info.context_window) for info in described.models if info.default] == [(model.id, model.window)]


async def test_llama_swap_is_asked_about_a_model_only_when_a_task_needs_it(canned, connect):
    props = {"total_slots": 2, "default_generation_settings": {"n_ctx": 9000}}
    canned.routes = {MODELS: listing("gpt-oss", owner="llama-swap"), "/props": as_json(props)}
    client = connect()
    assert ((await client.server.describe()).kind, len(canned.seen)) == ("llama-swap", 1)
    model = await client.model()
    assert (model.wire, model.window, model.slots) == ("harmony", 9000, 2)
    del canned.routes["/props"]
    assert (await client.model()).wire == "chat"


@pytest.mark.parametrize(
    ("parameters", "running", "window", "loads"),
    [("num_ctx   65536", 0, 65536, 0), ("num_ctx 2048", 0, 32768, 0), ("", 32768, 32768, 0), ("", 4096, 32768, 1)],
)
async def test_ollama_keeps_its_own_window_if_that_is_larger(canned, connect, parameters, running, window, loads):
    loaded = as_json({"models": [{"name": "me/tiny:1b", "context_length": running}]})
    canned.routes |= OLLAMA | {"/api/show": as_json({"parameters": parameters}), "/api/ps": loaded}
    assert ((await connect().model()).window, len(canned.posts("/api/generate"))) == (window, loads)


async def test_a_model_on_another_host_is_used_only_when_it_is_named_in_full(canned, connect):
    tags = {"models": [{"name": "gpt-oss:mine", "remote_host": "https://cloud.example"}, {"name": "qwen3:8b"}]}
    remote = ("gpt-oss:120b-cloud", "gpt-oss:mine")
    canned.routes |= OLLAMA | {MODELS: listing(*remote, "qwen3:8b", owner="library"), "/api/tags": as_json(tags)}
    client = connect()
    assert [(await client.model(name)).id for name in (None, *remote)] == ["qwen3:8b", *remote]
    with pytest.raises(BadInput, match="has no model"):
        await client.model("gpt-oss-120b")
    canned.routes[MODELS] = listing(*remote, "nomic-embed:v1", owner="library")
    with pytest.raises(BadInput, match="another host, which would get your code"):
        await client.model()


async def test_settings_override_discovery(canned, connect):
    canned.routes[MODELS] = listing("gpt-oss", owner="vllm", max_model_len=9000)
    model = await connect(context_window=4000, slots=2, wire="responses").model()
    assert (model.window, model.slots, model.wire) == (4000, 2, "responses")


@pytest.mark.parametrize(
    ("name", "names", "expected"),
    [
        (None, ["nomic-embed-text", "qwen3", "llama"], "qwen3"),
        (None, ["qwen3", "gpt-oss-safeguard-20b", "gpt-oss:20b"], "gpt-oss:20b"),
        ("gpt-oss-20b", ["gpt-oss:120b", "gpt-oss:20b", "gpt-oss:20b-cloud"], "gpt-oss:20b"),
        ("gpt-oss-20b", ["gpt-oss-120b.gguf", "/models/gpt-oss-20b-mxfp4.gguf"], "/models/gpt-oss-20b-mxfp4.gguf"),
        ("openai/GPT-OSS-20b", ["qwen3", "gpt-oss:20b"], "gpt-oss:20b"),
        ("qwen3", ["qwen3:8b", "qwen3:latest"], "qwen3:latest"),
    ],
)
async def test_a_name_finds_its_one_model(canned, connect, name, names, expected):
    canned.routes[MODELS] = listing(*names)
    assert (await connect().model(name)).id == expected


@pytest.mark.parametrize(("name", "why"), [("gpt-oss", "fits several"), ("0b", "has no model"), (" ", "has no model")])
async def test_a_name_that_fits_none_or_several_is_refused_with_the_choices(canned, connect, name, why):
    canned.routes[MODELS] = listing("gpt-oss-20b", "gpt-oss-120b")
    with pytest.raises(BadInput, match=f"{why}.*gpt-oss-20b, gpt-oss-120b"):
        await connect().model(name)


async def test_mlx_lm_is_asked_for_another_model_only_by_name(canned, connect):
    canned.routes |= {MODELS: CACHED, "/health": as_json({"status": "ok"})}
    default, named = await connect().model(), await connect().model("gpt-oss")
    assert (default.is_gpt_oss, named.id, named.is_gpt_oss) == (False, "mlx/gpt-oss", True)


async def test_a_gateway_without_a_list_serves_the_model_that_is_named(canned, connect):
    canned.routes = {CHAT: chat()}
    assert (await connect(model="secret").complete()).text == "Done."


async def test_a_learned_window_lasts_until_the_server_changes(canned, connect):
    canned.routes[MODELS] = listing("a", max_model_len=9000)
    client = connect()
    (await client.model()).window = 8000
    assert (await client.model()).window == 8000
    canned.routes[MODELS] = listing("a", max_model_len=20000)
    assert (await client.model()).window == 20000
    canned.routes[MODELS] = listing("b")
    assert (await client.model()).id == "b"


async def test_a_server_that_is_down_fails_at_once_with_the_cure(connect):
    client = connect(retry_seconds=600)
    with pytest.raises(ServerUnavailable, match=r"127\.0\.0\.1.*cannot be reached.*GPT_OSS_SERVER_URL"):
        await client.model()
    assert client.of(Activity) == []


@pytest.mark.offline
async def test_a_server_that_was_down_may_be_back_with_a_window_that_it_does_not_advertise(connect):
    with CannedServer() as first:
        first.routes[MODELS].headers = {"Connection": "close"}
        client = connect(server_url=first.url)
        model = await client.model()
        model.window = 8000
    with pytest.raises(ServerUnavailable):
        await model.complete(Request("", [User("Hi")]), client.observe)
    with CannedServer(first.server_port):
        assert (await client.model()).window is None


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (Answer(["<html>Welcome</html>"], kind="text/html"), "not as a model server"),
        (Answer(["<html>Nope</html>"], 404, "text/html"), "names a model server"),
        (as_json({"data": None}), "has no model"),
        (error(401, "Invalid key"), "OSSBRIDGE_API_KEY"),
    ],
)
async def test_a_wrong_url_or_key_is_named(canned, connect, answer, why):
    canned.routes[MODELS] = answer
    with pytest.raises(ServerError, match=why):
        await connect(retry_seconds=600).model()


async def test_https_to_a_plain_server_names_tls(canned, connect):
    with pytest.raises(ServerError, match=r"TLS.*Use http://"):
        await connect(server_url=canned.url.replace("http", "https")).model()


@pytest.mark.offline
async def test_without_a_url_the_usual_ports_are_tried_and_the_key_stays_home(monkeypatch, connect):
    monkeypatch.delenv("GPT_OSS_SERVER_URL")
    client = connect(api_key=KEY)
    with pytest.raises(ServerUnavailable, match="8000, nor on the ports 9931, 8080, 11434, 1234"):
        await client.model()
    with CannedServer(8080) as website, CannedServer(11434) as ollama:
        website.routes, ollama.routes = {}, OLLAMA
        assert (await client.model()).url == "http://localhost:11434"
    assert "http://localhost:11434" in client.shown(Notice)
    assert not any("Authorization" in seen.headers for seen in website.seen + ollama.seen)
    with CannedServer(9931):
        assert (await connect().model()).url == "http://localhost:9931"


async def test_the_key_is_sent_but_follows_no_redirect_and_no_proxy_sees_loopback(canned, connect, monkeypatch):
    with CannedServer() as other:
        for variable in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(variable, other.url)
        for variable in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(variable, raising=False)
        canned.routes[CHAT] = as_json({}, 307, Location=f"{other.url}{CHAT}?key={KEY}")
        with pytest.raises(ServerError, match=f"redirects to {other.url}{CHAT}. "):
            await connect(api_key=KEY).complete()
    assert ({seen.headers["Authorization"] for seen in canned.seen}, other.seen) == ({f"Bearer {KEY}"}, [])


async def test_no_credential_reaches_a_message(canned, project):
    canned.routes[CHAT] = error(401, f"Neither {KEY} nor p@ssword is right")
    url = canned.url.replace("//", "//me:p%40ssword@")
    async with Bridge(Settings.load(server_url=url, api_key=KEY)) as bridge:
        shown = str((await bridge.run("Hi", cwd=project), await bridge.models()))
    assert "Neither [hidden] nor [hidden]" in shown
    assert "ssword" not in shown
    assert canned.seen[0].headers["Authorization"] == "Basic " + base64.b64encode(b"me:p@ssword").decode()


async def test_a_key_that_no_header_can_carry_is_refused_unseen(canned, connect):
    with pytest.raises(BadInput, match="API key") as raised:
        await connect(api_key=f"{KEY}\nX: y").model()
    assert KEY not in str(raised.value)
