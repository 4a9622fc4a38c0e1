"""A repair keeps what the model meant, or there is none."""

import json

import pytest

from ossbridge import events
from ossbridge.agent.arguments import fit_arguments
from ossbridge.agent.repair import repair
from ossbridge.agent.unusable import Unusable
from ossbridge.model.messages import Draft, RawCall, ToolSpec
from ossbridge.tools.shell import shell_tools
from support.hosts import Watcher
from support.scripted import call, say, shell

ADD = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {}\n+made\n*** End Patch\nEOF\n"
FITTED = {
    "offset and limit": (
        call("read", file_path="a", offset=10, limit=5),
        {"path": "a", "line_start": 10, "line_end": 14},
    ),
    "limit alone": (call("read", path="a", limit="5"), {"path": "a", "line_end": 5}),
    "milliseconds": (call("exec", cmd=["true"], timeout_ms=1500), {"cmd": ["true"], "timeout": 2}),
    "a folder": (call("exec", cmd=["true"], directory="b"), {"cmd": ["true"], "workdir": "b"}),
    "a program's arguments": (call("exec", cmd="echo", args=["a b"]), {"cmd": ["bash", "-lc", "echo 'a b'"]}),
    "those in a string": (call("exec", cmd=["echo"], args='["a b"]'), {"cmd": ["echo", "a b"]}),
    "an idle extra": (call("grep", query="a", mode="regex"), {"query": "a", "mode": "regex"}),
    "a switch": (call("grep", regex=True, pattern="a"), {"regex": True, "query": "a"}),
    "no number": (call("exec", cmd=["true"], timeout="NaN"), {"cmd": ["true"], "timeout": "NaN"}),
}


@pytest.mark.parametrize("slip", FITTED)
async def test_arguments_keep_their_meaning(bridge, model, project, slip):
    model.play(FITTED[slip][0], say("Done."))
    watcher = Watcher()
    assert (await bridge.run("Go", cwd=project, host=watcher)).status == "completed"
    assert watcher.of(events.Reply)[0].call.arguments == FITTED[slip][1]


@pytest.mark.parametrize(
    ("arguments", "script"),
    [
        ({"command": ["rm", "a b", "&&", "ls"]}, "rm 'a b' && ls"),
        ({"command": ["bash", "-lc", "a && b"]}, "a && b"),
        ({"command": "rm", "args": ["a", ";", "ls"]}, "rm a ; ls"),
        ({"command": "grep", "args": [">", "a"]}, "grep '>' a"),
    ],
)
def test_words_that_become_a_script_keep_their_shell_syntax(arguments, script):
    spec = next(tool.spec for tool in shell_tools() if tool.spec.name == "run_command")
    assert fit_arguments(arguments, spec) == {"command": script}


@pytest.mark.parametrize("extra", [{"append": True}, {"mode": "a"}, {"dry_run": True}])
async def test_an_argument_that_would_change_the_effect_is_not_dropped(bridge, model, project, extra):
    (project / "log").write_text("precious\n")
    model.play(call("read", path="log"), *[call("write_file", path="log", content="more\n", **extra)] * 3, say("No."))
    await bridge.run("Go", cwd=project)
    assert (project / "log").read_text() == "precious\n"
    assert f"has no `{next(iter(extra))}`" in model.last_message()


async def test_a_patch_lands_in_a_folder_whose_name_is_a_number(bridge, model, project):
    model.play(shell(ADD.format("made"), workdir="2026"), say("Made."))
    assert (await bridge.run("Go", cwd=project)).changes[0].path == "2026/made"


async def test_a_command_between_two_patches_is_not_taken_for_a_part_of_them(bridge, model, project):
    model.play(shell(f"{ADD.format('a')}touch b\n{ADD.format('c')}"), say("No."))
    assert (await bridge.run("Go", cwd=project)).changes == ()
    assert "apply_patch is a tool" in model.last_message()


def attached(name, arguments):
    kinds = {"timeout": "number", "url": "string", "command": "array", "owner": "string", "count": "integer"}
    schema = {"properties": {key: {"type": kind} for key, kind in kinds.items()}, "required": ["owner"]}
    tools = [ToolSpec("mcp_jobs_run", "", schema)]
    return repair(Draft(calls=(RawCall(name, json.dumps(arguments)),)), tools, tools)


@pytest.mark.parametrize("arguments", [{"timeout_ms": 5000}, {"id": "7"}, {"command": "ls"}, {"owner": None}])
def test_an_attached_tools_arguments_are_its_own(arguments):
    [reply] = attached("mcp_jobs_run", arguments | {"count": "3"})
    assert reply.call.arguments == arguments | {"count": 3}


@pytest.mark.parametrize("name", ["mcp_jobs_run_code", "mcp_jobs_run_json"])
def test_a_longer_name_is_another_tool(name):
    with pytest.raises(Unusable, match="unknown tool"):
        attached(name, {})


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ('{"path": "a", "replace_all": False}', {"path": "a", "replace_all": False}),
        ("{'path': 'a', 'replace_all': True, 'old_string': None}", {"path": "a", "replace_all": True}),
        (
            """{'old_string': "it's True", 'new_string': 'a "b"\\n'}""",
            {"old_string": "it's True", "new_string": 'a "b"\n'},
        ),
        ("{'path': 'it's'}", None),
        ("{'path': 'a' 'b'}", None),
        ("{'path': 'a', 'new_string': 'cut", None),
        ("{'path': os.sep}", None),
    ],
)
def test_pythons_spelling_of_values_is_read_only_where_it_is_plain(arguments, meant):
    keys = {"path": "string", "old_string": "string", "new_string": "string", "replace_all": "boolean"}
    tools = [ToolSpec("edit_file", "", {"properties": {key: {"type": kind} for key, kind in keys.items()}})]
    text = f'<tool_call>\n{{"name": "edit_file", "arguments": {arguments}}}\n'
    for draft in (Draft(calls=(RawCall("edit_file", arguments),)), Draft(text)):
        if meant:
            assert repair(draft, tools, tools)[0].call.arguments == meant
        else:
            with pytest.raises(Unusable):
                repair(draft, tools, tools)
