import pytest

from support.mcp_clients import stdio, use
from support.scripted import say, write


@pytest.mark.parametrize("era", ["auto", "legacy"])
async def test_a_task_is_delegated_and_its_receipt_comes_back(era, model, project):
    model.play(write("a.txt", "new\n"), say("Done."))
    async with stdio(era) as client:
        assert len((await client.list_tools()).tools) == 7
        receipt = await use(client, "run_task", prompt="Write it", cwd=project)
        assert (receipt["status"], receipt["answer"]) == ("completed", "Done.")
        assert await use(client, "get_task", session_id=receipt["session_id"]) == receipt
        assert (await use(client, "list_models"))["models"][0]["id"] == "gpt-oss-20b"
