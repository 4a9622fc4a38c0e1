import json
import os
import subprocess

from ossbridge_mcp.catalog import TOOLS
from support.mcp_clients import Wire
from support.outside import OSSBRIDGE
from support.scripted import call, say, shell

HANDSHAKE = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "file", "version": "1"}}


def test_garbage_gets_an_error_with_its_id_and_the_server_goes_on(model):
    bulk, nested = b'"' + b"x" * 9 * 2**20 + b'"', b"[" * 100_000 + b"]" * 100_000
    cases = [
        (b"hello", None, "not JSON"),
        (b"\x00\xff\xfe\x80", None, "not JSON"),
        (b'{"jsonrpc":"2.0","id":7,"method":"\xff"}', 7, "not JSON"),
        (b"42", None, "not a JSON-RPC"),
        (b"[]", None, "not a JSON-RPC"),
        (b'{"jsonrpc":"2.0","id":"a","method":5}', "a", "not a JSON-RPC"),
        (b'{"jsonrpc":"2.0","id":{},"method":"ping"}', None, "not a JSON-RPC"),
        (b'{"jsonrpc":"2.0","id":8,"method":"ping","params":%s}' % nested, 8, "deeper than 64"),
        (b'{"jsonrpc":"2.0","id":9,"method":"ping","params":%s}' % (b"[" * 64 + b"]" * 64), 9, "deeper than 64"),
        (b'{"jsonrpc":"2.0","id":10,"method":"ping","params":{"a":%s}}' % bulk, 10, "over 8 MiB"),
        (b'{"method":"ping","params":{"id":1,"a":%s},"jsonrpc":"2.0","id":11}' % bulk, 11, "over 8 MiB"),
    ]
    with Wire() as server:
        for line, request_id, cause in cases:
            server.write(b"\r\n" + line + b"\r\n")
            reply = server.read()
            assert (reply["id"], cause in reply["error"]["message"]) == (request_id, True), reply
        server.write(b'{"jsonrpc":"2.0","id":99,"result":{}}\n{"jsonrpc":"2.0","method":"notifications/unheard"}\n')
        assert len(server.request("tools/list")["tools"]) == len(TOOLS)


def test_lone_surrogates_and_noisy_commands_never_reach_the_wire(model, tmp_path, project):
    (project / os.fsdecode(b"caf\xe9.txt")).write_text("x")
    noisy = shell(r"echo noise; echo more > /dev/stdout; cat; echo y > $'new\xff'")
    model.play(call("print_tree", path=".", depth=1), noisy, say("Half \ud83d"))
    with Wire(env=os.environ | {"OSSBRIDGE_MAX_MODE": "bypassPermissions"}) as server:
        receipt = server.call("run_task", prompt="Cut \ud83d", cwd=project, mode="bypassPermissions")
        assert server.call("get_task", session_id="\udc80")["isError"]
        assert server.communicate() == (b"", b"")
    assert receipt["structuredContent"]["answer"] == "Half \ufffd"
    assert receipt["structuredContent"]["changes"][0]["path"] == "new\ufffd"
    assert "Cut \ufffd" in model.last_message(0)


def test_requests_from_a_file_are_answered_into_a_file(tmp_path):
    requests = [{"id": 1, "method": "initialize", "params": HANDSHAKE}, {"id": 2, "method": "tools/list"}]
    (tmp_path / "in").write_text("\n".join(json.dumps({"jsonrpc": "2.0", **request}) for request in requests))
    with (tmp_path / "in").open() as stdin, (tmp_path / "out").open("w") as stdout:
        subprocess.run([OSSBRIDGE, "mcp"], stdin=stdin, stdout=stdout, check=True)
    first, second = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert (first["result"]["serverInfo"]["name"], len(second["result"]["tools"])) == ("ossbridge", len(TOOLS))


def test_it_exits_when_nobody_reads_its_replies():
    with Wire() as server:
        server.stdout.close()
        server.send("tools/list")
        assert (server.wait(60), server.stderr.read()) == (0, b"")


def test_a_bad_setting_is_named_on_stderr_alone():
    with Wire(env=os.environ | {"OSSBRIDGE_MDOE": "auto"}) as server:
        out, error = server.communicate()
    assert (server.returncode, out, b"OSSBRIDGE_MDOE" in error, b"Traceback" in error) == (1, b"", True, False)
