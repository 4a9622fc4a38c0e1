"""Evaluation harnesses read a turn's tokens from the response to its prompt."""

from support.editor import wait_for
from support.scripted import call, count_tokens, hang, say


def test_each_response_has_the_tokens_of_its_own_turn(editor, model):
    model.play(call("print_tree"), say("One."), say("Two."), call("print_tree"), hang())
    first, second = (editor.result(editor.begin(prompt))["usage"] for prompt in ("One", "Two"))
    turn = editor.begin("Three")
    wait_for(lambda: len(model.requests) == 5)
    editor.cancel()
    cancelled = editor.result(turn)["usage"]
    sent = list(map(count_tokens, model.requests))
    assert [usage["inputTokens"] for usage in (first, second, cancelled)] == [sent[0] + sent[1], sent[2], sent[3]]
    assert first["totalTokens"] == first["inputTokens"] + first["outputTokens"] > first["inputTokens"]
    assert editor.result(editor.begin("/context")) == {"stopReason": "end_turn"}
