"""Reasoning that a server left in the text reaches neither the answer, nor what is shown, nor the next task."""

import pytest

from ossbridge import events
from ossbridge.agent.live_text import LiveText
from ossbridge.agent.repair import repair
from ossbridge.agent.unusable import Unusable
from ossbridge.model.messages import Draft
from ossbridge.tools.files import file_tools
from support.dialects import CALLS, THOUGHTS
from support.hosts import Watcher
from support.scripted import say

TOOLS = [tool.spec for tool in file_tools()]
MUSING = "The user wants a sum, I muse."
READ = ("open_file", {"path": "a.txt"})


def joined(deltas, kind):
    return "".join(delta.text for delta in deltas if isinstance(delta, kind))


def streamed(text, size, wary):
    """The reply, the deltas while it streams, and those at its end."""
    live = LiveText(wary)
    during = [delta for at in range(0, len(text), size) for delta in live.feed(events.TextDelta(text[at : at + size]))]
    reply = repair(Draft(text), TOOLS, TOOLS)[0]
    return reply, during, live.rest(reply.text)


@pytest.mark.parametrize("form", THOUGHTS)
def test_reasoning_is_shown_as_thought_however_the_stream_is_split(form):
    for size in (1, 3, 1000):
        for after in ("Four.", "Four." + CALLS["glm-4.7"](*READ)):
            reply, during, last = streamed(THOUGHTS[form].format(MUSING) + after, size, wary="half" in form)
            assert reply.text == joined(during + last, events.TextDelta) == "Four."
            assert MUSING in reply.reasoning
            assert joined(during + last, events.ThoughtDelta).strip() == reply.reasoning


@pytest.mark.parametrize("dialect", CALLS)
def test_a_reply_that_is_a_call_shows_no_text(dialect):
    _, during, last = streamed(CALLS[dialect](*READ), 1, wary=False)
    assert during + last == []


@pytest.mark.parametrize("form", ["think", "bedrock", "the closing half"])
def test_the_answer_after_reasoning_is_not_held_to_the_end(form):
    _, during, _ = streamed(THOUGHTS[form].format(MUSING) + "It is four.", 2, wary=True)
    assert joined(during, events.TextDelta) == "It is four."


@pytest.mark.parametrize(
    "text",
    [
        f"<reasoning>{MUSING}</reasoning>It is<reasoning>Sure?</reasoning> four.",
        f"It is four.\n<think>{MUSING}",
        f"<think>I could call\n{CALLS['hermes'](*READ)}\nbut need not.</think>It is four.",
        f"I could call\n{CALLS['hermes'](*READ)}\nbut need not.\n</think>\n\nIt is four.",
        f"{MUSING} I have no <think> tag.\n</think>\nIt is four.",
        f"{MUSING} </think> It is four.",
        f"{MUSING}</think> four? No.</think>It is four.",
        f"{MUSING}assistantfinalIt is four.",
        "<think>\n\n</think>\n\nIt is four.",
    ],
)
def test_reasoning_in_other_places(text):
    [reply] = repair(Draft(text), TOOLS, TOOLS)
    assert (reply.text, reply.call) == ("It is four.", None)


@pytest.mark.parametrize("form", THOUGHTS)
def test_reasoning_alone_is_no_answer(form):
    with pytest.raises(Unusable, match="reasoning alone"):
        repair(Draft(THOUGHTS[form].format(MUSING)), TOOLS, TOOLS)


@pytest.mark.parametrize(
    "text",
    [
        "The parser looks for </think> in the text.",
        "It splits at `</think>`.",
        'It splits at "</think>".',
        "Qwen writes <think>its reasoning</think> first.",
        "It writes this:\n```\n<think>\nHm.\n</think>\n```",
        "It writes this:\n\n    <think>\n    Hm.\n    </think>",
        "Two tags matter.\n<think> opens it, and\n</think> closes it.",
        "  Indented, and 1 < 2.\n",
        '{"sample": "Hm.</think>Four."}',
    ],
)
def test_an_answer_about_such_tags_is_kept_and_shown_whole(text):
    for wary in (False, True):
        reply, during, last = streamed(text, 1, wary)
        assert (reply, joined(during + last, events.TextDelta)) == (events.Reply(text), text)


@pytest.mark.parametrize("form", ["bedrock", "think"])
async def test_it_reaches_neither_the_receipt_nor_the_host_nor_the_next_task(bridge, model, project, form):
    model.otherwise = say(THOUGHTS[form].format(MUSING) + "Four.")
    watcher = Watcher()
    receipt = await bridge.run("Add", cwd=project, host=watcher)
    await bridge.run("Again", session_id=receipt.session_id, host=watcher)
    assert (receipt.answer, joined(watcher.of(events.TextDelta), events.TextDelta)) == ("Four.", "Four.Four.")
    assert MUSING in joined(watcher.of(events.ThoughtDelta), events.ThoughtDelta)
    assert MUSING not in str(model.requests[1])


async def test_text_waits_until_a_reply_shows_whether_the_template_opens_the_reasoning(bridge, model, project):
    async def shown_before_the_reply_is_whole(session, text):
        model.play(say(text))
        await bridge.run("Add", session_id=session, host=(watcher := Watcher()))
        assert joined(watcher.of(events.TextDelta), events.TextDelta) == "Four."
        kinds = [type(event) for event in watcher.of(object)]
        return kinds.index(events.TextDelta) < kinds.index(events.RoundUsage)

    model.models = ["qwen3-thinking"]
    thinking, plain = [(await bridge.new_session(project)).id for _ in range(2)]
    for _ in range(2):
        await shown_before_the_reply_is_whole(thinking, f"{MUSING}</think>Four.")
    assert MUSING not in str(model.requests[1])
    assert [await shown_before_the_reply_is_whole(plain, "Four.") for _ in range(2)] == [False, True]
