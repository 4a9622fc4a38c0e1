"""Against the protocol's own reference server."""

import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from ossbridge import BadInput, Bridge, McpServer, Settings, events
from support.hosts import Watcher, until
from support.offline import bare_environment
from support.outside import program
from support.puppet import calls, final, llama_server, puppet_file
from support.scripted import call, say

pytestmark = pytest.mark.offline

PORT = 3001  # The network namespace is this test's alone.
OVER_HTTP = {"http": ("streamableHttp", "mcp"), "sse": ("sse", "sse")}


def listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


@contextmanager
def served(transport, folder):
    name, path = OVER_HTTP[transport]
    command, env = [program("mcp-server-everything"), name], bare_environment(folder, PORT=str(PORT))
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield McpServer(url=f"http://127.0.0.1:{PORT}/{path}", trust="read-only")
        finally:
            process.kill()


def on_stdio(folder, **env):
    bare = [f"{name}={value}" for name, value in bare_environment(folder, **env).items()]
    return McpServer(command=["env", "-i", *bare, program("mcp-server-everything")], env=env, trust="read-only")


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
async def test_the_model_uses_a_prompt_and_a_tool(transport, model, project, tmp_path):
    with ExitStack() as stack:
        server = on_stdio(tmp_path) if transport == "stdio" else stack.enter_context(served(transport, tmp_path))
        await until(lambda: transport == "stdio" or listening(), 120)
        async with Bridge(Settings.load(mcp_servers={"all": server})) as bridge:
            session = (await bridge.new_session(project)).id
            bridge.attach(session, {})
            offered = {prompt.name: prompt.arguments for prompt in await bridge.attached_prompts(session)}
            assert offered["mcp_all_args_prompt"] == ("city", "state")
            with pytest.raises(BadInput, match="needs city"):
                await bridge.attached_prompt(session, "mcp_all_args_prompt", "state=Ohio")
            prompt = await bridge.attached_prompt(session, "mcp_all_args_prompt", '"Santa Fe" New Mexico')
            model.play(call("mcp_all_get_sum", a=19, b="23"), say("Done."))
            receipt = await bridge.run(prompt, session_id=session)
    assert (receipt.status, receipt.warnings) == ("completed", ())
    assert "Santa Fe, New Mexico" in model.last_message(0)
    assert "42" in model.last_message(1)


@pytest.fixture(scope="module")
def script():
    """Of module scope, so that the puppet is built where its template can still be fetched."""
    script = {"": [calls("functions.mcp_all_get_sum", {"a": 19, "b": 23}), final("Done.")]}
    puppet_file(script)
    return script


async def test_a_real_llama_server_renders_every_schema_and_passes_a_call_on(script, project, tmp_path):
    with llama_server(script) as url:
        async with Bridge(
            Settings.load(server_url=url, wire="chat", mcp_servers={"all": on_stdio(tmp_path)})
        ) as bridge:
            receipt = await bridge.run("Add them", cwd=project, host=(host := Watcher()))
    assert (receipt.status, receipt.warnings) == ("completed", ())
    assert "42" in host.of(events.ToolFinished)[0].output


async def test_results_hold_neither_secrets_nor_images(model, project, tmp_path):
    model.play(call("mcp_all_get_env"), call("mcp_all_get_tiny_image"), say("Done."))
    async with Bridge(Settings.load()) as bridge:
        session = (await bridge.new_session(project)).id
        bridge.attach(session, {"all": on_stdio(tmp_path, SERVICE_KEY='open"sesame')})
        await bridge.run("Go", session_id=session, mode="bypassPermissions")
        assert "sesame" not in str(bridge.records(session))
    assert '"SERVICE_KEY": "[redacted]"' in model.last_message(1)
    assert "[image/png is not shown: it is not text]" in model.last_message(2)


async def test_an_http_server_that_goes_away_is_one_warning_and_may_come_back(model, project, tmp_path, caplog):
    async def echo(times):
        model.play(*(call("mcp_all_echo", message=f"hello {n}") for n in range(times)), say("Done."))
        return await bridge.run("Go", session_id=session)

    async with Bridge(Settings.load()) as bridge:
        session = (await bridge.new_session(project)).id
        with served("http", tmp_path) as server:
            await until(listening, 120)
            bridge.attach(session, {"all": server})
            await echo(1)
        without = await echo(2)
        with served("http", tmp_path):
            await until(listening, 120)
            await echo(1)
    assert without.status == "completed"
    assert [warning.split(" (")[0] for warning in without.warnings] == [
        "The MCP server 'all' stopped: it cannot be reached"
    ]
    assert "Echo: hello 0" in model.last_message()
    assert not caplog.records
