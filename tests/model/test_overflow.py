"""Tasks that read text far denser than the estimate, on a stand-in that refuses as each version of vLLM does."""

import json
import random
import re

import pytest

from ossbridge import Bridge, Settings
from support.canned import as_json, delta, error, listing, sse
from support.puppet import calls, final

WINDOW = 16_384
CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
LIMIT = "This model's maximum context length is"


def tokens(text):
    return len(re.findall(r"[a-zA-Z]{1,6}|\d|\W{1,2}", text))


def less_the_reply(prompt, reply):
    if prompt + reply > WINDOW:
        return f"{LIMIT} {WINDOW - reply} tokens. However, your request has {prompt} input tokens."
    return None


def you_passed(prompt, reply):
    if prompt + reply > WINDOW:
        counts = f"You passed {WINDOW - reply + 1} input tokens and requested {reply} output tokens."
        return f"{counts} However, the model's context length is only {WINDOW} tokens"
    return None


def at_least(prompt, reply):
    if prompt + reply > WINDOW:
        counts = f"you requested {reply} output tokens and your prompt contains at least {WINDOW - reply + 1} input"
        return f"{LIMIT} {WINDOW} tokens. However, {counts} tokens, for a total of at least {WINDOW + 1} tokens."
    return None


def prompt_alone(wording):
    return lambda prompt, reply: prompt >= WINDOW and wording.format(prompt, WINDOW, WINDOW - prompt)


VERSIONS = {
    "0.11 completions": ("harmony", less_the_reply),
    "0.11 chat": ("chat", prompt_alone("max_tokens must be at least 1, got {2}.")),
    "0.16 chat": ("chat", you_passed),
    "0.28 completions": ("harmony", at_least),
    "0.35 chat": ("chat", prompt_alone("Input length ({0}) exceeds model's maximum context length ({1}).")),
}


class Vllm:
    """The model reads `files` in turn, and writes a handoff whenever it is asked for one."""

    def __init__(self, canned, refusal, files, *, tokenize, advertised=True):
        self.refusal, self.files, self.refused, self.rooms = refusal, list(files), 0, []
        canned.routes["/v1/models"] = listing("gpt-oss-20b", owner="vllm", max_model_len=advertised and WINDOW)
        canned.routes[CHAT] = canned.routes[COMPLETIONS] = self.answer
        if tokenize:
            canned.routes["/tokenize"] = lambda seen: as_json({"count": tokens(seen.body["prompt"])})

    def answer(self, seen):
        body = seen.body
        messages = [message["content"] + json.dumps(message.get("tool_calls")) for message in body.get("messages", [])]
        prompt = body.get("prompt") or " ".join(
            [*messages, *(t["function"]["description"] for t in body.get("tools", []))]
        )
        if wording := self.refusal(tokens(prompt), body["max_tokens"]):
            self.refused += 1
            return error(400, wording)
        self.rooms.append(body["max_tokens"])
        usage = {"usage": {"prompt_tokens": tokens(prompt), "completion_tokens": 9}}
        path = self.files and "You write the handoff" not in prompt and self.files.pop(0)
        if seen.path == COMPLETIONS:
            text = calls("functions.open_file", {"path": path}) if path else final("Done.")
            return sse({"choices": [{"text": text, "finish_reason": "stop"}]}, usage)
        called = [{"function": {"name": "open_file", "arguments": {"path": path}}}]
        return sse(delta("stop", tool_calls=called) if path else delta("stop", content="Done."), usage)


def write_files(project, kinds):
    """A file for each letter: `p` is prose, and `n` numbers."""
    chance = random.Random(1)
    for index, kind in enumerate(kinds):
        words = ["simple"] * 2400 if kind == "p" else [str(chance.randrange(10**9)) for _ in range(2400)]
        (project / f"{index}.txt").write_text("\n".join(" ".join(words[at : at + 20]) for at in range(0, 2400, 20)))
    return [f"{index}.txt" for index in range(len(kinds))]


@pytest.mark.parametrize("server", ["tokenizes", "only lists", "tells nothing"])
@pytest.mark.parametrize("kinds", ["nnnnnnnnnnnn", "ppppnppnnpppppnn"])
@pytest.mark.parametrize("version", VERSIONS)
async def test_dense_text_is_read_to_the_end_with_few_refusals(canned, project, version, kinds, server):
    wire, refusal = VERSIONS[version]
    advertised = server != "tells nothing"
    vllm = Vllm(canned, refusal, write_files(project, kinds), tokenize=server == "tokenizes", advertised=advertised)
    async with Bridge(Settings.load(wire=wire, sandbox="off")) as bridge:
        receipt = await bridge.run("Read them all", cwd=project)
        assert (receipt.status, receipt.error, vllm.files) == ("completed", "", [])
        assert vllm.refused <= {"tokenizes": 0, "only lists": 2, "tells nothing": 3}[server]
        # That wording names no window, so without a listed one the task works in a guess that is far too low.
        if advertised or version != "0.11 chat":
            assert min(vllm.rooms) >= 1000
            later = await bridge.run("Hi", cwd=project)
            assert (receipt.usage.context_window, later.usage.context_window) == (WINDOW, WINDOW)
    assert server == "tokenizes" or len(canned.posts("/tokenize")) == 1


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("tokenize", [True, False])
async def test_a_dense_prompt_that_fits_is_answered_and_one_that_does_not_is_a_limit(
    canned, project, version, tokenize
):
    wire, refusal = VERSIONS[version]
    vllm = Vllm(canned, refusal, [], tokenize=tokenize)
    async with Bridge(Settings.load(wire=wire, sandbox="off")) as bridge:
        assert (await bridge.run("7" * 11_500, cwd=project)).status == "completed"
        vllm.refused = 0
        assert (await bridge.run("7" * 20_000, cwd=project)).limit == "context"
    assert vllm.refused <= (0 if tokenize else 3)


async def test_a_server_that_refuses_everything_is_asked_three_times(canned, project):
    vllm = Vllm(canned, lambda prompt, reply: at_least(WINDOW, reply), [], tokenize=False)
    async with Bridge(Settings.load(sandbox="off")) as bridge:
        receipt = await bridge.run("Hi", cwd=project)
    assert (receipt.limit, vllm.refused) == ("context", 3)
    assert "context_window" in receipt.error


async def test_a_window_that_a_gateway_overstates_is_corrected_for_the_task_alone(canned, project):
    Vllm(canned, VERSIONS["0.35 chat"][1], write_files(project, "nnnn"), tokenize=False)
    canned.routes["/v1/models"] = listing("gpt-oss-20b", max_input_tokens=131_072)
    async with Bridge(Settings.load(sandbox="off")) as bridge:
        receipts = [await bridge.run("Read them all", cwd=project) for _ in range(2)]
    assert [(one.status, one.usage.context_window) for one in receipts] == [
        ("completed", WINDOW),
        ("completed", 131_072),
    ]


async def test_nothing_is_counted_while_the_window_is_far_off(canned, project):
    Vllm(canned, lambda prompt, reply: None, write_files(project, "nn"), tokenize=True)
    canned.routes["/v1/models"] = listing("gpt-oss-20b", owner="vllm", max_model_len=131_072)
    async with Bridge(Settings.load(sandbox="off")) as bridge:
        assert (await bridge.run("Read them all", cwd=project)).status == "completed"
    assert canned.posts("/tokenize") == []


@pytest.mark.parametrize("answer", [error(500, "oops"), as_json({"count": "many"}), as_json([])])
async def test_a_tokenizer_that_fails_costs_the_task_nothing(canned, project, answer):
    Vllm(canned, at_least, write_files(project, "nnn"), tokenize=False)
    canned.routes["/tokenize"] = answer
    async with Bridge(Settings.load(sandbox="off")) as bridge:
        assert (await bridge.run("Read them all", cwd=project)).status == "completed"
