"""Errors, outages, stalls and floods. Wordings of servers that we have not run are as reported of them."""

import itertools

import anyio
import pytest

from ossbridge import Bridge, Settings
from ossbridge.errors import ContextOverflow, MalformedReply, ServerError, ServerUnavailable
from ossbridge.events import Activity, TextDelta
from ossbridge.model.messages import RawCall, User
from support.canned import RESET, SILENCE, Answer, as_json, chat, delta, error, event, listing, sse
from support.hosts import until

CHAT = "/v1/chat/completions"
BEGUN = event(delta(content="Half"))
LIMIT = "This model's maximum context length is 8192 tokens"
OVERFLOWS = [
    ("request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it", 8192, 9000),
    (f"{LIMIT}. However, you requested 9500 tokens (9000 in the messages, 500 in the completion).", 8192, 9000),
    (f"'max_tokens' is too large: 4000. {LIMIT} and your request has 5000 input tokens", 8192, 5000),
    (f"{LIMIT}. However, your prompt contains 90000 characters", 8192, None),
    (f"{LIMIT}. However, your messages resulted in 9000 tokens.", 8192, 9000),
    ("The decoder prompt (length 9000) is longer than the maximum model length of 8192.", 8192, 9000),
    ("max_tokens must be at least 1, got -808.", None, None),
    (f"{LIMIT}. However, your request has 9000 input tokens. Please reduce the length", 8192, 9000),
    (
        f"{LIMIT}. However, you requested 500 output tokens and your prompt contains at least 7693 input tokens",
        8192,
        None,
    ),
    (f"{LIMIT}. However, you requested 500 output tokens and your prompt contains 8000 input tokens", 8192, 8000),
    (f"{LIMIT}. However, your prompt contains 9 characters (the upper bound for 7692 input tokens).", 8192, None),
    (
        "You passed 7693 input tokens and requested 500. However, the model's context length is only 8192 tokens",
        8192,
        None,
    ),
    ("Input length (9000) exceeds model's maximum context length (8192).", 8192, 9000),
    ("The engine prompt length 9000 exceeds the max_model_len 8192. Please reduce prompt.", 8192, 9000),
    ("max_tokens=16384 cannot be greater than max_model_len=max_total_tokens=8192. Please request fewer", 8192, None),
    ("litellm.ContextWindowExceededError: Model=a, Max Input Tokens=8192, Got=9000", 8192, 9000),
    ("the input length exceeds the context length", None, None),
    ("The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192, 9000),
    ("Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).", 8186, 9000),
    ("Requested token count exceeds the model's maximum context length of 8192 tokens.", 8192, None),
    ("Trying to keep the first 9000 tokens. The model is loaded with context length of only 8192 tokens", 8192, 9000),
    ("Reached context length of 8192 tokens", 8192, None),
    ("The number of tokens to keep is greater than the context length (n_keep: 9000 >= n_ctx: 8192)", 8192, None),
    ("Your input exceeds the context window of this model.", None, None),
    ("prompt is too long: 9000 tokens > 8192 maximum", 8192, 9000),
]


@pytest.mark.parametrize(("wording", "window", "prompt"), OVERFLOWS)
async def test_every_wording_of_an_overflow_gives_its_sizes_under_any_status(canned, connect, wording, window, prompt):
    client = connect()
    for answer in error(400, wording), error(200, wording), sse({"object": "error", "message": wording}):
        canned.routes[CHAT] = answer
        with pytest.raises(ContextOverflow) as raised:
            await client.complete()
        assert (raised.value.window, raised.value.prompt_tokens) == (window, prompt)


@pytest.mark.parametrize(
    "wording",
    [
        "The model produced output that does not match the expected peg-native format",
        "Failed to parse input at pos 3: <|channel|>odd<|message|>maximum context length is 5",
        "Failed to parse input at pos 3: <|channel|>final json<|message|>Perhaps cut off" + " and on" * 700,
        "error parsing tool call: raw='ls -la', err=invalid character 'l'",
        "error parsing tool call: raw='*** Begin Patch\n*** Update', err=invalid character '*'",
        'unexpected tokens remaining in message header: Some("to=functions.a")',
        "Failed to generate a valid tool call",
        "XML syntax error on line 8: element <function> closed by </parameter>",
        "failed to parse XML: XML syntax error on line 1: element <tool_call> closed by </arg_value>",
        "expected element type <function> but have <parameter>",
        "invalid character ']' after object key:value pair",
        "EOF",
    ],
    ids=lambda wording: wording[:50],
)
async def test_what_the_server_cannot_parse_is_the_models_fault_and_is_not_waited_on(canned, connect, wording):
    canned.routes[CHAT] = error(500, wording)
    with pytest.raises(MalformedReply):
        await connect(retry_seconds=60).complete()
    assert len(canned.posts(CHAT)) == 1


@pytest.mark.parametrize(
    ("wording", "call"),
    [
        ("Failed to parse input at pos 9: <|channel|>a.b<|channel|>analysis<|message|>{}", RawCall("a.b", "{}")),
        (
            """error parsing tool call: raw='{"patch":"*** Begin Patch\\n*** End Patch"]}', err=invalid""",
            RawCall("apply_patch", '{"patch":"*** Begin Patch\\n*** End Patch"]}'),
        ),
    ],
)
async def test_a_plain_call_that_the_error_quotes_is_recovered(canned, connect, wording, call):
    canned.routes[CHAT] = sse(delta(reasoning="Hm."), {"error": {"message": wording}})
    draft = await connect().complete()
    assert (draft.reasoning, draft.calls) == ("Hm.", (call,))


async def test_arguments_that_ollama_cannot_parse_because_they_were_cut_off_count_as_cut(canned, connect):
    wording = """error parsing tool call: raw='{"content":"a long file', err=unexpected end of JSON input"""
    canned.routes[CHAT] = error(500, wording)
    assert (await connect().complete(max_tokens=8)).finish == "length"
    with pytest.raises(MalformedReply):
        await connect().complete(max_tokens=800)


OUTAGES = {
    "429": error(429, "maximum context length is 5 a minute"),
    "500": error(500, "oops"),
    "Ollama's runner died": error(500, 'Post "http://127.0.0.1:4321/completion": EOF'),
    "502 as HTML": Answer(["<html>Bad gateway</html>"], 502, "text/html"),
    "loading": error(503, "Loading model"),
    "error under 200": error(200, "engine died"),
    "error in the stream": Answer([BEGUN, event({"error": "engine died"})]),
    "error in its own field": Answer([BEGUN, 'error: {"message": "died"}\n\n', event(delta("stop"))]),
    "error under an odd key": Answer([BEGUN, event({"fault": "engine died"})]),
    "no finish reason": sse(delta(content="Half")),
    "aborted": sse(delta("abort", content="Half")),
    "empty": Answer([]),
    "reset": Answer([BEGUN, RESET]),
    "garbage": Answer([BEGUN, b"data: {\xff\n\n", event(delta("stop"))]),
    "deep nesting": Answer(["data: " + "[" * 100_000 + "\n\n"]),
    "wrong shape": sse({"choices": 5}),
    "wrong type": sse(delta("stop", content=5)),
}


@pytest.mark.parametrize("name", OUTAGES)
async def test_an_outage_is_shown_and_retried_and_nothing_of_it_is_kept(canned, connect, name):
    canned.routes[CHAT] = [OUTAGES[name], chat("Whole.")]
    client = connect(retry_seconds=2)
    assert (await client.complete()).text == "Whole."
    assert [activity.held_up for activity in client.of(Activity)] == [True]
    assert client.shown(TextDelta) in ("Whole.", "Half\n\nWhole.")


async def test_retries_end_with_the_cause_and_at_once_if_the_server_asks_for_too_long(canned, connect):
    canned.routes[CHAT] = error(500, "out of order")
    with pytest.raises(ServerUnavailable, match="HTTP 500: out of order"):
        await connect(retry_seconds=0.3).complete()
    canned.routes[CHAT] = [as_json({"error": "slow down"}, 429, Retry_After="3600"), chat()]
    with pytest.raises(ServerUnavailable, match="slow down"):
        await connect(retry_seconds=60).complete()


@pytest.mark.parametrize(
    ("answer", "cure"),
    [
        (error(500, "tools param requires --jinja flag"), "with --jinja"),
        (error(400, '"auto" tool choice requires --enable-auto-tool-choice'), "Start vLLM"),
        (error(500, "model requires more system memory"), "Lower context_window"),
        (error(400, "No models loaded"), "Load a model"),
        (error(429, "Out of credit", code="insufficient_quota"), "credit"),
        (error(200, "Who are you?", code=401), "OSSBRIDGE_API_KEY"),
        (error(200, "Who are you?", code="401"), "OSSBRIDGE_API_KEY"),
        (error(400, "/chat/completions: Invalid model name passed in model=a"), "ossbridge models"),
        (error(400, "invalid character 'x' after object key"), "refused the request"),
        (Answer(["Too large"], 413, "text/html"), "size limit"),
        (sse(delta("content_filter")), "Reword"),
    ],
)
async def test_a_lasting_refusal_names_its_cure_and_is_not_retried(canned, connect, answer, cure):
    canned.routes[CHAT] = [answer, chat()]
    with pytest.raises(ServerError, match=cure):
        await connect(retry_seconds=60).complete()


@pytest.mark.parametrize(("words", "expected"), [(4000, ContextOverflow), (1, ServerUnavailable)])
async def test_an_empty_reply_of_lm_studio_is_an_overflow_only_if_the_prompt_is_large(canned, connect, words, expected):
    canned.routes |= {"/v1/models": listing("qwen3", owner="organization_owner"), CHAT: sse()}
    with pytest.raises(expected):
        await connect().complete(User("word " * words))


async def test_a_failed_response_is_read_like_any_other_error(canned, connect):
    canned.routes["/v1/responses"] = sse({"type": "response.failed", "response": {"error": {"message": LIMIT}}})
    with pytest.raises(ContextOverflow):
        await connect(wire="responses").complete()


@pytest.mark.parametrize("chunks", [[SILENCE], [BEGUN, SILENCE], itertools.cycle([": ping\n\n", event(delta()), 0.01])])
async def test_a_server_that_writes_nothing_has_stalled_even_if_it_pings(canned, connect, chunks):
    canned.routes[CHAT] = Answer(chunks)
    with pytest.raises(ServerUnavailable, match="stalled"):
        await connect(stall_seconds=0.1).complete()


async def test_a_long_prefill_is_no_stall(canned, connect):
    canned.routes[CHAT] = Answer([0.5, event(delta("stop", content="Read.")) + "data: [DONE]\n\n", SILENCE])
    assert (await connect(stall_seconds=0.1).complete(User("word " * 400_000))).text == "Read."


@pytest.mark.parametrize("chunk", ["x" * 2**16, event(delta(content="x" * 2**16))], ids=["line", "reply"])
async def test_an_endless_line_or_reply_is_refused(canned, connect, chunk):
    canned.routes[CHAT] = Answer(itertools.repeat(chunk))
    with pytest.raises(ServerError, match=r"16 MiB|4,194,304 characters"):
        await connect(retry_seconds=60).complete()


async def test_cancelling_closes_the_stream(canned, connect):
    canned.routes[CHAT] = Answer([BEGUN, SILENCE])
    client = connect()
    async with anyio.create_task_group() as group:
        group.start_soon(client.complete)
        await until(lambda: client.of(TextDelta))
        group.cancel_scope.cancel()
    await until(canned.hung_up.is_set)


async def test_a_model_that_keeps_breaking_its_xml_is_told_what_is_wrong(canned, project):
    fault = "XML syntax error on line 8: element <parameter> closed by </function>"
    canned.routes[CHAT] = lambda seen: chat() if fault in seen.body["messages"][-1]["content"] else error(500, fault)
    async with Bridge(Settings.load(sandbox="off")) as bridge:
        assert (await bridge.run("Hi", cwd=project)).status == "completed"
    assert "JSON" not in canned.posts(CHAT)[-1]["messages"][-1]["content"]
