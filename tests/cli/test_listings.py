import os
import subprocess

from support.hosts import until
from support.outside import program
from support.scripted import call, hang, say, shell, write


def test_models_lists_what_the_server_has_and_marks_the_default(cli, model):
    model.models = ["gpt-oss-20b", "qwen"]
    rows = [line.split() for line in cli("models").stdout.splitlines()]
    assert rows[0][0] == model.url
    assert ["gpt-oss-20b", "(default)", "gpt-oss", "131,072"] in rows
    qwen = {"id": "qwen", "agent": "gpt-oss", "context_window": 131072, "default": False, "effort": "off"}
    assert qwen in cli.json("models")["models"]


async def test_sessions_lists_the_newest_first_whatever_their_folders_are_called(cli, bridge, model, project):
    assert "No sessions yet" in cli("sessions").stdout
    odd = project / os.fsdecode(b"caf\xe9")
    odd.mkdir()
    model.otherwise = say("Done.")
    old, new = [(await bridge.run(f"Work\nin {n}", cwd=cwd)).session_id for n, cwd in enumerate((project, odd))]
    rows = [line.split() for line in cli("sessions").stdout.splitlines()[1:]]
    assert [row[:2] + row[-4:] for row in rows] == [
        [new, "completed", "caf\ufffd", "Work", "in", "1"],
        [old, "completed", "project", "Work", "in", "0"],
    ]
    assert [session["session_id"] for session in cli.json("sessions", "--cwd", ".")] == [old]
    assert "raise --limit" in cli("sessions", "--limit", "1").stderr


async def test_show_tells_each_task_and_keeps_detail_for_verbose(cli, bridge, model, project):
    (project / "a.txt").write_text("inside\n")
    model.play(
        call("open_file", path="a.txt", reasoning="Pondering."), say("Read."), write("b.txt", "b\n"), say("Made.")
    )
    session = (await bridge.run("First", cwd=project)).session_id
    await bridge.run("Second", session_id=session)
    story, verbose = cli("show", session).stdout, cli("show", session, "-v").stdout
    places = [story.index(part) for part in ("> First", "a.txt", "Read.", "> Second", "Made.", "added    b.txt +1")]
    assert places == sorted(places)
    assert [(part in story, part in verbose) for part in ("Pondering.", "inside")] == [(False, True)] * 2


async def test_a_piped_diff_applies(cli, bridge, model, project):
    (project / "a.txt").write_bytes(b"\tone\r\n")
    model.play(shell(r"printf '\ttwo\r\n' > a.txt"), say("Done."))
    session = (await bridge.run("Go", cwd=project, mode="bypassPermissions")).session_id
    diff = cli("show", session, "--diff").stdout.encode()
    subprocess.run([program("git"), "apply", "--reverse"], input=diff, cwd=project, check=True)
    assert (project / "a.txt").read_bytes() == b"\tone\r\n"


async def test_show_reads_a_killed_task_as_interrupted(cli, model):
    model.play(write("a.txt", "a\n"), hang())
    process = cli.start("run", "Go")
    await until(lambda: len(model.requests) == 2)
    process.kill()
    process.wait()
    story = cli("show", cli.json("sessions")[0]["session_id"]).stdout
    assert "status   interrupted" in story
    assert "added    a.txt +1" in story


async def test_compact_shortens_a_session_as_instructed(cli, bridge, model, project):
    model.play(say("- Long" * 2000), say("Short."), say("They talked."))
    session = (await bridge.run("First", cwd=project)).session_id
    await bridge.run("Second", session_id=session)
    sizes = cli.json("compact", session, "Keep the names")
    assert sizes["tokens_after"] < sizes["tokens_before"]
    assert "Keep the names" in str(model.requests[-1])
