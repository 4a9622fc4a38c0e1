"""A call that a server left in the text is run as it was meant, or asked for again. It is never the answer."""

import pytest

from ossbridge import events
from ossbridge.agent.markup.dialects import DIALECTS
from ossbridge.agent.repair import repair
from ossbridge.agent.unusable import Unusable
from ossbridge.model.messages import Draft, RawCall
from ossbridge.tools.files import file_tools
from ossbridge.tools.shell import shell_tools
from support.dialects import CALLS
from support.hosts import Watcher
from support.scripted import call, say

TOOLS = [tool.spec for tool in (*file_tools(), *shell_tools())]
CONTENT = '  if a < b: {"c": [1]}  # größe \\n\n<p>It\'s `x`.</think></p>\n'
WRITE = ("write_file", {"path": "a.txt", "content": CONTENT})
READ = ("open_file", {"path": "b.txt"})
GLM, HERMES = CALLS["glm-4.7"](*READ), CALLS["hermes"](*READ)


def replies(text):
    return repair(Draft(text), TOOLS, TOOLS)


def calls(text):
    return [(reply.call.name, reply.call.arguments) for reply in replies(text)]


def fault(text):
    with pytest.raises(Unusable) as raised:
        replies(text)
    return raised.value.kind


def test_every_row_of_the_table_has_an_example():
    examples = "".join(write(*READ) for write in CALLS.values())
    assert [dialect.family for dialect in DIALECTS if dialect.begins not in examples] == []


@pytest.mark.parametrize("dialect", CALLS)
def test_each_dialect(dialect):
    write = CALLS[dialect]
    assert calls(write(*WRITE)) == [WRITE]
    for preamble in ("I will write it.\n\n", "I will write it.", "I will write it. "):
        [reply] = replies(preamble + write(*WRITE))
        assert (reply.text, reply.call.arguments, reply.slips) == ("I will write it.", WRITE[1], ("call_in_text",))
    assert calls(f"First.\n{write(*WRITE)}\n{write(*READ)}") == [WRITE, READ]
    assert fault(write("delete_file", {"path": "a.txt"})) == "unknown_tool"
    assert fault(f"Now.\n{write(*WRITE)}\nI wrote the file.") in ("call_amid_prose", "broken_markup")
    for quote in ("It writes `{}` there.", "So:\n````xml\n{}\n````", "It writes {} and stops.", "So:\n\n> {}"):
        text = quote.format(write(*READ).replace("\n", " " if "````" not in quote else "\n"))
        assert replies(text) == [events.Reply(text)]


@pytest.mark.parametrize(
    "text",
    [
        f"{CALLS['glm-4.7'](*WRITE)}{GLM}",
        f"First:\n{CALLS['hermes'](*WRITE)}\nThen:\n{GLM}",
        f"{CALLS['json'](*WRITE)}; {CALLS['json'](*READ)}",
        f"[{CALLS['json'](*WRITE)}, {CALLS['json'](*READ)}]",
        f"```json\n[{CALLS['json'](*WRITE)}, {CALLS['json'](*READ)}]\n```",
        f"[write_file(path='a.txt', content={CONTENT!r}), open_file(path='b.txt')]",
    ],
)
def test_several_calls_run_in_their_order(text):
    assert calls(text) == [WRITE, READ]


@pytest.mark.parametrize(
    "text", ["<tool_call>print_tree</tool_call>", "<function=print_tree>\n</function>", "call:print_tree{}"]
)
def test_a_call_without_arguments(text):
    assert calls(text) == [("print_tree", {})]


COMMAND = "<tool_call>\n<function=run_command>\n<parameter=command>\nrm -r out\n</parameter>\n"


@pytest.mark.parametrize(
    "ending",
    [
        "<parameter=workdir>\nsub\n</function>\n</tool_call>",
        "<parameter=workdir>sub</function>",
        "<parameter=workdir>\nsub\n</tool_call>",
        "<parameter=workdir>\nsub\n</parameter>\n</tool_call>",
        "<parameter=workdir>\r\nsub\r\n</parameter>\r\n</function>",
        '<parameter="workdir">\nsub\n</parameter>\n</function>',
    ],
)
def test_a_missing_closing_tag_loses_no_parameter(ending):
    assert calls(COMMAND + ending) == [("exec", {"cmd": ["bash", "-lc", "rm -r out"], "workdir": "sub"})]


@pytest.mark.parametrize(
    "text",
    [
        COMMAND,
        COMMAND + "<parameter=workdir>\nsu",
        COMMAND + "<parameter=workdir\nsub\n</parameter>\n</function>",
        COMMAND + "<parameter=workdir>\nsub\n</workdir>\n</function>",
        COMMAND + "<parameter=workdir>\nsub\n</param\n</function>",
        COMMAND + "<workdir>sub</workdir>\n</function>",
        COMMAND + "<workdir>\nsub\n</parameter>\n</function>",
        COMMAND + "<parameter=command>\nls\n</parameter>\n</function>",
        COMMAND + "</function>\n<parameter=workdir>\nsub\n</parameter>\n</tool_call>",
        COMMAND.replace("</parameter>\n", "") + "<parameter=workdir>\nsub\n</parameter>\n</function>",
        "<tool_call>run_command<arg_key>command</arg_key><arg_value>ls<arg_key>workdir</arg_key><arg_value>sub</arg_value></tool_call>",
        "<tool_call>run_command<arg_key>command</arg_key><arg_value>ls</arg_value>workdir</arg_key><arg_value>sub</arg_value></tool_call>",
        "<tool_call>run_command<arg_key>command</arg_key><arg_value>rm -r out</arg_value>",
        '<tool_call>{"name": "run_command", "arguments": {"command": "ls"}}, "workdir": "sub"}</tool_call>',
        '<tool_call>{"name": "run_command", "arguments": {"command": "ls"}, "workdir": "sub"}</tool_call>',
        '[TOOL_CALLS]run_command[ARGS]{"command": "ls"}, "workdir": "sub"}',
        '{"name": "run_command", "arguments": {"command": "ls"}}, "workdir": "sub"}',
        "call:write_file{content:a, path:b,path:a.txt}",
        '<|python_start|>[run_command("ls", workdir="sub")]<|python_end|>',
        '[run_command(command=open("a").read())]',
        f"{HERMES}\n<tool_call>\n",
        f"{HERMES}\n<tool_response>made up</tool_response>\n{HERMES}",
        f"Let me look: {HERMES}",
        "{'name': 'open_file', 'arguments': {'path': 'b.txt'}}\n\nThe problem is in line 8.",
        f"Let me look {GLM}",
        f"Now **b.txt**{CALLS['devstral'](*READ)}",
        "<open_file>\n<path>b.txt</path>\n</open_file>",
        '<|tools_prefix|>[{"open_file": {"path": "b.txt"}}]<|tools_suffix|>',
        "<new_tag>open_file path=b.txt</tool_call>",
    ],
)  # fmt: skip
def test_a_call_that_is_not_plain_is_asked_for_again(text):
    assert fault(text) in ("broken_markup", "call_amid_prose")


@pytest.mark.parametrize("dialect", ["hermes", "qwen3-coder", "glm-4.7", "minimax", "gemma-4", "devstral"])
def test_a_value_may_hold_closing_tags(dialect):
    arguments = {
        "path": "a.md",
        "content": "It ends with </function> or </tool_call> or </invoke>: <parameter>a</parameter>",
    }
    assert calls(CALLS[dialect]("write_file", arguments)) == [("write_file", arguments)]


@pytest.mark.parametrize(
    "text",
    [
        "[TOOL_CALLS] is Mistral's token, and [ARGS] follows the name.",
        "GLM closes a call with </tool_call>",
        "- <tool_call> opens it\n- </tool_call> closes it",
        "1. <tool_call>NAME</tool_call>\n2. the result",
        'Use "<tool_call>".',
        "[open(path) for path in paths]",
        "[read(2)](https://example.org/read)",
        "<test_suite>\n  <case/>\n</test_suite>",
        "functools[0] is the first.",
        "<tools>\n  <tool>gcc</tool>\n</tools>",
        'The manifest:\n{"name": "search", "version": "1.0"}',
        '{"name": "search", "description": "Finds text.", "parameters": {"type": "object"}}',
        "{'name': 'Ada', 'admin': True}\n\nThat is what it prints.",
        'The event:\n{"name": "signup", "arguments": {"plan": "free"}}',
    ],
)
def test_text_that_resembles_markup_is_an_answer(text):
    assert replies(text) == [events.Reply(text)]


def test_markup_beside_a_real_call_is_neither_run_nor_kept():
    [reply] = repair(Draft(f"Look.\n{HERMES}", calls=(RawCall("open_file", '{"path": "b.txt"}'),)), TOOLS, TOOLS)
    assert (reply.text, reply.call.arguments) == ("Look.", {"path": "b.txt"})


async def test_the_call_is_run_and_its_markup_is_neither_shown_nor_sent_back(bridge, model, project):
    model.play(say("I will write it." + CALLS["glm-4.7"](*WRITE)), say("Written."))
    watcher = Watcher()
    receipt = await bridge.run("Write it", cwd=project, mode="acceptEdits", host=watcher)
    assert (receipt.answer, (project / "a.txt").read_text()) == ("Written.", CONTENT)
    assert "".join(delta.text for delta in watcher.of(events.TextDelta)) == "I will write it.Written."
    assert "arg_key" not in str(model.requests[1])


async def test_the_log_keeps_the_kind_of_each_slip_and_the_receipt_none(bridge, model, project):
    (project / "b.txt").write_text("b")
    model.play(
        call("open_file", path="b.txt"),
        call("Read", file_path="b.txt", line_start="1"),
        call("launch"),
        say(COMMAND),
        say("<think>Hm.</think>Done."),
    )
    receipt = await bridge.run("Read it", cwd=project)
    log = [record.event for record in bridge.records(receipt.session_id)]
    mended = [event.slips for event in log if isinstance(event, events.Reply)]
    assert mended == [(), ("tool_name", "argument_name", "argument_type"), ("reasoning_in_text",)]
    assert [event.slip for event in log if isinstance(event, events.Notice)] == ["unknown_tool", "broken_markup"]
    assert receipt.warnings == ()
