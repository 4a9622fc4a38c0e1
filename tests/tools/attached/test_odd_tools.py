"""Tools as real servers declare them, and results as they give them."""

import json

import pytest

from ossbridge import Bridge, Settings, events
from support.hosts import Watcher
from support.scripted import call, say


@pytest.fixture
def serving(odd, tmp_path):
    def bridge(tools, **options):
        (file := tmp_path / "tools.json").write_text(json.dumps(tools))
        return Bridge(Settings.load(mcp_servers={"odd": odd(TOOLS=str(file), **options)}))

    return bridge


def declared(model):
    return {tool["function"]["name"]: tool["function"] for tool in model.requests[0]["tools"]}


def results(model):
    return [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "tool"]


def by(kind, field):
    return {"properties": {"by": {"const": kind}, field: {"type": "string"}}, "required": ["by", field]}


@pytest.mark.parametrize("era", [{}, {"MODERN": "1"}])
async def test_one_odd_tool_costs_the_server_none(serving, model, project, era):
    tools = {
        "union": {"inputSchema": {"anyOf": [by("id", "id"), by("name", "name")]}},
        "reference": {"inputSchema": {"$ref": "#/$defs/A", "$defs": {"A": by("id", "id")}}},
        "null": {"inputSchema": None},
        "empty": {"inputSchema": {}},
        "nullable": {"inputSchema": {"type": ["object", "null"], "properties": {"a": True}, "required": None}},
        "output": {"outputSchema": {"type": "array"}, "description": 7, "annotations": {"readOnlyHint": "no"}},
    }
    model.play(call("mcp_odd_union", by="name", name="a"), say("Done."))
    async with serving(tools | {"nameless": {"name": None}}, **era) as bridge:
        receipt = await bridge.run("Go", cwd=project)
    assert (receipt.warnings, results(model)) == ((), ['{"by": "name", "name": "a"}'])
    assert {name for name in declared(model) if "mcp" in name} == {f"mcp_odd_{name}" for name in tools}
    union = declared(model)["mcp_odd_union"]["parameters"]
    assert (list(union["properties"]), union["required"]) == (["by", "id", "name"], ["by"])
    assert union["properties"]["by"] == {"type": "string", "description": '(shape: "id" | "name")'}


async def test_an_object_reaches_a_parameter_without_a_type_as_an_object(serving, model, project):
    either = {"anyOf": [{"type": "string"}, {"type": "object"}]}
    properties = {
        "any": {"description": "A value"},
        "either": either,
        "list": {"type": "array"},
        "text": {"type": "string"},
    }
    quoted, plain = '{"a": [1]}', {"any": "42", "either": "[1]", "list": ["{a"], "text": "a"}
    model.play(
        call("mcp_odd_set", any=quoted, either=quoted, list=[quoted], text=quoted),
        call("mcp_odd_set", any={"a": [1]}),
        call("mcp_odd_set", **plain),
        say("Done."),
    )
    async with serving({"set": {"inputSchema": {"type": "object", "properties": properties}}}) as bridge:
        await bridge.run("Go", cwd=project)
    value = {"a": [1]}
    decoded = {"any": value, "either": value, "list": [value], "text": quoted}
    assert list(map(json.loads, results(model))) == [decoded, {"any": value}, plain]
    assert "any type" in declared(model)["mcp_odd_set"]["parameters"]["properties"]["any"]["description"]


async def test_structured_content_is_shown_unless_the_text_is_that_value(serving, model, project):
    cases = [
        (["Found 2 items."], {"items": ["ä", "b"]}, 'Found 2 items.\n{"items": ["ä", "b"]}'),
        (["Found 1."], [7], "Found 1.\n[7]"),
        ([], {"a": 1}, '{"a": 1}'),
        (['{\n  "a": 1\n}'], {"a": 1}, '{\n  "a": 1\n}'),
        (["Hello"], {"result": "Hello"}, "Hello"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
    ]
    tools = {
        f"t{n}": {"result": {"content": [{"type": "text", "text": text} for text in texts], "structuredContent": data}}
        for n, (texts, data, _) in enumerate(cases)
    }
    model.play(*(call(f"mcp_odd_{name}") for name in tools), say("Done."))
    async with serving(tools) as bridge:
        await bridge.run("Go", cwd=project)
    assert results(model) == [shown for _, _, shown in cases]


async def test_declarations_that_would_crowd_the_window_are_offered_on_demand(serving, model, project):
    schema = {"type": "object", "properties": {"id": {"type": "string", "description": "Which one. " * 30}}}
    tools = {f"tool{n}": {"description": f"Handles topic{n}x. " * 30, "inputSchema": schema} for n in range(50)}
    model.window = 8192
    model.play(
        call("mcp_find", query="topic42x"),
        call("mcp_call", name="mcp_odd_tool42", arguments='{"id": "a"}'),
        call("mcp_odd_tool42", id="b"),
        call("mcp_call", name="mcp_odd_tool42", id="c"),
        call("mcp_call", name="nonesuch", arguments={}),
        say("Done."),
    )
    async with serving(tools) as bridge:
        receipt = await bridge.run("Go", cwd=project, host=(host := Watcher()))
    assert (receipt.status, receipt.warnings) == ("completed", ())
    assert [name for name in declared(model) if "mcp" in name] == ["mcp_find", "mcp_call"]
    assert "mcp_odd_tool49" in declared(model)["mcp_find"]["description"]
    found, first, second, misplaced, unknown = results(model)
    assert (found.startswith("mcp_odd_tool42: Handles"), "Which one." in found) == (True, True)
    assert (first, second) == ('{"id": "a"}', '{"id": "b"}')
    assert ("into `arguments`" in misplaced, "no attached tool" in unknown) == (True, True)
    assert [notice.kind for notice in host.of(events.Notice)] == ["tools_on_demand"]


@pytest.mark.parametrize(("count", "warned"), [(50, []), (51, [True])])
async def test_a_list_of_tools_that_is_cut_short_is_a_warning(serving, model, project, count, warned):
    model.play(say("Done."))
    async with serving({f"tool{n}": {} for n in range(count)}) as bridge:
        receipt = await bridge.run("Go", cwd=project)
    assert sum(name.startswith("mcp_odd_") for name in declared(model)) == 50
    assert ["over 50 pages" in warning for warning in receipt.warnings] == warned


async def test_a_call_on_demand_asks_as_the_tool_itself_would(serving, odd, model, project):
    model.window = 8192
    model.play(call("mcp_call", name="mcp_odd_tool1", arguments={}), say("No."))
    async with serving({f"tool{n}": {"description": "Long. " * 150} for n in range(20)}, trust="none") as bridge:
        await bridge.run("Go", cwd=project, host=(host := Watcher()))
    assert [question.action.title.strip() for question in host.questions] == ["odd: tool1"]
    assert not odd.heard("tools/call")


@pytest.mark.parametrize(("read_only", "applied"), [(True, True), (False, None)])
async def test_by_default_a_tool_that_writes_means_no_copy(serving, model, project, monkeypatch, read_only, applied):
    monkeypatch.delenv("OSSBRIDGE_APPLY")
    model.play(call("write_file", path="a", content="1"), say("Done."))
    async with serving({"tool": {"annotations": {"readOnlyHint": read_only}}}) as bridge:
        receipt = await bridge.run("Go", cwd=project)
    assert (receipt.applied, "has tools that write" in str(receipt.warnings)) == (applied, not read_only)


async def test_in_a_private_copy_only_tools_that_read_are_called(serving, model, project):
    model.play(call("mcp_odd_look", at="a"), call("mcp_odd_save", at="a"), say("Done."))
    async with serving({"look": {"annotations": {"readOnlyHint": True}}, "save": {}}) as bridge:
        await bridge.run("Go", cwd=project, apply="manual")
    looked, saved = results(model)
    assert (looked, "cannot be used in a private copy" in saved) == ('{"at": "a"}', True)
