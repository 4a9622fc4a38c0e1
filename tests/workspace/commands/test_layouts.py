"""Commands in a private copy."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ossbridge import BadInput
from ossbridge.workspace.commands.layout import Borrowed, Layout, Overlay
from support.outside import unavailable

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def layout(project, home):
    disk = home.resolve() / "copies/one"
    for top, word in ((project, "original"), (disk, "copy")):
        for folder in (".git/objects", "packages"):
            (top / folder).mkdir(parents=True)
        (top / ".git/HEAD").write_text("ref: refs/heads/main\n")
        (top / "file").write_text(f"{word}\n")
    (project / ".git/objects/one").write_text("object\n")
    (project / "packages/old").write_text("package\n")
    return Layout(project, disk, borrowed=(Borrowed(project / ".git/objects", Path(".git/objects")),))


async def test_a_command_reaches_the_copy_by_the_users_path(runner, mechanism, layout, project, monkeypatch):
    monkeypatch.setenv("PLACE", str(project))
    run = await runner(layout, sandbox=mechanism, sandbox_writable=[project.parent])
    result = await run(f'pwd; cat {project}/file "$PLACE/file"; echo new > {project}/new; touch .mcp.json')
    assert result.output == f"{project}\ncopy\ncopy\n"
    assert (layout.disk / "new").exists() and not (project / "new").exists()
    assert not (layout.disk / ".mcp.json").exists()


async def test_the_original_is_out_of_reach_but_for_what_is_borrowed(runner, mechanism, layout, project):
    (layout.disk / "script").write_text(f"cd {project}; cat .git/objects/one; rm .git/objects/one; cat {project}/file")
    result = await (await runner(layout, sandbox=mechanism))("sh script")
    assert result.output.startswith("object\n") and "original\n" not in result.output
    assert (project / ".git/objects/one").exists()
    assert result.output.endswith("copy\n") if mechanism == "bubblewrap" else "private copy" in result.blocked


async def test_outside_the_sandbox_a_command_is_held_to_the_copy(runner, mechanism, layout, project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (layout.disk / "script").write_text(f"touch {project}/new")
    run = await runner(layout, sandbox=mechanism)
    result = await run(f"cat {project}/file; pwd; touch {tmp_path}/elsewhere/new; sh script", confinement="none")
    assert result.output.startswith(f"copy\n{project}\n") and (tmp_path / "elsewhere/new").exists()
    assert not (project / "new").exists()
    assert (await run.commands.abilities()).moves_paths == (mechanism == "bubblewrap")
    if mechanism == "bubblewrap":
        assert subprocess.check_output(await run.runner.unconfined(["cat", "file"], project)) == b"copy\n"
    else:
        with pytest.raises(BadInput, match="private copy"):
            await run.runner.unconfined(["cat"], project)


@linux
async def test_all_share_one_mount_of_an_overlay(runner, layout, project):
    (work := layout.disk.parent / "work").mkdir()
    overlay = Overlay(Path("packages"), project / "packages", layout.disk / "packages", work)
    run = await runner(replace(layout, overlays=(overlay,)), sandbox="bubblewrap")
    if not (await run.commands.abilities()).overlays:
        unavailable("overlays need bubblewrap 0.11")
    inside = await run("ls packages/new; echo changed >> packages/old; stat -c %d packages; sleep 300 &")
    outside = await run("echo new > packages/new; stat -c %d packages", confinement="none")
    assert inside.output.endswith(outside.output)
    assert (await run("cat packages/old packages/new")).output == "package\nchanged\nnew\n"
    await run.aclose()
    assert [path.read_text() for path in (project / "packages").iterdir()] == ["package\n"]
    assert (layout.disk / "packages/new").exists()


def test_only_whole_paths_are_rewritten():
    layout = Layout(Path("/app"), Path("/app/.state/copy"))
    text = "/app /app/a:/app.bak /apple /srv/app /app/.state/copy/b '/app'."
    assert layout.text_on_disk(text) == text.replace("/app /app/a", "{0} {0}/a").replace("'/app'", "'{0}'").format(
        layout.disk
    )


def test_where_a_whole_repository_is_copied_all_of_its_paths_are_rewritten():
    layout = Layout(Path("/repo/app"), Path("/copy/app"), Path("/repo"))
    assert layout.text_on_disk("/repo/.venv/bin:/repo/app") == "/copy/.venv/bin:/copy/app"
    assert layout.text_as_seen("/copy/.venv/bin") == "/repo/.venv/bin"
