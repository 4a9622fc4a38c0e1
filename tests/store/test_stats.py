import json
import subprocess
import time

from support.outside import OSSBRIDGE
from support.scripted import say, write


async def test_real_use_is_summed_up_once_whatever_forks_and_batches_there_are(bridge, model, project, tmp_path):
    (other := tmp_path / "other").mkdir()
    model.play(say(""), write("a", "a"), say("Done."))
    first = await bridge.run("Make a", cwd=project, check="test -f a")
    await bridge.undo(first.session_id)
    await bridge.fork(first.session_id)
    model.play(say("Done."), write("b", "b"), say("Done."))
    second = await bridge.run("Make b", cwd=project, check="test -f b", apply="manual")
    between, model.otherwise = time.time(), say("Yes.")
    batch = await bridge.run("Is {item} good?", cwd=other, question=True, each=["x", "y"])
    stopped = await bridge.run("Go", cwd=other, check="false", max_turns=1)

    facts = json.loads(subprocess.check_output([OSSBRIDGE, "stats", "--json"]))
    assert (facts["tasks"], facts["statuses"], facts["models"]) == (5, {"completed": 4, "limit": 1}, {"gpt-oss-20b": 5})
    assert [facts[name] for name in ("checked", "passed_first", "undone", "unapplied")] == [3, 1, 1, 1]
    assert (facts["warnings"], sum(facts["slips"].values())) == ({"no_citation": 2}, 1)
    assert facts["input_tokens"] == sum(one.usage.input_tokens for one in (first, second, batch, stopped))
    assert (bridge.stats(project).tasks, bridge.stats(since=between).tasks) == (2, 3)
    await bridge.apply(second.session_id)
    assert bridge.stats().unapplied == 0
    assert "5: completed 4, limit 1" in subprocess.check_output([OSSBRIDGE, "stats", "--since", "1d"], text=True)
    assert subprocess.run([OSSBRIDGE, "stats", "--since", "soon"], capture_output=True).returncode == 2
