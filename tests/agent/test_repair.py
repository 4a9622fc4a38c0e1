"""Each kind of slip that servers and models are known to make, sent over the wire by the scripted model."""

import json

import pytest

from ossbridge import events
from support.hosts import Watcher
from support.scripted import Failure, Turn, call, say

PATCH = '*** Begin Patch\n*** Add File: made.txt\n+it\'s "made"\n*** End Patch'
HEREDOC = f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"
READ = '{"path": "notes.txt"}'


def named(name, arguments):
    return Turn(calls=((name, arguments),))


READS = {
    "channel suffix": named("open_file<|channel|>commentary", READ),
    "constrain suffix": named("functions.open_file <|constrain|>json", READ),
    "fused suffix": named("open_filecommentary", READ),
    "namespace": named("repo_browser.open_file", READ),
    "two namespaces": named("functions.repo_browser.open_file", READ),
    "other vocabulary": named("read_file", READ),
    "capitals": named("Read", '{"file_path": "notes.txt"}'),
    "argument aliases": named("open_file", '{"file_path": "notes.txt", "start_line": 1, "end_line": 5}'),
    "numbers as strings": named("open_file", '{"path": "notes.txt", "line_start": "1", "line_end": null}'),
    "extra argument": named("open_file", '{"path": "notes.txt", "timeout": 10000}'),
    "double encoding": named("open_file", json.dumps(READ)),
    "bare string": named("open_file", '"notes.txt"'),
    "stray bracket": named("open_file", READ + "]"),
    "array ending": named("open_file", '{"path": "notes.txt"]}'),
    "envelope": named("open_file", f'{{"tool": "open_file", "args": {READ}}}'),
    "harmony in content": say(
        "<|channel|>analysis<|message|>Look.<|end|><|start|>assistant<|channel|>commentary "
        f"to=functions.open_file <|constrain|>json<|message|>{READ}<|call|>"
    ),
    "harmony, recipient first": say(
        f"<|start|>assistant to=repo_browser.open_file<|channel|>analysis<|message|>{READ}"
    ),
    "stripped harmony": say(f"analysisLook.assistantcommentary to=functions.open_file json{READ}"),
    "stripped header alone": say(f"commentary to=functions.open_file json{READ}"),
    "qwen json": say(f'I will look.\n<tool_call>\n{{"name": "read_file", "arguments": {READ}}}\n</tool_call>'),
    "qwen xml": say("<function=read_file>\n<parameter=path>\nnotes.txt\n</parameter>\n</function>\n</tool_call>"),
    "a list in tags": say(f'<tool_call>[{{"name": "read_file", "arguments": {READ}}}]</tool_call>'),
    "thinking first": say(f'<think>Hm.</think>\n<tool_call>{{"name": "read_file", "arguments": {READ}}}</tool_call>'),
    "json in content": say(f'{{"name": "read_file", "arguments": {READ}}}'),
    "phantom beside it": Turn(calls=(("open_file", READ), ("", ""))),
}
MAKES = {
    "container.exec": named("container.exec", {"cmd": ["bash", "-lc", "echo it\\'s '\"made\"' > made.txt"]}),
    "command as a string": named("shell", {"command": "echo it\\'s '\"made\"' > made.txt"}),
    "argv in a string": named("exec", {"cmd": json.dumps(["bash", "-lc", "echo it\\'s '\"made\"' > made.txt"])}),
    "raw python": named("python", "open('made.txt', 'w').write('it\\'s \"made\"\\n')"),
    "patch as input": named("applypatch", {"input": PATCH}),
    "raw patch": named("apply_patch", PATCH),
    "patch with raw line breaks": named("apply_patch", json.dumps({"patch": PATCH}).replace("\\n", "\n")),
    "patch with an array ending": named("apply_patch", json.dumps({"patch": PATCH})[:-1] + "]}"),
    "patch as argv": named("exec", {"cmd": ["apply_patch", PATCH]}),
    "patch as a heredoc": named("exec", {"cmd": ["bash", "-lc", HEREDOC], "timeout": 1000}),
    "patch after cd": named("run_command", {"command": f"cd . && {HEREDOC}"}),
    "patch in quotes": named("exec", {"cmd": ["bash", "-lc", "apply_patch '" + PATCH.replace("'", "'\\''") + "'"]}),
    "patch as the command": named("exec", {"cmd": [PATCH]}),
    "patch in content": say(PATCH),
}
UNUSABLE = {
    "empty": say(""),
    "blank": say(" \n"),
    "reasoning alone": Turn(reasoning="I should open it."),
    "bare arguments": say(READ),
    "bare arguments, cut": say('{"cmd": ["bash", "-lc", "touch made.txt'),
    "unknown tool": named("delete_everything", {"path": "notes.txt"}),
    "similar name": named("open_files_and_delete", READ),
    "only pollution for a name": named("functions.<|channel|>commentary", READ),
    "unbalanced json": named("exec", '{"cmd": ["bash", "-lc", "touch made.txt"'),
    "bare command": named("exec", "touch made.txt"),
    "two objects": named("exec", '{"cmd": ["touch", "made.txt"]}{"cmd": ["ls"]}'),
    "envelope missing a brace": say('{"tool": "exec", "args": {"cmd": ["touch", "made.txt"]}'),
    "unclosed tag": say('<tool_call>{"name": "exec", "arguments": {"cmd": ["touch", "made.txt"'),
    "patch without an end": say(PATCH.removesuffix("*** End Patch")),
    "harmony reasoning alone": say("<|channel|>analysis<|message|>Hm.<|end|>"),
    "deep nesting": named("exec", '{"cmd": ' + "[" * 5000 + "]" * 5000 + "}"),
    "whole call at the limit": Turn(calls=(("exec", {"cmd": ["touch", "made.txt"]}),), finish="length"),
    "answer at the limit": say("It is do", finish="length"),
}
ANSWERS = [
    f'Call it like this:\n```\n<tool_call>{{"name": "read_file", "arguments": {READ}}}</tool_call>\n```',
    f'<tool_call>{{"name": "read_file", "arguments": {READ}}}</tool_call> is how Qwen writes a call.',
    f"The header is <|channel|>commentary to=functions.open_file<|message|>{READ}",
    f"You could apply this:\n{PATCH}",
    '{"name": "Ada", "arguments": {"for": 1}}',
    '{"count": 3, "path": "notes.txt"}',
    "analysis of the code shows that the assistant is fine.",
    f'Qwen writes:\n\n    <tool_call>{{"name": "read_file", "arguments": {READ}}}</tool_call>',
    "Two tags matter.\n<tool_call> opens a call, and\n<function=NAME> names the tool.",
    f"[{READ}]",
]


@pytest.fixture(autouse=True)
def notes(project):
    (project / "notes.txt").write_text("the marker\n")


@pytest.mark.parametrize("slip", READS)
async def test_a_plain_read_happens_in_the_same_round_and_is_stored_clean(bridge, model, project, slip):
    model.play(READS[slip], say("Read."))
    watcher = Watcher()
    receipt = await bridge.run("Read it", cwd=project, host=watcher)
    assert (receipt.status, len(model.requests)) == ("completed", 2)
    assert "the marker" in model.last_message()
    [stored] = model.requests[1]["messages"][-2]["tool_calls"]
    assert stored["function"]["name"] == "open_file"
    assert json.loads(stored["function"]["arguments"])["path"] == "notes.txt"
    if slip != "qwen json":
        assert "".join(delta.text for delta in watcher.of(events.TextDelta)) == "Read."


@pytest.mark.parametrize("slip", MAKES)
async def test_a_plain_command_or_patch_happens_in_the_same_round(bridge, model, project, slip):
    model.play(MAKES[slip], say("Made."))
    receipt = await bridge.run("Make it", cwd=project, mode="bypassPermissions")
    assert (receipt.status, len(model.requests)) == ("completed", 2)
    assert (project / "made.txt").read_text() == 'it\'s "made"\n'


async def test_a_patch_sent_through_the_shell_lands_in_the_commands_folder(bridge, model, project):
    model.play(call("exec", cmd=["bash", "-lc", f"cd b && {HEREDOC}"], workdir="a"), say("Made."))
    await bridge.run("Make it", cwd=project, mode="acceptEdits")
    assert (project / "a/b/made.txt").exists()


@pytest.mark.parametrize("slip", UNUSABLE)
async def test_an_unusable_reply_is_never_run_stored_or_completed(bridge, model, project, slip):
    model.otherwise = UNUSABLE[slip]
    receipt = await bridge.run("Make it", cwd=project, mode="bypassPermissions")
    assert receipt.status == "failed"
    assert "unusable replies in a row" in receipt.error
    assert len(model.requests) <= 6
    assert not (project / "made.txt").exists()
    assert {message["role"] for message in model.requests[-1]["messages"]} == {"system", "user"}


async def test_it_resamples_twice_and_then_nudges_with_the_valid_tools(bridge, model, project):
    model.play(*[UNUSABLE["unknown tool"]] * 3, say("Done."))
    assert (await bridge.run("Go", cwd=project)).status == "completed"
    assert model.requests[0]["messages"] == model.requests[1]["messages"] == model.requests[2]["messages"]
    assert "no tool 'delete_everything'" in model.last_message()
    assert "apply_patch" in model.last_message()


async def test_broken_markup_is_named_to_the_model_at_once(bridge, model, project):
    model.play(UNUSABLE["unclosed tag"], say("Done."))
    assert (await bridge.run("Go", cwd=project)).answer == "Done."
    assert "Nothing was run" in model.last_message()


async def test_a_failure_shows_the_reasoning_that_may_hold_the_answer(bridge, model, project):
    model.otherwise = Turn(reasoning="The answer is 42.")
    assert "The answer is 42." in (await bridge.run("Go", cwd=project)).error


async def test_a_reply_that_the_server_could_not_parse_is_resampled(bridge, model, project):
    model.play(Failure(500, {"error": {"message": "error parsing tool call: raw='ls -', err=bad"}}), say("Done."))
    assert (await bridge.run("Go", cwd=project)).answer == "Done."


@pytest.mark.parametrize("answer", ANSWERS)
async def test_an_answer_that_only_quotes_a_call_is_an_answer(bridge, model, project, answer):
    model.play(say(answer))
    watcher = Watcher()
    receipt = await bridge.run("Explain", cwd=project, host=watcher)
    assert (receipt.status, receipt.answer, watcher.of(events.ToolStarted)) == ("completed", answer, [])
    assert "".join(delta.text for delta in watcher.of(events.TextDelta)) == answer


@pytest.mark.parametrize(
    "leak",
    [
        "<|channel|>analysis<|message|>Easy.<|end|><|start|>assistant<|channel|>final<|message|>Four.<|return|>",
        "analysisEasy.assistantfinalFour.",
        "<think>Easy.</think>\nFour.",
    ],
)
async def test_reasoning_that_leaked_into_an_answer_is_taken_out(bridge, model, project, leak):
    model.play(say(leak))
    assert (await bridge.run("Add", cwd=project)).answer == "Four."


async def test_several_calls_become_one_message_each_in_the_models_own_vocabulary(bridge, model, project):
    model.models = ["qwen3-coder"]
    model.play(Turn(calls=(("open_file", READ), ("container.exec", {"cmd": ["echo", "a b"]}))), say("Done."))
    await bridge.run("Go", cwd=project, mode="bypassPermissions")
    calls = [message["tool_calls"] for message in model.requests[1]["messages"] if message["role"] == "assistant"]
    assert [(c["function"]["name"], json.loads(c["function"]["arguments"])) for [c] in calls] == [
        ("read_file", {"path": "notes.txt"}),
        ("run_command", {"command": "echo 'a b'"}),
    ]
