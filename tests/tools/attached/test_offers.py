import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ossbridge import BadInput
from ossbridge.tools.attached.offers import OfferedPrompt, public_names
from ossbridge.tools.attached.schemas import TYPES, flatten

POINT = {"type": "object", "properties": {"x": {"type": "number", "description": "East"}, "y": True}, "required": ["x"]}
TREE = {"properties": {"left": {"$ref": "#/$defs/Tree"}}}
CASES = {
    "nullable": ({"anyOf": [{"type": "null"}, {"type": "integer"}]}, {"type": "integer"}),
    "type list": ({"type": ["string", "null"]}, {"type": "string"}),
    "union": ({"type": ["string", "number"]}, {"type": "string", "description": "(shape: string | number)"}),
    "true": (True, {"type": "string", "description": "(any type; write an object or array as JSON)"}),
    "dangling": (
        {"$ref": "#/nowhere"},
        {"type": "string", "description": "(any type; write an object or array as JSON)"},
    ),
    "no items": ({"type": "array"}, {"type": "array", "items": {"type": "string"}}),
    "pattern": ({"type": "string", "pattern": r"\w(?=x)", "maxLength": 100000}, {"type": "string"}),
    "lines": ({"type": "string", "description": "One.\nTwo."}, {"type": "string", "description": "One. Two."}),
    "words": ({"enum": ["a", "b", None]}, {"type": "string", "enum": ["a", "b"]}),
    "numbers": ({"enum": [1, 2], "default": 2}, {"type": "integer", "description": "(shape: 1 | 2) (default: 2)"}),
    "objects": (
        {"type": "array", "items": {"allOf": [{"$ref": "#/$defs/Point"}]}},
        {"type": "array", "items": {"type": "object"}, "description": "(shape: Array<{x: number (East), y?: any}>)"},
    ),
    "cycle": (
        {"$ref": "#/$defs/Tree"},
        {"type": "object", "description": "(shape: {left?: {left?: {left?: {left?: object}}}})"},
    ),
}
KEYWORDS = ["type", "items", "properties", "required", "anyOf", "allOf", "$ref", "enum", "const", "default", "a"]
ANY_SCHEMA = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "#", "#/properties/a", "null", *TYPES]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=4),
)


@pytest.mark.parametrize(("schema", "flat"), CASES.values(), ids=CASES)
def test_a_property_is_flattened_to_what_the_template_survives(schema, flat):
    whole = {"properties": {"p": schema}, "required": ["p", "ghost"], "$defs": {"Point": POINT, "Tree": TREE}}
    assert flatten(whole) == {"type": "object", "properties": {"p": flat}, "required": ["p"]}


@settings(deadline=None, database=None)
@given(ANY_SCHEMA)
def test_any_schema_gives_plain_types(schema):
    flat = flatten({"properties": {"a": schema}})["properties"]["a"]
    while flat["type"] == "array":
        flat = flat["items"]
    assert flat["type"] in TYPES


def test_names_are_short_and_no_two_tools_share_one():
    servers = {"git": ["log", "hub_log", "a-b", "a.b", "x" * 80, "x" * 81], "git-hub": ["log"], "git.hub": ["log"]}
    names = [name for server, tools in servers.items() for name in public_names(server, tools, servers).values()]
    assert names[0] == "mcp_git_log"
    assert len(set(names)) == 8
    assert all(name.isidentifier() and len(name) <= 64 for name in names)


@pytest.mark.parametrize(
    ("arguments", "typed", "values"),
    [
        (("text",), ' say  "it\'s" ', {"text": 'say  "it\'s"'}),
        (("file", "focus"), r"C:\a.py what's #1", {"file": r"C:\a.py", "focus": "what's #1"}),
        (("file", "focus"), 'focus="a b" x=1', {"file": "x=1", "focus": "a b"}),
    ],
)
def test_what_is_typed_fills_a_prompts_arguments(arguments, typed, values):
    assert OfferedPrompt("p", "", arguments, ()).values(typed) == values


def test_words_that_no_argument_takes_are_not_dropped_in_silence():
    with pytest.raises(BadInput, match="no argument left for 'hello'"):
        OfferedPrompt("p", "", (), ()).values("hello")
