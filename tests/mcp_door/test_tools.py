import json
from pathlib import Path

import pytest
from mcp import MCPError
from mcp_types import ListRootsResult, Root

from support.mcp_clients import refusal, stdio, use
from support.scripted import Failure, call, say, write

ERAS = pytest.mark.parametrize("era", ["auto", "legacy"])


async def test_with_the_model_server_down_it_lists_its_pinned_tools_and_says_what_is_wrong(project):
    async with stdio() as client:
        tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in (await client.list_tools()).tools]
        opening = client.instructions[:250]
        errors = [await refusal(client, "list_models"), await refusal(client, "ask", prompt="?", cwd=str(project))]
    assert tools == json.loads(Path(__file__).with_name("tools.json").read_text())
    assert len(json.dumps([[tool["name"], tool["description"], tool["inputSchema"]] for tool in tools])) < 8000
    assert all(words in opening for words in ("`ask`", "`run_task`", "Do small fixes", "yourself."))
    assert all("127.0.0.1" in error and "Traceback" not in error for error in errors)


@ERAS
async def test_a_receipt_has_the_same_facts_in_its_structure_and_its_text(era, model, project):
    model.play(write("a.txt", "new\n"), say("Wrote it."))
    async with stdio(era) as client:
        result = await client.call_tool(
            "run_task", {"prompt": "Write", "cwd": str(project), "model": "", "check": None}
        )
        receipt = result.structured_content
        assert await use(client, "get_task", session_id=receipt["session_id"]) == receipt
        listed = await use(client, "list_models")
    assert (result.is_error, receipt["status"], receipt["answer"]) == (False, "completed", "Wrote it.")
    assert receipt["changes"] == [{"path": "a.txt", "kind": "added", "added": 1, "removed": 0}]
    for fact in ("completed", receipt["session_id"], "added a.txt +1 -0", "+new", "Wrote it."):
        assert fact in result.content[0].text
    assert listed["server"]["url"] == model.url
    assert listed["models"] == [{"id": "gpt-oss-20b", "agent": "gpt-oss", "context_window": 131072, "default": True}]


async def test_placeholders_and_a_clients_own_argument_count_as_left_out(model, project):
    model.otherwise = say("Nothing needs changing.")
    limits = dict.fromkeys(("max_turns", "max_tokens", "max_seconds", "max_budget"), 0)
    unused = {"schema": {}, "check": " ", "files": [""], "each": [], "model": None, "wait_for_previous": True}
    async with stdio() as client:
        for best_of in (0, 1):
            receipt = await use(client, "run_task", prompt="Go", cwd=project, best_of=best_of, **limits, **unused)
            assert (receipt["status"], "data" in receipt) == ("completed", False)
        step = {"prompt": "Look", "after": [], "schema": {}, "best_of": 1, **limits}
        assert (await use(client, "run_task", prompt="Go", cwd=project, subtasks=[step]))["status"] == "completed"
        again = await use(client, "get_task", session_id=receipt["session_id"], task=0, wait_for_previous=False)
    assert again["answer"] == "Nothing needs changing."


async def test_bad_input_gets_its_cause_and_starts_nothing(model, project):
    task = {"prompt": "Go", "cwd": str(project)}
    cases = [
        ("run_task", task | {"max_turn": 3}, "`max_turn` is not known. run_task takes prompt, cwd,"),
        ("run_task", task | {"question": True}, "`question` is not known"),
        ("run_task", {"cwd": str(project)}, "`prompt`: Field required"),
        ("run_task", task | {"prompt": " "}, "is empty"),
        ("run_task", task | {"prompt": "x" * 1_000_001}, "put the bulk in a file"),
        ("run_task", task | {"mode": "yolo"}, "'acceptEdits'"),
        ("run_task", task | {"mode": "bypassPermissions"}, "max_mode"),
        ("run_task", task | {"agent": "nobody"}, "nobody"),
        ("run_task", task | {"model": "llama"}, "llama"),
        ("run_task", task | {"max_turns": -1}, "`max_turns`"),
        ("run_task", task | {"max_turn": 0}, "`max_turn` is not known"),
        ("run_task", task | {"wait_seconds": -1}, "`wait_seconds`"),
        ("run_task", task | {"wait_seconds": "NaN"}, "`wait_seconds`"),
        ("run_task", task | {"cwd": "project"}, "absolute"),
        ("run_task", task | {"cwd": str(project / "gone")}, "not a folder"),
        ("run_task", task | {"x" * 100_000: 1}, "run_task takes"),
        ("ask", task | {"check": "true"}, "`check` is not known. ask takes"),
        ("list_models", {"agent": "x"}, "takes no arguments"),
        ("get_task", {"session_id": "nope", "offset": 5}, "`offset` needs `include`"),
        ("get_task", {"session_id": "nope", "include": "log"}, "'transcript'"),
        *((tool, {"session_id": "nope"}, "nope") for tool in ("get_task", "cancel_task", "undo_task", "compact")),
    ]
    async with stdio() as client:
        for tool, arguments, cause in cases:
            error = await refusal(client, tool, **arguments)
            assert cause in error and len(error) < 2000
        with pytest.raises(MCPError, match=r"no tool 'run'.*run_task"):
            await client.call_tool("run", {})
    assert model.requests == []


@ERAS
async def test_cwd_falls_back_to_the_session_then_the_root_then_the_variable(era, model, tmp_path):
    root, variable, user = (tmp_path.resolve() / name for name in ("r\u00f6\u00f6t 100% #1", "variable", "user"))
    for folder in (root, variable, user):
        folder.mkdir()
    roots = [root]

    async def list_roots(context):
        return ListRootsResult(roots=[Root(uri=folder.as_uri()) for folder in roots])

    model.otherwise = say("Done.")
    environment = {"CLAUDE_PROJECT_DIR": str(variable), "HOME": str(user)}
    async with stdio(era, cwd=tmp_path, env=environment, list_roots_callback=list_roots) as client:
        first = await use(client, "run_task", prompt="Go")
        roots[:] = [user, Path("/")]
        second = await use(client, "run_task", prompt="Go")
        third = await use(client, "run_task", prompt="Go", session_id=first["session_id"])
        roots[:] = [tmp_path / "on another machine"]
        assert "not a folder" in await refusal(client, "run_task", prompt="Go")
    assert [receipt["cwd"] for receipt in (first, second, third)] == [str(root), str(variable), str(root)]


async def test_cwd_falls_back_to_the_process_folder_unless_that_is_home(model, project):
    model.play(say("Done."))
    async with stdio(cwd=project) as client:
        assert (await use(client, "run_task", prompt="Go"))["cwd"] == str(project)
    async with stdio(cwd=project, env={"HOME": str(project)}) as client:
        assert "`cwd` is missing" in await refusal(client, "run_task", prompt="Go")


async def test_a_large_result_is_cut_and_can_be_paged_through(model, project):
    text = "".join(f"line {number} \u4e16\u754c\n" for number in range(2000))
    model.play(write("big.txt", text), say("Wrote it."))
    async with stdio() as client:
        receipt = await use(client, "run_task", prompt="Write", cwd=project)
        pages = [{"next_offset": 0}]
        while "next_offset" in pages[-1]:
            where = {"session_id": receipt["session_id"], "offset": pages[-1]["next_offset"]}
            pages.append(await use(client, "get_task", include="diff", **where))
        transcript = await use(client, "get_task", session_id=receipt["session_id"], include="transcript")
    assert 'include="diff"' in receipt["diff"]
    assert all(len(json.dumps(page)) < 10_000 for page in (receipt, *pages))
    assert "".join(page["diff"] for page in pages[1:]).endswith("".join(f"+{s}" for s in text.splitlines(True)))
    assert transcript["transcript"].startswith("[user] Write")


async def test_a_failed_task_is_an_error_and_undoing_it_is_not(model, project):
    model.play(write("a.txt", "new\n"), Failure(400))
    async with stdio() as client:
        failed = await client.call_tool("run_task", {"prompt": "Write", "cwd": str(project)})
        session_id = failed.structured_content["session_id"]
        assert (failed.is_error, failed.structured_content["changes"][0]["path"]) == (True, "a.txt")
        assert (await use(client, "undo_task", session_id=session_id))["undone"][0]["path"] == "a.txt"
        assert "undo" in await refusal(client, "undo_task", session_id=session_id)
    assert not (project / "a.txt").exists()


async def test_ask_changes_nothing_and_its_session_can_be_compacted(model, project):
    for name in "abc":
        (project / name).write_text(f"{name} is a line of some length\n" * 200)
    reads = [call("open_file", path=name) for name in "abc"]
    model.play(*reads, write("new.txt", "x"), say("See a:1 and ../missing.py:3."), say("The user asked about a."))
    async with stdio(env={"OSSBRIDGE_KEEP_RECENT_TOKENS": "0"}) as client:
        receipt = await use(client, "ask", prompt="What is in a?", cwd=project)
        sizes = await use(client, "compact", session_id=receipt["session_id"], instruction="Keep the zebra")
    assert not (project / "new.txt").exists()
    assert any("missing.py:3" in warning for warning in receipt["warnings"])
    assert sizes["session_id"] == receipt["session_id"] and sizes["tokens_before"] > sizes["tokens_after"] > 0
    assert "Keep the zebra" in model.last_message()


async def test_applying_the_work_of_a_failed_task_is_no_error(model, project):
    model.play(write("a.txt", "new\n"), Failure(400))
    async with stdio() as client:
        failed = await client.call_tool("run_task", {"prompt": "Write", "cwd": str(project), "apply": "manual"})
        applied = await client.call_tool("apply_task", {"session_id": failed.structured_content["session_id"]})
    assert (failed.is_error, applied.is_error, applied.structured_content["applied"]) == (True, False, True)
