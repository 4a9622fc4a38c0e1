"""What a server leaves in the text is no part of the editor's message."""

from support.dialects import CALLS
from support.scripted import call, say


def test_the_editor_sees_reasoning_as_thought_and_neither_markup_nor_discarded_replies(editor, model):
    model.play(
        call("launch_rocket"),
        say("<reasoning>Look</reasoning><reasoning> first.</reasoning>" + CALLS["glm-4.7"]("print_tree", {})),
        say("<reasoning> Easy.</reasoning>It is empty."),
    )
    assert editor.reply_to("Look") == "It is empty."
    assert editor.said("agent_thought_chunk") == "Look first. Easy."
    assert len(editor.updates("tool_call")) == 1
    assert "launch_rocket" not in str(editor.calls("session/update"))
