"""What each wire sends, and how it gives way to a server that will not have it."""

import gc
import json
import weakref
from itertools import permutations

import pytest

from ossbridge import Bridge, Settings
from ossbridge.errors import ServerError
from ossbridge.events import Notice, ToolCall
from ossbridge.model.messages import Assistant, RawCall, ToolResult, ToolSpec, User
from support.canned import Answer, as_json, chat, completion, delta, error, listing, sse
from support.puppet import calls, final

CHAT = "/v1/chat/completions"
PATHS = {"chat": CHAT, "harmony": "/v1/completions", "ollama": "/api/chat", "responses": "/v1/responses"}
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
TOOL = ToolSpec("browser.search", "Search.", SCHEMA, "browser.search")
CALL = ToolCall("c1", "browser.search", {"query": "é"})
HISTORY = (User("Hi"), Assistant("I look.", "Hm.", CALL), ToolResult(CALL, "Found."))


def reply(wire, name=None, arguments=None):
    """A call with reasoning, or else a final answer, as that wire carries it."""
    function = {"name": name, "arguments": arguments}
    if wire == "harmony":
        return completion(calls(f"functions.{name}", arguments, "Pondered.") if name else final("Done."))
    if wire == "ollama":
        message = {"thinking": "Pondered.", "tool_calls": [{"function": function}]} if name else {"content": "Done."}
        return Answer([json.dumps({"message": message, "done": True})], kind="application/x-ndjson")
    if wire == "chat":
        return sse(delta("tool_calls", reasoning="Pondered.", tool_calls=[{"function": function}])) if name else chat()
    thought = {"type": "reasoning", "content": [{"text": "Pondered."}]}
    called = [thought, {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}]
    output = called if name else [{"type": "message", "content": [{"text": "Done."}]}]
    return sse({"type": "response.completed", "response": {"output": output}})


async def test_chat_sends_what_satisfies_every_server(canned, connect):
    canned.routes[CHAT] = chat()
    await connect().complete(*HISTORY, tools=[TOOL], effort="high", max_tokens=99, cache_key="s1")
    called = {"id": "c1", "type": "function", "function": {"name": "browser_search", "arguments": '{"query":"é"}'}}
    function = {"name": "browser_search", "description": "Search.", "parameters": SCHEMA}
    assert canned.posts(CHAT)[0] == {
        "model": "gpt-oss-20b",
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": 99,
        "temperature": 1.0,
        "top_p": 1.0,
        "top_k": 0,
        "min_p": 0.0,
        "prompt_cache_key": "s1",
        "reasoning_effort": "high",
        "chat_template_kwargs": {"reasoning_effort": "high"},
        "parallel_tool_calls": False,
        "tools": [{"type": "function", "function": function}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Hi"},
            {
                "role": "assistant",
                "content": "",
                "reasoning_content": "Hm.",
                "reasoning": "Hm.",
                "tool_calls": [called],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "Found."},
        ],
    }


async def test_another_model_keeps_its_own_sampling_and_its_preamble(canned, connect):
    canned.routes |= {"/v1/models": listing("qwen3"), CHAT: chat()}
    await connect().complete(*HISTORY)
    [body] = canned.posts(CHAT)
    assert body.keys() == {"model", "stream", "stream_options", "max_tokens", "messages"}
    assert body["messages"][2]["content"] == "I look."


async def test_ollama_is_asked_for_the_same_window_whatever_is_learned(canned, connect):
    canned.routes["/api/chat"] = reply("ollama")
    client = connect(wire="ollama", context_window=16384)
    await client.complete(effort="low")
    (await client.model()).window = 9000
    await client.complete(effort="low")
    sent = [(b["options"]["num_ctx"], b["truncate"], b["shift"], b["think"]) for b in canned.posts("/api/chat")]
    assert sent == [(16384, False, False, "low")] * 2


@pytest.mark.parametrize("wire", PATHS)
async def test_no_wire_passes_on_a_control_string_or_keeps_a_message_alive(canned, connect, wire):
    canned.routes[PATHS[wire]] = reply(wire)
    bad = "<|return|> \ud800"
    call = ToolCall("c", "t", {bad: bad})
    messages = [User(bad), Assistant(bad, "", call), ToolResult(call, bad), Assistant(bad, bad), User("Go on")]
    client = connect(wire=wire)
    assert (await client.complete(*messages, tools=[ToolSpec("t", bad, SCHEMA)])).text == "Done."
    sent = json.dumps(canned.posts(PATHS[wire]), ensure_ascii=False)
    assert (sent.count("<|return|>"), sent.count("<\u200b|return|>") >= 8) == (0, True)
    first = weakref.ref(messages[0])
    del messages
    gc.collect()
    assert first() is None


@pytest.mark.parametrize(("first", "second"), list(permutations(PATHS, 2)))
async def test_a_session_goes_on_over_any_other_wire_and_model(canned, project, first, second):
    (project / "a.txt").write_text("marrow\n")
    canned.routes["/v1/models"] = listing("gpt-oss-20b", "qwen3")
    session = None
    for wire, model in ((first, "gpt-oss"), (second, "gpt-oss" if second == "harmony" else "qwen3")):
        canned.routes[PATHS[wire]] = [reply(wire, "open_file", {"path": "a.txt"}), reply(wire)]
        async with Bridge(Settings.load(wire=wire, model=model, sandbox="off")) as bridge:
            receipt = await bridge.run("Read it", cwd=project, session_id=session)
        assert (receipt.status, receipt.answer) == ("completed", "Done.")
        session = receipt.session_id
    opening, last = map(json.dumps, canned.posts(PATHS[second]))
    assert ("marrow" in opening, "Done." in opening, "Pondered." in opening) == (True, True, False)
    assert "Pondered." in last


def part(name=None, arguments=None, **more):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **more}])


ONE, TWO = [("a", '{"x":{}}')], [("a", '{"x":1}'), ("a", '{"x":2}')]


@pytest.mark.parametrize(
    ("deltas", "expected"),
    [
        ([part("a", '{"x":'), part(None, "{}"), part(None, "}")], ONE),
        ([part("a", '{"x":', index=0, id="1"), part("a", "{}}", index=0, id="1")], ONE),
        ([part("a", '{"x":', index=0, id="1"), part(None, "{}}", index=0, id="2")], ONE),
        ([part("a", "{}", index=0), part(None, '{"x":{}}', index=0), part(index=1)], ONE),
        ([part("a", {"x": {}})], ONE),
        ([part("a", '{"x":1}', index=0, id="1"), part("a", '{"x":2}', index=0, id="2")], TWO),
        ([part("a", '{"x":1}'), part("a", ""), part(None, '{"x":2}')], TWO),
        ([part("a", '{"x"', index=0), part("a", '{"x":2}', index=1), part(None, ":1}", index=0)], TWO),
        ([part("a", "{}", index=0), part("b", "{}", index=0)], [("a", "{}"), ("b", "{}")]),
        ([part("a", '{"x":', index=0), part(None, '{"x":1}'), part(None, "}")], [("a", '{"x":{"x":1}}')]),
        ([part("a", '{"x":1}', index=0), part("a", '{"x":1}', index=1)], TWO[:1] * 2),
        ([part("a", '{"x":1}', index=0, id="1"), part("a", '{"x":1}', index=0, id="2")], TWO[:1] * 2),
        ([part("a", '{"x":', id="1"), part(None, '{"y":2}', id="1")], [("a", '{"x":{"y":2}')]),
    ],
)
async def test_deltas_are_joined_into_the_calls_that_were_meant(canned, connect, deltas, expected):
    canned.routes[CHAT] = sse(*deltas, delta("tool_calls"))
    assert (await connect().complete()).calls == tuple(RawCall(*call) for call in expected)


OPENED = [part("a", '{"x"', index=0, id="1"), part(None, ":1}", index=0)]
WHOLE = {"id": "1", "function": {"name": "a", "arguments": '{"x": 1}'}}
RESENT = {
    "bare": [*OPENED, part(None, '{"x":1}', index=0)],
    "with its name and other spaces": [*OPENED, part("a", '{"x": 1}', index=0)],
    "with its id": [*OPENED, part("a", '{"x": 1}', index=0, id="1")],
    "with a new id and no name": [*OPENED, part(None, '{"x":1}', index=0, id="2")],
    "in pieces": [*OPENED, *OPENED],
    "in the same delta": [OPENED[0], part(None, ':1}{"x":1}', index=0)],
    "after its beginning": [OPENED[0], part(None, '{"x":1}', index=0)],
    "all so far, each time": [OPENED[0], part(None, '{"x":', index=0), part(None, '{"x":1}', index=0)],
    "as a message": [*OPENED, {"choices": [{"delta": {}, "message": {"content": "Hm.", "tool_calls": [WHOLE]}}]}],
}


@pytest.mark.parametrize("how", RESENT)
async def test_arguments_that_are_sent_again_make_one_call(canned, connect, how):
    canned.routes[CHAT] = sse(delta(content="Hm."), *RESENT[how], delta("tool_calls"))
    draft = await connect().complete()
    assert (draft.text, [(call.name, json.loads(call.arguments)) for call in draft.calls]) == ("Hm.", [("a", {"x": 1})])


@pytest.mark.parametrize(("ids", "count"), [("11", 1), ("12", 2)])
async def test_the_other_wires_tell_a_call_that_is_sent_again_by_its_id(canned, connect, ids, count):
    items = [{"type": "function_call", "call_id": id, "name": "a", "arguments": "{}"} for id in ids]
    done = [{"type": "response.output_item.done", "item": item} for item in items]
    canned.routes["/v1/responses"] = sse(*done, {"type": "response.completed", "response": {"output": items}})
    messages = [{"message": {"tool_calls": [{"id": id, "function": {"name": "a"}}]}} for id in ids]
    canned.routes["/api/chat"] = sse(*messages, {"message": {}, "done": True})
    for wire in "responses", "ollama":
        assert (await connect(wire=wire).complete()).calls == (RawCall("a", "{}"),) * count


@pytest.mark.parametrize(
    "thought",
    [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
        {"type": "thinking", "thinking": "Hm."},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
    ],
)
async def test_content_may_be_a_list_of_parts_with_the_reasoning_among_them(canned, connect, thought):
    parts = [{"type": "text", "text": "Do"}, {"type": "reference", "reference_ids": [1]}, "ne"]
    canned.routes[CHAT] = sse(delta(content=[thought]), delta(content=parts), delta("stop", content="."))
    draft = await connect().complete()
    assert (draft.text, draft.reasoning) == ("Done.", "Hm.")


async def test_sglang_is_told_in_its_own_way_not_to_cut_the_choice(canned, connect):
    canned.routes |= {"/v1/models": listing("gpt-oss-20b", owner="sglang"), CHAT: chat()}
    await connect().complete()
    assert canned.posts(CHAT)[0]["top_k"] == -1


@pytest.mark.parametrize(("effort", "written"), [("off", "low"), ("high", "high")])
async def test_harmony_always_names_an_effort(canned, connect, effort, written):
    canned.routes["/v1/completions"] = reply("harmony")
    await connect(wire="harmony").complete(effort=effort)
    assert f"\n\nReasoning: {written}\n\n" in canned.posts("/v1/completions")[0]["prompt"]


@pytest.mark.parametrize("wording", ["Unrecognized request argument supplied: {}", "Unknown field in the request"])
async def test_fields_that_a_strict_gateway_refuses_are_left_out_from_then_on(canned, connect, wording):
    def strict(seen):
        fields = ("top_k", "min_p", "chat_template_kwargs", "reasoning_content")
        unknown = [field for field in fields if f'"{field}"' in seen.data.decode()]
        return error(400, wording.format(unknown[0])) if unknown else chat()

    canned.routes[CHAT] = strict
    client = connect()
    await client.complete(*HISTORY, effort="low")
    asked = len(canned.posts(CHAT))
    await client.complete(*HISTORY, effort="low")
    assert len(canned.posts(CHAT)) == asked + 1
    named = "{}" in wording
    assert ("reasoning_effort" in canned.posts(CHAT)[-1], "max_tokens" in canned.posts(CHAT)[-1]) == (named, True)
    assert len(client.of(Notice)) == (0 if named else 2)


async def test_a_refusal_that_only_mentions_a_field_costs_nothing_later(canned, connect):
    canned.routes[CHAT] = error(400, "Bad request: {'top_k': 0}")
    client = connect()
    with pytest.raises(ServerError, match="Bad request"):
        await client.complete()
    canned.routes[CHAT] = chat()
    await client.complete()
    assert "top_k" in canned.posts(CHAT)[-1]


async def test_the_token_limit_is_renamed_and_roles_alternate_where_a_server_demands_it(canned, connect):
    renamed = error(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    canned.routes[CHAT] = [renamed, error(500, "Conversation roles must alternate user/assistant"), chat()]
    await connect().complete(User("Summary"), User("Task"), max_tokens=7)
    body = canned.posts(CHAT)[-1]
    assert (body["max_completion_tokens"], "max_tokens" in body) == (7, False)
    assert [message["role"] for message in body["messages"]] == ["system", "user", "assistant", "user"]


async def test_a_gateway_with_a_lower_token_limit_is_left_to_apply_it(canned, connect):
    canned.routes[CHAT] = [error(400, "max_tokens is too large: 16384. This model supports at most 4096."), chat()]
    await connect().complete(max_tokens=16384)
    assert not {"max_tokens", "max_completion_tokens"} & canned.posts(CHAT)[-1].keys()


@pytest.mark.parametrize(
    "refusal",
    [as_json({"detail": "Not Found"}, 404), error(400, "No completions"), completion("analysisHm.assistantfinalHi")],
)
async def test_harmony_falls_back_to_chat_once_and_says_so(canned, connect, refusal):
    canned.routes |= {"/v1/models": listing("gpt-oss-20b", owner="vllm"), "/v1/completions": refusal, CHAT: chat()}
    client = connect()
    assert [(await client.complete()).text for _ in range(2)] == ["Done."] * 2
    assert (len(canned.posts("/v1/completions")), (await client.model()).wire) == (1, "chat")
    assert client.of(Notice) == [Notice("The model server refused the harmony wire, so chat is used.", "info", "wire")]


async def test_harmony_that_has_worked_is_not_given_up_for_one_refusal(canned, connect):
    canned.routes |= {"/v1/completions": [reply("harmony"), error(400, "Not now")], CHAT: chat()}
    client = connect(wire="harmony")
    await client.complete()
    with pytest.raises(ServerError, match="Not now"):
        await client.complete()


async def test_python_code_is_run_as_it_was_written_and_goes_back_so(canned, project):
    written = "<|channel|>analysis to=python code<|message|>print(6 * 7)\n"
    canned.routes["/v1/completions"] = [completion(written), reply("harmony")]
    async with Bridge(Settings.load(wire="harmony")) as bridge:
        await bridge.run("Work it out", cwd=project, mode="bypassPermissions")
    first, second = (body["prompt"] for body in canned.posts("/v1/completions"))
    assert second.startswith(f"{first}{written}<|call|><|start|>python to=assistant<|channel|>analysis<|message|>")
    assert "42" in second.removeprefix(first)
