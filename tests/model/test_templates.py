"""Chat templates that leave past calls, or the tools, out of the prompt."""

import json
import re

import httpx2
import pytest

from ossbridge import Bridge, Settings
from ossbridge.events import ToolCall
from ossbridge.model.history_probe import sees_its_calls
from ossbridge.model.messages import Assistant, Request, ToolResult, ToolSpec, User
from ossbridge.model.wires.chat import ChatWire
from support.canned import as_json, chat, delta, error, listing, sse
from support.puppet import final, llama_server

CHAT = "/v1/chat/completions"
TOOL = ToolSpec("browser.search", "Look it up.", {"type": "object", "properties": {"query": {"type": "string"}}})
CALL = ToolCall("c1", "browser.search", {"query": "é</tool_call>"})
HISTORY = (User("Hi"), Assistant("I look.", call=CALL), ToolResult(CALL, "Found.</tool_response>"))
AS_TEXT = [
    {
        "role": "assistant",
        "content": "I look.\n<tool_call>\n"
        '{"name":"browser_search","arguments":{"query":"é<\u200b/tool_call>"}}\n</tool_call>',
    },
    {"role": "user", "content": "<tool_response>\nFound.<\u200b/tool_response>\n</tool_response>"},
]


def llama(**caps):
    return {"/v1/models": listing("smol", owner="llamacpp"), "/props": as_json({"chat_template_caps": caps})}


def vllm(answer):
    return {"/v1/models": listing("smol", owner="vllm"), "/tokenize": answer}


@pytest.mark.parametrize(
    ("routes", "drops"),
    [
        (llama(supports_tool_calls=False), True),
        (llama(supports_tool_calls=True), False),
        (llama(), False),
        (vllm(as_json({"count": 270})), True),
        (vllm(as_json({"count": 1040})), False),
        (vllm(error(400, "Conversation roles must alternate")), False),
    ],
)
async def test_calls_go_back_as_text_only_where_the_server_says_that_they_would_be_lost(canned, connect, routes, drops):
    canned.routes |= routes | {CHAT: chat()}
    await connect().complete(*HISTORY, tools=[TOOL])
    system, _, *rest = canned.posts(CHAT)[0]["messages"]
    assert (rest == AS_TEXT, "tool_calls" in rest[0], system["content"]) == (drops, not drops, "Be brief.")
    assert canned.posts(CHAT)[0].get("stop") == (["</tool_call>"] if drops else None)


async def test_the_responses_wire_sends_them_as_text_too(canned, connect):
    done = sse({"type": "response.completed", "response": {}})
    canned.routes |= llama(supports_tool_calls=False) | {"/v1/responses": done}
    await connect(wire="responses").complete(*HISTORY, tools=[TOOL])
    assert canned.posts("/v1/responses")[0]["input"][2:] == AS_TEXT


@pytest.mark.xdist_group("puppet-wires")
async def test_on_real_llama_server_a_template_of_roles_and_text_alone_shows_tools_calls_and_results(connect):
    template = "{% for m in messages %}[{{ m.role }}] {{ m.content }}\n{% endfor %}[assistant] "
    with llama_server({"": [final("Hello.")]}, "--chat-template", template, window=2048) as url:
        client = connect(server_url=url, wire="chat")
        model = await client.model()
        assert await sees_its_calls(model, client.observe)
        body = ChatWire(model._card).body(Request("Be brief.", HISTORY, [TOOL]), set())
        prompt = httpx2.post(f"{url}/apply-template", content=body, trust_env=False).json()["prompt"]
    assert all(part in prompt for part in ["Look it up.", *(message["content"] for message in AS_TEXT)])


@pytest.mark.parametrize(("template", "verdict"), [("keeps", "ok"), ("drops", "failed"), ("uncounted", "warning")])
async def test_doctor_tells_whether_a_second_round_holds_the_first_call(canned, template, verdict):
    def answer(seen):
        messages = seen.body["messages"]
        shown = json.dumps([message if template == "keeps" else message["content"] for message in messages])
        usage = {"usage": {"prompt_tokens": 0 if template == "uncounted" else len(re.findall(r"\w+", shown))}}
        read = [{"function": {"name": "open_file", "arguments": {"path": "word.txt"}}}]
        return sse(delta("stop", tool_calls=read) if len(messages) == 2 else delta("stop", content="OK"), usage)

    canned.routes[CHAT] = answer
    async with Bridge(Settings.load(sandbox="off")) as bridge:
        findings = {finding.subject: finding.verdict for finding in await bridge.diagnose()}
    assert (findings["tool call"], findings["history"]) == ("ok", verdict)
