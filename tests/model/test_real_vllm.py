"""Unmodified vLLM and LiteLLM, with a scripted forward pass. `just vllm` runs these: they take minutes and 5 GB."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from ossbridge import Bridge, Settings
from ossbridge.events import Compacted
from support.hosts import Watcher
from support.offline import loopback_only
from support.puppet import calls, final
from support.real_vllm import KEY, TOOL_FLAGS, installed_litellm, installed_vllm, litellm, vllm

pytestmark = [
    pytest.mark.skipif(not os.environ.get("REAL_VLLM"), reason="`just vllm` runs real vLLM"),
    pytest.mark.timeout(1800),
]

WINDOW = 16_384
FILES = 8
HANDOFF = ("You write the handoff", final("Go on reading."))


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """Two vLLMs, and the URL of LiteLLM in front of them. They and the tests have only loopback."""
    installed_vllm(), installed_litellm()
    folders = [tmp_path_factory.mktemp(name) for name in ("first", "second", "router")]
    with loopback_only(), ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            starts = [vllm(folder, *TOOL_FLAGS, window=WINDOW) for folder in folders[:2]]
            pair = list(pool.map(stack.enter_context, starts))
        yield *pair, stack.enter_context(litellm(folders[2], pair))


def connected(url, **settings):
    return Bridge(Settings.load(server_url=url, retry_seconds=30, **settings))


def dense_reads(project):
    """Tables of numbers, which take twice the tokens that their length suggests. Two of them fill half the window."""
    chance = random.Random(1)
    for number in range(FILES):
        rows = (",".join(str(chance.randrange(100)) for _ in range(30)) for _ in range(200))
        (project / f"{number}.csv").write_text("\n".join(rows))
    reads = [calls("functions.open_file", {"path": f"{number}.csv"}, "Read.") for number in range(FILES)]
    return "", *reads, final("All read.")


@pytest.mark.parametrize("wire", ["harmony", "chat", "responses"])
async def test_a_task_that_overflows_the_window_with_dense_text_completes_unrefused(servers, project, wire):
    server, watcher = servers[0], Watcher()
    server.play(HANDOFF, dense_reads(project))
    refusals = server.refusals()
    async with connected(server.url, wire=wire) as bridge:
        receipt = await bridge.run("Read the tables", cwd=project, host=watcher)
    assert (receipt.status, receipt.answer, receipt.usage.turns) == ("completed", "All read.", FILES + 1), receipt.error
    assert (receipt.usage.context_window, server.refusals() - refusals) == (WINDOW, 0)
    assert watcher.of(Compacted)
    print(wire, receipt.usage, len(watcher.of(Compacted)), "compactions")


async def test_doctor_passes(servers):
    servers[0].play(("to=assistant", final("OK")), ("", calls("functions.open_file", {"path": "word.txt"})))
    for wire in "harmony", "chat", "responses":
        async with connected(servers[0].url, wire=wire) as bridge:
            findings = [finding for finding in await bridge.diagnose() if finding.subject in ("tool call", "history")]
        assert [finding.verdict for finding in findings] == ["ok", "ok"], findings


async def test_behind_litellm_the_same_task_completes_with_few_refusals(servers, project):
    *pair, url = servers
    _, *replies = dense_reads(project)
    # Either server may get any round, so the newest call in the prompt picks the reply.
    steps = [(rf'"{number}\.csv"', replies[number + 1]) for number in reversed(range(FILES))]
    for server in pair:
        server.play(HANDOFF, *steps, ("", replies[0]))
    refusals = sum(server.refusals() for server in pair)
    async with connected(url, api_key=KEY) as bridge:
        receipt = await bridge.run("Read the tables", cwd=project, max_turns=30)
    refusals = sum(server.refusals() for server in pair) - refusals
    assert (receipt.status, receipt.usage.context_window) == ("completed", WINDOW), receipt.error
    assert (receipt.usage.turns, refusals <= 3) == (FILES + 1, True)
    print("litellm", receipt.usage, refusals, "refusals")


async def test_litellm_names_a_wrong_key(servers, project):
    async with connected(servers[2], api_key="sk-wrong") as bridge:
        assert "OSSBRIDGE_API_KEY" in (await bridge.run("Hi", cwd=project)).error


async def test_a_batch_is_spread_over_two_servers_and_survives_the_death_of_one(servers, project):
    first, second, url = servers
    items = [f"item{number}" for number in range(16)]
    write = calls("functions.apply_patch", {"patch": "*** Begin Patch\n*** Add File: ITEM\n+made\n*** End Patch"})
    rules = [("to=assistant", final("Made.")), (r"Create (item\d+)", write)]
    first.play(*rules)
    second.play(rules[0], (rules[1][0], write, "<|channel|>analysis<|message|>Let me@die"))
    async with connected(url, api_key=KEY) as bridge:
        receipt = await bridge.run("Create {item}", cwd=project, each=items)
    assert receipt.status == "completed", receipt
    assert [(project / item).read_text() for item in items] == ["made\n"] * len(items)
    assert "CUDA out of memory (scripted)" in (second.folder / "log").read_text()
    assert len(first.prompts()) > len(second.prompts()) >= 2
    print("batch", len(first.prompts()), "and", len(second.prompts()), "requests")


async def test_missing_tool_flags_are_named(servers, tmp_path, project):
    with vllm(tmp_path, window=WINDOW) as server:
        server.play(("", calls("functions.open_file", {"path": "a.txt"}, "Read.")))
        async with connected(server.url, wire="chat") as bridge:
            receipt = await bridge.run("Read a.txt", cwd=project)
    assert "Start vLLM with --enable-auto-tool-choice" in receipt.error
