"""What the sandbox stops. Every file and listener here is the test's own."""

import os
import socket
import subprocess
import sys

import pytest


def python(code):
    return [sys.executable, "-c", code]


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder with made-up credentials."""
    folder = tmp_path / "user"
    (folder / ".ssh").mkdir(parents=True)
    (folder / ".ssh/id_test").write_text("made-up key")
    (folder / ".netrc").write_text("made-up login")
    (folder / "notes.txt").write_text("plain notes")
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


async def test_the_workspace_is_writable_and_private_folders_last(run, project):
    first = await run('echo a > a.txt && echo b > "$TMPDIR/b" && echo c > "$XDG_CACHE_HOME/c" && echo > /dev/null')
    second = await run('cat a.txt "$TMPDIR/b" "$XDG_CACHE_HOME/c" > /dev/stdout')
    assert (first.exit_code, first.warnings, second.output) == (0, (), "a\nb\nc\n")
    assert os.listdir(project) == ["a.txt"]


@pytest.mark.parametrize("script", ["echo new > ../outside", "echo new > link", "rm ../outside", "touch ../fresh"])
async def test_a_write_outside_is_stopped_and_explained(run, project, script):
    outside = project.parent / "outside"
    outside.write_text("old")
    (project / "link").symlink_to(outside)
    result = await run(script)
    assert outside.read_text() == "old"
    assert str(project.parent) in result.blocked and "sandbox_writable" in result.blocked


async def test_sandbox_writable_opens_a_folder(runner, mechanism, tmp_path):
    (tmp_path / "data").mkdir()
    run = await runner(sandbox=mechanism, sandbox_writable=[tmp_path / "data", tmp_path / "absent"])
    assert (await run("echo new > ../data/file")).exit_code == 0
    assert (tmp_path / "data/file").read_text() == "new\n"


async def test_a_reading_task_writes_only_to_its_temp(runner, mechanism, project):
    run = await runner(sandbox=mechanism, sandbox_writable=[project.parent])
    (project / "a.txt").write_text("old")
    result = await run('cat a.txt > "$TMPDIR/copy" && cat "$TMPDIR/copy" && echo new > a.txt', confinement="read")
    assert result.output.startswith("old") and "may only read" in result.blocked
    assert (project / "a.txt").read_text() == "old"


async def test_credentials_and_our_state_are_hidden(user, home, run):
    home.mkdir(exist_ok=True)
    (home / "sessions").write_text("made-up session")
    result = await run(f"cat ~/notes.txt ~/.ssh/id_test ~/.netrc {home}/sessions")
    assert "plain notes" in result.output and "made-up" not in result.output
    assert ".ssh/id_test, which the sandbox hides" in result.blocked


@pytest.mark.parametrize("place", ["code/app", ".codex/worktrees/app"])
async def test_a_workspace_may_lie_in_the_home_folder_even_in_a_hidden_one(user, run, place):
    (user / place).mkdir(parents=True)
    (user / ".codex").mkdir(exist_ok=True)
    (user / ".codex/auth.json").write_text("made-up token")
    result = await run("echo mine > file; cat file ~/.codex/auth.json", root=user / place)
    assert result.output.startswith("mine\n") and "made-up" not in result.output


async def test_credentials_inside_the_workspace_are_hidden_or_warned_of(user, run, mechanism):
    result = await run("cat .ssh/id_test", root=user)
    if mechanism == "landlock":
        assert "cannot hide" in result.warnings[0]
    else:
        assert "made-up" not in result.output


async def test_a_server_outside_is_unreachable_until_the_setting_allows_it(runner, mechanism, listener):
    connect = python(f"import socket; socket.create_connection({listener.getsockname()})")
    closed = await (await runner(sandbox=mechanism))(connect)
    assert "sandbox_network" in closed.blocked
    with pytest.raises(BlockingIOError):
        listener.accept()
    assert (await (await runner(sandbox=mechanism, sandbox_network=True))(connect)).exit_code == 0


async def test_no_datagram_gets_out(run):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.setblocking(False)
        await run(python(f"from socket import *; socket(type=SOCK_DGRAM).sendto(b'x', {server.getsockname()})"))
        with pytest.raises(BlockingIOError):
            server.recv(1)


@pytest.mark.parametrize("network", [False, True])
async def test_a_unix_socket_outside_is_closed(runner, mechanism, tmp_path_factory, network):
    path = str(tmp_path_factory.mktemp("s") / "s")
    with socket.create_server(path, family=socket.AF_UNIX) as server:
        server.setblocking(False)
        run = await runner(sandbox=mechanism, sandbox_network=network)
        result = await run(python(f"from socket import *; socket(AF_UNIX).connect({path!r})"))
        assert "Error: [Errno" in result.output
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.skipif(sys.platform != "linux", reason="Landlock")
@pytest.mark.parametrize("network", [False, True])
async def test_an_older_landlock_closes_unix_sockets_by_the_filter(runner, monkeypatch, tmp_path_factory, network):
    monkeypatch.setattr("py_landlock.get_abi_version", lambda: 3)
    run, path = await runner(sandbox="landlock", sandbox_network=network), str(tmp_path_factory.mktemp("s") / "s")
    with socket.create_server(path, family=socket.AF_UNIX):
        for attempt in (f"socket(AF_UNIX).connect({path!r})", "socket(AF_UNIX, SOCK_DGRAM)"):
            result = await run(python(f"from socket import *; socketpair(); print('pair'); {attempt}"))
            assert result.output.startswith("pair\n") and "Socket type not supported" in result.output


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap")
async def test_bubblewrap_gives_a_loopback_and_a_tmp_of_its_own(runner, tmp_path):
    run = await runner(sandbox="bubblewrap")
    code = "from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"
    assert (await run(python(code))).exit_code == 0
    name = f"/tmp/{tmp_path.name}-{os.getpid()}"
    await run(f"echo kept > {name}")
    assert (await run(f"cat {name}")).output == "kept\n"
    assert not os.path.exists(name)


async def test_the_environment_of_another_process_cannot_be_read(run):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"PATH": os.defpath, "KEY": "made-up"}) as other:
        result = await run(f"cat /proc/{other.pid}/environ")
    assert result.exit_code == 1 and "made-up" not in result.output


async def test_sandbox_hidden_closes_a_folder(runner, mechanism, tmp_path):
    (tmp_path / "answers").mkdir()
    (tmp_path / "answers/key").write_text("made-up")
    result = await (await runner(sandbox=mechanism, sandbox_hidden=[tmp_path / "answers"]))("cat ../answers/key")
    assert "made-up" not in result.output and "which the sandbox hides" in result.blocked
