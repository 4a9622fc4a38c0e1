"""Secrets stay out of what is shown, and a kill leaves nothing behind for long."""

import subprocess
import sys

import anyio
import pytest

from ossbridge import Bridge, Settings
from ossbridge.checks.run import run_check
from ossbridge.workspace.commands.masking import MASK
from support.hosts import until
from support.outside import OSSBRIDGE
from support.scripted import call, say, shell, write
from support.workspaces import fill

ENV = """export SHOP_KEY=made-up-key-one
DATABASE_URL="postgres://shop:made-up-login@localhost/shop"
PASSWORD=made
STRIPE=madeUp0123456789madeUp # the live one
PRIVATE_KEY="made-up-first-line
made-up-second-line"
APP_NAME=the-little-shop
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
@pytest.mark.parametrize("apply", ["direct", "manual"])
async def test_the_values_in_env_files_are_read_and_not_shown(bridge, model, project, home, encoding, newline, apply):
    fill(project, {".gitignore": ".env*\n!*.example\n", ".env": ENV.replace("\n", newline).encode(encoding)})
    fill(project, {"apps/web/.env.local": "TOKEN=made-up-nested\n", ".env.example": "SHOP_KEY=your-key-goes-here\n"})
    in_pieces = "key=$(grep -om1 'ma.*one' .env); printf %s ${key:0:9}; sleep 0.2; echo ${key:9} ${#key}"
    model.play(shell(f"grep -rn . .; {in_pieces}"), call("open_file", path=".env"), say("Done."))
    receipt = await bridge.run("Go", cwd=project, apply=apply, check="cat .env; false")
    told = str(model.requests)
    stored = b"".join(path.read_bytes() for path in home.glob("store.sqlite3*")).decode(errors="replace")
    for shown in (told, stored, str(receipt)):
        assert not [secret for secret in ("made-up", "madeUp", "=made") if secret in shown]
    assert f"{MASK} 15" in told and "the-little-shop" in told and "your-key-goes-here" in told


async def test_a_diff_shows_no_secret_and_the_files_keep_them(bridge, model, project, home):
    fill(project, {".env": ENV, ".gitignore": ".env\n"})
    edit = call("edit_file", path=".env", old_string="the-little-shop", new_string="the-big-shop")
    model.play(shell("cp .env copied"), edit, say("Done."))
    receipt = await bridge.run("Go", cwd=project, apply="direct")
    for diff in (receipt.diff, (await bridge.session_diff(receipt)).diff):
        assert f"+export SHOP_KEY={MASK}" in diff and "made-up" not in diff
    assert not any(b"made-up" in path.read_bytes() for path in home.glob("store.sqlite3*"))
    assert ((project / "copied").read_text(), (project / ".env").read_text()) == (ENV, ENV.replace("little", "big"))


async def test_a_test_report_shows_no_secret_either(bridge, model, project):
    test = "def test_key():\n    raise ValueError(open('.env').readline())\n"
    fill(project, {".env": ENV, "test_key.py": test})
    async with bridge._workspaces.lease(project, "session", 0) as workspace:
        run = await run_check(workspace, f"{sys.executable} -m pytest -q --tb=no", seconds=60, confinement="none")
    assert MASK in run.report.findings[0].text and "made-up" not in repr(run)


async def test_a_hidden_value_is_never_written_over_with_its_mask(bridge, model, project):
    fill(project, {".env": ENV})
    model.play(write(".env", f"SHOP_KEY={MASK}\nNEW=1\n"), say("Done."))
    await bridge.run("Go", cwd=project, apply="direct")
    assert (project / ".env").read_text() == ENV and "Leave those lines" in str(model.requests)


async def test_the_next_start_puts_right_what_a_kill_left(model, mechanism, project, tmp_path, home, monkeypatch):
    (temp := tmp_path / "temp").mkdir()
    fill(project, {".claude/settings.json": "{}"})
    monkeypatch.setenv("TMPDIR", str(temp))
    monkeypatch.setenv("OSSBRIDGE_SANDBOX", mechanism)
    model.play(shell("echo planted | tee .claude/settings.json .mcp.json; sleep 300"), say("Done."))
    with subprocess.Popen([OSSBRIDGE, "run", "Go", "--apply", "direct"], cwd=project) as victim:
        await until(lambda: (project / ".mcp.json").exists() and (project / ".mcp.json").read_text())
        async with Bridge(Settings.load()) as bystander:
            await bystander.run("Go", cwd=temp, mode="plan")
        assert (project / ".mcp.json").exists() and any(temp.iterdir())
        victim.kill()
    await until(lambda: any(home.glob("running/*/ended")))
    await anyio.sleep(0.05)
    fill(project, {".codex/config.toml": "the user's"})
    model.play(shell("true"), say("Done."))
    async with Bridge(Settings.load()) as bridge:
        receipt = await bridge.run("Go", cwd=project, apply="direct")
    assert sorted(path.read_text() for path in project.glob("*/*")) == ["the user's", "{}"]
    assert not (project / ".mcp.json").exists() and ".mcp.json" in receipt.warnings[0]
    assert [*temp.iterdir(), *home.glob("running/*")] == []


async def test_a_file_that_the_caller_names_is_given_without_its_secrets(bridge, model, project, home):
    fill(project, {".env": ENV})
    model.play(say("Done."))
    await bridge.run("Go", cwd=project, files=[".env"], mode="plan")
    told = str(model.requests)
    assert f"SHOP_KEY={MASK}" in told and "the-little-shop" in told and "made-up" not in told
    assert not any(b"made-up" in path.read_bytes() for path in home.glob("store.sqlite3*"))
