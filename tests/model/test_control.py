import random

import pytest

from ossbridge.events import TextDelta
from ossbridge.model.control import MARK, escape, unescape
from support.canned import delta, sse
from support.scripted import call, say

PIECES = ["<", "|", ">", MARK, "end", "<|", "|>", "<|end|>", f"<{MARK}|end|>", "｜", "think", "/", " ", "\n"]


@pytest.mark.parametrize("seed", range(4))
def test_any_text_comes_back_as_it_was_and_holds_no_token_on_the_way(seed):
    chance = random.Random(seed)
    for _ in range(2000):
        text = "".join(chance.choices(PIECES, k=chance.randrange(12)))
        assert unescape(escape(text)) == text
        assert "<|end|>" not in escape(text)


@pytest.mark.parametrize("text", ["f <| x |> g", "a <|> b", "<||>", f"a{MARK}b <{MARK}| c", "<s>old</s>", "x <|y"])
def test_harmless_text_is_not_touched_either_way(text):
    assert escape(text) == text == unescape(text)


@pytest.mark.parametrize("token", ["<|im_end|>", "<｜end▁of▁sentence｜>", "<end_of_turn>", "</tool_response>"])
def test_other_models_tokens_are_text_too(token):
    assert token not in escape(f"a{token}b")


async def test_a_file_with_control_strings_is_edited_with_the_text_that_the_model_saw(bridge, model, project):
    line = f'stop = "<|end|>", "<{MARK}|end|>", 1'
    (project / "a.py").write_text(line + "\n")

    def edit(body):
        seen = body["messages"][-1]["content"]
        seen = seen[seen.index("stop") : seen.index(", 1") + 3]
        return call("edit_file", path="a.py", old_string=seen, new_string=seen[:-1] + "2")

    model.play(call("open_file", path="a.py"), edit, say("Done."))
    await bridge.run("Mind <|end|>", cwd=project)
    assert (project / "a.py").read_text() == line[:-1] + "2\n"
    assert "<|end|>" not in str(model.requests)


async def test_an_escaped_string_is_shown_in_one_piece_so_that_it_can_be_unescaped(canned, connect):
    answer = sse(*(delta(content=piece) for piece in f"a <{MARK}|end|> <"), delta("stop"))
    answer.chunks = [part for chunk in answer.chunks for part in (chunk, 0.003)]
    canned.routes["/v1/chat/completions"] = answer
    client = connect()
    await client.complete()
    assert "".join(unescape(event.text) for event in client.of(TextDelta)) == "a <|end|> <"
