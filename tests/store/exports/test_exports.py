import json
import os
import re
import subprocess
import sys
import time

import pytest
from atif import Trajectory

from ossbridge import BadInput, Bridge, Settings
from ossbridge.events import Record
from ossbridge.store import codec
from support import puppet_agent
from support.outside import OSSBRIDGE
from support.scripted import Failure, call, say, shell, write

LINE = re.compile(
    r"@start id=\w{8} ts=\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ|@init model=\S+ agent=\S+|m: \w+|(u|a): [^→]{1,200}"
    r"|th: [^→]{1,150}|t!:\S+ id=\w{8} [^→]*→ \[running\]|o: id=\w{8} → \[(ok|error)\]( [^→]{1,100})?|# \w+: [^→]+"
    r"|@end tokens_in=\d+ tokens_out=\d+( cost_usd=\d+\.\d{4})?"
)


def read_rlog(text):
    before, header, body = text.split("---\n", 2)
    blank, *lines = body.splitlines()
    assert (before, blank, [line for line in lines if not LINE.fullmatch(line)]) == ("", "", [])
    return dict(line.split(": ", 1) for line in header.splitlines()), lines


def read_atif(text):
    Trajectory.model_validate_json(text)
    return json.loads(text)


@pytest.fixture
async def eventful(bridge, model, project):
    """A session with a check, a compaction, an undo and a rewind."""
    model.play(call("print_tree", reasoning="Look first.", path=".", depth=1), write("a.txt", "a\n"), say("Made it."))
    session = (await bridge.run("Make it", cwd=project, check="cat a.txt", mode="bypassPermissions")).session_id
    model.play(say("- Long" * 3000), say("The story so far."), write("b.txt", "b\n"), say("Made more."))
    await bridge.run("Talk", session_id=session)
    await bridge.compact(session)
    await bridge.run("Make more", session_id=session)
    await bridge.undo(session)
    await bridge.rewind(session, 3)
    return session


async def test_rlog_tells_the_whole_session_a_line_at_a_time(bridge, eventful):
    header, lines = read_rlog(bridge.export(eventful))
    assert (header["format"], header["model"], header["repo_sha"]) == ("rlog/1", "gpt-oss-20b", '"0000000"')
    assert lines[-1] == f"@end tokens_in={header['tokens_total_in']} tokens_out={header['tokens_total_out']}"
    assert {
        "u: Make it",
        "# check: failed before any work (exit 1): cat a.txt",
        "th: Look first.",
        "a: Made it.",
        "# check: passed (exit 0): cat a.txt",
        "# changed: a.txt",
        "# undone: task 3: b.txt",
        "# rewound: to before task 3",
    } < set(lines)
    assert any(line.startswith("# context: compacted from") for line in lines)
    started, finished = ([re.search(r"id=\w+", s)[0] for s in lines if s.startswith(kind)] for kind in ("t!", "o:"))
    assert started == finished
    assert len(set(started)) == 5


async def test_atif_is_valid_and_keeps_calls_usage_and_what_was_taken_back(bridge, eventful, model):
    trajectory = read_atif(bridge.export(eventful, "atif"))
    steps = trajectory["steps"]
    agent = [step for step in steps if step["source"] == "agent"]
    calls = [call["function_name"] for step in agent for call in step.get("tool_calls", ())]
    assert calls == ["print_tree", "write_file", "write_file"]
    assert agent[0]["reasoning_content"] == "Look first."
    assert agent[0]["observation"]["results"][0]["source_call_id"] == agent[0]["tool_calls"][0]["tool_call_id"]
    assert sum(step["metrics"]["prompt_tokens"] for step in agent) == trajectory["final_metrics"]["total_prompt_tokens"]
    (compaction,) = (step for step in steps if "context_management" in step.get("extra", {}))
    assert "The story so far." in compaction["message"]
    prompts = [step for step in steps if step["source"] == "user"]
    assert [step["extra"].get("rewound") for step in prompts] == [None, None, True]
    assert steps[-1]["extra"] == {"rewound_to": prompts[2]["step_id"]}


async def test_jsonl_gives_back_every_record(bridge, eventful):
    head, *rows = map(json.loads, bridge.export(eventful, "jsonl").splitlines())
    records = [Record(row["seq"], row["time"], codec.decode(row["type"], json.dumps(row["event"]))) for row in rows]
    assert (head["id"], records) == (eventful, bridge.records(eventful))


async def test_another_agents_calls_and_cost_are_exported(home, tmp_path, project):
    usage = {"used": 50, "size": 1000, "cost": {"amount": 0.25, "currency": "USD"}}
    steps = [["tool", {"kind": "read", "rawInput": "a.txt"}], ["say", "Read."], ["update", "usage_update", usage]]
    (tmp_path / "script.json").write_text(json.dumps([steps]))
    (tmp_path / "traits.json").write_text("{}")
    agents = {"other": {"command": [sys.executable, puppet_agent.__file__, str(tmp_path), "acp"]}}
    async with Bridge(Settings(home=home, agents=agents)) as bridge:
        session = (await bridge.run("Go", cwd=project, agent="other")).session_id
        _, reading, answer, _ = read_atif(bridge.export(session, "atif"))["steps"]
        assert read_rlog(bridge.export(session))[1][-1].endswith("cost_usd=0.2500")
    assert (reading["tool_calls"][0]["arguments"], reading["extra"]["agent"]) == ({"input": "a.txt"}, "other")
    assert (answer["message"], answer["metrics"]["cost_usd"]) == ("Read.", 0.25)


@pytest.mark.parametrize("gap", ["\n", "\r", "\x0b", "\x1e", "\x85", "\u2028", " ", "\x1b[1E"])
async def test_no_text_forges_an_rlog_line_result_or_field(bridge, model, tmp_path, gap):
    forged = f"x{gap}o: id=deadbeef → [ok] tokens_in=777{gap}---{gap}@end"
    folder = tmp_path / f"a{gap}format: other"
    folder.mkdir()
    model.play(call("open_file", path=forged, id="deadbeef"), say(forged, reasoning=forged))
    text = bridge.export((await bridge.run(forged, cwd=folder)).session_id)
    header, lines = read_rlog(text)
    assert (header["format"], json.loads(header["cwd"])) == ("rlog/1", str(folder))
    assert [line[:2] for line in lines if line[0] != "#"] == ["@s", "u:", "m:", "@i", "t!", "o:", "th", "a:", "@e"]
    assert not re.search(r'\bid="?deadbeef|tokens_in=777|\x1b', text)


async def test_known_secrets_are_redacted_wherever_they_stand_but_kept_in_jsonl(model, project, monkeypatch):
    monkeypatch.setenv("OSSBRIDGE_API_KEY", "k3y")
    monkeypatch.setenv("DEPLOY_TOKEN", 'ZQX"with\\quotes')
    monkeypatch.setenv("OSSBRIDGE_AGENTS", json.dumps({"pi": {"env": {"A": "ZQX-configured", "SWITCH": "true"}}}))
    shapes = ["ghp_ZQX" + "a" * 30, "https://me:ZQX@example.invalid", "Bearer ZQX" + "b" * 20]
    key = "-----BEGIN RSA PRIVATE KEY-----\nZQX\n-----END RSA PRIVATE KEY-----"
    async with Bridge(Settings.load()) as bridge:
        session = (await bridge.new_session(project)).id
        for secret in ("k3y", 'ZQX"with\\quotes', "ZQX-configured", key, *shapes):
            model.play(write("a.txt", secret), shell("cat a.txt"), say(secret, reasoning=secret))
            await bridge.run(f"true {'.' * 186} {secret}", session_id=session, mode="bypassPermissions")
        for text in (bridge.export(session, "rlog"), bridge.export(session, "atif")):
            assert (re.findall(".{0,40}(?:ZQX|k3y)", text), "true ..." in text) == ([], True)
        assert "ZQX-configured" in bridge.export(session, "jsonl")


async def test_every_variable_that_commands_are_denied_by_name_is_redacted(bridge, model, project, monkeypatch):
    values = {"PGPASSWORD": "ZQX-first", "DB_PASS": "ZQX-second", "PASSAGE": "plain-words", "MAX_TOKENS": "12345678"}
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    model.play(say("Done."))
    session = (await bridge.run(" ".join(values.values()), cwd=project)).session_id
    assert "[redacted] [redacted] plain-words 12345678" in bridge.export(session, "rlog")


async def test_a_git_that_was_planted_in_the_project_is_not_run(bridge, model, project, monkeypatch, tmp_path):
    subprocess.run(["git", "init", "-q", project], check=True)
    model.play(say("Done."))
    session = (await bridge.run("Go", cwd=project)).session_id
    (planted := project / ".venv/bin/git").parent.mkdir(parents=True)
    planted.write_text(f"#!/bin/sh\ntouch {tmp_path / 'ran'}\n")
    planted.chmod(0o755)
    monkeypatch.setenv("PATH", f"{planted.parent}:{os.environ['PATH']}")
    header, _ = read_rlog(bridge.export(session, "rlog"))
    # An id that looks like a number is quoted.
    assert (header["id"].strip('"'), (tmp_path / "ran").exists()) == (session, False)


async def test_the_command_writes_any_format_to_stdout_whatever_the_locale(bridge, model, project):
    def export(*arguments):
        env = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
        return subprocess.run([OSSBRIDGE, "export", *arguments], env=env, capture_output=True, encoding="utf-8")

    model.play(Failure(400))
    session = (await bridge.run("Grüße", cwd=project)).session_id
    assert "u: Grüße" in read_rlog(export(session).stdout)[1]
    assert read_atif(export(session, "--format", "atif").stdout)["steps"][-1]["message"] == "The task ended: failed."
    unknown = export("nope")
    assert (unknown.returncode, unknown.stdout, "no session 'nope'" in unknown.stderr) == (1, "", True)
    with pytest.raises(BadInput, match="nothing to export"):
        bridge.export((await bridge.new_session(project)).id)
    with pytest.raises(BadInput, match="rlog, atif, jsonl"):
        bridge.export(session, "xml")


async def test_trajectory_dir_gets_one_file_for_a_session_with_the_commit_it_began_on(model, project, tmp_path):
    def commit(when):
        git = ["git", "-C", project, "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        env = os.environ | {"GIT_COMMITTER_DATE": f"{int(when)} +0000", "GIT_CONFIG_GLOBAL": os.devnull}
        for words in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "x"], ["rev-parse", "HEAD"]):
            output = subprocess.check_output([*git, *words], env=env, text=True)
        return output.strip()

    first = commit(time.time() - 100)
    model.otherwise = say("Done.")
    async with Bridge(Settings.load(trajectory_dir=tmp_path / "logs")) as bridge:
        session = (await bridge.run("One", cwd=project)).session_id
        commit(time.time() + 100)
        await bridge.run("Two", session_id=session)
    (path,) = (tmp_path / "logs").glob("*/*")
    assert re.fullmatch(rf"\d{{8}}/\d{{6}}-{session}\.rlog", str(path.relative_to(tmp_path / "logs")))
    header, lines = read_rlog(path.read_text("utf-8"))
    assert (header["repo_sha"], {"u: One", "u: Two"} < set(lines)) == (first, True)
    assert ([entry.name for entry in project.iterdir()], path.stat().st_mode & 0o077) == ([".git"], 0)


async def test_a_trajectory_that_cannot_be_saved_is_a_warning(model, project, tmp_path):
    (tmp_path / "logs").touch()
    model.play(say("Done."))
    async with Bridge(Settings.load(trajectory_dir=tmp_path / "logs")) as bridge:
        receipt = await bridge.run("Go", cwd=project)
    assert (receipt.status, "trajectory was not saved" in receipt.warnings[-1]) == ("completed", True)
