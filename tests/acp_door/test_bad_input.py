import json
import os
import subprocess
import sys

import psutil
import pytest

from support.editor import Refused, text
from support.outside import OSSBRIDGE
from support.scripted import call, say, shell

HELLO = b'{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 65535}}'


@pytest.fixture
def editor(alone):
    return alone


def test_no_line_of_garbage_ends_the_connection(editor, model):
    lines = {
        b"not json": -32700,
        b'"\xff\xfe"': -32700,
        b"[" * 100_000: -32700,
        b'{"id": ' + b"9" * 10_000 + b"}": -32700,
        b"42": -32600,
        b"{}": -32600,
        b"[" + HELLO + b"]": -32600,
        b'{"id": [], "method": "initialize"}': -32600,
        b'{"id": 900, "method": {}}': -32600,
        b'{"id": 901}': -32600,
        b'{"id": "\\ud800", "method": "\\ud800"}': -32601,
        b'{"id": 902, "method": "_private"}': -32601,
        b'{"id": 903, "method": "session/new", "params": 7}': -32602,
        b'{"id": 904, "method": "session/new", "params": ' + b"[" * 800 + b"]" * 800 + b"}": -32602,
    }
    unanswered = [b"", b" \r", b'{"id": 5, "error": "text"}', b'{"method": "session/cancel"}', b'{"method": "x"}']
    editor.write(b"\n".join(unanswered) + b"\n")
    for line, code in lines.items():
        editor.write(line + b"\n")
        while "error" not in (answer := editor.next()):
            pass
        assert answer["error"]["code"] == code, line[:60]

    model.play(say("Fine."))
    assert editor.reply_to("Hello") == "Fine."


def test_a_message_past_the_limit_is_refused_by_its_id_in_bounded_memory(editor, model):
    editor.write(b'{"jsonrpc": "2.0", "id": "big", "method": "session/prompt", "params": {"text": "')
    for _ in range(300):
        editor.write(b"x" * 2**20)
    held = psutil.Process(editor.process.pid).memory_info().rss
    editor.write(b'"}}\n')

    with pytest.raises(Refused, match="over the limit of 16 MiB"):
        editor.result("big")
    assert held < 250 * 2**20
    model.play(say("Fine."))
    assert editor.reply_to("Hello") == "Fine."


def test_each_bad_request_gets_its_cause_and_changes_nothing(editor, model, project):
    ours, image = {"sessionId": editor.session}, {"type": "image", "data": "", "mimeType": "image/png"}
    binary = {"type": "resource", "resource": {"uri": "file:///a.pdf", "blob": ""}}
    here = {"cwd": str(project)}
    cases = [
        ("session/new", {}, "`cwd`: Field required"),
        ("session/new", {"cwd": "project"}, "must be an absolute path"),
        ("session/new", {"cwd": str(project / "missing")}, "is not a folder"),
        ("session/new", here | {"systemPrompt": {"mode": "override", "content": []}}, "Use the mode `append`"),
        ("session/load", here | {"sessionId": "nope"}, "There is no session 'nope'"),
        ("session/list", {"cursor": "-1"}, "`cursor` is not one"),
        ("session/list", {"cwd": "a\0b"}, "must be an absolute path"),
        ("session/prompt", {"sessionId": "nope", "prompt": []}, "session/new"),
        ("session/prompt", ours | {"prompt": []}, "is empty"),
        ("session/prompt", ours | {"prompt": [text(" \n")]}, "is empty"),
        ("session/prompt", ours | {"prompt": [text("x" * 1_000_001)]}, "over 1,000,000 characters"),
        ("session/prompt", ours | {"prompt": [text("See"), image]}, "only text, not an image"),
        ("session/prompt", ours | {"prompt": [binary]}, "not the binary file file:///a.pdf"),
        ("session/prompt", ours | {"prompt": [{"type": "smell"}]}, "smell"),
        ("session/set_mode", ours | {"modeId": "yolo"}, "plan, default, acceptEdits"),
        ("session/set_config_option", ours | {"configId": "colour", "value": "red"}, "mode, model, effort"),
        ("session/set_config_option", ours | {"configId": "model", "value": "gpt-9"}, "Choose from: gpt-oss-20b"),
        ("session/set_config_option", ours | {"configId": "effort", "value": True}, "`value`"),
        ("authenticate", {"methodId": "oauth"}, "local-model"),
    ]
    for method, params, cause in cases:
        with pytest.raises(Refused) as refusal:
            editor.request(method, **params)
        assert cause in str(refusal.value)
        assert refusal.value.code == (-32002 if params.get("sessionId") == "nope" else -32602)

    assert model.requests == []
    assert editor.request("session/list")["sessions"] == []


def test_meta_cannot_stand_in_for_an_argument(editor, model):
    model.play(say("Fine."))
    meta = {"session_id": "other", "prompt": []}
    editor.request("session/prompt", sessionId=editor.session, prompt=[text("Hello")], _meta=meta)
    assert model.last_message() == "Hello"


def test_lone_surrogates_and_odd_file_names_never_reach_the_wire(editor, model, project):
    (project / os.fsdecode(b"caf\xe9.txt")).write_text("x")
    model.play(call("print_tree", path=".", depth=1), shell("printf '\\377'; cat; ls"), say("Seen \ud800."))

    assert editor.reply_to("Look \udc80") == "Seen \ufffd."
    assert editor.request("session/list")["sessions"][0]["title"] == "Look \ufffd"


def test_a_session_opens_with_the_server_down_and_the_prompt_says_so(start, project, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_RETRY_SECONDS", "0")
    editor = start()
    editor.new(project)
    assert editor.set("model", "gpt-oss-120b")["model"] == "gpt-oss-120b"

    with pytest.raises(Refused, match=os.environ["GPT_OSS_SERVER_URL"]):
        editor.prompt("Hello")
    with pytest.raises(Refused, match="ossbridge acp --setup"):
        editor.request("authenticate", methodId="local-model")


def test_files_serve_as_input_and_output_and_an_unknown_version_gets_ours(tmp_path):
    (tmp_path / "in").write_bytes(b"\xef\xbb\xbf" + HELLO + b'\r\n{"id": 2, "method": "session/list"}')
    with (tmp_path / "in").open() as source, (tmp_path / "out").open("w") as sink:
        subprocess.run([OSSBRIDGE, "acp"], stdin=source, stdout=sink, check=True)

    hello, listed = (json.loads(line)["result"] for line in (tmp_path / "out").read_text().splitlines())
    assert (hello["protocolVersion"], listed) == (1, {"sessions": []})


def test_a_print_goes_to_stderr_even_at_exit_and_empty_input_ends_quietly():
    code = "import atexit, ossbridge_cli.main as cli; atexit.register(print, 'noise'); cli.main(['acp'])"
    ran = subprocess.run([sys.executable, "-c", code], stdin=subprocess.DEVNULL, capture_output=True, check=True)
    assert (ran.stdout, ran.stderr) == (b"", b"noise\n")


def test_the_agent_ends_when_nobody_reads_it():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([OSSBRIDGE, "acp"], bufsize=0, **pipes) as agent:
        agent.stdout.close()
        agent.stdin.write(HELLO + b"\n")
        assert (agent.wait(60), agent.stderr.read()) == (0, b"")
