"""What a session remembers after it has adopted the best of several tries."""

import json

import pytest

from support.scripted import say, write
from support.workspaces import fill


@pytest.mark.auto_strategy
async def test_the_failed_rewrites_of_a_try_are_forgotten_and_nothing_else(bridge, model, project):
    model.models = ["small-3b"]
    fill(project, {"calc.py": "def add(a, b):\n    return a - b\n"})
    model.play(*(say(f"Answer {number}.") for number in range(3)))
    session = (await bridge.new_session(project)).id
    for number in range(3):
        await bridge.run(f"Question {number}?", session_id=session, mode="plan")
    model.play(*(say(f"calc.py\n```python\ndef add(a, b):\n    return {7001 + n}\n```") for n in range(3)))
    model.play(write("calc.py", "def add(a, b):\n    return a + b\n"), say("Fixed."), say("With tools."))
    receipt = await bridge.run("Fix add in calc.py.", session_id=session, check="grep -q 'a + b' calc.py", best_of=2)
    assert (receipt.status, receipt.attempts, receipt.strategy) == ("completed", 1, "tools")

    await bridge.run("How did you do it?", session_id=session, mode="plan")
    seen = json.dumps(model.requests[-1]["messages"])
    assert [text for text in ("Question 2?", "Answer 2.", "Fix add in calc.py.", "Fixed.") if text not in seen] == []
    assert "return 7001" not in seen
