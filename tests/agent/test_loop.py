import itertools
import json
import zlib

import anyio
import pytest

from ossbridge import Bridge, Settings, events
from support.hosts import Watcher
from support.scripted import Turn, call, hang, say, shell, write


def reads(project, count):
    for number in range(count):
        (project / f"{number}.txt").write_text(f"file {number}\n")
    return [call("open_file", reasoning=f"Thought {number}.", path=f"{number}.txt") for number in range(count)]


def system_prompt(model):
    return model.requests[-1]["messages"][0]["content"]


async def test_each_request_extends_the_last_and_carries_the_reasoning(bridge, model, project):
    (project / "AGENTS.md").write_text("Old rules.")
    model.play(*reads(project, 3), write("AGENTS.md", "New rules."), say("Done."))
    receipt = await bridge.run("Read", cwd=project, mode="bypassPermissions")
    for earlier, later in itertools.pairwise(model.requests):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later["tools"] == earlier["tools"]
    thoughts = [message.get("reasoning_content") for message in model.requests[-1]["messages"][2:8:2]]
    assert thoughts == ["Thought 0.", "Thought 1.", "Thought 2."]
    assert (receipt.usage.turns, len(model.requests)) == (5, 5)


async def test_a_new_task_in_a_later_process_keeps_the_history_and_drops_the_reasoning(bridge, model, project):
    model.play(*reads(project, 1), say("First.", reasoning="Hm."), say("Second."))
    first = await bridge.run("One", cwd=project)
    async with Bridge() as later:
        assert (await later.run("Two", session_id=first.session_id)).answer == "Second."
    messages = model.requests[-1]["messages"]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert not any(message.get("reasoning_content") for message in messages)


@pytest.mark.parametrize("length", [1, 2, 3, 4])
async def test_a_cycle_gets_one_nudge_and_ends_within_ten_rounds(bridge, model, project, length):
    steps = itertools.cycle(reads(project, length))
    model.otherwise = lambda body: next(steps)
    watcher = Watcher()
    receipt = await bridge.run("Read", cwd=project, host=watcher)
    assert (receipt.status, receipt.limit) == ("limit", "loop")
    assert len(model.requests) <= 10
    assert ["repeating" in nudge.text for nudge in watcher.of(events.Steer)] == [True]


async def test_a_changing_duration_does_not_hide_a_loop(bridge, model, project):
    model.otherwise = shell("echo 1 failed in 0.$RANDOM's'")
    assert (await bridge.run("Test", cwd=project, mode="bypassPermissions")).limit == "loop"


async def test_rerunning_the_tests_after_each_edit_is_no_loop(bridge, model, project):
    for attempt in range(8):
        model.play(write("a.py", f"x = {attempt}\n"), shell("echo 1 failed; exit 1"))
    model.play(say("I give up."))
    watcher = Watcher()
    assert (await bridge.run("Fix", cwd=project, mode="bypassPermissions", host=watcher)).status == "completed"
    assert watcher.of(events.Steer) == []


async def test_endless_reasoning_is_cut_and_the_model_is_told(bridge, model, project):
    model.play(Turn("Never seen.", "Wait, let me think about that again. " * 3000), say("Done."))
    watcher = Watcher()
    assert (await bridge.run("Think", cwd=project, host=watcher)).answer == "Done."
    assert sum(len(delta.text) for delta in watcher.of(events.ThoughtDelta)) < 5000
    assert "Think less" in model.last_message()


CIRCLE = (
    "The import on line {0} looks right to me, so the cause of the failure has to lie somewhere else in this file.\n\n"
    "Before I change anything I should make sure of that, since a wrong edit would break the other tests as well. "
    "It may also be that the test itself expects the wrong value, in which case the code needs no change at all.\n\n"
    "I cannot tell from the output alone, so the next step is to go over the file once more from the top.\n\n"
)
SAME = "has annotations on every function and method now, uses f-strings throughout, and passes all of its tests"


@pytest.mark.parametrize("step", [0, 1], ids=["word for word", "counting"])
async def test_an_answer_that_goes_in_circles_is_cut(bridge, model, project, step):
    model.play(say("".join(CIRCLE.format(n * step) for n in range(60))), say("Done."))
    watcher = Watcher()
    assert (await bridge.run("Think", cwd=project, host=watcher)).answer == "Done."
    assert sum(len(delta.text) for delta in watcher.of(events.TextDelta)) < 8000


@pytest.mark.parametrize(
    "answer",
    [
        "".join(f"- m{n}.py {SAME}\n" for n in range(100)),
        "".join(f"{n}. It {SAME}\n" for n in range(100)),
        "".join(f"| m{n}.py | {SAME} |\n" for n in range(100)),
        "The log reads:\n```\n" + f"It {SAME}\n" * 100 + "```",
        json.dumps({"verdicts": [SAME] * 100}),
        " ".join(f"The digest of part {n} is {zlib.crc32(bytes([n])):x}." for n in range(250)),
    ],
    ids=["list", "numbered", "table", "code", "JSON", "long prose"],
)
async def test_a_long_answer_with_a_reason_to_repeat_stays(bridge, model, project, answer):
    model.play(say(answer))
    assert (await bridge.run("Report", cwd=project)).status == "completed"
    assert len(model.requests) == 1


async def test_a_circle_through_a_call_in_the_text_is_cut(bridge, model, project):
    call = json.dumps({"name": "read_file", "arguments": {"path": "a.py"}})
    model.play(say(f"{CIRCLE}{call}\n" * 60), say("Done."))
    assert (await bridge.run("Think", cwd=project)).answer == "Done."
    assert "too long" in model.last_message()


async def test_many_different_calls_in_the_text_are_no_circle(bridge, model, project):
    files = {f"m{n}.txt": "".join(f"{zlib.crc32(bytes([n, k])):x}\n" for k in range(70)) for n in range(8)}
    calls = ({"name": "write_file", "arguments": {"path": path, "content": text}} for path, text in files.items())
    model.play(say("\n".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls)), say("Done."))
    await bridge.run("Write", cwd=project, mode="bypassPermissions")
    assert {path: (project / path).read_text() for path in files} == files


async def test_a_call_in_the_text_may_write_the_same_line_many_times(bridge, model, project):
    call = {"name": "write_file", "arguments": {"path": "a.txt", "content": f"It {SAME}\n" * 100}}
    model.play(say(f"<tool_call>{json.dumps(call)}</tool_call>"), say("Done."))
    await bridge.run("Write", cwd=project, mode="bypassPermissions")
    assert (project / "a.txt").read_text() == f"It {SAME}\n" * 100


@pytest.mark.parametrize(
    ("limit", "value", "turns"), [("max_turns", 2, 2), ("max_tokens", 10, 1), ("max_budget", 1e-6, 1)]
)
async def test_a_limit_ends_the_task_and_the_session_goes_on(model, project, limit, value, turns):
    model.play(*reads(project, turns), say("Done."))
    async with Bridge(Settings.load(price_input=1, price_output=2)) as bridge:
        receipt = await bridge.run("Read", cwd=project, **{limit: value})
        assert (receipt.status, receipt.limit, receipt.usage.turns) == ("limit", limit, turns)
        assert receipt.usage.cost_usd == round((receipt.usage.input_tokens + 2 * receipt.usage.output_tokens) / 1e6, 6)
        assert (await bridge.run("Go on", session_id=receipt.session_id)).status == "completed"


async def test_a_task_stops_at_two_hundred_turns_by_default(bridge, model, project):
    model.play(*reads(project, 201))
    receipt = await bridge.run("Read", cwd=project)
    assert (receipt.limit, len(model.requests)) == ("max_turns", 200)


async def test_max_seconds_stops_a_model_that_does_not_answer(bridge, model, project):
    model.play(hang())
    assert (await bridge.run("Wait", cwd=project, max_seconds=0.2)).limit == "max_seconds"


async def test_a_budget_without_a_price_is_warned_of(bridge, model, project):
    model.play(say("Done."))
    [warning] = (await bridge.run("Go", cwd=project, max_budget=1)).warnings
    assert "max_budget cannot bind" in warning


async def test_the_prompt_takes_agents_md_over_claude_md_and_the_operators_text(model, project):
    (project / "CLAUDE.md").write_text("From Claude's file.")
    model.otherwise = say("Done.")
    async with Bridge(Settings.load(system_prompt="From the operator.")) as bridge:
        await bridge.run("Go", cwd=project)
        assert "From Claude's file." in system_prompt(model)
        (project / "AGENTS.md").write_bytes(b"\xef\xbb\xbfUse tabs.\r\n" + b"x" * 100_000)
        await bridge.run("Go", cwd=project)
    assert "says:\nUse tabs.\nxxx" in system_prompt(model)
    assert "From the operator." in system_prompt(model)
    assert "Claude" not in system_prompt(model)
    assert len(system_prompt(model)) < 14_000


async def test_an_agents_md_that_links_out_of_the_project_is_not_read(bridge, model, project):
    (project.parent / "private").write_text("A secret.")
    (project / "AGENTS.md").symlink_to(project.parent / "private")
    model.play(say("Done."))
    await bridge.run("Go", cwd=project)
    assert "secret" not in system_prompt(model)


async def test_a_session_keeps_its_model_and_effort_but_not_a_name_that_failed(bridge, model, project):
    model.models, model.otherwise = ["gpt-oss-20b", "gpt-oss-120b"], say("Done.")
    session = (await bridge.run("One", cwd=project, model="gpt-oss-120b", effort="high")).session_id
    assert (await bridge.run("Two", session_id=session, model="nonesuch")).status == "failed"
    assert (await bridge.run("Three", session_id=session)).model == "gpt-oss-120b"
    assert model.requests[-1]["reasoning_effort"] == "high"


async def test_a_nudge_follows_the_result_even_among_several_calls(bridge, model, project):
    model.play(Turn(calls=reads(project, 1)[0].calls * 4), say("Done."))
    await bridge.run("Read", cwd=project)
    roles = [message["role"] for message in model.requests[-1]["messages"][2:]]
    assert roles == ["assistant", "tool"] * 3 + ["user", "assistant", "tool"]


async def test_a_request_that_is_cancelled_midway_is_counted(bridge, model, project):
    class Impatient(Watcher):
        async def observe(self, event):
            if isinstance(event, events.TextDelta):
                waiting.cancel()
                await anyio.sleep_forever()

    model.play(say("A long reply. " * 100))
    session = (await bridge.new_session(project)).id
    with anyio.CancelScope() as waiting:
        await bridge.run("Go", session_id=session, host=Impatient())
    receipt = await bridge.wait(session)
    assert (receipt.status, receipt.usage.turns) == ("cancelled", 1)
    assert receipt.usage.input_tokens > 0 < receipt.usage.output_tokens


async def test_each_attempt_at_a_broken_stream_is_watched_afresh(model, project):
    leaked = say('{"name": "print_tree", "arguments": {}}')
    model.play(say("Let me", finish=None), leaked, say("Done."))
    watcher = Watcher()
    async with Bridge(Settings.load(retry_seconds=10)) as bridge:
        await bridge.run("Go", cwd=project, host=watcher)
    assert "".join(delta.text for delta in watcher.of(events.TextDelta)) == "Let me\n\nDone."


async def test_an_agents_md_in_utf_16_reads_as_any_other(bridge, model, project):
    (project / "AGENTS.md").write_text("Use tabs.", "utf-16")
    model.play(say("Done."))
    await bridge.run("Go", cwd=project)
    assert ("Use tabs." in system_prompt(model), "\0" in system_prompt(model)) == (True, False)
