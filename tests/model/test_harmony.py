"""The renderer, held against the Harmony library, and the parser, over any split into chunks."""

import json
import random

import openai_harmony as library
import pytest

from ossbridge.errors import MalformedReply
from ossbridge.events import ToolCall
from ossbridge.model.harmony import render
from ossbridge.model.harmony.parse import Parser
from ossbridge.model.messages import Assistant, Draft, RawCall, ToolSpec
from ossbridge.tools.files import file_tools
from ossbridge.tools.shell import shell_tools

THOUGHT = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
PROPERTIES = {
    "text": {"type": "string", "description": "Words.", "default": "hi"},
    "choice": {"type": "string", "enum": ["x", "y"], "default": "x"},
    "count": {"type": "integer", "default": 3},
    "names": {"type": "array", "items": {"type": "string"}},
    "things": {"type": "array", "items": {"type": "object", "properties": {"size": {"type": "number"}}}},
    "anything": {"type": "array"},
    "maybe": {"type": ["string", "null"]},
    "free": {},
}
ATTACHED = ToolSpec("docs__find", "Two\nlines.", {"type": "object", "properties": PROPERTIES, "required": ["text"]})


@pytest.fixture(scope="module")
def encoding():
    return library.load_harmony_encoding("HarmonyGptOss")


@pytest.mark.parametrize("effort", ["low", "medium", "high"])
@pytest.mark.parametrize("functions", [[], [ATTACHED]])
def test_the_head_is_the_librarys_to_the_byte(encoding, effort, functions):
    trained = [tool.spec for tool in (*file_tools(), *shell_tools()) if "." in tool.spec.recipient]
    system = library.SystemContent.new().with_reasoning_effort(library.ReasoningEffort[effort.upper()])

    def described(tools):
        return [library.ToolDescription.new(tool.name, tool.description, dict(tool.parameters)) for tool in tools]

    for name in ("repo_browser", "container"):
        tools = described(tool for tool in trained if tool.recipient.startswith(name))
        system = system.with_tools(library.ToolNamespaceConfig(name=name, description=None, tools=tools))
    developer = library.DeveloperContent.new().with_instructions("Be brief.")
    developer = developer.with_function_tools(described(functions)) if functions else developer
    parts = {library.Role.SYSTEM: system, library.Role.DEVELOPER: developer, library.Role.USER: "Hi"}
    messages = [library.Message.from_role_and_content(*part) for part in parts.items()]
    tokens = encoding.render_conversation(library.Conversation.from_messages(messages))
    assert render.head("Be brief.", trained + functions, effort) + render.user("Hi") == encoding.decode(tokens)


@pytest.mark.parametrize(
    ("name", "arguments", "recipient", "channel", "body"),
    [
        ("exec", {"cmd": ["é"]}, "container.exec", "analysis", '{"cmd":["é"]}'),
        ("browser.find", {}, "browser.find", "analysis", "{}"),
        ("read_file", {"path": "a"}, "functions.read_file", "commentary", '{"path":"a"}'),
        ("python", {"code": 'print("a")\n'}, "python", "analysis", 'print("a")\n'),
    ],
)
def test_the_library_reads_a_rendered_call_and_its_result(encoding, name, arguments, recipient, channel, body):
    tools = [ToolSpec("exec", "", {}, "container.exec"), ToolSpec("browser.find", "", {}, "browser.find")]
    text = "".join(render.assistant(Assistant("I look.", "Hm.", ToolCall("c", name, arguments)), tools))
    tokens = encoding.encode(text + render.result('a "b"\n'), allowed_special="all")
    read = encoding.parse_messages_from_completion_tokens(tokens, None)
    assert [(m.author.name, m.recipient, m.channel, m.content[0].text) for m in read] == [
        (None, None, "analysis", "Hm."),
        (None, None, "commentary", "I look."),
        (None, recipient, channel, body),
        (recipient, "assistant", channel, 'a "b"\n'),
    ]


@pytest.mark.parametrize("field", [True, {"type": 5}, {"type": "array", "items": []}, {"type": [], "enum": 3}])
def test_a_schema_of_any_shape_is_rendered(field):
    assert "odd?: any" in render.head("", [ToolSpec("t", "", {"properties": {"odd": field}, "required": 1})], "off")


def parse(*chunks):
    """The draft, or None if it is malformed; and the reasoning and text as they were streamed."""
    thoughts, words = [], []
    parser = Parser(thoughts.append, words.append)
    for chunk in chunks:
        parser.feed(chunk)
    try:
        draft = parser.close()
    except MalformedReply:
        draft = None
    return draft, "".join(thoughts), "".join(words)


@pytest.mark.parametrize("end", ["", "<|call|>"])
@pytest.mark.parametrize(
    ("header", "name", "well_formed"),
    [
        ("<|channel|>commentary to=functions.read <|constrain|>json", "functions.read", True),
        ("<|channel|>commentary to=functions.read<|constrain|>json", "functions.read", True),
        (" to=container.exec<|channel|>analysis code", "container.exec", True),
        ("<|channel|>analysis to=python", "python", True),
        ("<|channel|>assistant to=repo_browser.open_file<|channel|>analysis code", "repo_browser.open_file", False),
        ("<|channel|>container.exec<|channel|>analysis code", "container.exec", False),
        ("<|channel|>commentary to=functions.read<|channel|>commentary", "functions.read", False),
        ("<|channel|>commentary<|constrain|>functions.read", "functions.read", False),
        ("<|channel|>final to=functions.read", "functions.read", False),
        (" to=functions.read", "functions.read", False),
    ],
)
def test_a_call_is_read_from_any_plain_header_and_only_a_good_one_goes_back(header, name, well_formed, end):
    text = f"{THOUGHT}{header}<|message|>{{}}"
    raw = text + "<|call|>" if well_formed else ""
    assert parse(text + end) == (Draft("", "Hm.", (RawCall(name, "{}"),), raw=raw), "Hm.", "")


@pytest.mark.parametrize(
    "text",
    [
        "Hello.",
        "<|message|>Hello.",
        THOUGHT + "<|channel|>commentary to=functions.read",
        "<|channel|>browser.search to=assistant<|channel|>analysis<|message|>{}",
        "<|channel|>final<|message|>A<|end|><|start|>user<|message|>Thanks",
        "<|channel|>final<|message|>A<|end|><|start|>assistant to=container.exec<|channel|>analysis<|message|>{}",
    ],
)
def test_nothing_is_guessed_from_a_reply_that_is_not_plain(text):
    assert parse(text)[0] is None


def test_a_preamble_without_its_call_is_no_answer():
    assert parse("<|channel|>commentary<|message|>I will read it.<|end|>")[0] == Draft("", "I will read it.")


def test_a_result_that_the_model_invents_after_its_call_is_dropped():
    invented = "<|call|><|start|>python to=assistant<|message|>ok<|end|><|start|>assistant<|channel|>final<|message|>A"
    assert parse("<|channel|>analysis to=a.b<|message|>{}" + invented)[0] == Draft(calls=(RawCall("a.b", "{}"),))


def test_tokens_that_are_spelled_out_stay_text_and_do_not_go_back_raw():
    arguments = json.dumps({"patch": "+<|end|><|start|>assistant<|channel|>final<|message|><|call|>"})
    assert parse(f"<|channel|>analysis to=a.b<|message|>{arguments}")[0] == Draft(calls=(RawCall("a.b", arguments),))
    assert parse("<|channel|>final<|message|>Use <|end|> here.<|return|>")[0] == Draft("Use <|end|> here.")


def split(text, chance):
    cuts = sorted(chance.sample(range(len(text) + 1), chance.randrange(len(text) + 1)))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_rendered_is_parsed_back_over_any_split(seed):
    chance = random.Random(seed)

    def words():
        return "".join(chance.choices(["a", " ", "\n", "<", "<|", "|>x", "é", "to=", "final", '"', "{"], k=9))

    for _ in range(150):
        call = chance.choice([None, ToolCall("c", "read", {"path": words()})])
        message = Assistant(words(), words(), call)
        text = render.assistant(message, [])[0].removeprefix(render.ASSISTANT)
        draft, thought, said = parse(*split(text, chance))
        assert (draft.reasoning, draft.text) == (thought, said)
        assert (thought, said) == (render.escape(message.reasoning), render.escape(message.text))
        assert [found.name for found in draft.calls] == ["functions.read"] * bool(call)
        assert draft.raw == text


@pytest.mark.parametrize("seed", range(4))
def test_no_split_changes_what_any_soup_of_tokens_gives(seed):
    chance = random.Random(seed)
    tokens = [f"<|{name}|>" for name in ("start", "end", "message", "channel", "call", "return", "constrain")]
    pieces = [*tokens, THOUGHT, "<|channel|>final<|message|>", "assistant", "analysis", " to=a.b", "{}", "<", "x" * 150]
    for _ in range(500):
        text = chance.choice(["", THOUGHT]) + "".join(chance.choices(pieces, k=chance.randrange(1, 12)))
        assert parse(*split(text, chance)) == parse(text), text
