from contextlib import closing

import pytest

from ossbridge import Bridge, Host, ServerError, Settings, events
from ossbridge.agent.history import History
from ossbridge.store.database import Database
from ossbridge.store.journal import Journal
from ossbridge.store.sessions import Sessions
from support.hosts import Watcher
from support.scripted import Failure, call, count_tokens, say

TASK = "Read all the files, and mind the odd ones."


def is_summary(body):
    return not body.get("tools")


def large_reads(model, project, count, reasoning="", summary=None):
    """Play `count` reads and an answer, however many summaries are asked for in between."""
    for number in range(count):
        (project / f"{number}.txt").write_text("".join(f"line {n} of file {number}, padded\n" for n in range(1000)))
    steps = [call("open_file", reasoning=reasoning, path=f"{number}.txt") for number in range(count)]
    steps.append(say("All read."))

    def answer(body):
        return (summary or say(f"HANDOFF {len(model.requests)}")) if is_summary(body) else steps.pop(0)

    model.otherwise = answer


@pytest.mark.parametrize("advertised", [True, False])
@pytest.mark.parametrize("reasoning", ["", "".join(f"Step {n} matters. " for n in range(60))], ids=["terse", "wordy"])
async def test_forty_large_reads_finish_in_a_small_window(bridge, model, project, advertised, reasoning):
    model.window, model.advertise = 8192, advertised
    large_reads(model, project, 40, reasoning)
    receipt = await bridge.run(TASK, cwd=project)
    assert (receipt.status, receipt.usage.context_window, receipt.warnings) == ("completed", 8192, ())
    rounds = [body for body in model.requests if not is_summary(body)]
    for number, body in enumerate(rounds[1:]):
        assert f"line 1 of file {number}," in body["messages"][-1]["content"]
        assert {"role": "user", "content": TASK} in body["messages"]
    assert all(count_tokens(body) + body["max_tokens"] <= 8192 for body in rounds[3:])
    stored = [r.event.output for r in bridge.records(receipt.session_id) if isinstance(r.event, events.ToolFinished)]
    assert [f"line 30 of file {number}," in output for number, output in enumerate(stored)] == [True] * 40


async def test_pruning_comes_first_and_needs_no_model(bridge, model, project):
    model.window = 16384
    large_reads(model, project, 8)
    watcher = Watcher()
    await bridge.run(TASK, cwd=project, host=watcher)
    assert [(bool(done.pruned), done.summary) for done in watcher.of(events.Compacted)] == [(True, "")]
    assert not any(map(is_summary, model.requests))


async def test_a_summary_is_merged_into_the_next(bridge, model, project):
    model.window = 8192
    large_reads(model, project, 30, "".join(f"Step {n} matters. " for n in range(100)))
    await bridge.run(TASK, cwd=project)
    first, second, *_ = (index for index, body in enumerate(model.requests) if is_summary(body))
    assert f"HANDOFF {first + 1}" in model.requests[first + 1]["messages"][1]["content"]
    assert f"HANDOFF {first + 1}" in model.last_message(second)


async def test_a_failing_summary_is_not_tried_every_round_and_loses_nothing(model, project):
    model.window = 65536
    thoughts = "".join(f"Step {n} matters. " for n in range(300))
    steps = (call("open_file", reasoning=thoughts, path=f"missing{n}") for n in range(38))
    model.otherwise = lambda body: Failure(400) if is_summary(body) else next(steps, say("Done."))
    async with Bridge(Settings.load(auto_compact=50)) as bridge:
        receipt = await bridge.run(TASK, cwd=project)
    assert receipt.status == "completed"
    assert "could not be summarised" in receipt.warnings[0]
    assert 1 <= sum(map(is_summary, model.requests)) <= 4
    assert len(model.requests[-1]["messages"]) == 2 + 2 * 38


async def test_with_auto_compact_off_a_full_window_is_a_limit_that_compact_cures(model, project):
    model.window = 8192
    large_reads(model, project, 8)
    async with Bridge(Settings.load(auto_compact="off")) as bridge:
        receipt = await bridge.run(TASK, cwd=project)
        assert (receipt.status, receipt.limit) == ("limit", "context")
        done = await bridge.compact(receipt.session_id, "Keep the file names.")
        assert done.tokens_after < done.tokens_before / 2
        assert "Keep the file names." in model.last_message()
        assert (await bridge.run("Go on", session_id=receipt.session_id)).status == "completed"


async def test_a_compact_that_fails_raises_and_changes_nothing(bridge, model, project):
    large_reads(model, project, 4, summary=Failure(400))
    session = (await bridge.run(TASK, cwd=project)).session_id
    before = bridge.records(session)
    with pytest.raises(ServerError):
        await bridge.compact(session)
    assert bridge.records(session) == before


async def test_a_prompt_larger_than_the_window_is_not_sent_and_does_not_spoil_the_session(bridge, model, project):
    model.window, model.otherwise = 8192, say("Done.")
    receipt = await bridge.run("many words " * 5000, cwd=project)
    assert (receipt.limit, model.requests) == ("context", [])
    assert (await bridge.run("A short one", session_id=receipt.session_id)).status == "completed"


async def test_context_splits_the_size_that_the_server_counted(bridge, model, project):
    large_reads(model, project, 2)
    usage = await bridge.context((await bridge.run(TASK, cwd=project)).session_id)
    assert usage.messages > usage.tools > usage.system > 0
    assert usage.system + usage.tools + usage.messages == pytest.approx(count_tokens(model.requests[-1]), abs=50)


FULL_POOL = Failure(500, {"error": {"message": "Context size has been exceeded."}})


async def test_an_overflow_that_other_requests_caused_is_waited_out(model, project):
    model.play(FULL_POOL, FULL_POOL, say("Done."))
    async with Bridge(Settings.load(retry_seconds=1)) as bridge:
        receipt = await bridge.run(TASK, cwd=project)
    assert (receipt.status, receipt.usage.context_window) == ("completed", model.window)


async def test_a_pool_that_stays_full_is_named_and_no_window_is_blamed(model, project):
    model.otherwise = FULL_POOL
    async with Bridge(Settings.load(retry_seconds=0)) as bridge:
        receipt = await bridge.run(TASK, cwd=project)
    assert (receipt.status, receipt.limit, "-np" in receipt.error) == ("failed", None, True)


async def test_a_guess_at_the_window_ends_with_its_task(model, project):
    model.otherwise = Failure(400, {"error": {"message": "context_length_exceeded"}})
    async with Bridge(Settings.load(retry_seconds=1)) as bridge:
        assert (await bridge.run(TASK, cwd=project)).limit == "context"
        model.otherwise = say("Done.")
        assert (await bridge.run("many words " * 2000, cwd=project)).status == "completed"


async def test_a_step_that_fills_the_window_by_itself_is_summarised(bridge, model, project):
    model.window = 8192
    large_reads(model, project, 2, "".join(f"Step {n} matters. " for n in range(1400)))
    assert (await bridge.run(TASK, cwd=project)).status == "completed"


def test_counts_of_messages_that_were_not_loaded_do_not_swell_those_that_were(project, tmp_path):
    def counted(tokens):
        return events.RoundUsage(tokens, 0, 10)

    log = [events.TaskStarted("word " * 3000, "gpt-oss", "auto"), counted(4700), events.Reply("Done.")]
    log += [events.TaskStarted("Go on", "gpt-oss", "auto"), counted(4720), events.Reply("Done.")]
    log += [events.Compacted(4730, 540, "A summary.", kept_from=3), counted(600), events.Reply("Done.")]
    with closing(Database(tmp_path / "store")) as database:
        store = Sessions(database)
        session = store.create(project).id
        for seq, event in enumerate(log):
            store.append(session, seq, event)
        history = History(Journal(store, session, Host()), overhead=500)
    assert history.counted == 600
    assert history.size_after(events.Compacted(0, 0)) == pytest.approx(history.size(), rel=0.1)
