"""Exchanges with real vLLM and LiteLLM, served again as they came. Their model was scripted."""

import json
from pathlib import Path

import pytest

from ossbridge import Bridge, Settings
from ossbridge.errors import ContextOverflow, ServerError, ServerUnavailable
from support.canned import Answer

FOLDER = Path(__file__).with_name("recorded") / "vllm"
WIRES = {"/v1/completions": "harmony", "/v1/chat/completions": "chat", "/v1/responses": "responses"}
TASKS = ["0.11-harmony", "0.35-harmony", "0.35-chat", "0.35-responses"]
OVERFLOWS = {
    "0.11-chat-overflow": (16384, 20449),
    "0.11-harmony-overflow": (16384, 20440),
    "0.11-harmony-no-room-for-reply": (16384, 5636),
    "0.28-harmony-no-room-for-reply": (32768, None),
    "0.35-chat-overflow": (16384, 20450),
    "0.35-harmony-overflow": (16384, None),
    "0.35-responses-overflow": (16384, 20451),
    "litellm-overflow": (32768, 41391),
}
OTHERS = ["0.35-chat-without-tool-flags", "0.35-harmony-engine-dies", "litellm-bad-key"]


def exchanges(name):
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]


def serve(canned, recorded):
    """Returns the wire. The last answer of each route is repeated."""
    canned.routes = {}
    for one in recorded:
        canned.routes.setdefault(one["path"], []).append(Answer([one["body"]], one["status"], one["type"]))
    return WIRES.get(recorded[-1]["path"], "auto")


async def run(canned, project, recorded):
    (project / "a.txt").write_text("one\n")
    async with Bridge(Settings.load(wire=serve(canned, recorded), retry_seconds=0, sandbox="off")) as bridge:
        return await bridge.run("Make it two", cwd=project, mode="bypassPermissions")


def test_every_recording_is_replayed():
    assert {path.stem for path in FOLDER.iterdir()} == {*TASKS, *OVERFLOWS, *OTHERS}


@pytest.mark.parametrize("name", TASKS)
async def test_a_task_reads_and_patches(canned, project, name):
    receipt = await run(canned, project, exchanges(name))
    assert (receipt.status, receipt.answer, receipt.usage.turns) == ("completed", "Done.", len(exchanges(name)) - 1)
    assert (project / "a.txt").read_text() == "twö 🙂 <b>\n"


@pytest.mark.parametrize("name", OVERFLOWS)
async def test_a_refusal_gives_the_real_window_and_only_a_true_count(canned, connect, name):
    models, *rest = exchanges(name)
    refusal = next(one for one in rest if one["status"] == 400)
    client = connect(wire=serve(canned, [models, refusal]))
    asked = refusal["request"].get("max_tokens") or refusal["request"]["max_output_tokens"]
    with pytest.raises(ContextOverflow) as raised:
        await client.complete(max_tokens=asked)
    assert (raised.value.window, raised.value.prompt_tokens) == OVERFLOWS[name]
    assert (await client.model("gpt-oss-20b")).window == raised.value.window


async def test_missing_tool_flags_are_named_as_the_cure(canned, project):
    receipt = await run(canned, project, exchanges("0.35-chat-without-tool-flags"))
    assert (receipt.status, len(canned.posts("/v1/chat/completions"))) == ("failed", 3)
    assert "Start vLLM with --enable-auto-tool-choice" in receipt.error


@pytest.mark.parametrize("order", ["llrd", "rllllrd"])
async def test_a_server_that_delivers_calls_is_not_blamed_for_those_that_it_drops(canned, project, order):
    models, read, _, done = exchanges("0.35-chat")
    steps = {"l": exchanges("0.35-chat-without-tool-flags")[1], "r": read, "d": done}
    assert (await run(canned, project, [models, *map(steps.get, order)])).status == "completed"


async def test_an_engine_that_dies_is_an_outage(canned, connect):
    client = connect(wire=serve(canned, exchanges("0.35-harmony-engine-dies")))
    for _ in "in the stream", "afterwards":
        with pytest.raises(ServerUnavailable, match="HTTP 500"):
            await client.complete()


async def test_litellms_word_for_a_wrong_key_is_understood(canned, connect):
    serve(canned, exchanges("litellm-bad-key"))
    with pytest.raises(ServerError, match="OSSBRIDGE_API_KEY"):
        await connect().model()
